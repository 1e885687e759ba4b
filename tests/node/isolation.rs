//! Runs a test again inside new namespaces, where a node can do the machine no harm.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use crate::images;
use crate::node::{ADDRESS, Node, SERVICES};
use crate::support::process::path_with_tools;
use crate::support::{assert_contains, eventually, in_repository};

/// Set for the test's second run.
const INSIDE: &str = "PGWARDEN_INSIDE_NODE";
/// Shows that the second run came to the test's end.
const PASSED: &str = "The test has passed on its node.";

/// Gives `test` a node of its own. This must be all that the calling test does.
pub fn on_a_node(test: impl FnOnce(&Node)) {
    if std::env::var_os(INSIDE).is_some() {
        assert_isolated();
        test(&Node::start());
        println!("{PASSED}");
    } else {
        images::make_others();
        let output = run_inside(std::thread::current().name().unwrap());
        assert_contains(&output, PASSED);
        print!("{output}");
    }
}

/// Opening a file for writing changes nothing, and shows whether it could be changed.
fn assert_isolated() {
    let ours = in_repository("Cargo.toml");
    for path in [
        "/proc/sys/vm/overcommit_memory",
        "/proc/sys/kernel/panic",
        "/sys/class/net/lo/mtu",
        ours.to_str().unwrap(),
    ] {
        let opened = fs::File::options().write(true).open(path);
        assert!(opened.is_err(), "the node could write to {path}");
    }
}

/// What the test of this name prints.
fn run_inside(test: &str) -> String {
    assert!(rustix::process::geteuid().is_root(), "a node needs root");
    // The containers' users must get into the state, and the machine's users must not.
    let private = fs::Permissions::from_mode(0o700);
    let folder = tempfile::Builder::new()
        .permissions(private)
        .tempdir_in(env!("CARGO_TARGET_TMPDIR"))
        .unwrap();
    let state = folder.path().join("state");
    fs::create_dir(&state).unwrap();
    fs::set_permissions(&state, fs::Permissions::from_mode(0o755)).unwrap();

    let (mut output, writer) = std::io::pipe().unwrap();
    let mut child = Command::new("unshare")
        .args("--user --mount --net --pid --uts --ipc --fork".split(' '))
        // The shell waits until its ids have been mapped, which only a process outside can do.
        .args(["sh", "-c", r#"read -r _ && exec "$@""#, "sh"])
        .arg(in_repository("tests/node/isolate.sh"))
        .arg(&state)
        .args([ADDRESS, SERVICES])
        .arg(std::env::current_exe().unwrap())
        .args(["--exact", "--nocapture", test])
        .env(INSIDE, "yes")
        .env("PATH", path_with_tools())
        .stdin(Stdio::piped())
        .stdout(writer.try_clone().unwrap())
        .stderr(writer)
        .spawn()
        .unwrap();
    map_ids(child.id());
    let mut lifeline = child.stdin.take().unwrap();
    writeln!(lifeline).unwrap();

    let mut printed = Vec::new();
    output.read_to_end(&mut printed).unwrap();
    let printed = String::from_utf8_lossy(&printed).into_owned();
    assert!(child.wait().unwrap().success(), "{printed}");
    printed
}

/// Each id stays what it is, so that images keep their users.
fn map_ids(process: u32) {
    let namespace = |process: &str| fs::read_link(format!("/proc/{process}/ns/user")).ok();
    eventually(
        || namespace(&process.to_string()),
        |theirs| *theirs != namespace("self"),
    );
    for map in ["gid_map", "uid_map"] {
        fs::write(format!("/proc/{process}/{map}"), "0 0 65536")
            .expect("unshare could not make the namespaces");
    }
}
