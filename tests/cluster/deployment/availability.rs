//! Two replicas answer every request through a rotation and a restart, and recover from faults.

use super::*;
use crate::support::traffic::{SECRET, assert_no_request_fails, bundles, rotate_authority};

fn no_request_fails(plane: &ControlPlane, replicas: &mut [Server; 2]) {
    assert_no_request_fails(plane, || {
        rotate_authority(plane);
        for replica in replicas {
            assert_eq!(replica.terminate(), Some(0));
            replica.start();
        }
    });
}

fn behind_a_service() -> (ControlPlane, [Server; 2]) {
    let plane = ControlPlane::start();
    plane
        .kubectl(&format!(
            "apply -k {}",
            in_repository("manifests").display()
        ))
        .ok();
    let balancer = Balancer::start();
    balancer.take_over_service(&plane);
    let replicas = balancer.start_replicas(&plane, "");
    plane.await_healthy();
    (plane, replicas)
}

#[test]
fn through_a_service_no_request_fails() {
    let (plane, mut replicas) = behind_a_service();
    no_request_fails(&plane, &mut replicas);
}

#[test]
fn through_a_url_no_request_fails() {
    let plane = ControlPlane::start();
    let balancer = Balancer::start();
    let mut replicas = balancer.start_replicas(&plane, "");
    let authority = base64::Engine::decode(
        &base64::prelude::BASE64_STANDARD,
        text(&plane.api.get(SECRET)["data"]["ca.crt"]),
    )
    .unwrap();
    run(
        &mut plane.command(
            "pgwarden",
            &format!(
                "install --timeout 60s --url https://127.0.0.1:{} --ca-file -",
                balancer.port
            ),
        ),
        authority,
    )
    .ok();
    no_request_fails(&plane, &mut replicas);
}

#[test]
fn a_blanked_bundle_and_a_deleted_secret_are_put_back() {
    let (plane, _replicas) = behind_a_service();
    let (data, good) = (plane.api.get(SECRET)["data"].take(), bundles(&plane));
    plane
        .api
        .call(
            "PATCH",
            VALIDATING,
            &json!([{"op": "remove", "path": "/webhooks/1/clientConfig/caBundle"}]),
        )
        .unwrap();
    plane.api.delete(SECRET);
    becomes(
        || (plane.api.get(SECRET)["data"].clone(), bundles(&plane)),
        (data, good),
    );
}

#[test]
fn the_reconciler_comes_back_after_an_outage_of_the_api_server() {
    let (mut plane, replicas) = behind_a_service();
    let create = || plane.api.call("POST", CLUSTERS, &manifest("db", ""));
    eventually(create, Result::is_ok).unwrap();
    becomes(|| replicas.iter().any(Server::is_leader), true);

    plane.without_api_server(|| becomes(|| replicas.iter().any(Server::is_leader), false));
    plane.await_healthy();
    eventually(
        || Operator::new(&plane.api, Release::Two, "db").try_write("Running"),
        Result::is_ok,
    )
    .unwrap();
    becomes(
        || state(&plane.api.get(&v2beta1("db")), "Ready"),
        "False InstancesMissing",
    );
}
