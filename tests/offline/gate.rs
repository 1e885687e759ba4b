//! `plan` as the gate of a pipeline: no way of arranging the files hides a change from it.

use crate::repository::{GOOD, in_folder};
use crate::support::*;

/// The exit code and the effects, for manifests of one name and no namespace. Each word is
/// `PATH=SIZE`.
fn plan(old: &str, new: &str) -> String {
    let side = |folder: &str, words: &str| {
        let file = |word: &str| {
            let (path, size) = word.split_once('=').unwrap();
            let content = GOOD.replace("  namespace: shop\n", "").replace("5Gi", size);
            (format!("{folder}/{path}.yaml"), content)
        };
        words.split(' ').map(file).collect::<Vec<_>>()
    };
    let files = [side("old", old), side("new", new)].concat();
    let files: Vec<(&str, &str)> = files.iter().map(|(path, it)| (&**path, &**it)).collect();
    let outcome = in_folder(
        &files,
        "plan -o json --prune --fail-on delete --old old new",
    );
    let plans = serde_json::from_str::<Vec<serde_json::Value>>(&outcome.stdout).unwrap_or_default();
    let effects = plans.iter().map(|it| format!(" {}", text(&it["effect"])));
    outcome.code.unwrap().to_string() + &effects.collect::<String>()
}

#[test]
fn namesakes_are_paired_one_to_one_or_not_at_all() {
    let both = "envs/dev/db=5Gi envs/prod/db=100Gi";
    for (new, expected) in [
        ("all/dev/db=5Gi all/prod/db=100Gi", "0 none none"),
        ("all/dev/db=5Gi all/prod/db=5Gi", "1 none none"),
        ("envs/dev/renamed=5Gi", "1 none delete"),
        ("envs/dev/db=5Gi envs/prod/pg/own=100Gi", "0 none none"),
        ("envs/one/db=6Gi envs/two/db=6Gi", "2"),
    ] {
        let outcome = plan(both, new);
        assert!(outcome.starts_with(expected), "{new}: {outcome}");
    }
}

#[test]
fn a_move_out_of_the_given_namespace_and_the_loss_of_a_twin_are_not_unchanged() {
    let unplaced = GOOD.replace("  namespace: shop\n", "");
    let files = [("old.yaml", &*unplaced), ("new.yaml", GOOD)];
    let gate = "plan --prune --fail-on delete --old old.yaml new.yaml";
    let code = |namespace| in_folder(&files, &format!("{gate} -n {namespace}")).code;
    assert_eq!(["shop", "other"].map(code), [Some(0), Some(1)]);

    let twins = format!("{unplaced}---\n{unplaced}");
    let code = |new| in_folder(&[("old.yaml", &twins), ("new.yaml", new)], gate).code;
    assert_eq!([&*twins, &unplaced].map(code), [Some(0), Some(2)]);
}

#[test]
fn a_comment_that_looks_like_ytt_does_not_hide_a_manifest() {
    for comment in ["#@alice", "#@ alice, please review", "#@overlay/match"] {
        let shrunk = format!(
            "{comment}\n{}",
            GOOD.replace("5Gi", &format!("1Gi {comment}"))
        );
        let shrunk = format!("{shrunk}  env: {comment}\n");
        let files = [("old/db.yaml", GOOD), ("new/db.yaml", &shrunk)];
        let outcome = in_folder(&files, "plan --old old new");
        assert_eq!(outcome.code, Some(1));
        assert_contains(&outcome.stdout, "volume-shrink");
    }
}

/// The exit code of a plan with `flags`, and what it prints.
fn gate(flags: &str, old: &str, new: Option<&str>, settings: &str) -> (Option<i32>, String) {
    let new = new.map_or("{kind: List, items: []}".into(), |it| {
        manifest("db", it).to_string()
    });
    let files = [
        ("old.json", &*manifest("db", old).to_string()),
        ("new.yaml", &new),
        ("config.yaml", &format!("operator: {{{settings}}}")),
    ];
    let arguments = format!("plan --config config.yaml --old old.json new.yaml {flags}");
    let outcome = in_folder(&files, arguments.trim_end());
    (outcome.code, outcome.stdout)
}

#[test]
fn an_unknown_effect_counts_as_a_roll() {
    let code = |it: &str| gate(&format!("--fail-on {it}"), "", Some("future: 1"), "");
    assert_contains(&code("roll").1, "unknown");
    let thresholds = ["unknown", "restart", "roll", "upgrade"];
    assert_eq!(thresholds.map(|it| code(it).0.unwrap()), [1, 1, 1, 0]);
}

#[test]
fn thousands_of_other_changes_do_not_hide_an_upgrade() {
    let databases: String = (0..3000).map(|it| format!("d{it}: app, ")).collect();
    let old = "users: {app: []}, postgresql: {version: '16'}";
    let new = format!("users: {{app: []}}, databases: {{{databases}}}");
    let (code, output) = gate("--fail-on upgrade", old, Some(&new), "");
    assert_eq!(code, Some(1));
    assert_contains(&output, "postgresql db: upgrade");
}

#[test]
fn the_retention_policy_decides_whether_the_volumes_stay() {
    let policy = |it: &str| {
        format!(
            "enable_persistent_volume_claim_deletion: false, \
             persistent_volume_claim_retention_policy: {{{it}}}"
        )
    };
    let stop = |it| gate("", "", Some("numberOfInstances: 0"), &policy(it));
    let (code, output) = stop("when_scaled: delete");
    assert_eq!(code, Some(1));
    assert_contains(&output, "postgresql db: delete");
    assert_contains(&output, "stop-deletes-volumes");
    let (code, output) = stop("when_deleted: delete");
    assert_eq!(code, Some(0));
    assert_contains(&output, "the volumes stay");

    let keeps_volumes = |it| gate("--prune", "", None, &policy(it)).1.contains("stay");
    let policies = ["when_deleted: delete", "when_scaled: delete"];
    assert_eq!(policies.map(keeps_volumes), [false, true]);
}

#[test]
fn the_old_side_is_no_input_even_where_it_lies_in_one() {
    let outcome = in_folder(
        &[("old/db.yaml", GOOD)],
        "plan --prune --fail-on delete --old old .",
    );
    assert_eq!(outcome.code, Some(1), "{outcome:?}");
}
