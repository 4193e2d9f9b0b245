//! Exporting a tenant's data, and restoring it into any backend.
