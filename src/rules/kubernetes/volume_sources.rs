//! Rules about what a Pod's volume is made of.

use super::forms::Form::{self, Any, Both, Check, Choice, Each, Map, OneOf, Text, Within};
use super::forms::{Demand, OBJECT_NAME, PODS_ARE_REFUSED, may, needs, stays_inside};
use super::scheduling::LABEL_SELECTOR;
use super::variables::{API_VERSION, RESOURCE_FIELD, is_in_metadata};
use crate::render::{Field, repeats};
use crate::rules::engine::prelude::*;
use crate::syntax::names::is_dns_subdomain;
use crate::syntax::quantity::Quantity;

const MODE: Form = Check(check_mode);
const FILE: Form = Text(
    |path| stays_inside(path) && !path.starts_with(".."),
    "the path of a file in a volume",
    "write a relative path that has no '..' and does not start with two dots",
);
const KEYS: Form = Each(&Map(&[
    needs("key", Any),
    needs("path", FILE),
    may("mode", MODE),
]));
const FIELD_PATH: Form = Text(
    |path| is_in_metadata(path) || matches!(path, "metadata.labels" | "metadata.annotations"),
    "read into a file",
    "name metadata.name, metadata.namespace, metadata.uid, metadata.labels or metadata.annotations",
);
const POD_FACTS: Form = Each(&Both(
    &Map(&[needs("path", FILE), may("mode", MODE)]),
    &Choice(&[
        may(
            "fieldRef",
            Map(&[
                may("apiVersion", API_VERSION),
                needs("fieldPath", FIELD_PATH),
            ]),
        ),
        may(
            "resourceFieldRef",
            Both(&RESOURCE_FIELD, &Map(&[needs("containerName", Any)])),
        ),
    ]),
));
const PROJECTIONS: &[Demand] = &[
    may("secret", Map(&[needs("name", Any), may("items", KEYS)])),
    may("configMap", Map(&[needs("name", Any), may("items", KEYS)])),
    may("downwardAPI", Map(&[may("items", POD_FACTS)])),
    may(
        "serviceAccountToken",
        Map(&[
            needs("path", FILE),
            may("expirationSeconds", Within(600, 1 << 32)),
        ]),
    ),
    may("clusterTrustBundle", Any),
    may("podCertificate", Any),
];
const HOST_PATH: Form = Map(&[
    needs(
        "path",
        Text(
            |path| stays_inside(path.trim_start_matches('/')),
            "a path of the node",
            "write it without '..'",
        ),
    ),
    may(
        "type",
        OneOf(&[
            "Directory",
            "DirectoryOrCreate",
            "File",
            "FileOrCreate",
            "Socket",
            "CharDevice",
            "BlockDevice",
        ]),
    ),
]);
const DRIVER: Form = Text(
    |name| name.len() <= 63 && is_dns_subdomain(&name.to_ascii_lowercase()),
    "the name of a driver",
    "write it as its CSIDriver does",
);
const CLAIM: Form = Map(&[
    needs(
        "accessModes",
        Each(&OneOf(&[
            "ReadWriteOnce",
            "ReadOnlyMany",
            "ReadWriteMany",
            "ReadWriteOncePod",
        ])),
    ),
    needs(
        "resources",
        Map(&[needs(
            "requests",
            Map(&[needs("storage", Check(check_size))]),
        )]),
    ),
    may("storageClassName", OBJECT_NAME),
    may("selector", LABEL_SELECTOR),
    may("volumeMode", OneOf(&["Filesystem", "Block"])),
]);
const ABSOLUTE: Form = Text(
    |path| path.starts_with('/'),
    "an exported path",
    "start it with '/'",
);
/// Every kind of volume. Of those that drivers have replaced, only the name is known.
const SOURCES: &[Demand] = &[
    may(
        "secret",
        Map(&[
            needs("secretName", Any),
            may("defaultMode", MODE),
            may("items", KEYS),
        ]),
    ),
    may(
        "configMap",
        Map(&[
            needs("name", Any),
            may("defaultMode", MODE),
            may("items", KEYS),
        ]),
    ),
    may(
        "emptyDir",
        Check(|it, report| check_size(it.get("sizeLimit"), report)),
    ),
    may("persistentVolumeClaim", Map(&[needs("claimName", Any)])),
    may(
        "projected",
        Map(&[
            may("defaultMode", MODE),
            may("sources", Check(check_projections)),
        ]),
    ),
    may(
        "downwardAPI",
        Map(&[may("defaultMode", MODE), may("items", POD_FACTS)]),
    ),
    may("hostPath", HOST_PATH),
    may("nfs", Map(&[needs("server", Any), needs("path", ABSOLUTE)])),
    may(
        "csi",
        Map(&[
            needs("driver", DRIVER),
            may("nodePublishSecretRef", Map(&[needs("name", OBJECT_NAME)])),
        ]),
    ),
    may(
        "ephemeral",
        Map(&[needs("volumeClaimTemplate", Map(&[needs("spec", CLAIM)]))]),
    ),
    may("image", Any),
];
const OLD_SOURCES: &str = "awsElasticBlockStore azureDisk azureFile cephfs cinder fc flexVolume \
                           flocker gcePersistentDisk gitRepo glusterfs iscsi photonPersistentDisk \
                           portworxVolume quobyte rbd scaleIO storageos vsphereVolume";

rules!(
    #[why(PODS_ARE_REFUSED)]
    #[deny(Operator)]
    #[remedy("keep one of the two")]
    #[examples(
        example(
            "spec.additionalVolumes[0].volumeSource.secret.secretName",
            "additionalVolumes: [{name: a, mountPath: /a, volumeSource: {secret: {name: a}}}]",
            "additionalVolumes: [{name: a, mountPath: /a, volumeSource: {secret: {secretName: \
             a}}}]",
        ),
        example(
            "spec.additionalVolumes[0].volumeSource.configMap.defaultMode",
            "additionalVolumes: [{name: a, mountPath: /a, volumeSource: {configMap: {name: a, \
             defaultMode: 755}}}]",
            "additionalVolumes: [{name: a, mountPath: /a, volumeSource: {configMap: {name: a, \
             defaultMode: 493}}}]",
        ),
        example(
            "spec.additionalVolumes[0].volumeSource",
            "additionalVolumes: [{name: a, mountPath: /a, volumeSource: {emptyDir: {}, configMap: \
             {name: a}}}]",
            "additionalVolumes: [{name: a, mountPath: /a, volumeSource: {emptyDir: {}}}]",
        )
    )]
    fn volume_source_invalid<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for volume in subject.render().instances().own_volumes() {
            if let [first, second, ..] = kinds_of(volume)[..] {
                let cause = format!("a volume cannot be both {first} and {second}");
                report.on(volume, cause);
            }
            Map(SOURCES).check(volume, report);
        }
    }

    /// The operator drops a key that it does not know, and Kubernetes makes a volume without a
    /// source an empty folder.
    #[warn(Operator)]
    #[remedy("name a kind of volume, such as configMap, secret or emptyDir")]
    #[examples(example(
        "spec.additionalVolumes[0].volumeSource",
        "additionalVolumes: [{name: a, mountPath: /a, volumeSource: {pvc: {}}}]",
        "additionalVolumes: [{name: a, mountPath: /a, volumeSource: {PersistentVolumeClaim: \
         {claimName: a}}}]",
    ))]
    fn volume_source_unknown<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for volume in subject.render().instances().own_volumes() {
            if let Some((key, _)) = volume
                .fields()
                .nth(1)
                .filter(|_| kinds_of(volume).is_empty())
            {
                let suggestion = report.suggest(key, kinds());
                report
                    .on(
                        volume,
                        "it names no kind of volume that the operator knows, so the folder \
                                 is empty",
                    )
                    .or_suggest(suggestion);
            }
        }
    }

    /// Kubernetes refuses the claims, so no Pod starts.
    #[deny(Operator, Managed, Crunchy)]
    #[reads(Storage)]
    #[remedy("correct it")]
    #[examples(
        example(
            "spec.volume.storageClass",
            "volume: {storageClass: Fast_SSD}",
            "volume: {storageClass: fast-ssd}"
        ),
        example(
            "spec.volume.selector.matchExpressions[0].values",
            "volume: {selector: {matchExpressions: [{key: a, operator: In}]}}",
            "volume: {selector: {matchExpressions: [{key: a, operator: Exists}]}}",
        )
    )]
    fn claim_invalid<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for volume in subject.volumes() {
            OBJECT_NAME.check(volume.class.into(), report);
            LABEL_SELECTOR.check(volume.section.get("selector").into(), report);
        }
    }
);

fn kinds() -> impl Iterator<Item = &'static str> {
    SOURCES
        .iter()
        .map(|it| it.key)
        .chain(OLD_SOURCES.split(' '))
}

/// Each once, in any spelling that Go reads.
fn kinds_of(volume: Field<'_, '_>) -> Vec<&'static str> {
    let keys = volume.fields().filter(|(key, _)| *key != "name");
    let known = keys.filter_map(|(key, _)| kinds().find(|it| it.eq_ignore_ascii_case(key)));
    let mut known: Vec<_> = known.collect();
    known.dedup();
    known
}

fn check_mode<'a>(mode: Field<'_, 'a>, report: &mut Reporter<'a>) {
    let Some(number) = mode.integer().filter(|it| !(0..=0o777).contains(it)) else {
        return;
    };
    let meant = i64::from_str_radix(&number.to_string(), 8).ok();
    let cause = format!("{number} is no file mode, which is at most 511, or 0777 in octal");
    report
        .on(mode, cause)
        .remedy(match meant.filter(|it| (0..=0o777).contains(it)) {
            Some(meant) => format!("write {meant}, which is 0{number}"),
            None => "write one such as 420, which is 0644".to_owned(),
        });
}

fn check_size<'a>(size: Field<'_, 'a>, report: &mut Reporter<'a>) {
    if size.is_set() && size.quantity() < Some(Quantity::ZERO) {
        report
            .on(size, "this is not a size")
            .remedy("write one such as 512Mi");
    }
}

fn check_projections<'a>(sources: Field<'_, 'a>, report: &mut Reporter<'a>) {
    Each(&Map(PROJECTIONS)).check(sources, report);
    for source in sources.items() {
        if PROJECTIONS
            .iter()
            .filter(|it| source.get(it.key).is_set())
            .count()
            > 1
        {
            report
                .on(source, "each source is of one kind")
                .remedy("make a source of each");
        }
    }
    let lists = sources
        .items()
        .flat_map(|it| ["secret", "configMap", "downwardAPI"].map(|key| it.at(&[key, "items"])));
    let paths = lists.flat_map(Field::items).map(|it| it.get("path"));
    for (_, path) in repeats(paths, Field::non_empty) {
        report.on(path, "another file of the volume has this path");
    }
}
