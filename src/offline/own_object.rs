//! An object that is, or may be, one of the operator's own: its Deployment, its configuration or
//! its Pod environment.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use k8s_openapi::api::apps::v1::Deployment;
use regex::Regex;
use serde_json::{Value, json};

use super::object::{Home, Object};
use super::pairing::Identity;
use crate::document::Node;
use crate::model::key::Key;
use crate::model::metadata::ALLOW_ANNOTATION;
use crate::model::neighbour::{self, Neighbour};
use crate::model::operator::{Configuration, ConfigurationKind, Launch, Operator, Own};
use crate::model::settings::Pairs;
use crate::repository::Spot;
use crate::syntax::placeholder::holds_placeholder;

#[derive(Clone)]
pub struct OwnObject {
    pub kind: Own,
    /// Its namespace is empty if none is known.
    pub key: Key,
    pub json: Value,
    pub launch: Option<Launch>,
    /// Empty for one that was read from the cluster.
    pub file: PathBuf,
    pub identity: Identity,
    /// It is an old one, and goes unless an input updates it.
    pub is_pruned: bool,
    input: Option<Object>,
}

/// An object without a namespace can be in any.
fn is_near(one: &str, other: &str) -> bool {
    one.is_empty() || other.is_empty() || one == other
}

/// How many steps two files' paths begin with alike, and how many names their folders share.
pub type Closeness = (usize, usize);

pub fn closeness(one: &Path, other: &Path) -> Closeness {
    let [one, other] = [one, other].map(|it| Vec::from_iter(it.parent().unwrap_or(it)));
    let first = one.iter().zip(&other).take_while(|(a, b)| a == b).count();
    (first, one.iter().filter(|it| other.contains(it)).count())
}

/// A text without these words has no such object, and need not be parsed to find out.
pub fn may_be_in(text: &str) -> bool {
    static WORDS: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let words = r"ConfigMap|OperatorConfiguration|CONFIG_MAP_NAME|_CONFIGURATION_OBJECT";
        Regex::new(&format!(r"{words}|(?-u:\b)Secret(?-u:\b)")).ok()
    });
    WORDS.as_ref().is_none_or(|it| it.is_match(text))
}

impl OwnObject {
    /// `file` is `input`, or lies below it.
    pub fn read(
        object: Node<'_>,
        default_namespace: &str,
        [file, input]: [&Path; 2],
    ) -> Option<Self> {
        let kind = Own::named(object.get("kind").text()?)?;
        // Other operators have an OperatorConfiguration too.
        let group = object
            .get("apiVersion")
            .text()
            .map(|it| it.split_once('/').map_or("", |it| it.0));
        group
            .is_none_or(|it| it == kind.resource().0)
            .then_some(())?;
        let text = |key| object.at(&["metadata", key]).non_empty();
        let namespace = text("namespace")
            .filter(|it| !holds_placeholder(it))
            .unwrap_or(default_namespace);
        let key = Key {
            namespace: namespace.to_owned(),
            name: text("name").unwrap_or_default().to_owned(),
        };
        let launch = match kind {
            Own::Deployment => {
                // The rest may hold placeholders, where a Deployment has numbers.
                let containers = object
                    .at(&["spec", "template", "spec", "containers"])
                    .items();
                let containers = containers.map(|container| {
                    let keys = ["name", "image", "env", "command", "args"].into_iter();
                    Value::from_iter(keys.map(|it| (it, json!(container.get(it)))))
                });
                let pod = json!({"containers": Vec::from_iter(containers)});
                let deployment = json!({
                    "metadata": {"name": key.name, "namespace": key.namespace},
                    "spec": {"selector": {}, "template": {"spec": pod}},
                });
                Some(Launch::of(
                    &serde_json::from_value::<Deployment>(deployment).ok()?,
                )?)
            }
            _ => None,
        };
        Some(Self {
            kind,
            identity: Identity::new(
                object,
                Some(namespace).filter(|it| !it.is_empty()),
                file,
                input,
            ),
            key,
            json: match kind {
                // Only its keys are part of a Pod's template.
                Own::Secret => {
                    let secret = Neighbour::read(neighbour::Kind::Secret, object);
                    json!({"data": Value::from_iter(secret.keys().iter().map(|it| (it, "")))})
                }
                _ => json!(object),
            },
            launch,
            file: file.to_owned(),
            is_pruned: false,
            input: None,
        })
    }

    pub fn of(object: &Object, default_namespace: &str) -> Option<Self> {
        let Home { file, input, .. } = &object.home;
        let own = Self::read(object.node(), default_namespace, [file, input])?;
        Some(Self {
            identity: object.identity(&own.key.namespace),
            // No finding stands on a Secret, so its values are not kept.
            input: (own.kind != Own::Secret).then(|| object.clone()),
            ..own
        })
    }

    pub fn all_among(objects: &[Object], default_namespace: &str) -> Vec<Self> {
        objects
            .iter()
            .filter_map(|it| Self::of(it, default_namespace))
            .collect()
    }

    /// That of the whole object, if it does not have this path.
    pub fn locate(&self, path: &str, at_key: bool) -> Spot {
        fn find<'a>(node: Node<'a>, path: &str) -> Option<Node<'a>> {
            let mut on_the_way = node
                .fields()
                .map(|it| it.1)
                .filter(|it| path.starts_with(&it.path()));
            on_the_way.find_map(|it| {
                if it.path() == path {
                    Some(it)
                } else {
                    find(it, path)
                }
            })
        }
        let in_input = |object: &Object| match find(object.node(), path) {
            Some(node) => object.locate(node.anchor(), at_key),
            None => object.start(),
        };
        self.input
            .as_ref()
            .map_or_else(|| Spot::at(&self.file, 1), in_input)
    }

    pub fn is(&self, kind: Own, key: &Key) -> bool {
        self.kind == kind
            && self.key.name == key.name
            && is_near(&self.key.namespace, &key.namespace)
    }

    pub fn configuration(&self) -> Option<(ConfigurationKind, Configuration)> {
        let kind = self.kind.as_configuration()?;
        Some((kind, Configuration::read(kind, &self.json)))
    }

    /// For a ConfigMap, or for a Secret, whose values are empty.
    pub fn data(&self) -> Pairs {
        Configuration::read(ConfigurationKind::ConfigMap, &self.json).data()
    }

    /// For a configuration, which mostly stands in the operator's own namespace.
    pub fn pod_environment(&self) -> Option<Key> {
        let (_, configuration) = self.configuration()?;
        let mut settings = Operator::configured_by(String::new(), &configuration, None).settings;
        settings
            .installation
            .namespace
            .clone_from(&self.key.namespace);
        settings.pod_environment()
    }

    pub fn allowed(&self) -> Option<String> {
        self.json["metadata"]["annotations"][ALLOW_ANNOTATION]
            .as_str()
            .map(str::to_owned)
    }

    pub fn is_surely_the_operators(&self) -> bool {
        self.launch.is_some() || self.is_surely_a_configuration()
    }

    /// Whether it is a configuration of the operator even if no Deployment names it.
    pub fn is_surely_a_configuration(&self) -> bool {
        self.configuration().is_some_and(|(kind, it)| {
            kind == ConfigurationKind::OperatorConfiguration
                || it.is_unmistakable()
                || (self.key.name.ends_with("postgres-operator") && it.known_keys() > 0)
                || (self.key.name == "postgres-operator" && !it.is_foreign())
        })
    }
}
