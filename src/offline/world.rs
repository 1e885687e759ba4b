//! What `--with` and `--live` tell of the objects around the manifests, and of the operator.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use k8s_openapi::api::apps::v1::Deployment;
use serde_json::{Value, json};

use super::crds::Crds;
use super::files;
use super::live::Live;
use super::walk::Exclusions;
use crate::document::Node;
use crate::model::inventory::Inventory;
use crate::model::neighbour;
use crate::model::operator::{Configuration, ConfigurationKind, Launch, Operator};
use crate::model::surroundings::{Question, Source, Surroundings, UNKNOWN};
use crate::rules::{Kind, Operation, Policies, Policy, Subject};
use crate::syntax::placeholder::holds_placeholder;
use crate::text::{listed, printable};

pub struct World {
    policies: Policies,
    crds: Crds,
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
        policy: Policy,
        (with, exclusions): (&[PathBuf], &Exclusions),
        live: Option<Live>,
        namespace: Option<&str>,
        operator_namespaces: &[String],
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
        let mut operators = parts.operators()?;
        // The operator's own ConfigMap is given for its settings, and says nothing of the others.
        if parts.configurations.len() <= operators.len() {
            inventory.leave_open(neighbour::Kind::ConfigMap);
        }
        if let Some(live) = live.as_ref().filter(|_| operators.is_empty()) {
            match live.operators(operator_namespaces) {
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
            .filled()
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
        let work = |surroundings: &Surroundings| {
            let subject = Subject::new(kind, operation, object, &policy.operator)
                .within(namespace, surroundings)
                .at_time(jiff::Timestamp::now())
                .offline(self.crds.schema_for(kind, object));
            match old {
                Some(old) => work(&subject.replacing(old), policy),
                None => work(&subject, policy),
            }
        };
        let Some(inventory) = &self.inventory else {
            return work(&UNKNOWN);
        };
        let answer = |questions: &[Question]| {
            let live = self
                .live
                .as_ref()
                .map(|live| live.answer(questions, namespace));
            let mut live = live.into_iter().flatten();
            questions
                .iter()
                .map(|it| inventory.answer(it, namespace, live.next().flatten()))
                .collect()
        };
        let source = match self.live {
            Some(_) => Source::Cluster,
            None => Source::Files,
        };
        Surroundings::settle(source, answer, work)
    }
}

/// A possible configuration, with its namespace and its name.
type Given = (ConfigurationKind, [String; 2], Configuration);

/// How sure it is that this is the operator's, from 0 to 2. Any program may have a ConfigMap with a
/// key such as docker_image.
fn likelihood((kind, [_, name], configuration): &Given) -> u8 {
    if *kind == ConfigurationKind::OperatorConfiguration || name == "postgres-operator" {
        return 2;
    }
    let known = configuration.known_keys();
    u8::from(known >= 3 || (known > 0 && name.contains("operator")))
}

/// The objects among which an operator's Deployment and its configuration may be.
#[derive(Default)]
struct OperatorParts {
    launches: Vec<Launch>,
    configurations: Vec<Given>,
}

impl OperatorParts {
    /// Says whether the object is of one of those kinds.
    fn add(&mut self, object: Node<'_>) -> bool {
        let kind = match object.get("kind").text() {
            Some("OperatorConfiguration") => ConfigurationKind::OperatorConfiguration,
            Some("ConfigMap") => ConfigurationKind::ConfigMap,
            Some("Deployment") => {
                let deployment = serde_json::from_value::<Deployment>(json!(object)).ok();
                self.launches
                    .extend(deployment.as_ref().and_then(Launch::of));
                return true;
            }
            _ => return false,
        };
        let place = ["namespace", "name"].map(|key| {
            object
                .at(&["metadata", key])
                .text()
                .unwrap_or_default()
                .to_owned()
        });
        let settings: Value = json!({kind.field(): object.get(kind.field())});
        self.configurations
            .push((kind, place, Configuration::read(kind, &settings)));
        true
    }

    fn operators(&self) -> Result<Vec<Operator>> {
        let of_launch = |launch: &Launch| {
            let wanted = &launch.configuration;
            let (.., configuration) =
                self.configurations
                    .iter()
                    .rfind(|(kind, [namespace, name], _)| {
                        let is_near = [namespace, &wanted.namespace]
                            .iter()
                            .any(|it| it.is_empty())
                            || *namespace == wanted.namespace;
                        *kind == launch.kind && *name == wanted.name && is_near
                    })?;
            Some(launch.operator(configuration))
        };
        let launched: Vec<Operator> = self.launches.iter().filter_map(of_launch).collect();
        if !launched.is_empty() {
            return Ok(launched);
        }
        let rated: Vec<_> = self
            .configurations
            .iter()
            .map(|it| (likelihood(it), it))
            .collect();
        let best = rated
            .iter()
            .map(|(rating, _)| *rating)
            .max()
            .filter(|best| *best > 0);
        let alone = rated
            .iter()
            .filter(|(rating, _)| Some(*rating) == best)
            .map(|(_, it)| *it);
        let mut alone: Vec<Operator> = alone
            .map(|(kind, [_, name], it)| {
                Operator::configured_by(
                    format!("the {} {}", kind.as_ref(), printable(name, 100)),
                    it,
                )
            })
            .collect();
        alone.dedup_by(|a, b| a.settings == b.settings);
        ensure!(
            alone.len() <= 1,
            "--with has several configurations of an operator, {}; give one, or give their \
             Deployments too",
            listed(alone.iter().map(|it| &it.source)).unwrap_or_default()
        );
        Ok(alone)
    }
}
