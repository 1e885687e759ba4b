//! A plan for the terminal.

use super::fleet::{WIDTH, checklist, groups, timing, wrapped};
use super::lines::{has_news, lines, style_of, title};
use crate::cli::layout::{FAINT, HEADING, PLAIN, cell};
use crate::offline::Plan;

fn section(plan: &Plan) -> String {
    let effect = cell(style_of(plan.effect), plan.effect.as_ref());
    let mut section = format!("{}: {effect}\n", cell(HEADING, title(plan)));
    for (style, line) in lines(plan) {
        section += &format!("  {}\n", cell(style, line));
    }
    section
}

pub fn page(plans: &[Plan], totals: &str) -> String {
    let operators = || plans.iter().filter(|it| it.is_of_operator());
    let mut sections = Vec::new();
    for plan in operators() {
        let timing = timing(plan).map(|it| format!("  {it}\n"));
        sections.push(section(plan) + &timing.unwrap_or_default());
    }
    for group in groups(plans) {
        let mut section = format!(
            "{}\n  {}\n",
            cell(group.style, group.heading),
            cell(FAINT, group.why)
        );
        for line in wrapped(group.names.iter().map(String::as_str), "  ", WIDTH) {
            section += &format!("  {line}\n");
        }
        sections.push(section);
    }
    sections.extend(plans.iter().filter(has_news).map(section));
    for plan in operators().filter(|it| !it.checklist.is_empty()) {
        let steps = checklist(plan)
            .into_iter()
            .map(|it| format!("  {}\n", cell(PLAIN, it)));
        let heading = cell(
            HEADING,
            format!("The upgrade of {}, in order:", title(plan)),
        );
        sections.push(format!("{heading}\n{}", String::from_iter(steps)));
    }
    sections.push(format!("{}\n", cell(HEADING, totals)));
    sections.join("\n")
}
