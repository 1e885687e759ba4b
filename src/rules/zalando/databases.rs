//! Rules about the databases and schemas that the operator makes.

use foldhash::{HashMap, HashSet};

use crate::render::zalando::roles::Origin;
use crate::rules::engine::prelude::*;
use crate::rules::postgres::databases::sql_may_not_be_needed;
use crate::syntax::names::is_sql_name;

const USE_AN_SQL_NAME: &str = "use letters, digits and '_', with no digit first";

rules!(
    /// The operator never creates the database, says so in one line of its log, and reports
    /// Running.
    #[deny(Operator)]
    #[reads(Roles)]
    #[remedy(USE_AN_SQL_NAME)]
    #[legitimate_if("the database exists already")]
    #[examples(example(
        "spec.databases[order-history]",
        "users: {app: []}, databases: {order-history: app}",
        "users: {app: []}, databases: {order_history: app}",
    ))]
    fn database_name_invalid<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        report_names(subject, report, subject.spec.get("databases"), "database");
    }

    /// The operator skips the database, and then fails when it connects to it.
    #[deny(Operator)]
    #[reads(Roles)]
    #[remedy(USE_AN_SQL_NAME)]
    #[legitimate_if("the database exists already")]
    #[examples(example(
        "spec.preparedDatabases[order-history]",
        "preparedDatabases: {order-history: {}}",
        "preparedDatabases: {order_history: {}}",
    ))]
    fn prepared_database_name_invalid<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        report_names(
            subject,
            report,
            subject.spec.get("preparedDatabases"),
            "database",
        );
    }

    /// The operator skips such a schema in silence, and PostgreSQL refuses one that starts with
    /// `pg_`.
    #[deny(Operator)]
    #[reads(Roles)]
    #[remedy(USE_AN_SQL_NAME)]
    #[legitimate_if("the schema exists already")]
    #[examples(
        example(
            "spec.preparedDatabases[shop].schemas[my-data]",
            "preparedDatabases: {shop: {schemas: {my-data: {}}}}",
            "preparedDatabases: {shop: {schemas: {my_data: {}}}}",
        ),
        example(
            "spec.preparedDatabases[shop].schemas[pg_data]",
            "preparedDatabases: {shop: {schemas: {pg_data: {}}}}",
            "preparedDatabases: {shop: {schemas: {pgdata: {}}}}",
        )
    )]
    fn prepared_schema_name_invalid<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for (_, database) in subject.prepared_entries() {
            report_names(subject, report, database.get("schemas"), "schema");
            for (_, schema) in database
                .get("schemas")
                .entries()
                .filter(|(name, _)| name.starts_with("pg_"))
            {
                report
                    .at(schema, "PostgreSQL reserves the prefix pg_")
                    .remedy("choose another name")
                    .in_key()
                    .only_warn_if(sql_may_not_be_needed(subject));
            }
        }
    }

    /// Each default user gets a Secret that is named after it. Kubernetes refuses the name, and the
    /// create fails before any Pod exists.
    #[deny(Operator)]
    #[reads(Roles)]
    #[remedy("write the name in lower case, with a letter first, or turn defaultUsers off")]
    #[examples(example(
        "spec.preparedDatabases[Shop]",
        "preparedDatabases: {Shop: {defaultUsers: true}}",
        "preparedDatabases: {Shop: {}}",
    ))]
    fn prepared_secret_name_invalid<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let mut named = HashSet::default();
        for role in subject
            .roles()
            .iter()
            .filter(|role| role.origin == Origin::PreparedDatabase && role.can_log_in)
        {
            if !subject.can_name_a_secret(&role.name) && named.insert(role.node.anchor()) {
                let cause = format!(
                    "no Secret can be named after the default user {}",
                    Quoted(&role.name)
                );
                report.at(role.node, cause).in_key();
            }
        }
    }

    /// Without the operator's enable_cross_namespace_secret, the Secrets are made in the cluster's
    /// own namespace.
    #[warn(Operator)]
    #[reads(Roles)]
    #[remedy(
        "turn on enable_cross_namespace_secret, in the operator and in pgwarden's \
             configuration"
    )]
    #[examples(example(
        "spec.preparedDatabases[shop].secretNamespace",
        "metadata: {namespace: db}, preparedDatabases: {shop: {secretNamespace: app}}",
        "metadata: {namespace: db}, preparedDatabases: {shop: {secretNamespace: db}}",
    ))]
    fn prepared_secret_namespace_ignored<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let own = subject.metadata.get("namespace").text();
        for namespace in subject
            .prepared_entries()
            .map(|(_, database)| database.get("secretNamespace"))
        {
            if namespace
                .non_empty()
                .zip(own)
                .is_some_and(|(asked, own)| asked != own)
                && !subject.settings.enable_cross_namespace_secret
            {
                report.at(
                    namespace,
                    "by default the operator makes no Secret in another namespace",
                );
            }
        }
    }

    /// The owner in `databases` wins, so NAME_owner may not create the schemas of the prepared
    /// database. The create fails, and later syncs report Running without the schemas and
    /// extensions.
    #[warn(Operator)]
    #[reads(Roles)]
    #[remedy("remove it from spec.databases")]
    #[examples(example(
        "spec.databases[shop]",
        "users: {app: []}, databases: {shop: app}, preparedDatabases: {shop: {schemas: {orders: \
         {}}}}",
        "databases: {shop: shop_owner}, preparedDatabases: {shop: {schemas: {orders: {}}}}",
    ))]
    fn database_declared_twice<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let plain = subject.spec.get("databases").entries();
        let plain: HashSet<&str> = plain.map(|(name, _)| name).collect();
        let prepared: HashMap<&str, Node<'_>> = subject
            .prepared_entries()
            .filter(|(name, _)| plain.contains(name))
            .collect();
        for (name, owner) in subject.spec.get("databases").entries() {
            let Some(database) = prepared
                .get(name)
                .filter(|_| owner.text() != Some(&format!("{name}_owner")))
            else {
                continue;
            };
            let schemas = database.get("schemas");
            if !schemas.has_children() || schemas.entries().any(|(schema, _)| schema != "public") {
                let cause = "it is also a prepared database, whose schemas cannot be made under \
                             another owner";
                report.at(owner, cause).in_key();
            }
        }
    }
);

fn report_names<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>, map: Node<'a>, what: &str) {
    for (name, node) in map.entries().filter(|(name, _)| !is_sql_name(name)) {
        let cause = format!(
            "the operator does not create a {what} named {}",
            Quoted(name)
        );
        let draft = report
            .at(node, cause)
            .in_key()
            .only_warn_if(sql_may_not_be_needed(subject));
        if is_sql_name(&name.replace('-', "_")) {
            draft.remedy(format!("write {}", Quoted(&name.replace('-', "_"))));
        }
    }
}
