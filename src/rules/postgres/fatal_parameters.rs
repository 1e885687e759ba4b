//! Rules about parameters that Patroni passes on unchecked, and with which PostgreSQL does not
//! start.

use crate::postgres::parameters::{Type, is_time_zone};
use crate::render::parameters::Fate;
use crate::rules::engine::prelude::*;
use crate::syntax::names::is_identifier;

const FAILS_AT_NEXT_START: &str = "Patroni passes it on unchecked, and PostgreSQL fails at its \
                                   next start, which may be much later.";

rules!(
    #[why(FAILS_AT_NEXT_START)]
    #[deny(Operator, Managed, Crunchy)]
    #[reads(Parameters)]
    #[remedy("write two words of letters, digits and '_', joined by one dot")]
    #[examples(example(
        "spec.postgresql.parameters[app.my-key]",
        "postgresql: {parameters: {app.my-key: a}}",
        "postgresql: {parameters: {app.my_key: a}}",
    ))]
    fn parameter_name_malformed<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for parameter in subject.parameters() {
            if parameter
                .name
                .split_once('.')
                .is_some_and(|(prefix, name)| !is_identifier(prefix) || !is_identifier(name))
            {
                report
                    .at(
                        parameter.node,
                        "this name is a syntax error in postgresql.conf, so PostgreSQL would not \
                         start",
                    )
                    .in_key();
            }
        }
    }

    #[why(FAILS_AT_NEXT_START)]
    #[deny(Operator, Managed, Crunchy)]
    #[reads(Parameters)]
    #[remedy(
        "write the value on one line; in YAML, | and > add a line break at the end, \
             and >- does not"
    )]
    #[examples(
        example(
            "spec.postgresql.parameters[log_line_prefix]",
            r#"postgresql: {parameters: {log_line_prefix: "%m\n"}}"#,
            r"postgresql: {parameters: {log_line_prefix: '%m\n'}}",
        ),
        example(
            "spec.postgresql.parameters[work_mem]",
            r#"postgresql: {parameters: {work_mem: "8MB\n"}}"#,
            "postgresql: {parameters: {work_mem: '8MB '}}",
        )
    )]
    fn parameter_line_break<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let parameters = subject.parameters().iter();
        for parameter in parameters.filter(|parameter| parameter.value.contains('\n')) {
            // Patroni drops what it cannot read, and other rules warn of that.
            let is_written = match parameter.definition.map(|definition| &definition.kind) {
                Some(Type::Text) => true,
                Some(_) => parameter.number().is_some(),
                None => parameter.name.contains('.'),
            };
            if subject.mode == Managed || (is_written && parameter.fate != Fate::Overridden) {
                report.at(
                    parameter.node,
                    "a line break is a syntax error in postgresql.conf, so PostgreSQL would not \
                     start",
                );
            }
        }
    }

    #[why(FAILS_AT_NEXT_START)]
    #[deny(Operator, Managed, Crunchy)]
    #[reads(Parameters)]
    #[remedy("use a name from pg_timezone_names, such as UTC or Europe/Berlin")]
    #[legitimate_if("the image knows this zone")]
    #[examples(example(
        "spec.postgresql.parameters[timezone]",
        "postgresql: {parameters: {timezone: CEST}}",
        "postgresql: {parameters: {timezone: europe/berlin, log_timezone: UTC+3}}",
    ))]
    fn time_zone_unknown<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for zone in ["timezone", "log_timezone"]
            .iter()
            .filter_map(|name| subject.parameter(name))
        {
            // A name with a digit may be a POSIX time zone rule, which PostgreSQL accepts.
            let name = zone
                .value
                .strip_prefix("posix/")
                .or(zone.value.strip_prefix(':'))
                .unwrap_or(&zone.value);
            if !name.contains(|c: char| c.is_ascii_digit())
                && !matches!(name, "localtime" | "posixrules")
                && !is_time_zone(name)
            {
                let cause = format!(
                    "{} is not a time zone, so PostgreSQL would not start",
                    Quoted(&zone.value)
                );
                report.at(zone.node, cause);
            }
        }
    }

    #[why(FAILS_AT_NEXT_START)]
    #[deny(Operator, Managed, Crunchy)]
    #[reads(Parameters)]
    #[remedy("write one style and one order with a comma between, such as \"iso, mdy\"")]
    #[examples(
        example(
            "spec.postgresql.parameters[datestyle]",
            "postgresql: {parameters: {datestyle: iso mdy}}",
            "postgresql: {parameters: {datestyle: 'ISO, European'}}",
        ),
        example(
            "spec.postgresql.parameters[datestyle]",
            "postgresql: {parameters: {datestyle: 'iso, sql'}}",
            "postgresql: {parameters: {datestyle: 'sql, dmy'}}",
        )
    )]
    fn date_style_invalid<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let Some(style) = subject.parameter("datestyle") else {
            return;
        };
        let is_known = |word: &String| {
            ["iso", "sql", "german", "ymd", "dmy", "mdy", "us", "default"].contains(&&**word)
                || ["postgres", "euro", "noneuro"]
                    .iter()
                    .any(|prefix| word.starts_with(prefix))
        };
        let words = words(&style.value);
        let conflicts = |group: &[&str]| {
            group
                .iter()
                .filter(|word| words.iter().any(|given| given == *word))
                .count()
                > 1
        };
        if !words.iter().all(is_known)
            || conflicts(&["iso", "sql", "postgres", "german"])
            || conflicts(&["ymd", "dmy", "mdy"])
        {
            let cause = format!(
                "{} is not a date style, so PostgreSQL would not start",
                Quoted(&style.value)
            );
            report.at(style.node, cause);
        }
    }

    #[why(FAILS_AT_NEXT_START)]
    #[deny(Operator, Managed, Crunchy)]
    #[reads(Parameters)]
    #[remedy("list stderr, csvlog, syslog or, from PostgreSQL 15, jsonlog")]
    #[examples(example(
        "spec.postgresql.parameters[log_destination]",
        "postgresql: {parameters: {log_destination: stdout}}",
        "postgresql: {parameters: {log_destination: 'stderr, jsonlog'}}",
    ))]
    fn log_destination_invalid<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let Some(destination) = subject.parameter("log_destination") else {
            return;
        };
        // If the name is spelt in another case, Spilo's own setting wins over it.
        let is_ignored = subject.mode == Operator
            && !subject
                .spec
                .at(&["postgresql", "parameters"])
                .get("log_destination")
                .is_set();
        let is_known = |word: &String| {
            matches!(&**word, "stderr" | "csvlog" | "syslog")
                || (word == "jsonlog" && subject.major() >= Some(15))
        };
        if let Some(word) = words(&destination.value)
            .iter()
            .find(|word| !is_known(word))
        {
            let cause = format!(
                "{} is not a destination, so PostgreSQL would not start",
                Quoted(word)
            );
            report.at(destination.node, cause).only_warn_if(is_ignored);
        }
    }

    #[why(FAILS_AT_NEXT_START)]
    #[deny(Operator, Managed, Crunchy)]
    #[reads(Parameters, Patroni)]
    #[remedy("put each name in double quotes, or use Patroni's synchronous_mode")]
    #[examples(example(
        "spec.postgresql.parameters[synchronous_standby_names]",
        "postgresql: {parameters: {synchronous_standby_names: shop-db-1}}",
        "postgresql: {parameters: {synchronous_standby_names: 'ANY 1 (\"shop-db-1\")'}}",
    ))]
    fn standby_names_unquoted<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let Some(names) = subject
            .parameter("synchronous_standby_names")
            .filter(|_| !subject.patroni_flag("synchronous_mode"))
        else {
            return;
        };
        if names
            .value
            .split('"')
            .step_by(2)
            .any(|unquoted| unquoted.contains(['-', '.']))
        {
            report.at(
                names.node,
                "a name with a hyphen or a dot is a syntax error here, so PostgreSQL would not \
                 start",
            );
        }
    }

    /// Patroni puts max_connections and its kin on the command line without bringing them into
    /// range, and PostgreSQL does not start.
    #[deny(Operator, Managed, Crunchy)]
    #[reads(Parameters, Patroni)]
    #[remedy("write a smaller value")]
    #[examples(example(
        "spec.postgresql.parameters[max_connections]",
        "postgresql: {parameters: {max_connections: '300000'}}",
        "postgresql: {parameters: {max_connections: '3000'}}",
    ))]
    fn parameter_above_server_maximum<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for parameter in subject.parameters().iter().filter(|parameter| {
            parameter.has_patroni_minimum() && parameter.name != "wal_keep_size"
        }) {
            if let Some(Type::Integer(range)) =
                parameter.definition.map(|definition| &definition.kind)
                && parameter.number() > Some(*range.end())
            {
                let cause = format!(
                    "it is above the maximum of {}, so PostgreSQL would not start",
                    range.end()
                );
                report.at(parameter.node, cause);
            }
        }
    }

    /// PostgreSQL does not start unless some connections are left for ordinary users.
    #[deny(Operator, Managed, Crunchy)]
    #[reads(Parameters)]
    #[remedy("reserve fewer, or raise max_connections")]
    #[examples(example(
        "spec.postgresql.parameters[reserved_connections]",
        "postgresql: {parameters: {max_connections: '50', reserved_connections: '47'}}",
        "postgresql: {parameters: {max_connections: '50', reserved_connections: '46'}}",
    ))]
    fn reserved_connections_exceed_maximum<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let [ordinary, superuser] =
            ["reserved_connections", "superuser_reserved_connections"].map(|name| {
                subject
                    .parameter(name)
                    .filter(|found| found.number().is_some())
            });
        let Some(culprit) = ordinary.or(superuser) else {
            return;
        };
        let reserved = ordinary.and_then(|found| found.number()).unwrap_or(0.0)
            + superuser.and_then(|found| found.number()).unwrap_or(3.0);
        // Spilo sizes the default by the Pod's memory, up to 1000.
        let unset = if subject.mode == Operator {
            1000.0
        } else {
            100.0
        };
        let most = subject.parameter("max_connections").map_or(unset, |found| {
            found
                .number()
                .filter(|number| *number >= 25.0)
                .unwrap_or(100.0)
        });
        if reserved >= most {
            let cause = format!(
                "{reserved} of at most {most} connections are reserved, so PostgreSQL would \
                 not start"
            );
            report.at(culprit.node, cause);
        }
    }

    /// PostgreSQL does not start unless min_wal_size and max_wal_size hold two WAL segments each. A
    /// bare number counts in MB.
    #[deny(Operator, Managed, Crunchy)]
    #[reads(Parameters, Patroni)]
    #[remedy("write at least 32MB")]
    #[legitimate_if("the data has smaller WAL segments")]
    #[examples(example(
        "spec.postgresql.parameters[max_wal_size]",
        "postgresql: {parameters: {max_wal_size: '4'}}",
        "postgresql: {parameters: {max_wal_size: 32MB, min_wal_size: 1GB}}",
    ))]
    fn wal_size_too_small<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for size in ["min_wal_size", "max_wal_size"]
            .iter()
            .filter_map(|name| subject.parameter(name))
        {
            let segment: f64 = match subject.patroni().get("initdb").get("wal-segsize").text() {
                // A size that comes from a variable is unknown, and so may be the smallest.
                Some(size) if subject.is_filled_in(size) => 1.0,
                size => size.and_then(|size| size.parse().ok()).unwrap_or(16.0),
            };
            if size
                .number()
                .is_some_and(|megabytes| megabytes < 2.0 * segment)
            {
                let cause = format!(
                    "{} is less than two WAL segments, so PostgreSQL would not start",
                    Quoted(&size.value)
                );
                let draft = report.at(size.node, cause);
                draft
                    .remedy(format!("write at least {}MB", 2.0 * segment))
                    .only_warn_if(
                        !subject.runs_initdb() || subject.spec.get("dataSource").is_set(),
                    );
            }
        }
    }
);

fn words(list: &str) -> Vec<String> {
    let words = list.split(',').filter(|_| !list.trim().is_empty());
    words
        .map(|word| word.trim().trim_matches('"').to_ascii_lowercase())
        .collect()
}
