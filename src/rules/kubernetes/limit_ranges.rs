//! The rule about a namespace's LimitRanges, and the defaults that they give to containers.

use super::resources::amount;
use super::volumes::pairs;
use crate::model::neighbour::{Amounts, Limits};
use crate::render::{Field, Origin, PodSet};
use crate::rules::engine::prelude::*;
use crate::syntax::quantity::Quantity;

/// The fields of the spec on which the number and the size of Pods, claims and Services depend.
pub const FIELDS: &[&str] = &[
    "numberOfInstances",
    "resources",
    "sidecars",
    "initContainers",
    "volume",
    "connectionPooler",
    "enableConnectionPooler",
    "enableReplicaConnectionPooler",
    "podPriorityClassName",
    "instances",
    "backups",
    "proxy",
    "monitoring",
    "shutdown",
    "service",
    "replicaService",
    "enableMasterNodePort",
    "enableReplicaNodePort",
    "enableMasterPoolerNodePort",
    "enableReplicaPoolerNodePort",
    "enableMasterLoadBalancer",
    "enableReplicaLoadBalancer",
    "enableMasterPoolerLoadBalancer",
    "enableReplicaPoolerLoadBalancer",
];

rules!(
    /// Kubernetes refuses the Pod or the claim. The operator's defaults and bounds count, as they
    /// shape the Pod. In an update, a Pod that was deleted for the roll does not come back.
    #[warn(Operator, Managed, Crunchy)]
    #[on(Touching(FIELDS))]
    #[remedy("keep within the LimitRange, or have it widened")]
    #[examples(
        example(
            "spec.resources.limits.memory",
            "resources: {limits: {memory: 4Gi}}",
            "resources: {limits: {memory: 2Gi}}",
        )
        .among(
            "{kind: LimitRange, metadata: {name: small}, spec: {limits: [{type: Container, max: \
             {memory: 2Gi}}]}}",
        ),
        example(
            "spec.resources.limits.cpu",
            "",
            "resources: {limits: {cpu: 500m}}",
        )
        .among(
            "{kind: LimitRange, metadata: {name: small}, spec: {limits: [{type: Container, max: \
             {cpu: 500m}}]}}",
        ),
        example(
            "spec.resources.requests.cpu",
            "",
            "resources: {requests: {cpu: 200m}}",
        )
        .among(
            "{kind: LimitRange, metadata: {name: small}, spec: {limits: [{type: Container, min: \
             {cpu: 200m}}]}}",
        ),
        example(
            "spec.resources.limits.cpu",
            "",
            "resources: {requests: {cpu: 500m}}",
        )
        .among(
            "{kind: LimitRange, metadata: {name: small}, spec: {limits: [{type: Container, \
             maxLimitRequestRatio: {cpu: 2}}]}}",
        ),
        example(
            "spec.resources.limits.cpu",
            "sidecars: [{name: a, image: a}]",
            "",
        )
        .among(
            "{kind: LimitRange, metadata: {name: small}, spec: {limits: [{type: Pod, max: {cpu: \
             1500m}}]}}",
        ),
        example("spec.volume.size", "", "volume: {size: 2Gi}").among(
            "{kind: LimitRange, metadata: {name: small}, spec: {limits: [{type: \
             PersistentVolumeClaim, max: {storage: 2Gi}}]}}",
        ),
        example(
            "spec.instances[0].resources.requests.memory",
            "instances: [{resources: {requests: {memory: 1Gi}}}]",
            "instances: [{resources: {limits: {memory: 1Gi}}}]",
        )
        .among(
            "{kind: LimitRange, metadata: {name: small}, spec: {limits: [{type: Container, \
             default: {memory: 512Mi}}]}}",
        )
        .crunchy(),
    )]
    fn limit_range_violated<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let Some(ranges) = subject.surroundings.all(neighbour::Kind::LimitRange) else {
            return;
        };
        let (all, volumes) = (
            admitted(subject, ranges),
            pairs(subject.baseline(), subject),
        );
        for (range, limits) in entries(ranges) {
            let mut complain = |node: Node<'a>, what: &str, breach: &str| {
                report.on(
                    Field::from(node),
                    format!("{what} {breach} in the LimitRange {}", Quoted(&range.name)),
                );
            };
            match &*limits.target {
                "Container" => {
                    for container in all.iter().flat_map(|pods| &pods.containers) {
                        let what = format!("the container {}", Quoted(container.name));
                        for (path, breach) in
                            breaches(limits, &container.requests, &container.limits)
                        {
                            complain(container.place(subject, &path), &what, &breach);
                        }
                    }
                }
                "Pod" => {
                    for (pods, first) in all
                        .iter()
                        .filter_map(|it| Some((it, it.containers.first()?)))
                    {
                        let (requests, limited) =
                            (total(pods, |it| &it.requests), total(pods, |it| &it.limits));
                        for (path, breach) in breaches(limits, &requests, &limited) {
                            complain(first.place(subject, &path), "the Pod", &breach);
                        }
                    }
                }
                _ => {
                    for (before, volume) in &volumes {
                        let is_new = before.as_ref().is_none_or(|it| {
                            it.count < volume.count || amount(it.size) != amount(volume.size)
                        });
                        let Some(size) = amount(volume.size).filter(|_| is_new) else {
                            continue;
                        };
                        if let Some(bound) = outside(limits, "storage", size) {
                            complain(
                                volume.size,
                                "the claim",
                                &format!("asks for {size}, {bound}"),
                            );
                        }
                    }
                }
            }
        }
    }
);

fn entries(ranges: &[Neighbour]) -> impl Iterator<Item = (&Neighbour, &Limits)> {
    ranges
        .iter()
        .flat_map(|range| range.limits().iter().map(move |limits| (range, limits)))
}

/// A container with the amounts that the API server fills in.
pub struct Container<'r, 'a> {
    pub name: &'r str,
    /// Where its `resources` stand, or would stand.
    pub resources: Option<Node<'a>>,
    pub requests: Amounts,
    pub limits: Amounts,
    is_init: bool,
}

pub struct Pods<'r, 'a> {
    pub set: &'r PodSet<'a>,
    pub containers: Vec<Container<'r, 'a>>,
}

/// Those that run all the time.
pub fn admitted<'s, 'a>(subject: &'s Subject<'a>, ranges: &[Neighbour]) -> Vec<Pods<'s, 'a>> {
    let fill = |amounts: &mut Amounts, defaults: &Amounts| {
        for (key, amount) in defaults {
            amounts.entry(key.clone()).or_insert(*amount);
        }
    };
    let admit = |container: Field<'s, 'a>, is_init: bool| {
        let resources = container.get("resources");
        let [mut requests, mut limits] = ["requests", "limits"].map(|list| {
            let amounts = resources.get(list).fields().take(16);
            let amounts = amounts.filter_map(|(key, it)| Some((key.to_owned(), it.quantity()?)));
            amounts
                .filter(|(_, amount)| *amount > Quantity::ZERO)
                .collect()
        });
        fill(&mut requests, &limits);
        for (_, range) in entries(ranges).filter(|(_, range)| range.target == "Container") {
            fill(&mut limits, &range.default_limit);
            fill(&mut requests, &range.default_request);
        }
        Container {
            name: container.get("name").text().unwrap_or_default(),
            resources: resources.origin.node(),
            requests,
            limits,
            // One that is restarted runs beside the others.
            is_init: is_init && !container.get("restartPolicy").is_set(),
        }
    };
    let is_known = |it: &Field<'_, '_>| !matches!(it.get("name").origin, Origin::Unknown(_));
    let pods = |set: &'s PodSet<'a>| {
        let main = set
            .main_containers()
            .filter(is_known)
            .map(|it| admit(it, false));
        let containers = main
            .chain(set.init_containers().map(|it| admit(it, true)))
            .collect();
        Pods { set, containers }
    };
    subject
        .pod_sets()
        .filter(|set| set.count > 0)
        .map(pods)
        .collect()
}

impl<'a> Container<'_, 'a> {
    /// The place of one of its amounts. A sidecar of the operator's settings has none.
    pub fn place(&self, subject: &Subject<'a>, path: &[&'a str]) -> Node<'a> {
        self.resources.map_or(subject.spec, |it| it.at(path))
    }
}

/// What one Pod takes: the sum of its containers, or what an init container takes if that is more.
pub fn total<'r, 'a>(
    pods: &Pods<'r, 'a>,
    amounts: impl for<'c> Fn(&'c Container<'r, 'a>) -> &'c Amounts,
) -> Amounts {
    let mut total = Amounts::new();
    for is_init in [false, true] {
        let containers = pods.containers.iter().filter(|it| it.is_init == is_init);
        for (key, amount) in containers.flat_map(&amounts) {
            let sum = total.entry(key.clone()).or_insert(Quantity::ZERO);
            *sum = if is_init {
                *amount.max(sum)
            } else {
                sum.plus(*amount)
            };
        }
    }
    total
}

fn outside(limits: &Limits, key: &str, amount: Quantity) -> Option<String> {
    match (limits.min.get(key), limits.max.get(key)) {
        (Some(min), _) if amount < *min => Some(format!("below the minimum of {min}")),
        (_, Some(max)) if amount > *max => Some(format!("above the maximum of {max}")),
        _ => None,
    }
}

/// For each resource that breaks a bound, the path below `resources` and how it does.
fn breaches(
    bounds: &Limits,
    requests: &Amounts,
    limits: &Amounts,
) -> Vec<([&'static str; 2], String)> {
    let breach = |key: &'static str| {
        let (request, limit) = (requests.get(key).copied(), limits.get(key).copied());
        let (at_request, at_limit) = (["requests", key], ["limits", key]);
        if let Some((limit, bound)) = limit.and_then(|it| Some((it, outside(bounds, key, it)?))) {
            return Some((at_limit, format!("has a {key} limit of {limit}, {bound}")));
        }
        if let Some((request, bound)) = request.and_then(|it| Some((it, outside(bounds, key, it)?)))
        {
            return Some((
                at_request,
                format!("has a {key} request of {request}, {bound}"),
            ));
        }
        let ratio = bounds.max_ratio.get(key);
        match (request, limit) {
            (_, None) if bounds.max.contains_key(key) || ratio.is_some() => {
                Some((at_limit, format!("has no {key} limit, which is demanded")))
            }
            (None, _) if bounds.min.contains_key(key) => Some((
                at_request,
                format!("has no {key} request, which is demanded"),
            )),
            (Some(request), Some(limit))
                if request > limit && bounds.default_limit.get(key) == Some(&limit) =>
            {
                Some((
                    at_request,
                    format!("has a {key} request of {request}, above the default limit of {limit}"),
                ))
            }
            (Some(request), Some(limit)) => {
                let ratio = ratio
                    .filter(|ratio| limit.times(1000).0 > request.0.saturating_mul(ratio.0))?;
                let ratio = ratio.0 as f64 / 1000.0;
                Some((
                    at_limit,
                    format!(
                        "has a {key} limit of {limit} on a request of {request}, above the ratio \
                         of {ratio}"
                    ),
                ))
            }
            _ => None,
        }
    };
    ["cpu", "memory"].into_iter().filter_map(breach).collect()
}
