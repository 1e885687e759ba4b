//! The rule about a standby cluster that names no source.

use crate::model::spilo::makes_a_standby;
use crate::rules::engine::prelude::*;

rules!(
    /// Spilo starts an ordinary, empty primary in which the operator makes no roles or databases.
    /// Crunchy's operator stops reconciling.
    #[deny(Operator, Crunchy)]
    #[remedy("name a host or an archive to follow, or remove the section")]
    #[legitimate_if("the Pods get the source from the operator's own environment")]
    #[examples(
        example(
            "spec.standby",
            "standby: {standby_host: ''}",
            "standby: {standby_host: ''}, env: [{name: STANDBY_WALE_S3_PREFIX, value: a}]",
        ),
        example("spec.standby", "standby: {}", "standby: {enabled: false}").crunchy(),
    )]
    fn standby_without_source<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let standby = subject.spec.get("standby");
        let has_source = || {
            [
                "standby_host",
                "s3_wal_path",
                "gs_wal_path",
                "host",
                "repoName",
            ]
            .iter()
            .any(|key| standby.get(key).non_empty().is_some())
        };
        if standby.is_map()
            && subject.is_standby()
            && !has_source()
            && !subject.has_variable(makes_a_standby)
            && !subject.has_unseen_variables()
        {
            report.at(standby, "this standby has nothing to follow");
        }
    }
);
