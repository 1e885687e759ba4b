//! How strict to be, and the operator's settings on which verdicts depend.

use std::collections::BTreeMap;

use crate::model::settings::OperatorSettings;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Level {
    Deny,
    Warn,
    Off,
}

#[derive(Debug, Default)]
pub struct Policy {
    pub warn_only: bool,
    pub rules: BTreeMap<String, Level>,
    pub operator: OperatorSettings,
}
