//! This build reads what each format version stored, and makes the same of it. The same fixtures go
//! through a real API server in `tests/postgres/upgrade.rs`.

use k8s_openapi::api::core::v1::Secret;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::managed::roles::inputs_hash;
use super::switchover::Request;
use crate::crd::spec_hash::spec_hash;
use crate::model::cluster::Cluster;
use crate::model::reason::Reason;
use crate::model::status_fields::StatusFields;
use crate::observe::Workload;
use crate::patroni::published::ClusterState;

const OBJECTS: [&str; 2] = [
    include_str!("../../tests/fixtures/format-1/objects.json"),
    include_str!("../../tests/fixtures/format-2/objects.json"),
];
const STATUSES: [&str; 2] = [
    include_str!("../../tests/fixtures/format-1/statuses.json"),
    include_str!("../../tests/fixtures/format-2/statuses.json"),
];

fn recorded<K: DeserializeOwned>(objects: &str, kind: &str, name: &str) -> K {
    let objects: Vec<Value> = serde_json::from_str(objects).unwrap();
    let is_it = |object: &Value| object["kind"] == kind && object["metadata"]["name"] == name;
    serde_json::from_value(objects.into_iter().find(is_it).unwrap()).unwrap()
}

fn recorded_cluster(objects: &str, name: &str) -> Cluster {
    let mut object: Value = recorded(objects, "postgresql", name);
    let metadata = serde_json::from_value(object["metadata"].take()).unwrap();
    Cluster::new(&metadata, object["spec"].take(), object["status"].take())
}

#[test]
fn every_status_is_read_whole_and_written_back_unchanged() {
    let statuses = STATUSES
        .map(|json| serde_json::from_str::<Vec<Value>>(json).unwrap())
        .concat();
    assert!(statuses.len() > 20);
    for status in statuses {
        let status_fields = StatusFields::read(&status);
        assert_eq!(status_fields.written_over(&status), status);
        for condition in status_fields.conditions.0 {
            assert!(condition.is_ours(), "{condition:?}");
            assert!(
                !matches!(condition.reason, Reason::Other(_)),
                "{condition:?}"
            );
        }
    }
}

#[test]
fn each_spec_is_read_whole_keeps_its_hash_and_has_no_trigger_pending() {
    let clusters = |objects| ["db", "full", "theirs"].map(|name| recorded_cluster(objects, name));
    for cluster in OBJECTS.into_iter().flat_map(clusters) {
        assert_eq!(cluster.unreadable_fields, [""; 0]);
        assert_eq!(
            Some(spec_hash(&cluster.stored_spec)),
            cluster.status_fields.progress.spec_hash
        );
        assert_eq!(
            Request::of(&cluster).pending_trigger(&cluster.status_fields),
            None
        );
    }
}

#[test]
fn the_roles_keep_their_hash() {
    for objects in OBJECTS {
        let cluster = recorded_cluster(objects, "db");
        let versions = ["plain", "postgres", "shop-app"].map(|user| {
            let name = format!("{user}.db.credentials.postgresql.acid.zalan.do");
            recorded::<Secret>(objects, "Secret", &name)
                .metadata
                .resource_version
                .unwrap()
        });
        let patroni = cluster.status_fields.patroni.unwrap();
        let state = ClusterState {
            system_identifier: patroni.system_identifier,
            timeline: patroni.timeline,
            ..ClusterState::default()
        };
        let workload = Workload {
            state,
            ..Workload::default()
        };
        let hash = inputs_hash(
            &cluster.spec,
            &versions.each_ref().map(String::as_str),
            &workload,
        );
        assert_eq!(Some(hash), cluster.status_fields.progress.roles_hash);
    }
}
