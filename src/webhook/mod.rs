//! The HTTPS server and its routes. Each POST route is a pure function of its request and the
//! clock.

mod admission;
pub mod answer;
mod body;
pub mod convert;
mod listen;
pub mod mutate_crd;
pub mod mutate_status;
mod oversized;
mod routes;
pub mod server;
pub mod validate;

pub use listen::listen;
pub use routes::{Shared, health_router, router};
pub use validate::{PROBE_ANNOTATION, PROBE_ANSWER};
