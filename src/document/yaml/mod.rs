//! Documents from YAML or JSON text as kubectl reads it, with the position of every value.

mod encoding;
mod parts;
mod position;
mod reader;

pub use parts::is_json;
use parts::json_ends;
pub use parts::{MAX_BYTES, Part, PartError, Parts};
pub use position::{Position, ReadError};
use position::{fault, position_after};
pub use reader::Located;
use reader::read_stream;

/// Calls `each` with every document that is not empty, up to the first fault.
pub fn read<'a>(text: &'a str, mut each: impl FnMut(Located<'a>)) -> Result<(), ReadError> {
    let mut origin = Position { line: 1, column: 1 };
    let mut start = 0;
    for end in json_ends(text).unwrap_or_else(|| vec![text.len()]) {
        let part = &text[start..end];
        read_stream(part, origin, &mut each)?;
        origin = position_after(part, origin);
        start = end;
    }
    Ok(())
}

/// The first document of `text` as JSON; null if there is none.
pub fn to_json(text: &str) -> Result<serde_json::Value, ReadError> {
    let mut first = None;
    read(text, |located| {
        first.get_or_insert_with(|| {
            serde_json::to_value(located.root())
                .or_else(|error| fault(located.position(0, true), error.to_string()))
        });
    })?;
    first.unwrap_or(Ok(serde_json::Value::Null))
}

/// YAML that kubectl reads back as the same value.
pub fn to_yaml(value: &impl serde::Serialize) -> anyhow::Result<String> {
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
    Ok(serde_saphyr::to_string_with_options(value, options)?)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn anchors_merges_and_repeated_keys_read_as_in_kubectl() {
        let text = "a: &a {x: 1, z: 2}\nb: {x: 0, <<: *a, z: 3}\nc: 1\nc: !!str on\non: '0600'";
        let expected =
            json!({"a": {"x": 1, "z": 2}, "b": {"x": 1, "z": 3}, "c": "on", "true": "0600"});
        assert_eq!(to_json(text).unwrap(), expected);
    }

    #[test]
    fn json_streams_keep_their_positions_tabs_and_escapes() {
        let mut found = Vec::new();
        read(
            "{\"a\":\"\\ud83d\\ude00\\/\"}\n{\n\t\"a\": \"b\"}",
            |located| {
                let a = located.root().get("a");
                let Position { line, column } = located.position(a.anchor(), false);
                found.push((a.text().unwrap().to_owned(), line, column));
            },
        )
        .unwrap();
        assert_eq!(found, [("😀/".to_owned(), 1, 6), ("b".to_owned(), 3, 7)]);
    }

    #[test]
    fn alias_bombs_deep_nesting_and_cycles_are_errors() {
        let mut bomb = "a0: &a0 [x]\n".to_owned();
        let mut tower = bomb.clone();
        for level in 1..200 {
            if level < 30 {
                bomb += &format!("a{level}: &a{level} [*a{0}, *a{0}, *a{0}]\n", level - 1);
            }
            tower += &format!("a{level}: &a{level} [*a{}]\n", level - 1);
        }
        let brackets = "[".repeat(150) + &"]".repeat(150);
        for (text, cause) in [
            (&*bomb, "aliases expanded"),
            (&tower, "levels deep"),
            (&brackets, "levels deep"),
            ("a: &a [*a]", "alias"),
        ] {
            let error = to_json(text).unwrap_err();
            assert!(error.cause.contains(cause), "{error}");
        }
    }
}
