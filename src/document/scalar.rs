//! Unquoted YAML scalars as kubectl types them: YAML 1.1, without its base 60 numbers.

use super::tree::Value;

/// The value of `text`, or `None` if it is a string.
pub fn resolve(text: &str) -> Option<Value<'static>> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => {
            Some(Value::Bool(true))
        }
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
            Some(Value::Bool(false))
        }
        _ if text.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '+' | '-' | '.')) => {
            let digits = text.replace('_', "");
            integer(&digits)
                .map(Value::Integer)
                .or_else(|| float(&digits).map(Value::Float))
        }
        _ => None,
    }
}

fn integer(text: &str) -> Option<i128> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with(['+', '-']) {
        return None;
    }
    let size = i128::from_str_radix(digits, radix).ok()?;
    Some(if text.starts_with('-') { -size } else { size })
}

fn float(text: &str) -> Option<f64> {
    let numeric = text
        .bytes()
        .all(|byte| byte.is_ascii_digit() || b"+-.eE".contains(&byte));
    text.parse()
        .ok()
        .filter(|number: &f64| numeric && number.is_finite())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scalars_are_typed_as_kubectl_types_them() {
        for (text, value) in [
            ("on", Some(Value::Bool(true))),
            ("N", Some(Value::Bool(false))),
            ("oN", None),
            ("0600", Some(Value::Integer(384))),
            ("0x1F", Some(Value::Integer(31))),
            ("-1_000", Some(Value::Integer(-1000))),
            ("09", Some(Value::Float(9.0))),
            ("1e3", Some(Value::Float(1000.0))),
            ("01:00", None),
            ("2026-03-01", None),
            ("5Gi", None),
            ("-", None),
            ("+inf", None),
        ] {
            assert_eq!(resolve(text), value, "{text}");
        }
    }
}
