//! Starts the watches and the passes of one term as leader.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::future::OptionFuture;
use futures::stream::{self, select};
use futures::{Stream, StreamExt};
use k8s_openapi::api::core::v1::Service;
use kube::Client;

use super::context::Context;
use super::crd_guard::CrdGuard;
use super::health::HealthBoard;
use super::pass::Pass;
use super::{binding, managed, operator};
use crate::kubernetes::Crd;
use crate::model::key::Key;
use crate::model::resource::{self, CRD_NAME, Postgresql};
use crate::model::settings::OperatorSettings;
use crate::observe::{
    ChildVersions, Inspector, MemberPoller, Observations, Stored, Watches, watch_one,
    watch_resources,
};
use crate::patroni::client::ask_members;
use crate::reconcile::controller::{Reconciler, control};
use crate::reconcile::memory::Remembered;
use crate::reconcile::settings::Settings;

/// Runs until it is dropped. `registration_changes` tells of each change to the mutating webhook
/// configuration.
pub async fn run(
    client: &Client,
    settings: Arc<Settings>,
    registration_changes: impl Stream<Item = ()>,
) {
    let environment = &settings.environment;
    // This comes before any read, because a CRD without pgwarden's fields hides them in every
    // resource.
    let crd = Arc::new(CrdGuard::new(client));
    crd.prepare().await;
    let crd_changes = select(
        watch_one::<Crd>(client, CRD_NAME).map(drop),
        registration_changes,
    );
    let guarding_crd = crd_changes.for_each(|()| crd.repair_until_extended());

    let reconciling = async {
        environment.first_look().await;
        // A watch cannot change its selector, so all begin anew when an operator's labels change.
        loop {
            let mut policies = environment.changes();
            let schemes = policies.borrow_and_update().label_schemes();
            let is_unwatched =
                |now: &OperatorSettings| !schemes.iter().any(|it| it.has_same_labels(now));
            tokio::select! {
                biased;
                _ = policies.wait_for(|now| now.label_schemes().iter().any(is_unwatched)) => {}
                () = reconcile_all(client, &settings, &crd, &schemes) => return,
            }
        }
    };
    tokio::join!(guarding_crd, crd.migrate_versions(client), reconciling);
}

async fn reconcile_all(
    client: &Client,
    settings: &Arc<Settings>,
    crd: &Arc<CrdGuard>,
    schemes: &[OperatorSettings],
) {
    let mut watches = Watches::new(client);
    let mut children = ChildVersions::default();
    children.watch::<Postgresql, Service>(&mut watches);
    if settings.managed_mode {
        managed::watch_other_children(&mut children, &mut watches);
    }
    let (clusters, changed_clusters) = watch_resources::<Postgresql>(client);
    let observations = Arc::new(Observations::start(&mut watches, schemes));
    let (member_poller, answered) =
        MemberPoller::start(|pods| async move { ask_members(&pods).await });
    let (inspector, inspected) = Inspector::start();
    let health = HealthBoard::exported(
        clusters.clone(),
        Arc::clone(&observations),
        Arc::clone(&inspector),
    );
    let context = Context {
        client: client.clone(),
        settings: Arc::clone(settings),
        configured: Arc::clone(settings.environment.policies().configured()),
        crd: Arc::clone(crd),
        observations,
        member_poller: Arc::clone(&member_poller),
        inspector: Arc::clone(&inspector),
        clusters: clusters.clone(),
        health: Arc::clone(&health),
        children,
    };

    // New settings, or new labels on a Namespace, can change the verdict on any manifest.
    let stored = clusters.clone();
    let to_judge_again = stream::unfold(settings.environment.changes(), async |mut changes| {
        changes.changed().await.ok().map(|()| ((), changes))
    })
    .flat_map(move |()| stream::iter(stored.state()).map(|it| Key::of(&it.metadata)));
    let changed_clusters = select(changed_clusters, to_judge_again);

    let (tell_bindings, news_for_bindings) = futures::channel::mpsc::unbounded();
    let existing = clusters.clone();
    let changed_clusters = changed_clusters.inspect(move |key| {
        let _ = tell_bindings.unbounded_send(key.clone());
        if existing.get(&key.object_ref()).is_none() {
            member_poller.forget(key);
            inspector.forget(key);
            health.forget(key);
        }
    });
    let bindings = settings.bindings.then(|| {
        binding::run(
            client,
            Arc::clone(settings),
            schemes,
            clusters.clone(),
            news_for_bindings,
        )
    });
    let passes = control(
        context,
        clusters,
        select(
            changed_clusters,
            select(watches.changes(), select(answered, inspected)),
        ),
    );
    tokio::join!(passes, OptionFuture::from(bindings));
}

impl Reconciler for Context {
    type Resource = Postgresql;
    const KIND: &'static str = resource::KIND;

    // Hundreds of passes are under way at once, and each takes the memory of its largest branch
    // unless that branch is boxed.
    #[deny(clippy::large_futures)]
    async fn reconcile(
        &self,
        object: &Stored<Postgresql>,
        memory: &mut Remembered,
    ) -> Result<Option<Duration>> {
        let mut pass = Pass::new(self, object, memory)?;
        let outcome = match pass.cluster().is_managed() {
            false => operator::run(&mut pass).await,
            true if self.settings.managed_mode => Box::pin(managed::run(&mut pass)).await,
            true => Ok(()),
        };
        pass.warn().await;
        let wake = pass.end();
        outcome.map(|()| wake)
    }
}
