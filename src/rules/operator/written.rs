//! Finds the settings in the operator's configuration, as it is written.

use crate::model::operator::{ConfigurationKind, Place, Setting};
use crate::rules::engine::prelude::*;

pub fn is_config_map(subject: &Subject<'_>) -> bool {
    subject.kind == Kind::Configuration(ConfigurationKind::ConfigMap)
}

/// The field that holds all settings.
pub fn top<'a>(subject: &Subject<'a>) -> Node<'a> {
    match subject.kind {
        Kind::Configuration(kind) => subject.object.get(kind.field()),
        _ => subject.spec,
    }
}

pub fn is_section(name: &str) -> bool {
    Setting::sections().any(|it| it == name)
}

/// Where the operator looks for a key.
pub fn place_of<'a>(subject: &Subject<'a>, name: &'static str) -> Node<'a> {
    match Setting::named(name).and_then(Setting::section) {
        Some(section) if !is_config_map(subject) => top(subject).get(section).get(name),
        _ => top(subject).get(name),
    }
}

pub struct Entry<'a> {
    pub name: &'a str,
    pub node: Node<'a>,
    section: Option<&'a str>,
    pub setting: Option<&'static Setting>,
}

impl Entry<'_> {
    pub fn is_in_its_place(&self, subject: &Subject<'_>) -> bool {
        self.setting
            .is_some_and(|setting| match is_config_map(subject) {
                true => true,
                false => setting.place != Place::Nowhere && setting.section() == self.section,
            })
    }
}

/// Every key that is written, but those of the sections themselves.
pub fn entries<'a>(subject: &Subject<'a>) -> Vec<Entry<'a>> {
    let entry = |section, (name, node)| Entry {
        name,
        node,
        section,
        setting: Setting::named(name),
    };
    let mut all = Vec::new();
    for (name, node) in top(subject).fields() {
        match !is_config_map(subject) && is_section(name) {
            true => all.extend(node.fields().map(|it| entry(Some(name), it))),
            false => all.push(entry(None, (name, node))),
        }
    }
    all
}
