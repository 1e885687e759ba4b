//! Only the holder of the Lease reconciles.

use crate::support::lab::*;
use crate::support::operator::*;
use crate::support::*;

#[test]
fn one_replica_reconciles_and_the_other_takes_over_when_it_is_killed() {
    let mut lab = Lab::start(Some(Release::Two), "");
    becomes(|| lab.server.is_leader(), true);
    let second = lab.plane.server("").started();
    lab.pretend_cluster(Release::Two, "db", "");
    stays(5, || second.is_leader(), false);
    assert_contains(
        &second.plain_get("/metrics").1,
        "pgwarden_reconciler_enabled 1",
    );
    assert!(
        !second
            .plain_get("/metrics")
            .1
            .contains("pgwarden_reconciles_total")
    );

    lab.server.kill();
    lab.api.delete(&format!("{CORE}/pods/db-1"));
    lab.await_state("db", "Ready", "False InstancesMissing");
    assert!(second.is_leader());
}

#[test]
fn a_replica_that_loses_the_lease_stops_writing_and_goes_on_serving() {
    let lab = Lab::start(Some(Release::Two), "");
    lab.pretend_cluster(Release::Two, "db", "");
    lab.api.patch(
        LEASE,
        "spec: {holderIdentity: another, leaseDurationSeconds: 3600}",
    );
    becomes(|| lab.server.is_leader(), false);
    lab.api.delete(&format!("{CORE}/pods/db-1"));
    stays(
        3,
        || state(&lab.api.get(&v2beta1("db")), "Ready"),
        "True Running",
    );

    lab.api.patch(LEASE, "spec: {holderIdentity: ''}");
    lab.await_state("db", "Ready", "False InstancesMissing");
}
