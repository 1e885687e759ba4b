//! The kinds of effect, and an effect with its reason.

use std::borrow::Cow;

use serde::Serialize;

/// Mildest first.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    strum::AsRefStr,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Effect {
    None,
    Create,
    /// No connection is dropped.
    Online,
    Unknown,
    /// PostgreSQL restarts in place.
    Restart,
    /// Pods are replaced, with a switchover.
    Roll,
    Upgrade,
    /// No instance is left.
    Stop,
    Delete,
}

#[derive(Clone)]
pub struct Impact {
    pub effect: Effect,
    pub why: Cow<'static, str>,
    /// Whether it is about PostgreSQL's own Pods.
    pub is_about_instances: bool,
}

impl Effect {
    pub fn because(self, why: impl Into<Cow<'static, str>>) -> Impact {
        Impact {
            effect: self,
            why: why.into(),
            is_about_instances: true,
        }
    }
}
