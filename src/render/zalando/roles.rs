//! The roles that the operator makes of a manifest.

use std::borrow::Cow;

use foldhash::HashSet;

use crate::document::Node;
use crate::model::settings::OperatorSettings;
use crate::model::users::flag;
use crate::syntax::name_set::NameSet;

/// Prepared databases add no roles past this count. Ten bytes of a manifest declare six of them.
const MAX_ROLES: usize = 30_000;
const USUAL_ROLES: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    System,
    Users,
    PreparedDatabase,
}

pub struct Role<'a> {
    pub name: Cow<'a, str>,
    pub origin: Origin,
    pub can_log_in: bool,
    /// The place in the manifest that declares the role.
    pub node: Node<'a>,
    /// The `secretNamespace` of its prepared database.
    pub secret_namespace: Option<&'a str>,
}

impl Role<'_> {
    /// One of `users` gets a Secret even with `nologin`.
    pub fn has_secret(&self) -> bool {
        self.can_log_in || self.origin == Origin::Users
    }
}

pub fn has_pooler(spec: Node<'_>) -> bool {
    has_primary_pooler(spec) || has_replica_pooler(spec)
}

pub fn has_replica_pooler(spec: Node<'_>) -> bool {
    spec.get("enableReplicaConnectionPooler").is_true()
}

/// Whether the primary has a pooler. The section `connectionPooler` turns it on even without the
/// flag.
pub fn has_primary_pooler(spec: Node<'_>) -> bool {
    let flag = spec.get("enableConnectionPooler");
    flag.is_true() || (!flag.is_set() && spec.get("connectionPooler").is_set())
}

/// The prepared databases. An empty section stands for one that is named after the cluster.
pub fn prepared_databases<'a>(
    spec: Node<'a>,
    cluster: &str,
) -> impl Iterator<Item = (Cow<'a, str>, Node<'a>)> {
    let section = spec.get("preparedDatabases");
    let is_empty = section.is_map() && !section.has_children();
    let implied = is_empty.then(|| (cluster.replace('-', "_").into(), section));
    let named = section
        .entries()
        .map(|(name, database)| (name.into(), database));
    named.chain(implied)
}

/// Each role once. Where names meet, a system role wins over a prepared one, and that over one in
/// `users`.
pub fn declared<'a>(
    spec: Node<'a>,
    cluster: &str,
    settings: &'a OperatorSettings,
) -> Vec<Role<'a>> {
    let pooler_user = spec
        .get("connectionPooler")
        .get("user")
        .non_empty()
        .filter(|user| !settings.is_reserved_user(user));
    let system = [
        Some(&*settings.super_username),
        Some(&*settings.replication_username),
        has_pooler(spec).then(|| pooler_user.unwrap_or(&settings.connection_pooler_user)),
        spec.get("streams").has_children().then_some("fes_user"),
    ];
    let mut roles = Vec::with_capacity(USUAL_ROLES);
    roles.extend(system.into_iter().flatten().map(|name| Role {
        name: name.into(),
        origin: Origin::System,
        can_log_in: true,
        node: spec,
        secret_namespace: None,
    }));

    let mut add_family = |prefix: &str, node: Node<'a>, database: Node<'a>| {
        if roles.len() >= MAX_ROLES {
            return;
        }
        let suffixes = [
            "_owner",
            "_reader",
            "_writer",
            "_owner_user",
            "_reader_user",
            "_writer_user",
        ];
        let count = if node.get("defaultUsers").is_true() {
            6
        } else {
            3
        };
        let secret_namespace = database.get("secretNamespace").non_empty();
        for suffix in &suffixes[..count] {
            roles.push(Role {
                name: [prefix, suffix].concat().into(),
                origin: Origin::PreparedDatabase,
                can_log_in: suffix.ends_with("_user"),
                node,
                secret_namespace,
            });
        }
    };
    for (name, database) in prepared_databases(spec, cluster) {
        // A name of this length is unusable anyway. It is cut, because every schema's roles would
        // repeat it.
        let name = &name[..name.floor_char_boundary(128)];
        add_family(name, database, database);
        let schemas = database.get("schemas");
        if !schemas.has_children() {
            add_family(&[name, "_data"].concat(), schemas, database);
        }
        for (schema_name, schema) in schemas.entries() {
            if !schema.get("defaultRoles").is_set() || schema.get("defaultRoles").is_true() {
                add_family(&[name, "_", schema_name].concat(), schema, database);
            }
        }
    }
    for (name, flags) in spec
        .get("users")
        .entries()
        .filter(|(name, _)| !settings.is_reserved_user(name))
    {
        let can_log_in = !flags.items().any(|flag| {
            flag.text()
                .is_some_and(|flag| flag.eq_ignore_ascii_case("nologin"))
        });
        roles.push(Role {
            name: name.into(),
            origin: Origin::Users,
            can_log_in,
            node: flags,
            secret_namespace: None,
        });
    }
    let mut seen = NameSet::default();
    let mut is_first = roles
        .iter()
        .map(|role| seen.insert(&role.name))
        .collect::<Vec<_>>()
        .into_iter();
    roles.retain(|_| is_first.next().unwrap_or(true));
    roles
}

/// Each place that names a namespace for a Secret, with that name.
pub fn secret_namespaces<'a>(spec: Node<'a>) -> Vec<(Node<'a>, &'a str)> {
    let users = spec.get("users").entries();
    let of_users = users.filter_map(|(name, node)| Some((node, name.split_once('.')?.0)));
    let prepared = spec.get("preparedDatabases").entries();
    let fields = prepared.map(|(_, database)| database.get("secretNamespace"));
    of_users
        .chain(fields.filter_map(|node| Some((node, node.non_empty()?))))
        .collect()
}

/// The slots of `streams`: each database has one for each application.
pub fn stream_slots<'a>(spec: Node<'a>) -> HashSet<[Option<&'a str>; 2]> {
    let key = |stream: Node<'a>| ["database", "applicationId"].map(|key| stream.get(key).text());
    spec.get("streams").items().take(100).map(key).collect()
}

/// The attributes that the operator sends for the flags of a user. It adds `login`, and for
/// `nologin` only leaves that out.
pub fn attributes(flags: Node<'_>) -> Vec<(&'static str, bool)> {
    let mut all: Vec<_> = flags.items().filter_map(|it| flag(it.text()?)).collect();
    if !all.contains(&("login", false)) {
        all.push(("login", true));
    }
    all.retain(|it| *it != ("login", false));
    all.sort_unstable();
    all.dedup();
    all
}

/// Whether the operator alters the role when a user's flags change so. It only ever adds flags.
pub fn grants_a_flag(old: Node<'_>, new: Node<'_>) -> bool {
    let had = attributes(old);
    attributes(new).iter().any(|it| !had.contains(it))
}

/// The attributes that a role keeps from its `old` flags, though a new role would not have them.
pub fn leftover_attributes(old: Node<'_>, new: Node<'_>) -> Vec<(&'static str, bool)> {
    let (mut had, has) = (attributes(old), attributes(new));
    had.retain(|(name, is_on)| {
        *is_on != (*name == "inherit") && has.iter().all(|it| it.0 != *name)
    });
    had
}

#[cfg(test)]
#[test]
fn the_roles_with_a_secret_are_those_of_the_recordings() {
    use serde_json::Value;

    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/recordings/zalando");
    let read = |file| std::fs::read_to_string(folder.join(file)).unwrap();
    let groups = crate::document::yaml::to_json(&read("fields.yaml")).unwrap();
    let settings = OperatorSettings::default();
    for file in ["1.15.1.jsonl", "2.0.1.jsonl"] {
        let lines: Vec<Value> = read(file)
            .lines()
            .map(|it| serde_json::from_str(it).unwrap())
            .collect();
        for case in ["minimal", "users", "prepared", "pooler", "rotation"] {
            let mut line = lines.iter().find(|it| it["case"] == case).unwrap();
            while line["made"]["Secrets"].is_null() {
                line = &lines[line["like"].as_u64().unwrap() as usize - 1];
            }
            let spec = crate::document::Document::of_value(&groups[0]["cases"][case]);
            let roles = declared(spec.root(), "shop-db", &settings);
            let users = roles.iter().filter(|it| it.has_secret());
            let mut secrets: Vec<_> = users
                .map(|it| settings.secret_name(&it.name, "shop-db"))
                .collect();
            secrets.sort();
            assert_eq!(secrets.join(" "), line["made"]["Secrets"], "{case}");
        }
    }
}
