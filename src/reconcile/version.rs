//! Decides whether the major version that runs is the one that the manifest asks for, and says what
//! holds an upgrade back.

use jiff::Timestamp;

use crate::model::cluster::Cluster;
use crate::model::condition::Readiness::{self, Stalled, Underway};
use crate::model::reason::Reason;
use crate::model::settings::OperatorSettings;
use crate::render::zalando::UpgradeObstacle;
use crate::render::zalando::instances::Standby;
use crate::syntax::window;

/// `None` if `running` may be what is asked for.
pub fn mismatch(
    cluster: &Cluster,
    running: u32,
    settings: &OperatorSettings,
    now: Timestamp,
) -> Option<Readiness> {
    let wanted = cluster.spec.postgresql.major();
    let mode = settings.major_version_upgrade_mode.as_str();
    // In the mode `full` the operator upgrades an old cluster whatever its manifest says.
    let may_be_newer = !cluster.is_managed() && matches!(mode, "" | "full");
    if wanted == 0 || running == wanted || (running > wanted && may_be_newer) {
        return None;
    }
    let because = |cause: &str| {
        Reason::VersionMismatch.with(format!(
            "PostgreSQL {running} runs, and the manifest asks for {wanted}; {cause}"
        ))
    };
    let is_standby = Standby::in_spec(&cluster.spec).is_asked_for();
    let obstacle = UpgradeObstacle::of(
        is_standby,
        cluster.has_failed_upgrade(),
        &cluster.spec.team_id,
        settings,
    );
    Some(if running > wanted {
        Stalled(because(&format!(
            "there is no way back, so set the version to {running}"
        )))
    } else if cluster.is_managed() {
        Stalled(because(
            "managed mode does not upgrade, so dump and restore into a new cluster",
        ))
    } else if let Some(obstacle) = obstacle {
        match obstacle {
            // Someone may be upgrading it by hand.
            UpgradeObstacle::TurnedOff => Underway(because(obstacle.explanation())),
            _ => Stalled(because(obstacle.explanation())),
        }
    } else {
        let windows = settings.windows(&cluster.spec.maintenance_windows);
        Underway(because(&window::awaited(windows, now).unwrap_or_else(
            || {
                "the operator upgrades at a sync in which every replica streams; its log says why \
                 it has not"
                    .to_owned()
            },
        )))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::example_cluster;

    /// What is said on Monday, 1 June at noon, of a manifest that asks for 17.
    fn verdict(change: &str, running: u32, mode: &str) -> Option<Readiness> {
        let cluster = example_cluster(&format!("postgresql: {{version: '17'}}, {change}"));
        let settings = OperatorSettings {
            major_version_upgrade_mode: mode.into(),
            maintenance_windows: vec!["Fri:03:00-04:00".into()],
            ..OperatorSettings::default()
        };
        let now = "2026-06-01T12:00:00Z".parse().unwrap();
        mismatch(&cluster, running, &settings, now)
    }

    const MANAGED: &str = "metadata: {annotations: {acid.zalan.do/controller: pgwarden}}";

    #[test]
    fn a_newer_version_is_a_mismatch_only_where_the_operator_cannot_have_chosen_it() {
        for (change, mode, expected) in [
            ("", "", false),
            ("", "full", false),
            ("", "manual", true),
            ("", "off", true),
            (MANAGED, "full", true),
        ] {
            assert_eq!(
                verdict(change, 18, mode).is_some(),
                expected,
                "{change} {mode}"
            );
            assert_eq!(verdict(change, 17, mode), None);
        }
    }

    #[test]
    fn an_older_version_says_what_holds_the_upgrade_back() {
        let failed = "metadata: {annotations: {last-major-upgrade-failure: then}}";
        let two = "maintenanceWindows: ['Sat:01:00-06:00', 'Tue:22:00-23:00']";
        let open = "maintenanceWindows: ['Sat:01:00-06:00', '11:00-13:00']";
        for (change, mode, is_stalled, cause) in [
            (
                two,
                "",
                false,
                "Tue:22:00-23:00, which next opens at 2026-06-02T22:00:00Z",
            ),
            (
                "",
                "",
                false,
                "Fri:03:00-04:00, which next opens at 2026-06-05T03:00:00Z",
            ),
            (open, "", false, "its log says why"),
            (two, "off", false, "inplace_upgrade.py"),
            (failed, "", true, "last-major-upgrade-failure"),
            ("standby: {standby_host: a}", "", true, "deploy it anew"),
            (MANAGED, "", true, "dump and restore"),
        ] {
            let readiness = verdict(change, 16, mode).unwrap();
            assert!(
                readiness.statement().message.contains(cause),
                "{readiness:?}"
            );
            assert_eq!(matches!(readiness, Stalled(_)), is_stalled, "{change}");
        }
    }
}
