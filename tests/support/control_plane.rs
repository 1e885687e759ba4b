//! etcd, kube-apiserver and kube-controller-manager, and the clients to talk to them.

use std::fmt::Debug;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::process::{Outcome, Process, free_port, isolated, path_with_tools, run, tool};
use super::{RUNTIME, eventually, text};

#[derive(Debug)]
pub struct Failure {
    pub code: u16,
    pub message: String,
}

/// A client with the administrator's rights. It is quicker than kubectl, for set-up and polling.
#[derive(Clone)]
pub struct Api {
    client: kube::Client,
    url: String,
    authority: String,
}

pub const STORAGE_CLASSES: &str = "/apis/storage.k8s.io/v1/storageclasses";

impl Api {
    pub fn call(&self, method: &str, path: &str, body: &Value) -> Result<Value, Failure> {
        let content_type = match (method, body) {
            ("PATCH", Value::Array(_)) => "application/json-patch+json",
            ("PATCH", _) => "application/merge-patch+json",
            _ => "application/json",
        };
        self.send(method, path, content_type, body)
    }

    /// Server-side apply.
    #[track_caller]
    pub fn apply_as(&self, manager: &str, path: &str, object: &Value) {
        let path = format!("{path}?fieldManager={manager}");
        self.send("PATCH", &path, "application/apply-patch+yaml", object)
            .unwrap();
    }

    fn send(
        &self,
        method: &str,
        path: &str,
        content_type: &str,
        body: &Value,
    ) -> Result<Value, Failure> {
        let body = if body.is_null() {
            Vec::new()
        } else {
            body.to_string().into_bytes()
        };
        self.send_bytes(method, path, content_type, body)
    }

    /// For a body that serde_json cannot hold.
    pub fn send_bytes(
        &self,
        method: &str,
        path: &str,
        content_type: &str,
        body: Vec<u8>,
    ) -> Result<Value, Failure> {
        let request = hyper::Request::builder()
            .method(method)
            .uri(path)
            .header("content-type", content_type)
            .body(body)
            .unwrap();
        match RUNTIME.block_on(self.client.request_text(request)) {
            Ok(text) => Ok(serde_json::from_str(&text).unwrap_or(text.into())),
            Err(kube::Error::Api(status)) => Err(Failure {
                code: status.code,
                message: status.message,
            }),
            Err(error) => Err(Failure {
                code: 0,
                message: error.to_string(),
            }),
        }
    }

    /// Null if it does not exist.
    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        match self.call("GET", path, &Value::Null) {
            Err(Failure { code: 404, .. }) => Value::Null,
            outcome => outcome.unwrap(),
        }
    }

    pub fn list(&self, path: &str) -> Vec<Value> {
        let list = self.call("GET", path, &Value::Null).unwrap_or_default();
        list["items"].as_array().cloned().unwrap_or_default()
    }

    #[track_caller]
    pub fn create(&self, path: &str, object: &Value) -> Value {
        self.call("POST", path, object).unwrap()
    }

    /// `change` is the inside of a YAML map.
    #[track_caller]
    pub fn patch(&self, path: &str, change: &str) -> Value {
        self.call("PATCH", path, &super::yaml(&format!("{{{change}}}")))
            .unwrap()
    }

    #[track_caller]
    pub fn delete(&self, path: &str) {
        self.call("DELETE", path, &Value::Null).unwrap();
    }

    pub fn kubeconfig(&self, token: &str, namespace: &str) -> String {
        // The context has the name that Patroni looks for.
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "kind-kind",
            "contexts": [
                {
                    "name": "kind-kind",
                    "context": {"cluster": "lab", "user": "lab", "namespace": namespace},
                },
            ],
            "clusters": [
                {
                    "name": "lab",
                    "cluster": {
                        "server": self.url,
                        "certificate-authority-data": BASE64_STANDARD.encode(&self.authority),
                    },
                },
            ],
            "users": [{"name": "lab", "user": {"token": token}}],
        });
        config.to_string()
    }

    pub fn service_account_kubeconfig(&self, namespace: &str, name: &str) -> Option<String> {
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token");
        let answer = self
            .call(
                "POST",
                &path,
                &json!({"spec": {"expirationSeconds": 86400}}),
            )
            .ok()?;
        Some(self.kubeconfig(&text(&answer["status"]["token"]), namespace))
    }
}

pub struct ControlPlane {
    pub api: Api,
    pub kubeconfig: PathBuf,
    processes: Vec<Process>,
    ports: [u16; 3],
    api_flags: String,
    directory: TempDir,
}

impl ControlPlane {
    pub fn start() -> Self {
        Self::with_api_flags("")
    }

    /// On loopback, with no node.
    pub fn with_api_flags(api_flags: &str) -> Self {
        // The API server insists on addresses that are not loopback; nothing dials these
        // documentation ones.
        let plane = Self::at(
            &["127.0.0.1"],
            format!(
                "--advertise-address=192.0.2.1 --endpoint-reconciler-type=none
                 --service-cluster-ip-range=192.0.2.128/25
                 --disable-admission-plugins=StorageObjectInUseProtection,ServiceAccount
                 {api_flags}"
            ),
        );
        // Nearly every real cluster has one, and a manifest gets a warning where there is none.
        let class = "{metadata: {name: standard, annotations: \
                     {storageclass.kubernetes.io/is-default-class: 'true'}}, provisioner: \
                     example.com/disk}";
        plane.api.create(STORAGE_CLASSES, &super::yaml(class));
        plane
    }

    /// The API server listens on the first of the `addresses`, and has a certificate for all.
    pub fn at(addresses: &[&str], api_flags: String) -> Self {
        let directory = tempfile::Builder::new()
            .prefix("pgwarden-")
            .tempdir()
            .unwrap();
        // Pods run as another user when the tests run as root.
        fs::set_permissions(&directory, fs::Permissions::from_mode(0o711)).unwrap();
        let write = |name: &str, content: &str| {
            let path = directory.path().join(name);
            fs::write(&path, content).unwrap();
            fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
        };
        let now = jiff::Timestamp::now().as_second();
        let (authority, certificate, key) = super::https::certificate_for_all(
            addresses,
            now + 86400,
            rcgen::KeyPair::generate().unwrap(),
        );
        let signer = rcgen::KeyPair::generate().unwrap();
        let token = BASE64_STANDARD.encode(rcgen::KeyPair::generate().unwrap().public_key_raw());
        write("ca.crt", &authority);
        write("api.crt", &certificate);
        write("api.key", &key);
        write("sa.key", &signer.serialize_pem());
        write("sa.pub", &signer.public_key_pem());
        write(
            "tokens.csv",
            &format!("{token},admin,admin,system:masters\n"),
        );
        let writes = json!({
            "level": "Metadata",
            "verbs": ["create", "update", "patch", "delete", "deletecollection"],
        });
        write(
            "audit.json",
            &json!({
                "apiVersion": "audit.k8s.io/v1",
                "kind": "Policy",
                "omitStages": ["RequestReceived"],
                "rules": [writes],
            })
            .to_string(),
        );

        let ports = [free_port(), free_port(), free_port()];
        let url = format!("https://{}:{}", addresses[0], ports[0]);
        let mut config = kube::Config::new(url.parse().unwrap());
        config.root_cert = Some(vec![super::https::der(&authority).to_vec()]);
        config.auth_info.token = Some(token.clone().into());
        config.default_retry = false;
        let api = Api {
            client: RUNTIME.block_on(async { kube::Client::try_from(config).unwrap() }),
            url,
            authority,
        };
        write("kubeconfig", &api.kubeconfig(&token, "default"));
        let kubeconfig = directory.path().join("kubeconfig");
        let mut plane = Self {
            api,
            kubeconfig,
            processes: Vec::new(),
            ports,
            api_flags: format!("--bind-address={} {api_flags}", addresses[0]),
            directory,
        };
        plane.boot();
        plane
    }

    pub fn path(&self) -> &Path {
        self.directory.path()
    }

    /// Where the control plane's etcd listens.
    pub fn etcd_host(&self) -> String {
        format!("127.0.0.1:{}", self.ports[1])
    }

    /// Starts a program in the control plane's folder. It ends with the control plane.
    pub fn launch(&mut self, program: &str, flags: &str) {
        let mut command = isolated(tool(program), self.path());
        // Less collecting makes the start a good deal quicker.
        command
            .current_dir(self.path())
            .env("PATH", path_with_tools())
            .env("TMPDIR", self.path())
            .env("GOGC", "400")
            .args(flags.split_whitespace());
        self.processes
            .push(Process::start(&mut command, self.path().join(format!("{program}.log"))).quiet());
    }

    /// Starts etcd and the API server, on the data of any earlier run.
    pub fn boot(&mut self) {
        let ([port, client, peer], api_flags) = (self.ports, self.api_flags.clone());
        let (client, peer) = (
            format!("http://127.0.0.1:{client}"),
            format!("http://127.0.0.1:{peer}"),
        );
        self.launch(
            "etcd",
            &format!(
                "--data-dir etcd --listen-client-urls {client} --advertise-client-urls {client} \
                 --listen-peer-urls {peer}
                      --initial-advertise-peer-urls {peer} --initial-cluster default={peer} \
                 --heartbeat-interval 20 --election-timeout 200"
            ),
        );
        self.launch(
            "kube-apiserver",
            &format!(
                "--etcd-servers={client} --secure-port={port}
                      --tls-cert-file=api.crt --tls-private-key-file=api.key \
                      --token-auth-file=tokens.csv --authorization-mode=RBAC
                      --service-account-issuer=https://kubernetes.default.svc \
                      --service-account-key-file=sa.pub
                      --service-account-signing-key-file=sa.key
                      --audit-policy-file=audit.json --audit-log-path=audit.log {api_flags}"
            ),
        );
        self.await_success(|api| {
            api.call("GET", "/readyz", &Value::Null)?;
            api.call("GET", "/api/v1/namespaces/default", &Value::Null)
        });
    }

    /// Tries until `attempt` succeeds, but not after one of the launched programs has ended.
    #[track_caller]
    pub fn await_success<T, E: Debug>(&mut self, mut attempt: impl FnMut(&Api) -> Result<T, E>) {
        let look = || {
            assert!(
                self.processes
                    .iter_mut()
                    .all(|process| process.exit_code().is_none()),
                "a part of Kubernetes has ended"
            );
            attempt(&self.api).err()
        };
        eventually(look, Option::is_none);
    }

    pub fn kill(&mut self) {
        self.processes.clear();
    }

    /// After the CRDs: the garbage collector takes half a minute to notice a new kind.
    pub fn start_controllers(&mut self) {
        self.launch(
            "kube-controller-manager",
            "--kubeconfig=kubeconfig --leader-elect=false --secure-port=0 \
             --controllers=statefulset,garbagecollector --kube-api-qps=200 --kube-api-burst=400",
        );
    }

    pub fn command(&self, program: &str, arguments: &str) -> Command {
        let mut command = if program == "pgwarden" {
            super::process::pgwarden(self.path())
        } else {
            isolated(tool(program), self.path())
        };
        command
            .env("KUBECONFIG", &self.kubeconfig)
            .args(arguments.split_whitespace());
        command
    }

    pub fn kubectl(&self, arguments: &str) -> Outcome {
        run(&mut self.command("kubectl", arguments), "")
    }

    /// With `-f -` and `object` on standard input.
    pub fn kubectl_with(&self, arguments: &str, object: &Value) -> Outcome {
        run(
            self.command("kubectl", arguments).args(["-f", "-"]),
            object.to_string(),
        )
    }

    /// Helm in pgwarden's namespace. `CHART` stands for the chart's folder.
    pub fn helm(&self, arguments: &str) -> Command {
        let chart = super::in_repository("manifests/chart");
        let words = arguments.split_whitespace();
        let mut command = self.command("helm", "--namespace pgwarden");
        command.args(words.map(|word| match word {
            "CHART" => chart.as_os_str(),
            _ => word.as_ref(),
        }));
        command
    }

    /// Waits until `doctor` has no complaint.
    #[track_caller]
    pub fn await_healthy(&self) {
        eventually(
            || self.pgwarden("doctor"),
            |outcome| outcome.code == Some(0),
        );
    }

    pub fn pgwarden(&self, arguments: &str) -> Outcome {
        run(&mut self.command("pgwarden", arguments), "")
    }

    /// `CODE VERB URI` of each write by a user whose name holds `user`, from the audit log. Leases
    /// and dry runs are left out.
    pub fn writes_by(&self, user: &str) -> Vec<String> {
        let log = fs::read_to_string(self.path().join("audit.log")).unwrap();
        let entries = log
            .lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let theirs = entries.filter(|entry| {
            text(&entry["user"]["username"]).contains(user)
                && entry["objectRef"]["resource"] != "leases"
                && !text(&entry["requestURI"]).contains("dryRun")
        });
        theirs
            .map(|entry| {
                format!(
                    "{} {} {}",
                    entry["responseStatus"]["code"],
                    text(&entry["verb"]),
                    text(&entry["requestURI"])
                )
            })
            .collect()
    }
}
