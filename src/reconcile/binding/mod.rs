//! Decides whether a `PostgresqlBinding` may be served, and what its status says.

mod connection;
mod status;
mod user;

pub use connection::{AuthorityFile, check_target};
pub use status::{event, is_bound, needs_polling, status};
pub use user::{credentials, source_secret, users_to_record};
