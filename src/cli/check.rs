//! `pgwarden check`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use rayon::prelude::*;
use walkdir::WalkDir;

use super::findings::{Format, Located, Printer};
use super::input;
use super::output::complain;
use crate::document::{Document, Node, yaml};
use crate::rules::{Kind, Operation, Policy, Severity, Subject, judge};
use crate::text::closest;

/// Files are checked side by side in batches of this size, which keeps the output in order and
/// memory flat.
const BATCH: usize = 256;

#[derive(clap::Args)]
pub struct Arguments {
    /// YAML or JSON files, folders of them, or - for standard input
    #[arg(required = true, value_name = "FILE|DIR|-")]
    paths: Vec<PathBuf>,
    /// What is live; a manifest with a counterpart there is checked as an update of it
    #[arg(long, env = "PGWARDEN_OLD", value_name = "FILE")]
    old: Option<PathBuf>,
    /// The form of the findings
    #[arg(long, env = "PGWARDEN_OUTPUT", value_enum, default_value = "text")]
    output: Format,
    /// Exit with 1 on warnings too
    #[arg(long, env = "PGWARDEN_STRICT")]
    strict: bool,
    /// Rule severities and the operator's settings, as for serve
    #[arg(long, env = "PGWARDEN_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
}

/// The old manifests as JSON, with their namespaces, by kind and name.
type Old = HashMap<(&'static str, String), Vec<(Option<String>, String)>>;

#[derive(Default)]
struct Tally {
    checked: usize,
    passed_over: usize,
    refusals: usize,
    warnings: usize,
    unlisted: usize,
    unreadable: usize,
}

#[derive(Default)]
struct Outcome {
    findings: Vec<Located>,
    checked: usize,
    passed_over: usize,
    unlisted: usize,
    errors: Vec<anyhow::Error>,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let from_input = arguments
        .paths
        .iter()
        .chain(&arguments.old)
        .chain(&arguments.config)
        .filter(|path| *path == "-");
    anyhow::ensure!(
        from_input.count() <= 1,
        "standard input can be read only once"
    );
    let policy = input::policy(arguments.config.as_deref())?;
    let old = arguments
        .old
        .as_deref()
        .map(read_old)
        .transpose()?
        .unwrap_or_default();

    let (mut printer, mut tally) = (Printer::start(arguments.output)?, Tally::default());
    let mut files = arguments
        .paths
        .iter()
        .flat_map(|path| files_in(path))
        .peekable();
    while files.peek().is_some() {
        let batch: Vec<Result<PathBuf>> = files.by_ref().take(BATCH).collect();
        let check = |file: Result<PathBuf>| {
            file.and_then(|path| check_file(&path, &old, &policy))
                .unwrap_or_else(|error| Outcome {
                    errors: vec![error],
                    ..Outcome::default()
                })
        };
        for outcome in batch.into_par_iter().map(check).collect::<Vec<_>>() {
            printer.print(&outcome.findings)?;
            outcome.errors.iter().for_each(complain);
            let refusals = outcome
                .findings
                .iter()
                .filter(|finding| finding.severity == Severity::Deny)
                .count();
            tally.refusals += refusals;
            tally.warnings += outcome.findings.len() - refusals;
            tally.checked += outcome.checked;
            tally.passed_over += outcome.passed_over;
            tally.unlisted += outcome.unlisted;
            tally.unreadable += outcome.errors.len();
        }
    }
    printer.finish(&tally.summary(), tally.unreadable == 0)?;
    let is_refused = tally.refusals > 0 || (arguments.strict && tally.warnings > 0);
    Ok(ExitCode::from(if tally.unreadable > 0 {
        2
    } else {
        u8::from(is_refused)
    }))
}

impl Tally {
    fn summary(&self) -> String {
        let count = |number: usize, noun: &str| {
            format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
        };
        let mut summary = format!(
            "checked {}: {}, {}",
            count(self.checked, "manifest"),
            count(self.refusals, "error"),
            count(self.warnings, "warning")
        );
        for (number, noun, fate) in [
            (self.unlisted, "more finding", "not shown"),
            (self.passed_over, "other document", "passed over"),
            (self.unreadable, "input", "could not be read"),
        ] {
            if number > 0 {
                summary += &format!("; {} {fate}", count(number, noun));
            }
        }
        summary
    }
}

/// A file as it is named; of a folder, the YAML and JSON files below it, without hidden folders.
fn files_in(path: &Path) -> Box<dyn Iterator<Item = Result<PathBuf>>> {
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

fn identity(object: Node<'_>) -> (String, Option<String>) {
    let field = |key| object.get("metadata").get(key).text().map(str::to_owned);
    (field("name").unwrap_or_default(), field("namespace"))
}

fn read_old(path: &Path) -> Result<Old> {
    let (mut old, mut is_a_list) = (Old::new(), false);
    for file in files_in(path) {
        let file = file?;
        let add = |located: yaml::Located<'_>| {
            is_a_list |= input::is_list(located.root());
            for (kind, object) in input::objects(located.root())
                .into_iter()
                .filter_map(|object| Some((Kind::of(object)?, object)))
            {
                let (name, namespace) = identity(object);
                old.entry((kind.name(), name)).or_default().push((
                    namespace,
                    serde_json::to_string(&object).unwrap_or_default(),
                ));
            }
        };
        yaml::read(&input::read(&file)?, add).map_err(|error| input::located(&file, &error))?;
    }
    anyhow::ensure!(
        is_a_list || !old.is_empty(),
        "{} holds no postgresql or PostgresCluster to compare with",
        input::display_name(path)
    );
    Ok(old)
}

/// A manifest in Git often has no namespace, and its counterpart from the cluster does.
fn counterpart<'a>(old: &'a Old, kind: Kind, object: Node<'_>) -> Result<Option<&'a str>> {
    let (name, namespace) = identity(object);
    let namesakes = old
        .get(&(kind.name(), name.clone()))
        .map_or(&[][..], Vec::as_slice);
    let exact = namesakes.iter().find(|(theirs, _)| *theirs == namespace);
    let possible: Vec<_> = namesakes
        .iter()
        .filter(|(theirs, _)| theirs.is_none() || namespace.is_none())
        .collect();
    anyhow::ensure!(
        exact.is_some() || possible.len() <= 1,
        "--old has {name} in several namespaces; give this manifest one"
    );
    Ok(exact
        .or(possible.first().copied())
        .map(|(_, json)| json.as_str()))
}

fn check_file(path: &Path, old: &Old, policy: &Policy) -> Result<Outcome> {
    let (text, file) = (input::read(path)?, input::display_name(path));
    let lines = std::cell::OnceCell::new();
    let mut outcome = Outcome::default();
    let read = yaml::read(&text, |located| {
        for object in input::objects(located.root()) {
            let Some(kind) = Kind::of(object) else {
                outcome.errors.extend(near_miss(object).map(|cause| {
                    anyhow::anyhow!(
                        "{file}:{}: {cause}",
                        located.position(object.anchor(), true).line
                    )
                }));
                outcome.passed_over += 1;
                continue;
            };
            let before = counterpart(old, kind, object)
                .and_then(|json| Ok(json.map(Document::from_json).transpose()?));
            let before = before
                .with_context(|| file.clone())
                .unwrap_or_else(|error| {
                    outcome.errors.push(error);
                    None
                });
            // What `kubectl get` prints exists already, so the rules about creating it do not
            // apply.
            let operation = if object.get("metadata").get("uid").is_set() {
                Operation::Inspect
            } else {
                Operation::Create
            };
            let mut subject = Subject::new(kind, operation, object, &policy.operator).offline();
            if let Some(before) = &before {
                subject = subject.replacing(before.root());
            }
            let verdict = judge(&subject, policy);
            let first = outcome.findings.len();
            outcome.findings.extend(verdict.findings().map(|finding| {
                let position = located.position(finding.anchor, finding.at_key);
                let line = lines
                    .get_or_init(|| text.lines().collect::<Vec<_>>())
                    .get(position.line - 1)
                    .copied();
                Located::new(&file, position, line.unwrap_or_default(), &subject, finding)
            }));
            outcome.findings[first..].sort_by_key(|finding| (finding.line, finding.column));
            outcome.checked += 1;
            outcome.unlisted += verdict.unlisted_refusals + verdict.unlisted_warnings;
        }
    });
    outcome
        .errors
        .extend(read.err().map(|error| input::located(path, &error)));
    Ok(outcome)
}

/// A document that was surely meant to be one of ours must not pass as some other kind.
fn near_miss(object: Node<'_>) -> Option<String> {
    let (api_version, kind) = (
        object.get("apiVersion").text().unwrap_or_default(),
        object.get("kind").text()?,
    );
    [Kind::Postgresql, Kind::Crunchy]
        .into_iter()
        .find_map(|known| {
            let is_meant = closest(kind, [known.name()]).is_some()
                && (api_version.starts_with(known.group())
                    || (kind == known.name() && !api_version.contains('.')));
            is_meant.then(|| {
                format!(
                    "this looks like a {}, but then kind must be {} and apiVersion {}/VERSION",
                    known.name(),
                    known.name(),
                    known.group()
                )
            })
        })
}
