//! `pgwarden doctor`. It changes nothing.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::probe::probe;
use super::{say, selector};
use crate::crd::extension::extend;
use crate::crd::registration::{CONVERT_PATH, Endpoint, NAME};
use crate::install::manifests;
use crate::kubernetes;
use crate::kubernetes::{
    CRD, DEPLOYMENT, Kubernetes, LEASE, MUTATING, SECRET, VALIDATING, name_of, namespace_of,
    secret_text,
};
use crate::model::resource::{CRD_NAME, V2};
use crate::pki::issue::{chain, expiry};
use crate::pki::secret::client_configs;

const EXPIRY_MARGIN: SignedDuration = SignedDuration::from_hours(7 * 24);
const REINSTALL: &str = "run pgwarden install, or apply the manifests or the chart again";
const SEE_LOG: &str = "see that a replica is running, and what its log says";

struct Installation {
    kubernetes: Kubernetes,
    validating: Value,
    /// Null after `--validate-only`.
    mutating: Value,
    crd: Value,
}

/// Prints a check's line, and says whether it failed.
fn report(name: &str, outcome: Result<String>, failure: &str, remedy: &str) -> bool {
    match &outcome {
        Ok(detail) => say(format!("ok    {name}: {detail}")),
        Err(error) => {
            say(format!("{failure}  {name}: {error:#}"));
            say(format!("      remedy: {remedy}"));
        }
    }
    outcome.is_err()
}

pub async fn run() -> Result<ExitCode> {
    let kubernetes = Kubernetes::connect().await?;
    let get = async |kind, name| {
        anyhow::Ok(
            kubernetes
                .all(kind)
                .get::<Value>(name)
                .await?
                .unwrap_or_default(),
        )
    };
    let it = Installation {
        validating: get(VALIDATING, NAME).await?,
        mutating: get(MUTATING, NAME).await?,
        crd: get(CRD, CRD_NAME).await?,
        kubernetes,
    };
    if report("registrations", it.registrations(), "FAIL", REINSTALL) {
        return Ok(ExitCode::FAILURE);
    }
    let reach = "see that a replica is ready, and that no firewall stands between the control plane and its port (the chart has port and hostNetwork)";
    let mut checks = vec![
        ("bundles", it.bundles(), SEE_LOG),
        (
            "expiry",
            it.expiry().await,
            "renew the certificate; pgwarden's own is renewed by any running replica",
        ),
        ("RBAC", it.rights().await, REINSTALL),
        ("dry-run refusal", it.refusal().await, reach),
    ];
    if it.mutating.is_object() {
        checks.extend([
            ("CRD", it.crd_state(), SEE_LOG),
            ("conversion", it.conversion().await, reach),
            ("reconciler", it.leader().await, SEE_LOG),
        ]);
    }
    let failures = checks
        .into_iter()
        .map(|(name, outcome, remedy)| report(name, outcome, "FAIL", remedy))
        .filter(|failed| *failed)
        .count();
    if it.mutating.is_object() {
        report(
            "operator",
            it.operator().await,
            "warn",
            "set enable_crd_registration: false in the operator's configuration",
        );
    }
    Ok(if failures == 0 {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

impl Installation {
    fn service_namespace(&self) -> Option<&str> {
        self.validating["webhooks"][0]["clientConfig"]["service"]["namespace"].as_str()
    }

    fn registrations(&self) -> Result<String> {
        ensure!(
            self.validating.is_object(),
            "there is no {} {NAME}",
            VALIDATING.name
        );
        let converts = self.crd["spec"]["conversion"]["strategy"] == "Webhook";
        ensure!(
            self.mutating.is_object() || !converts,
            "the CRD calls conversion, and there is no {} {NAME}",
            MUTATING.name
        );
        Ok(if self.mutating.is_object() {
            "installed in full"
        } else {
            "validation only"
        }
        .to_owned())
    }

    fn all_bundles(&self) -> Vec<Option<&str>> {
        let of = |object| {
            client_configs(object)
                .into_iter()
                .map(move |pointer| Value::pointer(object, &(pointer + "/caBundle"))?.as_str())
        };
        [&self.validating, &self.mutating, &self.crd]
            .into_iter()
            .flat_map(of)
            .collect()
    }

    fn bundles(&self) -> Result<String> {
        let bundles = self.all_bundles();
        ensure!(bundles.iter().all(Option::is_some), "a caBundle is missing");
        ensure!(
            bundles.windows(2).all(|pair| pair[0] == pair[1]),
            "the caBundles of the webhooks and the CRD differ"
        );
        Ok(format!("all {} agree", bundles.len()))
    }

    async fn expiry(&self) -> Result<String> {
        let encoded = self
            .all_bundles()
            .into_iter()
            .flatten()
            .next()
            .context("there is no caBundle")?;
        let authorities = chain(&String::from_utf8_lossy(&BASE64_STANDARD.decode(encoded)?))
            .context("the caBundle cannot be read")?;
        let mut ends = vec![(
            "the CA",
            authorities
                .iter()
                .filter_map(|authority| expiry(authority).ok())
                .max()
                .context("the caBundle cannot be read")?,
        )];
        if let Some(namespace) = self.service_namespace() {
            let deployment = self
                .kubernetes
                .within(namespace, DEPLOYMENT)
                .get::<Value>(NAME)
                .await?
                .unwrap_or_default();
            let volumes = deployment["spec"]["template"]["spec"]["volumes"]
                .as_array()
                .into_iter()
                .flatten();
            let name = volumes
                .filter_map(|volume| volume["secret"]["secretName"].as_str())
                .next()
                .unwrap_or("pgwarden-tls");
            let secret = self
                .kubernetes
                .within(namespace, SECRET)
                .get::<Value>(name)
                .await?;
            let pem = secret
                .and_then(|secret| secret_text(&secret, "tls.crt"))
                .with_context(|| format!("the Secret {name} has no certificate"))?;
            ends.push(("the certificate", expiry(&chain(&pem)?[0])?));
        }
        let text = ends
            .iter()
            .map(|(what, end)| format!("{what} is valid until {end}"))
            .collect::<Vec<_>>()
            .join(", ");
        ensure!(
            ends.iter()
                .all(|(_, end)| end.duration_since(Timestamp::now()) > EXPIRY_MARGIN),
            "{text}"
        );
        Ok(text)
    }

    /// Asks the API server about each right in this release's own roles that the Deployment's flags call for.
    async fn rights(&self) -> Result<String> {
        let Some(namespace) = self.service_namespace() else {
            return Ok("not checked, since the server runs outside the cluster".to_owned());
        };
        let deployment = self
            .kubernetes
            .within(namespace, DEPLOYMENT)
            .get::<Value>(NAME)
            .await?
            .context("there is no Deployment pgwarden")?;
        let pod = &deployment["spec"]["template"]["spec"];
        let has_flag = |flag: &str| {
            pod["containers"][0]["args"]
                .as_array()
                .into_iter()
                .flatten()
                .any(|argument| argument.as_str().is_some_and(|text| text.starts_with(flag)))
        };
        let user = format!(
            "system:serviceaccount:{namespace}:{}",
            pod["serviceAccountName"].as_str().unwrap_or("default")
        );
        let mut lacking = Vec::new();
        for right in manifests::rights()? {
            let is_needed = match right.purpose() {
                manifests::Purpose::Certificate => has_flag("--cert-secret"),
                _ if self.mutating.is_null() || has_flag("--no-reconciler") => false,
                manifests::Purpose::Reconciler => true,
                manifests::Purpose::Bindings => !has_flag("--no-bindings"),
                manifests::Purpose::ManagedMode => !has_flag("--no-managed-mode"),
            };
            let (resource, subresource) = right
                .resource
                .split_once('/')
                .unwrap_or((&right.resource, ""));
            let attributes = json!({
                "group": right.group, "resource": resource, "subresource": subresource, "verb": right.verb, "name": right.name,
                "namespace": right.is_local.then_some(namespace),
            });
            let review = json!({"spec": {"user": user, "groups": ["system:serviceaccounts", "system:authenticated"], "resourceAttributes": attributes}});
            if is_needed
                && self
                    .kubernetes
                    .all(kubernetes::ACCESS_REVIEW)
                    .create(&review)
                    .await?["status"]["allowed"]
                    != true
            {
                lacking.push(format!("{} {}", right.verb, right.resource));
            }
        }
        ensure!(lacking.is_empty(), "{user} may not {}", lacking.join(", "));
        Ok(format!("{user} has the rights that it needs"))
    }

    async fn refusal(&self) -> Result<String> {
        let selector = selector::to_text(&self.validating["webhooks"][0]["namespaceSelector"]);
        let was_tried = probe(&self.kubernetes, &selector, Duration::from_secs(2)).await?;
        Ok(if was_tried {
            "the API server reaches pgwarden"
        } else {
            "not tried, since there is no CRD or no selected namespace"
        }
        .to_owned())
    }

    fn crd_state(&self) -> Result<String> {
        ensure!(self.crd.is_object(), "there is no CRD {CRD_NAME}");
        let endpoint = Endpoint::registered_in(&self.mutating)
            .context("the mutating configuration names no server")?;
        ensure!(
            extend(&self.crd, &endpoint.client_config(CONVERT_PATH))? == self.crd,
            "it is not extended as this release would extend it, and writes may erase pgwarden's fields"
        );
        Ok("extended, with v2".to_owned())
    }

    async fn conversion(&self) -> Result<String> {
        let resources = self.kubernetes.all(kubernetes::POSTGRESQL).list("").await?;
        let Some(first) = resources.first() else {
            return Ok("not tried, since there is no resource".to_owned());
        };
        let v2 = kubernetes::Kind {
            api_version: V2,
            ..kubernetes::POSTGRESQL
        };
        self.kubernetes
            .within(namespace_of(first), v2)
            .get::<Value>(name_of(first))
            .await?;
        Ok("a resource reads as v2".to_owned())
    }

    async fn leader(&self) -> Result<String> {
        let is_fresh = |lease: &&Value| {
            let renewed = lease["spec"]["renewTime"]
                .as_str()
                .and_then(|time| time.parse::<Timestamp>().ok());
            name_of(lease) == NAME
                && lease["spec"]["holderIdentity"] != ""
                && renewed.is_some_and(|time| Timestamp::now().duration_since(time).as_secs() < 60)
        };
        let leases = self
            .kubernetes
            .within(self.service_namespace().unwrap_or_default(), LEASE)
            .list("")
            .await?;
        let lease = leases
            .iter()
            .find(is_fresh)
            .context("no replica holds the Lease, so status goes stale")?;
        Ok(format!(
            "{} holds the Lease",
            lease["spec"]["holderIdentity"].as_str().unwrap_or_default()
        ))
    }

    /// The operator finds its configuration through one of two variables.
    async fn operator(&self) -> Result<String> {
        let mut found = 0;
        for deployment in self.kubernetes.all(DEPLOYMENT).list("").await? {
            let containers = deployment["spec"]["template"]["spec"]["containers"]
                .as_array()
                .into_iter()
                .flatten();
            let operators = containers.filter(|container| {
                container["image"]
                    .as_str()
                    .is_some_and(|image| image.contains("postgres-operator"))
            });
            for variable in
                operators.flat_map(|container| container["env"].as_array().into_iter().flatten())
            {
                let (kind, section) = match variable["name"].as_str() {
                    Some("POSTGRES_OPERATOR_CONFIGURATION_OBJECT") => {
                        (kubernetes::OPERATOR_CONFIGURATION, "configuration")
                    }
                    Some("CONFIG_MAP_NAME") => (kubernetes::CONFIG_MAP, "data"),
                    _ => continue,
                };
                let name = variable["value"].as_str().unwrap_or_default();
                let (namespace, name) = name
                    .split_once('/')
                    .unwrap_or((namespace_of(&deployment), name));
                let setting = self
                    .kubernetes
                    .within(namespace, kind)
                    .get::<Value>(name)
                    .await?
                    .unwrap_or_default()[section]["enable_crd_registration"]
                    .clone();
                ensure!(
                    setting == false || setting == "false",
                    "by the {} {namespace}/{name}, it overwrites the CRD at every start",
                    kind.name
                );
                found += 1;
            }
        }
        Ok(if found == 0 {
            "none was found"
        } else {
            "it leaves the CRD alone"
        }
        .to_owned())
    }
}
