//! The two environment variables that feed flags of different meaning in different commands. Each
//! of those flags has a variable of its own too, which comes first.

use std::env;

const VERSIONS: [&str; 2] = ["v1", "v2"];

/// `PGWARDEN_TO`, if it names a version.
pub fn version() -> Option<String> {
    env::var("PGWARDEN_TO")
        .ok()
        .filter(|to| VERSIONS.contains(&to.as_str()))
}

/// `PGWARDEN_TO`, unless it names a version. A Pod's name ends in a hyphen and a number.
pub fn pod() -> Option<String> {
    env::var("PGWARDEN_TO").ok().filter(|_| version().is_none())
}

pub fn namespace() -> Option<String> {
    env::var("PGWARDEN_NAMESPACE").ok()
}
