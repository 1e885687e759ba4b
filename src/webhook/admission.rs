//! `AdmissionReview` on the wire.

use std::borrow::Cow;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::answer::{Answer, NotAReview, describe};
use crate::document;
use crate::document::{Cursor, Node, RawJson};
use crate::model::metadata::MANAGER;

const API_VERSION: &str = "admission.k8s.io/v1";
const KIND: &str = "AdmissionReview";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Review<'a> {
    #[serde(borrow)]
    api_version: Cow<'a, str>,
    #[serde(borrow)]
    kind: Cow<'a, str>,
    #[serde(borrow)]
    request: Request<'a, IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request<'a, T> {
    #[serde(borrow)]
    pub uid: Cow<'a, str>,
    #[serde(borrow, default)]
    pub kind: GroupKind<'a>,
    pub namespace: Option<Cow<'a, str>>,
    #[serde(borrow, default)]
    pub operation: Cow<'a, str>,
    pub sub_resource: Option<String>,
    pub dry_run: Option<bool>,
    /// Whether pgwarden itself makes the write.
    #[serde(skip)]
    is_ours: bool,
    pub object: Option<T>,
    pub old_object: Option<T>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct GroupKind<'a> {
    #[serde(borrow)]
    pub group: Cow<'a, str>,
    #[serde(borrow)]
    pub kind: Cow<'a, str>,
}

impl<'a> Request<'a, Node<'a>> {
    /// The request in a review that has been read whole. If anything is wrong this gives `None`,
    /// and `parse` can say what.
    pub fn within(review: Node<'a>) -> Option<Self> {
        let request = review.get("request");
        let (kind, dry_run) = (request.get("kind"), request.get("dryRun"));
        let text = |node: Node<'a>| {
            node.text()
                .or((!node.is_set()).then_some(""))
                .map(Cow::from)
        };
        let object = |key| {
            Some(request.get(key))
                .filter(Node::is_set)
                .map(|object| object.as_root())
        };
        let is_sound = review.get("apiVersion").text()? == API_VERSION
            && review.get("kind").text()? == KIND
            && (kind.is_map() || !kind.is_set())
            && matches!(
                dry_run.value(),
                document::Value::Null | document::Value::Bool(_)
            );
        is_sound.then_some(Self {
            uid: request.get("uid").non_empty()?.into(),
            kind: GroupKind {
                group: text(kind.get("group"))?,
                kind: text(kind.get("kind"))?,
            },
            namespace: Some(text(request.get("namespace"))?),
            operation: text(request.get("operation"))?,
            sub_resource: Some(text(request.get("subResource"))?.into()),
            dry_run: Some(dry_run.is_true()),
            is_ours: false,
            object: object("object"),
            old_object: object("oldObject"),
        })
    }
}

impl<'a> Request<'a, RawJson<'a>> {
    /// Reads only the envelope, so the objects may hold anything.
    pub fn parse(body: &'a [u8]) -> Result<Self, NotAReview> {
        let fault = |cause: String| NotAReview {
            expected: "an AdmissionReview",
            cause,
        };
        // One check of the whole body is quicker than serde's check of every string.
        let text = simdutf8::compat::from_utf8(body).map_err(|error| fault(error.to_string()))?;
        let review: Review<'a> =
            serde_json::from_str(text).map_err(|error| fault(describe(&error)))?;
        if review.api_version != API_VERSION || review.kind != KIND {
            return Err(fault(format!(
                "apiVersion must be {API_VERSION}, and kind {KIND}"
            )));
        } else if review.request.uid.is_empty() {
            return Err(fault("request.uid is empty".to_owned()));
        }
        let parts = Cursor::read(text, Cursor::value)
            .ok()
            .and_then(|review| review.get("request")?.fields())
            .ok_or_else(|| fault("it has no request that can be read".to_owned()))?;
        let part = |name| {
            let (_, part) = parts.iter().find(|(key, _)| key == name)?;
            (!part.is_null()).then_some(*part)
        };
        let manager = part("options").and_then(|options| options.get("fieldManager")?.parse());
        let envelope = review.request;
        Ok(Self {
            uid: envelope.uid,
            kind: envelope.kind,
            namespace: envelope.namespace,
            operation: envelope.operation,
            sub_resource: envelope.sub_resource,
            dry_run: envelope.dry_run,
            is_ours: manager == Some(MANAGER.to_owned()),
            object: part("object"),
            old_object: part("oldObject"),
        })
    }
}

/// Why a request is refused.
#[derive(Serialize)]
#[serde(tag = "status", rename = "Failure")]
pub struct Status<'a> {
    pub code: u16,
    pub reason: &'static str,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub details: Option<Details<'a>>,
}

#[derive(Serialize)]
pub struct Details<'a> {
    pub group: &'static str,
    pub kind: &'static str,
    pub name: &'a str,
    pub causes: Vec<Cause>,
}

#[derive(Serialize)]
#[serde(tag = "reason", rename = "FieldValueInvalid")]
pub struct Cause {
    pub field: String,
    pub message: String,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Response<'a> {
    pub uid: &'a str,
    pub allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<Status<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub patch_type: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub patch: Option<String>,
}

impl<'a> Response<'a> {
    pub fn allow(uid: &'a str) -> Self {
        Self {
            uid,
            allowed: true,
            ..Self::default()
        }
    }

    pub fn into_answer(self) -> Answer {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Envelope<'a> {
            api_version: &'a str,
            kind: &'a str,
            response: &'a Response<'a>,
        }
        let result = match self {
            Self { allowed: false, .. } => "refused",
            Self { patch: Some(_), .. } => "patched",
            _ if self.warnings.is_empty() => "allowed",
            _ => "warned",
        };
        // Strings and JSON values always serialize.
        let mut body = Vec::with_capacity(1000);
        let _ = serde_json::to_writer(
            &mut body,
            &Envelope {
                api_version: API_VERSION,
                kind: KIND,
                response: &self,
            },
        );
        Answer {
            body,
            uid: self.uid.to_owned(),
            result,
            ..Answer::default()
        }
    }
}

/// Answers for a mutating hook, which never refuses: what `patch` cannot handle passes with a
/// warning.
pub fn mutate<'a>(
    body: &'a [u8],
    patch: impl FnOnce(Option<RawJson<'a>>, Option<RawJson<'a>>) -> Result<Vec<Value>, String>,
) -> Result<Answer, NotAReview> {
    let request = Request::parse(body)?;
    let outcome = match request.is_ours {
        true => Ok(Vec::new()),
        false => patch(request.object, request.old_object),
    };
    let mut response = Response::allow(&request.uid);
    match outcome {
        Ok(operations) if operations.is_empty() => {}
        Ok(operations) => {
            response.patch_type = Some("JSONPatch");
            response.patch = Some(BASE64_STANDARD.encode(Value::from(operations).to_string()));
        }
        Err(cause) => response.warnings.push(crate::text::printable(
            &format!("pgwarden left this write unchanged: {cause}"),
            250,
        )),
    }
    Ok(response.into_answer())
}

pub fn forbidden(uid: &str, message: String) -> Answer {
    let status = Status {
        code: 403,
        reason: "Forbidden",
        message,
        details: None,
    };
    Response {
        uid,
        status: Some(status),
        ..Response::default()
    }
    .into_answer()
}
