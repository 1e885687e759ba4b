//! `POST /convert`.

use serde::Deserialize;
use serde_json::json;

use super::answer::{Answer, NotAReview, describe};
use crate::document::{Cursor, JsonError};
use crate::model::resource::{V1, V2BETA1, Version};
use crate::status::convert::Object;
use crate::text::Quoted;

const API_VERSION: &str = "apiextensions.k8s.io/v1";
const KIND: &str = "ConversionReview";
/// About what four derived conditions add to an object.
const STATUS_BYTES: usize = 1024;
/// Each object grows by its conditions, so a limit on bytes alone would not bound the answer.
const MAX_OBJECTS: usize = 200_000;

#[derive(Default)]
struct Review<'a> {
    api_version: Option<String>,
    kind: Option<String>,
    uid: Option<String>,
    desired: Option<String>,
    objects: Vec<Object<'a>>,
    /// The first thing that is wrong with `objects`.
    fault: Option<String>,
}

impl<'a> Review<'a> {
    fn read(cursor: &mut Cursor<'a>) -> Result<Self, JsonError> {
        let mut review = Self::default();
        cursor.each_field(|key, cursor| {
            match &*key {
                "apiVersion" => review.api_version = cursor.value()?.parse(),
                "kind" => review.kind = cursor.value()?.parse(),
                "request" if cursor.peek() == b'{' => review.read_request(cursor)?,
                _ => _ = cursor.value()?,
            }
            Ok(())
        })?;
        Ok(review)
    }

    fn read_request(&mut self, cursor: &mut Cursor<'a>) -> Result<(), JsonError> {
        cursor.each_field(|key, cursor| {
            match (&*key, cursor.peek()) {
                ("uid", _) => self.uid = cursor.value()?.parse(),
                ("desiredAPIVersion", _) => self.desired = cursor.value()?.parse(),
                ("objects", b'[') => cursor.each_item(|cursor| self.read_object(cursor))?,
                (key, _) => {
                    if !cursor.value()?.is_null() && key == "objects" {
                        self.fault = Some(not_a_short_list());
                    }
                }
            }
            Ok(())
        })
    }

    fn read_object(&mut self, cursor: &mut Cursor<'a>) -> Result<(), JsonError> {
        let index = self.objects.len();
        if self.fault.is_none() && index < MAX_OBJECTS && cursor.peek() == b'{' {
            self.objects.push(Object::read(cursor)?);
            return Ok(());
        }
        self.fault.get_or_insert_with(|| match index {
            MAX_OBJECTS => not_a_short_list(),
            _ => format!("request.objects[{index}] is not a Kubernetes object"),
        });
        cursor.value().map(drop)
    }
}

fn not_a_short_list() -> String {
    format!("request.objects is not a list of at most {MAX_OBJECTS}")
}

/// Why `text` is no review. serde's errors say more than the cursor's.
fn explain(text: &str) -> String {
    #[derive(Deserialize)]
    #[expect(dead_code, reason = "only the error is wanted")]
    struct Envelope {
        request: Request,
    }
    #[derive(Deserialize)]
    #[expect(dead_code, reason = "only the error is wanted")]
    struct Request {
        uid: String,
        #[serde(rename = "desiredAPIVersion")]
        desired: String,
    }
    match serde_json::from_str::<Envelope>(text) {
        Ok(_) => format!("apiVersion must be {API_VERSION}, and kind {KIND}"),
        Err(error) => describe(&error),
    }
}

pub fn answer(body: &[u8]) -> Result<Answer, NotAReview> {
    let fault = |cause: &dyn ToString| NotAReview {
        expected: "a ConversionReview",
        cause: cause.to_string(),
    };
    let text = std::str::from_utf8(body).map_err(|error| fault(&error))?;
    let review = Cursor::read(text, Review::read).unwrap_or_default();
    let is_of_this_kind =
        review.api_version.as_deref() == Some(API_VERSION) && review.kind.as_deref() == Some(KIND);
    let (true, Some(uid), Some(desired)) = (is_of_this_kind, review.uid, review.desired) else {
        return Err(fault(&explain(text)));
    };
    let outcome = match review.fault {
        Some(cause) => Err(cause),
        None => converted(&uid, &desired, &review.objects, body.len()),
    };
    let result = if outcome.is_ok() {
        "converted"
    } else {
        "failed"
    };
    let body = outcome.unwrap_or_else(|message| {
        let response = json!({"uid": uid, "result": {"status": "Failure", "message": message}});
        json!({"apiVersion": API_VERSION, "kind": KIND, "response": response})
            .to_string()
            .into_bytes()
    });
    Ok(Answer {
        body,
        uid,
        result,
        ..Answer::default()
    })
}

fn converted(
    uid: &str,
    desired: &str,
    objects: &[Object<'_>],
    request_bytes: usize,
) -> Result<Vec<u8>, String> {
    let version = Version::parse(desired).ok_or_else(|| {
        format!(
            "request.desiredAPIVersion is {}, and only {V1} and {V2BETA1} exist",
            Quoted(desired)
        )
    })?;
    let mut out = Vec::with_capacity(
        request_bytes + request_bytes.min(STATUS_BYTES * objects.len()) + STATUS_BYTES,
    );
    let uid = json!(uid);
    let review = format!(r#"{{"apiVersion":"{API_VERSION}","kind":"{KIND}","response":"#);
    let response = format!(r#"{{"uid":{uid},"result":{{"status":"Success"}},"convertedObjects":["#);
    out.extend(review.bytes().chain(response.bytes()));
    for (index, object) in objects.iter().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        object
            .write_as(version, &mut out)
            .map_err(|error| format!("request.objects[{index}]: {error}"))?;
    }
    out.extend_from_slice(b"]}}");
    Ok(out)
}
