//! The manifest under review, with the manifest that it replaces, the operator's settings and what
//! is known of its surroundings.

use std::cell::OnceCell;
use std::sync::LazyLock;

use jiff::Timestamp;

use super::scope::{Reach, Scope};
use super::toll::Toll;
use crate::crd::schema::Schema;
use crate::crd::spec_hash::spec_hash;
use crate::crd::zalando::OUR_SPEC_FIELDS;
use crate::document::{Document, Node, changed_keys};
use crate::model::kind::Kind;
use crate::model::metadata::ALLOW_ANNOTATION;
use crate::model::neighbour::{self, Neighbour};
use crate::model::phase::{PHASE_KEY, Phase};
use crate::model::settings::OperatorSettings;
use crate::model::surroundings::{Fact, Holding, Surroundings, UNKNOWN};
use crate::render::{Manifest, SharedEnvironment};
use crate::secrecy::Redactor;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Create,
    Update,
    Delete,
    /// Nothing is being written: the manifest is one that is already stored.
    Inspect,
}

pub struct Subject<'a> {
    manifest: Manifest<'a>,
    pub operation: Operation,
    /// No API server has checked the manifest against its CRD.
    pub offline: bool,
    pub scope: Scope,
    /// The time of the review, if it is one.
    pub now: Option<Timestamp>,
    pub surroundings: &'a Surroundings,
    /// For the operator's configuration: what its change does to the clusters.
    pub toll: Option<&'a Toll>,
    old: Option<Box<Self>>,
    changed_fields: OnceCell<Vec<&'a str>>,
    goes_back: OnceCell<bool>,
    redactor: OnceCell<Redactor<'a>>,
}

/// Most of what a rule asks is about the one manifest.
impl<'a> std::ops::Deref for Subject<'a> {
    type Target = Manifest<'a>;

    fn deref(&self) -> &Manifest<'a> {
        &self.manifest
    }
}

impl<'a> Subject<'a> {
    pub fn new(
        kind: Kind,
        operation: Operation,
        object: Node<'a>,
        settings: &'a OperatorSettings,
    ) -> Self {
        let mut manifest = Manifest::new(kind, object, settings);
        manifest.is_new = operation == Operation::Create;
        Self {
            manifest,
            operation,
            offline: false,
            scope: Scope::WHOLE,
            now: None,
            surroundings: &UNKNOWN,
            toll: None,
            old: None,
            changed_fields: OnceCell::new(),
            goes_back: OnceCell::new(),
            redactor: OnceCell::new(),
        }
    }

    /// This comes before `replacing`.
    pub fn within(mut self, namespace: &'a str, surroundings: &'a Surroundings) -> Self {
        (self.manifest.namespace, self.surroundings) = (namespace, surroundings);
        self
    }

    /// This comes before `replacing`.
    pub fn sharing(mut self, shared: &'a SharedEnvironment) -> Self {
        self.manifest.shared = shared;
        self
    }

    pub fn at_time(mut self, now: Timestamp) -> Self {
        self.now = Some(now);
        self
    }

    pub fn offline(mut self, schema: Option<&'a Schema>) -> Self {
        (self.offline, self.manifest.schema) = (true, schema);
        self.old = self.old.map(|old| Box::new(old.offline(schema)));
        self
    }

    pub fn replacing(self, old: Node<'a>) -> Self {
        let (settings, shared) = (self.settings, self.shared);
        self.replacing_under(old, settings, shared)
    }

    /// For a change of the operator, before which it had these `settings` and `shared` variables.
    pub fn replacing_under(
        mut self,
        old: Node<'a>,
        settings: &'a OperatorSettings,
        shared: &'a SharedEnvironment,
    ) -> Self {
        let mut old = Box::new(
            self.likewise(Operation::Inspect, old, settings)
                .sharing(shared),
        );
        let uid = if old.uid.is_empty() {
            self.uid
        } else {
            old.uid
        };
        (old.manifest.uid, self.manifest.uid) = (uid, uid);
        (self.operation, self.manifest.is_new) = (Operation::Update, false);
        self.old = Some(old);
        self
    }

    /// For an update at admission, whose effects have this `reach`.
    pub fn narrow(&mut self, reach: Reach) {
        if let Some(old) = self.old() {
            // After a failure, the operator may have yet to make the Pods.
            let is_retry = old.phase().is_failed() && !self.changed_fields().is_empty();
            let reach = if is_retry { Reach::Pods } else { reach };
            self.scope = Scope::of_update([old, self], self.changed_fields(), reach);
        }
    }

    /// Another manifest in the same circumstances.
    fn likewise<'b>(
        &self,
        operation: Operation,
        object: Node<'b>,
        settings: &'b OperatorSettings,
    ) -> Subject<'b>
    where
        'a: 'b,
    {
        let mut other = Subject::new(self.kind, operation, object, settings)
            .within(self.namespace, self.surroundings)
            .sharing(self.shared);
        (other.offline, other.now, other.manifest.schema) = (self.offline, self.now, self.schema);
        other
    }

    /// The same manifests under other settings.
    pub fn under<'b>(&'b self, settings: &'b OperatorSettings) -> Subject<'b> {
        let mut other = self.likewise(self.operation, self.object, settings);
        other.old = self.old().map(|old| Box::new(old.under(settings)));
        (other.scope, other.manifest.uid) = (self.scope, self.uid);
        other
    }

    /// Other manifests in the same circumstances.
    pub fn with_manifests<'b>(&'b self, object: Node<'b>, old: Option<Node<'b>>) -> Subject<'b> {
        let subject = self.likewise(self.operation, object, self.settings);
        match old {
            Some(old) => subject.replacing(old),
            None => subject,
        }
    }

    /// The manifest that an update replaces.
    pub fn old(&self) -> Option<&Self> {
        self.old.as_deref()
    }

    /// The old manifest, where only what is new since then is worth a lookup. Offline, all is.
    pub fn baseline(&self) -> Option<&Self> {
        self.old().filter(|_| !self.offline)
    }

    /// Whether this update goes back to the spec that was Running, from one that has not come to
    /// run. Mistakes that the cluster lived with come back with it.
    pub fn goes_back(&self) -> bool {
        let is_in_trouble = |old: &&Self| old.phase().is_failed() || old.phase().is_in_progress();
        let Some(old) = self.old().filter(is_in_trouble) else {
            return false;
        };
        *self.goes_back.get_or_init(|| {
            let earlier = old
                .object
                .at(&["status", "progress", "earlierSpecHash"])
                .text();
            // The hash leaves out pgwarden's own fields.
            let is_unchanged = |pointer: &&'static str| {
                let path: Vec<&str> = pointer.split('/').skip(1).collect();
                self.spec.at(&path).same_as(old.spec.at(&path))
            };
            earlier.is_some_and(|hash| hash == spec_hash(&serde_json::json!(self.spec)))
                && self.mode == old.mode
                && OUR_SPEC_FIELDS.iter().all(is_unchanged)
        })
    }

    /// For text about this manifest, or about the one that it replaces.
    pub fn redactor(&self) -> &Redactor<'a> {
        let manifests = [Some(self), self.old()].into_iter().flatten();
        self.redactor
            .get_or_init(|| Redactor::of(manifests.map(|it| it.object)))
    }

    pub fn phase(&self) -> Phase {
        self.object
            .get("status")
            .get(PHASE_KEY)
            .text()
            .map(Phase::from)
            .unwrap_or_default()
    }

    /// Whether the annotation lets this manifest through in spite of a rule.
    pub fn allows(&self, rule: &str) -> bool {
        let allowed = self.annotation(ALLOW_ANNOTATION).text().unwrap_or_default();
        let elsewhere = self
            .toll
            .iter()
            .flat_map(|it| &it.allowed)
            .map(String::as_str);
        let mut ids = elsewhere.chain([allowed]).flat_map(|it| it.split(','));
        ids.any(|id| id.trim() == rule)
    }

    /// The fields of the spec that an update may have changed.
    pub fn changed_fields(&self) -> &[&'a str] {
        let changed = || {
            self.old()
                .map(|old| changed_keys(old.spec, self.spec))
                .unwrap_or_default()
        };
        self.changed_fields.get_or_init(changed)
    }

    /// The object of this kind and name in the manifest's namespace.
    pub fn neighbour(&self, kind: neighbour::Kind, name: &str) -> Fact<&'a Neighbour> {
        self.surroundings.named(kind, name)
    }

    /// Whether a cluster of this name is among the surroundings, as more than a manifest to apply.
    pub fn exists_already(&self) -> bool {
        let found = self.neighbour(self.kind.of_clusters(), self.name).present();
        found.is_some_and(|cluster| !cluster.is_coming)
    }

    pub fn own_namespace(&self) -> Option<&'a Neighbour> {
        self.neighbour(neighbour::Kind::Namespace, self.namespace)
            .present()
    }

    /// What `read` makes of another cluster's manifest, under this one's settings.
    pub fn read_other<T>(
        &self,
        other: &Neighbour,
        read: impl FnOnce(&Subject<'_>) -> T,
    ) -> Option<T> {
        let document = Document::from_json(other.manifest()).ok()?;
        let (object, kind) = (document.root(), Kind::of(document.root())?);
        Some(read(&Subject::new(
            kind,
            Operation::Inspect,
            object,
            self.settings,
        )))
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
}

/// What a cluster's manifest lays claim to.
pub fn holdings(object: Node<'_>) -> Vec<Holding> {
    static SETTINGS: LazyLock<OperatorSettings> = LazyLock::new(OperatorSettings::default);
    let Some(kind @ (Kind::Postgresql | Kind::Crunchy)) = Kind::of(object) else {
        return Vec::new();
    };
    let cluster = Subject::new(kind, Operation::Inspect, object, &SETTINGS);
    let ports = cluster
        .node_ports()
        .into_iter()
        .map(|it| Holding::NodePort(it.1));
    ports
        .chain(
            cluster
                .archives()
                .into_iter()
                .map(|it| Holding::Archive(it.1)),
        )
        .collect()
}
