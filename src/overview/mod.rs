//! The work of `pgwarden status`: it reads clusters with the user's own rights, and sums each up.

mod advice;
mod companions;
mod details;
mod events;
mod fatal_lines;
mod gather;
mod logs;
mod summary;
mod sync;

pub use advice::next_steps;
pub use details::Details;
pub use events::RecentEvent;
pub use gather::{Overview, gather};
pub use summary::Summary;
pub use sync::effects_of_sync;
