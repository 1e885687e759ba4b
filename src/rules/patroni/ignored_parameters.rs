//! Rules about parameters that are dropped or adjusted: the cluster runs, but not as written.

use crate::postgres::parameters::{self, MAJORS, Type};
use crate::render::parameters::{Fate, Parameter};
use crate::rules::engine::prelude::*;

rules!(
    /// Patroni drops a setting that this major version lacks, with a line in its log. A name with a
    /// dot belongs to an extension.
    #[warn(Operator, Managed, Crunchy)]
    #[reads(Parameters)]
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
    fn parameter_unknown<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for parameter in having(subject, Fate::ReadOnly) {
            let cause = "this setting is read-only, so it is dropped";
            report.at(parameter.node, cause).in_key();
        }
        for Parameter { name, node, .. } in having(subject, Fate::Unknown) {
            let major = subject.major().unwrap_or_default();
            let others = MAJORS.filter(|other| parameters::definition(name, *other).is_some());
            let others: Vec<String> = others.map(|other| other.to_string()).collect();
            let suggestion = others
                .is_empty()
                .then(|| report.suggest(name, parameters::names(major)));
            let cause = format!("PostgreSQL {major} has no such setting, so it is dropped");
            let draft = report
                .at(*node, cause)
                .in_key()
                .or_suggest(suggestion.flatten());
            if !others.is_empty() {
                draft.remedy(format!("remove it, or use PostgreSQL {}", either(&others)));
            }
        }
    }

    /// Patroni drops the setting, and PostgreSQL's own default applies. Units are case-sensitive,
    /// and are not those of Kubernetes.
    #[warn(Operator, Managed, Crunchy)]
    #[reads(Parameters)]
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
    fn parameter_value_invalid<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for parameter in having(subject, Fate::Invalid) {
            let Some(definition) = parameter.definition else {
                continue;
            };
            let remedy = match (&definition.kind, definition.unit) {
                (Type::Bool, _) => "write on or off".to_owned(),
                (Type::Enum(values), _) => format!("write {}", either(values)),
                (_, Some(unit)) => {
                    format!("write a number with the unit {}", either(&unit.spellings()))
                }
                _ => "write a number without a unit".to_owned(),
            };
            let cause = format!(
                "{} is not a value of this setting, so it is dropped",
                Quoted(&parameter.value)
            );
            report.at(parameter.node, cause).remedy(remedy);
        }
    }

    /// PostgreSQL would take this short form, but Patroni reads the value first, and drops it.
    #[warn(Operator, Managed, Crunchy)]
    #[reads(Parameters)]
    #[remedy("write on or off in full, or a plain decimal number")]
    #[examples(example(
        "spec.postgresql.parameters[jit]",
        "postgresql: {parameters: {jit: f}}",
        "postgresql: {parameters: {jit: 'False'}}",
    ))]
    fn parameter_spelling_dropped<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for Parameter { node, value, .. } in having(subject, Fate::Misspelt) {
            let cause = format!("Patroni cannot read {}, so it is dropped", Quoted(value));
            report.at(*node, cause);
        }
    }

    /// Patroni uses the nearest value that is in range.
    #[warn(Operator, Managed, Crunchy)]
    #[reads(Parameters)]
    #[remedy("write a value in range")]
    #[examples(example(
        "spec.postgresql.parameters[work_mem]",
        "postgresql: {parameters: {work_mem: 63kB}}",
        "postgresql: {parameters: {work_mem: 64kB}}",
    ))]
    fn parameter_out_of_range<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for parameter in subject.parameters() {
            if let Fate::Clamped(nearest) = parameter.fate {
                let unit = parameter.definition.and_then(|it| it.unit);
                let shown = unit.map_or_else(|| nearest.to_string(), |unit| unit.show(nearest));
                let (value, shown) = (Quoted(&parameter.value), printable(&shown, 24));
                let cause = format!("{value} is out of range, so {shown} is used");
                report.at(parameter.node, cause);
            }
        }
    }

    /// Patroni replaces a value under its own minimum by its default, not by the minimum.
    #[warn(Operator, Managed, Crunchy)]
    #[reads(Parameters)]
    #[remedy("write at least Patroni's minimum")]
    #[examples(example(
        "spec.postgresql.parameters[max_connections]",
        "postgresql: {parameters: {max_connections: '24'}}",
        "postgresql: {parameters: {max_connections: '25'}}",
    ))]
    fn parameter_below_patroni_floor<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for parameter in subject.parameters() {
            if let Fate::BelowMinimum { least, default } = parameter.fate {
                let unit = parameter
                    .definition
                    .and_then(|it| it.unit)
                    .map_or("", |unit| unit.name);
                let cause = format!(
                    "Patroni does not accept {}, and uses {default} instead",
                    Quoted(&parameter.value)
                );
                report
                    .at(parameter.node, cause)
                    .remedy(format!("write at least {least}{unit}"));
            }
        }
    }

    /// Patroni sets addresses, the name, replication and recovery itself. A replica with
    /// recovery_min_apply_delay here is not delayed.
    #[warn(Operator, Managed, Crunchy)]
    #[reads(Parameters, Patroni)]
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
    fn parameter_owned_by_patroni<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for parameter in having(subject, Fate::Overridden) {
            report.at(
                parameter.node,
                "Patroni sets this itself, so the value is ignored",
            );
        }
    }
);

fn having<'s, 'a>(subject: &'s Subject<'a>, fate: Fate) -> impl Iterator<Item = &'s Parameter<'a>> {
    subject
        .parameters()
        .iter()
        .filter(move |it| it.fate == fate)
}
