//! What managed mode does not carry out, and what cannot change once it has started.

use super::prelude::*;
use super::resources::amount;
use crate::crd::zalando::SPEC;
use crate::document::Value;
use crate::model::managed::{ADMINISTRATOR, MAX_INSTANCES, is_owned_parameter};
use crate::model::metadata::CONTROLLER_ANNOTATION;

const CARRIED_OUT: [&str; 22] = [
    "teamId",
    "numberOfInstances",
    "postgresql",
    "volume",
    "users",
    "databases",
    "patroni",
    "resources",
    "service",
    "allowedSourceRanges",
    "env",
    "dockerImage",
    "tls",
    "podAnnotations",
    "podPriorityClassName",
    "schedulerName",
    "nodeAffinity",
    "tolerations",
    "topologySpreadConstraints",
    "spiloRunAsUser",
    "spiloRunAsGroup",
    "spiloFSGroup",
];
const OF_VOLUME: [&str; 5] = ["subPath", "isSubPathExpr", "iops", "throughput", "type"];
const MANAGED_MODE: &str = "metadata: {annotations: {acid.zalan.do/controller: pgwarden}}";
const STARTED: &str =
    "metadata: {annotations: {acid.zalan.do/controller: pgwarden}}, status: {PostgresClusterStatus: Running}";

macro_rules! managed {
    ($change:literal) => {
        concat!("metadata: {annotations: {acid.zalan.do/controller: pgwarden}}, ", $change)
    };
}

pub const RULES: &[Rule] = &[
    Rule {
        id: "managed-field-unsupported",
        runners: MANAGED,
        why: "Managed mode has no pooler, backups, clones, standbys, streams, prepared databases or sidecars, and it ignores nothing in silence.",
        remedy: "remove it, or have Zalando's operator run this cluster",
        examples: &[
            example(
                "spec.enableLogicalBackup",
                managed!("enableLogicalBackup: true"),
                managed!("enableLogicalBackup: false, sidecars: [], enableShmVolume: true"),
            ),
            example(
                "spec.preparedDatabases",
                managed!("preparedDatabases: {}"),
                managed!("users: {a: []}, databases: {order-history: a, b: postgres}"),
            ),
            example(
                "spec.volume.subPath",
                managed!("volume: {subPath: a}"),
                managed!("volume: {storageClass: a}, patroni: {pg_hba: [host all all all md5]}"),
            ),
        ],
        check: unsupported_fields,
        ..RULE
    },
    Rule {
        id: "managed-setting-reserved",
        runners: MANAGED,
        why: "pgwarden sets TLS, the socket, the data's place and Patroni's environment itself, and has its own roles.",
        remedy: "remove it",
        examples: &[
            example(
                "spec.postgresql.parameters[ssl]",
                managed!("postgresql: {parameters: {ssl: 'off'}}"),
                managed!("postgresql: {parameters: {ssl: 'on', ssl_ciphers: HIGH}}"),
            ),
            example(
                "spec.env[0].name",
                managed!("env: [{name: PATRONI_SCOPE, value: a}]"),
                managed!("env: [{name: SCOPE, value: a}]"),
            ),
            example("spec.users[pgwarden]", managed!("users: {pgwarden: []}"), managed!("users: {warden: []}")),
        ],
        check: |subject, report| {
            for parameter in subject.parameters().iter().filter(|parameter| {
                is_owned_parameter(&parameter.name) && (parameter.name != "ssl" || parameter.flag() != Some(true))
            }) {
                report.at(parameter.node, "pgwarden sets this parameter itself").in_key();
            }
            for name in subject
                .spec
                .get("env")
                .items()
                .map(|variable| variable.get("name"))
                .filter(|name| name.text().is_some_and(|name| name.starts_with("PATRONI_")))
            {
                report.at(name, "pgwarden sets Patroni's variables itself").remedy("use spec.patroni");
            }
            for (name, user) in subject
                .spec
                .get("users")
                .entries()
                .filter(|(name, _)| *name == ADMINISTRATOR || subject.settings.is_reserved_user(name))
            {
                let draft = report
                    .at(user, format!("{} is a system or protected role, so this entry is not applied", Quoted(name)));
                draft.remedy("choose another name").in_key().only_warn_if(name == subject.settings.super_username);
            }
        },
        ..RULE
    },
    Rule {
        id: "managed-pod-refused",
        runners: MANAGED,
        why: "Unlike the operator, pgwarden adjusts no number. Kubernetes refuses a request above its limit, and PostgreSQL does not run as root.",
        remedy: "correct it",
        examples: &[
            example(
                "spec.resources.requests.cpu",
                managed!("resources: {requests: {cpu: '2'}, limits: {cpu: '1'}}"),
                managed!("resources: {requests: {cpu: '2'}}"),
            ),
            example("spec.spiloRunAsUser", managed!("spiloRunAsUser: 0"), managed!("spiloRunAsUser: 999")),
            example("spec.numberOfInstances", managed!("numberOfInstances: 101"), managed!("numberOfInstances: 0")),
        ],
        check: |subject, report| {
            let (resources, user) = (subject.spec.get("resources"), subject.spec.get("spiloRunAsUser"));
            for (key, request) in ["cpu", "memory"].map(|key| (key, resources.get("requests").get(key))) {
                if amount(resources.get("limits").get(key)).is_some_and(|limit| amount(request) > Some(limit)) {
                    report
                        .at(request, "the request is above its limit")
                        .remedy("raise the limit, or lower the request");
                }
            }
            if user.integer() == Some(0) {
                report.at(user, "PostgreSQL does not run as root").remedy("give the id of the image's postgres user");
            }
            if !(0..=MAX_INSTANCES).contains(&subject.instances()) {
                report
                    .at(subject.spec.get("numberOfInstances"), "pgwarden does not run that many instances")
                    .remedy(format!("write 0 to {MAX_INSTANCES}"));
            }
        },
        ..RULE
    },
    Rule {
        id: "managed-version-changed",
        runners: MANAGED,
        when: When::Update,
        why: "Managed mode does not run pg_upgrade, and PostgreSQL does not start on the data of another major version.",
        remedy: "keep the version; to upgrade, create a new cluster and copy the data",
        examples: &[example(
            "spec.postgresql.version",
            managed!("postgresql: {version: '18'}"),
            managed!("dockerImage: newer"),
        )
        .after(STARTED)],
        check: |subject, report| {
            let Some(old) = subject.old().filter(|old| old.major() != subject.major() && may_have_started(old)) else {
                return;
            };
            let has_no_data = old.legacy_status() == "CreateFailed"
                && !old.object.get("status").get("patroni").get("systemIdentifier").is_set();
            let draft = report.at(
                subject.spec.get("postgresql").get("version"),
                "the major version of a cluster that has started cannot change",
            );
            draft.only_warn_if(has_no_data || old.legacy_status().is_empty());
        },
        ..RULE
    },
    Rule {
        id: "mode-changed",
        runners: POSTGRESQL,
        when: When::Update,
        why: "Neither pgwarden nor the operator takes over the other's objects, so the cluster would be left with no one to run it, or with two.",
        remedy: "keep the annotation as it was; to change modes, create a new cluster and copy the data",
        examples: &[
            example("metadata.annotations[acid.zalan.do/controller]", "", MANAGED_MODE).after(STARTED),
            example(
                "metadata.annotations[acid.zalan.do/controller]",
                MANAGED_MODE,
                "metadata: {annotations: {acid.zalan.do/controller: second-operator}}",
            )
            .after("status: {PostgresClusterStatus: Running}"),
        ],
        check: |subject, report| {
            if let Some(old) = subject.old().filter(|old| old.runner != subject.runner && may_have_started(old)) {
                report
                    .at(
                        subject.annotation(CONTROLLER_ANNOTATION),
                        "the mode of a cluster that has started cannot change",
                    )
                    .only_warn_if(old.legacy_status().is_empty());
            }
        },
        ..RULE
    },
    Rule {
        id: "replication-secret-needs-managed-mode",
        severity: Warn,
        why: "The operator does not know this field, and its replicas log in by password.",
        remedy: "remove it",
        examples: &[example(
            "spec.patroni.replicationTLSSecret",
            "patroni: {replicationTLSSecret: {name: a}}",
            managed!("patroni: {replicationTLSSecret: {name: a}}"),
        )],
        check: |subject, report| {
            if subject.patroni().get("replicationTLSSecret").is_set() {
                report.at(subject.patroni().get("replicationTLSSecret"), "this has an effect only in managed mode");
            }
        },
        ..RULE
    },
];

/// A manifest from Git has no status, so offline there is no telling.
fn may_have_started(old: &Subject<'_>) -> bool {
    !matches!(old.legacy_status(), "" | "Invalid") || (old.offline && !old.metadata.get("uid").is_set())
}

fn unsupported_fields<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
    let of_volume = subject.spec.get("volume").fields().filter(|(key, _)| OF_VOLUME.contains(key));
    for (key, node) in subject.spec.fields().filter(|(key, _)| !CARRIED_OUT.contains(key)).chain(of_volume) {
        let asks_for_nothing = match node.value() {
            Value::Bool(flag) => *flag == (key == "enableShmVolume"),
            Value::Map => !node.has_children() && !SPEC.field(key).is_some_and(|field| field.zero_counts),
            Value::List => !node.has_children(),
            _ => matches!(node.scalar().as_deref(), None | Some("" | "0")),
        };
        if !asks_for_nothing {
            let is_unknown = SPEC.field(key).is_none() && !OF_VOLUME.contains(&key);
            report
                .at(node, format!("managed mode does not carry out {}", Quoted(key)))
                .in_key()
                .only_warn_if(is_unknown);
        }
    }
}
