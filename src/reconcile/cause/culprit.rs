//! The field of the manifest, or the operator's setting, behind a Pod's trouble.

use std::sync::LazyLock;

use regex::Regex;

use crate::observe::{Fault, Trouble};
use crate::render::{Field, Manifest, Mode, Origin, PodSet};

/// What the scheduler or an admission plugin says, and the field that it is about.
const SIGNS: [(&str, &[&str]); 9] = [
    ("node affinity/selector", &["nodeAffinity"]),
    ("topology spread", &["topologySpreadConstraints"]),
    ("untolerated taint", &["tolerations"]),
    ("PersistentVolumeClaim", &["volume"]),
    ("requests.storage", &["volume", "size"]),
    ("exceeded quota", &["resources"]),
    ("failed quota", &["resources"]),
    ("usage per", &["resources"]),
    ("limit to request ratio", &["resources"]),
];

fn named(origin: Origin<'_>) -> Option<String> {
    match origin {
        Origin::Manifest(node) if !node.is_set() => None,
        Origin::Operator => None,
        origin => Some(origin.to_string()),
    }
}

fn if_set(manifest: &Manifest<'_>, path: &[&'static str]) -> Option<String> {
    named(Origin::Manifest(manifest.spec.at(path)))
}

/// The field that names an object of which `message` speaks.
fn by_reference(manifest: &Manifest<'_>, message: &str) -> Option<String> {
    let is_part = |c: char| c.is_alphanumeric() || "-._".contains(c);
    let words = || message.split(|c| !is_part(c));
    let references = manifest.references().into_iter();
    let mentioned = references.filter(|it| words().any(|word| word == it.name));
    // Many variables can come from one Secret, and the message names the key that it lacks.
    let best =
        mentioned.min_by_key(|it| it.keys.iter().all(|(key, _)| words().all(|it| it != *key)))?;
    named(
        best.setting
            .map_or(Origin::Manifest(best.node), Origin::Setting),
    )
}

fn by_sign(manifest: &Manifest<'_>, message: &str) -> Option<String> {
    let mut signs = SIGNS.iter().filter(|(sign, _)| message.contains(sign));
    signs.find_map(|(_, path)| if_set(manifest, path))
}

pub fn of_trouble(manifest: &Manifest<'_>, pods: &PodSet<'_>, trouble: &Trouble) -> Option<String> {
    let is_it = |it: &Field<'_, '_>| it.get("name").text() == Some(&trouble.container);
    let container = pods.containers().find(is_it);
    let message = &*trouble.message;
    let of_container = || owner_of(container?.get("name"));
    match trouble.fault {
        Fault::Unschedulable => {
            let lacking = message.split("Insufficient ").nth(1);
            let lacking = lacking.and_then(|rest| rest.split([',', '.', ' ']).next());
            let requests = pods
                .main_containers()
                .flat_map(|it| it.at(&["resources", "requests"]).entries());
            let amounts = requests.filter(|(name, _)| Some(*name) == lacking);
            match amounts.max_by_key(|(_, amount)| amount.quantity()) {
                Some((_, largest)) => named(largest.origin),
                None => by_sign(manifest, message),
            }
        }
        Fault::Unclaimed => if_set(manifest, &["schedulerName"]),
        Fault::Image => named(container?.get("image").origin),
        Fault::OutOfMemory => named(container?.at(&["resources", "limits", "memory"]).origin),
        Fault::NotStarted => by_reference(manifest, message).or_else(of_container),
        Fault::Ended { .. } | Fault::Initializing => of_container(),
    }
}

/// For an Event about a Pod that cannot be made, or cannot mount its volumes.
pub fn of_warning(manifest: &Manifest<'_>, message: &str) -> Option<String> {
    by_path(manifest, message)
        .or_else(|| by_reference(manifest, message))
        .or_else(|| by_volume(manifest, message))
        .or_else(|| by_sign(manifest, message))
}

fn by_volume(manifest: &Manifest<'_>, message: &str) -> Option<String> {
    let name = message.split_once("for volume \"")?.1.split('"').next();
    let mut names = manifest
        .pod_sets()
        .next()?
        .own_volumes()
        .map(|it| it.get("name"));
    owner_of(names.find(|it| it.text() == name)?)
}

/// The entry of a list that has this `name`.
fn owner_of(name: Field<'_, '_>) -> Option<String> {
    let path = named(name.origin)?;
    Some(path.strip_suffix(".name").unwrap_or(&path).to_owned())
}

/// The API server names the place in the Pod that it refuses.
pub fn by_path(manifest: &Manifest<'_>, message: &str) -> Option<String> {
    static PATH: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r"is invalid: \[?(?:spec\.template\.)?(spec(?:\.[A-Za-z]+|\[[0-9]+\])+)").ok()
    });
    let path = PATH.as_ref()?.captures(message)?.get(1)?.as_str();
    // The StatefulSet's controller puts the claim before the other volumes.
    let is_shifted = path.starts_with("spec.volumes") && !message.contains("spec.template.");
    if path.starts_with("spec.volumeClaimTemplates") {
        return of_claim(manifest);
    } else if manifest.mode != Mode::Operator || is_shifted {
        return None;
    }
    let render = manifest.render().whole();
    let mut steps = path.split(['.', '[', ']']).filter(|step| !step.is_empty());
    let field = steps.try_fold(render.pod(), |field, step| match step.parse() {
        Ok(index) => field.items().nth(index),
        Err(_) => Some(field.fields().find(|(key, _)| *key == step)?.1),
    })?;
    named(field.origin)
}

pub fn of_probe(manifest: &Manifest<'_>) -> Option<String> {
    let mut containers = manifest.pod_sets().next()?.main_containers();
    named(
        containers
            .find(|it| it.get("livenessProbe").is_set())?
            .get("livenessProbe")
            .origin,
    )
}

pub fn of_claim(manifest: &Manifest<'_>) -> Option<String> {
    let paths = [
        &["volume", "selector"][..],
        &["volume", "storageClass"],
        &["volume"],
    ];
    paths.into_iter().find_map(|path| if_set(manifest, path))
}

/// What is known to stop the operator before it makes the StatefulSet.
pub fn of_missing_set(manifest: &Manifest<'_>) -> Option<String> {
    let obstacle = (manifest.mode == Mode::Operator).then(|| manifest.render().obstacle());
    obstacle
        .flatten()
        .map(|it| format!("{}: {}", it.origin, it.why))
}
