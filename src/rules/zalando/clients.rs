//! Who logs in to a cluster, and which line of `pg_hba` decides on each.

use std::borrow::Cow;

use crate::postgres::hba::{Entry, Line, Match, Reach};
use crate::render::zalando::roles::{Origin, has_pooler, prepared_databases};
use crate::rules::engine::prelude::*;

/// Each is run through the whole list.
const MAX_CLIENTS: usize = 100;

enum Outcome<'s, 'a> {
    Refused,
    /// This line decides, if it covers the client's address and its roles.
    Reaches {
        entry: &'s Entry<'a>,
        is_sure: bool,
    },
    Unknown,
}

/// For a client that comes by this `way`: `local`, `hostssl` or `hostnossl`. `database` is `None`
/// for a replica. A malformed line has its own finding.
fn outcome<'s, 'a>(
    subject: &'s Subject<'a>,
    way: &str,
    database: Option<&str>,
    user: &str,
) -> Outcome<'s, 'a> {
    let Some(lines) = subject.hba_lines().filter(|it| !it.is_empty()) else {
        return Outcome::Unknown;
    };
    let mut may_be_rejected = false;
    for (_, line) in lines {
        let entry = match line {
            Ok(Line::Blank) => continue,
            Ok(Line::Entry(entry)) => entry,
            Ok(Line::Opaque) | Err(_) => return Outcome::Unknown,
        };
        let is_on_the_way =
            entry.kind == way || (way != "local" && matches!(entry.kind, "host" | "hostnogssenc"));
        let found = entry.matches(database, user);
        if !is_on_the_way
            || found == Match::No
            || entry.reach == Reach::Nobody
            || (entry.reach == Reach::Loopback && !is_in_a_mesh(subject))
        {
            continue;
        }
        let is_sure = found == Match::Yes && entry.reach == Reach::Everyone;
        match entry.method {
            "reject" if is_sure => break,
            "reject" => may_be_rejected = true,
            _ => {
                return Outcome::Reaches {
                    entry,
                    is_sure: is_sure && !may_be_rejected,
                };
            }
        }
    }
    Outcome::Refused
}

/// Whether the list is sure to refuse this client by every one of `ways`.
pub fn surely_refuses(
    subject: &Subject<'_>,
    ways: &[&str],
    database: Option<&str>,
    user: &str,
) -> bool {
    ways.iter()
        .all(|way| matches!(outcome(subject, way, database, user), Outcome::Refused))
}

/// The first line that may admit a client, and whether it is sure to decide.
pub fn first_line<'s, 'a>(
    subject: &'s Subject<'a>,
    way: &str,
    client: &Client<'_>,
) -> Option<(&'s Entry<'a>, bool)> {
    match outcome(subject, way, client.database.as_deref(), &client.user) {
        Outcome::Reaches { entry, is_sure } => Some((entry, is_sure)),
        _ => None,
    }
}

pub struct Client<'a> {
    /// `None` for a replica.
    pub database: Option<Cow<'a, str>>,
    pub user: String,
    /// Whether it is a part of the cluster, which has a password and nothing else.
    pub is_system: bool,
}

pub fn superuser<'a>(subject: &Subject<'_>) -> Client<'a> {
    Client {
        database: Some("postgres".into()),
        user: subject.settings.super_username.clone(),
        is_system: true,
    }
}

pub fn databases<'a>(subject: &Subject<'a>) -> impl Iterator<Item = Cow<'a, str>> + use<'a> {
    let plain = subject.spec.get("databases").fields().map(|it| it.0.into());
    plain
        .chain(prepared_databases(subject.spec, subject.name).map(|it| it.0))
        .take(MAX_CLIENTS)
}

/// Each declared login that has a database: as its owner, or as one of a prepared database.
pub fn with_databases<'s, 'a>(subject: &'s Subject<'a>) -> impl Iterator<Item = Client<'a>> + 's {
    let owned = subject.spec.get("databases").entries();
    let owned = owned.filter_map(|(name, owner)| Some((Cow::from(name), owner.text()?.to_owned())));
    let prepared = prepared_databases(subject.spec, subject.name).flat_map(|(name, _)| {
        ["owner", "reader", "writer"].map(|it| (name.clone(), format!("{name}_{it}_user")))
    });
    let can_log_in = |user: &str| {
        subject
            .roles()
            .iter()
            .any(|it| it.name == user && it.can_log_in && it.origin != Origin::System)
    };
    let all = owned
        .chain(prepared)
        .take(MAX_CLIENTS)
        .filter(move |it| can_log_in(&it.1));
    all.map(|(database, user)| Client {
        database: Some(database),
        user,
        is_system: false,
    })
}

/// The other declared logins.
pub fn without_databases<'s>(subject: &'s Subject<'_>) -> impl Iterator<Item = &'s str> {
    let placed = Vec::from_iter(with_databases(subject).map(|it| it.user));
    let logins = subject
        .roles()
        .iter()
        .filter(|it| it.can_log_in && it.origin != Origin::System);
    logins
        .take(MAX_CLIENTS)
        .map(|it| &*it.name)
        .filter(move |name| !placed.iter().any(|it| it == name))
}

/// It looks each client's password up in the database that the client asks for.
pub fn pooler<'s>(subject: &'s Subject<'_>) -> Option<&'s str> {
    let own = subject.spec.at(&["connectionPooler", "user"]).non_empty();
    has_pooler(subject.spec).then(|| own.unwrap_or(&subject.settings.connection_pooler_user))
}

/// The operator, the replicas, the pooler and the logins that have a database.
pub fn all<'s, 'a>(subject: &'s Subject<'a>) -> impl Iterator<Item = Client<'a>> + 's {
    let system = |database, user: &str| Client {
        database,
        user: user.to_owned(),
        is_system: true,
    };
    let own = [
        subject
            .settings
            .enable_database_access
            .then(|| superuser(subject)),
        (subject.instances() > 1).then(|| system(None, &subject.settings.replication_username)),
        pooler(subject).map(|it| system(databases(subject).next().or(Some("postgres".into())), it)),
    ];
    own.into_iter().flatten().chain(with_databases(subject))
}

/// Some meshes hand a connection to the Pod from 127.0.0.1.
fn is_in_a_mesh(subject: &Subject<'_>) -> bool {
    const MESHES: [&str; 4] = [
        "istio.io/",
        "linkerd.io/",
        "consul.hashicorp.com/",
        "kuma.io/",
    ];
    subject
        .spec
        .get("podAnnotations")
        .fields()
        .take(100)
        .any(|(key, value)| {
            MESHES.iter().any(|mesh| key.contains(mesh))
                && !matches!(value.text(), Some("false" | "disabled"))
        })
}
