//! Plays the operator's part: its CRD, its two ways of writing status, and the objects that it
//! makes.

use serde_json::{Value, json};

use super::api::{Api, Failure};
use super::control_plane::ControlPlane;
use super::lab::{CLUSTERS, CORE, Lab, STATEFUL_SETS, v1};
use super::{
    has_outside_data, in_repository, manifest, merged, outside_data, read_yaml, text, yaml,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Release {
    /// Up to 1.15: status is a string map, written by merge patch.
    One,
    /// From 2.0: status has a required key, written by PUT with the resourceVersion last seen.
    Two,
}

pub const RELEASES: [Release; 2] = [Release::One, Release::Two];

impl Release {
    pub fn real_crd(self) -> Value {
        read_yaml(outside_data(match self {
            Self::One => "crds/zalando-1.14.0.yaml",
            Self::Two => "crds/zalando-2.0.1.yaml",
        }))
    }

    /// The real CRD where it is at hand, or else a small one with the same obstacles.
    pub fn crd(self) -> Value {
        if has_outside_data() {
            return self.real_crd();
        }
        let mut crd = read_yaml(in_repository("tests/fixtures/operator-crd.yaml"));
        let properties = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"];
        *properties = merged(
            properties.take(),
            match self {
                Self::One => {
                    "apiVersion: {type: string, enum: [acid.zalan.do/v1]}, \
                    status: {type: object, additionalProperties: {type: string}}"
                }
                Self::Two => {
                    "status: {type: object, required: [PostgresClusterStatus], \
                    properties: {PostgresClusterStatus: {type: string}}}"
                }
            },
        );
        crd
    }
}

pub struct Operator {
    api: Api,
    release: Release,
    name: String,
    held: Value,
}

impl Operator {
    pub fn new(api: &Api, release: Release, name: &str) -> Self {
        let mut operator = Self {
            api: api.clone(),
            release,
            name: name.to_owned(),
            held: Value::Null,
        };
        operator.notice();
        operator
    }

    /// Takes up the object as it is now, as the operator does on an event.
    pub fn notice(&mut self) -> &mut Self {
        self.held = self.api.get(&v1(&self.name));
        self
    }

    pub fn try_write(&mut self, word: &str) -> Result<(), Failure> {
        let (path, status) = (
            format!("{}/status?fieldManager=postgres-operator", v1(&self.name)),
            json!({"PostgresClusterStatus": word}),
        );
        self.held = match self.release {
            Release::One => self.api.call("PATCH", &path, &json!({"status": status}))?,
            Release::Two => {
                // Its Go types have no place for our fields.
                let mut object = merged(
                    self.held.clone(),
                    "spec: {service: null, patroni: {switchover: null}}",
                );
                object["status"] = status;
                self.api.call("PUT", &path, &object)?
            }
        };
        Ok(())
    }

    #[track_caller]
    pub fn write(&mut self, word: &str) -> &mut Self {
        self.try_write(word).unwrap();
        self
    }
}

fn labels(cluster: &str) -> String {
    format!("application: spilo, cluster-name: {cluster}")
}

impl Lab {
    /// A resource that the operator has reported Running, with nothing behind it.
    pub fn bare_cluster(&self, release: Release, name: &str, spec_change: &str) -> Operator {
        self.api.create(CLUSTERS, &manifest(name, spec_change));
        let mut operator = Operator::new(&self.api, release, name);
        operator.write("Creating").write("Running");
        operator
    }

    pub fn add_credentials(&self, cluster: &str, user: &str, password: &str) {
        let name = format!(
            "{}.{cluster}.credentials.postgresql.acid.zalan.do",
            user.replace('_', "-")
        );
        let mut secret = yaml(&format!(
            "metadata: {{name: {name}, labels: {{{}}}}}",
            labels(cluster)
        ));
        secret["stringData"] = json!({"username": user, "password": password});
        self.api.create(&format!("{CORE}/secrets"), &secret);
    }

    /// Objects that say that a cluster is well, with no process behind them. For tests that are not
    /// about Patroni.
    pub fn add_pretend_workload(&self, cluster: &str, addresses: &[&str]) {
        let set = stateful_set(cluster, addresses.len() as i64, "");
        let owner = json!({
            "apiVersion": "apps/v1",
            "kind": "StatefulSet",
            "name": cluster,
            "uid": self.api.create(STATEFUL_SETS, &set)["metadata"]["uid"],
            "controller": true,
        });
        self.add_members_of(&[owner], cluster, addresses);
    }

    /// The same without the StatefulSet, whose controller would take the Pods over.
    pub fn add_pretend_members(&self, cluster: &str, addresses: &[&str]) {
        self.add_members_of(&[], cluster, addresses);
    }

    /// A pooler's Deployment, with so many of its two Pods ready.
    pub fn put_pooler(&self, cluster: &str, name: &str, ready: u8) {
        let labels = format!("application: db-connection-pooler, cluster-name: {cluster}");
        let path = format!("/apis/apps/v1/namespaces/default/deployments/{name}");
        let deployment = format!(
            "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: {name}, labels: \
             {{{labels}}}}},
               spec: {{replicas: 2, selector: {{matchLabels: {{{labels}}}}}, template: {{
                 metadata: {{labels: {{{labels}}}}},
                 spec: {{containers: [{{name: a, image: b}}]}}}}}}}}"
        );
        self.api
            .apply_as("postgres-operator", &path, &yaml(&deployment));
        let status = format!("status: {{replicas: 2, updatedReplicas: 2, readyReplicas: {ready}}}");
        self.api.patch(&format!("{path}/status"), &status);
    }

    fn add_members_of(&self, owners: &[Value], cluster: &str, addresses: &[&str]) {
        let labels = labels(cluster);
        for (ordinal, address) in addresses.iter().enumerate() {
            let (role, label) = if ordinal == 0 {
                ("primary", "master")
            } else {
                ("replica", "replica")
            };
            let mut pod = yaml(&format!(
                "{{metadata: {{name: {cluster}-{ordinal}, labels: {{{labels}, \
                 spilo-role: {label}}}}}, spec: {{containers: [{{name: postgres, \
                 image: spilo}}]}}}}"
            ));
            pod["metadata"]["ownerReferences"] = json!(owners);
            pod["metadata"]["annotations"]["status"] =
                json!({"state": "running", "role": role, "timeline": 1})
                    .to_string()
                    .into();
            self.api.create(&format!("{CORE}/pods"), &pod);
            self.api.patch(
                &format!("{CORE}/pods/{cluster}-{ordinal}/status"),
                &format!(
                    "status: {{phase: Running, podIP: {address}, conditions: [{{type: Ready, \
                    status: 'True'}}]}}"
                ),
            );
        }
        for (suffix, annotations) in [
            ("leader", format!("leader: {cluster}-0")),
            ("config", "initialize: '7000'".to_owned()),
        ] {
            self.api.create(
                &format!("{CORE}/configmaps"),
                &yaml(&format!(
                    "metadata: {{name: {cluster}-{suffix}, labels: {{{labels}}}, \
                     annotations: {{{annotations}}}}}"
                )),
            );
        }
    }

    /// A Ready cluster with a pretend workload.
    pub fn pretend_cluster(&self, release: Release, name: &str, spec_change: &str) -> Operator {
        self.add_pretend_workload(name, &["127.0.2.1", "127.0.2.2"]);
        let operator = self.bare_cluster(release, name, spec_change);
        self.await_ready(name);
        operator
    }

    /// What the operator makes of a stored manifest. The kubelet runs its Pods as Spilo would,
    /// given `environment`.
    pub fn add_workload(&self, cluster: &str, environment: &str) {
        let _ = self.api.call(
            "POST",
            &format!("{CORE}/serviceaccounts"),
            &yaml("metadata: {name: postgres-pod}"),
        );
        self.kubectl(
            "create role postgres-pod --verb get,list,watch,create,patch --resource \
            pods,configmaps,endpoints",
        );
        self.kubectl(
            "create rolebinding postgres-pod --role postgres-pod --serviceaccount \
            default:postgres-pod",
        );
        let spec = self.stored(cluster)["spec"].take();
        let declared = spec["users"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(user, _)| user.as_str());
        for user in ["postgres", "standby"].into_iter().chain(declared) {
            self.add_credentials(cluster, user, &format!("{user}-password"));
        }
        self.api.create(
            STATEFUL_SETS,
            &stateful_set(
                cluster,
                spec["numberOfInstances"].as_i64().unwrap(),
                environment,
            ),
        );
    }

    /// A Ready cluster on real Patroni. Returns its primary and a replica.
    pub fn real_cluster(
        &self,
        name: &str,
        spec_change: &str,
        environment: &str,
    ) -> (String, String) {
        self.api.create(CLUSTERS, &manifest(name, spec_change));
        let mut operator = Operator::new(&self.api, Release::Two, name);
        operator.write("Creating");
        self.add_workload(name, environment);
        operator.write("Running");
        self.await_streaming(name)
    }

    /// Waits until a cluster of two is Ready and its replica streams. Returns the primary and the
    /// replica.
    #[track_caller]
    pub fn await_streaming(&self, name: &str) -> (String, String) {
        let primary = text(&self.await_ready(name)["status"]["primary"]);
        let replica = format!("{name}-{}", u8::from(primary.ends_with("-0")));
        let streams = || {
            self.sql(
                &primary,
                "select application_name from pg_stat_replication where state = 'streaming'",
            )
            .unwrap_or_default()
        };
        super::eventually(streams, |names| names.lines().any(|name| name == replica));
        (primary, replica)
    }
}

pub const CONFIG_MAPS: &str = "{name: KUBERNETES_USE_CONFIGMAPS, value: 'true'}";

pub fn stateful_set(cluster: &str, replicas: i64, environment: &str) -> Value {
    let labels = labels(cluster);
    let password = |variable: &str, user: &str| {
        format!(
            "{{name: {variable}, valueFrom: {{secretKeyRef: {{name: \
            {user}.{cluster}.credentials.postgresql.acid.zalan.do, key: password}}}}}}"
        )
    };
    let (superuser, standby) = (
        password("PGPASSWORD_SUPERUSER", "postgres"),
        password("PGPASSWORD_STANDBY", "standby"),
    );
    yaml(&format!(
        "{{metadata: {{name: {cluster}, labels: {{{labels}}}}}, spec: {{
           replicas: {replicas}, serviceName: {cluster}, updateStrategy: {{type: OnDelete}}, \
           selector: {{matchLabels: {{{labels}}}}},
           volumeClaimTemplates: [{{metadata: {{name: pgdata}}, \
           spec: {{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 5Gi}}}}}}}}],
           template: {{metadata: {{labels: {{{labels}}}}}, \
           spec: {{serviceAccountName: postgres-pod, containers: [{{
             name: postgres, image: spilo, volumeMounts: [{{name: pgdata, \
             mountPath: /home/postgres/pgdata}}],
             env: [{{name: SCOPE, value: {cluster}}}, {superuser}, {standby}, \
             {environment}]}}]}}}}}}}}"
    ))
}

/// Lets pgwarden read the namespace `operator`, which must exist.
pub fn grant_rights(plane: &ControlPlane) {
    plane.server_kubeconfig();
    let installed = plane
        .pgwarden("install --dry-run --operator-namespace operator")
        .ok();
    let rights = installed
        .split("\n---")
        .map(yaml)
        .filter(|it| it["metadata"]["namespace"] == "operator");
    plane
        .kubectl_with(
            "create",
            &json!({"apiVersion": "v1", "kind": "List", "items": rights.collect::<Vec<_>>()}),
        )
        .ok();
}
