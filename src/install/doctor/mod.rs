//! Checks an installation, and changes nothing.

mod certificates;
mod checks;
mod installation;
mod operator;
mod rights;
mod surroundings;

pub use checks::{Check, Severity, examine};
