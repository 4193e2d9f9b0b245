//! Forgetting items and messages.
