//! What the changes of the operators do to one cluster.

use std::path::Path;

use jiff::Timestamp;

use super::installations::{Era, Installation, Reach};
use super::located::Located;
use super::plan::Plan;
use super::verdict::judge_file;
use super::world::World;
use crate::document::Node;
use crate::impact::reconfiguration::{Depth, Member, Reconfiguration};
use crate::render::SharedEnvironment;
use crate::repository::Spot;
use crate::rules::{Evidence, Kind, Operation, Policy, Severity, Subject, WAS_THERE, judge};

/// Before and after.
pub fn shared_by(
    world: &World,
    (installation, change): (&Installation, &Reconfiguration),
    namespace: &str,
) -> [SharedEnvironment; 2] {
    [(&change.before, Era::Before), (&change.after, Era::After)].map(|(it, era)| {
        world.shared_environment(&it.operator.settings, namespace, Some((installation, era)))
    })
}

/// `coming` is its manifest among the inputs.
pub fn reach(world: &World, file: &Path, stored: Node<'_>, coming: Option<Node<'_>>) -> Vec<Reach> {
    let namespace = world.namespace_of_update(coming.unwrap_or(stored), Some(stored));
    let name = stored.at(&["metadata", "name"]).text().unwrap_or_default();
    let nearest = world.installations_of(file, namespace, coming.unwrap_or(stored));
    let of_one = |&(number, installation): &(usize, &Installation)| {
        let change = installation.followed_change(world.asks_for_release)?;
        let shared = shared_by(world, (installation, change), namespace);
        let pods = installation
            .fleet
            .as_ref()
            .and_then(|it| it.pods_of(namespace, name));
        // A guess refuses nothing.
        let is_guess = nearest.len() > 1 || !change.is_certain();
        let evidence = Evidence {
            pods: pods.filter(|it| !it.is_empty()).or(is_guess.then_some(&[])),
            has_secret: &|name| world.has_secret(namespace, name),
            is_first: false,
        };
        let member = Member {
            stored,
            coming,
            namespace,
            shared: shared.each_ref(),
            evidence,
        };
        Some((number, change.reach(member, Depth::Settings)?))
    };
    nearest.iter().filter_map(of_one).collect()
}

/// Its findings are those that only the new settings give. They refuse nothing, as the manifest is
/// not applied.
pub fn of_cluster(world: &World, start: &Spot, stored: Node<'_>, reaches: &[Reach]) -> Plan {
    let examine = |era| {
        let place = (&*start.file, era);
        world.examine(
            (Kind::Postgresql, Operation::Inspect),
            (stored, None),
            place,
            |subject: &Subject<'_>, policy| {
                let verdict = judge(subject, policy);
                let locate = |it| Located {
                    source: None,
                    severity: Severity::Warn,
                    is_by_operator: true,
                    ..Located::new(start.clone(), subject, it)
                };
                (
                    Plan::unchanged(subject),
                    Vec::from_iter(verdict.findings().map(locate)),
                )
            },
        )
    };
    let ((_, earlier), (mut plan, mut findings)) = (examine(Era::Before), examine(Era::After));
    findings.retain(|new| {
        earlier
            .iter()
            .all(|it| (it.rule, &it.path) != (new.rule, &new.path))
    });
    plan.add(reaches);
    Plan {
        findings,
        is_only_reached: true,
        ..plan
    }
}

/// For a manifest among the inputs, with its findings and its plan for `now`.
pub fn of_input(
    world: &World,
    (file, now): (&Path, Option<Timestamp>),
    [stored, coming]: [Node<'_>; 2],
    (findings, plan): (&mut [Located], &mut Option<Plan>),
) -> Vec<Reach> {
    let reaches = reach(world, file, stored, Some(coming));
    if reaches.is_empty() {
        return reaches;
    }
    // The operator runs with its old settings until it restarts.
    let before = |subject: &Subject<'_>, policy: &Policy| {
        (
            judge_file(subject, policy),
            now.map(|it| Plan::of(subject, it)),
        )
    };
    let (earlier, own) = world.examine(
        (Kind::Postgresql, Operation::Update),
        (coming, Some(stored)),
        (file, Era::Before),
        before,
    );
    for finding in findings
        .iter_mut()
        .filter(|it| it.severity == Severity::Warn)
    {
        finding.is_by_operator = earlier
            .findings()
            .all(|it| (it.rule, &it.path) != (finding.rule, &finding.path));
        if finding.is_by_operator {
            finding.is_standing = false;
            finding.message = finding
                .message
                .replace(WAS_THERE, "under the operator's new settings");
        }
    }
    *plan = own;
    plan.iter_mut().for_each(|it| it.add(&reaches));
    reaches
}
