//! The rule about `pg_hba` lines that PostgreSQL cannot read.

use crate::postgres::hba;
use crate::postgres::hba::Line;
use crate::rules::engine::prelude::*;

pub const HBA_LINE_MALFORMED: Rule = Rule {
    id: "hba-line-malformed",
    severity: Deny,
    modes: &[Operator, Managed, Crunchy],
    when: When::Always,
    why: "PostgreSQL does not start with a malformed line. A running server keeps its old file, \
          and fails at its next start.",
    remedy: "write TYPE DATABASE USER ADDRESS METHOD, with no address on a local line",
    legitimate_if: None,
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
    check: hba_line_malformed,
};

fn hba_line_malformed<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
    for (node, line) in hba_lines(subject) {
        if let Err(fault) = line {
            report.at(
                *node,
                format!("PostgreSQL would not start with this line: {fault}"),
            );
        }
    }
}

pub fn hba_list<'a>(subject: &Subject<'a>) -> Node<'a> {
    if subject.kind == Kind::Crunchy {
        subject.patroni().get("postgresql").get("pg_hba")
    } else {
        subject.patroni().get("pg_hba")
    }
}

pub fn hba_lines<'s, 'a>(subject: &'s Subject<'a>) -> &'s HbaLines<'a> {
    subject.cache.hba_lines.get_or_init(|| {
        // If the user names a pg_hba file of their own, Patroni does not write the list.
        if subject
            .spec
            .get("postgresql")
            .get("parameters")
            .get_ignoring_case("hba_file")
            .is_set()
        {
            return Vec::new();
        }
        let (major, mut is_continued) = (subject.major().unwrap_or(u32::MAX), false);
        let rules = subject
            .spec
            .get("authentication")
            .get("rules")
            .items()
            .filter(|_| subject.kind == Kind::Crunchy);
        let physical = rules
            .map(|rule| rule.get("hba"))
            .chain(hba_list(subject).items())
            .flat_map(|node| {
                node.text()
                    .unwrap_or_default()
                    .lines()
                    .map(move |line| (node, line))
            });
        let parse = |(node, line): (Node<'a>, &'a str)| {
            let continues = line.trim_end_matches('\r').ends_with('\\');
            let is_part = std::mem::replace(&mut is_continued, continues) || continues;
            let is_rewritten = subject.is_filled_in(line)
                || (subject.mode == Crunchy && line.trim_start().starts_with("include"));
            (
                node,
                if is_part || is_rewritten {
                    Ok(Line::Opaque)
                } else {
                    hba::parse(line, major)
                },
            )
        };
        physical.map(parse).collect()
    })
}
