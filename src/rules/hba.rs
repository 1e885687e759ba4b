//! `pg_hba`. With Zalando's operator the list replaces Spilo's own lines, those that the cluster needs included.

use super::prelude::*;
use crate::postgres::hba;
use crate::postgres::hba::{Line, Match, Reach};

pub type Parsed<'a> = Vec<(Node<'a>, Result<Line<'a>, String>)>;

pub const RULES: &[Rule] = &[
    Rule {
        id: "hba-line-malformed",
        runners: EVERY_KIND,
        why: "PostgreSQL does not start with a malformed line. A running server keeps its old file, and fails at its next start.",
        remedy: "write TYPE DATABASE USER ADDRESS METHOD, with no address on a local line",
        examples: &[
            example(
                "spec.patroni.pg_hba[1]",
                "patroni: {pg_hba: [local all all trust, host all all 10.0.0.1 md5]}",
                "patroni: {pg_hba: [local all all trust, 'host all,replication all 10.0.0.0/8 md5']}",
            ),
            example(
                "spec.patroni.dynamicConfiguration.postgresql.pg_hba[0]",
                "patroni: {dynamicConfiguration: {postgresql: {pg_hba: [host all all all MD5]}}}",
                "patroni: {dynamicConfiguration: {postgresql: {pg_hba: [host all all all md5]}}}",
            )
            .crunchy(),
            example(
                "spec.authentication.rules[0].hba",
                "authentication: {rules: [{hba: host all all 10.0.0.1 md5}]}",
                "authentication: {rules: [{hba: host all all 10.0.0.1/32 md5}, {hba: include a b}]}",
            )
            .crunchy(),
        ],
        check: |subject, report| {
            for (node, line) in lines(subject) {
                if let Err(fault) = line {
                    report.at(*node, format!("PostgreSQL would not start with this line: {fault}"));
                }
            }
        },
        ..RULE
    },
    Rule {
        id: "hba-locks-out-patroni",
        why: "Patroni connects through the Unix socket. Without a local line it cannot manage PostgreSQL, and the cluster never comes up.",
        remedy: "put \"local all all trust\" first",
        examples: &[example(
            "spec.patroni.pg_hba",
            "numberOfInstances: 1, patroni: {pg_hba: [host all all all scram-sha-256]}",
            "numberOfInstances: 1, patroni: {pg_hba: [local all postgres md5, host all all all scram-sha-256]}",
        )],
        check: |subject, report| {
            let uses_tcp =
                subject.parameter("unix_socket_directories").is_some_and(|folders| !folders.value.contains('/'));
            if !uses_tcp && shuts_out(subject, &["local"], Some("postgres"), &subject.settings.super_username) {
                report
                    .at(list(subject), "this list replaces the default one, and has no local line that admits Patroni");
            }
        },
        ..RULE
    },
    Rule {
        id: "hba-blocks-replication",
        why: "The database `all` does not cover replication. Without a line for it, no replica can stream. With one instance this is a warning.",
        remedy: "add \"hostssl replication standby all md5\"",
        examples: &[example(
            "spec.patroni.pg_hba",
            "patroni: {pg_hba: [local all all trust, host all all all md5]}",
            "patroni: {pg_hba: [local all all trust, host all all all md5, hostssl replication standby all md5]}",
        )],
        check: |subject, report| {
            let user = &subject.settings.replication_username;
            if shuts_out(subject, &["hostssl", "hostnossl"], None, user) {
                let is_alone = subject.instances() <= 1;
                let draft = report
                    .at(list(subject), "this list replaces the default one, and has no line that admits replicas")
                    .only_warn_if(is_alone);
                draft
                    .remedy(format!("add \"hostssl replication {} all md5\"", printable(user, 63)))
                    .same_while(if is_alone { "alone" } else { "with replicas" });
            }
        },
        ..RULE
    },
    Rule {
        id: "hba-locks-out-operator",
        why: "The operator connects as the superuser, over TLS, to make roles and databases. Without a line for that, the create fails.",
        remedy: "add \"hostssl all all all md5\"",
        legitimate_if: Some("the operator runs without database access"),
        examples: &[example(
            "spec.patroni.pg_hba",
            "numberOfInstances: 1, patroni: {pg_hba: [local all all trust, host all all 127.0.0.1/32 md5, host all app all md5]}",
            "numberOfInstances: 1, patroni: {pg_hba: [local all all trust, hostnossl all all all reject, host all +admins 10.0.0.0/8 md5]}",
        )],
        check: |subject, report| {
            if shuts_out(subject, &["hostssl"], Some("postgres"), &subject.settings.super_username)
                && subject.settings.enable_database_access
            {
                report
                    .at(list(subject), "this list replaces the default one, and has no line that admits the operator")
                    .only_warn_if(subject.runs_no_sql());
            }
        },
        ..RULE
    },
];

fn list<'a>(subject: &Subject<'a>) -> Node<'a> {
    if subject.kind == Kind::Crunchy {
        subject.patroni().get("postgresql").get("pg_hba")
    } else {
        subject.patroni().get("pg_hba")
    }
}

fn lines<'s, 'a>(subject: &'s Subject<'a>) -> &'s Parsed<'a> {
    subject.parsed.hba.get_or_init(|| {
        // With a file of the user's own, Patroni does not write the list.
        if subject.spec.get("postgresql").get("parameters").get_ignoring_case("hba_file").is_set() {
            return Vec::new();
        }
        let (major, mut is_continued) = (subject.major().unwrap_or(u32::MAX), false);
        let rules = subject.spec.get("authentication").get("rules").items().filter(|_| subject.kind == Kind::Crunchy);
        let physical = rules
            .map(|rule| rule.get("hba"))
            .chain(list(subject).items())
            .flat_map(|node| node.text().unwrap_or_default().lines().map(move |line| (node, line)));
        let parse = |(node, line): (Node<'a>, &'a str)| {
            let continues = line.trim_end_matches('\r').ends_with('\\');
            let is_part = std::mem::replace(&mut is_continued, continues) || continues;
            let is_rewritten =
                subject.is_filled_in(line) || (subject.runner == CRUNCHY && line.trim_start().starts_with("include"));
            (node, if is_part || is_rewritten { Ok(Line::Opaque) } else { hba::parse(line, major) })
        };
        physical.map(parse).collect()
    })
}

/// Whether the list is sure to refuse this client by every one of `ways`. A malformed line has its own finding.
fn shuts_out(subject: &Subject<'_>, ways: &[&str], database: Option<&str>, user: &str) -> bool {
    let lines = lines(subject);
    let is_refused = |way: &&str| {
        for (_, line) in lines {
            let entry = match line {
                Ok(Line::Blank) => continue,
                Ok(Line::Entry(entry)) => entry,
                Ok(Line::Opaque) | Err(_) => return false,
            };
            let is_on_the_way =
                entry.kind == *way || (*way != "local" && matches!(entry.kind, "host" | "hostnogssenc"));
            match entry.matches(database, user) {
                _ if !is_on_the_way || entry.reach == Reach::Loopback => {}
                Match::Yes if entry.method == "reject" && entry.reach == Reach::Everyone => return true,
                Match::Yes | Match::Maybe if entry.method != "reject" => return false,
                _ => {}
            }
        }
        true
    };
    !lines.is_empty() && ways.iter().all(is_refused)
}
