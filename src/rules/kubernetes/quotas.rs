//! Rules about a namespace's ResourceQuotas.

use super::volumes::claims;
use crate::model::neighbour::{Amounts, Quota};
use crate::render::usage::{OF_CLASS, covers, demand, of_claims};
use crate::rules::engine::prelude::*;
use crate::syntax::quantity::Quantity;

/// Each key of a quota on CPU or memory, with its path below `resources`.
const COMPUTE: [(&str, [&str; 2]); 4] = [
    ("requests.cpu", ["requests", "cpu"]),
    ("requests.memory", ["requests", "memory"]),
    ("limits.cpu", ["limits", "cpu"]),
    ("limits.memory", ["limits", "memory"]),
];

rules!(
    /// Kubernetes refuses the Pod or the claim that would pass the quota, so the cluster stays
    /// short of instances or of space. What an update adds is counted on top of what is used.
    #[warn(Operator, Managed, Crunchy)]
    #[on(Surroundings)]
    #[reads(Storage, Services)]
    #[remedy("ask for less, or have the quota raised")]
    #[examples(
        example(
            "spec.resources.limits.memory",
            "resources: {limits: {memory: 2Gi}}",
            "resources: {limits: {memory: 1Gi}}",
        )
        .among(
            "{kind: ResourceQuota, metadata: {name: team}, spec: {hard: {limits.memory: 4Gi}}, \
             status: {used: {limits.memory: 2Gi}}}",
        ),
        example(
            "spec.numberOfInstances",
            "numberOfInstances: 4",
            "numberOfInstances: 3",
        )
        .after("")
        .among(
            "{kind: ResourceQuota, metadata: {name: team}, spec: {hard: {pods: 3}}, status: \
             {used: {pods: 2}}}",
        ),
        example(
            "spec.resources.requests.cpu",
            "enableConnectionPooler: true",
            "",
        )
        .among("{kind: ResourceQuota, metadata: {name: team}, spec: {hard: {cpu: 1}}}"),
        example(
            "spec.volume.size",
            "volume: {storageClass: fast}",
            "volume: {storageClass: slow}",
        )
        .among(
            "{kind: ResourceQuota, metadata: {name: team}, spec: {hard: \
             {fast.storageclass.storage.k8s.io/requests.storage: 9Gi}}}",
        ),
        example(
            "spec.numberOfInstances",
            "podPriorityClassName: high",
            "podPriorityClassName: low",
        )
        .among(
            "{kind: ResourceQuota, metadata: {name: team}, spec: {hard: {pods: 1}, scopeSelector: \
             {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [high]}]}}}",
        ),
        example(
            "spec.enableMasterLoadBalancer",
            "enableMasterLoadBalancer: true, allowedSourceRanges: [10.0.0.0/8]",
            "",
        )
        .among(
            "{kind: ResourceQuota, metadata: {name: team}, spec: {hard: {services.loadbalancers: \
             0}}}",
        ),
        example(
            "spec.instances[0].dataVolumeClaimSpec.resources.requests.storage",
            "instances: [{name: pg, dataVolumeClaimSpec: {resources: {requests: {storage: 8Gi}}}}]",
            "instances: [{name: pg, dataVolumeClaimSpec: {resources: {requests: {storage: 5Gi}}}}]",
        )
        .among(
            "{kind: ResourceQuota, metadata: {name: team}, spec: {hard: {requests.storage: 5Gi}}}",
        )
        .crunchy(),
        example("spec.volume.size", "", "numberOfInstances: 1")
            .after("numberOfInstances: 0")
            .among(
                "{kind: ResourceQuota, metadata: {name: team}, spec: {hard: {requests.storage: \
                 5Gi}}, status: {used: {requests.storage: 5Gi}}}, {kind: PersistentVolumeClaim, \
                 metadata: {name: pgdata-shop-db-0}, spec: {resources: {requests: {storage: \
                 5Gi}}}}",
            ),
        example("spec.volume.size", "", "volume: {storageClass: slow}").among(
            "{kind: ResourceQuota, metadata: {name: team}, spec: {hard: \
             {fast.storageclass.storage.k8s.io/requests.storage: 9Gi}}}, {kind: StorageClass, \
             metadata: {name: fast, annotations: {storageclass.kubernetes.io/is-default-class: \
             'true'}}}",
        ),
        example(
            "spec.service.type",
            "service: {type: NodePort}",
            "service: {}",
        )
        .among(
            "{kind: ResourceQuota, metadata: {name: team}, spec: {hard: {services.nodeports: 0}}}",
        ),
    )]
    fn quota_exceeded<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let ranges = subject
            .surroundings
            .all(neighbour::Kind::LimitRange)
            .unwrap_or_default();
        for (name, quota) in quotas(subject) {
            let demand = |it| demand(it, quota, ranges, || default_class(subject, quota));
            let before = subject.old().map(|old| demand(old));
            // What exists is in `used` already.
            let is_counted = before.is_none()
                && subject.offline
                && (!subject.is_new || subject.exists_already());
            let (wanted, claimed) = (demand(subject), claimed(subject, quota));
            for (key, hard) in &quota.hard {
                let Some((wants, node)) = wanted.get(usual_name(key)).copied() else {
                    continue;
                };
                let had = before
                    .as_ref()
                    .and_then(|it| Some(it.get(usual_name(key))?.0));
                let had = had
                    .max(claimed.get(usual_name(key)).copied())
                    .max(is_counted.then_some(wants));
                let had = had.unwrap_or(Quantity::ZERO);
                let used = quota.used.get(key).copied().unwrap_or(Quantity::ZERO);
                let of_others = Quantity(used.0.saturating_sub(had.0).max(0));
                if (wants > had || subject.offline)
                    && wants > Quantity::ZERO
                    && of_others.plus(wants) > *hard
                {
                    let left = Quantity(hard.0.saturating_sub(of_others.0).max(0));
                    let cause = format!(
                        "the cluster needs {wants} of {}, and the ResourceQuota {} leaves \
                         it {left}",
                        printable(key, 100),
                        Quoted(name)
                    );
                    report
                        .at(node, cause)
                        // Taking less is never a new mistake.
                        .same_while(if wants > had {
                            format!("{key} {wants}")
                        } else {
                            key.clone()
                        });
                }
            }
        }
    }

    /// Under a quota on CPU or memory, Kubernetes refuses a Pod in which any container lacks that
    /// amount, unless a LimitRange fills it in.
    #[warn(Operator, Managed, Crunchy)]
    #[on(Surroundings)]
    #[remedy("set it, or give the namespace a LimitRange with defaults")]
    #[examples(
        example(
            "spec.initContainers[0].resources.limits.memory",
            "initContainers: [{name: a, image: a}]",
            "initContainers: [{name: a, image: a, resources: {limits: {memory: 1Gi}}}]",
        )
        .among(
            "{kind: LimitRange}, {kind: ResourceQuota, metadata: {name: team}, spec: {hard: \
             {limits.memory: 8Gi}}}",
        ),
        example(
            "spec.resources.requests.cpu",
            "",
            "resources: {limits: {cpu: '1'}}",
        )
        .among(
            "{kind: LimitRange}, {kind: ResourceQuota, metadata: {name: team}, spec: {hard: \
             {requests.cpu: 8}}}",
        )
        .under("default_cpu_request: '', default_cpu_limit: '', min_cpu_limit: ''"),
        example(
            "spec.instances[0].sidecars.replicaCertCopy.resources.requests",
            "instances: [{resources: {requests: {cpu: 1}}}]",
            "instances: [{resources: {requests: {cpu: 1}}, sidecars: {replicaCertCopy: \
             {resources: {limits: {cpu: 5m}}}}}]",
        )
        .among(
            "{kind: LimitRange}, {kind: ResourceQuota, metadata: {name: team}, spec: {hard: {cpu: \
             8}}}",
        )
        .crunchy(),
    )]
    fn quota_needs_amount<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        // Files that hold a quota would hold the LimitRange beside it too.
        let ranges = subject.surroundings.all(neighbour::Kind::LimitRange);
        let (Some(ranges), quotas) = (ranges.or(subject.offline.then_some(&[])), quotas(subject))
        else {
            return;
        };
        if quotas.is_empty() {
            return;
        }
        for pods in subject.admitted(ranges) {
            for container in &pods.containers {
                let lacking = COMPUTE.iter().filter_map(|(key, [list, resource])| {
                    let amounts = if *list == "limits" {
                        &container.limits
                    } else {
                        &container.requests
                    };
                    let demands = |quota: &Quota| {
                        covers(quota, &pods) && quota.hard.keys().any(|it| usual_name(it) == *key)
                    };
                    let (name, _) = quotas.iter().find(|(_, quota)| demands(quota))?;
                    (!amounts.contains_key(*resource)).then_some((*key, [*list, *resource], *name))
                });
                let lacking: Vec<_> = lacking.collect();
                if let Some((_, path, quota)) = lacking.first() {
                    let keys = either(&lacking.iter().map(|(key, ..)| *key).collect::<Vec<_>>());
                    let (container_name, quota) = (Quoted(container.name), Quoted(quota));
                    let cause = format!(
                        "the container {container_name} has no {keys}, which the ResourceQuota \
                         {quota} demands"
                    );
                    report.on(container.place(subject, path).into(), cause);
                }
            }
        }
    }
);

fn quotas<'a>(subject: &Subject<'a>) -> Vec<(&'a str, &'a Quota)> {
    let all = subject
        .surroundings
        .all(neighbour::Kind::ResourceQuota)
        .unwrap_or_default();
    all.iter()
        .filter_map(|it| Some((&*it.name, it.quota()?)))
        .collect()
}

/// A quota can name most things in two ways.
fn usual_name(key: &str) -> &str {
    match key {
        "cpu" => "requests.cpu",
        "memory" => "requests.memory",
        "hugepages-2Mi" => "requests.hugepages-2Mi",
        "hugepages-1Gi" => "requests.hugepages-1Gi",
        "count/pods" | "count/persistentvolumeclaims" | "count/services" | "count/secrets" => {
            &key["count/".len()..]
        }
        _ => key,
    }
}

/// It is looked up only for a quota that counts by class.
fn default_class<'a>(subject: &Subject<'a>, quota: &Quota) -> Option<&'a str> {
    quota.hard.keys().find(|key| key.contains(OF_CLASS))?;
    let mut classes = subject
        .surroundings
        .all(neighbour::Kind::StorageClass)?
        .iter();
    Some(&classes.find(|class| class.is_default_class())?.name)
}

/// What the claims that are there already take, as after a stop or before a restore.
fn claimed(subject: &Subject<'_>, quota: &Quota) -> Amounts {
    let counts_claims = quota
        .hard
        .keys()
        .any(|key| key.ends_with(".storage") || key.ends_with("claims"));
    let volumes = if counts_claims {
        subject.volumes()
    } else {
        Vec::new()
    };
    let mut claimed = Amounts::new();
    for claim in volumes
        .iter()
        .filter_map(|volume| claims(subject, volume))
        .flatten()
    {
        for (key, amount) in of_claims(claim.facts.class.as_deref(), claim.facts.requested, 1) {
            claimed
                .entry(key)
                .and_modify(|sum| *sum = sum.plus(amount))
                .or_insert(amount);
        }
    }
    claimed
}
