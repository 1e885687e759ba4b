//! Rules about the owners and name lengths of databases.

use std::cell::LazyCell;

use foldhash::{HashSet, HashSetExt};

use crate::render::zalando::roles::Origin;
use crate::rules::engine::prelude::*;
use crate::rules::kubernetes::volumes::may_bring_data;

rules!(
    /// The owner must be a role that the manifest declares, and not a system or protected one.
    /// Otherwise the database is never created, and the status says Running.
    #[deny(Operator, Managed)]
    #[reads(Roles)]
    #[remedy("add the owner to spec.users, or name a user from there")]
    #[legitimate_if("the owner is an infrastructure or team role")]
    #[examples(
        example(
            "spec.databases[orders]",
            "users: {app: []}, databases: {orders: ap}",
            "users: {app: []}, databases: {orders: app, postgres: postgres}",
        ),
        example(
            "spec.databases[orders]",
            "databases: {orders: postgres}",
            "preparedDatabases: {shop: {}}, databases: {orders: shop_owner}",
        )
    )]
    fn database_owner_unknown<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let settings = subject.settings;
        let declared = subject
            .roles()
            .iter()
            .filter(|role| role.origin != Origin::System)
            .map(|role| &*role.name);
        // Only the operator makes infrastructure and team roles.
        let has_operator = subject.mode != Managed;
        let infrastructure = settings
            .infrastructure_roles
            .iter()
            .filter(|_| has_operator);
        let mut known = HashSet::with_capacity(subject.roles().len());
        known.extend(declared.chain(infrastructure.map(String::as_str)));
        let has_unseen_roles =
            settings.enable_teams_api || !settings.infrastructure_roles_secret_name.is_empty();
        let made = LazyCell::new(|| subject.old().map(made_databases).unwrap_or_default());
        for (name, node) in subject.spec.get("databases").entries() {
            let Some(owner) = node.text().filter(|owner| !known.contains(owner)) else {
                continue;
            };
            if owner == settings.super_username
                && (subject.mode == Managed
                    || matches!(name, "postgres" | "template0" | "template1"))
            {
                continue;
            }
            // No role is dropped when it leaves the manifest, so one that was made can go on
            // owning.
            if made.contains(&(name, owner)) {
                let cause = format!(
                    "the owner {} is no longer declared, so a new cluster would lack this \
                     database",
                    Quoted(owner)
                );
                report.at(node, cause).only_warn_if(true);
                continue;
            }
            let suggestion = report.suggest(owner, known.iter().copied().take(1000));
            let is_reserved = settings.is_reserved_user(owner);
            let what = if is_reserved {
                "is a system or protected role"
            } else {
                "is not declared"
            };
            let cause = format!(
                "the owner {} {what}, so the database is not created",
                Quoted(owner)
            );
            let draft = report.at(node, cause);
            draft.only_warn_if(
                sql_may_not_be_needed(subject)
                    || (has_operator && has_unseen_roles && !is_reserved),
            );
            if let Some(near) = suggestion {
                draft.remedy(format!(
                    "did you mean {}? Otherwise add the owner to spec.users",
                    Quoted(near)
                ));
            } else if is_reserved {
                draft.remedy(
                    "declare a user of another name in spec.users, and make that the \
                              owner",
                );
            }
        }
    }

    /// PostgreSQL cuts a name to 63 bytes. The operator looks for the whole name, and tries to
    /// create it again at every sync.
    #[warn(Operator, Managed)]
    #[reads(Roles)]
    #[remedy("shorten it to 63 bytes")]
    #[examples(example(
        "spec.databases[a_database_name_of_sixty_four_characters_is_cut_short_by_servers]",
        "users: {app: []}, databases: \
         {a_database_name_of_sixty_four_characters_is_cut_short_by_servers: app}",
        "users: {app: []}, databases: \
         {a_database_name_of_sixty_three_characters_is_kept_by_the_server: app}",
    ))]
    fn database_name_too_long<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let schemas = subject
            .prepared_entries()
            .flat_map(|(_, database)| database.get("schemas").entries());
        for (name, node) in subject
            .spec
            .get("databases")
            .entries()
            .chain(subject.prepared_entries())
            .chain(schemas)
            .filter(|(name, _)| name.len() > 63)
        {
            let cause = format!("the name has {} bytes, and PostgreSQL keeps 63", name.len());
            report.at(node, cause).in_key();
        }
    }
);

/// Each database that a stored manifest has had made, with its owner.
fn made_databases<'a>(stored: &Subject<'a>) -> HashSet<(&'a str, &'a str)> {
    let has_run = stored.phase().has_run() && !stored.runs_no_sql();
    let roles = stored
        .roles()
        .iter()
        .filter(|role| has_run && role.origin != Origin::System);
    let owners: HashSet<&str> = roles.map(|role| &*role.name).collect();
    let databases = stored.spec.get("databases").fields();
    let owned = databases.filter_map(|(name, owner)| Some((name, owner.text()?)));
    owned.filter(|(_, owner)| owners.contains(owner)).collect()
}

pub fn sql_may_not_be_needed(subject: &Subject<'_>) -> bool {
    subject.runs_no_sql() || subject.is_clone() || may_bring_data(subject)
}
