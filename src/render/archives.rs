//! Where a cluster archives its WAL.

use super::crunchy::repos;
use super::manifest::{Manifest, Mode};
use crate::document::Node;

/// The variables that give Spilo the whole path of its WAL archive.
const ARCHIVE_VARIABLES: [&str; 8] = [
    "WALG_S3_PREFIX",
    "WALE_S3_PREFIX",
    "WALG_GS_PREFIX",
    "WALE_GS_PREFIX",
    "WALG_AZ_PREFIX",
    "WALG_SSH_PREFIX",
    "WALG_SWIFT_PREFIX",
    "WALE_SWIFT_PREFIX",
];

impl<'a> Manifest<'a> {
    /// Each place that the cluster writes its WAL to. A standby only reads the one that it follows.
    pub fn archives(&self) -> Vec<(Node<'a>, String)> {
        const MOST: usize = 16;
        let text = |node: Node<'a>| node.text().unwrap_or_default().trim_matches('/');
        if self.mode != Mode::Crunchy {
            let archives = self
                .variables()
                .filter(|(name, _)| ARCHIVE_VARIABLES.contains(name));
            let written = archives.map(|(_, it)| (it, text(it.get("value")).to_owned()));
            return written
                .filter(|(_, path)| !path.is_empty() && !self.is_filled_in(path))
                .take(MOST)
                .collect();
        }
        let followed = self
            .spec
            .at(&["standby", "repoName"])
            .text()
            .filter(|_| self.is_standby());
        let options = self.spec.at(&["backups", "pgbackrest", "global"]);
        let place = |repo: Node<'a>| {
            let name = repo
                .get("name")
                .text()
                .filter(|name| Some(*name) != followed)?;
            let (kind, store) = repo
                .fields()
                .find(|(key, _)| matches!(*key, "s3" | "gcs" | "azure"))?;
            let option = options
                .fields()
                .find(|(key, _)| key.strip_prefix(name) == Some("-path"));
            let path = option.map_or_else(
                || format!("pgbackrest/{name}"),
                |(_, path)| text(path).to_owned(),
            );
            let [bucket, container, endpoint] =
                ["bucket", "container", "endpoint"].map(|key| text(store.get(key)));
            Some((
                repo,
                format!("{kind} {endpoint} {bucket}{container} {path}"),
            ))
        };
        repos(self.spec).filter_map(place).take(MOST).collect()
    }
}
