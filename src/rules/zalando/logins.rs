//! Rules that run the declared roles through `pg_hba`.

use std::borrow::Cow;

use super::hba::{is_in_a_mesh, surely_refuses};
use crate::postgres::hba::{Entry, Line, Match, Reach};
use crate::render::zalando::roles::{Origin, prepared_databases};
use crate::rules::engine::prelude::*;

/// Each is run through the whole list.
const MAX_CLIENTS: usize = 100;

rules!(
    /// The cluster is Ready, and the application gets "no pg_hba.conf entry".
    #[warn(Operator)]
    #[reads(Parameters, Patroni, Roles)]
    #[remedy("add a line for it, unless it connects from inside the Pod")]
    #[examples(example(
        "spec.patroni.pg_hba",
        "users: {app: []}, databases: {orders: app}, patroni: {pg_hba: [local all all trust, \
         'host all,replication postgres,standby all md5', host order app all md5]}",
        "users: {app: []}, databases: {orders: app}, patroni: {pg_hba: [local all all trust, \
         'host all,replication postgres,standby all md5', host orders app all md5]}",
    ))]
    fn hba_locks_out_user<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let is_refused = |database: &str, user: &str| {
            surely_refuses(subject, &["hostssl", "hostnossl"], Some(database), user)
        };
        // A list that keeps the operator out has its own finding.
        if !subject.hba_list().has_children()
            || is_refused("postgres", &subject.settings.super_username)
        {
            return;
        }
        for (database, user) in owners(subject).filter(|it| is_refused(&it.0, &it.1)) {
            let (user, database) = (Quoted(&user), Quoted(&database));
            let cause = format!("no line admits {user} to its database {database}");
            report.at(subject.hba_list(), cause);
        }
    }

    /// Without a CA, PostgreSQL refuses every client that comes to such a line. Where no declared
    /// role is sure to, this is a warning.
    #[deny(Operator)]
    #[reads(Parameters, Patroni, Roles)]
    #[remedy("set spec.tls.caFile, or use a password alone")]
    #[examples(example(
        "spec.patroni.pg_hba[1]",
        "numberOfInstances: 1, patroni: {pg_hba: [local all all trust, hostssl all all all md5 \
         clientcert=verify-ca]}",
        "numberOfInstances: 1, tls: {secretName: a, caFile: ca.crt}, patroni: {pg_hba: [local all \
         all trust, hostssl all all all md5 clientcert=verify-ca]}",
    ))]
    fn hba_certificate_without_ca<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let has_ca = || {
            let container = subject.postgres_container().into_iter();
            let mut variables = container.flat_map(|it| it.get("env").items());
            variables.any(|it| matches!(it.get("name").text(), Some("SSL_CA" | "SSL_CA_FILE")))
                || subject.has_unseen_variables()
                || subject.parameter("ssl_ca_file").is_some()
        };
        for (node, line) in subject.hba_lines().into_iter().flatten() {
            if let Line::Entry(entry) = line.as_ref().unwrap_or(&Line::Blank)
                && entry.asks_for_certificate
                && !has_ca()
            {
                let is_reached = sure_lines(subject).any(|(_, it)| std::ptr::eq(it, entry));
                report
                    .at(
                        *node,
                        "PostgreSQL has no CA by which to verify a client's certificate",
                    )
                    .only_warn_if(!is_reached || subject.stock_image().is_none());
            }
        }
    }

    /// The operator and Patroni store each password as an md5 hash, and the method scram-sha-256
    /// takes none of those.
    #[deny(Operator)]
    #[reads(Parameters, Patroni, Roles)]
    #[remedy("set it to scram-sha-256, or use the method md5, which takes both kinds")]
    #[examples(example(
        "spec.postgresql.parameters[password_encryption]",
        "numberOfInstances: 1, postgresql: {parameters: {password_encryption: md5}}, patroni: \
         {pg_hba: [local all all trust, host all all all scram-sha-256]}",
        "numberOfInstances: 1, postgresql: {parameters: {password_encryption: md5}}, patroni: \
         {pg_hba: [local all all trust, host all all all md5]}",
    ))]
    fn hba_refuses_md5_passwords<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let Some(parameter) = subject
            .parameter("password_encryption")
            .filter(|it| it.is("md5"))
        else {
            return;
        };
        if let Some((user, _)) = sure_lines(subject).find(|it| it.1.method == "scram-sha-256") {
            let cause = format!("pg_hba asks {} for a SCRAM password", Quoted(&user));
            report
                .at(parameter.node, cause)
                .only_warn_if(subject.runs_no_sql());
        }
    }

    /// Spilo's own `pg_hba` sends the members of this role to PAM, and a role is its own member. So
    /// the password in the user's Secret is refused.
    #[warn(Operator)]
    #[reads(Patroni, Roles)]
    #[remedy("give the user another name, or the flag nologin")]
    #[examples(example(
        "spec.users[zalandos]",
        "users: {zalandos: []}",
        "users: {zalandos: [nologin]}",
    ))]
    fn user_is_team_role<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let settings = subject.settings;
        let mut roles = subject.roles().iter();
        if let Some(role) = roles.find(|it| it.name == settings.pam_role_name && it.can_log_in)
            && role.origin == Origin::Users
            && !settings.pam_configuration.is_empty()
            && !subject.hba_list().has_children()
        {
            let cause = "this is the operator's pam_role_name, so it cannot log in with a password";
            report.at(role.node, cause);
        }
    }
);

/// Each declared database, with the user that is to log in as its owner.
fn owners<'s, 'a>(subject: &'s Subject<'a>) -> impl Iterator<Item = (Cow<'a, str>, String)> + 's {
    let owned = subject.spec.get("databases").entries();
    let owned = owned.filter_map(|(name, owner)| Some((name.into(), owner.text()?.to_owned())));
    let prepared = prepared_databases(subject.spec, subject.name).map(|(name, _)| {
        let user = format!("{name}_owner_user");
        (name, user)
    });
    owned.chain(prepared).take(MAX_CLIENTS).filter(|(_, user)| {
        let mut roles = subject.roles().iter();
        roles.any(|it| it.name == *user && it.can_log_in && it.origin != Origin::System)
    })
}

/// The operator, the replicas and the owners, each with the line that is sure to decide on it.
fn sure_lines<'s, 'a>(subject: &'s Subject<'a>) -> impl Iterator<Item = (String, &'s Entry<'a>)> {
    let settings = subject.settings;
    let operator = (Some("postgres".into()), settings.super_username.clone());
    let replica = (None, settings.replication_username.clone());
    let system = [
        settings.enable_database_access.then_some(operator),
        (subject.instances() > 1).then_some(replica),
    ];
    let owners = owners(subject).map(|(database, user)| (Some(database), user));
    let clients = system.into_iter().flatten().chain(owners);
    clients.filter_map(|(database, user)| {
        let entry = sure_line(subject, database.as_deref(), &user)?;
        Some((user, entry))
    })
}

/// For a client in another Pod. `None` if its address, its groups or its use of TLS would decide.
fn sure_line<'s, 'a>(
    subject: &'s Subject<'a>,
    database: Option<&str>,
    user: &str,
) -> Option<&'s Entry<'a>> {
    for (_, line) in subject.hba_lines()? {
        let entry = match line.as_ref().ok()? {
            Line::Blank => continue,
            Line::Opaque => return None,
            Line::Entry(entry) => entry,
        };
        let is_beside_the_way = entry.kind == "local"
            || (entry.kind == "hostnossl" && entry.method == "reject")
            || (entry.reach == Reach::Loopback && !is_in_a_mesh(subject));
        let found = entry.matches(database, user);
        if !is_beside_the_way && found != Match::No {
            let is_sure = found == Match::Yes
                && entry.reach == Reach::Everyone
                && matches!(entry.kind, "host" | "hostssl");
            return is_sure.then_some(entry);
        }
    }
    None
}
