//! The Services of the instances and of the poolers, and how far each is exposed.

use super::cluster::{Cluster, Role, fill};
use super::metadata::{Entries, of_manifest, of_setting};
use super::pod::POSTGRES_PORT;
use super::releases::Trait;
use crate::model::names;
use crate::render::value::{Value, object, setting};

const DNS_ANNOTATION: &str = "external-dns.alpha.kubernetes.io/hostname";
const IDLE_TIMEOUT_ANNOTATION: &str =
    "service.beta.kubernetes.io/aws-load-balancer-connection-idle-timeout";
/// Without ranges, a load balancer lets nobody in.
const NOBODY: &str = "127.0.0.1/32";

/// The switches of one Service.
struct Exposure<'a> {
    load_balancer: Value<'a>,
    node_port: Value<'a>,
    port: Value<'a>,
}

/// What sets one Service apart.
pub struct Target<'a> {
    pub name: String,
    pub port_name: Value<'a>,
    pub labels: Entries<'a>,
    pub selector: Entries<'a>,
}

impl<'a> Cluster<'a> {
    pub(super) fn service_name(&self, role: Role) -> String {
        role.pick(self.name.to_owned(), names::replica_service(self.name))
    }

    pub(super) fn instance_service(&self, role: Role) -> Value<'a> {
        // With Endpoints, Patroni itself points the primary's Service at the leader.
        let has_selector = role == Role::Replica || self.uses_config_maps();
        let target = Target {
            name: self.service_name(role),
            port_name: "postgresql".into(),
            labels: self.with_role(self.labels(), role),
            selector: if has_selector {
                self.with_role(self.selector(), role)
            } else {
                Vec::new()
            },
        };
        self.service(target, role, false)
    }

    fn exposure(&self, role: Role, is_pooler: bool) -> Exposure<'a> {
        let settings = self.settings;
        let (fields, [load_balancer, node_port]) = match (role, is_pooler) {
            (Role::Primary, false) => (
                [
                    "enableMasterLoadBalancer",
                    "enableMasterNodePort",
                    "masterNodePort",
                ],
                [
                    setting!(settings, enable_master_load_balancer),
                    setting!(settings, enable_master_node_port),
                ],
            ),
            (Role::Replica, false) => (
                [
                    "enableReplicaLoadBalancer",
                    "enableReplicaNodePort",
                    "replicaNodePort",
                ],
                [
                    setting!(settings, enable_replica_load_balancer),
                    setting!(settings, enable_replica_node_port),
                ],
            ),
            (Role::Primary, true) => (
                [
                    "enableMasterPoolerLoadBalancer",
                    "enableMasterPoolerNodePort",
                    "masterPoolerNodePort",
                ],
                [
                    setting!(settings, enable_master_pooler_load_balancer),
                    setting!(settings, enable_master_pooler_node_port),
                ],
            ),
            (Role::Replica, true) => (
                [
                    "enableReplicaPoolerLoadBalancer",
                    "enableReplicaPoolerNodePort",
                    "replicaPoolerNodePort",
                ],
                [
                    setting!(settings, enable_replica_pooler_load_balancer),
                    setting!(settings, enable_replica_pooler_node_port),
                ],
            ),
        };
        let [own_balancer, own_node_port, port] = fields.map(|field| self.if_read(field));
        // The old spellings count only while neither of the new ones is there.
        let has_new_spelling = ["enableMasterLoadBalancer", "enableReplicaLoadBalancer"]
            .iter()
            .any(|field| self.spec.get(field).is_set());
        let old_spelling = self.if_read(role.pick("useLoadBalancer", "replicaLoadBalancer"));
        Exposure {
            load_balancer: own_balancer
                .or(old_spelling.when(!is_pooler && !has_new_spelling))
                .or(load_balancer),
            // A number counts only beside the manifest's own switch.
            port: port.when(own_node_port.read().is_true()),
            node_port: own_node_port.or(node_port),
        }
    }

    /// A node port wins over a load balancer.
    pub(super) fn service(&self, target: Target<'a>, role: Role, is_pooler: bool) -> Value<'a> {
        let Exposure {
            load_balancer,
            node_port,
            port,
        } = self.exposure(role, is_pooler);
        let (load_balancer, node_port) = (load_balancer.read(), node_port.read());
        let is_balanced = load_balancer.is_true() && !node_port.is_true();
        let kind = match () {
            () if node_port.is_true() => Value::from("NodePort").by(node_port.origin),
            () if is_balanced => Value::from("LoadBalancer").by(load_balancer.origin),
            () => "ClusterIP".into(),
        };
        let ranges = self.spec.get("allowedSourceRanges");
        let ranges = if ranges.has_children() {
            ranges.into()
        } else {
            Value::list([NOBODY]).at(ranges)
        };
        let traffic = setting!(self.settings, external_traffic_policy);

        let mut annotations = Vec::new();
        if is_balanced && !self.has(Trait::LeavesIdleTimeout) {
            annotations.push((IDLE_TIMEOUT_ANNOTATION, "3600".into()));
        }
        let of_role = role.pick("masterServiceAnnotations", "replicaServiceAnnotations");
        annotations.extend(of_setting(
            "custom_service_annotations",
            &self.settings.custom_service_annotations,
        ));
        annotations.extend(of_manifest(self.spec.get("serviceAnnotations")));
        annotations.extend(of_manifest(self.spec.get(of_role)));
        if is_balanced {
            annotations.push((DNS_ANNOTATION, self.host_names(role, is_pooler).into()));
        }
        let annotations = self.annotations(annotations);
        object! {
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": self.child_metadata(target.name, target.labels, annotations),
            "spec": object! {
                "type": kind,
                "ports": Value::list([object! {
                    "name": target.port_name,
                    "port": POSTGRES_PORT,
                    "targetPort": POSTGRES_PORT,
                    "nodePort": port,
                }]),
                "selector": (!target.selector.is_empty()).then(|| Value::merged(target.selector)),
                "loadBalancerSourceRanges": ranges.when(is_balanced),
                "externalTrafficPolicy": traffic.when(is_balanced || node_port.is_true()),
            },
        }
    }

    /// A cluster whose name begins with its team also keeps the host name of earlier releases.
    fn host_names(&self, role: Role, is_pooler: bool) -> String {
        let (settings, team) = (
            self.settings,
            self.spec.get("teamId").text().unwrap_or_default(),
        );
        let name = |template, cluster: &str, namespace| {
            let zone = &settings.db_hosted_zone;
            let values = [
                ("cluster", cluster),
                ("namespace", namespace),
                ("team", team),
                ("hostedzone", zone),
            ];
            fill(template, &values).to_lowercase()
        };
        let [current, earlier] = role.pick(
            [
                &settings.master_dns_name_format,
                &settings.master_legacy_dns_name_format,
            ],
            [
                &settings.replica_dns_name_format,
                &settings.replica_legacy_dns_name_format,
            ],
        );
        if is_pooler {
            return name(current, &names::pooler_service(self.name), self.namespace);
        }
        let current = name(current, self.name, self.namespace);
        match self.name.strip_prefix(&format!("{}-", team.to_lowercase())) {
            // The earlier format knows no namespace.
            Some(rest) => format!("{current},{}", name(earlier, rest, "{namespace}")),
            None => current,
        }
    }
}
