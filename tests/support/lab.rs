//! A control plane with pgwarden in it: what most tests start from.

use std::path::PathBuf;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::control_plane::ControlPlane;
use super::kubelet::Kubelet;
use super::operator::Release;
use super::process::{isolated, previous_release, run, tool};
use super::proxy::Proxy;
use super::server::{Server, plain_http};
use super::{becomes, eventually, manifest, state, stays, text, yaml};

pub const CLUSTERS: &str = "/apis/acid.zalan.do/v1/namespaces/default/postgresqls";
pub const CRD: &str =
    "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/postgresqls.acid.zalan.do";
pub const BINDINGS: &str = "/apis/pgwarden.dev/v1/namespaces/default/postgresqlbindings";
pub const CORE: &str = "/api/v1/namespaces/default";
pub const STATEFUL_SETS: &str = "/apis/apps/v1/namespaces/default/statefulsets";
pub const MUTATING: &str =
    "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/pgwarden";
pub const VALIDATING: &str =
    "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/pgwarden";
pub const LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/pgwarden/leases/pgwarden";
pub const POLICIES: &str = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies";
pub const POLICY_BINDINGS: &str =
    "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings";

pub fn v1(name: &str) -> String {
    format!("{CLUSTERS}/{name}")
}

pub fn v2beta1(name: &str) -> String {
    v1(name).replace("/v1/", "/v2beta1/")
}

pub struct Lab {
    pub kubelet: Option<Kubelet>,
    pub server: Server,
    pub plane: ControlPlane,
}

impl std::ops::Deref for Lab {
    type Target = ControlPlane;

    fn deref(&self) -> &ControlPlane {
        &self.plane
    }
}

impl ControlPlane {
    pub fn add_operator_crd(&self, release: Release) {
        self.api
            .create(CRD.rsplit_once('/').unwrap().0, &release.crd());
        // It is served a moment before this last write to it, and tests compare it from here on.
        becomes(
            || state(&self.api.get(CRD), "Established"),
            "True InitialNamesAccepted",
        );
        eventually(
            || {
                self.api.call(
                    "POST",
                    &format!("{CLUSTERS}?dryRun=All"),
                    &manifest("probe", ""),
                )
            },
            Result::is_ok,
        )
        .unwrap();
    }

    /// A kubeconfig for pgwarden's own service account, with the very roles that the manifests give
    /// it.
    pub fn server_kubeconfig(&self) -> PathBuf {
        let path = self.path().join("pgwarden.kubeconfig");
        if !path.exists() {
            if self.api.get("/api/v1/namespaces/pgwarden").is_null() {
                let shipped =
                    std::fs::read_to_string(super::in_repository("manifests/pgwarden.yaml"))
                        .unwrap();
                let is_about_rights = |object: &Value| {
                    object["kind"] == "ServiceAccount" || text(&object["kind"]).contains("Role")
                };
                let objects: Vec<Value> = shipped
                    .split("\n---")
                    .map(yaml)
                    .filter(is_about_rights)
                    .collect();
                self.api
                    .create("/api/v1/namespaces", &yaml("metadata: {name: pgwarden}"));
                self.kubectl_with(
                    "create",
                    &json!({"apiVersion": "v1", "kind": "List", "items": objects}),
                )
                .ok();
            }
            std::fs::write(
                &path,
                self.api
                    .service_account_kubeconfig("pgwarden", "pgwarden")
                    .unwrap(),
            )
            .unwrap();
        }
        path
    }

    /// Applies objects, given as the inside of a YAML list. One of the core group needs no
    /// `apiVersion`.
    #[track_caller]
    pub fn put(&self, objects: &str) {
        let mut items = yaml(&format!("[{objects}]"));
        for item in items.as_array_mut().unwrap() {
            item.as_object_mut()
                .unwrap()
                .entry("apiVersion")
                .or_insert("v1".into());
        }
        self.kubectl_with(
            "apply",
            &json!({"apiVersion": "v1", "kind": "List", "items": items}),
        )
        .ok();
    }

    /// `RULE PATH` for each finding on a dry run of `object`, after `refused` if that is.
    pub fn findings(&self, object: &Value) -> Vec<String> {
        let outcome = self.kubectl_with("apply --dry-run=server", object);
        let finding = |line: &str| {
            let (text, rule) = line.strip_suffix(']')?.rsplit_once(" [")?;
            let path = text
                .split([' ', '*'])
                .find(|word| word.starts_with("spec") || word.starts_with("metadata"))?;
            Some(format!("{rule} {}", path.trim_end_matches(':')))
        };
        let refused = (outcome.code != Some(0)).then(|| "refused".to_owned());
        refused
            .into_iter()
            .chain(outcome.stderr.lines().filter_map(finding))
            .collect()
    }

    /// What `pgwarden status NAME -o json` says.
    pub fn summary(&self, name: &str) -> Value {
        let output = self.pgwarden(&format!("status {name} -o json")).ok();
        serde_json::from_str::<Value>(&output).unwrap()[0].take()
    }

    #[track_caller]
    pub fn await_binding(&self, name: &str, ready: &str) -> Value {
        eventually(
            || self.api.get(&format!("{BINDINGS}/{name}")),
            |binding| state(binding, "Ready") == ready,
        )
    }

    pub fn secret_value(&self, secret: &str, key: &str) -> String {
        let secret = self.api.get(&format!("{CORE}/secrets/{secret}"));
        String::from_utf8(BASE64_STANDARD.decode(text(&secret["data"][key])).unwrap()).unwrap()
    }

    pub fn pod_address(&self, pod: &str) -> String {
        text(&self.api.get(&format!("{CORE}/pods/{pod}"))["status"]["podIP"])
    }

    /// Runs `query` through `psql`. There is no DNS here, so `address` stands in for the host.
    pub fn psql(&self, uri: &str, address: &str, query: &str) -> Result<String, String> {
        assert!(!address.is_empty(), "the host has no address");
        let mut command = isolated(tool("psql"), self.path());
        let outcome = run(
            command
                .env("PGHOSTADDR", address)
                .env("PGCONNECT_TIMEOUT", "5")
                .args(["-XAtqw", "-c", query, uri]),
            "",
        );
        if outcome.code == Some(0) {
            Ok(outcome.stdout.trim().to_owned())
        } else {
            Err(outcome.stderr)
        }
    }

    pub fn server(&self, flags: &str) -> Server {
        Server::new(self.path(), Some(&self.server_kubeconfig()), flags)
    }
}

impl Lab {
    /// pgwarden is running, and not yet installed.
    pub fn before_install(release: Option<Release>, flags: &str) -> Self {
        Self::on(ControlPlane::start(), release, flags)
    }

    pub fn on(plane: ControlPlane, release: Option<Release>, flags: &str) -> Self {
        release.inspect(|release| plane.add_operator_crd(*release));
        Self {
            kubelet: None,
            server: plane.server(flags).started(),
            plane,
        }
    }

    /// pgwarden reaches the API server through the proxy.
    pub fn behind_proxy(flags: &str) -> (Self, Proxy) {
        let plane = ControlPlane::start();
        plane.add_operator_crd(Release::Two);
        let proxy = Proxy::start(&plane.server_kubeconfig());
        let lab = Self {
            kubelet: None,
            server: Server::new(plane.path(), Some(&proxy.kubeconfig), flags).started(),
            plane,
        };
        lab.install();
        (lab, proxy)
    }

    pub fn start(release: Option<Release>, flags: &str) -> Self {
        let lab = Self::before_install(release, flags);
        lab.install();
        lab
    }

    /// With StatefulSets that get Pods, and Pods that run Patroni.
    pub fn with_pods(release: Option<Release>, flags: &str) -> Self {
        Self::start(release, flags).running_pods()
    }

    pub fn running_pods(mut self) -> Self {
        self.plane.start_controllers();
        self.kubelet = Some(Kubelet::start(self.api.clone(), self.path().join("node")));
        self
    }

    pub fn install(&self) {
        self.install_with("");
    }

    pub fn install_with(&self, flags: &str) {
        self.pgwarden(&format!("{} {flags}", self.server.install_command()))
            .ok();
        // kubectl would go on using the versions that it has cached.
        let _ = std::fs::remove_dir_all(self.path().join(".kube"));
    }

    pub fn install_previous_release(&self) {
        let mut command = previous_release(self.path());
        command.env("KUBECONFIG", &self.kubeconfig);
        run(command.args(self.server.install_command().split(' ')), "").ok();
    }

    pub fn node(&self) -> &Kubelet {
        self.kubelet.as_ref().unwrap()
    }

    pub fn stored(&self, name: &str) -> Value {
        self.api.get(&v1(name))
    }

    #[track_caller]
    pub fn await_state(&self, name: &str, kind: &str, expected: &str) -> Value {
        let is_current = |object: &Value| {
            super::condition(object, kind)["observedGeneration"] == object["metadata"]["generation"]
        };
        let look = || serde_json::to_string(&self.stored(name)).unwrap();
        let found = eventually(look, |json| {
            serde_json::from_str(json)
                .is_ok_and(|object| state(&object, kind) == expected && is_current(&object))
        });
        serde_json::from_str(&found).unwrap()
    }

    /// Ready, and seen to be so by the reconciler.
    #[track_caller]
    pub fn await_ready(&self, name: &str) -> Value {
        eventually(
            || self.stored(name)["status"].take(),
            |status| status["primary"].is_string(),
        );
        self.await_state(name, "Ready", "True Running")
    }

    /// Replaces the status behind the status hook's back, as a write does while the hook is down.
    #[track_caller]
    pub fn overwrite_status(&self, name: &str, status: Value) {
        let patch = json!([{"op": "add", "path": "/status", "value": status}]);
        self.api
            .call(
                "PATCH",
                &format!("{}/status?fieldManager=pgwarden", v1(name)),
                &patch,
            )
            .unwrap();
    }

    /// Such as `Normal Ready`, for each of pgwarden's Events about `name`. An Event is created
    /// after the status that it tells of, so wait for it with `becomes`.
    pub fn events(&self, name: &str) -> Vec<String> {
        let mut events = self.api.list(&format!(
            "{CORE}/events?fieldSelector=involvedObject.name={name},source=pgwarden"
        ));
        let order = |event: &Value| {
            text(&event["metadata"]["resourceVersion"])
                .parse::<u64>()
                .ok()
        };
        events.sort_by_key(order);
        events
            .iter()
            .map(|event| format!("{} {}", text(&event["type"]), text(&event["reason"])))
            .collect()
    }

    pub fn count_events(&self, name: &str, kind: &str) -> usize {
        self.events(name)
            .iter()
            .filter(|event| *event == kind)
            .count()
    }

    /// Merges `change` into Patroni's dynamic configuration, as `patronictl edit-config` does.
    #[track_caller]
    pub fn configure_patroni(&self, pod: &str, change: &str) {
        let (address, change) = (
            (self.pod_address(pod), 8008),
            yaml(&format!("{{{change}}}")),
        );
        assert_eq!(
            plain_http(address, "PATCH /config", &change.to_string()).0,
            200
        );
    }

    /// Replaces what a pretend member has published. `account` is the inside of a YAML map.
    pub fn publish_member(&self, pod: &str, account: &str) {
        let status = yaml(&format!("{{{account}}}")).to_string();
        let patch = json!({"metadata": {"annotations": {"status": status}}});
        self.api
            .call("PATCH", &format!("{CORE}/pods/{pod}"), &patch)
            .unwrap();
    }

    /// From the audit log, which gets its line after the write can be read.
    pub fn server_writes(&self) -> Vec<String> {
        self.writes_by("serviceaccount:pgwarden")
    }

    /// Once its writes have paused, pgwarden makes no more, even after a restart.
    #[track_caller]
    pub fn assert_settles(&mut self) {
        let pause = || {
            let before = self.server_writes();
            std::thread::sleep(std::time::Duration::from_secs(2));
            (before.len(), self.server_writes())
        };
        let (count, _) = eventually(pause, |(count, after)| after.len() == *count);
        self.server.kill();
        self.server.start();
        becomes(|| self.server.is_leader(), true);
        stays(
            4,
            || self.server_writes().split_off(count),
            Vec::<String>::new(),
        );
    }

    /// Has a policy refuse new Secrets, until the path that is returned is deleted.
    pub fn forbid_secrets(&self) -> String {
        let rule =
            "{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [secrets]}";
        let spec = format!(
            "{{matchConstraints: {{resourceRules: [{rule}]}}, validations: [{{expression: \
             'false', message: no Secrets here}}]}}"
        );
        self.api.create(
            POLICIES,
            &yaml(&format!("{{metadata: {{name: no-secrets}}, spec: {spec}}}")),
        );
        let binding = "{metadata: {name: no-secrets}, spec: {policyName: no-secrets, \
                       validationActions: [Deny]}}";
        self.api.create(POLICY_BINDINGS, &yaml(binding));
        self.await_refusal_of_secrets();
        format!("{POLICY_BINDINGS}/no-secrets")
    }

    pub fn await_refusal_of_secrets(&self) {
        let probe = yaml("metadata: {name: probe}");
        becomes(
            || {
                self.api
                    .call("POST", &format!("{CORE}/secrets?dryRun=All"), &probe)
                    .is_err()
            },
            true,
        );
    }

    pub fn bind(&self, name: &str, cluster: &str, user: &str, database: &str) {
        self.bind_as(
            name,
            json!({"cluster": cluster, "user": user, "database": database}),
        );
    }

    pub fn bind_as(&self, name: &str, spec: Value) {
        self.api.create(
            BINDINGS,
            &json!({
                "apiVersion": "pgwarden.dev/v1",
                "kind": "PostgresqlBinding",
                "metadata": {"name": name},
                "spec": spec,
            }),
        );
    }

    /// An annotation of the object at `path` in the namespace, such as `pods/db-0`.
    pub fn annotation(&self, path: &str, key: &str) -> Value {
        self.api.get(&format!("{CORE}/{path}"))["metadata"]["annotations"][key].take()
    }

    /// As the superuser, in one Pod.
    pub fn sql(&self, pod: &str, query: &str) -> Result<String, String> {
        let cluster = pod.rsplit_once('-').unwrap().0;
        let password = self.secret_value(
            &format!("postgres.{cluster}.credentials.postgresql.acid.zalan.do"),
            "password",
        );
        let address = Some(self.pod_address(pod))
            .filter(|address| !address.is_empty())
            .ok_or("the Pod has no address")?;
        self.psql(
            &format!("user=postgres dbname=postgres password={password}"),
            &address,
            query,
        )
    }
}
