//! The text parameters whose values PostgreSQL checks, and Patroni does not.

/// As PostgreSQL compares them: in lower case, and with nothing but letters and digits.
const ENCODINGS: &str = "abc alt big5 euccn eucjis2004 eucjp euckr euctw gb18030 gbk iso88591 \
    iso885910 iso885913 iso885914 iso885915 iso885916 iso88592 iso88593 iso88594 iso88595 iso88596 \
    iso88597 iso88598 iso88599 johab koi8 koi8r koi8u latin1 latin10 latin2 latin3 latin4 latin5 \
    latin6 latin7 latin8 latin9 mskanji muleinternal shiftjis shiftjis2004 sjis sqlascii tcvn \
    tcvn5712 uhc unicode utf8 vscii";
const CONNECTION_ASPECTS: [&str; 5] = [
    "receipt",
    "authentication",
    "authorization",
    "setup_durations",
    "all",
];

/// The names in a list, or `None` if it is not one: each is a word or is in double quotes.
pub fn identifiers(list: &str) -> Option<Vec<&str>> {
    let (mut rest, mut names) = (list.trim_ascii_start(), Vec::new());
    while !rest.is_empty() || !names.is_empty() {
        let end = match rest.strip_prefix('"') {
            // A doubled quote stands for one.
            Some(inside) => inside.replace("\"\"", "__").find('"')? + 2,
            None => rest
                .find(|c: char| c == ',' || c.is_ascii_whitespace())
                .unwrap_or(rest.len()),
        };
        names.push(Some(&rest[..end]).filter(|it| !it.is_empty())?);
        match rest[end..].trim_ascii_start() {
            "" => break,
            more => rest = more.strip_prefix(',')?.trim_ascii_start(),
        }
    }
    Some(names)
}

fn is_list_of(value: &str, words: &[&str]) -> bool {
    let is_known = |name: &&str| {
        words
            .iter()
            .any(|it| it.eq_ignore_ascii_case(name.trim_matches('"')))
    };
    identifiers(value).is_some_and(|names| names.iter().all(is_known))
}

fn is_encoding(value: &str) -> bool {
    let name = String::from_iter(value.chars().filter(char::is_ascii_alphanumeric)).to_lowercase();
    name.starts_with("win") || ENCODINGS.split(' ').any(|it| it == name)
}

/// Whether OpenSSL may find a cipher for TLS 1.2 in it. Its names have capitals.
fn may_select_a_cipher(list: &str) -> bool {
    let selects = |word: &str| {
        !word.starts_with(['!', '-', '+', '@'])
            && !["TLS_AES_", "TLS_CHACHA20_", "TLSv1.3"]
                .iter()
                .any(|it| word.starts_with(it))
            && word.contains(|c: char| c.is_ascii_uppercase())
    };
    list.split([':', ',', ' ', ';']).any(selects)
}

/// `[ANY|FIRST] NUMBER (NAMES)`, or the names alone.
fn are_standby_names(value: &str) -> bool {
    let value = value.trim();
    let listed = value.strip_suffix(')').and_then(|it| it.split_once('('));
    let Some((start, names)) = listed.filter(|it| !it.0.contains('"')) else {
        return identifiers(value).is_some();
    };
    let start = start.to_ascii_lowercase();
    let number = start
        .trim_start_matches("any")
        .trim_start_matches("first")
        .trim();
    number.parse::<u32>().is_ok_and(|it| it > 0)
        && identifiers(names).is_some_and(|it| !it.is_empty())
}

/// What to write instead, if PostgreSQL `major` does not start with this value.
pub fn remedy(name: &str, value: &str, major: u32) -> Option<&'static str> {
    let (is_valid, remedy) = match name {
        "search_path" | "temp_tablespaces" => (
            identifiers(value).is_some(),
            "put commas between the names, and close each double quote",
        ),
        "client_encoding" => (is_encoding(value), "write an encoding, such as UTF8"),
        "timezone_abbreviations" => (
            value.starts_with(|c: char| c.is_ascii_uppercase())
                && value.len() > 4
                && value.bytes().all(|it| it.is_ascii_alphabetic()),
            "write Default, Australia or India",
        ),
        "createrole_self_grant" => (
            is_list_of(value, &["set", "inherit"]),
            "list set or inherit",
        ),
        "restrict_nonsystem_relation_kind" => (
            is_list_of(value, &["view", "foreign-table"]),
            "list view or foreign-table",
        ),
        "log_connections" => (
            is_list_of(value, &CONNECTION_ASPECTS) || super::value::boolean(value).is_some(),
            "write on, off, or a list of receipt, authentication, authorization and \
             setup_durations",
        ),
        "ssl_ciphers" => (
            may_select_a_cipher(value),
            "name a cipher of TLS 1.2, such as HIGH; for TLS 1.3 alone, set \
             ssl_min_protocol_version",
        ),
        "ssl_ecdh_curve" if major < 18 => (
            !value.contains([':', ',', ' '])
                && !value.starts_with("P-")
                && !matches!(
                    &*value.to_lowercase(),
                    "x25519" | "x448" | "secp256r1" | "auto" | ""
                ),
            "name one curve as OpenSSL does, such as prime256v1 or secp384r1",
        ),
        "synchronous_standby_names" => (
            are_standby_names(value),
            "write a list of names, or ANY 1 (NAMES)",
        ),
        _ => return None,
    };
    (!is_valid).then_some(remedy)
}
