//! Takes a manifest's hidden values out of text about it: a finding, an operator's error, or a line
//! of its file. Such text may quote any part of a value, so it is compared word by word.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::BTreeSet;

use foldhash::HashSet;

use super::fields::harmless_part;
use crate::document::{Document, Node, pair_up};
use crate::postgres::value::boolean;
use crate::text::{HIDDEN, shown_key};

/// kubectl's copy of the manifest, which no message quotes.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const LOGIN_SIGNS: [char; 2] = ['@', '='];

#[derive(Default)]
pub struct Redactor<'a> {
    /// The words of the hidden values, in lower case.
    hidden: BTreeSet<String>,
    /// The keys and the harmless values.
    harmless: Vec<Cow<'a, str>>,
    /// Their words, which few messages need.
    harmless_words: OnceCell<HashSet<String>>,
}

fn words(text: &str) -> impl Iterator<Item = String> {
    let runs = text.split(|c: char| !c.is_alphanumeric());
    runs.filter(|it| !it.is_empty()).map(str::to_lowercase)
}

/// Those of a message, in which an escape such as `\n` can stand right before a word.
fn escaped_words(text: &str) -> impl Iterator<Item = String> {
    let after_escapes = text.split('\\').skip(1).filter_map(|rest| rest.get(1..));
    words(text).chain(after_escapes.filter_map(|rest| words(rest).next()))
}

/// Outside quotes, a word may be the message's own by chance, unless it does not look like one.
fn is_odd(word: &str) -> bool {
    word.len() >= 14 || (word.len() >= 6 && word.contains(|c: char| c.is_ascii_digit()))
}

/// The length of the quotation with which `text` begins.
fn quotation_length(text: &str) -> usize {
    let mut is_escaped = false;
    let is_end = |byte: u8| {
        let was_escaped = std::mem::replace(&mut is_escaped, false);
        is_escaped = byte == b'\\' && !was_escaped;
        byte == b'"' && !was_escaped
    };
    text.bytes()
        .skip(1)
        .position(is_end)
        .map_or(text.len(), |end| end + 2)
}

impl<'a> Redactor<'a> {
    pub fn of(manifests: impl IntoIterator<Item = Node<'a>>) -> Self {
        let mut redactor = Self::default();
        let mut earlier: Option<Node<'a>> = None;
        for manifest in manifests {
            let (spec, keys) = (manifest.get("spec"), &mut Vec::new());
            // Of an update's second spec, only what differs is news.
            let first = earlier
                .replace(spec)
                .filter(|it| it.is_map() && spec.is_map());
            for (key, node) in manifest.fields().filter(|(key, _)| *key != "status") {
                match first.filter(|_| key == "spec") {
                    Some(first) => pair_up(first.fields(), spec.fields(), |key, was, is| {
                        if !was.is_identical(is) {
                            redactor.gather(&mut vec!["spec"], key, is);
                        }
                    }),
                    None => redactor.gather(keys, key, node),
                }
            }
        }
        redactor
    }

    /// `redact` for what another program has said of a stored spec.
    pub fn redact_for(spec: &serde_json::Value, message: &str) -> String {
        Redactor::of([Document::of_fields(&[("spec", spec)]).root()]).redact(message)
    }

    fn gather(&mut self, keys: &mut Vec<&'a str>, key: &'a str, node: Node<'a>) {
        match shown_key(key) {
            LAST_APPLIED | "managedFields" => return,
            HIDDEN => self.hidden.extend(words(key)),
            _ => self.harmless.push(key.into()),
        }
        keys.push(key);
        self.gather_below(keys, node);
        keys.pop();
    }

    fn gather_below(&mut self, keys: &mut Vec<&'a str>, node: Node<'a>) {
        if let Some(value) = node.scalar() {
            let length = harmless_part(keys, &value).len();
            self.hidden.extend(words(&value[length..]));
            self.harmless.push(match value {
                Cow::Borrowed(text) => text[..length].into(),
                Cow::Owned(text) => text[..length].to_owned().into(),
            });
        }
        for (key, child) in node.fields() {
            self.gather(keys, key, child);
        }
        for item in node.items() {
            let depth = keys.len();
            if keys.last() == Some(&"env") {
                keys.extend(item.get("name").text());
            }
            self.gather_below(keys, item);
            keys.truncate(depth);
        }
    }

    fn is_harmless(&self, word: &str) -> bool {
        let all = || self.harmless.iter().flat_map(|it| words(it)).collect();
        self.harmless_words.get_or_init(all).contains(word)
    }

    fn is_secret(&self, word: &str) -> bool {
        self.hidden.contains(word) && !self.is_harmless(word)
    }

    fn quotes_a_secret(&self, quotation: &str) -> bool {
        let cut_word = quotation
            .strip_suffix("…\"")
            .and_then(|rest| words(rest).last());
        let begins_one = |start: String| {
            let mut from_there = self.hidden.range(start.clone()..);
            from_there
                .next()
                .is_some_and(|it| it.starts_with(&start) && self.is_secret(it))
        };
        escaped_words(quotation).any(|it| self.is_secret(&it)) || cut_word.is_some_and(begins_one)
    }

    fn reveals_a_secret(&self, run: &str) -> bool {
        let is_login = run.contains(LOGIN_SIGNS);
        (is_login || is_odd(run))
            && escaped_words(run).any(|it| (is_login || is_odd(&it)) && self.is_secret(&it))
    }

    /// Whether `redact` can change `message`, whatever the manifest. Few messages need a redactor.
    pub fn may_change(message: &str) -> bool {
        message.contains('"') || message.contains(LOGIN_SIGNS) || message.split(' ').any(is_odd)
    }

    /// `message` with `HIDDEN` for each quotation, and each run of other text, that holds a secret.
    pub fn redact(&self, message: &str) -> String {
        let (mut redacted, mut rest) = (String::with_capacity(message.len()), message);
        while !rest.is_empty() && !self.hidden.is_empty() {
            let is_quotation = rest.starts_with('"');
            let length = match is_quotation {
                true => quotation_length(rest),
                false => rest.find(['"', ' ']).unwrap_or(rest.len()).max(1),
            };
            let piece;
            (piece, rest) = rest.split_at(length);
            let is_secret = match is_quotation {
                true => self.quotes_a_secret(piece),
                false => self.reveals_a_secret(piece),
            };
            redacted += if is_secret { HIDDEN } else { piece };
        }
        redacted + rest
    }

    /// A line of the manifest's file without its comment, if all of it is known to be harmless.
    pub fn source_line<'l>(&self, line: &'l str) -> Option<&'l str> {
        let line = line.split('#').next()?.trim_end();
        let is_known = |word: String| {
            !self.hidden.contains(&word) && (self.is_harmless(&word) || boolean(&word).is_some())
        };
        words(line).all(is_known).then_some(line)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::yaml;
    use crate::text::Quoted;

    #[test]
    fn a_secret_goes_however_it_is_quoted_and_the_rest_stays() {
        let long = "swordfish".repeat(10);
        let spec = yaml(&format!(
            r#"{{teamId: shop, env: [{{name: A, value: "the \"open\"\nsesame"}},
               {{name: B, value: {long}}}], clone: {{cluster: 'pg://a:letmein@b'}}}}"#
        ));
        for (message, expected) in [
            (
                format!("{} is the one", Quoted("\"open\"")),
                "(hidden) is the one",
            ),
            (
                format!("{} of \"shop\"", Quoted("\nsesame")),
                "(hidden) of \"shop\"",
            ),
            (format!("{} is long", Quoted(&long)), "(hidden) is long"),
            (
                "no host pg://a:letmein@b here".to_owned(),
                "no host (hidden) here",
            ),
        ] {
            assert_eq!(Redactor::redact_for(&spec, &message), expected);
        }
    }
}
