//! Sums up what a change of the operator does to all its clusters.

use std::collections::{BTreeMap, BTreeSet};

use super::checklist::{Note, Step, checklist};
use super::keys::{PREFIX, Reconfiguration};
use super::reach::{Reached, variables};
use crate::impact::changes::Change;
use crate::impact::effect::Effect;
use crate::model::operator::Bearing;
use crate::model::settings::Pairs;
use crate::rules::Toll;
use crate::text::counted;

#[derive(Default)]
pub struct Survey {
    pub toll: Toll,
    /// How many clusters of this operator there are.
    pub clusters: usize,
    /// No cluster is known, and the only one here is made up.
    pub is_of_stand_in: bool,
    /// How many have each effect as their gravest, and how many of those have an outage.
    effects: BTreeMap<Effect, [usize; 2]>,
    /// For each path, its gravest change, and how many clusters it reaches.
    paths: BTreeMap<String, (Change, usize)>,
    notes: BTreeMap<Note, Vec<String>>,
}

/// For a setting that reaches no cluster.
fn why_idle(bearing: Bearing) -> &'static str {
    match bearing {
        Bearing::Process => "only the operator's own process reads it",
        Bearing::Creation => "it bears only on what the operator creates later",
        Bearing::Deletion => "it bears only on the deletion of a cluster",
        Bearing::Upgrades => "it starts no major version upgrade",
        _ => "it changes no cluster that the operator runs now",
    }
}

/// What a roll does not tell.
fn caution(name: &str) -> &'static str {
    match name {
        "wal_s3_bucket" | "wal_gs_bucket" | "wal_az_storage_account" => {
            "; the archive moves, and its earlier backups stay behind"
        }
        "pod_service_account_name" => "; the new account needs a ClusterRole of its name first",
        "spilo_runasuser" => "; a user that does not own the data cannot start PostgreSQL",
        "pdb_name_format" | "logical_backup_job_prefix" => "; the objects of the old name stay",
        _ => "",
    }
}

impl Survey {
    pub fn add(&mut self, reached: &Reached) {
        self.clusters += 1;
        self.toll
            .add(&reached.name, &reached.courses, reached.since);
        if let Some(gravest) = reached.changes.first() {
            let [all, with_outage] = self.effects.entry(gravest.effect).or_default();
            *all += 1;
            *with_outage += usize::from(reached.is_outage);
        }
        let mut paths = BTreeSet::new();
        for change in reached.changes.iter().filter(|it| paths.insert(&it.path)) {
            let (gravest, count) = self
                .paths
                .entry(change.path.clone())
                .or_insert((change.clone(), 0));
            gravest.effect = gravest.effect.max(change.effect);
            *count += 1;
        }
        for note in &reached.notes {
            self.notes
                .entry(*note)
                .or_default()
                .push(reached.name.clone());
        }
    }

    /// Such as "12 clusters will roll, 3 of them with an outage". It leaves out what drops no
    /// connection.
    pub fn outlook(&self) -> Option<String> {
        let part = |(effect, [count, outages]): (&Effect, &[usize; 2])| {
            let what = match effect {
                Effect::Delete => "will be stopped with the loss of all data",
                Effect::Stop => "will stop",
                Effect::Upgrade => "will be upgraded to another major version",
                Effect::Roll => "will roll",
                Effect::Restart => "will drop the connections through a pooler",
                Effect::Unknown => "may roll or lose connections",
                Effect::Online | Effect::Create | Effect::None => return None,
            };
            let outages = (*effect <= Effect::Roll && *outages > 0)
                .then(|| format!(", {outages} of them with an outage"));
            Some(format!(
                "{} {what}{}",
                counted(*count, "cluster"),
                outages.unwrap_or_default()
            ))
        };
        let parts = Vec::from_iter(self.effects.iter().rev().filter_map(part));
        (!parts.is_empty()).then(|| parts.join("; "))
    }

    /// Each change once, gravest first. `environment` is the data of the
    /// `pod_environment_configmap` before and after.
    pub fn changes(
        &self,
        change: &Reconfiguration,
        environment: Option<[&Pairs; 2]>,
    ) -> Vec<Change> {
        let keys = change.keys.iter().map(|it| {
            (
                format!("{PREFIX}.{}", it.name),
                it.values.clone(),
                why_idle(it.bearing),
                caution(it.name),
            )
        });
        let variables = environment
            .into_iter()
            .flat_map(|[old, new]| variables(old, new));
        let variables =
            variables.map(|(_, path, values)| (path, values, why_idle(Bearing::Children), ""));
        let mut all = Vec::from_iter(keys.chain(variables));
        for (path, (change, _)) in &self.paths {
            if all.iter().all(|it| it.0 != *path) {
                all.push((path.clone(), change.values.clone(), "", ""));
            }
        }
        let change = |(path, values, why_idle, caution): (String, _, &str, &str)| {
            let (effect, detail) = match self.paths.get(&path) {
                Some((it, _)) if self.is_of_stand_in => (
                    it.effect,
                    format!("in a plain cluster, {}{caution}", it.detail),
                ),
                Some((it, count)) if path == PREFIX => (
                    it.effect,
                    format!("in {}, {}", counted(*count, "cluster"), it.detail),
                ),
                Some((it, count)) => (
                    it.effect,
                    format!("it reaches {}{caution}", counted(*count, "cluster")),
                ),
                None => (Effect::None, why_idle.to_owned()),
            };
            Change {
                path,
                effect,
                detail,
                values,
            }
        };
        let mut all = Vec::from_iter(all.into_iter().map(change));
        all.sort_by_key(|it| std::cmp::Reverse(it.effect));
        all
    }

    pub fn checklist(&self, change: &Reconfiguration) -> Vec<Step> {
        checklist(change, &self.notes, self.clusters)
    }
}
