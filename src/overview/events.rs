//! The recent Events about a cluster.

use anyhow::Result;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Event;
use kube::Client;
use kube::api::ListParams;

use super::summary::Summary;
use crate::kubernetes::{list_where, within};
use crate::model::resource::KIND;
use crate::observe::time_and_text;
use crate::secrecy::Redactor;

const MAX_EVENTS: usize = 8;

pub struct RecentEvent {
    pub time: Timestamp,
    pub is_warning: bool,
    pub reason: String,
    pub message: String,
}

/// The last few Events about a cluster, by pgwarden and by the operator, oldest first.
pub async fn recent_events(client: &Client, cluster: &Summary) -> Result<Vec<RecentEvent>> {
    let about = format!(
        "involvedObject.kind={KIND},involvedObject.name={}",
        cluster.name
    );
    let api = within::<Event>(client, Some(&cluster.namespace));
    let mut events = list_where(&api, ListParams::default().fields(&about)).await?;
    events.retain(|event| {
        let uid = event.involved_object.uid.as_ref();
        uid.is_none_or(|uid| *uid == cluster.uid)
    });
    // Times have whole seconds, so the order of writing decides within one.
    events.sort_by_key(|event| {
        event
            .metadata
            .resource_version
            .as_ref()?
            .parse::<u64>()
            .ok()
    });
    let read = |event: Event| {
        let (time, message) = time_and_text(&event)?;
        Some(RecentEvent {
            time,
            is_warning: event.type_.as_deref() == Some("Warning"),
            reason: event.reason.unwrap_or_default(),
            message: Redactor::redact_for(&cluster.spec, &message),
        })
    };
    let mut recent: Vec<RecentEvent> = events.into_iter().filter_map(read).collect();
    recent.sort_by_key(|event| event.time);
    Ok(recent.split_off(recent.len().saturating_sub(MAX_EVENTS)))
}
