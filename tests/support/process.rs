//! Child processes, ports and the installed tools.

use std::fmt::Debug;
use std::fs::{self, File};
use std::io::Write;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

use rustix::process::{Pid, Signal, kill_process};

/// Only what scripts/install-tools has installed: never the user's own kubectl or its
/// configuration.
pub fn tool(name: &str) -> PathBuf {
    tools(name)
        .into_iter()
        .next()
        .unwrap_or_else(|| panic!("{name} is not installed; run scripts/test"))
}

pub fn tools(name: &str) -> Vec<PathBuf> {
    let folders = std::env::var_os("PGWARDEN_TOOLS").unwrap_or_default();
    std::env::split_paths(&folders)
        .map(|folder| folder.join(name))
        .filter(|path| path.is_absolute() && path.exists())
        .collect()
}

/// A PATH for a program that starts other installed programs.
pub fn path_with_tools() -> String {
    std::env::var("PGWARDEN_TOOLS").unwrap() + ":/usr/bin:/bin"
}

/// A command that inherits no kubeconfig, proxy or `PGWARDEN_` setting.
pub fn isolated(program: impl AsRef<Path>, home: &Path) -> Command {
    let mut command = Command::new(program.as_ref());
    command
        .env_clear()
        .env("HOME", home)
        .env("PATH", "/usr/bin:/bin")
        .env("KUBECONFIG", home.join("no-kubeconfig"));
    command
}

pub fn pgwarden(home: &Path) -> Command {
    // The demo is an example, for which cargo sets no such variable; it lies one folder below the
    // binary.
    let beside_examples = || {
        std::env::current_exe()
            .unwrap()
            .parent()
            .unwrap()
            .with_file_name("pgwarden")
    };
    isolated(
        option_env!("CARGO_BIN_EXE_pgwarden").map_or_else(beside_examples, PathBuf::from),
        home,
    )
}

/// The release that stored the newest recorded format, as `scripts/build-previous` has built it.
pub fn previous_release(home: &Path) -> Command {
    isolated(tool("pgwarden-previous"), home)
}

pub fn write_private(path: impl AsRef<Path>, content: &str) {
    fs::write(&path, content).unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
}

/// Starts a part of Kubernetes in `home`.
pub fn launch(program: &str, flags: &str, home: &Path) -> Process {
    let mut command = isolated(tool(program), home);
    // Less collecting makes the start a good deal quicker.
    command
        .current_dir(home)
        .env("PATH", path_with_tools())
        .env("TMPDIR", home)
        .env("GOGC", "400")
        .args(flags.split_whitespace());
    Process::start(&mut command, home.join(format!("{program}.log"))).quiet()
}

/// Tries until `attempt` succeeds, but not after one of the `processes` has ended.
#[track_caller]
pub fn await_success<T, E: Debug>(
    processes: &mut [Process],
    mut attempt: impl FnMut() -> Result<T, E>,
) {
    let look = || {
        let all_run = processes.iter_mut().all(|it| it.exit_code().is_none());
        assert!(all_run, "a program that is needed has ended");
        attempt().err()
    };
    super::eventually(look, Option::is_none);
}

/// Below the kernel's own range, so that no outgoing connection takes it while its server restarts.
pub fn free_port() -> u16 {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    let candidates = std::iter::repeat_with(|| {
        20_000 + ((std::process::id() * 397 + NEXT.fetch_add(1, Ordering::Relaxed)) % 10_000) as u16
    });
    candidates
        .take(10_000)
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .expect("no free port")
}

#[derive(Debug)]
pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn failed(self) -> String {
        assert_ne!(
            self.code,
            Some(0),
            "it succeeded: {}{}",
            self.stdout,
            self.stderr
        );
        self.stderr
    }
}

pub fn run(command: &mut Command, input: impl AsRef<[u8]>) -> Outcome {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref().to_vec());
    std::thread::spawn(move || stdin.write_all(&input));
    let output = child.wait_with_output().unwrap();
    Outcome {
        code: output.status.code(),
        stdout: String::from_utf8_lossy(&output.stdout).into(),
        stderr: String::from_utf8_lossy(&output.stderr).into(),
    }
}

/// The most memory that a running process has had at once, in MB.
pub fn peak_memory(pid: u32) -> usize {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let (_, rest) = status.split_once("VmHWM:").unwrap();
    rest.split_whitespace()
        .next()
        .unwrap()
        .parse::<usize>()
        .unwrap()
        / 1000
}

pub fn signal(pid: u32, signal: Signal) {
    let _ = kill_process(Pid::from_raw(pid as i32).unwrap(), signal);
}

/// Killed when dropped. If a test is failing by then, the end of its log is shown.
pub struct Process {
    child: Child,
    log: PathBuf,
    is_quiet: bool,
}

impl Process {
    pub fn start(command: &mut Command, log: PathBuf) -> Self {
        let file = File::options()
            .create(true)
            .append(true)
            .open(&log)
            .unwrap();
        let child = command
            .stdin(Stdio::null())
            .stdout(file.try_clone().unwrap())
            .stderr(file)
            .spawn();
        Self {
            child: child.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}")),
            log,
            is_quiet: false,
        }
    }

    /// Its log is shown only if it has ended by itself.
    pub fn quiet(mut self) -> Self {
        self.is_quiet = true;
        self
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// The most memory that it has had at once, in MB.
    pub fn peak_memory(&self) -> usize {
        peak_memory(self.id())
    }

    pub fn signal(&mut self, which: Signal) {
        if self.exit_code().is_none() {
            signal(self.child.id(), which);
        }
    }

    /// `Some` once it has ended; inside, `None` if a signal ended it.
    pub fn exit_code(&mut self) -> Option<Option<i32>> {
        self.child.try_wait().unwrap().map(|status| status.code())
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if std::thread::panicking() && (!self.is_quiet || self.exit_code().is_some()) {
            let log = self.log();
            let lines: Vec<&str> = log.lines().collect();
            eprintln!(
                "--- {}\n{}",
                self.log.display(),
                lines[lines.len().saturating_sub(25)..].join("\n")
            );
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
