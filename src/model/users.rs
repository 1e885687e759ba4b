//! The flags that a user in `spec.users` can have.

pub const FLAGS: [&str; 7] = [
    "superuser",
    "inherit",
    "login",
    "createrole",
    "createdb",
    "replication",
    "bypassrls",
];

/// The attribute that a flag names, and whether it turns it on.
pub fn flag(text: &str) -> Option<(&'static str, bool)> {
    let negated = text
        .get(..2)
        .filter(|prefix| prefix.eq_ignore_ascii_case("no"))
        .map(|_| &text[2..]);
    FLAGS
        .into_iter()
        .find(|name| name.eq_ignore_ascii_case(negated.unwrap_or(text)))
        .map(|name| (name, negated.is_none()))
}
