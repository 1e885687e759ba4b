//! Decides whether a binding's user may be handed out yet, and from which Secret.

use k8s_openapi::api::core::v1::Secret;

use crate::document::Document;
use crate::model::binding::BindingSpec;
use crate::model::cluster::Cluster;
use crate::model::condition::Readiness::{Stalled, Underway};
use crate::model::condition::{ConditionType, Readiness};
use crate::model::phase::Phase;
use crate::model::reason::Reason;
use crate::model::settings::OperatorSettings;
use crate::render::managed::secrets::Credentials;
use crate::render::zalando::roles::{self, Origin};
use crate::text::Quoted;

/// This bounds the status. A binding to a further user waits for the current generation.
const MAX_RECORDED_USERS: usize = 200;

/// The users that can be bound, for the status of a generation that is finished.
pub fn users_to_record(cluster: &Cluster, settings: &OperatorSettings) -> Vec<String> {
    let document = Document::of_value(&cluster.stored_spec);
    let roles = roles::declared(document.root(), &cluster.key.name, settings).into_iter();
    // PostgreSQL cuts a longer name short.
    let users = roles
        .filter(|role| role.can_log_in && role.origin != Origin::System && role.name.len() < 64);
    let names = users.map(|role| role.name.into_owned());
    names.take(MAX_RECORDED_USERS).collect()
}

/// What a new binding waits for: that the cluster serves, and that the user has been made. A later
/// change, which may be about something else, is not waited for.
fn awaited(cluster: &Cluster, user: &str) -> Option<String> {
    let (status_fields, name) = (&cluster.status_fields, Quoted(&cluster.key.name));
    let is_finished = cluster.phase == Phase::Running
        && status_fields.observed_generation == Some(cluster.generation);
    if !status_fields.conditions.is_true(ConditionType::Available) {
        Some(format!("waiting for the postgresql {name} to be Available"))
    } else if !is_finished && !status_fields.progress.users.iter().any(|made| made == user) {
        let user = Quoted(user);
        Some(format!(
            "waiting for a generation of {name} that declares {user} to be finished"
        ))
    } else {
        None
    }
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
    let document = Document::of_value(&cluster.stored_spec);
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
            let elsewhere =
                elsewhere.filter(|other| *other != cluster.key.namespace && !cluster.is_managed());
            match (elsewhere, awaited(cluster, &spec.user)) {
                (Some(other), _) if is_followed => Err(in_other_namespace(other)),
                (_, Some(message)) if !was_bound => {
                    Err(Underway(Reason::ClusterNotReady.with(message)))
                }
                _ => Ok(Source {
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
                ..BindingSpec::default()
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
                ..BindingSpec::default()
            };
            let outcome = source_secret(&spec, Some(&cluster), true, &OperatorSettings::default());
            let outcome = outcome
                .map(|source| source.name)
                .map_err(|obstacle| obstacle.statement().reason.clone());
            assert_eq!(outcome, expected, "{user}");
        }
    }
}
