//! The effect of each field of a `postgresql` that Zalando's operator runs.

use jiff::Timestamp;

use super::diff::Difference;
use super::effect::{Effect, Outcome};
use super::parameters::of_parameter;
use super::pod_fields::{amounts_differ, of_pod_field, rolls_if};
use super::shared::{self, Update, closes_a_way_in};
use crate::model::metadata::FAILED_UPGRADE_ANNOTATION;
use crate::rules::{Subject, pods, roles};
use crate::syntax::window;

/// The parameters that the operator keeps in Patroni's local configuration, and so in a variable of
/// the Pods. Its function `isBootstrapOnlyParameter` lists them.
const LOCAL_PARAMETERS: [&str; 20] = [
    "archive_command",
    "shared_buffers",
    "logging_collector",
    "log_destination",
    "log_directory",
    "log_filename",
    "log_file_mode",
    "log_rotation_age",
    "log_truncate_on_rotation",
    "ssl",
    "ssl_ca_file",
    "ssl_crl_file",
    "ssl_cert_file",
    "ssl_key_file",
    "shared_preload_libraries",
    "bg_mon.listen_address",
    "bg_mon.history_buckets",
    "pg_stat_statements.track_utility",
    "extwlist.extensions",
    "extwlist.custom_path",
];

fn in_a_variable() -> Outcome {
    Effect::Roll.because("the operator passes it to Spilo in a variable of the Pods")
}

fn stays_in_force() -> Outcome {
    Effect::None.because(
        "the operator does not take it out of Patroni's configuration, so the old value stays in \
         force",
    )
}

/// `None` for a field that the operator's CRD does not have.
pub fn of_field<'a>(
    difference: &Difference<'a>,
    update: Update<'_, 'a>,
    now: Timestamp,
) -> Option<Outcome> {
    let (Update { old, new }, leaf) = (update, difference.leaf());
    let online = |why| Effect::Online.because(why);
    Some(match difference.keys[1..] {
        ["numberOfInstances"] => shared::of_instances(update),
        ["postgresql", "version"] => of_version(update, now),
        ["postgresql", "parameters", name] if LOCAL_PARAMETERS.contains(&name) => in_a_variable(),
        ["postgresql", "parameters", _] if difference.is_removal() => stays_in_force(),
        ["postgresql", "parameters", name] => of_parameter(name, leaf, new.major()),
        ["volume", "size"] if new.settings.storage_resize_mode == "off" => Effect::None
            .because("storage_resize_mode is off, so the existing volumes keep their size"),
        ["volume", "size"] => shared::of_size(leaf),
        ["volume", "storageClass" | "selector", ..] => online("only new volumes follow it"),
        ["volume", "iops" | "throughput" | "type"] => match &*new.settings.storage_resize_mode {
            "mixed" => online("the operator has AWS change the volumes"),
            _ => Effect::None.because("storage_resize_mode is not mixed"),
        },
        ["users" | "databases" | "preparedDatabases", ..] => shared::of_users(difference),
        [
            "usersWithSecretRotation"
            | "usersWithInPlaceSecretRotation"
            | "usersIgnoringSecretRotation",
            ..,
        ] => online("it bears on later rotations of passwords"),
        ["patroni", "initdb" | "pg_hba", ..] => in_a_variable(),
        ["patroni", "switchover", ..] => shared::of_switchover(difference, update),
        ["patroni", "replicationTLSSecret", ..] => {
            Effect::None.because("only managed mode uses it")
        }
        ["maintenanceWindows", ..] => of_waiting_upgrade(update, now),
        ["podAnnotations", ..] => of_pod_annotation(update),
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
        ["clone", ..]
            if [old, new]
                .iter()
                .all(|it| it.spec.at(&["clone", "cluster"]).filled().is_none()) =>
        {
            rolls_if(false)
        }
        ["clone" | "standby", ..] => in_a_variable(),
        ["streams", ..] => of_streams(update),
        ["connectionPooler", ..] | ["enableConnectionPooler" | "enableReplicaConnectionPooler"] => {
            of_pooler(difference, update)
        }
        ["service" | "allowedSourceRanges", ..] => shared::of_service(difference),
        [
            "serviceAnnotations" | "masterServiceAnnotations" | "replicaServiceAnnotations",
            ..,
        ] => online("the Service is changed in place"),
        [field] if field.ends_with("LoadBalancer") || field.ends_with("NodePort") => {
            let had_a_port = leaf.old.integer().is_some_and(|port| port != 0) && leaf.new.is_set();
            match leaf.old.is_true() || had_a_port {
                true => closes_a_way_in(),
                false => online("the Service is changed in place"),
            }
        }
        ["enableLogicalBackup" | "logicalBackupSchedule" | "logicalBackupRetention"] => {
            online("only the CronJob changes")
        }
        _ => return of_pod_field(difference, update),
    })
}

/// For a label or an annotation.
pub fn of_metadata(
    difference: &Difference<'_>,
    update: Update<'_, '_>,
    now: Timestamp,
) -> Option<Outcome> {
    let settings = update.new.settings;
    match difference.keys[1..] {
        ["labels", key]
            if settings
                .inherited_labels
                .iter()
                .any(|inherited| inherited == key) =>
        {
            Some(Effect::Roll.because("the Pods inherit this label, at the operator's next sync"))
        }
        ["annotations", key]
            if settings
                .inherited_annotations
                .iter()
                .any(|inherited| inherited == key) =>
        {
            Some(of_pod_annotation(update))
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
            let (old, new) = (pods::postgres(update.old), pods::postgres(update.new));
            Some(rolls_if(amounts_differ(&old, &new, difference.leaf())))
        }
        _ => None,
    }
}

fn of_version(Update { old, new }: Update<'_, '_>, now: Timestamp) -> Outcome {
    let running = old.object.at(&["status", "postgresVersion"]).integer();
    let running = running.or(old.major().map(i64::from));
    let team = new.spec.get("teamId").text().unwrap_or_default();
    let obstacle = match () {
        () if new.major().map(i64::from) <= running => Some("the data stays at its version"),
        () if new.is_standby() => Some("the operator upgrades no standby"),
        () if !new.settings.upgrades(team) => Some("major_version_upgrade_mode is off"),
        () if new.annotation(FAILED_UPGRADE_ANNOTATION).is_set() => {
            Some("an earlier upgrade has failed")
        }
        () => None,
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
fn of_waiting_upgrade(update: Update<'_, '_>, now: Timestamp) -> Outcome {
    let upgrade = of_version(update, now);
    match upgrade.effect == Effect::Upgrade && !update.differs_in(Subject::major) {
        true => upgrade,
        false => Effect::None.because("it bears only on major version upgrades"),
    }
}

fn of_streams(Update { old, new }: Update<'_, '_>) -> Outcome {
    // The operator sets wal_level to logical for as long as there is a stream.
    let is_logical = |it: &Subject<'_>| {
        let written = it.parameter("wal_level").map(|level| level.is("logical"));
        it.spec
            .get("streams")
            .has_children()
            .then_some(true)
            .or(written)
    };
    match is_logical(new).is_some_and(|is| is != (is_logical(old) == Some(true))) {
        true => Effect::Restart.because(
            "streams need the wal_level logical, which PostgreSQL reads only at its start",
        ),
        false => Effect::Online.because("publications and slots are changed by SQL"),
    }
}

/// For the primary's pooler and the replicas', whether it was there and whether it is.
fn poolers(Update { old, new }: Update<'_, '_>) -> [(bool, bool); 2] {
    [roles::has_primary_pooler, roles::has_replica_pooler].map(|has| (has(old.spec), has(new.spec)))
}

fn drops_pooled(what: &str) -> Outcome {
    Outcome {
        is_about_instances: false,
        ..Effect::Restart.because(format!(
            "{what}, which drops the connections through it; PostgreSQL runs on"
        ))
    }
}

fn of_pod_annotation(update: Update<'_, '_>) -> Outcome {
    match poolers(update).contains(&(true, true)) {
        true => drops_pooled("the pooler's Pods get it too, and are replaced"),
        false => Effect::Online.because("the operator patches the running Pods"),
    }
}

fn of_pooler<'a>(difference: &Difference<'a>, update: Update<'_, 'a>) -> Outcome {
    let is_replaced = match difference.keys[1..] {
        ["connectionPooler", "resources", ..] => amounts_differ(
            &pods::pooler(update.old),
            &pods::pooler(update.new),
            difference.leaf(),
        ),
        // Each Pod is told its share of the connections, so even their number counts.
        ["connectionPooler", _, ..] => true,
        _ => false,
    };
    let any = |was_and_is| poolers(update).contains(&was_and_is);
    match () {
        () if any((true, false)) => drops_pooled("a pooler is removed"),
        () if any((true, true)) && is_replaced => drops_pooled("the pooler's Pods are replaced"),
        () if any((false, true)) => Effect::Online.because("a pooler is added"),
        () => Effect::None.because("the poolers stay as they are"),
    }
}
