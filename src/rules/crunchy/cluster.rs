//! Instance sets, versions, volumes, users and dynamic configuration.

use foldhash::{HashMap, HashSet};

use super::{backups, instance_sets, never_bootstrapped, repos};
use crate::model::crunchy::TRIGGER_ANNOTATION;
use crate::model::users::flag;
use crate::postgres::parameters;
use crate::postgres::parameters::MAJORS;
use crate::rules::prelude::*;
use crate::rules::resources::amount;

const DYNAMIC: &str = "Crunchy's operator or Patroni overwrites or ignores it, and the cluster runs without it.";

pub const RULES: &[Rule] = &[
    Rule {
        id: "pgo-instance-name-too-long",
        runners: CRUNCHY,
        why: "The StatefulSets are named after the cluster and the set. Past 46 characters for the two, they make no Pod.",
        remedy: "shorten the name of the set or of the cluster",
        examples: &[example(
            "spec.instances[0].name",
            "instances: [{name: a-set-name-of-forty-characters-in-length}]",
            "instances: [{name: a-set-name-of-thirty-nine-characters-ok}]",
        )
        .crunchy()],
        check: |subject, report| {
            for (name, set) in instance_sets(subject).filter(|(name, _)| subject.name.len() + name.len() > 46) {
                report.at(
                    set.get("name"),
                    format!(
                        "the names of the cluster and this set have {} characters, and only 46 fit",
                        subject.name.len() + name.len()
                    ),
                );
            }
        },
        ..RULE
    },
    Rule {
        id: "pgo-all-instance-sets-replaced",
        runners: CRUNCHY,
        when: When::Update,
        why: "In one pass the operator deletes every old instance with its volumes, the primary included, without waiting for a copy. Giving an unnamed set a name counts.",
        remedy: "add the new set, wait until it is ready, and only then remove the old one",
        legitimate_if: Some("the data may be lost"),
        examples: &[example("spec.instances", "instances: [{name: main}]", "instances: [{name: '00'}, {name: main}]")
            .after("instances: [{}]")
            .crunchy()],
        check: |subject, report| {
            let Some((old, gone, 0)) = removed_sets(subject).filter(|(_, gone, _)| !gone.is_empty()) else { return };
            let is_down = old.spec.get("shutdown").is_true() && subject.spec.get("shutdown").is_true();
            let cause = format!(
                "no old instance set remains, so {} would be deleted with all the data",
                Quoted(&gone.join(", "))
            );
            report.at(subject.spec.get("instances"), cause).only_warn_if(is_down || never_bootstrapped(old));
        },
        ..RULE
    },
    Rule {
        id: "pgo-instance-set-removed",
        severity: Warn,
        runners: CRUNCHY,
        when: When::Update,
        why: "The set's instances are deleted with their volumes, the primary too if it is among them.",
        remedy: "make sure that another set has the primary and a whole copy",
        examples: &[example("spec.instances", "instances: [{name: a}]", "instances: [{name: b}, {name: a}]")
            .after("instances: [{name: a}, {name: b}]")
            .crunchy()],
        check: |subject, report| {
            if let Some((_, gone, 1..)) = removed_sets(subject).filter(|(_, gone, _)| !gone.is_empty()) {
                report.at(
                    subject.spec.get("instances"),
                    format!("the instances of {} are deleted with their volumes", Quoted(&gone.join(", "))),
                );
            }
        },
        ..RULE
    },
    Rule {
        id: "pgo-version-changed",
        runners: CRUNCHY,
        when: When::Update,
        why: "The data's path holds the version, so the Pods find an empty folder or halt. The change that follows a finished PGUpgrade is let through.",
        remedy: "run a PGUpgrade first, and change the version when it has finished",
        legitimate_if: Some("the data is of that version"),
        examples: &[example("spec.postgresVersion", "postgresVersion: 18", "postgresVersion: 17")
            .after("postgresVersion: 16, status: {postgresVersion: 17}")
            .crunchy()],
        check: |subject, report| {
            let Some(old) = subject.old() else { return };
            let upgraded_to = old.object.get("status").get("postgresVersion").integer();
            if let Some((from, to)) =
                old.major().zip(subject.major()).filter(|(from, to)| from != to && upgraded_to != Some((*to).into()))
            {
                let draft = report.at(
                    subject.spec.get("postgresVersion"),
                    format!("the data is of version {from}, and {to} cannot run on it"),
                );
                // Only the status tells of a finished upgrade, and a manifest from Git has none.
                let may_be_upgraded = !old.object.get("status").is_set() && old.spec.get("shutdown").is_true();
                draft.only_warn_if(may_be_upgraded || never_bootstrapped(old) || backups::pending_restore(subject).is_some());
            }
        },
        ..RULE
    },
    Rule {
        id: "pgo-version-without-image",
        severity: Warn,
        runners: CRUNCHY,
        why: "The operator stops with MissingRequiredImage unless its own environment names an image for the version. The stock 6.0 install has 15 to 18.",
        remedy: "set spec.image, or list the version in pgwarden's crunchy_postgres_versions",
        examples: &[
            example("spec.postgresVersion", "postgresVersion: 14", "postgresVersion: 14, image: ours").crunchy()
        ],
        check: |subject, report| {
            let lacks =
                |major: &u32| major <= MAJORS.end() && !subject.settings.crunchy_postgres_versions.contains(major);
            if let Some(major) =
                subject.major().filter(|major| lacks(major) && subject.spec.get("image").filled().is_none())
            {
                report.at(
                    subject.spec.get("postgresVersion"),
                    format!("the operator may have no image for PostgreSQL {major}"),
                );
            }
        },
        ..RULE
    },
    Rule {
        id: "pgo-volume-shrink",
        runners: CRUNCHY,
        when: When::Update,
        why: "Kubernetes refuses to shrink a claim. The operator reports that in an Event, and gives new instances the smaller size.",
        remedy: "keep the old size; to shrink, add a new set or repo with the smaller one",
        legitimate_if: Some("this undoes a growth that failed"),
        examples: &[example(
            "spec.instances[0].dataVolumeClaimSpec.resources.requests.storage",
            "instances: [{dataVolumeClaimSpec: {resources: {requests: {storage: 1Gi}}}}]",
            "instances: [{dataVolumeClaimSpec: {resources: {requests: {storage: 2048Mi}}}}]",
        )
        .after("instances: [{dataVolumeClaimSpec: {resources: {requests: {storage: 2Gi}}}}]")
        .crunchy()],
        check: |subject, report| {
            let Some(old) = subject.old() else { return };
            for (before, after) in claim_pairs(old, subject) {
                let [(was, had_limit), (is, has_limit)] = [before, after].map(|claim| {
                    (
                        claim.get("resources").get("requests").get("storage"),
                        claim.get("resources").get("limits").is_set(),
                    )
                });
                if amount(is).is_some_and(|size| Some(size) < amount(was)) {
                    // With a limit, the volume grows by itself and the request is not its size.
                    let is_in_doubt =
                        had_limit || has_limit || never_bootstrapped(old) || is.path().contains("tablespaceVolumes");
                    report
                        .at(is, format!("a volume cannot shrink from {}", Quoted(&was.scalar().unwrap_or_default())))
                        .only_warn_if(is_in_doubt);
                }
            }
        },
        ..RULE
    },
    Rule {
        id: "pgo-volume-immutable-field",
        severity: Warn,
        runners: CRUNCHY,
        when: When::Update,
        why: "Existing claims stay as they are, and the operator repeats an Event about it. New instances do get the new value.",
        remedy: "to move the data, add a new set or repo, and then remove the old one",
        examples: &[example(
            "spec.instances[0].dataVolumeClaimSpec.storageClassName",
            "instances: [{dataVolumeClaimSpec: {storageClassName: fast}}]",
            "instances: [{dataVolumeClaimSpec: {storageClassName: slow}}]",
        )
        .after("instances: [{dataVolumeClaimSpec: {storageClassName: slow}}]")
        .crunchy()],
        check: |subject, report| {
            for (before, after) in subject.old().iter().flat_map(|old| claim_pairs(old, subject)) {
                for key in ["storageClassName", "accessModes"]
                    .into_iter()
                    .filter(|key| !after.get(key).same_as(before.get(key)))
                {
                    report
                        .at(after.get(key), "existing volumes stay as they are, and only new ones follow this change");
                }
            }
        },
        ..RULE
    },
    Rule {
        id: "pgo-custom-tls-half-set",
        severity: Warn,
        runners: CRUNCHY,
        why: "The server's and the replication certificate must come from one CA, and with only one of them given they do not.",
        remedy: "set both, from one CA",
        examples: &[example(
            "spec.customReplicationTLSSecret",
            "customTLSSecret: {name: a}",
            "customTLSSecret: {name: a}, customReplicationTLSSecret: {name: b}",
        )
        .crunchy()],
        check: |subject, report| {
            let pair = ["customTLSSecret", "customReplicationTLSSecret"].map(|key| subject.spec.get(key));
            if let Some(missing) = pair.iter().find(|secret| !secret.is_set()).filter(|_| pair.iter().any(Node::is_set))
            {
                report.at(*missing, "only one of customTLSSecret and customReplicationTLSSecret is set, so replicas may not trust the primary");
            }
        },
        ..RULE
    },
    Rule {
        id: "pgo-user-options-unparsable",
        severity: Warn,
        runners: CRUNCHY,
        why: "If the text is not valid after ALTER ROLE … WITH, the operator drops all of the user's options without a word.",
        remedy: "list options such as CREATEDB or CONNECTION LIMIT 5, with spaces between them",
        examples: &[example(
            "spec.users[0].options",
            "users: [{name: a, options: 'CREATEDB, LOGIN'}]",
            "users: [{name: a, options: \"createdb CONNECTION LIMIT -1 VALID UNTIL 'May 4, 2030'\"}]",
        )
        .crunchy()],
        check: |subject, report| {
            for options in subject.spec.get("users").items().map(|user| user.get("options")) {
                let is_valid = |word: &str| {
                    flag(word.trim_matches('"')).is_some()
                        || word.parse::<i64>().is_ok()
                        || ["connection", "limit", "valid", "until", "user"]
                            .iter()
                            .any(|known| known.eq_ignore_ascii_case(word))
                };
                if !options
                    .text()
                    .unwrap_or_default()
                    .split('\'')
                    .step_by(2)
                    .flat_map(str::split_whitespace)
                    .all(is_valid)
                {
                    report.at(options, "ALTER ROLE cannot read this, so all of these options are dropped");
                }
            }
        },
        ..RULE
    },
    Rule {
        id: "pgo-dynamic-config-ignored",
        severity: Warn,
        runners: CRUNCHY,
        why: DYNAMIC,
        remedy: "remove it",
        examples: &[
            example(
                "spec.patroni.dynamicConfiguration.bootstrap",
                "patroni: {dynamicConfiguration: {bootstrap: {}}}",
                "patroni: {dynamicConfiguration: {ttl: 30}}",
            )
            .crunchy(),
            example(
                "spec.patroni.dynamicConfiguration.postgresql.max_connections",
                "patroni: {dynamicConfiguration: {postgresql: {max_connections: 200}}}",
                "patroni: {dynamicConfiguration: {postgresql: {parameters: {max_connections: 200}}}}",
            )
            .crunchy(),
        ],
        check: dynamic_config,
        ..RULE
    },
    Rule {
        id: "pgo-parameter-forced",
        severity: Warn,
        runners: CRUNCHY,
        why: DYNAMIC,
        remedy: "remove it",
        examples: &[example(
            "spec.patroni.dynamicConfiguration.postgresql.parameters[archive_mode]",
            "patroni: {dynamicConfiguration: {postgresql: {parameters: {archive_mode: 'off'}}}}",
            "patroni: {dynamicConfiguration: {postgresql: {parameters: {archive_mode: 'on', wal_level: logical}}}}",
        )
        .crunchy()],
        check: |subject, report| {
            for parameter in subject.parameters() {
                let is_overwritten = match &*parameter.name {
                    "wal_level" => !parameter.is("logical"),
                    "ssl" | "archive_mode" => parameter.flag() != Some(true),
                    name => matches!(
                        name,
                        "ssl_cert_file"
                            | "ssl_key_file"
                            | "ssl_ca_file"
                            | "archive_command"
                            | "restore_command"
                            | "unix_socket_directories"
                    ),
                };
                if is_overwritten {
                    report.at(parameter.node, "the operator sets this itself, so the value is ignored");
                }
            }
        },
        ..RULE
    },
    Rule {
        id: "pgo-trigger-before-replica",
        severity: Warn,
        runners: CRUNCHY,
        when: When::Update,
        why: "While a trigger is pending and fewer than two instances exist, the operator stops before it would add the second.",
        remedy: "add the instance first, and set the trigger when it is ready",
        examples: &[example(
            "spec.instances",
            "metadata: {annotations: {postgres-operator.crunchydata.com/trigger-switchover: a}}, patroni: {switchover: {enabled: true}}",
            "patroni: {switchover: {enabled: true}}",
        )
        .after("instances: [{name: pg}]")
        .crunchy()],
        check: |subject, report| {
            let is_triggered = subject.spec.get("patroni").get("switchover").get("enabled").is_true() && subject.pending(TRIGGER_ANNOTATION, &["patroni", "switchover"]).is_some();
            if is_triggered && subject.instances() > 1 && subject.old().is_some_and(|old| old.instances() < 2) {
                report.at(subject.spec.get("instances"), "the pending switchover keeps the operator from adding the instance that it needs");
            }
        },
        ..RULE
    },
];

/// The old manifest, the names of its sets that are gone, and how many remain.
fn removed_sets<'s, 'a>(subject: &'s Subject<'a>) -> Option<(&'s Subject<'a>, Vec<String>, usize)> {
    let old = subject.old()?;
    let names: HashSet<_> = instance_sets(subject).map(|(name, _)| name).collect();
    let (kept, gone): (Vec<_>, Vec<_>) =
        instance_sets(old).map(|(name, _)| name.into_owned()).partition(|name| names.contains(&**name));
    Some((old, gone, kept.len()))
}

/// Each claim, under a key that stays the same when its list is reordered.
fn claims<'a>(subject: &Subject<'a>) -> Vec<(String, Node<'a>)> {
    let name = |node: Node<'a>| node.get("name").text().unwrap_or_default();
    let mut claims: Vec<_> = repos(subject)
        .map(|repo| (format!("repo {}", name(repo)), repo.get("volume").get("volumeClaimSpec")))
        .collect();
    for (set_name, set) in instance_sets(subject) {
        let set_name = printable(&set_name, 64);
        claims.extend(
            ["dataVolumeClaimSpec", "walVolumeClaimSpec"].map(|key| (format!("{key} {set_name}"), set.get(key))),
        );
        claims.extend(
            set.get("tablespaceVolumes")
                .items()
                .map(|space| (format!("tablespace {set_name} {}", name(space)), space.get("dataVolumeClaimSpec"))),
        );
    }
    claims.retain(|(_, claim)| claim.is_set());
    claims
}

fn claim_pairs<'a>(old: &Subject<'a>, new: &Subject<'a>) -> Vec<(Node<'a>, Node<'a>)> {
    let mut before: HashMap<_, _> = claims(old).into_iter().collect();
    claims(new).into_iter().filter_map(|(key, after)| Some((before.remove(&key)?, after))).collect()
}

fn dynamic_config<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
    let dynamic = subject.patroni();
    for (key, field, default) in [("ttl", "leaderLeaseDurationSeconds", 30), ("loop_wait", "syncPeriodSeconds", 10)] {
        let used = subject.spec.get("patroni").get(field).integer().unwrap_or(default);
        if dynamic.get(key).scalar().is_some_and(|asked| asked != used.to_string()) {
            report
                .at(dynamic.get(key), format!("the operator overwrites this with {used}"))
                .remedy(format!("set spec.patroni.{field}"));
        }
    }
    for (key, node) in dynamic.fields() {
        match key {
            "bootstrap" => _ = report.at(node, "Patroni does not read bootstrap from its dynamic configuration"),
            "parameters" | "pg_hba" => {
                _ = report.at(node, "Patroni does not read this here").remedy("move it under postgresql")
            }
            _ => {}
        }
    }
    let major = subject.major().unwrap_or(0).clamp(*MAJORS.start(), *MAJORS.end());
    for (key, node) in dynamic.fields().chain(dynamic.get("postgresql").fields()) {
        let is_the_default =
            key == "synchronous_commit" && node.scalar().is_some_and(|value| value == "on" || value == "true");
        if parameters::definition(key, major).is_some() && !is_the_default {
            report
                .at(node, "Patroni does not read a PostgreSQL parameter here")
                .remedy("move it under postgresql.parameters")
                .in_key();
        }
    }
}
