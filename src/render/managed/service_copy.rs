//! A copy of `spec.service`, kept on its Service. An operator that overwrites its CRD erases the
//! field and the status, but cannot reach this.

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::model::cluster::Cluster;
use crate::model::metadata::annotation;

const ANNOTATION: &str = "pgwarden.dev/asked-service";
/// The annotations that it repeats stand beside it, and Kubernetes takes 256 KiB in all.
const MAX_BYTES: usize = 100 << 10;

#[derive(Serialize, Deserialize)]
struct Copy {
    /// The `generation_mark` of the spec that had it.
    at: String,
    service: Value,
}

pub fn attach(service: &mut Service, cluster: &Cluster) {
    // To put it back makes a new generation, in which an erased replicationTLSSecret would look
    // like the user's wish.
    let depends_on_more =
        cluster.is_managed() && cluster.spec.patroni.replication_tls_secret.is_some();
    if cluster.spec.service.is_none() || depends_on_more {
        return;
    }
    let copy = json!(Copy {
        at: cluster.generation_mark(),
        service: cluster.stored_spec["service"].clone(),
    });
    let json = Some(copy.to_string()).filter(|json| json.len() <= MAX_BYTES);
    service
        .annotations_mut()
        .extend(json.map(|json| (ANNOTATION.to_owned(), json)));
}

/// What `spec.service` was in the very generation at which the cluster still is.
pub fn read(service: &Service, cluster: &Cluster) -> Option<Value> {
    let copy: Copy = serde_json::from_str(annotation(&service.metadata, ANNOTATION)?).ok()?;
    (copy.at == cluster.generation_mark() && copy.service.is_object()).then_some(copy.service)
}
