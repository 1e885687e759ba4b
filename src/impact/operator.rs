//! The effect of each field of a `postgresql` that Zalando's operator runs.

use jiff::Timestamp;

use super::diff::Difference;
use super::effect::{Effect, Impact};
use super::parameters::{of_new_logical_slot, of_parameter, of_slot};
use super::rendered::Renders;
use super::shared::{self, Update, is_our_field};
use crate::crd::zalando::SPEC;
use crate::model::metadata::FAILED_UPGRADE_ANNOTATION;
use crate::render::zalando::compare::Reaction;
use crate::render::zalando::is_local_parameter;
use crate::render::zalando::roles::{grants_a_flag, stream_slots};
use crate::syntax::window;

fn stays_in_force() -> Impact {
    Effect::None.because(
        "the operator does not take it out of Patroni's configuration, so the old value stays in \
         force",
    )
}

/// `None` for a field that the operator's CRD does not have.
pub fn of_field<'a>(
    difference: &Difference<'a>,
    (update, renders): (Update<'_, 'a>, &Renders<'_, 'a>),
    now: Timestamp,
) -> Option<Impact> {
    let (Update { new, .. }, leaf) = (update, difference.leaf());
    let online = |why| Effect::Online.because(why);
    let in_a_variable = || {
        of_pod_field_as(
            difference,
            renders,
            "the operator passes it to Spilo in a variable of the Pods",
        )
    };
    Some(match difference.keys[1..] {
        [field, ..] if !is_our_field(&[field]) && !new.render().cluster.reads(field) => {
            Effect::None.because("this release of the operator does not read it")
        }
        ["numberOfInstances"] => shared::of_instances(update),
        ["postgresql", "version"] => match renders.reaction_to(difference) {
            Some(Reaction::Rolls) => of_version(update, now),
            _ => renders.of_pod_field(difference),
        },
        ["postgresql", "parameters", name] if is_local_parameter(name) => in_a_variable(),
        ["postgresql", "parameters", "wal_level"] if new.spec.get("streams").has_children() => {
            Effect::None.because("with streams, the operator sets it to logical")
        }
        ["postgresql", "parameters", _] if difference.is_removal() => stays_in_force(),
        ["postgresql", "parameters", name] => of_parameter(name, leaf, update),
        ["volume", "size"] if let Some(why) = new.render().cluster.ignores_size(leaf.old) => {
            Effect::None.because(format!("{why}, so the existing volumes keep their size"))
        }
        ["volume", "size"] => shared::of_size(leaf),
        ["volume", "storageClass" | "selector", ..] => online("only new volumes follow it"),
        ["volume", "iops" | "throughput" | "type"] => match &*new.settings.storage_resize_mode {
            "mixed" => online("the operator has AWS change the volumes"),
            _ => Effect::None.because("storage_resize_mode is not mixed"),
        },
        ["users", name, ..] if new.settings.is_reserved_user(name) => {
            Effect::None.because("the operator skips this name")
        }
        ["users", _, ..]
            if difference.pairs[2].old.exists()
                && difference.pairs[2].new.exists()
                && !grants_a_flag(difference.pairs[2].old, difference.pairs[2].new) =>
        {
            Effect::None.because("the operator takes no flag away, and this adds none")
        }
        ["users" | "databases" | "preparedDatabases", ..] => shared::of_users(difference),
        [
            "usersWithSecretRotation"
            | "usersWithInPlaceSecretRotation"
            | "usersIgnoringSecretRotation",
            ..,
        ] => online("it bears on later rotations of passwords"),
        ["patroni", "initdb" | "pg_hba", ..] => in_a_variable(),
        ["patroni", "slots", _, ..] => of_slot(difference.pairs[3], update),
        ["patroni", "switchover", ..] => shared::of_switchover(difference, update),
        ["patroni", "replicationTLSSecret", ..] => {
            Effect::None.because("only managed mode uses it")
        }
        ["maintenanceWindows", ..] => of_waiting_upgrade(update, now),
        ["podAnnotations", ..] => of_pod_annotation(difference, renders),
        [
            "patroni",
            "ttl" | "loop_wait" | "retry_timeout" | "maximum_lag_on_failover",
        ] if difference.is_removal() => stays_in_force(),
        [
            "patroni",
            "ttl"
            | "loop_wait"
            | "retry_timeout"
            | "maximum_lag_on_failover"
            | "slots"
            | "synchronous_mode"
            | "synchronous_mode_strict"
            | "synchronous_node_count"
            | "failsafe_mode",
            ..,
        ] => online("Patroni takes it up as it runs"),
        ["clone" | "standby", ..] => in_a_variable(),
        ["streams", ..] => of_streams(update),
        ["connectionPooler", ..] | ["enableConnectionPooler" | "enableReplicaConnectionPooler"] => {
            renders
                .of_poolers()
                .unwrap_or(Effect::None.because("the poolers stay as they are"))
        }
        ["service", ..] => shared::of_service(difference),
        // They hold for the Service of `spec.service` too.
        ["allowedSourceRanges", ..] if new.spec.get("service").is_set() => {
            shared::of_service(difference)
        }
        ["allowedSourceRanges", ..] => renders.of_services(),
        [
            "serviceAnnotations" | "masterServiceAnnotations" | "replicaServiceAnnotations",
            ..,
        ] => online("the Service is changed in place"),
        [field] if field.ends_with("LoadBalancer") || field.ends_with("NodePort") => {
            renders.of_services()
        }
        ["enableLogicalBackup" | "logicalBackupSchedule" | "logicalBackupRetention"] => {
            online("only the CronJob changes")
        }
        // Below these, a later release may have a field with any effect.
        [section @ ("patroni" | "postgresql" | "volume"), field, ..]
            if SPEC.field(section)?.shape.field(field).is_none() =>
        {
            return None;
        }
        [field, ..] => SPEC
            .field(field)
            .map(|_| renders.of_pod_field(difference))?,
        [] => return None,
    })
}

/// For a label or an annotation.
pub fn of_metadata<'a>(
    difference: &Difference<'a>,
    (update, renders): (Update<'_, 'a>, &Renders<'_, 'a>),
    now: Timestamp,
) -> Option<Impact> {
    let settings = update.new.settings;
    match difference.keys[1..] {
        ["labels", key]
            if settings
                .inherited_labels
                .iter()
                .any(|inherited| inherited == key) =>
        {
            Some(of_pod_field_as(
                difference,
                renders,
                "the Pods inherit this label, at the operator's next sync",
            ))
        }
        ["annotations", key]
            if settings
                .inherited_annotations
                .iter()
                .any(|inherited| inherited == key) =>
        {
            Some(of_pod_annotation(difference, renders))
        }
        // The operator sets this, so a file that lacks it takes nothing from the live resource.
        ["annotations", FAILED_UPGRADE_ANNOTATION]
            if difference.is_removal()
                && !update.differs_in(|it| it.metadata.get("uid").is_set()) =>
        {
            Some(of_waiting_upgrade(update, now))
        }
        ["annotations", key] if key == settings.ignore_instance_limits_annotation_key => {
            Some(shared::of_instances(update))
        }
        ["annotations", key] if key == settings.ignore_resources_limits_annotation_key => {
            Some(renders.of_pod_field(difference))
        }
        _ => None,
    }
}

fn of_version(Update { old, new }: Update<'_, '_>, now: Timestamp) -> Impact {
    let running = old.object.at(&["status", "postgresVersion"]).integer();
    let running = running.or(old.major().map(i64::from));
    let obstacle = match new.major().map(i64::from) <= running {
        true => Some("the data stays at its version"),
        false => new
            .render()
            .cluster
            .upgrade_obstacle()
            .map(|it| it.explanation()),
    };
    if let Some(obstacle) = obstacle {
        return Effect::Roll.because(format!(
            "the version is a variable of the Pods, and {obstacle}"
        ));
    }
    let windows = new
        .spec
        .get("maintenanceWindows")
        .items()
        .filter_map(|it| it.text());
    let own: Vec<String> = windows.map(str::to_owned).collect();
    let windows = new.settings.windows(&own);
    let timing = match window::awaited(windows, now) {
        Some(awaited) => format!("; {awaited}, though the Pods can be replaced before"),
        None if windows.is_empty() => String::new(),
        None => "; a maintenance window is open now, and outside one the upgrade waits".to_owned(),
    };
    Effect::Upgrade.because(format!(
        "the Pods are replaced, and then pg_upgrade runs while the database is down; there is no \
         way back{timing}"
    ))
}

/// For what can hold back an upgrade that the old manifest has asked for already.
fn of_waiting_upgrade(update: Update<'_, '_>, now: Timestamp) -> Impact {
    let upgrade = of_version(update, now);
    match upgrade.effect == Effect::Upgrade && !update.differs_in(|it| it.major()) {
        true => upgrade,
        false => Effect::None.because("it bears only on major version upgrades"),
    }
}

fn of_streams(update: Update<'_, '_>) -> Impact {
    let Update { old, new } = update;
    // Without a stream and a level in the manifest, the old level stays in force.
    let has_level = new.has_logical_wal() || new.parameter("wal_level").is_some();
    if has_level && update.differs_in(|it| it.has_logical_wal()) {
        return Effect::Restart.because(
            "streams need the wal_level logical, which PostgreSQL reads \
                                        only at its start",
        );
    }
    (!stream_slots(new.spec).is_subset(&stream_slots(old.spec)))
        .then(|| of_new_logical_slot(update))
        .flatten()
        .unwrap_or(Effect::Online.because("publications and slots are changed by SQL"))
}

/// With a reason of its own for a roll.
fn of_pod_field_as<'a>(
    difference: &Difference<'a>,
    renders: &Renders<'_, 'a>,
    why: &'static str,
) -> Impact {
    match renders.of_pod_field(difference) {
        impact if impact.effect != Effect::Roll => impact,
        _ => Effect::Roll.because(why),
    }
}

/// The poolers' Pods get it too.
fn of_pod_annotation<'a>(difference: &Difference<'a>, renders: &Renders<'_, 'a>) -> Impact {
    let own = renders.of_pod_field(difference);
    renders
        .of_poolers()
        .filter(|it| it.effect > own.effect)
        .unwrap_or(own)
}
