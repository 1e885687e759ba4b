//! The rule about `pg_hba` lines that PostgreSQL cannot read.

use crate::postgres::hba::{Line, Reach};
use crate::rules::engine::prelude::*;

rules!(
    /// PostgreSQL does not start with a malformed line. A running server keeps its old file, and
    /// fails at its next start.
    #[deny(Operator, Managed, Crunchy)]
    #[reads(Parameters, Patroni)]
    #[remedy("write TYPE DATABASE USER ADDRESS METHOD, with no address on a local line")]
    #[examples(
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
    )]
    fn hba_line_malformed<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let mut note = |node: Node<'a>, line: &Result<Line<'a>, String>| {
            if let Err(fault) = line {
                let cause = format!("PostgreSQL would not start with this line: {fault}");
                report.at(node, cause);
            }
        };
        match subject.hba_lines() {
            Some(lines) => lines.iter().for_each(|(node, line)| note(*node, line)),
            None => subject
                .all_hba_lines()
                .for_each(|(node, line)| note(node, &line)),
        }
    }

    /// PostgreSQL knows no wildcards in an address, and takes it for the name of a host.
    #[warn(Operator, Managed, Crunchy)]
    #[reads(Parameters, Patroni)]
    #[remedy("write all, or a network such as 10.0.0.0/8")]
    #[examples(example(
        "spec.patroni.pg_hba[2]",
        "numberOfInstances: 1, patroni: {pg_hba: [local all all trust, host all postgres all md5, \
         host all all 10.* md5]}",
        "numberOfInstances: 1, patroni: {pg_hba: [local all all trust, host all postgres all md5, \
         host all all .example.com md5]}",
    ))]
    fn hba_address_matches_nobody<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for (node, line) in subject.hba_lines().into_iter().flatten() {
            if matches!(line, Ok(Line::Entry(entry)) if entry.reach == Reach::Nobody) {
                report.at(
                    *node,
                    "no client has this address, so the line does nothing",
                );
            }
        }
    }
);
