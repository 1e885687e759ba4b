//! A running `pgwarden serve`.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::https::Client;
use super::process::{Process, free_port, pgwarden, previous_release};
use super::{becomes, eventually};

pub struct Server {
    pub port: u16,
    pub http_port: u16,
    pub flags: String,
    /// Whether the next start is one of the previous release.
    pub is_previous_release: bool,
    home: PathBuf,
    kubeconfig: Option<PathBuf>,
    process: Option<Process>,
}

impl Server {
    /// Not yet started. Its certificates go to `certs` in `home`, unless `flags` say otherwise.
    pub fn new(home: &Path, kubeconfig: Option<&Path>, flags: &str) -> Self {
        let source = if flags.contains("--cert-secret") {
            ""
        } else {
            "--cert-dir certs"
        };
        Self {
            port: free_port(),
            http_port: free_port(),
            flags: format!("{source} {flags}"),
            is_previous_release: false,
            home: home.into(),
            kubeconfig: kubeconfig.map(Into::into),
            process: None,
        }
    }

    pub fn spawn(&mut self) {
        let mut command = match self.is_previous_release {
            true => previous_release(&self.home),
            false => pgwarden(&self.home),
        };
        let listen = format!(
            "serve --listen 127.0.0.1:{} --metrics-listen 127.0.0.1:{}",
            self.port, self.http_port
        );
        command
            .current_dir(&self.home)
            .args(listen.split(' '))
            .args(self.flags.split_whitespace());
        command
            .envs(self.kubeconfig.iter().map(|path| ("KUBECONFIG", path)))
            .env("PGWARDEN_LEASE_DURATION", "4s");
        self.process = Some(Process::start(
            &mut command,
            self.home.join(format!("pgwarden-{}.log", self.port)),
        ));
    }

    pub fn start(&mut self) {
        self.spawn();
        self.await_ready();
    }

    pub fn restart_as(&mut self, is_previous_release: bool) {
        self.kill();
        self.is_previous_release = is_previous_release;
        self.start();
    }

    pub fn await_ready(&mut self) {
        let look = || {
            assert_eq!(self.process().exit_code(), None, "pgwarden has ended");
            self.plain_get("/readyz").0
        };
        becomes(look, 200);
    }

    pub fn started(mut self) -> Self {
        self.start();
        self
    }

    /// As by `kill -9`.
    pub fn kill(&mut self) {
        self.process = None;
    }

    /// Sends SIGTERM, and returns the exit code.
    pub fn terminate(&mut self) -> Option<i32> {
        self.process().signal(rustix::process::Signal::TERM);
        eventually(|| self.process().exit_code(), Option::is_some).flatten()
    }

    pub fn process(&mut self) -> &mut Process {
        self.process.as_mut().expect("pgwarden is not running")
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.home.join(format!("pgwarden-{}.log", self.port))).unwrap()
    }

    pub fn ca_file(&self) -> PathBuf {
        self.home.join("certs/ca.crt")
    }

    pub fn install_command(&self) -> String {
        format!(
            "install --timeout 60s --url https://127.0.0.1:{} --ca-file {}",
            self.port,
            self.ca_file().display()
        )
    }

    pub fn client(&self) -> Client {
        let authority = std::fs::read_to_string(self.ca_file()).unwrap_or_default();
        Client {
            address: [127, 0, 0, 1].into(),
            port: self.port,
            host: "localhost".into(),
            authority,
            version: hyper::Version::HTTP_11,
            identity: None,
        }
    }

    /// The `response` in the answer to a review.
    #[track_caller]
    pub fn review(&self, path: &str, review: impl ToString) -> Value {
        let (code, body) = self
            .client()
            .send("POST", path, review.to_string())
            .unwrap();
        assert_eq!(code, 200, "{body}");
        serde_json::from_str::<Value>(&body).unwrap()["response"].take()
    }

    pub fn plain_get(&self, path: &str) -> (u16, String) {
        plain_http(("127.0.0.1", self.http_port), &format!("GET {path}"), "")
    }

    /// The gauge `pgwarden_cluster_GAUGE` of a cluster in the default namespace.
    pub fn gauge(&self, gauge: &str, cluster: &str) -> Option<u64> {
        let series =
            format!(r#"pgwarden_cluster_{gauge}{{namespace="default",name="{cluster}"}} "#);
        let metrics = self.plain_get("/metrics").1;
        metrics
            .lines()
            .find_map(|line| line.strip_prefix(&series)?.parse().ok())
    }

    pub fn is_leader(&self) -> bool {
        self.plain_get("/metrics").1.contains("\npgwarden_leader 1")
    }
}

/// The code, or 0 if there was no answer, and the body.
pub fn plain_http(
    address: impl std::net::ToSocketAddrs,
    request_line: &str,
    body: &str,
) -> (u16, String) {
    let mut answer = String::new();
    let _ = TcpStream::connect(address).and_then(|mut stream| {
        stream.set_read_timeout(Some(std::time::Duration::from_secs(30)))?;
        write!(
            stream,
            "{request_line} HTTP/1.0\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        )?;
        stream.read_to_string(&mut answer)
    });
    let code = answer.split(' ').nth(1).and_then(|code| code.parse().ok());
    (
        code.unwrap_or(0),
        answer
            .split_once("\r\n\r\n")
            .unwrap_or_default()
            .1
            .to_owned(),
    )
}
