//! PostgreSQL without Patroni, as the primary behind a pretend Pod. It has TLS and a replication
//! user, as Spilo's has.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rcgen::KeyPair;
use rustix::process::Signal;
use tempfile::TempDir;

use super::becomes;
use super::https::certificate_for;
use super::pod::{free_address, make_private_directory, unprivileged_id};
use super::process::{Process, isolated, run, tool, write_private};

pub const STANDBY_PASSWORD: &str = "standby-password";

pub struct Postgres {
    pub address: String,
    process: Process,
    home: TempDir,
    _reservation: TcpListener,
}

fn program(name: &str, home: &Path) -> Command {
    let mut command = isolated(tool(name), home);
    if let Some(id) = unprivileged_id() {
        command.uid(id).gid(id);
    }
    command.current_dir(home).env("PGDATA", home.join("data"));
    command
}

fn write_certificate(home: &Path, days: i64) {
    let expiry = jiff::Timestamp::now().as_second() + days * 86_400;
    let (_, certificate, key) = certificate_for("db", expiry, KeyPair::generate().unwrap());
    for (file, pem) in [("server.crt", certificate), ("server.key", key)] {
        let path = home.join("data").join(file);
        write_private(&path, &pem);
        chown(path, unprivileged_id(), None).unwrap();
    }
}

impl Postgres {
    /// `settings` are lines of `postgresql.conf`.
    pub fn start(settings: &str) -> Self {
        let (home, (address, reservation)) = (tempfile::tempdir().unwrap(), free_address());
        let path = home.path();
        make_private_directory(path);
        let options = "-U postgres -E UTF8 --locale C --no-sync --auth-host scram-sha-256";
        run(program("initdb", path).args(options.split(' ')), "").ok();
        write_certificate(path, 365);
        let own = format!(
            "listen_addresses = '{address}'\nunix_socket_directories = '{}'\nssl = on\n\
             fsync = off\nshared_buffers = 16MB\n",
            path.display()
        );
        std::fs::write(path.join("data/postgresql.conf"), own + settings).unwrap();
        let process = Process::start(&mut program("postgres", path), path.join("log"));
        let server = Self {
            address,
            process,
            home,
            _reservation: reservation,
        };
        becomes(|| server.psql("postgres", "select").code, Some(0));
        server.sql(&format!(
            "create role standby login replication password '{STANDBY_PASSWORD}'"
        ));
        server.admit("hostssl all all all scram-sha-256");
        server
    }

    fn psql(&self, database: &str, script: &str) -> super::process::Outcome {
        let mut psql = program("psql", self.home.path());
        psql.args([
            "-XAtq",
            "-v",
            "ON_ERROR_STOP=1",
            "-U",
            "postgres",
            "-d",
            database,
            "-h",
        ]);
        run(psql.arg(self.home.path()), script)
    }

    /// As the superuser. Each statement has its own transaction, and `\c` changes the database.
    #[track_caller]
    pub fn sql(&self, script: &str) -> String {
        self.psql("postgres", script).ok().trim().to_owned()
    }

    #[track_caller]
    pub fn set(&self, assignment: &str) {
        self.sql(&format!(
            "alter system set {assignment}; select pg_reload_conf()"
        ));
    }

    /// Makes `line` the only one for the network in `pg_hba.conf`.
    pub fn admit(&self, line: &str) {
        let path = self.home.path().join("data/pg_hba.conf");
        std::fs::write(path, format!("local all all trust\n{line}\n")).unwrap();
        self.sql("select pg_reload_conf()");
    }

    pub fn serve_certificate_that_ends_in(&self, days: i64) {
        write_certificate(self.home.path(), days);
        self.sql("select pg_reload_conf()");
    }

    pub fn restart_in_recovery(&mut self) {
        self.process.signal(Signal::INT);
        becomes(|| self.process.exit_code(), Some(Some(0)));
        let path = self.home.path();
        std::fs::write(path.join("data/standby.signal"), "").unwrap();
        self.process = Process::start(&mut program("postgres", path), path.join("log"));
    }

    pub fn signal(&mut self, signal: Signal) {
        self.process.signal(signal);
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    pub fn log(&self) -> String {
        self.process.log()
    }

    /// Stands in for bg_mon, which is in no package. It reports a disk of 1,000 kB, of which so
    /// many are free as the answer holds.
    pub fn start_monitor(&self) -> Arc<AtomicU64> {
        let listener = TcpListener::bind((&*self.address, 8080)).unwrap();
        let free = Arc::new(AtomicU64::new(500));
        let reported = Arc::downgrade(&free);
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let Some(free) = reported.upgrade() else {
                    return;
                };
                let space =
                    serde_json::json!({"total": 1000, "left": free.load(Ordering::Relaxed)});
                let report =
                    serde_json::json!({"disk_stats": {"data": {"device": {"space": space}}}});
                let _ = stream.read(&mut [0; 1024]);
                let _ = stream.write_all(format!("HTTP/1.0 200 OK\r\n\r\n{report}").as_bytes());
            }
        });
        free
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        if self.process.exit_code().is_none() {
            self.process.signal(Signal::CONT);
            self.process.signal(Signal::QUIT);
            becomes(|| self.process.exit_code().is_some(), true);
        }
    }
}
