//! Rules about the parts of a manifest that reach no Pod.

use crate::render::zalando::Why;
use crate::rules::engine::prelude::*;

/// For some fields of a sidecar, how to get the same.
const OTHER_WAYS: [(&str, &str); 4] = [
    (
        ".args",
        "put the image's program and these arguments in command, which replaces its entrypoint",
    ),
    (".envFrom", "give each key an entry in env, with valueFrom"),
    (
        ".securityContext",
        "set spiloRunAsUser and spiloRunAsGroup, which hold for the whole Pod; for more, declare \
         the sidecar in the operator's configuration instead",
    ),
    (
        ".volumeMounts",
        "name this sidecar in the targetContainers of an entry in spec.additionalVolumes; the \
         data volume is mounted already",
    ),
];

rules!(
    /// The operator drops a variable that it sets itself, or that is repeated, whatever its case.
    #[warn(Operator)]
    #[remedy("remove it, and use the manifest's own field for the setting")]
    #[examples(example(
        "spec.env[0].name",
        "env: [{name: SPILO_CONFIGURATION, value: '{}'}]",
        "env: [{name: ALLOW_NOSSL, value: 'true'}]",
    ))]
    fn env_overridden<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for variable in dropped(subject, Why::RepeatedVariable) {
            report
                .at(variable.get("name"), as_cause(Why::RepeatedVariable))
                .remedy("remove one of the two");
        }
        // Manifests often repeat what every sidecar gets, with the same meaning.
        for variable in
            dropped(subject, Why::OperatorsVariable).filter(|it| subject.spec.get("env").holds(*it))
        {
            report.at(variable.get("name"), as_cause(Why::OperatorsVariable));
        }
    }

    /// The operator keeps the first sidecar of a name, and drops the others.
    #[warn(Operator)]
    #[remedy("rename it")]
    #[examples(example(
        "spec.sidecars[1].name",
        "sidecars: [{name: a, image: a}, {name: a, image: 'https://b'}]",
        "sidecars: [{name: a, image: a}, {name: b, image: b}]",
    ))]
    fn sidecar_repeated<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for sidecar in dropped(subject, Why::RepeatedSidecar) {
            report.at(sidecar.get("name"), as_cause(Why::RepeatedSidecar));
        }
    }

    /// The operator reads only name, image, command, env, ports and resources of a sidecar, and
    /// command only from release 1.14 on. Older CRDs take any other field, and that of 2.0 has it
    /// refused or dropped.
    #[warn(Operator)]
    #[remedy(
        "remove it; or delete this entry, and declare the sidecar in the operator's configuration, \
         which takes a whole container and adds it to every cluster"
    )]
    #[examples(example(
        "spec.sidecars[0].args",
        "sidecars: [{image: a, args: [--verbose]}]",
        "sidecars: [{image: a, command: [exporter, --verbose]}]",
    ))]
    fn sidecar_field_dropped<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let asks_for_something = |it: &Node<'_>| it.has_children() || it.non_empty().is_some();
        for field in dropped(subject, Why::SidecarField).filter(asks_for_something) {
            let draft = report
                .at(field, "the operator drops this field of a sidecar")
                .in_key();
            let path = field.path();
            if let Some((_, remedy)) = OTHER_WAYS.iter().find(|(key, _)| path.ends_with(key)) {
                draft.remedy(*remedy);
            }
        }
    }

    /// The operator skips a volume whose path is taken, the certificate's own at /tls included, and
    /// mounts nothing in a container that does not exist.
    #[warn(Operator)]
    #[remedy("mount it at another path")]
    #[examples(
        example(
            "spec.additionalVolumes[0].mountPath",
            "additionalVolumes: [{name: a, mountPath: /home/postgres/pgdata}]",
            "additionalVolumes: [{name: a, mountPath: /a}]",
        ),
        example(
            "spec.additionalVolumes[0].targetContainers[0]",
            "additionalVolumes: [{name: a, mountPath: /a, targetContainers: [postgress]}]",
            "additionalVolumes: [{name: a, mountPath: /a, targetContainers: [postgres]}]",
        ),
        example(
            "spec.tls.secretName",
            "tls: {secretName: db-tls}, additionalVolumes: [{name: a, mountPath: /tls}]",
            "tls: {secretName: db-tls}, additionalVolumes: [{name: a, mountPath: /tls, \
             volumeSource: {secret: {secretName: db-tls}}}]",
        )
    )]
    fn additional_volume_not_mounted<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let is_mounted = |secret| {
            let mut volumes = subject.render().instances().volumes();
            volumes.any(|it| it.at(&["secret", "secretName"]).text() == Some(secret))
        };
        for node in dropped(subject, Why::PathTaken) {
            match node.text() {
                None => report.at(
                    node.get("mountPath"),
                    "this path is taken, so the volume is not mounted",
                ),
                Some(secret) if is_mounted(secret) => continue,
                Some(_) => report
                    .at(
                        node,
                        "an additional volume takes its path, so this Secret is not mounted",
                    )
                    .remedy("mount that volume at another path"),
            };
        }
        for target in dropped(subject, Why::NoSuchContainer) {
            let name = Quoted(target.text().unwrap_or_default());
            let cause = format!(
                "{name} is neither postgres nor a sidecar, so the operator mounts \
                 nothing there"
            );
            report
                .at(target, cause)
                .remedy("name postgres, all or a sidecar");
        }
    }
);

fn dropped<'a>(subject: &Subject<'a>, why: Why) -> impl Iterator<Item = Node<'a>> {
    let all = subject.render().dropped().iter();
    all.filter(move |it| it.why == why).map(|it| it.node)
}

fn as_cause(why: Why) -> String {
    format!("{}, so this entry is dropped", why.explanation())
}
