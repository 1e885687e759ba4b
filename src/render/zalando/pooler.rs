//! The poolers: a Deployment of PgBouncer and a Service, for the primary and for the replicas.

use super::amounts::Adjusted;
use super::cluster::{Cluster, Role, or_guess};
use super::env::{from_secret, if_given, variable};
use super::metadata::Entries;
use super::pod::{POSTGRES_PORT, ports};
use super::releases::Trait;
use super::roles::{has_primary_pooler, has_replica_pooler};
use super::services::Target;
use crate::model::metadata::POOLER_APPLICATION;
use crate::model::names;
use crate::render::value::{Value, object, setting};

/// Its container, and the label that names its Deployment.
const POOLER: &str = "connection-pooler";
const USER_LIST: &str = "userlist.txt";

impl<'a> Cluster<'a> {
    pub fn has_pooler(&self, role: Role) -> bool {
        role.pick(has_primary_pooler(self.spec), has_replica_pooler(self.spec))
    }

    pub fn pooler_name(&self, role: Role) -> String {
        role.pick(
            names::pooler_service(self.name),
            names::replica_pooler_service(self.name),
        )
    }

    fn own_or(&self, field: &'a str, setting: Value<'a>) -> Value<'a> {
        Value::from(self.spec.get("connectionPooler").get(field)).or(setting)
    }

    /// The role as which the poolers look passwords up, and the schema of their function.
    pub fn pooler_identity(&self) -> [Value<'a>; 2] {
        [
            self.own_or("user", setting!(self.settings, connection_pooler_user)),
            self.own_or("schema", setting!(self.settings, connection_pooler_schema)),
        ]
    }

    /// Whether PgBouncer is told to log in as one user, and has the password of another.
    pub fn pooler_lacks_password(&self) -> bool {
        let user = self.spec.at(&["connectionPooler", "user"]).non_empty();
        user.is_some_and(|user| self.settings.is_reserved_user(user))
            && self.has(Trait::PoolerHasUserList)
    }

    fn pooler_labels(&self, mut labels: Entries<'a>, role: Role) -> Entries<'a> {
        labels.push(("application", POOLER_APPLICATION.into()));
        labels.push((POOLER, self.named(self.pooler_name(role))));
        labels
    }

    /// For each role that has a pooler.
    pub fn pooler_instances(&self) -> Value<'a> {
        self.own_or(
            "numberOfInstances",
            setting!(self.settings, connection_pooler_number_of_instances),
        )
    }

    pub fn pooler_count(&self) -> i64 {
        self.pooler_instances().read().integer().unwrap_or(1).max(1)
    }

    pub(super) fn pooler(&self, role: Role, template: Value<'a>) -> Value<'a> {
        let labels = self.with_role(self.pooler_labels(self.labels(), role), role);
        let (name, selector) = (
            self.pooler_name(role),
            self.pooler_labels(self.selector(), role),
        );
        object! {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": self.child_metadata(name, labels, self.scaler_annotations()),
            "spec": object! {
                "replicas": self.pooler_instances(),
                "selector": object! { "matchLabels": Value::merged(selector) },
                "template": template,
            },
        }
    }

    pub(super) fn pooler_service(&self, role: Role) -> Value<'a> {
        let name = self.pooler_name(role);
        let target = Target {
            port_name: self.named(name.clone()),
            labels: self.pooler_labels(self.selector(), role),
            selector: vec![(POOLER, self.named(name.clone()))],
            name,
        };
        self.service(target, role, true)
    }

    pub(super) fn pooler_template(
        &self,
        role: Role,
        adjusted: &mut Vec<Adjusted<'a>>,
    ) -> Value<'a> {
        let settings = self.settings;
        let (mut volumes, mut mounts) = (Vec::new(), Vec::new());
        if self.has(Trait::PoolerHasUserList) {
            let name = self.named(self.pooler_name(role) + "-u");
            let source = object! { "secretName": name.clone() };
            volumes.push(object! { "name": name.clone(), "secret": source });
            mounts.push(object! {
                "name": name,
                "mountPath": format!("/etc/pgbouncer/{USER_LIST}"),
                "subPath": USER_LIST,
                "readOnly": true,
            });
        }
        for request in self.tls_volumes() {
            volumes.push(request.volume);
            mounts.push(request.mount);
        }
        let image = or_guess(setting!(settings, connection_pooler_image), || {
            settings.release().pooler_image()
        });
        let probe = || object! { "tcpSocket": object! { "port": POSTGRES_PORT } };
        let container = object! {
            "name": POOLER,
            "image": self.own_or("dockerImage", image),
            "imagePullPolicy": "IfNotPresent",
            "resources": self.pooler_resources(adjusted),
            "ports": self.detail(|| ports(&[POSTGRES_PORT])),
            "readinessProbe": self.detail(probe),
            "securityContext": self.detail(|| object! { "allowPrivilegeEscalation": false }),
            "env": self.detail(|| Value::list(self.pooler_variables(role))),
            "volumeMounts": self.detail(|| Value::list(mounts)),
        };
        let labels = || self.with_role(self.pooler_labels(self.labels(), role), role);
        let selector = || self.pooler_labels(self.selector(), role);
        object! {
            "metadata": self.detail(|| self.template_metadata(labels(), self.pod_annotations())),
            "spec": object! {
                "containers": Value::list([container]),
                "volumes": Value::list(volumes),
                "securityContext": self.detail(|| object! {
                    "runAsUser": 100,
                    "runAsGroup": 101,
                    "fsGroup": self.spilo_identity().read().get("fsGroup"),
                }),
                "serviceAccountName": setting!(settings, pod_service_account_name),
                "terminationGracePeriodSeconds": self.detail(|| self.grace_period()),
                "affinity": self.detail(|| self.affinity(selector)),
                "tolerations": self.detail(|| self.tolerations()),
            },
        }
    }

    fn pooler_variables(&self, role: Role) -> Vec<Value<'a>> {
        let settings = self.settings;
        let [user, schema] = self.pooler_identity();
        let secret = self
            .secret_of(user.read().text().unwrap_or_default())
            .by(user.read().origin);
        // Each Pod gets its share of the connections.
        let most = self.own_or(
            "maxDBConnections",
            setting!(settings, connection_pooler_max_db_connections),
        );
        let share = most.read().integer().unwrap_or(0) / self.pooler_count();
        let mut variables = vec![
            variable("PGHOST", self.named(self.service_name(role))),
            variable("PGPORT", POSTGRES_PORT.to_string()),
            from_secret("PGUSER", secret.clone(), "username"),
            variable("PGSCHEMA", schema),
            from_secret("PGPASSWORD", secret, "password"),
            variable("CONNECTION_POOLER_PORT", POSTGRES_PORT.to_string()),
            variable(
                "CONNECTION_POOLER_MODE",
                self.own_or("mode", setting!(settings, connection_pooler_mode)),
            ),
            variable("CONNECTION_POOLER_DEFAULT_SIZE", (share / 2).to_string()),
            variable("CONNECTION_POOLER_MIN_SIZE", (share / 4).to_string()),
            variable("CONNECTION_POOLER_RESERVE_SIZE", (share / 4).to_string()),
            variable("CONNECTION_POOLER_MAX_CLIENT_CONN", "10000"),
            variable("CONNECTION_POOLER_MAX_DB_CONN", share.to_string()),
            if_given(
                "INFRASTRUCTURE_ROLES",
                settings.infrastructure_roles.join(","),
            )
            .when(self.has(Trait::PoolerHasUserList)),
        ];
        variables.extend(self.tls_variables([
            "CONNECTION_POOLER_CLIENT_TLS_CRT",
            "CONNECTION_POOLER_CLIENT_TLS_KEY",
            "CONNECTION_POOLER_CLIENT_CA_FILE",
        ]));
        variables
    }
}
