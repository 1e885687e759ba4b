//! Works out what shows that the operator has carried out a change. After its restart it does so
//! without writing a status.
//!
//! Only what the change has altered is compared with the live objects, so neither the API server's
//! defaults nor a setting that pgwarden has guessed wrongly can get in the way.

use serde_json::Value;

use crate::observe::Sight;
use crate::render::contents::Contents;
use crate::render::{Manifest, as_child};
use crate::syntax::quantity::Quantity;

/// Stands for Patroni's dynamic configuration among the kinds of children.
pub const PATRONI_CONFIG: &str = "PatroniConfig";
const SPILO_VARIABLE: &str = "SPILO_CONFIGURATION";

/// How much of a change is seen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Evidence {
    /// Some of it is not there, or nothing of it could be seen.
    #[default]
    Lacking,
    InPlace,
    /// It is in the Pods' template, and in effect only once they have been replaced.
    AfterRoll,
}

/// What is made of one spec.
pub struct Made {
    /// Each with its `kind` and `metadata.name`.
    children: Vec<Value>,
    contents: Contents,
}

/// One child, before and after a change. Null stands for none.
pub struct Alteration {
    pub kind: String,
    pub name: String,
    old: Value,
    new: Value,
}

impl Made {
    pub fn of(manifest: &Manifest<'_>) -> Option<Self> {
        let render = manifest.render().whole();
        let children = render.children();
        let sent = children.iter().map(|child| as_child(child.read()).ok());
        let mut children: Vec<Value> = sent.collect::<Option<_>>()?;
        // They follow from the number of instances, and pgwarden may have no right to read them.
        children.retain(|child| child["kind"] != "PodDisruptionBudget");
        let mut config = take_dynamic_config(children.first_mut()?)?;
        // The database tells of these two.
        config
            .as_object_mut()?
            .retain(|key, _| key != "postgresql" && key != "slots");
        config["kind"] = PATRONI_CONFIG.into();
        children.push(config);
        Some(Self {
            children,
            contents: Contents::of(manifest),
        })
    }

    pub fn asks_more_of_the_database(&self, old: &Self) -> bool {
        self.contents.goes_beyond(&old.contents)
    }

    /// Whether a look with this `sight` has seen all that is asked of the database beyond `old`.
    pub fn is_news_within(&self, sight: &Sight, old: &Self) -> bool {
        let mut parameters = self.contents.parameters.iter();
        let hides_one = parameters.any(|it| {
            sight.hidden_parameters.contains(&it.0) && !old.contents.parameters.contains(it)
        });
        !hides_one && sight.closed == 0 && sight.dim_looks == 0 && !self.contents.is_partial
    }

    pub fn alterations_since(&self, old: &Self) -> Vec<Alteration> {
        let identity = |child: &Value| {
            [&child["kind"], &child["metadata"]["name"]]
                .map(|it| it.as_str().unwrap_or_default().to_owned())
        };
        let mut all: Vec<_> = self
            .children
            .iter()
            .chain(&old.children)
            .map(identity)
            .collect();
        all.sort();
        all.dedup();
        let alteration = |wanted: [String; 2]| {
            let [old, new] = [old, self].map(|made| {
                let mut children = made.children.iter();
                children
                    .find(|it| identity(it) == wanted)
                    .cloned()
                    .unwrap_or_default()
            });
            let [kind, name] = wanted;
            (old != new).then_some(Alteration {
                kind,
                name,
                old,
                new,
            })
        };
        all.into_iter().filter_map(alteration).collect()
    }
}

/// Takes `bootstrap.dcs` out of a StatefulSet, where the operator does not keep it up to date.
fn take_dynamic_config(set: &mut Value) -> Option<Value> {
    let variables = set
        .pointer_mut("/spec/template/spec/containers/0/env")?
        .as_array_mut()?;
    let variable = variables
        .iter_mut()
        .find(|it| it["name"] == SPILO_VARIABLE)?;
    let mut configuration: Value = serde_json::from_str(variable["value"].as_str()?).ok()?;
    let dynamic = configuration
        .get_mut("bootstrap")?
        .as_object_mut()?
        .remove("dcs");
    variable["value"] = configuration.to_string().into();
    dynamic
}

impl Alteration {
    /// The operator puts an annotation on the running Pods, which then keep their old revision.
    pub fn evidence(&self) -> Evidence {
        let differs = |path| self.old.pointer(path) != self.new.pointer(path);
        let of_pods = ["/spec/template/spec", "/spec/template/metadata/labels"];
        match self.kind == "StatefulSet" && of_pods.into_iter().any(differs) {
            true => Evidence::AfterRoll,
            false => Evidence::InPlace,
        }
    }

    /// `live` is null if the child does not exist.
    pub fn is_seen_in(&self, mut live: Value) -> bool {
        if self.old.is_null() || self.new.is_null() {
            return live.is_null() == self.new.is_null();
        }
        take_dynamic_config(&mut live);
        !live.is_null() && follows(&self.old, &self.new, &live)
    }
}

fn is_same(sent: &Value, stored: &Value) -> bool {
    let amount = |value: &Value| Quantity::parse(value.as_str()?);
    sent == stored
        || (sent.is_number() && sent.as_f64() == stored.as_f64())
        || (amount(sent).is_some() && amount(sent) == amount(stored))
}

/// Whether `live` has each value in which `new` differs from `old`, and none that `new` has lost.
fn follows(old: &Value, new: &Value, live: &Value) -> bool {
    fn items(list: &Value) -> &[Value] {
        list.as_array().map_or(&[], Vec::as_slice)
    }
    fn by_name<'a>(list: &'a Value, name: &Value) -> &'a Value {
        let found = items(list).iter().find(|it| it["name"] == *name);
        found.unwrap_or(&Value::Null)
    }
    let both = || items(old).iter().chain(items(new));
    match if new.is_null() { old } else { new } {
        _ if old == new => true,
        Value::Object(_) => {
            let mut fields = [old, new]
                .into_iter()
                .filter_map(Value::as_object)
                .flatten();
            fields.all(|(key, _)| follows(&old[key], &new[key], &live[key]))
        }
        Value::Array(_) if both().all(|it| it["name"].is_string()) => both().all(|item| {
            let [old, new, live] = [old, new, live].map(|list| by_name(list, &item["name"]));
            new.is_null() == live.is_null() && follows(old, new, live)
        }),
        Value::Array(_) => {
            let mut places = 0..items(new).len();
            items(live).len() == items(new).len()
                && places.all(|at| follows(&old[at], &new[at], &live[at]))
        }
        _ if new.is_null() => !is_same(old, live),
        // Patroni's configuration leaves out what is off.
        _ => is_same(new, live) || (*new == false && live.is_null()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::settings::OperatorSettings;
    use crate::render::ask_manifest;
    use crate::testing::example_cluster;

    fn made(spec: &str) -> Made {
        ask_manifest(
            &example_cluster(spec),
            &OperatorSettings::default(),
            Made::of,
        )
        .unwrap()
    }

    #[test]
    fn a_change_and_its_undoing_are_seen_in_the_new_children_and_not_in_the_old() {
        for spec in [
            "numberOfInstances: 3",
            "dockerImage: other",
            "env: [{name: A, value: b}]",
            "resources: {limits: {memory: 2Gi}}",
            "tolerations: [{key: a, operator: Exists}]",
            "sidecars: [{name: a, image: b}]",
            "podAnnotations: {a: b}",
            "enableConnectionPooler: true",
            "enableLogicalBackup: true",
            "enableMasterLoadBalancer: true",
            "patroni: {ttl: 60}",
            "patroni: {pg_hba: [local all all trust]}",
            "volume: {size: 500Gi}",
        ] {
            for (old, new) in [(made(""), made(spec)), (made(spec), made(""))] {
                let altered = new.alterations_since(&old);
                assert!(
                    altered.iter().all(|it| it.is_seen_in(it.new.clone())),
                    "{spec}"
                );
                assert!(
                    altered.iter().any(|it| !it.is_seen_in(it.old.clone())),
                    "{spec}"
                );
            }
        }
    }

    #[test]
    fn a_parameter_for_patronis_api_alters_no_child() {
        let (old, new) = (made(""), made("postgresql: {parameters: {work_mem: 8MB}}"));
        assert!(new.alterations_since(&old).is_empty());
        assert!(new.asks_more_of_the_database(&old));
    }
}
