//! Backing keys up, rotating their root, and moving them to another ring.

mod open;
