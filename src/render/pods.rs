//! Pods of any mode, for the rules that hold for all of them.

use super::field::Field;
use super::value::Value;
use crate::document::Node;

/// Pods that are all alike.
pub struct PodSet<'a> {
    /// How many run all the time. A Job has none.
    pub count: i64,
    /// The field that sets the count.
    pub count_field: Node<'a>,
    pub(super) template: Value<'a>,
}

impl<'a> PodSet<'a> {
    pub fn template(&self) -> Field<'_, 'a> {
        self.template.read()
    }

    pub fn spec(&self) -> Field<'_, 'a> {
        self.template().get("spec")
    }

    pub fn main_containers(&self) -> impl Iterator<Item = Field<'_, 'a>> {
        self.spec().get("containers").items()
    }

    pub fn init_containers(&self) -> impl Iterator<Item = Field<'_, 'a>> {
        self.spec().get("initContainers").items()
    }

    pub fn containers(&self) -> impl Iterator<Item = Field<'_, 'a>> {
        self.main_containers().chain(self.init_containers())
    }

    pub fn volumes(&self) -> impl Iterator<Item = Field<'_, 'a>> {
        self.spec().get("volumes").items()
    }
}

/// Those that the manifest spells out. The operator's own are sound.
pub fn written_variables<'r, 'a>(container: Field<'r, 'a>) -> impl Iterator<Item = Field<'r, 'a>> {
    container
        .get("env")
        .items()
        .filter(|it| it.written().is_some())
}
