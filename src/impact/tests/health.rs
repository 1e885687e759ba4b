//! What is said of a change to a cluster that is not well.

use super::*;
use crate::testing::yaml;

/// `conditions` are words such as `Ready=False/NoLeader`.
fn warnings(instances: u8, ready: u8, conditions: &str, change: &str) -> String {
    let condition = |word: &str| {
        let parts: Vec<&str> = word.split(['=', '/']).collect();
        json!({"type": parts[0], "status": parts[1], "reason": parts.get(2)})
    };
    let mut old = manifest(&format!("numberOfInstances: {instances}"));
    old["status"] = json!({
        "readyInstances": ready,
        "primary": "shop-db-1",
        "conditions": conditions.split_whitespace().map(condition).collect::<Value>(),
    });
    let mut new = old.clone();
    json_patch::merge(&mut new["spec"], &yaml(&format!("{{{change}}}")));
    between(&old, &new, "major_version_upgrade_mode: manual", outlook)
        .warnings
        .join("\n")
}

#[test]
fn a_warning_says_what_will_happen_to_the_cluster_as_it_is() {
    let (roll, restart) = ("dockerImage: other", &*parameter("max_connections: '300'"));
    let (upgrade, fewer) = ("postgresql: {version: '18'}", "numberOfInstances: 1");
    let unready = "Ready=False/InstancesNotReady";
    for (instances, ready, conditions, change, words, is_said) in [
        (2, 2, "Ready=True", roll, "with a switchover", true),
        (2, 1, unready, roll, "with a switchover", false),
        (
            2,
            1,
            unready,
            roll,
            "the roll stops before the primary",
            true,
        ),
        (
            2,
            2,
            "Ready=False/ReplicaNotStreaming",
            roll,
            "no replica is healthy",
            true,
        ),
        (
            2,
            1,
            "Ready=False/InstancesMissing",
            roll,
            "which is an outage",
            true,
        ),
        (3, 2, unready, roll, "a replica is not healthy", true),
        (
            2,
            0,
            "Available=False/NoLeader",
            roll,
            "the cluster is down",
            true,
        ),
        (2, 1, unready, restart, "nothing to fail over to", true),
        (2, 2, "Ready=False/NotInEffect", restart, "degraded", false),
        (2, 1, unready, fewer, "the primary is among them", true),
        (2, 2, "Ready=True", fewer, "degraded", false),
        (2, 1, unready, "numberOfInstances: 3", "degraded", false),
        (2, 2, "Available=True", upgrade, "no working backup", true),
        (
            2,
            2,
            "ContinuousArchiving=False",
            upgrade,
            "archiving is failing",
            true,
        ),
        (
            2,
            2,
            "ContinuousArchiving=False LastBackupSucceeded=True",
            upgrade,
            "backup",
            false,
        ),
        (2, 2, "", upgrade, "backup", false),
        (
            2,
            2,
            "Ready=False/RollPending",
            "users: {app: []}",
            "postponed a roll",
            true,
        ),
        (2, 2, "Ready=False/RollPending", roll, "likewise", false),
    ] {
        let said = warnings(instances, ready, conditions, change);
        assert_eq!(
            said.contains(words),
            is_said,
            "{conditions}, {change}: {said}"
        );
    }
}
