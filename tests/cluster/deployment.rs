//! pgwarden as the manifests and the chart set it up. No image can run here, so the tests start the
//! replicas.

use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::control_plane::ControlPlane;
use crate::support::lab::*;
use crate::support::operator::*;
use crate::support::process::{Process, free_port, run};
use crate::support::server::{Server, plain_http};
use crate::support::*;

const SECRET: &str = "/api/v1/namespaces/pgwarden/secrets/pgwarden-tls";
const SHARED_CERTIFICATE: &str = "--cert-secret pgwarden-tls --cert-host pgwarden.pgwarden.svc --cert-overlap 3s --shutdown-delay 2s";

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

fn helm(plane: &ControlPlane, arguments: &str) -> std::process::Command {
    plane.command(
        "helm",
        &format!("{arguments} --namespace pgwarden")
            .replace("CHART", in_repository("manifests/chart").to_str().unwrap()),
    )
}

#[test]
fn kustomize_the_chart_and_install_give_the_same_objects_and_leave_the_operators_crd_alone() {
    let plane = ControlPlane::start();
    plane.add_operator_crd(Release::Two);
    let (crd, manifests) = (plane.api.get(CRD), in_repository("manifests"));
    let mut kustomized = objects(
        &plane
            .kubectl(&format!("kustomize {}", manifests.display()))
            .ok(),
    );
    assert_eq!(
        objects(&plane.pgwarden("install --dry-run").ok()),
        kustomized
    );
    kustomized.retain(|object| object["kind"] != "Namespace");
    assert_eq!(
        objects(
            &run(
                &mut helm(
                    &plane,
                    "template pgwarden CHART --include-crds --no-hooks --kube-version 1.30.0"
                ),
                ""
            )
            .ok()
        ),
        kustomized,
        "run scripts/generate"
    );

    let cautious = run(
        &mut helm(
            &plane,
            "template pgwarden CHART --no-hooks --kube-version 1.30.0 --set validateOnly=true",
        ),
        "",
    )
    .ok();
    let mut installed = objects(&plane.pgwarden("install --dry-run --validate-only").ok());
    installed.retain(|object| object["kind"] != "Namespace");
    assert_eq!(objects(&cautious), installed, "run scripts/generate");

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
    // The namespace warns of anything beyond the restricted Pod Security level.
    let outcome = plane.kubectl(&format!(
        "apply --server-side --force-conflicts -k {}",
        manifests.display()
    ));
    assert_eq!((outcome.code, &*outcome.stderr), (Some(0), ""));
    assert_eq!(plane.api.get(CRD), crd);

    plane.kubectl("delete deployment -n pgwarden pgwarden").ok();
    let options = "port=10250,hostNetwork=true,networkPolicy=true,bindings=false,managedMode=false,certManagerCertificate=a,listenAddress=[::],imagePullSecrets[0].name=b,namespaceSelector.matchLabels.a=b";
    let variant = run(
        &mut helm(
            &plane,
            &format!("template pgwarden CHART --kube-version 1.30.0 --set {options}"),
        ),
        "",
    )
    .ok();
    run(
        &mut plane.command(
            "kubectl",
            "apply --dry-run=server --server-side --force-conflicts -f -",
        ),
        &variant,
    )
    .ok();
    assert!(variant.contains("--listen=[::]:10250") && !variant.contains("[secrets]"));
    let monitored = run(
        &mut helm(
            &plane,
            "template pgwarden CHART --kube-version 1.30.0 --set serviceMonitor=true,prometheusRule=true",
        ),
        "",
    )
    .ok();
    assert_eq!(
        objects(&monitored)
            .iter()
            .filter(|object| object["apiVersion"] == "monitoring.coreos.com/v1")
            .count(),
        2
    );
}

/// Stands in for kube-proxy: each new connection goes to a replica that is ready.
struct Balancer {
    port: u16,
    /// The HTTPS and the plain port of each replica.
    replicas: Arc<Mutex<Vec<(u16, u16)>>>,
}

impl Balancer {
    fn start() -> Self {
        let balancer = Self {
            port: free_port(),
            replicas: Arc::default(),
        };
        let (listener, replicas) = (
            TcpListener::bind(("127.0.0.1", balancer.port)).unwrap(),
            Arc::clone(&balancer.replicas),
        );
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let mut replicas = replicas.lock().unwrap();
                replicas.reverse();
                let ready = replicas.iter().find(|(_, plain)| {
                    plain_http(("127.0.0.1", *plain), "GET /readyz", "").0 == 200
                });
                let Some(server) =
                    ready.and_then(|(port, _)| TcpStream::connect(("127.0.0.1", *port)).ok())
                else {
                    continue;
                };
                for (mut from, mut to) in [
                    (client.try_clone().unwrap(), server.try_clone().unwrap()),
                    (server, client),
                ] {
                    std::thread::spawn(move || {
                        let _ = (
                            to.set_nodelay(true),
                            std::io::copy(&mut from, &mut to),
                            to.shutdown(Shutdown::Write),
                        );
                    });
                }
            }
        });
        balancer
    }

    /// Two that start at once, with no Secret yet.
    fn start_replicas(&self, plane: &ControlPlane, flags: &str) -> [Server; 2] {
        let mut replicas = [(); 2].map(|()| plane.server(&format!("{SHARED_CERTIFICATE} {flags}")));
        replicas.iter_mut().for_each(Server::spawn);
        replicas.iter_mut().for_each(Server::await_ready);
        self.replicas.lock().unwrap().extend(
            replicas
                .iter()
                .map(|replica| (replica.port, replica.http_port)),
        );
        replicas
    }

    /// Points the installed Service reference here.
    fn take_over_service(&self, plane: &ControlPlane) {
        plane
            .api
            .delete("/api/v1/namespaces/pgwarden/services/pgwarden");
        plane.api.create(
            "/api/v1/namespaces/pgwarden/services",
            &yaml(
                "{metadata: {name: pgwarden}, spec: {type: ExternalName, externalName: localhost}}",
            ),
        );
        for path in [VALIDATING, MUTATING] {
            let patch = [0, 1].map(|hook| json!({"op": "replace", "path": format!("/webhooks/{hook}/clientConfig/service/port"), "value": self.port}));
            plane.api.call("PATCH", path, &json!(patch)).unwrap();
        }
    }
}

fn await_healthy(plane: &ControlPlane) {
    eventually(
        || plane.pgwarden("doctor"),
        |outcome| outcome.code == Some(0),
    );
}

fn bundles(plane: &ControlPlane) -> [Value; 3] {
    [
        (VALIDATING, "/webhooks/1"),
        (MUTATING, "/webhooks/1"),
        (CRD, "/spec/conversion/webhook"),
    ]
    .map(|(path, holder)| {
        plane
            .api
            .get(path)
            .pointer(&format!("{holder}/clientConfig/caBundle"))
            .cloned()
            .unwrap_or_default()
    })
}

/// Applies and v2 reads go on throughout a rotation of the CA and a rolling restart, and none may
/// fail.
fn no_request_fails(plane: &ControlPlane, replicas: &mut [Server; 2]) {
    eventually(
        || {
            plane
                .api
                .call("POST", CLUSTERS, &manifest("db", ""))
                .and_then(|_| plane.api.call("GET", &v2("db"), &Value::Null))
        },
        Result::is_ok,
    )
    .unwrap();
    let (is_done, count) = (AtomicBool::new(false), AtomicUsize::new(0));
    let failures: Vec<String> = std::thread::scope(|scope| {
        let stream = scope.spawn(|| {
            let rounds = (0..20_000)
                .take_while(|_| !is_done.load(Ordering::Relaxed))
                .inspect(|_| std::thread::sleep(std::time::Duration::from_millis(10)));
            let calls = rounds.flat_map(|round| {
                [
                    plane.api.call(
                        "PATCH",
                        &v2("db"),
                        &json!({"spec": {"teamId": format!("t{round}")}}),
                    ),
                    plane.api.call("GET", &v2("db"), &Value::Null),
                ]
            });
            calls
                .inspect(|_| _ = count.fetch_add(1, Ordering::Relaxed))
                .filter_map(|outcome| Some(outcome.err()?.message))
                .collect()
        });
        let before = plane.api.get(SECRET)["data"].take();
        plane.api.patch(SECRET, "data: {ca.key: null}");
        let is_rotated = |data: &Value| {
            data["tls.crt"] != before["tls.crt"]
                && text(&data["ca.crt"]).len() < text(&before["ca.crt"]).len() + 100
        };
        let after = eventually(|| plane.api.get(SECRET)["data"].take(), is_rotated);
        assert_ne!(after["ca.crt"], before["ca.crt"]);
        becomes(|| bundles(plane), [(); 3].map(|()| after["ca.crt"].clone()));
        for replica in replicas.iter_mut() {
            assert_eq!(replica.terminate(), Some(0));
            replica.start();
        }
        is_done.store(true, Ordering::Relaxed);
        stream.join().unwrap()
    });
    println!("{} requests", count.load(Ordering::Relaxed));
    assert!(count.into_inner() > 100);
    assert_eq!(failures, [""; 0]);
}

#[test]
fn through_a_service_no_request_fails_and_everything_recovers() {
    let mut plane = ControlPlane::start();
    plane
        .kubectl(&format!(
            "apply -k {}",
            in_repository("manifests").display()
        ))
        .ok();
    let balancer = Balancer::start();
    balancer.take_over_service(&plane);
    let mut replicas = balancer.start_replicas(&plane, "");
    await_healthy(&plane);
    no_request_fails(&plane, &mut replicas);

    // A GitOps tool blanks a bundle, and someone deletes the Secret.
    let (data, good) = (plane.api.get(SECRET)["data"].take(), bundles(&plane));
    plane
        .api
        .call(
            "PATCH",
            VALIDATING,
            &json!([{"op": "remove", "path": "/webhooks/1/clientConfig/caBundle"}]),
        )
        .unwrap();
    plane.api.delete(SECRET);
    becomes(
        || (plane.api.get(SECRET)["data"].clone(), bundles(&plane)),
        (data, good),
    );

    plane.kill();
    becomes(|| replicas.iter().any(Server::is_leader), false);
    plane.boot();
    await_healthy(&plane);
    eventually(
        || Operator::new(&plane.api, Release::Two, "db").try_write("Running"),
        Result::is_ok,
    )
    .unwrap();
    becomes(
        || state(&plane.api.get(&v2("db")), "Ready"),
        "False InstancesMissing",
    );
}

#[test]
fn through_a_url_no_request_fails() {
    let plane = ControlPlane::start();
    let balancer = Balancer::start();
    let mut replicas = balancer.start_replicas(&plane, "");
    let authority = base64::Engine::decode(
        &base64::prelude::BASE64_STANDARD,
        text(&plane.api.get(SECRET)["data"]["ca.crt"]),
    )
    .unwrap();
    run(
        &mut plane.command(
            "pgwarden",
            &format!(
                "install --timeout 60s --url https://127.0.0.1:{} --ca-file -",
                balancer.port
            ),
        ),
        authority,
    )
    .ok();
    no_request_fails(&plane, &mut replicas);
}

#[test]
fn with_the_least_rights_it_works_doctor_names_each_fault_and_helm_uninstalls_safely() {
    let plane = ControlPlane::start();
    plane.add_operator_crd(Release::One);
    let original = plane.api.get(CRD)["spec"].take();
    assert_contains(
        &plane.pgwarden("doctor").stdout,
        "FAIL  registrations: there is no ValidatingWebhookConfiguration pgwarden\n      remedy: run pgwarden install",
    );
    run(
        &mut helm(
            &plane,
            "install pgwarden CHART --create-namespace --set bindings=false,managedMode=false",
        ),
        "",
    )
    .ok();
    let balancer = Balancer::start();
    balancer.take_over_service(&plane);
    let before = plane.pgwarden("doctor").stdout;
    for fault in [
        "FAIL  bundles: a caBundle is missing",
        "FAIL  dry-run refusal",
        "FAIL  CRD: it is not extended",
        "FAIL  reconciler",
        "ok    RBAC",
    ] {
        assert_contains(&before, fault);
    }

    let hooks = [VALIDATING, MUTATING].map(|path| {
        (
            path,
            merged(plane.api.get(path), "metadata: {resourceVersion: null}"),
        )
    });
    for (path, _) in &hooks {
        assert_contains(&plane.pgwarden("install").failed(), "use helm upgrade");
        plane.api.delete(path);
    }
    assert_contains(&plane.pgwarden("install").failed(), "use helm upgrade");
    for (path, hook) in &hooks {
        plane.api.create(path.rsplit_once('/').unwrap().0, hook);
    }

    let stranger = plane.server("--namespace default").started();
    eventually(
        || stranger.log(),
        |log| log.contains("so this server does not reconcile"),
    );
    assert_contains(
        &stranger.plain_get("/metrics").1,
        "pgwarden_reconciler_enabled 0",
    );
    drop(stranger);

    let [server, _second] = balancer.start_replicas(&plane, "--no-bindings --no-managed-mode");
    await_healthy(&plane);
    let lab = Lab {
        kubelet: None,
        server,
        plane,
    };
    lab.pretend_cluster(Release::One, "db", "service: {type: ClusterIP}");
    assert!(!lab.server.log().contains("forbidden"));

    lab.kubectl("create deployment operator --image ghcr.io/zalando/postgres-operator")
        .ok();
    lab.kubectl("set env deployment/operator CONFIG_MAP_NAME=operator")
        .ok();
    lab.kubectl("delete rolebinding -n pgwarden pgwarden").ok();
    let after = eventually(
        || lab.pgwarden("doctor").stdout,
        |output| output.contains("FAIL  RBAC"),
    );
    assert_contains(&after, "may not get leases");
    assert_contains(
        &after,
        "warn  operator: by the ConfigMap default/operator, it overwrites the CRD at every start\n      remedy: set enable_crd_registration: false",
    );

    // The Job's own command runs under the Job's own account, and then the test reports it
    // finished.
    let mut uninstalling = Process::start(
        &mut helm(&lab, "uninstall pgwarden"),
        lab.path().join("helm.log"),
    );
    let job_path = "/apis/batch/v1/namespaces/pgwarden/jobs/pgwarden-uninstall";
    let pod =
        eventually(|| lab.api.get(job_path), Value::is_object)["spec"]["template"]["spec"].take();
    std::fs::write(
        lab.path().join("job.kubeconfig"),
        lab.api
            .service_account_kubeconfig("pgwarden", &text(&pod["serviceAccountName"]))
            .unwrap(),
    )
    .unwrap();
    run(
        lab.command("pgwarden", &text(&pod["containers"][0]["args"][0]))
            .env("KUBECONFIG", lab.path().join("job.kubeconfig")),
        "",
    )
    .ok();
    // Newer API servers demand the second condition, and older ones refuse it.
    let finish = |conditions: &str| {
        let status = format!(
            "status: {{succeeded: 1, startTime: '2026-01-01T00:00:00Z', completionTime: '2026-01-01T00:00:01Z', conditions: [{conditions}]}}"
        );
        lab.api
            .call("PATCH", &format!("{job_path}/status"), &yaml(&status))
    };
    finish("{type: Complete, status: 'True'}")
        .or_else(|_| {
            finish("{type: Complete, status: 'True'}, {type: SuccessCriteriaMet, status: 'True'}")
        })
        .unwrap();
    becomes(|| uninstalling.exit_code(), Some(Some(0)));
    assert_eq!(
        (
            lab.api.get(CRD)["spec"].take(),
            lab.stored("db")["status"].take()
        ),
        (original, json!({"PostgresClusterStatus": "Running"}))
    );
}
