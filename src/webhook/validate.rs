//! `POST /validate`.

use std::sync::OnceLock;

use jiff::Timestamp;

use super::admission::{Request, Response};
use super::answer::{Answer, NotAReview};
use super::guards::Guarded;
use super::oversized::{new_spec_fault, readable_part};
use super::probe::{self, Flags, PROBE_ANNOTATION, ServerInfo};
use super::wording::{not_checked, refusal, within_budget};
use crate::document::{Document, JsonError, Node, Scope};
use crate::impact::{self, Outlook};
use crate::model::metadata::PROTECT_ANNOTATION;
use crate::model::neighbour::{self, Neighbour};
use crate::model::surroundings::Surroundings;
use crate::observe::Purpose;
use crate::rules::{self, Finding, Kind, Operation, Policies, Policy, Subject, Verdict};

/// What a review is judged by.
#[derive(Clone, Copy)]
pub struct Circumstances<'a> {
    pub policies: &'a Policies,
    pub surroundings: &'a Surroundings,
    /// Whether the call came by the hook that selects protected Namespaces.
    pub is_in_protected_namespace: bool,
    /// Whether a probe has shown that its sender may read the `ServerInfo`.
    pub may_have_info: bool,
    pub flags: Flags<'a>,
    pub now: Timestamp,
}

#[cfg(any(test, fuzzing))]
impl<'a> Circumstances<'a> {
    /// Those of a server that has no cluster.
    pub fn alone(policies: &'a Policies) -> Self {
        Self {
            policies,
            surroundings: &crate::model::surroundings::UNKNOWN,
            is_in_protected_namespace: false,
            may_have_info: false,
            flags: Flags::default(),
            now: Timestamp::UNIX_EPOCH,
        }
    }
}

/// A review's text, which is parsed when that is first needed.
pub struct Text<'a> {
    pub bytes: &'a [u8],
    tree: OnceLock<Option<Document<'a>>>,
}

impl<'a> From<&'a [u8]> for Text<'a> {
    fn from(bytes: &'a [u8]) -> Self {
        let tree = OnceLock::new();
        Self { bytes, tree }
    }
}

impl Text<'_> {
    /// A tree takes up to fifty times its text, and any number of reviews may wait for lookups.
    pub fn forget_large_tree(&mut self) {
        const MAX_VALUES: usize = 4096;
        if self
            .tree
            .get()
            .into_iter()
            .flatten()
            .any(|it| it.size() > MAX_VALUES)
        {
            self.tree.take();
        }
    }
}

/// What is kept of a review while its lookups are made.
#[derive(Default)]
pub struct Progress {
    outlook: Option<Outlook>,
    rules: rules::Progress,
}

/// An answer for which `surroundings` has noted lookups is not the last word.
pub fn answer(
    text: &Text<'_>,
    circumstances: Circumstances<'_>,
    progress: &mut Progress,
) -> Result<Answer, NotAReview> {
    let (body, policy) = (text.bytes, circumstances.policies.configured());
    let whole = text.tree.get_or_init(|| {
        let json = simdutf8::basic::from_utf8(body).ok()?;
        Document::from_json_in(json, Scope::Review).ok()
    });
    if let Some(request) = whole
        .as_ref()
        .and_then(|whole| Request::within(whole.root()))
    {
        let objects = [request.object, request.old_object];
        return Ok(review(&request, objects, circumstances, progress));
    }
    // The review cannot be read whole. Its envelope may still be sound, around an object that is
    // too deep or too large.
    let request = Request::parse(body)?;
    if let Some(fault) = new_spec_fault(request.object, request.old_object) {
        return Ok(refuse_unreadable(&request, fault, policy));
    }
    let parts = [request.object, request.old_object].map(|raw| raw.map(readable_part));
    let [object, old] = parts.each_ref().map(|json| {
        let json = json.as_deref();
        json.map(|json| Document::from_json_in(json, Scope::Object))
            .transpose()
    });
    Ok(match (object, old) {
        (Ok(object), Ok(old)) => {
            let objects = [&object, &old].map(|it| it.as_ref().map(Document::root));
            review(&request, objects, circumstances, progress)
        }
        (Err(fault), _) | (_, Err(fault)) => refuse_unreadable(&request, fault, policy),
    })
}

fn refuse_unreadable<T>(request: &Request<'_, T>, fault: JsonError, policy: &Policy) -> Answer {
    let mut response = Response::allow(&request.uid);
    // Only a cluster is refused for its size.
    let kind = Kind::identify(&request.kind.group, &request.kind.kind);
    if kind == Some(Kind::Binding) || (kind.is_none() && request.operation == "DELETE") {
        return response.into_answer();
    }
    if policy.warn_only {
        response.warnings = vec![format!("object: {fault}, so pgwarden checked nothing")];
        return Answer {
            result: "would-refuse",
            ..response.into_answer()
        };
    }
    let kind = kind.unwrap_or(Kind::Postgresql);
    response.allowed = false;
    response.status = Some(refusal(
        (kind.group(), kind.name()),
        "",
        request.operation == "CREATE",
        &[Finding::unreadable(fault)],
        0,
    ));
    response.into_answer()
}

fn review<T>(
    request: &Request<'_, T>,
    objects: [Option<Node<'_>>; 2],
    circumstances: Circumstances<'_>,
    progress: &mut Progress,
) -> Answer {
    let absent = Document::default();
    let [object, old] = objects.map(|it| it.unwrap_or(absent.root()));
    let (operation, manifest) = match &*request.operation {
        _ if request
            .sub_resource
            .as_ref()
            .is_some_and(|it| !it.is_empty()) =>
        {
            return Response::allow(&request.uid).into_answer();
        }
        "CREATE" => (Operation::Create, object),
        "UPDATE" => (Operation::Update, object),
        "DELETE" => (Operation::Delete, old),
        _ => return Response::allow(&request.uid).into_answer(),
    };
    let namespace = manifest.at(&["metadata", "namespace"]).non_empty();
    let namespace = namespace
        .or(request.namespace.as_deref())
        .unwrap_or_default();
    let Circumstances {
        policies,
        surroundings,
        ..
    } = circumstances;
    let kind = Kind::identify(&request.kind.group, &request.kind.kind)
        .or_else(|| Kind::of(object))
        .or_else(|| Kind::of(old));
    let Some(kind) = kind else {
        let guarded = Guarded::identify(&request.kind.group, &request.kind.kind);
        return match guarded.filter(|_| operation == Operation::Delete) {
            Some(guarded) => guarded.answer(&request.uid, old, policies, surroundings),
            None => Response::allow(&request.uid).into_answer(),
        };
    };
    let labelled = circumstances
        .is_in_protected_namespace
        .then(|| in_protected_namespace(namespace, surroundings));
    let policy = policies.of_manifest(kind, namespace, manifest);
    let mut subject = Subject::new(kind, operation, manifest, &policy.operator)
        .within(namespace, labelled.as_ref().unwrap_or(surroundings))
        .at_time(circumstances.now);
    if operation == Operation::Update {
        subject = subject.replacing(old);
    }
    let is_trial = request.dry_run == Some(true) && operation == Operation::Create;
    let answer = match subject.annotation(PROBE_ANNOTATION) {
        annotation if is_trial && annotation.is_set() => {
            let info = || ServerInfo::new(policies, surroundings, circumstances.flags);
            probe::answer(
                &request.uid,
                annotation,
                circumstances.may_have_info.then(info),
            )
        }
        _ => {
            let outlook = || impact::outlook(&subject, circumstances.now);
            let outlook = progress.outlook.get_or_insert_with(outlook);
            subject.narrow(outlook.reach);
            let verdict = rules::resume(&subject, policy, &mut progress.rules);
            let notes = not_checked(surroundings, policy);
            respond(&request.uid, &subject, verdict, notes, outlook)
        }
    };
    Answer {
        namespace: namespace.to_owned(),
        ..answer
    }
}

/// The Namespace has the label even if it cannot be read, or was read a moment too early.
fn in_protected_namespace(name: &str, surroundings: &Surroundings) -> Surroundings {
    let read = surroundings
        .named(neighbour::Kind::Namespace, name)
        .present();
    let mut labels = read.map(|it| it.labels.clone()).unwrap_or_default();
    labels.insert(PROTECT_ANNOTATION.to_owned(), "true".to_owned());
    Surroundings::of_namespace(Neighbour::namespace(name, labels))
}

/// `notes` say what was not checked.
fn respond(
    uid: &str,
    subject: &Subject<'_>,
    verdict: Verdict,
    mut notes: Vec<String>,
    outlook: &Outlook,
) -> Answer {
    let status = (!verdict.refusals.is_empty()).then(|| {
        refusal(
            (subject.kind.group(), subject.kind.name()),
            subject.name,
            subject.is_new,
            &verdict.refusals,
            verdict.unlisted_refusals,
        )
    });
    // A change that is refused has no effect, and neither has one to a cluster that is going.
    let takes_effect = status.is_none() && !subject.metadata.get("deletionTimestamp").is_set();
    if takes_effect {
        notes.extend_from_slice(&outlook.warnings);
    }
    let warnings = within_budget(notes, &verdict.warnings, verdict.unlisted_warnings);
    let response = Response {
        uid,
        allowed: status.is_none(),
        status,
        warnings,
        ..Response::default()
    };
    let answer = response.into_answer();
    Answer {
        name: if verdict.total() > 0 {
            subject.name.to_owned()
        } else {
            String::new()
        },
        findings: verdict
            .findings()
            .map(|finding| (finding.rule, finding.severity))
            .collect(),
        purpose: match subject.operation == Operation::Delete || verdict.rests_on_surroundings {
            true => Purpose::Manifest,
            false => Purpose::Screening,
        },
        result: if verdict.would_refuse {
            "would-refuse"
        } else {
            answer.result
        },
        ..answer
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unreadable_object_counts_as_a_refusal_even_in_warn_only_mode() {
        let deep = format!("{}{}", "[".repeat(200), "]".repeat(200));
        let body = serde_json::json!({
            "apiVersion": "admission.k8s.io/v1",
            "kind": "AdmissionReview",
            "request": {"uid": "u", "operation": "CREATE", "object": {"spec": "DEEP"}},
        });
        let body = body.to_string().replace("\"DEEP\"", &deep);
        let results = [false, true].map(|warn_only| {
            let policy = Policy {
                warn_only,
                ..Policy::default()
            };
            answer(
                &body.as_bytes().into(),
                Circumstances::alone(&Policies::new(policy.into(), Vec::new(), None)),
                &mut Progress::default(),
            )
            .ok()
            .unwrap()
            .result
        });
        assert_eq!(results, ["refused", "would-refuse"]);
    }
}
