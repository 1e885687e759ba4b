//! Rules about limits that the operator raises.

use crate::rules::engine::prelude::*;
use crate::rules::kubernetes::resources::{amount, resource_sections};
use crate::syntax::quantity::Quantity;

rules!(
    /// The operator raises the limit to the request, default limits included. The Pods run, with
    /// other numbers than those written.
    #[warn(Operator)]
    #[remedy("set a limit of at least the request")]
    #[examples(example(
        "spec.resources.requests.memory",
        "resources: {requests: {memory: 2Gi}}",
        "resources: {requests: {memory: 2Gi}, limits: {memory: 2048Mi}}",
    ))]
    fn request_above_limit<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
        let (settings, pooler) = (
            subject.settings,
            subject.spec.get("connectionPooler").get("resources"),
        );
        for section in resource_sections(subject).filter(Node::is_set) {
            let defaults = if section.anchor() == pooler.anchor() && pooler.is_set() {
                [
                    &settings.connection_pooler_default_cpu_limit,
                    &settings.connection_pooler_default_memory_limit,
                ]
            } else {
                [&settings.default_cpu_limit, &settings.default_memory_limit]
            };
            for (key, default) in ["cpu", "memory"].into_iter().zip(defaults) {
                let (request, limit) = (
                    section.get("requests").get(key),
                    section.get("limits").get(key),
                );
                let (whose, text) = amount(limit)
                    .and(limit.text())
                    .map_or(("the operator's default limit", &**default), |text| {
                        ("its limit", text)
                    });
                if amount(request)
                    .zip(Quantity::parse(text))
                    .is_some_and(|(request, limit)| request > limit && limit > Quantity::ZERO)
                {
                    report.at(
                        request,
                        format!(
                            "the request is above {whose} of {}, so the operator raises the limit",
                            Quoted(text)
                        ),
                    );
                }
            }
        }
    }

    /// The operator raises PostgreSQL's limits to its min_cpu_limit and min_memory_limit.
    #[warn(Operator)]
    #[remedy("write at least that")]
    #[examples(example(
        "spec.resources.limits.cpu",
        "resources: {limits: {cpu: 200m}}",
        "resources: {limits: {cpu: 250m}}",
    ))]
    fn limit_below_minimum<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
        for (key, least) in [
            ("cpu", &subject.settings.min_cpu_limit),
            ("memory", &subject.settings.min_memory_limit),
        ] {
            let limit = subject.spec.get("resources").get("limits").get(key);
            if amount(limit).is_some_and(|limit| Some(limit) < Quantity::parse(least)) {
                report.at(
                    limit,
                    format!(
                        "the operator raises this limit to its minimum of {}",
                        Quoted(least)
                    ),
                );
            }
        }
    }
);
