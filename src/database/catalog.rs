//! Asks the catalog about what a manifest declares. Each list in an answer has the order of the
//! question, so no name ever comes from the server.

use std::net::IpAddr;

use jiff::Timestamp;
use postgres_protocol::escape::escape_literal;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::session::{Login, Obstacle, Session};
use crate::model::users::FLAGS;
use crate::pki::issue;
use crate::postgres::setting::Setting;
use crate::render::contents::{Contents, Database, PoolerLogin};

/// It is in every cluster.
const FIRST_DATABASE: &str = "postgres";
/// Each takes a login of its own.
const MAX_DATABASES_ENTERED: usize = 32;

/// Whether the server overrides a setting for this session. Of those that the session has set
/// itself, only the table of settings for roles and databases can tell.
const IS_OVERRIDDEN: &str = "source IN ('client', 'user', 'database', 'database user', 'global', \
    'override') OR source = 'session' AND (name LIKE 'transaction%' OR EXISTS (\
    SELECT FROM pg_db_role_setting, unnest(setconfig) entry WHERE starts_with(entry, name || '=') \
    AND setrole IN (0, (SELECT oid FROM pg_roles WHERE rolname = session_user)) \
    AND setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))))";
const WAL_POSITION: &str = "CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() \
    ELSE pg_current_wal_lsn() END";
/// Without an archive, Spilo's command is `/bin/true`.
const IS_ARCHIVING: &str = "(current_setting('archive_mode') = 'always' \
    OR current_setting('archive_mode') = 'on' AND NOT pg_is_in_recovery()) \
    AND EXISTS (SELECT FROM pg_settings WHERE name IN ('archive_command', 'archive_library') \
    AND btrim(setting) !~ '^((/usr)?(/bin/)?true|:|exit 0|cd [.]|)$')";

#[derive(Deserialize)]
pub struct Catalog {
    pub in_recovery: bool,
    pub commits_alone: bool,
    /// `None` for one that does not exist.
    pub roles: Vec<Option<Role>>,
    /// Whether each has its owner.
    pub databases: Vec<Option<bool>>,
    pub slots: Vec<Option<bool>>,
    /// The declared parameters. `None` for one that this user may not read.
    pub settings: Vec<Option<Setting>>,
    /// The same for the `Question::other_parameters`.
    pub other_settings: Vec<Option<Setting>>,
    /// `None` if WAL is not archived.
    pub archiver: Option<Archiver>,
    /// The most bytes of WAL that a slot holds back while nothing reads from it.
    pub idle_slot_bytes: Option<u64>,
    pub can_pooler_log_in: bool,
    /// That of the first database.
    pub interior: Interior,
    /// That of each declared database. `None` for one that was not entered.
    #[serde(skip)]
    pub interiors: Vec<Option<Interior>>,
}

#[derive(Deserialize)]
pub struct Role {
    /// In the order of `FLAGS`.
    pub flags: [bool; FLAGS.len()],
    /// The operator has made it for a member of a team.
    pub is_person: bool,
}

/// What can be seen only from inside one database.
#[derive(Default, Deserialize)]
pub struct Interior {
    pub schemas: Vec<Option<bool>>,
    /// Whether each is in its schema.
    pub extensions: Vec<Option<bool>>,
    /// Whether the poolers' role may call their function.
    pub has_lookup: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Archiver {
    pub archived: u64,
    /// In seconds of Unix time.
    pub last_success: Option<i64>,
    pub has_failed_since: bool,
    /// The number of the segment that is being written.
    pub segment: u64,
    /// The number of the last file that was archived in this run, if that was a segment.
    pub last_segment: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
pub struct Certificate {
    pub ends: Timestamp,
    pub is_self_issued: bool,
}

pub struct Question {
    pub contents: Contents,
    /// Those that may have stayed in force, though they are not declared.
    pub other_parameters: Vec<String>,
    /// The role in which the members of teams are.
    pub team_role: String,
}

/// PostgreSQL's text cannot hold a NUL, so no name has one.
fn literal(text: &str) -> String {
    escape_literal(&text.replace('\0', " "))
}

/// A list with the value of `select`, or null, for each pair `a`, `b`. The cast to `name` cuts a
/// long one as PostgreSQL did when it made the object.
fn each<'a>(pairs: impl Iterator<Item = (&'a str, &'a str)>, select: &str) -> String {
    let (firsts, seconds): (Vec<_>, Vec<_>) = pairs.map(|(a, b)| (literal(a), literal(b))).unzip();
    format!(
        "array_to_json(ARRAY(SELECT (SELECT {select}) FROM unnest(ARRAY[{}]::name[], \
         ARRAY[{}]::name[]) WITH ORDINALITY asked(a, b, place) ORDER BY place))",
        firsts.join(","),
        seconds.join(",")
    )
}

fn alone(names: &[String]) -> impl Iterator<Item = (&str, &str)> {
    names.iter().map(|name| (&**name, ""))
}

fn interior(database: &Database, pooler: Option<&PoolerLogin>) -> String {
    let schemas = each(
        alone(&database.schemas),
        "true FROM pg_namespace WHERE nspname = a",
    );
    let extensions = each(
        database.extensions.iter().map(|(a, b)| (&**a, &**b)),
        "nspname = b FROM pg_extension JOIN pg_namespace n ON n.oid = extnamespace \
         WHERE extname = a",
    );
    let has_lookup = pooler.map_or("true".to_owned(), |PoolerLogin { user, schema, .. }| {
        format!(
            "EXISTS (SELECT FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace, pg_roles r \
             WHERE proname = 'user_lookup' AND nspname = {}::name AND rolname = {}::name \
             AND has_function_privilege(r.oid, p.oid, 'EXECUTE') \
             AND has_schema_privilege(r.oid, n.oid, 'USAGE'))",
            literal(schema),
            literal(user)
        )
    });
    format!(
        "json_build_object('schemas', {schemas}, 'extensions', {extensions}, \
         'has_lookup', {has_lookup})"
    )
}

fn archiver() -> String {
    format!(
        "(SELECT json_build_object('archived', archived_count, \
         'last_success', extract(epoch FROM last_archived_time)::int8, \
         'has_failed_since', coalesce(last_failed_time > coalesce(last_archived_time, \
         '-infinity'), false), \
         'segment', div({WAL_POSITION} - '0/0', size), \
         'last_segment', CASE WHEN last_archived_wal ~ '^[0-9A-F]{{24}}$' \
         AND last_archived_time > pg_postmaster_start_time() \
         THEN ('x' || substr(last_archived_wal, 9, 8))::bit(32)::int8 * (4294967296 / size) \
         + ('x' || substr(last_archived_wal, 17))::bit(32)::int8 END) \
         FROM pg_stat_archiver, pg_size_bytes(current_setting('wal_segment_size')) size \
         WHERE {IS_ARCHIVING})"
    )
}

impl Question {
    fn query(&self) -> String {
        let contents = &self.contents;
        let roles = each(
            contents
                .roles
                .iter()
                .map(|it| (&*it.name, &*self.team_role)),
            "json_build_object('flags', ARRAY[rolsuper, rolinherit, rolcanlogin, rolcreaterole, \
             rolcreatedb, rolreplication, rolbypassrls], 'is_person', EXISTS (\
             SELECT FROM pg_auth_members WHERE member = r.oid AND pg_get_userbyid(roleid) = b)) \
             FROM pg_roles r WHERE rolname = a",
        );
        let owned = contents.databases.iter();
        let databases = each(
            owned.map(|it| (&*it.name, it.owner.as_deref().unwrap_or_default())),
            "b IN ('', pg_get_userbyid(datdba)) FROM pg_database WHERE datname = a",
        );
        let slots = each(
            alone(&contents.slots),
            "true FROM pg_replication_slots WHERE slot_name = a",
        );
        let setting = format!(
            "json_build_object('value', coalesce(reset_val, ''), 'vartype', vartype, 'unit', unit, \
             'is_overridden', {IS_OVERRIDDEN}, 'is_configured', source IN ('configuration file', \
             'command line', 'session') AND reset_val IS DISTINCT FROM boot_val) \
             FROM settings WHERE lower(name) = a"
        );
        let declared = contents.parameters.iter().map(|(name, _)| (&**name, ""));
        let settings = each(declared, &setting);
        let other_settings = each(alone(&self.other_parameters), &setting);
        let pooler = contents.pooler.as_ref();
        format!(
            "WITH settings AS MATERIALIZED (SELECT * FROM pg_settings) \
             SELECT json_build_object('in_recovery', pg_is_in_recovery(), \
             'commits_alone', current_setting('synchronous_commit') IN ('local', 'off'), \
             'roles', {roles}, 'databases', {databases}, 'slots', {slots}, \
             'settings', {settings}, 'other_settings', {other_settings}, 'archiver', {}, \
             'idle_slot_bytes', (SELECT greatest(max({WAL_POSITION} - restart_lsn), 0) \
             FROM pg_replication_slots WHERE NOT active), \
             'can_pooler_log_in', EXISTS (SELECT FROM pg_roles WHERE rolname = {}::name \
             AND rolcanlogin), 'interior', {})",
            archiver(),
            literal(pooler.map_or("", |it| &it.user)),
            interior(&Database::default(), pooler),
        )
    }

    /// The server's `certificate` is noted as soon as it is seen, since the login may still fail.
    pub async fn ask(
        &self,
        address: IpAddr,
        login: &Login,
        certificate: &mut Option<Certificate>,
    ) -> Result<Catalog, Obstacle> {
        let session = Session::open(address, login).await?;
        *certificate = session.certificate().and_then(|presented| {
            Some(Certificate {
                ends: issue::expiry(presented).ok()?,
                is_self_issued: issue::is_self_issued(presented),
            })
        });
        let catalog: Catalog = ask_in(session, login, FIRST_DATABASE, &self.query()).await?;
        let contents = &self.contents;
        let is_whole = catalog.roles.len() == contents.roles.len()
            && catalog.databases.len() == contents.databases.len()
            && catalog.slots.len() == contents.slots.len()
            && catalog.settings.len() == contents.parameters.len();
        is_whole.then_some(catalog).ok_or(Obstacle::Garbled)
    }

    /// Adds the `interiors` one by one, so that those which were seen count when the time is up.
    pub async fn enter_databases(&self, address: IpAddr, login: &Login, catalog: &mut Catalog) {
        let mut entered = 0;
        for (database, found) in self.contents.databases.iter().zip(&catalog.databases) {
            let may_enter = found.is_some() && entered < MAX_DATABASES_ENTERED;
            let mut seen = None;
            if may_enter && self.is_worth_entering(database) {
                entered += 1;
                let query = format!("SELECT {}", interior(database, self.pooler_in(database)));
                if let Ok(session) = Session::open(address, login).await {
                    seen = ask_in(session, login, &database.name, &query).await.ok();
                }
            }
            catalog.interiors.push(seen);
        }
    }

    pub fn is_worth_entering(&self, database: &Database) -> bool {
        self.pooler_in(database).is_some()
            || !database.schemas.is_empty()
            || !database.extensions.is_empty()
    }

    fn pooler_in(&self, database: &Database) -> Option<&PoolerLogin> {
        let is_template = matches!(&*database.name, "template0" | "template1");
        let pooler = self.contents.pooler.as_ref();
        pooler.filter(|it| it.in_every_database && !is_template)
    }
}

async fn ask_in<T: DeserializeOwned>(
    mut session: Session,
    login: &Login,
    database: &str,
    query: &str,
) -> Result<T, Obstacle> {
    session.log_in(login, database).await?;
    session.ask(query).await
}
