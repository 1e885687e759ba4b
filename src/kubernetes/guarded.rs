//! An item of a list or a watch that does not fail the others when it does not fit its type.

use kube::api::ObjectMeta;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::call::Object;
use super::inherit::inherit_resource;
use crate::metrics::METRICS;
use crate::model::key::Key;

#[derive(Clone, Debug)]
pub struct Guarded<K: Object> {
    /// It has only the name, namespace and resourceVersion.
    pub metadata: ObjectMeta,
    /// `None` if it cannot be read, like an Event with a time in the last hours of the year 9999.
    pub object: Option<K>,
}

inherit_resource!(Guarded);

impl<'de, K: Object> Deserialize<'de> for Guarded<K> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Value::deserialize(deserializer)?;
        let field = |name: &str| json["metadata"][name].as_str().map(str::to_owned);
        let metadata = ObjectMeta {
            name: field("name"),
            namespace: field("namespace"),
            resource_version: field("resourceVersion"),
            ..ObjectMeta::default()
        };
        // The error's own text is dropped, because it can quote a secret.
        let object = K::deserialize(json).ok();
        if object.is_none() {
            let kind = K::kind(&());
            METRICS.count_unreadable(&kind);
            tracing::debug!(
                "the {kind} {} cannot be read, and is passed over",
                Key::of(&metadata)
            );
        }
        Ok(Self { metadata, object })
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::{Event, Pod};
    use kube::api::{ObjectList, WatchEvent};

    use super::*;
    use crate::document::repaired;
    use crate::testing::{any_time, extreme_json, seeded};

    fn assert_costs_only_itself<K: Object>(odd: &str) {
        let sound = r#"{"metadata":{"name":"sound"}}"#;
        let list = format!(r#"{{"metadata":{{}},"items":[{sound},{odd},{sound}]}}"#);
        let list: ObjectList<Guarded<K>> = serde_json::from_str(&repaired(&list)).unwrap();
        assert!(list.items[0].object.is_some() && list.items[2].object.is_some());
        let event = format!(r#"{{"type":"ADDED","object":{odd}}}"#);
        let Ok(WatchEvent::<Guarded<K>>::Added(item)) = serde_json::from_str(&repaired(&event))
        else {
            panic!("{event}");
        };
        assert_eq!(item.metadata.resource_version.as_deref(), Some("7"));
    }

    #[proptest::property_test(config = seeded(300))]
    fn an_odd_object_costs_only_itself(
        #[strategy = extreme_json()] fields: String,
        #[strategy = any_time()] time: String,
    ) {
        let managers = format!(r#""managedFields":[{{"time":"{time}","fieldsV1":{fields}}}]"#);
        let metadata = format!(r#""metadata":{{"name":"odd","resourceVersion":"7",{managers}}}"#);
        assert_costs_only_itself::<Event>(&format!(r#"{{{metadata},"lastTimestamp":"{time}"}}"#));
        assert_costs_only_itself::<Pod>(&format!(
            r#"{{{metadata},"status":{{"startTime":"{time}"}}}}"#
        ));
    }
}
