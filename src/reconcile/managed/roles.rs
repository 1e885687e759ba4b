//! The SQL that makes `users` and `databases`, and when it must run. Nothing is ever dropped.

use postgres_protocol::escape::{escape_identifier, escape_literal};
use serde_json::json;

use crate::model::managed::ADMINISTRATOR;
use crate::model::settings::OperatorSettings;
use crate::model::spec::Spec;
use crate::model::users::{FLAGS, flag};
use crate::observe::Workload;
use crate::text::fingerprint;

pub struct Role {
    pub name: String,
    /// Each of `FLAGS` with whether it is on, so that a flag that leaves the manifest is taken
    /// away.
    attributes: [(&'static str, bool); FLAGS.len()],
}

impl Role {
    fn declared(name: &str, flags: &[String]) -> Self {
        let is_on = |attribute| {
            let mut given = flags.iter().filter_map(|text| flag(text));
            match given.find(|(name, _)| *name == attribute) {
                Some((_, is_on)) => is_on,
                None => matches!(attribute, "login" | "inherit"),
            }
        };
        Self {
            name: name.to_owned(),
            attributes: FLAGS.map(|attribute| (attribute, is_on(attribute))),
        }
    }

    pub fn can_log_in(&self) -> bool {
        self.attributes.contains(&("login", true))
    }

    /// The statement that makes the role as it is wanted. `verifier` is its password as SCRAM
    /// stores it.
    pub fn statement(&self, exists: bool, verifier: Option<&str>) -> String {
        let verb = if exists { "ALTER" } else { "CREATE" };
        let mut statement = format!("{verb} ROLE {}", escape_identifier(&self.name));
        for (attribute, is_on) in self.attributes {
            statement += if is_on { " " } else { " no" };
            statement += attribute;
        }
        if let Some(verifier) = verifier {
            statement += &format!(" PASSWORD {}", escape_literal(verifier));
        }
        statement
    }
}

/// The superuser, and then the manifest's users.
pub fn wanted(spec: &Spec, settings: &OperatorSettings) -> Vec<Role> {
    let superuser = Role {
        name: settings.super_username.clone(),
        attributes: FLAGS.map(|attribute| (attribute, true)),
    };
    let declared = spec
        .users
        .iter()
        .flatten()
        .filter(|(name, _)| !settings.is_reserved_user(name) && *name != ADMINISTRATOR)
        .map(|(name, flags)| Role::declared(name, flags.as_deref().unwrap_or_default()));
    [superuser].into_iter().chain(declared).collect()
}

/// The statement that gives a database its owner. `has_owner` is `None` if the database does not
/// exist.
pub fn database_statement(name: &str, owner: &str, has_owner: Option<bool>) -> Option<String> {
    let (name, owner) = (escape_identifier(name), escape_identifier(owner));
    match has_owner {
        Some(true) => None,
        Some(false) => Some(format!("ALTER DATABASE {name} OWNER TO {owner}")),
        None => Some(format!("CREATE DATABASE {name} OWNER {owner}")),
    }
}

/// The statements run again whenever this hash changes. It is stored, so its inputs cannot change.
/// `secret_versions` are the resourceVersions of the passwords, in the order of the roles' names.
pub fn inputs_hash(spec: &Spec, secret_versions: &[&str], workload: &Workload) -> String {
    // The timeline is among them, because a failover can lose the last commits.
    let (identifier, timeline) = (&workload.state.system_identifier, workload.timeline());
    let inputs = json!([
        spec.users,
        spec.databases,
        secret_versions,
        identifier,
        timeline
    ]);
    fingerprint(inputs.to_string().as_bytes())
}

/// Whether an error with this SQLSTATE passes by itself. Such are a lost connection, a read-only
/// server, a login with a certificate that the server has yet to load, and a shutdown.
pub fn is_transient(sql_state: &str) -> bool {
    ["08", "25", "28", "57"]
        .iter()
        .any(|class| sql_state.starts_with(class))
}
