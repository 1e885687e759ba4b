//! `pgwarden install`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use kube::client::APIGroupDiscoveryList;
use serde_json::Value;

use super::probe::probe;
use super::selector::Selector;
use super::{deploy, duration, emit, input, say, selector, to_yaml};
use crate::crd::base::base_crd;
use crate::crd::extension::{extend, is_touched, restore};
use crate::crd::registration::{CONVERT_PATH, Endpoint};
use crate::crd::{binding, registration};
use crate::install::manifests;
use crate::kubernetes::{
    CLUSTER_ROLE, CRD, Kind, Kubernetes, MUTATING, VALIDATING, name_of, retrying_conflicts,
};
use crate::model::resource::{CRD_NAME, GROUP};
use crate::pki::issue::chain;
use crate::text::Quoted;

#[derive(clap::Args)]
pub struct Arguments {
    /// Where the API server reaches a pgwarden that runs outside the cluster: https://HOST:PORT
    #[arg(long, env = "PGWARDEN_URL", requires = "ca_file", value_parser = authority)]
    url: Option<String>,
    /// The CA that signed that server's certificate, such as ca.crt in its --cert-dir
    #[arg(long, env = "PGWARDEN_CA_FILE", value_name = "FILE", requires = "url")]
    ca_file: Option<PathBuf>,
    /// Without --url, pgwarden is deployed inside the cluster, from this image
    #[arg(long, env = "PGWARDEN_IMAGE", conflicts_with = "url")]
    image: Option<String>,
    /// Register /validate alone: no v2, no reconciler, and the CRD stays as it is
    #[arg(long, env = "PGWARDEN_VALIDATE_ONLY")]
    validate_only: bool,
    /// Validate only in the namespaces with these labels, such as 'team=shop,stage notin (dev)'; '' means all
    #[arg(long, env = "PGWARDEN_NAMESPACE_SELECTOR", value_name = "SELECTOR", value_parser = selector::parse)]
    namespace_selector: Option<Selector>,
    /// Print the objects as YAML, and change nothing
    #[arg(long, env = "PGWARDEN_DRY_RUN")]
    dry_run: bool,
    /// With --url, how long to wait for the API server to reach pgwarden
    #[arg(long, env = "PGWARDEN_TIMEOUT", default_value = "10s", value_parser = duration)]
    timeout: Duration,
}

impl Arguments {
    fn validating(&self, endpoint: &Endpoint) -> Value {
        registration::validating(
            endpoint,
            self.namespace_selector
                .as_ref()
                .map_or(&Value::Null, |selector| &selector.json),
        )
    }
}

fn authority(url: &str) -> Result<String, String> {
    let uri: Option<hyper::Uri> = url.parse().ok();
    let plain = uri.filter(|uri| {
        uri.scheme_str() == Some("https")
            && uri.path() == "/"
            && uri.query().is_none()
            && !url.contains(['@', '#'])
    });
    plain
        .and_then(|uri| Some(uri.authority()?.to_string()))
        .ok_or_else(|| "write https://HOST:PORT, with no path".to_owned())
}

pub async fn run(mut arguments: Arguments) -> Result<ExitCode> {
    let Some((url, ca_file)) = arguments.url.as_ref().zip(arguments.ca_file.as_ref()) else {
        return inside_the_cluster(arguments).await;
    };
    let bundle = input::read(ca_file)?;
    let name = input::display_name(ca_file);
    anyhow::ensure!(
        !bundle.contains("PRIVATE KEY"),
        "{name} holds a private key, which would be published; give the CA's certificate alone"
    );
    chain(&bundle).with_context(|| format!("{name} is not a CA certificate"))?;
    let endpoint = Endpoint::url(url).trusting(Some(&bundle));
    if arguments.dry_run {
        return print_objects(&arguments, &endpoint).await;
    }

    let kubernetes = Kubernetes::connect().await?;
    take_up_earlier_install(&kubernetes, &mut arguments).await?;
    let current: Option<Value> = kubernetes.all(CRD).get(CRD_NAME).await?;
    if arguments.validate_only {
        ensure_not_installed_in_full(&kubernetes).await?;
    } else {
        extended(current.as_ref(), &endpoint)?;
        if current.is_none() {
            kubernetes.all(CRD).create(&base_crd()).await?;
            say(format!("created the CRD {CRD_NAME}, since there was none"));
        }
    }
    register_if_reachable(&kubernetes, &arguments, &endpoint).await?;
    if !arguments.validate_only {
        put(&kubernetes, CRD, &binding::crd()).await?;
        // The hooks first: a running reconciler points the CRD wherever they point.
        put(&kubernetes, MUTATING, &registration::mutating(&endpoint)).await?;
        retrying_conflicts(async || {
            let current = kubernetes.all(CRD).get(CRD_NAME).await?;
            kubernetes
                .all(CRD)
                .replace(&extended(current.as_ref(), &endpoint)?)
                .await
        })
        .await?;
        await_v2(&kubernetes, arguments.timeout).await?;
        say(format!(
            "extended the CRD {CRD_NAME} with v2; kubectl api-resources makes kubectl notice"
        ));
        say(
            "next: set enable_crd_registration: false in the operator's configuration, so that it does not overwrite the CRD",
        );
    }
    Ok(ExitCode::SUCCESS)
}

fn extended(current: Option<&Value>, endpoint: &Endpoint) -> Result<Value> {
    extend(
        current.unwrap_or(&base_crd()),
        &endpoint.client_config(CONVERT_PATH),
    )
    .with_context(|| format!("cannot extend the CRD {CRD_NAME}"))
}

async fn print_objects(arguments: &Arguments, endpoint: &Endpoint) -> Result<ExitCode> {
    let mut objects = vec![arguments.validating(endpoint)];
    if !arguments.validate_only {
        let current: Option<Value> = match Kubernetes::connect().await {
            Ok(kubernetes) => kubernetes.all(CRD).get(CRD_NAME).await?,
            Err(_) => None,
        };
        let bare = current.map(|current| serde_json::json!({"apiVersion": CRD.api_version, "kind": CRD.name, "metadata": {"name": CRD_NAME}, "spec": restore(&current)["spec"]}));
        objects.extend([
            binding::crd(),
            registration::mutating(endpoint),
            extended(bare.as_ref(), endpoint)?,
        ]);
    }
    print(&objects)
}

fn print(objects: &[Value]) -> Result<ExitCode> {
    emit(
        &objects
            .iter()
            .map(to_yaml)
            .collect::<Result<Vec<_>>>()?
            .join("---\n"),
    )
    .map(|()| ExitCode::SUCCESS)
}

async fn inside_the_cluster(mut arguments: Arguments) -> Result<ExitCode> {
    let objects = |arguments: &Arguments| {
        let selector = arguments
            .namespace_selector
            .as_ref()
            .map(|selector| &selector.json);
        deploy::objects(
            arguments.image.as_deref(),
            arguments.validate_only,
            selector,
        )
    };
    if arguments.dry_run {
        return print(&objects(&arguments)?);
    }
    let kubernetes = Kubernetes::connect().await?;
    take_up_earlier_install(&kubernetes, &mut arguments).await?;
    if arguments.validate_only {
        ensure_not_installed_in_full(&kubernetes).await?;
    }
    arguments.image = arguments
        .image
        .or(deploy::current_image(&kubernetes).await?);
    if arguments.image.is_none() {
        say(
            "warning: no --image is given, so the nodes must already have an image named pgwarden; none is published",
        );
    }
    deploy::apply(&kubernetes, &objects(&arguments)?)
        .await
        .map(|()| ExitCode::SUCCESS)
}

/// Keeps the namespace selector unless one is given, and refuses to write over an install of another kind.
async fn take_up_earlier_install(kubernetes: &Kubernetes, arguments: &mut Arguments) -> Result<()> {
    // The role outlasts the hooks, which are deleted in an outage.
    for kind in [CLUSTER_ROLE, VALIDATING, MUTATING] {
        let Some(earlier) = kubernetes
            .all(kind)
            .get::<Value>(registration::NAME)
            .await?
        else {
            continue;
        };
        if let Some(release) =
            earlier["metadata"]["annotations"]["meta.helm.sh/release-name"].as_str()
        {
            anyhow::bail!(
                "nothing was changed: the Helm release {} has installed pgwarden; use helm upgrade",
                Quoted(release)
            );
        }
        let Some(hook) = earlier["webhooks"].get(0) else {
            continue;
        };
        let home = hook["clientConfig"]["service"]["namespace"].as_str();
        anyhow::ensure!(
            home == arguments.url.is_none().then_some(manifests::NAMESPACE),
            "nothing was changed: pgwarden is installed {}; run pgwarden uninstall first",
            home.map_or("at a URL".to_owned(), |home| format!(
                "in the namespace {home}"
            ))
        );
        if kind == VALIDATING && arguments.namespace_selector.is_none() {
            let json = hook["namespaceSelector"].clone();
            arguments.namespace_selector = Some(Selector {
                text: selector::to_text(&json),
                json,
            });
        }
    }
    Ok(())
}

async fn ensure_not_installed_in_full(kubernetes: &Kubernetes) -> Result<()> {
    let is_extended = kubernetes
        .all(CRD)
        .get(CRD_NAME)
        .await?
        .as_ref()
        .is_some_and(is_touched);
    let is_in_full = is_extended
        || kubernetes
            .all(MUTATING)
            .get::<Value>(registration::NAME)
            .await?
            .is_some();
    anyhow::ensure!(
        !is_in_full,
        "pgwarden is installed in full; run pgwarden uninstall first, or leave out --validate-only"
    );
    Ok(())
}

/// Creates or replaces an object whole. Labels and annotations of others stay.
async fn put(kubernetes: &Kubernetes, kind: Kind, object: &Value) -> Result<()> {
    let objects = kubernetes.all(kind);
    retrying_conflicts(
        async || match objects.get::<Value>(name_of(object)).await? {
            None => objects.create(object).await,
            Some(mut current) => {
                json_patch::merge(&mut current, object);
                objects.replace(&current).await
            }
        },
    )
    .await?;
    say(format!("applied the {} {}", kind.name, name_of(object)));
    Ok(())
}

/// A hook that fails closed and cannot be reached would block every change, so then it is taken back.
async fn register_if_reachable(
    kubernetes: &Kubernetes,
    arguments: &Arguments,
    endpoint: &Endpoint,
) -> Result<()> {
    let configuration = &arguments.validating(endpoint);
    let before: Option<Value> = kubernetes.all(VALIDATING).get(registration::NAME).await?;
    put(kubernetes, VALIDATING, configuration).await?;
    if before.as_ref().is_some_and(|before| {
        before["webhooks"][0]["clientConfig"] != configuration["webhooks"][0]["clientConfig"]
    }) {
        // Or the probe could be answered by the server of the old registration.
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    match probe(
        kubernetes,
        arguments
            .namespace_selector
            .as_ref()
            .map_or("", |selector| &selector.text),
        arguments.timeout,
    )
    .await
    {
        Ok(true) => say("the API server reaches pgwarden"),
        Ok(false) => say("there is no CRD or namespace to try the webhook with yet"),
        Err(error) => {
            match before {
                Some(before) => kubernetes
                    .all(VALIDATING)
                    .merge(
                        registration::NAME,
                        &serde_json::json!({"webhooks": before["webhooks"]}),
                    )
                    .await
                    .map(drop)?,
                None => kubernetes
                    .all(VALIDATING)
                    .delete(registration::NAME, None)
                    .await
                    .map(drop)?,
            }
            return Err(error
                .context("the registration was taken back; start pgwarden serve first, and check the URL and the CA"));
        }
    }
    Ok(())
}

/// So that the next command of a script finds v2 and our fields.
async fn await_v2(kubernetes: &Kubernetes, patience: Duration) -> Result<()> {
    let waiting = async {
        // This is the list that kubectl reads and caches, and the last to learn of a new version.
        let lists_v2 = |list: APIGroupDiscoveryList| {
            let ours = list.items.into_iter().filter(|group| {
                group
                    .metadata
                    .as_ref()
                    .is_some_and(|metadata| metadata.name.as_deref() == Some(GROUP))
            });
            ours.flat_map(|group| group.versions).any(|version| {
                version.version.as_deref() == Some("v2") && !version.resources.is_empty()
            })
        };
        while !kubernetes
            .client
            .list_api_groups_aggregated()
            .await
            .is_ok_and(lists_v2)
        {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    tokio::time::timeout(patience, waiting)
        .await
        .context("the API server does not serve v2 yet")
}
