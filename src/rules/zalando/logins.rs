//! Rules that run the declared roles through `pg_hba`.

use super::clients::{self, Client, first_line, surely_refuses};
use crate::postgres::hba::{Entry, Line, Match, Reach};
use crate::render::zalando::roles::Origin;
use crate::rules::engine::prelude::*;

rules!(
    /// The cluster is Ready, and the application gets "no pg_hba.conf entry".
    #[warn(Operator)]
    #[reads(Parameters, Patroni, Roles)]
    #[remedy("add a line for it, unless it connects from inside the Pod")]
    #[examples(
        example(
            "spec.patroni.pg_hba",
            "numberOfInstances: 1, users: {app: []}, patroni: {pg_hba: [local all all trust, host \
             all postgres all md5]}",
            "numberOfInstances: 1, users: {app: [nologin]}, patroni: {pg_hba: [local all all \
             trust, host all postgres all md5]}",
        ),
        example(
            "spec.patroni.pg_hba",
            "users: {app: []}, databases: {orders: app}, patroni: {pg_hba: [local all all trust, \
         'host all,replication postgres,standby all md5', host order app all md5]}",
            "users: {app: []}, databases: {orders: app}, patroni: {pg_hba: [local all all trust, \
         'host all,replication postgres,standby all md5', host orders app all md5]}",
        )
    )]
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
        for Client { database, user, .. } in clients::with_databases(subject) {
            let database = database.unwrap_or_default();
            if is_refused(&database, &user) {
                let cause = format!(
                    "no line admits {} to its database {}",
                    Quoted(&user),
                    Quoted(&database)
                );
                report.at(subject.hba_list(), cause);
            }
        }
        // It may be meant for a database that is made in another way, or for replication.
        let is_named = |user: &str| {
            subject
                .hba_list()
                .items()
                .filter_map(|it| it.text())
                .any(|line| line.split([' ', '\t', ',', '"']).any(|it| it == user))
        };
        let is_refused_everywhere = |user: &&str| {
            is_refused("postgres", user)
                && clients::databases(subject).all(|it| is_refused(&it, user))
        };
        for user in clients::without_databases(subject)
            .filter(|it| !is_named(it))
            .filter(is_refused_everywhere)
        {
            report.at(
                subject.hba_list(),
                format!("no line admits {} to any declared database", Quoted(user)),
            );
        }
    }

    /// PgBouncer logs in as its own user to look a client's password up, in the database that the
    /// client asks for. Without a line for that, every login through it fails.
    #[deny(Operator)]
    #[reads(Patroni, Roles)]
    #[remedy("add a hostssl line for the pooler's user")]
    #[legitimate_if("the pooler serves only other databases")]
    #[examples(example(
        "spec.patroni.pg_hba",
        "numberOfInstances: 1, enableConnectionPooler: true, users: {app: []}, databases: \
         {orders: app}, patroni: {pg_hba: [local all all trust, 'host all postgres,app all md5']}",
        "numberOfInstances: 1, enableConnectionPooler: true, users: {app: []}, databases: \
         {orders: app}, patroni: {pg_hba: [local all all trust, 'host all postgres,app,pooler all \
         md5']}"
    ))]
    fn hba_locks_out_pooler<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let Some(user) = clients::pooler(subject).filter(|_| subject.hba_list().has_children())
        else {
            return;
        };
        let is_refused =
            |database: &str| surely_refuses(subject, &["hostssl"], Some(database), user);
        let mut databases = Vec::from_iter(clients::databases(subject));
        let is_guess = databases.is_empty()
            || subject
                .spec
                .at(&["connectionPooler", "dockerImage"])
                .is_set();
        databases.extend(databases.is_empty().then(|| "postgres".into()));
        if let Some(database) = databases.iter().find(|it| is_refused(it)) {
            let cause = format!(
                "no line admits the pooler's user {} to {}",
                Quoted(user),
                Quoted(database)
            );
            report
                .at(subject.hba_list(), cause)
                .only_warn_if(is_guess || !databases.iter().all(|it| is_refused(it)));
        }
    }

    /// The operator, the replicas and the pooler have a password and nothing else, and no Pod runs
    /// an ident server. The first line that matches decides. Where the line covers only some
    /// addresses, or asks another service, this is a warning.
    #[deny(Operator)]
    #[reads(Patroni, Roles)]
    #[remedy("put a line with the method md5 for this user before it")]
    #[legitimate_if("the client has that means to log in")]
    #[examples(
        example(
            "spec.patroni.pg_hba[1]",
            "numberOfInstances: 1, patroni: {pg_hba: [local all all trust, host all all all \
             ident]}",
            "numberOfInstances: 1, patroni: {pg_hba: [local all all trust, host all postgres all \
             md5, host all all all ldap ldapserver=a ldapprefix=b]}"
        ),
        example(
            "spec.patroni.pg_hba[1]",
            "numberOfInstances: 1, spiloFSGroup: 103, tls: {secretName: a, caFile: ca.crt}, \
             patroni: {pg_hba: [local all all trust, hostssl all all all cert]}",
            "numberOfInstances: 1, spiloFSGroup: 103, tls: {secretName: a, caFile: ca.crt}, \
             patroni: {pg_hba: [local all all trust, hostssl all postgres all md5, hostssl all \
             all all cert]}"
        )
    )]
    fn hba_method_unusable<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let mut reported = Vec::new();
        for client in clients::all(subject).filter(|_| subject.hba_list().has_children()) {
            let Some((entry, is_sure)) = first_line(subject, "hostssl", &client) else {
                continue;
            };
            let is_impossible = entry.method == "ident"
                || (client.is_system && (entry.asks_for_certificate || entry.method == "gss"));
            let is_foreign =
                client.is_system && matches!(entry.method, "ldap" | "radius" | "pam" | "oauth");
            let is_wide = is_sure
                || (entry.reach == Reach::Family
                    && entry.matches(client.database.as_deref(), &client.user) == Match::Yes);
            if (is_impossible || is_foreign)
                && is_wide
                && !reported.contains(&std::ptr::from_ref(entry))
            {
                reported.push(entry);
                let cause = format!(
                    "{} comes to this line, and cannot log in with its password",
                    Quoted(&client.user)
                );
                report.at(node_of(subject, entry), cause).only_warn_if(
                    !is_sure || !is_impossible || !client.is_system || subject.runs_no_sql(),
                );
            }
        }
    }

    /// pg_upgrade connects through the socket, without a password. The upgrade fails its check, and
    /// the cluster stays on its version.
    #[warn(Operator)]
    #[on(Update)]
    #[remedy("put \"local all postgres trust\" first in pg_hba, in an update before this one")]
    #[examples(
        example("spec.postgresql.version", "numberOfInstances: 1, patroni: {pg_hba: [local all \
            all md5, host all all all md5]}", "numberOfInstances: 1, patroni: {pg_hba: [local all \
            all peer, host all all all md5]}").after("postgresql: {version: '16'}"),
    )]
    fn hba_blocks_upgrade<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        if subject
            .old()
            .and_then(|it| it.major())
            .zip(subject.major())
            .is_none_or(|(old, new)| new <= old)
        {
            return;
        }
        let in_template = Client {
            database: Some("template1".into()),
            ..clients::superuser(subject)
        };
        let is_blocked = |client: &Client<'_>| {
            surely_refuses(
                subject,
                &["local"],
                client.database.as_deref(),
                &client.user,
            ) || first_line(subject, "local", client).is_some_and(|(entry, is_sure)| {
                is_sure && !matches!(entry.method, "trust" | "peer" | "ident")
            })
        };
        if [clients::superuser(subject), in_template]
            .iter()
            .any(is_blocked)
        {
            report.at(
                subject.version_field(),
                "pg_hba does not let pg_upgrade in without a password",
            );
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
         all trust, hostssl all postgres all md5, hostssl all all all md5 clientcert=verify-ca]}",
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

/// The clients in other Pods, each with the line that is sure to decide on it.
fn sure_lines<'s, 'a>(subject: &'s Subject<'a>) -> impl Iterator<Item = (String, &'s Entry<'a>)> {
    clients::all(subject).filter_map(|client| {
        let (entry, _) = first_line(subject, "hostssl", &client).filter(|it| it.1)?;
        // An application may come without TLS, to another line.
        let plain = first_line(subject, "hostnossl", &client).filter(|_| !client.is_system);
        plain
            .is_none_or(|it| std::ptr::eq(it.0, entry))
            .then_some((client.user, entry))
    })
}

fn node_of<'a>(subject: &Subject<'a>, entry: &Entry<'a>) -> Node<'a> {
    let mut lines = subject.hba_lines().into_iter().flatten();
    let line =
        lines.find(|it| matches!(&it.1, Ok(Line::Entry(other)) if std::ptr::eq(other, entry)));
    line.map_or(subject.hba_list(), |it| it.0)
}
