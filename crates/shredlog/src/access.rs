//! Tokens, grants and quotas.
