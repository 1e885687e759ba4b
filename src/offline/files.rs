//! The one place that reads users' files.

use std::fs::File;
use std::io::BufRead;
use std::path::Path;

use anyhow::Result;

use crate::document::Node;
use crate::document::yaml::{MAX_BYTES, Part, PartError, Parts, ReadError, decoded};
use crate::rules::Policy;
use crate::text::printable;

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

fn open(path: &Path) -> std::io::Result<Box<dyn BufRead>> {
    if path == "-" {
        Ok(Box::new(decoded(std::io::stdin().lock())))
    } else {
        Ok(Box::new(decoded(File::open(path)?)))
    }
}

/// A file, or standard input for `-`, a few documents at a time. `path` is its name for the user.
pub fn parts(at: &Path, path: &Path) -> impl Iterator<Item = Result<Part>> + use<> {
    let (parts, unopened) = match open(at) {
        Ok(input) => (Some(Parts::new(input)), None),
        Err(error) => (None, Some(Err(error.into()))),
    };
    let path = path.to_owned();
    let explain =
        move |error: PartError| anyhow::anyhow!("cannot read {}: {error}", display_name(&path));
    let all = parts.into_iter().flatten().chain(unopened);
    all.map(move |part| part.map_err(&explain))
}

/// The whole text of a file, or of standard input for `-`.
pub fn read(path: &Path) -> Result<String> {
    let mut text = String::new();
    for part in parts(path, path) {
        text += &part?.text;
        anyhow::ensure!(
            text.len() <= MAX_BYTES,
            "cannot read {}: {}",
            display_name(path),
            PartError::TooLarge
        );
    }
    Ok(text)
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
