//! How the API server reaches pgwarden.

use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, ServiceReference, WebhookClientConfig,
};
use serde_json::{Value, json};

pub const VALIDATE_PATH: &str = "/validate";
/// The hooks for deletes call this, so that they wait behind no manifest. A cluster comes here only
/// from a protected Namespace, and so needs no lookup.
pub const PROTECTED_PATH: &str = "/validate/protected-namespace";
/// For the operator's Deployment, its configuration and its Pod environment.
pub const OPERATOR_PATH: &str = "/validate/operator";
pub const CONVERT_PATH: &str = "/convert";
pub const STATUS_PATH: &str = "/mutate/status";
pub const CRD_PATH: &str = "/mutate/crd";
pub const CRD_WITHOUT_CONVERSION_PATH: &str = "/mutate/crd/no-conversion";

/// A `clientConfig` without its path.
#[derive(Clone, Debug, PartialEq)]
pub struct Endpoint(WebhookClientConfig);

impl Endpoint {
    /// `authority` is `HOST` or `HOST:PORT`.
    pub fn url(authority: &str) -> Self {
        Self(WebhookClientConfig {
            url: Some(format!("https://{authority}")),
            ..WebhookClientConfig::default()
        })
    }

    pub fn service(namespace: &str, name: &str, port: u16) -> Self {
        let service = ServiceReference {
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            port: Some(port.into()),
            path: None,
        };
        Self(WebhookClientConfig {
            service: Some(service),
            ..WebhookClientConfig::default()
        })
    }

    /// The endpoint at which a request with this `Host` header arrived.
    pub fn from_host(authority: &str) -> Self {
        let (host, port) = authority.split_once(':').unwrap_or((authority, "443"));
        match (&host.split('.').collect::<Vec<_>>()[..], port.parse()) {
            ([name, namespace, "svc"], Ok(port)) => Self::service(namespace, name, port),
            _ => Self::url(authority),
        }
    }

    pub fn registered_in(configuration: &MutatingWebhookConfiguration) -> Option<Self> {
        let mut config = configuration
            .webhooks
            .as_ref()?
            .first()?
            .client_config
            .clone();
        if let Some(url) = &mut config.url {
            *url = url
                .strip_suffix(STATUS_PATH)
                .or(url.strip_suffix(CRD_PATH))?
                .to_owned();
        }
        Some(Self(config))
    }

    /// That of a hook which calls `VALIDATE_PATH`.
    pub fn of_validation(mut config: WebhookClientConfig) -> Option<Self> {
        if let Some(url) = &mut config.url {
            *url = url.strip_suffix(VALIDATE_PATH)?.to_owned();
        }
        Some(Self(config))
    }

    pub fn trusting(mut self, ca_pem: Option<&str>) -> Self {
        if let Some(pem) = ca_pem {
            self.0.ca_bundle = Some(ByteString(pem.into()));
        }
        self
    }

    /// The namespace of the Service, if pgwarden runs inside the cluster.
    pub fn namespace(&self) -> Option<&str> {
        Some(&self.0.service.as_ref()?.namespace)
    }

    /// Inside the cluster, a replica or cert-manager adds the bundle after the installation.
    pub fn awaits_bundle(&self) -> bool {
        self.0.service.is_some() && self.0.ca_bundle.is_none()
    }

    pub fn client_config(&self, path: &str) -> WebhookClientConfig {
        let mut config = self.0.clone();
        if let Some(url) = &mut config.url {
            url.push_str(path);
        } else if let Some(service) = &mut config.service {
            service.path = Some(path.to_owned());
        }
        config
    }

    /// The `clientConfig` of the CRD's conversion.
    pub fn for_conversion(&self) -> Value {
        json!(self.client_config(CONVERT_PATH))
    }
}

/// The JSON pointers of the places for a `caBundle` in a webhook configuration or a CRD.
pub fn bundle_pointers(object: &Value) -> Vec<String> {
    let hooks = object["webhooks"].as_array().map_or(0, Vec::len);
    (0..hooks)
        .map(|index| format!("/webhooks/{index}/clientConfig"))
        .chain(["/spec/conversion/webhook/clientConfig".to_owned()])
        .filter(|pointer| object.pointer(pointer).is_some())
        .map(|pointer| pointer + "/caBundle")
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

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
