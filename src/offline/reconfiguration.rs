//! Plans and judges the changes of the operators, for the clusters among the inputs and for all the
//! others that are known.

use std::collections::HashSet;
use std::path::Path;

use rayon::prelude::*;
use serde_json::json;

use super::files::display_name;
use super::installations::{Installation, Reach, Stake};
use super::located::Located;
use super::old::{Manifest, Old};
use super::own_object::OwnObject;
use super::plan::Plan;
use super::reached::{of_cluster, reach, shared_by};
use super::world::World;
use crate::document::yaml::Position;
use crate::document::{Document, Node};
use crate::impact::reconfiguration::{Depth, Member, Reconfiguration, Survey};
use crate::model::metadata::CONTROLLER_ANNOTATION;
use crate::model::settings::Pairs;
use crate::rules::{Evidence, Finding, Kind, judge_configuration};
use crate::text::shown_key;

const LIVE: &str = "<live>";
const NOT_KNOWN_BEFORE: &str = "no earlier version of the operator's objects is known, so what \
                                they change is not planned";
const NO_CLUSTER: &str = "no cluster of the operator is known, so its change is planned for a \
                          plain one of two instances; give the clusters, or use --live";

/// What the operators' objects come to.
#[derive(Default)]
pub struct Outcome {
    /// One for each operator.
    pub operators: Vec<Plan>,
    /// Those that a change reaches, and that are not among the inputs.
    pub clusters: Vec<Plan>,
    /// How many of the inputs are the operators' objects.
    pub inputs: usize,
    pub remarks: Vec<String>,
}

pub struct Surveys {
    each: Vec<Survey>,
    /// The names and namespaces of the clusters among the inputs.
    seen: HashSet<(String, String)>,
}

impl Surveys {
    pub fn new(world: &World) -> Self {
        let survey = |it: &Installation| {
            let mut survey = Survey::default();
            survey.toll.allowed = it.allowed();
            survey
        };
        Self {
            each: world.installations.iter().map(survey).collect(),
            seen: HashSet::new(),
        }
    }

    pub fn add(&mut self, reaches: &[Reach]) {
        for (number, reached) in reaches {
            self.each[*number].add(reached);
            let (namespace, name) = reached.name.rsplit_once('/').unwrap_or(("", &reached.name));
            self.seen.insert((name.to_owned(), namespace.to_owned()));
        }
    }

    fn has_seen(&self, world: &World, cluster: Node<'_>) -> bool {
        let name = cluster.at(&["metadata", "name"]).text().unwrap_or_default();
        match world.namespace_of(cluster) {
            "" => self.seen.iter().any(|it| it.0 == name),
            namespace => [namespace, ""]
                .iter()
                .any(|it| self.seen.contains(&(name.to_owned(), (*it).to_owned()))),
        }
    }

    /// Adds the clusters that are no inputs, and then sums up. Only a plan `lists_clusters`.
    pub fn conclude<'m>(mut self, world: &'m World, old: &'m Old, lists_clusters: bool) -> Outcome {
        let is_compared = !old.is_empty() || world.live.is_some();
        let mut outcome = Outcome::default();
        let of_file = |it: &'m Manifest| {
            (it.kind == Kind::Postgresql).then_some((&*it.file, it.line, &*it.json))
        };
        let fleets = world
            .installations
            .iter()
            .filter_map(|it| it.fleet.as_ref());
        let mut sources = vec![Vec::from_iter(old.unmatched().filter_map(of_file))];
        sources.extend(fleets.map(|it| {
            it.clusters
                .iter()
                .map(|it| (LIVE, 1, it.manifest()))
                .collect()
        }));
        sources.push(world.given_clusters.iter().filter_map(of_file).collect());
        for (index, source) in sources
            .into_iter()
            .enumerate()
            .filter(|_| !world.installations.is_empty())
        {
            let plan = |(file, line, json): (&str, usize, &str)| {
                let document = Document::from_json(json).ok()?;
                // An old manifest with a namesake is of another environment.
                (index == 0 || !self.has_seen(world, document.root())).then_some(())?;
                let reaches = reach(world, Path::new(file), document.root(), None);
                let plan = (lists_clusters && !reaches.is_empty())
                    .then(|| of_cluster(world, (file, line), document.root(), &reaches));
                Some((plan, reaches))
            };
            for (plan, reaches) in source.into_par_iter().filter_map(plan).collect::<Vec<_>>() {
                self.add(&reaches);
                outcome.clusters.extend(plan);
            }
        }
        let mut inputs = HashSet::new();
        for (installation, mut survey) in world.installations.iter().zip(self.each) {
            if installation.stake == Stake::Bystander {
                continue;
            }
            inputs.extend(installation.inputs().map(|it| (&it.file, it.kind, &it.key)));
            outcome.remarks.extend(remarks(installation));
            let is_new = installation.change.is_none() && installation.stake == Stake::Concerned;
            outcome
                .remarks
                .extend((is_new && is_compared).then(|| NOT_KNOWN_BEFORE.to_owned()));
            if let Some(change) = installation
                .real_change()
                .filter(|_| survey.clusters == 0 && world.live.is_none())
            {
                outcome.remarks.push(NO_CLUSTER.to_owned());
                add_stand_in(world, (installation, change), &mut survey);
            }
            outcome
                .operators
                .push(of_operator(world, installation, &survey));
        }
        outcome.inputs = inputs.len();
        outcome
    }
}

fn remarks(installation: &Installation) -> impl Iterator<Item = String> {
    let named = |it: &OwnObject| format!("the {} in {}", it.kind.name(), display_name(&it.file));
    let unused = installation
        .inputs()
        .filter(|_| installation.stake == Stake::Unused);
    let unused = unused.map(move |it| {
        format!(
            "no Deployment of the operator names {}, so it reaches no cluster",
            named(it)
        )
    });
    let new = installation.taken_as_unchanged();
    let new = new.map(move |it| {
        format!(
            "no earlier version of {} is known, so it counts as unchanged",
            named(it)
        )
    });
    let pods = installation
        .fleet
        .iter()
        .filter_map(|it| it.fault_of_pods.as_ref());
    let pods = pods.map(|it| {
        format!("the Pods are taken to run with the operator's present settings, as {it:#}")
    });
    unused.chain(new).chain(pods)
}

fn add_stand_in(
    world: &World,
    (installation, change): (&Installation, &Reconfiguration),
    survey: &mut Survey,
) {
    let manifest = json!({
        "metadata": {
            "name": "any with two instances",
            "annotations": {CONTROLLER_ANNOTATION: change.after.operator.scope.controller},
        },
        "spec": {"teamId": "any", "numberOfInstances": 2, "volume": {"size": "1Gi"}},
    });
    let shared = shared_by(world, (installation, change), "");
    let document = Document::of_value(&manifest);
    let member = Member {
        stored: document.root(),
        coming: None,
        namespace: "",
        shared: shared.each_ref(),
        evidence: Evidence {
            pods: Some(&[]),
            has_secret: &|_| false,
            is_first: false,
        },
    };
    survey.is_of_stand_in = true;
    change
        .reach(member, Depth::Settings)
        .inspect(|it| survey.add(it));
}

fn of_operator(world: &World, installation: &Installation, survey: &Survey) -> Plan {
    let (policy, change) = (world.configured(), installation.change.as_ref());
    let setup = change.map_or(&installation.setup, |it| &it.after);
    let mut verdict =
        judge_configuration(setup, change.map(|it| (&it.before, &survey.toll)), policy);
    if let Some(change) = change.filter(|_| installation.configuration.input.is_none()) {
        verdict = verdict.since(&judge_configuration(&change.before, None, policy));
    }
    let named = setup.launch.as_ref().map(|it| &it.configuration);
    let key = installation
        .configuration
        .after()
        .map(|it| &it.key)
        .or(named);
    let (namespace, name) = key.map_or(("", ""), |it| {
        (shown_key(&it.namespace), shown_key(&it.name))
    });
    let mut plan = Plan::named(Kind::Configuration(setup.kind), namespace, name);
    // With no configuration among the inputs, a finding stands on the object that has changed.
    let holder = installation
        .inputs()
        .next()
        .or(installation.configuration.after());
    let file = holder
        .map(|it| display_name(&it.file))
        .filter(|it| !it.is_empty());
    let document = Document::of_value(&setup.object);
    let locate = |finding: &Finding| {
        let node = document.root().descendant(finding.anchor);
        let path = node.map(|it| it.path()).unwrap_or_default();
        let position = holder.map(|it| it.position(&path, finding.at_key));
        let position = position.unwrap_or(Position { line: 1, column: 1 });
        Located::without_source(
            file.as_deref().unwrap_or(LIVE),
            position,
            (plan.kind, namespace, name),
            finding,
        )
    };
    plan.findings = verdict.findings().map(locate).collect();
    plan.findings.sort_by_key(|it| (it.line, it.column));
    if let Some(change) = change {
        let data = shared_by(world, (installation, change), "").map(|it| it.config_map);
        let is_same_map = change.before.operator.settings.pod_environment_configmap
            == change.after.operator.settings.pod_environment_configmap;
        let data: Option<[&Pairs; 2]> = data[0].as_ref().zip(data[1].as_ref()).map(Into::into);
        plan.add_changes(survey.changes(change, data.filter(|_| is_same_map)));
        plan.outlook = survey.outlook().filter(|_| !survey.is_of_stand_in);
        if world.asks_for_release || change.before.release() != change.after.release() {
            plan.checklist = survey.checklist(change);
        }
    }
    plan
}
