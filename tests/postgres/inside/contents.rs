//! Whether what a manifest declares is in effect, and what the database has beyond it.

use serde_json::json;

use super::*;
use crate::support::postgres::Postgres;

const SHOP: &str = "
    users: {app: [createdb], other: []}, databases: {orders: app},
    preparedDatabases: {stock: {schemas: {parts: {defaultRoles: false}},
      extensions: {citext: public}}},
    patroni: {slots: {kept: {type: physical}}}";
const LOOKUP: &str = "create schema pooler; grant usage on schema pooler to pooler;
    create function pooler.user_lookup(text) returns text language sql as 'select $1';";
const ROLES: &str = "create role app login createdb; create role other login;
    create role stock_owner; create role stock_reader; create role stock_writer;";

/// Each as a user may write it. PostgreSQL shows most of them in another way.
const PARAMETERS: [(&str, &str); 22] = [
    ("work_mem", "8MB"),
    ("effective_cache_size", "1.5GB"),
    ("checkpoint_timeout", "0.25h"),
    ("log_min_duration_statement", "2s"),
    ("random_page_cost", "1.123456789"),
    ("vacuum_cost_delay", "500us"),
    ("log_file_mode", "0640"),
    ("wal_buffers", "-1"),
    ("tcp_keepalives_idle", "0"),
    ("wal_level", "hot_standby"),
    ("wal_compression", "true"),
    ("synchronous_commit", "yes"),
    ("log_min_messages", "WARNING"),
    ("Enable_SeqScan", "0"),
    ("DateStyle", "dmy, sql"),
    ("timezone", "europe/berlin"),
    ("default_text_search_config", "english"),
    ("search_path", "public,  other"),
    ("statement_timeout", "1h"),
    ("jit", "on"),
    ("client_encoding", "LATIN1"),
    ("archive_command", "cp %p /nowhere"),
];

#[test]
fn whatever_is_declared_and_missing_holds_ready_back_until_it_is_there() {
    let settings = PARAMETERS.map(|(name, value)| format!("{name} = '{value}'\n"));
    let (lab, postgres) = (start_lab(), Postgres::start(&settings.concat()));
    let parameters = json!(std::collections::BTreeMap::from(PARAMETERS));
    let spec = format!("{SHOP}, postgresql: {{version: '18', parameters: {parameters}}}");
    add_cluster(&lab, "db", &postgres.address, &spec);
    // The operator's word is not taken for it, not even for a moment.
    let look = || state(&lab.stored("db"), "Ready");
    let first = eventually(look, |it| {
        it.starts_with("True") || it == "False NotInEffect"
    });
    assert_eq!(first, "False NotInEffect");
    assert_eq!(state(&lab.stored("db"), "Available"), "True Running");

    postgres.sql(&format!(
        "{ROLES} create database orders owner app; create database stock;
         select pg_create_physical_replication_slot('kept');
         \\c stock
         create schema parts; create extension citext;"
    ));
    let ready = lab.await_ready("db");
    assert!(!message(&ready, "Ready").contains("cannot read"));
    assert_eq!(state(&ready, "Drifted"), "False NoDrift");

    let reload = "select pg_reload_conf()";
    for (harm, words, cure) in [
        (
            "drop role other",
            "the role \"other\" does not exist",
            "create role other login",
        ),
        (
            "alter role app nocreatedb",
            "\"app\" lacks CREATEDB",
            "alter role app createdb",
        ),
        (
            "alter role app nologin",
            "\"app\" lacks LOGIN",
            "alter role app login",
        ),
        (
            "alter database orders owner to other",
            "is not owned by \"app\"",
            "alter database orders owner to app",
        ),
        (
            "drop database orders",
            "the database \"orders\" does not exist",
            "create database orders owner app",
        ),
        (
            "\\c stock\ndrop schema parts",
            "schema \"parts\" does not exist in the database \"stock\"",
            "\\c stock\ncreate schema parts",
        ),
        (
            "\\c stock\nalter extension citext set schema parts",
            "not in the schema \"public\"",
            "\\c stock\nalter extension citext set schema public",
        ),
        (
            "\\c stock\ndrop extension citext",
            "extension \"citext\" does not exist",
            "\\c stock\ncreate extension citext",
        ),
        (
            "select pg_drop_replication_slot('kept')",
            "slot \"kept\" does not exist",
            "select pg_create_physical_replication_slot('kept')",
        ),
    ] {
        postgres.sql(harm);
        await_words(&lab, "db", "Ready", "False NotInEffect", words);
        postgres.sql(cure);
        lab.await_ready("db");
    }
    for (name, other) in [
        ("work_mem", "16MB"),
        ("random_page_cost", "1.13"),
        ("wal_compression", "off"),
        ("datestyle", "iso, dmy"),
        ("timezone", "UTC"),
        ("statement_timeout", "2h"),
    ] {
        postgres.set(&format!("{name} = '{other}'"));
        let object = await_words(
            &lab,
            "db",
            "Ready",
            "False NotInEffect",
            &format!("of {name} is"),
        );
        assert!(!message(&object, "Ready").contains(other));
        postgres.sql(&format!("alter system reset {name}; {reload}"));
        lab.await_ready("db");
    }
    // What a role or a database sets is no fault, and neither is a database that keeps us out.
    postgres.sql(
        "alter role standby set work_mem = '1MB'; alter database postgres set search_path = a;
         revoke connect on database stock from public",
    );
    await_words(
        &lab,
        "db",
        "Ready",
        "True Running",
        "cannot read the database \"stock\"",
    );
    assert!(lab.count_events("db", "Warning NotInEffect") > 0);
    assert!(!postgres.log().contains("ERROR"), "{}", postgres.log());
    assert!(!lab.server.log().contains(STANDBY_PASSWORD));
}

#[test]
fn a_flag_or_a_parameter_that_has_left_the_manifest_and_stays_is_drift() {
    let (mut lab, postgres) = (start_lab(), Postgres::start("log_statement = ddl\n"));
    postgres.sql("create role app login superuser");
    let spec = "users: {app: [superuser]}, postgresql: {parameters: {log_statement: ddl}}";
    let mut operator = add_cluster(&lab, "db", &postgres.address, spec);
    lab.await_state("db", "Drifted", "False NoDrift");

    lab.api.patch(
        &v1("db"),
        "spec: {users: {app: []}, postgresql: {parameters: null}}",
    );
    operator.notice().write("Updating").write("Running");
    let drifted = lab.await_state("db", "Drifted", "True MoreThanDeclared");
    assert_contains(
        &message(&drifted, "Drifted"),
        "ALTER ROLE \"app\" NOSUPERUSER",
    );
    assert_contains(&message(&drifted, "Drifted"), "--pg log_statement=null");
    assert_eq!(state(&drifted, "Ready"), "True Running");
    becomes(|| lab.count_events("db", "Warning MoreThanDeclared"), 1);
    becomes(|| lab.server.gauge("drifted", "db"), Some(1));
    assert_contains(
        &lab.pgwarden("status --unhealthy").ok(),
        "Running, MoreThanDeclared",
    );
    lab.assert_settles();

    postgres.sql("alter role app nosuperuser");
    postgres.set("log_statement = none");
    lab.await_state("db", "Drifted", "False NoDrift");
}

#[test]
fn a_pooler_that_cannot_look_a_password_up_takes_ready_from_its_binding() {
    let (lab, postgres) = (start_lab(), Postgres::start(""));
    postgres.sql(&format!(
        "create role app login; create role pooler login; {LOOKUP}"
    ));
    lab.add_credentials("db", "app", "first");
    lab.put_pooler("db", "db-pooler", 2);
    add_cluster(
        &lab,
        "db",
        &postgres.address,
        "users: {app: []}, enableConnectionPooler: true",
    );
    for (name, target) in [("primary", "Primary"), ("pooler", "Pooler")] {
        let spec = json!({"cluster": "db", "user": "app", "database": "a", "target": target});
        lab.bind_as(name, spec);
        lab.await_binding(name, "True Bound");
    }
    for (harm, words, cure) in [
        (
            "drop schema pooler cascade",
            "no function pooler.user_lookup",
            LOOKUP,
        ),
        (
            "revoke usage on schema pooler from pooler",
            "that \"pooler\" may call",
            "grant usage on schema pooler to pooler",
        ),
        (
            "alter role pooler nologin",
            "cannot log in",
            "alter role pooler login",
        ),
    ] {
        postgres.sql(harm);
        await_words(&lab, "db", "Ready", "False PoolerNotReady", words);
        lab.await_binding("pooler", "False PoolerNotReady");
        lab.await_binding("primary", "True Bound");
        postgres.sql(cure);
        lab.await_binding("pooler", "True Bound");
    }
}

#[test]
fn a_change_that_the_operator_has_made_without_a_word_is_confirmed_by_what_runs() {
    let (lab, postgres) = (start_lab(), Postgres::start(""));
    // Only a superuser can read this one.
    let hidden = "postgresql: {parameters: {session_preload_libraries: ''}}";
    add_cluster(&lab, "db", &postgres.address, hidden);
    await_words(
        &lab,
        "db",
        "Ready",
        "True Running",
        "cannot read session_preload_libraries",
    );
    let observed = || lab.stored("db")["status"]["observedGeneration"].take();

    lab.api.patch(
        &v1("db"),
        "spec: {users: {app: []}, podAnnotations: {a: b}}",
    );
    postgres.sql("create role app login");
    stays(7, observed, 1);
    let template = "spec: {template: {metadata: {annotations: {a: b}}}}";
    lab.api.patch(&format!("{STATEFUL_SETS}/db"), template);
    lab.await_state("db", "Ready", "True InferredFromWorkload");

    lab.api.patch(&v1("db"), "spec: {databases: {orders: app}}");
    stays(7, observed, 2);
    postgres.sql("create database orders owner app");
    lab.await_state("db", "Ready", "True InferredFromWorkload");
    assert_eq!(lab.count_events("db", "Warning WaitingForOperator"), 0);
}
