//! Rules about parameters that are dropped or adjusted: the cluster runs, but not as written.

use crate::postgres::parameters;
use crate::postgres::parameters::{Definition, Fault, MAJORS, Type};
use crate::postgres::value::is_patroni_number;
use crate::rules::engine::prelude::*;
use crate::rules::engine::subject::Parameter;

/// Patroni passes these on the command line: the least that it accepts, and what it uses instead.
const PATRONI_MINIMUMS: [(&str, f64, &str); 7] = [
    ("max_connections", 25.0, "100"),
    ("max_wal_senders", 3.0, "10"),
    ("max_replication_slots", 4.0, "10"),
    ("max_worker_processes", 2.0, "8"),
    ("max_locks_per_transaction", 32.0, "64"),
    ("max_prepared_transactions", 0.0, "0"),
    ("wal_keep_size", 16.0, "128MB"),
];

const RECOVERY: [&str; 10] = [
    "restore_command",
    "primary_conninfo",
    "primary_slot_name",
    "recovery_min_apply_delay",
    "recovery_end_command",
    "archive_cleanup_command",
    "promote_trigger_file",
    "standby_mode",
    "trigger_file",
    "pause_at_recovery_target",
];

rules!(
    /// Patroni drops a setting that this major version lacks, with a line in its log. A name with a
    /// dot belongs to an extension, and is not checked.
    #[warn(Operator, Managed, Crunchy)]
    #[remedy("remove it")]
    #[examples(
        example(
            "spec.postgresql.parameters[max_conections]",
            "postgresql: {parameters: {max_conections: '200'}}",
            "postgresql: {parameters: {Max_Connections: '200', cron.host: a}}",
        ),
        example(
            "spec.postgresql.parameters[io_method]",
            "postgresql: {parameters: {io_method: sync}}",
            "postgresql: {version: '19', parameters: {from_the_future: a}}",
        ),
        example(
            "spec.config.parameters[work_memory]",
            "config: {parameters: {work_memory: 8MB}}",
            "config: {parameters: {work_mem: 8MB}}",
        )
        .crunchy(),
    )]
    fn parameter_unknown<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
        let Some(major) = subject.major().filter(|major| MAJORS.contains(major)) else {
            return;
        };
        for parameter in subject.parameters() {
            let name = &*parameter.name;
            // Patroni turns wal_keep_segments into wal_keep_size.
            if parameter
                .definition
                .is_some_and(|definition| definition.kind == Type::Preset)
            {
                report
                    .at(
                        parameter.node,
                        "this setting is read-only, so it is dropped",
                    )
                    .in_key();
            } else if parameter.definition.is_none()
                && !name.contains('.')
                && !is_recovery(name)
                && name != "wal_keep_segments"
            {
                let others: Vec<String> = MAJORS
                    .filter(|other| parameters::definition(name, *other).is_some())
                    .map(|other| other.to_string())
                    .collect();
                let suggestion = others
                    .is_empty()
                    .then(|| report.suggest(name, parameters::names(major)))
                    .flatten();
                let draft = report
                    .at(
                        parameter.node,
                        format!("PostgreSQL {major} has no such setting, so it is dropped"),
                    )
                    .in_key()
                    .or_suggest(suggestion);
                if !others.is_empty() {
                    draft.remedy(format!("remove it, or use PostgreSQL {}", either(&others)));
                }
            }
        }
    }

    /// Patroni drops the setting, and PostgreSQL's own default applies. Units are case-sensitive,
    /// and are not those of Kubernetes.
    #[warn(Operator, Managed, Crunchy)]
    #[remedy("correct the value")]
    #[examples(
        example(
            "spec.postgresql.parameters[work_mem]",
            "postgresql: {parameters: {work_mem: 64Mi}}",
            "postgresql: {parameters: {work_mem: 1.5 MB}}",
        ),
        example(
            "spec.postgresql.parameters[log_statement]",
            "postgresql: {parameters: {log_statement: everything}}",
            "postgresql: {parameters: {log_statement: ALL, synchronous_commit: 'true'}}",
        )
    )]
    fn parameter_value_invalid<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
        for (parameter, definition) in
            checked_by_patroni(subject).filter(|(parameter, definition)| {
                definition.check(&parameter.value) == Err(Fault::Unreadable)
            })
        {
            let remedy = match (&definition.kind, definition.unit) {
                (Type::Bool, _) => "write on or off".to_owned(),
                (Type::Enum(values), _) => format!("write {}", either(values)),
                (_, Some(unit)) => {
                    format!("write a number with the unit {}", either(&unit.spellings()))
                }
                _ => "write a number without a unit".to_owned(),
            };
            report
                .at(
                    parameter.node,
                    format!(
                        "{} is not a value of this setting, so it is dropped",
                        Quoted(&parameter.value)
                    ),
                )
                .remedy(remedy);
        }
    }

    /// PostgreSQL would take this short form, but Patroni reads the value first, and drops it.
    #[warn(Operator, Managed, Crunchy)]
    #[remedy("write on or off in full, or a plain decimal number")]
    #[examples(example(
        "spec.postgresql.parameters[jit]",
        "postgresql: {parameters: {jit: f}}",
        "postgresql: {parameters: {jit: 'False'}}",
    ))]
    fn parameter_spelling_dropped<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
        for (parameter, definition) in checked_by_patroni(subject) {
            let is_dropped = match definition.kind {
                Type::Bool => parameter.flag().is_none(),
                Type::Integer(_) | Type::Real(_) => {
                    !is_patroni_number(&parameter.value, matches!(definition.kind, Type::Real(_)))
                }
                _ => false,
            };
            if is_dropped && definition.check(&parameter.value).is_ok() {
                report.at(
                    parameter.node,
                    format!(
                        "Patroni cannot read {}, so it is dropped",
                        Quoted(&parameter.value)
                    ),
                );
            }
        }
    }

    /// Patroni uses the nearest value that is in range.
    #[warn(Operator, Managed, Crunchy)]
    #[remedy("write a value in range")]
    #[examples(example(
        "spec.postgresql.parameters[work_mem]",
        "postgresql: {parameters: {work_mem: 63kB}}",
        "postgresql: {parameters: {work_mem: 64kB}}",
    ))]
    fn parameter_out_of_range<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
        for (parameter, definition) in checked_by_patroni(subject)
            .filter(|(parameter, _)| patroni_minimum(parameter).is_none())
        {
            if let (Type::Integer(range) | Type::Real(range), Err(Fault::OutOfRange)) =
                (&definition.kind, definition.check(&parameter.value))
            {
                let nearest = if parameter.number() < Some(*range.start()) {
                    *range.start()
                } else {
                    *range.end()
                };
                let shown = definition
                    .unit
                    .map_or_else(|| nearest.to_string(), |unit| unit.show(nearest));
                report.at(
                    parameter.node,
                    format!(
                        "{} is out of range, so {} is used",
                        Quoted(&parameter.value),
                        printable(&shown, 24)
                    ),
                );
            }
        }
    }

    /// Patroni replaces a value under its own minimum by its default, not by the minimum.
    #[warn(Operator, Managed, Crunchy)]
    #[remedy("write at least Patroni's minimum")]
    #[examples(example(
        "spec.postgresql.parameters[max_connections]",
        "postgresql: {parameters: {max_connections: '24'}}",
        "postgresql: {parameters: {max_connections: '25'}}",
    ))]
    fn parameter_below_patroni_floor<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
        for parameter in subject.parameters() {
            if let Some((_, least, default)) = patroni_minimum(parameter)
                .filter(|(_, least, _)| parameter.number().is_some_and(|number| number < *least))
            {
                let unit = parameter
                    .definition
                    .and_then(|definition| definition.unit)
                    .map_or("", |unit| unit.name);
                report
                    .at(
                        parameter.node,
                        format!(
                            "Patroni does not accept {}, and uses {default} instead",
                            Quoted(&parameter.value)
                        ),
                    )
                    .remedy(format!("write at least {least}{unit}"));
            }
        }
    }

    /// Patroni sets addresses, the name, replication and recovery itself. A replica with
    /// recovery_min_apply_delay here is not delayed.
    #[warn(Operator, Managed, Crunchy)]
    #[remedy("remove it")]
    #[examples(
        example(
            "spec.postgresql.parameters[port]",
            "postgresql: {parameters: {port: '5433'}}",
            "postgresql: {parameters: {port: '5432', listen_addresses: '*', recovery_prefetch: \
             'on'}}",
        ),
        example(
            "spec.postgresql.parameters[wal_level]",
            "postgresql: {parameters: {wal_level: minimal}}",
            "postgresql: {parameters: {wal_level: hot_standby}}",
        )
    )]
    fn parameter_owned_by_patroni<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
        for parameter in subject
            .parameters()
            .iter()
            .filter(|parameter| is_overridden(subject, parameter))
        {
            report.at(
                parameter.node,
                "Patroni sets this itself, so the value is ignored",
            );
        }
    }
);

pub fn patroni_minimum(parameter: &Parameter<'_>) -> Option<(&'static str, f64, &'static str)> {
    PATRONI_MINIMUMS
        .into_iter()
        .find(|(name, ..)| *name == parameter.name)
}

fn is_recovery(name: &str) -> bool {
    RECOVERY.contains(&name) || name.starts_with("recovery_target")
}

pub fn is_overridden(subject: &Subject<'_>, parameter: &Parameter<'_>) -> bool {
    match &*parameter.name {
        "listen_addresses" => !parameter.is("*"),
        "port" => !parameter.is("5432"),
        "cluster_name" => !parameter.is(subject.name),
        "hot_standby" => parameter.flag() != Some(true),
        // Crunchy's operator forces these two before Patroni sees them, and has a rule of its own.
        "wal_level" | "restore_command" if subject.kind == Kind::Crunchy => false,
        "wal_level" => !["replica", "hot_standby", "logical"]
            .iter()
            .any(|level| parameter.is(level)),
        "synchronous_standby_names" => subject.patroni_flag("synchronous_mode"),
        name => is_recovery(name),
    }
}

/// The parameters whose values Patroni checks.
fn checked_by_patroni<'s, 'a>(
    subject: &'s Subject<'a>,
) -> impl Iterator<Item = (&'s Parameter<'a>, &'static Definition)> {
    let reaching = subject
        .parameters()
        .iter()
        .filter(|parameter| parameter.name != "wal_level" && !is_overridden(subject, parameter));
    reaching.filter_map(|parameter| Some((parameter, parameter.definition?)))
}
