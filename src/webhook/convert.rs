//! `POST /convert`.

use std::borrow::Cow;

use serde::de::{IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::json;
use serde_json::value::RawValue;

use super::answer::{Answer, NotAReview, describe};
use crate::model::resource::{V1, V2, Version};
use crate::status::convert::Object;
use crate::text::Quoted;

const API_VERSION: &str = "apiextensions.k8s.io/v1";
const KIND: &str = "ConversionReview";
/// About what four derived conditions add to an object.
const STATUS_BYTES: usize = 1024;
/// Each object grows by its conditions, so a limit on bytes alone would not bound the answer.
const MAX_OBJECTS: usize = 200_000;

struct Bounded<T>(Vec<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Bounded<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self(Vec::new()))
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for Bounded<T> {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "a list of at most {MAX_OBJECTS}")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(item) = items.next_element()? {
            if self.0.len() == MAX_OBJECTS {
                return Err(serde::de::Error::invalid_length(MAX_OBJECTS + 1, &self));
            }
            self.0.push(item);
        }
        Ok(self)
    }
}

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
    let fault = |cause: String| NotAReview {
        expected: "a ConversionReview",
        cause,
    };
    let text = std::str::from_utf8(body).map_err(|error| fault(error.to_string()))?;
    let review: Review<'a, T> =
        serde_json::from_str(text).map_err(|error| fault(describe(&error)))?;
    if review.api_version != API_VERSION || review.kind != KIND {
        return Err(fault(format!(
            "apiVersion must be {API_VERSION}, and kind {KIND}"
        )));
    }
    Ok(review.request)
}

pub fn answer(body: &[u8]) -> Result<Answer, NotAReview> {
    let (uid, outcome) = match parse::<Bounded<Object<'_>>>(body) {
        Ok(request) => {
            let outcome = converted(&request, body.len());
            (request.uid, outcome)
        }
        Err(_) => {
            let items = parse::<Bounded<&RawValue>>(body)
                .ok()
                .and_then(|request| Some(request.objects?.0))
                .unwrap_or_default();
            let cause = match items
                .iter()
                .position(|item| serde_json::from_str::<Object<'_>>(item.get()).is_err())
            {
                Some(index) => format!("request.objects[{index}] is not a Kubernetes object"),
                None => format!("request.objects is not a list of at most {MAX_OBJECTS}"),
            };
            (parse::<IgnoredAny>(body)?.uid, Err(cause))
        }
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
        findings: Vec::new(),
    })
}

fn converted(
    request: &Request<Bounded<Object<'_>>>,
    request_bytes: usize,
) -> Result<Vec<u8>, String> {
    let version = Version::parse(&request.desired).ok_or_else(|| {
        format!(
            "request.desiredAPIVersion is {}, and only {V1} and {V2} exist",
            Quoted(&request.desired)
        )
    })?;
    let objects = request
        .objects
        .as_ref()
        .map_or(&[][..], |objects| &objects.0);
    let mut out = Vec::with_capacity(
        request_bytes + request_bytes.min(STATUS_BYTES * objects.len()) + STATUS_BYTES,
    );
    let uid = json!(request.uid);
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
