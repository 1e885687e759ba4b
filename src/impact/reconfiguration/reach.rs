//! What a change of the operator does to one cluster, and which setting does it.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::json;

use super::aspects::{Aspect, aspects};
use super::checklist::{Note, notes};
use super::keys::{KeyChange, PREFIX, Reconfiguration};
use crate::document::{Document, Node};
use crate::impact::changes::Change;
use crate::impact::effect::{Effect, Impact};
use crate::impact::health::Health;
use crate::impact::values::{MAX_LENGTH, Values};
use crate::model::metadata::CONTROLLER_ANNOTATION;
use crate::model::operator::Bearing;
use crate::model::settings::{OperatorSettings, Pairs};
use crate::render::SharedEnvironment;
use crate::rules::{Course, Evidence, Harm, Kind, Mode, Operation, Subject, courses};
use crate::secrecy;
use crate::text::{printable, shown_key};

/// Each takes two renders of each cluster. The effect of the others is told together.
const MAX_VARIABLES: usize = 20;
const POD_ENVIRONMENT: &str = "pod_environment_configmap";
const POD_SECRET: &str = "pod_environment_secret";

/// One cluster.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub stored: Node<'a>,
    /// Its manifest, if that is applied along with the change.
    pub coming: Option<Node<'a>>,
    pub namespace: &'a str,
    /// Before and after.
    pub shared: [&'a SharedEnvironment; 2],
    pub evidence: Evidence<'a>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// One change, with the gravest effect.
    Effect,
    /// A change for each setting that reaches the cluster.
    Settings,
}

pub struct Reached {
    /// `NAMESPACE/NAME`, fit to be shown.
    pub name: String,
    /// Gravest first.
    pub changes: Vec<Change>,
    pub is_outage: bool,
    pub(super) courses: Vec<(Harm, Course)>,
    /// When its oldest Pod was made.
    pub(super) since: Option<Timestamp>,
    pub(super) notes: Vec<Note>,
}

impl Reached {
    /// Whether a rule has something to say of it.
    pub fn is_in_danger(&self) -> bool {
        self.courses.iter().any(|it| it.1 != Course::Averts)
    }
}

type Side<'a> = (&'a OperatorSettings, &'a SharedEnvironment);

fn between<'a>([old, new]: [Node<'a>; 2], namespace: &'a str, sides: [Side<'a>; 2]) -> Subject<'a> {
    let mut subject = Subject::new(Kind::Postgresql, Operation::Inspect, new, sides[1].0);
    let surroundings = subject.surroundings;
    subject = subject.within(namespace, surroundings).sharing(sides[1].1);
    subject.replacing_under(old, sides[0].0, sides[0].1)
}

/// The `manifest` once it is stored. One in a file has no uid, and owner references need one.
fn as_it_will_be(manifest: Node<'_>, stored: Node<'_>) -> serde_json::Value {
    let metadata = |key| manifest.at(&["metadata", key]);
    json!({
        "metadata": {
            "name": metadata("name"),
            "labels": metadata("labels"),
            "annotations": metadata("annotations"),
            "ownerReferences": metadata("ownerReferences"),
            "uid": stored.at(&["metadata", "uid"]).text().unwrap_or("unknown"),
        },
        "spec": manifest.get("spec"),
        "status": stored.get("status"),
    })
}

/// What a setting does where no render shows it.
fn of_bearing(key: &KeyChange, subject: &Subject<'_>) -> Option<Impact> {
    let team = subject.spec.get("teamId").text().unwrap_or_default();
    let has_prefix = subject
        .name
        .to_lowercase()
        .starts_with(&format!("{}-", team.to_lowercase()));
    Some(match key.bearing {
        Bearing::Roles => Effect::Online.because("the operator may add or alter roles"),
        Bearing::Passwords => Effect::Online
            .because("Secrets may get new user names or passwords, which clients must read again"),
        Bearing::Volumes => Effect::Online.because("the operator may change the volumes in place"),
        Bearing::Metadata => Effect::Online.because("the operator changes only metadata"),
        Bearing::Scope if key.name == "enable_team_id_clustername_prefix" && !has_prefix => {
            Effect::Unknown
                .because("its name lacks the teamId, so this decides whether it is synced")
        }
        _ => return None,
    })
}

fn of_harm(harm: Harm) -> Option<&'static str> {
    Some(match harm {
        Harm::Store => {
            "old and new Pods look for the leader lock in different stores, so it has no primary, \
             or two"
        }
        Harm::Labels => "the Services no longer select its Pods, and every sync fails",
        Harm::RoleLabel => {
            "the Services select no Pod, and the primary is deleted with no switchover"
        }
        Harm::Users | Harm::Secrets => {
            "the new Pods and the operator cannot log in, and writes can be lost"
        }
        Harm::Image => "the new image lacks its major version, so new Pods cannot start",
        Harm::EtcdAddress | Harm::Members | Harm::Claims => return None,
    })
}

/// The variables of the Pod environment that differ, by their paths.
pub(super) fn variables<'a>(
    old: &'a Pairs,
    new: &'a Pairs,
) -> impl Iterator<Item = (&'a String, String, Values)> {
    let names = BTreeSet::from_iter(old.keys().chain(new.keys()));
    let changed = names.into_iter().filter(|it| old.get(*it) != new.get(*it));
    changed.take(MAX_VARIABLES).map(move |name| {
        let [old, new] = [old, new].map(|all| {
            let value = secrecy::shown(&["spec", "env", name, "value"], all.get(name)?);
            Some(printable(&value, MAX_LENGTH))
        });
        let path = format!(
            "{PREFIX}.{POD_ENVIRONMENT}[{}]",
            printable(shown_key(name), 253)
        );
        (name, path, Values::Replaced { old, new })
    })
}

/// `base` with what `other` has from the object that the setting `name` names.
fn with_source(
    base: &SharedEnvironment,
    other: &SharedEnvironment,
    name: &str,
) -> SharedEnvironment {
    let mut mixed = base.clone();
    match name {
        POD_ENVIRONMENT => mixed.config_map.clone_from(&other.config_map),
        POD_SECRET => mixed.secret.clone_from(&other.secret),
        "logical_backup_cronjob_environment_secret" => {
            mixed.backup_secret.clone_from(&other.backup_secret)
        }
        _ => {}
    }
    mixed
}

/// One manifest under both operators.
struct Comparison<'a> {
    manifest: Node<'a>,
    namespace: &'a str,
    sides: [Side<'a>; 2],
    whole: Vec<(Aspect, Impact)>,
}

impl Comparison<'_> {
    /// The gravest effect that one part of the change has, alone or as the last. `trials` are the
    /// old side with that part, and the new side without it.
    fn of_part(&self, trials: [Side<'_>; 2]) -> Option<Impact> {
        if self.whole.is_empty() {
            return None;
        }
        let steps = [[self.sides[0], trials[0]], [trials[1], self.sides[1]]];
        let found = steps
            .into_iter()
            .flat_map(|it| aspects(&between([self.manifest; 2], self.namespace, it)));
        // Another part may undo it.
        let stands = |(aspect, own): (Aspect, Impact)| {
            let (_, whole) = self.whole.iter().find(|it| it.0 == aspect)?;
            Some(if own.effect < whole.effect {
                own
            } else {
                whole.clone()
            })
        };
        found
            .filter_map(stands)
            .min_by_key(|it| std::cmp::Reverse(it.effect))
    }

    fn of_key(&self, key: &KeyChange) -> Option<Impact> {
        let [old, new] = self.sides.map(|it| it.1);
        let shared = [
            with_source(old, new, key.name),
            with_source(new, old, key.name),
        ];
        self.of_part([0, 1].map(|at| (&key.trials[at], &shared[at])))
    }

    /// For other keys in the same Secret.
    fn of_secret(&self) -> Option<(String, Values, Impact)> {
        let [old, new] = self.sides;
        let is_same = old.0.pod_environment_secret == new.0.pod_environment_secret;
        (is_same && old.1.secret != new.1.secret).then_some(())?;
        let shared = [
            with_source(old.1, new.1, POD_SECRET),
            with_source(new.1, old.1, POD_SECRET),
        ];
        let impact = self.of_part([(old.0, &shared[0]), (new.0, &shared[1])])?;
        Some((
            format!("{PREFIX}.{POD_SECRET}[]"),
            Values::Unchanged,
            impact,
        ))
    }

    fn of_variables(&self) -> Vec<(String, Values, Impact)> {
        let [old, new] = self.sides;
        let is_same_map = old.0.pod_environment_configmap == new.0.pod_environment_configmap;
        let maps = old.1.config_map.as_ref().zip(new.1.config_map.as_ref());
        let Some((before, after)) = maps.filter(|_| is_same_map) else {
            return Vec::new();
        };
        let of_variable = |(name, path, values): (&String, String, Values)| {
            let shared = [(old.1, after), (new.1, before)].map(|(base, other)| {
                let mut mixed = base.clone();
                let map = mixed.config_map.get_or_insert_default();
                map.remove(name);
                map.extend(other.get(name).map(|it| (name.clone(), it.clone())));
                mixed
            });
            Some((
                path,
                values,
                self.of_part([(old.0, &shared[0]), (new.0, &shared[1])])?,
            ))
        };
        variables(before, after).filter_map(of_variable).collect()
    }
}

impl Reconfiguration {
    /// `None` for a cluster that the operator takes neither before nor after.
    pub fn reach(&self, member: Member<'_>, depth: Depth) -> Option<Reached> {
        let Member {
            stored,
            namespace,
            shared,
            ..
        } = member;
        let (before, after) = (&self.before.operator, &self.after.operator);
        let manifest = as_it_will_be(member.coming.unwrap_or(stored), stored);
        let manifest = Document::of_value(&manifest);
        let manifest = manifest.root();
        let new = (&after.settings, shared[1]);
        let step = between(
            [stored, manifest],
            namespace,
            [(&before.settings, shared[0]), new],
        );
        let controller = step
            .annotation(CONTROLLER_ANNOTATION)
            .text()
            .unwrap_or_default();
        let [was_taken, is_taken] =
            [before, after].map(|it| it.scope.covers(namespace, controller));
        let is_going = stored.at(&["metadata", "deletionTimestamp"]).is_set();
        if step.mode != Mode::Operator || !(was_taken || is_taken) || is_going {
            return None;
        }

        let sides = [(&self.in_force, shared[0]), new];
        let subject = between([manifest; 2], namespace, sides);
        let (mut found, mut harms) = (Vec::new(), Vec::new());
        if was_taken && is_taken {
            let whole = aspects(&subject);
            found = self.effects(
                &Comparison {
                    manifest,
                    namespace,
                    sides,
                    whole,
                },
                &subject,
                depth,
            );
        } else {
            let why = match is_taken {
                true => "this operator takes it over, and syncs it by its own settings",
                false => "this operator no longer takes it; its Pods run on, and nobody syncs them",
            };
            let key = self.keys.iter().find(|it| it.name == "watched_namespace");
            found.push((
                format!("{PREFIX}.{}", key.map_or("scope", |it| it.name)),
                Values::Unchanged,
                Effect::Unknown.because(why),
            ));
        }
        // What a cluster of another operator runs with, only its Pods can tell.
        if is_taken && (was_taken || member.evidence.pods.is_some_and(|it| !it.is_empty())) {
            harms = courses(&step, member.evidence);
        }
        let brought = harms.iter().filter(|it| it.1 == Course::Brings);
        let harm = brought.filter_map(|it| of_harm(it.0)).next();
        let health = Health::of(&subject)?;
        found.sort_by_key(|it| std::cmp::Reverse(it.2.effect));
        let is_outage = harm.is_some() || found.iter().any(|it| health.is_outage(&it.2));
        let change = |(path, values, impact): (String, Values, Impact)| {
            let consequence = match harm.filter(|_| impact.effect == Effect::Roll) {
                Some(harm) => format!("; {harm}"),
                None => health.consequence(&impact).to_owned(),
            };
            Change {
                path,
                effect: impact.effect,
                detail: impact.why.into_owned() + &consequence,
                values,
            }
        };
        let name = [namespace, step.name]
            .into_iter()
            .filter(|it| !it.is_empty());
        Some(Reached {
            name: Vec::from_iter(name.map(|it| printable(shown_key(it), 253))).join("/"),
            changes: found.into_iter().map(change).collect(),
            is_outage,
            courses: harms,
            since: member
                .evidence
                .pods
                .into_iter()
                .flatten()
                .filter_map(|it| it.created)
                .min(),
            notes: notes(&step, member.evidence.pods),
        })
    }

    fn effects(
        &self,
        comparison: &Comparison<'_>,
        subject: &Subject<'_>,
        depth: Depth,
    ) -> Vec<(String, Values, Impact)> {
        let mut found = Vec::new();
        for key in &self.keys {
            let is_rendered = matches!(key.bearing, Bearing::Children | Bearing::Upgrades);
            let rendered =
                (is_rendered && depth == Depth::Settings).then(|| comparison.of_key(key));
            let unknown = key.doubt.map(|why| Effect::Unknown.because(why));
            let all = [rendered.flatten(), unknown, of_bearing(key, subject)];
            let gravest = all.into_iter().flatten().max_by_key(|it| it.effect);
            found.extend(
                gravest.map(|it| (format!("{PREFIX}.{}", key.name), key.values.clone(), it)),
            );
        }
        if depth == Depth::Settings {
            found.extend(comparison.of_variables());
            found.extend(comparison.of_secret());
        }
        found.extend(self.doubt.map(|why| {
            (
                PREFIX.to_owned(),
                Values::Unchanged,
                Effect::Unknown.because(why),
            )
        }));
        // No effect is lost for want of a setting to put it on.
        let told = found.iter().map(|it| it.2.effect).max();
        let untold = comparison.whole.iter().filter(|(_, it)| {
            Some(it.effect) > told || (depth == Depth::Effect && it.effect >= Effect::Unknown)
        });
        let untold = Vec::from_iter(
            untold.map(|(_, it)| (PREFIX.to_owned(), Values::Unchanged, it.clone())),
        );
        found.extend(untold);
        found
    }
}
