//! The one place that finds and reads users' files.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use crate::document::yaml::ReadError;
use crate::document::{Node, yaml};
use crate::rules::Policy;
use crate::text::printable;

const MAX_BYTES: u64 = 512 << 20;

pub fn display_name(path: &Path) -> String {
    if path == "-" {
        "<stdin>".to_owned()
    } else {
        printable(&path.to_string_lossy(), 1000)
    }
}

/// `FILE:LINE:COLUMN: cause`.
pub fn located(path: &Path, error: &ReadError) -> anyhow::Error {
    anyhow::anyhow!(
        "{}:{}",
        display_name(path),
        printable(&error.to_string(), 500)
    )
}

/// The text of a file, or of standard input for `-`.
pub fn read(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let outcome = if path == "-" {
        std::io::stdin().take(MAX_BYTES + 1).read_to_end(&mut bytes)
    } else {
        std::fs::File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
    };
    let length = outcome.with_context(|| format!("cannot read {}", display_name(path)))?;
    anyhow::ensure!(
        length as u64 <= MAX_BYTES,
        "cannot read {}: it is larger than {} MiB",
        display_name(path),
        MAX_BYTES >> 20
    );
    yaml::decode(bytes).map_err(|error| located(path, &error))
}

pub fn is_list(document: Node<'_>) -> bool {
    document
        .get("kind")
        .text()
        .is_some_and(|kind| kind.ends_with("List"))
        && document.get("items").is_set()
}

/// The objects in a document: itself, or the items of a List.
pub fn objects(document: Node<'_>) -> Vec<Node<'_>> {
    if is_list(document) {
        document
            .get("items")
            .items()
            .flat_map(|item| objects(item.as_root()))
            .collect()
    } else {
        vec![document]
    }
}

pub fn policy(config: Option<&Path>) -> Result<Policy> {
    config.map_or_else(
        || Ok(Policy::default()),
        |path| crate::rules::config::parse(&read(path)?).map_err(|error| located(path, &error)),
    )
}

/// The file `path`, or the YAML and JSON files below the folder `path`. Hidden folders are left
/// out.
pub fn files_in(path: &Path) -> Box<dyn Iterator<Item = Result<PathBuf>>> {
    if !path.is_dir() {
        return Box::new([Ok(path.to_owned())].into_iter());
    }
    let is_hidden_folder = |entry: &walkdir::DirEntry| {
        entry.depth() > 0
            && entry.file_type().is_dir()
            && entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let is_manifest = |path: &Path| {
        path.extension().is_some_and(|ending| {
            ["yaml", "yml", "json"]
                .iter()
                .any(|known| ending.eq_ignore_ascii_case(known))
        })
    };
    let entries = WalkDir::new(path)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(move |entry| !is_hidden_folder(entry));
    Box::new(entries.filter_map(move |entry| {
        match entry {
            Ok(entry) => (entry.file_type().is_file() && is_manifest(entry.path()))
                .then(|| Ok(entry.into_path())),
            Err(error) if error.loop_ancestor().is_some() => None,
            Err(error)
                if error
                    .path()
                    .is_some_and(|path| path.is_symlink() && !is_manifest(path)) =>
            {
                None
            }
            Err(error) => Some(Err(anyhow::anyhow!("cannot read a folder: {error}"))),
        }
    }))
}
