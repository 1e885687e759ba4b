//! Rules about Pod settings that Kubernetes takes, and that do not work as meant.

use crate::model::managed::{PATRONI_PORT, POSTGRES_PORT};
use crate::model::spilo::{MONITOR_PORT, POSTGRES_GROUP, POSTGRES_USER};
use crate::render::Field;
use crate::rules::engine::prelude::*;

rules!(
    /// The operator means to fill in the selector and does not, so the constraint counts no Pod and
    /// spreads nothing.
    #[warn(Operator)]
    #[remedy("add a labelSelector that matches cluster-name")]
    #[examples(example(
        "spec.topologySpreadConstraints[0].labelSelector",
        "topologySpreadConstraints: [{maxSkew: 1, topologyKey: a, whenUnsatisfiable: \
         DoNotSchedule}]",
        "topologySpreadConstraints: [{maxSkew: 1, topologyKey: a, whenUnsatisfiable: \
         DoNotSchedule, labelSelector: {matchLabels: {cluster-name: shop-db}}}]",
    ))]
    fn spread_without_selector<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let constraints = subject
            .render()
            .instances()
            .spec()
            .get("topologySpreadConstraints");
        for selector in constraints
            .items()
            .map(|it| it.get("labelSelector"))
            .filter(|it| !it.is_set())
        {
            report.on(selector, "without a selector this constraint has no effect");
        }
    }

    /// The manifest can turn the shared memory volume on, but not off while the operator's
    /// enable_shm_volume is on.
    #[warn(Operator)]
    #[remedy("remove it, or turn off the operator's enable_shm_volume")]
    #[examples(example(
        "spec.enableShmVolume",
        "enableShmVolume: false",
        "enableShmVolume: true",
    ))]
    fn shm_volume_stays_on<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let flag = subject.spec.get("enableShmVolume");
        if flag.is_set() && !flag.is_true() && subject.settings.enable_shm_volume {
            report.at(flag, "false has no effect here, and the volume is mounted");
        }
    }

    /// In the stock image, /run and /home/postgres belong to the user 101 and the group 0. Any
    /// other pair cannot write there, and the container exits at its start.
    #[warn(Operator)]
    #[remedy("set spiloRunAsUser to 101 and spiloRunAsGroup to 103, or the group to 0")]
    #[examples(example(
        "spec.spiloRunAsUser",
        "spiloRunAsUser: 1000, spiloRunAsGroup: 1000",
        "spiloRunAsUser: 1000, spiloRunAsGroup: 0",
    ))]
    fn run_as_user_unusable<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let node = subject.spec.get("spiloRunAsUser");
        let is_foreign = node
            .integer()
            .is_some_and(|user| user != 0 && user != POSTGRES_USER)
            && id(subject, "runAsGroup").is_some_and(|group| group != 0)
            && id(subject, "fsGroup") != Some(0);
        if is_foreign && subject.stock_image().is_some() {
            report.at(
                node,
                "this user and group cannot write to the image's own folders",
            );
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
    fn sidecar_port_taken<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let sidecars = subject.render().instances().main_containers();
        for port in sidecars
            .flat_map(|it| it.get("ports").items())
            .filter_map(|it| it.written())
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

    /// The probe is refused, so the kubelet restarts the container again and again.
    #[warn(Operator)]
    #[remedy("probe Patroni, on port 8008")]
    #[examples(example(
        "spec.livenessProbe.httpGet.port",
        "livenessProbe: {httpGet: {path: /liveness, port: 8009}}",
        "livenessProbe: {httpGet: {path: /liveness, port: 8008}}",
    ))]
    fn probe_port_unused<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let mut containers = subject.render().instances().main_containers();
        let probe = subject
            .postgres_container()
            .filter(|_| subject.stock_image().is_some());
        probe.inspect(|it| unanswered(subject, it.at(&["livenessProbe", "httpGet"]), report));
        // A sidecar may listen on a port that it does not declare.
        let (Some(postgres), None) = (containers.next(), containers.next()) else {
            return;
        };
        for handler in ["httpGet", "tcpSocket"].map(|key| postgres.at(&["livenessProbe", key])) {
            let port = handler.get("port");
            if let Some(number @ 1..65536) = port.integer()
                && ![POSTGRES_PORT, PATRONI_PORT, MONITOR_PORT]
                    .map(i64::from)
                    .contains(&number)
                && !handler.get("host").is_given()
                && !subject.has_variable(|name| name.ends_with("PORT"))
                && subject.stock_image().is_some()
            {
                report.on(port, format!("nothing in the Pod listens on {number}"));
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
    fn tls_without_fsgroup<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let has_tls = |it: &Subject<'_>| it.spec.get("tls").get("secretName").non_empty().is_some();
        if !has_tls(subject) {
            return;
        }
        let node = subject.spec.get("spiloFSGroup");
        // Started as root, Spilo changes to the user postgres and gives up the Pod's groups.
        let user = id(subject, "runAsUser");
        let keeps_groups = user.is_some_and(|user| user != 0) || subject.stock_image().is_none();
        let cause = match id(subject, "fsGroup") {
            // Started as itself, the user postgres is also in the group 0, which has the files.
            None if user == Some(POSTGRES_USER) => return,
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

/// A request that what listens on its port does not answer with success.
fn unanswered<'a>(subject: &Subject<'a>, request: Field<'_, 'a>, report: &mut Reporter<'a>) {
    const OF_ONE_ROLE: [&str; 7] = [
        "",
        "master",
        "primary",
        "leader",
        "read-write",
        "replica",
        "sync",
    ];
    let (port, path) = (request.get("port"), request.get("path"));
    let is_of_one_role =
        || OF_ONE_ROLE.contains(&path.text().unwrap_or_default().trim_matches('/'));
    match port.integer().and_then(|it| u16::try_from(it).ok()) {
        Some(POSTGRES_PORT) => _ = report.on(port, "PostgreSQL does not speak HTTP"),
        Some(PATRONI_PORT)
            if request.get("scheme").text() == Some("HTTPS")
                && !subject.has_variable(|it| it.starts_with("SSL_RESTAPI")) =>
        {
            report
                .on(request.get("scheme"), "Patroni listens without TLS")
                .remedy("write HTTP");
        }
        Some(PATRONI_PORT) if subject.instances() > 1 && is_of_one_role() => {
            report
                .on(
                    path,
                    "Patroni answers this with 503 on the instances of the other role",
                )
                .remedy("probe /liveness");
        }
        _ => {}
    }
}

/// One of the ids of the Pod's security context.
fn id<'a>(subject: &Subject<'a>, key: &'a str) -> Option<i64> {
    subject
        .render()
        .pod()
        .at(&["spec", "securityContext", key])
        .integer()
}
