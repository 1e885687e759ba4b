//! Paths as they are written, with no look at a file system.

use std::path::{Component, Path, PathBuf};

/// An absolute path without its `..`, whether it exists or not.
pub fn tidied(path: &Path) -> PathBuf {
    let mut steps = PathBuf::new();
    for step in path.components() {
        match step {
            Component::ParentDir => drop(steps.pop()),
            other => steps.push(other),
        }
    }
    steps
}
