//! The manifest under review, with the manifest that it replaces, the operator's settings and what
//! is known of its surroundings.

use std::cell::OnceCell;

use jiff::Timestamp;

use crate::crd::schema::Schema;
use crate::crd::spec_hash::spec_hash;
use crate::crd::zalando::OUR_SPEC_FIELDS;
use crate::document::{Document, Node, pair_up};
use crate::model::images::StockImage;
use crate::model::metadata::{ALLOW_ANNOTATION, CONTROLLER_ANNOTATION, MANAGER};
use crate::model::neighbour::{self, Neighbour};
use crate::model::phase::{PHASE_KEY, Phase};
use crate::model::settings::OperatorSettings;
use crate::model::surroundings::{Fact, Surroundings, UNKNOWN};
use crate::model::{binding, resource};
use crate::postgres::hba;
use crate::render::parameters::Parameter;
use crate::render::zalando::roles::Role;
use crate::render::zalando::{Cluster, Render};
use crate::render::{PodSet, SharedEnvironment, UNSEEN};
use crate::secrecy::Redactor;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Postgresql,
    Crunchy,
    Binding,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Postgresql, Self::Crunchy, Self::Binding];

    pub fn identify(group: &str, kind: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|known| known.group() == group && known.name() == kind)
    }

    pub fn of(object: Node<'_>) -> Option<Self> {
        Self::identify(
            object.get("apiVersion").text()?.split_once('/')?.0,
            object.get("kind").text()?,
        )
    }

    pub fn group(self) -> &'static str {
        match self {
            Self::Postgresql => resource::GROUP,
            Self::Crunchy => crate::model::crunchy::GROUP,
            Self::Binding => binding::GROUP,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Postgresql => resource::KIND,
            Self::Crunchy => "PostgresCluster",
            Self::Binding => "PostgresqlBinding",
        }
    }

    /// The kind under which clusters of this kind, or those that it binds, are looked up.
    pub fn of_clusters(self) -> neighbour::Kind {
        match self {
            Self::Postgresql | Self::Binding => neighbour::Kind::Postgresql,
            Self::Crunchy => neighbour::Kind::PostgresCluster,
        }
    }
}

impl serde::Serialize for Kind {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Create,
    Update,
    Delete,
    /// Nothing is being written: the manifest is one that is already stored.
    Inspect,
}

/// Who runs a cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Zalando's operator runs a `postgresql`.
    Operator,
    /// pgwarden runs a `postgresql` itself.
    Managed,
    /// Crunchy's operator runs a `PostgresCluster`.
    Crunchy,
    /// The manifest is no cluster, but a `PostgresqlBinding`.
    Binding,
}

impl Mode {
    pub const ALL: [Self; 4] = [Self::Operator, Self::Managed, Self::Crunchy, Self::Binding];
}

/// The facts that most rules ask for.
pub(super) struct Basics {
    pub major: Option<u32>,
    pub instances: i64,
    pub is_standby: bool,
}

/// Each line of `pg_hba`, with the list item that holds it, parsed or with its fault.
pub type HbaLines<'a> = Vec<(Node<'a>, Result<hba::Line<'a>, String>)>;

/// Each of these is worked out when the first rule asks for it, and kept for the other rules.
#[derive(Default)]
pub struct Cache<'a> {
    pub(super) roles: OnceCell<Vec<Role<'a>>>,
    /// In the modes that have no `render`.
    pub(super) pod_sets: OnceCell<Vec<PodSet<'a>>>,
    pub(super) parameters: OnceCell<Vec<Parameter<'a>>>,
    pub(super) variables: OnceCell<Vec<(&'a str, Node<'a>)>>,
    pub(super) basics: OnceCell<Basics>,
    render: OnceCell<Render<'a>>,
    changed_fields: OnceCell<Vec<&'a str>>,
    goes_back: OnceCell<bool>,
    redactor: OnceCell<Redactor<'a>>,
    pub hba_lines: OnceCell<HbaLines<'a>>,
    pub stock_image: OnceCell<Option<StockImage>>,
}

pub struct Subject<'a> {
    pub kind: Kind,
    pub operation: Operation,
    pub mode: Mode,
    /// No API server has checked the manifest against its CRD.
    pub offline: bool,
    /// Offline, that of the CRD in the user's cluster, if it is known.
    pub schema: Option<&'a Schema>,
    /// The time of the review, if it is one.
    pub now: Option<Timestamp>,
    pub object: Node<'a>,
    pub metadata: Node<'a>,
    pub spec: Node<'a>,
    /// Empty while the API server has yet to generate it.
    pub name: &'a str,
    /// Empty for a manifest in a file that names none.
    pub namespace: &'a str,
    pub settings: &'a OperatorSettings,
    pub surroundings: &'a Surroundings,
    shared: &'a SharedEnvironment,
    /// That of either manifest. Empty until the cluster exists.
    uid: &'a str,
    annotations: Node<'a>,
    old: Option<Box<Self>>,
    pub cache: Cache<'a>,
}

impl<'a> Subject<'a> {
    pub fn new(
        kind: Kind,
        operation: Operation,
        object: Node<'a>,
        settings: &'a OperatorSettings,
    ) -> Self {
        let metadata = object.get("metadata");
        let annotations = metadata.get("annotations");
        let mode = match (kind, annotations.get(CONTROLLER_ANNOTATION).text()) {
            (Kind::Crunchy, _) => Mode::Crunchy,
            (Kind::Binding, _) => Mode::Binding,
            (_, Some(MANAGER)) => Mode::Managed,
            _ => Mode::Operator,
        };
        let name = metadata.get("name").text().unwrap_or_default();
        Self {
            kind,
            operation,
            mode,
            offline: false,
            schema: None,
            now: None,
            object,
            metadata,
            spec: object.get("spec"),
            name,
            namespace: metadata.get("namespace").text().unwrap_or_default(),
            settings,
            surroundings: &UNKNOWN,
            shared: &UNSEEN,
            uid: metadata.get("uid").text().unwrap_or_default(),
            annotations,
            old: None,
            cache: Cache::default(),
        }
    }

    /// This comes before `replacing`.
    pub fn within(self, namespace: &'a str, surroundings: &'a Surroundings) -> Self {
        Self {
            namespace,
            surroundings,
            ..self
        }
    }

    /// This comes before `replacing`.
    pub fn sharing(self, shared: &'a SharedEnvironment) -> Self {
        Self { shared, ..self }
    }

    pub fn at_time(self, now: Timestamp) -> Self {
        Self {
            now: Some(now),
            ..self
        }
    }

    /// The same manifests under other settings.
    pub fn under<'b>(&'b self, settings: &'b OperatorSettings) -> Subject<'b> {
        Subject {
            offline: self.offline,
            schema: self.schema,
            now: self.now,
            shared: self.shared,
            uid: self.uid,
            old: self.old().map(|old| Box::new(old.under(settings))),
            ..Subject::new(self.kind, self.operation, self.object, settings)
                .within(self.namespace, self.surroundings)
        }
    }

    /// Other manifests in the same circumstances.
    pub fn with_manifests<'b>(&'b self, object: Node<'b>, old: Option<Node<'b>>) -> Subject<'b> {
        let subject = Subject {
            offline: self.offline,
            schema: self.schema,
            now: self.now,
            shared: self.shared,
            ..Subject::new(self.kind, self.operation, object, self.settings)
                .within(self.namespace, self.surroundings)
        };
        match old {
            Some(old) => subject.replacing(old),
            None => subject,
        }
    }

    pub fn replacing(self, old: Node<'a>) -> Self {
        let uid = old
            .get("metadata")
            .get("uid")
            .non_empty()
            .unwrap_or(self.uid);
        let old = Self {
            uid,
            shared: self.shared,
            offline: self.offline,
            schema: self.schema,
            now: self.now,
            namespace: self.namespace,
            surroundings: self.surroundings,
            ..Self::new(self.kind, Operation::Inspect, old, self.settings)
        };
        Self {
            operation: Operation::Update,
            uid,
            old: Some(Box::new(old)),
            ..self
        }
    }

    pub fn offline(self, schema: Option<&'a Schema>) -> Self {
        Self {
            offline: true,
            schema,
            old: self.old.map(|old| Box::new(old.offline(schema))),
            ..self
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
        *self.cache.goes_back.get_or_init(|| {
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

    /// What Zalando's operator would make of it.
    pub fn render(&self) -> &Render<'a> {
        self.cache.render.get_or_init(|| {
            Render::of(Cluster {
                metadata: self.metadata,
                spec: self.spec,
                name: self.name,
                namespace: self.namespace,
                uid: self.uid,
                settings: self.settings,
                shared: self.shared,
                schema: self.schema,
            })
        })
    }

    /// For text about this manifest, or about the one that it replaces.
    pub fn redactor(&self) -> &Redactor<'a> {
        let manifests = [Some(self), self.old()].into_iter().flatten();
        self.cache
            .redactor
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
        allowed.split(',').any(|id| id.trim() == rule)
    }

    /// The fields of the spec that an update may have changed.
    pub fn changed_fields(&self) -> &[&'a str] {
        self.cache.changed_fields.get_or_init(|| {
            let mut changed = Vec::new();
            if let Some(old) = self.old() {
                pair_up(old.spec.fields(), self.spec.fields(), |key, old, new| {
                    if !old.is_identical(new) {
                        changed.push(key);
                    }
                });
            }
            changed
        })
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

    pub fn annotation(&self, key: &'a str) -> Node<'a> {
        self.annotations.lookup(key)
    }
}
