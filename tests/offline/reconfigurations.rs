//! Holds `plan` and its refusals to the recordings of what the real operator did after a change to
//! its own settings or its release.

use serde_json::{Value, json};

use crate::support::process::{pgwarden, run};
use crate::support::reconfigurations::*;
use crate::support::recordings::{Reaction, deployment, manifests_of, planned_reaction};
use crate::support::*;

/// The operator, its Pod environment and all the clusters.
fn side(
    cases: &Cases,
    (case, recording): (&Case, &Recording),
    side: Side,
    release: &str,
) -> String {
    let kind = recording.configured_by;
    let mut items = vec![
        deployment(release, kind),
        case.configuration(side, kind, json!({})),
        case.pod_environment(side),
    ];
    items.extend(
        cases
            .clusters
            .iter()
            .map(|(name, it)| manifests_of(it, name)[1].clone()),
    );
    json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string()
}

fn fault_of_cluster(plan: &Value, real: &Synced, is_refused: bool) -> Option<&'static str> {
    let [had, has] = real.replicas;
    let (effect, detail) = (text(&plan["effect"]), text(&plan["changes"][0]["detail"]));
    // No recording shows Patroni's configuration.
    let may_be_idle = detail.contains("Patroni") || detail.contains("may rewrite its CronJob");
    match () {
        () if real.reaction == Reaction::Failed => (!is_refused).then_some("its sync fails"),
        () if (had > 0 && has == 0) != (effect == "stop") => Some("the stop"),
        () if has < had && !["unknown", "stop"].contains(&&*effect) => Some("the scale-down"),
        () if has > had && effect != "online" => Some("the scale-up"),
        () if planned_reaction(plan).is_some_and(|it| it != real.reaction) => Some("the roll"),
        () if effect == "unknown" && has >= had && !is_refused => Some("it could be known"),
        () if !real.touched.is_empty() && plan["changes"] == json!([]) => Some("it is changed"),
        () if real.touched.is_empty() && effect != "none" && !may_be_idle => {
            Some("it is not changed")
        }
        () => None,
    }
}

fn faults(plans: &[Value], outcome: &Outcome) -> Vec<String> {
    let of_operator = plans.iter().filter(|it| it["kind"] != "postgresql");
    let findings = of_operator.flat_map(|it| it["findings"].as_array().unwrap());
    let refusals = Vec::from_iter(
        findings
            .filter(|it| it["severity"] == "deny")
            .map(|it| text(&it["rule"])),
    );
    let stops_operator = refusals
        .iter()
        .any(|it| ["operator-value-invalid", "operator-cannot-run"].contains(&&**it));
    let Outcome::Synced(clusters) = outcome else {
        return Vec::from_iter((!stops_operator).then(|| format!("{outcome:?}, but not refused")));
    };
    let has_failed = clusters.values().any(|it| it.reaction == Reaction::Failed);
    let mut faults = Vec::from_iter(
        (stops_operator && !has_failed).then(|| format!("it ran, but {refusals:?}")),
    );
    for (name, real) in clusters {
        let plan = plans.iter().find(|it| it["namespace"] == **name).unwrap();
        let fault = fault_of_cluster(plan, real, !refusals.is_empty()).filter(|_| !stops_operator);
        faults.extend(fault.map(|it| format!("{name}: {it}: {real:?}, but {}", plan["changes"])));
    }
    faults
}

/// Returns how many different changes replaced a Pod, and how many replaced none.
fn assert_holds_for(releases: [&str; 2]) -> [usize; 2] {
    let (cases, home) = (Cases::read(), tempfile::TempDir::new().unwrap());
    let lines = std::fs::read_to_string(file_of(releases)).unwrap();
    let recordings = Vec::from_iter(
        lines
            .lines()
            .map(|it| serde_json::from_str::<Recording>(it).unwrap()),
    );
    let (mut all, mut names) = (
        Vec::new(),
        [(); 2].map(|()| std::collections::BTreeSet::new()),
    );
    for (name, case, kind) in cases.between(releases) {
        let recording = recordings
            .iter()
            .find(|it| (&it.case, it.configured_by) == (name, kind));
        let recording =
            recording.unwrap_or_else(|| panic!("record {name} with scripts/record-operator"));
        std::fs::write(
            home.path().join("old.json"),
            side(&cases, (case, recording), Side::Before, releases[0]),
        )
        .unwrap();
        let mut command = pgwarden(home.path());
        command
            .current_dir(&home)
            .args("plan --old old.json - -o json".split(' '));
        let outcome = run(
            &mut command,
            side(&cases, (case, recording), Side::After, releases[1]),
        );
        let plans: Vec<Value> = serde_json::from_str(&outcome.stdout).expect(&outcome.stderr);
        all.extend(
            faults(&plans, &recording.outcome)
                .iter()
                .map(|it| format!("{name} with a {kind:?}: {it}")),
        );
        if let Outcome::Synced(clusters) = &recording.outcome {
            names[usize::from(clusters.values().all(|it| it.reaction != Reaction::Rolled))]
                .insert(name);
        }
    }
    assert!(all.is_empty(), "{} faults:\n{}", all.len(), all.join("\n"));
    names.map(|it| it.len())
}

#[test]
fn plan_agrees_with_release_2_0_1_on_changes_of_its_settings() {
    let [rolled, kept] = assert_holds_for(["2.0.1"; 2]);
    println!("{rolled} changes replaced Pods, and {kept} did not");
    assert!(rolled >= 20 && kept >= 20);
}

#[test]
fn plan_agrees_with_the_upgrades_to_2_0_1() {
    for release in ["1.14.0", "1.15.1"] {
        assert!(assert_holds_for([release, "2.0.1"])[0] > 0);
    }
}

#[test]
fn every_key_in_the_crd_of_a_release_is_known_in_its_place() {
    let home = tempfile::TempDir::new().unwrap();
    for release in ["1.14.0", "1.15.1", "2.0.1"] {
        let kind = recordings::ConfiguredBy::OperatorConfiguration;
        let mut object = Case::default().configuration(Side::Before, kind, json!({}));
        object["configuration"] = read_yaml(defaults_of(release));
        let list = json!({"kind": "List", "items": [deployment(release, kind), object]});
        let mut command = pgwarden(home.path());
        let outcome = run(command.args(["check", "--strict", "-"]), list.to_string());
        assert_contains(&outcome.ok(), "checked 2 manifests: 0 errors, 0 warnings");

        // What the API server fills in is no change.
        let mut sections = object["configuration"].as_object().unwrap().clone();
        sections.retain(|_, it| it.is_object());
        sections.values_mut().for_each(|it| *it = json!({}));
        object["configuration"] = sections.into();
        std::fs::write(home.path().join("old.json"), list.to_string()).unwrap();
        let mut command = pgwarden(home.path());
        command
            .current_dir(&home)
            .args("plan --old old.json - -o json".split(' '));
        assert_eq!(
            run(&mut command, object.to_string()).ok().trim(),
            "[]",
            "{release}"
        );
    }
}
