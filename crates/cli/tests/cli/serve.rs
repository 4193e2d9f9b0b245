//! The service, its tokens and its quotas.
