//! Which major version runs, and what keeps the operator from upgrading to it.

use super::cluster::{Cluster, or_guess};
use super::instances::Standby;
use crate::model::metadata::FAILED_UPGRADE_ANNOTATION;
use crate::model::settings::OperatorSettings;
use crate::render::value::{Value, setting};

/// Why the operator does not upgrade a cluster whose version is raised.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum UpgradeObstacle {
    Standby,
    FailedBefore,
    TurnedOff,
}

impl UpgradeObstacle {
    pub fn of(
        is_standby: bool,
        has_failed: bool,
        team: &str,
        settings: &OperatorSettings,
    ) -> Option<Self> {
        let mut exempt = settings.major_version_upgrade_team_allow_list.iter();
        let is_off = settings.major_version_upgrade_mode == "off" && !exempt.any(|it| it == team);
        let all = [
            (is_standby, Self::Standby),
            (has_failed, Self::FailedBefore),
            (is_off, Self::TurnedOff),
        ];
        all.into_iter()
            .find_map(|(holds, obstacle)| holds.then_some(obstacle))
    }

    pub fn explanation(self) -> &'static str {
        match self {
            Self::Standby => "the operator upgrades no standby cluster, so deploy it anew",
            Self::FailedBefore => {
                "the operator's upgrade has failed, and it tries again only once \
                                   the annotation last-major-upgrade-failure is removed"
            }
            Self::TurnedOff => {
                "major_version_upgrade_mode is off, so run Spilo's \
                                inplace_upgrade.py in the primary"
            }
        }
    }
}

impl<'a> Cluster<'a> {
    pub fn upgrade_obstacle(&self) -> Option<UpgradeObstacle> {
        UpgradeObstacle::of(
            Standby::in_manifest(self.spec).is_asked_for(),
            self.annotation(FAILED_UPGRADE_ANNOTATION).is_set(),
            self.spec.get("teamId").text().unwrap_or_default(),
            self.settings,
        )
    }

    /// Whether the operator puts its own target in the place of the manifest's version.
    pub fn is_upgrade_forced(&self) -> bool {
        let asked = self.spec.get("postgresql").get("version").text();
        let number = |text: &str| text.parse::<u32>().unwrap_or(0);
        self.settings.major_version_upgrade_mode == "full"
            && number(asked.unwrap_or_default()) < number(&self.settings.minimal_major_version)
    }

    /// The major version to which the operator upgrades older data, unless it upgrades none.
    pub fn upgrade_target(&self) -> Option<i64> {
        let version = self.upgrade_obstacle().is_none().then(|| self.version())?;
        version.read().scalar()?.parse().ok()
    }

    /// The major version that Spilo is told.
    pub(super) fn version(&self) -> Value<'a> {
        let (asked, settings) = (self.spec.get("postgresql").get("version"), self.settings);
        match self.is_upgrade_forced() {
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
