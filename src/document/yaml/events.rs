//! libyaml's events, with the few differences between it and kubectl's descendant of it made up.

use std::borrow::Cow;
use std::io::{Chain, Read};
use std::sync::LazyLock;

use libyaml_safer::{EventData, Mark, Parser, ScalarStyle};
use regex::{Captures, Regex};

use super::position::{Position, ReadError, fault, position_after};

/// Stands for the backslash of `\'`, an escape that only kubectl knows. Unicode keeps these two
/// noncharacters for a program's own use.
const BACKSLASH: char = '\u{10fffe}';
/// Parts a tag from a comma behind it, at which the parser would panic.
const GAP: char = '\u{10ffff}';

/// YAML that libyaml reads as kubectl reads `text`.
pub fn adapted(text: &str) -> Cow<'_, str> {
    static PLACES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\\[\\']|(![^\s,\\]*|>),").expect("the pattern is well-formed")
    });
    PLACES.replace_all(text, |found: &Captures<'_>| {
        match (&found[0], found.get(1)) {
            (_, Some(tag)) => format!("{}{GAP},", tag.as_str()),
            (r"\'", _) => format!("{BACKSLASH}'"),
            (other, _) => other.to_owned(),
        }
    })
}

/// YAML for the JSON in `text`. YAML has no surrogate pairs, and some characters that JSON allows
/// in a string are line breaks or are forbidden there.
pub fn adapted_json(text: &str) -> Cow<'_, str> {
    static PLACES: LazyLock<Regex> = LazyLock::new(|| {
        let escapes = r"(?i)\\\\|\\u(d[89a-f]..)(?:\\u(d[c-f]..))?";
        Regex::new(&format!(r"{escapes}|[\t\x7f-\x9f\u2028\u2029\ufffe\uffff]"))
            .expect("the pattern is well-formed")
    });
    PLACES.replace_all(text, |found: &Captures<'_>| {
        let halves = found.iter().skip(1).flatten();
        let units = halves.filter_map(|it| u16::from_str_radix(it.as_str(), 16).ok());
        let escape = |c| format!(r"\U{:08x}", u32::from(c));
        match &found[0] {
            r"\\" => r"\\".to_owned(),
            "\t" => " ".to_owned(),
            _ if found.get(1).is_some() => String::from_utf16_lossy(&Vec::from_iter(units))
                .chars()
                .map(escape)
                .collect(),
            raw => raw.chars().map(escape).collect(),
        }
    })
}

pub struct Events<'a> {
    parser: Parser<Chain<&'a [u8], &'a [u8]>>,
    text: &'a str,
    /// Where the text starts in its file.
    origin: Position,
}

impl<'a> Events<'a> {
    pub fn new(text: &'a str, origin: Position) -> Self {
        let mut parser = Parser::new();
        // kubectl ends the last line too.
        let end = if text.ends_with('\n') { "" } else { "\n" };
        parser.set_encoding(libyaml_safer::Encoding::Utf8);
        parser.set_input(text.as_bytes().chain(end.as_bytes()));
        Self {
            parser,
            text,
            origin,
        }
    }

    fn position(&self, mark: Mark) -> Position {
        let first_column = if mark.line == 0 {
            self.origin.column
        } else {
            1
        };
        Position {
            line: self.origin.line + mark.line as usize,
            column: first_column + mark.column as usize,
        }
    }

    pub fn next(&mut self) -> Result<(EventData, Position), ReadError> {
        let mut event = match self.parser.parse() {
            Ok(event) => event,
            Err(error) => return self.explain(&error),
        };
        if let EventData::Scalar { value, style, .. } = &mut event.data
            && !value.is_ascii()
        {
            let is_escape = *style == ScalarStyle::DoubleQuoted;
            *value = value
                .replace(GAP, "")
                .replace(BACKSLASH, if is_escape { "" } else { "\\" });
        }
        let mut position = self.position(event.start_mark);
        if let EventData::Scalar { anchor, tag, .. } = &event.data
            && (anchor.is_some() || tag.is_some())
        {
            position = self.behind_properties(event.start_mark);
        }
        Ok((event.data, position))
    }

    /// A scalar's mark is that of its anchor or its tag, and people look for the value.
    fn behind_properties(&self, mark: Mark) -> Position {
        let whole = self.text.get(mark.index as usize..).unwrap_or_default();
        let mut rest = whole;
        while rest.starts_with(['&', '!'])
            && let Some((_, behind)) = rest.split_once([' ', '\n'])
        {
            rest = behind.trim_start_matches(' ');
        }
        let skipped = &whole[..whole.len() - rest.len()];
        position_after(
            if skipped.contains('\n') { "" } else { skipped },
            self.position(mark),
        )
    }

    fn explain<T>(&self, error: &libyaml_safer::Error) -> Result<T, ReadError> {
        // Only a forbidden character has no mark.
        let is_forbidden = |c: char| c.is_control() && !c.is_whitespace();
        let position = match error.problem_mark() {
            // The end of the text is on its last line, and not behind it.
            Some(mark) => self
                .position(mark)
                .min(position_after(self.text.trim_end(), self.origin)),
            None => position_after(
                self.text.split(is_forbidden).next().unwrap_or(""),
                self.origin,
            ),
        };
        let context = error.context().zip(error.context_mark());
        let context = context.filter(|it| self.position(it.1).line < position.line);
        let context =
            context.map(|(it, mark)| format!(" {it} from line {}", self.position(mark).line));
        fault(
            position,
            error.problem().to_owned() + &context.unwrap_or_default(),
        )
    }
}
