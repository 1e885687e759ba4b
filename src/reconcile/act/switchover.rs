//! Carries out the steps of a switchover.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use super::pass::{Pass, Report};
use crate::patroni::client::{Login, Patroni, ask_members};
use crate::patroni::member::Members;
use crate::reconcile::switchover::{
    Decision, Request, Step, likely_cause, needs_members, next_step, with_answer,
};

const SHORTEST_WAIT: Duration = Duration::from_millis(100);

/// Takes steps until one must wait. Each status on the way also says what is in `report`.
pub async fn carry_out(
    pass: &mut Pass<'_>,
    report: Report<'_>,
    login: Option<&Login>,
) -> Result<()> {
    let mut saved = pass.record.clone();
    loop {
        let request = Request::of(&pass.resource.cluster);
        let mut members = Members::new();
        if needs_members(&request, &pass.record, &pass.workload, Timestamp::now()) {
            members = ask_members(&pass.workload.addresses()).await;
            pass.workload.take_in(&members);
        }
        let Decision { record, step } = next_step(
            &request,
            pass.record.clone(),
            &pass.workload,
            &members,
            Timestamp::now(),
        );
        pass.record = record;
        if let Step::Finished { primary } = &step {
            pass.context.inquiries.doubt(&pass.cluster().key);
            // The watches may be a moment behind what the members have just said.
            pass.observe().await?;
            pass.workload.leader = primary.clone().or(pass.workload.leader.take());
        }
        if pass.record != saved {
            // This write fails if the request or the record has changed since it was read, and then
            // the step is not taken.
            pass.report(report).await?;
            saved = pass.record.clone();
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
                let (request, record) = (Request::of(pass.cluster()), pass.record.clone());
                pass.record = with_answer(&request, record, answer, cause, Timestamp::now());
            }
        }
    }
}
