//! A managed cluster in real containers, used through its Service as an application would.

use serde_json::{Value, json};

use crate::images;
use crate::isolation::on_a_node;
use crate::node::Node;
use crate::support::lab::{CORE, v1};
use crate::support::*;

/// Runs `query` with the binding's URI. The node has no DNS, so the Service's address is looked up.
fn sql(node: &Node, query: &str) -> Result<String, String> {
    let host = node.secret_value("notes-app", "host");
    let service = host.split('.').next().unwrap();
    let service = node.api.get(&format!("{CORE}/services/{service}"));
    let uri = node.secret_value("notes-app", "uri");
    node.psql(&uri, &text(&service["spec"]["clusterIP"]), query)
}

/// Waits until the cluster is Ready with a primary other than `former`, and gives that.
fn await_primary_other_than(node: &Node, former: &str) -> String {
    let look = || {
        let cluster = node.api.get(&v1("notes-db"));
        (
            state(&cluster, "Ready"),
            text(&cluster["status"]["primary"]),
        )
    };
    let has_moved = |(ready, primary): &(String, String)| {
        ready == "True Running" && !primary.is_empty() && primary != former
    };
    eventually(look, has_moved).1
}

/// Writes a note through the Service, and sees that `primary` has it, with all the earlier ones.
fn write_note(node: &Node, primary: &str, notes: &str) {
    let note = notes.rsplit(',').next().unwrap();
    let query = format!(
        "insert into notes values ({note}) on conflict do nothing;
         select host(inet_server_addr()), string_agg(id::text, ',' order by id) from notes"
    );
    let expected = format!("{}|{notes}", node.pod_address(primary));
    becomes(|| sql(node, &query), Ok(expected));
}

fn evict(node: &Node, pod: &str) -> Result<(), u16> {
    let eviction =
        json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}});
    let path = format!("{CORE}/pods/{pod}/eviction");
    let outcome = node.api.call("POST", &path, &eviction);
    outcome.map(drop).map_err(|failure| failure.code)
}

#[test]
fn a_managed_cluster_keeps_its_data_through_a_switchover_and_an_eviction() {
    on_a_node(|node| {
        node.import(&images::other_archive("postgres"));
        node.install_chart("");
        node.restrict("default");
        let example =
            std::fs::read_to_string(in_repository("manifests/examples/good/managed.yaml"));
        let [cluster, binding] = &example.unwrap().split("---").map(yaml).collect::<Vec<_>>()[..]
        else {
            panic!("the example is not a cluster and a binding");
        };
        let change = format!(
            "spec: {{dockerImage: '{}', patroni: {{loop_wait: 2, switchover: {{enabled: true}}}}}}",
            images::POSTGRES
        );
        node.kubectl_with("apply", &merged(cluster.clone(), &change))
            .ok();
        node.kubectl_with("apply", binding).ok();
        let first = await_primary_other_than(node, "");
        node.await_binding("notes-app", "True Bound");
        let create = "create table if not exists notes (id integer primary key)";
        becomes(|| sql(node, create), Ok(String::new()));
        write_note(node, &first, "1");

        node.pgwarden("switchover notes-db").ok();
        let second = await_primary_other_than(node, &first);
        write_note(node, &second, "1,2");

        // The budget lets the primary go only once the other Pod is ready again.
        let is_streaming = |members: &Value| members.to_string().contains("streaming");
        eventually(|| node.summary("notes-db")["members"].take(), is_streaming);
        becomes(|| evict(node, &second), Ok(()));
        assert_eq!(evict(node, &first), Err(429));
        assert_eq!(await_primary_other_than(node, &second), first);
        write_note(node, &first, "1,2,3");
        node.kubectl("exec notes-db-0 -- patronictl list").ok();

        // Without pgwarden nobody would run the cluster, or let it be deleted.
        assert_contains(&node.uninstall_chart().failed(), "default/notes-db");
        node.kubectl("delete postgresql notes-db --timeout 2m").ok();
        node.uninstall_chart().ok();
        let claims = node.api.list(&format!("{CORE}/persistentvolumeclaims"));
        assert_eq!(claims.len(), 2);
    });
}
