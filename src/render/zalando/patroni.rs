//! Patroni's configuration, which reaches Spilo as JSON in the variable `SPILO_CONFIGURATION`.
//!
//! Under `postgresql` stands what each Pod reads from that variable, so a change there replaces the
//! Pods. `bootstrap.dcs` is read once, and the operator sends later changes to Patroni's API.

use super::cluster::Cluster;
use super::metadata::of_manifest;
use super::releases::Trait;
use crate::document::Node;
use crate::render::value::{Value, object, setting};

/// Spilo sets these in Patroni's local configuration, which wins over the dynamic one.
const LOCAL_PARAMETERS: [&str; 20] = [
    "archive_command",
    "bg_mon.history_buckets",
    "bg_mon.listen_address",
    "extwlist.custom_path",
    "extwlist.extensions",
    "log_destination",
    "log_directory",
    "log_file_mode",
    "log_filename",
    "log_rotation_age",
    "log_truncate_on_rotation",
    "logging_collector",
    "pg_stat_statements.track_utility",
    "shared_buffers",
    "shared_preload_libraries",
    "ssl",
    "ssl_ca_file",
    "ssl_cert_file",
    "ssl_crl_file",
    "ssl_key_file",
];
/// With the value `true`, these options of initdb are passed without one.
const INITDB_FLAGS: [&str; 6] = [
    "data-checksums",
    "debug",
    "no-locale",
    "noclean",
    "nosync",
    "sync-only",
];

/// Whether a parameter of just this spelling reaches PostgreSQL only through the variable.
pub fn is_local_parameter(name: &str) -> bool {
    LOCAL_PARAMETERS.binary_search(&name).is_ok()
}

fn unless_empty(value: Value<'_>) -> Value<'_> {
    let has_children = value.read().has_children();
    value.when(has_children)
}

impl<'a> Cluster<'a> {
    /// The keys stand in the operator's order, since the text is compared by others.
    pub(super) fn spilo_configuration(&self) -> Value<'a> {
        let (patroni, postgresql) = (self.spec.get("patroni"), self.spec.get("postgresql"));
        let parameters = |are_local: bool| {
            let all = of_manifest(postgresql.get("parameters"));
            unless_empty(Value::merged(
                all.filter(|(name, _)| is_local_parameter(name) == are_local),
            ))
        };
        let version = postgresql.get("version");
        let binaries = (!self.settings.enable_pgversion_env_var).then(|| {
            let folder = format!(
                "/usr/lib/postgresql/{}/bin",
                version.text().unwrap_or_default()
            );
            Value::from(folder).at(version)
        });
        let number =
            |key| Some(patroni.get(key)).filter(|it| it.integer().is_some_and(|it| it > 0));
        let flag = |key| Some(patroni.get(key)).filter(Node::is_true);
        // It passes through a float of 32 bits.
        let lag = number("maximum_lag_on_failover")
            .and_then(|it| (it.integer()? as f32).to_string().parse::<i64>().ok());
        let slots = patroni.get("slots").entries();
        let slots = slots.map(|(name, slot)| (name, Value::merged(of_manifest(slot))));
        let failsafe = setting!(self.settings, enable_patroni_failsafe_mode);
        let configuration = object! {
            "postgresql": object! {
                "bin_dir": binaries,
                "parameters": parameters(true),
                "pg_hba": unless_empty(patroni.get("pg_hba").into()),
            },
            "bootstrap": object! {
                "initdb": self.initdb_options(),
                "dcs": object! {
                    "ttl": number("ttl"),
                    "loop_wait": number("loop_wait"),
                    "retry_timeout": number("retry_timeout"),
                    "maximum_lag_on_failover": lag,
                    "synchronous_mode": flag("synchronous_mode"),
                    "synchronous_mode_strict": flag("synchronous_mode_strict"),
                    "synchronous_node_count": number("synchronous_node_count"),
                    "postgresql": unless_empty(object! { "parameters": parameters(false) }),
                    "slots": unless_empty(Value::merged(slots)),
                    "failsafe_mode": Value::from(patroni.get("failsafe_mode")).or(failsafe),
                },
            },
        };
        configuration.into_json_text()
    }

    /// These replace Spilo's own.
    fn initdb_options(&self) -> Value<'a> {
        let written = self.spec.get("patroni").get("initdb");
        let method = if self.has(Trait::UsesScram) {
            "scram-sha-256"
        } else {
            "md5"
        };
        let own = [("auth-host", method), ("auth-local", "trust")];
        let mut options: Vec<Value<'a>> = own
            .map(|(key, default)| {
                let value = Some(written.lookup(key)).filter(Node::is_set);
                object! { key: value.map_or(default.into(), Value::from) }
            })
            .into();
        let mut others: Vec<_> = written.entries().collect();
        others.retain(|(key, _)| own.iter().all(|(own, _)| own != key));
        others.sort_by_key(|(key, _)| *key);
        let mut flags = Vec::new();
        for (key, value) in others {
            match value.text() {
                // The operator means to skip a repeated flag, and looks at the value for that.
                Some(text) if flags.contains(&text) => {}
                Some("true") if INITDB_FLAGS.contains(&key) => {
                    flags.push(key);
                    options.push(Value::from(key).at(value));
                }
                _ => options.push(object! { key: value }),
            }
        }
        Value::list(options)
    }
}
