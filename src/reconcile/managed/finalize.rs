//! The end of a managed cluster, and its return. Volumes are never deleted.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::objects::{patroni_name, store_names};
use super::tend::claims;
use crate::kubernetes::{CLAIM, CONFIG_MAP, POD, STATEFUL_SET, name_of};
use crate::model::metadata::FINALIZER;
use crate::reconcile::children::NameTaken;
use crate::reconcile::pass::Pass;

/// On each claim, from the deletion: the system identifier of its data, the last primary, and the resource's uid.
const IDENTIFIER_ANNOTATION: &str = "pgwarden.dev/system-identifier";
const PRIMARY_ANNOTATION: &str = "pgwarden.dev/last-primary";
const AUTHOR_ANNOTATION: &str = "pgwarden.dev/noted-for";
/// How long the last primary has to come back before another member may take over.
const HEAD_START_SECONDS: &str = "120";

fn has_finalizer(pass: &Pass<'_>, name: &str) -> bool {
    pass.cluster
        .finalizers
        .iter()
        .any(|finalizer| finalizer == name)
}

pub async fn add_finalizer(pass: &mut Pass<'_>) -> Result<()> {
    if has_finalizer(pass, FINALIZER) {
        return Ok(());
    }
    let finalizers: Vec<&str> = pass
        .cluster
        .finalizers
        .iter()
        .map(String::as_str)
        .chain([FINALIZER])
        .collect();
    pass.patch_metadata(json!({"finalizers": finalizers})).await
}

pub async fn remove_finalizer(pass: &mut Pass<'_>) -> Result<()> {
    if !has_finalizer(pass, FINALIZER) {
        return Ok(());
    }
    let others: Vec<&String> = pass
        .cluster
        .finalizers
        .iter()
        .filter(|finalizer| *finalizer != FINALIZER)
        .collect();
    pass.patch_metadata(json!({"finalizers": others})).await
}

fn lock_for(primary: &str) -> Value {
    json!({"leader": primary, "ttl": HEAD_START_SECONDS, "renewTime": jiff::Timestamp::now()})
}

/// Before the Pods of a stopped cluster start: otherwise a lagging member could be promoted by starting first.
pub async fn give_head_start(pass: &Pass<'_>, primary: &str) -> Result<()> {
    let maps = pass
        .context
        .kubernetes
        .within(&pass.cluster.key.namespace, CONFIG_MAP);
    let [name, ..] = store_names(&pass.cluster);
    let labels = pass.settings().labels_of(&pass.cluster.key.name);
    let Some(live) = maps.get_metadata(&name).await? else {
        let metadata = json!({"name": name, "labels": labels, "annotations": lock_for(primary)});
        return maps.create(&json!({"metadata": metadata})).await.map(drop);
    };
    // A member that never gave up the lock was the last primary, whatever the record says.
    let holder = live["metadata"]["annotations"]["leader"]
        .as_str()
        .filter(|holder| !holder.is_empty());
    maps.annotate(&live, &lock_for(holder.unwrap_or(primary)))
        .await
}

/// Before the first Pod: makes sure that Patroni's names are free, and tells it of data that is already there.
/// Otherwise an empty member could start a new cluster, or a lagging one be promoted, by starting first.
pub async fn prepare_store(pass: &mut Pass<'_>) -> Result<()> {
    let maps = pass
        .context
        .kubernetes
        .within(&pass.cluster.key.namespace, CONFIG_MAP);
    let (names, labels) = (
        store_names(&pass.cluster),
        pass.settings().labels_of(&pass.cluster.key.name),
    );
    let mut existing = Vec::new();
    for name in &names {
        if let Some(map) = maps.get_metadata(name).await? {
            anyhow::ensure!(
                labels
                    .iter()
                    .all(|(key, value)| map["metadata"]["labels"][key] == **value),
                NameTaken {
                    kind: CONFIG_MAP,
                    name: name.clone()
                }
            );
            existing.push(name);
        }
    }
    let claims = claims(pass).await?;
    let kept = claims
        .iter()
        .filter(|claim| claim["metadata"]["deletionTimestamp"].is_null())
        .map(|claim| &claim["metadata"]["annotations"]);
    let Some(notes) = kept
        .into_iter()
        .find(|notes| notes[IDENTIFIER_ANNOTATION].is_string())
    else {
        return Ok(());
    };
    // Where Patroni's objects are left, the finalizer did not run, and the note may be from an earlier life.
    let noted = notes[PRIMARY_ANNOTATION]
        .as_str()
        .filter(|pod| !pod.is_empty())
        .map(str::to_owned);
    pass.record.progress.last_primary = pass.workload.last_primary(&pass.record).or(noted);
    let seeds = [
        lock_for(
            pass.record
                .progress
                .last_primary
                .as_deref()
                .unwrap_or_default(),
        ),
        json!({"initialize": notes[IDENTIFIER_ANNOTATION]}),
    ];
    for (name, annotations) in names
        .iter()
        .zip(seeds)
        .filter(|(name, _)| !existing.contains(name))
    {
        maps.create(
            &json!({"metadata": {"name": name, "labels": labels, "annotations": annotations}}),
        )
        .await?;
    }
    Ok(())
}

/// Leaves on each claim what `prepare_store` needs.
async fn note_on_claims(pass: &mut Pass<'_>) -> Result<()> {
    pass.observe().await?;
    let published = pass.workload.state.system_identifier.as_ref();
    let recorded = pass
        .record
        .patroni
        .as_ref()
        .and_then(|patroni| patroni.system_identifier.as_ref());
    let Some(identifier) = published.or(recorded) else {
        return Ok(());
    };
    let primary = pass.workload.last_primary(&pass.record).unwrap_or_default();
    let notes = json!({IDENTIFIER_ANNOTATION: identifier, PRIMARY_ANNOTATION: primary, AUTHOR_ANNOTATION: pass.cluster.uid});
    let is_due = |claim: &&Value| {
        let noted = &claim["metadata"]["annotations"];
        // Once Patroni's objects are gone, the note that was taken from them is better than the record.
        noted[AUTHOR_ANNOTATION] != pass.cluster.uid
            || (published.is_some() && noted[PRIMARY_ANNOTATION] != primary)
    };
    for claim in claims(pass).await?.iter().filter(is_due) {
        pass.context
            .kubernetes
            .within(&pass.cluster.key.namespace, CLAIM)
            .annotate(claim, &notes)
            .await?;
    }
    Ok(())
}

pub async fn finalize(pass: &mut Pass<'_>) -> Result<()> {
    if !has_finalizer(pass, FINALIZER) {
        return Ok(());
    }
    let (key, kubernetes) = (pass.cluster.key.clone(), &pass.context.kubernetes);
    let objects = |kind| kubernetes.within(&key.namespace, kind);
    let set: Option<Value> = objects(STATEFUL_SET).get(&key.name).await?;
    // After `--cascade=orphan`, or a clash of names, the Pods run on and still need Patroni's objects.
    let is_ours = |set: &Value| {
        set["metadata"]["ownerReferences"]
            .as_array()
            .into_iter()
            .flatten()
            .any(|owner| owner["uid"] == *pass.cluster.uid)
    };
    if !has_finalizer(pass, "orphan") && set.as_ref().is_none_or(is_ours) {
        note_on_claims(pass).await?;
        if let Some(set) = set
            .as_ref()
            .filter(|set| set["metadata"]["deletionTimestamp"].is_null())
        {
            objects(STATEFUL_SET)
                .delete(&key.name, set["metadata"]["uid"].as_str())
                .await?;
        }
        // A Patroni that still runs would write its objects again.
        let selector = pass.settings().selector_of(&key.name);
        let mut pods = objects(POD).list(&selector).await?;
        pods.retain(|pod| pod["spec"]["serviceAccountName"] == *patroni_name(&pass.cluster));
        // While the StatefulSet is being made anew, nothing owns them.
        for pod in pods.iter().filter(|pod| {
            set.is_none()
                && pod["metadata"]["ownerReferences"].is_null()
                && pod["metadata"]["deletionTimestamp"].is_null()
        }) {
            objects(POD)
                .delete(name_of(pod), pod["metadata"]["uid"].as_str())
                .await?;
        }
        if set.is_some() || !pods.is_empty() {
            pass.wake_in(Duration::from_secs(1));
            return Ok(());
        }
        let names = store_names(&pass.cluster);
        for map in objects(CONFIG_MAP)
            .list(&selector)
            .await?
            .iter()
            .filter(|map| names.iter().any(|name| name == name_of(map)))
        {
            objects(CONFIG_MAP)
                .delete(name_of(map), map["metadata"]["uid"].as_str())
                .await?;
        }
    }
    remove_finalizer(pass).await
}
