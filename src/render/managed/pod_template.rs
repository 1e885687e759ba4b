//! The Pod template of a managed cluster.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{
    Affinity, Capabilities, ConfigMapVolumeSource, Container, ContainerPort, EmptyDirVolumeSource,
    EnvVar, EnvVarSource, ExecAction, HTTPGetAction, KeyToPath, ObjectFieldSelector,
    PodAffinityTerm, PodAntiAffinity, PodSecurityContext, PodSpec, PodTemplateSpec, Probe,
    ResourceRequirements, SeccompProfile, SecretKeySelector, SecretVolumeSource, SecurityContext,
    Volume, VolumeMount, WeightedPodAffinityTerm,
};
use k8s_openapi::apimachinery::pkg::api::resource;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::api::ObjectMeta;
use serde_json::Value;

use super::metadata::{labels, pod_selector};
use super::origins::{is_amount, is_users_variable};
use super::patroni_config::{CONFIG_MOUNT, FILE_NAME, RUN_MOUNT, TLS_MOUNTS, binaries};
use super::secrets::{Credentials, PASSWORD_KEY, USERNAME_KEY};
use super::tls_files::{CLIENT_AUTHORITIES, PairSource, SERVER_AUTHORITIES};
use crate::model::cluster::Cluster;
use crate::model::managed::{PATRONI_PORT, POSTGRES_PORT, REST_CERTIFICATE_VARIABLE};
use crate::model::names;
use crate::model::settings::OperatorSettings;
use crate::model::spec::{Resources, Spec};
use crate::model::spilo::DATA_MOUNT;
use crate::text::fingerprint;

/// A fingerprint of the password of Patroni's REST API. Patroni reads it from a variable, and only
/// at its start, so a new password must make new Pods.
const CREDENTIALS_ANNOTATION: &str = "pgwarden.dev/patroni-credentials";

/// The ids of the user `postgres` in the Spilo image.
const SPILO_USER: i64 = 101;
const SPILO_GROUP: i64 = 103;
/// CRI-O adds the entry itself, and containerd does not.
const ADD_PASSWD_ENTRY: &str = "id -un >/dev/null 2>&1 || \
    echo \"pgwarden:x:`id -u`:`id -g`::/home/postgres:/bin/sh\" >>/etc/passwd\n";
const PATRONICTL_VARIABLE: &str = "PATRONICTL_CONFIG_FILE";

pub fn pod_template(
    cluster: &Cluster,
    patroni_login: &Credentials,
    settings: &OperatorSettings,
) -> PodTemplateSpec {
    let spec = &cluster.spec;
    let mut annotations = spec.pod_annotations.clone();
    annotations.insert(
        CREDENTIALS_ANNOTATION.to_owned(),
        fingerprint(patroni_login.password.as_bytes()),
    );
    PodTemplateSpec {
        metadata: Some(ObjectMeta {
            labels: Some(labels(cluster, settings)),
            annotations: Some(annotations),
            ..ObjectMeta::default()
        }),
        spec: Some(PodSpec {
            service_account_name: Some(names::patroni(&cluster.key.name)),
            termination_grace_period_seconds: Some(300),
            security_context: Some(security_context(spec)),
            affinity: Some(affinity(cluster, settings)),
            tolerations: spec.tolerations.clone(),
            topology_spread_constraints: spec.topology_spread_constraints.clone(),
            priority_class_name: spec.pod_priority_class_name.clone(),
            scheduler_name: spec.scheduler_name.clone(),
            containers: vec![container(cluster, settings)],
            volumes: Some(volumes(cluster)),
            ..PodSpec::default()
        }),
    }
}

/// initdb and libpq need a passwd entry for their user, and Spilo has one only for its own. It lets
/// the group 0 add another.
fn needs_passwd_entry(spec: &Spec) -> bool {
    spec.spilo_run_as_user
        .is_some_and(|user| user != SPILO_USER)
        && image(spec).contains("/spilo-")
}

fn security_context(spec: &Spec) -> PodSecurityContext {
    PodSecurityContext {
        supplemental_groups: needs_passwd_entry(spec).then(|| vec![0]),
        run_as_non_root: Some(true),
        run_as_user: Some(spec.spilo_run_as_user.unwrap_or(SPILO_USER)),
        run_as_group: Some(spec.spilo_run_as_group.unwrap_or(SPILO_GROUP)),
        fs_group: Some(spec.spilo_fs_group.unwrap_or(SPILO_GROUP)),
        fs_group_change_policy: Some("OnRootMismatch".to_owned()),
        seccomp_profile: Some(SeccompProfile {
            type_: "RuntimeDefault".to_owned(),
            localhost_profile: None,
        }),
        ..PodSecurityContext::default()
    }
}

/// The user's node affinity, and a preference for a node of its own for each Pod.
fn affinity(cluster: &Cluster, settings: &OperatorSettings) -> Affinity {
    let on_separate_nodes = WeightedPodAffinityTerm {
        weight: 100,
        pod_affinity_term: PodAffinityTerm {
            topology_key: "kubernetes.io/hostname".to_owned(),
            label_selector: Some(pod_selector(cluster, settings)),
            ..PodAffinityTerm::default()
        },
    };
    Affinity {
        node_affinity: cluster.spec.node_affinity.clone(),
        pod_affinity: None,
        pod_anti_affinity: Some(PodAntiAffinity {
            preferred_during_scheduling_ignored_during_execution: Some(vec![on_separate_nodes]),
            required_during_scheduling_ignored_during_execution: None,
        }),
    }
}

fn container(cluster: &Cluster, settings: &OperatorSettings) -> Container {
    let mut script = start_script();
    if needs_passwd_entry(&cluster.spec) {
        script.insert_str(0, ADD_PASSWD_ENTRY);
    }
    let port = |name: &str, number: u16| ContainerPort {
        name: Some(name.to_owned()),
        container_port: number.into(),
        ..ContainerPort::default()
    };
    Container {
        name: "postgres".to_owned(),
        image: Some(image(&cluster.spec).to_owned()),
        command: Some(vec!["/bin/sh".to_owned(), "-c".to_owned(), script]),
        env: Some(environment(cluster)),
        ports: Some(vec![
            port("postgresql", POSTGRES_PORT),
            port("patroni", PATRONI_PORT),
        ]),
        resources: Some(resources(&cluster.spec.resources)),
        security_context: Some(SecurityContext {
            allow_privilege_escalation: Some(false),
            capabilities: Some(Capabilities {
                add: None,
                drop: Some(vec!["ALL".to_owned()]),
            }),
            ..SecurityContext::default()
        }),
        readiness_probe: Some(readiness_probe(&cluster.spec, settings)),
        liveness_probe: Some(liveness_probe()),
        volume_mounts: Some(mounts()),
        ..Container::default()
    }
}

pub fn image(spec: &Spec) -> &str {
    match &spec.docker_image {
        Some(image) => image,
        None if spec.postgresql.major() >= 18 => "ghcr.io/zalando/spilo-18:4.1-p2",
        None => "ghcr.io/zalando/spilo-17:4.0-p3",
    }
}

/// The loop makes Patroni reload when the kubelet has swapped a certificate, even while pgwarden is
/// down. The `chmod` undoes what `fsGroup` can do to the data folder. Kubernetes turns `$$` into
/// `$`.
fn start_script() -> String {
    format!(
        r#"chmod 0700 {DATA_MOUNT}/pgroot/data 2>/dev/null
state() {{ cat {TLS_MOUNTS}/server/* {TLS_MOUNTS}/rest/* {TLS_MOUNTS}/trust/* | cksum; }}
seen=`state`
while sleep 2 && kill -0 $$$$ 2>/dev/null; do
  now=`state`
  [ "$now" = "$seen" ] || kill -HUP $$$$
  seen=$now
done &
exec patroni {CONFIG_MOUNT}/{FILE_NAME}
"#
    )
}

/// Patroni's variables, then the user's.
fn environment(cluster: &Cluster) -> Vec<EnvVar> {
    let variable = |name: &str, value, value_from| EnvVar {
        name: name.to_owned(),
        value,
        value_from,
    };
    let address = |name, port: u16| {
        variable(
            name,
            Some(format!("$(PATRONI_KUBERNETES_POD_IP):{port}")),
            None,
        )
    };
    let from_field = |name, path: &str| {
        let field_ref = Some(ObjectFieldSelector {
            api_version: Some("v1".to_owned()),
            field_path: path.to_owned(),
        });
        variable(
            name,
            None,
            Some(EnvVarSource {
                field_ref,
                ..EnvVarSource::default()
            }),
        )
    };
    let from_secret = |name, key: &str| {
        let secret_key_ref = Some(SecretKeySelector {
            name: names::patroni(&cluster.key.name),
            key: key.to_owned(),
            optional: None,
        });
        variable(
            name,
            None,
            Some(EnvVarSource {
                secret_key_ref,
                ..EnvVarSource::default()
            }),
        )
    };
    let mut variables = vec![
        from_field("PATRONI_NAME", "metadata.name"),
        from_field("PATRONI_KUBERNETES_POD_IP", "status.podIP"),
        address("PATRONI_RESTAPI_CONNECT_ADDRESS", PATRONI_PORT),
        address("PATRONI_POSTGRESQL_CONNECT_ADDRESS", POSTGRES_PORT),
        from_secret("PATRONI_RESTAPI_USERNAME", USERNAME_KEY),
        from_secret("PATRONI_RESTAPI_PASSWORD", PASSWORD_KEY),
    ];
    // These are not in Patroni's file, which Pods of an earlier template read too. With a
    // certificate of its own, `insecure` makes a member check the others' authority and not their
    // names.
    let tls_file = |name, path: &str| variable(name, Some(format!("{TLS_MOUNTS}/{path}")), None);
    variables.extend([
        tls_file(REST_CERTIFICATE_VARIABLE, "rest/tls.crt"),
        tls_file("PATRONI_RESTAPI_KEYFILE", "rest/tls.key"),
        tls_file("PATRONI_CTL_CERTFILE", "rest/tls.crt"),
        tls_file("PATRONI_CTL_KEYFILE", "rest/tls.key"),
        tls_file("PATRONI_CTL_CACERT", "trust/servers.crt"),
        variable("PATRONI_CTL_INSECURE", Some("true".to_owned()), None),
    ]);
    let is_users = cluster
        .spec
        .env
        .iter()
        .any(|variable| variable.name == PATRONICTL_VARIABLE);
    if !is_users {
        variables.push(variable(
            PATRONICTL_VARIABLE,
            Some(format!("{CONFIG_MOUNT}/{FILE_NAME}")),
            None,
        ));
    }
    let of_user = cluster
        .spec
        .env
        .iter()
        .filter(|variable| is_users_variable(&variable.name));
    variables.extend(of_user.cloned());
    variables
}

/// An amount is left out unless it is a string with a quantity above zero.
fn resources(asked: &Resources) -> ResourceRequirements {
    let amounts = |list: &BTreeMap<String, Value>| {
        list.iter()
            .filter_map(|(key, amount)| Some((key, amount.as_str()?)))
            .filter(|(_, text)| is_amount(text))
            .map(|(key, text)| (key.clone(), resource::Quantity(text.to_owned())))
            .collect()
    };
    ResourceRequirements {
        requests: Some(amounts(&asked.requests)),
        limits: Some(amounts(&asked.limits)),
        claims: None,
    }
}

/// A replica is ready while it streams, and has less than 1 GiB to replay. PostgreSQL is asked,
/// because the `/readiness` of Patroni 4.0 passes a replica that is cut off. The primary is not
/// logged in to, so that it stays ready when its connections are used up.
fn readiness_probe(spec: &Spec, settings: &OperatorSettings) -> Probe {
    let binaries = binaries(spec);
    let server = format!("-h {RUN_MOUNT} -p {POSTGRES_PORT} -d postgres -U \"$1\"");
    let is_current = "select count(*) from pg_stat_wal_receiver where status = 'streaming' \
                      and latest_end_lsn - pg_last_wal_replay_lsn() < 2^30";
    let script = format!(
        "[ -e {DATA_MOUNT}/pgroot/data/standby.signal ] || exec {binaries}/pg_isready -q {server}\n\
         [ \"`{binaries}/psql -XAt {server} -c \"$2\"`\" = 1 ]\n"
    );
    let words = [
        "/bin/sh",
        "-c",
        &script,
        "sh",
        &settings.super_username,
        is_current,
    ];
    Probe {
        exec: Some(ExecAction {
            command: Some(words.map(str::to_owned).into()),
        }),
        period_seconds: Some(5),
        timeout_seconds: Some(5),
        failure_threshold: Some(3),
        ..Probe::default()
    }
}

fn liveness_probe() -> Probe {
    Probe {
        http_get: Some(HTTPGetAction {
            path: Some("/liveness".to_owned()),
            port: IntOrString::Int(PATRONI_PORT.into()),
            scheme: Some("HTTPS".to_owned()),
            ..HTTPGetAction::default()
        }),
        period_seconds: Some(10),
        timeout_seconds: Some(5),
        failure_threshold: Some(12),
        ..Probe::default()
    }
}

fn mounts() -> Vec<VolumeMount> {
    let mount = |name: &str, path: &str| VolumeMount {
        name: name.to_owned(),
        mount_path: path.to_owned(),
        ..VolumeMount::default()
    };
    let tls_mount = |name| mount(name, &format!("{TLS_MOUNTS}/{name}"));
    vec![
        mount(names::DATA_VOLUME, DATA_MOUNT),
        mount("run", RUN_MOUNT),
        mount("dshm", "/dev/shm"),
        mount("patroni", CONFIG_MOUNT),
        tls_mount("server"),
        tls_mount("replication"),
        tls_mount("rest"),
        tls_mount("trust"),
    ]
}

fn volumes(cluster: &Cluster) -> Vec<Volume> {
    let empty = |name: &str, medium: Option<&str>| Volume {
        name: name.to_owned(),
        empty_dir: Some(EmptyDirVolumeSource {
            medium: medium.map(str::to_owned),
            ..EmptyDirVolumeSource::default()
        }),
        ..Volume::default()
    };
    let configuration = Volume {
        name: "patroni".to_owned(),
        config_map: Some(ConfigMapVolumeSource {
            name: names::patroni(&cluster.key.name),
            ..ConfigMapVolumeSource::default()
        }),
        ..Volume::default()
    };
    let pair = |name, source: PairSource| {
        secret_volume(
            name,
            source.secret,
            [(&source.certificate, "tls.crt"), (&source.key, "tls.key")],
        )
    };
    let authorities = [
        (SERVER_AUTHORITIES, "servers.crt"),
        (CLIENT_AUTHORITIES, "clients.crt"),
    ];
    vec![
        empty("run", None),
        empty("dshm", Some("Memory")),
        configuration,
        pair("server", PairSource::of_server(cluster)),
        pair("replication", PairSource::of_replication(cluster)),
        pair("rest", PairSource::issued_for_server(cluster)),
        secret_volume(
            "trust",
            names::certificates_secret(&cluster.key.name),
            authorities,
        ),
    ]
}

/// `files` has each key of the Secret with the name under which the Pod sees it.
fn secret_volume(name: &str, secret: String, files: [(&str, &str); 2]) -> Volume {
    let item = |(key, path): (&str, &str)| KeyToPath {
        key: key.to_owned(),
        path: path.to_owned(),
        ..KeyToPath::default()
    };
    Volume {
        name: name.to_owned(),
        secret: Some(SecretVolumeSource {
            secret_name: Some(secret),
            // PostgreSQL takes a key that root owns only if no more than its group can read it.
            default_mode: Some(0o640),
            items: Some(files.map(item).into()),
            ..SecretVolumeSource::default()
        }),
        ..Volume::default()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::example_cluster;

    #[test]
    fn an_amount_that_is_a_number_and_a_variable_without_a_name_are_left_out() {
        let cluster = example_cluster(
            "resources: {limits: {cpu: '1', nvidia.com/gpu: 1}}, env: [{value: a}]",
        );
        assert_eq!(cluster.unreadable_fields, [""; 0]);
        assert_eq!(
            json!(resources(&cluster.spec.resources).limits),
            json!({"cpu": "1"})
        );
        assert_eq!(environment(&cluster), environment(&example_cluster("")));
    }
}
