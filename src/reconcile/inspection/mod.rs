//! Decides what a look at a cluster's servers asks, and what follows from their answers.
//! `act/examiner` does the asking, and `observe/inspector` decides when.

mod contents;
mod report;
mod vitals;

pub use report::{Answers, Brief};
