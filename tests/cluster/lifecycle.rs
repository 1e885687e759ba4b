use serde_json::{Value, json};

use crate::admission::{accepts, rejects};
use crate::support::lab::*;
use crate::support::operator::*;
use crate::support::*;

#[test]
fn install_is_repeatable_with_each_crd_and_with_none() {
    for release in [Some(Release::One), Some(Release::Two), None] {
        let lab = Lab::before_install(release, "");
        let before = lab.api.get(CRD);
        assert_contains(
            &lab.pgwarden(&format!("{} --dry-run", lab.server.install_command()))
                .ok(),
            "name: v2",
        );
        assert_eq!(
            (lab.api.get(CRD), lab.api.get(VALIDATING)),
            (before, Value::Null)
        );

        lab.install();
        let installed = || {
            [CRD, MUTATING, VALIDATING]
                .map(|path| lab.api.get(path)["metadata"]["generation"].take())
        };
        let first = installed();
        lab.install();
        stays(1, installed, first);
        let unknown = if release.is_none() {
            "fromTheFuture: {a: 1},"
        } else {
            ""
        };
        let object = manifest("db", &format!("{unknown} service: {{type: NodePort}}"));
        accepts(&lab, "apply", &object);
        assert_eq!(lab.api.get(&v2("db"))["spec"], object["spec"]);
    }
}

#[test]
fn an_install_that_the_api_server_cannot_reach_is_taken_back() {
    let mut lab = Lab::before_install(Some(Release::Two), "");
    let crd = lab.api.get(CRD);
    lab.server.kill();
    let error = lab
        .pgwarden(&lab.server.install_command().replace("60s", "2s"))
        .failed();
    assert_contains(&error, "connection refused");
    assert_eq!(
        [
            lab.api.get(CRD),
            lab.api.get(VALIDATING),
            lab.api.get(MUTATING)
        ],
        [crd, Value::Null, Value::Null]
    );
}

#[test]
fn validate_only_touches_neither_the_crd_nor_any_resource() {
    let lab = Lab::before_install(Some(Release::Two), "");
    lab.bare_cluster(Release::Two, "db", "");
    let before = (lab.api.get(CRD), lab.stored("db"));
    lab.pgwarden(&format!("{} --validate-only", lab.server.install_command()))
        .ok();
    stays(3, || (lab.api.get(CRD), lab.stored("db")), before);
    assert_eq!(lab.api.get(MUTATING), Value::Null);
    rejects(
        &lab,
        "apply",
        &manifest("new", "users: {ShopApp: []}"),
        "user-name-invalid",
        "spec.users[ShopApp]",
    );
}

#[test]
fn with_pgwarden_killed_the_operator_goes_on_and_uninstall_leaves_a_working_cluster() {
    for release in RELEASES {
        let mut lab = Lab::before_install(Some(release), "");
        let original = lab.api.get(CRD);
        lab.install();
        let mut operator =
            lab.pretend_cluster(release, "db", "users: {app: []}, service: {type: NodePort}");
        lab.pretend_cluster(release, "settled", "");
        lab.kubectl("annotate pg db note=through-v2").ok();
        let is_v2 = |object: &Value| {
            object["metadata"]["managedFields"]
                .to_string()
                .contains("acid.zalan.do/v2")
        };
        becomes(|| is_v2(&lab.stored("db")), false);
        accepts(
            &lab,
            "apply --server-side",
            &merged(manifest("applied", ""), "apiVersion: acid.zalan.do/v2"),
        );
        accepts(
            &lab,
            "apply",
            &merged(
                manifest("leaving", ""),
                "metadata: {finalizers: [example.com/keep]}",
            ),
        );
        rejects(
            &lab,
            "apply",
            &manifest("new", "service: {nodePort: 30000}"),
            "node-port-with-cluster-ip",
            "spec.service.nodePort",
        );

        lab.server.kill();
        assert_contains(
            &lab.kubectl("get postgresqls.v1.acid.zalan.do").ok(),
            "settled",
        );
        operator.notice().write("Updating").write("Running");
        lab.api
            .patch(&v1("db"), "metadata: {labels: {a: b}, annotations: {c: d}}");
        lab.api.delete(&v1("leaving"));
        lab.api
            .patch(&v1("leaving"), "metadata: {finalizers: null}");
        assert_eq!(lab.stored("leaving"), Value::Null);
        for blocked in [
            json!({"spec": {"teamId": "other"}}),
            json!({"metadata": {"annotations": {"pgwarden.dev/trigger-switchover": "a"}}}),
        ] {
            assert_contains(
                &lab.api
                    .call("PATCH", &v1("db"), &blocked)
                    .unwrap_err()
                    .message,
                "failed calling webhook",
            );
        }

        let crd = lab.api.get(CRD);
        lab.pgwarden("uninstall --dry-run").ok();
        assert_eq!(
            (lab.api.get(CRD), lab.api.get(MUTATING).is_null()),
            (crd, false)
        );
        let said = lab.pgwarden("uninstall").ok();
        assert_contains(&said, "default/db uses spec.service");
        becomes(
            || lab.kubectl("get pg db").stderr.contains("NotFound"),
            true,
        );
        assert_contains(&said, "run kubectl api-resources");
        let get_as_advised = || {
            lab.kubectl("api-resources");
            lab.kubectl("get pg db -o jsonpath={.apiVersion}").stdout
        };
        becomes(get_as_advised, "acid.zalan.do/v1");
        assert_eq!(
            [lab.api.get(MUTATING), lab.api.get(VALIDATING)],
            [Value::Null, Value::Null]
        );
        let restored = lab.api.get(CRD);
        assert_eq!(
            (&restored["spec"], &restored["metadata"]["annotations"]),
            (&original["spec"], &original["metadata"]["annotations"])
        );
        for (name, spec, status) in [
            ("db", "users: {app: []}", Some("Running")),
            ("settled", "", Some("Running")),
            ("applied", "", None),
        ] {
            let stored = lab.stored(name);
            assert_eq!(stored["spec"], manifest(name, spec)["spec"]);
            assert_eq!(
                stored["status"],
                status.map_or(Value::Null, |word| json!({"PostgresClusterStatus": word}))
            );
            assert!(!is_v2(&stored));
            accepts(
                &lab,
                "apply --server-side --force-conflicts",
                &manifest(name, "numberOfInstances: 3"),
            );
        }
        lab.pgwarden("uninstall").ok();
    }
}

#[test]
fn uninstall_stops_a_running_reconciler_and_refuses_while_a_managed_cluster_exists() {
    let lab = Lab::start(None, "");
    lab.pretend_cluster(Release::One, "db", "");
    lab.api
        .create(CLUSTERS, &in_managed_mode(manifest("ours", "")));
    assert_contains(&lab.pgwarden("uninstall").failed(), "default/ours");
    assert!(lab.api.get(MUTATING).is_object());

    lab.kubectl("delete pg ours").ok();
    lab.pgwarden("uninstall").ok();
    stays(
        3,
        || {
            (
                lab.api.get(CRD)["spec"]["versions"][1].clone(),
                lab.stored("db")["status"].take(),
            )
        },
        (Value::Null, json!({"PostgresClusterStatus": "Running"})),
    );
    assert!(!lab.server.is_leader());
}

#[test]
fn uninstall_waits_for_an_update_so_that_its_end_does_not_conflict() {
    let lab = Lab::start(Some(Release::Two), "");
    let mut operator = lab.pretend_cluster(Release::Two, "db", "");
    operator.write("Updating");
    let begin = |log: &str| {
        let process = process::Process::start(
            &mut lab.command("pgwarden", "uninstall"),
            lab.path().join(log),
        );
        eventually(
            || process.log(),
            |said| said.contains("operator to finish default/db"),
        );
        process
    };
    let mut overtaken = begin("overtaken.log");
    lab.api
        .create(CLUSTERS, &in_managed_mode(manifest("ours", "")));
    becomes(|| overtaken.exit_code(), Some(Some(1)));
    assert_contains(&overtaken.log(), "no one to run them: default/ours");
    lab.kubectl("delete pg ours").ok();

    let mut uninstalling = begin("uninstall.log");
    stays(2, || lab.api.get(MUTATING).is_object(), true);
    operator.write("Running");
    becomes(|| uninstalling.exit_code(), Some(Some(0)));
    assert_eq!(
        lab.stored("db")["status"],
        json!({"PostgresClusterStatus": "Running"})
    );
}

#[test]
fn a_second_install_keeps_the_selector_and_does_not_write_over_another_kind_of_install() {
    let lab = Lab::before_install(Some(Release::Two), "");
    let selected_by = || {
        lab.api.get(VALIDATING)["webhooks"][0]["namespaceSelector"]["matchExpressions"][0]["key"]
            .clone()
    };
    lab.pgwarden(&format!(
        "{} --namespace-selector !skip",
        lab.server.install_command()
    ))
    .ok();
    lab.install();
    assert_eq!(selected_by(), "skip");
    lab.pgwarden(&format!(
        "{} --namespace-selector=",
        lab.server.install_command()
    ))
    .ok();
    assert_eq!(selected_by(), Value::Null);

    assert_contains(
        &lab.pgwarden("install").failed(),
        "pgwarden is installed at a URL",
    );
    assert_eq!(
        lab.api
            .get("/apis/apps/v1/namespaces/pgwarden/deployments/pgwarden"),
        Value::Null
    );
}

#[test]
fn our_finalizer_does_not_outlive_a_change_of_mode() {
    let lab = Lab::start(None, "");
    lab.api
        .create(CLUSTERS, &in_managed_mode(manifest("db", "")));
    becomes(
        || lab.stored("db")["status"]["PostgresClusterStatus"].take(),
        "Creating",
    );
    lab.api.patch(
        &v1("db"),
        "metadata: {annotations: {acid.zalan.do/controller: null, pgwarden.dev/allow: mode-changed}}",
    );
    lab.kubectl("delete pg db --timeout 100s").ok();
}

#[test]
fn patronis_own_history_outranks_an_old_note_on_the_claims() {
    let lab = Lab::start(None, "");
    let labels = "labels: {application: spilo, cluster-name: db}";
    let claim = format!(
        "{{metadata: {{name: pgdata-db-0, {labels}, annotations: {{pgwarden.dev/system-identifier: '7', pgwarden.dev/last-primary: db-0}}}},
          spec: {{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 5Gi}}}}}}}}"
    );
    lab.api
        .create(&format!("{CORE}/persistentvolumeclaims"), &yaml(&claim));
    let left_behind = format!(
        r#"metadata: {{name: db-config, {labels}, annotations: {{initialize: '7', history: '[[1,1,"","","db-1"]]'}}}}"#
    );
    lab.api
        .create(&format!("{CORE}/configmaps"), &yaml(&left_behind));
    lab.pretend_cluster(Release::One, "watches-have-caught-up", "");

    lab.api
        .create(CLUSTERS, &in_managed_mode(manifest("db", "")));
    eventually(
        || lab.api.get(&format!("{STATEFUL_SETS}/db")),
        Value::is_object,
    );
    assert_eq!(
        lab.api.get(&format!("{CORE}/configmaps/db-leader"))["metadata"]["annotations"]["leader"],
        "db-1"
    );
}
