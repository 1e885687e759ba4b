//! Rules about node ports, names and backup paths that another cluster or Service has already.

use crate::model::crunchy::CLUSTER_LABEL;
use crate::model::neighbour::Kind::{PostgresCluster, Postgresql, Service};
use crate::model::surroundings::Holding;
use crate::rules::engine::prelude::*;

/// What can follow the name of a `postgresql` in that of one of its Services.
const SUFFIXES: [&str; 6] = [
    "",
    "-repl",
    "-config",
    "-primary",
    "-pooler",
    "-pooler-repl",
];
rules!(
    /// A node port belongs to one Service in the whole Kubernetes cluster, and the second is
    /// refused. The message names no Service of another namespace.
    #[warn(Operator, Managed, Crunchy)]
    #[on(Surroundings)]
    #[reads(Services)]
    #[remedy("choose another port, or leave it out to have one assigned")]
    #[examples(
        example(
            "spec.service.nodePort",
            "service: {type: NodePort, nodePort: 30432}",
            "service: {type: NodePort, nodePort: 30433}",
        )
        .among(
            "{kind: Service, metadata: {name: web, namespace: other}, spec: {ports: [{nodePort: \
             30432}]}}, {kind: Service, metadata: {name: shop-db-primary}, spec: {ports: \
             [{nodePort: 30433}]}}",
        ),
        example(
            "spec.masterNodePort",
            "enableMasterNodePort: true, masterNodePort: 30432",
            "masterNodePort: 30432",
        )
        .among(
            "{kind: postgresql, metadata: {name: billing}, spec: {numberOfInstances: 1, \
             postgresql: {version: '17'}, service: {type: NodePort, nodePort: 30432}}}",
        ),
    )]
    fn node_port_taken<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let held: Vec<i64> = subject
            .baseline()
            .map(|it| it.node_ports())
            .into_iter()
            .flatten()
            .map(|it| it.1)
            .collect();
        let own = subject.service_names();
        for (node, port) in subject
            .node_ports()
            .into_iter()
            .filter(|(_, port)| !held.contains(port))
        {
            let holding = Holding::NodePort(port);
            let selection = if subject.offline {
                Selection::Holding(holding.clone())
            } else {
                Selection::WithNodePorts
            };
            let services = subject.surroundings.select(Service, selection);
            let holder = services
                .unwrap_or_default()
                .iter()
                .find(|it| it.node_ports().contains(&port));
            let asks_for_it =
                |other: &Subject<'_>| other.node_ports().iter().any(|it| it.1 == port);
            let others =
                [Postgresql, PostgresCluster].map(|kind| other_clusters(subject, kind, &holding));
            let rival = others
                .iter()
                .flatten()
                .find(|it| subject.read_other(it, asks_for_it) == Some(true));
            let cause = match (holder, rival) {
                (Some(service), _) if !is_beside(subject, service) => {
                    format!("a Service in another namespace has node port {port}")
                }
                (Some(service), _) if own.contains(&service.name) || is_own(subject, service) => {
                    continue;
                }
                (Some(service), _) => {
                    format!("the Service {} has node port {port}", Quoted(&service.name))
                }
                (None, Some(cluster)) => format!(
                    "the cluster {} asks for node port {port} too",
                    Quoted(&cluster.name)
                ),
                (None, None) => continue,
            };
            report.at(node, cause);
        }
    }

    /// A cluster's Services are named after it, as NAME and NAME-repl are. An operator fails on a
    /// name that is taken, or takes the Service over, and clients then reach the wrong server.
    #[warn(Operator, Managed, Crunchy)]
    #[on(Surroundings)]
    #[reads(Services)]
    #[remedy("give the cluster another name")]
    #[examples(
        example(
            "metadata.name",
            "metadata: {name: billing-repl}",
            "metadata: {name: billing-pooler}",
        )
        .among(
            "{kind: postgresql, metadata: {name: billing}, spec: {numberOfInstances: 1, \
             postgresql: {version: '17'}}}",
        ),
        example("metadata.name", "enableConnectionPooler: true", "").among(
            "{kind: postgresql, metadata: {name: shop-db-pooler}, spec: {numberOfInstances: 1, \
             postgresql: {version: '17'}}}",
        ),
        example("metadata.name", "metadata: {name: web}", "").among(
            "{kind: Service, metadata: {name: web}}, {kind: Service, metadata: {name: shop-db, \
             labels: {cluster-name: shop-db}}}",
        ),
        example("metadata.name", "", "metadata: {name: other}")
            .among(
                "{kind: postgresql, metadata: {name: shop-db}, spec: {numberOfInstances: 1, \
                 postgresql: {version: '17'}}}",
            )
            .crunchy(),
    )]
    fn child_name_taken<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let had = subject
            .baseline()
            .map(|it| it.service_names())
            .unwrap_or_default();
        let mut names = subject.service_names();
        names.retain(|name| !had.contains(name) && !subject.name.is_empty());
        let mut causes: Vec<String> = names
            .iter()
            .filter_map(|name| taken(subject, name))
            .collect();
        let other_kind = if subject.mode == Crunchy {
            Postgresql
        } else {
            PostgresCluster
        };
        if had.is_empty()
            && subject
                .neighbour(other_kind, subject.name)
                .present()
                .is_some()
        {
            let (kind, name) = (other_kind.as_ref(), printable(subject.name, 64));
            causes.push(format!(
                "a {kind} has this name too, and both make the ConfigMap {name}-config"
            ));
        }
        if let Some(cause) = causes.into_iter().next() {
            report.at(subject.metadata.get("name"), cause);
        }
    }

    /// The path holds no name of the cluster. Two clusters that write to one archive fail to
    /// archive, or spoil each other's backups. At admission, only clusters of one namespace are
    /// compared.
    #[warn(Operator, Crunchy)]
    #[on(Surroundings)]
    #[remedy("give each cluster a path of its own")]
    #[examples(
        example(
            "spec.backups.pgbackrest.repos[0]",
            "backups: {pgbackrest: {repos: [{name: repo1, s3: {bucket: b, endpoint: e, region: \
             r}}]}}",
            "backups: {pgbackrest: {global: {repo1-path: /shop-db}, repos: [{name: repo1, s3: \
             {bucket: b, endpoint: e, region: r}}]}}",
        )
        .among(
            "{kind: PostgresCluster, metadata: {name: billing}, spec: {backups: {pgbackrest: \
             {repos: [{name: repo1, s3: {bucket: b, endpoint: e, region: r}}]}}}}",
        )
        .crunchy(),
        example(
            "spec.env[0]",
            "env: [{name: WALG_S3_PREFIX, value: 's3://b/wal'}]",
            "env: [{name: WALG_S3_PREFIX, value: 's3://b/$(SCOPE)'}]",
        )
        .among(
            "{kind: postgresql, metadata: {name: billing}, spec: {numberOfInstances: 1, \
             postgresql: {version: '17'}, env: [{name: WALG_S3_PREFIX, value: 's3://b/wal/'}]}}",
        ),
    )]
    fn backup_path_shared<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let had = subject
            .baseline()
            .map(|it| it.archives())
            .unwrap_or_default();
        let mut ours = subject.archives();
        ours.retain(|(_, place)| had.iter().all(|(_, old)| old != place));
        let places = |other: &Subject<'_>| {
            other
                .archives()
                .into_iter()
                .map(|it| it.1)
                .collect::<Vec<_>>()
        };
        for (node, place) in ours {
            let others = other_clusters(
                subject,
                subject.kind.of_clusters(),
                &Holding::Archive(place.clone()),
            );
            let shares = |it: &&Neighbour| {
                subject
                    .read_other(it, places)
                    .is_some_and(|it| it.contains(&place))
            };
            if let Some(other) = others.into_iter().find(shares) {
                let cause = format!(
                    "the cluster {} archives to the same place",
                    Quoted(&other.name)
                );
                let draft = report.at(node, cause);
                if let Some(repo) = node.get("name").text().filter(|_| subject.mode == Crunchy) {
                    let repo = printable(repo, 20);
                    draft.remedy(format!(
                        "set a {repo}-path of its own in spec.backups.pgbackrest.global"
                    ));
                }
            }
        }
    }
);

/// Says who else has, or will make, the Service `name`.
fn taken(subject: &Subject<'_>, name: &str) -> Option<String> {
    let service = subject.neighbour(Service, name).present();
    let suffixes = SUFFIXES.iter().filter(|_| subject.mode != Crunchy);
    let candidates = suffixes
        .filter_map(|suffix| name.strip_suffix(suffix))
        .filter(|it| *it != subject.name);
    let makes_it = |other: &Subject<'_>| other.service_names().iter().any(|its| its == name);
    let clusters: Vec<_> = candidates
        .filter_map(|it| subject.neighbour(Postgresql, it).present())
        .collect();
    match clusters
        .iter()
        .find(|it| subject.read_other(it, makes_it) == Some(true))
    {
        Some(other) => Some(format!(
            "the cluster {} has a Service {} too",
            Quoted(&other.name),
            Quoted(name)
        )),
        None => service
            .filter(|service| !is_own(subject, service))
            .map(|_| {
                format!(
                    "a Service {} exists, and is not this cluster's",
                    Quoted(name)
                )
            }),
    }
}

fn is_beside(subject: &Subject<'_>, other: &Neighbour) -> bool {
    other.namespace == subject.namespace
        || other.namespace.is_empty()
        || subject.namespace.is_empty()
}

fn is_own(subject: &Subject<'_>, service: &Neighbour) -> bool {
    let label = if subject.mode == Crunchy {
        CLUSTER_LABEL
    } else {
        &subject.settings.cluster_name_label
    };
    // Patroni's own Service may carry only the name of its scope.
    service.label(label) == Some(subject.name)
        || (subject.mode == Crunchy
            && service
                .labels
                .keys()
                .any(|key| key.ends_with("crunchydata.com/patroni")))
}

/// Those that may hold something. At admission a tenant learns nothing of another namespace's
/// manifests.
fn other_clusters<'a>(
    subject: &Subject<'a>,
    kind: neighbour::Kind,
    holding: &Holding,
) -> Vec<&'a Neighbour> {
    let holders = subject.offline.then(|| {
        subject
            .surroundings
            .select(kind, Selection::Holding(holding.clone()))
    });
    // With --live, the user may have the right to list only one namespace.
    let asks_again = !subject.offline || subject.surroundings.is_unread(kind);
    let all = holders
        .flatten()
        .or_else(|| asks_again.then(|| subject.surroundings.all(kind)).flatten());
    let is_itself = |it: &Neighbour| {
        kind == subject.kind.of_clusters() && it.name == subject.name && is_beside(subject, it)
    };
    all.unwrap_or_default()
        .iter()
        .filter(|other| !is_itself(other))
        .collect()
}
