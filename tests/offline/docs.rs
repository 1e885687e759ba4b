//! The manual's links lead somewhere, and it explains every reason.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::support::in_repository;

fn pages() -> Vec<PathBuf> {
    let docs = fs::read_dir(in_repository("docs")).unwrap();
    docs.map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|ending| ending == "md"))
        .chain(["README.md", "CHANGELOG.md", "certs/README.md"].map(in_repository))
        .collect()
}

/// The page without its blocks of code.
fn prose(page: &Path) -> String {
    let text = fs::read_to_string(page).unwrap();
    text.split("```").step_by(2).collect()
}

/// The anchor of each heading, as GitHub makes it.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase();
        let is_kept = |c: &char| c.is_alphanumeric() || matches!(c, '-' | '_');
        words.replace(' ', "-").chars().filter(is_kept).collect()
    };
    let text = prose(page);
    let headings = text.lines().filter(|line| line.starts_with('#'));
    headings.map(anchor).collect()
}

#[test]
fn every_link_within_the_repository_leads_to_a_file_and_a_heading() {
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]+))?\)").unwrap();
    let (mut count, mut broken) = (0, Vec::new());
    for page in pages() {
        for found in link.captures_iter(&prose(&page)) {
            let target = match &found[1] {
                "" => page.clone(),
                path => page.with_file_name(path),
            };
            let has_heading = |it: regex::Match<'_>| anchors(&target).contains(&it.as_str().into());
            if !target.exists() || !found.get(2).is_none_or(has_heading) {
                broken.push(format!("{}: {}", page.display(), &found[0]));
            }
            count += 1;
        }
    }
    assert!(count > 100);
    assert_eq!(broken, [""; 0]);
}

#[test]
fn the_readme_lists_every_page() {
    let readme = prose(&in_repository("README.md"));
    let mut unlisted = pages();
    unlisted.retain(|page| {
        let path = page.strip_prefix(in_repository("")).unwrap().display();
        !readme.contains(&format!("]({path})"))
    });
    assert_eq!(unlisted, [in_repository("README.md")]);
}

#[test]
fn the_troubleshooting_page_has_a_row_for_every_reason() {
    let source = fs::read_to_string(in_repository("src/model/reason.rs")).unwrap();
    let items = syn::parse_file(&source).unwrap().items;
    let reasons = items.into_iter().find_map(|item| match item {
        syn::Item::Enum(it) if it.ident == "Reason" => Some(it.variants),
        _ => None,
    });
    let page = prose(&in_repository("docs/troubleshooting.md"));
    let rows: String = page.lines().filter(|line| line.starts_with('|')).collect();
    let missing: Vec<String> = reasons
        .unwrap()
        .iter()
        .filter(|reason| reason.fields.is_empty())
        .map(|reason| format!("`{}`", reason.ident))
        .filter(|reason| !rows.contains(reason))
        .collect();
    assert_eq!(missing, [""; 0]);
}
