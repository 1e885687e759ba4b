use serde_json::{Value, json};

use crate::support::lab::*;
use crate::support::operator::*;
use crate::support::*;

#[test]
fn the_primary_service_follows_the_field_and_is_repaired() {
    let mut lab = Lab::start(Some(Release::Two), "");
    let asked = "service: {type: NodePort, nodePort: 30432, metadata: {labels: {tier: gold, cluster-name: other}, annotations: {note: a}}}";
    lab.pretend_cluster(Release::Two, "db", asked);
    let path = format!("{CORE}/services/db-primary");
    let service = lab.api.get(&path);
    assert_eq!(
        (
            &service["spec"]["type"],
            &service["spec"]["ports"][0]["nodePort"]
        ),
        (&json!("NodePort"), &json!(30432))
    );
    assert_eq!(
        service["spec"]["selector"],
        yaml("{application: spilo, cluster-name: db, spilo-role: master}")
    );
    let metadata = &service["metadata"];
    assert_eq!(
        [
            &metadata["labels"]["tier"],
            &metadata["labels"]["cluster-name"],
            &metadata["annotations"]["note"]
        ],
        ["gold", "db", "a"]
    );
    assert_eq!(
        (
            &metadata["ownerReferences"][0]["uid"],
            &metadata["ownerReferences"][0]["controller"]
        ),
        (&lab.stored("db")["metadata"]["uid"], &json!(true))
    );

    lab.api.patch(
        &path,
        "metadata: {labels: {theirs: kept, tier: drifted}, ownerReferences: null}",
    );
    becomes(
        || lab.api.get(&path)["metadata"]["ownerReferences"].take(),
        metadata["ownerReferences"].clone(),
    );
    lab.api.patch(
        &v1("db"),
        "spec: {service: {type: null, nodePort: null, metadata: null}}",
    );
    lab.await_ready("db");
    let service = lab.api.get(&path);
    assert_eq!(
        [
            &service["spec"]["type"],
            &service["metadata"]["labels"]["theirs"]
        ],
        ["ClusterIP", "kept"]
    );
    assert_eq!(
        [
            &service["metadata"]["labels"]["tier"],
            &service["metadata"]["annotations"]["note"]
        ],
        [&Value::Null; 2]
    );

    lab.api.delete(&path);
    eventually(|| lab.api.get(&path), Value::is_object);
    lab.assert_settles();
    lab.api.patch(&v1("db"), "spec: {service: null}");
    assert_eq!(
        condition(&lab.await_ready("db"), "ServiceReady"),
        &Value::Null
    );
    assert_eq!(lab.api.get(&path), Value::Null);
}

#[test]
fn a_name_or_node_port_that_is_taken_stalls_until_it_is_free() {
    let lab = Lab::start(Some(Release::Two), "");
    let theirs = lab.api.create(
        &format!("{CORE}/services"),
        &yaml("{metadata: {name: db-primary}, spec: {type: NodePort, ports: [{port: 1, nodePort: 30432}]}}"),
    );
    lab.pretend_cluster(Release::Two, "db", "");
    lab.pretend_cluster(Release::Two, "other", "");
    lab.api
        .patch(&v1("db"), "spec: {service: {type: ClusterIP}}");
    lab.api.patch(
        &v1("other"),
        "spec: {service: {type: NodePort, nodePort: 30432}}",
    );
    assert_contains(
        &text(
            &condition(
                &lab.await_state("db", "Stalled", "True NameTaken"),
                "Stalled",
            )["message"],
        ),
        "Service db-primary",
    );
    assert_contains(
        &text(
            &condition(
                &lab.await_state("other", "Stalled", "True ServiceRefused"),
                "Stalled",
            )["message"],
        ),
        "already allocated",
    );
    assert_eq!(lab.api.get(&format!("{CORE}/services/db-primary")), theirs);

    lab.api.delete(&format!("{CORE}/services/db-primary"));
    lab.await_ready("db");
    lab.await_ready("other");
}
