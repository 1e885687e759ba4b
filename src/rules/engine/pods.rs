//! The Pods that are made of a manifest, with the CPU and memory that each container really gets.

use super::subject::{Mode, Subject};
use crate::document::Node;
use crate::model::neighbour::Amounts;
use crate::render::zalando::roles::{has_primary_pooler, has_replica_pooler};
use crate::syntax::quantity::Quantity;

const CPU: &str = "cpu";
const MEMORY: &str = "memory";
const RESOURCES: [&str; 5] = [
    CPU,
    MEMORY,
    "ephemeral-storage",
    "hugepages-2Mi",
    "hugepages-1Gi",
];
/// Every set repeats the containers of the backups, so only so many are looked at.
const MAX_INSTANCE_SETS: usize = 64;

#[derive(Clone)]
pub struct Container<'a> {
    pub name: &'a str,
    /// Where its `resources` stand, or would stand.
    pub resources: Node<'a>,
    pub requests: Amounts,
    pub limits: Amounts,
    pub is_init: bool,
    /// The whole container, if the manifest spells it out.
    pub written: Option<Node<'a>>,
}

/// Pods that are all alike.
pub struct Pods<'a> {
    pub count: i64,
    /// The field that sets the count.
    pub count_field: Node<'a>,
    pub priority_class: Option<&'a str>,
    pub containers: Vec<Container<'a>>,
}

impl<'a> Container<'a> {
    fn new(name: &'a str, resources: Node<'a>) -> Self {
        let above_zero = |list| {
            let amount = |key: &&'static str| {
                let amount = resources.at(&[list, key]).quantity()?;
                (amount > Quantity::ZERO).then(|| ((*key).to_owned(), amount))
            };
            RESOURCES.iter().filter_map(amount).collect()
        };
        Self {
            name,
            resources,
            requests: above_zero("requests"),
            limits: above_zero("limits"),
            is_init: false,
            written: None,
        }
    }

    fn spelt_out(container: Node<'a>) -> Self {
        let name = container.get("name").text().unwrap_or("sidecar");
        Self {
            written: Some(container),
            ..Self::new(name, container.get("resources"))
        }
    }

    fn init(self) -> Self {
        Self {
            // One that is restarted runs beside the others.
            is_init: self
                .written
                .is_none_or(|it| !it.get("restartPolicy").is_set()),
            ..self
        }
    }
}

/// The amounts of CPU and memory among two settings that are set.
fn of_settings([cpu, memory]: [&str; 2]) -> impl Iterator<Item = (String, Quantity)> {
    let pairs = [(CPU, cpu), (MEMORY, memory)].into_iter();
    let amounts = pairs.filter_map(|(key, text)| Some((key.to_owned(), Quantity::parse(text)?)));
    amounts.filter(|(_, amount)| *amount > Quantity::ZERO)
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Postgres,
    Sidecar,
    Pooler,
}

/// The container after Zalando's operator has applied its defaults and bounds, in its order.
fn adjusted<'a>(subject: &Subject<'a>, mut it: Container<'a>, purpose: Purpose) -> Container<'a> {
    let settings = subject.settings;
    let (requests, limits): ([&str; 2], [&str; 2]) = match purpose {
        Purpose::Pooler => (
            [
                &settings.connection_pooler_default_cpu_request,
                &settings.connection_pooler_default_memory_request,
            ],
            [
                &settings.connection_pooler_default_cpu_limit,
                &settings.connection_pooler_default_memory_limit,
            ],
        ),
        Purpose::Postgres | Purpose::Sidecar => (
            [
                &settings.default_cpu_request,
                &settings.default_memory_request,
            ],
            [&settings.default_cpu_limit, &settings.default_memory_limit],
        ),
    };
    it.requests = of_settings(requests).chain(it.requests).collect();
    it.limits = of_settings(limits).chain(it.limits).collect();
    let is_bounded = purpose == Purpose::Postgres && !ignores_resource_limits(subject);
    if is_bounded {
        for (key, least) in of_settings([&settings.min_cpu_limit, &settings.min_memory_limit]) {
            let limit = it.limits.entry(key).or_insert(least);
            *limit = least.max(*limit);
        }
    }
    for key in [CPU, MEMORY] {
        if let Some((limit, request)) = it.limits.get_mut(key).zip(it.requests.get(key)) {
            *limit = *request.max(limit);
        }
    }
    if let Some(limit) = it
        .limits
        .get(MEMORY)
        .filter(|_| settings.set_memory_request_to_limit)
    {
        it.requests.insert(MEMORY.to_owned(), *limit);
    }
    if is_bounded {
        for (key, most) in of_settings([&settings.max_cpu_request, &settings.max_memory_request]) {
            it.requests
                .entry(key)
                .and_modify(|request| *request = most.min(*request));
        }
    }
    it
}

pub fn ignores_resource_limits(subject: &Subject<'_>) -> bool {
    let key = &subject.settings.ignore_resources_limits_annotation_key;
    subject.annotation(key).text() == Some("true")
}

/// PostgreSQL's own container in a `postgresql`.
pub fn postgres<'a>(subject: &Subject<'a>) -> Container<'a> {
    let container = Container::new("postgres", subject.spec.get("resources"));
    match subject.mode {
        Mode::Operator => adjusted(subject, container, Purpose::Postgres),
        _ => container,
    }
}

pub fn sidecar<'a>(subject: &Subject<'a>, written: Node<'a>) -> Container<'a> {
    adjusted(subject, Container::spelt_out(written), Purpose::Sidecar)
}

pub fn pooler<'a>(subject: &Subject<'a>) -> Container<'a> {
    let resources = subject.spec.get("connectionPooler").get("resources");
    adjusted(
        subject,
        Container::new("connection-pooler", resources),
        Purpose::Pooler,
    )
}

/// The priority class of a `postgresql`'s instances.
pub fn priority_class<'a>(subject: &Subject<'a>) -> Option<&'a str> {
    let own = ["podPriorityClassName", "pod_priority_class_name"].map(|key| subject.spec.get(key));
    let of_operator = Some(&*subject.settings.pod_priority_class_name)
        .filter(|class| !class.is_empty() && subject.mode == Mode::Operator);
    own.iter().find_map(Node::filled).or(of_operator)
}

/// Jobs are left out, and so are the sidecars that the operator's settings add.
pub fn all<'a>(subject: &Subject<'a>) -> Vec<Pods<'a>> {
    let mut all = match subject.mode {
        Mode::Crunchy => of_crunchy(subject.spec),
        Mode::Binding => Vec::new(),
        Mode::Operator | Mode::Managed => of_postgresql(subject),
    };
    all.retain(|pods| pods.count > 0);
    all
}

fn of_postgresql<'a>(subject: &Subject<'a>) -> Vec<Pods<'a>> {
    let spec = subject.spec;
    let mut instances = Pods {
        count: subject.instances(),
        count_field: spec.get("numberOfInstances"),
        priority_class: priority_class(subject),
        containers: vec![postgres(subject)],
    };
    if subject.mode == Mode::Managed {
        return vec![instances];
    }
    let sidecars = spec.get("sidecars").items().map(|it| sidecar(subject, it));
    let init = spec
        .get("initContainers")
        .items()
        .chain(spec.get("init_containers").items());
    instances
        .containers
        .extend(sidecars.chain(init.map(|it| Container::spelt_out(it).init())));

    let count_field = spec.get("connectionPooler").get("numberOfInstances");
    let each = count_field
        .integer()
        .unwrap_or(subject.settings.connection_pooler_number_of_instances);
    let roles = i64::from(has_primary_pooler(spec)) + i64::from(has_replica_pooler(spec));
    let poolers = Pods {
        count: each.max(1).saturating_mul(roles),
        count_field,
        priority_class: None,
        containers: vec![pooler(subject)],
    };
    vec![instances, poolers]
}

fn of_crunchy<'a>(spec: Node<'a>) -> Vec<Pods<'a>> {
    let (backups, bouncer) = (
        spec.at(&["backups", "pgbackrest"]),
        spec.at(&["proxy", "pgBouncer"]),
    );
    let beside = |name, holder: Node<'a>, key| {
        Container::new(name, holder.at(&["sidecars", key, "resources"]))
    };
    let pods = |holder: Node<'a>, containers| Pods {
        count: match spec.get("shutdown").is_true() {
            true => 0,
            false => holder.get("replicas").integer().unwrap_or(1),
        },
        count_field: holder.get("replicas"),
        priority_class: holder.get("priorityClassName").filled(),
        containers,
    };
    let mut all = Vec::new();
    for set in spec.get("instances").items().take(MAX_INSTANCE_SETS) {
        let mut containers = vec![
            Container::new("database", set.get("resources")),
            beside("replication-cert-copy", set, "replicaCertCopy"),
        ];
        if backups.get("repos").has_children() {
            containers.push(beside("pgbackrest", backups, "pgbackrest"));
            containers.push(beside("pgbackrest-config", backups, "pgbackrestConfig"));
        }
        let exporter = spec.at(&["monitoring", "pgmonitor", "exporter"]);
        containers.extend(
            exporter
                .is_set()
                .then(|| Container::new("exporter", exporter.get("resources"))),
        );
        containers.extend(set.get("containers").items().map(Container::spelt_out));
        all.push(pods(set, containers));
    }
    if backups
        .get("repos")
        .items()
        .any(|repo| repo.get("volume").is_set())
    {
        let host = backups.get("repoHost");
        let main = Container::new("pgbackrest", host.get("resources"));
        all.push(pods(
            host,
            vec![
                main,
                beside("pgbackrest-config", backups, "pgbackrestConfig"),
            ],
        ));
    }
    if bouncer.is_set() {
        let main = Container::new("pgbouncer", bouncer.get("resources"));
        let mut reloader = beside("pgbouncer-config", bouncer, "pgbouncerConfig");
        if !reloader.resources.is_set() && main.requests.len() + main.limits.len() > 0 {
            reloader.limits = of_settings(["5m", "16Mi"]).collect();
        }
        all.push(pods(bouncer, vec![main, reloader]));
    }
    all
}
