//! The one PostgreSQL behind every cluster. The operator makes a pooler only after it has logged in
//! and has installed a function in each database.

use tempfile::TempDir;

use crate::support::process::{Process, await_success, isolated, run, tool, write_private};

/// The operator's users in the cases, and a list of databases that is empty, so that cases which
/// run side by side install nothing.
const SET_UP: &str = "create role big_boss superuser login;
    create view public.pg_database as select * from pg_catalog.pg_database where false;
    alter database postgres set search_path = public, pg_catalog";

pub struct Database {
    _server: [Process; 1],
    _home: TempDir,
}

pub fn start() -> Database {
    let home = TempDir::new().unwrap();
    let command = |program: &str, arguments: &str| {
        let mut command = isolated(tool(program), home.path());
        command.current_dir(&home).args(arguments.split(' '));
        command
    };
    run(
        &mut command("initdb", "-U postgres -A trust --no-sync data"),
        "",
    )
    .ok();
    let identity = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    write_private(home.path().join("data/server.crt"), &identity.cert.pem());
    write_private(
        home.path().join("data/server.key"),
        &identity.signing_key.serialize_pem(),
    );
    let mut postgres = command("postgres", "-D data -l -h 127.0.0.1 -k .");
    let mut server = [Process::start(&mut postgres, home.path().join("log"))];
    await_success(&mut server, || {
        let mut psql = command("psql", "-X -h 127.0.0.1 -U postgres -c");
        let outcome = run(psql.arg(SET_UP), "");
        outcome.code.filter(|code| *code == 0).ok_or(outcome.stderr)
    });
    Database {
        _server: server,
        _home: home,
    }
}
