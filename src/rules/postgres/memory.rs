//! Rules about parameters that ask for more memory than the container has.

use crate::rules::engine::prelude::*;
use crate::rules::kubernetes::resources::HUGE_PAGES;
use crate::syntax::quantity::Quantity;

rules!(
    /// As the cache fills, PostgreSQL reaches the container's memory limit and can be killed.
    #[warn(Operator, Managed, Crunchy)]
    #[reads(Parameters)]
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
    fn shared_buffers_exceed_memory<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let Some(buffers) = subject.parameter("shared_buffers") else {
            return;
        };
        let Some(limit) = limit_of(subject, "memory") else {
            return;
        };
        if buffers
            .number()
            .is_some_and(|pages| pages * 8192e3 >= limit.0 as f64)
            && !has_huge_pages(subject)
        {
            let cause = format!(
                "it is as large as the whole memory limit of {} MiB, or larger",
                (limit.0 / 1000) >> 20
            );
            report.at(buffers.node, cause);
        }
    }

    /// With huge_pages on and none granted to the container, PostgreSQL does not start.
    #[warn(Operator, Managed, Crunchy)]
    #[reads(Parameters)]
    #[remedy("add hugepages-2Mi to the limits, or set huge_pages to try")]
    #[examples(example(
        "spec.postgresql.parameters[huge_pages]",
        "postgresql: {parameters: {huge_pages: 'on'}}",
        "postgresql: {parameters: {huge_pages: try}}",
    ))]
    fn huge_pages_not_requested<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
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

fn limit_of<'a>(subject: &Subject<'a>, key: &'a str) -> Option<Quantity> {
    subject
        .postgres_limit(key)
        .filter(|it| *it > Quantity::ZERO)
}

fn has_huge_pages(subject: &Subject<'_>) -> bool {
    HUGE_PAGES
        .iter()
        .any(|(key, _)| limit_of(subject, key).is_some())
}
