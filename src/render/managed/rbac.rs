//! The identity and rights of Patroni in a managed cluster. It may change only its own objects.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::ServiceAccount;
use k8s_openapi::api::rbac::v1::{PolicyRule, Role, RoleBinding, RoleRef, Subject};

use super::metadata::metadata;
use crate::model::cluster::Cluster;
use crate::model::names::{self, PatroniStore};
use crate::model::settings::OperatorSettings;

pub fn service_account(cluster: &Cluster, settings: &OperatorSettings) -> ServiceAccount {
    ServiceAccount {
        metadata: metadata(names::patroni(&cluster.key.name), cluster, settings),
        ..ServiceAccount::default()
    }
}

/// The Pods in `existing_pods` keep their rights while they are being scaled away.
pub fn role<'a>(
    cluster: &Cluster,
    existing_pods: impl Iterator<Item = &'a String>,
    settings: &OperatorSettings,
) -> Role {
    let name = &cluster.key.name;
    // Pod 0 is always named, because a rule that names no Pod covers them all.
    let wanted_pods =
        (0..cluster.managed_instances().max(1)).map(|ordinal| names::pod(name, ordinal));
    let pods: BTreeSet<String> = wanted_pods.chain(existing_pods.cloned()).collect();
    let store = PatroniStore::ALL.map(|part| part.name(name));
    Role {
        metadata: metadata(names::patroni(name), cluster, settings),
        rules: Some(vec![
            rule("pods", &["list", "watch"], None),
            rule("pods", &["patch"], Some(pods.into_iter().collect())),
            rule("configmaps", &["list", "watch", "create"], None),
            rule("configmaps", &["get", "patch"], Some(store.into())),
        ]),
    }
}

fn rule(resource: &str, verbs: &[&str], resource_names: Option<Vec<String>>) -> PolicyRule {
    PolicyRule {
        api_groups: Some(vec![String::new()]),
        resources: Some(vec![resource.to_owned()]),
        verbs: verbs.iter().map(|verb| (*verb).to_owned()).collect(),
        resource_names,
        non_resource_urls: None,
    }
}

pub fn role_binding(cluster: &Cluster, settings: &OperatorSettings) -> RoleBinding {
    let name = names::patroni(&cluster.key.name);
    RoleBinding {
        metadata: metadata(name.clone(), cluster, settings),
        role_ref: RoleRef {
            api_group: "rbac.authorization.k8s.io".to_owned().into(),
            kind: "Role".to_owned(),
            name: name.clone(),
        },
        subjects: Some(vec![Subject {
            api_group: None,
            kind: "ServiceAccount".to_owned(),
            name,
            namespace: Some(cluster.key.namespace.clone()),
        }]),
    }
}
