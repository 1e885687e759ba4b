//! Which differences make the operator replace Pods.
//!
//! At every update and every sync it compares the template that it would send with the stored one,
//! but only in some fields. So it replaces the Pods if the two renders differ in such a field, and
//! also if the new render differs there from its own stored form, as `restless` finds.

use foldhash::HashMap;
use k8s_openapi::api::core::v1 as core;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::cluster::{Cluster, Role};
use super::releases::Trait;
use super::render::Render;
use crate::render::decode::as_sent;
use crate::render::field::Field;
use crate::render::stored;
use crate::syntax::quantity::Quantity;

/// What the operator does about a difference between two Pod templates. Mildest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reaction {
    /// The Pods get it only with another roll.
    Overlooks,
    /// With `enable_lazy_spilo_upgrade`, a Pod gets a new image when it is next replaced.
    Waits,
    Patches,
    Rolls,
}

/// The two sides of one difference. A part that only one side has is on that side alone.
pub struct Mismatch<'r, 'a> {
    pub old: Option<Field<'r, 'a>>,
    pub new: Option<Field<'r, 'a>>,
    pub reaction: Reaction,
}

type Pair<'r, 'a> = (Field<'r, 'a>, Field<'r, 'a>);

fn at<'r, 'a>((old, new): Pair<'r, 'a>, key: &'a str) -> Pair<'r, 'a> {
    (old.get(key), new.get(key))
}

/// Whether both are stored alike under `key`, where they stand for a `T`.
fn are_alike<T: DeserializeOwned + Serialize>(key: &str, (old, new): Pair<'_, '_>) -> bool {
    let stored = |field| {
        let mut json = as_sent::<T>(field).ok()?;
        stored::complete(key, &mut json);
        let is_empty = json.as_array().is_some_and(Vec::is_empty);
        Some(if is_empty {
            serde_json::Value::Null
        } else {
            json
        })
    };
    old.is_identical(new) || stored(old).is_some_and(|old| Some(old) == stored(new))
}

fn are_same_text((old, new): Pair<'_, '_>) -> bool {
    old.is_identical(new) || (!old.is_given() && !new.is_given())
}

pub(super) fn name_of<'r>(item: Field<'r, '_>) -> &'r str {
    item.get("name").text().unwrap_or_default()
}

struct Comparison<'r, 'a> {
    cluster: Cluster<'a>,
    found: Vec<Mismatch<'r, 'a>>,
}

/// Every difference between the Pod templates of the instances. Under different settings, the
/// renders must be whole.
pub fn pods<'r, 'a>(old: &'r Render<'a>, new: &'r Render<'a>) -> Vec<Mismatch<'r, 'a>> {
    let mut comparison = Comparison {
        cluster: new.cluster,
        found: Vec::new(),
    };
    comparison.metadata(at((old.pod(), new.pod()), "metadata"));
    comparison.spec(at((old.pod(), new.pod()), "spec"));
    let differs = |key| {
        !old.cluster
            .spec
            .get(key)
            .is_identical(new.cluster.spec.get(key))
    };
    if new.cluster.is_whole || differs("postgresql") || differs("patroni") {
        comparison.configuration((old.configuration(), new.configuration()));
    }
    comparison.found
}

impl<'r, 'a> Comparison<'r, 'a> {
    fn note(&mut self, old: Option<Field<'r, 'a>>, new: Option<Field<'r, 'a>>, reaction: Reaction) {
        self.found.push(Mismatch { old, new, reaction });
    }

    fn unless(&mut self, are_alike: bool, (old, new): Pair<'r, 'a>, reaction: Reaction) {
        if !are_alike {
            self.note(Some(old), Some(new), reaction);
        }
    }

    fn text(&mut self, holders: Pair<'r, 'a>, key: &'a str, reaction: Reaction) {
        if !(holders.0.lacks(key) && holders.1.lacks(key)) {
            let pair = at(holders, key);
            self.unless(are_same_text(pair), pair, reaction);
        }
    }

    fn part<T: DeserializeOwned + Serialize>(
        &mut self,
        holders: Pair<'r, 'a>,
        key: &'a str,
        reaction: Reaction,
    ) {
        if !(holders.0.lacks(key) && holders.1.lacks(key)) {
            let pair = at(holders, key);
            self.unless(are_alike::<T>(key, pair), pair, reaction);
        }
    }

    /// Pairs items by their keys, in any order, and notes those that are left over.
    fn matched<K: Eq + std::hash::Hash>(
        &mut self,
        (old, new): (
            impl Iterator<Item = (K, Field<'r, 'a>)>,
            impl Iterator<Item = (K, Field<'r, 'a>)>,
        ),
        reaction: Reaction,
    ) -> Vec<Pair<'r, 'a>> {
        let mut left: HashMap<K, Vec<Field<'r, 'a>>> = HashMap::default();
        let old: Vec<_> = old.collect();
        old.into_iter()
            .rev()
            .for_each(|(key, item)| left.entry(key).or_default().push(item));
        let mut pairs = Vec::new();
        for (key, new) in new {
            match left.get_mut(&key).and_then(Vec::pop) {
                Some(old) => pairs.push((old, new)),
                None => self.note(None, Some(new), reaction),
            }
        }
        left.into_values()
            .flatten()
            .for_each(|old| self.note(Some(old), None, reaction));
        pairs
    }

    fn matched_by<K: Eq + std::hash::Hash>(
        &mut self,
        (old, new): Pair<'r, 'a>,
        key: impl Fn(Field<'r, 'a>) -> K,
        reaction: Reaction,
    ) -> Vec<Pair<'r, 'a>> {
        if old.is_identical(new) {
            return Vec::new();
        }
        // Mostly the same items stand in the same order.
        if old.items().map(&key).eq(new.items().map(&key)) {
            return old.items().zip(new.items()).collect();
        }
        let keyed = |list: Field<'r, 'a>| list.items().map(|item| (key(item), item));
        self.matched((keyed(old), keyed(new)), reaction)
    }

    fn entries(&mut self, (old, new): Pair<'r, 'a>, ignored: &[String], reaction: Reaction) {
        let kept = |map: Field<'r, 'a>| {
            map.entries()
                .filter(|(key, _)| !ignored.iter().any(|it| it == key))
        };
        if !old.is_identical(new) {
            for pair in self.matched((kept(old), kept(new)), reaction) {
                self.unless(are_same_text(pair), pair, reaction);
            }
        }
    }

    fn metadata(&mut self, metadata: Pair<'r, 'a>) {
        let is_patched = self.cluster.has(Trait::PatchesPodAnnotations);
        let reaction = if is_patched {
            Reaction::Patches
        } else {
            Reaction::Rolls
        };
        self.entries(at(metadata, "labels"), &[], Reaction::Rolls);
        self.entries(
            at(metadata, "annotations"),
            &self.cluster.settings.ignored_annotations,
            reaction,
        );
    }

    /// Where the Pods run, and as whom.
    fn placement(&mut self, pods: Pair<'r, 'a>) {
        use Reaction::Rolls;
        for key in [
            "serviceAccountName",
            "terminationGracePeriodSeconds",
            "priorityClassName",
        ] {
            self.text(pods, key, Rolls);
        }
        for key in ["runAsUser", "runAsGroup", "fsGroup"] {
            self.text(at(pods, "securityContext"), key, Rolls);
        }
        self.part::<core::NodeAffinity>(at(pods, "affinity"), "nodeAffinity", Rolls);
        self.part::<core::PodAntiAffinity>(at(pods, "affinity"), "podAntiAffinity", Rolls);
        self.part::<Vec<core::TopologySpreadConstraint>>(pods, "topologySpreadConstraints", Rolls);
    }

    fn spec(&mut self, pods: Pair<'r, 'a>) {
        use Reaction::{Overlooks, Rolls};
        self.placement(pods);
        self.text(pods, "schedulerName", Overlooks);

        let (old, new) = at(pods, "tolerations");
        let are_as_many = old.items().count() == new.items().count();
        self.part::<Vec<core::Toleration>>(
            pods,
            "tolerations",
            if are_as_many { Overlooks } else { Rolls },
        );
        // A volume that comes or goes does so with its mount.
        for volumes in self.matched_by(at(pods, "volumes"), name_of, Overlooks) {
            self.unless(volumes.0.is_identical(volumes.1), volumes, Overlooks);
        }
        for key in ["initContainers", "containers"] {
            let (old, new) = at(pods, key);
            let pairs = self.matched_by((old, new), name_of, Rolls);
            let are_moved = old
                .items()
                .zip(new.items())
                .any(|(a, b)| name_of(a) != name_of(b));
            if are_moved && old.items().count() == pairs.len() && pairs.len() == new.items().count()
            {
                self.note(Some(old), Some(new), Rolls);
            }
            pairs.into_iter().for_each(|pair| self.container(pair));
        }
    }

    fn container(&mut self, containers: Pair<'r, 'a>) {
        use Reaction::{Overlooks, Rolls, Waits};
        if containers.0.written().is_some() && containers.0.is_identical(containers.1) {
            return;
        }
        let is_lazy = self.cluster.settings.enable_lazy_spilo_upgrade;
        let sees_liveness = self.cluster.has(Trait::ComparesLivenessProbes);
        self.text(containers, "image", if is_lazy { Waits } else { Rolls });
        self.part::<core::Probe>(containers, "readinessProbe", Rolls);
        self.part::<core::Probe>(
            containers,
            "livenessProbe",
            if sees_liveness { Rolls } else { Overlooks },
        );
        self.part::<Vec<core::EnvFromSource>>(containers, "envFrom", Rolls);
        self.part::<core::SecurityContext>(containers, "securityContext", Rolls);
        self.resources(at(containers, "resources"));
        self.mounts(at(containers, "volumeMounts"));
        for ports in self.matched_by(at(containers, "ports"), number_of, Rolls) {
            self.unless(port_details(ports.0) == port_details(ports.1), ports, Rolls);
        }
        for variables in self.matched_by(at(containers, "env"), name_of, Rolls) {
            let is_apart = self.cluster.is_whole && name_of(variables.1) == "SPILO_CONFIGURATION";
            self.unless(is_apart || are_same_variable(variables), variables, Rolls);
        }
        for key in [
            "command",
            "args",
            "workingDir",
            "imagePullPolicy",
            "restartPolicy",
            "lifecycle",
            "startupProbe",
        ] {
            self.text(containers, key, Overlooks);
        }
    }

    fn resources(&mut self, resources: Pair<'r, 'a>) {
        let (old, new) = at(resources, "requests");
        // Between two containers without requests it skips the limits too.
        let has_requests = old.has_children() || new.has_children();
        let reaction = if has_requests {
            Reaction::Rolls
        } else {
            Reaction::Overlooks
        };
        if old.has_children() != new.has_children() {
            self.note(Some(old), Some(new), reaction);
        }
        for (old, new) in ["requests", "limits"].map(|key| at(resources, key)) {
            let keys = old.entries().chain(new.entries()).map(|(key, _)| key);
            // No container has more kinds of resources, and each is searched for.
            for amounts in keys.take(64).map(|key| at((old, new), key)) {
                let size = |it: Field<'_, '_>| it.quantity().unwrap_or(Quantity::ZERO);
                self.unless(size(amounts.0) == size(amounts.1), amounts, reaction);
            }
        }
    }

    fn mounts(&mut self, (old, new): Pair<'r, 'a>) {
        let path = |mount: Field<'r, 'a>| mount.get("mountPath").text();
        let pairs = self.matched_by((old, new), path, Reaction::Rolls);
        for mounts in pairs {
            self.unless(
                are_alike::<core::VolumeMount>("", mounts),
                mounts,
                Reaction::Rolls,
            );
        }
        if !self.cluster.has(Trait::IgnoresMountOrder) {
            self.unless(
                old.items().map(path).eq(new.items().map(path)),
                (old, new),
                Reaction::Rolls,
            );
        }
    }

    /// For `SPILO_CONFIGURATION`. The rest of it goes to Patroni's API.
    fn configuration(&mut self, values: Pair<'r, 'a>) {
        let local = at(values, "postgresql");
        self.text(local, "bin_dir", Reaction::Rolls);
        self.text(local, "pg_hba", Reaction::Rolls);
        self.entries(at(local, "parameters"), &[], Reaction::Rolls);
        self.text(at(values, "bootstrap"), "initdb", Reaction::Rolls);
    }
}

pub(super) fn number_of(port: Field<'_, '_>) -> Option<i64> {
    port.get("containerPort").integer()
}

pub(super) fn port_details<'r>(port: Field<'r, '_>) -> ([&'r str; 3], i64) {
    let text = |key, default| port.get(key).non_empty().unwrap_or(default);
    (
        [
            text("name", ""),
            text("hostIP", ""),
            text("protocol", "TCP"),
        ],
        port.get("hostPort").integer().unwrap_or(0),
    )
}

pub(super) fn are_same_variable(variables: Pair<'_, '_>) -> bool {
    let values = at(variables, "value");
    are_same_text(values)
        && (values.0.is_given() || are_alike::<core::EnvVarSource>("", at(variables, "valueFrom")))
}

/// Whether the last init container is removed in vain. The operator patches the StatefulSet with
/// what it has, so what it lacks stays there, unless something else has it make a new one.
pub fn keeps_init_containers<'a>(old: &Render<'a>, new: &Render<'a>) -> bool {
    let has_any = |it: &Render<'a>| it.instances().init_containers().next().is_some();
    if !has_any(old) || has_any(new) {
        return false;
    }
    let sets = [old, new].map(|it| it.cluster.stateful_set(it.pod().into()));
    let sets = (sets[0].read(), sets[1].read());
    let (specs, templates) = (at(sets, "spec"), at(at(sets, "spec"), "template"));
    let pods = at(templates, "spec");
    let mut comparison = Comparison {
        cluster: new.cluster,
        found: Vec::new(),
    };
    comparison.metadata(at(sets, "metadata"));
    comparison.metadata(at(templates, "metadata"));
    comparison.text(at(sets, "metadata"), "ownerReferences", Reaction::Rolls);
    comparison.text(specs, "volumeClaimTemplates", Reaction::Rolls);
    comparison.placement(pods);
    let are_as_many = |key| pods.0.get(key).items().count() == pods.1.get(key).items().count();
    let has_restless_placement = ["affinity", "topologySpreadConstraints"]
        .into_iter()
        .any(|key| {
            let mut is_altered = false;
            stored::alterations(key, pods.1.get(key), &mut |_, _| is_altered = true);
            is_altered
        });
    comparison.found.is_empty()
        && are_as_many("tolerations")
        && are_as_many("volumes")
        && !has_restless_placement
}

/// Those values of a pooler that may come from the settings, and that the operator looks at.
fn compared_defaults(render: &Render<'_>, role: Role) -> serde_json::Value {
    let cluster = &render.cluster;
    let container = render
        .pooler(role)
        .and_then(|it| it.main_containers().next());
    let [user, schema] = cluster.pooler_identity();
    serde_json::json!([
        container.map(|it| [it.get("image"), it.get("resources")]),
        cluster
            .secret_of(user.read().text().unwrap_or_default())
            .read(),
        schema.read(),
        cluster.pooler_count(),
        cluster.settings.enable_owner_references,
    ])
}

/// Whether the Pods of a pooler that both have are replaced. The operator writes its Deployment
/// only for some changes, and then with all that has changed since it last did.
pub fn replaces_pooler<'a>(old: &Render<'a>, new: &Render<'a>, role: Role) -> bool {
    let (old, new) = (&old.whole(), &new.whole());
    let Some((before, after)) = old.pooler(role).zip(new.pooler(role)) else {
        return false;
    };
    let templates = (before.template(), after.template());
    let mut comparison = Comparison {
        cluster: new.cluster,
        found: Vec::new(),
    };
    let annotations = at(at(templates, "metadata"), "annotations");
    comparison.entries(
        annotations,
        &new.cluster.settings.ignored_annotations,
        Reaction::Rolls,
    );
    let [before, after] = [old, new].map(|it| Field::from(it.cluster.spec.get("connectionPooler")));
    let owners = [old, new].map(|it| it.cluster.metadata.get("ownerReferences"));
    let defaults = [old, new].map(|it| compared_defaults(it, role));
    let is_written = !comparison.found.is_empty()
        || !(before.is_identical(after) || (!before.has_children() && !after.has_children()))
        || !owners[0].is_identical(owners[1])
        || defaults[0] != defaults[1];
    comparison.found.clear();
    comparison.entries(annotations, &[], Reaction::Rolls);
    comparison.metadata(at(templates, "metadata"));
    comparison.spec(at(templates, "spec"));
    is_written && !comparison.found.is_empty()
}
