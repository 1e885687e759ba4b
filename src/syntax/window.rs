//! A maintenance window of Zalando's operator: `01:00-06:00` or `Sat:01:00-06:00`.

use jiff::Timestamp;
use jiff::civil::{DateTime, Time, Weekday};
use jiff::tz::TimeZone;

const DAYS: [(&str, Weekday); 7] = [
    ("Mon:", Weekday::Monday),
    ("Tue:", Weekday::Tuesday),
    ("Wed:", Weekday::Wednesday),
    ("Thu:", Weekday::Thursday),
    ("Fri:", Weekday::Friday),
    ("Sat:", Weekday::Saturday),
    ("Sun:", Weekday::Sunday),
];

pub struct Window {
    /// `None` for every day.
    day: Option<Weekday>,
    start: Time,
    /// The last minute that is still inside.
    end: Time,
}

fn time(text: &str) -> Option<Time> {
    let (hour, minute) = text.split_once(':')?;
    let number = |text: &str| text.parse().ok().filter(|_| !text.starts_with(['+', '-']));
    let time = Time::new(number(hour)?, number(minute)?, 0, 0).ok();
    time.filter(|_| hour.len() <= 2 && minute.len() == 2)
}

impl Window {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let (day, times) = DAYS
            .into_iter()
            .find_map(|(prefix, day)| Some((Some(day), text.strip_prefix(prefix)?)))
            .unwrap_or((None, text));
        match times
            .split_once('-')
            .and_then(|(start, end)| time(start).zip(time(end)))
        {
            None => Err("is not HH:MM-HH:MM, with or without a day such as Sat: before it"),
            Some((start, end)) if end < start => {
                Err("ends before it starts, and a window cannot pass midnight")
            }
            Some((start, end)) => Ok(Self { day, start, end }),
        }
    }

    /// When the window next opens or, if it is open `now`, when it opened.
    pub fn opening(&self, now: DateTime) -> Option<DateTime> {
        let is_over = (now.hour(), now.minute()) > (self.end.hour(), self.end.minute());
        let days = now.date().series(jiff::Span::new().days(1));
        let date = days
            .skip(is_over.into())
            .find(|date| self.day.is_none_or(|day| day == date.weekday()))?;
        Some(date.to_datetime(self.start))
    }
}

/// Names the window that opens next, unless one is open or there is none. The operator goes by its
/// own clock, which in its image shows UTC.
pub fn awaited(windows: &[String], now: Timestamp) -> Option<String> {
    let now = TimeZone::UTC.to_datetime(now);
    let openings = windows
        .iter()
        .filter_map(|text| Some((Window::parse(text).ok()?.opening(now)?, text)));
    let (opening, window) = openings.min().filter(|(opening, _)| *opening > now)?;
    Some(format!(
        "the upgrade waits for the maintenance window {window}, which next opens at {}",
        opening.strftime("%Y-%m-%dT%H:%M:%SZ")
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_is_open_through_its_last_minute_and_then_opens_on_its_next_day() {
        // The 6th is a Saturday.
        for (window, now, opening) in [
            ("Sat:01:00-06:00", "01T12:00:00", "06T01:00:00"),
            ("Sat:01:00-06:00", "06T00:59:59", "06T01:00:00"),
            ("Sat:01:00-06:00", "06T06:00:59", "06T01:00:00"),
            ("Sat:01:00-06:00", "06T06:01:00", "13T01:00:00"),
            ("1:30-02:00", "06T02:01:00", "07T01:30:00"),
        ] {
            let in_june = |time: &str| format!("2026-06-{time}").parse().unwrap();
            let found = Window::parse(window).unwrap().opening(in_june(now));
            assert_eq!(found, Some(in_june(opening)), "{window} at {now}");
        }
    }
}
