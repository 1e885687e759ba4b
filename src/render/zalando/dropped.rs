//! The parts of a manifest that reach no child.

use super::cluster::Cluster;
use crate::document::Node;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Why {
    OperatorsVariable,
    RepeatedVariable,
    RepeatedSidecar,
    SidecarField,
    /// For an additional volume, or for the Secret of `tls`.
    PathTaken,
    /// For an item of `targetContainers`.
    NoSuchContainer,
    /// There is so much before it that the StatefulSet could not be stored.
    TooMany,
}

impl Why {
    pub fn explanation(self) -> &'static str {
        match self {
            Self::OperatorsVariable => "the operator sets this variable itself",
            Self::RepeatedVariable => "an earlier entry has this name",
            Self::RepeatedSidecar => "an earlier sidecar has this name",
            Self::SidecarField => "the operator does not read this field of a sidecar",
            Self::PathTaken => "its path is taken",
            Self::NoSuchContainer => "the Pod has no such container",
            Self::TooMany => "the Pod has more containers or mounts than Kubernetes can store",
        }
    }
}

#[derive(Clone, Copy)]
pub struct Dropped<'a> {
    pub node: Node<'a>,
    pub why: Why,
}

impl<'a> Cluster<'a> {
    /// The fields that a setting has the operator ignore, each with the reason.
    pub fn fields_turned_off(&self) -> impl Iterator<Item = (Node<'a>, &'static str)> {
        let settings = self.settings;
        let off: [(bool, &[&[&str]], &str); 3] = [
            (
                !settings.enable_database_access,
                &[&["users"], &["databases"], &["preparedDatabases"]],
                "enable_database_access is off, so the operator makes none of these in the \
                 database",
            ),
            (
                !settings.enable_maintenance_windows,
                &[&["maintenanceWindows"]],
                "enable_maintenance_windows is off, so the operator waits for no window",
            ),
            (
                settings.storage_resize_mode != "mixed",
                &[
                    &["volume", "iops"],
                    &["volume", "throughput"],
                    &["volume", "type"],
                ],
                "storage_resize_mode is not mixed, so the operator does not pass this on",
            ),
        ];
        let asks =
            |it: &Node<'_>| it.has_children() || it.non_empty().is_some() || it.integer().is_some();
        let off = off.into_iter().filter(|(is_off, ..)| *is_off);
        let fields = off.flat_map(move |(_, paths, why)| {
            paths.iter().map(move |path| (self.spec.at(path), why))
        });
        fields.filter(move |(field, _)| asks(field))
    }
}
