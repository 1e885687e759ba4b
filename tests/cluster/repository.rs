//! A real Git repository, in which the tests run programs.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::support::process::{isolated, run, tool};

pub struct Repository(TempDir);

impl Repository {
    pub fn new() -> Self {
        let repository = Self(TempDir::new().unwrap());
        repository.git("init --quiet");
        repository
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// With pgwarden, kustomize and Helm on PATH, and what is in the folder `.bin`.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let ours = Path::new(env!("CARGO_BIN_EXE_pgwarden")).parent().unwrap();
        let path = format!(
            "{}/.bin:{}:{}:/usr/bin:/bin",
            self.path().display(),
            ours.display(),
            ["kustomize", "helm"]
                .map(|it| tool(it).with_file_name("").display().to_string())
                .join(":")
        );
        let mut command = isolated(program, self.path());
        command.current_dir(self.path()).env("PATH", path);
        command
    }

    pub fn git(&self, arguments: &str) -> String {
        let identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"];
        run(
            self.command("git")
                .args(identity)
                .args(arguments.split(' ')),
            "",
        )
        .ok()
    }

    pub fn write(&self, name: &str, content: impl ToString) {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content.to_string()).unwrap();
    }

    pub fn commit(&self) -> String {
        self.git("add --all");
        self.git("commit --quiet --allow-empty --message change");
        self.git("rev-parse HEAD").trim().to_owned()
    }
}
