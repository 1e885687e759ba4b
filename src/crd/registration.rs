//! The webhook configurations, and how the API server reaches us.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::model::crunchy;
use crate::model::metadata::{
    ALLOW_ANNOTATION, CONTROLLER_ANNOTATION, MANAGED_BY_LABEL, MANAGER, PROTECT_ANNOTATION,
    TRIGGER_ANNOTATION,
};
use crate::model::resource::{CRD_NAME, GROUP, PLURAL};

/// The name of both configurations.
pub const NAME: &str = "pgwarden";

pub const VALIDATE_PATH: &str = "/validate";
pub const CONVERT_PATH: &str = "/convert";
pub const STATUS_PATH: &str = "/mutate/status";
pub const CRD_PATH: &str = "/mutate/crd";

/// A `clientConfig` without its path.
#[derive(Clone, Debug, PartialEq)]
pub struct Endpoint(Value);

impl Endpoint {
    /// `authority` is `HOST` or `HOST:PORT`.
    pub fn url(authority: &str) -> Self {
        Self(json!({"url": format!("https://{authority}")}))
    }

    pub fn service(namespace: &str, name: &str, port: u16) -> Self {
        Self(json!({"service": {"namespace": namespace, "name": name, "port": port}}))
    }

    /// The way by which a request with this `Host` header came.
    pub fn from_host(authority: &str) -> Self {
        let (host, port) = authority.split_once(':').unwrap_or((authority, "443"));
        match (&host.split('.').collect::<Vec<_>>()[..], port.parse()) {
            ([name, namespace, "svc"], Ok(port)) => Self::service(namespace, name, port),
            _ => Self::url(authority),
        }
    }

    /// The endpoint that a mutating configuration names.
    pub fn registered_in(configuration: &Value) -> Option<Self> {
        let mut config = configuration["webhooks"][0]["clientConfig"]
            .as_object()?
            .clone();
        if let Some(Value::String(url)) = config.get_mut("url") {
            *url = url
                .strip_suffix(STATUS_PATH)
                .or(url.strip_suffix(CRD_PATH))?
                .to_owned();
        }
        Some(Self(config.into()))
    }

    pub fn trusting(mut self, ca_pem: Option<&str>) -> Self {
        if let Some(pem) = ca_pem {
            self.0["caBundle"] = BASE64_STANDARD.encode(pem).into();
        }
        self
    }

    pub fn client_config(&self, path: &str) -> Value {
        let mut config = self.0.clone();
        if let Some(Value::String(url)) = config.get_mut("url") {
            url.push_str(path);
        } else if let Some(Value::Object(service)) = config.get_mut("service") {
            service.insert("path".to_owned(), path.into());
        }
        config
    }
}

/// What must go on during an outage never reaches the webhook.
fn needs_a_verdict(annotations: &[&str]) -> Value {
    let annotation =
        |object: &str, key: &str| format!("{object}.metadata.?annotations[?{key}].orValue('')");
    let watched = annotations
        .iter()
        .map(|key| format!("'{key}'"))
        .collect::<Vec<_>>()
        .join(", ");
    json!([
        {
            "name": "not-being-deleted",
            "expression": "oldObject == null || !has(oldObject.metadata.deletionTimestamp)",
        },
        {
            "name": "update-changes-spec-or-annotations",
            "expression": format!(
                "request.operation != 'UPDATE' || object.?spec.orValue({{}}) != oldObject.?spec.orValue({{}}) || [{watched}].exists(key, {} != {})",
                annotation("object", "key"),
                annotation("oldObject", "key"),
            ),
        },
        {
            "name": "delete-of-protected",
            "expression": format!("request.operation != 'DELETE' || {} == 'true'", annotation("oldObject", &format!("'{PROTECT_ANNOTATION}'"))),
        },
    ])
}

fn hook(name: &str, client_config: Value, rule: Value, match_conditions: Value) -> Value {
    json!({
        "name": format!("{name}.pgwarden.dev"),
        "clientConfig": client_config,
        "rules": [rule],
        "matchConditions": match_conditions,
        // `Equivalent` would put conversion in the path of every call.
        "matchPolicy": "Exact",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
    })
}

fn rule(group: &str, versions: &[&str], resource: &str, operations: &[&str]) -> Value {
    json!({"apiGroups": [group], "apiVersions": versions, "resources": [resource], "operations": operations})
}

fn configuration(
    kind: &str,
    mut hooks: Vec<Value>,
    failure_policy: &str,
    timeout_seconds: u8,
) -> Value {
    for hook in &mut hooks {
        hook["failurePolicy"] = failure_policy.into();
        hook["timeoutSeconds"] = timeout_seconds.into();
    }
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": kind,
        "metadata": {"name": NAME, "labels": {MANAGED_BY_LABEL: MANAGER}},
        "webhooks": hooks,
    })
}

/// With a `namespace_selector`, only resources in the namespaces that match are checked.
pub fn validating(endpoint: &Endpoint, namespace_selector: &Value) -> Value {
    let mut hooks = vec![
        hook(
            PLURAL,
            endpoint.client_config(VALIDATE_PATH),
            rule(
                GROUP,
                &["v1", "v2"],
                PLURAL,
                &["CREATE", "UPDATE", "DELETE"],
            ),
            needs_a_verdict(&[
                TRIGGER_ANNOTATION,
                PROTECT_ANNOTATION,
                ALLOW_ANNOTATION,
                CONTROLLER_ANNOTATION,
            ]),
        ),
        hook(
            crunchy::PLURAL,
            endpoint.client_config(VALIDATE_PATH),
            rule(
                crunchy::GROUP,
                &["v1beta1", "v1"],
                crunchy::PLURAL,
                &["CREATE", "UPDATE", "DELETE"],
            ),
            needs_a_verdict(&[
                crunchy::TRIGGER_ANNOTATION,
                crunchy::RESTORE_ANNOTATION,
                crunchy::BACKUP_ANNOTATION,
                PROTECT_ANNOTATION,
                ALLOW_ANNOTATION,
            ]),
        ),
    ];
    for hook in hooks.iter_mut().filter(|_| namespace_selector.is_object()) {
        hook["namespaceSelector"] = namespace_selector.clone();
    }
    configuration("ValidatingWebhookConfiguration", hooks, "Fail", 10)
}

pub fn mutating(endpoint: &Endpoint) -> Value {
    let not_ours = json!({
        "name": "not-written-by-pgwarden",
        "expression": format!("!has(request.options.fieldManager) || request.options.fieldManager != '{MANAGER}'"),
    });
    let this_crd = json!({"name": "only-the-postgresql-crd", "expression": format!("request.name == '{CRD_NAME}'")});
    let hooks = vec![
        hook(
            "status",
            endpoint.client_config(STATUS_PATH),
            rule(GROUP, &["v1", "v2"], "postgresqls/status", &["UPDATE"]),
            json!([not_ours]),
        ),
        hook(
            "crd",
            endpoint.client_config(CRD_PATH),
            rule(
                "apiextensions.k8s.io",
                &["v1"],
                "customresourcedefinitions",
                &["CREATE", "UPDATE"],
            ),
            json!([this_crd, not_ours]),
        ),
    ];
    configuration("MutatingWebhookConfiguration", hooks, "Ignore", 2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_conversion_endpoint_follows_from_the_registration() {
        for endpoint in [
            Endpoint::url("[::1]:8443").trusting(Some("pem")),
            Endpoint::service("db", "pgwarden", 443),
        ] {
            let found = Endpoint::registered_in(&mutating(&endpoint)).unwrap();
            assert_eq!(
                found.client_config(CONVERT_PATH),
                endpoint.client_config(CONVERT_PATH)
            );
        }
    }

    #[test]
    fn a_host_header_tells_a_service_from_a_url() {
        assert_eq!(
            Endpoint::from_host("pgwarden.db.svc:8443"),
            Endpoint::service("db", "pgwarden", 8443)
        );
        assert_eq!(
            Endpoint::from_host("pgwarden.example.com"),
            Endpoint::url("pgwarden.example.com")
        );
    }
}
