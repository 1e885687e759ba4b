//! The Services of the instances and of the poolers, and how far each is exposed.

use super::cluster::{Cluster, Role, fill};
use super::metadata::{Entries, of_manifest, of_setting};
use super::pod::POSTGRES_PORT;
use super::releases::Trait;
use crate::document::Node;
use crate::model::names;
use crate::render::value::{Value, object, setting};

const DNS_ANNOTATION: &str = "external-dns.alpha.kubernetes.io/hostname";
const IDLE_TIMEOUT_ANNOTATION: &str =
    "service.beta.kubernetes.io/aws-load-balancer-connection-idle-timeout";
/// Without ranges, a load balancer lets nobody in.
const NOBODY: &str = "127.0.0.1/32";

/// The switches of one Service.
pub struct Exposure<'a> {
    load_balancer: Value<'a>,
    node_port: Value<'a>,
    /// The manifest's fields, whether or not they count.
    pub load_balancer_field: Node<'a>,
    pub node_port_field: Node<'a>,
    pub port_field: Node<'a>,
    /// The number of the node port, where it counts.
    pub port: Option<Node<'a>>,
}

impl Exposure<'_> {
    pub fn has_node_port(&self) -> bool {
        self.node_port.read().is_true()
    }

    /// A node port wins over a load balancer.
    pub fn has_load_balancer(&self) -> bool {
        self.load_balancer.read().is_true() && !self.has_node_port()
    }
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

    /// Of each Service that is made.
    pub(super) fn exposures(self) -> impl Iterator<Item = Exposure<'a>> {
        let all = [false, true].map(|is_pooler| Role::BOTH.map(|role| (role, is_pooler)));
        let made = all
            .into_iter()
            .flatten()
            .filter(move |(role, is_pooler)| !is_pooler || self.has_pooler(*role));
        made.map(move |(role, is_pooler)| self.exposure(role, is_pooler))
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
        let [load_balancer_field, node_port_field, port_field] = fields.map(|it| self.spec.get(it));
        let (own_balancer, own_node_port) = (self.if_read(fields[0]), self.if_read(fields[1]));
        // The old spellings count only while neither of the new ones is there.
        let has_new_spelling = ["enableMasterLoadBalancer", "enableReplicaLoadBalancer"]
            .iter()
            .any(|field| self.spec.get(field).is_set());
        let old_spelling = || self.if_read(role.pick("useLoadBalancer", "replicaLoadBalancer"));
        Exposure {
            load_balancer: own_balancer
                .or_else(|| (!is_pooler && !has_new_spelling).then(old_spelling).into())
                .or(load_balancer),
            // A number counts only beside the manifest's own switch.
            port: own_node_port.read().is_true().then_some(port_field),
            node_port: own_node_port.or(node_port),
            load_balancer_field,
            node_port_field,
            port_field,
        }
    }

    pub(super) fn service(&self, target: Target<'a>, role: Role, is_pooler: bool) -> Value<'a> {
        let exposure = self.exposure(role, is_pooler);
        let (is_balanced, has_node_port) = (exposure.has_load_balancer(), exposure.has_node_port());
        let kind = match () {
            () if has_node_port => Value::from("NodePort").by(exposure.node_port.read().origin),
            () if is_balanced => {
                Value::from("LoadBalancer").by(exposure.load_balancer.read().origin)
            }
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
        annotations.extend(self.service_annotations(role));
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
                    "nodePort": exposure.port,
                }]),
                "selector": (!target.selector.is_empty()).then(|| Value::merged(target.selector)),
                "loadBalancerSourceRanges": ranges.when(is_balanced),
                "externalTrafficPolicy": traffic.when(is_balanced || has_node_port),
            },
        }
    }

    /// Those that the settings and the manifest spell out.
    pub fn service_annotations(&self, role: Role) -> Entries<'a> {
        let of_role = role.pick("masterServiceAnnotations", "replicaServiceAnnotations");
        let of_all = &self.settings.custom_service_annotations;
        let mut annotations = of_setting("custom_service_annotations", of_all);
        annotations.extend(of_manifest(self.spec.get("serviceAnnotations")));
        annotations.extend(of_manifest(self.spec.get(of_role)));
        annotations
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
