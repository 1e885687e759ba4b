//! Our parsers against the real ones: the oldest and the newest PostgreSQL judge the same inputs as
//! `check`.

mod starts;

use std::collections::BTreeSet;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::pod::{make_private_directory, unprivileged_id};
use crate::support::process::{Outcome, isolated, pgwarden, run, tools};
use crate::support::*;

struct Postgres {
    binaries: PathBuf,
    major: String,
    home: TempDir,
}

impl Postgres {
    fn each() -> Vec<Self> {
        let servers: Vec<Self> = tools("initdb")
            .into_iter()
            .map(|initdb| Self::new(initdb.parent().unwrap().into()))
            .collect();
        assert!(
            servers.len() >= 2,
            "two versions of PostgreSQL are needed; run scripts/test"
        );
        servers
    }

    fn new(binaries: PathBuf) -> Self {
        let mut server = Self {
            binaries,
            major: String::new(),
            home: TempDir::new().unwrap(),
        };
        make_private_directory(server.home.path());
        server
            .run(
                "initdb",
                &["--no-sync", "--locale=C", "--auth=trust", "data"],
                "",
            )
            .ok();
        server.major = std::fs::read_to_string(server.home.path().join("data/PG_VERSION"))
            .unwrap()
            .trim()
            .into();
        server
    }

    fn run(&self, program: &str, arguments: &[&str], input: &str) -> Outcome {
        let mut command = isolated(self.binaries.join(program), self.home.path());
        if let Some(id) = unprivileged_id() {
            command.uid(id).gid(id);
        }
        run(command.current_dir(self.home.path()).args(arguments), input)
    }

    /// The indexes of the `lines` that `query` selects, counted from 1. They are in the file
    /// `input` beside the data when `set_up` runs. Single-user mode needs no socket.
    fn their_bad(&self, lines: &[String], set_up: &str, query: &str) -> BTreeSet<usize> {
        let result = self.home.path().join("bad");
        std::fs::write(self.home.path().join("input"), lines.join("\n") + "\n").unwrap();
        let script = format!("{set_up}\ncopy ({query}) to '{}'\n", result.display());
        let outcome = self.run("postgres", &["--single", "-D", "data", "postgres"], &script);
        let numbers = std::fs::read_to_string(result).unwrap_or_else(|_| panic!("{outcome:?}"));
        numbers
            .lines()
            .map(|number| number.parse::<usize>().unwrap() - 1)
            .collect()
    }

    /// The indexes of the specs on which `check` has a finding of one of `rules`.
    fn our_bad(&self, specs: impl Iterator<Item = Value>, rules: &[&str]) -> BTreeSet<usize> {
        let manifest = |(index, spec): (usize, Value)| {
            let mut manifest = manifest(
                &format!("db-{index}"),
                &format!("postgresql: {{version: '{}'}}", self.major),
            );
            json_patch::merge(&mut manifest["spec"], &spec);
            format!("{manifest}\n")
        };
        let output = run(
            pgwarden(self.home.path()).args(["check", "--output", "json", "-"]),
            specs.enumerate().map(manifest).collect::<String>(),
        )
        .stdout;
        let findings: Vec<Value> = serde_json::from_str(&output).unwrap();
        findings
            .iter()
            .filter(|finding| rules.contains(&&*text(&finding["rule"])))
            .map(|finding| text(&finding["name"])[3..].parse().unwrap())
            .collect()
    }
}

fn samples<S: Strategy>(strategy: S, count: usize) -> Vec<S::Value> {
    let mut runner = TestRunner::deterministic();
    (0..count)
        .map(|_| strategy.new_tree(&mut runner).unwrap().current())
        .collect()
}

#[track_caller]
fn assert_agree(
    server: &Postgres,
    inputs: &[String],
    theirs: &BTreeSet<usize>,
    ours: &BTreeSet<usize>,
) {
    assert!(
        (inputs.len() / 10..inputs.len() * 9 / 10).contains(&theirs.len()),
        "{} of {} are bad, which tests little",
        theirs.len(),
        inputs.len()
    );
    let show = |indexes: Vec<&usize>| {
        indexes
            .into_iter()
            .take(12)
            .map(|index| &inputs[*index])
            .collect::<Vec<_>>()
    };
    let (false_alarms, misses) = (
        show(ours.difference(theirs).collect()),
        show(theirs.difference(ours).collect()),
    );
    assert!(
        false_alarms.is_empty() && misses.is_empty(),
        "PostgreSQL {}\nfalse alarms: {false_alarms:#?}\nmisses: {misses:#?}",
        server.major
    );
}

#[test]
fn parameter_values_are_judged_as_postgresql_judges_them() {
    let names = [
        "work_mem",
        "effective_cache_size",
        "tcp_keepalives_idle",
        "idle_in_transaction_session_timeout",
        "geqo_effort",
        "random_page_cost",
        "vacuum_cost_delay",
    ];
    let numbers = [
        "0",
        "1",
        "7",
        "64",
        "63.5",
        "100",
        "010",
        "08",
        "0x10",
        "0X1f",
        "0x",
        "1.5",
        ".5",
        "1.",
        ".",
        "1e3",
        "1e",
        "1E-2",
        "2147483647",
        "2147483648",
        "99999999999999999999",
        "1_000",
        "",
    ];
    let units = [
        "", "", "", "", "", "B", "kB", "MB", "GB", "TB", " MB ", "kb", "Mi", "G", "us", "ms", "s",
        "min", "m", "h", "d", " ",
    ];
    let numeric = (
        select(names.to_vec()),
        select(vec!["", "", "", "", "-", "+", " "]),
        select(numbers.to_vec()),
        select(units.to_vec()),
    );
    let words = [
        "on", "OFF", "of", "o", "t", "True", "truee", "y", "no", "1", "0", "2", "", " on", "local",
        "ALL", "ddl", "none",
    ];
    let worded = (
        select(vec!["jit", "synchronous_commit", "log_statement"]),
        select(words.to_vec()),
    );
    let mut inputs = samples(
        numeric.prop_map(|(name, sign, number, unit)| (name, format!("{sign}{number}{unit}"))),
        2500,
    );
    inputs.extend(samples(
        worded.prop_map(|(name, word)| (name, word.to_owned())),
        150,
    ));
    let lines: Vec<String> = (1..)
        .zip(&inputs)
        .map(|(number, (name, value))| format!("{number}\t{name}\t{value}"))
        .collect();
    // The exception undoes each setting again.
    let set_up = "create table input (number int, name text, value text)\ncopy input from \
                  '../input'\ncreate function fails(name text, value text) returns bool language \
                  plpgsql as $$ begin perform set_config(name, value, true); raise sqlstate \
                  'PGOK0'; exception when sqlstate 'PGOK0' then return false; when others then \
                  return true; end $$";

    for server in Postgres::each() {
        let theirs = server.their_bad(
            &lines,
            set_up,
            "select number from input where fails(name, value)",
        );
        let specs = inputs
            .iter()
            .map(|(name, value)| json!({"postgresql": {"parameters": {*name: value}}}));
        assert_agree(
            &server,
            &lines,
            &theirs,
            &server.our_bad(
                specs,
                &["parameter-value-invalid", "parameter-out-of-range"],
            ),
        );
    }
}

#[test]
fn pg_hba_lines_are_judged_as_postgresql_judges_them() {
    let kinds = [
        "local",
        "host",
        "host",
        "host",
        "hostssl",
        "hostssl",
        "hostnossl",
        "hostnogssenc",
        "\"host\"",
        "HOST",
        "host,local",
        "# host",
    ];
    let names = [
        "all",
        "all",
        "all",
        "replication",
        "a,b",
        "a, b",
        "\"a b\"",
        "+group",
        "\"\"",
        "sameuser",
        "",
    ];
    let addresses = [
        "",
        "",
        "all",
        "all",
        "all",
        "samenet",
        "0.0.0.0/0",
        "10.0.0.1/8",
        "10/8",
        "010.0.0.0/8",
        "10.0.0.0/33",
        "10.0.0.0/",
        "10.0.0.0/-1",
        "10.0.0.1",
        "10.0.0.0 255.0.0.0",
        "10.0.0.0 ffff::",
        "::/0",
        "::1/128",
        "::1/129",
        "::1",
        "example.com",
        ".example.com",
        "example.com/8",
        "300.0.0.0/8",
        "*",
        "a,b",
    ];
    let methods = [
        "trust",
        "md5",
        "md5",
        "scram-sha-256",
        "reject",
        "password",
        "ident",
        "peer",
        "cert",
        "MD5",
        "scram",
        "\"md5\"",
        "md5#note",
        "md5,trust",
        "",
    ];
    let options = [
        "",
        "",
        "",
        "",
        "",
        "",
        "",
        "# note",
        "map=a",
        "clientcert=verify-full",
        "clientcert=verify-ca",
        "clientcert=1",
        "clientname=CN",
        "stray",
        "colour=red",
    ];
    let parts = [&kinds[..], &names, &names, &addresses, &methods, &options]
        .map(|choices| select(choices.to_vec()));
    let lines = samples(parts.prop_map(|parts| parts.join(" ")), 4000);

    for server in Postgres::each() {
        // Without a certificate the server has TLS off, which it notes on every hostssl line and
        // starts all the same.
        let theirs = server.their_bad(
            &lines,
            "copy (select 1) to program 'cp ../input pg_hba.conf; cat'",
            "select line_number from pg_hba_file_rules where type is null",
        );
        let specs = lines
            .iter()
            .map(|line| json!({"patroni": {"pg_hba": [line]}}));
        assert_agree(
            &server,
            &lines,
            &theirs,
            &server.our_bad(specs, &["hba-line-malformed"]),
        );
    }
}

#[test]
fn we_refuse_locales_and_their_combinations_just_if_initdb_does() {
    let rules = [
        "initdb-locale-invalid",
        "initdb-options-conflict",
        "initdb-option-invalid",
    ];
    let cases = [
        "locale: C",
        "locale: C.UTF-8, encoding: UTF8",
        "locale: UTF8",
        "locale: en-US",
        "locale: C, lc-time: utf-8",
        "locale: C, encoding: LATIN1",
        "locale: C.UTF-8, encoding: LATIN1",
        "locale: C.UTF-8, icu-locale: de-DE",
        "locale: C.UTF-8, icu-locale: de-DE, locale-provider: icu",
        "locale: de-DE, locale-provider: icu",
        "locale-provider: icu",
        "locale-provider: builtin",
        "locale: C.UTF-8, locale-provider: builtin",
        "locale: C, locale-provider: glibc",
    ];
    let cases = cases.map(|options| yaml(&format!("{{{options}}}")));
    for server in Postgres::each() {
        let fails = |(index, options): &(usize, &Value)| {
            let flags = options
                .as_object()
                .unwrap()
                .iter()
                .map(|(key, value)| format!("--{key}={}", text(value)));
            let flags: Vec<String> = flags
                .chain(["--no-sync".to_owned(), format!("trial{index}")])
                .collect();
            server
                .run(
                    "initdb",
                    &flags.iter().map(String::as_str).collect::<Vec<_>>(),
                    "",
                )
                .code
                != Some(0)
        };
        let theirs: BTreeSet<usize> = cases
            .iter()
            .enumerate()
            .filter(fails)
            .map(|(index, _)| index)
            .collect();
        let specs = cases
            .iter()
            .map(|options| json!({"patroni": {"initdb": options}}));
        assert_eq!(server.our_bad(specs, &rules), theirs, "{}", server.major);
    }
}
