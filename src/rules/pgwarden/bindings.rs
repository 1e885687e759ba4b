//! Rules about a `PostgresqlBinding`. They only warn, since its cluster may come later.

use crate::render::zalando::roles::{Origin, prepared_databases};
use crate::rules::engine::prelude::*;

/// For the examples.
const CLUSTER: &str = "{kind: postgresql, metadata: {name: shop-db}, spec: {numberOfInstances: 1, \
    postgresql: {version: '17'}, users: {app: [], readers: [nologin]}, databases: \
    {orders: app}, preparedDatabases: {stock: {defaultUsers: true}}}}";

rules!(
    /// A binding gets no Secret until its cluster is there, in the same namespace.
    #[warn(Binding)]
    #[on(Surroundings)]
    #[remedy("create it, or correct the name")]
    #[examples(example("spec.cluster", "cluster: shop", "")
        .among(CLUSTER)
        .binding())]
    fn binding_cluster_unknown<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let node = subject.spec.get("cluster");
        if let Some(name) = node.non_empty().filter(|_| cluster(subject).is_absent()) {
            let cause = format!("there is no postgresql {} in this namespace", Quoted(name));
            report.at(node, cause);
        }
    }

    /// A binding gets a Secret only for a user that the cluster's manifest declares, that can log
    /// in, and that is no system user.
    #[warn(Binding)]
    #[on(Surroundings)]
    #[remedy("add the user to the cluster's spec.users, or name one from there")]
    #[examples(
        example("spec.user", "user: ap", "user: stock_reader_user")
            .among(CLUSTER)
            .binding(),
        example("spec.user", "user: readers", "")
            .among(CLUSTER)
            .binding(),
        example("spec.user", "user: postgres", "")
            .among(CLUSTER)
            .binding(),
    )]
    fn binding_user_unknown<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let node = subject.spec.get("user");
        let Some((cluster, user)) = cluster(subject).present().zip(node.non_empty()) else {
            return;
        };
        let fault = subject.read_other(cluster, |cluster| {
            let role = cluster.roles().iter().find(|role| role.name == user);
            let is_system = cluster.settings.is_reserved_user(user)
                || role.is_some_and(|it| it.origin == Origin::System);
            let declared = cluster.roles().iter().map(|role| &*role.name).take(1000);
            match role {
                _ if is_system => Some(("is a system user, and those are never handed out", None)),
                Some(role) if role.can_log_in => None,
                Some(_) => Some(("is a role that cannot log in", None)),
                None => Some((
                    "is not declared in the cluster's manifest",
                    report.suggest(user, declared).map(|it| printable(it, 64)),
                )),
            }
        });
        if let Some((fault, near)) = fault.flatten() {
            report
                .at(node, format!("{} {fault}", Quoted(user)))
                .or_suggest(near.as_deref());
        }
    }

    /// The Secret is made all the same, and connections fail unless the database was created in
    /// another way. A clone or a standby may have any database.
    #[warn(Binding)]
    #[on(Surroundings)]
    #[remedy("add it to the cluster's spec.databases, or name one from there")]
    #[examples(
        example("spec.database", "database: order", "database: stock")
            .among(CLUSTER)
            .binding(),
    )]
    fn binding_database_unknown<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let node = subject.spec.get("database");
        let Some((cluster, name)) = cluster(subject).present().zip(node.non_empty()) else {
            return;
        };
        let declared = subject.read_other(cluster, |cluster| {
            let plain = cluster
                .spec
                .get("databases")
                .fields()
                .map(|(name, _)| name.to_owned());
            let prepared =
                prepared_databases(cluster.spec, cluster.name).map(|(name, _)| name.into_owned());
            let all = plain.chain(prepared).chain(["postgres".to_owned()]);
            cluster.runs_initdb().then(|| all.collect::<Vec<_>>())
        });
        if let Some(declared) = declared
            .flatten()
            .filter(|all| all.iter().all(|it| it != name))
        {
            let near = report.suggest(name, declared.iter().map(String::as_str).take(1000));
            let cause = format!(
                "the cluster's manifest declares no database {}",
                Quoted(name)
            );
            report
                .at(node, cause)
                .or_suggest(near.map(|near| printable(near, 64)).as_deref());
        }
    }
);

fn cluster<'a>(subject: &Subject<'a>) -> Fact<&'a Neighbour> {
    let name = subject.spec.get("cluster").text().unwrap_or_default();
    subject.neighbour(neighbour::Kind::Postgresql, name)
}
