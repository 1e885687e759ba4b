//! `PostgresqlBinding` and its Secret.

use serde_json::{Value, json};

use crate::support::lab::*;
use crate::support::operator::*;
use crate::support::*;

/// The binding `shop`, bound to a Ready cluster. Returns that cluster's operator too.
fn bound() -> (Lab, Operator, Value) {
    let lab = Lab::start(Some(Release::Two), "");
    let operator = lab.pretend_cluster(Release::Two, "db", "users: {shop_app: []}");
    lab.add_credentials("db", "shop_app", "p@ss/word");
    lab.bind("shop", "db", "shop_app", "orders");
    let binding = lab.await_binding("shop", "True Bound");
    (lab, operator, binding)
}

#[test]
fn a_binding_waits_for_its_cluster() {
    let lab = Lab::start(Some(Release::Two), "");
    lab.bind("shop", "db", "shop_app", "orders");
    lab.await_binding("shop", "False ClusterNotFound");
    lab.api
        .create(CLUSTERS, &manifest("db", "users: {shop_app: []}"));
    lab.add_credentials("db", "shop_app", "p@ss/word");
    lab.await_binding("shop", "False ClusterNotReady");

    // That reason has no timer, so only the cluster's own event can end the wait.
    lab.add_pretend_workload("db", &["127.0.2.1", "127.0.2.2"]);
    let mut operator = Operator::new(&lab.api, Release::Two, "db");
    operator.write("Creating").write("Running");
    lab.await_binding("shop", "True Bound");
}

#[test]
fn the_secret_has_the_connection_details_and_belongs_to_the_binding() {
    let (lab, _, binding) = bound();
    assert_eq!(
        (
            &binding["status"]["binding"],
            &binding["status"]["observedGeneration"]
        ),
        (&json!({"name": "shop"}), &json!(1))
    );
    let secret = lab.api.get(&format!("{CORE}/secrets/shop"));
    assert_eq!(
        [
            &secret["type"],
            &secret["metadata"]["ownerReferences"][0]["uid"]
        ],
        [
            &json!("servicebinding.io/postgresql"),
            &binding["metadata"]["uid"]
        ]
    );
    assert_eq!(
        [
            "type", "provider", "host", "port", "database", "username", "password", "uri"
        ]
        .map(|key| lab.secret_value("shop", key)),
        [
            "postgresql",
            "pgwarden",
            "db.default.svc",
            "5432",
            "orders",
            "shop_app",
            "p@ss/word",
            "postgresql://shop_app:p%40ss%2Fword@db.default.svc:5432/orders"
        ]
    );
}

#[test]
fn the_secret_follows_the_password_which_is_never_logged() {
    let (mut lab, ..) = bound();
    lab.api.patch(
        &format!("{CORE}/secrets/shop-app.db.credentials.postgresql.acid.zalan.do"),
        "stringData: {password: rotated}",
    );
    becomes(
        || lab.secret_value("shop", "uri"),
        "postgresql://shop_app:rotated@db.default.svc:5432/orders",
    );
    lab.assert_settles();
    assert!(!lab.server.log().contains("p@ss") && !lab.server.log().contains("rotated"));
}

#[test]
fn a_deleted_secret_comes_back() {
    let (mut lab, ..) = bound();
    lab.api.delete(&format!("{CORE}/secrets/shop"));
    becomes(|| lab.secret_value("shop", "password"), "p@ss/word");
    lab.assert_settles();
    assert!(!lab.server.log().contains("p@ss"));
}

#[test]
fn a_binding_is_left_alone_while_its_cluster_is_updated() {
    let (mut lab, mut operator, binding) = bound();
    operator.write("Updating");
    stays(2, || lab.api.get(&format!("{BINDINGS}/shop")), binding);
    operator.write("Running");
    lab.assert_settles();
}

#[test]
fn a_new_binding_waits_only_for_the_generation_that_declares_its_user() {
    let (lab, mut operator, _) = bound();
    lab.api.patch(&v1("db"), "spec: {users: {newcomer: []}}");
    operator.notice().write("Updating").write("UpdateFailed");
    lab.add_credentials("db", "newcomer", "p");
    lab.bind("new", "db", "newcomer", "orders");
    lab.bind("old", "db", "shop_app", "orders");
    lab.await_binding("old", "True Bound");
    let waiting = lab.await_binding("new", "False ClusterNotReady");
    assert_contains(&message(&waiting, "Ready"), "that declares \"newcomer\"");
    operator.write("Running");
    lab.await_binding("new", "True Bound");
}

#[test]
fn system_users_and_undeclared_users_are_refused() {
    let lab = Lab::start(Some(Release::Two), "");
    lab.pretend_cluster(Release::Two, "db", "users: {app: [], postgres: []}");
    for user in ["app", "postgres", "standby", "stranger"] {
        lab.add_credentials("db", user, "password");
    }
    for (user, reason) in [
        ("postgres", "SystemUser"),
        ("standby", "SystemUser"),
        ("stranger", "UserNotDeclared"),
    ] {
        lab.bind(user, "db", user, "postgres");
        assert_eq!(
            lab.await_binding(user, &format!("False {reason}"))["status"]["binding"],
            Value::Null
        );
        assert_eq!(lab.api.get(&format!("{CORE}/secrets/{user}")), Value::Null);
    }
}

#[test]
fn someone_elses_secret_is_left_alone() {
    let lab = Lab::start(Some(Release::Two), "");
    lab.pretend_cluster(Release::Two, "db", "users: {app: []}");
    lab.add_credentials("db", "app", "password");
    let theirs = lab.api.create(
        &format!("{CORE}/secrets"),
        &yaml("{metadata: {name: taken}, stringData: {a: b}}"),
    );
    lab.bind("taken", "db", "app", "postgres");
    assert_eq!(
        state(&lab.await_binding("taken", "False NameTaken"), "Stalled"),
        "True NameTaken"
    );
    assert_eq!(lab.api.get(&format!("{CORE}/secrets/taken")), theirs);
}

#[test]
fn a_cluster_in_another_namespace_is_not_found() {
    let lab = Lab::start(Some(Release::Two), "");
    lab.pretend_cluster(Release::Two, "db", "users: {app: []}");
    lab.add_credentials("db", "app", "password");
    let elsewhere = BINDINGS.replace("default", "kube-public");
    lab.api.create(
        &elsewhere,
        &yaml(
            "{apiVersion: pgwarden.dev/v1, kind: PostgresqlBinding, metadata: {name: far}, \
            spec: {cluster: db, user: app, database: a}}",
        ),
    );
    becomes(
        || state(&lab.api.get(&format!("{elsewhere}/far")), "Ready"),
        "False ClusterNotFound",
    );
}

#[test]
fn missing_credentials_are_named_until_they_come() {
    let lab = Lab::start(Some(Release::Two), "");
    lab.pretend_cluster(Release::Two, "db", "users: {app: []}");
    lab.bind("early", "db", "app", "postgres");
    lab.await_binding("early", "False CredentialsMissing");
    lab.add_credentials("db", "app", "password");
    lab.await_binding("early", "True Bound");
}

#[test]
fn a_refused_secret_is_named_until_it_is_allowed() {
    let lab = Lab::start(Some(Release::Two), "");
    lab.pretend_cluster(Release::Two, "db", "users: {app: []}");
    lab.add_credentials("db", "app", "password");
    let ban = lab.forbid_secrets();
    lab.bind("late", "db", "app", "postgres");
    let refused = lab.await_binding("late", "False SecretRefused");
    assert_contains(
        &text(&condition(&refused, "Stalled")["message"]),
        "no Secrets here",
    );
    assert_eq!(refused["status"]["binding"], Value::Null);
    lab.api.delete(&ban);
    lab.await_binding("late", "True Bound");
}

#[test]
fn a_user_whose_secret_is_in_another_namespace_stalls_the_binding_and_nothing_is_copied() {
    let lab = Lab::start(Some(Release::Two), "");
    let prepared =
        "preparedDatabases: {orders: {defaultUsers: true, secretNamespace: kube-system}}";
    lab.pretend_cluster(Release::Two, "db", prepared);
    lab.bind("shop", "db", "orders_owner_user", "orders");
    let binding = lab.await_binding("shop", "False SecretInOtherNamespace");
    assert_eq!(state(&binding, "Stalled"), "True SecretInOtherNamespace");
    assert_contains(
        &text(&condition(&binding, "Stalled")["message"]),
        "\"kube-system\"",
    );
    assert_eq!(lab.api.get(&format!("{CORE}/secrets/shop")), Value::Null);

    // An operator without cross-namespace Secrets ignores the field.
    lab.add_credentials("db", "orders_owner_user", "p");
    lab.await_binding("shop", "True Bound");
}
