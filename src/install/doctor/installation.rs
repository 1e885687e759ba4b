//! The objects of an installation, which every check reads.

use anyhow::Result;
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, ValidatingWebhook, ValidatingWebhookConfiguration,
};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::PodSpec;
use kube::{Api, Client};
use serde_json::Value;

use crate::crd::registration::NAME;
use crate::kubernetes::{Crd, get};
use crate::model::resource::CRD_NAME;

pub struct Installation {
    pub client: Client,
    pub validating: Option<ValidatingWebhookConfiguration>,
    /// There is none after `--validate-only`.
    pub mutating: Option<MutatingWebhookConfiguration>,
    pub crd: Option<Value>,
}

impl Installation {
    pub async fn read(client: Client) -> Result<Self> {
        Ok(Self {
            validating: get(&Api::all(client.clone()), NAME).await?,
            mutating: get(&Api::all(client.clone()), NAME).await?,
            crd: get(&Api::all(client.clone()), CRD_NAME)
                .await?
                .as_ref()
                .map(Crd::to_json),
            client,
        })
    }

    pub fn validating_hook(&self) -> Option<&ValidatingWebhook> {
        self.validating.as_ref()?.webhooks.as_ref()?.first()
    }

    /// Where the server runs, if that is inside the cluster.
    pub fn namespace(&self) -> Option<&str> {
        Some(
            &self
                .validating_hook()?
                .client_config
                .service
                .as_ref()?
                .namespace,
        )
    }

    /// The Pod template of the server's Deployment in `namespace`.
    pub async fn server_pod(&self, namespace: &str) -> Result<Option<PodSpec>> {
        let api = Api::<Deployment>::namespaced(self.client.clone(), namespace);
        Ok(get(&api, NAME)
            .await?
            .and_then(|deployment| deployment.spec.template.spec))
    }
}
