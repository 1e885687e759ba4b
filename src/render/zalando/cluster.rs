//! The inputs of a render.

use super::releases::{self, Trait};
use crate::crd::schema::Schema;
use crate::document::Node;
use crate::model::settings::OperatorSettings;
use crate::render::shared::SharedEnvironment;
use crate::render::value::{Origin, Value};

/// Which instances a Service or a pooler leads to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Primary,
    Replica,
}

impl Role {
    pub const BOTH: [Self; 2] = [Self::Primary, Self::Replica];

    /// The value of the role label.
    pub(super) fn label(self) -> &'static str {
        self.pick("master", "replica")
    }

    pub(super) fn pick<T>(self, of_primary: T, of_replica: T) -> T {
        match self {
            Self::Primary => of_primary,
            Self::Replica => of_replica,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Cluster<'a> {
    pub metadata: Node<'a>,
    pub spec: Node<'a>,
    pub name: &'a str,
    pub namespace: &'a str,
    /// Empty until the cluster exists.
    pub uid: &'a str,
    pub settings: &'a OperatorSettings,
    pub shared: &'a SharedEnvironment,
    /// That of the CRD, for a manifest that no API server has pruned by it.
    pub schema: Option<&'a Schema>,
    /// Whether the render has its `detail` too.
    pub is_whole: bool,
}

impl<'a> Cluster<'a> {
    pub fn has(&self, feature: Trait) -> bool {
        feature.holds_under(self.settings)
    }

    pub fn reads(&self, field: &str) -> bool {
        let spec = self.schema.and_then(|it| it.properties.get("spec"));
        let is_pruned =
            spec.is_some_and(|it| !it.is_partial() && !it.properties.contains_key(field));
        !is_pruned && releases::reads(self.settings.installation.release, field)
    }

    /// A part that no rule has anything to say of, and that a comparison of the instances' Pods
    /// under the same settings does not need: it is the operator's own, or a copy of what the
    /// instances have. A review leaves it out, which spares it most of the work.
    pub(super) fn detail(&self, part: impl FnOnce() -> Value<'a>) -> Value<'a> {
        if self.is_whole { part() } else { Value::ABSENT }
    }

    /// A field of the spec that not every release reads.
    pub(super) fn if_read(&self, field: &'a str) -> Value<'a> {
        let node = self.spec.get(field);
        Value::from(node).when(!node.is_set() || self.reads(field))
    }

    pub(super) fn annotation(&self, key: &'a str) -> Node<'a> {
        self.metadata.get("annotations").lookup(key)
    }

    /// Text that is made of the cluster's name.
    pub(super) fn named(&self, text: impl Into<Value<'a>>) -> Value<'a> {
        text.into().at(self.metadata.get("name"))
    }

    pub(super) fn secret_of(&self, user: &str) -> Value<'a> {
        let name = self.settings.secret_name(user, self.name);
        Value::from(name).by(Origin::Setting("secret_name_template"))
    }

    /// What keeps apart the archives of two clusters with one name.
    pub(super) fn bucket_suffix(&self) -> Value<'a> {
        (!self.uid.is_empty())
            .then(|| format!("/{}", self.uid))
            .into()
    }
}

/// `template` with each `{key}` filled in, one after the other.
pub fn fill(template: &str, values: &[(&str, &str)]) -> String {
    let fill =
        |text: String, (key, value): &(&str, &str)| text.replace(&format!("{{{key}}}"), value);
    values.iter().fold(template.to_owned(), fill)
}

/// The value of a setting, or a guess where it is empty for want of knowledge.
pub fn or_guess<'a>(setting: Value<'a>, guess: impl FnOnce() -> String) -> Value<'a> {
    match setting.read().origin {
        Origin::Setting(name) if !setting.read().is_given() => {
            Value::from(guess()).by(Origin::Unknown(name))
        }
        _ => setting,
    }
}
