//! Acts on a managed cluster's volumes, StatefulSet, configuration and members. Each function gives an
//! outcome while its part is unfinished, and `None` once the next may begin.

use std::time::Duration;

use anyhow::{Context, Result};
use hyper::Method;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::maintenance::Step;
use super::secrets::Secrets;
use super::statefulset::{has_same_claims, requested_size, stateful_set};
use super::status::Outcome;
use super::{Blocked, configuration, finalize, maintenance};
use crate::kubernetes::{CLAIM, CONFIG_MAP, POD, STATEFUL_SET, name_of};
use crate::model::managed::MAX_INSTANCES;
use crate::model::names::ordinal;
use crate::patroni::client::{CallError, Patroni};
use crate::reconcile::cluster::Cluster;
use crate::reconcile::pass::Pass;
use crate::reconcile::{assess, switchover};
use crate::status::record::{Disruption, FailedHandovers};
use crate::syntax::quantity::Quantity;

/// On Patroni's own ConfigMap: until when its members may not yet have read the configuration.
const SETTLED_ANNOTATION: &str = "pgwarden.dev/configuration-read-by";
/// On the StatefulSet: the resource and the generation that used our own fields.
const OUR_FIELDS_ANNOTATION: &str = "pgwarden.dev/own-fields-at";

fn underway(
    pass: &mut Pass<'_>,
    reason: &'static str,
    message: impl Into<String>,
) -> Option<Outcome> {
    pass.wake_in(Duration::from_secs(1));
    Some(Outcome::Underway((reason, message.into())))
}

pub fn switching() -> Outcome {
    Outcome::Underway((
        assess::SWITCHOVER_PENDING,
        "a switchover is under way".to_owned(),
    ))
}

/// Whether the children depend on fields that an overwritten CRD can erase.
fn uses_our_fields(cluster: &Cluster) -> bool {
    cluster.spec["service"].is_object()
        || cluster.spec["patroni"]["replicationTLSSecret"].is_object()
}

fn generation_mark(cluster: &Cluster) -> String {
    format!("{}/{}", cluster.uid, cluster.generation)
}

/// Taken for the user's wish, an erased field would cost a load balancer its address, or roll every Pod.
pub async fn ensure_no_field_is_erased(pass: &mut Pass<'_>) -> Result<()> {
    if uses_our_fields(&pass.cluster) {
        return Ok(());
    }
    let name = pass.cluster.key.name.clone();
    let live = pass
        .children()
        .read(STATEFUL_SET, &name)
        .await?
        .unwrap_or_default();
    let message = "spec.service or spec.patroni.replicationTLSSecret was erased by a write while the CRD lacked it, so nothing is changed; apply a manifest that has it";
    let generation = generation_mark(&pass.cluster);
    let is_erased = pass
        .children()
        .note_erasure(STATEFUL_SET, &live, OUR_FIELDS_ANNOTATION, &generation)
        .await?;
    anyhow::ensure!(!is_erased, Blocked("FieldErased", message.to_owned()));
    Ok(())
}

/// The claims that the StatefulSet has made, those of Pods that were scaled away included.
pub async fn claims(pass: &Pass<'_>) -> Result<Vec<Value>> {
    let key = &pass.cluster.key;
    let mut claims = pass
        .context
        .kubernetes
        .within(&key.namespace, CLAIM)
        .list(&pass.settings().selector_of(&key.name))
        .await?;
    claims.retain(|claim| ordinal(&format!("pgdata-{}", key.name), name_of(claim)).is_some());
    Ok(claims)
}

pub async fn grow_volumes(pass: &mut Pass<'_>) -> Result<()> {
    let size = &pass.cluster.spec["volume"]["size"];
    if pass.cluster.is_ready() {
        return Ok(());
    }
    let is_small = |claim: &&Value| {
        claim["status"]["phase"] == "Bound"
            && requested_size(&claim["spec"]) < size.as_str().and_then(Quantity::parse)
    };
    for claim in claims(pass).await?.iter().filter(is_small) {
        let patch = json!({"metadata": {"resourceVersion": claim["metadata"]["resourceVersion"]}, "spec": {"resources": {"requests": {"storage": size}}}});
        pass.context
            .kubernetes
            .within(&pass.cluster.key.namespace, CLAIM)
            .merge(name_of(claim), &patch)
            .await?;
    }
    Ok(())
}

pub async fn keep_stateful_set(pass: &mut Pass<'_>, secrets: &Secrets) -> Result<Option<Outcome>> {
    let (name, instances) = (
        pass.cluster.key.name.clone(),
        pass.cluster.instances(pass.settings()).min(MAX_INSTANCES),
    );
    let last_primary = pass.workload.last_primary(&pass.record);
    let replicas = maintenance::replicas(
        &pass.cluster,
        &pass.workload,
        last_primary.as_deref(),
        instances,
    );
    let mut wanted = stateful_set(&pass.cluster, secrets, replicas, pass.settings());
    if uses_our_fields(&pass.cluster) {
        wanted["metadata"]["annotations"][OUR_FIELDS_ANNOTATION] =
            generation_mark(&pass.cluster).into();
    }
    let live = pass.children().read(STATEFUL_SET, &name).await?;
    if let Some(live) = &live {
        let is_leaving = live["metadata"]["deletionTimestamp"].is_string();
        if is_leaving || !has_same_claims(live, &wanted) {
            if !is_leaving {
                // A dry run first: the old one must not go unless the new one is acceptable.
                let sets = pass
                    .context
                    .kubernetes
                    .within(&pass.cluster.key.namespace, STATEFUL_SET);
                json_patch::merge(
                    &mut wanted,
                    &json!({"apiVersion": STATEFUL_SET.api_version, "kind": STATEFUL_SET.name, "metadata": {"name": null, "generateName": "probe-"}}),
                );
                sets.clone().dry_run(true).create(&wanted).await?;
                sets.delete_leaving_dependents(live).await?;
            }
            return Ok(underway(
                pass,
                "UpdatingStatefulSet",
                "the StatefulSet is being made anew for the changed volume; its Pods keep running",
            ));
        }
        wanted["spec"]["volumeClaimTemplates"] = live["spec"]["volumeClaimTemplates"].clone();
    }
    if replicas > 0
        && live
            .as_ref()
            .is_none_or(|live| live["spec"]["replicas"] == 0)
    {
        match (pass.workload.instances.keys().next().cloned(), last_primary) {
            // A primary that is still shutting down would delete the lock again.
            (Some(pod), _) if live.is_some() => {
                return Ok(underway(
                    pass,
                    "ScalingDown",
                    format!("waiting for {pod} to go, before the cluster starts again"),
                ));
            }
            (None, Some(primary)) => finalize::give_head_start(pass, &primary).await?,
            _ => {}
        }
    }
    let applied = pass.children().put(STATEFUL_SET, wanted, live).await?;
    let is_seen = pass.workload.pod_set.as_ref().is_some_and(|set| {
        applied["metadata"]["generation"] == set.generation && set.revision.is_some()
    });
    Ok(if is_seen {
        None
    } else {
        underway(
            pass,
            "UpdatingStatefulSet",
            "waiting for Kubernetes to take up the StatefulSet",
        )
    })
}

/// Writes into Patroni's store itself, which needs no running member: a setting that stopped them all can be taken back.
pub async fn configure(pass: &mut Pass<'_>) -> Result<Option<Outcome>> {
    if pass.workload.state.system_identifier.is_none() {
        return Ok(None);
    }
    let maps = pass
        .context
        .kubernetes
        .within(&pass.cluster.key.namespace, CONFIG_MAP);
    let name = format!("{}-config", pass.cluster.key.name);
    let live = maps
        .get_metadata(&name)
        .await?
        .context("Patroni's configuration has gone")?;
    let annotations = &live["metadata"]["annotations"];
    let current: Value = annotations["config"]
        .as_str()
        .and_then(|json| serde_json::from_str(json).ok())
        .unwrap_or_default();
    let (wanted, now) = (
        configuration::dynamic(&pass.cluster, pass.settings(), &current),
        Timestamp::now(),
    );
    let mut read_by = annotations[SETTLED_ANNOTATION]
        .as_str()
        .and_then(|time| time.parse::<Timestamp>().ok());
    if wanted != current {
        // Patroni does not say which configuration a member has read. It reads once in each loop.
        read_by = now
            .checked_add(Duration::from_secs(
                current["loop_wait"].as_u64().unwrap_or(10).min(60) + 3,
            ))
            .ok();
        maps.annotate(
            &live,
            &json!({"config": wanted.to_string(), SETTLED_ANNOTATION: read_by}),
        )
        .await?;
    }
    Ok(if read_by > Some(now) {
        underway(
            pass,
            "ApplyingConfiguration",
            "waiting for every member to read the new configuration",
        )
    } else {
        None
    })
}

pub async fn maintain(pass: &mut Pass<'_>, secrets: &Secrets) -> Result<Option<Outcome>> {
    let (wanted, now) = (
        pass.cluster.instances(pass.settings()).min(MAX_INSTANCES),
        Timestamp::now(),
    );
    let step = maintenance::decide(
        &pass.cluster,
        &pass.workload,
        wanted,
        &mut pass.record.progress.disruption,
        pass.context.settings.member_timeout,
        now,
    );
    let leader = pass.workload.leader.clone().unwrap_or_default();
    let (generation, failed) = (
        pass.cluster.generation,
        &mut pass.record.progress.failed_handovers,
    );
    failed.take_if(|failed| {
        failed.generation != generation || (failed.from != leader && !leader.is_empty())
    });
    if let Step::Switchover { .. } = step {
        if switchover::is_pending(&pass.cluster, &pass.record)
            && maintenance::leaves_handover_to_trigger(&pass.record)
        {
            switchover::carry_out(pass, Some(&secrets.patroni)).await?;
            pass.wake_in(Duration::from_secs(1));
            return Ok(Some(switching()));
        } else if let Some((reason, message)) = pass
            .record
            .progress
            .failed_handovers
            .as_ref()
            .and_then(maintenance::handover_given_up)
        {
            return Err(Blocked(reason, message).into());
        }
    }
    let (pod, reason, message) = match &step {
        Step::Nothing => {
            let extra = pass
                .workload
                .instances
                .keys()
                .find(|pod| ordinal(&pass.cluster.key.name, pod) >= Some(wanted))
                .cloned();
            return Ok(extra
                .filter(|_| pass.workload.leader.is_some())
                .and_then(|pod| {
                    underway(pass, "ScalingDown", format!("waiting for {pod} to go"))
                }));
        }
        Step::Wait((reason, message)) => {
            // What keeps a Pod from being scheduled says more than that we are waiting for it.
            let cause = assess::health(&pass.cluster, &pass.workload, pass.settings())
                .err()
                .filter(|(reason, _)| *reason == assess::UNSCHEDULABLE);
            let (reason, message) = cause.unwrap_or((reason, message.clone()));
            return Ok(underway(pass, reason, message));
        }
        Step::Stalled((reason, message)) => return Err(Blocked(reason, message.clone()).into()),
        Step::Replace(pod) => (
            pod,
            "ReplacingPod",
            format!("replacing {pod}, whose template has changed"),
        ),
        Step::Restart(pod) => (
            pod,
            "Restarting",
            format!("restarting {pod} to apply changed settings"),
        ),
        Step::Switchover { .. } => (
            &leader,
            "MovingPrimary",
            format!("moving the primary away from {leader}, whose Pod has to go"),
        ),
    };
    let instance = |pod: &String| {
        pass.workload
            .instances
            .get(pod)
            .cloned()
            .unwrap_or_default()
    };
    let target = instance(if let Step::Switchover { via, .. } = &step {
        via
    } else {
        pod
    });
    let replaced_uid = matches!(step, Step::Replace(_)).then(|| target.uid.clone());

    // On record first, so that after a crash no second member is touched before this one is back.
    pass.record.progress.disruption = Some(Disruption {
        pod: pod.clone(),
        since: now,
        replaced_uid,
        ..Disruption::default()
    });
    pass.outcome = Outcome::Underway((reason, message.clone()));
    pass.report(true).await?;
    let (path, body) = match &step {
        Step::Switchover { candidate, .. } => (
            "/switchover",
            json!({"leader": leader, "candidate": candidate}),
        ),
        Step::Restart(_) => ("/restart", json!({"restart_pending": true})),
        _ => {
            pass.context
                .kubernetes
                .within(&pass.cluster.key.namespace, POD)
                .delete(pod, Some(&target.uid))
                .await?;
            return Ok(underway(pass, reason, message));
        }
    };
    let answer = Patroni::at(target.address.context("the Pod has no address")?)
        .logged_in(Some(&secrets.patroni))
        .act(Method::POST, path, &body)
        .await;
    let is_failed_handover = matches!(
        (&step, &answer),
        (
            Step::Switchover { .. },
            Err(CallError::Refused { code: 500.., .. } | CallError::NoResult(_))
        )
    );
    if let Some(disruption) = &mut pass.record.progress.disruption {
        disruption.since = Timestamp::now();
        disruption.has_failed = matches!(&answer, Err(CallError::Refused { text, .. }) if text.contains("restart failed"));
        let is_refusal = |error: &&CallError| match error {
            CallError::Refused { code: 400..500, .. } | CallError::Unreachable(_) => true,
            _ => is_failed_handover,
        };
        disruption.refusal = answer
            .as_ref()
            .err()
            .filter(is_refusal)
            .map(|error| format!("{message}: {error}"));
    }
    if is_failed_handover {
        pass.record
            .progress
            .failed_handovers
            .get_or_insert(FailedHandovers {
                from: leader,
                generation,
                count: 0,
            })
            .count += 1;
    }
    pass.observe().await?;
    Ok(underway(pass, reason, message))
}
