//! `spec.patroni.switchover` and its trigger.

use super::prelude::*;

pub const TYPES: [&str; 2] = ["Switchover", "Failover"];

pub const RULES: &[Rule] = &[
    Rule {
        id: "failover-needs-target",
        runners: POSTGRESQL,
        why: "Patroni fails over only to a candidate that is named, so the failover would never happen.",
        remedy: "name the pod to promote, or use type Switchover",
        examples: &[
            example(
                "spec.patroni.switchover.targetInstance",
                "patroni: {switchover: {enabled: true, type: Failover}}",
                "patroni: {switchover: {enabled: true, type: Failover, targetInstance: shop-db-1}}",
            ),
            example(
                "spec.patroni.switchover.targetInstance",
                "patroni: {switchover: {enabled: true, type: Failover, targetInstance: ' '}}",
                "patroni: {switchover: {enabled: false, type: Failover}}",
            ),
        ],
        check: |subject, report| {
            let switchover = section(subject);
            let target = switchover.get("targetInstance");
            let is_blank = !target.is_set() || target.text().is_some_and(|name| name.trim().is_empty());
            if is_enabled(subject) && switchover.get("type").text() == Some("Failover") && is_blank {
                let remedy = format!("name the pod to promote ({}), or use type Switchover", pod_names(subject));
                report.at(target, "a Failover needs a target instance").remedy(remedy).same_while("");
            }
        },
        ..RULE
    },
    Rule {
        id: "switchover-needs-two-instances",
        runners: POSTGRESQL,
        why: "With fewer than two instances there is no replica to promote.",
        remedy: "set numberOfInstances to 2 or more, or set spec.patroni.switchover.enabled to false",
        examples: &[example(
            "spec.numberOfInstances",
            "numberOfInstances: 1, patroni: {switchover: {enabled: true}}",
            "numberOfInstances: 2, patroni: {switchover: {enabled: true}}",
        )],
        check: |subject, report| {
            let count = subject.spec.get("numberOfInstances");
            let instances = subject.settings.instances(count.integer().unwrap_or(0), false);
            if is_enabled(subject) && instances < 2 && (count.integer().is_some() || !count.is_set()) {
                report
                    .at(count, format!("a switchover needs at least two instances, and this cluster has {instances}"))
                    .same_while("");
            }
        },
        ..RULE
    },
    Rule {
        id: "switchover-type-unknown",
        runners: POSTGRESQL,
        why: "Only Switchover and Failover exist, and pgwarden does not guess between them.",
        remedy: "use Switchover or Failover",
        examples: &[example(
            "spec.patroni.switchover.type",
            "patroni: {switchover: {type: failover}}",
            "patroni: {switchover: {type: Failover}}",
        )],
        check: |subject, report| {
            let kind = section(subject).get("type");
            if let Some(name) = kind.filled().filter(|name| !TYPES.contains(name)) {
                report.at(kind, format!("{} is not a type of switchover", Quoted(name)));
            }
        },
        ..RULE
    },
];

/// Which Pod of `cluster` this is, if it is named like one.
pub fn ordinal(cluster: &str, pod: &str) -> Option<i64> {
    let digits = pod.strip_prefix(cluster)?.strip_prefix('-')?;
    digits.parse::<u32>().ok().filter(|ordinal| ordinal.to_string() == digits).map(i64::from)
}

fn section<'a>(subject: &Subject<'a>) -> Node<'a> {
    subject.spec.get("patroni").get("switchover")
}

fn is_enabled(subject: &Subject<'_>) -> bool {
    section(subject).get("enabled").is_true()
}

fn pod_names(subject: &Subject<'_>) -> String {
    let name = if subject.name.is_empty() { "NAME".to_owned() } else { printable(subject.name, 63) };
    match subject.spec.get("numberOfInstances").integer().unwrap_or(0).max(1) {
        count @ ..=3 => either(&(0..count).map(|ordinal| format!("{name}-{ordinal}")).collect::<Vec<_>>()),
        count => format!("{name}-0 to {name}-{}", count - 1),
    }
}
