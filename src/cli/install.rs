//! `pgwarden install`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde_json::Value;

use super::connection::Connection;
use super::flag_values::{duration, namespace};
use super::output::{emit, say};
use crate::crd::endpoint::Endpoint;
use crate::crd::registration::Mode;
use crate::document::yaml::to_yaml;
use crate::install::{Options, at_url, in_cluster};
use crate::offline::files;
use crate::pki::issue::chain;
use crate::syntax::selector;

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
    /// Register /validate alone: no v2beta1, no reconciler, and the CRD stays as it is
    #[arg(long, env = "PGWARDEN_VALIDATE_ONLY")]
    validate_only: bool,
    /// Leave out the API version v2beta1 and its conversion; without this flag, it is added
    #[arg(long, env = "PGWARDEN_NO_CONVERSION")]
    no_conversion: bool,
    /// Validate only in the namespaces with these labels, such as 'team=shop,stage notin (dev)';
    /// '' means all
    #[arg(
        long,
        env = "PGWARDEN_NAMESPACE_SELECTOR",
        value_name = "SELECTOR",
        value_parser = selector::parse
    )]
    namespace_selector: Option<LabelSelector>,
    /// Without --url: have the server read the operator's settings in this namespace; repeatable
    #[arg(
        long,
        env = "PGWARDEN_OPERATOR_NAMESPACE",
        value_name = "NAME",
        value_delimiter = ',',
        value_parser = namespace
    )]
    operator_namespace: Vec<String>,
    /// Print the objects as YAML, and change nothing
    #[arg(long, env = "PGWARDEN_DRY_RUN")]
    dry_run: bool,
    /// With --url, how long to wait for the API server to reach pgwarden
    #[arg(long, env = "PGWARDEN_TIMEOUT", default_value = "10s", value_parser = duration)]
    timeout: Duration,
    #[command(flatten)]
    connection: Connection,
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

pub async fn run(arguments: Arguments) -> Result<ExitCode> {
    let target = arguments.connection.target();
    let options = Options {
        validate_only: arguments.validate_only,
        mode: if arguments.no_conversion {
            Mode::NoConversion
        } else {
            Mode::Conversion
        },
        namespace_selector: arguments.namespace_selector,
        operator_namespaces: arguments.operator_namespace,
    };
    let endpoint = match arguments.url.zip(arguments.ca_file) {
        Some((url, ca_file)) => Some(Endpoint::url(&url).trusting(Some(&read_bundle(&ca_file)?))),
        None => None,
    };
    match endpoint {
        Some(endpoint) if arguments.dry_run => {
            // Making a client can run a login plugin, and only the CRD needs one.
            let client = match options.validate_only {
                true => None,
                false if target.is_named() => Some(target.connect().await?),
                false => target.connect().await.ok(),
            };
            print(&at_url::objects(client.as_ref(), &endpoint, &options).await?)?;
        }
        Some(endpoint) => {
            at_url::install(
                &target.connect().await?,
                &endpoint,
                options,
                arguments.timeout,
                say,
            )
            .await?
        }
        None if arguments.dry_run => {
            print(&in_cluster::objects(arguments.image.as_deref(), &options)?)?
        }
        None => {
            in_cluster::install(&target.connect().await?, arguments.image, options, say).await?
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn read_bundle(file: &Path) -> Result<String> {
    let (bundle, name) = (files::read(file)?, files::display_name(file));
    anyhow::ensure!(
        !bundle.contains("PRIVATE KEY"),
        "{name} holds a private key, which would be published; give the CA's certificate alone"
    );
    chain(&bundle).with_context(|| format!("{name} is not a CA certificate"))?;
    Ok(bundle)
}

fn print(objects: &[Value]) -> Result<()> {
    let documents: Vec<String> = objects.iter().map(to_yaml).collect::<Result<_>>()?;
    emit(&documents.join("---\n"))
}
