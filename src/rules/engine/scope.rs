//! How much of a manifest an update is judged by at admission.
//!
//! A few sections of a `postgresql` can change while its Pods run on, and each rule says which of
//! them it reads. Every other field counts as read by every rule, so a field that is new or
//! unknown has the whole manifest judged.

use std::cmp::Ordering;

use crate::document::Node;
use crate::model::kind::Kind;
use crate::render::Manifest;
use crate::render::zalando::{Cluster, Role};

#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Section {
    /// The labels and annotations of the resource, and those for its Pods.
    Metadata = 1,
    Storage = 1 << 1,
    Parameters = 1 << 2,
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

    fn has(self, section: Section) -> bool {
        self.0 & section as u8 != 0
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
            changed.0 |= Sections::of(sections_of(field, old, new)).0;
        }
        let differs = |key| !old.metadata.get(key).is_identical(new.metadata.get(key));
        if differs("labels") || differs("annotations") {
            changed.add(Section::Metadata);
            // These decide what is made.
            let bounds = &*new.settings.ignore_resources_limits_annotation_key;
            if !old.annotation(bounds).is_identical(new.annotation(bounds)) || old.mode != new.mode
            {
                changed.add(Section::Other);
            }
        }
        let gains = |has: &dyn Fn(&Cluster<'a>) -> bool| {
            changed.has(Section::Other) && has(&new.render().cluster) && !has(&old.render().cluster)
        };
        let adds_pods = Role::BOTH
            .iter()
            .any(|role| gains(&|it| it.has_pooler(*role)))
            || gains(&Cluster::has_backup);
        let reach = reach.max(match new.instances().cmp(&old.instances()) {
            _ if adds_pods => Reach::Pods,
            Ordering::Greater => Reach::Pods,
            // Many rules depend on the number.
            Ordering::Less => Reach::Servers,
            Ordering::Equal if fields.contains(&"numberOfInstances") => Reach::Servers,
            Ordering::Equal => Reach::Online,
        });
        if reach == Reach::Pods || !new.spec.is_map() {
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

fn sections_of<'a>(field: &'a str, old: &Manifest<'a>, new: &Manifest<'a>) -> &'static [Section] {
    use Section::*;
    let [was, is] = [old, new].map(|it| it.spec.get(field));
    let keeps = |key| was.get(key).is_identical(is.get(key));
    let hba_file = |it: Node<'a>| it.get("parameters").get_ignoring_case("hba_file").is_set();
    let is_of_services = |ending| field.ends_with(ending);
    match field {
        _ if new.kind != Kind::Postgresql => &[Other],
        // Its direction decides the `Reach`.
        "numberOfInstances" => &[],
        "podAnnotations" => &[Metadata],
        "volume" if keeps("subPath") && keeps("isSubPathExpr") => &[Storage],
        // With such a file, Patroni does not write `pg_hba`.
        "postgresql" if keeps("version") && hba_file(was) == hba_file(is) => &[Parameters],
        "patroni" if keeps("synchronous_mode") => &[Patroni],
        // In that mode Patroni sets a parameter itself.
        "patroni" => &[Patroni, Parameters],
        // They bring slots, a WAL level and a role.
        "streams" => &[Patroni, Parameters, Roles],
        "databases" | "preparedDatabases" => &[Roles],
        _ if field.starts_with("users") => &[Roles],
        "service" | "serviceAnnotations" | "allowedSourceRanges" => &[Services],
        _ if ["ServiceAnnotations", "LoadBalancer", "NodePort"]
            .into_iter()
            .any(is_of_services) =>
        {
            &[Services]
        }
        "maintenanceWindows" | "logicalBackupSchedule" | "logicalBackupRetention" => &[Schedules],
        _ => &[Other],
    }
}
