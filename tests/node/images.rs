//! The images that the node is given, and what pgwarden's may hold.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

use crate::support::process::{run, tool};
use crate::support::{in_repository, text};

pub const PAUSE: &str = "localhost/pause:1";
pub const POSTGRES: &str = "localhost/postgres:18";
pub const PGWARDEN: &str = concat!("localhost/pgwarden:", env!("CARGO_PKG_VERSION"));

/// The archive of pgwarden's image, as `scripts/image` has made it.
pub fn pgwarden_archive() -> PathBuf {
    let archive = std::env::var_os("PGWARDEN_TEST_IMAGE");
    archive
        .expect("PGWARDEN_TEST_IMAGE is not set; run scripts/test")
        .into()
}

/// The archive of the image `pause` or `postgres`, once `make_others` has run.
pub fn other_archive(name: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}.tar"))
}

pub fn make_others() {
    static MADE: LazyLock<String> = LazyLock::new(|| {
        let mut script = Command::new(in_repository("tests/node/images.sh"));
        script.arg(env!("CARGO_TARGET_TMPDIR"));
        run(
            script.args(["busybox", "postgres", "patroni"].map(tool)),
            "",
        )
        .ok()
    });
    LazyLock::force(&MADE);
}

fn file_in_archive(name: &str) -> Vec<u8> {
    let mut tar = Command::new("tar");
    tar.arg("-xOf").arg(pgwarden_archive()).arg(name);
    let output = tar.output().unwrap();
    assert!(output.status.success(), "the archive has no {name}");
    output.stdout
}

#[test]
fn the_image_runs_as_no_root_and_holds_no_program_but_pgwarden() {
    let json = |name: &str| serde_json::from_slice::<Value>(&file_in_archive(name)).unwrap();
    let manifest = json("manifest.json")[0].take();
    assert_eq!(manifest["RepoTags"][0], PGWARDEN);
    assert_eq!(
        json(&text(&manifest["Config"]))["config"]["User"],
        "65532:65532"
    );

    let [layer] = &manifest["Layers"].as_array().unwrap()[..] else {
        panic!("there is not just one layer: {manifest}");
    };
    let names = run(
        Command::new("tar").arg("-tz"),
        file_in_archive(&text(layer)),
    )
    .ok();
    let files: Vec<&str> = names.lines().filter(|name| !name.ends_with('/')).collect();
    assert_eq!(files, ["licenses/LICENSE", "usr/local/bin/pgwarden"]);
}
