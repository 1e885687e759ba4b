//! A binding's `target` and `sslmode`, and the CRD that they need.

use serde_json::{Value, json};

use crate::support::lab::*;
use crate::support::operator::*;
use crate::support::*;

const BINDING_CRD: &str =
    "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/postgresqlbindings.pgwarden.dev";
const FIELDS: &str = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties";

fn lab_with(spec_change: &str) -> Lab {
    let lab = Lab::start(Some(Release::Two), "");
    lab.pretend_cluster(
        Release::Two,
        "db",
        &format!("users: {{app: []}}, {spec_change}"),
    );
    lab.add_credentials("db", "app", "p");
    lab
}

fn bind(lab: &Lab, name: &str, options: &str) {
    lab.bind_as(
        name,
        yaml(&format!(
            "{{cluster: db, user: app, database: a, {options}}}"
        )),
    );
}

/// Makes the CRD that of the first release.
fn downgrade_crd(lab: &Lab) {
    let removal = |field| json!({"op": "remove", "path": format!("{FIELDS}/{field}")});
    let patch = ["target", "sslmode"].map(removal);
    lab.api.call("PATCH", BINDING_CRD, &json!(patch)).unwrap();
}

fn target_as_served(lab: &Lab) -> Value {
    lab.api.get(&format!("{BINDINGS}/reader"))["spec"]["target"].take()
}

#[test]
fn each_target_has_its_host_once_the_manifest_declares_it() {
    let lab = lab_with("");
    for pooler in ["db-pooler", "db-pooler-repl"] {
        lab.put_pooler("db", pooler, 2);
    }
    lab.api
        .patch(&v1("db"), "spec: {enableConnectionPooler: true}");
    for (name, target, host) in [
        ("a", "Primary", "db"),
        ("b", "Replicas", "db-repl"),
        ("c", "Pooler", "db-pooler"),
    ] {
        bind(&lab, name, &format!("target: {target}"));
        lab.await_binding(name, "True Bound");
        assert_eq!(
            lab.secret_value(name, "uri"),
            format!("postgresql://app:p@{host}.default.svc:5432/a")
        );
    }
    bind(&lab, "d", "target: ReplicaPooler");
    let waiting = lab.await_binding("d", "False TargetNotDeclared");
    assert_contains(&message(&waiting, "Ready"), "enableReplicaConnectionPooler");
    lab.api
        .patch(&v1("db"), "spec: {enableReplicaConnectionPooler: true}");
    lab.await_binding("d", "True Bound");
    assert_eq!(lab.secret_value("d", "host"), "db-pooler-repl.default.svc");

    lab.api
        .patch(&format!("{BINDINGS}/b"), "spec: {target: null}");
    becomes(|| lab.secret_value("b", "host"), "db.default.svc");
}

#[test]
fn the_ca_comes_from_the_manifests_secret_and_nothing_but_certificates_is_copied() {
    let lab = lab_with("tls: {secretName: server, caSecretName: ca, caFile: /tlsca/root.pem}");
    bind(&lab, "lax", "sslmode: require");
    bind(&lab, "strict", "sslmode: verify-full");
    lab.await_binding("lax", "True Bound");
    assert_eq!(lab.secret_value("lax", "ca.crt"), "");
    let stalled = lab.await_binding("strict", "False CertificateMissing");
    assert_contains(
        &message(&stalled, "Stalled"),
        r#""ca" has no valid certificate under the key "root.pem""#,
    );

    let tomorrow = jiff::Timestamp::now().as_second() + 86400;
    let (authority, _, key) =
        https::certificate_for("db", tomorrow, rcgen::KeyPair::generate().unwrap());
    let secret = json!({"metadata": {"name": "ca"}, "stringData": {"root.pem": key + &authority}});
    lab.api.create(&format!("{CORE}/secrets"), &secret);
    lab.await_binding("strict", "True Bound");
    assert_eq!(
        ["ca.crt", "sslmode", "uri"].map(|key| lab.secret_value("strict", key)),
        [
            &authority,
            "verify-full",
            "postgresql://app:p@db.default.svc:5432/a?sslmode=verify-full"
        ]
    );

    lab.api
        .patch(&format!("{BINDINGS}/strict"), "spec: {sslmode: require}");
    becomes(|| lab.secret_value("strict", "sslmode"), "require");
    lab.api.patch(&v1("db"), "spec: {tls: null}");
    becomes(|| lab.secret_value("strict", "ca.crt"), "");
}

#[test]
fn an_earlier_crd_is_brought_up_to_date_and_never_turns_a_binding_to_the_primary() {
    let mut lab = lab_with("");
    bind(&lab, "reader", "target: Replicas");
    lab.await_binding("reader", "True Bound");
    let secret = lab.api.get(&format!("{CORE}/secrets/reader"));

    lab.server.kill();
    downgrade_crd(&lab);
    becomes(|| target_as_served(&lab), Value::Null);
    lab.server.start();
    becomes(|| target_as_served(&lab), "Replicas");
    downgrade_crd(&lab);
    becomes(
        || {
            lab.api
                .get(BINDING_CRD)
                .pointer(&format!("{FIELDS}/target"))
                .is_some()
        },
        true,
    );
    lab.assert_settles();
    assert_eq!(lab.api.get(&format!("{CORE}/secrets/reader")), secret);

    // A write under the earlier CRD erases the field for good.
    lab.server.kill();
    downgrade_crd(&lab);
    becomes(|| target_as_served(&lab), Value::Null);
    lab.api
        .patch(&format!("{BINDINGS}/reader"), "metadata: {labels: {a: b}}");
    lab.server.start();
    lab.await_binding("reader", "False FieldErased");
    assert_eq!(lab.secret_value("reader", "host"), "db-repl.default.svc");
    lab.api
        .patch(&format!("{BINDINGS}/reader"), "spec: {target: Replicas}");
    lab.await_binding("reader", "True Bound");
}
