//! The rule about `pg_hba` lines that PostgreSQL cannot read.

use crate::postgres::hba;
use crate::postgres::hba::Line;
use crate::rules::engine::prelude::*;

/// A real list has a few dozen lines. Those behind this many are parsed, but not kept.
const MAX_KEPT_LINES: usize = 1000;
/// An item of the list can hold many lines. Once this many are malformed, the rest are not read.
const MAX_FAULTS_IN_ITEM: usize = 20;

rules!(
    /// PostgreSQL does not start with a malformed line. A running server keeps its old file, and
    /// fails at its next start.
    #[deny(Operator, Managed, Crunchy)]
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
                report.at(
                    node,
                    format!("PostgreSQL would not start with this line: {fault}"),
                );
            }
        };
        match hba_lines(subject) {
            Some(lines) => lines.iter().for_each(|(node, line)| note(*node, line)),
            None => read_lines(subject).for_each(|(node, line)| note(node, &line)),
        }
    }
);

pub fn hba_list<'a>(subject: &Subject<'a>) -> Node<'a> {
    if subject.kind == Kind::Crunchy {
        subject.patroni().get("postgresql").get("pg_hba")
    } else {
        subject.patroni().get("pg_hba")
    }
}

/// `None` if there are too many to keep.
pub fn hba_lines<'s, 'a>(subject: &'s Subject<'a>) -> Option<&'s HbaLines<'a>> {
    let first_lines = || read_lines(subject).take(MAX_KEPT_LINES + 1).collect();
    Some(subject.cache.hba_lines.get_or_init(first_lines))
        .filter(|lines| lines.len() <= MAX_KEPT_LINES)
}

fn read_lines<'a>(
    subject: &Subject<'a>,
) -> impl Iterator<Item = (Node<'a>, Result<Line<'a>, String>)> {
    // If the user names a pg_hba file of their own, Patroni does not write the list.
    let parameters = subject.spec.get("postgresql").get("parameters");
    let is_written = !parameters.get_ignoring_case("hba_file").is_set();
    let rules = subject
        .spec
        .get("authentication")
        .get("rules")
        .items()
        .filter(|_| subject.kind == Kind::Crunchy);
    let physical = rules
        .map(|rule| rule.get("hba"))
        .chain(hba_list(subject).items())
        .filter(move |_| is_written)
        .flat_map(|node| {
            let item = node.text().unwrap_or_default();
            // Crunchy's operator takes these off both ends of an item.
            let is_trimmed =
                |c: char| subject.mode == Crunchy && (!c.is_ascii_graphic() || c == '\\');
            let lines = item.trim_matches(is_trimmed).lines().enumerate();
            lines.map(move |(number, line)| (node, number, line))
        });
    let (major, mut is_continued, mut faults) = (subject.major().unwrap_or(u32::MAX), false, 0);
    physical.filter_map(move |(node, number, line)| {
        let continues = line.trim_end_matches('\r').ends_with('\\');
        let is_part = std::mem::replace(&mut is_continued, continues) || continues;
        if number == 0 {
            faults = 0;
        } else if faults == MAX_FAULTS_IN_ITEM {
            return None;
        }
        let is_rewritten = subject.is_filled_in(line)
            || (subject.mode == Crunchy && line.trim_start().starts_with("include"));
        let parsed = match is_part || is_rewritten {
            true => Ok(Line::Opaque),
            false => hba::parse(line, major),
        };
        faults += usize::from(parsed.is_err());
        Some((node, parsed))
    })
}
