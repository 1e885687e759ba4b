//! Takes what looks like a credential out of a line of a log, where a manifest does not know it.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::HIDDEN;

/// In each, the first group stays and the rest goes.
const PATTERNS: [&str; 6] = [
    // SQL. The quotation may hold quotes, so all that follows goes.
    r#"(?i)(\bpassword\s+)(?:E?\\*'|\$\w*\$).*"#,
    concat!(
        r"(?i)((?:pass(?:word|wd|phrase)?|pwd|secret|token|credential|signature|sig|apikey|",
        r#"_key(?:_id)?)\\*["']?\s*[=:]\s*)(?:\\*"[^"]*"|\\*'[^']*'|\S+)"#,
    ),
    r"(://)[^/\s]*:[^\s]*@",
    r"(?i)(\b(?:bearer|basic)\s+)[\w+/=.~-]{16,}",
    r"()\b(?:md5[0-9a-f]{32}|SCRAM-SHA-256\$\S+|(?:AKIA|ASIA)[0-9A-Z]{16})",
    // A generated password or a key. Paths and names have other signs, or only one case.
    r"(^|[^\w/.:-])(?:[a-z0-9+]*[A-Z][A-Za-z0-9+]{31,}|[A-Za-z0-9+]{31,}[A-Z][a-z0-9+]*)=*",
];
/// A shorter value of a Secret, such as a user's name, stands in any log by chance.
const SHORTEST_SECRET: usize = 4;

/// `known` are the values of Secrets that the writer of the log may have had.
pub fn without_logins(line: &str, known: &[String]) -> String {
    static ALL: LazyLock<Vec<Regex>> = LazyLock::new(|| {
        PATTERNS
            .iter()
            .filter_map(|it| Regex::new(it).ok())
            .collect()
    });
    let mut parts: Vec<&str> = known
        .iter()
        .flat_map(|value| value.lines())
        .map(str::trim)
        .collect();
    parts.retain(|part| part.len() >= SHORTEST_SECRET);
    // One may be a part of another.
    parts.sort_by_key(|part| std::cmp::Reverse(part.len()));
    let line = parts
        .iter()
        .fold(line.to_owned(), |line, part| line.replace(part, HIDDEN));
    let replacement = format!("${{1}}{HIDDEN}");
    ALL.iter().fold(line, |line, pattern| {
        pattern.replace_all(&line, &replacement).into_owned()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_credential_goes_in_every_usual_form() {
        for line in [
            "query: ALTER ROLE app ENCRYPTED PASSWORD 'it''s hunter2';",
            "FATAL: could not connect: host=a password=hunter2 user=b",
            "conninfo password='my hunter2' user=b",
            "{'username': 'standby', 'password': 'hunter2'}",
            r#"spec {\"s3_secret_access_key\": \"hunter2\"}"#,
            "AWS_SECRET_ACCESS_KEY=hunter2",
            "cannot reach postgres://app:hunter2@db/shop",
            "GET https://a.example/b?sv=1&sig=hunter2",
            "Authorization: Bearer hunter2hunter2hunter2",
            "invalid value hunter2Xk3Fq9ZpL0aVb7NcR5tYw1MhJ8sDgE4uIo",
            "verifier SCRAM-SHA-256$4096:hunter2",
            "role has opensesame-hunter2 set",
        ] {
            let shown = without_logins(line, &["opensesame-hunter2\n".to_owned()]);
            assert!(
                !shown.contains("hunter2") && shown.contains(HIDDEN),
                "{shown}"
            );
        }
    }

    #[test]
    fn a_cause_stays_whole() {
        for line in [
            "FATAL:  password authentication failed for user \"standby\"",
            "FATAL:  could not load private key file \"/tls/tls.key\": No such file or directory",
            "patroni.exceptions.PatroniFatalException: Failed to bootstrap cluster",
            "secret \"standby.db.credentials.postgresql.acid.zalan.do\" not found",
        ] {
            assert_eq!(without_logins(line, &["db".to_owned()]), line);
        }
    }
}
