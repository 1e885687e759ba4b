//! What each release of the operator assumes for a key that its configuration lacks. The values are
//! those of its source from 1.10 to 2.0. They are not those of its Helm chart, which sets its own.

use crate::model::release::Release;
use crate::model::settings::OperatorSettings;

/// The settings of an empty ConfigMap.
pub fn of_config_map(release: Release) -> OperatorSettings {
    let mut settings = OperatorSettings {
        docker_image: release.spilo_image().unwrap_or_default(),
        kubernetes_use_configmaps: Some(release >= Release::TWO),
        enable_teams_api: true,
        enable_master_load_balancer: true,
        node_readiness_label_merge: "OR".into(),
        logical_backup_s3_bucket: String::new(),
        logical_backup_s3_sse: String::new(),
        major_version_upgrade_mode: if release < Release(1, 13, 0) {
            "off"
        } else {
            "manual"
        }
        .into(),
        minimal_major_version: match release {
            Release(1, ..=10, _) => "11",
            Release(1, ..=13, _) => "12",
            Release(1, ..) => "13",
            _ => "14",
        }
        .into(),
        are_read: true,
        ..OperatorSettings::default()
    };
    if release < Release::TWO {
        settings.connection_pooler_image = "registry.opensource.zalan.do/acid/pgbouncer".into();
    }
    if release >= Release(1, 11, 0) {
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

/// Those of an `OperatorConfiguration` with no keys. Many come from the CRD's schema, which fills
/// in no section that is left out.
pub fn of_resource(release: Release, has_section: impl Fn(&str) -> bool) -> OperatorSettings {
    let is_early = release < Release::TWO;
    let mut settings = OperatorSettings {
        enable_teams_api: is_early && has_section("teams_api"),
        enable_master_load_balancer: is_early && has_section("load_balancer"),
        enable_database_access: !is_early || has_section("debug"),
        node_readiness_label_merge: String::new(),
        ..of_config_map(release)
    };
    if has_section("connection_pooler") {
        settings.connection_pooler_image = release.pooler_image();
    }
    if !has_section("load_balancer") {
        settings.master_dns_name_format.clear();
        settings.master_legacy_dns_name_format.clear();
        settings.replica_dns_name_format.clear();
        settings.replica_legacy_dns_name_format.clear();
    }
    settings
}

/// For a key that `OperatorSettings` lacks, where the CRD fills in another default than a ConfigMap
/// has.
pub fn of_schema(release: Release, key: &str) -> Option<&'static str> {
    match key {
        "enable_postgres_team_crd" => Some("true"),
        "oauth_token_secret_name" if release >= Release::TWO => Some("postgres-operator"),
        "password_rotation_user_retention" if release >= Release::TWO => Some("120"),
        _ => None,
    }
}
