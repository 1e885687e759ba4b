//! The rule about a namespace's LimitRanges.

use super::resources::amount;
use crate::model::neighbour::{Amounts, Limits};
use crate::render::Field;
use crate::render::admitted::{entries, total};
use crate::rules::engine::prelude::*;
use crate::syntax::quantity::Quantity;

rules!(
    /// Kubernetes refuses the Pod or the claim. The operator's defaults and bounds count, as they
    /// shape the Pod. In an update, a Pod that was deleted for the roll does not come back.
    #[warn(Operator, Managed, Crunchy)]
    #[on(Surroundings)]
    #[reads(Storage)]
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
            subject.admitted(ranges),
            subject.volumes_since(subject.baseline().map(|old| &**old)),
        );
        for (range, limits) in entries(ranges) {
            let mut complain = |node: Node<'a>, what: &str, breach: &str| {
                let cause = format!("{what} {breach} in the LimitRange {}", Quoted(&range.name));
                report.on(Field::from(node), cause);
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
