//! Rules about CPU, memory and huge pages.

use super::holders::pod_sections;
use crate::render::zalando::roles::has_pooler;
use crate::rules::engine::prelude::*;
use crate::syntax::quantity::Quantity;

const HUGE_PAGES: [(&str, Quantity); 2] = [
    ("hugepages-2Mi", Quantity::bytes(2 << 20)),
    ("hugepages-1Gi", Quantity::bytes(1 << 30)),
];

rules!(
    /// The CRD's pattern lets through amounts that Kubernetes cannot read, and then no StatefulSet
    /// can be made.
    #[deny(Operator, Managed)]
    #[remedy("write a number with a suffix such as m, k, Mi or Gi")]
    #[examples(
        example(
            "spec.resources.limits.memory",
            "resources: {limits: {memory: 900000K}}",
            "resources: {limits: {memory: 900000Ki}}",
        ),
        example("spec.volume.size", "volume: {size: 1e3Gi}", "volume: {size: '1e9'}",)
    )]
    fn quantity_unusable<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
        let amounts = resource_sections(subject)
            .flat_map(|section| [section.get("requests"), section.get("limits")])
            .flat_map(|list| list.fields());
        let amounts = amounts.filter(|(key, node)| {
            (matches!(*key, "cpu" | "memory") || key.starts_with("hugepages-"))
                && !matches!(node.text(), Some("" | "null"))
        });
        for node in amounts
            .map(|(_, node)| node)
            .chain([subject.spec.get("volume").get("size")])
        {
            if let Some(text) = node
                .text()
                .filter(|text| Quantity::parse(text).is_none_or(|amount| amount < Quantity::ZERO))
            {
                report.at(
                    node,
                    format!("{} is not an amount that Kubernetes can use", Quoted(text)),
                );
            }
        }
    }

    /// Huge pages cannot be overcommitted, so Kubernetes refuses the StatefulSet.
    #[deny(Operator, Managed)]
    #[remedy("set the same amount under limits")]
    #[examples(example(
        "spec.resources.requests.hugepages-2Mi",
        "resources: {requests: {hugepages-2Mi: 128Mi}}",
        "resources: {limits: {hugepages-2Mi: 128Mi}}",
    ))]
    fn hugepages_without_equal_limit<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
        for (section, (key, _)) in
            resource_sections(subject).flat_map(|section| HUGE_PAGES.map(|pages| (section, pages)))
        {
            let request = section.get("requests").get(key);
            if amount(request)
                .is_some_and(|request| Some(request) != amount(section.get("limits").get(key)))
            {
                report.at(request, "a request for huge pages must equal its limit");
            }
        }
    }

    /// Kubernetes refuses the StatefulSet.
    #[deny(Operator, Managed)]
    #[remedy("write a multiple of the page size")]
    #[examples(example(
        "spec.resources.limits.hugepages-2Mi",
        "resources: {limits: {hugepages-2Mi: 3Mi}}",
        "resources: {limits: {hugepages-2Mi: 4Mi}}",
    ))]
    fn hugepages_not_whole_pages<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
        for (section, (key, page)) in
            resource_sections(subject).flat_map(|section| HUGE_PAGES.map(|pages| (section, pages)))
        {
            let limit = section.get("limits").get(key);
            if amount(limit).is_some_and(|limit| limit.0 % page.0 != 0) {
                report.at(limit, "this is not a whole number of pages");
            }
        }
    }

    /// As the cache fills, PostgreSQL reaches the container's memory limit and can be killed.
    #[warn(Operator, Managed, Crunchy)]
    #[remedy("set it to about a quarter of the limit, or raise the memory limit")]
    #[examples(
        example(
            "spec.postgresql.parameters[shared_buffers]",
            "postgresql: {parameters: {shared_buffers: 1GB}}",
            "postgresql: {parameters: {shared_buffers: 1GB}}, resources: {limits: {memory: 4Gi}}",
        ),
        example(
            "spec.config.parameters[shared_buffers]",
            "config: {parameters: {shared_buffers: 1GB}}, instances: [{resources: {limits: \
             {memory: 1Gi}}}]",
            "config: {parameters: {shared_buffers: 1GB}}",
        )
        .crunchy(),
    )]
    fn shared_buffers_exceed_memory<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
        let Some(buffers) = subject.parameter("shared_buffers") else {
            return;
        };
        let memory = |list| amount(postgres_resources(subject).get(list).get("memory"));
        let of_operator = |text: &str| {
            Quantity::parse(text)
                .filter(|amount| subject.mode == Operator && *amount > Quantity::ZERO)
        };
        let Some(limit) = memory("limits").or(of_operator(&subject.settings.default_memory_limit))
        else {
            return;
        };
        let limit = Some(limit)
            .max(memory("requests"))
            .max(of_operator(&subject.settings.min_memory_limit))
            .unwrap_or(limit);
        if buffers
            .number()
            .is_some_and(|pages| pages * 8192e3 >= limit.0 as f64)
            && !has_huge_pages(subject)
        {
            report.at(
                buffers.node,
                format!(
                    "it is as large as the whole memory limit of {} MiB, or larger",
                    (limit.0 / 1000) >> 20
                ),
            );
        }
    }

    /// With huge_pages on and none granted to the container, PostgreSQL does not start.
    #[warn(Operator, Managed, Crunchy)]
    #[remedy("add hugepages-2Mi to the limits, or set huge_pages to try")]
    #[examples(example(
        "spec.postgresql.parameters[huge_pages]",
        "postgresql: {parameters: {huge_pages: 'on'}}",
        "postgresql: {parameters: {huge_pages: try}}",
    ))]
    fn huge_pages_not_requested<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
        if let Some(parameter) = subject
            .parameter("huge_pages")
            .filter(|parameter| parameter.flag() == Some(true) && !has_huge_pages(subject))
        {
            report.at(
                parameter.node,
                "PostgreSQL demands huge pages, and the Pod asks for none",
            );
        }
    }
);

/// The `resources` of each container that runs.
pub fn resource_sections<'a>(subject: &Subject<'a>) -> impl Iterator<Item = Node<'a>> + use<'a> {
    let pooler = has_pooler(subject.spec).then(|| subject.spec.get("connectionPooler"));
    [subject.spec]
        .into_iter()
        .chain(subject.spec.get("sidecars").items())
        .chain(pooler)
        .map(|holder| holder.get("resources"))
}

/// The amount at `node`, unless it is zero, which the operator replaces with its default.
pub fn amount(node: Node<'_>) -> Option<Quantity> {
    node.quantity().filter(|amount| *amount > Quantity::ZERO)
}

fn has_huge_pages(subject: &Subject<'_>) -> bool {
    HUGE_PAGES
        .iter()
        .any(|(key, _)| amount(postgres_resources(subject).get("limits").get(key)).is_some())
}

/// Of Crunchy's instance sets, those of the first.
fn postgres_resources<'a>(subject: &Subject<'a>) -> Node<'a> {
    pod_sections(subject)
        .next()
        .unwrap_or(subject.spec)
        .get("resources")
}
