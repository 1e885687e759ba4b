//! The one rule for which of a manifest's values may be shown, in any output. No I/O.
//!
//! Findings and plans land in pull requests, CI logs, statuses and Events, which more people can
//! read than the manifest. So a value is shown only if its field is known to be harmless, and it
//! has the form that belongs there. All else is hidden, unknown fields included.

mod fields;
mod forms;
mod logs;
mod redactor;
mod settings;

pub use fields::shown;
pub use logs::without_logins;
pub use redactor::Redactor;
pub use settings::{hide_in_pairs, without_credential, without_credentials};
