//! `spec.databases` and `spec.preparedDatabases`.

use foldhash::{HashMap, HashSet};

use super::prelude::*;
use super::roles::Origin;
use crate::syntax::names::is_sql_name;

const SQL_NAME: &str = "use letters, digits and '_', with no digit first";

pub const RULES: &[Rule] = &[
    Rule {
        id: "database-name-invalid",
        why: "The operator never creates the database, says so in one line of its log, and reports Running.",
        remedy: SQL_NAME,
        legitimate_if: Some("the database exists already"),
        examples: &[example(
            "spec.databases[order-history]",
            "users: {app: []}, databases: {order-history: app}",
            "users: {app: []}, databases: {order_history: app}",
        )],
        check: |subject, report| report_names(subject, report, subject.spec.get("databases"), "database"),
        ..RULE
    },
    Rule {
        id: "database-owner-unknown",
        runners: POSTGRESQL,
        why: "The owner must be a role that the manifest declares, and not a system or protected one. Otherwise the database is never created, and the status says Running.",
        remedy: "add the owner to spec.users, or name a user from there",
        legitimate_if: Some("the owner is an infrastructure or team role"),
        examples: &[
            example(
                "spec.databases[orders]",
                "users: {app: []}, databases: {orders: ap}",
                "users: {app: []}, databases: {orders: app, postgres: postgres}",
            ),
            example(
                "spec.databases[orders]",
                "databases: {orders: postgres}",
                "preparedDatabases: {shop: {}}, databases: {orders: shop_owner}",
            ),
        ],
        check: owner_unknown,
        ..RULE
    },
    Rule {
        id: "database-name-too-long",
        severity: Warn,
        runners: POSTGRESQL,
        why: "PostgreSQL cuts a name to 63 bytes. The operator looks for the whole name, and tries to create it again at every sync.",
        remedy: "shorten it to 63 bytes",
        examples: &[example(
            "spec.databases[a_database_name_of_sixty_four_characters_is_cut_short_by_servers]",
            "users: {app: []}, databases: {a_database_name_of_sixty_four_characters_is_cut_short_by_servers: app}",
            "users: {app: []}, databases: {a_database_name_of_sixty_three_characters_is_kept_by_the_server: app}",
        )],
        check: |subject, report| {
            let schemas = prepared(subject).flat_map(|(_, database)| database.get("schemas").entries());
            for (name, node) in subject
                .spec
                .get("databases")
                .entries()
                .chain(prepared(subject))
                .chain(schemas)
                .filter(|(name, _)| name.len() > 63)
            {
                report.at(node, format!("the name has {} bytes, and PostgreSQL keeps 63", name.len())).in_key();
            }
        },
        ..RULE
    },
    Rule {
        id: "prepared-database-name-invalid",
        why: "The operator skips the database, and then fails when it connects to it.",
        remedy: SQL_NAME,
        legitimate_if: Some("the database exists already"),
        examples: &[example(
            "spec.preparedDatabases[order-history]",
            "preparedDatabases: {order-history: {}}",
            "preparedDatabases: {order_history: {}}",
        )],
        check: |subject, report| report_names(subject, report, subject.spec.get("preparedDatabases"), "database"),
        ..RULE
    },
    Rule {
        id: "prepared-schema-name-invalid",
        why: "The operator skips such a schema in silence, and PostgreSQL refuses one that starts with `pg_`.",
        remedy: SQL_NAME,
        legitimate_if: Some("the schema exists already"),
        examples: &[
            example(
                "spec.preparedDatabases[shop].schemas[my-data]",
                "preparedDatabases: {shop: {schemas: {my-data: {}}}}",
                "preparedDatabases: {shop: {schemas: {my_data: {}}}}",
            ),
            example(
                "spec.preparedDatabases[shop].schemas[pg_data]",
                "preparedDatabases: {shop: {schemas: {pg_data: {}}}}",
                "preparedDatabases: {shop: {schemas: {pgdata: {}}}}",
            ),
        ],
        check: |subject, report| {
            for (_, database) in prepared(subject) {
                report_names(subject, report, database.get("schemas"), "schema");
                for (_, schema) in database.get("schemas").entries().filter(|(name, _)| name.starts_with("pg_")) {
                    report
                        .at(schema, "PostgreSQL reserves the prefix pg_")
                        .remedy("choose another name")
                        .in_key()
                        .only_warn_if(may_do_no_harm(subject));
                }
            }
        },
        ..RULE
    },
    Rule {
        id: "prepared-secret-name-invalid",
        why: "Each default user gets a Secret that is named after it. Kubernetes refuses the name, and the create fails before any Pod exists.",
        remedy: "write the name in lower case, with a letter first, or turn defaultUsers off",
        examples: &[example(
            "spec.preparedDatabases[Shop]",
            "preparedDatabases: {Shop: {defaultUsers: true}}",
            "preparedDatabases: {Shop: {}}",
        )],
        check: |subject, report| {
            let mut named = HashSet::default();
            for role in subject.roles().iter().filter(|role| role.origin == Origin::PreparedDatabase && role.can_log_in)
            {
                if !subject.can_name_a_secret(&role.name) && named.insert(role.node.anchor()) {
                    report
                        .at(role.node, format!("no Secret can be named after the default user {}", Quoted(&role.name)))
                        .in_key();
                }
            }
        },
        ..RULE
    },
    Rule {
        id: "prepared-secret-namespace-ignored",
        severity: Warn,
        why: "Without the operator's enable_cross_namespace_secret, the Secrets are made in the cluster's own namespace.",
        remedy: "turn on enable_cross_namespace_secret, in the operator and in pgwarden's configuration",
        examples: &[example(
            "spec.preparedDatabases[shop].secretNamespace",
            "metadata: {namespace: db}, preparedDatabases: {shop: {secretNamespace: app}}",
            "metadata: {namespace: db}, preparedDatabases: {shop: {secretNamespace: db}}",
        )],
        check: |subject, report| {
            let own = subject.metadata.get("namespace").text();
            for namespace in prepared(subject).map(|(_, database)| database.get("secretNamespace")) {
                if namespace.filled().zip(own).is_some_and(|(asked, own)| asked != own)
                    && !subject.settings.enable_cross_namespace_secret
                {
                    report.at(namespace, "by default the operator makes no Secret in another namespace");
                }
            }
        },
        ..RULE
    },
    Rule {
        id: "database-declared-twice",
        why: "The owner in `databases` wins, so NAME_owner may not create the schemas of the prepared database.",
        remedy: "remove it from spec.databases",
        examples: &[example(
            "spec.databases[shop]",
            "users: {app: []}, databases: {shop: app}, preparedDatabases: {shop: {schemas: {orders: {}}}}",
            "databases: {shop: shop_owner}, preparedDatabases: {shop: {schemas: {orders: {}}}}",
        )],
        check: |subject, report| {
            let prepared: HashMap<&str, Node<'_>> = prepared(subject).collect();
            let is_in_doubt = !prepared.is_empty() && (!subject.is_create() || may_do_no_harm(subject));
            for (name, owner) in subject.spec.get("databases").entries() {
                let Some(database) = prepared.get(name).filter(|_| owner.text() != Some(&format!("{name}_owner")))
                else {
                    continue;
                };
                let (schemas, has_extensions) = (database.get("schemas"), database.get("extensions").has_children());
                let asks_for_schema = schemas.entries().any(|(schema, _)| schema != "public");
                if asks_for_schema || !schemas.has_children() {
                    let cause = "it is also a prepared database, whose schemas cannot be made under another owner";
                    // NAME_owner is a member of the other roles of its family, and has their rights.
                    let is_family = owner.text().and_then(|owner| owner.strip_prefix(name)).is_some_and(|rest| {
                        ["_owner", "_reader", "_writer"]
                            .iter()
                            .any(|role| rest.trim_end_matches("_user").ends_with(role))
                    });
                    report
                        .at(owner, cause)
                        .in_key()
                        .only_warn_if(is_in_doubt || is_family || !(asks_for_schema || has_extensions));
                }
            }
        },
        ..RULE
    },
    Rule {
        id: "extension-schema-missing",
        why: "CREATE EXTENSION fails for a schema that does not exist, and with it the create. Only an empty name is sure to fail.",
        remedy: "name public, or a schema of this prepared database",
        examples: &[example(
            "spec.preparedDatabases[shop].extensions[pgcrypto]",
            "preparedDatabases: {shop: {extensions: {pgcrypto: ''}}}",
            "preparedDatabases: {shop: {extensions: {pgcrypto: data}}}",
        )],
        check: |subject, report| {
            for (_, database) in prepared(subject).filter(|(_, database)| database.get("extensions").has_children()) {
                let mut known: HashSet<&str> = database.get("schemas").entries().map(|(name, _)| name).collect();
                known.extend(known.is_empty().then_some("data"));
                known.extend(["public", "pg_catalog", "information_schema", "metric_helpers", "user_management"]);
                for (_, node) in database.get("extensions").entries() {
                    if let Some(schema) = node.text().filter(|schema| !known.contains(schema)) {
                        report
                            .at(node, format!("the manifest declares no schema {}", Quoted(schema)))
                            .only_warn_if(!schema.is_empty() || subject.runs_no_sql());
                    }
                }
            }
        },
        ..RULE
    },
];

fn prepared<'a>(subject: &Subject<'a>) -> impl Iterator<Item = (&'a str, Node<'a>)> + use<'a> {
    subject.spec.get("preparedDatabases").entries()
}

fn may_do_no_harm(subject: &Subject<'_>) -> bool {
    subject.runs_no_sql() || subject.is_clone()
}

fn report_names<'a>(subject: &Subject<'a>, report: &mut Report<'a>, map: Node<'a>, what: &str) {
    for (name, node) in map.entries().filter(|(name, _)| !is_sql_name(name)) {
        let draft = report
            .at(node, format!("the operator does not create a {what} named {}", Quoted(name)))
            .in_key()
            .only_warn_if(may_do_no_harm(subject));
        if is_sql_name(&name.replace('-', "_")) {
            draft.remedy(format!("write {}", Quoted(&name.replace('-', "_"))));
        }
    }
}

fn owner_unknown<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
    let settings = subject.settings;
    let declared = subject.roles().iter().filter(|role| role.origin != Origin::System).map(|role| &*role.name);
    let known: HashSet<&str> = declared.chain(settings.infrastructure_roles.iter().map(String::as_str)).collect();
    for (name, node) in subject.spec.get("databases").entries() {
        let Some(owner) = node.text().filter(|owner| !known.contains(owner)) else { continue };
        if owner == settings.super_username
            && (subject.runner == MANAGED || matches!(name, "postgres" | "template0" | "template1"))
        {
            continue;
        }
        let suggestion = report.suggest(owner, known.iter().copied().take(1000));
        let is_reserved = settings.is_reserved_user(owner);
        let what = if is_reserved { "is a system or protected role" } else { "is not declared" };
        let draft = report.at(node, format!("the owner {} {what}, so the database is not created", Quoted(owner)));
        draft.only_warn_if(may_do_no_harm(subject) || (settings.enable_teams_api && !is_reserved));
        if let Some(near) = suggestion {
            draft.remedy(format!("did you mean {}? Otherwise add the owner to spec.users", Quoted(near)));
        } else if is_reserved {
            draft.remedy("declare a user of another name in spec.users, and make that the owner");
        }
    }
}
