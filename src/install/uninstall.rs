//! Removes the hooks, pgwarden's fields in every resource, and the extension of the CRD. No step
//! calls pgwarden's server, and each can be repeated.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, ValidatingWebhookConfiguration,
};
use kube::api::{DeleteParams, ObjectMeta, Patch};
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};

use super::options::Say;
use crate::crd::extension::{Form, extend, is_touched, restore};
use crate::crd::managed_fields::{self, Entries};
use crate::crd::registration::NAME;
use crate::crd::zalando::OUR_SPEC_FIELDS;
use crate::document::Document;
use crate::impact::shown;
use crate::kubernetes::{
    Crd, Object, call, delete, get, has_code, list_all, merge, patch_params, refusal, replace,
    retrying_conflicts,
};
use crate::model::key::Key;
use crate::model::metadata::{CONTROLLER_ANNOTATION, FINALIZER, MANAGER, annotation};
use crate::model::phase::Phase;
use crate::model::resource::{CRD_NAME, KIND, Postgresql};
use crate::model::status_fields::{self, StatusFields};

/// In this time every API server notices a change of the hooks or the CRD, and the reconciler's
/// last write lands.
const SETTLING_TIME: Duration = Duration::from_secs(1);
const MAX_ROUNDS: usize = 30;

/// `timeout` is how long to wait for the operator to finish what it is creating or updating.
pub async fn uninstall(client: &Client, timeout: Duration, say: Say) -> Result<()> {
    let resources = await_operator(client, timeout, say).await?;
    let was_extended = is_extended(client).await?;
    note_uses_of_our_fields(&resources, say);
    remove_hooks(client, DeleteParams::background(), &say).await?;
    if was_extended || resources.iter().any(needs_cleaning) {
        // Even an overwritten CRD is extended first. The fields that it hides are still stored, and
        // field managers that name another version cannot be read without it.
        change_crd(client, |crd| {
            extend(crd, &Form::Uninstalling).unwrap_or_else(|_| crd.clone())
        })
        .await?;
        say(&format!("cleaned {} resources", clean_all(client).await?));
        change_crd(client, restore).await?;
    }
    conclude(was_extended, &say);
    Ok(())
}

/// Says what `uninstall` would do, and changes nothing.
pub async fn preview_uninstall(client: &Client, say: Say) -> Result<()> {
    let resources = list_unless_managed(client).await?;
    let was_extended = is_extended(client).await?;
    note_uses_of_our_fields(&resources, say);
    let say = |line: &str| say(&format!("{line} (dry run)"));
    remove_hooks(client, DeleteParams::background().dry_run(), &say).await?;
    let due = resources.iter().filter(|resource| needs_cleaning(resource));
    say(&format!("cleaned {} resources", due.count()));
    conclude(was_extended, &say);
    Ok(())
}

fn conclude(was_extended: bool, say: &impl Fn(&str)) {
    if was_extended {
        say(&format!("restored the CRD {CRD_NAME}"));
    }
    say(
        "pgwarden is uninstalled; every resource, Service, Secret and binding was kept, and its \
         own Deployment can now be deleted",
    );
}

fn names_of(resources: &[Postgresql], is_wanted: impl Fn(&Postgresql) -> bool) -> String {
    let wanted = resources.iter().filter(|resource| is_wanted(resource));
    let names: Vec<String> = wanted
        .map(|resource| Key::of(&resource.metadata).to_string())
        .collect();
    names.join(", ")
}

/// Every resource. This fails if one of them needs pgwarden to run it.
async fn list_unless_managed(client: &Client) -> Result<Vec<Postgresql>> {
    let resources = list_all(&Api::<Postgresql>::all(client.clone()), "").await?;
    let managed = names_of(&resources, |resource| {
        annotation(&resource.metadata, CONTROLLER_ANNOTATION) == Some(MANAGER)
    });
    ensure!(
        managed.is_empty(),
        "nothing was changed: these managed clusters would be left with no one to run them: \
         {managed}; delete them first (their volumes are kept), and if pgwarden is down, also \
         remove their finalizer {FINALIZER} with kubectl edit postgresqls.v1.acid.zalan.do"
    );
    Ok(resources)
}

/// Once the status hook is gone, cleaning a resource makes the operator's next write to it
/// conflict. Returns the resources as they are after the wait.
async fn await_operator(client: &Client, timeout: Duration, say: Say) -> Result<Vec<Postgresql>> {
    let (start, mut announced) = (Instant::now(), String::new());
    loop {
        let resources = list_unless_managed(client).await?;
        let busy = names_of(&resources, |resource| {
            needs_cleaning(resource) && Phase::of_status(&resource.status).is_in_progress()
        });
        if busy.is_empty() {
            return Ok(resources);
        } else if start.elapsed() >= timeout {
            say(&format!(
                "warning: the operator has not finished {busy}; their status may lag until its \
                 next sync"
            ));
            return Ok(resources);
        } else if busy != announced {
            say(&format!("waiting for the operator to finish {busy}"));
            announced = busy;
        }
        tokio::time::sleep(SETTLING_TIME).await;
    }
}

fn note_uses_of_our_fields(resources: &[Postgresql], say: Say) {
    for resource in resources {
        let spec = Document::of_value(&resource.spec);
        for pointer in OUR_SPEC_FIELDS {
            let keys: Vec<&str> = ["spec"]
                .into_iter()
                .chain(pointer.split('/').skip(1))
                .collect();
            let value = spec.root().at(&keys[1..]);
            if value.is_set() {
                say(&format!(
                    "note: {} uses {}, which only pgwarden carries out; take it out of the \
                     manifest: {}",
                    Key::of(&resource.metadata),
                    keys.join("."),
                    shown(&keys, value)
                ));
            }
        }
    }
}

/// The mutating configuration goes first, because that stops the reconciler.
async fn remove_hooks(client: &Client, params: DeleteParams, say: &impl Fn(&str)) -> Result<()> {
    remove::<MutatingWebhookConfiguration>(client, params.clone(), say).await?;
    remove::<ValidatingWebhookConfiguration>(client, params, say).await
}

async fn remove<K: Object>(
    client: &Client,
    params: DeleteParams,
    say: &impl Fn(&str),
) -> Result<()> {
    let object = ObjectMeta {
        name: Some(NAME.to_owned()),
        ..ObjectMeta::default()
    };
    if delete(&Api::<K>::all(client.clone()), &object, params).await? {
        say(&format!("removed the {} {NAME}", K::kind(&())));
    }
    Ok(())
}

async fn is_extended(client: &Client) -> Result<bool> {
    let crd = get(&Api::<Crd>::all(client.clone()), CRD_NAME).await?;
    Ok(crd.is_some_and(|crd| is_touched(&crd.to_json())))
}

async fn change_crd(client: &Client, change: impl Fn(&Value) -> Value) -> Result<()> {
    let crds = Api::<Crd>::all(client.clone());
    retrying_conflicts(async || {
        if let Some(crd) = get(&crds, CRD_NAME).await? {
            replace(&crds, &Crd::from_json(change(&crd.to_json()))?).await?;
        }
        Ok(())
    })
    .await?;
    tokio::time::sleep(SETTLING_TIME).await;
    Ok(())
}

fn has_our_status(resource: &Postgresql) -> bool {
    status_fields::KEYS
        .iter()
        .any(|key| resource.status.get(key).is_some())
}

fn needs_cleaning(resource: &Postgresql) -> bool {
    has_our_status(resource)
        || managed_fields::rewritten(&resource.metadata, Entries::All).is_some()
}

/// Repeats until a list shows nothing of pgwarden's, since others write too. Returns how many
/// resources needed it.
async fn clean_all(client: &Client) -> Result<usize> {
    let mut cleaned = HashSet::new();
    let mut last_error = anyhow!("something keeps writing through v2beta1");
    for _ in 0..MAX_ROUNDS {
        let mut due = list_all(&Api::<Postgresql>::all(client.clone()), "").await?;
        due.retain(needs_cleaning);
        if due.is_empty() {
            return Ok(cleaned.len());
        }
        for resource in due {
            cleaned.insert(Key::of(&resource.metadata));
            match clean(client, resource).await {
                Ok(()) => {}
                Err(error) if refusal(&error).is_none() || has_code(&error, 403) => {
                    return Err(error);
                }
                Err(error) => last_error = error,
            }
        }
        tokio::time::sleep(SETTLING_TIME / 4).await;
    }
    Err(last_error.context(
        "the webhooks are removed, but not every resource could be cleaned; run pgwarden \
         uninstall again",
    ))
}

async fn clean(client: &Client, mut resource: Postgresql) -> Result<()> {
    let Key { namespace, name } = Key::of(&resource.metadata);
    let api = Api::<Postgresql>::namespaced(client.clone(), &namespace);
    if has_our_status(&resource) {
        // An empty status is removed, because the schema of the operator 2.0 requires a key in it.
        let is_all_ours = StatusFields::default().written_over(&resource.status) == json!({});
        let ours: Value = status_fields::KEYS
            .iter()
            .map(|key| (*key, Value::Null))
            .collect();
        let patch = Patch::Merge(json!({
            "metadata": {"resourceVersion": resource.resource_version()},
            "status": if is_all_ours { Value::Null } else { ours },
        }));
        let action = format!("write the status of {KIND} {name}");
        resource = call(action, api.patch_status(&name, &patch_params(), &patch)).await?;
    }
    if let Some(entries) = managed_fields::rewritten(&resource.metadata, Entries::All) {
        let metadata = ObjectMeta {
            resource_version: resource.resource_version(),
            managed_fields: Some(entries),
            ..ObjectMeta::default()
        };
        merge(&api, &name, &json!({"metadata": metadata})).await?;
    }
    Ok(())
}
