//! `pgwarden uninstall`. No step calls the server, and each can be repeated.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::{Value, json};

use super::{duration, say};
use crate::crd::extension::{is_touched, restore, without_conversion};
use crate::crd::managed_fields::Entries;
use crate::crd::zalando::OUR_SPEC_FIELDS;
use crate::crd::{managed_fields, registration};
use crate::kubernetes::{
    CRD, Kubernetes, MUTATING, POSTGRESQL, VALIDATING, has_code, name_of, namespace_of, refusal,
    retrying_conflicts,
};
use crate::model::metadata::{CONTROLLER_ANNOTATION, FINALIZER, MANAGER};
use crate::model::resource::CRD_NAME;
use crate::status::legacy::{Legacy, Phase};
use crate::status::record;
use crate::status::record::Record;

/// For every API server to notice a change of hooks or of the CRD, and for the reconciler's last write to land.
const SETTLING_TIME: Duration = Duration::from_secs(1);
const MAX_ROUNDS: usize = 30;

#[derive(clap::Args)]
pub struct Arguments {
    /// Say what would be done, and change nothing
    #[arg(long, env = "PGWARDEN_DRY_RUN")]
    dry_run: bool,
    /// How long to wait for the operator to finish what it is creating or updating
    #[arg(long, env = "PGWARDEN_TIMEOUT", default_value = "2m", value_parser = duration)]
    timeout: Duration,
}

fn full_name(resource: &Value) -> String {
    format!("{}/{}", namespace_of(resource), name_of(resource))
}

/// Every resource, unless one of them needs pgwarden to run it.
async fn list_unless_managed(kubernetes: &Kubernetes) -> Result<Vec<Value>> {
    let resources = kubernetes.all(POSTGRESQL).list("").await?;
    let is_managed =
        |resource: &&Value| resource["metadata"]["annotations"][CONTROLLER_ANNOTATION] == MANAGER;
    let managed: Vec<String> = resources.iter().filter(is_managed).map(full_name).collect();
    anyhow::ensure!(
        managed.is_empty(),
        "nothing was changed: these managed clusters would be left with no one to run them: {}; delete them first (their volumes are kept), and if pgwarden is down, also remove their finalizer {FINALIZER} with kubectl edit postgresqls.v1.acid.zalan.do",
        managed.join(", ")
    );
    Ok(resources)
}

pub async fn run(Arguments { dry_run, timeout }: Arguments) -> Result<ExitCode> {
    let kubernetes = Kubernetes::connect().await?;
    let resources = if dry_run {
        list_unless_managed(&kubernetes).await?
    } else {
        await_operator(&kubernetes, timeout).await?
    };
    let is_extended = kubernetes
        .all(CRD)
        .get(CRD_NAME)
        .await?
        .as_ref()
        .is_some_and(is_touched);

    let report = |what: &str| {
        say(if dry_run {
            format!("{what} (dry run)")
        } else {
            what.to_owned()
        })
    };
    for resource in &resources {
        for (pointer, value) in OUR_SPEC_FIELDS
            .iter()
            .filter_map(|pointer| Some((pointer, resource["spec"].pointer(pointer)?)))
        {
            say(format!(
                "note: {} uses spec{}, which only pgwarden carries out; take it out of the manifest: {value}",
                full_name(resource),
                pointer.replace('/', ".")
            ));
        }
    }
    // The reconciler stops when the mutating configuration goes.
    for kind in [MUTATING, VALIDATING] {
        if kubernetes
            .all(kind)
            .dry_run(dry_run)
            .delete(registration::NAME, None)
            .await?
        {
            report(&format!("removed the {} {}", kind.name, registration::NAME));
        }
    }
    if dry_run {
        report(&format!(
            "cleaned {} resources",
            resources
                .iter()
                .filter(|resource| needs_cleaning(resource))
                .count()
        ));
    } else if is_extended || resources.iter().any(needs_cleaning) {
        // Even where the CRD was overwritten: what it hides is still stored, and v2 managers need a v2 to be read by.
        change_crd(&kubernetes, |crd| {
            crate::crd::extension::extend(crd, &Value::Null)
                .map_or_else(|_| crd.clone(), |crd| without_conversion(&crd))
        })
        .await?;
        report(&format!(
            "cleaned {} resources",
            clean_all(&kubernetes).await?
        ));
        change_crd(&kubernetes, restore).await?;
    }
    if is_extended {
        report(&format!("restored the CRD {CRD_NAME}"));
        report(
            "next: run kubectl api-resources; until then kubectl asks for the v2 that it has cached, and says NotFound",
        );
    }
    report(
        "pgwarden is uninstalled; every resource, Service, Secret and binding was kept, and its own Deployment can now be deleted",
    );
    Ok(ExitCode::SUCCESS)
}

/// Without the status hook, cleaning a resource makes the operator's next write to it conflict. Gives the
/// resources as they are after the wait.
async fn await_operator(kubernetes: &Kubernetes, patience: Duration) -> Result<Vec<Value>> {
    let is_busy = |resource: &&Value| {
        needs_cleaning(resource)
            && Legacy::of_status(&resource["status"]).phase() == Phase::InProgress
    };
    let (start, mut announced) = (Instant::now(), String::new());
    loop {
        let resources = list_unless_managed(kubernetes).await?;
        let busy = resources
            .iter()
            .filter(is_busy)
            .map(full_name)
            .collect::<Vec<_>>()
            .join(", ");
        if busy.is_empty() {
            return Ok(resources);
        } else if start.elapsed() >= patience {
            say(format!(
                "warning: the operator has not finished {busy}; their status may lag until its next sync"
            ));
            return Ok(resources);
        } else if busy != announced {
            say(format!("waiting for the operator to finish {busy}"));
            announced = busy;
        }
        tokio::time::sleep(SETTLING_TIME).await;
    }
}

async fn change_crd(kubernetes: &Kubernetes, change: impl Fn(&Value) -> Value) -> Result<()> {
    let crds = kubernetes.all(CRD);
    retrying_conflicts(async || match crds.get(CRD_NAME).await? {
        Some(crd) => crds.replace(&change(&crd)).await.map(drop),
        None => Ok(()),
    })
    .await?;
    tokio::time::sleep(SETTLING_TIME).await;
    Ok(())
}

fn has_our_status(resource: &Value) -> bool {
    record::KEYS
        .iter()
        .any(|key| resource["status"].get(key).is_some())
}

fn needs_cleaning(resource: &Value) -> bool {
    has_our_status(resource)
        || managed_fields::rewritten(&resource["metadata"]["managedFields"], Entries::All).is_some()
}

/// Goes round until a list shows nothing of ours, since others write too. Returns how many needed it.
async fn clean_all(kubernetes: &Kubernetes) -> Result<usize> {
    let mut cleaned = std::collections::HashSet::new();
    let mut last_error = None;
    for _ in 0..MAX_ROUNDS {
        let due: Vec<Value> = kubernetes
            .all(POSTGRESQL)
            .list("")
            .await?
            .into_iter()
            .filter(needs_cleaning)
            .collect();
        if due.is_empty() {
            return Ok(cleaned.len());
        }
        for resource in due {
            cleaned.insert(full_name(&resource));
            match clean(kubernetes, resource).await {
                Err(error) if refusal(&error).is_none() || has_code(&error, 403) => {
                    return Err(error);
                }
                outcome => last_error = outcome.err().or(last_error),
            }
        }
        tokio::time::sleep(SETTLING_TIME / 4).await;
    }
    let cause = last_error.unwrap_or_else(|| anyhow::anyhow!("something keeps writing through v2"));
    Err(cause.context("the hooks are removed, but not every resource could be cleaned; run pgwarden uninstall again"))
}

async fn clean(kubernetes: &Kubernetes, mut resource: Value) -> Result<()> {
    let resources = kubernetes.within(namespace_of(&resource), POSTGRESQL);
    let name = name_of(&resource).to_owned();
    if has_our_status(&resource) {
        // An empty status would break the required key of the operator's 2.0 schema.
        let theirs = Some(Record::default().written_over(&resource["status"]))
            .filter(|status| *status != json!({}));
        let version = resource["metadata"]["resourceVersion"]
            .as_str()
            .unwrap_or_default();
        resource = resources
            .set_status(&name, version, &theirs.unwrap_or_default())
            .await?;
    }
    if let Some(entries) =
        managed_fields::rewritten(&resource["metadata"]["managedFields"], Entries::All)
    {
        resources.merge(&name, &json!({"metadata": {"resourceVersion": resource["metadata"]["resourceVersion"], "managedFields": entries}})).await?;
    }
    Ok(())
}
