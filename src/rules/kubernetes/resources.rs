//! Rules about CPU, memory and huge pages.

use super::forms::{PODS_ARE_REFUSED, each_container};
use crate::render::Field;
use crate::rules::engine::prelude::*;
use crate::syntax::names::is_label_key;
use crate::syntax::quantity::Quantity;

pub const HUGE_PAGES: [(&str, Quantity); 2] = [
    ("hugepages-2Mi", Quantity::bytes(2 << 20)),
    ("hugepages-1Gi", Quantity::bytes(1 << 30)),
];

rules!(
    /// The CRD's pattern lets through amounts that Kubernetes cannot read, and then no StatefulSet
    /// can be made.
    #[deny(Operator, Managed)]
    #[reads(Storage)]
    #[remedy("write a number with a suffix such as m, k, Mi or Gi")]
    #[examples(
        example(
            "spec.resources.limits.memory",
            "resources: {limits: {memory: 900000K}}",
            "resources: {limits: {memory: 900000Ki}}",
        ),
        example("spec.volume.size", "volume: {size: 1e3Gi}", "volume: {size: '1e9'}",)
    )]
    fn quantity_unusable<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let pods = subject.scope.is_whole().then(|| subject.pod_sets());
        let containers = pods.into_iter().flatten().flat_map(|it| it.containers());
        let lists = containers.flat_map(lists_of);
        let size = Field::from(subject.volume_size());
        // Managed mode leaves out what it cannot read.
        let written = (subject.mode == Managed).then(|| lists_of(subject.spec.into()));
        let amounts = lists
            .chain(written.into_iter().flatten())
            .flat_map(Field::fields);
        let is_unset =
            |it: &Field<'_, '_>| subject.mode == Managed && matches!(it.text(), Some("" | "null"));
        for amount in amounts
            .map(|(_, it)| it)
            .filter(|it| !is_unset(it))
            .chain([size])
        {
            if let Some(text) = amount
                .scalar()
                .filter(|_| amount.quantity() < Some(Quantity::ZERO))
            {
                let cause = format!("{} is not an amount that Kubernetes can use", Quoted(&text));
                report.on(amount, cause);
            }
        }
    }

    /// Huge pages cannot be overcommitted, so Kubernetes refuses the Pods.
    #[deny(Operator, Managed, Crunchy)]
    #[remedy("set the same amount under limits")]
    #[examples(example(
        "spec.resources.requests.hugepages-2Mi",
        "resources: {requests: {hugepages-2Mi: 128Mi}}",
        "resources: {limits: {hugepages-2Mi: 128Mi}}",
    ))]
    fn hugepages_without_equal_limit<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        each_container(subject, report, |container, report| {
            for (_, request, limit) in requests_of(container, true) {
                if request.quantity().is_some_and(|it| Some(it) != limit) {
                    report.on(request, "a request for huge pages must equal its limit");
                }
            }
        });
    }

    /// Kubernetes refuses the Pods.
    #[deny(Operator, Managed, Crunchy)]
    #[remedy("write a multiple of the page size")]
    #[examples(example(
        "spec.resources.limits.hugepages-2Mi",
        "resources: {limits: {hugepages-2Mi: 3Mi}}",
        "resources: {limits: {hugepages-2Mi: 4Mi}}",
    ))]
    fn hugepages_not_whole_pages<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        each_container(subject, report, |container, report| {
            let limits = container.get("resources").get("limits");
            for (key, page) in HUGE_PAGES.into_iter().filter(|it| !limits.lacks(it.0)) {
                let limit = limits.get(key);
                if limit.quantity().is_some_and(|limit| limit.0 % page.0 != 0) {
                    report.on(limit, "this is not a whole number of pages");
                }
            }
        });
    }

    #[why(PODS_ARE_REFUSED)]
    #[deny(Operator)]
    #[remedy("correct it")]
    #[examples(
        example(
            "spec.initContainers[0].resources.requests.memory",
            "initContainers: [{name: a, image: a, resources: {requests: {memory: 2Gi}, limits: \
             {memory: 1Gi}}}]",
            "initContainers: [{name: a, image: a, resources: {requests: {memory: 2Gi}}}]",
        ),
        example(
            "spec.initContainers[0].resources.limits.ram",
            "initContainers: [{name: a, image: a, resources: {limits: {ram: 1Gi}}}]",
            "initContainers: [{name: a, image: a, resources: {limits: {example.com/gpu: 1}}}]",
        )
    )]
    fn resources_invalid<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        check_resources(subject, report);
    }
);

/// What Kubernetes demands of the amounts of any container. Each mode has a rule for it.
pub fn check_resources<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
    each_container(subject, report, |container, report| {
        for (key, request, limit) in requests_of(container, false) {
            if limit.is_some_and(|limit| request.quantity() > Some(limit)) {
                report
                    .on(request, "the request is above its limit")
                    .remedy("raise the limit, or lower the request");
            } else if is_extended(key) && request.quantity() != limit {
                report
                    .on(request, "a request for this must equal its limit")
                    .remedy("set the same amount under limits");
            }
        }
        let amounts = || lists_of(container).flat_map(Field::fields);
        let has_basics = || amounts().any(|(key, _)| matches!(key, "cpu" | "memory"));
        for (key, amount) in amounts() {
            let is_huge = key.starts_with("hugepages-");
            let is_known = is_huge || matches!(key, "cpu" | "memory" | "ephemeral-storage");
            if !(is_known || (key.contains('/') && is_label_key(key))) {
                let cause = format!("Kubernetes knows no resource {}", Quoted(key));
                report
                    .on(amount, cause)
                    .remedy(
                        "write cpu, memory, ephemeral-storage, or a name with a domain and '/' \
                             before it",
                    )
                    .in_key();
            } else if is_huge && !has_basics() {
                // A LimitRange may add them.
                let cause = "huge pages need an amount of CPU or memory beside them";
                report
                    .on(amount, cause)
                    .remedy("add one")
                    .only_warn_if(true);
            }
        }
    });
}

/// Such as a GPU. It cannot be overcommitted.
fn is_extended(key: &str) -> bool {
    key.contains('/') && !key.contains("kubernetes.io/")
}

fn lists_of<'r, 'a>(container: Field<'r, 'a>) -> impl Iterator<Item = Field<'r, 'a>> {
    let resources = container.get("resources");
    ["requests", "limits"]
        .map(|key| resources.get(key))
        .into_iter()
}

/// Each request with its key and its limit. No container has more kinds, and each is searched for.
fn requests_of<'r, 'a>(
    container: Field<'r, 'a>,
    of_huge_pages: bool,
) -> impl Iterator<Item = (&'a str, Field<'r, 'a>, Option<Quantity>)> {
    let resources = container.get("resources");
    let requests = resources.get("requests").fields().take(64);
    let requests = requests.filter(move |it| it.0.starts_with("hugepages-") == of_huge_pages);
    requests.map(move |(key, request)| (key, request, resources.at(&["limits", key]).quantity()))
}

/// The amount at `node`, unless it is zero, which the operator replaces with its default.
pub fn amount(node: Node<'_>) -> Option<Quantity> {
    node.quantity().filter(|amount| *amount > Quantity::ZERO)
}
