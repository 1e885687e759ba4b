//! A stand-in for the scheduler and the kubelet. It runs each Pod of a StatefulSet as a real
//! process.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use serde_json::{Value, json};

use super::api::Api;
use super::pod::RunningPod;
use super::text;

#[derive(Default)]
struct Node {
    /// By uid.
    pods: HashMap<String, RunningPod>,
    /// Names of Pods whose node has died: nothing runs, and nothing is reported.
    dead: HashSet<String>,
}

pub struct Kubelet {
    node: Arc<Mutex<Node>>,
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

fn lock(node: &Mutex<Node>) -> MutexGuard<'_, Node> {
    node.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Kubelet {
    pub fn start(api: Api, directory: PathBuf) -> Self {
        let (node, stop) = (Arc::<Mutex<Node>>::default(), Arc::<AtomicBool>::default());
        let (shared, stopped) = (Arc::clone(&node), Arc::clone(&stop));
        let thread = std::thread::spawn(move || {
            while !stopped.load(Ordering::Relaxed) {
                bind_claims(&api);
                if let Ok(list) = api.call("GET", "/api/v1/pods", &Value::Null) {
                    let pods = list["items"].as_array().unwrap();
                    let mut node = lock(&shared);
                    node.pods
                        .retain(|uid, _| pods.iter().any(|pod| pod["metadata"]["uid"] == **uid));
                    for pod in pods.iter().filter(|pod| {
                        pod["metadata"]["labels"]["controller-revision-hash"].is_string()
                    }) {
                        node.sync(&api, pod, &directory);
                    }
                }
                std::thread::sleep(Duration::from_millis(250));
            }
        });
        Self {
            node,
            stop,
            thread: Some(thread),
        }
    }

    /// As when its node loses power.
    pub fn kill(&self, name: &str) {
        let mut node = lock(&self.node);
        node.dead.insert(name.to_owned());
        node.pods
            .values_mut()
            .filter(|pod| pod.name == name)
            .for_each(RunningPod::kill);
    }

    /// Sends a signal to the Pod's Patroni, and not to its PostgreSQL.
    pub fn signal(&self, name: &str, signal: rustix::process::Signal) {
        let mut node = lock(&self.node);
        // Its probe would hang, and hold up the other Pods.
        node.dead.insert(name.to_owned());
        node.pods
            .values_mut()
            .filter(|pod| pod.name == name)
            .for_each(|pod| pod.signal(signal));
    }

    /// As `kubectl exec` would run `program`.
    pub fn command_in(&self, api: &Api, pod: &Value, program: PathBuf) -> std::process::Command {
        let node = lock(&self.node);
        node.pods[&text(&pod["metadata"]["uid"])]
            .command(api, pod, program)
            .unwrap()
    }

    pub fn revive(&self, name: &str) {
        lock(&self.node).dead.remove(name);
    }
}

impl Drop for Kubelet {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

fn path_of(object: &Value, plural: &str) -> String {
    format!(
        "/api/v1/namespaces/{}/{plural}/{}",
        text(&object["metadata"]["namespace"]),
        text(&object["metadata"]["name"])
    )
}

fn bind_claims(api: &Api) {
    for claim in api.list("/api/v1/persistentvolumeclaims") {
        let capacity = &claim["spec"]["resources"]["requests"];
        if claim["status"]["capacity"] != *capacity {
            let _ = api.call(
                "PATCH",
                &(path_of(&claim, "persistentvolumeclaims") + "/status"),
                &json!({"status": {"phase": "Bound", "capacity": capacity}}),
            );
        }
    }
}

impl Node {
    fn sync(&mut self, api: &Api, pod: &Value, directory: &std::path::Path) {
        let (name, uid, path) = (
            text(&pod["metadata"]["name"]),
            text(&pod["metadata"]["uid"]),
            path_of(pod, "pods"),
        );
        let report = |status: Value| {
            if status
                .as_object()
                .unwrap()
                .iter()
                .any(|(key, value)| !covers(&pod["status"][key], value))
            {
                let _ = api.call(
                    "PATCH",
                    &format!("{path}/status"),
                    &json!({"metadata": {"uid": uid}, "status": status}),
                );
            }
        };
        if self.dead.contains(&name) {
            return;
        } else if pod["metadata"]["deletionTimestamp"].is_string() {
            if self.pods.get_mut(&uid).is_none_or(RunningPod::terminate) {
                let _ = api.call(
                    "DELETE",
                    &path,
                    &json!({"gracePeriodSeconds": 0, "preconditions": {"uid": uid}}),
                );
            }
            return;
        } else if pod["spec"]["nodeSelector"].is_object()
            || pod["spec"]["affinity"]["nodeAffinity"].is_object()
        {
            let message =
                "0/1 nodes are available: 1 node(s) didn't match Pod's node affinity/selector.";
            return report(json!({
                "conditions": [
                    {
                        "type": "PodScheduled",
                        "status": "False",
                        "reason": "Unschedulable",
                        "message": message,
                    },
                ],
            }));
        } else if pod["spec"]["nodeName"].is_null() {
            let _ = api.call(
                "POST",
                &format!("{path}/binding"),
                &json!({"metadata": {"name": name}, "target": {"name": "node"}}),
            );
        }
        let running = self
            .pods
            .entry(uid.clone())
            .or_insert_with(|| RunningPod::new(pod, directory));
        if running.keep_running(api, pod).is_some() {
            let ready = if running.is_ready(api, pod) {
                "True"
            } else {
                "False"
            };
            report(json!({
                "phase": "Running",
                "podIP": running.address,
                "conditions": [{"type": "Ready", "status": ready}],
            }));
        }
    }
}

fn covers(reported: &Value, wanted: &Value) -> bool {
    match wanted {
        Value::Array(conditions) => conditions.iter().all(|wanted| {
            reported[0]["type"] == wanted["type"] && reported[0]["status"] == wanted["status"]
        }),
        _ => reported == wanted,
    }
}
