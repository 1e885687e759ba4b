//! A trigger moves the primary once, and nothing makes it do so again.

use super::*;
use crate::support::shared::SharedLab;

static LAB: SharedLab = SharedLab::new(|| {
    let lab = Lab::with_pods(Some(Release::Two), "");
    lab.real_cluster("db", ENABLED, CONFIG_MAPS);
    lab
});

/// Runs the trigger `value` to its end, and returns the new primary.
fn switch_over(lab: &Lab, value: &str) -> String {
    let (_, replica) = lab.await_streaming("db");
    trigger(lab, value);
    assert_eq!(await_handled(lab, value).0, replica);
    replica
}

/// Does `disturb`, after which `primary` must go on leading on the same timeline.
fn assert_nothing_moves(lab: &mut Lab, primary: &str, disturb: impl FnOnce(&mut Lab)) {
    let before = timeline(lab, primary);
    disturb(lab);
    stays(4, || timeline(lab, primary), before);
}

fn erase_record(lab: &Lab) {
    lab.overwrite_status("db", json!({"PostgresClusterStatus": "Running"}));
}

#[test]
fn the_status_says_what_postgresql_says() {
    LAB.with(|lab| {
        let (primary, _) = lab.await_streaming("db");
        let status = lab.stored("db")["status"].take();
        assert_eq!(status["readyInstances"], 2);
        assert_eq!(status["patroni"]["timeline"], timeline(lab, &primary));
        let query = "select system_identifier from pg_control_system()";
        assert_eq!(
            status["patroni"]["systemIdentifier"],
            lab.sql(&primary, query).unwrap()
        );
    });
}

#[test]
fn a_switchover_keeps_the_data_and_is_reported_once() {
    LAB.with(|lab| {
        let (primary, _) = lab.await_streaming("db");
        lab.sql(&primary, "create table orders as select 'before' as note")
            .unwrap();
        let next_timeline = timeline(lab, &primary) + 1;
        let events = lab.count_events("db", "Normal SwitchoverCompleted");

        let promoted = switch_over(lab, "once");
        assert_eq!(
            lab.sql(&promoted, "select note from orders").unwrap(),
            "before"
        );
        assert_eq!(timeline(lab, &promoted), next_timeline);
        let object = lab.stored("db");
        assert_eq!(
            state(&object, "SwitchoverSuccessful"),
            "True SwitchoverCompleted"
        );
        assert_eq!(object["status"]["patroni"]["timeline"], next_timeline);
        let count = || lab.count_events("db", "Normal SwitchoverCompleted");
        becomes(count, events + 1);
        stays(2, count, events + 1);
    });
}

#[test]
fn the_command_moves_the_primary_only_once_and_leaves_the_spec_as_it_was() {
    LAB.with(|lab| {
        let (primary, replica) = lab.await_streaming("db");
        let next_timeline = timeline(lab, &primary) + 1;
        let command = format!("switchover db --to {replica}");
        assert_contains(
            &lab.pgwarden(&command).ok(),
            &format!("{replica} is now the primary"),
        );
        lab.await_streaming("db");
        assert_contains(&lab.pgwarden(&command).ok(), "TargetAlreadyPrimary");
        assert_eq!(timeline(lab, &replica), next_timeline);
        assert_eq!(lab.stored("db")["spec"], manifest("db", ENABLED)["spec"]);
    });
}

#[test]
fn a_revert_to_an_earlier_trigger_moves_nothing() {
    LAB.with(|lab| {
        switch_over(lab, "earlier");
        let primary = switch_over(lab, "later");
        assert_nothing_moves(lab, &primary, |lab| trigger(lab, "earlier"));
    });
}

#[test]
fn a_record_that_is_erased_while_the_reconciler_watches_moves_nothing() {
    LAB.with(|lab| {
        let primary = switch_over(lab, "watched");
        assert_nothing_moves(lab, &primary, |lab| {
            erase_record(lab);
            lab.await_ready("db");
        });
    });
}

#[test]
fn a_record_that_is_erased_while_the_reconciler_is_away_moves_nothing() {
    LAB.with(|lab| {
        let primary = switch_over(lab, "unwatched");
        let events = lab.count_events("db", "Warning TriggerNotRun");
        assert_nothing_moves(lab, &primary, |lab| {
            lab.server.kill();
            erase_record(lab);
            lab.server.start();
            lab.await_state("db", "SwitchoverSuccessful", "False TriggerNotRun");
        });
        becomes(
            || lab.count_events("db", "Warning TriggerNotRun"),
            events + 1,
        );
    });
}

#[test]
fn a_restore_with_a_trigger_that_was_never_seen_here_moves_nothing() {
    LAB.with(|lab| {
        let (primary, _) = lab.await_streaming("db");
        assert_nothing_moves(lab, &primary, |lab| {
            lab.api.delete(&v1("db"));
            lab.api.create(
                CLUSTERS,
                &merged(
                    manifest("db", ENABLED),
                    "metadata: {annotations: {pgwarden.dev/trigger-switchover: restored}}",
                ),
            );
            Operator::new(&lab.api, Release::Two, "db").write("Running");
            lab.await_state("db", "SwitchoverSuccessful", "False TriggerNotRun");
        });
        lab.assert_settles();
    });
}
