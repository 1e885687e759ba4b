//! The kinds of manifest that pgwarden judges.

use super::operator::{ConfigurationKind, Own};
use super::{binding, neighbour, resource};
use crate::document::Node;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Postgresql,
    Crunchy,
    Binding,
    /// That of Zalando's operator.
    Configuration(ConfigurationKind),
}

impl Kind {
    /// Those that a manifest's `kind` tells. Any program may have a ConfigMap.
    pub const ALL: [Self; 3] = [Self::Postgresql, Self::Crunchy, Self::Binding];

    pub fn identify(group: &str, kind: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|known| known.group() == group && known.name() == kind)
    }

    pub fn of(object: Node<'_>) -> Option<Self> {
        Self::identify(
            object.get("apiVersion").text()?.split_once('/')?.0,
            object.get("kind").text()?,
        )
    }

    pub fn group(self) -> &'static str {
        match self {
            Self::Postgresql => resource::GROUP,
            Self::Crunchy => super::crunchy::GROUP,
            Self::Binding => binding::GROUP,
            Self::Configuration(kind) => Own::from(kind).resource().0,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Postgresql => resource::KIND,
            Self::Crunchy => "PostgresCluster",
            Self::Binding => "PostgresqlBinding",
            Self::Configuration(kind) => kind.into(),
        }
    }

    /// The kind under which clusters of this kind, or those that it binds, are looked up.
    pub fn of_clusters(self) -> neighbour::Kind {
        match self {
            Self::Postgresql | Self::Binding | Self::Configuration(_) => {
                neighbour::Kind::Postgresql
            }
            Self::Crunchy => neighbour::Kind::PostgresCluster,
        }
    }
}

impl serde::Serialize for Kind {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}
