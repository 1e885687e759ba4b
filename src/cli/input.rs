//! Users' files: the one place that reads them.

use std::io::Read;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};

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

/// Reads a time such as `90s` or `30m`, of up to a day.
pub fn duration(text: &str) -> Result<Duration, String> {
    let parsed = text
        .parse::<jiff::SignedDuration>()
        .ok()
        .and_then(|duration| Duration::try_from(duration).ok());
    parsed
        .filter(|duration| duration.as_secs() <= 86_400)
        .ok_or_else(|| "write a time of up to 24h, such as 90s or 30m".to_owned())
}
