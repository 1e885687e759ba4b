//! Findings as the API server takes them: a refusal's status, and warnings within their budget.

use super::admission::{Cause, Details, Status};
use crate::model::surroundings::Surroundings;
use crate::rules::{Finding, Policy};
use crate::text::{Quoted, listed};

/// Past 4,096 characters in all, the API server cuts every warning short. Some room is left for
/// others.
const WARNING_BUDGET: usize = 3_800;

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
pub fn refusal<'a>(
    (group, kind): (&'static str, &'static str),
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
    let mut message = format!("the {} {} {heading}:", kind, Quoted(name));
    let mut causes = Vec::with_capacity(lines.len());
    for (path, text) in lines {
        message.extend(["\n* ", path, ": ", &text]);
        causes.push(Cause {
            field: without_flux_triggers(path.to_owned()),
            message: without_flux_triggers(text),
        });
    }
    let details = Details {
        group,
        kind,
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

/// What a manifest was judged without. Call it after the rules have run.
pub fn not_checked(surroundings: &Surroundings, policy: &Policy) -> Vec<String> {
    let kinds = listed(surroundings.unread().map(|kind| kind.resource().2));
    let lookups = kinds.map(|kinds| {
        format!("not checked: the rules about {kinds}, which pgwarden could not read")
    });
    let settings =
        "not checked: the rules about the operator's settings, which pgwarden could not read";
    lookups
        .into_iter()
        .chain(policy.is_guess.then(|| settings.to_owned()))
        .collect()
}

/// The `notes`, such as the effects of an update, come first.
pub fn within_budget(notes: Vec<String>, findings: &[Finding], unlisted: usize) -> Vec<String> {
    let mut left = WARNING_BUDGET;
    let fits = |line: &String| {
        left.checked_sub(line.chars().count())
            .map(|rest| left = rest)
            .is_some()
    };
    let count = notes.len() + findings.len();
    let lines = notes.into_iter().chain(findings.iter().map(Finding::line));
    let mut warnings: Vec<String> = lines.take_while(fits).collect();
    let rest = count - warnings.len() + unlisted;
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
        let warnings = within_budget(Vec::new(), &vec![finding(&"x".repeat(190)); 40], 5);
        assert!(warnings.concat().len() <= 4096);
        assert_eq!(
            warnings[19],
            "26 more warnings are not shown; pgwarden check lists them"
        );
    }

    #[test]
    fn a_refusal_never_holds_the_words_on_which_flux_deletes() {
        let status = refusal(
            ("acid.zalan.do", "postgresql"),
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
