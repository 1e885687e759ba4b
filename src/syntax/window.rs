//! A maintenance window of Zalando's operator: `01:00-06:00` or `Sat:01:00-06:00`.

fn minutes(time: &str) -> Option<u32> {
    let (hour, minute) = time.split_once(':')?;
    let number = |text: &str, limit: u32| {
        text.parse::<u32>()
            .ok()
            .filter(|number| *number < limit && !text.starts_with('+'))
    };
    Some(number(hour, 24)? * 60 + number(minute, 60)?)
        .filter(|_| hour.len() <= 2 && minute.len() == 2)
}

pub fn check(window: &str) -> Result<(), &'static str> {
    let days = ["Mon:", "Tue:", "Wed:", "Thu:", "Fri:", "Sat:", "Sun:"];
    let times = days
        .iter()
        .find_map(|day| window.strip_prefix(day))
        .unwrap_or(window);
    match times
        .split_once('-')
        .and_then(|(start, end)| minutes(start).zip(minutes(end)))
    {
        None => Err("is not HH:MM-HH:MM, with or without a day such as Sat: before it"),
        Some((start, end)) if end < start => {
            Err("ends before it starts, and a window cannot pass midnight")
        }
        Some(_) => Ok(()),
    }
}
