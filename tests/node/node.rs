//! A whole Kubernetes on one node. It has no DNS, no way out, and no cgroups, so it pulls no images
//! and enforces no resource limits.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::Value;

use crate::images;
use crate::support::control_plane::ControlPlane;
use crate::support::process::{Outcome, run, tool};
use crate::support::{becomes, text, yaml};

// These ranges are reserved for documentation.
pub const ADDRESS: &str = "192.0.2.1";
const PODS: &str = "198.51.100.0/24";
pub const SERVICES: &str = "203.0.113.0/24";
/// The first address of the range is the API server's.
const KUBERNETES_SERVICE: &str = "203.0.113.1";

pub struct Node {
    plane: ControlPlane,
}

impl std::ops::Deref for Node {
    type Target = ControlPlane;

    fn deref(&self) -> &ControlPlane {
        &self.plane
    }
}

impl Node {
    pub fn start() -> Self {
        let flags = format!(
            "--advertise-address={ADDRESS} --service-cluster-ip-range={SERVICES}
             --kubelet-preferred-address-types=InternalIP"
        );
        let plane = ControlPlane::at(&[ADDRESS, KUBERNETES_SERVICE], flags);
        let mut node = Self { plane };
        node.start_containerd();
        node.start_controllers();
        node.start_kubelet();
        node.start_proxy();
        node.add_volumes();
        node.await_room_for_pods();
        node
    }

    fn write(&self, name: &str, content: &str) {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    fn start_containerd(&mut self) {
        let network = format!(
            "{{cniVersion: 1.0.0, name: pods, plugins: [{{
               type: bridge, bridge: pods, isDefaultGateway: true, hairpinMode: true,
               ipam: {{type: host-local, subnet: {PODS}}}}}]}}"
        );
        self.write("cni/pods.conflist", &yaml(&network).to_string());
        // What is disabled or restricted here would need a right over the machine.
        let configuration = format!(
            r#"version = 2
            disabled_plugins = ["io.containerd.internal.v1.opt"]
            [plugins."io.containerd.grpc.v1.cri"]
            sandbox_image = {pause:?}
            cni.bin_dir = {plugins:?}
            cni.conf_dir = {networks:?}
            disable_apparmor = true
            disable_cgroup = true
            disable_hugetlb_controller = true
            restrict_oom_score_adj = true"#,
            pause = images::PAUSE,
            plugins = tool("host-local").parent().unwrap(),
            networks = self.path().join("cni"),
        );
        self.write("containerd.toml", &configuration);
        self.plane.launch("containerd", "--config containerd.toml");
        let socket = Path::new("/run/containerd/containerd.sock");
        self.plane.await_success(|_| socket.metadata());
        self.import(&images::other_archive("pause"));
        self.import(&images::pgwarden_archive());
    }

    pub fn import(&self, archive: &Path) {
        let mut command = self.command("ctr", "--namespace k8s.io images import");
        run(command.arg(archive), "").ok();
    }

    fn start_controllers(&mut self) {
        let common = "--kubeconfig=kubeconfig --leader-elect=false --secure-port=0";
        self.plane.launch("kube-scheduler", common);
        let [authority, key] =
            ["ca.crt", "sa.key"].map(|name| self.api_server().file(name).display().to_string());
        self.plane.launch(
            "kube-controller-manager",
            &format!(
                "{common} --root-ca-file={authority} --service-account-private-key-file={key}
                 --flex-volume-plugin-dir=flex"
            ),
        );
    }

    fn start_kubelet(&mut self) {
        // The machine's disk, memory and swap are not the node's, so nothing is evicted for them.
        let configuration = yaml(
            "{apiVersion: kubelet.config.k8s.io/v1beta1, kind: KubeletConfiguration,
              featureGates: {KubeletInUserNamespace: true},
              cgroupsPerQOS: false, enforceNodeAllocatable: [],
              evictionHard: {memory.available: 0%}, imageGCHighThresholdPercent: 100,
              localStorageCapacityIsolation: false, failSwapOn: false,
              resolvConf: '', makeIPTablesUtilChains: false, volumePluginDir: flex,
              authentication: {anonymous: {enabled: true}, webhook: {enabled: false}},
              authorization: {mode: AlwaysAllow}}",
        );
        self.write("kubelet.json", &configuration.to_string());
        self.plane.launch(
            "kubelet",
            &format!("--config=kubelet.json --kubeconfig=kubeconfig --node-ip={ADDRESS}"),
        );
        self.plane
            .await_success(|api| api.call("GET", "/api/v1/nodes/node", &Value::Null));
    }

    fn start_proxy(&mut self) {
        // The zeros keep it from tuning the machine's connection tracking.
        self.plane.launch(
            "kube-proxy",
            &format!(
                "--kubeconfig=kubeconfig --proxy-mode=nftables --cluster-cidr={PODS}
                 --conntrack-max-per-core=0 --conntrack-tcp-timeout-established=0
                 --conntrack-tcp-timeout-close-wait=0"
            ),
        );
    }

    fn add_volumes(&self) {
        self.put(
            "{apiVersion: storage.k8s.io/v1, kind: StorageClass,
              metadata: {name: local,
                annotations: {storageclass.kubernetes.io/is-default-class: 'true'}},
              provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer}",
        );
        for number in 0..2 {
            let folder = format!("/var/lib/volume-{number}");
            // Only root can write here, unless the Pod's fsGroup takes effect.
            fs::create_dir(&folder).unwrap();
            fs::set_permissions(&folder, fs::Permissions::from_mode(0o755)).unwrap();
            self.put(&format!(
                "{{kind: PersistentVolume, metadata: {{name: volume-{number}}}, spec: {{
                   storageClassName: local, capacity: {{storage: 5Gi}},
                   accessModes: [ReadWriteOnce], local: {{path: {folder}}},
                   nodeAffinity: {{required: {{nodeSelectorTerms: [{{matchExpressions: [
                     {{key: kubernetes.io/hostname, operator: Exists}}]}}]}}}}}}}}"
            ));
        }
    }

    fn await_room_for_pods(&mut self) {
        let mut list_rules = self.command("nft", "list ruleset");
        self.plane.await_success(|api| {
            let taints = api.get("/api/v1/nodes/node")["spec"]["taints"].take();
            let is_routed = run(&mut list_rules, "").stdout.contains(KUBERNETES_SERVICE);
            match (taints, is_routed) {
                (Value::Null, true) => Ok(()),
                seen => Err(seen),
            }
        });
    }

    /// Makes the namespace if need be, and gives it the strictest Pod Security level.
    pub fn restrict(&self, namespace: &str) {
        self.put(&format!(
            "{{kind: Namespace, metadata: {{name: {namespace},
               labels: {{pod-security.kubernetes.io/enforce: restricted}}}}}}"
        ));
    }

    /// Installs the chart with the image, and with these further `flags` of Helm's.
    pub fn install_chart(&self, flags: &str) {
        self.restrict("pgwarden");
        let image = images::PGWARDEN;
        let install =
            format!("install pgwarden CHART --wait --timeout 2m --set image={image} {flags}");
        run(&mut self.helm(&install), "").ok();
        self.await_healthy();
        // kubectl would go on using the kinds that it has cached.
        self.kubectl("api-resources").ok();
    }

    pub fn uninstall_chart(&self) -> Outcome {
        run(&mut self.helm("uninstall pgwarden --wait --timeout 2m"), "")
    }

    /// The uid of each of pgwarden's Pods.
    pub fn replicas(&self) -> Vec<String> {
        let path = "/api/v1/namespaces/pgwarden/pods?labelSelector=app.kubernetes.io/name=pgwarden";
        let pods = self.api.list(path);
        pods.iter()
            .map(|pod| text(&pod["metadata"]["uid"]))
            .collect()
    }

    pub fn await_no_replicas(&self) {
        becomes(|| self.replicas().len(), 0);
    }
}

impl Drop for Node {
    /// The logs go with the namespaces, so a failing test shows what it can.
    fn drop(&mut self) {
        if std::thread::panicking() {
            for line in [
                "get pods --all-namespaces",
                "get events -A --field-selector type=Warning,reason!=MissingClusterDNS",
                "logs --namespace pgwarden --selector app.kubernetes.io/name=pgwarden --tail 25",
                "logs --selector application=spilo --tail 25",
            ] {
                eprintln!("--- kubectl {line}\n{}", self.kubectl(line).stdout);
            }
        }
    }
}
