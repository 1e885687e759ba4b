//! The operator overwrites its CRD, and pgwarden's fields must survive that.

use serde_json::Value;

use crate::support::lab::*;
use crate::support::operator::*;
use crate::support::*;

const OURS: &str = "service: {type: NodePort}, patroni: {switchover: {enabled: true}}";

/// As each release does at its start. Returns the names of the versions that the write left.
fn overwrite_crd(lab: &Lab, release: Release) -> Vec<String> {
    let write = || match release {
        Release::One => lab.api.call("PATCH", CRD, &release.crd()),
        Release::Two => {
            let mut crd = lab.api.get(CRD);
            crd["spec"] = release.crd()["spec"].take();
            lab.api.call("PUT", CRD, &crd)
        }
    };
    let written = eventually(write, |outcome| {
        !outcome.as_ref().is_err_and(|failure| failure.code == 409)
    })
    .unwrap();
    written["spec"]["versions"]
        .as_array()
        .unwrap()
        .iter()
        .map(|version| text(&version["name"]))
        .collect()
}

#[test]
fn with_the_hook_up_an_overwritten_crd_is_extended_within_the_same_write() {
    for release in RELEASES {
        let lab = Lab::start(Some(release), "--no-reconciler");
        lab.bare_cluster(release, "db", OURS);
        let (crd, object) = (lab.api.get(CRD), lab.api.get(&v2beta1("db")));
        assert_eq!(overwrite_crd(&lab, release), ["v1", "v2beta1"]);
        lab.kubectl_with("apply --server-side --force-conflicts", &release.crd())
            .ok();
        assert_eq!(lab.api.get(CRD)["spec"], crd["spec"]);
        assert_eq!(lab.api.get(&v2beta1("db")), object);
    }
}

#[test]
fn with_the_hook_down_the_reconciler_repairs_the_crd_before_anything_is_lost() {
    for release in RELEASES {
        let mut lab = Lab::start(Some(release), "");
        lab.pretend_cluster(release, "db", OURS);
        let (crd, object) = (lab.api.get(CRD), lab.stored("db"));
        lab.server.kill();
        assert_eq!(overwrite_crd(&lab, release), ["v1"]);
        becomes(|| lab.stored("db")["spec"]["service"].take(), Value::Null);

        lab.server.start();
        becomes(|| lab.api.get(CRD)["spec"].take(), crd["spec"].clone());
        becomes(|| lab.stored("db"), object.clone());
        stays(2, || lab.stored("db"), object);
    }
}

#[test]
fn a_crd_overwritten_under_a_running_reconciler_loses_nothing() {
    let lab = Lab::start(Some(Release::Two), "");
    lab.pretend_cluster(Release::Two, "db", &format!("users: {{app: []}}, {OURS}"));
    lab.add_credentials("db", "app", "password");
    let object = lab.stored("db");
    for _ in 0..3 {
        let mut crd = lab.api.get(CRD);
        crd["spec"] = Release::Two.crd()["spec"].take();
        // Under pgwarden's own field manager, the hook lets it pass.
        let _ = lab
            .api
            .call("PUT", &format!("{CRD}?fieldManager=pgwarden"), &crd);
        becomes(
            || lab.api.get(CRD)["spec"]["versions"][1]["name"].clone(),
            "v2beta1",
        );
    }
    let read = || lab.api.call("GET", &v1("db"), &Value::Null).ok();
    becomes(read, Some(object.clone()));
    stays(3, read, Some(object));
    lab.bind("app", "db", "app", "postgres");
    lab.await_binding("app", "True Bound");
}

/// The operator overwrites its CRD while pgwarden is down, and `write` erases our fields.
fn erase(lab: &mut Lab, write: impl FnOnce(&Lab)) {
    lab.server.kill();
    overwrite_crd(lab, Release::Two);
    becomes(|| lab.stored("db")["spec"]["service"].take(), Value::Null);
    write(lab);
    lab.server.start();
}

#[test]
fn an_erased_service_field_is_put_back_in_both_modes_and_a_trigger_is_not() {
    for service in ["db-primary", "db"] {
        let mut lab = Lab::start(Some(Release::Two), "");
        let ours = "service: {type: NodePort, metadata: {labels: {a: b}}}, patroni: {switchover: \
                    {enabled: true}}";
        if service == "db" {
            lab.api
                .create(CLUSTERS, &in_managed_mode(manifest("db", ours)));
        } else {
            lab.pretend_cluster(Release::Two, "db", ours);
        }
        let path = format!("{CORE}/services/{service}");
        let made = eventually(|| lab.api.get(&path), Value::is_object);
        let asked = lab.stored("db")["spec"]["service"].take();
        erase(&mut lab, |lab| {
            lab.api.patch(&v1("db"), "metadata: {labels: {any: write}}");
            // The copy is all that is needed.
            lab.kubectl("delete statefulset db --ignore-not-found").ok();
        });

        becomes(|| lab.stored("db")["spec"]["service"].take(), asked);
        becomes(|| lab.count_events("db", "Warning FieldRestored"), 1);
        assert_eq!(
            lab.stored("db")["spec"]["patroni"]["switchover"],
            Value::Null
        );
        let kept =
            |service: &Value| [&service["metadata"]["uid"], &service["spec"]].map(Value::clone);
        stays(2, || kept(&lab.api.get(&path)), kept(&made));

        // What the user removes stays away.
        lab.api.patch(&v1("db"), "spec: {service: null}");
        eventually(|| lab.api.get(&path), |it| it["spec"]["type"] != "NodePort");
        assert_eq!(lab.stored("db")["spec"]["service"], Value::Null);
    }
}

/// Erases the fields, where the Service has no copy of them, as one of format version 2 has none.
fn erase_without_copy(lab: &mut Lab, service: &str) {
    erase(lab, |lab| {
        lab.api.patch(&v1("db"), "metadata: {labels: {any: write}}");
        lab.api.patch(
            &format!("{CORE}/services/{service}"),
            "metadata: {annotations: {pgwarden.dev/asked-service: null}}",
        );
    });
}

#[test]
fn a_field_that_cannot_be_put_back_is_not_taken_for_the_users_wish() {
    let mut lab = Lab::start(Some(Release::Two), "");
    lab.pretend_cluster(Release::Two, "db", OURS);
    erase_without_copy(&mut lab, "db-primary");
    let object = lab.await_state("db", "ServiceReady", "True FieldErased");
    assert_eq!(object["spec"]["service"], Value::Null);
    assert_kept_until_the_field_has_been_back(&lab, "db-primary", "ServiceReady", Value::Null);
}

#[track_caller]
fn assert_kept_until_the_field_has_been_back(
    lab: &Lab,
    service: &str,
    kind: &str,
    type_without_field: Value,
) {
    let service_type = || lab.api.get(&format!("{CORE}/services/{service}"))["spec"]["type"].take();
    lab.api
        .patch(&v1("db"), "spec: {patroni: {switchover: {enabled: false}}}");
    stays(
        3,
        || (service_type(), state(&lab.stored("db"), kind)),
        (Value::from("NodePort"), "True FieldErased".to_owned()),
    );

    lab.api
        .patch(&v1("db"), "spec: {service: {type: LoadBalancer}}");
    becomes(service_type, "LoadBalancer");
    eventually(
        || state(&lab.stored("db"), kind),
        |state| state != "True FieldErased",
    );
    lab.api.patch(&v1("db"), "spec: {service: null}");
    becomes(service_type, type_without_field);
}

#[test]
fn in_managed_mode_a_field_that_cannot_be_put_back_stalls_the_cluster() {
    let mut lab = Lab::start(Some(Release::Two), "");
    lab.api
        .create(CLUSTERS, &in_managed_mode(manifest("db", OURS)));
    eventually(
        || lab.api.get(&format!("{STATEFUL_SETS}/db")),
        Value::is_object,
    );
    erase_without_copy(&mut lab, "db");
    lab.await_state("db", "Stalled", "True FieldErased");
    assert_kept_until_the_field_has_been_back(&lab, "db", "Stalled", "ClusterIP".into());
}
