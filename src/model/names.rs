//! The names of a cluster's children.

/// Which Pod of `cluster` this is, if it is named like one.
pub fn ordinal(cluster: &str, pod: &str) -> Option<i64> {
    let digits = pod.strip_prefix(cluster)?.strip_prefix('-')?;
    digits
        .parse::<u32>()
        .ok()
        .filter(|ordinal| ordinal.to_string() == digits)
        .map(i64::from)
}
