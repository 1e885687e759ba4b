//! A secret in a stored manifest stays out of all that pgwarden says about it.

use crate::support::lab::*;
use crate::support::operator::Release;
use crate::support::*;

const SECRET: &str = "kt7wqzx9";

#[test]
fn a_login_in_a_name_reaches_no_answer_status_event_or_log() {
    let lab = Lab::before_install(Some(Release::Two), "");
    let spec = format!("clone: {{cluster: 'postgres://app:{SECRET}@db/shop'}}");
    lab.bare_cluster(Release::Two, "db", &spec);
    lab.install();

    let stored = eventually(
        || lab.stored("db"),
        |cluster| message(cluster, "ManifestValid").contains("spec.clone.cluster"),
    );
    let answer = lab.kubectl_with("apply --dry-run=server", &manifest("new", &spec));
    assert_contains(&answer.stderr, "spec.clone.cluster");
    for told in [
        stored["status"].to_string(),
        answer.stderr,
        lab.kubectl("get events -o json").ok(),
        lab.pgwarden("status db").stdout,
        lab.server.log(),
    ] {
        assert!(!told.contains(SECRET), "{told}");
    }
}
