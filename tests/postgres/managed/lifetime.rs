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
