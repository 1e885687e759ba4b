//! `POST /validate`.

use super::admission::{Cause, Details, Request, Response, Status};
use super::answer::{Answer, NotAReview};
use super::oversized::{new_spec_fault, readable_part};
use crate::document::{Document, JsonError, Node, Scope};
use crate::rules::{Finding, Kind, Operation, Policy, Subject, judge};
use crate::text::Quoted;

/// A dry run that carries this annotation is refused whatever the policy, which shows that calls
/// arrive.
pub const PROBE_ANNOTATION: &str = "pgwarden.dev/probe";
pub const PROBE_ANSWER: &str = "pgwarden received this probe";

/// Past 4,096 characters in all, the API server cuts every warning short. Some room is left for
/// others.
const WARNING_BUDGET: usize = 3_800;

pub fn answer(body: &[u8], policy: &Policy) -> Result<Answer, NotAReview> {
    let whole = simdutf8::basic::from_utf8(body)
        .ok()
        .and_then(|json| Document::from_json_in(json, Scope::Review).ok());
    if let Some(request) = whole
        .as_ref()
        .and_then(|whole| Request::within(whole.root()))
    {
        return Ok(review(&request, request.object, request.old_object, policy));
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
        (Ok(object), Ok(old)) => review(
            &request,
            object.as_ref().map(Document::root),
            old.as_ref().map(Document::root),
            policy,
        ),
        (Err(fault), _) | (_, Err(fault)) => refuse_unreadable(&request, fault, policy),
    })
}

fn refuse_unreadable<T>(request: &Request<'_, T>, fault: JsonError, policy: &Policy) -> Answer {
    let mut response = Response::allow(&request.uid);
    if policy.warn_only {
        response.warnings = vec![format!("object: {fault}, so pgwarden checked nothing")];
        return Answer {
            result: "would-refuse",
            ..response.into_answer()
        };
    }
    let kind = Kind::identify(&request.kind.group, &request.kind.kind).unwrap_or(Kind::Postgresql);
    response.allowed = false;
    response.status = Some(refusal(
        kind,
        "",
        request.operation == "CREATE",
        &[Finding::unreadable(fault)],
        0,
    ));
    response.into_answer()
}

fn review<T>(
    request: &Request<'_, T>,
    object: Option<Node<'_>>,
    old: Option<Node<'_>>,
    policy: &Policy,
) -> Answer {
    let absent = Document::default();
    let (object, old) = (
        object.unwrap_or(absent.root()),
        old.unwrap_or(absent.root()),
    );
    let kind = Kind::identify(&request.kind.group, &request.kind.kind)
        .or_else(|| Kind::of(object))
        .or_else(|| Kind::of(old));
    let is_main_resource = request
        .sub_resource
        .as_deref()
        .unwrap_or_default()
        .is_empty();
    let subject = match (kind.filter(|_| is_main_resource), &*request.operation) {
        (Some(kind), "CREATE") => Subject::new(kind, Operation::Create, object, &policy.operator),
        (Some(kind), "UPDATE") => {
            Subject::new(kind, Operation::Update, object, &policy.operator).replacing(old)
        }
        (Some(kind), "DELETE") => Subject::new(kind, Operation::Delete, old, &policy.operator),
        _ => return Response::allow(&request.uid).into_answer(),
    };
    if request.dry_run == Some(true)
        && subject.operation == Operation::Create
        && subject.annotation(PROBE_ANNOTATION).is_set()
    {
        let status = Status {
            code: 403,
            reason: "Forbidden",
            message: PROBE_ANSWER.to_owned(),
            details: None,
        };
        return Response {
            uid: &request.uid,
            status: Some(status),
            ..Response::default()
        }
        .into_answer();
    }

    let verdict = judge(&subject, policy);
    let is_create = subject.operation == Operation::Create;
    let status = (!verdict.refusals.is_empty()).then(|| {
        refusal(
            subject.kind,
            subject.name,
            is_create,
            &verdict.refusals,
            verdict.unlisted_refusals,
        )
    });
    let warnings = within_budget(&verdict.warnings, verdict.unlisted_warnings);
    let response = Response {
        uid: &request.uid,
        allowed: status.is_none(),
        status,
        warnings,
        ..Response::default()
    };
    let answer = response.into_answer();
    Answer {
        findings: verdict
            .findings()
            .map(|finding| (finding.rule, finding.severity))
            .collect(),
        result: if verdict.would_refuse {
            "would-refuse"
        } else {
            answer.result
        },
        ..answer
    }
}

/// Flux deletes and re-creates an object whose error says "is immutable" or "immutable field", and
/// a message may quote such words from the manifest.
fn without_flux_triggers(text: String) -> String {
    if text.contains("immutable") {
        text.replace("is immutable", "is_immutable")
            .replace("immutable field", "immutable_field")
    } else {
        text
    }
}

/// A refused create gets 422, and any other refusal 403. On 422 or 409, `kubectl apply --force`
/// deletes the object, and the operator then deletes its volumes.
fn refusal<'a>(
    kind: Kind,
    name: &'a str,
    is_create: bool,
    findings: &[Finding],
    unlisted: usize,
) -> Status<'a> {
    let mut lines: Vec<(&str, String)> = findings
        .iter()
        .map(|finding| {
            (
                &*finding.path,
                format!("{} [{}]", finding.message, finding.rule),
            )
        })
        .collect();
    if unlisted > 0 {
        lines.push(("spec", format!("{unlisted} more findings are not shown")));
    }
    let (code, reason, heading) = if is_create {
        (422, "Invalid", "is invalid")
    } else {
        (403, "Forbidden", "was left as it is")
    };
    let mut message = format!("the {} {} {heading}:", kind.name(), Quoted(name));
    let mut causes = Vec::with_capacity(lines.len());
    for (path, text) in lines {
        message.extend(["\n* ", path, ": ", &text]);
        causes.push(Cause {
            field: without_flux_triggers(path.to_owned()),
            message: without_flux_triggers(text),
        });
    }
    let details = Details {
        group: kind.group(),
        kind: kind.name(),
        name,
        causes,
    };
    Status {
        code,
        reason,
        message: without_flux_triggers(message),
        details: Some(details),
    }
}

fn within_budget(findings: &[Finding], unlisted: usize) -> Vec<String> {
    let mut left = WARNING_BUDGET;
    let fits = |line: &String| {
        left.checked_sub(line.chars().count())
            .map(|rest| left = rest)
            .is_some()
    };
    let mut warnings: Vec<String> = findings
        .iter()
        .map(Finding::line)
        .take_while(fits)
        .collect();
    let rest = findings.len() - warnings.len() + unlisted;
    if rest > 0 {
        warnings.push(format!(
            "{rest} more warnings are not shown; pgwarden check lists them"
        ));
    }
    warnings
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::Severity;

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
            answer(
                body.as_bytes(),
                &Policy {
                    warn_only,
                    ..Policy::default()
                },
            )
            .ok()
            .unwrap()
            .result
        });
        assert_eq!(results, ["refused", "would-refuse"]);
    }

    fn finding(message: &str) -> Finding {
        Finding {
            rule: "r",
            severity: Severity::Warn,
            path: "spec".into(),
            message: message.into(),
            anchor: 0,
            at_key: false,
        }
    }

    #[test]
    fn warnings_fit_the_budget_and_the_rest_is_counted() {
        let warnings = within_budget(&vec![finding(&"x".repeat(190)); 40], 5);
        assert!(warnings.concat().len() <= 4096);
        assert_eq!(
            warnings[19],
            "26 more warnings are not shown; pgwarden check lists them"
        );
    }

    #[test]
    fn a_refusal_never_holds_the_words_on_which_flux_deletes() {
        let status = refusal(
            Kind::Postgresql,
            "db",
            false,
            &[finding("\"is immutable field\" is wrong")],
            0,
        );
        let status = serde_json::to_string(&status).unwrap();
        assert!(
            !status.contains("is immutable") && !status.contains("immutable field"),
            "{status}"
        );
    }
}
