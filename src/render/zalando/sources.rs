//! The variables that `clone` and `standby` become.

use super::cluster::Cluster;
use super::env::{from_secret, if_given, variable};
use super::releases::Trait;
use crate::model::release::Release;
use crate::render::value::{Value, setting};

const TOKEN_FILE: &str = "/var/run/secrets/eks.amazonaws.com/serviceaccount/token";

impl<'a> Cluster<'a> {
    /// With a `timestamp` it is restored from an archive, and otherwise copied from the running
    /// cluster.
    pub(super) fn clone_variables(&self) -> Vec<Value<'a>> {
        let (clone, settings) = (self.spec.get("clone"), self.settings);
        let (source, time) = (clone.get("cluster"), clone.get("timestamp"));
        let Some(name) = source.non_empty() else {
            return Vec::new();
        };
        let mut variables = vec![variable("CLONE_SCOPE", source)];
        if time.non_empty().is_none() {
            let secret = settings.secret_name(&settings.replication_username, name);
            variables.extend([
                variable("CLONE_METHOD", "CLONE_WITH_BASEBACKUP").at(time),
                variable("CLONE_HOST", source),
                variable("CLONE_PORT", "5432").at(source),
                variable("CLONE_USER", setting!(settings, replication_username)),
                from_secret("CLONE_PASSWORD", Value::from(secret).at(source), "password"),
            ]);
        } else {
            let style = clone.get("s3_force_path_style");
            let digit = style
                .is_set()
                .then(|| if style.is_true() { "1" } else { "0" });
            variables.extend(self.clone_archive());
            variables.extend([
                variable("CLONE_METHOD", "CLONE_WITH_WALE").at(time),
                variable("CLONE_TARGET_TIME", time),
                variable("CLONE_WAL_BUCKET_SCOPE_PREFIX", "").at(time),
                if_given("CLONE_AWS_ENDPOINT", clone.get("s3_endpoint")),
                if_given("CLONE_WALE_S3_ENDPOINT", clone.get("s3_endpoint")),
                if_given("CLONE_AWS_ACCESS_KEY_ID", clone.get("s3_access_key_id")),
                if_given(
                    "CLONE_AWS_SECRET_ACCESS_KEY",
                    clone.get("s3_secret_access_key"),
                ),
                if_given(
                    "CLONE_AWS_S3_FORCE_PATH_STYLE",
                    Value::from(digit).at(style),
                ),
            ]);
        }
        variables.extend(self.aws_role("CLONE_AWS_ROLE_ARN", "CLONE_AWS_WEB_IDENTITY_TOKEN_FILE"));
        variables
    }

    /// The manifest's own path, or else the first bucket of the operator's.
    fn clone_archive(&self) -> Vec<Value<'a>> {
        let (clone, settings) = (self.spec.get("clone"), self.settings);
        if clone.get("s3_wal_path").non_empty().is_some() {
            return vec![variable("CLONE_WALE_S3_PREFIX", clone.get("s3_wal_path"))];
        }
        let bucket = if_given("CLONE_WAL_S3_BUCKET", setting!(settings, wal_s3_bucket))
            .or(if_given(
                "CLONE_WAL_GS_BUCKET",
                setting!(settings, wal_gs_bucket),
            ))
            .or(if_given(
                "CLONE_AZURE_STORAGE_ACCOUNT",
                setting!(settings, wal_az_storage_account),
            ));
        let is_googles = settings.wal_s3_bucket.is_empty() && !settings.wal_gs_bucket.is_empty();
        let key = setting!(settings, gcp_credentials).when(is_googles);
        let suffix = Value::from(clone.get("uid").non_empty().map(|uid| format!("/{uid}")));
        vec![
            bucket,
            if_given("CLONE_GOOGLE_APPLICATION_CREDENTIALS", key),
            variable("CLONE_WAL_BUCKET_SCOPE_SUFFIX", suffix.at(clone.get("uid"))),
        ]
    }

    pub(super) fn standby_variables(&self) -> Vec<Value<'a>> {
        let (standby, mut variables) = (self.spec.get("standby"), Vec::new());
        if !standby.is_set() {
            return variables;
        }
        let has_host = standby.get("standby_host").non_empty().is_some();
        if has_host {
            let release = self.settings.release();
            let slot = Value::from(standby.get("standby_primary_slot_name"));
            variables.extend([
                variable("STANDBY_HOST", standby.get("standby_host")),
                if_given("STANDBY_PORT", standby.get("standby_port")),
                if_given(
                    "STANDBY_PRIMARY_SLOT_NAME",
                    slot.when(release >= Release::TWO),
                ),
            ]);
        }
        let archive = if_given("STANDBY_WALE_S3_PREFIX", standby.get("s3_wal_path")).or(if_given(
            "STANDBY_WALE_GS_PREFIX",
            standby.get("gs_wal_path"),
        ));
        if archive.read().is_set() && (!has_host || self.has(Trait::RevisedStandby)) {
            let origin = archive.read().origin;
            variables.extend([
                archive,
                variable("STANDBY_METHOD", "STANDBY_WITH_WALE").by(origin),
                variable("STANDBY_WAL_BUCKET_SCOPE_PREFIX", "").by(origin),
            ]);
        }
        let role = self.aws_role(
            "STANDBY_AWS_ROLE_ARN",
            "STANDBY_AWS_WEB_IDENTITY_TOKEN_FILE",
        );
        variables.extend(role.map(|variable| variable.at(standby)));
        variables
    }

    fn aws_role(&self, of_role: &'a str, of_token: &'a str) -> [Value<'a>; 2] {
        let has_role = !self.settings.irsa_role_arn.is_empty();
        [
            if_given(of_role, setting!(self.settings, irsa_role_arn)),
            variable(of_token, TOKEN_FILE).when(has_role),
        ]
    }
}
