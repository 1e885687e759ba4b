//! Puts back into a cluster what a released pgwarden stored, from `tests/fixtures/format-N`.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use serde_json::{Value, json};

use super::lab::{BINDINGS, CLUSTERS, CORE, CRD, Lab, STATEFUL_SETS};
use super::{becomes, https, in_repository, merged, state, text};

pub const BINDING_CRD: &str =
    "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/postgresqlbindings.pgwarden.dev";

/// The apiVersion, kind and path of each kind of child.
pub const COLLECTIONS: [(&str, &str, &str); 8] = [
    ("v1", "Secret", "/api/v1/namespaces/default/secrets"),
    ("v1", "ConfigMap", "/api/v1/namespaces/default/configmaps"),
    ("v1", "Service", "/api/v1/namespaces/default/services"),
    (
        "v1",
        "ServiceAccount",
        "/api/v1/namespaces/default/serviceaccounts",
    ),
    (
        RBAC,
        "Role",
        "/apis/rbac.authorization.k8s.io/v1/namespaces/default/roles",
    ),
    (
        RBAC,
        "RoleBinding",
        "/apis/rbac.authorization.k8s.io/v1/namespaces/default/rolebindings",
    ),
    (
        "policy/v1",
        "PodDisruptionBudget",
        "/apis/policy/v1/namespaces/default/poddisruptionbudgets",
    ),
    ("apps/v1", "StatefulSet", STATEFUL_SETS),
];
const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// A format version that has been released.
#[derive(Clone, Copy)]
pub struct Format(pub u8);

pub const FORMATS: [Format; 2] = [Format(1), Format(2)];

impl Format {
    pub fn fixture(self, name: &str) -> Value {
        let path = in_repository(&format!("tests/fixtures/format-{}/{name}", self.0));
        serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap()
    }

    /// The recorded objects of one kind.
    pub fn recorded(self, kind: &str) -> Vec<Value> {
        let mut objects: Vec<Value> = serde_json::from_value(self.fixture("objects.json")).unwrap();
        objects.retain(|object| object["kind"] == kind);
        objects
    }
}

/// Makes the user's own Secret, which the cluster `full` names.
pub fn add_own_certificate(lab: &Lab) {
    let expiry = jiff::Timestamp::now().as_second() + 86400;
    let (authority, certificate, key) =
        https::certificate_for("standby", expiry, KeyPair::generate().unwrap());
    let files = json!({"ca.crt": authority, "tls.crt": certificate, "tls.key": key});
    let secret = json!({"metadata": {"name": "own"}, "stringData": files});
    lab.api.create(&format!("{CORE}/secrets"), &secret);
}

pub fn as_new(object: Value) -> Value {
    merged(
        object,
        "metadata: {uid: null, resourceVersion: null, generation: null}",
    )
}

impl Lab {
    pub fn restore_crds(&self, format: Format) {
        for (crd, path) in format
            .fixture("crds.json")
            .as_array()
            .unwrap()
            .iter()
            .zip([CRD, BINDING_CRD])
        {
            self.api
                .create(CRD.rsplit_once('/').unwrap().0, &as_new(crd.clone()));
            becomes(
                || state(&self.api.get(path), "Established"),
                "True InitialNamesAccepted",
            );
        }
    }

    /// Restores the resources and their children. pgwarden must not be installed yet.
    pub fn restore_objects(&self, format: Format) {
        self.restore_crds(format);
        add_own_certificate(self);
        let mut new_uids = Vec::new();
        for (kind, collection) in [("postgresql", CLUSTERS), ("PostgresqlBinding", BINDINGS)] {
            for resource in format.recorded(kind) {
                let uid = self.restore_resource(collection, &resource);
                new_uids.push((text(&resource["metadata"]["uid"]), uid));
            }
        }
        let certificates = ["db", "full"].map(|cluster| (cluster, self.certificates_for(cluster)));
        for (_, kind, collection) in COLLECTIONS {
            for child in format.recorded(kind) {
                let json = new_uids
                    .iter()
                    .fold(child.to_string(), |json, (old, new)| json.replace(old, new));
                let mut child = as_new(serde_json::from_str(&json).unwrap());
                let name = text(&child["metadata"]["name"]);
                for (cluster, secrets) in &certificates {
                    let files = name
                        .strip_prefix(cluster)
                        .and_then(|suffix| secrets.get(suffix));
                    for (key, pem) in files
                        .into_iter()
                        .flat_map(|files| files.as_object().unwrap())
                    {
                        assert_eq!(child["data"][key], "", "{name} had no {key}");
                        child["data"][key] = BASE64_STANDARD.encode(text(pem)).into();
                    }
                }
                self.api
                    .apply_as("pgwarden", &format!("{collection}/{name}"), &child);
            }
        }
    }

    /// Brings a resource back with its generation and status, and returns its new uid.
    fn restore_resource(&self, collection: &str, resource: &Value) -> String {
        let path = format!("{collection}/{}", text(&resource["metadata"]["name"]));
        let generation = resource["metadata"]["generation"].as_i64().unwrap();
        // Only a change of the spec raises the generation, so the earlier ones get another team.
        let at = |step: i64| {
            let change = if step < generation {
                format!("spec: {{teamId: t{step}}}")
            } else {
                String::new()
            };
            merged(as_new(resource.clone()), &change)
        };
        let created = self.api.create(collection, &at(1));
        for step in 2..=generation {
            self.api
                .call("PATCH", &path, &json!({"spec": at(step)["spec"]}))
                .unwrap();
        }
        let status = json!([{"op": "add", "path": "/status", "value": resource["status"]}]);
        let restored = self
            .api
            .call("PATCH", &format!("{path}/status"), &status)
            .unwrap();
        assert_eq!(restored["metadata"]["generation"], generation);
        text(&created["metadata"]["uid"])
    }

    /// New certificates with the recorded release's names, by the suffix of their Secret.
    fn certificates_for(&self, cluster: &str) -> Value {
        let named = |common_name: &str, hosts: Vec<String>| {
            let mut parameters = CertificateParams::new(hosts).unwrap();
            parameters
                .distinguished_name
                .push(DnType::CommonName, common_name);
            parameters
        };
        let (mut authority, signer) = (named("pgwarden CA", vec![]), KeyPair::generate().unwrap());
        authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        let issue = |parameters: CertificateParams| {
            let key = KeyPair::generate().unwrap();
            let issuer = Issuer::from_params(&authority, &signer);
            (
                parameters.signed_by(&key, &issuer).unwrap().pem(),
                key.serialize_pem(),
            )
        };
        let domains = ["", ".default", ".default.svc", ".default.svc.cluster.local"];
        let hosts =
            ["", "-repl"].map(|end| domains.map(|domain| format!("{cluster}{end}{domain}")));
        let (server, standby) = (
            issue(named(cluster, hosts.concat())),
            issue(named("standby", vec![])),
        );
        let ours = authority.self_signed(&signer).unwrap().pem();
        let theirs = if cluster == "full" {
            self.secret_value("own", "ca.crt")
        } else {
            String::new()
        };
        let trusted = format!("{ours}{theirs}");
        json!({
            "-pgwarden-ca": {"ca.crt": ours, "ca.key": signer.serialize_pem()},
            "-pgwarden-tls": {
                "tls.crt": server.0, "tls.key": server.1,
                "replication.crt": standby.0, "replication.key": standby.1,
                "ca.crt": trusted, "clients.crt": trusted,
            },
        })
    }
}
