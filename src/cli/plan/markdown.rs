//! A plan as the comment of a pull request. Users' text stands only in code, where nothing is a
//! link, a tag or a mention.

use super::fleet::{Group, WIDTH, checklist, groups, timing, wrapped};
use super::lines::{has_news, lines, title};
use crate::impact::Effect;
use crate::offline::Plan;
use crate::text::printable;

/// GitHub takes a comment of up to 65,536 characters.
const MAX_LENGTH: usize = 60_000;

/// More backticks than stand in a row anywhere in `text`, and at least `least`.
fn fence(text: &str, least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}

/// As many of the `lines` as fit into `room`, in a block of code.
fn block(language: &str, lines: Vec<String>, mut room: usize) -> String {
    let printed = lines.iter().map(|line| printable(line, 1000) + "\n");
    let fits = |line: &String| {
        room.checked_sub(line.len())
            .map(|rest| room = rest)
            .is_some()
    };
    let kept: Vec<String> = printed.take_while(fits).collect();
    let mut body = kept.concat();
    if kept.len() < lines.len() {
        body += &format!("~ and {} more lines\n", lines.len() - kept.len());
    }
    let fence = fence(&body, 3);
    format!("{fence}{language}\n{body}{fence}\n\n")
}

fn section(plan: &Plan) -> String {
    let title = printable(&title(plan), 400);
    let (span, lines) = (fence(&title, 1), lines(plan).into_iter().map(|it| it.1));
    format!(
        "#### {span} {title} {span}: **{}**\n\n{}",
        plan.effect.as_ref(),
        block("diff", lines.collect(), MAX_LENGTH / 2)
    )
}

fn of_operator(plan: &Plan) -> String {
    let timing = timing(plan).map(|it| format!("**{it}**\n\n"));
    let steps = Some(checklist(plan)).filter(|it| !it.is_empty());
    let steps = steps.map(|it| {
        format!(
            "The upgrade, in order:\n\n{}",
            block("", it, MAX_LENGTH / 4)
        )
    });
    section(plan) + &timing.unwrap_or_default() + &steps.unwrap_or_default()
}

/// A long one is folded, unless it tells of an outage.
fn of_group(group: &Group) -> String {
    const FEW_LINES: usize = 5;
    let mut lines = wrapped(group.why.split(' '), " ", WIDTH);
    lines.push(String::new());
    let names = wrapped(group.names.iter().map(String::as_str), "  ", WIDTH);
    let (heading, is_open) = (&group.heading, group.is_outage || names.len() <= FEW_LINES);
    let block = block("", [lines, names].concat(), MAX_LENGTH / 4);
    match is_open {
        true => format!("#### {heading}\n\n{block}"),
        false => format!("<details><summary><b>{heading}</b></summary>\n\n{block}</details>\n\n"),
    }
}

/// The gravest come first, so that they are never among those that do not fit.
pub fn comment(plans: &[Plan], gaps: &[String], totals: &str) -> String {
    let mut with_news: Vec<&Plan> = plans.iter().filter(has_news).collect();
    with_news.sort_by_key(|plan| std::cmp::Reverse(plan.effect));
    let (grave, mild) =
        with_news.split_at(with_news.partition_point(|it| it.effect > Effect::Roll));
    let mut sections = Vec::from_iter(
        plans
            .iter()
            .filter(|it| it.is_of_operator())
            .map(of_operator),
    );
    sections.extend(grave.iter().map(|it| section(it)));
    sections.extend(groups(plans).iter().map(of_group));
    sections.extend(mild.iter().map(|it| section(it)));
    let mut comment = "### pgwarden plan\n\n".to_owned();
    if !gaps.is_empty() {
        comment += &format!(
            "#### This plan is incomplete\n\n{}",
            block("", gaps.to_vec(), MAX_LENGTH / 4)
        );
    }
    for (index, section) in sections.iter().enumerate() {
        if comment.len() + section.len() > MAX_LENGTH {
            comment += &format!(
                "{} more do not fit into a comment.\n\n",
                sections.len() - index
            );
            break;
        }
        comment += section;
    }
    format!("{comment}**{totals}**\n")
}
