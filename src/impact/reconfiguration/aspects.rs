//! The effects of other settings on one cluster, by comparing its two renders.

use crate::impact::effect::{Effect, Impact};
use crate::impact::rendered::Renders;
use crate::impact::shared::{self, Update};
use crate::render::zalando::compare::{self, Reaction};
use crate::render::zalando::{Render, Role, Store, Wiring};
use crate::render::{Field, SharedEnvironment};
use crate::rules::Subject;
use crate::text::listed;

/// The parts of a cluster that change independently of each other.
#[derive(Clone, Copy, PartialEq)]
pub enum Aspect {
    Sync,
    Variables,
    Instances,
    Version,
    Pods,
    Poolers,
    Services,
    OtherChildren,
}

/// `subject` replaces the same manifest under the old settings.
pub fn aspects(subject: &Subject<'_>) -> Vec<(Aspect, Impact)> {
    let Some(old) = subject.old() else {
        return Vec::new();
    };
    let update = Update { old, new: subject };
    let (renders, wholes) = (
        Renders::of(update),
        [old, subject].map(|it| it.render().whole()),
    );
    let services = Some(renders.of_services()).filter(|it| it.effect > Effect::None);
    let instances = update.differs_in(|it| it.instances()).then(|| Impact {
        // A primary that is scaled away hands over first.
        is_about_instances: false,
        ..shared::of_instances(update)
    });
    let all = [
        (Aspect::Sync, of_obstacle(&wholes)),
        (Aspect::Variables, of_unseen_variables(update)),
        (Aspect::Instances, instances),
        (Aspect::Version, of_upgrade(update)),
        (Aspect::Pods, of_pods(update, &wholes)),
        (
            Aspect::Poolers,
            renders.of_poolers().or_else(|| of_idle_poolers(&wholes)),
        ),
        (Aspect::Services, services),
        (
            Aspect::OtherChildren,
            of_owners(update).or_else(|| of_other_children(&wholes)),
        ),
    ];
    all.into_iter()
        .filter_map(|(aspect, impact)| Some((aspect, impact?)))
        .collect()
}

fn of_obstacle([old, new]: &[Render<'_>; 2]) -> Option<Impact> {
    let obstacle = new.obstacle().filter(|_| old.obstacle().is_none())?;
    Some(Effect::Unknown.because(format!(
        "the operator can no longer make its StatefulSet: {}",
        obstacle.why
    )))
}

fn of_unseen_variables(update: Update<'_, '_>) -> Option<Impact> {
    let is_unseen = |name: fn(&Subject<'_>) -> String, is_seen: fn(&SharedEnvironment) -> bool| {
        let lacks = |it: &Subject<'_>| !name(it).is_empty() && !is_seen(it.shared);
        let differs = update.differs_in(name) || update.differs_in(|it| is_seen(it.shared));
        differs && (lacks(update.old) || lacks(update.new))
    };
    let of_map = is_unseen(
        |it| it.settings.pod_environment_configmap.clone(),
        |it| it.config_map.is_some(),
    );
    let of_secret = is_unseen(
        |it| it.settings.pod_environment_secret.clone(),
        |it| it.secret.is_some(),
    );
    (of_map || of_secret).then(|| {
        Effect::Unknown.because(
            "the Pod environment was not seen before and after; other variables replace the Pods, \
             and while its object is missing every sync fails",
        )
    })
}

fn of_upgrade(update: Update<'_, '_>) -> Option<Impact> {
    let Update { old, new } = update;
    let running = old.object.at(&["status", "postgresVersion"]).integer();
    let running = running.or(old.major().map(i64::from))?;
    let target = |it: &Subject<'_>| {
        it.render()
            .cluster
            .upgrade_target()
            .filter(|it| *it > running)
    };
    let version = target(new).filter(|_| new.instances() > 0)?;
    let has_other_windows = update.differs_in(|it| {
        (
            it.settings.enable_maintenance_windows,
            it.settings.maintenance_windows.clone(),
        )
    });
    (target(old) != Some(version) || has_other_windows).then(|| {
        Effect::Upgrade.because(format!(
            "the operator upgrades it from {running} to {version}, in a maintenance window if it \
             has one; pg_upgrade runs while the database is down, and there is no way back"
        ))
    })
}

fn of_pods<'a>(update: Update<'_, 'a>, [old, new]: &[Render<'a>; 2]) -> Option<Impact> {
    let reaction = compare::pods(old, new).iter().map(|it| it.reaction).max();
    let is_stopped = update.old.instances() == 0 || update.new.instances() == 0;
    let is_lazy = |it: &Subject<'_>| it.settings.enable_lazy_spilo_upgrade;
    let is_configured_alike = || old.configuration().is_identical(new.configuration());
    Some(match reaction {
        None if is_configured_alike()
            && (is_stopped || is_lazy(update.new) || !is_lazy(update.old)) =>
        {
            return None;
        }
        _ if is_stopped => Effect::None.because("it takes effect when instances next start"),
        Some(Reaction::Rolls) => Effect::Roll.because("the Pod template changes"),
        _ if is_lazy(update.old) && !is_lazy(update.new) => {
            Effect::Unknown.because("Pods that still run an earlier image are replaced")
        }
        Some(Reaction::Patches) => Effect::Online.because("the operator patches the running Pods"),
        Some(Reaction::Waits) => Effect::Online
            .because("with enable_lazy_spilo_upgrade, a Pod gets it when it is next replaced"),
        _ if !is_configured_alike() => Effect::Online.because("Patroni takes it up as it runs"),
        _ => Effect::None.because(
            "the operator does not notice this, and the Pods get it only with another roll",
        ),
    })
}

fn of_idle_poolers<'a>([old, new]: &[Render<'a>; 2]) -> Option<Impact> {
    let mut pairs = Role::BOTH
        .into_iter()
        .filter_map(|it| old.pooler(it).zip(new.pooler(it)));
    pairs
        .any(|(old, new)| !old.template().is_identical(new.template()))
        .then(|| {
            Effect::None.because(
                "the operator does not notice this, and the poolers get it only with another \
             change",
            )
        })
}

fn of_owners(update: Update<'_, '_>) -> Option<Impact> {
    let is_on_endpoints = || Wiring::of_render(update.old.render()).store == Store::Endpoints;
    let differs = update.differs_in(|it| it.settings.enable_owner_references);
    (differs && update.old.instances() > 0 && is_on_endpoints()).then(|| {
        Effect::Unknown.because(
            "the operator rewrites the Endpoints that hold the leader lock, which may cause a \
             failover",
        )
    })
}

/// All that the other aspects have not compared.
fn of_other_children<'a>(renders: &[Render<'a>; 2]) -> Option<Impact> {
    fn is_alike<'a>(old: Field<'_, 'a>, new: Field<'_, 'a>) -> bool {
        let has_pods = old.get("kind").text() != Some("CronJob");
        let mut parts = new.get("spec").fields().chain(old.get("spec").fields());
        old.get("metadata").is_identical(new.get("metadata"))
            && parts.all(|(key, _)| {
                (has_pods && matches!(key, "template" | "replicas"))
                    || old.at(&["spec", key]).is_identical(new.at(&["spec", key]))
            })
    }
    let [old, new] = renders.each_ref().map(Render::children);
    let changed = new.iter().map(|it| it.read());
    let changed = changed.filter(|new| !old.iter().any(|old| is_alike(old.read(), *new)));
    let mut kinds = Vec::from_iter(changed.filter_map(|it| it.get("kind").text()));
    kinds.dedup();
    Some(Effect::Online.because(format!("the operator may rewrite its {}", listed(kinds)?)))
}
