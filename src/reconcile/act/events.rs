//! Publishes Events.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{self as core, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::api::ObjectMeta;
use kube::{Api, Client};

use crate::kubernetes::create;
use crate::model::metadata::MANAGER;
use crate::reconcile::events::Event;
use crate::render::managed::ownership::Owner;

/// An Event that cannot be written is logged and dropped, since the status has the same news.
pub async fn publish(client: &Client, about: &Owner, event: Event) {
    let reason = event.statement.reason.as_ref();
    tracing::info!(reason, "{}", event.statement.message);
    let now = Time(Timestamp::now());
    let object = core::Event {
        metadata: ObjectMeta {
            generate_name: Some(format!("{}-", about.key.name)),
            ..ObjectMeta::default()
        },
        involved_object: ObjectReference {
            api_version: Some(about.api_version.clone()),
            kind: Some(about.kind.clone()),
            namespace: Some(about.key.namespace.clone()),
            name: Some(about.key.name.clone()),
            uid: Some(about.uid.clone()),
            ..ObjectReference::default()
        },
        type_: Some(event.kind.as_ref().to_owned()),
        reason: Some(reason.to_owned()),
        message: Some(event.statement.message),
        source: Some(EventSource {
            component: Some(MANAGER.to_owned()),
            host: None,
        }),
        reporting_component: Some(MANAGER.to_owned()),
        count: Some(1),
        first_timestamp: Some(now.clone()),
        last_timestamp: Some(now),
        ..core::Event::default()
    };
    if let Err(error) = create(
        &Api::namespaced(client.clone(), &about.key.namespace),
        &object,
    )
    .await
    {
        tracing::warn!("{error:#}");
    }
}
