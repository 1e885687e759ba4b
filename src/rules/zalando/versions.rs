//! The rule against going back to an older major version.

use crate::model::metadata::FAILED_UPGRADE_ANNOTATION;
use crate::rules::engine::prelude::*;

rules!(
    /// PostgreSQL has no downgrade. Spilo goes on with the version of the data, and the manifest
    /// misstates it. Going back after a failed upgrade is let through.
    #[deny(Operator)]
    #[on(Update)]
    #[remedy("keep the old version")]
    #[legitimate_if("the upgrade has not run yet")]
    #[examples(
        example(
            "spec.postgresql.version",
            "postgresql: {version: '16'}",
            "postgresql: {version: '18'}",
        )
        .after(""),
        example(
            "spec.postgresql.version",
            "postgresql: {version: '15'}",
            "postgresql: {version: '16'}",
        )
        .after("status: {postgresVersion: 16}"),
    )]
    fn version_downgrade<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let Some(old) = subject
            .old()
            .filter(|old| !old.annotation(FAILED_UPGRADE_ANNOTATION).is_set())
        else {
            return;
        };
        if let Some((from, to)) = old
            .major()
            .zip(subject.major())
            .filter(|(from, to)| to < from)
        {
            // The upgrade has not happened, so this only takes the request back.
            let running = old.object.at(&["status", "postgresVersion"]).integer();
            if running.is_some_and(|running| running <= to.into()) {
                return;
            }
            let may_not_have_run = old.phase() == Phase::CreateFailed
                || (running.is_none() && !matches!(old.phase(), Phase::Pending | Phase::Running))
                || old.is_standby()
                || old.instances() == 0
                || old.spec.get("maintenanceWindows").has_children()
                || !subject.settings.maintenance_windows.is_empty()
                || old.image_major().is_some_and(|newest| from > newest)
                || subject.settings.major_version_upgrade_mode == "off";
            let cause = format!("PostgreSQL cannot go back from {from} to {to}");
            report
                .at(subject.version_field(), cause)
                .only_warn_if(may_not_have_run);
        }
    }
);
