//! Rules about what cannot change once a managed cluster has started.

use super::examples::managed;
use crate::model::metadata::CONTROLLER_ANNOTATION;
use crate::rules::engine::prelude::*;

const MANAGED_MODE: &str = "metadata: {annotations: {acid.zalan.do/controller: pgwarden}}";

const STARTED: &str = "metadata: {annotations: {acid.zalan.do/controller: pgwarden}}, status: \
                       {PostgresClusterStatus: Running}";

rules!(
    /// Managed mode does not run pg_upgrade, and PostgreSQL does not start on the data of another
    /// major version.
    #[deny(Managed)]
    #[on(Update)]
    #[remedy("keep the version; to upgrade, create a new cluster and copy the data")]
    #[examples(example(
        "spec.postgresql.version",
        managed!("postgresql: {version: '18'}"),
        managed!("dockerImage: newer"),
    )
    .after(STARTED))]
    fn managed_version_changed<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let Some(old) = subject
            .old()
            .filter(|old| old.major() != subject.major() && may_have_started(old))
        else {
            return;
        };
        let running = old.object.at(&["status", "postgresVersion"]).integer();
        if running.is_some() && running == subject.major().map(i64::from) {
            return;
        }
        let draft = report.at(
            subject.spec.get("postgresql").get("version"),
            "the major version of a cluster that has started cannot change",
        );
        draft.only_warn_if(has_no_data(old) || old.allows("managed-version-changed"));
    }

    /// Neither pgwarden nor the operator takes over the other's objects, so the cluster would be
    /// left with no one to run it, or with two.
    #[deny(Operator, Managed)]
    #[on(Update)]
    #[reads(Metadata)]
    #[remedy(
        "keep the annotation as it was; to change modes, create a new cluster and copy the \
             data"
    )]
    #[examples(
        example(
            "metadata.annotations[acid.zalan.do/controller]",
            "",
            MANAGED_MODE,
        )
        .after(STARTED),
        example(
            "metadata.annotations[acid.zalan.do/controller]",
            MANAGED_MODE,
            "metadata: {annotations: {acid.zalan.do/controller: second-operator}}",
        )
        .after("status: {PostgresClusterStatus: Running}"),
    )]
    fn mode_changed<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        if let Some(old) = subject
            .old()
            .filter(|old| old.mode != subject.mode && may_have_started(old))
        {
            let cause = "the mode of a cluster that has started cannot change";
            report
                .at(subject.annotation(CONTROLLER_ANNOTATION), cause)
                .only_warn_if(
                    old.phase() == Phase::Pending
                        || old.allows("mode-changed")
                        || (old.mode == Managed && has_no_data(old)),
                );
        }
    }
);

/// Offline, every cluster may have started, because a manifest from Git has no status.
fn may_have_started(old: &Subject<'_>) -> bool {
    !matches!(old.phase(), Phase::Pending | Phase::Invalid)
        || (old.offline && !old.metadata.get("uid").is_set())
}

fn has_no_data(old: &Subject<'_>) -> bool {
    let identifier = old.object.at(&["status", "patroni", "systemIdentifier"]);
    old.phase() == Phase::Pending || (old.phase() == Phase::CreateFailed && !identifier.is_set())
}
