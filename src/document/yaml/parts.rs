//! Cuts a stream of documents into parts that can be read by themselves, so that a long file takes
//! only the memory of its largest document.

use std::io::{BufRead, Read};

use serde::de::IgnoredAny;

use super::encoding::{decode, is_utf16};
use super::position::ReadError;

/// Small documents are gathered up to this size, which saves setting up a parser for each.
const PART_BYTES: usize = 32 << 10;
pub const MAX_BYTES: usize = 512 << 20;

/// One or more whole documents.
pub struct Part {
    pub text: String,
    /// How many lines of the file come before it.
    pub lines_before: usize,
}

#[derive(Debug, thiserror::Error)]
pub enum PartError {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("it is larger than {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    #[error(transparent)]
    Encoding(ReadError),
}

/// It ends after the first error.
pub struct Parts<R> {
    input: Option<R>,
    /// The line that begins the next part.
    pending: Vec<u8>,
    lines_before: usize,
}

impl<R: BufRead> Parts<R> {
    pub fn new(input: R) -> Self {
        Self {
            input: Some(input),
            pending: Vec::new(),
            lines_before: 0,
        }
    }

    fn read_part(&mut self, mut input: R) -> Result<Part, PartError> {
        let mut bytes = std::mem::take(&mut self.pending);
        let (mut follows_directive, mut next_json_test) = (false, PART_BYTES);
        loop {
            let (start, room) = (bytes.len(), MAX_BYTES + 1 - bytes.len());
            if (&mut input)
                .take(room as u64)
                .read_until(b'\n', &mut bytes)?
                == 0
            {
                break;
            } else if bytes.len() > MAX_BYTES {
                return Err(PartError::TooLarge);
            }
            let (before, line) = bytes.split_at(start);
            let begins_document = match line {
                [b'-', b'-', b'-', b' ' | b'\t' | b'\r' | b'\n', ..] => !follows_directive,
                [b'{', ..] if start >= next_json_test => {
                    next_json_test = 2 * start;
                    str::from_utf8(before).is_ok_and(is_json)
                }
                _ => false,
            };
            if begins_document && start >= PART_BYTES && !is_utf16(&bytes) {
                self.pending = bytes.split_off(start);
                self.input = Some(input);
                break;
            }
            if !matches!(line.trim_ascii_start(), [] | [b'#', ..]) {
                follows_directive = line.starts_with(b"%");
            }
        }
        let lines_before = self.lines_before;
        self.lines_before += bytes.iter().filter(|byte| **byte == b'\n').count();
        let text = decode(bytes).map_err(|error| {
            self.input = None;
            PartError::Encoding(error.after_lines(lines_before))
        })?;
        Ok(Part { text, lines_before })
    }
}

impl<R: BufRead> Iterator for Parts<R> {
    type Item = Result<Part, PartError>;

    fn next(&mut self) -> Option<Self::Item> {
        let input = self.input.take()?;
        Some(self.read_part(input))
    }
}

/// The ends of the values in `text`, if it is a stream of JSON objects.
pub fn json_ends(text: &str) -> Option<Vec<usize>> {
    if !text.trim_start().starts_with('{') {
        return None;
    }
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    std::iter::from_fn(|| Some(values.next()?.ok().map(|_| values.byte_offset()))).collect()
}

pub fn is_json(text: &str) -> bool {
    json_ends(text).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_are_small_and_hold_the_same_documents_on_the_same_lines() {
        let documents = |text: &str, lines_before: usize| {
            let mut found = Vec::new();
            let note = |located: crate::document::yaml::Located<'_>| {
                let json = serde_json::to_string(&located.root()).unwrap();
                found.push((json, lines_before + located.position(0, true).line));
            };
            crate::document::yaml::read(text, note).unwrap();
            found
        };
        for document in [
            "---\na: 1\n",
            "--- {a: 1}\r\n",
            "%YAML 1.1\n# note\n---\na: 1\n...\n---\nb: 2\n...\n",
            "---\na: |\n  ---\n---b: [\n {a: 1}]\n",
            "{\"a\": [\n{\"b\": 1}]}\n",
        ] {
            let text = document.repeat(20_000);
            let parts: Vec<Part> = Parts::new(text.as_bytes()).map(Result::unwrap).collect();
            assert!(
                parts.iter().all(|part| part.text.len() < 5 * PART_BYTES),
                "{document}"
            );
            let found = parts
                .iter()
                .flat_map(|part| documents(&part.text, part.lines_before));
            assert!(found.eq(documents(&text, 0)), "{document}");
        }
    }
}
