//! Ready means that the configuration is in force, and that a login works.

use super::*;
use crate::support::process::{isolated, run, tool};

#[test]
fn a_configuration_that_is_not_in_force_reads_stalled_until_it_is_taken_back() {
    let (lab, primary, _) = start_cluster("");
    let started = || {
        lab.sql(&primary, "select pg_postmaster_start_time()")
            .unwrap()
    };
    let before = started();
    let parameter = |setting: &str| format!("postgresql: {{parameters: {{{setting}}}}}");
    let allowed = "metadata: {annotations: {pgwarden.dev/allow: parameter-line-break}}";
    lab.api.patch(&v1("db"), allowed);
    for (mistake, undone, reason, cause) in [
        (
            parameter("session_preload_libraries: auto_explian"),
            parameter("session_preload_libraries: null"),
            "LoginFailed",
            "auto_explian",
        ),
        (
            "patroni: {pg_hba: ['hostssl all @admins all scram-sha-256']}".to_owned(),
            "patroni: {pg_hba: null}".to_owned(),
            "ConfigurationNotInForce",
            "/admins",
        ),
        (
            parameter(r#"log_line_prefix: "%m\n""#),
            parameter("log_line_prefix: null"),
            "ConfigurationNotInForce",
            "has a line break",
        ),
        (
            // The second setting would have the members restarted.
            parameter("lc_monetary: xx_YY, max_files_per_process: '999'"),
            parameter("lc_monetary: null, max_files_per_process: null"),
            "ConfigurationNotInForce",
            "lc_monetary",
        ),
    ] {
        lab.api.patch(&v1("db"), &format!("spec: {{{mistake}}}"));
        let stalled = lab.await_state("db", "Stalled", &format!("True {reason}"));
        assert_eq!(state(&stalled, "Ready"), format!("False {reason}"));
        assert_contains(&text(&condition(&stalled, "Stalled")["message"]), cause);
        // While no login works, the next round shows whether there was a restart.
        if reason != "LoginFailed" {
            assert_eq!(started(), before);
        }
        change_spec(&lab, &undone);
    }
    // Taking back a setting that waits for a restart may cause one.
    let before = started();
    // None of these keeps a file from being loaded.
    change_spec(
        &lab,
        "patroni: {pg_hba: [hostgssenc all all all reject, hostssl all all all scram-sha-256]}, \
         postgresql: {parameters: {default_text_search_config: of_another_database, app.a: b}}",
    );
    assert_eq!(started(), before);
}

#[test]
fn an_initdb_option_leaves_the_defaults_in_place_and_patronictl_finds_its_configuration() {
    let (lab, primary, _) =
        start_cluster("patroni: {initdb: {encoding: null, locale: null, wal-segsize: '8'}}");
    let query = "select current_setting('wal_segment_size'), current_setting('server_encoding'), \
        datcollate from pg_database where datname = 'postgres'";
    assert_eq!(lab.sql(&primary, query).unwrap(), "8MB|UTF8|C.UTF-8");

    let pod = lab.api.get(&format!("{CORE}/pods/{primary}"));
    let mut command = lab.node().command_in(&lab.api, &pod, tool("patronictl"));
    let members = run(command.arg("list"), "").ok();
    assert!(
        members.contains("Leader") && members.contains("streaming"),
        "{members}"
    );
}

#[test]
fn a_user_that_the_image_does_not_know_gets_a_passwd_entry_before_patroni_starts() {
    let lab = Lab::start(None, "");
    lab.api
        .create(CLUSTERS, &managed_manifest("spiloRunAsUser: 4242"));
    let pod =
        eventually(|| lab.api.get(STATEFUL_SET), Value::is_object)["spec"]["template"]["spec"]
            .take();
    assert_eq!(pod["securityContext"]["supplementalGroups"], json!([0]));

    // The start script runs as that user, in a mount namespace with a passwd file of its own.
    let passwd = lab.path().join("passwd");
    std::fs::write(&passwd, "postgres:x:101:103::/home/postgres:/bin/bash\n").unwrap();
    let script = text(&pod["containers"][0]["command"][2]).replace("$$", "$");
    // The loop before Patroni's start would keep the pipes open for ever.
    let (start, _) = script.split_once("while sleep").unwrap();
    let script = format!(
        "mount --bind {} /etc/passwd || exit\n{start}id -un",
        passwd.display()
    );
    let mut command = isolated("unshare", lab.path());
    command.args([
        "--map-user=4242",
        "--map-group=103",
        "--keep-caps",
        "--mount",
        "sh",
        "-c",
        &script,
    ]);
    assert_eq!(run(&mut command, "").ok(), "pgwarden\n");
}
