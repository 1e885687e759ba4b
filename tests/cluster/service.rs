//! The Service that `spec.service` asks for.

use serde_json::{Value, json};

use crate::support::lab::*;
use crate::support::operator::*;
use crate::support::*;

const SERVICE: &str = "/api/v1/namespaces/default/services/db-primary";

fn with_service() -> Lab {
    let lab = Lab::start(Some(Release::Two), "");
    let asked = "service: {type: NodePort, nodePort: 30432, metadata: {labels: {tier: gold, \
        cluster-name: other}, annotations: {note: a}}}";
    lab.pretend_cluster(Release::Two, "db", asked);
    lab
}

#[test]
fn the_service_is_as_the_field_asks_and_belongs_to_the_resource() {
    let lab = with_service();
    let service = lab.api.get(SERVICE);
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
}

#[test]
fn a_lost_owner_is_put_back() {
    let lab = with_service();
    let metadata = lab.api.get(SERVICE)["metadata"].take();
    lab.api.patch(
        SERVICE,
        "metadata: {labels: {theirs: kept, tier: drifted}, ownerReferences: null}",
    );
    becomes(
        || lab.api.get(SERVICE)["metadata"]["ownerReferences"].take(),
        metadata["ownerReferences"].clone(),
    );
    assert_eq!(lab.api.get(SERVICE)["metadata"]["labels"]["theirs"], "kept");
}

#[test]
fn what_leaves_the_field_leaves_the_service_and_the_labels_of_others_stay() {
    let lab = with_service();
    lab.api
        .patch(SERVICE, "metadata: {labels: {theirs: kept, tier: drifted}}");
    becomes(
        || lab.api.get(SERVICE)["metadata"]["labels"]["tier"].take(),
        "gold",
    );
    lab.api.patch(
        &v1("db"),
        "spec: {service: {type: null, nodePort: null, metadata: null}}",
    );
    lab.await_ready("db");
    let service = lab.api.get(SERVICE);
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
}

#[test]
fn a_deleted_service_comes_back() {
    let mut lab = with_service();
    lab.api.delete(SERVICE);
    eventually(|| lab.api.get(SERVICE), Value::is_object);
    lab.assert_settles();
}

#[test]
fn the_service_goes_with_the_field() {
    let lab = with_service();
    lab.api.patch(&v1("db"), "spec: {service: null}");
    assert_eq!(
        condition(&lab.await_ready("db"), "ServiceReady"),
        &Value::Null
    );
    assert_eq!(lab.api.get(SERVICE), Value::Null);
}

#[test]
fn a_name_or_node_port_that_is_taken_stalls_until_it_is_free() {
    let lab = Lab::start(Some(Release::Two), "");
    let theirs = lab.api.create(
        &format!("{CORE}/services"),
        &yaml(
            "{metadata: {name: db-primary}, spec: {type: NodePort, ports: [{port: 1, \
            nodePort: 30432}]}}",
        ),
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

fn admitted(lab: &Lab, service: &str) -> Value {
    lab.api.get(&format!("{CORE}/services/{service}"))["spec"]["loadBalancerSourceRanges"].take()
}

/// Gives the cluster ranges, and removes them again.
#[track_caller]
fn assert_closes_without_ranges(lab: &Lab, cluster: &str, service: &str) {
    for (ranges, expected) in [("[10.0.0.0/8]", "10.0.0.0/8"), ("null", "127.0.0.1/32")] {
        let change = format!("spec: {{allowedSourceRanges: {ranges}}}");
        lab.api.patch(&v1(cluster), &change);
        becomes(|| admitted(lab, service), json!([expected]));
    }
}

/// Makes `db` beside the operator and `own` in managed mode, and gives them with their Services.
fn add_load_balancers(lab: &Lab) -> [(&'static str, &'static str); 2] {
    let asked = "service: {type: LoadBalancer}";
    lab.pretend_cluster(Release::Two, "db", asked);
    lab.api
        .create(CLUSTERS, &in_managed_mode(manifest("own", asked)));
    let own = format!("{CORE}/services/own");
    eventually(|| lab.api.get(&own), Value::is_object);
    [("db", "db-primary"), ("own", "own")]
}

#[test]
fn a_load_balancer_without_ranges_admits_no_one_and_the_user_is_told_how_to_open_it() {
    let lab = Lab::start(Some(Release::Two), "");
    for (cluster, service) in add_load_balancers(&lab) {
        assert_eq!(admitted(&lab, service), json!(["127.0.0.1/32"]));
        assert_closes_without_ranges(&lab, cluster, service);
    }
    let new = manifest("new", "service: {type: LoadBalancer}");
    assert_contains(
        &lab.kubectl_with("apply --dry-run=server", &new).stderr,
        "0.0.0.0/0 admits everyone [load-balancer-closed]",
    );
}

#[test]
fn an_open_load_balancer_of_the_previous_release_stays_open_and_gets_a_finding() {
    let mut lab = Lab::before_install(Some(Release::Two), "");
    lab.server.restart_as(true);
    lab.install_previous_release();
    let both = add_load_balancers(&lab);
    lab.server.restart_as(false);
    lab.install();
    for (cluster, service) in both {
        eventually(
            || message(&lab.stored(cluster), "ManifestValid"),
            |findings| findings.contains("load-balancer-left-open"),
        );
        lab.api.patch(&v1(cluster), "spec: {teamId: other}");
        stays(2, || admitted(&lab, service), Value::Null);
        assert_closes_without_ranges(&lab, cluster, service);
        if cluster == "db" {
            let mut operator = Operator::new(&lab.api, Release::Two, cluster);
            operator.write("Updating").write("Running");
        }
        eventually(
            || message(&lab.stored(cluster), "ManifestValid"),
            |findings| findings.contains("load-balancer-closed"),
        );
    }
}
