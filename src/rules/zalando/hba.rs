//! Rules about `pg_hba` lists that lock the cluster's own parts out. With Zalando's operator the
//! list replaces Spilo's own lines, including those that the cluster needs.

use super::clients::surely_refuses;
use crate::rules::engine::prelude::*;

rules!(
    /// Patroni connects through the Unix socket. Without a local line it cannot manage PostgreSQL,
    /// and the cluster never comes up.
    #[deny(Operator)]
    #[reads(Parameters, Patroni)]
    #[remedy("put \"local all all trust\" first")]
    #[examples(example(
        "spec.patroni.pg_hba",
        "numberOfInstances: 1, patroni: {pg_hba: [host all all all scram-sha-256]}",
        "numberOfInstances: 1, patroni: {pg_hba: [local all postgres md5, host all all all \
         scram-sha-256]}",
    ))]
    fn hba_locks_out_patroni<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let uses_tcp = subject
            .parameter("unix_socket_directories")
            .is_some_and(|folders| !folders.value.contains('/'));
        if !uses_tcp
            && surely_refuses(
                subject,
                &["local"],
                Some("postgres"),
                &subject.settings.super_username,
            )
        {
            report.at(
                subject.hba_list(),
                "this list replaces the default one, and has no local line that admits Patroni",
            );
        }
    }

    /// The database `all` does not cover replication. Without a line for it, no replica can stream.
    /// With one instance this is a warning.
    #[deny(Operator)]
    #[reads(Metadata, Patroni)]
    #[remedy("add \"hostssl replication standby all md5\"")]
    #[examples(example(
        "spec.patroni.pg_hba",
        "patroni: {pg_hba: [local all all trust, host all all all md5]}",
        "patroni: {pg_hba: [local all all trust, host all all all md5, hostssl replication \
         standby all md5]}",
    ))]
    fn hba_blocks_replication<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let user = &subject.settings.replication_username;
        if surely_refuses(subject, &["hostssl", "hostnossl"], None, user) {
            let is_alone = subject.instances() <= 1;
            let draft = report
                .at(
                    subject.hba_list(),
                    "this list replaces the default one, and has no line that admits replicas",
                )
                .only_warn_if(is_alone);
            draft
                .remedy(format!(
                    "add \"hostssl replication {} all md5\"",
                    printable(user, 63)
                ))
                .same_while(if is_alone { "alone" } else { "with replicas" });
        }
    }

    /// The operator connects as the superuser, over TLS, to make roles and databases. Without a
    /// line for that, the create fails.
    #[deny(Operator)]
    #[reads(Metadata, Patroni)]
    #[remedy("add \"hostssl all all all md5\"")]
    #[legitimate_if("the operator runs without database access")]
    #[examples(example(
        "spec.patroni.pg_hba",
        "numberOfInstances: 1, patroni: {pg_hba: [local all all trust, host all all 127.0.0.1/32 \
         md5, host all app all md5]}",
        "numberOfInstances: 1, patroni: {pg_hba: [local all all trust, hostnossl all all all \
         reject, host all +admins 10.0.0.0/8 md5]}",
    ))]
    fn hba_locks_out_operator<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        if surely_refuses(
            subject,
            &["hostssl"],
            Some("postgres"),
            &subject.settings.super_username,
        ) && subject.settings.enable_database_access
        {
            report
                .at(
                    subject.hba_list(),
                    "this list replaces the default one, and has no line that admits the operator",
                )
                .only_warn_if(subject.runs_no_sql());
        }
    }
);
