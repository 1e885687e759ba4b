//! Checks that the server has each right in this release's own roles that its flags call for.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec,
};
use k8s_openapi::api::rbac::v1::PolicyRule;
use kube::{Api, Client, CustomResourceExt};
use serde::Deserialize;

use super::installation::Installation;
use crate::crd::registration::NAME;
use crate::install::manifests;
use crate::kubernetes::create;
use crate::model::binding::PostgresqlBinding;

/// One verb on one resource.
struct Right {
    group: String,
    /// This may name a subresource, as in `postgresqls/status`.
    resource: String,
    verb: String,
    name: Option<String>,
    /// Whether it is needed only in pgwarden's own namespace.
    is_local: bool,
}

enum Purpose {
    Certificate,
    Reconciler,
    /// Bindings need it too.
    DatabaseChecks,
    Bindings,
    ManagedMode,
}

impl Right {
    fn purpose(&self) -> Purpose {
        match (&*self.resource, &*self.verb) {
            ("secrets", _) if self.is_local => Purpose::Certificate,
            ("validatingwebhookconfigurations", _) | ("mutatingwebhookconfigurations", "patch") => {
                Purpose::Certificate
            }
            ("secrets", "get") => Purpose::DatabaseChecks,
            ("secrets" | "postgresqlbindings" | "postgresqlbindings/status", _) => {
                Purpose::Bindings
            }
            _ if self.name.as_deref() == Some(PostgresqlBinding::crd_name()) => Purpose::Bindings,
            (
                "statefulsets" | "pods" | "configmaps" | "persistentvolumeclaims",
                "list" | "watch",
            )
            | ("configmaps", "get") => Purpose::Reconciler,
            (
                "statefulsets"
                | "pods"
                | "configmaps"
                | "persistentvolumeclaims"
                | "serviceaccounts"
                | "roles"
                | "rolebindings"
                | "poddisruptionbudgets",
                _,
            ) => Purpose::ManagedMode,
            _ => Purpose::Reconciler,
        }
    }

    /// `namespace` is pgwarden's own.
    async fn is_granted(&self, client: &Client, user: &str, namespace: &str) -> Result<bool> {
        let (resource, subresource) = self
            .resource
            .split_once('/')
            .unwrap_or((&self.resource, ""));
        let attributes = ResourceAttributes {
            group: Some(self.group.clone()),
            resource: Some(resource.to_owned()),
            subresource: Some(subresource.to_owned()),
            verb: Some(self.verb.clone()),
            name: self.name.clone(),
            namespace: self.is_local.then(|| namespace.to_owned()),
            ..ResourceAttributes::default()
        };
        let groups = ["system:serviceaccounts", "system:authenticated"];
        let spec = SubjectAccessReviewSpec {
            user: Some(user.to_owned()),
            groups: Some(groups.map(str::to_owned).into()),
            resource_attributes: Some(attributes),
            ..SubjectAccessReviewSpec::default()
        };
        let review = SubjectAccessReview {
            spec,
            ..SubjectAccessReview::default()
        };
        let answer = create(&Api::all(client.clone()), &review).await?;
        Ok(answer.status.is_some_and(|status| status.allowed))
    }
}

fn all_rights() -> Result<Vec<Right>> {
    let mut rights = Vec::new();
    let objects = manifests::objects(false)?;
    for role in objects
        .iter()
        .filter(|role| role["metadata"]["name"] == NAME)
    {
        let rules = Option::<Vec<PolicyRule>>::deserialize(&role["rules"])?;
        for rule in rules.into_iter().flatten() {
            for resource in rule.resources.iter().flatten() {
                rights.extend(rule.verbs.iter().map(|verb| Right {
                    group: rule.api_groups.as_deref().unwrap_or_default().concat(),
                    resource: resource.clone(),
                    verb: verb.clone(),
                    name: rule.resource_names.iter().flatten().last().cloned(),
                    is_local: role["kind"] == "Role",
                }));
            }
        }
    }
    Ok(rights)
}

pub async fn check(found: &Installation) -> Result<String> {
    let Some(namespace) = found.namespace() else {
        return Ok("not checked, since the server runs outside the cluster".to_owned());
    };
    let pod = found
        .server_pod(namespace)
        .await?
        .context("there is no Deployment pgwarden")?;
    let arguments = pod
        .containers
        .first()
        .and_then(|server| server.args.as_deref())
        .unwrap_or_default();
    let has_flag = |flag: &str| arguments.iter().any(|argument| argument.starts_with(flag));
    let account = pod.service_account_name.as_deref().unwrap_or("default");
    let user = format!("system:serviceaccount:{namespace}:{account}");
    let mut lacking = Vec::new();
    for right in all_rights()? {
        let is_needed = match right.purpose() {
            Purpose::Certificate => has_flag("--cert-secret"),
            _ if found.mutating.is_none() || has_flag("--no-reconciler") => false,
            Purpose::Reconciler => true,
            Purpose::DatabaseChecks => {
                has_flag("--database-checks")
                    || !has_flag("--no-bindings")
                    || !has_flag("--no-managed-mode")
            }
            Purpose::Bindings => !has_flag("--no-bindings"),
            Purpose::ManagedMode => !has_flag("--no-managed-mode"),
        };
        if is_needed && !right.is_granted(&found.client, &user, namespace).await? {
            lacking.push(format!("{} {}", right.verb, right.resource));
        }
    }
    ensure!(lacking.is_empty(), "{user} may not {}", lacking.join(", "));
    Ok(format!("{user} has the rights that it needs"))
}
