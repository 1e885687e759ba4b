//! Everything that Helm would load for a chart, and the dependencies that it would miss.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;
use serde_json::Value;
use walkdir::WalkDir;

use super::recipe::{Links, Role};
use super::signs::names_ours;
use super::tree::{Tree, relative};
use super::walk::json_of;
use crate::document::yaml;

pub const FILE_NAME: &str = "Chart.yaml";

pub fn is_chart(folder: &Path) -> bool {
    folder.join(FILE_NAME).is_file()
}

fn description(chart: &Path) -> Value {
    json_of(&chart.join(FILE_NAME)).unwrap_or_default()
}

pub fn is_library(chart: &Path) -> bool {
    description(chart)["type"] == "library"
}

/// Whether a packed chart concerns our kinds. The files in a tar archive are plain text.
pub fn packs_ours(archive: &Path) -> bool {
    let unpacked = File::open(archive).map(|it| GzDecoder::new(it).take(64 << 20));
    let text = unpacked.and_then(|it| io::read_to_string(yaml::decoded(it)));
    text.is_ok_and(|it| it.split('\0').any(names_ours))
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let found = folder.read_dir().into_iter().flatten().flatten();
    let mut paths = Vec::from_iter(found.map(|it| it.path()));
    paths.sort();
    paths
}

/// The files beside a chart's values.yaml that are named like it, such as values-prod.yaml.
pub fn other_values(chart: &Path) -> Vec<PathBuf> {
    let is_other = |file: &PathBuf| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let stem = name.strip_suffix(".yaml").or(name.strip_suffix(".yml"));
        stem.is_some_and(|it| it != "values" && it.contains("values"))
    };
    entries(chart).into_iter().filter(is_other).collect()
}

/// The `file://` paths of the dependencies that are not in the chart's own `charts/`.
fn unpacked_dependencies(chart: &Path) -> Vec<String> {
    let packed = entries(&chart.join("charts"));
    let is_packed = |name: &str| {
        let mut names = packed.iter().filter_map(|it| it.file_name()?.to_str());
        names.any(|it| it == name || it.starts_with(&format!("{name}-")))
    };
    let path = |it: &Value| {
        let path = it["repository"].as_str()?.strip_prefix("file://")?;
        (!is_packed(it["name"].as_str()?)).then(|| path.to_owned())
    };
    let description = description(chart);
    description["dependencies"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(path)
        .collect()
}

pub fn read(tree: &Tree, chart: &Path) -> Links {
    let (mut links, mut seen) = (Links::default(), HashSet::new());
    let mut walk = WalkDir::new(chart)
        .follow_links(true)
        .sort_by_file_name()
        .min_depth(1)
        .into_iter();
    while let Some(entry) = walk.next() {
        let Ok(entry) = entry else {
            links.block("has a link that leads nowhere, or in a circle");
            continue;
        };
        let real = tree.resolve(chart, &relative(entry.path(), chart).to_string_lossy());
        if entry.file_type().is_dir() {
            let is_new = real.as_ref().is_ok_and(|it| seen.insert(it.clone()));
            if !is_new {
                walk.skip_current_dir();
            }
        }
        // `assembled` keeps that of a chart at the top of a repository from the templates.
        let is_git = entry.depth() == 1 && entry.file_name() == ".git";
        if !is_git && (real.is_err() || !entry.file_type().is_dir() || is_chart(entry.path())) {
            links.add(real, Role::Modifier);
        }
    }
    for path in unpacked_dependencies(chart) {
        links.add(tree.resolve(chart, &path), Role::Modifier);
    }
    links
}

/// The chart with its `file://` dependencies in place, as `helm dependency build` would leave it.
/// If one is missing, or the chart has a `.git`, that is a folder of links `at` this path.
pub fn assembled(chart: &Path, at: &Path, depth: usize) -> io::Result<PathBuf> {
    const DEEPEST: usize = 4;
    let missing = unpacked_dependencies(chart);
    if (missing.is_empty() && !chart.join(".git").exists()) || depth > DEEPEST {
        return Ok(chart.to_owned());
    }
    std::fs::create_dir_all(at.join("charts"))?;
    for entry in [entries(chart), entries(&chart.join("charts"))].concat() {
        let name = relative(&entry, chart);
        if name != Path::new("charts") && name != Path::new(".git") {
            symlink(&entry, at.join(name))?;
        }
    }
    for (number, path) in missing.iter().enumerate() {
        let place = at.join(format!("charts/dependency-{number}"));
        let dependency = assembled(&chart.join(path).canonicalize()?, &place, depth + 1)?;
        if dependency != place {
            symlink(dependency, place)?;
        }
    }
    Ok(at.to_owned())
}

/// Gives the copy of a chart in a commit the archives that were downloaded for the work tree's, if
/// both have the same dependencies. Git does not keep those.
pub fn lend_archives(from: &Path, to: &Path) -> io::Result<()> {
    let wanted = description(to)["dependencies"].take();
    if to.join("charts").symlink_metadata().is_ok() || wanted != description(from)["dependencies"] {
        return Ok(());
    }
    let is_downloaded = |it: &&Value| !it["repository"].as_str().unwrap_or("").starts_with("file:");
    let downloaded = wanted
        .as_array()
        .into_iter()
        .flatten()
        .filter(is_downloaded);
    let starts =
        Vec::from_iter(downloaded.filter_map(|it| Some(format!("{}-", it["name"].as_str()?))));
    for archive in entries(&from.join("charts")) {
        let name = archive.file_name().unwrap_or_default().to_string_lossy();
        let is_archive = name.ends_with(".tgz") && !archive.is_symlink();
        if is_archive && starts.iter().any(|it| name.starts_with(it)) {
            std::fs::create_dir_all(to.join("charts"))?;
            std::fs::copy(&archive, to.join("charts").join(&*name))?;
        }
    }
    Ok(())
}
