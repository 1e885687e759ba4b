//! Managed mode. The Pods here run the command, environment and files that the reconciler made.

mod changes;
mod configuration;
mod crashes;
mod lifetime;
mod obstacles;
mod rollout;
mod running;
pub mod synchronous;

use serde_json::{Value, json};

use crate::support::lab::*;
use crate::support::shared::SharedLab;
use crate::support::*;
use crate::switchover::timeline;

const STATEFUL_SET: &str = "/apis/apps/v1/namespaces/default/statefulsets/db";
const DISRUPTION_BUDGET: &str =
    "/apis/policy/v1/namespaces/default/poddisruptionbudgets/postgres-db-pdb";
const PRIMARY_SERVICE: &str = "/api/v1/namespaces/default/services/db";
const REPLICA_SERVICE: &str = "/api/v1/namespaces/default/services/db-repl";
const CHILDREN: [&str; 12] = [
    STATEFUL_SET,
    DISRUPTION_BUDGET,
    "/apis/rbac.authorization.k8s.io/v1/namespaces/default/roles/db-patroni",
    "/apis/rbac.authorization.k8s.io/v1/namespaces/default/rolebindings/db-patroni",
    "/api/v1/namespaces/default/serviceaccounts/db-patroni",
    "/api/v1/namespaces/default/configmaps/db-patroni",
    PRIMARY_SERVICE,
    REPLICA_SERVICE,
    "/api/v1/namespaces/default/services/db-config",
    "/api/v1/namespaces/default/secrets/db-patroni",
    "/api/v1/namespaces/default/secrets/db-pgwarden-ca",
    "/api/v1/namespaces/default/secrets/db-pgwarden-tls",
];

/// The name of the database would break SQL that did not quote it.
const SHOP: &str = r#"users: {shop-app: [createdb]}, databases: {'or"ders; --': shop-app}"#;

/// The cluster `db`, tuned to start and fail over quickly.
pub fn managed_manifest(spec_change: &str) -> Value {
    let quick = "postgresql: {version: '18', parameters: {shared_buffers: 16MB, fsync: 'off'}}, \
        patroni: {ttl: 20, loop_wait: 1, retry_timeout: 3, initdb: {locale: C, encoding: UTF8}}";
    merged(
        in_managed_mode(manifest("db", quick)),
        &format!("spec: {{{spec_change}}}"),
    )
}

/// Returns the lab, the primary and the replica.
fn start_cluster(spec_change: &str) -> (Lab, String, String) {
    let lab = Lab::with_pods(None, "");
    lab.kubectl_with("apply", &managed_manifest(spec_change))
        .ok();
    let (primary, replica) = lab.await_streaming("db");
    (lab, primary, replica)
}

fn change_spec(lab: &Lab, spec: &str) -> (String, String) {
    lab.api.patch(&v1("db"), &format!("spec: {{{spec}}}"));
    lab.await_streaming("db")
}

fn pod_uid(lab: &Lab, pod: &str) -> Value {
    lab.api.get(&format!("{CORE}/pods/{pod}"))["metadata"]["uid"].clone()
}

fn bind_shop(lab: &Lab) {
    lab.bind("shop", "db", "shop-app", "or\"ders; --");
    lab.await_binding("shop", "True Bound");
}

/// Runs `query` with the URI of the binding `shop`.
fn as_app(lab: &Lab, pod: &str, query: &str) -> Result<String, String> {
    lab.psql(
        &lab.secret_value("shop", "uri"),
        &lab.pod_address(pod),
        query,
    )
}

/// Waits until `pod` shows a certificate for the cluster's host name that `authority` has signed.
fn await_verified(lab: &Lab, pod: &str, authority: String) {
    let file = lab.path().join("root.crt");
    std::fs::write(&file, authority).unwrap();
    let password = lab.secret_value(
        "postgres.db.credentials.postgresql.acid.zalan.do",
        "password",
    );
    let uri = format!(
        "host=db.default.svc user=postgres password={password} sslmode=verify-full sslrootcert={}",
        file.display()
    );
    eventually(
        || lab.psql(&uri, &lab.pod_address(pod), "select 1"),
        Result::is_ok,
    )
    .unwrap();
}

pub fn assert_patroni_needs_tls_and_a_password(lab: &Lab, pod: &str) {
    let address = lab.pod_address(pod);
    let patroni = https::Client {
        address: address.parse().unwrap(),
        port: 8008,
        host: "db.default.svc".into(),
        authority: lab.secret_value("db-pgwarden-ca", "ca.crt"),
        ..lab.server.client()
    };
    assert_eq!(patroni.send("POST", "/restart", "{}").unwrap().0, 401);
    assert_eq!(server::plain_http((address, 8008), "GET /patroni", "").0, 0);
}
