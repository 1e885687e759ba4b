//! Available, and the Events of an outage and a failover, while the operator is at work.

use crate::support::lab::*;
use crate::support::operator::*;
use crate::support::*;

fn set_leader(lab: &Lab, leader: &str) {
    let change = format!("metadata: {{annotations: {{leader: {leader}}}}}");
    lab.api
        .patch(&format!("{CORE}/configmaps/db-leader"), &change);
}

#[test]
fn an_outage_during_an_update_is_two_writes_and_costs_the_operator_nothing() {
    let lab = Lab::start(Some(Release::Two), "");
    let mut operator = lab.pretend_cluster(Release::Two, "db", "");
    lab.api.patch(&v1("db"), "spec: {dockerImage: new}");
    operator.notice().write("Updating");
    let status_writes = || {
        let writes = lab.server_writes();
        writes
            .iter()
            .filter(|write| write.contains("/status"))
            .count()
    };
    let before = status_writes();

    set_leader(&lab, "null");
    stays(5, status_writes, before);
    let down = lab.await_state("db", "Available", "False NoLeader");
    assert_eq!(state(&down, "Ready"), "False Updating");
    becomes(|| lab.server.gauge("available", "db"), Some(0));
    set_leader(&lab, "db-0");
    lab.await_state("db", "Available", "True Running");
    becomes(status_writes, before + 2);

    // It writes with the resourceVersion from before both.
    operator.write("Running");
    lab.await_ready("db");
    assert_eq!(lab.count_events("db", "Warning Unavailable"), 1);
    assert_eq!(lab.count_events("db", "Normal Available"), 1);
}

#[test]
fn a_failover_during_an_update_is_one_warning_at_once() {
    let mut lab = Lab::start(Some(Release::Two), "");
    let mut operator = lab.pretend_cluster(Release::Two, "db", "");
    operator.notice().write("Updating");
    let updating = lab.stored("db");
    set_leader(&lab, "db-1");
    becomes(|| lab.events("db"), ["Warning PrimaryChanged"]);
    assert_eq!(lab.stored("db"), updating);

    operator.write("Running");
    assert_eq!(lab.await_ready("db")["status"]["primary"], "db-1");
    lab.assert_settles();
    let mut events = lab.events("db");
    events.retain(|event| event.ends_with("PrimaryChanged"));
    assert_eq!(events, ["Warning PrimaryChanged"]);
}

#[test]
fn hundreds_of_hanging_patronis_do_not_keep_another_from_being_asked() {
    // There are more than there can be passes at once.
    const HANGING: usize = 300;
    let lab = Lab::start(None, "--no-bindings --no-managed-mode");
    let (hanging, _reservation) = pod::free_address();
    let listener = std::net::TcpListener::bind((&*hanging, 8008)).unwrap();
    std::thread::spawn(move || listener.incoming().collect::<Vec<_>>());
    for name in (0..HANGING).map(|index| format!("hanging{index}")) {
        lab.add_pretend_members(&name, &[&hanging]);
        lab.api
            .create(CLUSTERS, &manifest(&name, "numberOfInstances: 1"));
        lab.overwrite_status(&name, yaml("PostgresClusterStatus: Running"));
    }
    let last = lab.await_ready(&format!("hanging{}", HANGING - 1));
    assert_contains(&message(&last, "Ready"), "the version was not checked");

    let (answering, _reservation) = pod::free_address();
    let listener = std::net::TcpListener::bind((&*answering, 8008)).unwrap();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let _ = std::io::Read::read(&mut stream, &mut [0; 1024]);
            let answer = b"HTTP/1.0 200 OK\r\n\r\n{\"server_version\": 160004}";
            let _ = std::io::Write::write_all(&mut stream, answer);
        }
    });
    lab.add_pretend_members("db", &[&answering, &answering]);
    lab.bare_cluster(Release::One, "db", "");
    let object = lab.await_state("db", "Ready", "False VersionMismatch");
    assert_eq!(object["status"]["postgresVersion"], 16);
    becomes(|| lab.events("db"), ["Warning VersionMismatch"]);
}
