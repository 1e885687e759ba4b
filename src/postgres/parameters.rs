//! The settings of each major version, from real servers' `pg_settings`
//! (`scripts/generate-parameters`).

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};

use super::value;
use super::value::Unit;

pub const MAJORS: RangeInclusive<u32> = 13..=18;
/// These came with minor releases, so an image may have them in a major version in which the
/// table's server does not.
const OF_MINOR_RELEASES: [&str; 2] = ["file_extend_method", "output_plugin_libraries"];

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    Bool,
    Integer(RangeInclusive<f64>),
    Real(RangeInclusive<f64>),
    Enum(Vec<&'static str>),
    Text,
    /// Fixed at build time or by initdb.
    Preset,
}

#[derive(Debug)]
pub struct Definition {
    pub name: &'static str,
    pub kind: Type,
    pub unit: Option<Unit>,
    /// A new value takes effect only when the server starts.
    pub needs_restart: bool,
    majors: Vec<u32>,
}

#[derive(Debug, PartialEq)]
pub enum Fault {
    Unreadable,
    OutOfRange,
}

/// Values that depend on how the server was built, and that the servers behind the table may lack.
fn of_other_builds(name: &str) -> &'static [&'static str] {
    match name {
        "wal_compression" => &["lz4", "zstd"],
        "default_toast_compression" => &["lz4"],
        "file_copy_method" => &["clone"],
        _ => &[],
    }
}

fn read_row(row: &'static str) -> Option<Definition> {
    let [name, kind, unit, min, max, values, restart, majors] =
        row.split('\t').collect::<Vec<_>>()[..]
    else {
        return None;
    };
    let range = || Some(min.parse().ok()?..=max.parse().ok()?);
    let kind = match kind {
        "bool" => Type::Bool,
        "integer" => Type::Integer(range()?),
        "real" => Type::Real(range()?),
        "enum" => {
            let mut values: Vec<&str> = values.split(',').collect();
            values.extend(
                of_other_builds(name)
                    .iter()
                    .filter(|value| !values.contains(value))
                    .collect::<Vec<_>>(),
            );
            Type::Enum(values)
        }
        "preset" => Type::Preset,
        _ => Type::Text,
    };
    Some(Definition {
        name,
        kind,
        unit: Unit::of_setting(unit),
        needs_restart: !restart.is_empty(),
        majors: majors
            .split(',')
            .filter_map(|major| major.parse().ok())
            .collect(),
    })
}

static TABLE: LazyLock<HashMap<&str, Vec<Definition>>> = LazyLock::new(|| {
    let mut table: HashMap<&str, Vec<Definition>> = HashMap::default();
    for definition in include_str!("parameters.tsv").lines().filter_map(read_row) {
        table.entry(definition.name).or_default().push(definition);
    }
    table
});

/// `name` is in lower case.
pub fn definition(name: &str, major: u32) -> Option<&'static Definition> {
    TABLE
        .get(name)?
        .iter()
        .find(|it| it.majors.contains(&major) || OF_MINOR_RELEASES.contains(&name))
}

/// The settings of PostgreSQL's own modules in a major version. Patroni checks none of them.
pub fn of_modules(major: u32) -> impl Iterator<Item = &'static Definition> + Clone {
    static ALL: LazyLock<Vec<Definition>> = LazyLock::new(|| {
        include_str!("module-parameters.tsv")
            .lines()
            .filter_map(read_row)
            .collect()
    });
    ALL.iter().filter(move |it| it.majors.contains(&major))
}

/// Those of the other extensions in the stock images, by the same query on Debian 13's builds for
/// PostgreSQL 17. Other releases of them have more or fewer.
pub fn of_extensions() -> &'static [Definition] {
    static ALL: LazyLock<Vec<Definition>> = LazyLock::new(|| {
        include_str!("extension-parameters.tsv")
            .lines()
            .filter_map(read_row)
            .collect()
    });
    &ALL
}

pub fn names(major: u32) -> impl Iterator<Item = &'static str> {
    TABLE
        .keys()
        .copied()
        .filter(move |name| definition(name, major).is_some())
}

pub fn is_time_zone(name: &str) -> bool {
    static ZONES: LazyLock<HashSet<&str>> =
        LazyLock::new(|| include_str!("time-zones.txt").lines().collect());
    ZONES.contains(&*name.to_ascii_lowercase())
}

impl Definition {
    /// The value in the setting's own unit.
    pub fn number(&self, text: &str) -> Option<f64> {
        match self.kind {
            Type::Integer(_) => value::integer(text, self.unit),
            Type::Real(_) => value::real(text, self.unit),
            _ => None,
        }
    }

    /// `number` is that of `text`.
    pub fn check(&self, text: &str, number: Option<f64>) -> Result<(), Fault> {
        let is_readable = match &self.kind {
            Type::Text | Type::Preset => true,
            Type::Bool => value::boolean(text).is_some(),
            Type::Enum(values) => {
                values.iter().any(|value| value.eq_ignore_ascii_case(text))
                    || (values.contains(&"off") && value::patroni_boolean(text).is_some())
            }
            Type::Integer(range) | Type::Real(range) => {
                let number = number.ok_or(Fault::Unreadable)?;
                return range
                    .contains(&number)
                    .then_some(())
                    .ok_or(Fault::OutOfRange);
            }
        };
        is_readable.then_some(()).ok_or(Fault::Unreadable)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_of_the_table_is_read() {
        assert_eq!(
            TABLE.values().flatten().count(),
            include_str!("parameters.tsv").lines().count()
        );
        assert!(MAJORS.into_iter().all(|major| names(major).count() > 300));
        assert_eq!(
            of_extensions().len(),
            include_str!("extension-parameters.tsv").lines().count()
        );
        assert!(
            MAJORS
                .into_iter()
                .all(|major| of_modules(major).count() > 20)
        );
    }
}
