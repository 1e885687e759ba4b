//! Users' text, made fit for a message, a log or a terminal.

use std::borrow::Cow;
use std::fmt;
use std::fmt::{Display, Write};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

const QUOTE_LIMIT: usize = 64;

/// `text` on one line and at most `limit` characters long, with nothing that a terminal would obey.
pub fn printable(text: &str, limit: usize) -> String {
    shown(text, limit).into_owned()
}

/// `printable`, without a copy of text that is fit as it is.
pub fn shown(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit && text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return text.into();
    }
    let mut out = String::with_capacity(text.len().min(limit));
    for (count, c) in text.chars().enumerate() {
        if count == limit {
            out.push('…');
            break;
        }
        let reorders_or_breaks = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if c.is_control() || reorders_or_breaks {
            out.extend(c.escape_default());
        } else {
            out.push(c);
        }
    }
    out.into()
}

/// Stands for text that may be a secret.
pub const HIDDEN: &str = "(hidden)";

/// A key, or the name of an object, is shown unless it is a login or an option that has strayed
/// there.
pub fn shown_key(key: &str) -> &str {
    // A variable may have a default: `${name:-db}`.
    match key.contains([':', '=']) && !key.starts_with("${") {
        true => HIDDEN,
        false => key,
    }
}

/// Shows a user's value in double quotes, shortened. Its own quotes are escaped, so that it can be
/// told where it ends.
pub struct Quoted<'a>(pub &'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        let escaped: Cow<'_, str> = match self.0.contains(['"', '\\']) {
            true => self.0.replace('\\', "\\\\").replace('"', "\\\"").into(),
            false => self.0.into(),
        };
        f.write_str(&shown(&escaped, QUOTE_LIMIT))?;
        f.write_char('"')
    }
}

/// `a`, `a or b`, `a, b or c`.
pub fn either<T: AsRef<str>>(choices: &[T]) -> String {
    let words: Vec<&str> = choices.iter().map(AsRef::as_ref).collect();
    match words.split_last() {
        None => String::new(),
        Some((last, [])) => (*last).to_owned(),
        Some((last, rest)) => format!("{} or {last}", rest.join(", ")),
    }
}

/// `a`, `a and b`, `a, b, c, d, e and 2 more`, or `None` if there is nothing to list.
pub fn listed(items: impl IntoIterator<Item = impl Display>) -> Option<String> {
    const MOST: usize = 5;
    let mut words: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    if words.len() > MOST {
        let hidden = words.split_off(MOST).len();
        words.push(format!("{hidden} more"));
    }
    let last = words.pop()?;
    Some(match words.is_empty() {
        true => last,
        false => format!("{} and {last}", words.join(", ")),
    })
}

/// `1 cluster`, `2 clusters`.
pub fn counted(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The candidate that `word` is most likely a misspelling of.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if word.len() > QUOTE_LIMIT {
        return None;
    }
    let fold = |text: &str| text.replace(['_', '-'], "").to_ascii_lowercase();
    let word = fold(word);
    let tolerance = (word.len() / 4).clamp(1, 3);
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(word.len()) <= tolerance + 6)
        .map(|candidate| (strsim::osa_distance(&word, &fold(candidate)), candidate))
        .filter(|(distance, _)| *distance <= tolerance)
        .min()
        .map(|(_, candidate)| candidate)
}

/// A short, stable fingerprint. It is stored in clusters, so the method cannot change.
pub fn fingerprint(bytes: &[u8]) -> String {
    let digest = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, bytes);
    digest.as_ref()[..12]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

/// For telling values apart in memory. It is never stored.
pub fn hash_of(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_shown_and_not_obeyed() {
        assert_eq!(
            printable("a\n\u{1b}[2J\u{202e}", 99),
            "a\\n\\u{1b}[2J\\u{202e}"
        );
    }

    #[test]
    fn long_text_is_cut_between_characters() {
        assert_eq!(printable("ééé", 2), "éé…");
    }

    #[test]
    fn only_a_near_word_is_suggested() {
        let words = ["numberOfInstances", "teamId"];
        assert_eq!(
            closest("number_of_instance", words),
            Some("numberOfInstances")
        );
        assert_eq!(closest("replicas", words), None);
    }

    #[test]
    fn the_fingerprint_is_the_start_of_sha_256() {
        assert_eq!(fingerprint(b"abc"), "ba7816bf8f01cfea414140de");
    }
}
