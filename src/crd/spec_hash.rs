//! A hash of the spec as the operator sees it. It is stored in the status, so the method cannot
//! change.

use serde_json::{Map, Value};

use crate::crd::shape::Shape;
use crate::crd::zalando::SPEC;
use crate::text::fingerprint;

pub fn spec_hash(spec: &Value) -> String {
    fingerprint(visible(spec, &SPEC).to_string().as_bytes())
}

fn is_zero(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
    }
}

/// Drops our fields, and zero values where Go reads them as absent. An entry of a map stays
/// whatever its value: `app: []` is a user.
fn visible(value: &Value, shape: &Shape) -> Value {
    match (value, shape) {
        (Value::Array(items), Shape::List(item)) => {
            items.iter().map(|value| visible(value, item)).collect()
        }
        (Value::Object(entries), Shape::Map(entry)) => entries
            .iter()
            .map(|(key, value)| (key.clone(), visible(value, entry)))
            .collect(),
        (Value::Object(fields), Shape::Object(_) | Shape::Partial(_)) => {
            let kept = fields.iter().filter_map(|(name, value)| {
                let (value, zero_counts) = match shape.field(name) {
                    Some(field) if field.ours => return None,
                    Some(field) => (visible(value, &field.shape), field.zero_counts),
                    None => (value.clone(), matches!(shape, Shape::Partial(_))),
                };
                (!value.is_null() && (zero_counts || !is_zero(&value)))
                    .then(|| (name.clone(), value))
            });
            kept.collect::<Map<_, _>>().into()
        }
        _ => value.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::yaml;

    fn differs(addition: &str) -> bool {
        spec_hash(&yaml("teamId: shop")) != spec_hash(&yaml(&format!("teamId: shop\n{addition}")))
    }

    #[test]
    fn our_fields_and_zero_values_leave_the_hash_alone() {
        for addition in [
            "service: {type: NodePort}",
            "patroni: {switchover: {enabled: true}}",
            "enableLogicalBackup: false",
            "patroni: {ttl: 0, synchronous_mode: false}",
            "dockerImage: ''",
            "allowedSourceRanges: null",
        ] {
            assert!(!differs(addition), "{addition}");
        }
    }

    #[test]
    fn an_empty_value_that_the_operator_acts_on_changes_the_hash() {
        for addition in [
            "users: {app: []}",
            "users: {app: null}",
            "preparedDatabases: {}",
            "connectionPooler: {}",
            "enableShmVolume: false",
            "spiloFSGroup: 0",
        ] {
            assert!(differs(addition), "{addition}");
        }
    }

    #[test]
    fn the_hash_of_a_known_spec_stays_what_clusters_have_stored() {
        assert_eq!(
            spec_hash(&yaml("{teamId: shop, numberOfInstances: 2}")),
            fingerprint(br#"{"numberOfInstances":2,"teamId":"shop"}"#)
        );
    }
}
