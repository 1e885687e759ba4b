//! Whether a binding may be served, and with what. No I/O.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::document::Document;
use crate::kubernetes::{secret_data, secret_text};
use crate::model::settings::OperatorSettings;
use crate::reconcile::cluster::Cluster;
use crate::reconcile::observe::Key;
use crate::rules::roles;
use crate::rules::roles::Origin;
use crate::status::condition::Readiness;
use crate::status::condition::Readiness::{Stuck, Underway};
use crate::text::Quoted;

pub const NO_CREDENTIALS: &str = "CredentialsMissing";
const RESERVED_IN_URIS: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

#[derive(Deserialize)]
pub struct Request {
    pub cluster: String,
    pub user: String,
    pub database: String,
}

/// How grave, a reason and a message.
pub type Obstacle = (Readiness, &'static str, String);

/// The name of the Secret that holds the user's password. A binding that `was_bound` outlasts its cluster's
/// updates and switchovers, since the Secret is as right during them as before.
pub fn source_secret(
    request: &Request,
    cluster: Option<&Cluster>,
    was_bound: bool,
    settings: &OperatorSettings,
) -> Result<String, Obstacle> {
    let (user, cluster_name) = (Quoted(&request.user), Quoted(&request.cluster));
    let source = settings.secret_name(&request.user, &request.cluster);
    let system_user = || {
        (
            Stuck,
            "SystemUser",
            format!(
                "{user} is a system user, and those are never handed out; declare another in spec.users"
            ),
        )
    };
    // Names that differ only in `_` and `-` share a Secret.
    let is_among = |names: &[&str]| {
        names
            .iter()
            .any(|name| settings.secret_name(name, &request.cluster) == source)
    };
    if is_among(&settings.reserved_users().collect::<Vec<_>>()) {
        return Err(system_user());
    }
    let cluster = cluster.filter(|cluster| !cluster.is_deleting);
    let cluster = cluster.ok_or_else(|| {
        (
            Underway,
            "ClusterNotFound",
            format!("there is no postgresql {cluster_name} in this namespace yet"),
        )
    })?;
    let text = cluster.spec.to_string();
    let document = Document::from_json(&text).unwrap_or_default();
    let roles = roles::declared(document.root(), &cluster.key.name, settings);
    if is_among(
        &roles
            .iter()
            .filter(|role| role.origin == Origin::System)
            .map(|role| &*role.name)
            .collect::<Vec<_>>(),
    ) {
        return Err(system_user());
    }
    match roles.iter().find(|role| role.name == request.user) {
        None => Err((
            Underway,
            "UserNotDeclared",
            format!(
                "the manifest of {cluster_name} does not declare the user {user}; add it to spec.users"
            ),
        )),
        Some(role) if !role.can_log_in => Err((
            Stuck,
            "UserCannotLogIn",
            format!("{user} is a role that cannot log in; name a user that can"),
        )),
        Some(_) if !was_bound && !cluster.is_ready() => Err((
            Underway,
            "ClusterNotReady",
            format!("waiting for the postgresql {cluster_name} to be Ready"),
        )),
        Some(_) => Ok(source),
    }
}

/// The Secret in the shape of servicebinding.io.
pub fn secret(
    request: &Request,
    binding: &Key,
    source_name: &str,
    source: Option<&Value>,
) -> Result<Value, Obstacle> {
    let credentials = source
        .and_then(|source| secret_text(source, "username").zip(secret_text(source, "password")));
    let missing = || {
        (
            Underway,
            NO_CREDENTIALS,
            format!(
                "waiting for the Secret {} to hold a username and a password",
                Quoted(source_name)
            ),
        )
    };
    // The name comes from the Secret too, since rotation can make a new role for each password.
    let (username, password) = credentials.ok_or_else(missing)?;
    let host = format!("{}.{}.svc", request.cluster, binding.namespace);
    let [user_part, password_part, database_part] = [&username, &password, &request.database]
        .map(|part| utf8_percent_encode(part, RESERVED_IN_URIS));
    let uri = format!("postgresql://{user_part}:{password_part}@{host}:5432/{database_part}");
    let entries = [
        ("type", "postgresql"),
        ("provider", "pgwarden"),
        ("host", &host),
        ("port", "5432"),
        ("database", &request.database),
        ("username", &username),
        ("password", &password),
        ("uri", &uri),
    ];
    Ok(
        json!({"metadata": {"name": binding.name}, "type": "servicebinding.io/postgresql", "data": secret_data(&entries)}),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(user: &str) -> Request {
        Request {
            cluster: "shop-db".into(),
            user: user.into(),
            database: "a/b?c".into(),
        }
    }

    #[test]
    fn only_declared_users_that_can_log_in_are_served() {
        let cluster = Cluster::example(
            "users: {shop_app: [], postgres: [], pooler: [], fes-user: [], readers: [NOLOGIN]}, enableConnectionPooler: true, streams: [{}],
             preparedDatabases: {orders: {defaultUsers: true}}",
        );
        for (user, expected) in [
            (
                "shop_app",
                Ok("shop-app.shop-db.credentials.postgresql.acid.zalan.do"),
            ),
            (
                "orders_writer_user",
                Ok("orders-writer-user.shop-db.credentials.postgresql.acid.zalan.do"),
            ),
            ("shop-app", Err("UserNotDeclared")),
            ("postgres", Err("SystemUser")),
            ("standby", Err("SystemUser")),
            ("pooler", Err("SystemUser")),
            ("fes-user", Err("SystemUser")),
            ("readers", Err("UserCannotLogIn")),
            ("orders_writer", Err("UserCannotLogIn")),
        ] {
            let outcome = source_secret(
                &request(user),
                Some(&cluster),
                true,
                &OperatorSettings::default(),
            );
            assert_eq!(
                outcome.as_deref().map_err(|obstacle| obstacle.1),
                expected,
                "{user}"
            );
        }
    }

    #[test]
    fn the_uri_is_escaped() {
        let source = json!({"data": secret_data(&[("username", "a@b"), ("password", "p:/ %é#")])});
        let secret = secret(
            &request("a"),
            &Key {
                namespace: "shop".into(),
                name: "b".into(),
            },
            "s",
            Some(&source),
        )
        .unwrap();
        assert_eq!(
            secret_text(&secret, "uri").unwrap(),
            "postgresql://a%40b:p%3A%2F%20%25%C3%A9%23@shop-db.shop.svc:5432/a%2Fb%3Fc"
        );
    }
}
