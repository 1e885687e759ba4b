//! Tells whether a live child still is what pgwarden wants.

use serde::Serialize;
use serde_json::{Value, json};

use crate::syntax::quantity::Quantity;

/// Whether `live` holds all of `wanted`. Defaults and other people's additions do not count against
/// it.
pub fn matches<K: Serialize>(live: &K, wanted: &K) -> bool {
    covers(&json!(live), &json!(wanted), false)
}

/// With `holds_amounts`, strings are compared as quantities: the API server rewrites 1024Mi to 1Gi.
fn covers(live: &Value, wanted: &Value, holds_amounts: bool) -> bool {
    match wanted {
        Value::Object(fields) => fields.iter().all(|(key, value)| match (&live[key], value) {
            (Value::Array(live), Value::Array(wanted)) if key == "ownerReferences" => {
                wanted.iter().all(|ours| live.contains(ours))
            }
            (live, wanted) => covers(live, wanted, holds_amounts || key == "resources"),
        }),
        Value::Array(items) => {
            let live = live.as_array().map_or(&[][..], Vec::as_slice);
            live.len() == items.len()
                && live
                    .iter()
                    .zip(items)
                    .all(|(live, wanted)| covers(live, wanted, false))
        }
        Value::String(text) if holds_amounts && live != wanted => {
            let amount = Quantity::parse(text);
            amount.is_some() && live.as_str().and_then(Quantity::parse) == amount
        }
        _ => live == wanted,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::yaml;

    #[test]
    fn defaults_and_other_peoples_metadata_are_no_drift_but_a_changed_value_is() {
        let wanted =
            yaml("{metadata: {labels: {a: b}, ownerReferences: [{uid: u}]}, ports: [{port: 1}]}");
        let live = |port: u8| {
            let metadata = "{labels: {a: b, c: d}, ownerReferences: [{uid: v}, {uid: u}]}";
            yaml(&format!(
                "{{metadata: {metadata}, ports: [{{port: {port}, protocol: TCP}}]}}"
            ))
        };
        assert!(matches(&live(1), &wanted));
        assert!(!matches(&live(2), &wanted));
    }
}
