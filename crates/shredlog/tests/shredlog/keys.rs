//! Key backups, rotation and moves.
