//! Rules about amounts that the operator changes.

use crate::render::zalando::Adjustment;
use crate::rules::engine::prelude::*;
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
    fn request_above_limit<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for (request, limit) in adjusted(subject, Adjustment::RaisesLimitToRequest) {
            let cause = format!(
                "the request is above its limit of {limit}, so the operator raises the limit"
            );
            report.at(request, cause);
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
    fn limit_below_minimum<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for (limit, least) in adjusted(subject, Adjustment::RaisesLimitToMinimum) {
            let cause = format!("the operator raises this limit to its minimum of {least}");
            report.at(limit, cause);
        }
    }

    /// The operator lowers PostgreSQL's requests to its max_cpu_request and max_memory_request.
    #[warn(Operator)]
    #[remedy("write at most that")]
    #[examples(example(
        "spec.resources.requests.cpu",
        "resources: {requests: {cpu: 600m}}",
        "resources: {requests: {cpu: 500m}}",
    )
    .under("max_cpu_request: 500m"))]
    fn request_above_maximum<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for (request, most) in adjusted(subject, Adjustment::LowersRequest) {
            let cause = format!("the operator lowers this request to its maximum of {most}");
            report.at(request, cause);
        }
    }
);

fn adjusted<'a>(
    subject: &Subject<'a>,
    how: Adjustment,
) -> impl Iterator<Item = (Node<'a>, Quantity)> {
    let all = subject
        .render()
        .adjusted_amounts()
        .filter(move |it| it.how == how);
    all.map(|it| (it.node, it.bound))
}
