//! Replaces the values that the API server stores, and at which serde_json would give up the whole
//! text: deep nesting, and what a writer may put into `managedFields`, which nobody validates.

use std::borrow::Cow;

use jiff::Timestamp;
use serde_json::Value;

use super::scan::{Result, bare_value, end_of_string, skip_slowly, string, token};

/// This is well below serde_json's limit, and far above any real object.
const KEPT_DEPTH: usize = 100;
/// This stands for what was nested too deeply. It is valid in `managedFields`, which may be written
/// back.
const CUT: &str = r#"{"f:pgwarden.dev/nested-too-deeply":{}}"#;

/// Whether `repaired` has left something out of the JSON that `value` was read from.
pub fn is_cut(value: &Value) -> bool {
    let is_marker = |key: &str| CUT.split('"').nth(1) == Some(key);
    match value {
        Value::Object(fields) => fields.iter().any(|(key, it)| is_marker(key) || is_cut(it)),
        Value::Array(items) => items.iter().any(is_cut),
        _ => false,
    }
}

/// `json`, such that serde_json can read it. Text that is not JSON is left as it is.
pub fn repaired(json: &str) -> Cow<'_, str> {
    let (mut out, mut copied) = (String::new(), 0);
    let outcome = find_faults(json, |start, end, replacement| {
        out.extend([&json[copied..start], replacement]);
        copied = end;
    });
    if outcome.is_err() || copied == 0 {
        return json.into();
    }
    (out + &json[copied..]).into()
}

/// Calls `replace` with the start and end of each value that cannot be read, and what to put there.
fn find_faults(json: &str, mut replace: impl FnMut(usize, usize, &str)) -> Result<()> {
    let bytes = json.as_bytes();
    let (mut at, mut depth, mut last_string) = (0, 0_usize, "");
    // The depth of the `managedFields` list, while it is open.
    let mut managers = None;
    while at < bytes.len() {
        let (first, after) = token(bytes, at);
        let start = after - 1;
        at = after;
        match first {
            b'{' | b'[' if depth == KEPT_DEPTH => {
                at = skip_slowly(bytes, start)?;
                replace(start, at, CUT);
            }
            b'{' | b'[' => {
                depth += 1;
                if first == b'[' && last_string == r#""managedFields""# {
                    managers = managers.or(Some(depth));
                }
            }
            b'}' | b']' => {
                managers = managers.filter(|opened| *opened != depth);
                depth = depth.saturating_sub(1);
            }
            b'"' => {
                let has_escapes;
                (at, has_escapes) = end_of_string(bytes, after)?;
                let is_time = managers.is_some_and(|opened| depth == opened + 1)
                    && last_string == r#""time""#
                    && bytes[start - 1] == b':';
                if is_time && json[after..at - 1].parse::<Timestamp>().is_err() {
                    replace(start, at, "null");
                } else if managers.is_some() && has_escapes && string(json, after).is_err() {
                    replace(start, at, r#""\ufffd""#);
                }
                last_string = &json[start..at];
            }
            b'-' | b'0'..=b'9' => match bare_value(bytes, start) {
                Ok((_, end)) => at = end,
                Err(_) => {
                    at = skip_slowly(bytes, start)?;
                    replace(start, at, "null");
                }
            },
            _ => {}
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use kube::api::ObjectMeta;
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::{any_json, any_time, extreme_json, seeded};

    #[proptest::property_test(config = seeded(500))]
    fn what_can_be_read_is_left_as_it_is(#[strategy = any_json()] value: Value) {
        let json = json!({"time": "9999-12-31T23:59:59Z", "managedFields": [], "a": value});
        let json = json.to_string();
        prop_assert_eq!(repaired(&json), &*json);
    }

    #[proptest::property_test(config = seeded(500))]
    fn metadata_is_read_whatever_its_managed_fields_hold(
        #[strategy = extreme_json()] fields: String,
        #[strategy = any_time()] time: String,
    ) {
        let entry = format!(r#"{{"manager":"time","time":"{time}","fieldsV1":{fields}}}"#);
        let json = format!(r#"{{"managedFields":[{entry}],"annotations":{{"time":"{time}"}}}}"#);
        let metadata: ObjectMeta = serde_json::from_str(&repaired(&json)).unwrap();
        prop_assert_eq!(&metadata.annotations.unwrap()["time"], &time);
        let entry = &metadata.managed_fields.unwrap()[0];
        prop_assert_eq!(entry.manager.as_deref(), Some("time"));
        prop_assert_eq!(entry.time.is_some(), time.parse::<Timestamp>().is_ok());
    }

    #[proptest::property_test(config = seeded(500))]
    fn any_text_is_taken(
        #[strategy = r#"("managedFields"|"time"|[\[\]{}:,"\\é1e-]){0,20}"#] text: String,
    ) {
        prop_assert!(!repaired(&text).contains(CUT));
    }

    #[test]
    fn a_cut_is_marked_and_keeps_what_follows() {
        let json = format!(r#"{{"a":{}{},"b":1}}"#, "[".repeat(5000), "]".repeat(5000));
        let value: Value = serde_json::from_str(&repaired(&json)).unwrap();
        assert!(is_cut(&value["a"]));
        assert_eq!(value["b"], 1);
    }
}
