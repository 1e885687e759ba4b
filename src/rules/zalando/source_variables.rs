//! Rules about the variables by which Spilo finds the source of a clone or a standby.

use crate::model::spilo::{makes_a_clone, names_an_archive};
use crate::rules::engine::prelude::*;

/// What is needed to read an archive, each with the field of `spec.clone` that stands for it.
const NEEDED: [(&str, &str); 8] = [
    ("AWS_ENDPOINT", "s3_endpoint"),
    ("AWS_ACCESS_KEY_ID", "s3_access_key_id"),
    ("AWS_SECRET_ACCESS_KEY", "s3_secret_access_key"),
    ("AZURE_STORAGE_ACCOUNT", ""),
    ("AZURE_STORAGE_ACCESS_KEY", ""),
    ("WALG_LIBSODIUM_KEY", ""),
    ("WALG_PGP_KEY_PATH", ""),
    ("WALG_S3_CA_CERT_FILE", ""),
];

rules!(
    /// Unless CLONE_METHOD and all that it needs are set, Spilo starts an empty cluster.
    #[warn(Operator)]
    #[on(Create)]
    #[remedy("use spec.clone, or complete the variables")]
    #[examples(
        example(
            "spec.env[0]",
            "env: [{name: CLONE_METHOD, value: 'CLONE_WITH_WALE'}, {name: CLONE_WAL_S3_BUCKET, \
             value: 'a'}]",
            "env: [{name: CLONE_METHOD, value: 'CLONE_WITH_WALE'}, {name: CLONE_WAL_S3_BUCKET, \
             value: 'a'}, {name: CLONE_SCOPE, value: 'old'}]",
        ),
        example(
            "spec.env[0]",
            "env: [{name: CLONE_SCOPE, value: 'old'}]",
            "env: [{name: CLONE_AWS_REGION, value: 'a'}]",
        ),
        example(
            "spec.env[0]",
            "env: [{name: CLONE_METHOD, value: 'wal-g'}]",
            "env: [{name: CLONE_METHOD, value: 'CLONE_WITH_WALE'}, {name: CLONE_WALG_S3_PREFIX, \
             value: 's3://a'}]",
        )
    )]
    fn clone_variables_incomplete<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        if !subject.has_variable(|name| name.starts_with("CLONE_"))
            || subject.spec.get("clone").is_set()
        {
            return;
        }
        let has =
            |name: &str| subject.has_variable(|it| it == name) || subject.has_unseen_variables();
        let has_archive = |end| {
            subject.has_variable(|it| {
                it.strip_prefix("CLONE_")
                    .is_some_and(|it| names_an_archive(it) && it.ends_with(end))
            })
        };
        let Some(method) = subject.variable("CLONE_METHOD") else {
            let source = subject
                .variable("CLONE_SCOPE")
                .or(subject.variable("CLONE_TARGET_TIME"));
            if let Some(entry) =
                source.filter(|_| !has("CLONE_METHOD") && !subject.has_variable(makes_a_clone))
            {
                report.at(
                    entry,
                    "without CLONE_METHOD nothing is restored, and the cluster starts empty",
                );
            }
            return;
        };
        let lacking = match method
            .get("value")
            .non_empty()
            .filter(|it| !subject.is_filled_in(it))
        {
            None => None,
            Some("CLONE_WITH_WALE" | "CLONE_WITH_WALG") if has_archive("_PREFIX") => None,
            Some("CLONE_WITH_WALE" | "CLONE_WITH_WALG") if has_archive("_BUCKET") => {
                Some("CLONE_SCOPE").filter(|it| !has(it))
            }
            Some("CLONE_WITH_WALE" | "CLONE_WITH_WALG") => {
                Some("CLONE_WALG_S3_PREFIX").filter(|it| !has(it))
            }
            Some("CLONE_WITH_BASEBACKUP") => {
                ["CLONE_SCOPE", "CLONE_HOST", "CLONE_USER", "CLONE_PASSWORD"]
                    .into_iter()
                    .find(|it| !has(it))
            }
            Some(_) => {
                report
                    .at(
                        method,
                        "Spilo has no such method, so the cluster starts empty",
                    )
                    .remedy("write CLONE_WITH_WALE or CLONE_WITH_BASEBACKUP");
                None
            }
        };
        if let Some(name) = lacking {
            let cause = format!("without {name}, or the like, the cluster starts empty");
            report.at(method, cause);
        }
    }

    /// A clone and a standby read their source with variables of their own, which start with CLONE_
    /// or STANDBY_. Without them they ask Amazon's S3, with no key, and never start.
    #[warn(Operator)]
    #[on(Create)]
    #[remedy("repeat it with that prefix")]
    #[examples(
        example(
            "spec.standby",
            "standby: {s3_wal_path: 's3://a'}, env: [{name: AWS_ENDPOINT, value: 'https://a'}]",
            "standby: {s3_wal_path: 's3://a'}, env: [{name: AWS_ENDPOINT, value: 'https://a'}, \
             {name: STANDBY_AWS_ENDPOINT, value: 'https://a'}]",
        ),
        example(
            "spec.clone",
            "clone: {cluster: a, timestamp: '2026-03-01T08:00:00+00:00'}, \
             env: [{name: AWS_ACCESS_KEY_ID, value: 'a'}]",
            "clone: {cluster: a, timestamp: '2026-03-01T08:00:00+00:00', s3_access_key_id: a}, \
             env: [{name: AWS_ACCESS_KEY_ID, value: 'a'}]",
        ),
        example(
            "spec.standby",
            "standby: {s3_wal_path: 's3://a'}",
            "standby: {standby_host: a}",
        )
        .under("pod_environment_configmap: shop/env")
        .among("{kind: ConfigMap, metadata: {name: env}, data: {AWS_ACCESS_KEY_ID: a}}"),
    )]
    fn source_variables_missing<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let (clone, standby) = (subject.spec.get("clone"), subject.spec.get("standby"));
        let follows_archive = ["s3_wal_path", "gs_wal_path"]
            .iter()
            .any(|key| standby.get(key).non_empty().is_some());
        for (prefix, section, is_used) in [
            (
                "CLONE_",
                clone,
                clone.get("timestamp").non_empty().is_some(),
            ),
            ("STANDBY_", standby, follows_archive),
        ] {
            let Some(names) = is_used.then(|| all_names(subject)).flatten() else {
                continue;
            };
            let has = |prefix: &str, name: &str| {
                names.iter().any(|it| it.strip_prefix(prefix) == Some(name))
            };
            let is_lacking = |(name, field): &&(&str, &'static str)| {
                let has_other_form = *field == "s3_endpoint" && has(prefix, "WALE_S3_ENDPOINT");
                has("", name)
                    && !has(prefix, name)
                    && section.get(field).non_empty().is_none()
                    && !has_other_form
            };
            if let Some((name, _)) = NEEDED.iter().find(is_lacking) {
                let cause = format!(
                    "{name} is for this cluster's own archive, and the source is read \
                     without it"
                );
                report
                    .at(section, cause)
                    .remedy(format!("set {prefix}{name} too, and likewise the rest"));
            }
        }
    }
);

/// The names of the variables from the manifest, its `envFrom`, and the operator's Pod environment.
/// `None` if some cannot be looked up.
fn all_names(subject: &Subject<'_>) -> Option<Vec<String>> {
    use neighbour::Kind::{ConfigMap, Secret};
    let settings = subject.settings;
    let mut sources = vec![
        (ConfigMap, &*settings.pod_environment_configmap, ""),
        (Secret, &*settings.pod_environment_secret, ""),
    ];
    for entry in subject.spec.get("envFrom").items() {
        let text = |path| entry.at(path).text().unwrap_or_default();
        sources.push((
            ConfigMap,
            text(&["configMapRef", "name"]),
            text(&["prefix"]),
        ));
        sources.push((Secret, text(&["secretRef", "name"]), text(&["prefix"])));
    }
    let mut names: Vec<String> = subject
        .variables()
        .map(|(name, _)| name.to_owned())
        .collect();
    for (kind, name, prefix) in sources
        .into_iter()
        .filter(|(_, name, _)| !name.is_empty())
        .take(20)
    {
        // The operator's ConfigMap may be in another namespace, which is not looked at.
        let name = name
            .strip_prefix(subject.namespace)
            .and_then(|rest| rest.strip_prefix('/'))
            .unwrap_or(name);
        let found = Some(name)
            .filter(|name| !name.contains('/'))
            .and_then(|name| subject.neighbour(kind, name).present())?;
        let prefix = printable(prefix, 64);
        names.extend(
            found
                .keys()
                .iter()
                .map(|key| format!("{prefix}{key}").to_ascii_uppercase()),
        );
    }
    Some(names)
}
