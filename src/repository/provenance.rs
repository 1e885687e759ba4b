//! Finds the line that a person would edit to change a value of a rendered object.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use regex::Regex;

use super::signs::names_ours;
use crate::document::Node;
use crate::document::yaml::{self, Located, Position};
use crate::syntax::path::tidied;
use crate::syntax::placeholder::holds_placeholder;

/// A place in a file.
#[derive(Clone)]
pub struct Spot {
    pub file: PathBuf,
    pub position: Position,
    /// The text of its line.
    pub line: Option<String>,
}

impl Spot {
    /// For what has no better place than a file's line.
    pub fn at(file: impl Into<PathBuf>, line: usize) -> Self {
        Self {
            file: file.into(),
            position: Position { line, column: 1 },
            line: None,
        }
    }
}

/// The text of a file, or of a part of it.
pub struct Sheet {
    pub file: PathBuf,
    pub text: String,
    pub lines_before: usize,
}

impl Sheet {
    fn spot(&self, position: Position) -> Spot {
        let line = self
            .text
            .lines()
            .nth(position.line.saturating_sub(self.lines_before + 1));
        Spot {
            file: self.file.clone(),
            position,
            line: line.map(str::to_owned),
        }
    }
}

/// A document of a sheet, or one within a block of text there, such as an inline patch.
struct Parsed {
    sheet: usize,
    located: Located,
    indent: usize,
    /// For an inline patch, the name in its target.
    target: Option<String>,
}

/// The number of a document, and an anchor in it.
type Place = (usize, u32);

#[derive(Default)]
struct Index {
    /// By their kinds and names.
    objects: HashMap<String, HashMap<String, Vec<Place>>>,
    /// Those of JSON patches, each with the pattern for the names that it is applied to.
    operations: Vec<(Place, Option<String>)>,
}

/// What a root's objects are made of.
pub struct Provenance {
    /// Those that override come first.
    sheets: Vec<Sheet>,
    /// Where a value stands whose source cannot be told.
    root: Spot,
    documents: OnceLock<Vec<Parsed>>,
    index: OnceLock<Index>,
}

fn children(node: Node<'_>) -> impl Iterator<Item = (&str, Node<'_>)> {
    node.fields().chain(node.items().map(|it| ("", it)))
}

fn each_node<'a>(
    keys: &mut Vec<&'a str>,
    node: Node<'a>,
    each: &mut impl FnMut(&[&'a str], Node<'a>),
) {
    each(keys, node);
    for (key, child) in children(node) {
        keys.push(key);
        each_node(keys, child, each);
        keys.pop();
    }
}

/// Whether `written` may be `object`, or a patch of it, before it got a prefix or a suffix.
pub fn may_become(written: Node<'_>, object: Node<'_>) -> bool {
    let [ours, theirs] = [written, object].map(|it| it.at(&["metadata", "name"]).text());
    written.get("kind").text() == object.get("kind").text()
        && ours.zip(theirs).is_some_and(|it| may_be_named(it.0, it.1))
}

fn may_be_named(written: &str, rendered: &str) -> bool {
    rendered.contains(written) || holds_placeholder(written)
}

/// How many of its values a rendered node has from a written one.
fn shared(rendered: Node<'_>, written: Node<'_>) -> usize {
    // Lists are compared item by item only as far as people write them.
    const MOST_ITEMS: usize = 200;
    if !rendered.has_children() {
        return usize::from(written.exists() && rendered.value() == written.value());
    }
    let of_item = |item| {
        written
            .items()
            .take(MOST_ITEMS)
            .map(|it| shared(item, it))
            .max()
    };
    let fields = rendered
        .fields()
        .map(|(key, it)| shared(it, written.get(key)));
    fields
        .chain(rendered.items().take(MOST_ITEMS).filter_map(of_item))
        .sum()
}

/// The place in `written` that the `steps` through the rendered object lead to.
fn follow<'a>(written: Node<'a>, steps: &[(&'a str, Node<'_>)]) -> Option<Node<'a>> {
    steps
        .iter()
        .try_fold(written, |node, (key, rendered)| match node.is_map() {
            true => Some(node.get(key)).filter(Node::exists),
            false => Vec::from_iter(node.items())
                .into_iter()
                .rev()
                .max_by_key(|it| shared(*rendered, *it)),
        })
}

/// The same, in the value of an operation of a JSON patch.
fn follow_operation<'a>(operation: Node<'a>, steps: &[(&'a str, Node<'_>)]) -> Option<Node<'a>> {
    let pointer = operation
        .get("path")
        .text()
        .filter(|_| operation.get("op").is_set())?;
    let keys = Vec::from_iter(pointer.split('/').skip(1).map(|it| it.replace("~1", "/")));
    let (first, rest) = steps.split_at_checked(keys.len())?;
    let is_on_the_way = keys
        .iter()
        .zip(first)
        .all(|(key, step)| step.0.is_empty() || key == step.0);
    follow(
        Some(operation.get("value")).filter(|_| is_on_the_way)?,
        rest,
    )
}

impl Provenance {
    pub fn new(sheets: Vec<Sheet>, root: Spot) -> Self {
        Self {
            sheets,
            root,
            documents: OnceLock::new(),
            index: OnceLock::new(),
        }
    }

    fn documents(&self) -> &[Parsed] {
        self.documents.get_or_init(|| {
            let mut found = Vec::new();
            for (number, sheet) in self.sheets.iter().enumerate() {
                self.parse(number, &sheet.text, (sheet.lines_before, 0), &mut found);
            }
            found
        })
    }

    fn parse(
        &self,
        sheet: usize,
        text: &str,
        (lines, indent): (usize, usize),
        into: &mut Vec<Parsed>,
    ) {
        const DEEPEST_INDENT: usize = 100;
        for chunk in yaml::chunks(text, lines) {
            // A template is searched as text.
            let _ = chunk.read(|located| {
                let mut blocks = Vec::new();
                each_node(&mut Vec::new(), located.root(), &mut |_, node| {
                    let target = node.at(&["target", "name"]).text();
                    let texts = children(node).filter_map(|(_, it)| Some((it, it.text()?, target)));
                    blocks.extend(texts.filter(|it| it.1.contains('\n')));
                });
                // The last patch is the one that counts.
                for (node, block, target) in blocks.into_iter().rev() {
                    let line = located.position(node.anchor(), false).line;
                    let first = self.sheets[sheet]
                        .spot(Position {
                            line: line + 1,
                            column: 1,
                        })
                        .line;
                    let first = first.unwrap_or_default();
                    let deeper = first.len() - first.trim_start().len();
                    // Only a literal block has the lines that the file has.
                    let is_literal = block.lines().next() == Some(first.trim_start());
                    if is_literal && deeper > indent && deeper < DEEPEST_INDENT {
                        let first = into.len();
                        self.parse(sheet, block, (line, deeper), into);
                        into[first..]
                            .iter_mut()
                            .for_each(|it| it.target = target.map(str::to_owned));
                    }
                }
                into.push(Parsed {
                    sheet,
                    located,
                    indent,
                    target: None,
                });
            });
        }
    }

    fn spot(&self, parsed: &Parsed, node: Node<'_>, at_key: bool) -> Spot {
        let Position { line, column } = parsed.located.position(node.anchor(), at_key);
        self.sheets[parsed.sheet].spot(Position {
            line,
            column: column + parsed.indent,
        })
    }

    /// Of `object`'s value with this `anchor`. What cannot be told stands at the root.
    pub fn locate(&self, object: Node<'_>, anchor: u32, at_key: bool) -> Spot {
        let (mut steps, mut node) = (Vec::new(), object);
        while let Some(step) = children(node).find(|it| it.1.holds(object.anchored_at(anchor))) {
            steps.push(step);
            node = step.1;
        }
        let key = steps.last().map_or("", |it| it.0);
        (self.in_manifests(object, &steps, at_key))
            .or_else(|| self.in_templates(key, node, at_key))
            .or_else(|| self.in_values(&steps, node, at_key))
            .unwrap_or_else(|| self.root.clone())
    }

    fn index(&self) -> &Index {
        self.index.get_or_init(|| {
            let (mut index, mut targets) = (Index::default(), Vec::new());
            for (number, parsed) in self.documents().iter().enumerate() {
                each_node(&mut Vec::new(), parsed.located.root(), &mut |_, node| {
                    let (name, place) = (
                        node.at(&["metadata", "name"]).text(),
                        (number, node.anchor()),
                    );
                    if let Some((kind, name)) = node.get("kind").text().zip(name) {
                        let of_kind = index.objects.entry(kind.to_owned()).or_default();
                        of_kind.entry(name.to_owned()).or_default().push(place);
                    } else if node.get("op").is_set() {
                        index.operations.push((place, parsed.target.clone()));
                    }
                    let folder = self.sheets[parsed.sheet]
                        .file
                        .parent()
                        .unwrap_or(Path::new(""));
                    let file = node.get("path").text().map(|it| tidied(&folder.join(it)));
                    targets.extend(file.zip(node.at(&["target", "name"]).text()));
                });
            }
            for ((number, _), target) in index.operations.iter_mut().filter(|it| it.1.is_none()) {
                let file = tidied(&self.sheets[self.documents()[*number].sheet].file);
                let names = Vec::from_iter(targets.iter().filter(|it| it.0 == file).map(|it| it.1));
                *target = Some(names.join("|")).filter(|it| !it.is_empty());
            }
            index
        })
    }

    /// In a manifest or a patch that has the same value in the same place.
    fn in_manifests<'a>(
        &'a self,
        object: Node<'_>,
        steps: &[(&'a str, Node<'_>)],
        at_key: bool,
    ) -> Option<Spot> {
        let (index, rendered) = (self.index(), steps.last().map_or(object, |it| it.1));
        let name = object.at(&["metadata", "name"]).text().unwrap_or_default();
        let of_kind = index.objects.get(object.get("kind").text()?);
        // `db` is also a part of `db-reports`, so only the longest name is meant.
        let renamed = || {
            of_kind?
                .iter()
                .filter(|it| may_be_named(it.0, name))
                .max_by_key(|it| it.0.len())
        };
        let (written_name, own) = of_kind
            .and_then(|it| it.get_key_value(name))
            .or_else(renamed)
            .unzip();
        let is_target = |pattern: &String| {
            let names = [name, written_name.map_or(name, |it| it)];
            Regex::new(&format!("^(?:{pattern})$"))
                .is_ok_and(|it| names.iter().any(|name| it.is_match(name)))
        };
        let best = |places: &mut dyn Iterator<Item = &Place>| {
            let found = places.filter_map(|place| {
                let parsed = &self.documents()[place.0];
                let node = parsed.located.root().anchored_at(place.1).as_root();
                let written = if node.get("op").is_set() {
                    follow_operation(node, steps)
                } else {
                    follow(node, steps)
                }?;
                Some((
                    shared(rendered, written),
                    std::cmp::Reverse(*place),
                    parsed,
                    written,
                ))
            });
            found.filter(|it| it.0 > 0).max_by_key(|it| (it.0, it.1))
        };
        let operations = index
            .operations
            .iter()
            .filter(|it| it.1.as_ref().is_none_or(is_target));
        // kustomize ignores the name in a patch that has a target.
        let (.., parsed, node) =
            best(&mut own.into_iter().flatten().chain(operations.map(|it| &it.0)))
                .or_else(|| best(&mut of_kind?.values().flatten()))?;
        Some(self.spot(parsed, node, at_key))
    }

    /// The lines of our templates that have this key, each with what follows it.
    fn template_lines(&self, key: &str) -> Vec<(&Sheet, Position, &str)> {
        let mut found = Vec::new();
        for sheet in self
            .sheets
            .iter()
            .filter(|it| it.text.contains("{{") && names_ours(&it.text))
        {
            for (line, text) in (sheet.lines_before + 1..).zip(sheet.text.lines()) {
                let entry = text.trim_start_matches([' ', '-']);
                let value = entry.strip_prefix(key).and_then(|it| it.strip_prefix(':'));
                let position = Position {
                    line,
                    column: text.len() - entry.len() + 1,
                };
                found
                    .extend(value.map(|it| (sheet, position, it.trim().trim_matches(['"', '\'']))));
            }
        }
        found
    }

    /// In the only line of our templates that spells it out.
    fn in_templates(&self, key: &str, rendered: Node<'_>, at_key: bool) -> Option<Spot> {
        let mut lines = self.template_lines(key);
        lines.retain(|it| at_key || Some(it.2) == rendered.scalar().as_deref());
        let [(sheet, position, _)] = lines[..] else {
            return None;
        };
        Some(sheet.spot(position))
    }

    /// Among a chart's values or Flux's variables, if one fits better than the others of its file.
    fn in_values(
        &self,
        steps: &[(&str, Node<'_>)],
        rendered: Node<'_>,
        at_key: bool,
    ) -> Option<Spot> {
        let own_key = steps.last()?.0;
        let wanted = if at_key {
            own_key.into()
        } else {
            rendered.scalar()?
        };
        let lines = self.template_lines(own_key);
        let read = lines.iter().flat_map(|it| it.2.split(".Values.").skip(1));
        let read = Vec::from_iter(read.filter_map(|it| it.split([' ', '}', '|', ')']).next()));
        let mut found = Vec::new();
        for parsed in self.documents() {
            let root = parsed.located.root();
            let holds_values = ["HelmRelease", "Application", "Kustomization", "ConfigMap"];
            if root
                .get("kind")
                .text()
                .is_some_and(|it| !holds_values.contains(&it))
                || root.get("appVersion").is_set()
            {
                continue;
            }
            each_node(&mut Vec::new(), root, &mut |keys, node| {
                let is_key = at_key && keys.last() == Some(&own_key);
                let alike = keys.iter().rev().zip(steps.iter().rev());
                let alike = alike.take_while(|(key, step)| **key == step.0).count();
                // A short value under another key is as likely a coincidence.
                let is_value = node.scalar().is_some_and(|it| it == wanted)
                    && keys.first() != Some(&"metadata")
                    && (alike > 0 || (wanted.len() > 2 && !matches!(&*wanted, "true" | "false")));
                let is_read = || {
                    read.iter()
                        .any(|it| keys.ends_with(&Vec::from_iter(it.split('.'))))
                };
                found.extend(
                    (is_key || is_value).then(|| ((is_read(), alike), parsed, node, is_key)),
                );
            });
        }
        let best = found.iter().map(|it| it.0).max()?;
        found.retain(|it| it.0 == best);
        let (_, parsed, node, is_key) = *found.first()?;
        let is_alone = found[1..].iter().all(|it| it.1.sheet != parsed.sheet);
        is_alone.then(|| self.spot(parsed, node, is_key))
    }
}
