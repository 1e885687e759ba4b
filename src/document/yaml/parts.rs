//! Cuts a stream of documents into parts that can be read by themselves, so that a long file takes
//! only the memory of its largest document.

use std::io::{BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::split::{after_separator, is_json};

/// Small documents are gathered up to this size, which saves setting up a parser for each.
const PART_BYTES: usize = 32 << 10;
pub const MAX_BYTES: usize = 512 << 20;

/// One or more whole documents.
#[derive(Clone)]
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
}

/// As kubectl decodes: UTF-8 unless a byte-order mark says UTF-16, with U+FFFD for a bad byte.
pub fn decoded(input: impl Read) -> impl BufRead {
    let mut decoder = DecodeReaderBytesBuilder::new();
    BufReader::new(
        decoder
            .encoding(Some(encoding_rs::UTF_8))
            .bom_override(true)
            .strip_bom(true)
            .build(input),
    )
}

/// It ends after the first error.
pub struct Parts<R> {
    input: Option<R>,
    /// The line that begins the next part.
    pending: String,
    lines_before: usize,
}

impl<R: BufRead> Parts<R> {
    pub fn new(input: R) -> Self {
        Self {
            input: Some(input),
            pending: String::new(),
            lines_before: 0,
        }
    }

    fn read_part(&mut self, mut input: R) -> Result<Part, PartError> {
        let mut text = std::mem::take(&mut self.pending);
        let mut next_json_test = PART_BYTES;
        loop {
            let (start, room) = (text.len(), MAX_BYTES + 1 - text.len());
            if (&mut input).take(room as u64).read_line(&mut text)? == 0 {
                break;
            } else if text.len() > MAX_BYTES {
                return Err(PartError::TooLarge);
            }
            let (before, line) = text.split_at(start);
            let begins_document = if line.starts_with('{') && start >= next_json_test {
                next_json_test = 2 * start;
                is_json(before)
            } else {
                start >= PART_BYTES && after_separator(line).is_some()
            };
            if begins_document {
                self.pending = text.split_off(start);
                self.input = Some(input);
                break;
            }
        }
        let lines_before = self.lines_before;
        self.lines_before += text.matches('\n').count();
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_decoded_as_kubectl_decodes_it() {
        let text = "\u{feff}a: é\n";
        let utf16 = |bytes: fn(u16) -> [u8; 2]| Vec::from_iter(text.encode_utf16().flat_map(bytes));
        let read = |bytes: &[u8]| std::io::read_to_string(decoded(bytes)).unwrap();
        for bytes in [
            text.into(),
            utf16(u16::to_le_bytes),
            utf16(u16::to_be_bytes),
        ] {
            assert_eq!(read(&bytes), "a: é\n");
        }
        assert_eq!(read(b"# caf\xe9\n"), "# caf\u{fffd}\n");
    }

    #[test]
    fn parts_are_small_and_hold_the_same_documents_on_the_same_lines() {
        let documents = |text: &str, lines_before: usize| {
            let mut found = Vec::new();
            let note = |located: crate::document::yaml::Located| {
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
