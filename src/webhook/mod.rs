//! The HTTPS server and its routes. Each POST route is a pure function of its request and the
//! clock, and `/validate` also of what has been looked up for it. `operator` makes its own reads.

mod admission;
pub mod answer;
mod body;
mod claims;
pub mod convert;
mod guards;
mod listen;
pub mod mutate_crd;
pub mod mutate_status;
mod operator;
mod oversized;
pub mod probe;
mod routes;
pub mod server;
pub mod validate;
mod wording;

pub use listen::listen;
pub use routes::{Shared, health_router, router};
