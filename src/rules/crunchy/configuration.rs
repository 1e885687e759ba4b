//! Rules about Patroni's dynamic configuration and the parameters that the operator overwrites.

use crate::postgres::parameters;
use crate::postgres::parameters::MAJORS;
use crate::rules::engine::prelude::*;

const SETTING_IS_IGNORED: &str =
    "Crunchy's operator or Patroni overwrites or ignores it, and the cluster runs without it.";

pub const PGO_DYNAMIC_CONFIG_IGNORED: Rule = Rule {
    id: "pgo-dynamic-config-ignored",
    severity: Warn,
    modes: &[Crunchy],
    when: When::Always,
    why: SETTING_IS_IGNORED,
    remedy: "remove it",
    legitimate_if: None,
    examples: &[
        example(
            "spec.patroni.dynamicConfiguration.bootstrap",
            "patroni: {dynamicConfiguration: {bootstrap: {}}}",
            "patroni: {dynamicConfiguration: {ttl: 30}}",
        )
        .crunchy(),
        example(
            "spec.patroni.dynamicConfiguration.postgresql.max_connections",
            "patroni: {dynamicConfiguration: {postgresql: {max_connections: 200}}}",
            "patroni: {dynamicConfiguration: {postgresql: {parameters: {max_connections: 200}}}}",
        )
        .crunchy(),
    ],
    check: pgo_dynamic_config_ignored,
};

fn pgo_dynamic_config_ignored<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
    let dynamic = subject.patroni();
    for (key, field, default) in [
        ("ttl", "leaderLeaseDurationSeconds", 30),
        ("loop_wait", "syncPeriodSeconds", 10),
    ] {
        let used = subject
            .spec
            .get("patroni")
            .get(field)
            .integer()
            .unwrap_or(default);
        if dynamic
            .get(key)
            .scalar()
            .is_some_and(|asked| asked != used.to_string())
        {
            report
                .at(
                    dynamic.get(key),
                    format!("the operator overwrites this with {used}"),
                )
                .remedy(format!("set spec.patroni.{field}"));
        }
    }
    for (key, node) in dynamic.fields() {
        match key {
            "bootstrap" => {
                _ = report.at(
                    node,
                    "Patroni does not read bootstrap from its dynamic configuration",
                )
            }
            "parameters" | "pg_hba" => {
                _ = report
                    .at(node, "Patroni does not read this here")
                    .remedy("move it under postgresql")
            }
            _ => {}
        }
    }
    let major = subject
        .major()
        .unwrap_or(0)
        .clamp(*MAJORS.start(), *MAJORS.end());
    for (key, node) in dynamic.fields().chain(dynamic.get("postgresql").fields()) {
        let is_the_default = key == "synchronous_commit"
            && node
                .scalar()
                .is_some_and(|value| value == "on" || value == "true");
        if parameters::definition(key, major).is_some() && !is_the_default {
            report
                .at(node, "Patroni does not read a PostgreSQL parameter here")
                .remedy("move it under postgresql.parameters")
                .in_key();
        }
    }
}

pub const PGO_PARAMETER_FORCED: Rule = Rule {
    id: "pgo-parameter-forced",
    severity: Warn,
    modes: &[Crunchy],
    when: When::Always,
    why: SETTING_IS_IGNORED,
    remedy: "remove it",
    legitimate_if: None,
    examples: &[example(
        "spec.patroni.dynamicConfiguration.postgresql.parameters[archive_mode]",
        "patroni: {dynamicConfiguration: {postgresql: {parameters: {archive_mode: 'off'}}}}",
        "patroni: {dynamicConfiguration: {postgresql: {parameters: {archive_mode: 'on', \
         wal_level: logical}}}}",
    )
    .crunchy()],
    check: pgo_parameter_forced,
};

fn pgo_parameter_forced<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
    for parameter in subject.parameters() {
        let is_overwritten = match &*parameter.name {
            "wal_level" => !parameter.is("logical"),
            "ssl" | "archive_mode" => parameter.flag() != Some(true),
            name => matches!(
                name,
                "ssl_cert_file"
                    | "ssl_key_file"
                    | "ssl_ca_file"
                    | "archive_command"
                    | "restore_command"
                    | "unix_socket_directories"
            ),
        };
        if is_overwritten {
            report.at(
                parameter.node,
                "the operator sets this itself, so the value is ignored",
            );
        }
    }
}
