//! Synchronous replication, which a cluster has by default from two instances on.

use super::*;
use crate::health::cut_off_replicas;

/// The replicas for which a commit waits, once PostgreSQL and Patroni agree on them.
pub fn synchronous_standbys(lab: &Lab, primary: &str) -> Vec<String> {
    let query = "select application_name from pg_stat_replication where sync_state = 'sync' \
                 order by 1";
    let recorded = text(&lab.annotation("configmaps/db-sync", "sync_standby"));
    let names = lab.sql(primary, query).unwrap_or_default();
    let agreed = names.lines().filter(|name| recorded.contains(name));
    agreed.map(str::to_owned).collect()
}

#[test]
fn a_replica_that_lacks_an_acknowledged_row_is_not_promoted() {
    let (lab, primary, replica) = start_cluster("");
    becomes(|| synchronous_standbys(&lab, &primary), [&*replica]);
    cut_off_replicas(&lab, &primary);
    lab.sql(&primary, "create table orders as select 1 as n")
        .unwrap();
    lab.node().kill(&primary);

    becomes(
        || lab.annotation("configmaps/db-leader", "leader"),
        &*primary,
    );
    // Longer than the leader's lock lasts.
    let is_replica = || lab.sql(&replica, "select pg_is_in_recovery()");
    stays(30, || is_replica() != Ok("f".into()), true);
    lab.node().revive(&primary);
    becomes(
        || lab.sql(&primary, "select n from orders"),
        Ok("1".to_owned()),
    );
}

#[test]
fn each_of_three_instances_can_be_named_in_a_switchover_and_one_instance_waits_for_none() {
    let (lab, mut primary, _) =
        start_cluster("numberOfInstances: 3, patroni: {switchover: {enabled: true}}");
    let others = ["db-2", "db-1", "db-0"].into_iter();
    for target in others.filter(|it| *it != primary).collect::<Vec<_>>() {
        eventually(
            || synchronous_standbys(&lab, &primary),
            |names| names.len() == 2,
        );
        lab.await_ready("db");
        lab.pgwarden(&format!("switchover db --to {target}")).ok();
        becomes(|| lab.stored("db")["status"]["primary"].take(), target);
        primary = target.to_owned();
    }

    lab.api.patch(
        &v1("db"),
        "spec: {numberOfInstances: 1, patroni: {switchover: null}}",
    );
    becomes(|| lab.api.list(&format!("{CORE}/pods")).len(), 1);
    lab.await_ready("db");
    lab.sql("db-0", "create table orders (n int)").unwrap();
}
