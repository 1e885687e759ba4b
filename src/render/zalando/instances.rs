//! How many instances run, of which version, and whether they follow another cluster.

use super::cluster::{Cluster, or_guess};
use super::releases::Trait;
use crate::render::value::{Value, setting};

impl<'a> Cluster<'a> {
    /// Whether the operator takes it for a standby, and so runs no SQL in it.
    pub fn is_standby_to_operator(&self) -> bool {
        let names_an_archive = |variable: crate::document::Node<'_>| {
            let name = variable.get("name").text().unwrap_or_default();
            let store = name
                .strip_prefix("STANDBY_WALE_")
                .and_then(|it| it.strip_suffix("_PREFIX"));
            matches!(store, Some("S3" | "GS" | "GSC" | "SWIFT"))
                && variable.get("value").filled().is_some()
        };
        self.spec.get("standby").is_set()
            || (self.has(Trait::RevisedStandby)
                && self.spec.get("env").items().any(names_an_archive))
    }

    pub fn asked_instances(&self) -> i64 {
        self.spec.get("numberOfInstances").integer().unwrap_or(0)
    }

    pub fn instances(&self) -> i64 {
        let limits = self.annotation(&self.settings.ignore_instance_limits_annotation_key);
        self.settings.instances(
            self.asked_instances(),
            self.is_standby_to_operator(),
            limits.text(),
        )
    }

    /// The major version that Spilo is told.
    pub(super) fn version(&self) -> Value<'a> {
        let (asked, settings) = (self.spec.get("postgresql").get("version"), self.settings);
        let number = |text: &str| text.parse::<u32>().unwrap_or(0);
        let is_too_old =
            number(asked.text().unwrap_or_default()) < number(&settings.minimal_major_version);
        match settings.major_version_upgrade_mode == "full" && is_too_old {
            true => or_guess(setting!(settings, target_major_version), || {
                settings
                    .release()
                    .newest_postgres()
                    .unwrap_or_default()
                    .to_string()
            }),
            false => asked.into(),
        }
    }
}
