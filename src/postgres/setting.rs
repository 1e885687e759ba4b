//! Whether a running server has the value that was written for a parameter. PostgreSQL keeps a
//! value in its own unit and spelling.

use super::parameters::is_time_zone;
use super::value::{self, Unit};

/// Words that PostgreSQL takes for an enumerated parameter, and shows as another.
const ALIASES: [(&str, &str); 3] = [
    ("hot_standby", "replica"),
    ("archive", "replica"),
    ("debug", "debug2"),
];
/// What `on` is shown as, where that is no `on`.
const MEANINGS_OF_ON: [&str; 2] = ["pglz", "md5"];
const DATE_STYLES: [&str; 7] = ["iso", "sql", "postgres", "german", "dmy", "mdy", "ymd"];

/// A row of `pg_settings`.
#[derive(serde::Deserialize)]
pub struct Setting {
    /// Its `reset_val`, which the session's own `SET` has not changed.
    pub value: String,
    pub vartype: String,
    pub unit: Option<String>,
    /// A client, a role or a database has set it, or the server has worked it out.
    pub is_overridden: bool,
    /// A file or the command line gives it another value than the built-in one.
    pub is_configured: bool,
}

impl Setting {
    /// `name` is in lower case. A value that cannot be compared counts as equal.
    pub fn equals(&self, name: &str, written: &str) -> bool {
        let (shown, unit) = (
            &*self.value,
            self.unit.as_deref().and_then(Unit::of_setting),
        );
        let is_near = |(ours, theirs): (f64, f64)| (ours - theirs).abs() <= ours.abs() * 1e-5;
        let is_same_word = shown.eq_ignore_ascii_case(written);
        match (&*self.vartype, name) {
            _ if self.is_overridden => true,
            ("integer", _) => value::integer(written, unit) == value::integer(shown, None),
            // A real number is shown with six digits.
            ("real", _) => {
                (value::real(written, unit).zip(value::real(shown, None))).is_some_and(is_near)
            }
            ("bool" | "enum", _) => {
                let is_alias = |(alias, word): &(&str, &str)| {
                    alias.eq_ignore_ascii_case(written) && *word == shown
                };
                let truth =
                    value::boolean(shown).or(MEANINGS_OF_ON.contains(&shown).then_some(true));
                is_same_word
                    || ALIASES.iter().any(is_alias)
                    || (truth.is_some() && truth == value::boolean(written))
            }
            (_, "timezone" | "log_timezone") => is_same_word || !is_time_zone(written),
            (_, "datestyle") => {
                let (shown, written) = (shown.to_ascii_lowercase(), written.to_ascii_lowercase());
                let mut words = written.split(',').map(str::trim);
                words.all(|word| !DATE_STYLES.contains(&word) || shown.contains(word))
            }
            (_, "default_text_search_config") => {
                let last = |name: &str| name.rsplit('.').next().map(str::to_ascii_lowercase);
                last(shown) == last(written)
            }
            _ => shown.trim() == written.trim(),
        }
    }
}
