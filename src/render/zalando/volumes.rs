//! The volumes of a Pod, and which container mounts each.

use super::cluster::Cluster;
use super::dropped::{Dropped, Why};
use super::env::variable;
use crate::document::Node;
use crate::model::names::DATA_VOLUME;
use crate::model::spilo::DATA_MOUNT;
use crate::render::value::{Origin, Value, object, setting};
use crate::syntax::name_set::NameSet;

pub const POSTGRES: &str = "postgres";
/// A manifest can ask for the square of its size. etcd could not store so many.
const MAX_MOUNTS: usize = 20_000;
const TLS_FOLDER: &str = "/tls";
const AUTHORITY_FOLDER: &str = "/tlsca";
/// Readable by the Pod's `fsGroup`.
const TLS_MODE: i64 = 0o640;

/// Where a volume is mounted.
enum Targets<'a> {
    Postgres,
    All,
    Listed(Node<'a>),
}

/// A volume that is asked for, with its mount.
pub struct Request<'a> {
    pub volume: Value<'a>,
    pub mount: Value<'a>,
    targets: Targets<'a>,
}

/// `holder` has `subPath` and `isSubPathExpr`.
fn mount<'a>(
    name: impl Into<Value<'a>>,
    path: impl Into<Value<'a>>,
    holder: Node<'a>,
) -> Value<'a> {
    let (folder, is_expression) = (holder.get("subPath"), holder.get("isSubPathExpr"));
    let key = if is_expression.is_true() {
        "subPathExpr"
    } else {
        "subPath"
    };
    object! { "name": name.into(), "mountPath": path.into(), key: folder }.at(is_expression)
}

impl<'a> Request<'a> {
    fn new(
        name: Value<'a>,
        path: Value<'a>,
        source: (&'a str, Value<'a>),
        targets: Targets<'a>,
    ) -> Self {
        let origin = name.read().origin;
        Self {
            mount: object! { "name": name.clone(), "mountPath": path }.by(origin),
            volume: Value::map([("name", name), source]).by(origin),
            targets,
        }
    }

    fn in_memory(name: Value<'a>, path: &'a str, targets: Targets<'a>) -> Self {
        Self::new(
            name,
            path.into(),
            ("emptyDir", object! { "medium": "Memory" }),
            targets,
        )
    }

    fn of_certificates(secret: Node<'a>, folder: &'a str) -> Self {
        let source = object! { "secretName": secret, "defaultMode": TLS_MODE };
        Self::new(
            secret.into(),
            folder.into(),
            ("secret", source),
            Targets::Postgres,
        )
    }

    fn additional(entry: Node<'a>) -> Self {
        let (name, listed) = (entry.get("name"), entry.get("targetContainers"));
        let sources = entry.get("volumeSource").fields();
        let sources = sources.filter(|(key, _)| !key.eq_ignore_ascii_case("name"));
        let fields = [("name", name)].into_iter().chain(sources);
        Self {
            volume: Value::map(fields.map(|(key, node)| (key, Value::in_any_case(node))))
                .at(entry.get("volumeSource")),
            mount: mount(name, entry.get("mountPath"), entry).at(entry),
            targets: if listed.has_children() {
                Targets::Listed(listed)
            } else {
                Targets::Postgres
            },
        }
    }
}

impl<'a> Cluster<'a> {
    pub(super) fn data_mount(&self) -> Value<'a> {
        mount(DATA_VOLUME, DATA_MOUNT, self.spec.get("volume"))
    }

    /// The folder of the volume that holds the data, and whether the kubelet fills in variables.
    pub fn data_folder(&self) -> (Vec<&'a str>, bool) {
        let volume = self.spec.get("volume");
        let path = volume.get("subPath").text().unwrap_or_default();
        let steps = path.split('/').filter(|step| !matches!(*step, "" | "."));
        (
            steps.collect(),
            path.contains("$(") && volume.get("isSubPathExpr").is_true(),
        )
    }

    /// That of `additional_secret_mount`, which the backup's Pods get too.
    pub(super) fn shared_secret(&self) -> Option<Request<'a>> {
        let name = setting!(self.settings, additional_secret_mount);
        name.read().non_empty()?;
        let path = setting!(self.settings, additional_secret_mount_path);
        let source = ("secret", object! { "secretName": name.clone() });
        Some(Request::new(name, path, source, Targets::All))
    }

    /// The folder of the CA's file, and the Secret that is mounted there if it is another one.
    fn authority(&self) -> (&'static str, Option<Node<'a>>) {
        let tls = self.spec.get("tls");
        match tls
            .get("caFile")
            .non_empty()
            .and(tls.get("caSecretName").non_empty())
        {
            Some(_) => (AUTHORITY_FOLDER, Some(tls.get("caSecretName"))),
            None => (TLS_FOLDER, None),
        }
    }

    pub(super) fn tls_volumes(&self) -> Vec<Request<'a>> {
        let secret = self.spec.get("tls").get("secretName");
        if secret.non_empty().is_none() {
            return Vec::new();
        }
        let (folder, authority) = self.authority();
        let authority = authority.map(|secret| Request::of_certificates(secret, folder));
        [Request::of_certificates(secret, TLS_FOLDER)]
            .into_iter()
            .chain(authority)
            .collect()
    }

    /// With the paths of the certificate, its key and the CA.
    pub(super) fn tls_variables(&self, names: [&'a str; 3]) -> Vec<Value<'a>> {
        let tls = self.spec.get("tls");
        let files = [
            ("certificateFile", TLS_FOLDER, Some("tls.crt")),
            ("privateKeyFile", TLS_FOLDER, Some("tls.key")),
            ("caFile", self.authority().0, None),
        ];
        let path = |(name, (key, folder, default)): (&'a str, (_, _, Option<&str>))| {
            tls.get("secretName").non_empty()?;
            let file = tls.get(key).non_empty().or(default)?;
            Some(variable(
                name,
                Value::from(within(folder, file)).at(tls.get(key)),
            ))
        };
        names.into_iter().zip(files).filter_map(path).collect()
    }

    /// The instances' volumes, and the mounts of each of the `containers` beyond the data volume.
    pub(super) fn volumes(
        &self,
        containers: &[&str],
        dropped: &mut Vec<Dropped<'a>>,
    ) -> (Value<'a>, Vec<Vec<Value<'a>>>) {
        // The manifest can turn it on, but not off.
        let asked = self.spec.get("enableShmVolume");
        // Whoever turns it off there may have turned it off in the operator too.
        let origin = match asked.is_set() && !asked.is_true() && !self.settings.are_read {
            true => Origin::Unknown("enable_shm_volume"),
            false => Origin::Manifest(asked),
        };
        let shm = Value::from("dshm").by(origin);
        let own = [
            (asked.is_true() || self.settings.enable_shm_volume)
                .then(|| Request::in_memory(shm, "/dev/shm", Targets::Postgres)),
            self.settings.share_pgsocket_with_sidecars.then(|| {
                Request::in_memory("postgresql-run".into(), "/var/run/postgresql", Targets::All)
            }),
            self.shared_secret(),
        ];
        let own = own.into_iter().flatten().map(|request| (request, true));
        let listed = self
            .spec
            .get("additionalVolumes")
            .items()
            .map(Request::additional);
        let asked = listed
            .chain(self.tls_volumes())
            .map(|request| (request, false));

        let (mut volumes, mut mounts) = (Vec::new(), vec![Vec::new(); containers.len()]);
        let (mut paths, mut count) = (NameSet::from_iter([DATA_MOUNT]), 0);
        for (
            Request {
                volume,
                mount,
                targets,
            },
            is_own,
        ) in own.chain(asked)
        {
            let place = mount.read().origin.node();
            let mut drop = |node: Option<Node<'a>>, why| {
                dropped.extend(node.map(|node| Dropped { node, why }));
            };
            let path = mount
                .read()
                .get("mountPath")
                .lasting_text()
                .unwrap_or_default();
            let has_volume = is_own || paths.insert(path);
            let names = match targets {
                // It is still mounted in the containers that it names, though it has no volume.
                Targets::Listed(list) => list.items().map(|it| (it.text(), Some(it))).collect(),
                _ if !has_volume => {
                    drop(place, Why::PathTaken);
                    Vec::new()
                }
                Targets::Postgres => vec![(Some(POSTGRES), None)],
                Targets::All => vec![(Some("all"), None)],
            };
            for (target, node) in names {
                let all = containers.iter().zip(&mut mounts);
                let before = count;
                for (_, mounts) in
                    all.filter(|(name, _)| [Some("all"), Some(**name)].contains(&target))
                {
                    mounts.push(mount.clone());
                    count += 1;
                }
                if count == before {
                    drop(node, Why::NoSuchContainer);
                }
                if count > MAX_MOUNTS {
                    break;
                }
            }
            volumes.extend(has_volume.then_some(volume));
            if count.max(volumes.len()) > MAX_MOUNTS {
                drop(place, Why::TooMany);
                break;
            }
        }
        (Value::list(volumes), mounts)
    }
}

/// The path of `file` in `folder`, in its shortest form. An absolute one stays as it is.
fn within(folder: &str, file: &str) -> String {
    if file.starts_with('/') {
        return file.to_owned();
    }
    if !file.contains('/') && !file.starts_with('.') {
        return [folder, "/", file].concat();
    }
    let mut steps = Vec::new();
    for step in folder.split('/').chain(file.split('/')) {
        match step {
            "" | "." => {}
            ".." => _ = steps.pop(),
            _ => steps.push(step),
        }
    }
    format!("/{}", steps.join("/"))
}
