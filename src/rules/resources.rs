//! CPU, memory and huge pages.

use super::prelude::*;
use super::roles::has_pooler;
use crate::syntax::quantity::Quantity;

const HUGE_PAGES: [(&str, Quantity); 2] =
    [("hugepages-2Mi", Quantity::bytes(2 << 20)), ("hugepages-1Gi", Quantity::bytes(1 << 30))];

pub const RULES: &[Rule] = &[
    Rule {
        id: "quantity-unusable",
        runners: POSTGRESQL,
        why: "The CRD's pattern lets through amounts that Kubernetes cannot read, and then no StatefulSet can be made.",
        remedy: "write a number with a suffix such as m, k, Mi or Gi",
        examples: &[
            example(
                "spec.resources.limits.memory",
                "resources: {limits: {memory: 900000K}}",
                "resources: {limits: {memory: 900000Ki}}",
            ),
            example("spec.volume.size", "volume: {size: 1e3Gi}", "volume: {size: '1e9'}"),
        ],
        check: |subject, report| {
            let amounts = sections(subject)
                .flat_map(|section| [section.get("requests"), section.get("limits")])
                .flat_map(|list| list.fields());
            let amounts = amounts.filter(|(key, node)| {
                (matches!(*key, "cpu" | "memory") || key.starts_with("hugepages-"))
                    && !matches!(node.text(), Some("" | "null"))
            });
            for node in amounts.map(|(_, node)| node).chain([subject.spec.get("volume").get("size")]) {
                if let Some(text) =
                    node.text().filter(|text| Quantity::parse(text).is_none_or(|amount| amount < Quantity::ZERO))
                {
                    report.at(node, format!("{} is not an amount that Kubernetes can use", Quoted(text)));
                }
            }
        },
        ..RULE
    },
    Rule {
        id: "request-above-limit",
        severity: Warn,
        why: "The operator raises the limit to the request, default limits included. The Pods run, with other numbers than those written.",
        remedy: "set a limit of at least the request",
        examples: &[example(
            "spec.resources.requests.memory",
            "resources: {requests: {memory: 2Gi}}",
            "resources: {requests: {memory: 2Gi}, limits: {memory: 2048Mi}}",
        )],
        check: |subject, report| {
            let (settings, pooler) = (subject.settings, subject.spec.get("connectionPooler").get("resources"));
            for section in sections(subject).filter(Node::is_set) {
                let defaults = if section.anchor() == pooler.anchor() && pooler.is_set() {
                    [&settings.connection_pooler_default_cpu_limit, &settings.connection_pooler_default_memory_limit]
                } else {
                    [&settings.default_cpu_limit, &settings.default_memory_limit]
                };
                for (key, default) in ["cpu", "memory"].into_iter().zip(defaults) {
                    let (request, limit) = (section.get("requests").get(key), section.get("limits").get(key));
                    let (whose, text) = amount(limit)
                        .and(limit.text())
                        .map_or(("the operator's default limit", &**default), |text| ("its limit", text));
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
        },
        ..RULE
    },
    Rule {
        id: "limit-below-minimum",
        severity: Warn,
        why: "The operator raises PostgreSQL's limits to its min_cpu_limit and min_memory_limit.",
        remedy: "write at least that",
        examples: &[example(
            "spec.resources.limits.cpu",
            "resources: {limits: {cpu: 200m}}",
            "resources: {limits: {cpu: 250m}}",
        )],
        check: |subject, report| {
            for (key, least) in
                [("cpu", &subject.settings.min_cpu_limit), ("memory", &subject.settings.min_memory_limit)]
            {
                let limit = subject.spec.get("resources").get("limits").get(key);
                if amount(limit).is_some_and(|limit| Some(limit) < Quantity::parse(least)) {
                    report.at(limit, format!("the operator raises this limit to its minimum of {}", Quoted(least)));
                }
            }
        },
        ..RULE
    },
    Rule {
        id: "hugepages-without-equal-limit",
        runners: POSTGRESQL,
        why: "Huge pages cannot be overcommitted, so Kubernetes refuses the StatefulSet.",
        remedy: "set the same amount under limits",
        examples: &[example(
            "spec.resources.requests.hugepages-2Mi",
            "resources: {requests: {hugepages-2Mi: 128Mi}}",
            "resources: {limits: {hugepages-2Mi: 128Mi}}",
        )],
        check: |subject, report| {
            for (section, (key, _)) in sections(subject).flat_map(|section| HUGE_PAGES.map(|pages| (section, pages))) {
                let request = section.get("requests").get(key);
                if amount(request).is_some_and(|request| Some(request) != amount(section.get("limits").get(key))) {
                    report.at(request, "a request for huge pages must equal its limit");
                }
            }
        },
        ..RULE
    },
    Rule {
        id: "hugepages-not-whole-pages",
        runners: POSTGRESQL,
        why: "Kubernetes refuses the StatefulSet.",
        remedy: "write a multiple of the page size",
        examples: &[example(
            "spec.resources.limits.hugepages-2Mi",
            "resources: {limits: {hugepages-2Mi: 3Mi}}",
            "resources: {limits: {hugepages-2Mi: 4Mi}}",
        )],
        check: |subject, report| {
            for (section, (key, page)) in sections(subject).flat_map(|section| HUGE_PAGES.map(|pages| (section, pages)))
            {
                let limit = section.get("limits").get(key);
                if amount(limit).is_some_and(|limit| limit.0 % page.0 != 0) {
                    report.at(limit, "this is not a whole number of pages");
                }
            }
        },
        ..RULE
    },
    Rule {
        id: "shared-buffers-exceed-memory",
        severity: Warn,
        runners: POSTGRESQL,
        why: "As the cache fills, PostgreSQL reaches the container's memory limit and can be killed.",
        remedy: "set it to about a quarter of the limit, or raise spec.resources.limits.memory",
        examples: &[example(
            "spec.postgresql.parameters[shared_buffers]",
            "postgresql: {parameters: {shared_buffers: 1GB}}",
            "postgresql: {parameters: {shared_buffers: 1GB}}, resources: {limits: {memory: 4Gi}}",
        )],
        check: |subject, report| {
            let Some(buffers) = subject.parameter("shared_buffers") else { return };
            let memory = |list| amount(subject.spec.get("resources").get(list).get("memory"));
            let of_operator = |text: &str| {
                Quantity::parse(text).filter(|amount| subject.runner == OPERATOR && *amount > Quantity::ZERO)
            };
            let Some(limit) = memory("limits").or(of_operator(&subject.settings.default_memory_limit)) else { return };
            let limit = Some(limit)
                .max(memory("requests"))
                .max(of_operator(&subject.settings.min_memory_limit))
                .unwrap_or(limit);
            if buffers.number().is_some_and(|pages| pages * 8192e3 >= limit.0 as f64) && !has_huge_pages(subject) {
                report.at(
                    buffers.node,
                    format!("it is as large as the whole memory limit of {} MiB, or larger", (limit.0 / 1000) >> 20),
                );
            }
        },
        ..RULE
    },
    Rule {
        id: "huge-pages-not-requested",
        severity: Warn,
        runners: POSTGRESQL,
        why: "With huge_pages on and none granted to the container, PostgreSQL does not start.",
        remedy: "add hugepages-2Mi to spec.resources.limits, or set huge_pages to try",
        examples: &[example(
            "spec.postgresql.parameters[huge_pages]",
            "postgresql: {parameters: {huge_pages: 'on'}}",
            "postgresql: {parameters: {huge_pages: try}}",
        )],
        check: |subject, report| {
            if let Some(parameter) = subject
                .parameter("huge_pages")
                .filter(|parameter| parameter.flag() == Some(true) && !has_huge_pages(subject))
            {
                report.at(parameter.node, "PostgreSQL demands huge pages, and the Pod asks for none");
            }
        },
        ..RULE
    },
];

/// The `resources` of each container that runs.
fn sections<'a>(subject: &Subject<'a>) -> impl Iterator<Item = Node<'a>> + use<'a> {
    let pooler = has_pooler(subject.spec).then(|| subject.spec.get("connectionPooler"));
    [subject.spec]
        .into_iter()
        .chain(subject.spec.get("sidecars").items())
        .chain(pooler)
        .map(|holder| holder.get("resources"))
}

/// To the operator, zero means its default.
pub fn amount(node: Node<'_>) -> Option<Quantity> {
    Quantity::parse(&node.scalar()?).filter(|amount| *amount > Quantity::ZERO)
}

fn has_huge_pages(subject: &Subject<'_>) -> bool {
    HUGE_PAGES.iter().any(|(key, _)| amount(subject.spec.get("resources").get("limits").get(key)).is_some())
}
