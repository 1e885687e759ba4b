//! Tells whether PostgreSQL has taken its configuration files. It goes on with its old settings
//! after a reload that fails, and Patroni does not notice.

use super::status::Blocked;
use crate::model::reason::Reason;
use crate::text::Quoted;

/// A line that can never match has an error too, but does not keep the file from being loaded.
pub const HBA_ERRORS: &str = "SELECT error FROM pg_hba_file_rules \
    WHERE error NOT LIKE '%record cannot match because%' ORDER BY line_number";
/// What `ALTER SYSTEM` has set is not the manifest's.
pub const NOT_APPLIED: &str = "SELECT lower(coalesce(name, error)) FROM pg_file_settings \
    WHERE error IS NOT NULL AND coalesce(sourcefile, '') NOT LIKE '%/postgresql.auto.conf'";
pub const PENDING_RESTART: &str = "SELECT lower(name) FROM pg_settings WHERE pending_restart";

/// These name objects of a database, and are looked up in the one to which pgwarden is connected.
const LOOKED_UP_IN_A_DATABASE: [&str; 4] = [
    "default_table_access_method",
    "default_tablespace",
    "default_text_search_config",
    "temp_tablespaces",
];

/// The rows of the three queries.
pub struct Faults {
    pub hba_errors: Vec<String>,
    pub not_applied: Vec<String>,
    pub pending_restart: Vec<String>,
}

impl Faults {
    pub fn check(&self) -> Result<(), Blocked> {
        let mut invalid = self.not_applied.iter().filter(|name| {
            !self.pending_restart.contains(name)
                && !LOOKED_UP_IN_A_DATABASE.contains(&name.as_str())
        });
        let message = if let Some(error) = self.hba_errors.first() {
            // What follows a colon or an equals sign may be a password.
            let cause = error.split([':', '=']).next().unwrap_or_default();
            format!(
                "PostgreSQL cannot load spec.patroni.pg_hba, and keeps its earlier \
                 lines: {cause}"
            )
        } else if let Some(name) = invalid.next() {
            format!(
                "PostgreSQL does not take the value of {} in spec.postgresql.parameters",
                Quoted(name)
            )
        } else {
            return Ok(());
        };
        let message = format!("{message}; fix it, since no member can start with it");
        Err(Blocked(Reason::ConfigurationNotInForce.with(message)))
    }
}
