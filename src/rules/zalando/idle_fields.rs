//! Rules about fields that another field leaves without effect.

use crate::render::zalando::roles::{
    has_pooler, has_primary_pooler, has_replica_pooler, prepared_databases,
};
use crate::rules::engine::prelude::*;

rules!(
    /// The operator reads the field only together with another one.
    #[warn(Operator)]
    #[reads(Roles, Services, Schedules)]
    #[remedy("add the other field, or remove this one")]
    #[examples(
        example(
            "spec.allowedSourceRanges",
            "enableMasterNodePort: true, allowedSourceRanges: [10.0.0.0/8]",
            "enableMasterLoadBalancer: true, allowedSourceRanges: [10.0.0.0/8]"
        ),
        example(
            "spec.logicalBackupSchedule",
            "logicalBackupSchedule: '0 1 * * *'",
            "logicalBackupSchedule: '0 1 * * *', enableLogicalBackup: false",
        ),
        example(
            "spec.enableMasterPoolerLoadBalancer",
            "enableMasterPoolerLoadBalancer: true",
            "enableMasterPoolerLoadBalancer: true, enableConnectionPooler: true",
        ),
        example(
            "spec.enableReplicaConnectionPooler",
            "numberOfInstances: 1, enableReplicaConnectionPooler: true",
            "enableReplicaConnectionPooler: true",
        ),
        example(
            "spec.env[0]",
            "enableConnectionPooler: true, env: [{name: ALLOW_NOSSL, value: 'true'}]",
            "env: [{name: ALLOW_NOSSL, value: 'true'}]",
        ),
        example(
            "spec.preparedDatabases[shop].schemas[public].defaultUsers",
            "preparedDatabases: {shop: {schemas: {public: {defaultUsers: true}}}}",
            "preparedDatabases: {shop: {schemas: {data: {defaultUsers: true}}}}",
        ),
        example(
            "spec.preparedDatabases[shop].schemas[data].defaultUsers",
            "preparedDatabases: {shop: {schemas: {data: {defaultUsers: true, defaultRoles: \
             false}}}}",
            "preparedDatabases: {shop: {schemas: {data: {defaultRoles: false}}}}",
        )
    )]
    fn field_needs_another<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let spec = subject.spec;
        let schedule = spec.get("logicalBackupSchedule");
        if schedule.non_empty().is_some() && !spec.get("enableLogicalBackup").is_set() {
            report
                .at(schedule, "no backup is taken without enableLogicalBackup")
                .remedy("set that to true");
        }
        for (key, has_it, flag) in [
            (
                "enableMasterPoolerLoadBalancer",
                has_primary_pooler as fn(Node<'_>) -> bool,
                "enableConnectionPooler",
            ),
            (
                "enableReplicaPoolerLoadBalancer",
                has_replica_pooler,
                "enableReplicaConnectionPooler",
            ),
        ] {
            if spec.get(key).is_true() && !has_it(spec) {
                report
                    .at(spec.get(key), "there is no such pooler to expose")
                    .remedy(format!("set {flag}, or remove this"));
            }
        }
        let mut variables = has_pooler(spec)
            .then(|| subject.variables())
            .into_iter()
            .flatten();
        if let Some((_, entry)) = variables.find(|(name, _)| *name == "ALLOW_NOSSL")
            && !spec.at(&["connectionPooler", "dockerImage"]).is_set()
        {
            report
                .at(entry, "the stock pooler demands TLS all the same")
                .remedy("have clients without TLS connect to PostgreSQL itself");
        }
        for (_, database) in spec.get("preparedDatabases").entries() {
            for (name, schema) in database.get("schemas").entries() {
                let (users, roles) = (schema.get("defaultUsers"), schema.get("defaultRoles"));
                if users.is_true() && roles.is_set() && !roles.is_true() {
                    report
                        .at(
                            users,
                            "without the default roles the operator makes no default users",
                        )
                        .remedy("remove defaultRoles, or this");
                } else if users.is_true() && name == "public" {
                    let cause = "the schema public exists already, so the operator gives these \
                                 users no rights in it";
                    report.at(users, cause).remedy(
                        "use the database's own default users, or a schema of another name",
                    );
                }
            }
        }
        let (ranges, has_node_port) = (
            spec.get("allowedSourceRanges"),
            ["enableMasterNodePort", "enableReplicaNodePort"]
                .iter()
                .any(|it| spec.get(it).is_true()),
        );
        if has_node_port
            && ranges.has_children()
            && !subject.exposures().any(|it| it.has_load_balancer())
            && !spec.get("service").is_set()
        {
            report
                .at(
                    ranges,
                    "these restrict only a load balancer, so the node port is open to all",
                )
                .remedy("use a NetworkPolicy, or pg_hba");
        }
        let for_replicas =
            ["enableReplicaConnectionPooler", "enableReplicaLoadBalancer"].map(|key| spec.get(key));
        for flag in for_replicas
            .into_iter()
            .filter(|flag| flag.is_true() && subject.instances() == 1)
        {
            let cause = "with one instance there is no replica, so connections there fail";
            report
                .at(flag, cause)
                .remedy("run two instances, or turn this off");
        }
    }

    /// A logical slot or a stream needs its database, and nothing in the manifest makes it. It may
    /// have been made in another way.
    #[warn(Operator)]
    #[reads(Patroni, Roles)]
    #[remedy("add it to spec.databases, or correct the name")]
    #[examples(example(
        "spec.patroni.slots[cdc].database",
        "patroni: {slots: {cdc: {database: shop, plugin: pgoutput}}}",
        "patroni: {slots: {cdc: {database: shop, plugin: pgoutput}}}, preparedDatabases: {shop: \
         {}}",
    ))]
    fn database_not_declared<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for node in subject
            .slots()
            .map(|(_, slot)| slot)
            .chain(subject.spec.get("streams").items())
            .map(|it| it.get("database"))
            .take(100)
        {
            let is_declared = |name: &str| {
                name == "postgres"
                    || subject
                        .spec
                        .get("databases")
                        .fields()
                        .any(|(it, _)| it == name)
                    || prepared_databases(subject.spec, subject.name).any(|(it, _)| it == name)
            };
            if let Some(name) = node
                .non_empty()
                .filter(|name| subject.runs_initdb() && !is_declared(name))
            {
                let cause = format!("the manifest declares no database {}", Quoted(name));
                report.at(node, cause);
            }
        }
    }

    /// The operator makes the slots and publications of streams only where the CRD of
    /// FabricEventStream is installed, and says nothing otherwise. pgwarden does not see CRDs.
    #[warn(Operator)]
    #[reads(Patroni, Roles)]
    #[remedy("install that CRD and its consumer, if they are not there")]
    #[examples(example(
        "spec.streams",
        "streams: [{applicationId: a, database: postgres, tables: {}}]",
        "streams: []"
    ))]
    fn streams_need_crd<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let streams = subject.spec.get("streams");
        let is_first = || {
            subject
                .old()
                .map_or(subject.is_new, |it| !it.spec.get("streams").has_children())
        };
        if streams.has_children() && is_first() {
            report.at(
                streams,
                "streams do nothing without the CRD of FabricEventStream, which was not checked",
            );
        }
    }

    /// Under load the poolers open this many connections between them, and PostgreSQL refuses the
    /// rest.
    #[warn(Operator)]
    #[reads(Parameters)]
    #[remedy("lower it, or raise max_connections")]
    #[examples(example(
        "spec.connectionPooler.maxDBConnections",
        "connectionPooler: {maxDBConnections: 500}, postgresql: {parameters: {max_connections: \
         '100'}}",
        "connectionPooler: {maxDBConnections: 90}, postgresql: {parameters: {max_connections: \
         '100'}}",
    ))]
    fn pooler_exceeds_connections<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let node = subject.spec.at(&["connectionPooler", "maxDBConnections"]);
        let Some(asked) = node.integer().filter(|_| has_pooler(subject.spec)) else {
            return;
        };
        // Below 25, Patroni uses 100 instead.
        let most = subject
            .parameter("max_connections")
            .and_then(|it| it.number());
        if let Some(most) = most.filter(|most| *most >= 25.0 && asked as f64 > *most) {
            report.at(node, format!("PostgreSQL takes only {most} connections"));
        }
    }
);
