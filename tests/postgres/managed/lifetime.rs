//! A cluster that is stopped or deleted, and then comes back on its volumes.

use super::*;

#[test]
fn a_deleted_cluster_leaves_only_its_claims_and_comes_back_with_its_data() {
    let (lab, primary, _) = start_cluster(SHOP);
    bind_shop(&lab);
    as_app(
        &lab,
        &primary,
        "create table kept as select 'yes' as answer",
    )
    .unwrap();

    lab.kubectl("delete pg db --timeout 100s").ok();
    becomes(
        || ["pods", "configmaps"].map(|plural| lab.api.list(&format!("{CORE}/{plural}")).len()),
        [0, 0],
    );
    becomes(
        || {
            CHILDREN
                .iter()
                .filter(|path| lab.api.get(path).is_object())
                .count()
        },
        0,
    );
    assert_eq!(
        lab.api
            .list(&format!("{CORE}/persistentvolumeclaims"))
            .len(),
        2
    );
    lab.kubectl_with("apply", &managed_manifest(SHOP)).ok();
    assert_eq!(lab.await_streaming("db").0, primary);
    assert_eq!(
        eventually(
            || as_app(&lab, &primary, "select answer from kept"),
            Result::is_ok
        )
        .unwrap(),
        "yes"
    );
}

#[test]
fn a_stopped_cluster_starts_on_its_last_primary() {
    let (lab, primary, replica) = start_cluster("");
    lab.api.patch(&v1("db"), "spec: {numberOfInstances: 0}");
    let last = text(
        &lab.await_state("db", "Ready", "True ScaledToZero")["status"]["progress"]["lastPrimary"],
    );
    lab.node().kill(&last);
    lab.api.patch(&v1("db"), "spec: {numberOfInstances: 2}");
    let other = if last == primary { &replica } else { &primary };
    let is_in_recovery = || lab.sql(other, "select pg_is_in_recovery()");
    eventually(is_in_recovery, Result::is_ok).unwrap();
    stays(
        5,
        || is_in_recovery().is_ok_and(|answer| answer == "f"),
        false,
    );
    lab.node().revive(&last);
    assert_eq!(lab.await_streaming("db").0, last);
}

/// The replica stops, the primary acknowledges a row, and then `stop_primary` is called. A
/// finalizer holds the primary's Pod, so the replica's is the first that can start again.
fn assert_no_row_is_lost(stop_primary: impl Fn(&Lab, &str)) {
    let (lab, primary, replica) = start_cluster("");
    let pod = |name: &str| format!("{CORE}/pods/{name}");
    let hold = |name: &str, finalizers: &str| {
        lab.api.patch(
            &pod(name),
            &format!("metadata: {{finalizers: [{finalizers}]}}"),
        );
    };
    let await_stop = |name: &str| {
        becomes(
            || lab.api.get(&pod(name))["metadata"]["deletionGracePeriodSeconds"].take(),
            0,
        );
    };
    hold(&primary, "example.com/hold");
    hold(&replica, "example.com/hold");
    lab.api.delete(&pod(&replica));
    await_stop(&replica);
    lab.sql(&primary, "create table kept as select 'yes' as answer")
        .unwrap();
    stop_primary(&lab, &primary);
    await_stop(&primary);

    hold(&replica, "");
    let is_promoted = || {
        lab.sql(&replica, "select pg_is_in_recovery()")
            .is_ok_and(|answer| answer == "f")
    };
    stays(12, is_promoted, false);
    hold(&primary, "");
    assert_eq!(lab.await_streaming("db").0, primary);
    assert_eq!(lab.sql(&primary, "select answer from kept").unwrap(), "yes");
}

#[test]
fn no_row_is_lost_when_the_stateful_set_is_deleted() {
    assert_no_row_is_lost(|lab, _| lab.api.delete(STATEFUL_SET));
}

#[test]
fn no_row_is_lost_when_every_pod_is_deleted() {
    assert_no_row_is_lost(|lab, primary| lab.api.delete(&format!("{CORE}/pods/{primary}")));
}
