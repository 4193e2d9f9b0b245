//! The real library, seeded, over backends that fail at any call.
