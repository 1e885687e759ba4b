//! Takes one step of a rollout.

use anyhow::{Context, Result};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{DeleteParams, ObjectMeta};

use super::database::check_before_disturbing;
use super::secrets::Secrets;
use crate::kubernetes::delete;
use crate::patroni::client::{Action, Patroni, ask_members};
use crate::reconcile::act::pass::{ModeStatus, Pass};
use crate::reconcile::act::switchover::carry_out;
use crate::reconcile::managed::rollout::{Operation, Plan, Rollout, after_answer, plan};
use crate::reconcile::managed::status::{Blocked, PassResult};
use crate::reconcile::switchover::with_replay_in_mind;

/// Returns `None` once no member is left to disturb or to wait for.
pub async fn advance(pass: &mut Pass<'_>, secrets: &Secrets) -> Result<Option<PassResult>> {
    let patroni_login = &secrets.patroni;
    let member_timeout = pass.context.settings.member_timeout;
    let Rollout { progress, mut plan } = plan(&pass.status_fields, member_timeout, pass.facts());
    if matches!(plan, Plan::Disturb(..)) {
        check_before_disturbing(secrets, pass.facts()).await?;
    }
    if let Plan::Disturb(Operation::Call { action, .. }, _) = &mut plan
        && matches!(action, Action::Switchover { .. })
    {
        let members = ask_members(&pass.workload.addresses()).await;
        match with_replay_in_mind(action.clone(), &pass.workload, &members) {
            Ok(chosen) => *action = chosen,
            Err(statement) => return Ok(Some(PassResult::Underway(statement))),
        }
    }
    pass.status_fields.progress = progress;
    let (operation, statement) = match plan {
        Plan::Done => return Ok(None),
        Plan::Wait(statement) => return Ok(Some(PassResult::Underway(statement))),
        Plan::Stalled(statement) => return Err(Blocked(statement).into()),
        Plan::RunTrigger => {
            let outcome = PassResult::switching_over();
            carry_out(pass, ModeStatus::Managed(&outcome), Some(patroni_login)).await?;
            return Ok(Some(outcome));
        }
        Plan::Disturb(operation, statement) => (operation, statement),
    };

    // The step goes into the status first, so that after a crash no second member is touched before
    // this one is back.
    let outcome = PassResult::Underway(statement.clone());
    pass.report(ModeStatus::Managed(&outcome)).await?;
    match operation {
        Operation::DeletePod { name, uid } => {
            let pod = ObjectMeta {
                name: Some(name),
                uid: Some(uid),
                ..ObjectMeta::default()
            };
            let pods = pass.context.beside::<Pod>(pass.cluster());
            delete(&pods, &pod, DeleteParams::background()).await?;
        }
        Operation::Call { address, action } => {
            let patroni = Patroni::at(address.context("the Pod has no address")?);
            let answer = patroni.logged_in(Some(patroni_login)).act(&action).await;
            let (progress, generation) = (
                pass.status_fields.progress.clone(),
                pass.cluster().generation,
            );
            pass.status_fields.progress = after_answer(
                progress,
                &action,
                &statement.message,
                &answer,
                generation,
                Timestamp::now(),
            );
            pass.observe().await?;
        }
    }
    Ok(Some(outcome))
}
