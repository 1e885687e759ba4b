//! The effect of each field in managed mode. It is found by building the children with the code
//! that the reconciler uses, before and after the change, and comparing them.

use kube::api::ObjectMeta;
use serde_json::{Map, Value, json};

use super::diff::{Difference, Pair};
use super::effect::{Effect, Impact};
use super::parameters::{of_parameter, of_slot};
use super::shared::{self, Update};
use crate::model::cluster::Cluster;
use crate::model::managed::is_owned_parameter;
use crate::model::metadata::{CONTROLLER_ANNOTATION, MANAGER};
use crate::render::managed::patroni_config::dynamic;
use crate::render::managed::secrets::Credentials;
use crate::render::managed::stateful_set::stateful_set;
use crate::rules::Subject;

/// Remembers the last field that was tried, since all differences in one field come in a row.
#[derive(Default)]
pub struct Trials<'a>(Option<(Vec<&'a str>, Impact)>);

impl<'a> Trials<'a> {
    pub fn of_field(&mut self, difference: &Difference<'a>, update: Update<'_, 'a>) -> Impact {
        let leaf = difference.leaf();
        match difference.keys[1..] {
            ["numberOfInstances"] => shared::of_instances(update),
            ["postgresql", "version"] => Effect::Unknown.because("managed mode does not upgrade"),
            ["postgresql", "parameters", name]
                if is_owned_parameter(&name.to_ascii_lowercase()) =>
            {
                Effect::None.because("pgwarden sets it itself")
            }
            ["postgresql", "parameters", name] => of_parameter(name, leaf, update),
            ["volume", "size"] => shared::of_size(leaf),
            ["users" | "databases", ..] => shared::of_users(difference),
            ["service" | "allowedSourceRanges", ..] => shared::of_service(difference),
            ["patroni", "slots", _, ..] => of_slot(difference.pairs[3], update),
            ["patroni", "switchover", ..] => shared::of_switchover(difference, update),
            ["resources", ..]
                if leaf
                    .old
                    .quantity()
                    .is_some_and(|was| Some(was) == leaf.new.quantity()) =>
            {
                of_respelling(leaf)
            }
            [section @ ("patroni" | "volume"), field, ..] => self.tried(&[section, field], update),
            [field, ..] => self.tried(&[field], update),
            [] => Effect::Unknown.because("the spec is not a map"),
        }
    }

    fn tried(&mut self, path: &[&'a str], update: Update<'_, 'a>) -> Impact {
        let last = self.0.take().filter(|(tried, _)| tried == path);
        let (_, impact) = self
            .0
            .insert(last.unwrap_or_else(|| (path.to_vec(), try_field(path, update))));
        impact.clone()
    }
}

/// The API server writes an amount in its shortest form, but keeps to powers of two or of ten.
fn of_respelling(Pair { old, new }: Pair<'_>) -> Impact {
    let [was_binary, is_binary] =
        [old, new].map(|node| node.text().map(|text| text.ends_with('i')));
    match was_binary == is_binary {
        true => Effect::None.because("it is the same amount"),
        false => Effect::Unknown.because(
            "it is the same amount, but the next write of the StatefulSet may replace the Pods \
             for it",
        ),
    }
}

/// Compares the children of two clusters that have only the field at `path`, as it was and as it
/// is. No child depends on two fields in a way that would change the answer.
fn try_field<'a>(path: &[&'a str], Update { old, new }: Update<'_, 'a>) -> Impact {
    let metadata = ObjectMeta {
        name: Some(new.name.to_owned()),
        annotations: Some([(CONTROLLER_ANNOTATION.to_owned(), MANAGER.to_owned())].into()),
        ..ObjectMeta::default()
    };
    let login = Credentials {
        username: String::new(),
        password: String::new(),
    };
    let children = |subject: &Subject<'a>| {
        let mut spec = path.iter().rfold(
            json!(subject.spec.at(path)),
            |inner, key| json!({*key: inner}),
        );
        // The default image follows the version, and synchronous_mode the number of instances.
        spec["postgresql"] = json!({"version": new.spec.at(&["postgresql", "version"])});
        spec["numberOfInstances"] = new.instances().into();
        let cluster = Cluster::new(&metadata, spec, Value::Null);
        let set = stateful_set(&cluster, 1, &login, new.settings).spec;
        let patroni = dynamic(&cluster.spec, new.settings, &Map::new());
        (set.template, set.volume_claim_templates, patroni)
    };
    let (before, after) = (children(old), children(new));
    match () {
        () if before.0 != after.0 => Effect::Roll.because("it is part of the Pod template"),
        () if before.1 != after.1 => Effect::Online.because("only new volumes follow it"),
        () if before.2 != after.2 => Effect::Online.because("Patroni takes it up as it runs"),
        () if path == ["tls"] => Effect::Online.because("PostgreSQL reloads its certificates"),
        () => Effect::None.because("nothing that runs depends on it"),
    }
}
