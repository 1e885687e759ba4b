//! The one place that reads users' files.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::{Context, Result};

use super::patches::Patches;
use super::unrendered::{is_foreign, read_part, skip_reason_in_chart, why_unrendered};
use super::walk::{Exclusions, Source, files_in};
use crate::document::Node;
use crate::document::yaml::{MAX_BYTES, Part, PartError, Parts, ReadError};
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
        Ok(Box::new(std::io::stdin().lock()))
    } else {
        Ok(Box::new(BufReader::new(File::open(path)?)))
    }
}

/// A file, or standard input for `-`, a few documents at a time.
pub fn parts(path: &Path) -> impl Iterator<Item = Result<Part>> + use<> {
    let (parts, unopened) = match open(path) {
        Ok(input) => (Some(Parts::new(input)), None),
        Err(error) => (None, Some(Err(error.into()))),
    };
    let path = path.to_owned();
    let explain = move |error| match error {
        PartError::Encoding(error) => located(&path, &error),
        other => anyhow::anyhow!("cannot read {}: {other}", display_name(&path)),
    };
    let all = parts.into_iter().flatten().chain(unopened);
    all.map(move |part| part.map_err(&explain))
}

/// The whole text of a file, or of standard input for `-`.
pub fn read(path: &Path) -> Result<String> {
    let mut text = String::new();
    for part in parts(path) {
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

/// Calls `each` with every document in the files at or below `path`, and its place. In a folder, it
/// passes over what `check` does.
pub fn each_document(
    path: &Path,
    exclusions: &Exclusions,
    mut each: impl FnMut(Node<'_>, &Path, usize) -> Result<()>,
) -> Result<()> {
    let sources: Vec<Source> = files_in(&[path.to_owned()], exclusions)
        .into_iter()
        .collect::<Result<_>>()?;
    let patches = Patches::around(sources.iter());
    for source in sources
        .iter()
        .filter(|it| skip_reason_in_chart(it).is_none())
    {
        let (file, mut used) = (&source.path, Ok(()));
        let read = parts(file).try_for_each(|part| {
            let part = part?;
            let read = read_part(source, &part, |document, lines_before| {
                let (root, line) = (document.root(), document.position(0, true).line);
                let unrendered =
                    why_unrendered((source, &part), (document, lines_before), root, &patches);
                if used.is_ok() && unrendered.is_none() {
                    used = each(root, file, lines_before + line);
                }
            });
            read.map(drop).map_err(|error| located(file, &error))
        });
        used.with_context(|| display_name(file))?;
        if read.is_err() && !is_foreign(source) {
            return read;
        }
    }
    Ok(())
}

pub fn policy(config: Option<&Path>) -> Result<Policy> {
    config.map_or_else(
        || Ok(Policy::default()),
        |path| crate::rules::config::parse(&read(path)?).map_err(|error| located(path, &error)),
    )
}
