//! What one test has of Kubernetes: an API server, the programs around it, and a folder.

use std::fmt::Debug;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use super::api::Api;
use super::api_server::ApiServer;
use super::process::{Outcome, Process, await_success, isolated, launch, run, tool, write_private};
use super::{eventually, text};

pub const STORAGE_CLASSES: &str = "/apis/storage.k8s.io/v1/storageclasses";

/// The API server insists on addresses that are not loopback; nothing dials these documentation
/// ones.
const WITHOUT_A_NODE: &str = "--advertise-address=192.0.2.1 --endpoint-reconciler-type=none
    --service-cluster-ip-range=192.0.2.128/25 --allow-privileged
    --disable-admission-plugins=StorageObjectInUseProtection,ServiceAccount";

pub struct ControlPlane {
    pub api: Api,
    pub kubeconfig: PathBuf,
    processes: Vec<Process>,
    /// `None` only while this is dropped.
    api_server: Option<ApiServer>,
    is_reusable: bool,
    directory: TempDir,
}

impl Drop for ControlPlane {
    fn drop(&mut self) {
        self.processes.clear();
        let is_fit = self.is_reusable && !std::thread::panicking();
        if let Some(server) = self.api_server.take().filter(|_| is_fit) {
            server.release();
        }
    }
}

impl ControlPlane {
    /// On loopback, with no node. Its API server may have served another test, and is as new.
    pub fn start() -> Self {
        let start = || ApiServer::start(&["127.0.0.1"], WITHOUT_A_NODE);
        let mut plane = Self::around(ApiServer::idle().unwrap_or_else(start)).with_storage();
        plane.is_reusable = true;
        plane
    }

    pub fn with_api_flags(flags: &str) -> Self {
        Self::at(&["127.0.0.1"], format!("{WITHOUT_A_NODE} {flags}")).with_storage()
    }

    /// The API server listens on the first of the `addresses`, and has a certificate for all.
    pub fn at(addresses: &[&str], api_flags: String) -> Self {
        Self::around(ApiServer::start(addresses, &api_flags))
    }

    fn around(server: ApiServer) -> Self {
        let directory = TempDir::with_prefix("pgwarden-").unwrap();
        // Pods run as another user when the tests run as root.
        fs::set_permissions(&directory, fs::Permissions::from_mode(0o711)).unwrap();
        let kubeconfig = directory.path().join("kubeconfig");
        write_private(&kubeconfig, &server.kubeconfig());
        Self {
            api: server.api.clone(),
            kubeconfig,
            processes: Vec::new(),
            api_server: Some(server),
            is_reusable: false,
            directory,
        }
    }

    /// Nearly every real cluster has a StorageClass, and a manifest gets a warning where there is
    /// none.
    fn with_storage(self) -> Self {
        let class = "{metadata: {name: standard, annotations: \
                     {storageclass.kubernetes.io/is-default-class: 'true'}}, provisioner: \
                     example.com/disk}";
        self.api.create(STORAGE_CLASSES, &super::yaml(class));
        self
    }

    pub fn path(&self) -> &Path {
        self.directory.path()
    }

    pub fn api_server(&self) -> &ApiServer {
        self.api_server.as_ref().unwrap()
    }

    /// Ends the API server, runs `outage`, and starts it again.
    pub fn without_api_server(&mut self, outage: impl FnOnce()) {
        let server = self.api_server.as_mut().unwrap();
        server.kill();
        outage();
        server.boot();
    }

    /// Starts a program in the control plane's folder. It ends with the control plane.
    pub fn launch(&mut self, program: &str, flags: &str) {
        self.processes.push(launch(program, flags, self.path()));
    }

    /// Tries until `attempt` succeeds, but not after one of the launched programs has ended.
    #[track_caller]
    pub fn await_success<T, E: Debug>(&mut self, mut attempt: impl FnMut(&Api) -> Result<T, E>) {
        await_success(&mut self.processes, || attempt(&self.api));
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
        let log = fs::read_to_string(self.api_server().file("audit.log")).unwrap();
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
