//! The three ways to install give the same objects, which a real API server takes.

use super::*;

/// The objects in YAML text, in a fixed order.
fn objects(text: &str) -> Vec<Value> {
    let mut objects: Vec<Value> = text
        .split("\n---")
        .map(yaml)
        .filter(Value::is_object)
        .collect();
    objects.sort_by_key(|object| {
        (
            crate::support::text(&object["kind"]),
            object["metadata"]["name"].to_string(),
        )
    });
    objects
}

fn render_chart(plane: &ControlPlane, flags: &str) -> String {
    let arguments = format!("template pgwarden CHART --kube-version 1.30.0 {flags}");
    run(&mut plane.helm(&arguments), "").ok()
}

#[test]
fn kustomize_the_chart_and_install_give_the_same_objects() {
    let plane = ControlPlane::start();
    plane.add_operator_crd(Release::Two);
    let command = format!("kustomize {}", in_repository("manifests").display());
    let mut kustomized = objects(&plane.kubectl(&command).ok());
    assert_eq!(
        objects(&plane.pgwarden("install --dry-run").ok()),
        kustomized
    );
    kustomized.retain(|object| object["kind"] != "Namespace");
    let rendered = render_chart(&plane, "--include-crds --no-hooks");
    assert_eq!(objects(&rendered), kustomized, "run scripts/generate");
}

#[test]
fn the_chart_and_install_agree_on_validate_only() {
    let plane = ControlPlane::start();
    let cautious = render_chart(&plane, "--no-hooks --set validateOnly=true");
    let mut installed = objects(&plane.pgwarden("install --dry-run --validate-only").ok());
    installed.retain(|object| object["kind"] != "Namespace");
    assert_eq!(objects(&cautious), installed, "run scripts/generate");
}

#[test]
fn a_second_install_keeps_the_image_and_the_selector_and_never_goes_back_to_validate_only() {
    let plane = ControlPlane::start();
    plane
        .pgwarden("install --validate-only --image example.com/pgwarden:1 --namespace-selector a=b")
        .ok();
    plane.pgwarden("install").ok();
    assert_contains(
        &plane.kubectl("get deployment -n pgwarden -o wide").ok(),
        "example.com/pgwarden:1",
    );
    assert_eq!(
        plane.api.get(VALIDATING)["webhooks"][0]["namespaceSelector"]["matchExpressions"][0]["key"],
        "a"
    );
    assert_contains(
        &plane.pgwarden("install --validate-only").failed(),
        "run pgwarden uninstall first",
    );
}

#[test]
fn the_manifests_meet_the_restricted_level_and_leave_the_operators_crd_alone() {
    let plane = ControlPlane::start();
    plane.add_operator_crd(Release::Two);
    let (crd, manifests) = (plane.api.get(CRD), in_repository("manifests"));
    plane.pgwarden("install --validate-only").ok();
    plane.pgwarden("install").ok();
    // The namespace warns of anything beyond the restricted Pod Security level.
    let outcome = plane.kubectl(&format!(
        "apply --server-side --force-conflicts -k {}",
        manifests.display()
    ));
    assert_eq!((outcome.code, &*outcome.stderr), (Some(0), ""));
    assert_eq!(plane.api.get(CRD), crd);
}

#[test]
fn the_api_server_takes_the_chart_with_every_option_changed() {
    let plane = ControlPlane::start();
    plane.kubectl("create namespace pgwarden").ok();
    let options = [
        "port=10250",
        "hostNetwork=true",
        "networkPolicy=true",
        "bindings=false",
        "managedMode=false",
        "certManagerCertificate=a",
        "listenAddress=0.0.0.0",
        "conversion=false",
        "imagePullSecrets[0].name=b",
        "namespaceSelector.matchLabels.a=b",
    ];
    let variant = render_chart(&plane, &format!("--set {}", options.join(",")));
    let apply = "apply --dry-run=server --server-side --force-conflicts -f -";
    run(&mut plane.command("kubectl", apply), &variant).ok();
    assert!(variant.contains("--listen=0.0.0.0:10250") && !variant.contains("[secrets]"));
    for (flags, key) in [
        ("--set lookups=null", "lookups"),
        ("--set-string conversion=false", "conversion"),
    ] {
        let outcome = run(
            &mut plane.helm(&format!("template pgwarden CHART {flags}")),
            "",
        );
        assert_contains(
            &outcome.failed(),
            &format!("the value {key} must be true or false"),
        );
    }
}

#[test]
fn the_chart_can_add_a_service_monitor_and_alerts() {
    let plane = ControlPlane::start();
    let monitored = render_chart(&plane, "--set serviceMonitor=true,prometheusRule=true");
    assert_eq!(
        objects(&monitored)
            .iter()
            .filter(|object| object["apiVersion"] == "monitoring.coreos.com/v1")
            .count(),
        2
    );
}

#[test]
fn the_chart_and_install_agree_without_conversion() {
    let plane = ControlPlane::start();
    let rendered = render_chart(&plane, "--include-crds --no-hooks --set conversion=false");
    assert_contains(&rendered, "/mutate/crd/no-conversion");
    let mut installed = objects(&plane.pgwarden("install --dry-run --no-conversion").ok());
    installed.retain(|object| object["kind"] != "Namespace");
    assert_eq!(objects(&rendered), installed);
}

#[test]
fn both_pods_of_the_chart_take_the_placement_and_marks_and_fix_no_user() {
    let plane = ControlPlane::start();
    plane.kubectl("create namespace pgwarden").ok();
    let values = yaml(
        "{nodeSelector: {pool: system}, tolerations: [{operator: Exists}], priorityClassName: \
         high,
          affinity: {podAntiAffinity: {}}, podLabels: {tier: 1}, podAnnotations: {mesh: false}}",
    );
    let file = plane.path().join("values.json");
    std::fs::write(&file, values.to_string()).unwrap();
    let rendered = render_chart(&plane, &format!("--values {}", file.display()));
    let apply = "apply --dry-run=server --server-side -f -";
    run(&mut plane.command("kubectl", apply), &rendered).ok();
    let mut pods = objects(&rendered);
    pods.retain(|object| object["spec"]["template"].is_object());
    assert_eq!(pods.len(), 2);
    for pod in pods.iter().map(|object| &object["spec"]["template"]) {
        for key in [
            "nodeSelector",
            "tolerations",
            "priorityClassName",
            "affinity",
        ] {
            assert_eq!(pod["spec"][key], values[key]);
        }
        assert_eq!(pod["metadata"]["labels"]["tier"], "1");
        assert_eq!(pod["metadata"]["annotations"]["mesh"], "false");
    }
    assert!(!rendered.contains("runAsUser") && !rendered.contains("runAsGroup"));
}

#[test]
fn every_way_to_install_lets_a_service_binding_controller_read_bindings() {
    let lab = Lab::start(None, "");
    let path = "/apis/rbac.authorization.k8s.io/v1/clusterroles/postgresqlbindings.pgwarden.dev";
    let at_url = vec![lab.api.get(path)];
    for mut objects in [at_url, objects(&render_chart(&lab, ""))] {
        objects.retain(|role| role["metadata"]["labels"]["servicebinding.io/controller"] == "true");
        let rules: Vec<&Value> = objects.iter().map(|role| &role["rules"]).collect();
        let rule = "[{apiGroups: [pgwarden.dev], resources: [postgresqlbindings], verbs: [get, \
                    list, watch]}]";
        assert_eq!(rules, [&yaml(rule)]);
    }
}

#[test]
fn lookups_add_no_right_to_secrets_and_one_value_takes_them_away() {
    let plane = ControlPlane::start();
    let rendered = |flags: &str| objects(&render_chart(&plane, &format!("--no-hooks {flags}")));
    let of_kind = |objects: &[Value], kind: &str| {
        json!(
            objects
                .iter()
                .filter(|it| it["kind"] == kind)
                .collect::<Vec<_>>()
        )
        .to_string()
    };
    for flags in [
        "--set validateOnly=true",
        "--set bindings=false,managedMode=false",
    ] {
        let rights = of_kind(&rendered(flags), "ClusterRole");
        assert!(
            rights.contains("storageclasses") && !rights.contains("secrets"),
            "{rights}"
        );
    }
    let without = rendered("--set lookups=false");
    assert!(!json!(without).to_string().contains("pgwarden-lookups"));
    assert_contains(&of_kind(&without, "Deployment"), "--no-lookups");
    let hooks = of_kind(&without, "ValidatingWebhookConfiguration");
    assert!(
        hooks.contains("protected-namespaces") && !hooks.contains("Ignore"),
        "{hooks}"
    );

    let mut by_chart = rendered(
        "--include-crds --set \
         operatorNamespaces={a,b},namespaceSelector.matchExpressions[0].key=on,namespaceSelector.\
         matchExpressions[0].operator=In,namespaceSelector.matchExpressions[0].values={it}",
    );
    let flags = "install --dry-run --operator-namespace a,b --namespace-selector on=it";
    let mut by_install = objects(&plane.pgwarden(flags).ok());
    by_install.retain(|object| object["kind"] != "Namespace");
    for objects in [&mut by_chart, &mut by_install] {
        objects.sort_by_key(Value::to_string);
    }
    assert_eq!(by_chart, by_install);
    assert_contains(&of_kind(&by_chart, "Deployment"), "--operator-namespace=b");
    assert_contains(
        &of_kind(&by_chart, "ValidatingWebhookConfiguration"),
        r#""values":["it"]},{"key":"pgwarden.dev/protect""#,
    );
}
