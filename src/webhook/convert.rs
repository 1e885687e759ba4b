//! `POST /convert`.

use std::borrow::Cow;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use serde_json::value::RawValue;

use super::{Answer, NotAReview, describe};
use crate::api::{V1, V2, Version};
use crate::status::convert::Object;
use crate::text::Quoted;

const API_VERSION: &str = "apiextensions.k8s.io/v1";
const KIND: &str = "ConversionReview";
/// About what four derived conditions add to an object.
const STATUS_BYTES: usize = 1024;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Review<'a, T> {
    api_version: Cow<'a, str>,
    kind: Cow<'a, str>,
    request: Request<T>,
}

#[derive(Deserialize)]
struct Request<T> {
    uid: String,
    #[serde(rename = "desiredAPIVersion")]
    desired: String,
    objects: Option<T>,
}

fn parse<'a, T: Deserialize<'a>>(body: &'a [u8]) -> Result<Request<T>, NotAReview> {
    let fault = |cause: String| NotAReview { expected: "a ConversionReview", cause };
    let text = std::str::from_utf8(body).map_err(|error| fault(error.to_string()))?;
    let review: Review<'a, T> = serde_json::from_str(text).map_err(|error| fault(describe(&error)))?;
    if review.api_version != API_VERSION || review.kind != KIND {
        return Err(fault(format!("apiVersion must be {API_VERSION}, and kind {KIND}")));
    }
    Ok(review.request)
}

pub fn answer(body: &[u8]) -> Result<Answer, NotAReview> {
    let (uid, outcome) = match parse::<Vec<Object<'_>>>(body) {
        Ok(request) => {
            let outcome = converted(&request, body.len());
            (request.uid, outcome)
        }
        Err(_) => {
            let items = parse::<Vec<&RawValue>>(body).ok().and_then(|request| request.objects).unwrap_or_default();
            let cause = match items.iter().position(|item| serde_json::from_str::<Object<'_>>(item.get()).is_err()) {
                Some(index) => format!("request.objects[{index}] is not a Kubernetes object"),
                None => "request.objects is not a list".to_owned(),
            };
            (parse::<IgnoredAny>(body)?.uid, Err(cause))
        }
    };
    let result = if outcome.is_ok() { "converted" } else { "failed" };
    let body = outcome.unwrap_or_else(|message| {
        let response = json!({"uid": uid, "result": {"status": "Failure", "message": message}});
        json!({"apiVersion": API_VERSION, "kind": KIND, "response": response}).to_string().into_bytes()
    });
    Ok(Answer { body, uid, result, findings: Vec::new() })
}

fn converted(request: &Request<Vec<Object<'_>>>, request_bytes: usize) -> Result<Vec<u8>, String> {
    let version = Version::parse(&request.desired).ok_or_else(|| {
        format!("request.desiredAPIVersion is {}, and only {V1} and {V2} exist", Quoted(&request.desired))
    })?;
    let objects = request.objects.as_deref().unwrap_or_default();
    let mut out = Vec::with_capacity(request_bytes + request_bytes.min(STATUS_BYTES * objects.len()) + STATUS_BYTES);
    let uid = json!(request.uid);
    out.extend(format!(r#"{{"apiVersion":"{API_VERSION}","kind":"{KIND}","response":{{"uid":{uid},"result":{{"status":"Success"}},"convertedObjects":["#).bytes());
    for (index, object) in objects.iter().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        object.write_as(version, &mut out).map_err(|error| format!("request.objects[{index}]: {error}"))?;
    }
    out.extend_from_slice(b"]}}");
    Ok(out)
}
