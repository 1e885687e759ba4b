//! How a cluster first gets its data: initdb, a clone or a standby.

use super::prelude::*;
use crate::postgres::initdb::{ENCODINGS, SWITCHES, VALUE_OPTIONS};
use crate::syntax::names::is_dns_label;

pub const RULES: &[Rule] = &[
    Rule {
        id: "initdb-option-invalid",
        runners: POSTGRESQL,
        when: When::Create,
        why: "initdb or Patroni refuses the option, and the cluster never bootstraps.",
        remedy: "remove it",
        examples: &[
            example(
                "spec.patroni.initdb[encodng]",
                "patroni: {initdb: {encodng: UTF8}}",
                "patroni: {initdb: {enc: UTF8, locale-provider: libc}}",
            ),
            example(
                "spec.patroni.initdb[pgdata]",
                "patroni: {initdb: {pgdata: /data}}",
                "patroni: {initdb: {pgdata: /data}}, clone: {cluster: other}",
            ),
        ],
        check: |subject, report| {
            let Some(major) = subject.major().filter(|major| *major <= 18) else { return };
            let known = || VALUE_OPTIONS.iter().filter(|(_, since)| *since <= major).map(|(name, _)| *name);
            // initdb takes any prefix that tells its options apart.
            for (key, node) in
                initdb(subject).filter(|(key, _)| !SWITCHES.contains(key) && !known().any(|name| name.starts_with(key)))
            {
                let suggestion = report.suggest(key, known().chain(SWITCHES));
                report
                    .at(node, format!("{} is not an option that can be passed to initdb {major}", Quoted(key)))
                    .in_key()
                    .or_suggest(suggestion);
            }
        },
        ..RULE
    },
    Rule {
        id: "initdb-switch-not-true",
        runners: POSTGRESQL,
        when: When::Create,
        why: "Any other value is passed as `--option=value`, which initdb refuses, and the cluster never bootstraps.",
        remedy: "write \"true\", or remove the key",
        examples: &[example(
            "spec.patroni.initdb[data-checksums]",
            "patroni: {initdb: {data-checksums: 'false'}}",
            "patroni: {initdb: {data-checksums: 'true'}}",
        )],
        check: |subject, report| {
            for (_, node) in initdb(subject)
                .filter(|(key, node)| SWITCHES.contains(key) && node.text().is_some_and(|value| value != "true"))
            {
                report.at(node, "this option is a switch, and takes no value but \"true\"");
            }
        },
        ..RULE
    },
    Rule {
        id: "initdb-encoding-unknown",
        runners: POSTGRESQL,
        when: When::Create,
        why: "initdb refuses it, and the cluster never bootstraps.",
        remedy: "use UTF8, or another encoding that a server can have",
        examples: &[example(
            "spec.patroni.initdb[encoding]",
            "patroni: {initdb: {encoding: utf8mb4}}",
            "patroni: {initdb: {encoding: UTF-8}}",
        )],
        check: |subject, report| {
            for (_, node, name) in literal_initdb(subject).filter(|(key, ..)| *key == "encoding") {
                let plain: String =
                    name.chars().filter(char::is_ascii_alphanumeric).collect::<String>().to_ascii_lowercase();
                let is_numbered =
                    |family: &str| plain.strip_prefix(family).is_some_and(|number| number.parse::<u16>().is_ok());
                if !ENCODINGS.split(' ').any(|known| known == plain)
                    && !["latin", "iso8859", "win", "windows"].into_iter().any(is_numbered)
                {
                    report.at(node, format!("{} is not an encoding of a PostgreSQL server", Quoted(name)));
                }
            }
        },
        ..RULE
    },
    Rule {
        id: "initdb-segment-size-invalid",
        runners: POSTGRESQL,
        when: When::Create,
        why: "initdb refuses it, and the cluster never bootstraps.",
        remedy: "write a power of two from 1 to 1024, which counts in MB",
        examples: &[example(
            "spec.patroni.initdb[wal-segsize]",
            "patroni: {initdb: {wal-segsize: 64MB}}",
            "patroni: {initdb: {wal-segsize: '64'}}",
        )],
        check: |subject, report| {
            let is_valid =
                |size: &str| size.trim().parse::<u16>().is_ok_and(|size| size.is_power_of_two() && size <= 1024);
            for (_, node, _) in
                literal_initdb(subject).filter(|(key, _, size)| *key == "wal-segsize" && !is_valid(size))
            {
                report.at(node, "this is not a size that a WAL segment can have");
            }
        },
        ..RULE
    },
    Rule {
        id: "locale-not-in-image",
        severity: Warn,
        why: "The stock Spilo image has only C, POSIX, C.UTF-8 and en_US.UTF-8. With another locale, initdb or PostgreSQL does not start.",
        remedy: "use en_US.UTF-8 or an ICU locale, or an image that has this one",
        examples: &[
            example(
                "spec.patroni.initdb[locale]",
                "patroni: {initdb: {locale: de_DE.UTF-8}}",
                "patroni: {initdb: {locale: en_US.utf8}}",
            ),
            example(
                "spec.postgresql.parameters[lc_time]",
                "postgresql: {parameters: {lc_time: de_DE.UTF-8}}",
                "dockerImage: ours, postgresql: {parameters: {lc_time: de_DE.UTF-8}}",
            ),
        ],
        check: |subject, report| {
            let is_stock_image = has_stock_image(subject);
            let is_libc = initdb(subject).all(|(key, node)| key != "locale-provider" || node.text() == Some("libc"));
            let options = literal_initdb(subject)
                .filter(|(key, ..)| key.starts_with("lc-") || (*key == "locale" && is_libc))
                .map(|(_, node, _)| node);
            let parameters = subject
                .parameters()
                .iter()
                .filter(|parameter| parameter.name.starts_with("lc_") && parameter.definition.is_some());
            for node in options.chain(parameters.map(|parameter| parameter.node)).filter(|_| is_stock_image) {
                let is_stock = |name: &str| {
                    matches!(&*name.to_ascii_lowercase().replace('-', ""), "c" | "posix" | "c.utf8" | "en_us.utf8")
                };
                if let Some(name) = node.filled().filter(|name| !is_stock(name)) {
                    report.at(node, format!("the stock image has no locale {}", Quoted(name)));
                }
            }
        },
        ..RULE
    },
    Rule {
        id: "bootstrap-setting-ignored",
        severity: Warn,
        runners: POSTGRESQL,
        when: When::Update,
        why: "`clone` and `initdb` are read only at the first start. The Pods restart, and nothing is restored or initialised.",
        remedy: "to restore, create a new cluster",
        examples: &[
            example("spec.clone", "clone: {cluster: other}", "").after(""),
            example("spec.patroni.initdb", "patroni: {initdb: {encoding: UTF8}}", "").after("clone: {cluster: other}"),
        ],
        check: |subject, report| {
            let Some(old) = subject.old().filter(|old| old.legacy_status() != "CreateFailed") else { return };
            for (new, old) in [
                (subject.spec.get("clone"), old.spec.get("clone")),
                (subject.patroni().get("initdb"), old.patroni().get("initdb")),
            ] {
                if new.has_children() && !new.same_as(old) {
                    report.at(new, "this is read only when the cluster first starts, so the change has no effect");
                }
            }
        },
        ..RULE
    },
    Rule {
        id: "clone-source-invalid",
        why: "Without a timestamp the source is the name of a Service in the same namespace. The operator cannot decode a manifest with any other, and leaves the cluster alone.",
        remedy: "name a cluster in the same namespace, or add a timestamp to restore from an archive",
        examples: &[example("spec.clone.cluster", "clone: {cluster: db.other-namespace}", "clone: {cluster: db}")],
        check: |subject, report| {
            let is_service = |name: &str| is_dns_label(name) && name.starts_with(|c: char| c.is_ascii_lowercase());
            if let Some(source) = live_source(subject).filter(|source| !is_service(source)) {
                report.at(
                    subject.spec.get("clone").get("cluster"),
                    format!("{} cannot be the name of a Service", Quoted(source)),
                );
            }
        },
        ..RULE
    },
    Rule {
        id: "clone-from-itself",
        when: When::Create,
        why: "Without a timestamp the new cluster waits for ever to copy from its own Service. With one, this is an ordinary restore in place.",
        remedy: "name another cluster, or add a timestamp to restore from the archive",
        legitimate_if: Some("its volumes still hold the data"),
        examples: &[example(
            "spec.clone.cluster",
            "clone: {cluster: shop-db}",
            "clone: {cluster: shop-db, timestamp: '2026-03-01T08:00:00+00:00'}",
        )],
        check: |subject, report| {
            if live_source(subject) == Some(subject.name) && !subject.is_standby() {
                report.at(subject.spec.get("clone").get("cluster"), "a cluster cannot copy from itself");
            }
        },
        ..RULE
    },
    Rule {
        id: "clone-archive-fields-ignored",
        severity: Warn,
        when: When::Create,
        why: "Without a timestamp the operator drops `uid` and the `s3_` fields, and copies from a live Service, waiting if there is none.",
        remedy: "add a timestamp to restore from the archive",
        examples: &[example(
            "spec.clone.timestamp",
            "clone: {cluster: old, s3_wal_path: 's3://a'}",
            "clone: {cluster: old, s3_wal_path: 's3://a', timestamp: '2026-03-01T08:00:00+00:00'}",
        )],
        check: |subject, report| {
            let clone = subject.spec.get("clone");
            if live_source(subject).is_some()
                && clone.fields().any(|(key, node)| (key == "uid" || key.starts_with("s3_")) && node.filled().is_some())
            {
                report.at(
                    clone.get("timestamp"),
                    "with no timestamp the archive is not used, and the data is copied from a running cluster",
                );
            }
        },
        ..RULE
    },
    Rule {
        id: "clone-without-archive",
        severity: Warn,
        when: When::Create,
        why: "Unless the operator has a bucket of its own, Spilo logs a warning and starts an empty cluster.",
        remedy: "set s3_wal_path, or name the operator's bucket in pgwarden's configuration",
        examples: &[example(
            "spec.clone.s3_wal_path",
            "clone: {cluster: old, timestamp: '2026-03-01T08:00:00+00:00'}",
            "clone: {cluster: old, timestamp: '2026-03-01T08:00:00+00:00'}, env: [{name: CLONE_WAL_S3_BUCKET, value: a}]",
        )],
        check: |subject, report| {
            let (clone, settings) = (subject.spec.get("clone"), subject.settings);
            let has_bucket = [&settings.wal_s3_bucket, &settings.wal_gs_bucket, &settings.wal_az_storage_account]
                .iter()
                .any(|name| !name.is_empty());
            let has_archive = || {
                clone.get("s3_wal_path").filled().is_some()
                    || has_bucket
                    || subject.has_variable("CLONE_WAL")
                    || subject.has_unseen_variables()
            };
            if clone.get("timestamp").filled().is_some() && !has_archive() {
                report.at(
                    clone.get("s3_wal_path"),
                    "the manifest names no archive to restore from, so the cluster may start empty",
                );
            }
        },
        ..RULE
    },
    Rule {
        id: "clone-with-standby",
        severity: Warn,
        when: When::Create,
        why: "Only one of them gives the first data: the standby's host if there is one, and otherwise the clone.",
        remedy: "remove one of the two",
        examples: &[example(
            "spec.clone",
            "clone: {cluster: old}, standby: {standby_host: a}",
            "standby: {standby_host: a}",
        )],
        check: |subject, report| {
            if subject.spec.get("clone").get("cluster").filled().is_some() && subject.spec.get("standby").is_set() {
                report.at(subject.spec.get("clone"), "a cluster takes its first data from either clone or standby");
            }
        },
        ..RULE
    },
    Rule {
        id: "standby-without-source",
        runners: OPERATOR | CRUNCHY,
        why: "Spilo starts an ordinary, empty primary in which the operator makes no roles or databases. Crunchy's operator stops reconciling.",
        remedy: "name a host or an archive to follow, or remove the section",
        legitimate_if: Some("the Pods get the source from the operator's own environment"),
        examples: &[
            example(
                "spec.standby",
                "standby: {standby_host: ''}",
                "standby: {standby_host: ''}, env: [{name: STANDBY_WALE_S3_PREFIX, value: a}]",
            ),
            example("spec.standby", "standby: {}", "standby: {enabled: false}").crunchy(),
        ],
        check: |subject, report| {
            let standby = subject.spec.get("standby");
            let has_source = || {
                ["standby_host", "s3_wal_path", "gs_wal_path", "host", "repoName"]
                    .iter()
                    .any(|key| standby.get(key).filled().is_some())
            };
            if standby.is_map()
                && subject.is_standby()
                && !has_source()
                && !subject.has_variable("STANDBY_")
                && !subject.has_unseen_variables()
            {
                report.at(standby, "this standby has nothing to follow");
            }
        },
        ..RULE
    },
    Rule {
        id: "standby-port-invalid",
        why: "The standby cannot connect to its source.",
        remedy: "write a number from 1 to 65535",
        examples: &[example(
            "spec.standby.standby_port",
            "standby: {standby_host: a, standby_port: '65536'}",
            "standby: {standby_host: 'a,b', standby_port: '5432, 5433'}",
        )],
        check: |subject, report| {
            let standby = subject.spec.get("standby");
            let is_port = |port: &str| {
                port.trim().is_empty()
                    || subject.is_filled_in(port)
                    || port.trim().parse::<u16>().is_ok_and(|port| port > 0)
            };
            let port = standby.get("standby_port");
            if let Some(text) = port
                .text()
                .filter(|text| !text.split(',').all(is_port) && standby.get("standby_host").filled().is_some())
            {
                let has_archive = ["s3_wal_path", "gs_wal_path"].iter().any(|key| standby.get(key).filled().is_some());
                report.at(port, format!("{} is not a port", Quoted(text))).only_warn_if(has_archive);
            }
        },
        ..RULE
    },
    Rule {
        id: "standby-promoted",
        severity: Warn,
        when: When::Update,
        why: "Removing the section is the documented way to promote, and cannot be undone by putting it back.",
        remedy: "make sure that the source takes no more writes",
        examples: &[example("spec.standby", "", "standby: {standby_host: b}").after("standby: {standby_host: a}")],
        check: |subject, report| {
            if !subject.spec.get("standby").is_set()
                && subject.old().is_some_and(|old| old.spec.get("standby").is_set())
            {
                report.at(
                    subject.spec.get("standby"),
                    "this promotes the standby, which then stops following its source for good",
                );
            }
        },
        ..RULE
    },
    Rule {
        id: "standby-added",
        severity: Warn,
        when: When::Update,
        why: "A running cluster becomes read-only, and does not catch up with the source by itself.",
        remedy: "create a new cluster as the standby, unless this one has the source's own history",
        examples: &[example("spec.standby", "standby: {standby_host: a}", "").after("")],
        check: |subject, report| {
            if subject.spec.get("standby").is_set()
                && subject.old().is_some_and(|old| !old.spec.get("standby").is_set())
            {
                report.at(subject.spec.get("standby"), "this makes a running cluster read-only");
            }
        },
        ..RULE
    },
];

/// The options, if initdb will run at all.
fn initdb<'a>(subject: &Subject<'a>) -> impl Iterator<Item = (&'a str, Node<'a>)> + use<'a> {
    let options = subject.patroni().get("initdb");
    (options.has_children() && subject.runs_initdb()).then(|| options.entries()).into_iter().flatten()
}

/// The options whose text reaches initdb as written, each with that text.
fn literal_initdb<'a>(subject: &Subject<'a>) -> impl Iterator<Item = (&'a str, Node<'a>, &'a str)> {
    initdb(subject).filter_map(|(key, node)| Some((key, node, node.text().filter(|text| !subject.is_filled_in(text))?)))
}

/// The cluster to copy from while it runs, as opposed to from its archive.
fn live_source<'a>(subject: &Subject<'a>) -> Option<&'a str> {
    let clone = subject.spec.get("clone");
    clone.get("cluster").filled().filter(|_| clone.get("timestamp").filled().is_none())
}

pub fn has_stock_image(subject: &Subject<'_>) -> bool {
    subject.image().is_none_or(|image| {
        image.starts_with("ghcr.io/zalando/spilo-") || image.starts_with("registry.opensource.zalan.do/acid/spilo-")
    })
}
