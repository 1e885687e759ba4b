//! Rules about `spec.additionalVolumes` and `spec.tls`, which the operator turns into one list of
//! volumes and mounts.

use foldhash::{HashSet, HashSetExt};

use crate::model::spilo::POSTGRES_GROUP;
use crate::rules::engine::pod_volumes::{DATA_PATH, PodVolume};
use crate::rules::engine::prelude::*;
use crate::rules::kubernetes::pods::{STATEFUL_SET_IS_REFUSED, sidecars};
use crate::rules::patroni::versions::stock_image;
use crate::syntax::name_set::NameSet;
use crate::syntax::names::is_dns_label;

const SOURCES: &str = "awsElasticBlockStore azureDisk azureFile cephfs cinder configMap csi \
                       downwardAPI emptyDir ephemeral fc flexVolume flocker gcePersistentDisk \
                       gitRepo glusterfs hostPath image iscsi nfs persistentVolumeClaim \
                       photonPersistentDisk portworxVolume projected quobyte rbd scaleIO secret \
                       storageos vsphereVolume";

rules!(
    #[why(STATEFUL_SET_IS_REFUSED)]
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
            "additionalVolumes: [{name: shm, mountPath: /a}]",
        )
    )]
    fn volume_name_invalid<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
        for (volume, fault) in
            volumes_with_bad_names(subject).filter(|(volume, _)| volume.entry.is_some())
        {
            report.at(volume.name_node, fault);
        }
    }

    /// The operator uses the Secret's name as the name of a volume, where fewer names are allowed.
    /// Kubernetes refuses the StatefulSet.
    #[deny(Operator)]
    #[remedy(
        "use a Secret whose name has no dot, and leave out caSecretName if the CA is in the \
             same Secret"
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
    fn tls_secret_unmountable<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
        for (volume, fault) in
            volumes_with_bad_names(subject).filter(|(volume, _)| volume.entry.is_none())
        {
            report.at(volume.name_node, fault);
        }
    }

    #[why(STATEFUL_SET_IS_REFUSED)]
    #[deny(Operator)]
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
            "sidecars: [{name: s, image: s}], additionalVolumes: [{name: a, mountPath: /a}, \
             {name: a, mountPath: /a, targetContainers: [s]}]",
        )
    )]
    fn mount_path_taken<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
        if !subject.spec.get("additionalVolumes").has_children() {
            return;
        }
        let (volumes, containers) = (subject.pod_volumes(), container_names(subject));
        let existing: NameSet<'_> = volumes
            .iter()
            .filter(|volume| !volume.is_skipped)
            .map(|volume| volume.name)
            .chain(["pgdata", "dshm"])
            .collect();
        // Each path at which something is mounted, and each with the container that has it.
        let mut paths = NameSet::from_iter([DATA_PATH]);
        let mut mounts = HashSet::with_capacity(7);
        mounts.insert((DATA_PATH, "all"));
        if has_shm(subject) {
            paths.insert("/dev/shm");
            mounts.insert(("/dev/shm", "postgres"));
        }
        for (volume, entry) in volumes
            .iter()
            .filter_map(|volume| Some((volume, volume.entry?)))
        {
            let listed = entry.get("targetContainers");
            let default = (!listed.has_children() && !volume.is_skipped).then_some("postgres");
            let mut targets = listed
                .items()
                .filter_map(|target| target.text())
                .filter(|target| *target == "all" || containers.contains(target))
                .chain(default);
            let path = volume.path;
            if targets.any(|target| {
                let is_path_new = paths.insert(path);
                mounts.contains(&(path, "all"))
                    || (target == "all" && !is_path_new)
                    || !mounts.insert((path, target))
                    || !existing.contains(volume.name)
            }) {
                report.at(
                    entry.get("mountPath"),
                    format!("another volume is mounted at {}", Quoted(volume.path)),
                );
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
    fn additional_volume_not_mounted<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
        let listed = subject.spec.get("additionalVolumes");
        if !listed.has_children() {
            return;
        }
        let containers = container_names(subject);
        for volume in subject.pod_volumes() {
            let Some(entry) = volume.entry else {
                let is_the_same = |entry: Node<'_>| {
                    entry.get("mountPath").text() == Some(volume.path)
                        && entry
                            .get("volumeSource")
                            .get("secret")
                            .get("secretName")
                            .text()
                            == Some(volume.name)
                };
                if volume.is_skipped && !listed.items().any(is_the_same) {
                    report
                        .at(
                            volume.name_node,
                            format!(
                                "an additional volume takes {}, so this Secret is not mounted",
                                volume.path
                            ),
                        )
                        .remedy("mount that volume at another path");
                }
                continue;
            };
            if volume.is_skipped && !entry.get("targetContainers").has_children() {
                report.at(
                    entry.get("mountPath"),
                    "this path is taken, so the volume is not mounted",
                );
            }
            for target in entry.get("targetContainers").items() {
                if let Some(name) = target.text().filter(|name| {
                    *name != "all" && !containers.contains(name) && !name.starts_with("sidecar-")
                }) {
                    report
                        .at(
                            target,
                            format!(
                                "the manifest has no sidecar {}, so nothing is mounted there",
                                Quoted(name)
                            ),
                        )
                        .remedy("name postgres, all or a sidecar");
                }
            }
        }
    }

    /// The operator drops a key that it does not know, and Kubernetes makes a volume without a
    /// source an empty folder.
    #[warn(Operator)]
    #[remedy("name a kind of volume, such as configMap, secret or emptyDir")]
    #[examples(example(
        "spec.additionalVolumes[0].volumeSource",
        "additionalVolumes: [{name: a, mountPath: /a, volumeSource: {pvc: {}}}]",
        "additionalVolumes: [{name: a, mountPath: /a, volumeSource: {PersistentVolumeClaim: {}}}]",
    ))]
    fn volume_source_unknown<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
        for source in subject
            .spec
            .get("additionalVolumes")
            .items()
            .map(|volume| volume.get("volumeSource"))
            .filter(Node::has_children)
        {
            if !source.fields().any(|(key, _)| {
                SOURCES
                    .split(' ')
                    .any(|known| known.eq_ignore_ascii_case(key))
            }) {
                let suggestion = source
                    .fields()
                    .next()
                    .and_then(|(key, _)| report.suggest(key, SOURCES.split(' ')));
                report
                    .at(
                        source,
                        "it names no kind of volume that the operator knows, so the folder is \
                         empty",
                    )
                    .or_suggest(suggestion);
            }
        }
    }

    /// The files are mounted for root with mode 0640, so PostgreSQL stops with "could not load
    /// server certificate file: Permission denied". In the stock image it runs in the group 103
    /// alone. OpenShift needs no group.
    #[warn(Operator)]
    #[remedy("set spiloFSGroup to 103, but none on OpenShift")]
    #[examples(
        example(
            "spec.spiloFSGroup",
            "tls: {secretName: db-tls}",
            "tls: {secretName: db-tls}, spiloFSGroup: 103",
        ),
        example(
            "spec.spiloFSGroup",
            "tls: {secretName: db-tls}, spiloFSGroup: 1000",
            "tls: {secretName: db-tls}, spiloFSGroup: 1000, spiloRunAsUser: 101",
        )
    )]
    fn tls_without_fsgroup<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
        let has_tls = |it: &Subject<'_>| it.spec.get("tls").get("secretName").filled().is_some();
        if !has_tls(subject) {
            return;
        }
        let node = subject.spec.get("spiloFSGroup");
        // Started as root, Spilo changes to the user postgres and gives up the Pod's groups.
        let user = subject
            .spec
            .get("spiloRunAsUser")
            .integer()
            .or(subject.settings.spilo_runasuser);
        let keeps_groups = user.is_some_and(|user| user != 0) || stock_image(subject).is_none();
        let cause = match node.integer().or(subject.settings.spilo_fsgroup) {
            None => "without it PostgreSQL is denied the files of spec.tls.secretName".to_owned(),
            Some(group) if group == POSTGRES_GROUP || keeps_groups => return,
            Some(group) => format!(
                "PostgreSQL is not in the group {group}, so it is denied the files of \
                 spec.tls.secretName"
            ),
        };
        let draft = report.at(node, cause);
        if subject.old().is_some_and(|old| !has_tls(old)) {
            draft.remedy(
                "set spiloFSGroup to 103 first, but none on OpenShift, and add tls once the Pods \
                 are replaced",
            );
        }
    }
);

fn has_shm(subject: &Subject<'_>) -> bool {
    let asked = subject.spec.get("enableShmVolume");
    // Whoever turns it off in the manifest may have turned it off in the operator too.
    asked.is_true()
        || (subject.settings.enable_shm_volume && (subject.settings.are_read || !asked.is_set()))
}

fn volumes_with_bad_names<'s, 'a>(
    subject: &'s Subject<'a>,
) -> impl Iterator<Item = (&'s PodVolume<'a>, String)> {
    let (mut taken, has_shm) = (NameSet::default(), has_shm(subject));
    subject
        .pod_volumes()
        .iter()
        .filter(|volume| !volume.is_skipped)
        .filter_map(move |volume| {
            let is_taken = !taken.insert(volume.name) || (has_shm && volume.name == "dshm");
            let what = if !is_dns_label(volume.name) {
                "cannot be the name of a volume"
            } else {
                is_taken.then_some("is the name of another volume of the Pod")?
            };
            let fault = format!("{} {what}", Quoted(volume.name));
            Some((volume, fault))
        })
}

/// The containers that a volume can name, beside `all`.
fn container_names<'a>(subject: &Subject<'a>) -> NameSet<'a> {
    let own = sidecars(subject).filter_map(|sidecar| sidecar.get_ignoring_case("name").filled());
    own.chain(subject.settings.sidecars.iter().map(String::as_str))
        .chain(["postgres"])
        .collect()
}
