//! What all passes over clusters share.

use std::sync::Arc;

use k8s_openapi::NamespaceResourceScope;
use kube::runtime::reflector::Store;
use kube::{Api, Client};

use super::crd_guard::CrdGuard;
use super::health::HealthBoard;
use crate::kubernetes::Object;
use crate::model::cluster::Cluster;
use crate::model::resource::Postgresql;
use crate::model::settings::OperatorSettings;
use crate::observe::{ChildVersions, Inspector, MemberPoller, Observations, Stored};
use crate::reconcile::settings::Settings;
use crate::rules::Policy;

pub struct Context {
    pub client: Client,
    pub settings: Arc<Settings>,
    /// The config file's policy.
    pub configured: Arc<Policy>,
    pub crd: Arc<CrdGuard>,
    pub observations: Arc<Observations>,
    pub member_poller: Arc<MemberPoller>,
    pub inspector: Arc<Inspector>,
    pub clusters: Store<Stored<Postgresql>>,
    pub health: Arc<HealthBoard>,
    pub children: ChildVersions,
}

impl Context {
    /// The settings by which the children of managed clusters are named and labelled.
    pub fn operator_settings(&self) -> &OperatorSettings {
        &self.configured.operator
    }

    /// The objects of kind `K` in the cluster's namespace.
    pub fn beside<K: Object<Scope = NamespaceResourceScope>>(&self, cluster: &Cluster) -> Api<K> {
        Api::namespaced(self.client.clone(), &cluster.key.namespace)
    }
}
