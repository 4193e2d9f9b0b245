//! Taking a tenant's rows into another store.
