//! Rules about a standby cluster's port, and about turning `spec.standby` on or off.

use crate::rules::engine::prelude::*;

rules!(
    /// The standby cannot connect to its source.
    #[deny(Operator)]
    #[remedy("write a number from 1 to 65535")]
    #[examples(example(
        "spec.standby.standby_port",
        "standby: {standby_host: a, standby_port: '65536'}",
        "standby: {standby_host: 'a,b', standby_port: '5432, 5433'}",
    ))]
    fn standby_port_invalid<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let standby = subject.spec.get("standby");
        let is_port = |port: &str| {
            port.trim().is_empty()
                || subject.is_filled_in(port)
                || port.trim().parse::<u16>().is_ok_and(|port| port > 0)
        };
        let port = standby.get("standby_port");
        if let Some(text) = port.text().filter(|text| {
            !text.split(',').all(is_port) && standby.get("standby_host").non_empty().is_some()
        }) {
            let has_archive = ["s3_wal_path", "gs_wal_path"]
                .iter()
                .any(|key| standby.get(key).non_empty().is_some());
            report
                .at(port, format!("{} is not a port", Quoted(text)))
                .only_warn_if(has_archive);
        }
    }

    /// Removing the section is the documented way to promote, and cannot be undone by putting it
    /// back.
    #[warn(Operator)]
    #[on(Update)]
    #[remedy("make sure that the source takes no more writes")]
    #[examples(example("spec.standby", "", "standby: {standby_host: b}")
        .after("standby: {standby_host: a}"))]
    fn standby_promoted<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        if !subject.spec.get("standby").is_set()
            && subject
                .old()
                .is_some_and(|old| old.spec.get("standby").is_set())
        {
            report.at(
                subject.spec.get("standby"),
                "this promotes the standby, which then stops following its source for good",
            );
        }
    }

    /// A running cluster becomes read-only, and does not catch up with the source by itself.
    #[warn(Operator)]
    #[on(Update)]
    #[remedy("create a new cluster as the standby, unless this one has the source's own history")]
    #[examples(example("spec.standby", "standby: {standby_host: a}", "").after(""))]
    fn standby_added<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        if subject.spec.get("standby").is_set()
            && subject
                .old()
                .is_some_and(|old| !old.spec.get("standby").is_set())
        {
            report.at(
                subject.spec.get("standby"),
                "this makes a running cluster read-only",
            );
        }
    }

    /// A standby has what its source has, and the operator runs no SQL there until it is promoted.
    /// An update warns only if it changes them.
    #[warn(Operator)]
    #[reads(Roles)]
    #[remedy("make them on the source")]
    #[examples(example(
        "spec.preparedDatabases",
        "standby: {standby_host: a}, preparedDatabases: {shop: {}}",
        "standby: {standby_host: a}, users: {app: []}",
    ))]
    fn standby_makes_no_databases<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        if !subject.spec.get("standby").is_set() {
            return;
        }
        let is_new = |key: &&str| subject.is_new || subject.changed_fields().contains(key);
        let mut sections = ["databases", "preparedDatabases"]
            .into_iter()
            .filter(is_new)
            .map(|key| subject.spec.get(key));
        if let Some(section) = sections.find(Node::has_children) {
            report.at(section, "nothing of this is made in a standby");
        }
    }
);
