//! Export and restore.
