//! Two replicas answer every request through a rotation and a restart, and recover from faults.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use super::*;

const SECRET: &str = "/api/v1/namespaces/pgwarden/secrets/pgwarden-tls";

fn bundles(plane: &ControlPlane) -> [Value; 3] {
    [
        (VALIDATING, "/webhooks/1"),
        (MUTATING, "/webhooks/1"),
        (CRD, "/spec/conversion/webhook"),
    ]
    .map(|(path, holder)| {
        plane
            .api
            .get(path)
            .pointer(&format!("{holder}/clientConfig/caBundle"))
            .cloned()
            .unwrap_or_default()
    })
}

/// Applies and v2 reads go on throughout a rotation of the CA and a rolling restart, and none may
/// fail.
fn no_request_fails(plane: &ControlPlane, replicas: &mut [Server; 2]) {
    eventually(
        || {
            plane
                .api
                .call("POST", CLUSTERS, &manifest("db", ""))
                .and_then(|_| plane.api.call("GET", &v2("db"), &Value::Null))
        },
        Result::is_ok,
    )
    .unwrap();
    let (is_done, count) = (AtomicBool::new(false), AtomicUsize::new(0));
    let failures: Vec<String> = std::thread::scope(|scope| {
        let stream = scope.spawn(|| {
            let rounds = (0..20_000)
                .take_while(|_| !is_done.load(Ordering::Relaxed))
                .inspect(|_| std::thread::sleep(std::time::Duration::from_millis(10)));
            let calls = rounds.flat_map(|round| {
                [
                    plane.api.call(
                        "PATCH",
                        &v2("db"),
                        &json!({"spec": {"teamId": format!("t{round}")}}),
                    ),
                    plane.api.call("GET", &v2("db"), &Value::Null),
                ]
            });
            calls
                .inspect(|_| _ = count.fetch_add(1, Ordering::Relaxed))
                .filter_map(|outcome| Some(outcome.err()?.message))
                .collect()
        });
        let before = plane.api.get(SECRET)["data"].take();
        plane.api.patch(SECRET, "data: {ca.key: null}");
        let is_rotated = |data: &Value| {
            data["tls.crt"] != before["tls.crt"]
                && text(&data["ca.crt"]).len() < text(&before["ca.crt"]).len() + 100
        };
        let after = eventually(|| plane.api.get(SECRET)["data"].take(), is_rotated);
        assert_ne!(after["ca.crt"], before["ca.crt"]);
        becomes(|| bundles(plane), [(); 3].map(|()| after["ca.crt"].clone()));
        for replica in replicas.iter_mut() {
            assert_eq!(replica.terminate(), Some(0));
            replica.start();
        }
        is_done.store(true, Ordering::Relaxed);
        stream.join().unwrap()
    });
    println!("{} requests", count.load(Ordering::Relaxed));
    assert!(count.into_inner() > 100);
    assert_eq!(failures, [""; 0]);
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
    await_healthy(&plane);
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

    plane.kill();
    becomes(|| replicas.iter().any(Server::is_leader), false);
    plane.boot();
    await_healthy(&plane);
    eventually(
        || Operator::new(&plane.api, Release::Two, "db").try_write("Running"),
        Result::is_ok,
    )
    .unwrap();
    becomes(
        || state(&plane.api.get(&v2("db")), "Ready"),
        "False InstancesMissing",
    );
}
