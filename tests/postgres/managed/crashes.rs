//! pgwarden is killed at each step of its work, and the next run finishes it.

use super::*;

fn crash_when(lab: &mut Lab, has_happened: impl Fn(&Lab) -> bool) {
    becomes(|| has_happened(lab), true);
    lab.server.kill();
    lab.server.start();
}

#[test]
fn during_a_creation() {
    let mut lab = Lab::with_pods(None, "");
    lab.kubectl_with(
        "apply",
        &managed_manifest("users: {app: []}, databases: {shop: app}"),
    )
    .ok();
    crash_when(&mut lab, |lab| {
        lab.stored("db")["metadata"]["finalizers"].is_array()
    });
    crash_when(&mut lab, |lab| lab.api.get(STATEFUL_SET).is_object());
    crash_when(&mut lab, |lab| {
        lab.stored("db")["status"]["primary"].is_string()
    });
    let (primary, _) = lab.await_streaming("db");
    assert_eq!(
        lab.sql(
            &primary,
            "select pg_get_userbyid(datdba) from pg_database where datname = 'shop'"
        )
        .unwrap(),
        "app"
    );
}

#[test]
fn during_a_restart() {
    let (mut lab, primary, replica) = start_cluster("");
    lab.api.patch(
        &v1("db"),
        "spec: {postgresql: {parameters: {max_connections: '150'}}}",
    );
    for pod in [&replica, &primary] {
        crash_when(&mut lab, |lab| {
            lab.stored("db")["status"]["progress"]["disruption"]["pod"] == **pod
        });
    }
    lab.await_streaming("db");
    assert_eq!(
        [&primary, &replica].map(|pod| lab.sql(pod, "show max_connections").unwrap()),
        ["150"; 2]
    );
    assert_eq!(timeline(&lab, &primary), 1);
}

#[test]
fn during_a_deletion() {
    let (mut lab, ..) = start_cluster("");
    lab.api.delete(&v1("db"));
    crash_when(&mut lab, |lab| lab.api.get(STATEFUL_SET).is_null());
    becomes(
        || {
            (
                lab.stored("db"),
                lab.api.list(&format!("{CORE}/configmaps")).len(),
            )
        },
        (Value::Null, 0),
    );
}
