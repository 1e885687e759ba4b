//! `POST /mutate/status`.

use jiff::Timestamp;
use serde_json::json;

use super::admission::mutate;
use super::answer::{Answer, NotAReview, describe};
use crate::document::RawJson;
use crate::model::resource::Version;
use crate::status::convert::convert;
use crate::status::operator_write::{Resource, amend};

pub fn answer(body: &[u8], has_reconciler: bool, now: Timestamp) -> Result<Answer, NotAReview> {
    mutate(body, |object, old| {
        let (written, stored) = (as_stored(object, "object")?, as_stored(old, "oldObject")?);
        let amended = amend(&stored, &written, has_reconciler, now);
        let mut patch = vec![json!({"op": "add", "path": "/status", "value": amended.status})];
        if let Some(version) = amended.resource_version {
            patch.push(
                json!({"op": "replace", "path": "/metadata/resourceVersion", "value": version}),
            );
        }
        Ok(patch)
    })
}

/// Converts the object to v1, so that conditions that conversion has derived are not taken for
/// stored ones.
fn as_stored(object: Option<RawJson<'_>>, name: &str) -> Result<Resource, String> {
    let object = object.ok_or_else(|| format!("request.{name} is missing"))?;
    let v1 = convert(object.text(), Version::V1)
        .map_err(|_| format!("request.{name} is not a postgresql of v1 or v2beta1"))?;
    serde_json::from_str(&v1)
        .map_err(|error| format!("request.{name} cannot be read: {}", describe(&error)))
}
