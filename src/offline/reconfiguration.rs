//! Plans and judges the changes of the operators, for the clusters among the inputs and for all the
//! others that are known.

use std::collections::HashSet;

use rayon::prelude::*;
use serde_json::json;

use super::files::display_name;
use super::installations::{Installation, Reach, Stake};
use super::located::Located;
use super::object::{LIVE, Stored};
use super::old::Old;
use super::own_object::OwnObject;
use super::plan::Plan;
use super::reached::{of_cluster, reach, shared_by};
use super::world::World;
use crate::document::{Document, Node};
use crate::impact::reconfiguration::{Depth, Member, Reconfiguration, Survey};
use crate::model::metadata::CONTROLLER_ANNOTATION;
use crate::model::settings::Pairs;
use crate::repository::Spot;
use crate::rules::{Evidence, Finding, Kind, Severity, judge_configuration};
use crate::text::shown_key;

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
    pub fn conclude(mut self, world: &World, old: &Old, lists_clusters: bool) -> Outcome {
        let is_compared = !old.is_empty() || world.live.is_some();
        let mut outcome = Outcome::default();
        let is_needed = !world.installations.is_empty();
        let unmatched = old
            .unmatched()
            .filter(|it| is_needed && it.0 == Kind::Postgresql);
        let mut sources = vec![Vec::from_iter(
            unmatched.map(|(kind, it)| Stored::of(kind, it)),
        )];
        for fleet in world
            .installations
            .iter()
            .filter_map(|it| it.fleet.as_ref())
        {
            sources.push(
                fleet
                    .clusters
                    .iter()
                    .map(|it| Stored::live(Kind::Postgresql, it.manifest()))
                    .collect(),
            );
        }
        let sources = sources.iter().chain([&world.given_clusters]);
        for (index, source) in sources.enumerate().filter(|_| is_needed) {
            let plan = |Stored {
                            json, start, root, ..
                        }: &Stored| {
                let document = Document::from_json(json).ok()?;
                // An old manifest with a namesake is of another environment.
                (index == 0 || !self.has_seen(world, document.root())).then_some(())?;
                let reaches = reach(world, &start.file, document.root(), None);
                let plan = (lists_clusters && !reaches.is_empty()).then(|| Plan {
                    root: root.clone(),
                    ..of_cluster(world, start, document.root(), &reaches)
                });
                Some((plan, reaches))
            };
            for (plan, reaches) in source.par_iter().filter_map(plan).collect::<Vec<_>>() {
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
    let holder = holder.filter(|it| !it.file.as_os_str().is_empty());
    let document = Document::of_value(&setup.object);
    let locate = |finding: &Finding| {
        let node = document.root().descendant(finding.anchor);
        let path = node.map(|it| it.path()).unwrap_or_default();
        let spot = holder.map_or_else(|| Spot::at(LIVE, 1), |it| it.locate(&path, finding.at_key));
        Located::without_source(&spot, (plan.kind, namespace, name), finding)
    };
    plan.findings = verdict.findings().map(locate).collect();
    if let Some(change) = change.filter(|_| !verdict.warnings.is_empty()) {
        let earlier = judge_configuration(&change.before, None, policy);
        for finding in plan
            .findings
            .iter_mut()
            .filter(|it| it.severity == Severity::Warn)
        {
            let is_same = |it: &Finding| {
                it.path == finding.path
                    && finding
                        .message
                        .starts_with(it.message.split("; ").next().unwrap_or_default())
            };
            finding.is_standing = earlier.findings().any(is_same);
        }
    }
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
