//! The rule about the Pod Security level that a namespace enforces.

use crate::render::Field;
use crate::rules::engine::prelude::*;

const LEVEL_LABEL: &str = "pod-security.kubernetes.io/enforce";
/// The capabilities that the level `baseline` lets a container add.
const BASELINE_CAPABILITIES: [&str; 13] = [
    "AUDIT_WRITE",
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "MKNOD",
    "NET_BIND_SERVICE",
    "SETFCAP",
    "SETGID",
    "SETPCAP",
    "SETUID",
    "SYS_CHROOT",
];

/// For the examples.
const RESTRICTED: &str = "{kind: Namespace, metadata: {name: shop, labels: \
    {pod-security.kubernetes.io/enforce: restricted}}}";
const BASELINE: &str = "{kind: Namespace, metadata: {name: shop, labels: \
    {pod-security.kubernetes.io/enforce: baseline}}}";

rules!(
    /// Kubernetes makes the StatefulSet and refuses its Pods. Zalando's operator sets no seccomp
    /// profile and drops no capabilities, so its Pods never meet the level restricted, unless
    /// another webhook adds that. The Pods of managed mode and Crunchy's own containers do.
    #[warn(Operator, Crunchy)]
    #[on(Surroundings)]
    #[remedy("remove it, or use a namespace with a lower level")]
    #[examples(
        example(
            "spec",
            "",
            "metadata: {annotations: {acid.zalan.do/controller: pgwarden}}",
        )
        .among(RESTRICTED),
        example(
            "spec.additionalVolumes[0].volumeSource.hostPath",
            "additionalVolumes: [{name: a, mountPath: /a, volumeSource: {hostPath: {path: /a}}}]",
            "additionalVolumes: [{name: a, mountPath: /a, volumeSource: {emptyDir: {}}}]",
        )
        .among(BASELINE),
        example(
            "spec.initContainers[0].securityContext.privileged",
            "initContainers: [{name: a, image: a, securityContext: {privileged: true}}]",
            "initContainers: [{name: a, image: a, securityContext: {runAsUser: 0}}]",
        )
        .among(BASELINE),
        example("spec", "", "numberOfInstances: 0")
            .among(BASELINE)
            .under("additional_pod_capabilities: [SYS_NICE]"),
        example(
            "spec.instances[0].containers[0].securityContext",
            "instances: [{containers: [{name: a}]}]",
            "instances: [{containers: [{name: a, securityContext: {runAsNonRoot: true, \
             allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, seccompProfile: {type: \
             RuntimeDefault}}}]}]",
        )
        .among(RESTRICTED)
        .crunchy(),
    )]
    fn pod_security_violated<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let level = subject
            .own_namespace()
            .and_then(|namespace| namespace.label(LEVEL_LABEL));
        let Some(level @ ("baseline" | "restricted")) = level else {
            return;
        };
        let all = subject
            .pod_sets()
            .filter(|pods| pods.count > 0)
            .collect::<Vec<_>>();
        if all.is_empty() {
            return;
        }
        let forbids = |what: &str| {
            format!("the namespace enforces the Pod Security level {level}, which forbids {what}")
        };
        if subject.mode == Operator && level == "restricted" {
            report
                .at(
                    subject.spec,
                    forbids("the Pods that Zalando's operator makes"),
                )
                .remedy("use a namespace at the level baseline, or managed mode");
            return;
        }
        let volumes = all.iter().flat_map(|pods| pods.volumes());
        for source in volumes
            .map(|it| it.get("hostPath"))
            .filter(|it| it.is_set())
        {
            report.on(source, forbids("a hostPath volume"));
        }
        for container in all.iter().flat_map(|pods| pods.containers()) {
            let ports = container
                .get("ports")
                .items()
                .map(|port| port.get("hostPort"));
            for port in ports.filter(|port| port.integer().is_some_and(|number| number != 0)) {
                report.on(port, forbids("a hostPort"));
            }
            let context = container.get("securityContext");
            for (node, what) in above_baseline(context) {
                let draft = report.on(node, forbids(what));
                if node.origin.node().is_none() {
                    draft.remedy("use a namespace at the level privileged, or change that setting");
                }
            }
            if let Some(lacking) = short_of_restricted(context).filter(|_| level == "restricted") {
                report
                    .on(context, forbids(&format!("a container without {lacking}")))
                    .remedy("add that");
            }
        }
    }
);

fn is_baseline(capability: &str) -> bool {
    BASELINE_CAPABILITIES.contains(&capability)
}

fn above_baseline<'r, 'a>(context: Field<'r, 'a>) -> Vec<(Field<'r, 'a>, &'static str)> {
    let (privileged, seccomp) = (
        context.get("privileged"),
        context.at(&["seccompProfile", "type"]),
    );
    let added = context.at(&["capabilities", "add"]).items();
    let added = added.filter(|it| it.text().is_some_and(|name| !is_baseline(name)));
    let mut found: Vec<_> = added.map(|node| (node, "this capability")).collect();
    found.extend(
        privileged
            .is_true()
            .then_some((privileged, "a privileged container")),
    );
    found.extend((seccomp.text() == Some("Unconfined")).then_some((seccomp, "this profile")));
    found
}

fn short_of_restricted(context: Field<'_, '_>) -> Option<String> {
    let escalation = context.get("allowPrivilegeEscalation");
    let mut dropped = context.at(&["capabilities", "drop"]).items();
    let demands = [
        (
            "a user other than root",
            context.get("runAsUser").integer() != Some(0),
        ),
        (
            "NET_BIND_SERVICE as the only added capability",
            context
                .at(&["capabilities", "add"])
                .items()
                .all(|it| it.text() == Some("NET_BIND_SERVICE")),
        ),
        ("runAsNonRoot: true", context.get("runAsNonRoot").is_true()),
        (
            "allowPrivilegeEscalation: false",
            escalation.is_set() && !escalation.is_true(),
        ),
        (
            "capabilities.drop: [ALL]",
            dropped.any(|it| it.text() == Some("ALL")),
        ),
        ("a seccompProfile", context.get("seccompProfile").is_set()),
    ];
    crate::text::listed(
        demands
            .iter()
            .filter(|(_, is_met)| !is_met)
            .map(|(what, _)| what),
    )
}
