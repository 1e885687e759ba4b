//! Calls to the API server on plain JSON. Every one has a time limit and carries our field manager.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use kube::api::{
    DeleteParams, GetParams, ListParams, Patch, PatchParams, PostParams, Preconditions,
};
use kube::core::{ApiResource, GroupVersionKind, Request, Status};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use crate::model::metadata::MANAGER;
use crate::model::resource;

const TIME_LIMIT: Duration = Duration::from_secs(35);
const MAX_CALLS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Kind {
    pub api_version: &'static str,
    pub name: &'static str,
    pub plural: &'static str,
}

const fn kind(api_version: &'static str, name: &'static str, plural: &'static str) -> Kind {
    Kind {
        api_version,
        name,
        plural,
    }
}

pub const POSTGRESQL: Kind = kind(resource::V1, resource::KIND, resource::PLURAL);
pub const BINDING: Kind = kind(
    "pgwarden.dev/v1",
    crate::crd::binding::KIND,
    crate::crd::binding::PLURAL,
);
pub const CRD: Kind = kind(
    "apiextensions.k8s.io/v1",
    "CustomResourceDefinition",
    "customresourcedefinitions",
);
pub const VALIDATING: Kind = kind(
    "admissionregistration.k8s.io/v1",
    "ValidatingWebhookConfiguration",
    "validatingwebhookconfigurations",
);
pub const MUTATING: Kind = kind(
    "admissionregistration.k8s.io/v1",
    "MutatingWebhookConfiguration",
    "mutatingwebhookconfigurations",
);
pub const LEASE: Kind = kind("coordination.k8s.io/v1", "Lease", "leases");
pub const NAMESPACE: Kind = kind("v1", "Namespace", "namespaces");
pub const SERVICE: Kind = kind("v1", "Service", "services");
pub const SECRET: Kind = kind("v1", "Secret", "secrets");
pub const CONFIG_MAP: Kind = kind("v1", "ConfigMap", "configmaps");
pub const ENDPOINTS: Kind = kind("v1", "Endpoints", "endpoints");
pub const POD: Kind = kind("v1", "Pod", "pods");
pub const CLAIM: Kind = kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims");
pub const SERVICE_ACCOUNT: Kind = kind("v1", "ServiceAccount", "serviceaccounts");
pub const STATEFUL_SET: Kind = kind("apps/v1", "StatefulSet", "statefulsets");
pub const DISRUPTION_BUDGET: Kind =
    kind("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets");
pub const ROLE: Kind = kind("rbac.authorization.k8s.io/v1", "Role", "roles");
pub const ROLE_BINDING: Kind = kind(
    "rbac.authorization.k8s.io/v1",
    "RoleBinding",
    "rolebindings",
);
pub const CLUSTER_ROLE: Kind = kind(
    "rbac.authorization.k8s.io/v1",
    "ClusterRole",
    "clusterroles",
);
pub const CLUSTER_ROLE_BINDING: Kind = kind(
    "rbac.authorization.k8s.io/v1",
    "ClusterRoleBinding",
    "clusterrolebindings",
);
pub const DEPLOYMENT: Kind = kind("apps/v1", "Deployment", "deployments");
pub const ACCESS_REVIEW: Kind = kind(
    "authorization.k8s.io/v1",
    "SubjectAccessReview",
    "subjectaccessreviews",
);
pub const OPERATOR_CONFIGURATION: Kind = kind(
    resource::V1,
    "OperatorConfiguration",
    "operatorconfigurations",
);
pub const EVENT: Kind = kind("v1", "Event", "events");

impl Kind {
    pub fn resource(self) -> ApiResource {
        let (group, version) = self
            .api_version
            .split_once('/')
            .unwrap_or(("", self.api_version));
        ApiResource::from_gvk_with_plural(
            &GroupVersionKind::gvk(group, version, self.name),
            self.plural,
        )
    }
}

#[derive(Clone)]
pub struct Kubernetes {
    pub client: kube::Client,
    calls: Arc<Semaphore>,
}

impl Kubernetes {
    /// From the usual kubeconfig or the Pod. It makes no call.
    pub async fn connect() -> Result<Self> {
        // The parser's own error can quote the kubeconfig, credentials included.
        let mut config = kube::Config::infer().await.ok().context(
            "there is no usable kubeconfig ($KUBECONFIG or ~/.kube/config), and this is not a Pod",
        )?;
        config.connect_timeout = Some(Duration::from_secs(5));
        let client = kube::Client::try_from(config).context("the kubeconfig cannot be used")?;
        Ok(Self {
            client,
            calls: Arc::new(Semaphore::new(MAX_CALLS)),
        })
    }

    /// Like `connect`, and waits for as long as there is no kubeconfig.
    pub async fn await_configuration() -> Self {
        let mut has_said_so = false;
        loop {
            match Self::connect().await {
                Ok(kubernetes) => return kubernetes,
                Err(error) if !std::mem::replace(&mut has_said_so, true) => {
                    tracing::info!("the reconciler is waiting for a cluster: {error:#}")
                }
                Err(_) => {}
            }
            tokio::time::sleep(Duration::from_secs(2)).await;
        }
    }

    /// The same connection, for calls that must not queue behind others.
    pub fn own_lane(&self) -> Self {
        Self {
            client: self.client.clone(),
            calls: Arc::new(Semaphore::new(MAX_CALLS)),
        }
    }

    /// Objects of a kind without a namespace, or of all namespaces.
    pub fn all(&self, kind: Kind) -> Objects<'_> {
        self.within("", kind)
    }

    pub fn within(&self, namespace: &str, kind: Kind) -> Objects<'_> {
        let namespace = Some(namespace).filter(|namespace| !namespace.is_empty());
        let request = Request::new(<kube::api::DynamicObject as kube::Resource>::url_path(
            &kind.resource(),
            namespace,
        ));
        Objects {
            kubernetes: self,
            kind,
            request,
            dry_run: false,
        }
    }
}

#[derive(Clone)]
pub struct Objects<'a> {
    kubernetes: &'a Kubernetes,
    kind: Kind,
    request: Request,
    dry_run: bool,
}

/// The API server's answer, if that is what `error` is.
pub fn refusal(error: &anyhow::Error) -> Option<&Status> {
    error
        .chain()
        .find_map(|cause| cause.downcast_ref::<Refused>())
        .map(|refused| &*refused.0)
}

pub fn has_code(error: &anyhow::Error, code: u16) -> bool {
    refusal(error).is_some_and(|status| status.code == code)
}

#[derive(Debug, thiserror::Error)]
#[error("{}", .0.message)]
struct Refused(Box<Status>);

fn unless_missing<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if has_code(&error, 404) => Ok(None),
        other => other.map(Some),
    }
}

pub fn name_of(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

pub fn namespace_of(object: &Value) -> &str {
    object["metadata"]["namespace"].as_str().unwrap_or_default()
}

pub fn secret_text(secret: &Value, key: &str) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(secret["data"][key].as_str()?).ok()?).ok()
}

pub fn secret_data(entries: &[(&str, &str)]) -> Value {
    entries
        .iter()
        .map(|(key, value)| (*key, BASE64_STANDARD.encode(value)))
        .collect()
}

type Call = Result<hyper::Request<Vec<u8>>, kube::core::request::Error>;

impl Objects<'_> {
    pub fn dry_run(self, dry_run: bool) -> Self {
        Self { dry_run, ..self }
    }

    async fn send<T: DeserializeOwned>(&self, verb: &str, name: &str, call: Call) -> Result<T> {
        let _turn = self.kubernetes.calls.acquire().await?;
        let outcome = async {
            match tokio::time::timeout(TIME_LIMIT, self.kubernetes.client.request_text(call?))
                .await
                .context("the API server did not answer")?
            {
                Ok(text) => Ok(serde_json::from_str(&text)?),
                Err(kube::Error::Api(status)) => Err(Refused(status).into()),
                Err(error) => Err(anyhow::anyhow!(
                    "the API server is out of reach: {}",
                    anyhow::Error::from(error).root_cause()
                )),
            }
        };
        outcome.await.with_context(|| {
            format!("cannot {verb} {} {name}", self.kind.name)
                .trim_end()
                .to_owned()
        })
    }

    fn patch_params(&self) -> PatchParams {
        PatchParams {
            dry_run: self.dry_run,
            field_manager: Some(MANAGER.to_owned()),
            ..PatchParams::default()
        }
    }

    fn post_params(&self) -> PostParams {
        PostParams {
            dry_run: self.dry_run,
            field_manager: Some(MANAGER.to_owned()),
        }
    }

    pub async fn get<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        unless_missing(
            self.send("get", name, self.request.get(name, &GetParams::default()))
                .await,
        )
    }

    pub async fn get_metadata(&self, name: &str) -> Result<Option<Value>> {
        unless_missing(
            self.send(
                "get",
                name,
                self.request.get_metadata(name, &GetParams::default()),
            )
            .await,
        )
    }

    /// Empty also where the kind does not exist.
    pub async fn list(&self, label_selector: &str) -> Result<Vec<Value>> {
        let mut params = ListParams::default().labels(label_selector).limit(500);
        let mut items = Vec::new();
        while let Some(mut page) = unless_missing(
            self.send::<Value>("list", "", self.request.list(&params))
                .await,
        )? {
            items.append(page["items"].as_array_mut().unwrap_or(&mut Vec::new()));
            match page["metadata"]["continue"].as_str() {
                Some(token) if !token.is_empty() => params = params.continue_token(token),
                _ => break,
            }
        }
        Ok(items)
    }

    pub async fn create(&self, object: &Value) -> Result<Value> {
        self.send(
            "create",
            name_of(object),
            self.request
                .create(&self.post_params(), serde_json::to_vec(object)?),
        )
        .await
    }

    /// Conflicts unless `object` carries the current resourceVersion.
    pub async fn replace(&self, object: &Value) -> Result<Value> {
        let name = name_of(object);
        self.send(
            "update",
            name,
            self.request
                .replace(name, &self.post_params(), serde_json::to_vec(object)?),
        )
        .await
    }

    /// Server-side apply.
    pub async fn apply(&self, object: &Value) -> Result<Value> {
        let name = name_of(object);
        self.send(
            "apply",
            name,
            self.request
                .patch(name, &self.patch_params().force(), &Patch::Apply(object)),
        )
        .await
    }

    /// Server-side apply that conflicts with an existing object, since none has this resourceVersion.
    /// Unlike `create`, it leaves the fields to be removed by a later apply, and RBAC can limit it by name.
    pub async fn apply_new(&self, object: &Value) -> Result<Value> {
        let mut object = object.clone();
        object["metadata"]["resourceVersion"] = "1".into();
        self.apply(&object).await
    }

    pub async fn merge(&self, name: &str, patch: &Value) -> Result<Value> {
        self.merge_as(name, patch).await
    }

    pub async fn merge_as<T: DeserializeOwned>(&self, name: &str, patch: &Value) -> Result<T> {
        self.send(
            "patch",
            name,
            self.request
                .patch(name, &self.patch_params(), &Patch::Merge(patch)),
        )
        .await
    }

    /// Sets these annotations, if `object` is still as it was read.
    pub async fn annotate(&self, object: &Value, annotations: &Value) -> Result<()> {
        let metadata = json!({"resourceVersion": object["metadata"]["resourceVersion"], "annotations": annotations});
        self.merge(name_of(object), &json!({"metadata": metadata}))
            .await
            .map(drop)
    }

    /// Sets the values at these JSON pointers, if `object` is still as it was read.
    pub async fn set_fields(&self, object: &Value, fields: Vec<(String, Value)>) -> Result<()> {
        let version = (
            "/metadata/resourceVersion".to_owned(),
            object["metadata"]["resourceVersion"].clone(),
        );
        let operations = fields
            .into_iter()
            .chain([version])
            .map(|(path, value)| json!({"op": "add", "path": path, "value": value}));
        let (name, patch) = (
            name_of(object),
            Patch::Json::<()>(serde_json::from_value(operations.collect())?),
        );
        self.send::<Value>(
            "patch",
            name,
            self.request.patch(name, &self.patch_params(), &patch),
        )
        .await
        .map(drop)
    }

    /// Replaces the whole status or, given null, removes it, if the object is still at `resource_version`.
    pub async fn set_status<T: DeserializeOwned>(
        &self,
        name: &str,
        resource_version: &str,
        status: &Value,
    ) -> Result<T> {
        let patch = serde_json::from_value(json!([
            {"op": "replace", "path": "/metadata/resourceVersion", "value": resource_version},
            {"op": "add", "path": "/status", "value": status},
        ]))?;
        let call = self.request.patch_subresource(
            "status",
            name,
            &self.patch_params(),
            &Patch::Json::<()>(patch),
        );
        self.send("write the status of", name, call).await
    }

    pub async fn delete_leaving_dependents(&self, object: &Value) -> Result<()> {
        let preconditions = Some(Preconditions {
            uid: object["metadata"]["uid"].as_str().map(str::to_owned),
            resource_version: None,
        });
        let name = name_of(object);
        self.send::<Value>(
            "delete",
            name,
            self.request.delete(
                name,
                &DeleteParams {
                    preconditions,
                    ..DeleteParams::orphan()
                },
            ),
        )
        .await
        .map(drop)
    }

    /// Whether it was there. With a `uid`, a namesake made in the meantime is left alone.
    pub async fn delete(&self, name: &str, uid: Option<&str>) -> Result<bool> {
        let preconditions = uid.map(|uid| Preconditions {
            uid: Some(uid.to_owned()),
            resource_version: None,
        });
        let params = DeleteParams {
            dry_run: self.dry_run,
            preconditions,
            ..DeleteParams::background()
        };
        Ok(unless_missing(
            self.send::<Value>("delete", name, self.request.delete(name, &params))
                .await,
        )?
        .is_some())
    }
}

/// Runs `attempt`, which reads and then writes, again for as long as it meets a conflict.
pub async fn retrying_conflicts<T>(mut attempt: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    for _ in 0..10 {
        match attempt().await {
            Err(error) if has_code(&error, 409) => {
                tokio::time::sleep(Duration::from_millis(100)).await
            }
            outcome => return outcome,
        }
    }
    attempt().await
}
