//! Keychains over rings and a register in memory, each of which can fail.

mod cache;
mod composed;
mod destroying;
mod distrust;
mod fences;
mod keys;
mod merging;
mod moving;
mod opening;
mod revived;
mod support;
