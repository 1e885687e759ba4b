//! The Pods of the instances, the repository host, PgBouncer, pgAdmin and the Jobs.

use super::repos;
use crate::document::Node;
use crate::render::pods::PodSet;
use crate::render::value::{Value, object};

/// Every set repeats the containers of the backups, so only so many are looked at.
const MAX_INSTANCE_SETS: usize = 64;
/// And so many of the labels, annotations and amounts that every set repeats.
const MAX_SHARED_ENTRIES: usize = 256;

fn entries<'a>(map: Node<'a>) -> impl Iterator<Item = (&'a str, Value<'a>)> {
    let first = map.entries().take(MAX_SHARED_ENTRIES);
    first.map(|(key, node)| (key, node.into()))
}

/// `holder` has its `resources`, and `imaged` its `image`.
fn container<'a>(name: &'a str, holder: Node<'a>, imaged: Node<'a>) -> Value<'a> {
    let written = holder.get("resources");
    let list = |key| Value::map(entries(written.get(key))).at(written.get(key));
    object! {
        "name": name,
        "image": Value::from(imaged.get("image")).or(Value::ABSENT),
        "resources": object! { "requests": list("requests"), "limits": list("limits") }.at(written),
    }
}

/// It reloads PgBouncer, and gets small limits of its own if that has any amounts.
fn reloader<'a>(bouncer: Node<'a>) -> Value<'a> {
    let holder = bouncer.at(&["sidecars", "pgbouncerConfig"]);
    let mut reloader = container("pgbouncer-config", holder, bouncer);
    let mut amounts = bouncer.get("resources").fields();
    if !holder.get("resources").is_set() && amounts.any(|(_, list)| list.has_children()) {
        let limits = object! { "limits": object! { "cpu": "5m", "memory": "16Mi" } };
        reloader.set("resources", limits.at(holder.get("resources")));
    }
    reloader
}

#[derive(Clone, Copy, PartialEq)]
enum Workload {
    /// The operator spreads these over nodes and zones.
    Spread,
    Single,
    Job,
}

/// `section` describes the Pods, and `labelled` has their `metadata`.
fn pod_set<'a>(
    spec: Node<'a>,
    workload: Workload,
    (section, labelled): (Node<'a>, Node<'a>),
    containers: Vec<Value<'a>>,
) -> PodSet<'a> {
    let metadata = |key| {
        let maps = [spec, labelled].map(|it| it.get("metadata").get(key));
        Value::merged(maps.into_iter().flat_map(entries))
    };
    let is_spread =
        workload == Workload::Spread && !spec.get("disableDefaultPodScheduling").is_true();
    let spread = ["kubernetes.io/hostname", "topology.kubernetes.io/zone"].map(|key| {
        object! { "maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "ScheduleAnyway" }
            .when(is_spread)
    });
    let written = |key| section.get(key).items().map(Value::from);
    let claims = section.at(&["volumes", "additional"]).items();
    let claims = claims.map(|it| {
        object! { "persistentVolumeClaim": object! { "claimName": it.get("claimName") } }
    });
    let count_field = section.get("replicas");
    let runs = workload != Workload::Job && !spec.get("shutdown").is_true();
    PodSet {
        count: if runs {
            count_field.integer().unwrap_or(1)
        } else {
            0
        },
        count_field,
        template: object! {
            "metadata": object! {
                "labels": metadata("labels"),
                "annotations": metadata("annotations"),
            },
            "spec": object! {
                "containers": Value::list(containers.into_iter().chain(written("containers"))),
                "volumes": Value::list(claims),
                "affinity": section.get("affinity"),
                "tolerations": section.get("tolerations"),
                "priorityClassName": section.get("priorityClassName"),
                "topologySpreadConstraints":
                    Value::list(written("topologySpreadConstraints").chain(spread)),
            },
        },
    }
}

/// The instance sets come first. A data source is restored only into a cluster that `is_new`.
pub fn all<'a>(spec: Node<'a>, is_new: bool) -> Vec<PodSet<'a>> {
    let backups = spec.at(&["backups", "pgbackrest"]);
    let exporter = spec.at(&["monitoring", "pgmonitor", "exporter"]);
    let of_backups = |name, key| container(name, backups.at(&["sidecars", key]), backups);
    let mut all = Vec::new();
    for set in spec.get("instances").items().take(MAX_INSTANCE_SETS) {
        let has_repos = backups.get("repos").has_children();
        let containers = vec![
            container("database", set, spec),
            container(
                "replication-cert-copy",
                set.at(&["sidecars", "replicaCertCopy"]),
                spec,
            ),
            of_backups("pgbackrest", "pgbackrest").when(has_repos),
            of_backups("pgbackrest-config", "pgbackrestConfig").when(has_repos),
            container("exporter", exporter, exporter).when(exporter.is_set()),
        ];
        all.push(pod_set(spec, Workload::Spread, (set, set), containers));
    }
    if repos(spec).any(|repo| repo.get("volume").is_set()) {
        let host = backups.get("repoHost");
        let containers = vec![
            container("pgbackrest", host, backups),
            of_backups("pgbackrest-config", "pgbackrestConfig"),
        ];
        all.push(pod_set(spec, Workload::Spread, (host, backups), containers));
    }
    let has_pods = |it: &Node<'_>| it.is_set() && it.get("replicas").integer() != Some(0);
    if let Some(bouncer) = Some(spec.at(&["proxy", "pgBouncer"])).filter(has_pods) {
        let containers = vec![container("pgbouncer", bouncer, bouncer), reloader(bouncer)];
        all.push(pod_set(
            spec,
            Workload::Spread,
            (bouncer, bouncer),
            containers,
        ));
    }
    if let Some(admin) = Some(spec.at(&["userInterface", "pgAdmin"])).filter(has_pods) {
        let containers = vec![container("pgadmin", admin, admin)];
        all.push(pod_set(spec, Workload::Single, (admin, admin), containers));
    }
    let sources = ["postgresCluster", "pgbackrest"].map(|key| spec.get("dataSource").get(key));
    let restore = backups.get("restore");
    let jobs = (sources.into_iter().filter(|it| is_new && it.is_set()))
        .chain(backups.is_set().then(|| backups.get("jobs")))
        .chain(restore.get("enabled").is_true().then_some(restore));
    all.extend(jobs.map(|job| {
        pod_set(
            spec,
            Workload::Job,
            (job, backups),
            vec![container("pgbackrest", job, backups)],
        )
    }));
    all
}
