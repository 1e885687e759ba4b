//! Requests that need pgwarden, kept up while something is done to it.

use std::time::Duration;

use serde_json::{Value, json};

use super::control_plane::ControlPlane;
use super::lab::{CLUSTERS, CRD, MUTATING, VALIDATING, v2beta1};
use super::{becomes, eventually, manifest, text};

pub const SECRET: &str = "/api/v1/namespaces/pgwarden/secrets/pgwarden-tls";

/// The `caBundle` of each place that has one.
pub fn bundles(plane: &ControlPlane) -> [Value; 3] {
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

/// Makes pgwarden replace its CA, and waits until the old one is trusted nowhere.
pub fn rotate_authority(plane: &ControlPlane) {
    let before = plane.api.get(SECRET)["data"].take();
    plane.api.patch(SECRET, "data: {ca.key: null}");
    let is_rotated = |data: &Value| {
        data["tls.crt"] != before["tls.crt"]
            && text(&data["ca.crt"]).len() < text(&before["ca.crt"]).len() + 100
    };
    let after = eventually(|| plane.api.get(SECRET)["data"].take(), is_rotated);
    assert_ne!(after["ca.crt"], before["ca.crt"]);
    becomes(|| bundles(plane), [(); 3].map(|()| after["ca.crt"].clone()));
}

/// Updates and reads a cluster through v2beta1 throughout the `disturbance`. None of that may fail.
pub fn assert_no_request_fails(plane: &ControlPlane, disturbance: impl FnOnce() + Send) {
    let call = |method, body: &Value| plane.api.call(method, &v2beta1("db"), body).err();
    let create = || plane.api.call("POST", CLUSTERS, &manifest("db", ""));
    eventually(create, Result::is_ok).unwrap();
    eventually(|| call("GET", &Value::Null), Option::is_none);

    let (mut rounds, mut failures) = (0, Vec::new());
    std::thread::scope(|scope| {
        let disturbing = scope.spawn(disturbance);
        while !disturbing.is_finished() {
            rounds += 1;
            let change = json!({"spec": {"teamId": format!("t{rounds}")}});
            failures.extend(call("PATCH", &change));
            failures.extend(call("GET", &Value::Null));
            std::thread::sleep(Duration::from_millis(10));
        }
    });
    println!("{} requests", 2 * rounds);
    assert!(rounds > 50);
    assert!(failures.is_empty(), "{failures:#?}");
}
