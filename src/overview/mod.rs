//! The work of `pgwarden status`: it reads clusters with the user's own rights, and sums each up.

mod advice;
mod gather;
mod summary;

pub use advice::next_steps;
pub use gather::{Overview, RecentEvent, gather, recent_events};
pub use summary::{Member, Summary};
