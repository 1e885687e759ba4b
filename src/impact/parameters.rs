//! What a new value of a PostgreSQL parameter does, once Patroni has it.

use super::diff::Pair;
use super::effect::{Effect, Outcome};
use crate::postgres::parameters::{MAJORS, Type, definition};
use crate::postgres::value::boolean;

/// Patroni passes its own values for these.
const OWNED_BY_PATRONI: [&str; 4] = ["listen_addresses", "port", "cluster_name", "hot_standby"];
/// The parameters of Spilo's usual libraries that are read only at the start.
const RESTARTING_EXTENSIONS: [&str; 9] = [
    "pg_stat_statements.max",
    "pg_stat_kcache.linux_hz",
    "pg_prewarm.autoprewarm",
    "cron.database_name",
    "cron.host",
    "cron.max_running_jobs",
    "cron.timezone",
    "cron.use_background_workers",
    "timescaledb.max_background_workers",
];
/// All other parameters of these libraries are reloaded.
const RELOADING_LIBRARIES: [&str; 4] = ["auto_explain", "pg_stat_statements", "pgaudit", "plpgsql"];

pub fn of_parameter(name: &str, Pair { old, new }: Pair<'_>, major: Option<u32>) -> Outcome {
    let name = name.to_ascii_lowercase();
    let is_listed = major.is_some_and(|major| MAJORS.contains(&major));
    let nearest = major
        .unwrap_or(u32::MAX)
        .clamp(*MAJORS.start(), *MAJORS.end());
    let reload = || Effect::Online.because("PostgreSQL reloads it");
    let restart = || {
        Effect::Restart.because(match old.is_set() && new.is_set() {
            true => "PostgreSQL reads it only at its start",
            false => "PostgreSQL reads it only at its start, unless this is the default",
        })
    };
    let Some(known) = definition(&name, nearest) else {
        return match name.split_once('.') {
            Some(_) if RESTARTING_EXTENSIONS.contains(&&*name) => restart(),
            Some((library, _)) if RELOADING_LIBRARIES.contains(&library) => reload(),
            Some(_) => Effect::Unknown.because("its library decides whether it needs a restart"),
            None if is_listed => {
                Effect::None.because("there is no such parameter, so Patroni drops it")
            }
            None => Effect::Unknown.because("pgwarden has no table of this version's parameters"),
        };
    };
    let is_same = old
        .scalar()
        .zip(new.scalar())
        .is_some_and(|(old, new)| match known.kind {
            Type::Bool => boolean(&old).is_some_and(|flag| Some(flag) == boolean(&new)),
            Type::Enum(_) => old.eq_ignore_ascii_case(&new),
            _ => known
                .number(&old)
                .is_some_and(|number| Some(number) == known.number(&new)),
        });
    match () {
        () if is_same => Effect::None.because("it is the same value"),
        () if known.kind == Type::Preset || OWNED_BY_PATRONI.contains(&&*name) => {
            Effect::None.because("it cannot be set here")
        }
        () if known.needs_restart => restart(),
        () => reload(),
    }
}
