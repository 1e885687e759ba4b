//! A plan as the comment of a pull request. Users' text stands only in code, where nothing is a
//! link, a tag or a mention.

use super::text::{has_news, lines, title};
use crate::offline::Plan;
use crate::text::printable;

/// GitHub takes a comment of up to 65,536 characters.
const MAX_LENGTH: usize = 60_000;

/// More backticks than stand in a row anywhere in `text`, and at least `least`.
fn fence(text: &str, least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}

fn section(plan: &Plan) -> String {
    let title = printable(&title(plan), 400);
    let mut room = MAX_LENGTH / 2;
    let all = lines(plan);
    let printed = all.iter().map(|(_, line)| printable(line, 1000) + "\n");
    let kept: Vec<String> = printed
        .take_while(|line| {
            room.checked_sub(line.len())
                .map(|rest| room = rest)
                .is_some()
        })
        .collect();
    let mut body = kept.concat();
    if kept.len() < all.len() {
        body += &format!("~ and {} more lines\n", all.len() - kept.len());
    }
    let (span, block) = (fence(&title, 1), fence(&body, 3));
    format!(
        "#### {span} {title} {span}: **{}**\n\n{block}diff\n{body}{block}\n\n",
        plan.effect.as_ref()
    )
}

/// The gravest come first, so that they are never among those that do not fit.
pub fn comment(plans: &[Plan], totals: &str) -> String {
    let mut with_news: Vec<&Plan> = plans.iter().filter(has_news).collect();
    with_news.sort_by_key(|plan| std::cmp::Reverse(plan.effect));
    let mut comment = "### pgwarden plan\n\n".to_owned();
    for (index, section) in with_news.iter().map(|plan| section(plan)).enumerate() {
        if comment.len() + section.len() > MAX_LENGTH {
            comment += &format!(
                "{} more do not fit into a comment.\n\n",
                with_news.len() - index
            );
            break;
        }
        comment += &section;
    }
    format!("{comment}**{totals}**\n")
}
