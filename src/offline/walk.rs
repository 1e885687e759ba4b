//! Finds the manifests in folders. Links are followed, and whatever they lead to is visited once.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use walkdir::{DirEntry, WalkDir};

/// Each of `paths` that is a file, and the YAML and JSON files below each that is a folder. Hidden
/// folders are left out.
pub fn files_in(paths: &[PathBuf]) -> Vec<Result<PathBuf>> {
    let mut seen = HashSet::new();
    // Standard input and a pipe have no real path.
    let mut is_new = |path: &Path| path.canonicalize().map_or(true, |real| seen.insert(real));
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.extend(is_new(path).then(|| Ok(path.clone())));
            continue;
        }
        let entries = WalkDir::new(path)
            .follow_links(true)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(|entry| is_wanted(entry) && is_new(entry.path()));
        files.extend(entries.filter_map(file_or_error));
    }
    files
}

fn is_manifest(path: &Path) -> bool {
    path.extension().is_some_and(|ending| {
        ["yaml", "yml", "json"]
            .iter()
            .any(|known| ending.eq_ignore_ascii_case(known))
    })
}

fn is_wanted(entry: &DirEntry) -> bool {
    if entry.file_type().is_dir() {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    } else {
        entry.file_type().is_file() && is_manifest(entry.path())
    }
}

fn file_or_error(entry: Result<DirEntry, walkdir::Error>) -> Option<Result<PathBuf>> {
    let is_stray_link = |path: &Path| path.is_symlink() && !is_manifest(path);
    match entry {
        Ok(entry) => entry.file_type().is_file().then(|| Ok(entry.into_path())),
        Err(error) if error.loop_ancestor().is_some() => None,
        Err(error) if error.path().is_some_and(is_stray_link) => None,
        Err(error) => Some(Err(anyhow!("cannot read a folder: {error}"))),
    }
}
