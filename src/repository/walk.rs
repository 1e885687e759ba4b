//! Finds the manifests in folders. Links are followed, and whatever they lead to is visited once.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, anyhow};
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use walkdir::{DirEntry, WalkDir};

use crate::document::yaml::{MAX_BYTES, decoded};

/// A path that the user has given.
#[derive(Clone)]
pub struct Input {
    pub given: PathBuf,
    /// Where it is read, which for a commit is in a copy.
    pub at: PathBuf,
}

impl Input {
    pub fn all(paths: &[PathBuf]) -> Vec<Self> {
        let plain = |it: &PathBuf| Self {
            given: it.clone(),
            at: it.clone(),
        };
        paths.iter().map(plain).collect()
    }

    /// The name for the user of a path at or below this input.
    pub fn shown(&self, path: &Path) -> Option<PathBuf> {
        let rest = path.strip_prefix(&self.at).ok()?;
        Some(if rest == "" {
            self.given.clone()
        } else {
            self.given.join(rest)
        })
    }
}

#[derive(Clone)]
pub struct Source {
    /// Its name for the user.
    pub path: PathBuf,
    pub at: PathBuf,
    /// The path that was given: this file, or a folder above it.
    pub input: Arc<Path>,
    /// Its canonical path, if it is a regular file.
    pub real: Option<PathBuf>,
    /// Whether the user has named the file itself, and not a folder above it.
    pub is_named: bool,
    /// Whether it belongs to a root that was not rendered, whose other files may complete it.
    pub is_in_root: bool,
    /// Found out once, when a part of it cannot be read.
    pub is_foreign: Arc<OnceLock<bool>>,
}

/// The text of a regular file.
pub fn text_of(path: &Path) -> Option<String> {
    let file = File::open(Some(path).filter(|path| path.is_file())?).ok()?;
    std::io::read_to_string(decoded(file.take(MAX_BYTES as u64))).ok()
}

/// The data of a regular file of YAML.
pub fn json_of(path: &Path) -> Option<serde_json::Value> {
    crate::document::yaml::to_json(&text_of(path)?).ok()
}

/// What is left out of a folder: what `--exclude` matches, and hidden folders.
#[derive(Default)]
pub struct Exclusions {
    globs: GlobSet,
    absolute: GlobSet,
    /// What is being checked. `--old` may have the counterparts of their hidden folders.
    inputs: Vec<PathBuf>,
    here: PathBuf,
}

impl Exclusions {
    pub fn new(patterns: &[String], paths: &[PathBuf]) -> Result<Self> {
        let here = std::env::current_dir().unwrap_or_default();
        let (mut globs, mut absolute) = (GlobSetBuilder::new(), GlobSetBuilder::new());
        for pattern in patterns
            .iter()
            .map(|it| it.trim_end_matches('/'))
            .filter(|it| !it.is_empty())
        {
            let pattern = match pattern.strip_prefix("./") {
                Some(anchored) => anchored.to_owned(),
                None if pattern.starts_with('/') => pattern.to_owned(),
                None => format!("**/{pattern}"),
            };
            let set = if pattern.starts_with('/') {
                &mut absolute
            } else {
                &mut globs
            };
            set.add(
                GlobBuilder::new(&pattern)
                    .literal_separator(true)
                    .build()
                    .context("--exclude")?,
            );
        }
        Ok(Self {
            globs: globs.build().context("--exclude")?,
            absolute: absolute.build().context("--exclude")?,
            inputs: paths.to_vec(),
            here,
        })
    }

    /// A glob is matched from the working directory on, and outside it from the `folder` that is
    /// walked. The folders above those are not a file's fault.
    pub(super) fn match_path(&self, path: &Path, folder: &Path) -> bool {
        if (self.globs.is_empty() && self.absolute.is_empty()) || path == "-" {
            return false;
        }
        let whole: PathBuf = self.here.join(path).components().collect();
        let inside = whole
            .strip_prefix(&self.here)
            .ok()
            .filter(|it| !it.starts_with(".."));
        let relative = inside.or(path.strip_prefix(folder).ok()).unwrap_or(path);
        // The folder of `--old` may be a copy of the working directory.
        let in_copy = path
            .strip_prefix(folder)
            .ok()
            .filter(|_| !self.inputs.iter().any(|it| it.starts_with(folder)));
        let mut ends = relative
            .ancestors()
            .chain(in_copy.into_iter().flat_map(Path::ancestors));
        ends.any(|end| end.file_name().is_some() && self.globs.is_match(end))
            || whole.ancestors().any(|it| self.absolute.is_match(it))
    }

    pub(super) fn hides(&self, folder: &OsStr) -> bool {
        folder.as_encoded_bytes().starts_with(b".")
            && !self.inputs.iter().flatten().any(|it| it == folder)
    }

    fn hold(&self, entry: &DirEntry, input: &Input) -> bool {
        let is_hidden = entry.depth() > 0 && self.hides(entry.file_name());
        let is_wanted = match entry.file_type().is_dir() {
            true => !is_hidden,
            false => entry.file_type().is_file() && is_manifest(entry.path()),
        };
        !is_wanted
            || input
                .shown(entry.path())
                .is_some_and(|it| self.match_path(&it, &input.given))
    }
}

/// Each of `inputs` that is a file, and the YAML and JSON files below each that is a folder.
pub fn files_in(inputs: &[Input], exclusions: &Exclusions) -> Vec<Result<Source>> {
    // Standard input and a pipe have no real path.
    let real = |path: &Path| path.canonicalize().ok();
    let named: HashSet<PathBuf> = inputs.iter().filter_map(|it| real(&it.at)).collect();
    let mut seen = HashSet::new();
    let mut is_new = |path: &Path| real(path).is_none_or(|real| seen.insert(real));
    let source = |at: PathBuf, input: &Input| {
        let real = real(&at);
        Source {
            is_named: real.as_ref().is_none_or(|it| named.contains(it)),
            real: real.filter(|it| it.is_file()),
            path: input.shown(&at).unwrap_or_else(|| at.clone()),
            at,
            input: input.given.as_path().into(),
            is_in_root: false,
            is_foreign: Arc::default(),
        }
    };
    let mut files = Vec::new();
    for input @ Input { given, at } in inputs {
        if !at.is_dir() {
            let is_wanted =
                !exclusions.match_path(given, given.parent().unwrap_or(given)) && is_new(at);
            files.extend(is_wanted.then(|| Ok(source(at.clone(), input))));
            continue;
        }
        let entries = WalkDir::new(at)
            .follow_links(true)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(|entry| !exclusions.hold(entry, input) && is_new(entry.path()));
        files.extend(
            entries
                .filter_map(file_or_error)
                .map(|file| file.map(|it| source(it, input))),
        );
    }
    files
}

pub(super) fn is_manifest(path: &Path) -> bool {
    path.extension().is_some_and(|ending| {
        ["yaml", "yml", "json"]
            .iter()
            .any(|known| ending.eq_ignore_ascii_case(known))
    })
}

fn file_or_error(entry: Result<DirEntry, walkdir::Error>) -> Option<Result<PathBuf>> {
    // It may lead into a submodule that is not checked out.
    let is_stray_link = |path: &Path| path.is_symlink() && !path.exists();
    match entry {
        Ok(entry) => entry.file_type().is_file().then(|| Ok(entry.into_path())),
        Err(error) if error.loop_ancestor().is_some() => None,
        Err(error) if error.path().is_some_and(is_stray_link) => None,
        Err(error) => Some(Err(anyhow!("cannot read a folder: {error}"))),
    }
}
