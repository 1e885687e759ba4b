//! The encodings in which kubectl reads a file.

use super::position::{Position, ReadError, fault, position_after};

/// How two bytes make a unit, if the text is in UTF-16.
fn utf16_unit(bytes: &[u8]) -> Option<fn([u8; 2]) -> u16> {
    match bytes {
        [0xff, 0xfe, ..] | [1..=127, 0, ..] => Some(u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, 1..=127, ..] => Some(u16::from_be_bytes),
        _ => None,
    }
}

pub fn is_utf16(bytes: &[u8]) -> bool {
    utf16_unit(bytes).is_some()
}

/// The text of a file in UTF-8 or UTF-16, without its byte-order mark.
pub fn decode(bytes: Vec<u8>) -> Result<String, ReadError> {
    let start = Position { line: 1, column: 1 };
    let unit = match utf16_unit(&bytes) {
        Some(unit) => unit,
        None => {
            return String::from_utf8(bytes)
                .map(without_marks)
                .or_else(|error| {
                    let valid = String::from_utf8_lossy(
                        &error.as_bytes()[..error.utf8_error().valid_up_to()],
                    );
                    fault(
                        position_after(&valid, start),
                        "this is neither UTF-8 nor UTF-16; save the file as UTF-8",
                    )
                });
        }
    };
    let (pairs, odd_byte) = bytes.as_chunks::<2>();
    let mut text = String::new();
    let whole = char::decode_utf16(pairs.iter().map(|pair| unit(*pair)))
        .all(|c| c.map(|c| text.push(c)).is_ok());
    if whole && odd_byte.is_empty() {
        Ok(without_marks(text))
    } else {
        fault(
            position_after(&text, start),
            "this is broken UTF-16; save the file as UTF-8",
        )
    }
}

/// Removes the byte-order marks. Files that were joined with `cat` have one at the start of each.
fn without_marks(text: String) -> String {
    if text.contains('\u{feff}') {
        text.trim_start_matches('\u{feff}')
            .replace("\n\u{feff}", "\n")
    } else {
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_gives_the_same_text() {
        let text = "a: é\n";
        let utf16 = |mark: &str, bytes: fn(u16) -> [u8; 2]| {
            format!("{mark}{text}")
                .encode_utf16()
                .flat_map(bytes)
                .collect::<Vec<u8>>()
        };
        for bytes in [
            format!("\u{feff}{text}").into_bytes(),
            utf16("\u{feff}", u16::to_le_bytes),
            utf16("\u{feff}", u16::to_be_bytes),
            utf16("", u16::to_le_bytes),
        ] {
            assert_eq!(decode(bytes).unwrap(), text);
        }
        assert_eq!(
            decode(b"a: 1\nb: \xe9".to_vec()).unwrap_err().position,
            Position { line: 2, column: 4 }
        );
    }
}
