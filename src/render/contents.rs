//! What a manifest declares inside the database, and whoever runs the cluster would put there. What
//! is known to be dropped on the way is left out, since a rule tells of that.

use super::manifest::{Manifest, Mode};
use super::parameters::{Fate, is_logical_slot};
use super::zalando::roles::{self, Origin, attributes, has_pooler};
use crate::document::Node;
use crate::model::managed::{ADMINISTRATOR, is_owned_parameter};
use crate::model::release::Release;
use crate::model::spilo::ROLES_WITHOUT_LOGIN;
use crate::syntax::names::{is_slot_name, is_sql_name, is_user_name};

/// Of each kind of thing only so many are listed, which bounds the size of a check.
const MOST: usize = 400;
/// Patroni decides these, whatever the manifest says.
const PATRONIS_OWN: [&str; 3] = [
    "synchronous_standby_names",
    "wal_keep_segments",
    "wal_log_hints",
];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Contents {
    pub roles: Vec<Role>,
    pub databases: Vec<Database>,
    pub slots: Vec<String>,
    /// Each name, in lower case, with its value.
    pub parameters: Vec<(String, String)>,
    pub pooler: Option<PoolerLogin>,
    /// The manifest declares more than is listed.
    pub is_partial: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Role {
    pub name: String,
    /// The attributes that it is given. `None` where the manifest has no say in them.
    pub flags: Option<Vec<(&'static str, bool)>>,
    /// The operator gives new flags only to the role that takes its place at a rotation.
    pub is_rotated: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Database {
    pub name: String,
    /// `None` for a prepared database, whose owner the operator sets only once.
    pub owner: Option<String>,
    pub schemas: Vec<String>,
    /// Each with its schema.
    pub extensions: Vec<(String, String)>,
}

/// The poolers log in as `user`, and call `user_lookup` in `schema`.
#[derive(Clone, Debug, PartialEq)]
pub struct PoolerLogin {
    pub user: String,
    pub schema: String,
    /// The image of release 2 calls it only in the database `postgres`. Of others it is not known.
    pub in_every_database: bool,
}

impl Contents {
    pub fn of(manifest: &Manifest<'_>) -> Self {
        let mut contents = Self {
            slots: slots(manifest),
            parameters: parameters(manifest),
            ..Self::default()
        };
        if !manifest.runs_no_sql() {
            contents.roles = declared_roles(manifest);
            contents.databases = databases(manifest);
            contents.pooler = pooler(manifest);
        }
        let mut counts = vec![
            shorten(&mut contents.roles),
            shorten(&mut contents.databases),
            shorten(&mut contents.slots),
            shorten(&mut contents.parameters),
        ];
        for database in &mut contents.databases {
            counts.extend([
                shorten(&mut database.schemas),
                shorten(&mut database.extensions),
            ]);
        }
        contents.is_partial = counts.iter().any(|count| *count > MOST);
        contents
    }

    /// Whether it has something that a database which is true to `earlier` may lack.
    pub fn goes_beyond(&self, earlier: &Self) -> bool {
        fn adds<T: PartialEq>(ours: &[T], theirs: &[T]) -> bool {
            ours.iter().any(|item| !theirs.contains(item))
        }
        let grants = |role: &Role| {
            let before = earlier.roles.iter().find(|it| it.name == role.name);
            let flags = |role: &Role| role.flags.clone().unwrap_or_default();
            before.is_none_or(|before| !role.is_rotated && adds(&flags(role), &flags(before)))
        };
        let fills = |database: &Database| {
            !earlier.databases.iter().any(|it| {
                (&it.name, &it.owner) == (&database.name, &database.owner)
                    && !adds(&database.schemas, &it.schemas)
                    && !adds(&database.extensions, &it.extensions)
            })
        };
        self.roles.iter().any(grants)
            || self.databases.iter().any(fills)
            || adds(&self.slots, &earlier.slots)
            || adds(&self.parameters, &earlier.parameters)
    }
}

/// Gives the length that the list had.
fn shorten<T>(list: &mut Vec<T>) -> usize {
    let length = list.len();
    list.truncate(MOST);
    length
}

fn declared_roles(manifest: &Manifest<'_>) -> Vec<Role> {
    let (spec, settings) = (manifest.spec, manifest.settings);
    let has_operator = manifest.mode == Mode::Operator;
    let is_made = |role: &&roles::Role<'_>| match role.origin {
        Origin::System => false,
        Origin::Users if has_operator => is_user_name(&role.name),
        Origin::Users => role.name != ADMINISTRATOR,
        Origin::PreparedDatabase => has_operator,
    };
    let read = |role: &roles::Role<'_>| {
        let name = &*role.name;
        let is_in = |list| spec.get(list).items().any(|it| it.text() == Some(name));
        let is_another_ones = has_operator
            && (name == settings.pam_role_name
                || ROLES_WITHOUT_LOGIN.contains(&name)
                || settings.infrastructure_roles.iter().any(|it| it == name));
        let flags = match role.origin {
            Origin::Users => attributes(role.node),
            _ => role
                .can_log_in
                .then_some(("login", true))
                .into_iter()
                .collect(),
        };
        Role {
            name: name.to_owned(),
            flags: Some(flags).filter(|_| !is_another_ones),
            is_rotated: has_operator
                && (is_in("usersWithSecretRotation") || settings.enable_password_rotation),
        }
    };
    let made = manifest.roles().iter().filter(is_made);
    made.take(MOST + 1).map(read).collect()
}

fn databases(manifest: &Manifest<'_>) -> Vec<Database> {
    let (settings, has_operator) = (manifest.settings, manifest.mode == Mode::Operator);
    let may_own = |owner: &str| {
        let mut roles = manifest.roles().iter();
        roles.any(|role| role.name == owner && role.origin != Origin::System)
            || match has_operator {
                true => settings.infrastructure_roles.iter().any(|it| it == owner),
                false => owner == settings.super_username,
            }
    };
    let owned = manifest.spec.get("databases").entries().take(MOST + 1);
    let owned = owned.filter_map(|(name, owner)| {
        Some(Database {
            name: name.to_owned(),
            owner: Some(owner.text().filter(|it| may_own(it))?.to_owned()),
            ..Database::default()
        })
    });
    let prepared = roles::prepared_databases(manifest.spec, manifest.name)
        .take(MOST + 1)
        .filter(|_| has_operator)
        .map(|(name, section)| prepared_database(&name, section));
    owned
        .chain(prepared)
        .filter(|database| !has_operator || is_sql_name(&database.name))
        .collect()
}

fn prepared_database(name: &str, section: Node<'_>) -> Database {
    let schemas = section.get("schemas");
    let named = schemas.entries().map(|(name, _)| name);
    let extensions = section.get("extensions").entries();
    Database {
        name: name.to_owned(),
        owner: None,
        schemas: named
            .chain((!schemas.has_children()).then_some("data"))
            .filter(|name| is_sql_name(name))
            .map(str::to_owned)
            .collect(),
        extensions: extensions
            .filter_map(|(name, schema)| Some((name.to_owned(), schema.text()?.to_owned())))
            .collect(),
    }
}

fn slots(manifest: &Manifest<'_>) -> Vec<String> {
    let is_made = |slot: Node<'_>| match is_logical_slot(slot) {
        true => manifest.has_logical_wal() && !manifest.is_standby(),
        false => slot.is_set() && matches!(slot.get("type").non_empty(), None | Some("physical")),
    };
    let declared = manifest.slots().filter(|(_, slot)| is_made(*slot));
    let mut names: Vec<String> = declared.map(|(name, _)| name.to_owned()).collect();
    if manifest.mode == Mode::Operator && !manifest.runs_no_sql() {
        let streams = roles::stream_slots(manifest.spec).into_iter();
        names.extend(streams.filter_map(|[database, application]| {
            Some(format!(
                "fes_{}_{}",
                database?,
                application?.replace('-', "_")
            ))
        }));
    }
    // No member keeps a slot for itself.
    let of_members = manifest.name.replace(['-', '.'], "_") + "_";
    let is_a_members = |name: &str| {
        name.strip_prefix(&of_members)
            .is_some_and(|number| number.parse::<u32>().is_ok())
    };
    names.retain(|name| is_slot_name(name) && !is_a_members(name));
    names.sort_unstable();
    names
}

fn parameters(manifest: &Manifest<'_>) -> Vec<(String, String)> {
    let has_streams = manifest.spec.get("streams").has_children();
    let applied = manifest.parameters().iter().filter(|it| {
        let is_overruled = PATRONIS_OWN.contains(&&*it.name)
            || (manifest.mode == Mode::Managed && is_owned_parameter(&it.name))
            || (has_streams && it.name == "wal_level");
        it.fate == Fate::Applied && !is_overruled && !manifest.is_filled_in(&it.value)
    });
    applied
        .map(|it| (&*it.name, &*it.value))
        .chain(has_streams.then_some(("wal_level", "logical")))
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .collect()
}

fn pooler(manifest: &Manifest<'_>) -> Option<PoolerLogin> {
    if manifest.mode != Mode::Operator || !has_pooler(manifest.spec) {
        return None;
    }
    let [user, schema] = manifest.render().cluster.pooler_identity();
    // The schema goes into SQL as it is written.
    let schema = schema.read().text()?;
    let is_stock = manifest.settings.installation.release >= Some(Release::TWO)
        && !manifest
            .spec
            .at(&["connectionPooler", "dockerImage"])
            .is_set();
    Some(PoolerLogin {
        in_every_database: !is_stock,
        user: user.read().text()?.to_owned(),
        schema: match schema.strip_prefix('"') {
            Some(quoted) => quoted.trim_end_matches('"').to_owned(),
            None => schema.to_ascii_lowercase(),
        },
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::settings::OperatorSettings;
    use crate::render::manifest::ask_manifest;
    use crate::testing::example_cluster;

    fn contents(spec: &str) -> Contents {
        let settings = OperatorSettings::default();
        ask_manifest(&example_cluster(spec), &settings, Contents::of)
    }

    #[test]
    fn what_would_never_be_applied_is_not_looked_for() {
        for dropped in [
            "users: {postgres: [], admin: [superuser]}",
            "databases: {orders: nobody}",
            "patroni: {slots: {My-Slot: {}, gone: null, shop_db_0: {}, odd: {type: other}}}",
            "patroni: {slots: {cdc: {database: shop, plugin: pgoutput}}}",
            "postgresql: {parameters: {work_men: 1MB, port: '1', jit: maybe, max_wal_senders: \
             '1'}}",
            "standby: {standby_host: a}, users: {app: []}, databases: {shop: app}, \
             enableConnectionPooler: true",
        ] {
            assert_eq!(contents(dropped), contents(""), "{dropped}");
        }
    }

    #[test]
    fn only_an_addition_goes_beyond_the_earlier_contents() {
        let less = "users: {app: []}, preparedDatabases: {shop: {}}";
        for more in [
            "users: {app: [createdb]}, preparedDatabases: {shop: {}}",
            "users: {app: [], other: []}, preparedDatabases: {shop: {}}",
            "users: {app: []}, preparedDatabases: {shop: {extensions: {citext: public}}}",
            &format!("{less}, databases: {{orders: app}}"),
            &format!("{less}, patroni: {{slots: {{kept: {{}}}}}}"),
            &format!("{less}, postgresql: {{parameters: {{work_mem: 8MB}}}}"),
        ] {
            assert!(contents(more).goes_beyond(&contents(less)), "{more}");
            assert!(!contents(less).goes_beyond(&contents(more)), "{more}");
        }
    }
}
