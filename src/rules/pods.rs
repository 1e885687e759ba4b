//! What the operator copies into the Pod template unchecked: containers, variables and tolerations.

use std::borrow::Cow;

use foldhash::{HashSet, HashSetExt};

use super::prelude::*;
use crate::syntax::names::{is_dns_label, is_port_name};

pub const BAD_STATEFUL_SET: &str = "Kubernetes refuses the StatefulSet. On an update the operator may have deleted the old one by then, which leaves the Pods without a controller.";
const OPERATOR_VARIABLES: [&str; 17] = [
    "SCOPE",
    "PGROOT",
    "PGVERSION",
    "POD_IP",
    "POD_NAMESPACE",
    "PGUSER_SUPERUSER",
    "PGPASSWORD_SUPERUSER",
    "PGUSER_STANDBY",
    "PGPASSWORD_STANDBY",
    "PAM_OAUTH2",
    "HUMAN_ROLE",
    "SPILO_CONFIGURATION",
    "DCS_ENABLE_KUBERNETES_API",
    "KUBERNETES_SCOPE_LABEL",
    "KUBERNETES_ROLE_LABEL",
    "KUBERNETES_LABELS",
    "KUBERNETES_BOOTSTRAP_LABELS",
];
const SIDECAR_VARIABLES: [&str; 4] = ["POD_NAME", "POD_NAMESPACE", "POSTGRES_USER", "POSTGRES_PASSWORD"];
/// Fields of a container that the operator's own type for a sidecar lacks.
const DROPPED_FROM_SIDECARS: [&str; 10] = [
    "args",
    "envFrom",
    "imagePullPolicy",
    "lifecycle",
    "livenessProbe",
    "readinessProbe",
    "securityContext",
    "startupProbe",
    "volumeMounts",
    "workingDir",
];

pub const RULES: &[Rule] = &[
    Rule {
        id: "container-without-image",
        why: BAD_STATEFUL_SET,
        remedy: "name an image",
        examples: &[example("spec.sidecars[0].image", "sidecars: [{name: exporter}]", "sidecars: [{image: exporter}]")],
        check: |subject, report| {
            for image in containers(subject).map(|container| container.get_ignoring_case("image")) {
                if !image.is_set() || image.text() == Some("") {
                    report.at(image, "the container has no image").same_while("");
                }
            }
        },
        ..RULE
    },
    Rule {
        id: "container-name-invalid",
        why: BAD_STATEFUL_SET,
        remedy: "give it a name of its own, of at most 63 lower-case letters, digits and hyphens",
        examples: &[
            example(
                "spec.sidecars[0].name",
                "sidecars: [{name: pg_exporter, image: a}]",
                "sidecars: [{name: pg-exporter, image: a}]",
            ),
            example(
                "spec.initContainers[0].name",
                "sidecars: [{name: a, image: a}], initContainers: [{name: a, image: a}]",
                "sidecars: [{name: a, image: a}], initContainers: [{name: b, image: a}]",
            ),
        ],
        check: |subject, report| {
            let mut taken = HashSet::from_iter(["postgres"]);
            let named_sidecars = sidecars(subject)
                .map(|sidecar| sidecar.get_ignoring_case("name"))
                .filter(|name| name.filled().is_some());
            for node in named_sidecars
                .chain(subject.spec.get("initContainers").items().map(|container| container.get_ignoring_case("name")))
            {
                let Some(name) = node.text().or((!node.is_set()).then_some("")) else { continue };
                if !is_dns_label(name) {
                    report.at(node, format!("{} cannot be the name of a container", Quoted(name)));
                } else if !taken.insert(name) {
                    report.at(node, format!("the Pod has another container named {}", Quoted(name)));
                }
            }
        },
        ..RULE
    },
    Rule {
        id: "sidecar-repeated",
        severity: Warn,
        why: "The operator keeps the first sidecar of a name, and drops the others.",
        remedy: "rename it",
        examples: &[example(
            "spec.sidecars[1].name",
            "sidecars: [{name: a, image: a}, {name: a, image: b}]",
            "sidecars: [{name: a, image: a}, {name: b, image: b}]",
        )],
        check: |subject, report| {
            let mut seen = HashSet::default();
            for name in subject
                .spec
                .get("sidecars")
                .items()
                .map(|sidecar| sidecar.get("name"))
                .filter(|name| name.filled().is_some_and(|name| !seen.insert(name)))
            {
                report.at(name, "an earlier sidecar has this name, so this one is dropped");
            }
        },
        ..RULE
    },
    Rule {
        id: "sidecar-field-dropped",
        severity: Warn,
        why: "The CRD takes any field of a container here, but the operator reads only name, image, command, env, ports and resources.",
        remedy: "remove it, or declare the sidecar in the operator's configuration, which takes a whole container",
        examples: &[example(
            "spec.sidecars[0].args",
            "sidecars: [{image: a, args: [--verbose]}]",
            "sidecars: [{image: a, command: [exporter, --verbose]}]",
        )],
        check: |subject, report| {
            let fields = sidecars(subject).flat_map(|sidecar| sidecar.fields());
            for (key, node) in fields.filter(|(key, node)| {
                DROPPED_FROM_SIDECARS.contains(key) && (node.has_children() || node.filled().is_some())
            }) {
                let draft = report.at(node, "the operator drops this field of a sidecar").in_key();
                match key {
                    "args" => draft.remedy("put the program and its arguments in command"),
                    "volumeMounts" => draft.remedy("use spec.additionalVolumes, with targetContainers"),
                    _ => draft,
                };
            }
        },
        ..RULE
    },
    Rule {
        id: "container-port-invalid",
        why: BAD_STATEFUL_SET,
        remedy: "correct it",
        examples: &[
            example(
                "spec.sidecars[0].ports[0].name",
                "sidecars: [{image: a, ports: [{containerPort: 9187, name: postgres-exporter}]}]",
                "sidecars: [{image: a, ports: [{containerPort: 9187, name: exporter}]}]",
            ),
            example(
                "spec.sidecars[0].ports[0].containerPort",
                "sidecars: [{image: a, ports: [{containerPort: 65536}]}]",
                "sidecars: [{image: a, ports: [{containerPort: 65535}]}]",
            ),
            example(
                "spec.sidecars[0].ports[0].protocol",
                "sidecars: [{image: a, ports: [{containerPort: 1, protocol: tcp}]}]",
                "sidecars: [{image: a, ports: [{containerPort: 1, protocol: TCP}]}]",
            ),
        ],
        check: |subject, report| {
            for port in containers(subject).flat_map(|container| container.get("ports").items()).filter(Node::is_map) {
                let (number, name, protocol) =
                    (port.get_ignoring_case("containerPort"), port.get("name"), port.get("protocol"));
                if !number.is_set() || number.integer().is_some_and(|number| !(1..=65535).contains(&number)) {
                    report.at(number, "a port needs a number").remedy("write one from 1 to 65535");
                }
                if let Some(text) = name.filled().filter(|text| !is_port_name(text)) {
                    report
                        .at(name, format!("{} cannot be the name of a port", Quoted(text)))
                        .remedy("use at most 15 lower-case letters, digits and hyphens");
                }
                if let Some(text) = protocol.filled().filter(|text| !matches!(*text, "TCP" | "UDP" | "SCTP")) {
                    report.at(protocol, format!("{} is not a protocol", Quoted(text))).remedy("write TCP, UDP or SCTP");
                }
            }
        },
        ..RULE
    },
    Rule {
        id: "env-value-and-source",
        runners: POSTGRESQL,
        why: BAD_STATEFUL_SET,
        remedy: "remove one of the two",
        examples: &[example(
            "spec.env[0].valueFrom",
            "env: [{name: A, value: a, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]",
            "env: [{name: A, value: '', valueFrom: {fieldRef: {fieldPath: metadata.name}}}]",
        )],
        check: |subject, report| {
            let has_both =
                |variable: &Node<'_>| variable.get("valueFrom").is_set() && variable.get("value").filled().is_some();
            let of_postgres = (subject.spec, &OPERATOR_VARIABLES[..]);
            let kept = [of_postgres]
                .into_iter()
                .chain(sidecars(subject).map(|sidecar| (sidecar, &SIDECAR_VARIABLES[..])))
                .filter(|(holder, _)| holder.get("env").items().any(|variable| has_both(&variable)))
                .flat_map(|(holder, theirs)| variables(holder, theirs))
                .filter_map(|(variable, dropped)| dropped.is_none().then_some(variable));
            let of_init = subject.spec.get("initContainers").items().flat_map(|container| container.get("env").items());
            for variable in kept.chain(of_init).filter(has_both) {
                report.at(variable.get("valueFrom"), "a variable cannot have both value and valueFrom");
            }
        },
        ..RULE
    },
    Rule {
        id: "env-overridden",
        severity: Warn,
        why: "The operator drops a variable that it sets itself, or that is repeated, whatever its case.",
        remedy: "remove it, and use the manifest's own field for the setting",
        examples: &[example(
            "spec.env[0].name",
            "env: [{name: SPILO_CONFIGURATION, value: '{}'}]",
            "env: [{name: ALLOW_NOSSL, value: 'true'}]",
        )],
        check: |subject, report| {
            for (variable, why) in variables(subject.spec, &OPERATOR_VARIABLES)
                .filter_map(|(variable, dropped)| Some((variable, dropped?)))
            {
                report.at(variable.get("name"), format!("{why}, so this entry is dropped"));
            }
        },
        ..RULE
    },
    Rule {
        id: "toleration-invalid",
        runners: POSTGRESQL,
        why: BAD_STATEFUL_SET,
        remedy: "remove the value, or use the operator Equal",
        examples: &[example(
            "spec.tolerations[0].value",
            "tolerations: [{key: a, operator: Exists, value: b}]",
            "tolerations: [{key: a, operator: Exists, value: ''}]",
        )],
        check: |subject, report| {
            for toleration in subject.spec.get("tolerations").items() {
                if toleration.get("operator").text() == Some("Exists") && toleration.get("value").filled().is_some() {
                    report.at(toleration.get("value"), "a toleration with the operator Exists takes no value");
                }
            }
        },
        ..RULE
    },
    Rule {
        id: "probe-without-handler",
        why: BAD_STATEFUL_SET,
        remedy: "give it one of exec, httpGet, tcpSocket and grpc",
        examples: &[example(
            "spec.livenessProbe",
            "livenessProbe: {periodSeconds: 5}",
            "livenessProbe: {httpGet: {path: /liveness, port: 8008}}",
        )],
        check: |subject, report| {
            let probe = subject.spec.get("livenessProbe");
            if probe.is_map()
                && ["exec", "httpGet", "tcpSocket", "grpc"].iter().filter(|handler| probe.get(handler).is_set()).count()
                    != 1
            {
                report.at(probe, "a probe needs exactly one way to ask").only_warn_if(!probe.has_children());
            }
        },
        ..RULE
    },
    Rule {
        id: "spread-without-selector",
        severity: Warn,
        why: "The operator means to fill in the selector and does not, so the constraint counts no Pod and spreads nothing.",
        remedy: "add a labelSelector that matches cluster-name",
        examples: &[example(
            "spec.topologySpreadConstraints[0].labelSelector",
            "topologySpreadConstraints: [{maxSkew: 1}]",
            "topologySpreadConstraints: [{maxSkew: 1, labelSelector: {matchLabels: {cluster-name: shop-db}}}]",
        )],
        check: |subject, report| {
            for selector in subject
                .spec
                .get("topologySpreadConstraints")
                .items()
                .map(|constraint| constraint.get("labelSelector"))
                .filter(|selector| !selector.is_set())
            {
                report.at(selector, "without a selector this constraint has no effect");
            }
        },
        ..RULE
    },
    Rule {
        id: "shm-volume-stays-on",
        severity: Warn,
        why: "The manifest can turn the shared memory volume on, but not off while the operator's enable_shm_volume is on.",
        remedy: "remove it, or turn off the operator's enable_shm_volume",
        examples: &[example("spec.enableShmVolume", "enableShmVolume: false", "enableShmVolume: true")],
        check: |subject, report| {
            let flag = subject.spec.get("enableShmVolume");
            if flag.is_set() && !flag.is_true() && subject.settings.enable_shm_volume {
                report.at(flag, "false has no effect here, and the volume is mounted");
            }
        },
        ..RULE
    },
];

/// Those that the operator keeps: the first of each name.
pub fn sidecars<'a>(subject: &Subject<'a>) -> impl Iterator<Item = Node<'a>> + use<'a> {
    let mut seen = HashSet::default();
    subject.spec.get("sidecars").items().filter(move |sidecar| {
        sidecar.is_map() && sidecar.get_ignoring_case("name").filled().is_none_or(|name| seen.insert(name))
    })
}

fn containers<'a>(subject: &Subject<'a>) -> impl Iterator<Item = Node<'a>> + use<'a> {
    sidecars(subject).chain(subject.spec.get("initContainers").items().filter(Node::is_map))
}

/// Each entry of the `env` of `holder`, and why the operator drops it, if it does.
fn variables<'a>(
    holder: Node<'a>,
    theirs: &'static [&str],
) -> impl Iterator<Item = (Node<'a>, Option<&'static str>)> + use<'a> {
    let mut seen = HashSet::with_capacity(holder.get("env").items().count());
    let upper_case = |name: &'a str| -> Cow<'a, str> {
        if name.bytes().any(|byte| byte.is_ascii_lowercase()) { name.to_ascii_uppercase().into() } else { name.into() }
    };
    holder.get("env").items().map(move |variable| {
        let dropped = variable.get("name").text().and_then(|name| {
            let is_theirs = theirs.iter().any(|theirs| theirs.eq_ignore_ascii_case(name));
            is_theirs
                .then_some("the operator sets this variable itself")
                .or_else(|| (!seen.insert(upper_case(name))).then_some("an earlier entry has this name"))
        });
        (variable, dropped)
    })
}
