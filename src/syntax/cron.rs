//! The schedule of a CronJob. General cron crates accept more than Kubernetes does, such as weekday
//! 7.

use crate::text::Quoted;

const MACROS: [&str; 7] = [
    "@yearly",
    "@annually",
    "@monthly",
    "@weekly",
    "@daily",
    "@midnight",
    "@hourly",
];
const MONTHS: &[&str] = &[
    "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
];
const DAYS: &[&str] = &["sun", "mon", "tue", "wed", "thu", "fri", "sat"];
const FIELDS: [(&str, u64, u64, &[&str]); 5] = [
    ("minute", 0, 59, &[]),
    ("hour", 0, 23, &[]),
    ("day", 1, 31, &[]),
    ("month", 1, 12, MONTHS),
    ("weekday", 0, 6, DAYS),
];

pub fn has_time_zone(schedule: &str) -> bool {
    schedule.starts_with("TZ=") || schedule.starts_with("CRON_TZ=")
}

/// The error completes "the schedule is invalid: …".
pub fn check(schedule: &str) -> Result<(), String> {
    if let Some(interval) = schedule.strip_prefix("@every ") {
        let is_duration = interval.ends_with(['s', 'm', 'h'])
            && interval
                .chars()
                .all(|c| c.is_ascii_digit() || ".+-nuµμmsh".contains(c));
        return (is_duration || interval == "0")
            .then_some(())
            .ok_or_else(|| format!("{} is not a time such as 6h", Quoted(interval)));
    } else if schedule.starts_with('@') {
        return MACROS
            .contains(&schedule)
            .then_some(())
            .ok_or_else(|| format!("Kubernetes does not know {}", Quoted(schedule)));
    }
    let count = schedule.split_whitespace().count();
    if count != FIELDS.len() {
        return Err(format!(
            "it has {count} fields, and needs five: minute, hour, day, month and weekday"
        ));
    }
    for (field, (what, least, most, names)) in schedule.split_whitespace().zip(FIELDS) {
        let number = |text: &str| {
            names
                .iter()
                .position(|name| name.eq_ignore_ascii_case(text))
                .map(|index| index as u64 + least)
                .or_else(|| text.parse().ok())
        };
        let is_valid = |item: &str| {
            let (range, step) = item.split_once('/').unwrap_or((item, "1"));
            let (start, end) = range.split_once('-').unwrap_or((range, range));
            let is_in_range = number(start)
                .zip(number(end))
                .is_some_and(|(start, end)| least <= start && start <= end && end <= most);
            (is_in_range || start == "*" || start == "?")
                && step.parse::<i64>().is_ok_and(|step| step > 0)
        };
        if let Some(item) = field
            .split(',')
            .find(|item| !item.is_empty() && !is_valid(item))
        {
            return Err(format!(
                "{} is not a {what} from {least} to {most}, a rising range of them, \
                 or one with a step above 0",
                Quoted(item)
            ));
        }
    }
    Ok(())
}
