//! The value of a flag that is a time.

use std::time::Duration;

/// Reads a time such as `90s` or `30m`, of up to a day.
pub fn duration(text: &str) -> Result<Duration, String> {
    let parsed = text
        .parse::<jiff::SignedDuration>()
        .ok()
        .and_then(|duration| Duration::try_from(duration).ok());
    parsed
        .filter(|duration| duration.as_secs() <= 86_400)
        .ok_or_else(|| "write a time of up to 24h, such as 90s or 30m".to_owned())
}
