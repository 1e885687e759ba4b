//! The forms of names in Kubernetes and in SQL.

fn is_word(
    text: impl AsRef<[u8]>,
    is_edge: impl Fn(u8) -> bool,
    is_inner: impl Fn(u8) -> bool,
) -> bool {
    let bytes = text.as_ref();
    bytes
        .first()
        .zip(bytes.last())
        .is_some_and(|(first, last)| is_edge(*first) && is_edge(*last))
        && bytes.iter().all(|byte| is_edge(*byte) || is_inner(*byte))
}

fn dotted_parts(name: &str) -> impl Iterator<Item = &[u8]> {
    name.as_bytes().split(|byte| *byte == b'.')
}

fn is_lower(byte: u8) -> bool {
    byte.is_ascii_lowercase() || byte.is_ascii_digit()
}

/// Whether `name` is a DNS label by RFC 1123.
pub fn is_dns_label(name: &str) -> bool {
    name.len() <= 63 && is_word(name, is_lower, |byte| byte == b'-')
}

pub fn is_dns_subdomain(name: &str) -> bool {
    let mut before = b'.';
    let can_follow = |byte| match (std::mem::replace(&mut before, byte), byte) {
        (b'.', b'-' | b'.') | (b'-', b'.') => false,
        _ => is_lower(byte) || matches!(byte, b'-' | b'.'),
    };
    name.len() <= 253 && name.bytes().all(can_follow) && is_lower(before)
}

pub fn is_label_value(value: &str) -> bool {
    value.is_empty()
        || (value.len() <= 63
            && is_word(
                value,
                |byte| byte.is_ascii_alphanumeric(),
                |byte| matches!(byte, b'-' | b'_' | b'.'),
            ))
}

pub fn is_label_key(key: &str) -> bool {
    let (prefix, name) = key
        .split_once('/')
        .map_or((None, key), |(prefix, name)| (Some(prefix), name));
    prefix.is_none_or(is_dns_subdomain) && !name.is_empty() && is_label_value(name)
}

pub fn is_annotation_key(key: &str) -> bool {
    is_label_key(key) || is_label_key(&key.to_ascii_lowercase())
}

/// Whether `key` can stand in a Secret or a ConfigMap.
pub fn is_data_key(key: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.');
    (1..=253).contains(&key.len())
        && key.bytes().all(is_allowed)
        && key != "."
        && !key.starts_with("..")
}

pub fn is_port_name(name: &str) -> bool {
    name.len() <= 15
        && is_dns_label(name)
        && !name.contains("--")
        && name.contains(|c: char| c.is_ascii_lowercase())
}

/// What the operator accepts as a key of `spec.users`.
pub fn is_user_name(name: &str) -> bool {
    dotted_parts(name).all(|part| is_word(part, is_lower, |byte| matches!(byte, b'-' | b'_')))
}

/// What the operator accepts as the name of a database or schema.
pub fn is_sql_name(name: &str) -> bool {
    name.is_ascii() && is_identifier(name)
}

/// As in the name of a setting: letters of any script, digits and `_`, and no digit first.
pub fn is_identifier(name: &str) -> bool {
    !name.is_empty()
        && !name.starts_with(|c: char| c.is_ascii_digit())
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii())
}

/// The name of a replication slot.
pub fn is_slot_name(name: &str) -> bool {
    let is_allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_');
    (1..=63).contains(&name.len()) && name.bytes().all(is_allowed)
}

#[cfg(test)]
#[proptest::property_test(config = crate::testing::seeded(2000))]
fn a_subdomain_is_labels_with_dots_between_them(#[strategy = "[a0A_.-]{0,6}"] name: String) {
    assert_eq!(is_dns_subdomain(&name), name.split('.').all(is_dns_label));
}
