//! Generators and examples that the unit tests share.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::model::cluster::Cluster;
use crate::observe::{Instance, StatefulSetState, Workload};
use crate::patroni::client::Address;
use crate::patroni::member::MemberState;

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(5432),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

pub fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<u64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        ".{0,8}".prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 16, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::btree_map(".{0,6}", inner, 0..4)
                .prop_map(|map| map.into_iter().collect()),
        ]
    })
}

/// JSON text at the edges of what parsers take: deep, with huge numbers, odd keys or broken
/// escapes.
pub fn extreme_json() -> impl Strategy<Value = String> {
    let leaf = prop_oneof![
        "-?[1-9][0-9]{0,40}(\\.[0-9]{1,30})?(e-?[0-9]{1,4})?",
        r#""(\\ud800|\\udfff|\\u0000|\\ud83d\\ude00|é){0,3}""#,
        any_time().prop_map(|time| format!("\"{time}\"")),
    ];
    let key = r"\$serde_json::private::(RawValue|Number)|time|managedFields|f:a|";
    let depth = prop_oneof![0..3_usize, 95..135_usize, Just(5000)];
    (leaf, key, depth, any::<bool>()).prop_map(|(leaf, key, depth, is_map)| {
        let (open, close) = match is_map {
            true => (format!("{{\"{key}\":"), "}"),
            false => ("[".to_owned(), "]"),
        };
        format!("{}{leaf}{}", open.repeat(depth), close.repeat(depth))
    })
}

/// A time as the API server writes it, which goes further than jiff reads.
pub fn any_time() -> impl Strategy<Value = String> {
    "(0000|0001|1969|2026|9999|10000)-(01-01|12-30|12-31)T(00:00:00|23:59:59)Z"
}

pub fn yaml(text: &str) -> Value {
    crate::document::yaml::to_json(text).unwrap_or_else(|error| panic!("{error} in {text}"))
}

/// The cluster `shop/shop-db` at generation 2. `change` is written as in a rule's examples.
pub fn example_cluster(change: &str) -> Cluster {
    let mut object = crate::rules::example("", "", "").manifest(change).unwrap();
    let identity = json!({"namespace": "shop", "uid": "u", "generation": 2});
    json_patch::merge(&mut object["metadata"], &identity);
    let metadata = serde_json::from_value(object["metadata"].take()).unwrap();
    Cluster::new(&metadata, object["spec"].take(), object["status"].take())
}

/// Merges `change` into the spec, as the next generation.
pub fn change_spec(cluster: &mut Cluster, change: &Value) {
    json_patch::merge(&mut cluster.stored_spec, change);
    (cluster.spec, cluster.unreadable_fields) =
        crate::model::spec::Spec::read(&cluster.stored_spec);
    cluster.generation += 1;
}

/// Two instances on timeline 3, of which `shop-db-0` leads.
pub fn healthy_workload() -> Workload {
    let instance = |ordinal: u8, role: &str| {
        let member = MemberState {
            state: "running".into(),
            role: role.into(),
            timeline: Some(3),
            is_streaming: ordinal > 0,
            ..MemberState::default()
        };
        let instance = Instance {
            address: Some([127, 0, 1, ordinal].into()),
            is_pod_ready: true,
            member: Some(member),
            ..Instance::default()
        };
        (format!("shop-db-{ordinal}"), instance)
    };
    Workload {
        stateful_set: Some(StatefulSetState {
            replicas: 2,
            ..StatefulSetState::default()
        }),
        instances: [instance(0, "primary"), instance(1, "replica")].into(),
        leader: Some("shop-db-0".into()),
        ..Workload::default()
    }
}

/// That of Patroni in an example's Pod.
pub fn address(last: u8) -> Address {
    Address {
        ip: [127, 0, 1, last].into(),
        has_tls: false,
    }
}
