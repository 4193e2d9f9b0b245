//! Checkpoints, proofs, the drill and the doctor.
