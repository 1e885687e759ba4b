//! The PodDisruptionBudgets.

use super::cluster::{Cluster, Role, fill};
use super::metadata::Entries;
use super::releases::Trait;
use crate::render::value::{Value, object};

impl<'a> Cluster<'a> {
    pub(super) fn budgets(&self) -> [Value<'a>; 2] {
        [
            self.primary_budget(),
            self.critical_budget()
                .when(self.has(Trait::GuardsCriticalOperations)),
        ]
    }

    /// Turned off, the budgets stay, and allow everything. They go by the manifest's own number.
    fn has_budgets(&self) -> bool {
        self.settings.enable_pod_disruption_budget != Some(false) && self.asked_instances() > 0
    }

    fn primary_budget(&self) -> Value<'a> {
        let (patroni, is_for_primary) = (
            self.spec.get("patroni"),
            self.settings.pdb_master_label_selector,
        );
        let counts_replicas = !is_for_primary
            && patroni.get("synchronous_mode_strict").is_true()
            && self.has(Trait::RevisedBudgets);
        let replicas = patroni
            .get("synchronous_node_count")
            .integer()
            .filter(|_| counts_replicas);
        let least = if self.has_budgets() {
            replicas.unwrap_or(0).saturating_add(1)
        } else {
            0
        };
        let selector = match is_for_primary {
            true => self.with_role(self.selector(), Role::Primary),
            false => self.selector(),
        };
        let name = fill(&self.settings.pdb_name_format, &[("cluster", self.name)]);
        self.budget(name, selector, ("minAvailable", least.into()))
    }

    fn critical_budget(&self) -> Value<'a> {
        let bound = match (self.has(Trait::RevisedBudgets), self.has_budgets()) {
            (true, true) => ("maxUnavailable", 0.into()),
            (true, false) => ("maxUnavailable", "100%".into()),
            (false, true) => ("minAvailable", self.asked_instances().into()),
            (false, false) => ("minAvailable", 0.into()),
        };
        let mut selector = self.selector();
        selector.push(("critical-operation", "true".into()));
        self.budget(
            format!("postgres-{}-critical-op-pdb", self.name),
            selector,
            bound,
        )
    }

    fn budget(
        &self,
        name: String,
        selector: Entries<'a>,
        bound: (&'a str, Value<'a>),
    ) -> Value<'a> {
        let selector = object! { "matchLabels": Value::merged(selector) };
        object! {
            "apiVersion": "policy/v1",
            "kind": "PodDisruptionBudget",
            "metadata": self.child_metadata(name, self.labels(), self.annotations(Vec::new())),
            "spec": Value::map([bound, ("selector", selector)]),
        }
    }
}
