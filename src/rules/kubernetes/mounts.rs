//! Rules about the volumes of a Pod and their mounts.

use super::containers::name_of;
use super::forms::Form::{self, Any, Each, Map, OneOf};
use super::forms::{INNER_PATH, PODS_ARE_REFUSED, each_container, may, needs};
use crate::render::{Field, repeats};
use crate::rules::engine::prelude::*;
use crate::syntax::names::is_dns_label;

const SUB_PATHS: Form = Each(&Map(&[
    may("subPath", INNER_PATH),
    may("subPathExpr", INNER_PATH),
]));
const MOUNTS: Form = Each(&Map(&[
    needs("name", Any),
    needs("mountPath", Any),
    may(
        "mountPropagation",
        OneOf(&["None", "HostToContainer", "Bidirectional"]),
    ),
]));
/// Release 1.30 drops this field unread.
const RECURSION: Form = OneOf(&["Disabled", "IfPossible", "Enabled"]);

rules!(
    #[why(PODS_ARE_REFUSED)]
    #[deny(Operator)]
    #[remedy("give it a name of its own, of at most 63 lower-case letters, digits and hyphens")]
    #[examples(
        example(
            "spec.additionalVolumes[0].name",
            "additionalVolumes: [{name: my_files, mountPath: /a}]",
            "additionalVolumes: [{name: my-files, mountPath: /a}]",
        ),
        example(
            "spec.additionalVolumes[0].name",
            "additionalVolumes: [{name: dshm, mountPath: /a}]",
            "additionalVolumes: [{name: pgdata, mountPath: /a}, {name: pgdata, mountPath: /b}]",
        )
    )]
    fn volume_name_invalid<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for (name, fault) in bad_names(subject).filter(|it| !is_of_tls(subject, it.0)) {
            report.on(name, fault);
        }
    }

    /// The operator uses the Secret's name as the name of a volume, where fewer names are allowed.
    /// Kubernetes refuses the StatefulSet.
    #[deny(Operator)]
    #[remedy(
        "use a Secret whose name has no dot, and leave out caSecretName if the CA is in the same \
         Secret"
    )]
    #[examples(
        example(
            "spec.tls.secretName",
            "tls: {secretName: db.example.com-tls}",
            "tls: {secretName: db-tls}",
        ),
        example(
            "spec.tls.caSecretName",
            "tls: {secretName: db-tls, caSecretName: db-tls, caFile: ca.crt}",
            "tls: {secretName: db-tls, caFile: ca.crt}",
        )
    )]
    fn tls_secret_unmountable<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for (name, fault) in bad_names(subject).filter(|it| is_of_tls(subject, it.0)) {
            report.on(name, fault);
        }
    }

    #[why(PODS_ARE_REFUSED)]
    #[deny(Operator, Crunchy)]
    #[remedy("mount it at another path")]
    #[examples(
        example(
            "spec.additionalVolumes[0].mountPath",
            "additionalVolumes: [{name: a, mountPath: /dev/shm}]",
            "additionalVolumes: [{name: a, mountPath: /home/postgres/pgdata/a}]",
        ),
        example(
            "spec.additionalVolumes[1].mountPath",
            "additionalVolumes: [{name: a, mountPath: /a}, {name: b, mountPath: /a, \
             targetContainers: [all]}]",
            "sidecars: [{name: s, image: s}], additionalVolumes: [{name: a, mountPath: /a}, {name: \
             a, mountPath: /a, targetContainers: [s]}]",
        )
    )]
    fn mount_path_taken<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let taken = |path: Field<'_, 'a>, report: &mut Reporter<'a>| {
            let quoted = Quoted(path.text().unwrap_or_default());
            report.on(path, format!("another volume is mounted at {quoted}"));
        };
        each_container(subject, report, |container, report| {
            let mounts = container.get("volumeMounts").items();
            for pair in repeats(mounts, |it| it.get("mountPath").non_empty()) {
                match pair.0.origin.node().zip(pair.1.origin.node()) {
                    Some((entry, same)) if entry.is_at(same) => {
                        let cause = "one container is named twice";
                        report
                            .on(entry.get("targetContainers").into(), cause)
                            .remedy("name each once, or all alone");
                    }
                    _ => taken(Field::culprit(pair).get("mountPath"), report),
                }
            }
        });
        // Zalando's operator makes no volume of an entry whose path another one has.
        for pods in subject.pod_sets().filter(|_| subject.mode == Operator) {
            let mounts = pods.mounts_without_volume(pods.main_containers());
            for mount in mounts.filter(|it| it.origin.node().is_some()) {
                taken(mount.get("mountPath"), report);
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
    fn init_container_mount_unknown<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let pods = subject.render().instances();
        // A sidecar of the operator's settings spells out its mounts too.
        let of_settings = pods
            .mounts_without_volume(pods.main_containers())
            .filter(|it| it.origin.node().is_none());
        for mount in pods
            .mounts_without_volume(pods.init_containers())
            .chain(of_settings)
        {
            let name = mount.get("name");
            let quoted = Quoted(name.text().unwrap_or_default());
            report.on(name, format!("the Pod has no volume {quoted}"));
        }
    }

    /// Kubernetes refuses a mount that leaves its volume, and with it the Pods.
    #[deny(Operator, Crunchy)]
    #[remedy("write a relative path without '..'")]
    #[examples(example(
        "spec.volume.subPath",
        "volume: {subPath: /data}",
        "volume: {subPath: data/..x}",
    ))]
    fn volume_subpath_invalid<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        each_container(subject, report, |it, report| {
            SUB_PATHS.check(it.get("volumeMounts"), report)
        });
    }

    #[why(PODS_ARE_REFUSED)]
    #[deny(Operator, Crunchy)]
    #[remedy("remove it")]
    #[examples(example(
        "spec.additionalVolumes[0].mountPath",
        "additionalVolumes: [{name: a, mountPath: ''}]",
        "additionalVolumes: [{name: a, mountPath: /a}]",
    ))]
    fn mount_invalid<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        each_container(subject, report, |container, report| {
            MOUNTS.check(container.get("volumeMounts"), report);
            let is_privileged = container.at(&["securityContext", "privileged"]).is_true();
            for mount in container.get("volumeMounts").items() {
                let (expression, spread) =
                    (mount.get("subPathExpr"), mount.get("mountPropagation"));
                if expression.is_given() && mount.get("subPath").is_given() {
                    report.on(
                        expression,
                        "a mount cannot have both subPath and subPathExpr",
                    );
                }
                let recursion = mount.get("recursiveReadOnly");
                report.in_doubt_if(true, |report| RECURSION.check(recursion, report));
                if matches!(recursion.text(), Some("Enabled" | "IfPossible"))
                    && !mount.get("readOnly").is_true()
                {
                    report
                        .on(recursion, "this goes only with readOnly: true")
                        .only_warn_if(true);
                }
                if spread.text() == Some("Bidirectional") && !is_privileged {
                    report.on(spread, "only a privileged container may have this");
                }
            }
        });
    }
);

fn bad_names<'s, 'a>(subject: &'s Subject<'a>) -> impl Iterator<Item = (Field<'s, 'a>, String)> {
    let fault = |name: Field<'s, 'a>, what| {
        (
            name,
            format!("{} {what}", Quoted(name.text().unwrap_or_default())),
        )
    };
    subject.pod_sets().flat_map(move |pods| {
        // Those that are named after the cluster are left to the rules about its name.
        let malformed = pods
            .own_volumes()
            .filter(|it| name_of(*it).is_some_and(|it| !is_dns_label(it)))
            .filter(|it| {
                !it.get("name")
                    .origin
                    .node()
                    .is_some_and(|it| subject.metadata.holds(it))
            });
        let repeated = repeats(
            pods.own_volumes().map(|it| it.get("name")),
            Field::non_empty,
        );
        let malformed =
            malformed.map(move |it| fault(it.get("name"), "cannot be the name of a volume"));
        malformed.chain(repeated.map(move |pair| {
            fault(
                Field::culprit(pair),
                "is the name of another volume of the Pod",
            )
        }))
    })
}

fn is_of_tls(subject: &Subject<'_>, name: Field<'_, '_>) -> bool {
    name.written()
        .is_some_and(|node| subject.spec.get("tls").holds(node))
}
