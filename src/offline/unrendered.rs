//! Tells which documents outside the rendered roots are not manifests to apply: templates, and
//! other programs' files that are no YAML.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::crd::{crunchy, zalando};
use crate::document::Node;
use crate::document::yaml::{Chunk, Located, ReadError};
use crate::repository::signs::{holds_our_kind, pattern};
use crate::repository::walk::{Source, text_of};
use crate::rules::Kind;

/// The text of a template of a Helm chart, which may happen to be valid YAML.
pub fn template_in_chart(source: &Source) -> Option<String> {
    let real = source.real.as_deref().filter(|_| !source.is_named)?;
    real.ancestors()
        .find(|it| it.ends_with("templates") && it.with_file_name("Chart.yaml").is_file())?;
    text_of(real).filter(|text| text.contains("{{"))
}

/// Whether a file that cannot be read is none of our business.
pub fn is_foreign(source: &Source) -> bool {
    // In UTF-16 without a byte-order mark, which kubectl cannot read, ASCII stands between NULs.
    let find_out = || text_of(&source.at).is_some_and(|it| !holds_our_kind(&it.replace('\0', "")));
    !source.is_named && *source.is_foreign.get_or_init(find_out)
}

/// Whether a manifest has all the fields that its kind requires.
pub fn is_whole(object: Node<'_>) -> bool {
    let shape = match Kind::of(object) {
        Some(Kind::Crunchy) => crunchy::SPEC,
        Some(Kind::Postgresql) => zalando::SPEC,
        _ => return true,
    };
    let mut required = shape.fields().iter().filter(|field| field.required);
    required.all(|field| object.at(&["spec", field.name]).is_set())
}

/// ytt keeps its directives in comments, and anyone may write a comment that looks like one. So it
/// counts only where the manifest lacks something for it: a value that an expression stands for,
/// or what an overlay leaves out.
pub fn is_for_ytt(
    object: Node<'_>,
    document: &Located,
    chunk: &Chunk<'_>,
    source: &Source,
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
    let text = chunk.text;
    if Kind::of(object).is_none() || !text.contains("#@") {
        return false;
    }
    let lines: Vec<&str> = text.lines().collect();
    let is_filled_in = |node: Node<'_>| {
        let line = lines.get(
            document
                .position(node.anchor(), true)
                .line
                .saturating_sub(chunk.origin.line),
        );
        line.is_some_and(|line| EXPRESSION.is_match(line))
    };
    // An expression needs a name, which may be defined in another document.
    let has_code = || CODE.is_match(&text_of(&source.at).unwrap_or_else(|| text.to_owned()));
    (has_gap(object, &is_filled_in) && has_code()) || (!is_whole(object) && OVERLAY.is_match(text))
}

/// Whether the markup of Go's templates, of Jinja or of ERB is what keeps a document from being
/// YAML. A plain manifest may hold some in its strings, for Vault's agent or an alert.
pub fn is_template(chunk: &Chunk<'_>, fault: &ReadError) -> bool {
    static VALUES: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\$?\{\{.*?\}\}+|<%=.*?%>|[@%]+\w+[@%]+"));
    static DIRECTIVE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"^(- )?([\w./-]+: *)?(\{\{|\{%|<%)|^\$\{.*\}$"#));
    static OPENS_BLOCK: LazyLock<Regex> = LazyLock::new(|| pattern(r"[:-] +[|>][-+0-9]* *(#.*)?$"));
    let mut block_indent = None;
    let has_directive = chunk.text.lines().any(|line| {
        let (content, indent) = (line.trim(), line.len() - line.trim_start().len());
        if block_indent.is_some_and(|above| indent > above || content.is_empty()) {
            return false;
        }
        block_indent = OPENS_BLOCK.is_match(content).then_some(indent);
        DIRECTIVE.is_match(content)
    });
    let line = chunk
        .text
        .lines()
        .nth(fault.position.line.saturating_sub(chunk.origin.line));
    has_directive || line.is_some_and(|it| VALUES.is_match(it))
}

/// Inside brackets, the braces of `${name}` are no YAML. `$NAME__` is, and is as long.
pub fn without_braces(text: &str) -> Option<String> {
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
    VARIABLE
        .is_match(text)
        .then(|| VARIABLE.replace_all(text, plain).into_owned())
}
