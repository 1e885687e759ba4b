//! What a manifest amounts to once the operator's defaults and settings are applied.

use super::subject::{Basics, Kind, Mode, Operation, Subject};
use crate::document::Node;
use crate::model::managed::is_synchronous_by_default;
use crate::model::spilo;
use crate::postgres::parameters::MAJORS;
use crate::postgres::value::patroni_boolean;
use crate::render::claims::{self, Volume};
use crate::render::parameters::{self, Circumstances, Parameter};
use crate::render::zalando::instances::Standby;
use crate::render::zalando::roles;
use crate::render::zalando::roles::Role;
use crate::render::{Field, PodSet, crunchy, managed};

impl<'a> Subject<'a> {
    pub fn is_create(&self) -> bool {
        self.operation == Operation::Create
    }

    pub fn major(&self) -> Option<u32> {
        self.basics().major
    }

    fn read_major(&self) -> Option<u32> {
        match self.kind {
            Kind::Postgresql | Kind::Binding => self
                .spec
                .get("postgresql")
                .get("version")
                .text()?
                .parse()
                .ok(),
            Kind::Crunchy => self.spec.get("postgresVersion").integer()?.try_into().ok(),
        }
    }

    /// The image that is asked for, or `None` if the operator's default image runs.
    pub fn image(&self) -> Option<&'a str> {
        let configured = Some(&*self.settings.docker_image)
            .filter(|image| !image.is_empty() && self.mode == Mode::Operator);
        self.image_field().non_empty().or(configured)
    }

    /// Where the manifest names the image that runs PostgreSQL.
    pub fn image_field(&self) -> Node<'a> {
        match self.mode {
            Mode::Crunchy => self.spec.get("image"),
            _ => self.spec.get("dockerImage"),
        }
    }

    /// Where Patroni's own settings stand.
    pub fn patroni(&self) -> Node<'a> {
        let patroni = self.spec.get("patroni");
        if self.kind == Kind::Crunchy {
            patroni.get("dynamicConfiguration")
        } else {
            patroni
        }
    }

    pub fn instances(&self) -> i64 {
        self.basics().instances
    }

    fn read_instances(&self) -> i64 {
        let asked = self.spec.get("numberOfInstances").integer().unwrap_or(0);
        match self.mode {
            Mode::Crunchy => self
                .spec
                .get("instances")
                .items()
                .map(|set| set.get("replicas").integer().unwrap_or(1))
                .fold(0, i64::saturating_add),
            Mode::Managed => asked,
            _ => self.render().cluster.instances(),
        }
    }

    /// The entries of `spec.env` that reach PostgreSQL's container with a value, by name.
    pub fn variables(&self) -> impl Iterator<Item = (&'a str, Node<'a>)> + use<'_, 'a> {
        let read = || {
            if !self.spec.get("env").has_children() {
                return Vec::new();
            }
            let has_value = |it: &Node<'_>| {
                it.get("value").non_empty().is_some() || it.get("valueFrom").is_set()
            };
            let variables = self
                .postgres_container()
                .into_iter()
                .flat_map(|it| it.get("env").items());
            let entries = variables.filter_map(Field::written).filter(has_value);
            entries
                .filter_map(|entry| Some((entry.get("name").text()?, entry)))
                .collect()
        };
        self.cache.variables.get_or_init(read).iter().copied()
    }

    /// Whether such a variable reaches Spilo from the manifest.
    pub fn has_variable(&self, is_wanted: impl Fn(&str) -> bool) -> bool {
        self.variables().any(|(name, _)| is_wanted(name))
    }

    /// Whether Spilo gets variables that the manifest does not show.
    pub fn has_unseen_variables(&self) -> bool {
        self.spec.get("envFrom").has_children()
            || !self.settings.pod_environment_configmap.is_empty()
            || !self.settings.pod_environment_secret.is_empty()
    }

    /// Whether an archive may be set where the manifest does not show it.
    pub fn may_have_unseen_archive(&self) -> bool {
        let settings = self.settings;
        let buckets = [
            &settings.wal_s3_bucket,
            &settings.wal_gs_bucket,
            &settings.wal_az_storage_account,
        ];
        buckets.iter().any(|name| !name.is_empty()) || self.has_unseen_variables()
    }

    /// For text that reaches Spilo in a variable: whether the kubelet may put another variable's
    /// value into it.
    pub fn is_filled_in(&self, text: &str) -> bool {
        self.mode == Mode::Operator && text.contains("$(")
    }

    fn basics(&self) -> &Basics {
        self.cache.basics.get_or_init(|| {
            // Only a `PostgresCluster` has this switch.
            let standby = self.spec.get("standby");
            let is_enabled = !standby.get("enabled").is_set() || standby.get("enabled").is_true();
            Basics {
                major: self.read_major(),
                instances: self.read_instances(),
                is_standby: is_enabled && Standby::in_manifest(self.spec).is_asked_for(),
            }
        })
    }

    pub fn is_standby(&self) -> bool {
        self.basics().is_standby
    }

    /// A clone may bring roles and databases that the manifest could not have made.
    pub fn is_clone(&self) -> bool {
        self.spec.get("clone").get("cluster").non_empty().is_some()
            || self.has_variable(spilo::makes_a_clone)
    }

    pub fn runs_initdb(&self) -> bool {
        !self.is_clone() && !self.is_standby()
    }

    /// While the operator runs no SQL, mistakes in roles and databases do no harm yet.
    pub fn runs_no_sql(&self) -> bool {
        self.mode == Mode::Operator
            && (self.is_standby() || self.instances() == 0 || !self.settings.enable_database_access)
    }

    /// The value of an annotation that asks for something, unless the status at `done` shows that
    /// it was done.
    pub fn pending(&self, annotation: &'static str, done: &[&'static str]) -> Option<&'a str> {
        let is_done =
            |subject: &Self, asked| subject.object.get("status").at(done).text() == Some(asked);
        // A manifest from Git has no status. There, a request that has not changed counts as done.
        let is_history = |old: &Self, asked| {
            old.offline
                && !old.object.get("status").is_set()
                && old.annotation(annotation).text() == Some(asked)
        };
        self.annotation(annotation).non_empty().filter(|asked| {
            !is_done(self, asked)
                && !self
                    .old()
                    .is_some_and(|old| is_done(old, asked) || is_history(old, asked))
        })
    }

    /// Whether a time with an offset has yet to come, by more than any two clocks differ.
    pub fn is_in_the_future(&self, time: &str) -> bool {
        let time = time.parse::<jiff::Timestamp>().ok();
        time.zip(self.now)
            .is_some_and(|(time, now)| time.as_second() > now.as_second() + 600)
    }

    /// Whether a Secret can be named after `user`. A stand-in takes the place of the cluster's
    /// name, which other rules check.
    pub fn can_name_a_secret(&self, user: &str) -> bool {
        crate::syntax::names::is_dns_subdomain(&self.settings.secret_name(user, "a"))
    }

    pub fn roles(&self) -> &[Role<'a>] {
        self.cache
            .roles
            .get_or_init(|| roles::declared(self.spec, self.name, self.settings))
    }

    /// Every kind of Pod that is made. PostgreSQL's come first.
    pub fn pod_sets(&self) -> impl Iterator<Item = &PodSet<'a>> {
        let others = self.cache.pod_sets.get_or_init(|| match self.mode {
            Mode::Managed => vec![managed::origins::pods(self.spec)],
            Mode::Crunchy => crunchy::pods::all(self.spec, self.is_create()),
            Mode::Operator | Mode::Binding => Vec::new(),
        });
        let of_operator = (self.mode == Mode::Operator).then(|| self.render().pod_sets());
        of_operator.into_iter().flatten().chain(others)
    }

    /// Of Crunchy's instance sets, that of the first.
    pub fn postgres_container(&self) -> Option<Field<'_, 'a>> {
        self.pod_sets().next()?.main_containers().next()
    }

    pub fn volumes(&self) -> Vec<Volume<'a>> {
        match self.kind {
            Kind::Crunchy => claims::of_crunchy(self.spec),
            _ => vec![claims::of_postgresql(self.spec, self.instances())],
        }
    }

    /// Empty for a major version newer than the tables: nothing is known of what it accepts.
    pub fn parameters(&self) -> &[Parameter<'a>] {
        self.cache.parameters.get_or_init(|| {
            let Some(major) = self.major().filter(|major| major <= MAJORS.end()) else {
                return Vec::new();
            };
            let maps = match self.kind {
                Kind::Postgresql | Kind::Binding => {
                    vec![self.spec.get("postgresql").get("parameters")]
                }
                Kind::Crunchy => {
                    vec![
                        self.spec.get("config").get("parameters"),
                        self.patroni().get("postgresql").get("parameters"),
                    ]
                }
            };
            let given = Circumstances {
                major,
                cluster: self.name,
                is_synchronous: self.patroni_flag("synchronous_mode"),
                has_spilo_variable: self.mode == Mode::Operator,
                is_crunchy: self.kind == Kind::Crunchy,
            };
            parameters::read(&maps, given)
        })
    }

    pub fn parameter(&self, name: &str) -> Option<&Parameter<'a>> {
        let all = self.parameters();
        all.get(all.binary_search_by(|it| (*it.name).cmp(name)).ok()?)
    }

    /// Zalando's operator sets `wal_level` to logical for as long as there is a stream.
    pub fn has_logical_wal(&self) -> bool {
        self.parameter("wal_level")
            .is_some_and(|level| level.is("logical"))
            || self.spec.get("streams").has_children()
    }

    /// Whether a Patroni setting is on. Crunchy's operator passes the value as written, and Patroni
    /// also takes `on` and `quorum`.
    pub fn patroni_flag(&self, name: &'static str) -> bool {
        match self.patroni().get(name).scalar() {
            Some(value) => patroni_boolean(&value).unwrap_or(value == "quorum"),
            None => {
                name == "synchronous_mode"
                    && self.mode == Mode::Managed
                    && is_synchronous_by_default(self.instances())
            }
        }
    }
}
