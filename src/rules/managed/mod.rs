//! Rules about managed mode, in which pgwarden runs the cluster itself.

pub mod changes;
mod examples;
pub mod fields;
pub mod image;
