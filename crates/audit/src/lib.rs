#![doc = include_str!("../README.md")]

mod auditor;
mod checkpoint;
mod doctor;
mod drill;
mod evidence;
mod issue;
mod proof;
mod tree;

pub use auditor::{Audit, Auditor, Contradiction};
pub use checkpoint::Checkpoint;
pub use doctor::{Check, Checkup, Doctor, Holds, Verdict};
pub use drill::{DrillReport, Finding, Tally, Trouble, drill};
pub use evidence::{Evidence, write_evidence};
pub use issue::{Depth, issue_checkpoint};
pub use proof::{ConsistencyProof, InclusionProof, Proof, ProvenRecord};
