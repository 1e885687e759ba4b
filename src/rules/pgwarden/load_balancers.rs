//! Rules about a load balancer for which the manifest lists no source ranges.

use crate::model::metadata::SOURCE_RANGES_ANNOTATION;
use crate::rules::engine::prelude::*;

rules!(
    /// With no ranges a load balancer admits only 127.0.0.1/32, so no client gets through. That
    /// holds for the operator's, and for that of spec.service.
    #[warn(Operator, Managed)]
    #[reads(Services)]
    #[remedy(
        "list the networks of the clients in spec.allowedSourceRanges; 0.0.0.0/0 admits \
             everyone"
    )]
    #[examples(
        example(
            "spec.allowedSourceRanges",
            "enableMasterLoadBalancer: true",
            "enableMasterLoadBalancer: true, allowedSourceRanges: [10.0.0.0/8]",
        ),
        example(
            "spec.allowedSourceRanges",
            "service: {type: LoadBalancer}",
            "service: {type: LoadBalancer}, allowedSourceRanges: [10.0.0.0/8]",
        )
    )]
    fn load_balancer_closed<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let ranges = subject.spec.get("allowedSourceRanges");
        let is_operators_closed = !ranges.has_children()
            && subject
                .exposures()
                .any(|it| it.has_load_balancer() && it.load_balancer_field.is_true());
        if is_operators_closed || (has_no_ranges(subject) && !is_left_open(subject)) {
            let stored = subject.old().unwrap_or(subject);
            // Only the status tells of one that is open, and a file has none.
            let may_be_open = !is_operators_closed
                && subject.offline
                && has_no_ranges(stored)
                && !stored.object.get("status").is_set();
            let cause = match may_be_open {
                true => "with no ranges the load balancer admits no one, unless it is open already",
                false => "with no ranges the load balancer admits no one",
            };
            report.at(ranges, cause);
        }
    }

    /// A load balancer of spec.service that pgwarden finds open to everyone stays so, since to
    /// close it would cut off its clients.
    #[warn(Operator, Managed)]
    #[reads(Services)]
    #[remedy("list the networks of the clients in spec.allowedSourceRanges")]
    #[examples(example(
        "spec.allowedSourceRanges",
        "service: {type: LoadBalancer}, status: {progress: {serviceIsOpen: true}}",
        "service: {type: LoadBalancer}, allowedSourceRanges: [10.0.0.0/8]",
    ))]
    fn load_balancer_left_open<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        if is_left_open(subject) {
            report.at(
                subject.spec.get("allowedSourceRanges"),
                "the load balancer of spec.service is open to everyone",
            );
        }
    }
);

/// Whether `spec.service` asks for a load balancer, and nothing says whom it admits.
fn has_no_ranges(subject: &Subject<'_>) -> bool {
    let service = subject.spec.get("service");
    let annotated = service.at(&["metadata", "annotations", SOURCE_RANGES_ANNOTATION]);
    service.get("type").text() == Some("LoadBalancer")
        && !subject.spec.get("allowedSourceRanges").has_children()
        && annotated.non_empty().is_none()
}

/// Whether that load balancer is one that the reconciler has found open, and has left so.
pub fn is_left_open(subject: &Subject<'_>) -> bool {
    let stored = subject.old().unwrap_or(subject);
    has_no_ranges(subject)
        && stored
            .object
            .at(&["status", "progress", "serviceIsOpen"])
            .is_true()
}
