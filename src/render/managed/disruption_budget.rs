//! The PodDisruptionBudget of a managed cluster, which lets one Pod go at a time.

use k8s_openapi::api::policy::v1::{PodDisruptionBudget, PodDisruptionBudgetSpec};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::metadata::{metadata, pod_selector};
use crate::model::cluster::Cluster;
use crate::model::names;
use crate::model::settings::OperatorSettings;

pub fn disruption_budget(cluster: &Cluster, settings: &OperatorSettings) -> PodDisruptionBudget {
    PodDisruptionBudget {
        metadata: metadata(
            names::disruption_budget(&cluster.key.name),
            cluster,
            settings,
        ),
        spec: Some(PodDisruptionBudgetSpec {
            max_unavailable: Some(IntOrString::Int(1)),
            min_available: None,
            selector: Some(pod_selector(cluster, settings)),
            unhealthy_pod_eviction_policy: Some("AlwaysAllow".to_owned()),
        }),
        status: None,
    }
}
