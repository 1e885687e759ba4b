//! The little that is kept of an object around a cluster. Of a Secret that is the names of its
//! keys, and never a value.

use std::collections::BTreeMap;

use super::metadata::PROTECT_ANNOTATION;
use super::{crunchy, resource};
use crate::document::Node;
use crate::syntax::quantity::Quantity;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, strum::AsRefStr, strum::IntoStaticStr, strum::EnumIter,
)]
pub enum Kind {
    Namespace,
    StorageClass,
    PriorityClass,
    PersistentVolumeClaim,
    Secret,
    ConfigMap,
    ResourceQuota,
    LimitRange,
    Service,
    Pod,
    #[strum(serialize = "postgresql")]
    Postgresql,
    PostgresCluster,
}

impl Kind {
    /// The group, a version that every release serves, and the plural.
    pub fn resource(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Namespace => ("", "v1", "namespaces"),
            Self::StorageClass => ("storage.k8s.io", "v1", "storageclasses"),
            Self::PriorityClass => ("scheduling.k8s.io", "v1", "priorityclasses"),
            Self::PersistentVolumeClaim => ("", "v1", "persistentvolumeclaims"),
            Self::Secret => ("", "v1", "secrets"),
            Self::ConfigMap => ("", "v1", "configmaps"),
            Self::ResourceQuota => ("", "v1", "resourcequotas"),
            Self::LimitRange => ("", "v1", "limitranges"),
            Self::Service => ("", "v1", "services"),
            Self::Pod => ("", "v1", "pods"),
            Self::Postgresql => (resource::GROUP, "v1", resource::PLURAL),
            Self::PostgresCluster => (crunchy::GROUP, "v1beta1", crunchy::PLURAL),
        }
    }

    pub fn is_namespaced(self) -> bool {
        !matches!(
            self,
            Self::Namespace | Self::StorageClass | Self::PriorityClass
        )
    }

    pub fn of(object: Node<'_>) -> Option<Self> {
        let api_version = object.get("apiVersion").text()?;
        let group = api_version.split_once('/').map_or("", |(group, _)| group);
        let name = object.get("kind").text()?;
        <Self as strum::IntoEnumIterator>::iter()
            .find(|kind| kind.as_ref() == name && kind.resource().0 == group)
    }
}

pub type Labels = BTreeMap<String, String>;

/// Amounts by the name of their resource, such as `cpu` or `requests.storage`.
pub type Amounts = BTreeMap<String, Quantity>;

fn amounts(map: Node<'_>) -> Amounts {
    let read = |(key, node): (&str, Node<'_>)| Some((key.to_owned(), node.quantity()?));
    map.fields().filter_map(read).collect()
}

#[derive(Clone, Debug)]
pub struct StorageClass {
    pub is_default: bool,
    pub can_grow: bool,
    pub provisioner: String,
}

#[derive(Clone, Debug)]
pub struct Claim {
    pub class: Option<String>,
    pub requested: Quantity,
    /// What its volume has, once it is bound.
    pub capacity: Option<Quantity>,
    pub is_bound: bool,
    /// Whether only the Pods of one node can mount it.
    pub is_for_one_node: bool,
}

#[derive(Clone, Debug)]
pub struct Quota {
    pub hard: Amounts,
    pub used: Amounts,
    /// A Pod counts only if it meets all of these.
    pub scopes: Vec<QuotaScope>,
}

#[derive(Clone, Debug)]
pub struct QuotaScope {
    pub name: String,
    pub operator: String,
    pub values: Vec<String>,
}

/// One entry of a LimitRange.
#[derive(Clone, Debug)]
pub struct Limits {
    /// `Container`, `Pod` or `PersistentVolumeClaim`.
    pub target: String,
    pub min: Amounts,
    pub max: Amounts,
    pub default_limit: Amounts,
    pub default_request: Amounts,
    pub max_ratio: Amounts,
}

#[derive(Clone, Debug)]
pub enum Details {
    None,
    Keys(Vec<String>),
    StorageClass(StorageClass),
    Claim(Claim),
    Quota(Quota),
    Limits(Vec<Limits>),
    NodePorts(Vec<i64>),
    /// A cluster's whole manifest, as JSON.
    Manifest(String),
}

#[derive(Clone, Debug)]
pub struct Neighbour {
    /// Empty for an object in a file that names none.
    pub namespace: String,
    pub name: String,
    pub labels: Labels,
    pub details: Details,
    /// It is yet to be applied, along with the manifest.
    pub is_coming: bool,
    pub is_terminating: bool,
}

impl Neighbour {
    pub fn read(kind: Kind, object: Node<'_>) -> Self {
        let (metadata, spec) = (object.get("metadata"), object.get("spec"));
        let labels = metadata.get("labels").fields();
        let details = match kind {
            Kind::Namespace | Kind::PriorityClass | Kind::Pod => Details::None,
            Kind::Secret | Kind::ConfigMap => {
                let maps = ["data", "stringData", "binaryData"].map(|key| object.get(key));
                let keys = maps.iter().flat_map(Node::fields);
                Details::Keys(keys.map(|(key, _)| key.to_owned()).collect())
            }
            Kind::StorageClass => Details::StorageClass(storage_class(object)),
            Kind::PersistentVolumeClaim => Details::Claim(claim(object)),
            Kind::ResourceQuota => Details::Quota(quota(object)),
            Kind::LimitRange => Details::Limits(spec.get("limits").items().map(limits).collect()),
            Kind::Service => {
                let ports = spec.get("ports").items().map(|port| port.get("nodePort"));
                let ports = ports.chain([spec.get("healthCheckNodePort")]);
                Details::NodePorts(ports.filter_map(|port| port.integer()).collect())
            }
            Kind::Postgresql | Kind::PostgresCluster => {
                Details::Manifest(serde_json::to_string(&object).unwrap_or_default())
            }
        };
        Self {
            namespace: text(metadata.get("namespace")),
            name: text(metadata.get("name")),
            labels: labels
                .map(|(key, value)| (key.to_owned(), text(value)))
                .collect(),
            details,
            is_coming: false,
            is_terminating: metadata.get("deletionTimestamp").is_set(),
        }
    }

    pub fn namespace(name: &str, labels: Labels) -> Self {
        Self {
            namespace: String::new(),
            name: name.to_owned(),
            labels,
            details: Details::None,
            is_coming: false,
            is_terminating: false,
        }
    }

    /// Keeps what only the cluster knows of an object that this manifest will update.
    pub fn take_over_from(&mut self, earlier: &Self) {
        self.is_coming &= earlier.is_coming;
        match (&mut self.details, &earlier.details) {
            (Details::Quota(quota), Details::Quota(old)) if quota.used.is_empty() => {
                quota.used.clone_from(&old.used);
            }
            (Details::Claim(claim), Details::Claim(old)) => claim.clone_from(old),
            _ => {}
        }
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }

    /// For a Namespace.
    pub fn protects_its_clusters(&self) -> bool {
        self.label(PROTECT_ANNOTATION) == Some("true")
    }

    pub fn keys(&self) -> &[String] {
        match &self.details {
            Details::Keys(keys) => keys,
            _ => &[],
        }
    }

    pub fn storage_class(&self) -> Option<&StorageClass> {
        match &self.details {
            Details::StorageClass(class) => Some(class),
            _ => None,
        }
    }

    pub fn is_default_class(&self) -> bool {
        self.storage_class().is_some_and(|class| class.is_default)
    }

    pub fn claim(&self) -> Option<&Claim> {
        match &self.details {
            Details::Claim(claim) => Some(claim),
            _ => None,
        }
    }

    pub fn quota(&self) -> Option<&Quota> {
        match &self.details {
            Details::Quota(quota) => Some(quota),
            _ => None,
        }
    }

    pub fn limits(&self) -> &[Limits] {
        match &self.details {
            Details::Limits(limits) => limits,
            _ => &[],
        }
    }

    pub fn node_ports(&self) -> &[i64] {
        match &self.details {
            Details::NodePorts(ports) => ports,
            _ => &[],
        }
    }

    pub fn manifest(&self) -> &str {
        match &self.details {
            Details::Manifest(json) => json,
            _ => "null",
        }
    }
}

fn text(node: Node<'_>) -> String {
    node.scalar().unwrap_or_default().into_owned()
}

fn storage_class(object: Node<'_>) -> StorageClass {
    let annotations = object.get("metadata").get("annotations");
    let marks = [
        "storageclass.kubernetes.io/is-default-class",
        "storageclass.beta.kubernetes.io/is-default-class",
    ];
    StorageClass {
        is_default: marks.iter().any(|key| text(annotations.get(key)) == "true"),
        can_grow: object.get("allowVolumeExpansion").is_true(),
        provisioner: text(object.get("provisioner")),
    }
}

fn claim(object: Node<'_>) -> Claim {
    let (spec, status) = (object.get("spec"), object.get("status"));
    let storage = |map: Node<'_>| amounts(map).remove("storage");
    let annotations = object.get("metadata").get("annotations");
    let class = annotations
        .get("volume.beta.kubernetes.io/storage-class")
        .non_empty();
    Claim {
        class: class
            .or(spec.get("storageClassName").non_empty())
            .map(str::to_owned),
        requested: storage(spec.get("resources").get("requests")).unwrap_or(Quantity::ZERO),
        capacity: storage(status.get("capacity")),
        is_for_one_node: spec.get("accessModes").has_children()
            && spec
                .get("accessModes")
                .items()
                .all(|mode| text(mode).starts_with("ReadWriteOnce")),
        // A claim in a file may have no status.
        is_bound: status
            .get("phase")
            .text()
            .is_none_or(|phase| phase == "Bound"),
    }
}

fn quota(object: Node<'_>) -> Quota {
    let spec = object.get("spec");
    let plain = spec.get("scopes").items().map(|name| QuotaScope {
        name: text(name),
        operator: "Exists".to_owned(),
        values: Vec::new(),
    });
    let expressions = spec.get("scopeSelector").get("matchExpressions").items();
    let selected = expressions.map(|expression| QuotaScope {
        name: text(expression.get("scopeName")),
        operator: text(expression.get("operator")),
        values: expression.get("values").items().map(text).collect(),
    });
    Quota {
        hard: amounts(spec.get("hard")),
        used: amounts(object.get("status").get("used")),
        scopes: plain.chain(selected).collect(),
    }
}

/// With the defaults that the API server fills in, which a file lacks.
fn limits(entry: Node<'_>) -> Limits {
    let [min, max] = ["min", "max"].map(|key| amounts(entry.get(key)));
    let mut default_limit = max.clone();
    default_limit.extend(amounts(entry.get("default")));
    let mut default_request = min.clone();
    default_request.extend(default_limit.clone());
    default_request.extend(amounts(entry.get("defaultRequest")));
    Limits {
        target: text(entry.get("type")),
        min,
        max,
        default_limit,
        default_request,
        max_ratio: amounts(entry.get("maxLimitRequestRatio")),
    }
}
