//! Rules about the names and flags of users, and of the roles of prepared databases.

use foldhash::{HashMap, HashSet};

use crate::model::users::{FLAGS, flag};
use crate::render::zalando::roles::Origin;
use crate::rules::engine::prelude::*;
use crate::syntax::names::is_user_name;

pub const ROTATION_LISTS: [&str; 2] = ["usersWithSecretRotation", "usersWithInPlaceSecretRotation"];

rules!(
    /// The user's Secret is named after it. The operator fails the create, or stops every sync at
    /// its first step.
    #[deny(Operator, Managed)]
    #[reads(Roles)]
    #[remedy(
        "use lower-case letters, digits, '_', '-' and '.', with a letter or digit at each \
              end"
    )]
    #[examples(example(
        "spec.users[ShopApp]",
        "users: {ShopApp: []}",
        "users: {shop_app.eu-1: []}",
    ))]
    fn user_name_invalid<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for (name, user) in subject
            .spec
            .get("users")
            .entries()
            .filter(|(name, _)| !is_user_name(name))
        {
            let cause = format!("{} cannot be the name of a user", Quoted(name));
            let draft = report.at(user, cause).in_key();
            if is_user_name(&name.to_ascii_lowercase()) {
                draft.remedy(format!(
                    "write it in lower case, as {}",
                    Quoted(&name.to_ascii_lowercase())
                ));
            }
        }
    }

    /// PostgreSQL refuses to create the role, and the create or update fails.
    #[deny(Operator, Managed)]
    #[reads(Roles)]
    #[remedy("choose another name")]
    #[examples(
        example("spec.users[pg_app]", "users: {pg_app: []}", "users: {pgapp: []}",),
        example(
            "spec.preparedDatabases[pg]",
            "preparedDatabases: {pg: {}}",
            "preparedDatabases: {pgdb: {}}",
        )
    )]
    fn user_name_reserved<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let mut named = HashSet::default();
        let is_reserved =
            |name: &str| name == "public" || name == "none" || name.starts_with("pg_");
        for role in subject.roles().iter().filter(|role| {
            role.origin != Origin::System
                && is_reserved(&role.name)
                && named.insert(role.node.anchor())
        }) {
            let cause = format!("PostgreSQL reserves the role name {}", Quoted(&role.name));
            report
                .at(role.node, cause)
                .in_key()
                .only_warn_if(subject.runs_no_sql());
        }
    }

    /// A flag that the operator does not know stops it at the first step of every create and sync.
    #[deny(Operator, Managed)]
    #[reads(Roles)]
    #[remedy(
        "use superuser, inherit, login, createrole, createdb, replication or bypassrls, each \
             with or without no before it"
    )]
    #[examples(example(
        "spec.users[app][0]",
        "users: {app: [create_db]}",
        "users: {app: [NOCREATEDB]}",
    ))]
    fn user_flag_unknown<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for node in subject
            .roles()
            .iter()
            .filter(|role| role.origin == Origin::Users)
            .flat_map(|role| role.node.items())
        {
            if let Some(text) = node.text().filter(|text| flag(text).is_none()) {
                // People put a password here, as in CREATE ROLE, so only a misspelt flag is
                // repeated.
                let attribute = text.strip_prefix("no").unwrap_or(text);
                let cause = match report.suggest(attribute, FLAGS) {
                    Some(_) => format!("{} is not a flag of a role", Quoted(text)),
                    None => "this is not a flag of a role".to_owned(),
                };
                report.at(node, cause);
            }
        }
    }

    /// The CRD checks each flag alone. The operator fails the create, or stops every sync at its
    /// first step.
    #[deny(Operator, Managed)]
    #[reads(Roles)]
    #[remedy("remove one of the two")]
    #[examples(example(
        "spec.users[app]",
        "users: {app: [login, NOLOGIN]}",
        "users: {app: [login, NOCREATEDB]}",
    ))]
    fn user_flags_conflict<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for role in subject
            .roles()
            .iter()
            .filter(|role| role.origin == Origin::Users)
        {
            if !role
                .node
                .items()
                .any(|item| item.text().is_some_and(|text| text.starts_with(['n', 'N'])))
            {
                continue;
            }
            let has = |wanted| {
                role.node
                    .items()
                    .any(|item| item.text().and_then(flag) == Some(wanted))
            };
            for name in FLAGS
                .into_iter()
                .filter(|name| has((*name, true)) && has((*name, false)))
            {
                report
                    .at(role.node, format!("the user has both {name} and no{name}"))
                    .same_while(name);
            }
        }
    }

    /// A Secret's name has '-' where the user's has '_'. Two users that want one Secret fail the
    /// create and every sync.
    #[deny(Operator, Managed)]
    #[reads(Roles)]
    #[remedy("rename one of the two")]
    #[examples(example(
        "spec.users[shop_app]",
        "users: {shop-app: [], shop_app: []}",
        "users: {shop-app: [], shop_api: []}",
    ))]
    fn user_secret_collision<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        if !subject.roles().iter().any(|role| role.name.contains('-')) {
            return;
        }
        let settings = subject.settings;
        let may_work = subject.mode == Operator
            && (subject.is_standby()
                || settings.enable_password_rotation
                || settings.enable_cross_namespace_secret
                || ROTATION_LISTS
                    .iter()
                    .any(|list| subject.spec.get(list).has_children()));
        let mut owners = HashMap::default();
        for role in subject.roles().iter().filter(|role| role.has_secret()) {
            if let Some(other) = owners.insert(role.name.replace('_', "-"), &role.name) {
                let cause = format!(
                    "the users {} and {} would share one Secret",
                    Quoted(other),
                    Quoted(&role.name)
                );
                report.at(role.node, cause).in_key().only_warn_if(may_work);
            }
        }
    }

    /// PostgreSQL cuts a name to 63 bytes. The operator then takes the cut role for one that was
    /// removed, and stops it from logging in.
    #[deny(Operator, Managed)]
    #[reads(Roles)]
    #[remedy("shorten the name")]
    #[examples(example(
        "spec.users[a_user_name_of_sixty_four_characters_which_postgresql_cuts_short]",
        "users: {a_user_name_of_sixty_four_characters_which_postgresql_cuts_short: []}",
        "users: {a_user_name_of_sixty_three_characters_which_postgresql_keeps_ok: []}",
    ))]
    fn role_name_too_long<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let mut named = HashSet::default();
        // Login roles first, since one finding stands for a prepared database's whole family.
        for logs_in in [true, false] {
            for role in subject.roles().iter().filter(|role| {
                role.name.len() > 63
                    && role.can_log_in == logs_in
                    && named.insert(role.node.anchor())
            }) {
                let cause = format!(
                    "the role {} has {} bytes, and PostgreSQL keeps 63",
                    Quoted(&role.name),
                    role.name.len()
                );
                report
                    .at(role.node, cause)
                    .in_key()
                    .only_warn_if(!logs_in || subject.runs_no_sql());
            }
        }
    }
);
