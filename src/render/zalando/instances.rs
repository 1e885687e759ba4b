//! How many instances a `postgresql` has, and whether they follow another cluster. The rules ask
//! with a manifest and the reconciler with a stored resource, and both get their answer here.

use super::releases::Trait;
use crate::document::Node;
use crate::model::cluster::Cluster;
use crate::model::settings::OperatorSettings;
use crate::model::spec::Spec;
use crate::model::spilo::makes_a_standby;

/// What in a spec can make a standby.
#[derive(Clone, Copy, Default)]
pub struct Standby {
    has_section: bool,
    has_variable: bool,
    /// The variable is one of the few that Zalando's operator looks at.
    has_known_variable: bool,
}

impl Standby {
    pub fn in_manifest(spec: Node<'_>) -> Self {
        let variables = spec.get("env").items().filter_map(|it| {
            let has_source = it.get("valueFrom").is_set();
            Some((it.get("name").text()?, it.get("value").text(), has_source))
        });
        Self::of(spec.get("standby").is_set(), variables)
    }

    pub fn in_spec(spec: &Spec) -> Self {
        let variables = spec.env.iter();
        let variables =
            variables.map(|it| (&*it.name, it.value.as_deref(), it.value_from.is_some()));
        Self::of(spec.standby.is_some(), variables)
    }

    /// Whether the spec names something to follow. Of a section that does not, the operator makes
    /// an ordinary primary.
    pub fn has_source(spec: &Spec) -> bool {
        let mut fields = spec.standby.iter().flatten();
        let is_source = |key: &str| key == "standby_host" || key.ends_with("_wal_path");
        fields.any(|(key, value)| is_source(key) && value != "") || Self::in_spec(spec).has_variable
    }

    /// Each variable comes with its value, and with whether it has a `valueFrom`.
    fn of<'v>(
        has_section: bool,
        variables: impl Iterator<Item = (&'v str, Option<&'v str>, bool)>,
    ) -> Self {
        let mut standby = Self {
            has_section,
            ..Self::default()
        };
        for (name, value, has_source) in variables.filter(|(name, ..)| makes_a_standby(name)) {
            let has_value = value.is_some_and(|it| !it.is_empty());
            let store = name
                .strip_prefix("STANDBY_WALE_")
                .and_then(|it| it.strip_suffix("_PREFIX"));
            standby.has_variable |= has_value || has_source;
            standby.has_known_variable |=
                has_value && matches!(store, Some("S3" | "GS" | "GSC" | "SWIFT"));
        }
        standby
    }

    /// Whether Spilo starts the cluster as a standby.
    pub fn is_asked_for(self) -> bool {
        self.has_section || self.has_variable
    }

    /// How many Pods Zalando's operator runs for a manifest that asks for `asked`. It lets a
    /// standby that it knows of have one. `limits_annotation` is the value of its annotation
    /// `ignore_instance_limits_annotation_key`.
    pub fn bounded(
        self,
        asked: i64,
        limits_annotation: Option<&str>,
        settings: &OperatorSettings,
    ) -> i64 {
        let is_known = self.has_section
            || (self.has_known_variable && Trait::RevisedStandby.holds_under(settings));
        if (is_known && asked == 1) || limits_annotation == Some("true") {
            return asked;
        }
        let most = if settings.max_instances >= 0 {
            settings.max_instances
        } else {
            i64::MAX
        };
        asked.min(most).max(settings.min_instances).max(0)
    }
}

/// How many instances must be up for the cluster to be ready.
pub fn instances(cluster: &Cluster, settings: &OperatorSettings) -> i64 {
    let asked = cluster.spec.number_of_instances.max(0);
    if cluster.is_managed() {
        return asked;
    }
    let annotation = cluster.annotation(&settings.ignore_instance_limits_annotation_key);
    Standby::in_spec(&cluster.spec).bounded(asked, annotation, settings)
}
