//! Scopes that are derived from others.
