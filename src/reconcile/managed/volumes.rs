//! Decides which data volumes must grow, and whether the claim template has changed.

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, PersistentVolumeClaimSpec};

use crate::syntax::quantity::Quantity;

fn requested_size(claim: &PersistentVolumeClaimSpec) -> Option<Quantity> {
    let requests = claim.resources.as_ref()?.requests.as_ref()?;
    Quantity::parse(&requests.get("storage")?.0)
}

/// Whether the claim asks for less than `size`. Kubernetes lets only a bound claim grow.
pub fn must_grow(claim: &PersistentVolumeClaim, size: &str) -> bool {
    let phase = claim
        .status
        .as_ref()
        .and_then(|status| status.phase.as_deref());
    phase == Some("Bound") && claim.spec.as_ref().and_then(requested_size) < Quantity::parse(size)
}

pub fn has_same_claim_template(live: &StatefulSet, wanted: &StatefulSet) -> bool {
    let essentials = |set: &StatefulSet| {
        let templates = set.spec.volume_claim_templates.as_ref()?;
        let claim = templates.first()?.spec.clone()?;
        let size = requested_size(&claim);
        // The API server drops an empty part of a selector, so absent and empty are the same.
        let selector = claim.selector.unwrap_or_default();
        let labels = selector.match_labels.unwrap_or_default();
        let mut expressions = selector.match_expressions.unwrap_or_default();
        for expression in &mut expressions {
            expression.values.take_if(|values| values.is_empty());
        }
        Some((size, claim.storage_class_name, labels, expressions))
    };
    essentials(live) == essentials(wanted)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::yaml;

    #[test]
    fn an_empty_part_of_a_selector_is_no_change_of_the_claim_template() {
        let with = |expression: &str| {
            let selector =
                format!("{{matchLabels: {{}}, matchExpressions: [{{key: a, {expression}}}]}}");
            let set =
                format!("spec: {{volumeClaimTemplates: [{{spec: {{selector: {selector}}}}}]}}");
            serde_json::from_value::<StatefulSet>(yaml(&set)).unwrap()
        };
        let live = with("operator: Exists");
        assert!(has_same_claim_template(
            &live,
            &with("operator: Exists, values: []")
        ));
        assert!(!has_same_claim_template(
            &live,
            &with("operator: In, values: [b]")
        ));
    }
}
