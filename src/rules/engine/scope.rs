//! How much of a manifest an update is judged by at admission.
//!
//! A few sections of a `postgresql` can change while its Pods run on, and each rule says which of
//! them it reads. Every other field counts as read by every rule, so a field that is new or
//! unknown has the whole manifest judged.

use crate::model::kind::Kind;
use crate::render::Manifest;
use crate::render::zalando::Role;

#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Section {
    /// The labels and annotations of the resource, and those for its Pods.
    Metadata = 1,
    Storage = 1 << 1,
    Parameters = 1 << 2,
    /// With `streams`, which become slots.
    Patroni = 1 << 3,
    /// Users and databases.
    Roles = 1 << 4,
    Services = 1 << 5,
    Schedules = 1 << 6,
    Other = 1 << 7,
    Everything = u8::MAX,
}

#[derive(Clone, Copy, Default)]
pub struct Sections(u8);

impl Sections {
    pub const fn of(sections: &[Section]) -> Self {
        match sections {
            [] => Self(0),
            [first, rest @ ..] => Self(*first as u8 | Self::of(rest).0),
        }
    }

    fn add(&mut self, section: Section) {
        self.0 |= section as u8;
    }
}

/// How far the effects of an update go.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// No connection is dropped.
    #[default]
    Online,
    /// A server may restart, which is when an old mistake strikes.
    Servers,
    /// Pods are made, so what they need of the namespace must be there, changed or not.
    Pods,
}

#[derive(Clone, Copy)]
pub struct Scope {
    changed: Sections,
    pub reach: Reach,
}

impl Scope {
    pub const WHOLE: Self = Self {
        changed: Sections::of(&[Section::Everything]),
        reach: Reach::Pods,
    };

    /// For an update of these `fields`, whose effects have this `reach`.
    pub(super) fn of_update<'a>(
        [old, new]: [&Manifest<'a>; 2],
        fields: &[&'a str],
        reach: Reach,
    ) -> Self {
        let mut changed = Sections::default();
        for field in fields {
            changed.add(section_of(field, old, new));
        }
        let differs = |key| !old.metadata.get(key).is_identical(new.metadata.get(key));
        if differs("labels") || differs("annotations") {
            changed.add(Section::Metadata);
        }
        // Only these can change the number of instances.
        let may_scale = changed.0 & (Section::Other as u8 | Section::Metadata as u8) != 0;
        let [had, has] = [old, new].map(|it| may_scale.then(|| it.instances()));
        let gains_pooler = |role: &Role| {
            new.render().cluster.has_pooler(*role) && !old.render().cluster.has_pooler(*role)
        };
        let adds_pods = has > had
            || (changed.0 & Section::Other as u8 != 0
                && (Role::BOTH.iter().any(gains_pooler)
                    || new.render().cluster.has_backup() && !old.render().cluster.has_backup()));
        let reach = if adds_pods { Reach::Pods } else { reach };
        if reach == Reach::Pods || had != has || old.mode != new.mode || !new.spec.is_map() {
            changed.add(Section::Other);
        }
        Self { changed, reach }
    }

    /// Whether one of the sections that a rule `reads` has changed, or any other field.
    pub fn touches(self, reads: Sections) -> bool {
        self.changed.0 & (reads.0 | Section::Other as u8) != 0
    }

    /// Whether the Pods are judged, and with them every field that belongs to no section.
    pub fn is_whole(self) -> bool {
        self.includes(Sections::default())
    }

    pub fn includes(self, reads: Sections) -> bool {
        self.reach > Reach::Online || self.touches(reads)
    }
}

fn section_of<'a>(field: &'a str, old: &Manifest<'a>, new: &Manifest<'a>) -> Section {
    let keeps = |key| {
        let [was, is] = [old, new].map(|it| it.spec.get(field).get(key));
        was.is_identical(is)
    };
    match field {
        _ if new.kind != Kind::Postgresql => Section::Other,
        "podAnnotations" => Section::Metadata,
        // These are part of the Pods.
        "volume" if keeps("subPath") && keeps("isSubPathExpr") => Section::Storage,
        "postgresql" if keeps("version") => Section::Parameters,
        "patroni" | "streams" => Section::Patroni,
        "databases" | "preparedDatabases" => Section::Roles,
        _ if field.starts_with("users") => Section::Roles,
        "service" | "serviceAnnotations" | "allowedSourceRanges" => Section::Services,
        _ if ["ServiceAnnotations", "LoadBalancer", "NodePort"]
            .iter()
            .any(|ending| field.ends_with(ending)) =>
        {
            Section::Services
        }
        "maintenanceWindows" | "logicalBackupSchedule" => Section::Schedules,
        _ => Section::Other,
    }
}
