//! The names of a cluster's children. Each function takes the name of the cluster. Running clusters
//! depend on these names, so they never change.
//!
//! In managed mode the StatefulSet and the Service of the primary have the cluster's own name. The
//! Secrets of users are named by `OperatorSettings::secret_name`.

/// The claim template of the data volume.
pub const DATA_VOLUME: &str = "pgdata";

pub fn pod(cluster: &str, ordinal: i64) -> String {
    format!("{cluster}-{ordinal}")
}

/// Which Pod of `cluster` this is, if it is named like one.
pub fn ordinal(cluster: &str, pod: &str) -> Option<i64> {
    let digits = pod.strip_prefix(cluster)?.strip_prefix('-')?;
    let ordinal = digits.parse::<u32>().ok()?;
    (ordinal.to_string() == digits).then_some(ordinal.into())
}

/// Whether `claim` is the name of the data volume of one of the cluster's Pods.
pub fn is_data_claim(cluster: &str, claim: &str) -> bool {
    ordinal(&format!("{DATA_VOLUME}-{cluster}"), claim).is_some()
}

/// The Service that `spec.service` asks for beside the operator, whose own has the cluster's name.
pub fn extra_primary_service(cluster: &str) -> String {
    format!("{cluster}-primary")
}

pub fn replica_service(cluster: &str) -> String {
    format!("{cluster}-repl")
}

/// The Services of the operator's poolers.
pub fn pooler_service(cluster: &str) -> String {
    format!("{cluster}-pooler")
}

pub fn replica_pooler_service(cluster: &str) -> String {
    format!("{cluster}-pooler-repl")
}

/// The headless Service that gives each Pod a DNS name.
pub fn headless_service(cluster: &str) -> String {
    format!("{cluster}-config")
}

pub fn disruption_budget(cluster: &str) -> String {
    format!("postgres-{cluster}-pdb")
}

/// Patroni's ServiceAccount, Role and RoleBinding, the ConfigMap with its configuration file, and
/// the Secret with the credentials of its REST API.
pub fn patroni(cluster: &str) -> String {
    format!("{cluster}-patroni")
}

/// The Secret with the cluster's certificate authority and its key. No Pod mounts it.
pub fn authority_secret(cluster: &str) -> String {
    format!("{cluster}-pgwarden-ca")
}

/// The Secret with the certificates that the Pods mount.
pub fn certificates_secret(cluster: &str) -> String {
    format!("{cluster}-pgwarden-tls")
}

/// The ConfigMaps or Endpoints in which Patroni keeps its state. Patroni chooses their names.
#[derive(Clone, Copy, Debug, PartialEq, strum::AsRefStr)]
#[strum(serialize_all = "lowercase")]
pub enum PatroniStore {
    /// The leader lock.
    Leader,
    /// The dynamic configuration, the system identifier and the history of timelines.
    Config,
    Failover,
    /// The synchronous standbys.
    Sync,
    Failsafe,
}

impl PatroniStore {
    pub const ALL: [Self; 5] = [
        Self::Leader,
        Self::Config,
        Self::Failover,
        Self::Sync,
        Self::Failsafe,
    ];

    pub fn name(self, cluster: &str) -> String {
        format!("{cluster}-{}", self.as_ref())
    }

    /// Which part of the store of `cluster` the object with this name is.
    pub fn named(cluster: &str, name: &str) -> Option<Self> {
        let suffix = name.strip_prefix(cluster)?.strip_prefix('-')?;
        Self::ALL.into_iter().find(|part| part.as_ref() == suffix)
    }
}
