//! Picks the lines of a log that may name the cause of a failure.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::model::key::Key;

const MAX_LINES: usize = 8;
/// For a container whose log has no line that looks fatal.
const LAST_LINES: usize = 3;

/// The gravest first.
const SIGNS: [&str; 2] = [
    r"\b(FATAL|PANIC|CRITICAL)\b|\b(fatal|panic|error):|^[\w.]*(Error|Exception)\b|No space left",
    r"(?i)\b(error|could not|cannot|can't|invalid|unrecognized|denied|not found|no such file)\b",
];
/// What a sound Spilo logs too, and the frames of a traceback.
const NOISE: [&str; 9] = [
    r"^\s",
    "the database system is (starting up|shutting down|not yet accepting)",
    r"\.s\.PGSQL\.",
    "NOTICE: ",
    "bootstrapping - INFO",
    "^(sysctl|renice): ",
    "ulimit: ",
    "pgqd",
    "Linux watchdog device",
];

fn compiled(pattern: &str) -> Option<Regex> {
    Regex::new(pattern).ok()
}

/// The last few, each once, in the order of the log. Lines that differ only in figures are one.
fn distinct<T: AsRef<str>>(lines: impl DoubleEndedIterator<Item = (usize, T)>) -> Vec<(usize, T)> {
    let mut seen = std::collections::HashSet::new();
    let is_new = |(_, line): &(usize, T)| {
        seen.insert(line.as_ref().replace(|c: char| c.is_ascii_digit(), ""))
    };
    lines.rev().filter(is_new).take(MAX_LINES).collect()
}

/// With `has_ended`, the container has failed, so its last words count in any case.
pub fn of_container(log: &str, has_ended: bool) -> Vec<String> {
    static PATTERNS: LazyLock<([Option<Regex>; 2], Option<Regex>)> =
        LazyLock::new(|| (SIGNS.map(compiled), compiled(&NOISE.join("|"))));
    let (signs, noise) = &*PATTERNS;
    let has =
        |pattern: &Option<Regex>, line: &str| pattern.as_ref().is_some_and(|it| it.is_match(line));
    let lines: Vec<(usize, &str)> = log
        .lines()
        .enumerate()
        .filter(|(_, line)| !line.is_empty() && !has(noise, line))
        .collect();
    let mut chosen = Vec::new();
    for rank in 0..signs.len() {
        let is_of_rank =
            |(_, line): &(usize, &str)| signs.iter().position(|sign| has(sign, line)) == Some(rank);
        chosen.extend(distinct(lines.iter().copied().filter(is_of_rank)));
    }
    chosen.truncate(MAX_LINES);
    if chosen.is_empty() && has_ended {
        chosen.extend(lines.iter().rev().take(LAST_LINES));
    }
    chosen.sort_unstable();
    chosen
        .into_iter()
        .map(|(_, line)| line.to_owned())
        .collect()
}

/// The level, the message and the cluster of a line of logrus, as text or as JSON.
fn fields(line: &str) -> Option<[String; 3]> {
    const KEYS: [&str; 3] = ["level", "msg", "cluster-name"];
    if let Ok(json) = serde_json::from_str::<Value>(line) {
        return Some(KEYS.map(|key| {
            match &json[key] {
                Value::String(text) => text.clone(),
                name => [&name["Namespace"], &name["Name"]]
                    .map(|it| it.as_str().unwrap_or_default())
                    .join("/"),
            }
        }));
    }
    let words = shlex::split(line)?;
    let value = |key: &str| {
        words
            .iter()
            .find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
    };
    Some(KEYS.map(|key| value(key).unwrap_or_default().to_owned()))
}

/// The operator's errors and warnings about `cluster`, and not about an earlier one of its name.
pub fn of_operator(log: &str, cluster: &Key) -> Vec<String> {
    let (name, mut found) = (cluster.to_string(), Vec::new());
    let lines = log
        .lines()
        .filter(|line| line.contains(&cluster.name))
        .filter_map(fields);
    for [level, message, _] in lines.filter(|[.., about]| *about == name) {
        if message.starts_with("deletion of the cluster started") {
            found.clear();
        } else if matches!(&*level, "error" | "warning" | "fatal" | "panic")
            && !message.ends_with("create it")
        {
            found.push(message);
        }
    }
    distinct(found.into_iter().enumerate())
        .into_iter()
        .rev()
        .map(|(_, line)| line)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cause_is_not_drowned_by_what_follows_from_it() {
        let cause = "2027-01-02 10:00:00 UTC [71]: FATAL:  could not access file \"nope\"";
        let mut log = format!("starting\n{cause}\n");
        for second in 10..60 {
            log += &format!(
                "10:00:{second} ERROR: postmaster is not running\n  File \"a.py\": error\n"
            );
        }
        assert_eq!(
            of_container(&log, false),
            [cause, "10:00:59 ERROR: postmaster is not running"]
        );
        assert_eq!(of_container("one\nlast words", true), ["one", "last words"]);
        assert_eq!(of_container("one\nlast words", false), [""; 0]);
    }

    #[test]
    fn of_the_operators_log_only_this_clusters_complaints_count() {
        let log = r#"level=error msg="of an earlier life" cluster-name=shop/db
level=info msg="deletion of the cluster started" cluster-name=shop/db
level=error msg="could not create \"a\"" cluster-name=shop/db pkg=controller
level=error msg="another's" cluster-name=shop/db-2
level=info msg="all is well" cluster-name=shop/db
{"level": "warning", "msg": "as JSON", "cluster-name": "shop/db"}"#;
        let cluster = Key {
            namespace: "shop".into(),
            name: "db".into(),
        };
        assert_eq!(
            of_operator(log, &cluster),
            ["could not create \"a\"", "as JSON"]
        );
    }
}
