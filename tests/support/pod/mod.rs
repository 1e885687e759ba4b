//! One Pod as a process on its own loopback address.
//!
//! There is no container, so in its command, environment and mounted text, each mount path and the
//! PostgreSQL folder are replaced by folders on this machine, and `*` in a listen address by the
//! Pod's.

mod spilo;

use std::collections::BTreeMap;
use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustix::process::Signal;
use serde_json::Value;

use super::api::Api;
use super::process::{Process, isolated, run, signal, tool};
use super::server::plain_http;
use super::text;

/// PostgreSQL refuses to run as root.
pub fn unprivileged_id() -> Option<u32> {
    rustix::process::geteuid().is_root().then_some(65534)
}

pub fn make_private_directory(path: &Path) {
    fs::create_dir_all(path).unwrap();
    chown(path, unprivileged_id(), unprivileged_id()).unwrap();
}

/// An address at which no Patroni listens, and a socket that reserves it against other test runs.
pub fn free_address() -> (String, TcpListener) {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    let candidates = std::iter::repeat_with(|| {
        format!("127.0.1.{}", 2 + NEXT.fetch_add(1, Ordering::Relaxed) % 250)
    });
    let is_free = |address: &str| {
        [5432, 8008]
            .iter()
            .all(|port| TcpListener::bind((address, *port)).is_ok())
    };
    let reserve = |address: String| {
        TcpListener::bind((&*address, 8009))
            .ok()
            .filter(|_| is_free(&address))
            .map(|socket| (address, socket))
    };
    candidates.take(250).find_map(reserve).expect(
        "ports 5432 and 8008 must be free on 127.0.1.x; is a server listening on all addresses?",
    )
}

pub struct RunningPod {
    pub name: String,
    pub address: String,
    _reservation: TcpListener,
    home: PathBuf,
    /// Container path to path here.
    mounts: BTreeMap<String, PathBuf>,
    process: Option<Process>,
    refreshed: Option<Instant>,
    probed: Option<(Instant, bool)>,
    is_terminating: bool,
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

impl RunningPod {
    pub fn new(pod: &Value, node: &Path) -> Self {
        let (address, reservation) = free_address();
        let name = text(&pod["metadata"]["name"]);
        let home = node.join(format!("{name}-{}", &text(&pod["metadata"]["uid"])[..4]));
        make_private_directory(&home);
        Self {
            name,
            address,
            _reservation: reservation,
            home,
            mounts: BTreeMap::new(),
            process: None,
            refreshed: None,
            probed: None,
            is_terminating: false,
        }
    }

    fn localized(&self, content: &str) -> String {
        let binaries = tool("initdb").parent().unwrap().display().to_string();
        let mut content = (14..=18).fold(content.to_owned(), |content, major| {
            content.replace(&format!("/usr/lib/postgresql/{major}/bin"), &binaries)
        });
        for (inside, outside) in self.mounts.iter().rev() {
            content = content.replace(inside, outside.to_str().unwrap());
        }
        content
            .replace("*:5432", &format!("{}:5432", self.address))
            .replace("*:8008", &format!("{}:8008", self.address))
    }

    /// Writes the volumes out, and keeps them current as the kubelet does. `None` while a source is
    /// missing.
    fn mount(&mut self, api: &Api, pod: &Value) -> Option<()> {
        let core = format!("/api/v1/namespaces/{}", text(&pod["metadata"]["namespace"]));
        let get = |plural: &str, name: &Value| {
            api.call(
                "GET",
                &format!("{core}/{plural}/{}", text(name)),
                &Value::Null,
            )
            .ok()
        };
        let mut files = Vec::new();
        for mount in items(&pod["spec"]["containers"][0]["volumeMounts"]) {
            let volume = items(&pod["spec"]["volumes"])
                .iter()
                .find(|volume| volume["name"] == mount["name"])
                .unwrap();
            let folder = match &volume["persistentVolumeClaim"]["claimName"] {
                Value::Null => self.home.join(text(&mount["name"])),
                claim => self.home.with_file_name(text(
                    &get("persistentvolumeclaims", claim)?["metadata"]["uid"],
                )),
            };
            make_private_directory(&folder);
            for (plural, name) in [
                ("secrets", &volume["secret"]["secretName"]),
                ("configmaps", &volume["configMap"]["name"]),
            ] {
                for (key, value) in if name.is_null() {
                    Default::default()
                } else {
                    get(plural, name)?["data"].as_object()?.clone()
                } {
                    let listed = items(&volume["secret"]["items"]);
                    let path = if listed.is_empty() {
                        Some(key)
                    } else {
                        listed
                            .iter()
                            .find(|item| item["key"] == key)
                            .map(|item| text(&item["path"]))
                    };
                    files.extend(
                        path.map(|path| (folder.join(path), text(&value), plural == "secrets")),
                    );
                }
            }
            self.mounts.insert(text(&mount["mountPath"]), folder);
        }
        for (path, content, is_secret) in files {
            let content = if is_secret {
                BASE64_STANDARD.decode(content).unwrap()
            } else {
                self.localized(&content).into_bytes()
            };
            if fs::read(&path).ok().as_ref() != Some(&content) {
                // As root, the files are root's and the Pod's group's, as with fsGroup.
                let draft = self.home.join("draft");
                fs::write(&draft, content).unwrap();
                fs::set_permissions(
                    &draft,
                    fs::Permissions::from_mode(if unprivileged_id().is_some() {
                        0o640
                    } else {
                        0o600
                    }),
                )
                .unwrap();
                chown(&draft, None, unprivileged_id()).unwrap();
                fs::rename(draft, path).unwrap();
            }
        }
        Some(())
    }

    fn environment(&self, api: &Api, pod: &Value) -> Option<BTreeMap<String, String>> {
        let mut environment = BTreeMap::<String, String>::new();
        for variable in items(&pod["spec"]["containers"][0]["env"]) {
            let secret = &variable["valueFrom"]["secretKeyRef"];
            let value = match variable["valueFrom"]["fieldRef"]["fieldPath"].as_str() {
                Some("status.podIP") => self.address.clone(),
                Some(field) => text(pod.pointer(&format!("/{}", field.replace('.', "/")))?),
                None if secret.is_object() => {
                    let path = format!(
                        "/api/v1/namespaces/{}/secrets/{}",
                        text(&pod["metadata"]["namespace"]),
                        text(&secret["name"])
                    );
                    let encoded = text(
                        &api.call("GET", &path, &Value::Null).ok()?["data"][text(&secret["key"])],
                    );
                    String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?
                }
                None => environment.iter().fold(
                    self.localized(&text(&variable["value"])),
                    |value, (name, known)| value.replace(&format!("$({name})"), known),
                ),
            };
            environment.insert(text(&variable["name"]), value);
        }
        Some(environment)
    }

    /// Starts the process, or starts it again. `None` while it cannot start.
    pub fn keep_running(&mut self, api: &Api, pod: &Value) -> Option<()> {
        let is_running = self
            .process
            .as_mut()
            .is_some_and(|process| process.exit_code().is_none());
        if self
            .refreshed
            .is_some_and(|at| at.elapsed() < Duration::from_secs(1))
        {
            return is_running.then_some(());
        }
        self.refreshed = Some(Instant::now());
        self.mount(api, pod)?;
        if is_running {
            return Some(());
        }
        self.kill();
        let environment = self.environment(api, pod)?;
        let kubeconfig = api.service_account_kubeconfig(
            &text(&pod["metadata"]["namespace"]),
            &text(&pod["spec"]["serviceAccountName"]),
        )?;
        fs::write(self.home.join("kubeconfig"), kubeconfig).unwrap();
        let container = &pod["spec"]["containers"][0];
        let mut words: Vec<String> = items(&container["command"])
            .iter()
            .chain(items(&container["args"]))
            .map(|word| self.localized(&text(word)).replace("$$", "$"))
            .collect();
        if words.is_empty() {
            fs::write(
                self.home.join("postgres.yml"),
                self.spilo_configuration(pod, &environment).to_string(),
            )
            .unwrap();
            words = vec!["patroni".into(), "postgres.yml".into()];
        }
        let mut command = self.command(api, pod, &words[0])?;
        command.args(&words[1..]);
        self.process = Some(Process::start(
            &mut command,
            self.home.with_file_name(format!("{}.log", self.name)),
        ));
        Some(())
    }

    /// `program` with the environment and the user of the container.
    pub fn command(
        &self,
        api: &Api,
        pod: &Value,
        program: impl AsRef<Path>,
    ) -> Option<std::process::Command> {
        let mut command = isolated(program, &self.home);
        command
            .current_dir(&self.home)
            .envs(self.environment(api, pod)?)
            .env("KUBECONFIG", self.home.join("kubeconfig"));
        command.env(
            "PATH",
            format!(
                "{}:/usr/bin:/bin",
                tool("patroni").parent().unwrap().display()
            ),
        );
        if let Some(id) = unprivileged_id() {
            command.uid(id).gid(id);
        }
        Some(command)
    }

    pub fn signal(&mut self, signal: Signal) {
        self.process.as_mut().unwrap().signal(signal);
    }

    /// Runs the readiness probe, at most once a second.
    pub fn is_ready(&mut self, api: &Api, pod: &Value) -> bool {
        if self
            .probed
            .is_none_or(|(at, _)| at.elapsed() > Duration::from_secs(1))
        {
            let is_ready = self.probe(api, pod).unwrap_or(false);
            self.probed = Some((Instant::now(), is_ready));
        }
        self.probed.is_some_and(|(_, is_ready)| is_ready)
    }

    fn probe(&self, api: &Api, pod: &Value) -> Option<bool> {
        let probe = &pod["spec"]["containers"][0]["readinessProbe"];
        if let Some(path) = probe["httpGet"]["path"].as_str() {
            return Some(plain_http((&*self.address, 8008), &format!("GET {path}"), "").0 == 200);
        }
        let words = items(&probe["exec"]["command"]);
        let Some((program, arguments)) = words.split_first() else {
            return Some(true);
        };
        let mut command = self.command(api, pod, text(program))?;
        command.args(arguments.iter().map(|word| self.localized(&text(word))));
        Some(run(command.env("PGCONNECT_TIMEOUT", "5"), "").code == Some(0))
    }

    /// Asks the process to end, and says whether it has.
    pub fn terminate(&mut self) -> bool {
        let Some(process) = &mut self.process else {
            return true;
        };
        if !std::mem::replace(&mut self.is_terminating, true) {
            process.signal(Signal::TERM);
        }
        process.exit_code().is_some()
    }

    /// Ends Patroni and, as the end of a container would, the PostgreSQL that it started.
    pub fn kill(&mut self) {
        if self.process.take().is_none() {
            return;
        }
        let data_folders = self
            .mounts
            .values()
            .flat_map(|mount| [mount.join("data"), mount.join("pgroot/data")]);
        for (folder, content) in data_folders.filter_map(|folder| {
            fs::read_to_string(folder.join("postmaster.pid"))
                .ok()
                .map(|content| (folder, content))
        }) {
            let Some(pid) = content
                .lines()
                .next()
                .and_then(|line| line.parse::<u32>().ok())
            else {
                continue;
            };
            // The file may be stale, and the id someone else's by now.
            let is_ours = || {
                fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|words| {
                    String::from_utf8_lossy(&words).contains(folder.to_str().unwrap())
                })
            };
            if is_ours() {
                signal(pid, Signal::QUIT);
            }
            let deadline = Instant::now() + Duration::from_secs(10);
            while is_ours() && Instant::now() < deadline {
                std::thread::sleep(Duration::from_millis(20));
            }
        }
    }
}

impl Drop for RunningPod {
    fn drop(&mut self) {
        self.kill();
    }
}
