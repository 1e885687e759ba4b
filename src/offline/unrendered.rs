//! Reads the files of a repository, and tells which are not manifests to apply: templates, and
//! other programs' files that are no YAML.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::patches::Patches;
use super::walk::{Source, rough_text};
use crate::crd::{crunchy, zalando};
use crate::document::Node;
use crate::document::yaml::{self, Located, Part, ReadError};
use crate::rules::Kind;

/// Why a file, or a document in it, is passed over.
#[derive(Clone, Copy, PartialEq)]
pub enum SkipReason {
    /// It cannot be parsed, and holds none of our kinds.
    Foreign,
    /// It is a template for one of our kinds.
    Template,
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is well-formed")
}

fn holds_our_kind(text: &str) -> bool {
    static LINES: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let any = |values: [&str; 3]| values.map(regex::escape).join("|");
        let colon = r#"["']?\s*:?\s*["']?"#;
        // Further in, the kind is that of an embedded manifest, or of a kustomization's target.
        let top = r#"(- |[^\S\n]{0,2}|[^#\n]*[{,"][ "]*)"#;
        [
            pattern(&format!(
                r"(?m)^[^#\n]*apiVersion{colon}({})",
                any(Kind::ALL.map(Kind::group))
            )),
            pattern(&format!(
                r"(?m)^{top}kind{colon}({})\b",
                any(Kind::ALL.map(Kind::name))
            )),
        ]
    });
    LINES.iter().all(|line| line.is_match(text))
}

fn skip_reason(text: &str) -> SkipReason {
    if holds_our_kind(text) {
        SkipReason::Template
    } else {
        SkipReason::Foreign
    }
}

/// For a template of a Helm chart, which may happen to be valid YAML.
pub fn skip_reason_in_chart(source: &Source) -> Option<SkipReason> {
    let real = source.real.as_deref().filter(|_| !source.is_named)?;
    real.ancestors()
        .find(|it| it.ends_with("templates") && it.with_file_name("Chart.yaml").is_file())?;
    rough_text(real)
        .filter(|text| text.contains("{{"))
        .map(|text| skip_reason(&text))
}

/// Whether a file that cannot be read is none of our business.
pub fn is_foreign(source: &Source) -> bool {
    let find_out = || rough_text(&source.path).is_some_and(|text| !holds_our_kind(&text));
    !source.is_named && *source.is_foreign.get_or_init(find_out)
}

/// Why an object that was read from `located` is not what will be applied, if it is not.
pub fn why_unrendered(
    (source, part): (&Source, &Part),
    (located, lines_before): (&Located<'_>, usize),
    object: Node<'_>,
    patches: &Patches,
) -> Option<&'static str> {
    if patches.hold(source, object) {
        return Some("this is a kustomize patch, so check what kustomize build makes of it");
    }
    let line_of = |node: Node<'_>| {
        lines_before - part.lines_before + located.position(node.anchor(), true).line
    };
    is_for_ytt(object, (source, &part.text), line_of)
        .then_some("this is a template, so render it first")
}

/// ytt keeps its directives in comments, and anyone may write a comment that looks like one. So it
/// counts only where the manifest lacks something for it: a value that an expression stands for,
/// or what an overlay leaves out. `line_of` counts from 1 in `text`.
fn is_for_ytt(
    object: Node<'_>,
    (source, text): (&Source, &str),
    line_of: impl Fn(Node<'_>) -> usize,
) -> bool {
    static EXPRESSION: LazyLock<Regex> = LazyLock::new(|| pattern(r"[:-] +#@ +\S"));
    static CODE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?m)#@ +data\.values\b|^\s*#@ +(load\(|def |for .*:|\w+ *=)"));
    static OVERLAY: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^#@overlay/match\b"));
    fn has_gap(node: Node<'_>, is_filled_in: &impl Fn(Node<'_>) -> bool) -> bool {
        let mut children = node.fields().map(|(_, child)| child).chain(node.items());
        children.any(|it| {
            if it.is_set() {
                has_gap(it, is_filled_in)
            } else {
                is_filled_in(it)
            }
        })
    }
    if Kind::of(object).is_none() || !text.contains("#@") {
        return false;
    }
    let lines: Vec<&str> = text.lines().collect();
    let is_filled_in = |node: Node<'_>| {
        let line = lines.get(line_of(node).saturating_sub(1));
        line.is_some_and(|line| EXPRESSION.is_match(line))
    };
    let shape = match Kind::of(object) {
        Some(Kind::Crunchy) => crunchy::SPEC,
        _ => zalando::SPEC,
    };
    let mut required = shape.fields().iter().filter(|field| field.required);
    let is_whole = required.all(|field| object.at(&["spec", field.name]).is_set());
    // An expression needs a name, which may be defined in another document.
    let has_code = || CODE.is_match(&rough_text(&source.path).unwrap_or_else(|| text.to_owned()));
    (has_gap(object, &is_filled_in) && has_code()) || (!is_whole && OVERLAY.is_match(text))
}

/// Whether the markup of Go's templates, of Jinja or of ERB is what keeps a document from being
/// YAML. A plain manifest may hold some in its strings, for Vault's agent or an alert.
fn is_template(text: &str) -> bool {
    static VALUES: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\$?\{\{.*?\}\}+|\$\{.*?\}|<%=.*?%>|[@%]+\w+[@%]+"));
    static DIRECTIVE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"^(- )?([\w./-]+: *)?(\{\{|\{%|<%)|^\$\{.*\}$"#));
    static OPENS_BLOCK: LazyLock<Regex> = LazyLock::new(|| pattern(r"[:-] +[|>][-+0-9]* *(#.*)?$"));
    let mut block_indent = None;
    let has_directive = text.lines().any(|line| {
        let (content, indent) = (line.trim(), line.len() - line.trim_start().len());
        if block_indent.is_some_and(|above| indent > above || content.is_empty()) {
            return false;
        }
        block_indent = OPENS_BLOCK.is_match(content).then_some(indent);
        DIRECTIVE.is_match(content)
    });
    has_directive
        || (VALUES.is_match(text) && yaml::read(&VALUES.replace_all(text, "x"), |_| ()).is_ok())
}

/// Inside brackets, the braces of `${name}` are no YAML. `$NAME__` is, and is as long.
fn without_braces(text: &str) -> String {
    static VARIABLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$\{([^{}\n]+)\}"));
    let plain = |found: &Captures<'_>| {
        let name = found[1].chars().map(|c| {
            if c.is_ascii_alphabetic() {
                c.to_ascii_uppercase()
            } else {
                'X'
            }
        });
        format!("${}__", name.collect::<String>())
    };
    VARIABLE.replace_all(text, plain).into_owned()
}

/// The documents in a text, each after the number of lines before it.
fn split(text: &str) -> Vec<(usize, &str)> {
    let (mut starts, mut offset) = (vec![(0, 0)], 0);
    for (number, line) in text.split_inclusive('\n').enumerate() {
        if number > 0
            && line.starts_with("---")
            && line[3..].chars().next().is_none_or(char::is_whitespace)
        {
            starts.push((number, offset));
        }
        offset += line.len();
    }
    let ends = starts
        .iter()
        .skip(1)
        .map(|(_, offset)| *offset)
        .chain([text.len()]);
    starts
        .iter()
        .zip(ends)
        .map(|(&(lines, start), end)| (lines, &text[start..end]))
        .collect()
}

/// Calls `each` with every document of a part, and the number of lines from which its positions
/// count. It gives the templates that were passed over, or the fault that ends the file.
pub fn read_part(
    source: &Source,
    part: &Part,
    mut each: impl FnMut(&Located<'_>, usize),
) -> Result<Vec<SkipReason>, ReadError> {
    let mut last_line = 0;
    let Err(first_fault) = yaml::read(&part.text, |document| {
        last_line = document.position(0, true).line;
        each(&document, part.lines_before);
    }) else {
        return Ok(Vec::new());
    };
    let mut unread = split(&part.text);
    unread.retain(|(lines_before, _)| *lines_before >= last_line);
    if unread.is_empty() || is_foreign(source) {
        return Err(first_fault.after_lines(part.lines_before));
    }
    let mut skipped = Vec::new();
    for (lines, text) in unread {
        let lines = part.lines_before + lines;
        let Err(mut fault) = yaml::read(text, |document| each(&document, lines)) else {
            continue;
        };
        let repaired = without_braces(text);
        if yaml::read(&repaired, |document| each(&document, lines)).is_ok() {
            continue;
        }
        match is_template(text) {
            true if !source.is_named => {
                skipped.push(skip_reason(text));
                continue;
            }
            true if !fault.cause.contains("render") => {
                fault.cause += "; this is a template, so render it first"
            }
            _ => {}
        }
        return Err(fault.after_lines(lines));
    }
    Ok(skipped)
}
