//! Rules about the permanent replication slots that Patroni keeps.

use crate::render::parameters::is_logical_slot;
use crate::rules::engine::prelude::*;
use crate::rules::engine::subject::Operation;
use crate::syntax::names::is_slot_name;

rules!(
    /// Patroni logs an error and never makes the slot.
    #[warn(Operator, Managed, Crunchy)]
    #[reads(Patroni)]
    #[remedy("use at most 63 lower-case letters, digits and '_'")]
    #[examples(example(
        "spec.patroni.slots[my-slot]",
        "patroni: {slots: {my-slot: {}}}",
        "patroni: {slots: {my_slot: {}}}",
    ))]
    fn slot_name_invalid<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for (name, slot) in subject.slots().filter(|(name, _)| !is_slot_name(name)) {
            let cause = format!(
                "{} cannot be the name of a slot, so it is never made",
                Quoted(name)
            );
            report.at(slot, cause).in_key();
        }
    }

    /// Patroni logs an error and never makes the slot.
    #[warn(Operator, Managed, Crunchy)]
    #[reads(Patroni)]
    #[remedy("use type physical, or type logical with a database and a plugin")]
    #[examples(example(
        "spec.patroni.slots[cdc]",
        "patroni: {slots: {cdc: {type: logical, database: shop}}}",
        "patroni: {slots: {cdc: {type: physical}}}",
    ))]
    fn slot_invalid<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for (_, slot) in subject.slots() {
            match slot.get("type").non_empty() {
                None | Some("physical") => {}
                Some("logical") if is_logical_slot(slot) => {}
                Some("logical") => {
                    _ = report.at(
                        slot,
                        "a logical slot needs both a database and a plugin, so it is never made",
                    )
                }
                Some(other) => {
                    _ = report.at(
                        slot,
                        format!(
                            "{} is not a type of slot, so it is never made",
                            Quoted(other)
                        ),
                    )
                }
            }
        }
    }

    /// The default wal_level is replica, at which PostgreSQL cannot make a logical slot.
    #[warn(Operator, Managed)]
    #[reads(Parameters, Patroni)]
    #[remedy("set wal_level to logical in spec.postgresql.parameters")]
    #[examples(example(
        "spec.patroni.slots[cdc]",
        "patroni: {slots: {cdc: {database: shop, plugin: pgoutput}}}",
        "patroni: {slots: {cdc: {database: shop, plugin: pgoutput}}}, postgresql: {parameters: \
         {wal_level: logical}}",
    ))]
    fn slot_needs_logical_wal<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let has_level = subject.has_logical_wal() || subject.major() > Some(18);
        for (_, slot) in subject
            .slots()
            .filter(|(_, slot)| is_logical_slot(*slot) && !has_level)
        {
            report.at(slot, "a logical slot cannot be made at this wal_level");
        }
    }

    /// A permanent slot keeps all WAL that its consumer has not read. If none comes, or it stops,
    /// the volume fills and PostgreSQL stops. An update warns only of new slots.
    #[warn(Operator, Managed, Crunchy)]
    #[reads(Parameters, Patroni)]
    #[remedy("set the parameter max_slot_wal_keep_size to what the volume can spare")]
    #[examples(example(
        "spec.patroni.slots[cdc]",
        "patroni: {slots: {cdc: {type: physical}}}",
        "patroni: {slots: {cdc: {type: physical}}}, postgresql: {parameters: \
         {max_slot_wal_keep_size: 2GB}}",
    ))]
    fn slot_keeps_wal<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        // A cluster that lives with its slots is not reminded of them in its status.
        if subject.operation == Operation::Inspect {
            return;
        }
        let is_new = |name| {
            subject
                .baseline()
                .is_none_or(|old| !old.patroni().get("slots").get(name).is_set())
        };
        // -1 is the default, and whoever writes it has chosen it.
        let is_decided = || subject.parameter("max_slot_wal_keep_size").is_some();
        let is_known = subject
            .major()
            .is_some_and(|major| crate::postgres::parameters::MAJORS.contains(&major));
        if let Some((_, slot)) = subject
            .slots()
            .take(100)
            .find(|(name, _)| is_known && is_new(name) && !is_decided())
        {
            report.at(
                slot,
                "while nothing reads from this slot, WAL grows until the volume is full",
            );
        }
    }

    /// Patroni drops the slot and makes it anew, so its consumer loses its position. While the slot
    /// is in use, it stays as it is.
    #[warn(Operator, Managed, Crunchy)]
    #[on(Update)]
    #[reads(Patroni)]
    #[remedy("add a slot under a new name, and remove this one when nothing reads it")]
    #[examples(example(
        "spec.patroni.slots[cdc]",
        "patroni: {slots: {cdc: {database: stock, plugin: pgoutput}}}",
        "patroni: {slots: {cdc: {database: shop, plugin: pgoutput}}}",
    )
    .after("patroni: {slots: {cdc: {database: shop, plugin: pgoutput}}}"))]
    fn slot_redefined<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let Some(old) = subject.old() else { return };
        for (name, slot) in subject.slots().take(100) {
            let before = old.patroni().get("slots").get(name);
            if is_logical_slot(before)
                && ["database", "plugin"]
                    .iter()
                    .any(|key| !slot.get(key).same_as(before.get(key)))
            {
                report.at(slot, "a slot cannot change its database or its plugin");
            }
        }
    }
);
