//! The Secrets with passwords and connection details. Those with certificates are in `tls_files`.

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::ObjectMeta;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::tls_files::SERVER_AUTHORITIES;
use crate::model::binding::BindingSpec;
use crate::model::key::Key;
use crate::model::managed::POSTGRES_PORT;
use crate::model::metadata::GENERATION_ANNOTATION;

pub const USERNAME_KEY: &str = "username";
pub const PASSWORD_KEY: &str = "password";

/// On a binding's Secret. A key too many is no drift, so without this a CA that is gone would stay.
const HAS_CA_ANNOTATION: &str = "pgwarden.dev/has-ca";

const RESERVED_IN_URIS: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

pub fn secret(metadata: ObjectMeta, entries: &[(&str, &str)]) -> Secret {
    let entry =
        |(key, text): &(&str, &str)| ((*key).to_owned(), ByteString(text.as_bytes().into()));
    Secret {
        metadata,
        data: Some(entries.iter().map(entry).collect()),
        ..Secret::default()
    }
}

/// The value under `key`, if there is one and it is UTF-8.
pub fn text_in<'a>(secret: &'a Secret, key: &str) -> Option<&'a str> {
    str::from_utf8(&secret.data.as_ref()?.get(key)?.0).ok()
}

/// The login of a database user, or of Patroni's REST API. It has no `Debug`, so it cannot be
/// logged.
#[derive(Clone, Default)]
pub struct Credentials {
    pub username: String,
    pub password: String,
}

impl Credentials {
    pub fn read(secret: &Secret) -> Option<Self> {
        Some(Self {
            username: text_in(secret, USERNAME_KEY)?.to_owned(),
            password: text_in(secret, PASSWORD_KEY)?.to_owned(),
        })
    }

    pub fn to_secret(&self, metadata: ObjectMeta) -> Secret {
        secret(
            metadata,
            &[
                (USERNAME_KEY, &self.username),
                (PASSWORD_KEY, &self.password),
            ],
        )
    }
}

/// The Secret of a binding, in the shape that servicebinding.io gives it. `authorities` is the PEM
/// by which to verify the server.
pub fn of_binding(
    binding: &Key,
    generation: i64,
    spec: &BindingSpec,
    credentials: &Credentials,
    authorities: Option<&str>,
) -> Secret {
    let service = spec.target.unwrap_or_default().service(&spec.cluster);
    let host = format!("{service}.{}.svc", binding.namespace);
    let [user, password, database] = [&credentials.username, &credentials.password, &spec.database]
        .map(|part| utf8_percent_encode(part, RESERVED_IN_URIS));
    let sslmode = spec.sslmode.as_ref().map(AsRef::as_ref);
    let query = sslmode
        .map(|mode| format!("?sslmode={mode}"))
        .unwrap_or_default();
    let port = POSTGRES_PORT.to_string();
    let uri = format!("postgresql://{user}:{password}@{host}:{port}/{database}{query}");
    let mut entries = vec![
        ("type", "postgresql"),
        ("provider", "pgwarden"),
        ("host", &host),
        ("port", &port),
        ("database", &spec.database),
        (USERNAME_KEY, &credentials.username),
        (PASSWORD_KEY, &credentials.password),
        ("uri", &uri),
    ];
    entries.extend(sslmode.map(|mode| ("sslmode", mode)));
    if let Some(pem) = authorities {
        // Spring Cloud Bindings takes `sslrootcert` for the name of another entry.
        entries.extend([
            (SERVER_AUTHORITIES, pem),
            ("sslrootcert", SERVER_AUTHORITIES),
        ]);
    }
    let notes = [
        (GENERATION_ANNOTATION.to_owned(), generation.to_string()),
        (
            HAS_CA_ANNOTATION.to_owned(),
            authorities.is_some().to_string(),
        ),
    ];
    let metadata = ObjectMeta {
        name: Some(binding.name.clone()),
        annotations: spec.has_options().then(|| notes.into()),
        ..ObjectMeta::default()
    };
    Secret {
        type_: Some("servicebinding.io/postgresql".to_owned()),
        ..secret(metadata, &entries)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_uri_is_escaped() {
        let spec = BindingSpec {
            cluster: "shop-db".into(),
            user: "a".into(),
            database: "a/b?c".into(),
            ..BindingSpec::default()
        };
        let credentials = Credentials {
            username: "a@b".into(),
            password: "p:/ %é#".into(),
        };
        let binding = Key {
            namespace: "shop".into(),
            name: "b".into(),
        };
        assert_eq!(
            text_in(&of_binding(&binding, 1, &spec, &credentials, None), "uri").unwrap(),
            "postgresql://a%40b:p%3A%2F%20%25%C3%A9%23@shop-db.shop.svc:5432/a%2Fb%3Fc"
        );
    }
}
