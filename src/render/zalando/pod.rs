//! The Pod template of the instances, with its containers.

use super::amounts::Adjusted;
use super::cluster::{Cluster, or_guess};
use super::dropped::{Dropped, Why};
use super::env::{if_given, variable};
use super::metadata::{Entries, of_setting};
use super::releases::Trait;
use super::volumes::POSTGRES;
use crate::document::Node;
use crate::model::operator::go_seconds;
use crate::model::release::Release;
use crate::model::settings::OperatorSettings;
use crate::render::value::{Origin, Value, object, setting};
use crate::syntax::name_set::NameSet;

pub const POSTGRES_PORT: i64 = 5432;
const PATRONI_PORT: i64 = 8008;
const MONITOR_PORT: i64 = 8080;
/// Each takes over 500 bytes of the 1.5 MB that etcd stores.
const MAX_SIDECARS: usize = 3000;
const SIDECAR_FIELDS: [&str; 5] = ["name", "image", "env", "ports", "resources"];

pub fn ports<'a>(numbers: &[i64]) -> Value<'a> {
    Value::list(
        numbers
            .iter()
            .map(|port| object! { "containerPort": *port, "protocol": "TCP" }),
    )
}

fn readiness_probe<'a>() -> Value<'a> {
    object! {
        "httpGet": object! { "path": "/readiness", "port": PATRONI_PORT, "scheme": "HTTP" },
        "initialDelaySeconds": 6,
        "periodSeconds": 10,
        "timeoutSeconds": 5,
        "successThreshold": 1,
        "failureThreshold": 3,
    }
}

fn container<'a>(name: Value<'a>, image: Value<'a>, resources: Value<'a>) -> Value<'a> {
    // With room for what is set later.
    let (mut fields, origin) = (Vec::with_capacity(7), name.read().origin);
    fields.push(("name", name));
    fields.push(("image", image));
    fields.push(("imagePullPolicy", "IfNotPresent".into()));
    fields.push(("resources", resources));
    Value::of_fields(fields).by(origin)
}

impl<'a> Cluster<'a> {
    pub(super) fn pod_template(
        &self,
        dropped: &mut Vec<Dropped<'a>>,
        adjusted: &mut Vec<Adjusted<'a>>,
    ) -> Value<'a> {
        let mut containers = vec![self.postgres_container(dropped, adjusted)];
        containers.extend(self.sidecars(dropped));
        for sidecar in &containers[1..] {
            self.sidecar_resources(sidecar.read().get("resources").origin.node(), adjusted);
        }
        let names = containers
            .iter()
            .map(|it| it.read().get("name").text().unwrap_or_default());
        let (volumes, mounts) = self.volumes(&names.collect::<Vec<_>>(), dropped);
        for (container, mounts) in containers.iter_mut().zip(mounts) {
            let own = container
                .read()
                .get("volumeMounts")
                .items()
                .map(Value::from);
            let all = Value::list(own.chain([self.data_mount()]).chain(mounts));
            container.set("volumeMounts", all);
        }
        let priority = Value::from(self.spec.get("podPriorityClassName"))
            .or(self.if_read("pod_priority_class_name"))
            .or(setting!(self.settings, pod_priority_class_name));
        object! {
            "metadata": self.template_metadata(self.labels(), self.spilo_annotations()),
            "spec": object! {
                "initContainers": self.init_containers(),
                "containers": Value::list(containers),
                "volumes": volumes,
                "securityContext": self.spilo_identity(),
                "serviceAccountName": setting!(self.settings, pod_service_account_name),
                "terminationGracePeriodSeconds": self.grace_period(),
                "priorityClassName": priority,
                "schedulerName": self.spec.get("schedulerName"),
                "affinity": self.affinity(|| self.labels()),
                "tolerations": self.tolerations(),
                "topologySpreadConstraints": self.if_read("topologySpreadConstraints"),
            },
        }
    }

    /// The lists of containers with which the operator makes no new StatefulSet, and why not.
    pub fn containers_turned_off(&self) -> impl Iterator<Item = (Node<'a>, &'static str)> {
        let OperatorSettings {
            enable_sidecars,
            enable_init_containers,
            ..
        } = *self.settings;
        let lists = [
            (enable_sidecars, "sidecars", "enable_sidecars is off"),
            (
                enable_init_containers,
                "initContainers",
                "enable_init_containers is off",
            ),
        ];
        let off = lists.into_iter().filter(|(is_on, ..)| !is_on);
        off.map(|(_, key, why)| (self.spec.get(key), why))
            .filter(|it| it.0.has_children())
    }

    /// They get no variables, mounts or amounts from the operator.
    pub(super) fn init_containers(&self) -> Value<'a> {
        Value::in_any_case(self.spec.get("initContainers"))
    }

    pub(super) fn spilo_annotations(&self) -> Entries<'a> {
        let (mut annotations, role) = (
            self.pod_annotations(),
            setting!(self.settings, kube_iam_role),
        );
        annotations.extend(
            role.read()
                .is_given()
                .then_some(("iam.amazonaws.com/role", role.clone())),
        );
        annotations
    }

    pub(super) fn spilo_identity(&self) -> Value<'a> {
        let own = |key| Value::from(self.spec.get(key));
        object! {
            "runAsUser": own("spiloRunAsUser").or(setting!(self.settings, spilo_runasuser)),
            "runAsGroup": own("spiloRunAsGroup").or(setting!(self.settings, spilo_runasgroup)),
            "fsGroup": own("spiloFSGroup").or(setting!(self.settings, spilo_fsgroup)),
        }
    }

    pub(super) fn grace_period(&self) -> Value<'a> {
        let period = go_seconds(&self.settings.pod_terminate_grace_period);
        Value::from(period.map_or(300, |it| it as i64))
            .by(Origin::Setting("pod_terminate_grace_period"))
    }

    /// What PostgreSQL's container and the backup's have in common.
    pub(super) fn spilo_container(
        &self,
        (name, image): (&'a str, Value<'a>),
        resources: Value<'a>,
        capabilities: &[String],
    ) -> Value<'a> {
        let added = capabilities.iter().map(|name| {
            Value::from(name.to_uppercase()).by(Origin::Setting("additional_pod_capabilities"))
        });
        let security = object! {
            "privileged": setting!(self.settings, spilo_privileged),
            "allowPrivilegeEscalation": setting!(self.settings, spilo_allow_privilege_escalation),
            "readOnlyRootFilesystem": false,
            "capabilities":
                (!capabilities.is_empty()).then(|| object! { "add": Value::list(added) }),
        };
        let mut container = container(name.into(), image, resources);
        let numbers = [PATRONI_PORT, POSTGRES_PORT, MONITOR_PORT];
        container.set("ports", self.detail(|| ports(&numbers)));
        container.set("securityContext", security);
        container
    }

    fn postgres_container(
        &self,
        dropped: &mut Vec<Dropped<'a>>,
        adjusted: &mut Vec<Adjusted<'a>>,
    ) -> Value<'a> {
        let settings = self.settings;
        let image = Value::from(self.spec.get("dockerImage")).or_else(|| {
            or_guess(setting!(settings, docker_image), || {
                let of_release = settings.release().spilo_image();
                of_release
                    .or_else(|| Release::NEWEST.spilo_image())
                    .unwrap_or_default()
            })
        });
        let capabilities = &settings.additional_pod_capabilities;
        let mut postgres = self.spilo_container(
            (POSTGRES, image),
            self.postgres_resources(adjusted),
            capabilities,
        );
        let probe = Value::of_json(
            &settings.installation.liveness_probe,
            Origin::Setting("liveness_probe"),
        );
        postgres.set("env", self.postgres_variables(dropped));
        let readiness = || settings.enable_readiness_probe.then(readiness_probe).into();
        postgres.set("envFrom", self.if_read("envFrom"));
        postgres.set("readinessProbe", self.detail(readiness));
        postgres.set("livenessProbe", self.if_read("livenessProbe").or(probe));
        postgres
    }

    /// The manifest's, and then the operator's. The first of a name wins.
    fn sidecars(&self, dropped: &mut Vec<Dropped<'a>>) -> Vec<Value<'a>> {
        let mut listed = self.spec.get("sidecars").items();
        let first = listed.by_ref().take(MAX_SIDECARS).enumerate();
        let mut sidecars: Vec<_> = first.map(|(at, node)| self.sidecar(at, node)).collect();
        dropped.extend(listed.next().map(|node| Dropped {
            node,
            why: Why::TooMany,
        }));
        sidecars.extend(self.operators_sidecars());
        if sidecars.is_empty() {
            return sidecars;
        }

        let mut names = NameSet::default();
        let all = sidecars
            .iter()
            .map(|it| it.read().get("name").text().unwrap_or_default());
        let are_first: Vec<bool> = all.map(|name| names.insert(name)).collect();
        let complete = |(mut sidecar, is_first): (Value<'a>, bool)| {
            let written = sidecar.read().origin.node();
            if !is_first {
                dropped.extend(written.map(|node| Dropped {
                    node,
                    why: Why::RepeatedSidecar,
                }));
                return None;
            }
            let fields = written.iter().flat_map(Node::fields);
            let unread = fields.filter(|(key, _)| !self.reads_of_sidecar(key));
            dropped.extend(unread.map(|(_, node)| Dropped {
                node,
                why: Why::SidecarField,
            }));
            sidecar.set(
                "env",
                self.sidecar_variables(sidecar.read().get("env"), dropped),
            );
            Some(sidecar)
        };
        sidecars
            .into_iter()
            .zip(are_first)
            .filter_map(complete)
            .collect()
    }

    fn reads_of_sidecar(&self, key: &str) -> bool {
        SIDECAR_FIELDS.iter().any(|it| it.eq_ignore_ascii_case(key))
            || (key.eq_ignore_ascii_case("command") && self.has(Trait::ReadsSidecarCommand))
    }

    fn sidecar(&self, index: usize, written: Node<'a>) -> Value<'a> {
        let field = |key| written.get_ignoring_case(key);
        let name = match field("name").non_empty() {
            Some(_) => field("name").into(),
            None => Value::from(format!("sidecar-{index}")).at(field("name")),
        };
        let resources = self.sidecar_resources(Some(field("resources")), &mut Vec::new());
        let mut sidecar = container(name, field("image").into(), resources).at(written);
        sidecar.set("env", Value::in_any_case(field("env")));
        sidecar.set("ports", Value::in_any_case(field("ports")));
        sidecar.set(
            "command",
            Value::from(field("command")).when(self.reads_of_sidecar("command")),
        );
        sidecar
    }

    fn operators_sidecars(&self) -> Vec<Value<'a>> {
        let settings = self.settings;
        let whole = settings.installation.sidecars.iter();
        let mut sidecars: Vec<_> = whole
            .map(|it| Value::of_json(it, Origin::Setting("sidecars")))
            .collect();
        for (name, image) in of_setting("sidecar_docker_images", &settings.sidecar_docker_images) {
            let name = Value::from(name).by(image.read().origin);
            sidecars.push(container(
                name,
                image,
                self.sidecar_resources(None, &mut Vec::new()),
            ));
        }
        // pgwarden's config file gives only their names.
        for name in &settings.sidecars {
            let guess = Value::from(name).by(Origin::Unknown("sidecars"));
            sidecars.push(object! { "name": guess.clone(), "image": guess });
        }
        if !settings.scalyr_api_key.is_empty() && !settings.scalyr_image.is_empty() {
            let image = setting!(settings, scalyr_image);
            let mut scalyr = container("scalyr-sidecar".into(), image, self.scalyr_resources());
            let variables = [
                variable("SCALYR_API_KEY", setting!(settings, scalyr_api_key)),
                variable("SCALYR_SERVER_HOST", self.name),
                if_given("SCALYR_SERVER_URL", setting!(settings, scalyr_server_url)),
            ];
            scalyr.set("env", Value::list(variables));
            sidecars.push(scalyr);
        }
        sidecars
    }
}
