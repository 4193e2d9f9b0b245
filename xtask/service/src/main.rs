//! Checks of the running service.

fn main() {}
