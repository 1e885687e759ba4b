//! The legacy status, the conditions that describe it, and conversion between v1 and v2. No I/O.

pub mod condition;
pub mod convert;
pub mod legacy;
pub mod operator_write;
pub mod record;
pub mod spec_hash;
