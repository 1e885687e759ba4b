//! Decides whether the operator's poolers serve their clients.

use std::collections::BTreeMap;

use super::cause::of_companions;
use super::facts::Facts;
use crate::model::cluster::Cluster;
use crate::model::reason::{Reason, Statement};
use crate::model::settings::OperatorSettings;
use crate::observe::Inspection;
use crate::render::ask_manifest;
use crate::render::zalando::Role;

struct Fault {
    pooler: String,
    message: String,
    /// No client gets through.
    is_down: bool,
    prospect: Prospect,
}

/// The gravest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Prospect {
    Blocked,
    /// The watch of the Deployments may only be behind.
    Absent,
    /// Nothing is known to stand in the way of the rollout.
    Underway,
}

/// Each pooler that the manifest asks for, with the name of its Deployment and Service.
pub fn declared(cluster: &Cluster, settings: &OperatorSettings) -> Vec<(Role, String)> {
    let mut fields = cluster.stored_spec.as_object().into_iter().flatten();
    if cluster.is_managed() || !fields.any(|(key, _)| key.ends_with("Pooler")) {
        return Vec::new();
    }
    ask_manifest(cluster, settings, |manifest| {
        let cluster = manifest.render().cluster;
        let roles = Role::BOTH.into_iter().filter(|it| cluster.has_pooler(*it));
        roles.map(|it| (it, cluster.pooler_name(it))).collect()
    })
}

fn faults(facts: Facts<'_>, is_database_known: bool) -> Vec<Fault> {
    let companions = &facts.workload.companions;
    let cannot_log_in = || {
        let lacks_password = facts.ask_manifest(|it| it.render().cluster.pooler_lacks_password());
        let of_user = "spec.connectionPooler.user is a system user, whose password it is not given";
        let of_database = facts.workload.database.pooler_fault.as_deref();
        (lacks_password.then_some(of_user)).or(of_database.filter(|_| is_database_known))
    };
    let fault = |(role, pooler): (Role, String)| {
        let found = |what: String, is_down, prospect| {
            Some(Fault {
                message: format!("the pooler {pooler} {what}"),
                pooler: pooler.clone(),
                is_down,
                prospect,
            })
        };
        let deployment = companions.poolers.as_ref().map(|all| all.get(&pooler));
        let deployment = match (deployment, cannot_log_in()) {
            (Some(None), _) => {
                return found("has no Deployment".to_owned(), true, Prospect::Absent);
            }
            (_, Some(why)) => {
                return found(format!("refuses logins: {why}"), true, Prospect::Blocked);
            }
            (deployment, None) => deployment.flatten().filter(|it| !it.is_rolled_out)?,
        };
        let state = match deployment.ready {
            0 => "has no ready Pod",
            _ => "is not rolled out",
        };
        let of_pods = || of_companions(&pooler, facts, |render| render.pooler(role));
        let cause = deployment.refusal.as_ref().map(|it| facts.redacted(it));
        match cause.or_else(of_pods) {
            Some(cause) => found(
                format!("{state}: {cause}"),
                deployment.ready == 0,
                Prospect::Blocked,
            ),
            None => found(state.to_owned(), deployment.ready == 0, Prospect::Underway),
        }
    };
    let poolers = declared(facts.cluster, &facts.policy.operator).into_iter();
    poolers.filter_map(fault).collect()
}

pub(super) fn not_ready(facts: Facts<'_>, is_database_known: bool) -> Option<Statement> {
    let faults = faults(facts, is_database_known).into_iter();
    let gravest = faults.min_by_key(|it| (it.prospect, !it.is_down))?;
    Some(Reason::PoolerNotReady.with(gravest.message))
}

pub(super) fn prospect(facts: Facts<'_>) -> Option<Prospect> {
    let is_known = !matches!(facts.workload.inspection, Inspection::Awaited);
    faults(facts, is_known).iter().map(|it| it.prospect).min()
}

pub(super) fn are_unseen(facts: Facts<'_>) -> bool {
    facts.workload.companions.poolers.is_none()
        && !declared(facts.cluster, &facts.policy.operator).is_empty()
}

/// For the bindings. Those of a cluster that is stopped stay as they are.
pub(super) fn out_of_service(facts: Facts<'_>) -> BTreeMap<String, String> {
    let faults = faults(facts, true).into_iter();
    let down = faults.filter(|it| it.is_down && facts.instances() > 0);
    down.map(|it| (it.pooler, it.message)).collect()
}
