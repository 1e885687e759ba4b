//! Carries out the steps of a switchover.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use super::pass::{ModeStatus, Pass};
use crate::patroni::client::{Login, Patroni, ask_members};
use crate::patroni::member::Members;
use crate::reconcile::switchover::{
    Decision, Request, Step, likely_cause, needs_members, next_step, with_answer,
};

const SHORTEST_WAIT: Duration = Duration::from_millis(100);

/// Takes steps until one must wait. Each status on the way also says what is in `report`.
pub async fn carry_out(
    pass: &mut Pass<'_>,
    report: ModeStatus<'_>,
    login: Option<&Login>,
) -> Result<()> {
    let mut saved = pass.status_fields.clone();
    loop {
        let request = Request::of(&pass.resource.cluster);
        let mut members = Members::new();
        if needs_members(
            &request,
            &pass.status_fields,
            &pass.workload,
            Timestamp::now(),
        ) {
            members = ask_members(&pass.workload.addresses()).await;
            pass.workload.take_in(&members);
        }
        let Decision {
            status_fields,
            step,
        } = next_step(
            &request,
            pass.status_fields.clone(),
            &pass.workload,
            &members,
            Timestamp::now(),
        );
        pass.status_fields = status_fields;
        if let Step::Finished { primary } = &step {
            pass.context.member_poller.doubt(&pass.cluster().key);
            // The watches may be a moment behind what the members have just said.
            pass.observe().await?;
            pass.workload.leader = primary.clone().or(pass.workload.leader.take());
        }
        if pass.status_fields != saved {
            // This write fails if the request or the status has changed since it was read, and then
            // the step is not taken.
            pass.report(report).await?;
            saved = pass.status_fields.clone();
        }
        match step {
            Step::Nothing | Step::Finished { .. } => return Ok(()),
            Step::Wait(time) => {
                pass.wake_in(time.max(SHORTEST_WAIT));
                return Ok(());
            }
            Step::Call { address, action } => {
                let answer = Patroni::at(address).logged_in(login).act(&action).await;
                match &answer {
                    Ok(()) => pass.expect_handover(),
                    Err(error) => tracing::warn!("POST {}: {error}", action.path()),
                }
                let cause = likely_cause(&action, &pass.cluster().spec, &pass.workload, &members);
                pass.observe().await?;
                let (request, status_fields) =
                    (Request::of(pass.cluster()), pass.status_fields.clone());
                pass.status_fields =
                    with_answer(&request, status_fields, answer, cause, Timestamp::now());
            }
        }
    }
}
