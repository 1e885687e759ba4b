//! Status writes as the operator and other programs make them.

use serde_json::json;

use super::*;
use crate::model::condition::{ConditionType, Truth};

/// A stored object, and the writers that act on it.
struct Stored(Value);

impl Stored {
    fn new() -> Self {
        Self(json!({
            "metadata": {"generation": 1, "resourceVersion": "1"},
            "spec": {"numberOfInstances": 2},
        }))
    }

    fn running() -> Self {
        let mut stored = Self::new();
        stored.patch("Creating").patch("Running");
        stored
    }

    fn change(&mut self, spec: Value) -> &mut Self {
        let generation = self.0["metadata"]["generation"].as_i64().unwrap() + 1;
        json_patch::merge(
            &mut self.0,
            &json!({
                "metadata": {"generation": generation, "resourceVersion": generation.to_string()},
                "spec": spec,
            }),
        );
        self
    }

    fn write(&mut self, written: &Value) -> Option<String> {
        let read = |object| Resource::deserialize(object).unwrap();
        let amended = amend(&read(&self.0), &read(written), false, Timestamp::now());
        self.0["status"] = amended.status;
        amended.resource_version
    }

    fn patch(&mut self, word: &str) -> &mut Self {
        let mut written = self.0.clone();
        written["status"][PHASE_KEY] = word.into();
        self.write(&written);
        self
    }

    fn put(&mut self, held: &Value, word: &str) -> Option<String> {
        self.write(&json!({
            "metadata": held["metadata"],
            "spec": held["spec"],
            "status": {PHASE_KEY: word},
        }))
    }

    fn reads(&self) -> (i64, Truth, String) {
        let status_fields = StatusFields::read(&self.0["status"]);
        let ready = status_fields.conditions.get(ConditionType::Ready).unwrap();
        assert_eq!(ready.observed_generation, status_fields.observed_generation);
        (
            status_fields.observed_generation.unwrap(),
            ready.status,
            ready.reason.as_ref().to_owned(),
        )
    }
}

#[test]
fn a_final_value_reports_the_generation_at_which_the_work_began() {
    for (word, ready) in [("Running", Truth::True), ("UpdateFailed", Truth::False)] {
        let mut stored = Stored::running();
        stored
            .change(json!({"numberOfInstances": 3}))
            .patch("Updating")
            .change(json!({"numberOfInstances": 4}))
            .patch(word);
        assert_eq!(stored.reads(), (2, ready, word.into()));
    }
}

#[test]
fn a_failure_out_of_the_blue_reports_the_generation_of_the_request_and_a_success_does_not() {
    assert_eq!(
        Stored::running()
            .change(json!({"teamId": "a"}))
            .patch("SyncFailed")
            .reads()
            .0,
        2
    );
    assert_eq!(
        Stored::running()
            .change(json!({"teamId": "a"}))
            .patch("Running")
            .reads()
            .0,
        1
    );
    assert_eq!(
        Stored::running()
            .patch("SyncFailed")
            .change(json!({"teamId": "a"}))
            .patch("Running")
            .reads()
            .0,
        1
    );
}

#[test]
fn a_second_updating_moves_on_but_a_bystanders_write_does_not() {
    let mut stored = Stored::running();
    stored.patch("Updating").change(json!({"teamId": "a"}));
    let mut written = stored.0.clone();
    written["status"]["note"] = "hello".into();
    stored.write(&written);
    assert_eq!(
        (stored.reads().0, &stored.0["status"]["note"]),
        (1, &json!("hello"))
    );
    assert_eq!(stored.patch("Updating").reads().0, 2);
}

#[test]
fn a_put_of_the_one_field_keeps_ours() {
    let mut stored = Stored::running();
    let ours = json!({
        "primary": "db-0",
        "readyInstances": 2,
        "patroni": {"timeline": 3, "switchover": "a"},
    });
    json_patch::merge(&mut stored.0["status"], &ours);
    stored.put(&stored.0.clone(), "Updating");
    for (key, value) in ours.as_object().unwrap() {
        assert_eq!(&stored.0["status"][key], value);
    }
}

#[test]
fn a_stale_resource_version_is_lifted_unless_the_operator_has_missed_a_change() {
    let held = Stored::running().0;
    let mut rewritten = Stored::running();
    rewritten.0["metadata"]["resourceVersion"] = "7".into();
    assert_eq!(rewritten.put(&held, "Updating"), Some("7".into()));
    assert_eq!(Stored::running().put(&held, "Updating"), None);
    assert_eq!(
        Stored::running()
            .change(json!({"teamId": "a", "service": {}}))
            .put(&held, "Updating"),
        None
    );
    assert_eq!(
        Stored::running()
            .change(json!({"service": {}}))
            .put(&held, "Updating"),
        Some("2".into())
    );
}

#[test]
fn running_is_not_ready_while_the_reconciler_has_something_to_confirm() {
    for open in [
        json!({"status": {"progress": {"watched": true}}}),
        json!({"status": {"readyInstances": 1}}),
        json!({"spec": {"service": {}}}),
        json!({
            "metadata": {"annotations": {TRIGGER_ANNOTATION: "b"}},
            "spec": {"patroni": {"switchover": {"enabled": true}}},
            "status": {"patroni": {}},
        }),
    ] {
        let mut stored = Stored::running();
        json_patch::merge(&mut stored.0, &open);
        assert_eq!(
            stored.patch("Updating").patch("Running").reads(),
            (1, Truth::False, "Verifying".into()),
            "{open}"
        );
    }
}

#[test]
fn a_repeated_running_does_not_undo_what_the_reconciler_found() {
    let mut stored = Stored::running();
    json_patch::merge(
        &mut stored.0["status"]["conditions"][0],
        &json!({"status": "False", "reason": "NoLeader"}),
    );
    let before = stored.0.clone();
    assert_eq!(stored.patch("Running").0, before);
}

#[test]
fn the_conditions_of_other_controllers_pass() {
    let mut stored = Stored::running();
    let mut written = stored.0.clone();
    written["status"]["conditions"] =
        json!([{"type": "BackedUp", "status": "True"}, {"type": "Ready", "status": "False"}]);
    stored.write(&written);
    stored.put(&stored.0.clone(), "Running");
    assert!(
        StatusFields::read(&stored.0["status"])
            .conditions
            .is_true("BackedUp".into())
    );
    assert_eq!(stored.reads().1, Truth::True);
}

#[test]
fn the_removal_of_our_fields_during_an_update_does_not_make_its_end_conflict() {
    let mut stored = Stored::running();
    let mut held = stored
        .change(json!({"teamId": "a", "service": {}}))
        .patch("Updating")
        .0
        .clone();
    held["spec"] = json!({});
    assert_eq!(
        stored
            .change(json!({"service": null}))
            .put(&held, "Running"),
        Some("3".into())
    );
}

#[test]
fn a_bystanders_stale_status_still_conflicts() {
    let mut stored = Stored::running();
    let held = stored.0.clone();
    stored.patch("Updating").0["metadata"]["resourceVersion"] = "7".into();
    assert_eq!(stored.write(&held), None);
}

#[test]
fn the_spec_that_was_running_last_is_remembered_through_any_number_of_failures() {
    let mut stored = Stored::running();
    let earlier = |stored: &Stored| {
        StatusFields::read(&stored.0["status"])
            .progress
            .earlier_spec_hash
    };
    let first = Some(spec_hash(&stored.0["spec"]));
    assert_eq!(earlier(stored.patch("SyncFailed").patch("Running")), None);
    for count in [3, 4] {
        stored
            .change(json!({"numberOfInstances": count}))
            .patch("Updating")
            .patch("UpdateFailed");
        assert_eq!(earlier(&stored), first);
    }
    let second = Some(spec_hash(&stored.patch("Running").0["spec"]));
    assert_eq!(
        earlier(stored.change(json!({"teamId": "a"})).patch("Updating")),
        second
    );
}
