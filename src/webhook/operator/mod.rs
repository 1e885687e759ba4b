//! `POST /validate/operator`: a write to the operator's Deployment, its configuration or its Pod
//! environment. `write` works out the operator before and after it, and `census` asks what that
//! does to each cluster.

mod census;
mod write;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};

use super::admission::{Request, Response};
use super::answer::{Answer, NotAReview};
use super::wording::{refusal, within_budget};
use crate::model::operator::{ConfigurationKind, Launch, Own, Setup};
use crate::observe::Environment;
use crate::rules::{Policy, Severity, Toll, Verdict, judge_configuration};
use crate::text::printable;
use write::{Step, Write};

/// The hook has ten seconds, after which the API server lets the write through with no word.
const TIME: Duration = Duration::from_secs(7);

/// A census holds all the manifests, so only one runs at a time.
static TURN: Semaphore = Semaphore::const_new(1);

fn verdict_on(step: &Step, write: &Write, toll: &Toll, policy: &Policy) -> Verdict {
    let (before, after) = (&step.change.before, &step.change.after);
    // Nothing that is wrong with a new operator was there before.
    let nothing = Setup::new((after.kind, serde_json::json!({})), None, after.release());
    let before = if step.is_first { &nothing } else { before };
    let verdict = judge_configuration(after, Some((before, toll)), policy);
    let mut verdict = verdict.since(&judge_configuration(before, None, policy));
    let sources = [before, after].map(|it| it.launch.as_ref().map(Launch::source));
    let awaits_configuration = write.kind == Own::Deployment
        && after.kind == ConfigurationKind::OperatorConfiguration
        && sources[0] == sources[1]
        && before.release() != after.release();
    for mut finding in verdict.refusals.extract_if(.., |_| awaits_configuration) {
        finding.message += " (not refused, as Helm applies the OperatorConfiguration after this)";
        finding.severity = Severity::Warn;
        verdict.warnings.push(finding);
    }
    if let Some(launch) = after
        .launch
        .as_ref()
        .filter(|it| (it.kind.into(), &it.configuration) != (write.kind, &write.key))
    {
        for finding in verdict.refusals.iter_mut().chain(&mut verdict.warnings) {
            finding.path = format!("{}, {}", launch.source(), finding.path);
        }
    }
    verdict
}

pub async fn answer(body: &[u8], environment: &Environment) -> Result<Answer, NotAReview> {
    let (request, deadline) = (Request::parse(body)?, Instant::now() + TIME);
    let write = Own::named(&request.kind.kind).and_then(|kind| Write::of(kind, &request));
    let write = write.filter(|it| environment.operator_namespaces.contains(&it.key.namespace));
    let Some((write, client)) = write.zip(environment.client()) else {
        return Ok(Response::allow(&request.uid).into_answer());
    };
    let (policies, mut notes, mut all) = (environment.policies(), Vec::new(), Verdict::default());
    let prepare = async {
        let steps = write
            .steps(
                client,
                &environment.operator_namespaces,
                &policies,
                &mut notes,
            )
            .await?;
        anyhow::Ok((steps, TURN.acquire().await?))
    };
    let prepared = timeout_at(deadline, prepare)
        .await
        .map_err(anyhow::Error::from);
    match prepared.flatten() {
        Err(error) => notes.push(printable(
            &format!(
                "not checked: this change of the operator, as pgwarden could not read it: {error:#}"
            ),
            400,
        )),
        Ok((steps, _turn)) => {
            for step in steps.into_iter().map(Arc::new) {
                let reader = environment.looks_up.then_some(client);
                let mut toll = census::take(&step, reader, deadline, &mut notes).await;
                toll.allowed.clone_from(&step.allowed);
                let verdict = verdict_on(&step, &write, &toll, policies.configured());
                all.would_refuse |= verdict.would_refuse;
                all.refusals.extend(verdict.refusals);
                all.warnings.extend(verdict.warnings);
            }
        }
    }
    let kind = (write.kind.resource().0, write.kind.name());
    let status = (!all.refusals.is_empty())
        .then(|| refusal(kind, &write.key.name, write.old.is_none(), &all.refusals, 0));
    // A change that is refused has no effect.
    notes.retain(|_| status.is_none());
    let warnings = within_budget(notes, &all.warnings, 0);
    let response = Response {
        allowed: status.is_none(),
        status,
        warnings,
        ..Response::allow(&request.uid)
    };
    let answer = response.into_answer();
    Ok(Answer {
        namespace: write.key.namespace.clone(),
        name: write.key.name.clone(),
        findings: all.findings().map(|it| (it.rule, it.severity)).collect(),
        result: if all.would_refuse {
            "would-refuse"
        } else {
            answer.result
        },
        ..answer
    })
}
