//! The policy for each cluster: the config file's, with the settings of the operator that takes it.

use std::sync::Arc;

use super::catalog::is_house_rule;
use super::engine::policy::Policy;
use crate::document::Node;
use crate::model::kind::Kind;
use crate::model::metadata::{CONTROLLER_ANNOTATION, MANAGER};
use crate::model::neighbour::Neighbour;
use crate::model::operator::Operator;
use crate::model::settings::OperatorSettings;

#[derive(Debug, Default, PartialEq)]
pub struct Policies {
    /// The config file's alone. Managed mode and Crunchy's kind take nothing from an operator.
    configured: Arc<Policy>,
    operators: Vec<(Operator, Arc<Policy>)>,
    /// For a cluster that none of the `operators` takes.
    of_others: Arc<Policy>,
    /// Why the operators are not known, if they should be.
    pub fault: Option<String>,
}

impl Policies {
    /// With a `fault`, there may be more operators than those given.
    pub fn new(configured: Arc<Policy>, operators: Vec<Operator>, fault: Option<String>) -> Self {
        let with = |settings: &OperatorSettings, awaited: Option<&OperatorSettings>, is_unread| {
            let mut possible = Vec::from_iter(awaited.cloned());
            if awaited.is_some() || is_unread {
                // A doubt about other settings must not let a change through that deletes the data.
                let retention = &settings.persistent_volume_claim_retention_policy;
                let others = [
                    OperatorSettings::default(),
                    OperatorSettings::most_lenient(),
                ];
                possible.extend(others.map(|other| OperatorSettings {
                    persistent_volume_claim_retention_policy: retention.clone(),
                    ..other
                }));
            }
            let overruled = |settings: &OperatorSettings| settings.with(&configured.configured);
            Policy {
                operator: overruled(settings),
                possible_settings: possible.iter().map(overruled).collect(),
                ..Policy::clone(&configured)
            }
        };
        let assumed = OperatorSettings {
            have_no_operator: !operators.is_empty() && fault.is_none(),
            ..configured.operator.clone()
        };
        let of_operator = |operator: Operator| {
            let policy = with(
                &operator.settings,
                operator.awaited.as_ref(),
                operator.is_unread,
            );
            (operator, Arc::new(policy))
        };
        Self {
            of_others: Arc::new(Policy {
                is_guess: fault.is_some(),
                ..with(&assumed, None, fault.is_some())
            }),
            operators: operators.into_iter().map(of_operator).collect(),
            configured: Arc::clone(&configured),
            fault: fault.clone(),
        }
    }

    pub fn configured(&self) -> &Arc<Policy> {
        &self.configured
    }

    pub fn operators(&self) -> impl Iterator<Item = &Operator> {
        self.operators.iter().map(|(operator, _)| operator)
    }

    /// For a `postgresql` with this value of the annotation `acid.zalan.do/controller`.
    pub fn of_cluster(&self, namespace: &str, controller: Option<&str>) -> &Arc<Policy> {
        if controller == Some(MANAGER) {
            return &self.configured;
        }
        let mut operators = self.operators.iter();
        operators
            .find(|(operator, _)| {
                operator
                    .scope
                    .covers(namespace, controller.unwrap_or_default())
            })
            .map_or(&self.of_others, |(_, policy)| policy)
    }

    pub fn of_manifest(&self, kind: Kind, namespace: &str, object: Node<'_>) -> &Policy {
        let annotations = object.get("metadata").get("annotations");
        match kind {
            Kind::Crunchy => &self.configured,
            _ => self.of_cluster(namespace, annotations.get(CONTROLLER_ANNOTATION).text()),
        }
    }

    /// Settings for each set of labels that is in use.
    pub fn label_schemes(&self) -> Vec<OperatorSettings> {
        let mut schemes = vec![self.configured.operator.clone()];
        for (_, policy) in &self.operators {
            if !schemes
                .iter()
                .any(|it| it.has_same_labels(&policy.operator))
            {
                schemes.push(policy.operator.clone());
            }
        }
        schemes
    }
}

/// `policy` with nothing left that depends on the namespace, for whoever makes no lookups.
pub fn within(policy: &Arc<Policy>, name: &str, namespace: Option<&Neighbour>) -> Arc<Policy> {
    if !policy.depends_on_namespace() {
        return Arc::clone(policy);
    }
    Arc::new(Policy {
        rules: policy
            .levels(name, namespace, |id| !is_house_rule(id))
            .into_owned(),
        overrides: Vec::new(),
        ..Policy::clone(policy)
    })
}
