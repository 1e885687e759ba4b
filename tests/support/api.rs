//! Calls to an API server.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::{RUNTIME, text};

#[derive(Debug)]
pub struct Failure {
    pub code: u16,
    pub message: String,
}

/// A client with the administrator's rights. It is quicker than kubectl, for set-up and polling.
#[derive(Clone)]
pub struct Api {
    client: kube::Client,
    url: String,
    authority: String,
}

impl Api {
    pub fn new(url: String, authority: String, token: &str) -> Self {
        let mut config = kube::Config::new(url.parse().unwrap());
        config.root_cert = Some(vec![super::https::der(&authority).to_vec()]);
        config.auth_info.token = Some(token.into());
        config.default_retry = false;
        Self {
            client: RUNTIME.block_on(async { kube::Client::try_from(config).unwrap() }),
            url,
            authority,
        }
    }

    pub fn call(&self, method: &str, path: &str, body: &Value) -> Result<Value, Failure> {
        let content_type = match (method, body) {
            ("PATCH", Value::Array(_)) => "application/json-patch+json",
            ("PATCH", _) => "application/merge-patch+json",
            _ => "application/json",
        };
        self.send(method, path, content_type, body)
    }

    /// Server-side apply.
    #[track_caller]
    pub fn apply_as(&self, manager: &str, path: &str, object: &Value) {
        let path = format!("{path}?fieldManager={manager}");
        self.send("PATCH", &path, "application/apply-patch+yaml", object)
            .unwrap();
    }

    fn send(
        &self,
        method: &str,
        path: &str,
        content_type: &str,
        body: &Value,
    ) -> Result<Value, Failure> {
        let body = if body.is_null() {
            Vec::new()
        } else {
            body.to_string().into_bytes()
        };
        self.send_bytes(method, path, content_type, body)
    }

    /// For a body that serde_json cannot hold.
    pub fn send_bytes(
        &self,
        method: &str,
        path: &str,
        content_type: &str,
        body: Vec<u8>,
    ) -> Result<Value, Failure> {
        let request = hyper::Request::builder()
            .method(method)
            .uri(path)
            .header("content-type", content_type)
            .body(body)
            .unwrap();
        match RUNTIME.block_on(self.client.request_text(request)) {
            Ok(text) => Ok(serde_json::from_str(&text).unwrap_or(text.into())),
            Err(kube::Error::Api(status)) => Err(Failure {
                code: status.code,
                message: status.message,
            }),
            Err(error) => Err(Failure {
                code: 0,
                message: error.to_string(),
            }),
        }
    }

    /// Null if it does not exist.
    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        match self.call("GET", path, &Value::Null) {
            Err(Failure { code: 404, .. }) => Value::Null,
            outcome => outcome.unwrap(),
        }
    }

    pub fn list(&self, path: &str) -> Vec<Value> {
        let list = self.call("GET", path, &Value::Null).unwrap_or_default();
        list["items"].as_array().cloned().unwrap_or_default()
    }

    #[track_caller]
    pub fn create(&self, path: &str, object: &Value) -> Value {
        self.call("POST", path, object).unwrap()
    }

    /// `change` is the inside of a YAML map.
    #[track_caller]
    pub fn patch(&self, path: &str, change: &str) -> Value {
        self.call("PATCH", path, &super::yaml(&format!("{{{change}}}")))
            .unwrap()
    }

    #[track_caller]
    pub fn delete(&self, path: &str) {
        self.call("DELETE", path, &Value::Null).unwrap();
    }

    pub fn kubeconfig(&self, token: &str, namespace: &str) -> String {
        // The context has the name that Patroni looks for.
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "kind-kind",
            "contexts": [
                {
                    "name": "kind-kind",
                    "context": {"cluster": "lab", "user": "lab", "namespace": namespace},
                },
            ],
            "clusters": [
                {
                    "name": "lab",
                    "cluster": {
                        "server": self.url,
                        "certificate-authority-data": BASE64_STANDARD.encode(&self.authority),
                    },
                },
            ],
            "users": [{"name": "lab", "user": {"token": token}}],
        });
        config.to_string()
    }

    pub fn service_account_kubeconfig(&self, namespace: &str, name: &str) -> Option<String> {
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token");
        let answer = self
            .call(
                "POST",
                &path,
                &json!({"spec": {"expirationSeconds": 86400}}),
            )
            .ok()?;
        Some(self.kubeconfig(&text(&answer["status"]["token"]), namespace))
    }
}
