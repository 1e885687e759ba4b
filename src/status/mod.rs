//! The conditions that describe the operator's phase, the status hook's work, and conversion
//! between v1 and v2beta1. No I/O.

pub mod convert;
pub mod legacy;
pub mod operator_write;
