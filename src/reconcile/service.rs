//! Decides about `NAME-primary`, the Service that `spec.service` asks for beside the operator.

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;

use crate::model::cluster::Cluster;
use crate::model::condition::{Condition, ConditionType, Truth};
use crate::model::reason::Reason;
use crate::observe::Workload;
use crate::text::printable;

/// The role label that the leader's Pod has now.
pub fn leader_role(workload: &Workload) -> Option<&str> {
    let mut instances = workload.instances.values();
    let labelled = instances.find(|instance| instance.has_leader_label())?;
    labelled.role_label.as_deref()
}

/// While no Pod is seen to lead, nothing shows that other labels would select the right one.
pub fn keep_selector(wanted: &mut Service, live: Service) {
    if let Some(selector) = live.spec.and_then(|spec| spec.selector) {
        let spec = wanted.spec.get_or_insert_default();
        let guessed = spec.selector.replace(selector.clone()).unwrap_or_default();
        wanted
            .labels_mut()
            .retain(|key, _| !guessed.contains_key(key));
        wanted.labels_mut().extend(selector);
    }
}

/// How the attempt to keep the Service has ended.
pub enum ServiceResult {
    Applied {
        /// It is a load balancer without ranges that was left open.
        is_open: bool,
    },
    /// `spec.service` was erased, and the Service is kept.
    FieldErased,
    /// The name belongs to someone else's Service. This holds the explanation.
    NameTaken(String),
    /// The Service cannot be made as it is asked for. This holds the explanation.
    Refused(String),
    /// The write failed in a way that may pass.
    Pending,
}

/// Refuses a Service whose node port or source ranges cannot be read. It would be on another port
/// than the one asked for, or be a load balancer that is open to everyone.
pub fn unreadable_field(cluster: &Cluster) -> Option<ServiceResult> {
    let kind = cluster.spec.service.as_ref()?.kind.as_deref();
    let path = cluster.unreadable_fields.iter().find(|path| {
        *path == "spec.service.nodePort"
            || (kind == Some("LoadBalancer") && path.starts_with("spec.allowedSourceRanges"))
    })?;
    Some(ServiceResult::Refused(format!(
        "{path} has the wrong type or is out of range"
    )))
}

impl ServiceResult {
    /// The condition `ServiceReady` for the Service `name`. It is False only where a person must
    /// act.
    pub fn condition(self, name: &str) -> Condition {
        let (truth, reason, message) = match self {
            Self::Applied { .. } => (
                Truth::True,
                Reason::Applied,
                format!("the Service {name} matches spec.service"),
            ),
            Self::FieldErased => (
                Truth::True,
                Reason::FieldErased,
                format!(
                    "spec.service was erased by a write while the CRD lacked it, \
                    so the Service {name} is kept; apply a manifest that has it"
                ),
            ),
            Self::NameTaken(message) => (Truth::False, Reason::NameTaken, message),
            Self::Refused(message) => (Truth::False, Reason::ServiceRefused, message),
            Self::Pending => (
                Truth::Unknown,
                Reason::ServicePending,
                format!("the Service {name} could not be written yet"),
            ),
        };
        Condition::new(
            ConditionType::ServiceReady,
            truth,
            reason.with(printable(&message, 500)),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::example_cluster;

    #[test]
    fn only_an_unreadable_field_that_the_service_needs_refuses_it() {
        for (spec, is_refused) in [
            (
                "service: {type: LoadBalancer}, allowedSourceRanges: [1]",
                true,
            ),
            ("service: {type: NodePort}, allowedSourceRanges: [1]", false),
            ("service: {type: NodePort, nodePort: 4294967296}", true),
        ] {
            assert_eq!(
                unreadable_field(&example_cluster(spec)).is_some(),
                is_refused,
                "{spec}"
            );
        }
    }
}
