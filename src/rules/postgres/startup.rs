//! Rules about values that only the start of PostgreSQL checks. A reload keeps the old value, so a
//! change to one of them seems harmless until the next restart.

use super::libraries::libraries;
use crate::postgres::checked_at_start::remedy;
use crate::postgres::parameters::Type;
use crate::render::parameters::Fate;
use crate::rules::engine::prelude::*;

const PROTOCOLS: [&str; 4] = ["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"];
/// The usual limit on a process's stack, less what PostgreSQL keeps free, in kB.
const DEEPEST_STACK: f64 = 8192.0 - 512.0;

rules!(
    /// Patroni passes any text on. A running server keeps its old value, and fails at its next
    /// start, which may be much later.
    #[deny(Operator, Managed, Crunchy)]
    #[reads(Parameters, Patroni)]
    #[remedy("correct it")]
    #[legitimate_if("the image takes this value")]
    #[examples(
        example(
            "spec.postgresql.parameters[ssl_ciphers]",
            "postgresql: {parameters: {ssl_ciphers: TLS_AES_256_GCM_SHA384}}",
            "postgresql: {parameters: {ssl_ciphers: 'TLS_AES_256_GCM_SHA384:HIGH'}}"
        ),
        example(
            "spec.postgresql.parameters[search_path]",
            "postgresql: {parameters: {search_path: app public}}",
            "postgresql: {parameters: {search_path: '$user, app'}}"
        ),
        example(
            "spec.postgresql.parameters[client_encoding]",
            "postgresql: {parameters: {client_encoding: utf8mb4}}",
            "postgresql: {parameters: {client_encoding: utf-8}}"
        ),
        example(
            "spec.postgresql.parameters[ssl_ecdh_curve]",
            "postgresql: {parameters: {ssl_ecdh_curve: X25519}}",
            "postgresql: {parameters: {ssl_ecdh_curve: secp384r1}}"
        ),
        example(
            "spec.postgresql.parameters[timezone_abbreviations]",
            "postgresql: {parameters: {timezone_abbreviations: CET}}",
            "postgresql: {parameters: {timezone_abbreviations: Default}}"
        ),
        example(
            "spec.postgresql.parameters[synchronous_standby_names]",
            "postgresql: {parameters: {synchronous_standby_names: ANY 1 a}}",
            "postgresql: {parameters: {synchronous_standby_names: 'ANY 1 (a, *)'}}"
        )
    )]
    fn parameter_refused_at_start<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let is_text = |kind: &Type| *kind == Type::Text;
        for parameter in subject.parameters() {
            if parameter.fate == Fate::Applied
                && parameter.definition.is_some_and(|it| is_text(&it.kind))
                && let Some(remedy) = remedy(
                    &parameter.name,
                    &parameter.value,
                    subject.major().unwrap_or_default(),
                )
            {
                report
                    .at(parameter.node, "PostgreSQL would not start with this value")
                    .remedy(remedy)
                    .only_warn_if(parameter.name.starts_with("ssl_") && !has_tls(subject));
            }
        }
    }

    /// Each value is valid alone, and PostgreSQL does not start with both.
    #[deny(Operator, Managed, Crunchy)]
    #[reads(Parameters)]
    #[remedy("change one of the two")]
    #[examples(
        example(
            "spec.postgresql.parameters[ssl_max_protocol_version]",
            "postgresql: {parameters: {ssl_max_protocol_version: TLSv1.2, \
             ssl_min_protocol_version: TLSv1.3}}",
            "postgresql: {parameters: {ssl_max_protocol_version: TLSv1.2}}"
        ),
        example(
            "spec.postgresql.parameters[log_statement_stats]",
            "postgresql: {parameters: {log_statement_stats: 'on', log_parser_stats: 'on'}}",
            "postgresql: {parameters: {log_statement_stats: 'on'}}"
        ),
        example(
            "spec.postgresql.parameters[shared_preload_libraries]",
            "postgresql: {parameters: {shared_preload_libraries: \
             'pg_cron,pg_stat_kcache,pg_stat_statements'}}",
            "postgresql: {parameters: {shared_preload_libraries: \
             'pg_cron,pg_stat_statements,pg_stat_kcache'}}"
        )
    )]
    fn parameters_conflict<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let protocol = |name| {
            let parameter = subject.parameter(name)?;
            Some((parameter, PROTOCOLS.iter().position(|it| parameter.is(it))?))
        };
        if let Some((newest, rank)) = protocol("ssl_max_protocol_version")
            && let oldest = protocol("ssl_min_protocol_version").map_or(2, |it| it.1)
            && rank < oldest
        {
            let cause = format!(
                "it is below ssl_min_protocol_version, {}, so PostgreSQL would not start",
                PROTOCOLS[oldest]
            );
            report
                .at(newest.node, cause)
                .only_warn_if(!has_tls(subject));
        }
        let on = |name| subject.parameter(name).filter(|it| it.flag() == Some(true));
        if let Some(whole) = on("log_statement_stats")
            && let Some(part) = [
                "log_parser_stats",
                "log_planner_stats",
                "log_executor_stats",
            ]
            .into_iter()
            .find_map(on)
        {
            report.at(
                whole.node,
                format!("PostgreSQL would not start with this and {}", part.name),
            );
        }
        if let Some(list) = subject.parameter("shared_preload_libraries")
            && let mut names =
                libraries(&list.value).take_while(|it| !it.ends_with("pg_stat_statements"))
            && subject.mode != Crunchy
            && names.any(|it| it == "pg_stat_kcache")
        {
            report
                .at(
                    list.node,
                    "PostgreSQL would not start, as pg_stat_kcache needs \
                    pg_stat_statements before it",
                )
                .remedy("put pg_stat_statements first");
        }
    }

    /// PostgreSQL takes the value, and then the server or a part of it fails.
    #[warn(Operator, Managed, Crunchy)]
    #[reads(Parameters)]
    #[remedy("remove it")]
    #[examples(
        example(
            "spec.postgresql.parameters[max_stack_depth]",
            "postgresql: {parameters: {max_stack_depth: 16MB}}",
            "postgresql: {parameters: {max_stack_depth: 6MB}}"
        ),
        example(
            "spec.postgresql.parameters[local_preload_libraries]",
            "postgresql: {parameters: {local_preload_libraries: auto_explain}}",
            "postgresql: {parameters: {session_preload_libraries: auto_explain}}"
        ),
        example(
            "spec.postgresql.parameters[default_transaction_isolation]",
            "postgresql: {parameters: {default_transaction_isolation: serializable}}",
            "postgresql: {parameters: {default_transaction_isolation: repeatable read}}"
        )
    )]
    fn parameter_unusable<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let is_stock = || subject.image_as_it_is().is_some();
        for parameter in subject
            .parameters()
            .iter()
            .filter(|it| it.fate == Fate::Applied && !it.value.is_empty())
        {
            let cause = match &*parameter.name {
                "max_stack_depth" if parameter.number() > Some(DEEPEST_STACK) => {
                    "under the usual stack limit of 8 MB, PostgreSQL would not start"
                }
                "default_transaction_isolation"
                    if parameter.is("serializable") && subject.instances() > 1 =>
                {
                    "a replica refuses every such transaction"
                }
                "archive_library" if subject.mode != Managed => {
                    "the operator sets archive_command, and with both no WAL is archived"
                }
                "unix_socket_group"
                    if is_stock()
                        && !matches!(&*parameter.value, "postgres" | "root")
                        && parameter.value.parse::<u32>().is_err() =>
                {
                    "PostgreSQL is in no such group, so it would not start"
                }
                "local_preload_libraries"
                    if is_stock() && !parameter.value.contains("pgextwlist") =>
                {
                    "these load only from the folder plugins, so every connection would fail"
                }
                "default_table_access_method" if is_stock() && !parameter.is("heap") => {
                    "the image has only heap, so no table could be made"
                }
                "log_filename" if parameter.value.contains('/') => {
                    "no folder is made for it, so PostgreSQL would not start"
                }
                _ => continue,
            };
            report.at(parameter.node, cause);
        }
    }

    /// A number without a unit counts in the parameter's own, which for these is small.
    #[warn(Operator, Managed, Crunchy)]
    #[reads(Parameters)]
    #[remedy("write a unit, as in 256MB or 30s")]
    #[examples(
        example(
            "spec.postgresql.parameters[shared_buffers]",
            "postgresql: {parameters: {shared_buffers: '256'}}",
            "postgresql: {parameters: {shared_buffers: 256MB}}"
        ),
        example(
            "spec.postgresql.parameters[idle_session_timeout]",
            "postgresql: {parameters: {idle_session_timeout: '60'}}",
            "postgresql: {parameters: {idle_session_timeout: '0'}}"
        )
    )]
    fn parameter_lacks_unit<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for parameter in subject
            .parameters()
            .iter()
            .filter(|it| it.fate == Fate::Applied)
        {
            let least = match &*parameter.name {
                "shared_buffers" | "effective_cache_size" | "work_mem" | "temp_file_limit" => 1025,
                "idle_in_transaction_session_timeout"
                | "idle_session_timeout"
                | "transaction_timeout"
                | "wal_sender_timeout"
                | "wal_receiver_timeout" => 1000,
                _ => continue,
            };
            if let Ok(number @ 1..) = parameter.value.trim().parse::<u32>()
                && let Some(unit) = parameter
                    .definition
                    .and_then(|it| it.unit)
                    .filter(|_| number < least)
            {
                report.at(
                    parameter.node,
                    format!("without a unit, this is only {}", unit.show(number.into())),
                );
            }
        }
    }
);

fn has_tls(subject: &Subject<'_>) -> bool {
    match subject.mode {
        Managed => subject.spec.get("tls").has_children(),
        Operator => subject
            .parameter("ssl")
            .is_none_or(|it| it.flag() == Some(true)),
        _ => true,
    }
}
