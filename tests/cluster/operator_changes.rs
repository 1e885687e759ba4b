//! Changes to the operator's own objects, at admission and in `plan --live`.

use serde_json::Value;

use crate::operator_settings::restart_operator;
use crate::support::control_plane::ControlPlane;
use crate::support::lab::*;
use crate::support::operator::{CONFIG_MAPS, Release, grant_rights};
use crate::support::process::Outcome;
use crate::support::*;

const REGISTRATION: &str =
    "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/pgwarden";
const CONFIGURATION_CRD: &str = "{apiVersion: apiextensions.k8s.io/v1,
    kind: CustomResourceDefinition, metadata: {name: operatorconfigurations.acid.zalan.do},
    spec: {group: acid.zalan.do, scope: Namespaced,
      names: {kind: OperatorConfiguration, plural: operatorconfigurations},
      versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema:
        {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}";

fn deployment(release: &str, variable: &str) -> Value {
    yaml(&format!(
        "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: first, namespace: operator}},
          spec: {{selector: {{matchLabels: {{name: first}}}}, template: {{
            metadata: {{labels: {{name: first}}}},
            spec: {{containers: [{{name: a, image: 'postgres-operator:v{release}', env: [
              {{name: {variable}, value: settings}}, {{name: WATCHED_NAMESPACE, value: '*'}}
            ]}}]}}}}}}}}"
    ))
}

fn config_map(name: &str, data: &str) -> Value {
    yaml(&format!(
        "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}, namespace: operator}},
          data: {{{data}}}}}"
    ))
}

fn settings(data: &str) -> Value {
    let base = "docker_image: ours, pod_environment_configmap: variables";
    merged(config_map("settings", base), &format!("data: {{{data}}}"))
}

/// Replaces the Pods of a cluster.
fn run_pods(plane: &ControlPlane, cluster: &str, count: usize, variables: &str) {
    let labels = format!("application: spilo, cluster-name: {cluster}");
    plane.api.delete(&format!(
        "{CORE}/pods?labelSelector=cluster-name%3D{cluster}"
    ));
    for ordinal in 0..count {
        let pod = format!(
            "{{metadata: {{name: {cluster}-{ordinal}, labels: {{{labels}}}}},
              spec: {{containers: [{{name: postgres, image: ours, env: [{variables}]}}]}}}}"
        );
        plane.api.create(&format!("{CORE}/pods"), &yaml(&pod));
    }
}

fn await_hook(lab: &Lab, name: &str) {
    eventually(
        || lab.api.get(REGISTRATION).to_string(),
        |it| it.contains(name),
    );
    // The API server takes a moment to notice a new registration.
    let trial = config_map("variables", "TRIAL: a");
    eventually(
        || lab.kubectl_with("apply --dry-run=server", &trial).stderr,
        |it| it.contains("clusters"),
    );
}

/// The operator 1.15.1 on Endpoints, with the clusters `pair`, `single` and `own`.
fn lab_with(configuration: &Value, variable: &str, flags: &str) -> Lab {
    let plane = ControlPlane::start();
    plane.put(&format!(
        "{{kind: Namespace, metadata: {{name: operator}}}}, {CONFIGURATION_CRD}"
    ));
    plane
        .kubectl("wait --for condition=Established crd --all")
        .ok();
    for object in [
        configuration,
        &config_map("variables", "A: a"),
        &deployment("1.15.1", variable),
    ] {
        plane.kubectl_with("apply", object).ok();
    }
    restart_operator(&plane);
    grant_rights(&plane);
    let lab = Lab::on(
        plane,
        Some(Release::One),
        &format!("--operator-namespace operator {flags}"),
    );
    for (name, count, change) in [
        ("pair", 2, ""),
        ("single", 1, ""),
        ("own", 2, "dockerImage: own"),
    ] {
        let cluster = manifest(name, &format!("numberOfInstances: {count}, {change}"));
        lab.api.create(CLUSTERS, &cluster);
        run_pods(&lab, name, count, "");
    }
    lab.install();
    await_hook(&lab, "ConfigMap/operator/variables");
    lab
}

fn lab() -> Lab {
    lab_with(&settings(""), "CONFIG_MAP_NAME", "")
}

fn trial(lab: &Lab, object: &Value) -> Outcome {
    lab.kubectl_with("apply --dry-run=server", object)
}

/// The warnings of a write that passes.
#[track_caller]
fn passes(outcome: Outcome) -> String {
    assert_eq!(outcome.code, Some(0), "{}", outcome.stderr);
    outcome.stderr
}

fn allowing(object: Value, rule: &str) -> Value {
    merged(
        object,
        &format!("metadata: {{annotations: {{pgwarden.dev/allow: {rule}}}}}"),
    )
}

#[test]
fn a_write_is_told_once_of_its_rolls_and_only_the_operators_own_objects_are_seen() {
    let mut lab = lab();
    assert_eq!(
        passes(trial(&lab, &settings("docker_image: next"))),
        "Warning: when the operator restarts, 2 clusters will roll, 1 of them with an outage; \
         pgwarden plan --live lists them\n"
    );
    assert_contains(
        &passes(trial(&lab, &config_map("variables", "A: b"))),
        "at the operator's next sync, 3 clusters will roll, 1 of them with an outage",
    );
    assert_eq!(passes(trial(&lab, &settings("workers: '9'"))), "");
    assert_contains(
        &passes(trial(&lab, &settings("worker: '9'"))),
        "[operator-key-unknown]",
    );
    let refusal = trial(&lab, &settings("set_memory_request_to_limit: 'true'")).failed();
    assert_contains(&refusal, "(Forbidden)");
    assert_contains(&refusal, "[operator-cannot-run]");

    let reviews = || {
        let (_, metrics) = lab.server.plain_get("/metrics");
        let lines = metrics
            .lines()
            .filter(|it| it.contains("/validate/operator"));
        String::from_iter(lines)
    };
    let before = reviews();
    assert!(!before.is_empty());
    let fatal = "workers: none";
    let look_alike = merged(settings(fatal), "metadata: {namespace: default}");
    let other = merged(deployment("2.0.1", "OTHER"), "metadata: {name: other}");
    for object in [config_map("other", fatal), look_alike, other] {
        assert_eq!(passes(trial(&lab, &object)), "");
    }
    assert_eq!(reviews(), before);

    let version = lab.api.get(REGISTRATION)["metadata"]["resourceVersion"].take();
    lab.server.restart_as(false);
    await_hook(&lab, "Deployment/operator/first");
    assert_eq!(
        lab.api.get(REGISTRATION)["metadata"]["resourceVersion"],
        version
    );
    lab.server.kill();
    passes(trial(&lab, &settings(fatal)));

    let role = "/apis/rbac.authorization.k8s.io/v1/clusterroles/pgwarden";
    let rules = lab.api.get(role)["rules"]
        .to_string()
        .replace("\"patch\"", "\"get\"");
    lab.api.patch(role, &format!("rules: {rules}"));
    lab.server.start();
    let mut hooks = lab.api.get(REGISTRATION)["webhooks"].take();
    hooks.as_array_mut().unwrap().pop();
    lab.api.patch(REGISTRATION, &format!("webhooks: {hooks}"));
    eventually(
        || lab.pgwarden("doctor").stdout,
        |it| it.contains("go unchecked"),
    );
}

#[test]
fn the_store_moves_only_by_the_safe_way_and_going_back_always_passes() {
    let lab = lab();
    let apply = |object: &Value| lab.kubectl_with("apply", object);
    let (upgrade, moved) = (
        deployment("2.0.1", "CONFIG_MAP_NAME"),
        "kubernetes_use_configmaps: 'true'",
    );
    for object in [
        &upgrade,
        &settings(moved),
        &settings(&format!("{moved}, max_instances: '1'")),
    ] {
        let refusal = apply(object).failed();
        assert_contains(&refusal, "2 clusters (default/own and default/pair)");
        assert_contains(&refusal, "[operator-moves-store]");
    }

    // It has got in, and the Pods are still on Endpoints.
    passes(apply(&allowing(settings(moved), "operator-moves-store")));
    passes(apply(&settings(moved)));
    assert_contains(&passes(apply(&upgrade)), "as it was so before");
    passes(apply(&settings("kubernetes_use_configmaps: 'false'")));

    // Helm's rollback takes the key away while the Deployment is still the new one.
    let of_chart = |data, release| {
        merged(
            settings(data),
            &format!("metadata: {{labels: {{helm.sh/chart: postgres-operator-{release}}}}}"),
        )
    };
    passes(apply(&of_chart(
        "kubernetes_use_configmaps: 'false'",
        "2.0.1",
    )));
    let by_helm = merged(
        of_chart("", "2.0.1"),
        "metadata: {annotations: {meta.helm.sh/release-name: a}}",
    );
    assert_contains(&trial(&lab, &by_helm).failed(), "undo it at once");
    passes(trial(&lab, &of_chart("", "1.15.1")));

    passes(apply(&settings(
        "kubernetes_use_configmaps: 'false', max_instances: '1'",
    )));
    let switch = settings(&format!("{moved}, max_instances: '1'"));
    apply(&switch).failed();
    ["pair", "own"]
        .iter()
        .for_each(|it| run_pods(&lab, it, 1, ""));
    assert_contains(
        &passes(apply(&switch)),
        "3 clusters will roll, 3 of them with an outage",
    );
    assert_contains(&apply(&settings(moved)).failed(), "[operator-moves-store]");
    ["pair", "own"]
        .iter()
        .for_each(|it| run_pods(&lab, it, 1, CONFIG_MAPS));
    passes(apply(&settings(moved)));
}

#[test]
fn labels_logins_and_claims_are_judged_by_what_exists() {
    let configuration = |kubernetes: &str| {
        yaml(&format!(
            "{{apiVersion: acid.zalan.do/v1, kind: OperatorConfiguration,
              metadata: {{name: settings, namespace: operator}},
              configuration: {{kubernetes: {{
                pod_environment_configmap: variables, {kubernetes}}}}}}}"
        ))
    };
    let lab = lab_with(
        &configuration(""),
        "POSTGRES_OPERATOR_CONFIGURATION_OBJECT",
        "",
    );
    let labelled = configuration("cluster_labels: {application: spilo, tier: db}");
    assert_contains(&trial(&lab, &labelled).failed(), "[operator-loses-pods]");
    lab.kubectl("label pods --all tier=db").ok();
    passes(trial(&lab, &labelled));

    let renamed = configuration("secret_name_template: '{cluster}-{username}'");
    for cluster in ["own", "pair", "single"] {
        assert_contains(
            &trial(&lab, &renamed).failed(),
            &format!("(default/{cluster}"),
        );
        for user in ["postgres", "standby"] {
            lab.put(&format!(
                "{{kind: Secret, metadata: {{name: {cluster}-{user}}}}}"
            ));
        }
    }
    passes(trial(&lab, &renamed));

    let deleting = configuration("persistent_volume_claim_retention_policy: {when_scaled: delete}");
    assert_eq!(passes(trial(&lab, &deleting)), "");
    lab.api.patch(&v1("single"), "spec: {numberOfInstances: 0}");
    assert_contains(
        &trial(&lab, &deleting).failed(),
        "1 cluster (default/single) would be stopped",
    );

    let upgrade = deployment("2.0.1", "POSTGRES_OPERATOR_CONFIGURATION_OBJECT");
    assert_contains(
        &passes(trial(&lab, &upgrade)),
        "as Helm applies the OperatorConfiguration",
    );

    // A configuration that is made anew has no old object to go by.
    lab.kubectl("-n operator delete operatorconfiguration settings")
        .ok();
    let moved = merged(
        configuration(""),
        "configuration: {kubernetes_use_configmaps: true}",
    );
    assert_contains(&trial(&lab, &moved).failed(), "[operator-moves-store]");
    passes(trial(&lab, &configuration("")));
}

#[test]
fn the_counts_go_by_what_the_operator_runs_with_and_say_what_was_not_seen() {
    let lab = lab();
    assert!(!lab.pgwarden("doctor").stdout.contains("go unchecked"));
    lab.kubectl_with("apply", &settings("docker_image: next"))
        .ok();
    let restart = merged(
        deployment("1.15.1", "CONFIG_MAP_NAME"),
        "spec: {template: {metadata: {annotations: {a: b}}}}",
    );
    eventually(
        || passes(trial(&lab, &restart)),
        |it| it.contains("2 clusters will roll"),
    );
    assert_eq!(passes(trial(&lab, &settings(""))), "");

    let role = "/apis/rbac.authorization.k8s.io/v1/clusterroles";
    let forbid = |resource: &str| {
        for name in ["pgwarden", "pgwarden-lookups"] {
            let rules = lab.api.get(&format!("{role}/{name}"))["rules"].to_string();
            let rules = rules.replace(&format!("\"{resource}\""), "\"other\"");
            lab.api
                .patch(&format!("{role}/{name}"), &format!("rules: {rules}"));
        }
    };
    let moved = settings("kubernetes_use_configmaps: 'true'");
    for (resource, note) in [
        ("pods", "the Pods of 2 clusters"),
        ("postgresqls", "not checked: the clusters"),
    ] {
        forbid(resource);
        let outcome = eventually(|| trial(&lab, &moved), |it| it.stderr.contains(note));
        passes(outcome);
    }
}

#[test]
fn every_one_of_many_clusters_is_counted_as_rolling_or_as_not_looked_at() {
    const MORE: usize = 300;
    let mut lab = lab_with(&settings(""), "CONFIG_MAP_NAME", "--no-reconciler");
    for number in 0..MORE {
        lab.api
            .create(CLUSTERS, &manifest(&format!("db{number}"), ""));
    }
    let warnings = passes(trial(
        &lab,
        &settings("docker_image: next, default_cpu_request: 7m"),
    ));
    let count = |after: &str| {
        let rest = warnings.split_once(after).map_or("0", |it| it.1);
        rest.split(' ').next().unwrap().parse::<usize>().unwrap()
    };
    assert_eq!(
        count("restarts, ") + count("did not look at "),
        MORE + 3,
        "{warnings}"
    );
    assert!(lab.server.process().peak_memory() < 150);
}

#[test]
fn plan_live_reaches_every_cluster_and_gives_the_checklist_with_no_files() {
    let lab = lab();
    std::fs::write(
        lab.path().join("new.json"),
        settings("docker_image: next").to_string(),
    )
    .unwrap();
    std::fs::write(
        lab.path().join("same.json"),
        config_map("variables", "A: a").to_string(),
    )
    .unwrap();
    let plan = |arguments: &str| {
        let mut command = lab.command("pgwarden", &format!("plan --live {arguments}"));
        process::run(command.current_dir(lab.path()), "")
    };
    let plans: Vec<Value> = serde_json::from_str(&plan("new.json same.json -o json").ok()).unwrap();
    let line = |it: &Value| {
        format!(
            "{} {} {}",
            text(&it["name"]),
            text(&it["effect"]),
            text(&it["changes"][0]["path"])
        )
    };
    assert_eq!(
        Vec::from_iter(plans.iter().map(line)),
        [
            "settings roll operator.docker_image",
            "own none ",
            "pair roll operator.docker_image",
            "single roll operator.docker_image"
        ]
    );
    assert_eq!(plan("new.json --fail-on roll").code, Some(1));
    assert_contains(&plan("same.json").ok(), "Plan: 0 unchanged");

    lab.api.patch(&v1("pair"), "spec: {useLoadBalancer: true}");
    lab.api
        .create(CLUSTERS, &manifest("aged", "postgresql: {version: '13'}"));
    let upgrade = plan("--operator-release 2.0.1");
    assert_eq!(upgrade.code, Some(1), "{upgrade:?}");
    let words = Vec::from_iter(upgrade.stdout.split_whitespace()).join(" ");
    let mut rest = &*words;
    for part in [
        "~ operator.release: 1.15.1 -> 2.0.1",
        "[operator-moves-store]",
        "when the operator restarts: 4 clusters will roll",
        "Rename spec.useLoadBalancer to enableMasterLoadBalancer in 1 cluster (default/pair)",
        "Upgrade PostgreSQL to 14 or later in 1 cluster (default/aged)",
        "support SCRAM",
        "Spell out kubernetes_use_configmaps: false",
        "Upgrade the operator to 2.0.1",
        "set max_instances: 1",
        "Set kubernetes_use_configmaps: true",
    ] {
        rest = rest
            .split_once(part)
            .unwrap_or_else(|| panic!("{part} in {}", upgrade.stdout))
            .1;
    }
}

#[test]
fn a_change_that_has_reached_some_clusters_can_be_taken_back_and_a_made_up_pod_excuses_none() {
    let lab = lab();
    let moved = settings("kubernetes_use_configmaps: 'true'");
    // A Pod's age is told to the second.
    std::thread::sleep(std::time::Duration::from_millis(1100));
    run_pods(&lab, "own", 2, CONFIG_MAPS);
    assert_contains(&trial(&lab, &moved).failed(), "1 cluster (default/pair)");

    passes(lab.kubectl_with("apply", &allowing(moved, "operator-moves-store")));
    assert_contains(
        &passes(trial(&lab, &settings(""))),
        "1 cluster (default/own)",
    );
    let unfilled = trial(&lab, &settings("enable_shm_volume: '${SHM}'"));
    assert_contains(&unfilled.failed(), "[operator-value-invalid]");
}
