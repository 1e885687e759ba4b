//! The forms that a setting's value can have, and how the operator reads each from text.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::model::settings::Values;

#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Form {
    Text,
    /// Text that stands for CPU or memory.
    Amount,
    /// Text that is one of these words, with `|` between them.
    #[strum(disabled)]
    Choice(&'static str),
    /// `NAME` or `NAMESPACE/NAME`.
    Name,
    Duration,
    Flag,
    /// Of 32 bits.
    Integer,
    /// Of 32 bits, with no sign.
    Count,
    /// Of 64 bits.
    Long,
    List,
    Map,
    Containers,
    Probe,
    /// Text in a ConfigMap, and a list of maps in an `OperatorConfiguration`.
    Roles,
}

impl Form {
    pub(super) fn named(name: &'static str) -> Option<Self> {
        match name.contains('|') {
            true => Some(Self::Choice(name)),
            false => name.parse().ok(),
        }
    }

    /// The value that a ConfigMap gives by `text`. Empty text stands for the zero of its type.
    pub fn of_text(self, text: &str) -> Option<Value> {
        Some(match self {
            Self::Flag => match text {
                "1" | "t" | "T" | "true" | "True" | "TRUE" => true.into(),
                "" | "0" | "f" | "F" | "false" | "False" | "FALSE" => false.into(),
                _ => return None,
            },
            Self::Integer | Self::Count | Self::Long if text.is_empty() => 0.into(),
            Self::Count if text.starts_with(['+', '-']) => return None,
            Self::Integer | Self::Count | Self::Long => {
                go_integer(text).filter(|it| self.holds(*it))?.into()
            }
            Self::List | Self::Containers => text.split(',').filter(|_| !text.is_empty()).collect(),
            Self::Map => pairs(text)?.into(),
            _ if text.is_empty() || self.takes_text(text) => text.into(),
            _ => return None,
        })
    }

    /// Whether a number is within the range of this form.
    pub fn holds(self, number: i64) -> bool {
        match self {
            Self::Integer => i32::try_from(number).is_ok(),
            Self::Count => u32::try_from(number).is_ok(),
            _ => self == Self::Long,
        }
    }

    /// Whether the operator can start with this text, for a form that is text in both kinds.
    pub fn takes_text(self, text: &str) -> bool {
        match self {
            Self::Duration => go_seconds(text).is_some(),
            Self::Name => {
                let name = text.split_once('/').map_or(text, |(_, name)| name);
                !name.trim_start_matches('/').is_empty()
            }
            _ => true,
        }
    }

    /// It completes "write …".
    pub fn description(self, is_text: bool) -> &'static str {
        match self {
            Self::Duration => "a time such as 90s, 30m or 24h",
            Self::Name => "NAME or NAMESPACE/NAME, or leave the key out",
            Self::Flag => "true or false",
            Self::Integer | Self::Long => "a whole number",
            Self::Count => "a whole number that is not negative",
            Self::Map if is_text => "key:value,key:value, with exactly one colon in each pair",
            Self::Map => "a map of texts",
            Self::Probe => "a map",
            Self::List => "a list of texts",
            Self::Containers | Self::Roles => "a list of maps",
            Self::Text | Self::Amount | Self::Choice(_) => "text, in quotes",
        }
    }
}

/// As Go reads a literal, in which a leading zero means octal.
fn go_integer(text: &str) -> Option<i64> {
    let unsigned = text
        .strip_prefix(['+', '-'])
        .unwrap_or(text)
        .to_ascii_lowercase();
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x", digits)) => (16, digits),
        Some(("0b", digits)) => (2, digits),
        Some(("0o", digits)) => (8, digits),
        _ => (if unsigned.starts_with('0') { 8 } else { 10 }, &*unsigned),
    };
    let is_sound = unsigned.split('_').all(|it| !it.is_empty()) && !digits.contains(['+', '-']);
    let size = i64::from_str_radix(&digits.replace('_', ""), radix)
        .ok()
        .filter(|_| is_sound)?;
    Some(if text.starts_with('-') { -size } else { size })
}

/// The length of one of Go's durations.
pub fn go_seconds(text: &str) -> Option<f64> {
    static PART: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"^([0-9]+\.?[0-9]*|\.[0-9]+)(ns|[uµμ]s|ms|s|m|h)").ok());
    let (mut rest, mut seconds) = (text.strip_prefix(['+', '-']).unwrap_or(text), 0.0);
    if rest == "0" {
        return Some(0.0);
    }
    loop {
        let (whole, [number, unit]) = PART.as_ref()?.captures(rest)?.extract();
        seconds += number.parse::<f64>().ok()?
            * match unit {
                "h" => 3600.0,
                "m" => 60.0,
                "s" => 1.0,
                "ms" => 1e-3,
                "ns" => 1e-9,
                _ => 1e-6,
            };
        rest = &rest[whole.len()..];
        if rest.is_empty() {
            return Some(if text.starts_with('-') {
                -seconds
            } else {
                seconds
            });
        }
    }
}

/// A comma in quotes does not end a pair. The quotes stay in the value.
fn pairs(text: &str) -> Option<Values> {
    let mut quote = None;
    let ends_pair = |c| {
        if matches!(c, '"' | '\'') && quote.is_none_or(|it| it == c) {
            quote = quote.xor(Some(c));
        }
        c == ',' && quote.is_none()
    };
    let pair = |item: &str| {
        let (key, value) = item.trim_matches([' ', '\t']).split_once(':')?;
        (!value.contains(':')).then(|| (key.to_owned(), value.into()))
    };
    let items = text.split(ends_pair).filter(|_| !text.is_empty());
    let all: Option<Values> = items.map(pair).collect();
    all.filter(|_| quote.is_none())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn text_is_read_as_the_operator_reads_it() {
        for (form, text, expected) in [
            (Form::Flag, "T", json!(true)),
            (Form::Flag, "yes", json!(null)),
            (Form::Flag, "true\n", json!(null)),
            (Form::Integer, "010", json!(8)),
            (Form::Integer, "-0x_1f", json!(-31)),
            (Form::Integer, "1_000", json!(1000)),
            (Form::Integer, "1__0", json!(null)),
            (Form::Integer, "--1", json!(null)),
            (Form::Integer, "3000000000", json!(null)),
            (Form::Count, "+1", json!(null)),
            (Form::Duration, "1h.5m", json!("1h.5m")),
            (Form::Duration, "0", json!("0")),
            (Form::Duration, "30", json!(null)),
            (Form::Duration, "1d", json!(null)),
            (Form::Name, "a/", json!(null)),
            (Form::Map, "a:'b,c', d: e", json!({"a": "'b,c'", "d": " e"})),
            (Form::Map, "a:'b", json!(null)),
            (Form::Map, "a:b,", json!(null)),
            (Form::Map, "a:https://b", json!(null)),
        ] {
            assert_eq!(form.of_text(text).unwrap_or_default(), expected, "{text}");
        }
    }
}
