//! The schedule of a CronJob. General cron crates accept more than Kubernetes does, such as weekday
//! 7.

use jiff::civil::Date;
use jiff::{SignedDuration, ToSpan};

use crate::text::Quoted;

const MACROS: [(&str, &str); 7] = [
    ("@yearly", "0 0 1 1 *"),
    ("@annually", "0 0 1 1 *"),
    ("@monthly", "0 0 1 * *"),
    ("@weekly", "0 0 * * 0"),
    ("@daily", "0 0 * * *"),
    ("@midnight", "0 0 * * *"),
    ("@hourly", "0 * * * *"),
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

/// A bit for each value that one item of a field stands for.
fn values(item: &str, (least, most): (u64, u64), names: &[&str]) -> Option<u64> {
    let number = |text: &str| {
        let named = names
            .iter()
            .position(|name| name.eq_ignore_ascii_case(text));
        named
            .map(|index| index as u64 + least)
            .or_else(|| text.parse().ok())
    };
    let (range, step) = item.split_once('/').unwrap_or((item, "1"));
    let (start, end) = match range.split_once('-').unwrap_or((range, range)) {
        ("*" | "?", _) => (least, most),
        (start, _) if start == range && range != item => (number(start)?, most),
        (start, end) => (number(start)?, number(end)?),
    };
    let step = step.parse::<i64>().ok().filter(|step| *step > 0)?;
    let all = (start..=end).step_by(step as usize);
    (least <= start && start <= end && end <= most).then(|| all.fold(0, |bits, it| bits | 1 << it))
}

/// The `values` of each of the five fields.
fn read(schedule: &str) -> Option<[u64; 5]> {
    let fields = schedule.split_whitespace().zip(FIELDS);
    let bits = |(field, (_, least, most, names)): (&str, _)| {
        let mut items = field.split(',').filter(|item| !item.is_empty());
        items.try_fold(0, |bits, item| {
            Some(bits | values(item, (least, most), names)?)
        })
    };
    fields
        .map(bits)
        .collect::<Option<Vec<_>>>()?
        .try_into()
        .ok()
}

/// Whether two schedules of five fields surely fire in the same minute at times.
pub fn coincide(first: &str, second: &str) -> bool {
    read(first)
        .zip(read(second))
        .is_some_and(|(first, second)| first.iter().zip(second).all(|(a, b)| a & b != 0))
}

/// The longest time between two runs. It does not depend on the time zone, which only the
/// controller knows.
pub fn longest_pause(schedule: &str) -> Option<SignedDuration> {
    const DAY: i64 = 24 * 60;
    if let Some(interval) = schedule.strip_prefix("@every ") {
        return interval.parse().ok();
    }
    let spelt_out = MACROS.iter().find(|(name, _)| *name == schedule);
    let [minutes, hours, days, months, weekdays] = read(spelt_out.map_or(schedule, |it| it.1))?;
    let has = |bits: u64, value: i64| bits & 1 << value != 0;
    let times: Vec<i64> = (0..DAY)
        .filter(|time| has(hours, time / 60) && has(minutes, time % 60))
        .collect();
    // Where both fields leave out a day, either one makes it run.
    let takes_either = days.count_ones() < 31 && weekdays.count_ones() < 7;
    let runs_on = |date: Date| {
        let by_day = has(days, date.day().into());
        let by_weekday = has(weekdays, date.weekday().to_sunday_zero_offset().into());
        has(months, date.month().into())
            && ((by_day && by_weekday) || (takes_either && (by_day || by_weekday)))
    };
    let is_daily = days.count_ones() + months.count_ones() + weekdays.count_ones() == 31 + 12 + 7;
    let calendar = Date::constant(2024, 1, 1).series(1.day());
    let dates: Vec<i64> = (0..if is_daily { 2 } else { 5 * 366 })
        .zip(calendar)
        .filter_map(|(number, date)| runs_on(date).then_some(number))
        .collect();
    let widest = |all: &[i64]| all.windows(2).map(|pair| pair[1] - pair[0]).max();
    let overnight = widest(&dates)? * DAY - (times.last()? - times.first()?);
    Some(SignedDuration::from_mins(
        overnight.max(widest(&times).unwrap_or(0)),
    ))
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
            .iter()
            .any(|(name, _)| *name == schedule)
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
        let is_valid = |item: &str| values(item, (least, most), names).is_some();
        if let Some(item) = field
            .split(',')
            .find(|item| !item.is_empty() && !is_valid(item))
        {
            return Err(format!(
                "{} is not a {what} from {least} to {most}, a rising range of them, or one with a \
                 step above 0",
                Quoted(item)
            ));
        }
    }
    Ok(())
}

#[cfg(test)]
#[test]
fn the_longest_pause_is_that_between_any_two_runs() {
    for (schedule, hours) in [
        ("30 00 * * *", Some(24)),
        ("@hourly", Some(1)),
        ("0 9-17 * * *", Some(16)),
        ("0 1,23 * * *", Some(22)),
        ("0 3 * * mon-fri", Some(72)),
        ("@monthly", Some(31 * 24)),
        ("0 0 1 * sun", Some(7 * 24)),
        ("@every 6h", Some(6)),
        ("0 0 30 2 *", None),
        ("soon", None),
    ] {
        let expected = hours.map(SignedDuration::from_hours);
        assert_eq!(longest_pause(schedule), expected, "{schedule}");
    }
}
