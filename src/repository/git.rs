//! What is asked of Git: the files of a repository, and a copy of one of its commits.

use std::collections::HashSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::tree::{name_in, relative};
use crate::text::printable;

fn git(folder: &Path) -> Command {
    let mut command = Command::new("git");
    command.current_dir(folder).stdin(Stdio::null());
    command
}

fn answer(command: &mut Command) -> Result<String> {
    let output = command.output().context("cannot run git")?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "{}",
        printable(complaint.trim(), 300)
    );
    Ok(String::from_utf8_lossy(&output.stdout)
        .trim_end()
        .to_owned())
}

/// The top of the work tree in which a canonical path lies.
pub fn top_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|it| it.join(".git").exists())
}

/// Those that are not ignored. Without Git there are none.
pub fn files(top: &Path) -> Vec<PathBuf> {
    let list = answer(git(top).args([
        "ls-files",
        "-z",
        "--cached",
        "--others",
        "--exclude-standard",
    ]));
    list.unwrap_or_default()
        .split_terminator('\0')
        .map(|it| top.join(it))
        .collect()
}

/// The repository's names at its remotes. A path on this machine says nothing of them.
pub fn names(top: &Path) -> Vec<String> {
    let list = answer(git(top).args(["config", "--get-regexp", r"^remote\..*\.url$"]));
    let list = list.unwrap_or_default();
    let urls = list.lines().filter_map(|it| Some(it.split_once(' ')?.1));
    urls.filter(|it| it.contains(':') && !it.starts_with("file:"))
        .map(name_in)
        .collect()
}

/// The files of a commit, in a folder that goes with this value.
pub struct Checkout {
    _scratch: TempDir,
    pub top: PathBuf,
    commit: String,
}

impl Checkout {
    /// `REF...` is the commit at which HEAD has left REF, as in `git diff`.
    pub fn of(repository: &Path, reference: &str) -> Result<Self> {
        let name = reference.strip_suffix("...").unwrap_or(reference);
        let find = ["rev-parse", "--verify", "--end-of-options"];
        let mut commit = answer(git(repository).args(find).arg(format!("{name}^{{commit}}")))
            .context("Git has no such commit; a shallow clone must fetch it first")?;
        if name != reference {
            commit = fork_point(repository, &commit)
                .context("Git knows no commit that it shares with HEAD")?;
        }
        let scratch = TempDir::new()?;
        let top = scratch.path().canonicalize()?.join("base");
        copy(repository, &commit, &top, &scratch.path().join("index"))?;
        Ok(Self {
            _scratch: scratch,
            top,
            commit,
        })
    }

    /// Gives it those of the work tree's `loaded` files that Git ignores, such as a generator's
    /// `.env`.
    pub fn lend_ignored<'p>(
        &self,
        repository: &Path,
        loaded: impl Iterator<Item = &'p PathBuf>,
    ) -> Result<()> {
        let known = HashSet::<_>::from_iter(files(repository));
        for file in loaded.filter(|it| !known.contains(*it)) {
            let copy = self.top.join(relative(file, repository));
            let is_inside = copy
                .parent()
                .and_then(|it| it.canonicalize().ok())
                .is_some_and(|it| it.starts_with(&self.top));
            let is_in_submodule = top_of(file) != Some(repository);
            if is_inside && !is_in_submodule && copy.symlink_metadata().is_err() {
                std::fs::copy(file, copy)?;
            }
        }
        Ok(())
    }

    /// Whether it has changes that HEAD lacks.
    pub fn has_moved_on(&self, repository: &Path) -> bool {
        fork_point(repository, &self.commit).is_ok_and(|it| it != self.commit)
    }

    /// The files that the work tree has lost since, each with its new name if it has one.
    pub fn gone(&self, repository: &Path) -> Result<Vec<(PathBuf, Option<PathBuf>)>> {
        let options = [
            "diff",
            "-z",
            "--find-renames",
            "--diff-filter=DR",
            "--name-status",
        ];
        let list = answer(git(repository).args(options).args([&self.commit, "--"]))?;
        let (mut words, mut found) = (list.split('\0'), Vec::new());
        while let Some((change, from)) = words.next().zip(words.next()) {
            let to = change.starts_with('R').then(|| words.next()).flatten();
            found.push((from.into(), to.map(PathBuf::from)));
        }
        Ok(found)
    }
}

fn fork_point(repository: &Path, commit: &str) -> Result<String> {
    answer(git(repository).args(["merge-base", commit, "HEAD"]))
}

/// Through an `index` of its own, so the user's is not touched. `git archive` would leave out what
/// has the attribute export-ignore.
fn copy(repository: &Path, commit: &str, into: &Path, index: &Path) -> Result<()> {
    std::fs::create_dir_all(into)?;
    let command = |arguments: &[&str]| {
        let mut command = git(repository);
        command
            .env("GIT_INDEX_FILE", index)
            .env("GIT_LFS_SKIP_SMUDGE", "1");
        command
            .args(["-c", "core.hooksPath=/dev/null"])
            .args(arguments);
        command
    };
    answer(&mut command(&["read-tree", commit]))?;
    let entries = answer(&mut command(&["ls-files", "-z", "--stage"]))?;
    // What a sparse checkout leaves out is not deleted.
    let tagged = answer(git(repository).args(["ls-files", "-z", "-t"]))?;
    let sparse: HashSet<&str> = tagged
        .split('\0')
        .filter_map(|it| it.strip_prefix("S "))
        .collect();
    let paths = entries
        .split('\0')
        .filter_map(|it| Some(it.split_once('\t')?.1));
    let wanted = paths.filter(|it| !sparse.contains(it) || repository.join(it).exists());
    let list = index.with_extension("list");
    std::fs::write(&list, String::from_iter(wanted.flat_map(|it| [it, "\0"])))?;
    let prefix = format!("--prefix={}/", into.display());
    answer(command(&["checkout-index", "-z", "--stdin", &prefix]).stdin(File::open(list)?))?;
    let submodules = entries
        .split('\0')
        .filter_map(|it| it.strip_prefix("160000 "));
    for (commit, path) in submodules.filter_map(|it| it.split_once(" 0\t")) {
        // One that is not checked out is empty on both sides.
        if repository.join(path).join(".git").exists() {
            copy(&repository.join(path), commit, &into.join(path), index).with_context(|| {
                format!("the submodule {} lacks its commit", printable(path, 200))
            })?;
        }
    }
    Ok(())
}
