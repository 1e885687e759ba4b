//! What `--with` and `--live` tell of the objects around the manifests, and of the operator.

use std::path::PathBuf;

use anyhow::Result;

use super::crds::Crds;
use super::files;
use super::live::Live;
use super::operators::OperatorParts;
use super::walk::Exclusions;
use crate::document::Node;
use crate::model::inventory::Inventory;
use crate::model::neighbour;
use crate::model::release::Release;
use crate::model::settings::OperatorSettings;
use crate::model::surroundings::{Answer, Lookup, Source, Surroundings, UNKNOWN};
use crate::render::SharedEnvironment;
use crate::rules::{Kind, Operation, Policies, Policy, Subject};
use crate::syntax::names::is_dns_subdomain;
use crate::syntax::placeholder::holds_placeholder;

pub struct World {
    policies: Policies,
    crds: Crds,
    parts: OperatorParts,
    /// `None` where nothing is known of the surroundings.
    inventory: Option<Inventory>,
    pub live: Option<Live>,
    /// For a manifest that names none.
    pub(super) default_namespace: String,
    /// What the user should know of how all this was read.
    pub remarks: Vec<String>,
}

impl World {
    pub fn read(
        mut policy: Policy,
        (with, exclusions): (&[PathBuf], &Exclusions),
        live: Option<Live>,
        namespace: Option<&str>,
        (operator_namespaces, release): (&[String], Option<Release>),
    ) -> Result<Self> {
        let (mut inventory, mut parts) = (Inventory::default(), OperatorParts::default());
        let (mut crds, mut remarks) = (Crds::default(), Vec::new());
        for path in with {
            let mut is_of_use = false;
            files::each_document(path, exclusions, |document, _, _| {
                for object in files::objects(document) {
                    inventory.add_existing(object);
                    is_of_use |= parts.add(object)
                        || crds.add(object)?
                        || neighbour::Kind::of(object).is_some();
                }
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
            default_namespace: namespace
                .or(live.as_ref().map(Live::default_namespace))
                .unwrap_or_default()
                .to_owned(),
            live,
            remarks,
        })
    }

    /// Where the objects that are applied along with the manifests are to be added, if they matter.
    pub fn inventory(&mut self) -> Option<&mut Inventory> {
        self.inventory.as_mut()
    }

    pub fn namespace_of<'a>(&'a self, object: Node<'a>) -> &'a str {
        object
            .at(&["metadata", "namespace"])
            .non_empty()
            .filter(|name| !holds_placeholder(name))
            .unwrap_or(&self.default_namespace)
    }

    /// What `work` makes of a manifest once all that it asks has been answered.
    pub fn examine<T>(
        &self,
        (kind, operation): (Kind, Operation),
        (object, old): (Node<'_>, Option<Node<'_>>),
        work: impl Fn(&Subject<'_>, &Policy) -> T,
    ) -> T {
        // A manifest in Git often has no namespace, and the one that it updates has.
        let namespace = Some(self.namespace_of(object)).filter(|it| !it.is_empty());
        let namespace = namespace
            .or(old.map(|old| self.namespace_of(old)))
            .unwrap_or_default();
        let policy = self.policies.of_manifest(kind, namespace, object);
        let shared = self.shared_environment(&policy.operator, namespace);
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
        if self.inventory.is_none() {
            return work(&UNKNOWN);
        }
        let source = match self.live {
            Some(_) => Source::Cluster,
            None => Source::Files,
        };
        Surroundings::settle(source, |lookups| self.answer(lookups, namespace), work)
    }

    fn answer(&self, lookups: &[Lookup], namespace: &str) -> Vec<Answer> {
        let live = self
            .live
            .iter()
            .flat_map(|live| live.answer(lookups, namespace));
        let mut live = live.fuse();
        let answer = |it| {
            self.inventory
                .as_ref()?
                .answer(it, namespace, live.next().flatten())
        };
        lookups.iter().map(answer).collect()
    }

    fn shared_environment(
        &self,
        settings: &OperatorSettings,
        namespace: &str,
    ) -> SharedEnvironment {
        let keys_of = |secret: &str| {
            let lookup = Lookup::named(neighbour::Kind::Secret, secret);
            let lookups = is_dns_subdomain(secret).then_some([lookup])?;
            let mut keys = self
                .answer(&lookups, namespace)
                .pop()??
                .pop()?
                .keys()
                .to_vec();
            keys.sort();
            keys.dedup();
            Some(keys)
        };
        let named = &*settings.pod_environment_configmap;
        let (home, name) = named
            .split_once('/')
            .unwrap_or((&settings.installation.namespace, named));
        let data_in = |namespace| {
            let given = self.parts.config_map(namespace, name);
            given.or_else(|| self.live.as_ref()?.config_map(namespace, name))
        };
        SharedEnvironment {
            secret: keys_of(&settings.pod_environment_secret),
            backup_secret: keys_of(&settings.logical_backup_cronjob_environment_secret),
            // The operator looks in the cluster's namespace next.
            config_map: [home, namespace]
                .into_iter()
                .filter(|_| !name.is_empty())
                .find_map(data_in),
        }
    }
}
