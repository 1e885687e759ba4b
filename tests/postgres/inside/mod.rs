//! What the reconciler finds inside a database. PostgreSQL is real, and the tests play the parts of
//! the operator and Patroni.

mod contents;
mod hostile;
mod vitals;

use serde_json::Value;

use crate::support::lab::*;
use crate::support::operator::*;
use crate::support::postgres::STANDBY_PASSWORD;
use crate::support::*;

/// With `overrides`, every pass gets a policy of its own, which must not count as a change.
fn start_lab() -> Lab {
    let plane = control_plane::ControlPlane::start();
    let config = "overrides: [{namespaceSelector: {}, rules: {single-instance: warn}}]";
    std::fs::write(plane.path().join("config.yaml"), config).unwrap();
    let flags = "--config config.yaml --database-check-interval 500ms";
    let lab = Lab::on(plane, Some(Release::Two), flags);
    lab.install();
    lab
}

/// A cluster of one instance at `address`, which the operator has reported Running.
fn add_cluster(lab: &Lab, name: &str, address: &str, spec_change: &str) -> Operator {
    lab.add_credentials(name, "standby", STANDBY_PASSWORD);
    lab.add_pretend_workload(name, &[address]);
    lab.bare_cluster(
        Release::Two,
        name,
        &format!("numberOfInstances: 1, {spec_change}"),
    )
}

/// Waits for a condition of this `kind` and `expected` state, whose message has `words`.
#[track_caller]
fn await_words(lab: &Lab, name: &str, kind: &str, expected: &str, words: &str) -> Value {
    let said = |object: &Value| format!("{}: {}", state(object, kind), message(object, kind));
    eventually(
        || said(&lab.stored(name)),
        |it| it.starts_with(expected) && it.contains(words),
    );
    lab.stored(name)
}
