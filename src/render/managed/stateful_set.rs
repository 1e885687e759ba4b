//! The StatefulSet of a managed cluster.

use k8s_openapi::api::apps::v1::{StatefulSet, StatefulSetSpec, StatefulSetUpdateStrategy};
use k8s_openapi::api::core::v1::{
    PersistentVolumeClaim, PersistentVolumeClaimSpec, VolumeResourceRequirements,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::ResourceExt;
use kube::api::ObjectMeta;

use super::metadata::{metadata, pod_selector};
use super::pod_template::pod_template;
use super::secrets::Credentials;
use crate::model::cluster::Cluster;
use crate::model::names;
use crate::model::settings::OperatorSettings;
use crate::model::spec::Spec;

/// On the StatefulSet: the `generation_mark` of the last spec that had one of pgwarden's own
/// fields.
pub const OWN_FIELDS_ANNOTATION: &str = "pgwarden.dev/own-fields-at";

/// Whether the children depend on fields that an overwritten CRD can erase.
pub fn uses_own_fields(spec: &Spec) -> bool {
    spec.service.is_some() || spec.patroni.replication_tls_secret.is_some()
}

pub fn stateful_set(
    cluster: &Cluster,
    replicas: i64,
    patroni_login: &Credentials,
    settings: &OperatorSettings,
) -> StatefulSet {
    let name = &cluster.key.name;
    let mut set = StatefulSet {
        metadata: metadata(name.clone(), cluster, settings),
        spec: StatefulSetSpec {
            replicas: Some(replicas.try_into().unwrap_or(i32::MAX)),
            service_name: Some(names::headless_service(name)),
            selector: pod_selector(cluster, settings),
            // If Pods started in order, a replica could wait for ever for a primary with a higher
            // number.
            pod_management_policy: Some("Parallel".to_owned()),
            // The rollout deletes the Pods itself, so that the primary goes last.
            update_strategy: Some(StatefulSetUpdateStrategy {
                type_: Some("OnDelete".to_owned()),
                rolling_update: None,
            }),
            template: pod_template(cluster, patroni_login, settings),
            volume_claim_templates: Some(vec![claim_template(&cluster.spec)]),
            ..StatefulSetSpec::default()
        },
        status: None,
    };
    if uses_own_fields(&cluster.spec) {
        set.annotations_mut()
            .insert(OWN_FIELDS_ANNOTATION.to_owned(), cluster.generation_mark());
    }
    set
}

fn claim_template(spec: &Spec) -> PersistentVolumeClaim {
    let size = [("storage".to_owned(), Quantity(spec.volume.size.clone()))];
    PersistentVolumeClaim {
        metadata: ObjectMeta {
            name: Some(names::DATA_VOLUME.to_owned()),
            ..ObjectMeta::default()
        },
        spec: Some(PersistentVolumeClaimSpec {
            access_modes: Some(vec!["ReadWriteOnce".to_owned()]),
            resources: Some(VolumeResourceRequirements {
                requests: Some(size.into()),
                limits: None,
            }),
            storage_class_name: spec.volume.storage_class.clone(),
            selector: spec.volume.selector.clone(),
            ..PersistentVolumeClaimSpec::default()
        }),
        status: None,
    }
}
