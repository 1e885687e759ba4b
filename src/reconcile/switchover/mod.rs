//! Carries out a trigger. The timeline is on record before Patroni is called, and a timeline that has
//! moved on means done, so a trigger moves the primary at most once wherever pgwarden is killed.

mod decide;

use std::time::Duration;

use anyhow::Result;
pub use decide::{Live, begin_record, defer, is_pending, may_pass, message_prefix, reason};
use decide::{Step, decide, needs_a_look, note_answer};
use futures::future::join_all;
use hyper::Method;
use jiff::Timestamp;

use crate::patroni::client::Patroni;
use crate::reconcile::observe::Workload;
use crate::reconcile::pass::Pass;

/// What each running member says of itself just now. One that does not answer is left out.
pub async fn ask_members(workload: &Workload) -> Live {
    let running = workload
        .instances
        .iter()
        .filter_map(|(pod, instance)| Some((pod.clone(), Patroni::at(instance.address?))));
    let answers =
        join_all(running.map(async |(pod, patroni)| Some((pod, patroni.state().await.ok()?))))
            .await;
    answers.into_iter().flatten().collect()
}

pub async fn carry_out(pass: &mut Pass<'_>, credentials: Option<&(String, String)>) -> Result<()> {
    let mut saved = pass.record.clone();
    loop {
        let looks = needs_a_look(&pass.cluster, &pass.record, Timestamp::now());
        let live = if looks {
            ask_members(&pass.workload).await
        } else {
            Live::new()
        };
        let step = decide(
            &pass.cluster,
            &mut pass.record,
            &pass.workload,
            &live,
            Timestamp::now(),
        );
        if let Step::Finished { primary } = &step {
            // The watches may be a moment behind what the members have just said.
            pass.observe().await?;
            pass.workload.leader = primary.clone().or(pass.workload.leader.take());
        }
        if pass.record != saved {
            // This write is the fence: it fails if the request or the record has changed since it was read.
            pass.report(true).await?;
            saved = pass.record.clone();
        }
        match step {
            Step::Rest | Step::Finished { .. } => return Ok(()),
            Step::Wait(time) => {
                pass.wake_in(time.max(Duration::from_millis(100)));
                return Ok(());
            }
            Step::Call {
                address,
                path,
                body,
            } => {
                let answer = Patroni::at(address)
                    .logged_in(credentials)
                    .act(Method::POST, path, &body)
                    .await;
                if let Err(error) = &answer {
                    tracing::warn!("POST {path}: {error}");
                }
                pass.observe().await?;
                note_answer(&pass.cluster, &mut pass.record, answer, Timestamp::now());
            }
        }
    }
}
