//! Rules about the options of initdb, which runs once, when a cluster first starts.

use crate::postgres::initdb::{ENCODINGS, SWITCHES, VALUE_OPTIONS};
use crate::rules::engine::prelude::*;
use crate::rules::kubernetes::volumes::may_bring_data;

rules!(
    /// initdb or Patroni refuses the option, and the cluster never bootstraps.
    #[deny(Operator, Managed)]
    #[on(Create)]
    #[remedy("remove it")]
    #[examples(
        example(
            "spec.patroni.initdb[encodng]",
            "patroni: {initdb: {encodng: UTF8}}",
            "patroni: {initdb: {enc: UTF8, locale-provider: libc}}",
        ),
        example(
            "spec.patroni.initdb[pgdata]",
            "patroni: {initdb: {pgdata: /data}}",
            "patroni: {initdb: {pgdata: /data}}, clone: {cluster: other}",
        )
    )]
    fn initdb_option_invalid<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let Some(major) = subject.major().filter(|major| *major <= 18) else {
            return;
        };
        let known = || {
            VALUE_OPTIONS
                .iter()
                .filter(|(_, since)| *since <= major)
                .map(|(name, _)| *name)
        };
        // initdb takes any prefix that tells its options apart.
        for (key, node) in subject.initdb_options().filter(|(key, _)| {
            !SWITCHES.contains(key) && !known().any(|name| name.starts_with(key))
        }) {
            let suggestion = report.suggest(key, known().chain(SWITCHES));
            let cause = format!(
                "{} is not an option that can be passed to initdb {major}",
                Quoted(key)
            );
            report
                .at(node, cause)
                .in_key()
                .or_suggest(suggestion)
                .only_warn_if(may_bring_data(subject));
        }
    }

    /// Any other value is passed as `--option=value`, which initdb refuses, and the cluster never
    /// bootstraps.
    #[deny(Operator, Managed)]
    #[on(Create)]
    #[remedy("write \"true\", or remove the key")]
    #[examples(example(
        "spec.patroni.initdb[data-checksums]",
        "patroni: {initdb: {data-checksums: 'false'}}",
        "patroni: {initdb: {data-checksums: 'true'}}",
    ))]
    fn initdb_switch_not_true<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for (_, node) in subject.initdb_options().filter(|(key, node)| {
            SWITCHES.contains(key) && node.text().is_some_and(|value| value != "true")
        }) {
            let cause = "this option is a switch, and takes no value but \"true\"";
            report.at(node, cause).only_warn_if(may_bring_data(subject));
        }
    }

    /// initdb refuses it, and the cluster never bootstraps.
    #[deny(Operator, Managed)]
    #[on(Create)]
    #[remedy("use UTF8, or another encoding that a server can have")]
    #[examples(example(
        "spec.patroni.initdb[encoding]",
        "patroni: {initdb: {encoding: utf8mb4}}",
        "patroni: {initdb: {encoding: UTF-8}}",
    ))]
    fn initdb_encoding_unknown<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for (_, node, name) in subject
            .literal_initdb_options()
            .filter(|(key, ..)| *key == "encoding")
        {
            let plain: String = name
                .chars()
                .filter(char::is_ascii_alphanumeric)
                .collect::<String>()
                .to_ascii_lowercase();
            let is_numbered = |family: &str| {
                plain
                    .strip_prefix(family)
                    .is_some_and(|number| number.parse::<u16>().is_ok())
            };
            if !ENCODINGS.split(' ').any(|known| known == plain)
                && !["latin", "iso8859", "win", "windows"]
                    .into_iter()
                    .any(is_numbered)
            {
                let cause = format!("{} is not an encoding of a PostgreSQL server", Quoted(name));
                report.at(node, cause).only_warn_if(may_bring_data(subject));
            }
        }
    }

    /// initdb refuses it, and the cluster never bootstraps.
    #[deny(Operator, Managed)]
    #[on(Create)]
    #[remedy("write a power of two from 1 to 1024, which counts in MB")]
    #[examples(example(
        "spec.patroni.initdb[wal-segsize]",
        "patroni: {initdb: {wal-segsize: 64MB}}",
        "patroni: {initdb: {wal-segsize: '64'}}",
    ))]
    fn initdb_segment_size_invalid<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let is_valid = |size: &str| {
            size.trim()
                .parse::<u16>()
                .is_ok_and(|size| size.is_power_of_two() && size <= 1024)
        };
        for (_, node, _) in subject
            .literal_initdb_options()
            .filter(|(key, _, size)| *key == "wal-segsize" && !is_valid(size))
        {
            report
                .at(node, "this is not a size that a WAL segment can have")
                .only_warn_if(may_bring_data(subject));
        }
    }

    /// `clone` and `initdb` are read only at the first start. The Pods restart, and nothing is
    /// restored or initialised.
    #[warn(Operator, Managed)]
    #[on(Update)]
    #[reads(Patroni)]
    #[remedy("to restore, create a new cluster")]
    #[examples(
        example("spec.clone", "clone: {cluster: other}", "").after(""),
        example(
            "spec.patroni.initdb",
            "patroni: {initdb: {encoding: UTF8}}",
            "",
        )
        .after("clone: {cluster: other}"),
    )]
    fn bootstrap_setting_ignored<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let Some(old) = subject
            .old()
            .filter(|old| old.phase() != Phase::CreateFailed)
        else {
            return;
        };
        for (new, old) in [
            (subject.spec.get("clone"), old.spec.get("clone")),
            (subject.patroni().get("initdb"), old.patroni().get("initdb")),
        ] {
            if new.has_children() && !new.same_as(old) {
                report.at(
                    new,
                    "this is read only when the cluster first starts, so the change has no effect",
                );
            }
        }
    }
);
