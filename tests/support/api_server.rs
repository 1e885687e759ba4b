//! kube-apiserver with its etcd.
//!
//! Starting one costs more CPU than most tests do. So a test that is done with one puts its etcd
//! back to what it held at the start, and the next test gets it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::api::Api;
use super::process::{Process, await_success, free_port, launch, write_private};
use super::server::plain_http;
use super::{becomes, text};

static IDLE: Mutex<Vec<ApiServer>> = Mutex::new(Vec::new());

/// The API server keeps these up to date itself.
const ITS_OWN_KEYS: [&str; 5] = [
    "compact_rev_key",
    "/registry/configmaps/kube-system/",
    "/registry/flowschemas/",
    "/registry/leases/kube-system/",
    "/registry/prioritylevelconfigurations/",
];

/// The keys of etcd with their values, which are in base64.
type Contents = BTreeMap<String, String>;

pub struct ApiServer {
    pub api: Api,
    token: String,
    processes: Vec<Process>,
    ports: [u16; 3],
    flags: String,
    /// What etcd held, and which API groups there were, before any test.
    pristine: (Contents, Value),
    sweeper: Option<Sweeper>,
    directory: TempDir,
}

impl ApiServer {
    /// One that no test is using.
    pub fn idle() -> Option<Self> {
        let mut server = IDLE.lock().unwrap().pop()?;
        server.sweeper = None;
        Some(server)
    }

    /// It listens on the first of the `addresses`, and has a certificate for all.
    pub fn start(addresses: &[&str], flags: &str) -> Self {
        let directory = TempDir::with_prefix("pgwarden-api-").unwrap();
        let write = |name: &str, content: &str| write_private(directory.path().join(name), content);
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
        let mut server = Self {
            api: Api::new(url, authority, &token),
            token,
            processes: Vec::new(),
            ports,
            flags: format!("--bind-address={} {flags}", addresses[0]),
            pristine: Default::default(),
            sweeper: None,
            directory,
        };
        server.boot();
        server.pristine = (server.contents(), server.api.get("/apis"));
        server
    }

    /// Starts both programs, on the data of any earlier run.
    pub fn boot(&mut self) {
        let [port, client, peer] = self.ports;
        let [client, peer] = [client, peer].map(|port| format!("http://127.0.0.1:{port}"));
        let etcd = format!(
            "--data-dir etcd --listen-client-urls {client} --advertise-client-urls {client}
             --listen-peer-urls {peer} --initial-advertise-peer-urls {peer}
             --initial-cluster default={peer} --heartbeat-interval 20 --election-timeout 200"
        );
        let api_server = format!(
            "--etcd-servers={client} --secure-port={port}
             --tls-cert-file=api.crt --tls-private-key-file=api.key
             --token-auth-file=tokens.csv --authorization-mode=RBAC
             --service-account-issuer=https://kubernetes.default.svc
             --service-account-key-file=sa.pub --service-account-signing-key-file=sa.key
             --audit-policy-file=audit.json --audit-log-path=audit.log {}",
            self.flags
        );
        self.processes = vec![
            launch("etcd", &etcd, self.directory.path()),
            launch("kube-apiserver", &api_server, self.directory.path()),
        ];
        await_success(&mut self.processes, || {
            let get = |path| self.api.call("GET", path, &Value::Null);
            get("/readyz")?;
            get("/api/v1/namespaces/kube-node-lease")?;
            get("/api/v1/namespaces/default/services/kubernetes")
        });
    }

    pub fn kill(&mut self) {
        self.processes.clear();
    }

    /// For the administrator.
    pub fn kubeconfig(&self) -> String {
        self.api.kubeconfig(&self.token, "default")
    }

    /// Such as `audit.log`, `ca.crt` or `sa.key`.
    pub fn file(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn etcd_host(&self) -> String {
        format!("127.0.0.1:{}", self.ports[1])
    }

    fn etcd(&self, call: &str, request: Value) -> Value {
        let line = format!("POST /v3/kv/{call}");
        let (code, body) = plain_http(self.etcd_host(), &line, &request.to_string());
        assert_eq!(code, 200, "{body}");
        serde_json::from_str(&body).unwrap()
    }

    fn contents(&self) -> Contents {
        let zero = BASE64_STANDARD.encode([0]);
        let all = self.etcd("range", json!({"key": zero, "range_end": zero}));
        let pairs = all["kvs"].as_array().unwrap().iter().map(|pair| {
            let key = BASE64_STANDARD.decode(text(&pair["key"])).unwrap();
            (String::from_utf8(key).unwrap(), text(&pair["value"]))
        });
        pairs
            .filter(|(key, _)| !ITS_OWN_KEYS.iter().any(|own| key.starts_with(own)))
            .collect()
    }

    /// Undoes every write since the start, and returns the keys that it had to change.
    fn restore_etcd(&self) -> Vec<String> {
        let (pristine, now) = (&self.pristine.0, self.contents());
        let added = now.keys().filter(|key| !pristine.contains_key(*key));
        let changed = pristine
            .keys()
            .filter(|it| now.get(*it) != pristine.get(*it));
        let keys: Vec<String> = added.chain(changed).cloned().collect();
        let undo = |key: &String| match (BASE64_STANDARD.encode(key), pristine.get(key)) {
            (key, Some(value)) => json!({"request_put": {"key": key, "value": value}}),
            (key, None) => json!({"request_delete_range": {"key": key}}),
        };
        // etcd takes 128 operations at once.
        for keys in keys.chunks(128) {
            self.etcd(
                "txn",
                json!({"success": Value::from_iter(keys.iter().map(undo))}),
            );
        }
        keys
    }

    /// Makes it as it was at its start, for the next test. One that a benchmark has filled ends.
    pub fn release(mut self) {
        let zero = BASE64_STANDARD.encode([0]);
        let all = json!({"key": zero, "range_end": zero, "count_only": true});
        if text(&self.etcd("range", all)["count"])
            .parse::<usize>()
            .unwrap()
            > 2000
        {
            return;
        }
        let undone = self.restore_etcd();
        if undone
            .iter()
            .any(|key| key.contains("/validatingadmissionpolic"))
        {
            // It compiles its policies anew once a second, and nothing shows when it has.
            std::thread::sleep(Duration::from_secs(2));
        }
        // Its controllers may write for a CRD that they have not yet seen go.
        let is_pristine =
            || self.api.get("/apis") == self.pristine.1 && self.restore_etcd().is_empty();
        becomes(is_pristine, true);
        fs::write(self.file("audit.log"), "").unwrap();
        self.sweeper = Some(Sweeper::of(&self.processes, self.directory.path()));
        IDLE.lock().unwrap().push(self);
    }
}

/// Nothing drops an idle server. This shell ends it when the tests' process closes the pipe.
struct Sweeper(Child);

impl Sweeper {
    fn of(processes: &[Process], directory: &Path) -> Self {
        let script = r#"trap '' INT; read -r _; kill -9 "$@"; rm -rf "$0""#;
        let mut shell = Command::new("sh");
        shell.args(["-c", script]).arg(directory);
        shell.args(processes.iter().map(|process| process.id().to_string()));
        Self(shell.stdin(Stdio::piped()).spawn().unwrap())
    }
}

impl Drop for Sweeper {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
