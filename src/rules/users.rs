//! `spec.users`, the roles of prepared databases, and the pooler's user.

use foldhash::{HashMap, HashSet};

use super::prelude::*;
use super::roles::{Origin, has_pooler};
use crate::model::users::{FLAGS, flag};
use crate::syntax::names::{is_identifier, is_user_name};

const ROTATION_LISTS: [&str; 2] = ["usersWithSecretRotation", "usersWithInPlaceSecretRotation"];

pub const RULES: &[Rule] = &[
    Rule {
        id: "user-name-invalid",
        runners: POSTGRESQL,
        why: "The user's Secret is named after it. The operator fails the create, or stops every sync at its first step.",
        remedy: "use lower-case letters, digits, '_', '-' and '.', with a letter or digit at each end",
        examples: &[example("spec.users[ShopApp]", "users: {ShopApp: []}", "users: {shop_app.eu-1: []}")],
        check: |subject, report| {
            for (name, user) in subject.spec.get("users").entries().filter(|(name, _)| !is_user_name(name)) {
                let draft = report.at(user, format!("{} cannot be the name of a user", Quoted(name))).in_key();
                if is_user_name(&name.to_ascii_lowercase()) {
                    draft.remedy(format!("write it in lower case, as {}", Quoted(&name.to_ascii_lowercase())));
                }
            }
        },
        ..RULE
    },
    Rule {
        id: "user-name-reserved",
        runners: POSTGRESQL,
        why: "PostgreSQL refuses to create the role, and the create or update fails.",
        remedy: "choose another name",
        examples: &[
            example("spec.users[pg_app]", "users: {pg_app: []}", "users: {pgapp: []}"),
            example("spec.preparedDatabases[pg]", "preparedDatabases: {pg: {}}", "preparedDatabases: {pgdb: {}}"),
        ],
        check: |subject, report| {
            let mut named = HashSet::default();
            let is_reserved = |name: &str| name == "public" || name == "none" || name.starts_with("pg_");
            for role in subject.roles().iter().filter(|role| {
                role.origin != Origin::System && is_reserved(&role.name) && named.insert(role.node.anchor())
            }) {
                report
                    .at(role.node, format!("PostgreSQL reserves the role name {}", Quoted(&role.name)))
                    .in_key()
                    .only_warn_if(subject.runs_no_sql());
            }
        },
        ..RULE
    },
    Rule {
        id: "user-name-protected",
        severity: Warn,
        why: "The operator skips the entry with a line in its log: the flags are not applied, and there is no Secret.",
        remedy: "choose another name, or change protected_role_names",
        examples: &[example(
            "spec.users[admin]",
            "users: {admin: [createdb]}",
            "users: {postgres: [superuser], shop_admin: []}",
        )],
        check: |subject, report| {
            for (name, user) in subject.spec.get("users").entries() {
                if subject.settings.protected_role_names.iter().any(|protected| protected == name) {
                    report
                        .at(
                            user,
                            format!(
                                "the operator protects the name {}, so it makes neither this user nor its Secret",
                                Quoted(name)
                            ),
                        )
                        .in_key();
                }
            }
        },
        ..RULE
    },
    Rule {
        id: "user-flag-unknown",
        runners: POSTGRESQL,
        why: "A flag that the operator does not know stops it at the first step of every create and sync.",
        remedy: "use superuser, inherit, login, createrole, createdb, replication or bypassrls, each with or without no before it",
        examples: &[example("spec.users[app][0]", "users: {app: [create_db]}", "users: {app: [NOCREATEDB]}")],
        check: |subject, report| {
            for node in
                subject.roles().iter().filter(|role| role.origin == Origin::Users).flat_map(|role| role.node.items())
            {
                if let Some(text) = node.text().filter(|text| flag(text).is_none()) {
                    report.at(node, format!("{} is not a flag of a role", Quoted(text)));
                }
            }
        },
        ..RULE
    },
    Rule {
        id: "user-flags-conflict",
        runners: POSTGRESQL,
        why: "The CRD checks each flag alone. The operator fails the create, or stops every sync at its first step.",
        remedy: "remove one of the two",
        examples: &[example("spec.users[app]", "users: {app: [login, NOLOGIN]}", "users: {app: [login, NOCREATEDB]}")],
        check: |subject, report| {
            for role in subject.roles().iter().filter(|role| role.origin == Origin::Users) {
                if !role.node.items().any(|item| item.text().is_some_and(|text| text.starts_with(['n', 'N']))) {
                    continue;
                }
                let has = |wanted| role.node.items().any(|item| item.text().and_then(flag) == Some(wanted));
                for name in FLAGS.into_iter().filter(|name| has((*name, true)) && has((*name, false))) {
                    report.at(role.node, format!("the user has both {name} and no{name}")).same_while(name);
                }
            }
        },
        ..RULE
    },
    Rule {
        id: "user-secret-collision",
        runners: POSTGRESQL,
        why: "A Secret's name has '-' where the user's has '_'. Two users that want one Secret fail the create and every sync.",
        remedy: "rename one of the two",
        examples: &[example(
            "spec.users[shop_app]",
            "users: {shop-app: [], shop_app: []}",
            "users: {shop-app: [], shop_api: []}",
        )],
        check: |subject, report| {
            if !subject.roles().iter().any(|role| role.name.contains('-')) {
                return;
            }
            let settings = subject.settings;
            let may_work = subject.runner == OPERATOR
                && (subject.is_standby()
                    || settings.enable_password_rotation
                    || settings.enable_cross_namespace_secret
                    || ROTATION_LISTS.iter().any(|list| subject.spec.get(list).has_children()));
            let mut owners = HashMap::default();
            for role in subject.roles().iter().filter(|role| role.can_log_in || role.origin == Origin::Users) {
                if let Some(other) = owners.insert(role.name.replace('_', "-"), &role.name) {
                    report
                        .at(
                            role.node,
                            format!("the users {} and {} would share one Secret", Quoted(other), Quoted(&role.name)),
                        )
                        .in_key()
                        .only_warn_if(may_work);
                }
            }
        },
        ..RULE
    },
    Rule {
        id: "role-name-too-long",
        runners: POSTGRESQL,
        why: "PostgreSQL cuts a name to 63 bytes. The operator then takes the cut role for one that was removed, and stops it from logging in.",
        remedy: "shorten the name",
        examples: &[example(
            "spec.users[a_user_name_of_sixty_four_characters_which_postgresql_cuts_short]",
            "users: {a_user_name_of_sixty_four_characters_which_postgresql_cuts_short: []}",
            "users: {a_user_name_of_sixty_three_characters_which_postgresql_keeps_ok: []}",
        )],
        check: |subject, report| {
            let mut named = HashSet::default();
            // Login roles first, since one finding stands for a prepared database's whole family.
            for logs_in in [true, false] {
                for role in subject.roles().iter().filter(|role| {
                    role.name.len() > 63 && role.can_log_in == logs_in && named.insert(role.node.anchor())
                }) {
                    let cause = format!(
                        "the role {} has {} bytes, and PostgreSQL keeps 63",
                        Quoted(&role.name),
                        role.name.len()
                    );
                    report.at(role.node, cause).in_key().only_warn_if(!logs_in || subject.runs_no_sql());
                }
            }
        },
        ..RULE
    },
    Rule {
        id: "rotation-user-unknown",
        severity: Warn,
        why: "A name in a rotation list that is no user of the cluster, or that is also told to ignore rotation, is never rotated.",
        remedy: "name a user from spec.users, and list it once",
        examples: &[example(
            "spec.usersWithSecretRotation[0]",
            "users: {app: []}, usersWithSecretRotation: [ap]",
            "users: {app: []}, usersWithSecretRotation: [app]",
        )],
        check: |subject, report| {
            let mut listed = ROTATION_LISTS.iter().flat_map(|list| subject.spec.get(list).items()).peekable();
            if listed.peek().is_none() {
                return;
            }
            let known: HashSet<&str> = subject
                .roles()
                .iter()
                .map(|role| &*role.name)
                .chain(subject.settings.infrastructure_roles.iter().map(String::as_str))
                .collect();
            let ignoring: HashSet<&str> =
                subject.spec.get("usersIgnoringSecretRotation").items().filter_map(|item| item.text()).collect();
            for (node, name) in listed.filter_map(|node| Some((node, node.text()?))) {
                if !known.contains(name) {
                    report.at(node, format!("{} is not a user of this cluster, so nothing is rotated", Quoted(name)));
                } else if ignoring.contains(name) {
                    report.at(
                        node,
                        format!("{} is also in usersIgnoringSecretRotation, so it is not rotated", Quoted(name)),
                    );
                }
            }
        },
        ..RULE
    },
    Rule {
        id: "pooler-user-unusable",
        why: "The pooler's Pods mount the Secret of this user. For a protected name, or one that no Secret can have, they never start.",
        remedy: "use a name of lower-case letters, digits and '_' that is not protected, or leave it out",
        examples: &[example(
            "spec.connectionPooler.user",
            "connectionPooler: {user: admin}",
            "connectionPooler: {user: bouncer}",
        )],
        check: |subject, report| {
            let user = subject.spec.get("connectionPooler").get("user");
            let Some(name) = user.filled().filter(|_| has_pooler(subject.spec)) else { return };
            if subject.settings.is_reserved_user(name) {
                let has_secret = !subject.settings.protected_role_names.iter().any(|protected| protected == name);
                report
                    .at(user, format!("the operator does not make {} a pooler's user", Quoted(name)))
                    .only_warn_if(has_secret);
            } else if !subject.can_name_a_secret(name) {
                report.at(user, format!("no Secret can be named after {}", Quoted(name)));
            }
        },
        ..RULE
    },
    Rule {
        id: "pooler-identity-invalid",
        why: "The pooler's user and schema go into SQL without quotes, so setting up its lookup function fails.",
        remedy: "use letters, digits and '_', with no digit first",
        examples: &[example(
            "spec.connectionPooler.schema",
            "connectionPooler: {schema: pg-bouncer}",
            "connectionPooler: {schema: PgBouncer}",
        )],
        check: |subject, report| {
            for node in ["user", "schema"].map(|key| subject.spec.get("connectionPooler").get(key)) {
                let is_sql = |name: &str| {
                    name.starts_with('"')
                        || (name != "user" && !name.starts_with('$') && is_identifier(&name.replace('$', "_")))
                };
                if let Some(name) = node.filled().filter(|name| !is_sql(name) && has_pooler(subject.spec)) {
                    report
                        .at(node, format!("{} is not a name that SQL takes without quotes", Quoted(name)))
                        .only_warn_if(subject.runs_no_sql());
                }
            }
        },
        ..RULE
    },
];
