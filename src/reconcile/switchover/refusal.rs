//! Says why Patroni is likely to refuse a switchover. Its own answer often names no cause.

use bytesize::ByteSize;

use crate::model::spec::Spec;
use crate::observe::Workload;
use crate::patroni::client::Action;
use crate::patroni::member::Members;
use crate::reconcile::availability::runs_as_standby;

const MAX_REPLICAS_SHOWN: usize = 3;

/// What keeps every candidate from being promoted, by what the members said just before the call.
/// It is `None` if some candidate looks fit.
pub fn likely_cause(
    action: &Action,
    spec: &Spec,
    workload: &Workload,
    members: &Members,
) -> Option<String> {
    let (target, is_failover) = match action {
        Action::Switchover { candidate, .. } => (candidate.as_ref(), false),
        Action::Failover { candidate } => (Some(candidate), true),
        Action::Restart { .. } => return None,
    };
    if target.is_none() && workload.is_paused() {
        let cause = "Patroni is paused, and then chooses no replica; name one, or resume it";
        return Some(cause.to_owned());
    }
    let settings = workload.failover_settings(&spec.patroni);
    let needs_synchronous =
        settings.is_synchronous && !is_failover && !runs_as_standby(spec, workload);
    if needs_synchronous && workload.sync_standbys.is_empty() {
        return Some("there is no synchronous standby, and only that can take over".to_owned());
    }
    let leader = workload.leader.as_ref().and_then(|pod| members.get(pod));
    let obstacle = |pod: &String| {
        let Some(member) = members.get(pod) else {
            return Some(format!("Patroni in {pod} does not answer"));
        };
        let lag = leader.and_then(|leader| member.lag_behind(leader));
        if member.is_barred {
            Some(format!("{pod} has the tag nofailover"))
        } else if !member.is_running() {
            Some(format!("PostgreSQL in {pod} is not running"))
        } else if needs_synchronous && !workload.sync_standbys.contains(pod) {
            Some(format!("{pod} is not a synchronous standby"))
        } else if let Some(lag) = lag.filter(|lag| *lag > settings.max_lag) {
            Some(format!(
                "{pod} lags by {}, and maximum_lag_on_failover is {}",
                ByteSize(lag),
                ByteSize(settings.max_lag)
            ))
        } else {
            member
                .is_cut_off()
                .then(|| format!("{pod} does not stream"))
        }
    };
    let candidates = workload.instances.keys().filter(|pod| match target {
        Some(target) => *pod == target,
        None => !workload.is_leader(pod),
    });
    let mut obstacles: Vec<String> = candidates.map(obstacle).collect::<Option<_>>()?;
    obstacles.truncate(MAX_REPLICAS_SHOWN);
    (!obstacles.is_empty()).then(|| obstacles.join("; "))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::patroni::member::MemberState;
    use crate::testing::{example_cluster, healthy_workload, yaml};

    #[test]
    fn the_cause_is_what_bars_every_candidate() {
        let (fit, sync) = (
            "xlog: {replayed_location: 90000000}",
            "synchronous_mode: true",
        );
        for (settings, replica, standbys, expected) in [
            ("", fit, "", None),
            (
                "",
                "xlog: {replayed_location: 0}",
                "",
                Some("shop-db-1 lags by 85.8 MiB"),
            ),
            (
                "maximum_lag_on_failover: 100000000",
                "xlog: {replayed_location: 0}",
                "",
                None,
            ),
            (
                "",
                "tags: {nofailover: true}",
                "",
                Some("shop-db-1 has the tag nofailover"),
            ),
            (
                "",
                "tags: {failover_priority: 0}",
                "",
                Some("shop-db-1 has the tag nofailover"),
            ),
            (
                "",
                "patroni: {version: 4.1.5}",
                "",
                Some("shop-db-1 does not stream"),
            ),
            ("", "pause: true", "", Some("Patroni is paused")),
            (sync, fit, "", Some("there is no synchronous standby")),
            (
                sync,
                fit,
                "shop-db-2",
                Some("shop-db-1 is not a synchronous standby"),
            ),
            (sync, fit, "shop-db-1", None),
        ] {
            let account = |text| MemberState::read(&yaml(&format!("{{state: running, {text}}}")));
            let members = Members::from([
                ("shop-db-0".into(), account("xlog: {location: 90000000}")),
                ("shop-db-1".into(), account(replica)),
            ]);
            let mut workload = healthy_workload();
            workload.instances.get_mut("shop-db-1").unwrap().member = Some(account(replica));
            workload.sync_standbys = standbys.split_terminator(',').map(Into::into).collect();
            let action = Action::Switchover {
                leader: "shop-db-0".into(),
                candidate: None,
            };
            let spec = example_cluster(&format!("patroni: {{{settings}}}")).spec;
            let cause = likely_cause(&action, &spec, &workload, &members);
            let start = cause
                .as_ref()
                .map(|cause| &cause[..expected.map_or(0, str::len)]);
            assert_eq!(start, expected, "{settings} {replica}");
        }
    }
}
