//! What each release of the operator assumes for a key that its configuration lacks. The values are
//! those of its source from 1.10 to 2.0. They are not those of its Helm chart, which sets its own.

use crate::model::settings::OperatorSettings;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release(pub u32, pub u32);

const IMAGES: [(Release, &str); 7] = [
    (Release(1, 10), "ghcr.io/zalando/spilo-15:3.0-p1"),
    (Release(1, 11), "ghcr.io/zalando/spilo-16:3.2-p2"),
    (Release(1, 12), "ghcr.io/zalando/spilo-16:3.2-p3"),
    (Release(1, 13), "ghcr.io/zalando/spilo-16:3.3-p1"),
    (Release(1, 14), "ghcr.io/zalando/spilo-17:4.0-p2"),
    (Release(1, 15), "ghcr.io/zalando/spilo-17:4.0-p3"),
    (Release(2, 0), "ghcr.io/zalando/spilo-18:4.1-p2"),
];

/// The keys that came after 1.10. An earlier release ignores them.
const LATER_KEYS: [(&str, Release); 10] = [
    ("persistent_volume_claim_retention_policy", Release(1, 11)),
    ("logical_backup_cronjob_environment_secret", Release(1, 11)),
    ("enable_master_node_port", Release(2, 0)),
    ("enable_replica_node_port", Release(2, 0)),
    ("enable_master_pooler_node_port", Release(2, 0)),
    ("enable_replica_pooler_node_port", Release(2, 0)),
    ("enable_persistent_volume_claim_deletion", Release(1, 11)),
    ("enable_maintenance_windows", Release(2, 0)),
    ("maintenance_windows", Release(2, 0)),
    ("ignore_resources_limits_annotation_key", Release(2, 0)),
];

impl Release {
    /// This stands in for a release that is not known.
    pub const NEWEST: Self = Self(2, 0);

    /// From a tag such as `v1.14.0` or `v1.14.0-3-gabcdef`.
    pub fn of_image(image: &str) -> Option<Self> {
        let (_, tag) = image
            .split('@')
            .next()?
            .rsplit('/')
            .next()?
            .split_once(':')?;
        let mut numbers = tag.trim_start_matches('v').split(['.', '-']);
        let release = Self(numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?);
        // Other tags, such as dates, belong to somebody's own build.
        (1..10).contains(&release.0).then_some(release)
    }

    pub fn knows(self, key: &str) -> bool {
        !LATER_KEYS
            .iter()
            .any(|(later, since)| *later == key && self < *since)
    }

    /// The settings of an empty ConfigMap.
    pub fn defaults(self) -> OperatorSettings {
        let image = IMAGES.iter().find(|(release, _)| *release == self);
        let mut settings = OperatorSettings {
            docker_image: image.map(|(_, image)| *image).unwrap_or_default().into(),
            enable_teams_api: true,
            enable_master_load_balancer: true,
            major_version_upgrade_mode: if self < Self(1, 13) { "off" } else { "manual" }.into(),
            minimal_major_version: match self {
                Self(1, ..=10) => "11",
                Self(1, ..=13) => "12",
                Self(1, _) => "13",
                _ => "14",
            }
            .into(),
            are_read: true,
            ..OperatorSettings::default()
        };
        if self >= Self(1, 11) {
            for amount in [
                &mut settings.default_cpu_request,
                &mut settings.default_memory_request,
                &mut settings.default_cpu_limit,
                &mut settings.default_memory_limit,
                &mut settings.min_cpu_limit,
                &mut settings.min_memory_limit,
                &mut settings.connection_pooler_default_cpu_request,
                &mut settings.connection_pooler_default_memory_request,
                &mut settings.connection_pooler_default_cpu_limit,
                &mut settings.connection_pooler_default_memory_limit,
            ] {
                amount.clear();
            }
        }
        settings
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_release_is_read_from_the_tag_alone() {
        for (image, release) in [
            (
                "example.com:5000/postgres-operator:v1.14.0",
                Some(Release(1, 14)),
            ),
            ("postgres-operator:2.0.1@sha256:12", Some(Release(2, 0))),
            ("postgres-operator:v1.9-3-gabc", Some(Release(1, 9))),
            ("example.com:1.2/postgres-operator", None),
            ("postgres-operator:2026.01", None),
            ("postgres-operator:latest", None),
        ] {
            assert_eq!(Release::of_image(image), release, "{image}");
        }
    }
}
