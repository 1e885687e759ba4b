//! The fields of Crunchy's `PostgresCluster`, as deep as the rules read it. Its CRD is never
//! touched.

use super::shape::Shape::{Any, Flag, Integer, List, Map, Object, Partial, Text};
use super::shape::{Field, OPAQUE, Shape, TEXT_MAP, TEXTS, field, top_level};

const fn object(name: &'static str) -> Field {
    field(name, OPAQUE)
}

const fn objects(name: &'static str) -> Field {
    field(name, List(&OPAQUE))
}

const CLAIM: Shape = Partial(&[
    field("accessModes", TEXTS).required(),
    field("storageClassName", Text),
    field(
        "resources",
        Partial(&[
            field("requests", Map(&Any)).required(),
            field("limits", Map(&Any)),
        ]),
    )
    .required(),
]);

const SERVICE: Shape = Object(&[
    field("type", Text),
    field("nodePort", Integer),
    object("metadata"),
    field("externalTrafficPolicy", Text),
    field("internalTrafficPolicy", Text),
    field("ipFamilies", TEXTS),
    field("ipFamilyPolicy", Text),
]);

const INSTANCE_SET: Shape = Object(&[
    field("name", Text),
    field("replicas", Integer),
    field("dataVolumeClaimSpec", CLAIM).required(),
    field("walVolumeClaimSpec", CLAIM),
    field("minAvailable", Any),
    field("priorityClassName", Text),
    objects("tablespaceVolumes"),
    objects("containers"),
    objects("tolerations"),
    objects("topologySpreadConstraints"),
    object("affinity"),
    object("metadata"),
    object("resources"),
    object("sidecars"),
    object("volumes"),
]);

const REPO: Shape = Object(&[
    field("name", Text).required(),
    field(
        "schedules",
        Object(&[
            field("full", Text),
            field("differential", Text),
            field("incremental", Text),
        ]),
    ),
    field(
        "volume",
        Object(&[field("volumeClaimSpec", CLAIM).required()]),
    ),
    field("azure", Object(&[field("container", Text).required()])),
    field("gcs", Object(&[field("bucket", Text).required()])),
    field(
        "s3",
        Object(&[
            field("bucket", Text).required(),
            field("endpoint", Text).required(),
            field("region", Text).required(),
        ]),
    ),
]);

const REPO_USE: Shape = Partial(&[field("repoName", Text).required(), field("options", TEXTS)]);

const PGBACKREST: Shape = Object(&[
    field("repos", List(&REPO)).required(),
    field("manual", REPO_USE),
    field("restore", REPO_USE),
    field("global", TEXT_MAP),
    field("image", Text),
    objects("configuration"),
    object("jobs"),
    object("log"),
    object("metadata"),
    object("repoHost"),
    object("sidecars"),
]);

const PATRONI: Shape = Object(&[
    object("dynamicConfiguration"),
    field("leaderLeaseDurationSeconds", Integer),
    field("syncPeriodSeconds", Integer),
    field("port", Integer),
    object("logging"),
    field(
        "switchover",
        Object(&[
            field("enabled", Flag).required(),
            field("targetInstance", Text),
            field("type", Text),
        ]),
    ),
]);

pub const SPEC: Shape = Object(&[
    field("postgresVersion", Integer).required(),
    field("instances", List(&INSTANCE_SET)).required(),
    field(
        "backups",
        Object(&[field("pgbackrest", PGBACKREST), object("snapshots")]),
    ),
    field("patroni", PATRONI),
    field("service", SERVICE),
    field("replicaService", SERVICE),
    field(
        "proxy",
        Object(&[field(
            "pgBouncer",
            Partial(&[
                field("service", SERVICE),
                field("replicas", Integer),
                field("port", Integer),
            ]),
        )
        .required()]),
    ),
    field(
        "standby",
        Object(&[
            field("enabled", Flag),
            field("host", Text),
            field("port", Integer),
            field("repoName", Text),
        ]),
    ),
    field(
        "users",
        List(&Object(&[
            field("name", Text).required(),
            field("databases", TEXTS),
            field("options", Text),
            object("password"),
        ])),
    ),
    field(
        "dataSource",
        Object(&[
            field(
                "pgbackrest",
                Partial(&[object("repo").required(), field("options", TEXTS)]),
            ),
            field("postgresCluster", REPO_USE),
            object("volumes"),
        ]),
    ),
    field("config", Partial(&[field("parameters", Map(&Any))])),
    field("image", Text),
    field("imagePullPolicy", Text),
    field("postGISVersion", Text),
    field("port", Integer),
    field("supplementalGroups", List(&Integer)),
    field("disableDefaultPodScheduling", Flag),
    field("openshift", Flag),
    field("paused", Flag),
    field("shutdown", Flag),
    objects("imagePullSecrets"),
    object("authentication"),
    object("customReplicationTLSSecret"),
    object("customTLSSecret"),
    field(
        "databaseInitSQL",
        Object(&[
            field("name", Text).required(),
            field("key", Text).required(),
        ]),
    ),
    object("instrumentation"),
    object("metadata"),
    field(
        "monitoring",
        Object(&[field("pgmonitor", Object(&[object("exporter")]))]),
    ),
    object("userInterface"),
]);

pub const OBJECT: Shape = Object(&top_level(SPEC));
