//! Rules about sidecars and init containers, which the operator copies unchecked.

use foldhash::HashSet;

use crate::rules::engine::prelude::*;
use crate::rules::kubernetes::pods::{STATEFUL_SET_IS_REFUSED, sidecars};
use crate::syntax::names::{is_dns_label, is_port_name};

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

rules!(
    #[why(STATEFUL_SET_IS_REFUSED)]
    #[deny(Operator)]
    #[remedy("name an image")]
    #[examples(example(
        "spec.sidecars[0].image",
        "sidecars: [{name: exporter}]",
        "sidecars: [{image: exporter}]",
    ))]
    fn container_without_image<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
        for image in containers(subject).map(|container| container.get_ignoring_case("image")) {
            if !image.is_set() || image.text() == Some("") {
                report
                    .at(image, "the container has no image")
                    .same_while("");
            }
        }
    }

    #[why(STATEFUL_SET_IS_REFUSED)]
    #[deny(Operator)]
    #[remedy("give it a name of its own, of at most 63 lower-case letters, digits and hyphens")]
    #[examples(
        example(
            "spec.sidecars[0].name",
            "sidecars: [{name: pg_exporter, image: a}]",
            "sidecars: [{name: pg-exporter, image: a}]",
        ),
        example(
            "spec.initContainers[0].name",
            "sidecars: [{name: a, image: a}], initContainers: [{name: a, image: a}]",
            "sidecars: [{name: a, image: a}], initContainers: [{name: b, image: a}]",
        )
    )]
    fn container_name_invalid<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
        let mut taken = HashSet::from_iter(["postgres"]);
        let named_sidecars = sidecars(subject)
            .map(|sidecar| sidecar.get_ignoring_case("name"))
            .filter(|name| name.filled().is_some());
        for node in named_sidecars.chain(
            subject
                .spec
                .get("initContainers")
                .items()
                .map(|container| container.get_ignoring_case("name")),
        ) {
            let Some(name) = node.text().or((!node.is_set()).then_some("")) else {
                continue;
            };
            if !is_dns_label(name) {
                report.at(
                    node,
                    format!("{} cannot be the name of a container", Quoted(name)),
                );
            } else if !taken.insert(name) {
                report.at(
                    node,
                    format!("the Pod has another container named {}", Quoted(name)),
                );
            }
        }
    }

    /// The operator keeps the first sidecar of a name, and drops the others.
    #[warn(Operator)]
    #[remedy("rename it")]
    #[examples(example(
        "spec.sidecars[1].name",
        "sidecars: [{name: a, image: a}, {name: a, image: b}]",
        "sidecars: [{name: a, image: a}, {name: b, image: b}]",
    ))]
    fn sidecar_repeated<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
        let mut seen = HashSet::default();
        for name in subject
            .spec
            .get("sidecars")
            .items()
            .map(|sidecar| sidecar.get("name"))
            .filter(|name| name.filled().is_some_and(|name| !seen.insert(name)))
        {
            report.at(
                name,
                "an earlier sidecar has this name, so this one is dropped",
            );
        }
    }

    /// The operator reads only name, image, command, env, ports and resources of a sidecar, and
    /// command only from release 1.14 on. Older CRDs take any other field, and that of 2.0 has it
    /// refused or dropped.
    #[warn(Operator)]
    #[remedy(
        "remove it; or delete this entry, and declare the sidecar in the operator's \
             configuration, which takes a whole container and adds it to every cluster"
    )]
    #[examples(example(
        "spec.sidecars[0].args",
        "sidecars: [{image: a, args: [--verbose]}]",
        "sidecars: [{image: a, command: [exporter, --verbose]}]",
    ))]
    fn sidecar_field_dropped<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
        let fields = sidecars(subject).flat_map(|sidecar| sidecar.fields());
        for (key, node) in fields.filter(|(key, node)| {
            DROPPED_FROM_SIDECARS.contains(key) && (node.has_children() || node.filled().is_some())
        }) {
            let draft = report
                .at(node, "the operator drops this field of a sidecar")
                .in_key();
            match key {
                "args" => draft.remedy(
                    "put the image's program and these arguments in command, which replaces its \
                     entrypoint",
                ),
                "envFrom" => draft.remedy("give each key an entry in env, with valueFrom"),
                "securityContext" => draft.remedy(
                    "set spiloRunAsUser and spiloRunAsGroup, which hold for the whole Pod; for \
                     more, declare the sidecar in the operator's configuration instead",
                ),
                "volumeMounts" => draft.remedy(
                    "name this sidecar in the targetContainers of an entry in \
                     spec.additionalVolumes; the data volume is mounted already",
                ),
                _ => draft,
            };
        }
    }

    #[why(STATEFUL_SET_IS_REFUSED)]
    #[deny(Operator)]
    #[remedy("correct it")]
    #[examples(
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
        )
    )]
    fn container_port_invalid<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
        for port in containers(subject)
            .flat_map(|container| container.get("ports").items())
            .filter(Node::is_map)
        {
            let (number, name, protocol) = (
                port.get_ignoring_case("containerPort"),
                port.get("name"),
                port.get("protocol"),
            );
            if !number.is_set()
                || number
                    .integer()
                    .is_some_and(|number| !(1..=65535).contains(&number))
            {
                report
                    .at(number, "a port needs a number")
                    .remedy("write one from 1 to 65535");
            }
            if let Some(text) = name.filled().filter(|text| !is_port_name(text)) {
                report
                    .at(
                        name,
                        format!("{} cannot be the name of a port", Quoted(text)),
                    )
                    .remedy("use at most 15 lower-case letters, digits and hyphens");
            }
            if let Some(text) = protocol
                .filled()
                .filter(|text| !matches!(*text, "TCP" | "UDP" | "SCTP"))
            {
                report
                    .at(protocol, format!("{} is not a protocol", Quoted(text)))
                    .remedy("write TCP, UDP or SCTP");
            }
        }
    }

    /// Kubernetes refuses a Pod that mounts a volume which it does not have, unless an admission
    /// controller adds it.
    #[warn(Operator)]
    #[remedy("name pgdata, or an entry of spec.additionalVolumes")]
    #[examples(example(
        "spec.initContainers[0].volumeMounts[0].name",
        "initContainers: [{name: a, image: a, volumeMounts: [{name: data, mountPath: /a}]}]",
        "initContainers: [{name: a, image: a, volumeMounts: [{name: pgdata, mountPath: /a}]}]",
    ))]
    fn init_container_mount_unknown<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
        let mounts = subject
            .spec
            .get("initContainers")
            .items()
            .flat_map(|it| it.get("volumeMounts").items());
        for node in mounts.map(|mount| mount.get("name")).take(100) {
            let named = ["secretName", "caSecretName"].map(|key| subject.spec.get("tls").get(key));
            let mut declared = subject
                .spec
                .get("additionalVolumes")
                .items()
                .map(|it| it.get("name"))
                .chain(named);
            let is_own = |name: &str| {
                [
                    "pgdata",
                    "dshm",
                    "postgresql-run",
                    &subject.settings.additional_secret_mount,
                ]
                .contains(&name)
            };
            if let Some(name) = node
                .filled()
                .filter(|name| !is_own(name) && !declared.any(|it| it.text() == Some(name)))
            {
                report.at(node, format!("the Pod has no volume {}", Quoted(name)));
            }
        }
    }

    /// The containers of a Pod share its network. Spilo listens on 5432, 8008 and 8080, and the
    /// second program to bind a port fails.
    #[warn(Operator)]
    #[remedy("have the sidecar listen on another port")]
    #[examples(example(
        "spec.sidecars[0].ports[0].containerPort",
        "sidecars: [{image: a, ports: [{containerPort: 8080}]}]",
        "sidecars: [{image: a, ports: [{containerPort: 9187}]}]",
    ))]
    fn sidecar_port_taken<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
        for port in subject
            .spec
            .get("sidecars")
            .items()
            .flat_map(|it| it.get("ports").items())
        {
            let node = port.get("containerPort");
            // A sidecar often declares a port of Spilo's only to give it a name, for a PodMonitor.
            let is_an_alias = port.get("name").text().is_some_and(|name| {
                ["patroni", "postgres", "pg", "bg"]
                    .iter()
                    .any(|it| name.starts_with(it))
            });
            if let Some(number @ (5432 | 8080)) = node.integer().filter(|_| !is_an_alias) {
                report.at(node, format!("the container postgres listens on {number}"));
            }
        }
    }
);

fn containers<'a>(subject: &Subject<'a>) -> impl Iterator<Item = Node<'a>> + use<'a> {
    sidecars(subject).chain(
        subject
            .spec
            .get("initContainers")
            .items()
            .filter(Node::is_map),
    )
}
