//! What the operator does when it is made to update a cluster whose spec has not changed.

use super::summary::{Member, Summary};
use crate::text::listed;

/// A sentence for each effect, the gravest first.
pub fn effects_of_sync(cluster: &Summary) -> Vec<String> {
    let those = |is_it: fn(&Member) -> bool| {
        listed(
            cluster
                .members
                .iter()
                .filter(|it| is_it(it))
                .map(|it| &it.name),
        )
    };
    let is_replica = |it: &&Member| Some(&it.name) != cluster.primary.as_ref();
    let mut replicas = cluster.members.iter().filter(is_replica).peekable();
    let of_primary = match cluster.leader() {
        Some(leader) if !leader.awaits_roll => "the primary stays",
        _ if replicas.peek().is_none() => "there is no replica, so that is an outage",
        _ if replicas.any(|it| it.is_well) => "a switchover drops the primary's connections",
        _ => "no replica is healthy, so the roll stops before the primary unless one comes back",
    };
    let mut effects = Vec::new();
    if let (Some(running), Some(wanted)) = (cluster.version.running, cluster.version.wanted)
        && running < wanted
    {
        effects.push(format!(
            "upgrade: unless something holds it back, the operator upgrades PostgreSQL from \
             {running} to {wanted} while the database is down; there is no way back"
        ));
    }
    effects.extend(
        those(|it| it.awaits_roll)
            .map(|pods| format!("roll: the operator replaces {pods}; {of_primary}")),
    );
    effects.extend(
        those(|it| it.awaits_restart && !it.awaits_roll).map(|pods| {
            format!("restart: PostgreSQL restarts in {pods}, and its connections are dropped")
        }),
    );
    if cluster.members.is_empty() && cluster.instances > 0 {
        effects.push(
            "unknown: no Pod of the cluster is seen, so a roll or a restart may be waiting"
                .to_owned(),
        );
    } else if effects.is_empty() {
        effects.push("online: no Pod waits to be replaced or restarted".to_owned());
    }
    let rest = "The operator also compares the Pods' template with its settings, and rolls if \
                they differ.";
    effects.push(rest.to_owned());
    effects
}
