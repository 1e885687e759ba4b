//! Rules about `spec.clone`, by which a new cluster copies its data from another.

use crate::model::spilo::names_an_archive;
use crate::rules::engine::prelude::*;
use crate::rules::kubernetes::volumes::may_bring_data;
use crate::syntax::names::is_dns_label;

rules!(
    /// Without a timestamp the source is the name of a Service in the same namespace. The operator
    /// cannot decode a manifest with any other, and leaves the cluster alone.
    #[deny(Operator)]
    #[remedy("name a cluster in the same namespace, or add a timestamp to restore from an archive")]
    #[examples(example(
        "spec.clone.cluster",
        "clone: {cluster: db.other-namespace}",
        "clone: {cluster: db}",
    ))]
    fn clone_source_invalid<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let is_service =
            |name: &str| is_dns_label(name) && name.starts_with(|c: char| c.is_ascii_lowercase());
        if let Some(source) = subject.live_source().filter(|source| !is_service(source)) {
            let cause = format!("{} cannot be the name of a Service", Quoted(source));
            report.at(subject.spec.get("clone").get("cluster"), cause);
        }
    }

    /// Without a timestamp the new cluster waits for ever to copy from its own Service. With one,
    /// this is an ordinary restore in place.
    #[deny(Operator)]
    #[on(Create)]
    #[remedy("name another cluster, or add a timestamp to restore from the archive")]
    #[legitimate_if("its volumes still hold the data")]
    #[examples(example(
        "spec.clone.cluster",
        "clone: {cluster: shop-db}",
        "clone: {cluster: shop-db, timestamp: '2026-03-01T08:00:00+00:00'}",
    ))]
    fn clone_from_itself<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        if subject.live_source() == Some(subject.name) && !subject.is_standby() {
            let cause = "a cluster cannot copy from itself";
            report
                .at(subject.spec.get("clone").get("cluster"), cause)
                .only_warn_if(may_bring_data(subject));
        }
    }

    /// Without a timestamp the operator drops `uid` and the `s3_` fields, and copies from a live
    /// Service, waiting if there is none.
    #[warn(Operator)]
    #[on(Create)]
    #[remedy("add a timestamp to restore from the archive")]
    #[examples(example(
        "spec.clone.timestamp",
        "clone: {cluster: old, s3_wal_path: 's3://a'}",
        "clone: {cluster: old, s3_wal_path: 's3://a', timestamp: '2026-03-01T08:00:00+00:00'}",
    ))]
    fn clone_archive_fields_ignored<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let clone = subject.spec.get("clone");
        if subject.live_source().is_some()
            && clone.fields().any(|(key, node)| {
                (key == "uid" || key.starts_with("s3_")) && node.non_empty().is_some()
            })
        {
            report.at(
                clone.get("timestamp"),
                "with no timestamp the archive is not used, and the data is copied from a running \
                 cluster",
            );
        }
    }

    /// Unless the operator has a bucket of its own, Spilo logs a warning and starts an empty
    /// cluster.
    #[warn(Operator)]
    #[on(Create)]
    #[remedy("set s3_wal_path, or name the operator's bucket in pgwarden's configuration")]
    #[examples(example(
        "spec.clone.s3_wal_path",
        "clone: {cluster: old, timestamp: '2026-03-01T08:00:00+00:00'}",
        "clone: {cluster: old, timestamp: '2026-03-01T08:00:00+00:00'}, env: [{name: \
         CLONE_WAL_S3_BUCKET, value: a}]",
    ))]
    fn clone_without_archive<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let clone = subject.spec.get("clone");
        let has_archive = || {
            clone.get("s3_wal_path").non_empty().is_some()
                || subject
                    .has_variable(|name| name.strip_prefix("CLONE_").is_some_and(names_an_archive))
                || subject.may_have_unseen_archive()
        };
        if clone.get("timestamp").non_empty().is_some() && !has_archive() {
            report.at(
                clone.get("s3_wal_path"),
                "the manifest names no archive to restore from, so the cluster may start empty",
            );
        }
    }

    /// Only one of them gives the first data: the standby's host if there is one, and otherwise the
    /// clone.
    #[warn(Operator)]
    #[on(Create)]
    #[remedy("remove one of the two")]
    #[examples(example(
        "spec.clone",
        "clone: {cluster: old}, standby: {standby_host: a}",
        "standby: {standby_host: a}",
    ))]
    fn clone_with_standby<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        if subject.spec.at(&["clone", "cluster"]).non_empty().is_some()
            && subject.spec.get("standby").is_set()
        {
            report.at(
                subject.spec.get("clone"),
                "a cluster takes its first data from either clone or standby",
            );
        }
    }
);
