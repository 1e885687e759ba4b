//! How strict to be, and the operator's settings on which verdicts depend.

use std::borrow::Cow;
use std::collections::BTreeMap;

use kube::core::{Selector, SelectorExt};

use crate::model::metadata::NAME_LABEL;
use crate::model::neighbour::Neighbour;
use crate::model::settings::{OperatorSettings, Values};

/// The id of the house rule that a protected Namespace satisfies for all of its clusters.
pub const UNPROTECTED: &str = "unprotected";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Level {
    Deny,
    Warn,
    Off,
}

/// By the rule's id.
pub type Levels = BTreeMap<String, Level>;

/// Levels that hold only in some namespaces.
#[derive(Clone, Debug, PartialEq)]
pub struct Override {
    pub selector: Selector,
    /// The keys of the labels that the selector looks at.
    pub keys: Vec<String>,
    pub rules: Levels,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Policy {
    pub warn_only: bool,
    pub rules: Levels,
    /// Of two that match, the later one wins.
    pub overrides: Vec<Override>,
    pub operator: OperatorSettings,
    /// The settings that the config file names. They win over the operator's own.
    pub configured: Values,
    /// Other settings with which the operator may be running. A refusal stands only if it would
    /// under each of them too.
    pub possible_settings: Vec<OperatorSettings>,
    /// `operator` only stands in for the settings of an operator that could not be read.
    pub is_guess: bool,
}

impl Policy {
    pub fn depends_on_namespace(&self) -> bool {
        !self.overrides.is_empty() || self.rules.contains_key(UNPROTECTED)
    }

    /// The levels in the namespace `name`, whose object may not be known. An override that may or
    /// may not match can only turn a refusal into a warning.
    pub fn levels(
        &self,
        name: &str,
        namespace: Option<&Neighbour>,
        is_on_by_default: impl Fn(&str) -> bool,
    ) -> Cow<'_, Levels> {
        if !self.depends_on_namespace() {
            return Cow::Borrowed(&self.rules);
        }
        let mut levels = self.rules.clone();
        let mut labels = namespace.map(|it| it.labels.clone()).unwrap_or_default();
        labels.insert(NAME_LABEL.to_owned(), name.to_owned());
        for Override {
            selector,
            keys,
            rules,
        } in &self.overrides
        {
            let is_by_name = keys.iter().all(|key| key == NAME_LABEL && !name.is_empty());
            if namespace.is_none() && !is_by_name {
                for (id, _) in rules.iter().filter(|(_, level)| **level != Level::Deny) {
                    if levels
                        .get(id)
                        .map_or(is_on_by_default(id), |it| *it == Level::Deny)
                    {
                        levels.insert(id.clone(), Level::Warn);
                    }
                }
            } else if selector.matches(&labels) {
                levels.extend(rules.clone());
            }
        }
        if namespace.is_some_and(Neighbour::protects_its_clusters) {
            levels.remove(UNPROTECTED);
        }
        Cow::Owned(levels)
    }
}
