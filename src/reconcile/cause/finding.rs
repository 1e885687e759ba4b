//! Chooses the one cause to tell of, and words it. The words stay the same while the cause does.

use jiff::{SignedDuration, Timestamp};

use super::culprit;
use crate::model::condition::{Condition, ConditionType, Truth};
use crate::model::phase::Phase;
use crate::model::reason::{Reason, Statement};
use crate::observe::{About, Fault, Instance, Trouble};
use crate::reconcile::facts::Facts;
use crate::reconcile::storage::claims_in_use;
use crate::render::zalando::Render;
use crate::render::{Manifest, PodSet};
use crate::text::hash_of;

/// In a message, the cause follows this.
pub const SEPARATOR: &str = "; the cause: ";

const AT_ONCE: SignedDuration = SignedDuration::ZERO;
const SOON: SignedDuration = SignedDuration::from_secs(5);
/// For what also shows in the first moments of a sound Pod.
const LATER: SignedDuration = SignedDuration::from_secs(20);
/// For a node that is added for a pooler or a backup.
const FOR_A_NODE: SignedDuration = SignedDuration::from_secs(45);
/// For what a sound Pod can take minutes to do.
const MUCH_LATER: SignedDuration = SignedDuration::from_mins(5);
/// A container that has ended and runs again is a cause for this long.
const AFTERMATH: SignedDuration = SignedDuration::from_mins(10);

pub struct Cause {
    pub statement: Statement,
    /// How long it must last before it is told.
    pub patience: SignedDuration,
    /// The Pod and the container whose log says more.
    pub log: Option<(String, String)>,
}

impl Cause {
    fn new(reason: Reason, what: &str, field: Option<String>, patience: SignedDuration) -> Self {
        let see = field
            .map(|field| format!("; see {field}"))
            .unwrap_or_default();
        Self {
            statement: reason.with(format!("{}{see}", what.trim_end_matches(['.', ':', ' ']))),
            patience,
            log: None,
        }
    }
}

fn of_trouble(pod: &str, trouble: &Trouble, field: Option<String>, facts: Facts<'_>) -> Cause {
    let (container, message) = (&trouble.container, facts.redacted(&trouble.message));
    let it = format!("the container {container} of the Pod {pod}");
    let (reason, what, patience) = match trouble.fault {
        Fault::Unschedulable => (
            Reason::PodUnschedulable,
            format!("the Pod {pod} cannot be scheduled: {message}"),
            if message.contains("PersistentVolumeClaim") {
                LATER
            } else {
                SOON
            },
        ),
        Fault::Unclaimed => (
            Reason::PodUnschedulable,
            format!("no scheduler has taken up the Pod {pod}"),
            LATER,
        ),
        Fault::Image => (
            Reason::ImageNotPulled,
            format!("the image of {it} cannot be pulled: {message}"),
            AT_ONCE,
        ),
        Fault::NotStarted => (
            Reason::ContainerNotStarted,
            format!("{it} cannot be started: {message}"),
            AT_ONCE,
        ),
        Fault::Initializing => (
            Reason::ContainerNotStarted,
            format!("the Pod {pod} waits for its init container {container} to end"),
            MUCH_LATER,
        ),
        Fault::Ended { code } => (
            Reason::ContainerEnded,
            format!("{it} has ended with the exit code {code}, and restarts"),
            AT_ONCE,
        ),
        Fault::OutOfMemory => (
            Reason::OutOfMemory,
            format!("{it} was killed for lack of memory (OOMKilled)"),
            AT_ONCE,
        ),
    };
    let has_run = matches!(
        trouble.fault,
        Fault::Ended { .. } | Fault::OutOfMemory | Fault::Initializing
    );
    Cause {
        log: has_run.then(|| (pod.to_owned(), container.clone())),
        ..Cause::new(reason, &what, field, patience)
    }
}

/// The Pod with this `uid` has a node, and the kubelet cannot prepare it.
fn of_kubelet(pod: &str, uid: u64, facts: Facts<'_>) -> Option<Cause> {
    let warning = facts.workload.companions.latest_warning(&About::Pod(uid))?;
    let field = facts.ask_manifest(|it| culprit::of_warning(it, warning));
    // A volume takes a while to leave the node of the Pod's predecessor.
    let patience = if warning.contains("Multi-Attach") {
        MUCH_LATER
    } else {
        LATER
    };
    let what = format!(
        "the Pod {pod} cannot be started: {}",
        facts.redacted(warning)
    );
    Some(Cause::new(
        Reason::ContainerNotStarted,
        &what,
        field,
        patience,
    ))
}

fn is_recent(trouble: &Trouble, facts: Facts<'_>) -> bool {
    trouble
        .ended_at
        .is_none_or(|end| facts.now.duration_since(end) < AFTERMATH)
}

fn of_probe(pod: &str, instance: &Instance, facts: Facts<'_>) -> Option<Cause> {
    let about = About::Liveness(hash_of(&instance.uid));
    let mut warnings = facts.workload.companions.warnings.iter();
    warnings.find(|it| it.about == about && facts.now.duration_since(it.time) < AFTERMATH)?;
    let what =
        format!("a liveness probe of the Pod {pod} fails, so the kubelet restarts its container");
    let field = facts.ask_manifest(culprit::of_probe);
    Some(Cause::new(Reason::ContainerEnded, &what, field, AT_ONCE))
}

fn of_instance(pod: &str, instance: &Instance, facts: Facts<'_>) -> Option<Cause> {
    // A probe also fails while its container is down for another cause.
    let may_be_probe = instance
        .trouble
        .as_ref()
        .is_none_or(|it| it.fault.may_be_a_stop());
    if let Some(cause) = may_be_probe
        .then(|| of_probe(pod, instance, facts))
        .flatten()
    {
        return Some(cause);
    }
    let Some(trouble) = instance.trouble.as_ref().filter(|it| is_recent(it, facts)) else {
        let is_pending = instance.address.is_none() && !instance.is_terminating;
        return is_pending.then(|| of_kubelet(pod, hash_of(&instance.uid), facts))?;
    };
    let field = |it: &Manifest<'_>| culprit::of_trouble(it, it.pod_sets().next()?, trouble);
    Some(of_trouble(pod, trouble, facts.ask_manifest(field), facts))
}

/// A claim that waits for its Pod's node is not the cause of a Pod that has none.
fn of_claims(facts: Facts<'_>) -> Option<Cause> {
    claims_in_use(facts)
        .filter(|(_, claim)| !claim.is_bound)
        .find_map(|(name, _)| {
            let workload = facts.workload;
            let instance = workload.instances.get(name.split_once('-')?.1)?;
            let warning = workload
                .companions
                .latest_warning(&About::Claim(name.clone()));
            let is_about_claims = |why: &str| {
                why.contains("PersistentVolumeClaim") || why.contains("persistent volume")
            };
            if warning.is_none()
                && instance
                    .trouble
                    .as_ref()
                    .is_some_and(|it| !is_about_claims(&it.message))
            {
                return None;
            }
            let why = warning.map(|it| facts.redacted(it)).unwrap_or_default();
            let what = format!("the claim {name} is not bound: {why}");
            let field = facts.ask_manifest(culprit::of_claim);
            // A provisioner can take a minute, and says so if it fails.
            let patience = match (warning, instance.unschedulable()) {
                (Some(_), _) => SOON,
                (None, Some(_)) => LATER,
                (None, None) => MUCH_LATER,
            };
            Some(Cause::new(Reason::ClaimNotBound, &what, field, patience))
        })
}

fn of_stateful_set(facts: Facts<'_>) -> Option<Cause> {
    let (name, workload) = (&facts.cluster.key.name, facts.workload);
    let Some(set) = &workload.stateful_set else {
        // The operator leaves the Pods running while it replaces their StatefulSet.
        let phase = &facts.cluster.phase;
        let is_expected =
            *phase != Phase::Pending && (workload.instances.is_empty() || phase.is_failed());
        return is_expected.then(|| {
            let what = format!("the StatefulSet {name} does not exist");
            let field = facts.ask_manifest(culprit::of_missing_set);
            Cause::new(Reason::PodsNotCreated, &what, field, LATER)
        });
    };
    // It makes the next Pod only when the others are ready.
    let is_due = (workload.instances.len() as i64) < set.replicas
        && workload.instances.values().all(|it| it.is_pod_ready);
    let warning = workload
        .companions
        .latest_warning(&About::StatefulSet(set.uid));
    let warning = warning.filter(|_| is_due)?;
    let why = warning
        .split_once(" failed error: ")
        .map_or(warning, |(_, why)| why);
    let what = format!(
        "the StatefulSet {name} cannot make its Pods: {}",
        facts.redacted(why)
    );
    let field = facts.ask_manifest(|it| culprit::of_warning(it, why));
    Some(Cause::new(Reason::PodsNotCreated, &what, field, SOON))
}

/// Why the instances are not all up, or why one has just been down.
pub fn of_instances(facts: Facts<'_>) -> Option<Cause> {
    if facts.instances() == 0 || facts.cluster.is_deleting {
        return None;
    }
    let mut instances: Vec<_> = facts.workload.instances.iter().collect();
    instances.sort_by_key(|(_, instance)| instance.is_ready());
    let of_pods = |(pod, instance): (&String, _)| of_instance(pod, instance, facts);
    of_claims(facts)
        .or_else(|| of_stateful_set(facts))
        .or_else(|| instances.into_iter().find_map(of_pods))
}

/// Why the Pods of the Deployment or Job `owner` do not come up. `pods` finds them in the render.
pub fn of_companions(
    owner: &str,
    facts: Facts<'_>,
    pods: impl for<'r, 'a> Fn(&'r Render<'a>) -> Option<&'r PodSet<'a>>,
) -> Option<String> {
    let mut own = facts.workload.companions.pods_of(owner);
    own.find_map(|(name, pod)| {
        let cause = match pod.trouble.as_deref() {
            None => of_kubelet(name, pod.uid, facts).or_else(|| {
                let what = format!("the Pod {name} does not start; its Events have the cause");
                let cause = Cause::new(Reason::ContainerNotStarted, &what, None, MUCH_LATER);
                pod.is_pending.then_some(cause)
            })?,
            Some(trouble) => {
                let field =
                    |it: &Manifest<'_>| culprit::of_trouble(it, pods(it.render())?, trouble);
                of_trouble(name, trouble, facts.ask_manifest(field), facts)
            }
        };
        let patience = match cause.statement.reason {
            Reason::PodUnschedulable => FOR_A_NODE,
            _ => cause.patience,
        };
        let has_lasted = patience.is_zero() || facts.now.duration_since(pod.created) >= patience;
        has_lasted.then_some(cause.statement.message)
    })
}

/// When time alone may change `of_companions`.
pub fn next_due_of_companions(facts: Facts<'_>) -> Option<Timestamp> {
    let pods = facts.workload.companions.pods.iter().flatten();
    let times = pods.flat_map(|(_, pod)| {
        [LATER, FOR_A_NODE, MUCH_LATER].map(|patience| pod.created.checked_add(patience).ok())
    });
    times.flatten().filter(|due| *due > facts.now).min()
}

/// The operator's `words` about a failure, and the field of the manifest that they are about.
pub fn with_field(words: &str, facts: Facts<'_>) -> String {
    let field = facts.ask_manifest(|it| culprit::by_path(it, words));
    let see = field.map(|field| format!("; see {field}"));
    facts.redacted(words) + &see.filter(|it| !words.ends_with(it)).unwrap_or_default()
}

/// Adds the cause, once it has lasted, to the core conditions of a cluster that is not Ready.
pub fn with_cause(conditions: &mut [Condition], facts: Facts<'_>) {
    let is_unready = |it: &Condition| it.kind == ConditionType::Ready && it.status != Truth::True;
    let lacks_instances = facts.workload.ready_instances() < facts.instances()
        || facts.workload.stateful_set.is_none();
    if !lacks_instances || !conditions.iter().any(is_unready) {
        return;
    }
    let has_lasted = facts.grace_periods.has_cause_lasted(facts.now);
    let Some(Cause { statement, .. }) = of_instances(facts).filter(|_| has_lasted) else {
        return;
    };
    let is_about_readiness =
        |it: &&mut Condition| it.is_core() && it.kind != ConditionType::ReconciliationSuccessful;
    for condition in conditions.iter_mut().filter(is_about_readiness) {
        let own = condition
            .message
            .split(SEPARATOR)
            .next()
            .unwrap_or_default();
        if condition.reason == statement.reason {
            condition.message.clone_from(&statement.message);
        } else if !own.contains(&statement.message) && !own.contains("create statefulset") {
            condition.message = [own, SEPARATOR, &statement.message].concat();
        }
    }
}
