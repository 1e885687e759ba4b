//! The Secrets and ConfigMaps that come into being with a cluster.

use foldhash::HashSet;

use super::manifest::{Manifest, Mode};
use crate::model::names;

/// Kubernetes makes these itself.
const BUILT_IN: [&str; 3] = [
    "system-cluster-critical",
    "system-node-critical",
    "kube-root-ca.crt",
];
/// What follows the cluster's name in the Secrets and ConfigMaps that Crunchy's operator makes.
const CRUNCHY_SUFFIXES: [&str; 7] = [
    "-pguser-",
    "-cluster-cert",
    "-replication-cert",
    "-pgbackrest-config",
    "-monitoring",
    "-exporter-queries-config",
    "-exporter-web-config",
];

impl<'a> Manifest<'a> {
    /// The Secrets that are made for the users of a `postgresql`.
    pub fn credential_secrets(&self) -> HashSet<String> {
        // Each would repeat a name that is too long for any Secret.
        let roles = self
            .roles()
            .iter()
            .filter(|_| self.mode != Mode::Crunchy && self.name.len() < 253);
        roles
            .map(|role| self.settings.secret_name(&role.name, self.name))
            .collect()
    }

    /// Whether an object other than those comes with the cluster, or with Kubernetes.
    pub fn comes_with(&self, name: &str) -> bool {
        let suffix = name.strip_prefix(self.name).unwrap_or_default();
        BUILT_IN.contains(&name)
            || match self.mode {
                Mode::Crunchy => {
                    name == "pgo-root-cacert"
                        || matches!(suffix, "-pgbackrest" | "-pgbouncer" | "-config")
                        || CRUNCHY_SUFFIXES
                            .iter()
                            .any(|known| suffix.starts_with(known))
                }
                Mode::Managed => {
                    !suffix.is_empty() && name == names::certificates_secret(self.name)
                }
                _ => false,
            }
    }
}
