//! `pgwarden plan`.

mod fleet;
mod lines;
mod markdown;
mod text;

use std::collections::HashSet;
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use jiff::Timestamp;
use strum::VariantNames;

use super::output::{complain, emit, emit_styled, remark};
use super::sources::{Judging, Sources, remark_on_unread};
use super::tally::Tally;
use crate::impact::{Effect, Values};
use crate::offline::{Plan, Task, prune};
use crate::text::counted;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Markdown,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("before").args(["old", "live", "base"]).required(true))]
pub struct Arguments {
    #[command(flatten)]
    sources: Sources,
    #[command(flatten)]
    judging: Judging,
    /// Count a cluster that the input lacks as deleted; with --live, in the input's namespaces
    #[arg(long, env = "PGWARDEN_PRUNE")]
    prune: bool,
    /// Exit with 1 if an effect is at least this disruptive; unknown counts as roll
    #[arg(
        long,
        env = "PGWARDEN_FAIL_ON",
        value_name = "EFFECT",
        value_parser = effect()
    )]
    fail_on: Option<Effect>,
    /// The form of the plan
    #[arg(
        short,
        long,
        env = "PGWARDEN_PLAN_OUTPUT",
        value_enum,
        default_value = "text"
    )]
    output: Format,
}

fn effect() -> impl TypedValueParser<Value = Effect> {
    PossibleValuesParser::new(Effect::VARIANTS).try_map(|name| name.parse())
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let (sources, judging, now) = (&arguments.sources, &arguments.judging, Timestamp::now());
    let mut run = sources.read(Task::Plan(now), Some(judging))?;
    run.prunes |= arguments.prune && !sources.paths.is_empty();
    if judging.old.is_some() && run.old.holds_nothing() {
        remark("--old holds no postgresql or PostgresCluster, so every cluster counts as new");
    }
    let (mut plans, mut reached, mut tally) = (Vec::new(), Vec::new(), Tally::default());
    let mut gaps = Vec::new();
    run.check(|outcome| {
        gaps.extend(outcome.errors.iter().map(|it| format!("{it:#}")));
        tally.add(&outcome);
        outcome.remarks.iter().for_each(|line| remark(line));
        plans.extend(outcome.plans);
        reached.extend(outcome.reached);
        Ok(())
    })?;
    gaps.extend_from_slice(&tally.unknown);
    gaps.iter().for_each(|it| complain(&anyhow!("{it}")));
    tally.unrendered().iter().for_each(|line| remark(line));
    // What a root that is not rendered has put into the cluster cannot be told from the rest.
    let can_prune = tally.is_complete() && (!sources.live || tally.was_all_rendered());
    match (run.prunes, run.old.unmatched().count()) {
        (false, _) if arguments.prune => remark("nothing is pruned, as there is no input"),
        (true, _) if can_prune => prune(&mut plans, &run.old, &run.world, now)?,
        (true, count) if count > 0 || sources.live => {
            let unread = "nothing is pruned, as a cluster may be in the input that could not be \
                read or rendered";
            remark(unread);
            gaps.extend(
                (count > 0)
                    .then(|| format!("{} may be deleted; {unread}", counted(count, "cluster"))),
            );
        }
        (_, 0) => {}
        (_, count) => remark(&format!(
            "the input lacks {count} of the clusters in --old; --prune shows them as deleted, \
             with their data"
        )),
    }
    // A cluster that is pruned is reached by nothing.
    let place = |it: &Plan| (it.kind.name(), it.namespace.clone(), it.name.clone());
    let pruned = plans.iter().filter(|it| {
        it.changes
            .iter()
            .any(|it| it.values == Values::Whole && it.effect == Effect::Delete)
    });
    let pruned = HashSet::<_>::from_iter(pruned.map(place));
    plans.extend(
        reached
            .into_iter()
            .filter(|it| !pruned.contains(&place(it))),
    );
    remark_on_unread(&run);
    for plan in &mut plans {
        tally.unrepeated += plan.drop_standing_findings();
    }
    plans.retain(Plan::is_worth_listing);
    plans
        .iter()
        .for_each(|plan| tally.add_findings(&plan.findings));
    let totals = format!(
        "Plan: {}; {}",
        lines::totals(&plans, tally.is_complete()),
        tally.summary()
    );
    match arguments.output {
        Format::Text => emit_styled(&text::page(&plans, &totals))?,
        Format::Markdown => emit(&markdown::comment(&plans, &gaps, &totals))?,
        Format::Json => {
            emit(&(serde_json::to_string_pretty(&plans)? + "\n"))?;
            remark(&totals);
        }
    }
    let is_too_grave = |limit| plans.iter().any(|plan| plan.worst_case() >= limit);
    Ok(tally.exit_code(judging.strict, arguments.fail_on.is_some_and(is_too_grave)))
}
