//! The parts of a manifest that reach no child.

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
