//! Decides whether a `PostgresqlBinding` may be served, and what its status says.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;

use super::events::{Event, EventType};
use crate::children::secrets::Credentials;
use crate::document::Document;
use crate::model::binding::{BindingSpec, BindingStatus, BoundSecret};
use crate::model::cluster::Cluster;
use crate::model::condition::Readiness::{Stalled, Underway};
use crate::model::condition::{ConditionType, Readiness};
use crate::model::reason::Reason;
use crate::model::settings::OperatorSettings;
use crate::rules::roles::{self, Origin};
use crate::status::legacy::is_reported_ready;
use crate::text::Quoted;

pub fn is_bound(status: &BindingStatus, generation: i64) -> bool {
    status.conditions.is_true(ConditionType::Ready)
        && status.observed_generation == Some(generation)
}

/// The Secret that holds a user's password.
pub struct Source {
    pub name: String,
    /// Another namespace in which the manifest wants it. The operator may be set to ignore that.
    elsewhere: Option<String>,
}

/// Following the manifest there would let its author copy any namespace's password.
fn in_other_namespace(namespace: &str) -> Readiness {
    Stalled(Reason::SecretInOtherNamespace.with(format!(
        "the manifest puts this user's Secret into the namespace {}, and pgwarden reads no Secret \
         across namespaces; remove secretNamespace, or bind a user whose Secret is here",
        Quoted(namespace)
    )))
}

/// The Secret that holds the user's password, or why the binding is not served. One
/// that `was_bound` stays so through its cluster's updates and switchovers, since its Secret is as
/// right during them as before.
pub fn source_secret(
    spec: &BindingSpec,
    cluster: Option<&Cluster>,
    was_bound: bool,
    settings: &OperatorSettings,
) -> Result<Source, Readiness> {
    let (user, cluster_name) = (Quoted(&spec.user), Quoted(&spec.cluster));
    let source = settings.secret_name(&spec.user, &spec.cluster);
    // Users are compared by their Secrets, because names that differ only in `_` and `-` share one.
    let shares_the_secret = |name: &str| settings.secret_name(name, &spec.cluster) == source;
    let system_user = || {
        Stalled(Reason::SystemUser.with(format!(
            "{user} is a system user, and those are never handed out; declare another in spec.users"
        )))
    };
    if settings.reserved_users().any(shares_the_secret) {
        return Err(system_user());
    }
    let Some(cluster) = cluster.filter(|cluster| !cluster.is_deleting) else {
        let message = format!("there is no postgresql {cluster_name} in this namespace yet");
        return Err(Underway(Reason::ClusterNotFound.with(message)));
    };
    let text = cluster.stored_spec.to_string();
    let document = Document::from_json(&text).unwrap_or_default();
    let roles = roles::declared(document.root(), &cluster.key.name, settings);
    if roles
        .iter()
        .any(|role| role.origin == Origin::System && shares_the_secret(&role.name))
    {
        return Err(system_user());
    }
    match roles.iter().find(|role| role.name == spec.user) {
        None => Err(Underway(Reason::UserNotDeclared.with(format!(
            "the manifest of {cluster_name} does not declare the user {user}; add it to spec.users"
        )))),
        Some(role) if !role.can_log_in => {
            let message = format!("{user} is a role that cannot log in; name a user that can");
            Err(Stalled(Reason::UserCannotLogIn.with(message)))
        }
        Some(role) => {
            // With cross-namespace Secrets, the operator reads a user `NAMESPACE.NAME` likewise.
            let is_followed = settings.enable_cross_namespace_secret;
            let prefix = spec
                .user
                .split_once('.')
                .filter(|_| is_followed && role.origin == Origin::Users);
            let elsewhere = role
                .secret_namespace
                .or(prefix.map(|(namespace, _)| namespace));
            match elsewhere.filter(|other| *other != cluster.key.namespace && !cluster.is_managed())
            {
                Some(other) if is_followed => Err(in_other_namespace(other)),
                _ if !was_bound && !is_reported_ready(cluster) => {
                    let message = format!("waiting for the postgresql {cluster_name} to be Ready");
                    Err(Underway(Reason::ClusterNotReady.with(message)))
                }
                elsewhere => Ok(Source {
                    name: source,
                    elsewhere: elsewhere.map(str::to_owned),
                }),
            }
        }
    }
}

/// The user's name comes from the Secret too, since rotation can make a new role for each password.
pub fn credentials(source: &Source, secret: Option<&Secret>) -> Result<Credentials, Readiness> {
    if let (None, Some(namespace)) = (secret, &source.elsewhere) {
        return Err(in_other_namespace(namespace));
    }
    secret.and_then(Credentials::read).ok_or_else(|| {
        let source_name = Quoted(&source.name);
        Underway(Reason::CredentialsMissing.with(format!(
            "waiting for the Secret {source_name} to hold a username and a password"
        )))
    })
}

/// The status of the binding `name`, which is also the name of its Secret.
pub fn status(
    stored: &BindingStatus,
    readiness: &Readiness,
    name: &str,
    generation: i64,
    now: Timestamp,
) -> BindingStatus {
    let mut conditions = stored.conditions.clone();
    for condition in readiness.conditions() {
        conditions.set(condition, generation, now);
    }
    // A Secret that was once made stays, since an application that mounts it could not start
    // without it.
    let is_kept = stored.binding.is_some() && readiness.statement().reason != Reason::NameTaken;
    BindingStatus {
        observed_generation: Some(generation),
        conditions,
        binding: (readiness.is_ready() || is_kept).then(|| BoundSecret {
            name: Some(name.to_owned()),
        }),
    }
}

/// The Event for a change from the `stored` status, if the reason is new.
pub fn event(stored: &BindingStatus, readiness: &Readiness) -> Option<Event> {
    let statement = readiness.statement().clone();
    let old = stored.conditions.get(ConditionType::Ready);
    let kind = if matches!(readiness, Stalled(_)) {
        EventType::Warning
    } else {
        EventType::Normal
    };
    old.is_none_or(|old| old.reason != statement.reason)
        .then_some(Event { kind, statement })
}

/// Whether the obstacle can go unnoticed by every watch, as a Secret without the cluster's labels
/// can.
pub fn needs_polling(readiness: &Readiness) -> bool {
    matches!(
        readiness.statement().reason,
        Reason::NameTaken | Reason::SecretRefused | Reason::CredentialsMissing
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::example_cluster;

    #[test]
    fn a_secret_that_the_operator_puts_into_another_namespace_stalls_the_binding() {
        let cluster = example_cluster(
            "users: {other.app: [], shop.app: []}, preparedDatabases: {
             far: {defaultUsers: true, secretNamespace: other, schemas: {s: {defaultUsers: true}}},
             near: {defaultUsers: true, secretNamespace: shop}}",
        );
        let settings = OperatorSettings {
            enable_cross_namespace_secret: true,
            ..OperatorSettings::default()
        };
        let stalled = [
            "far_owner_user",
            "far_s_reader_user",
            "other.app",
            "near_owner_user",
            "shop.app",
        ]
        .map(|user| {
            let spec = BindingSpec {
                cluster: "shop-db".into(),
                user: user.into(),
                database: "far".into(),
            };
            let obstacle = source_secret(&spec, Some(&cluster), true, &settings).err();
            obstacle.is_some_and(|obstacle| {
                obstacle.statement().reason == Reason::SecretInOtherNamespace
            })
        });
        assert_eq!(stalled, [true, true, true, false, false]);
    }

    #[test]
    fn only_declared_users_that_can_log_in_are_served() {
        let cluster = example_cluster(
            "users: {shop_app: [], postgres: [], pooler: [], fes-user: [], readers: [NOLOGIN]},
             enableConnectionPooler: true, streams: [{}],
             preparedDatabases: {orders: {defaultUsers: true}}",
        );
        let secret = |user| {
            Ok(format!(
                "{user}.shop-db.credentials.postgresql.acid.zalan.do"
            ))
        };
        for (user, expected) in [
            ("shop_app", secret("shop-app")),
            ("orders_writer_user", secret("orders-writer-user")),
            ("shop-app", Err(Reason::UserNotDeclared)),
            ("postgres", Err(Reason::SystemUser)),
            ("standby", Err(Reason::SystemUser)),
            ("pooler", Err(Reason::SystemUser)),
            ("fes-user", Err(Reason::SystemUser)),
            ("readers", Err(Reason::UserCannotLogIn)),
            ("orders_writer", Err(Reason::UserCannotLogIn)),
        ] {
            let spec = BindingSpec {
                cluster: "shop-db".into(),
                user: user.into(),
                database: "orders".into(),
            };
            let outcome = source_secret(&spec, Some(&cluster), true, &OperatorSettings::default());
            let outcome = outcome
                .map(|source| source.name)
                .map_err(|obstacle| obstacle.statement().reason.clone());
            assert_eq!(outcome, expected, "{user}");
        }
    }
}
