//! What `--with` and `--live` tell of the objects around the manifests, and of the operator.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;

use super::crds::Crds;
use super::files;
use super::inputs::Inputs;
use super::installations::{Era, Installation, Stake};
use super::live::Live;
use super::object::{Object, Stored};
use super::operators::OperatorParts;
use super::own_object::OwnObject;
use super::verdict::is_refused_by_crd;
use super::versions::Catalogue;
use crate::document::{Document, Node};
use crate::model::inventory::Inventory;
use crate::model::key::Key;
use crate::model::metadata::CONTROLLER_ANNOTATION;
use crate::model::neighbour::{self, Neighbour};
use crate::model::operator::Own;
use crate::model::release::Release;
use crate::model::settings::OperatorSettings;
use crate::model::surroundings::{Answer, Lookup, Selection, Source, Surroundings, UNKNOWN};
use crate::render::SharedEnvironment;
use crate::repository::walk::Exclusions;
use crate::rules::{Kind, Operation, Policies, Policy, Subject, holdings};
use crate::syntax::names::is_dns_subdomain;
use crate::syntax::placeholder::holds_placeholder;

pub struct World {
    policies: Policies,
    crds: Crds,
    parts: OperatorParts,
    /// `None` where nothing is known of the surroundings.
    inventory: Option<Inventory>,
    /// The same with the old objects in the place of the inputs, where there are such.
    earlier_inventory: Option<Inventory>,
    pub live: Option<Live>,
    /// For a manifest that names none.
    pub(super) default_namespace: String,
    /// Empty unless the inputs have an object that may be the operator's.
    pub(super) installations: Vec<Installation>,
    catalogue: Catalogue,
    /// Those of `--with`.
    pub(super) given_clusters: Vec<Stored>,
    operator_namespaces: Vec<String>,
    release: Option<Release>,
    /// Whether that release is to be compared with the operator's own.
    pub(super) asks_for_release: bool,
    /// What the user should know of how all this was read.
    pub remarks: Vec<String>,
}

impl World {
    pub fn read(
        mut policy: Policy,
        (with, exclusions, renders): (&[PathBuf], &Exclusions, bool),
        live: Option<Live>,
        namespace: Option<&str>,
        (operator_namespaces, release): (&[String], Option<Release>),
    ) -> Result<Self> {
        let (mut inventory, mut parts) = (Inventory::default(), OperatorParts::default());
        let (mut crds, mut remarks) = (Crds::default(), Vec::new());
        let default_namespace = namespace
            .or(live.as_ref().map(Live::default_namespace))
            .unwrap_or_default()
            .to_owned();
        let mut given_clusters = Vec::new();
        for path in with {
            let mut is_of_use = false;
            Inputs::each_object(path, exclusions, renders, |given| {
                let object = given.node();
                inventory.add_existing(object, holdings(object));
                parts.0.extend(OwnObject::of(given, ""));
                let cluster = Kind::of(object).filter(|it| *it == Kind::Postgresql);
                given_clusters.extend(cluster.map(|it| Stored::of(it, given)));
                is_of_use |= object.get("kind").text().and_then(Own::named).is_some()
                    || crds.add(object)?
                    || neighbour::Kind::of(object).is_some();
                Ok(())
            })?;
            if !is_of_use {
                remarks.push(format!(
                    "{} holds nothing that a rule looks at",
                    files::display_name(path)
                ));
            }
        }
        policy.operator.installation.release = release;
        let mut operators = parts.operators(release)?;
        // The operator's own ConfigMap is given for its settings, and says nothing of the others.
        if !parts.has_others(operators.len()) {
            inventory.leave_open(neighbour::Kind::ConfigMap);
        }
        if let Some(live) = live.as_ref().filter(|_| operators.is_empty()) {
            match live.operators(operator_namespaces, release) {
                Ok(found) => {
                    operators = found.operators;
                    remarks.extend(found.fault);
                }
                Err(error) if operator_namespaces.is_empty() => remarks.push(format!(
                    "the operator's settings are assumed, as {error:#}; name its namespace with \
                     --operator-namespace"
                )),
                Err(error) => return Err(error),
            }
        }
        Ok(Self {
            policies: Policies::new(policy.into(), operators, None),
            crds,
            parts,
            inventory: (live.is_some() || !with.is_empty()).then_some(inventory),
            earlier_inventory: None,
            default_namespace,
            installations: Vec::new(),
            catalogue: Catalogue::default(),
            given_clusters,
            operator_namespaces: operator_namespaces.to_vec(),
            release,
            asks_for_release: false,
            live,
            remarks,
        })
    }

    /// Finds the operators among the `inputs`, and what they were in `old`, the cluster or
    /// `--with`. Only where a change `is_planned` does that read the clusters.
    pub(super) fn take_in(
        &mut self,
        inputs: Vec<OwnObject>,
        old: Vec<OwnObject>,
        is_planned: bool,
    ) -> Result<()> {
        self.asks_for_release = is_planned && self.release.is_some();
        if inputs.is_empty() && !self.asks_for_release {
            return Ok(());
        }

        let is_needed = self.asks_for_release
            || (is_planned && inputs.iter().any(OwnObject::is_surely_the_operators));
        let live = match self
            .live
            .as_ref()
            .map(|it| it.own_objects(&self.operator_namespaces))
        {
            Some(Err(error)) if is_needed => {
                return Err(error.context(
                    "cannot read the operator; name its namespace with --operator-namespace",
                ));
            }
            read => read.and_then(Result::ok).unwrap_or_default(),
        };
        let of_cluster =
            |json| OwnObject::read(Document::of_value(json).root(), "", [Path::new(""); 2]);
        let named = live
            .iter()
            .filter_map(of_cluster)
            .filter_map(|it| it.pod_environment());
        let environments = Vec::from_iter(named.filter_map(|key| {
            let data = self.live.as_ref()?.config_map(&key.namespace, &key.name)?;
            let metadata = json!({"namespace": key.namespace, "name": key.name});
            Some(json!({"kind": "ConfigMap", "metadata": metadata, "data": data}))
        }));
        let earlier = vec![
            old,
            live.iter()
                .chain(&environments)
                .filter_map(of_cluster)
                .collect(),
            self.parts.0.clone(),
        ];
        self.catalogue = Catalogue::new(earlier, inputs);
        self.installations =
            Installation::all_in(&self.catalogue, self.release, self.policies.configured())?;
        for installation in self.installations.iter_mut().filter(|_| is_planned) {
            let change = installation.followed_change(self.asks_for_release);
            if let Some((live, change)) = self.live.as_ref().zip(change) {
                installation.fleet =
                    Some(live.fleet(&[&change.before.operator, &change.after.operator])?);
            }
        }
        Ok(())
    }

    pub(super) fn configured(&self) -> &Policy {
        self.policies.configured()
    }

    /// Of those that take a cluster, the ones whose files are nearest to its own, with their
    /// numbers.
    pub(super) fn installations_of(
        &self,
        file: &Path,
        namespace: &str,
        cluster: Node<'_>,
    ) -> Vec<(usize, &Installation)> {
        let controller = cluster
            .at(&["metadata", "annotations", CONTROLLER_ANNOTATION])
            .text();
        let mut found = Vec::from_iter(self.installations.iter().enumerate());
        found.retain(|(_, it)| it.covers(namespace, controller.unwrap_or_default()));
        let nearest = found.iter().map(|(_, it)| it.closeness(file)).max();
        found.retain(|(_, it)| Some(it.closeness(file)) == nearest);
        found
    }

    pub(super) fn has_secret(&self, namespace: &str, name: &str) -> bool {
        self.secret(namespace, name).is_some()
    }

    fn secret(&self, namespace: &str, name: &str) -> Option<Neighbour> {
        let lookups =
            is_dns_subdomain(name).then(|| [Lookup::named(neighbour::Kind::Secret, name)])?;
        self.answer(self.inventory.as_ref(), &lookups, namespace)
            .pop()??
            .pop()
    }

    /// A manifest in Git often has no namespace, and the one that it updates has.
    pub(super) fn namespace_of_update<'a>(
        &'a self,
        object: Node<'a>,
        old: Option<Node<'a>>,
    ) -> &'a str {
        let namespace = Some(self.namespace_of(object)).filter(|it| !it.is_empty());
        namespace
            .or(old.map(|old| self.namespace_of(old)))
            .unwrap_or_default()
    }

    pub(super) fn has_inventory(&self) -> bool {
        self.inventory.is_some()
    }

    /// What is applied along with a manifest is part of its surroundings, wherever it stands.
    pub(super) fn add_coming<'o>(&mut self, objects: impl Iterator<Item = &'o Object>) {
        if let Some(inventory) = &mut self.inventory {
            objects.for_each(|it| inventory.add_coming(it.node(), holdings(it.node())));
        }
    }

    /// The same for the old manifests. It must come first.
    pub(super) fn add_earlier<'o>(&mut self, objects: impl Iterator<Item = &'o Object>) {
        if let Some(given) = &self.inventory {
            let inventory = self.earlier_inventory.get_or_insert_with(|| given.clone());
            objects.for_each(|it| inventory.add_coming(it.node(), holdings(it.node())));
        }
    }

    pub(super) fn crd_refuses(&self, kind: Kind, object: Node<'_>) -> bool {
        let subject = Subject::new(kind, Operation::Create, object, &self.configured().operator);
        !object.at(&["metadata", "uid"]).is_set()
            && is_refused_by_crd(&subject.offline(self.crds.schema_for(kind, object)))
    }

    pub fn namespace_of<'a>(&'a self, object: Node<'a>) -> &'a str {
        object
            .at(&["metadata", "namespace"])
            .non_empty()
            .filter(|name| !holds_placeholder(name))
            .unwrap_or(&self.default_namespace)
    }

    /// What `work` makes of a manifest once all that it asks has been answered.
    pub(super) fn examine<T>(
        &self,
        (kind, operation): (Kind, Operation),
        (object, old): (Node<'_>, Option<Node<'_>>),
        (file, era): (&Path, Era),
        work: impl Fn(&Subject<'_>, &Policy) -> T,
    ) -> T {
        let place = (
            file,
            self.namespace_of_update(object, old),
            self.inventory.as_ref(),
        );
        self.examine_in((kind, operation), (object, old), place, era, work)
    }

    /// The same for the `old` version of a manifest, amid the old objects.
    pub(super) fn examine_earlier<T>(
        &self,
        kind: Kind,
        [old, new]: [Node<'_>; 2],
        file: &Path,
        work: impl Fn(&Subject<'_>, &Policy) -> T,
    ) -> T {
        let inventory = self.earlier_inventory.as_ref().or(self.inventory.as_ref());
        let place = (file, self.namespace_of_update(new, Some(old)), inventory);
        // As an update of itself it gets the findings that an unchanged manifest would.
        self.examine_in(
            (kind, Operation::Update),
            (old, Some(old)),
            place,
            Era::Before,
            work,
        )
    }

    fn examine_in<T>(
        &self,
        (kind, operation): (Kind, Operation),
        (object, old): (Node<'_>, Option<Node<'_>>),
        (file, namespace, inventory): (&Path, &str, Option<&Inventory>),
        era: Era,
        work: impl Fn(&Subject<'_>, &Policy) -> T,
    ) -> T {
        let own = match self.installations_of(file, namespace, object)[..] {
            [(_, only)] if only.stake == Stake::Concerned => Some((only, era)),
            _ => None,
        };
        let policies = own.map_or(&self.policies, |(it, era)| it.policies(era));
        let policy = policies.of_manifest(kind, namespace, object);
        let shared = self.shared_environment(&policy.operator, namespace, own);
        let work = |surroundings: &Surroundings| {
            let subject = Subject::new(kind, operation, object, &policy.operator)
                .within(namespace, surroundings)
                .sharing(&shared)
                .at_time(jiff::Timestamp::now())
                .offline(self.crds.schema_for(kind, object));
            match old {
                Some(old) => work(&subject.replacing(old), policy),
                None => work(&subject, policy),
            }
        };
        if inventory.is_none() {
            return work(&UNKNOWN);
        }
        let source = match self.live {
            Some(_) => Source::Cluster,
            None => Source::Files,
        };
        Surroundings::settle(
            source,
            |lookups| self.answer(inventory, lookups, namespace),
            work,
        )
    }

    fn answer(
        &self,
        inventory: Option<&Inventory>,
        lookups: &[Lookup],
        namespace: &str,
    ) -> Vec<Answer> {
        // An API server cannot select by what is held, and one list serves all such lookups.
        let widened = |it: &Lookup| match it.selection {
            Selection::Holding(_) if it.kind == neighbour::Kind::Service => Lookup {
                selection: Selection::WithNodePorts,
                ..*it
            },
            Selection::Holding(_) => Lookup {
                selection: Selection::Everywhere,
                ..*it
            },
            _ => it.clone(),
        };
        let ask =
            |live: &Live| live.answer(&Vec::from_iter(lookups.iter().map(widened)), namespace);
        let live = self.live.iter().flat_map(ask);
        let mut live = live.fuse();
        let answer = |it| inventory?.answer(it, namespace, live.next().flatten());
        lookups.iter().map(answer).collect()
    }

    pub(super) fn shared_environment(
        &self,
        settings: &OperatorSettings,
        namespace: &str,
        installation: Option<(&Installation, Era)>,
    ) -> SharedEnvironment {
        let version = |kind, key: &Key| {
            let (it, era) = installation?;
            let found = self.catalogue.find(kind, key, &it.configuration)?;
            // With nothing known of the operator before, there is no change to tell.
            Some(match era == Era::After || it.change.is_none() {
                true => found.after(),
                false => found.earlier.as_ref(),
            })
        };
        let keys_of = |name: &str| {
            let key = Key {
                namespace: namespace.to_owned(),
                name: name.to_owned(),
            };
            let found = match version(Own::Secret, &key).filter(|_| is_dns_subdomain(name)) {
                Some(Some(given)) => return Some(given.data().into_keys().collect()),
                // The inventory has it as the inputs will leave it.
                Some(None) => {
                    let lookup = Lookup::named(neighbour::Kind::Secret, name);
                    self.live
                        .as_ref()?
                        .answer(&[lookup], namespace)
                        .pop()??
                        .pop()?
                }
                None => self.secret(namespace, name)?,
            };
            let mut keys = found.keys().to_vec();
            keys.sort();
            keys.dedup();
            Some(keys)
        };
        let data_of = |key: Key| {
            let given = version(Own::ConfigMap, &key).flatten().map(OwnObject::data);
            let given = given.or_else(|| self.parts.config_map(&key));
            given.or_else(|| self.live.as_ref()?.config_map(&key.namespace, &key.name))
        };
        let beside_cluster = |key: &Key| Key {
            namespace: namespace.to_owned(),
            ..key.clone()
        };
        let places = settings
            .pod_environment()
            .map(|key| [key.clone(), beside_cluster(&key)]);
        SharedEnvironment {
            secret: keys_of(&settings.pod_environment_secret),
            backup_secret: keys_of(&settings.logical_backup_cronjob_environment_secret),
            config_map: places.into_iter().flatten().find_map(data_of),
        }
    }
}
