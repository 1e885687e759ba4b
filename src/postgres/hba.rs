//! Reads lines of `pg_hba.conf`. What cannot be judged from the line alone counts as valid, and may
//! admit any connection.

use std::borrow::Cow;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use crate::text::{Quoted, closest};

pub const TYPES: [&str; 6] = [
    "local",
    "host",
    "hostssl",
    "hostnossl",
    "hostgssenc",
    "hostnogssenc",
];
pub const METHODS: [&str; 13] = [
    "trust",
    "reject",
    "scram-sha-256",
    "md5",
    "password",
    "gss",
    "ident",
    "peer",
    "pam",
    "ldap",
    "radius",
    "cert",
    "oauth",
];

/// Bounds the memory that one line takes.
const MAX_TOKENS: usize = 1000;

#[derive(Debug)]
struct Token<'a> {
    text: Cow<'a, str>,
    is_quoted: bool,
}

type Field<'a> = Vec<Token<'a>>;

#[derive(Debug)]
pub enum Line<'a> {
    Blank,
    /// The line includes other files, which could hold anything, or is too long to be read.
    Opaque,
    Entry(Entry<'a>),
}

#[derive(Debug)]
pub struct Entry<'a> {
    pub kind: &'static str,
    databases: Field<'a>,
    users: Field<'a>,
    pub reach: Reach,
    pub method: &'static str,
    pub asks_for_certificate: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reach {
    /// The address is taken for the name of a host, and none has such a name.
    Nobody,
    Loopback,
    Some,
    /// Every address of IPv4, or of IPv6.
    Family,
    Everyone,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Match {
    No,
    Maybe,
    Yes,
}

/// Splits a line into fields at white space. A comma joins tokens into one field. `None` if
/// there are too many.
fn fields(line: &str) -> Option<Vec<Field<'_>>> {
    let is_blank = |c: char| matches!(c, ' ' | '\t' | '\r');
    let (mut fields, mut rest, mut continues): (Vec<Field<'_>>, _, _) =
        (Vec::with_capacity(6), line, false);
    for _ in 0..MAX_TOKENS {
        rest = rest.trim_start_matches(|c| is_blank(c) || c == ',');
        let mut in_quotes = false;
        let is_end = |c: char| {
            in_quotes ^= c == '"';
            !in_quotes && (is_blank(c) || c == ',' || c == '#')
        };
        let (word, after) = rest.split_at(rest.find(is_end).unwrap_or(rest.len()));
        if word.is_empty() {
            return Some(fields);
        }
        let token = Token {
            text: if word.contains('"') {
                word.replace('"', "").into()
            } else {
                word.into()
            },
            is_quoted: word.starts_with('"'),
        };
        match fields.last_mut().filter(|_| continues) {
            Some(field) => field.push(token),
            None => fields.push(vec![token]),
        }
        (rest, continues) = (after, after.starts_with(','));
    }
    None
}

fn single<'f>(field: Option<&'f Field<'_>>, what: &str) -> Result<&'f str, String> {
    match field.map(Vec::as_slice) {
        Some([token]) => Ok(&token.text),
        Some(_) => Err(format!("it has a list where one {what} belongs")),
        None => Err(format!("it ends before the {what}")),
    }
}

fn keyword(word: &str, known: &[&'static str], what: &str) -> Result<&'static str, String> {
    known
        .iter()
        .copied()
        .find(|known| *known == word)
        .ok_or_else(|| {
            let hint = closest(word, known.iter().copied())
                .map(|near| format!(" (did you mean {near}?)"))
                .unwrap_or_default();
            // A word with `=` is an option in the wrong place, and its value may be a password.
            format!(
                "{} is not {what}{hint}",
                Quoted(word.split('=').next().unwrap_or_default())
            )
        })
}

/// Whether the C library would read `host` as an address, and if so whether as IPv6. It takes `10`
/// and `010.0.1`.
fn address_family(host: &str) -> Option<bool> {
    let parts: Vec<&str> = host.split('.').collect();
    let number = |part: &str| match part.strip_prefix("0x").or(part.strip_prefix("0X")) {
        Some(digits) => u32::from_str_radix(digits, 16).ok(),
        None => u32::from_str_radix(part, if part.starts_with('0') { 8 } else { 10 }).ok(),
    };
    let fits = |(index, part): (usize, &&str)| {
        let bits = if index + 1 == parts.len() {
            32 - 8 * index
        } else {
            8
        };
        !part.contains('+') && number(part).is_some_and(|number| u64::from(number) < 1 << bits)
    };
    if parts.len() <= 4 && parts.iter().enumerate().all(fits) {
        return Some(false);
    }
    host.split('%')
        .next()?
        .parse::<Ipv6Addr>()
        .ok()
        .map(|_| true)
}

fn address<'f, 'a: 'f>(rest: &mut impl Iterator<Item = &'f Field<'a>>) -> Result<Reach, String> {
    let field = rest.next();
    let text = single(field, "address")?;
    if text == "all" && field.is_some_and(|field| !field[0].is_quoted) {
        return Ok(Reach::Everyone);
    }
    let (host, length) = text
        .split_once('/')
        .map_or((text, None), |(host, length)| (host, Some(length)));
    let is_everyone = match (address_family(host), length) {
        (None, None) => {
            return Ok(if host == "localhost" {
                Reach::Loopback
            } else if host.contains(['*', '%', '?'])
                || ["any", "ALL", "All", "anywhere"].contains(&host)
            {
                Reach::Nobody
            } else {
                Reach::Some
            });
        }
        (None, Some(_)) => {
            return Err(format!(
                "{} is not an IP address, so it takes no mask",
                Quoted(host)
            ));
        }
        (Some(is_v6), Some(length)) => {
            let bits = length
                .trim_start()
                .parse::<i64>()
                .ok()
                .filter(|bits| (0..=if is_v6 { 128 } else { 32 }).contains(bits));
            bits.ok_or_else(|| format!("the mask of {} is out of range", Quoted(text)))? == 0
        }
        (Some(is_v6), None) => {
            let mask = single(rest.next(), "mask")
                .ok()
                .filter(|mask| address_family(mask) == Some(is_v6));
            mask.ok_or_else(|| {
                format!(
                    "the address {} needs a mask, such as /{}",
                    Quoted(host),
                    if is_v6 { 128 } else { 32 }
                )
            })?
            .bytes()
            .all(|byte| b"0.:".contains(&byte))
        }
    };
    // Behind a service mesh, the Pod's clients come from 127.0.0.6 or ::6.
    let is_narrow = length.is_none_or(|length| {
        length
            .parse()
            .is_ok_and(|bits: u8| bits >= if host.contains(':') { 126 } else { 30 })
    });
    // A zero mask covers one address family, and the client may have the other.
    Ok(
        if !is_everyone
            && is_narrow
            && host.parse().is_ok_and(|address: IpAddr| {
                address == Ipv4Addr::LOCALHOST || address == Ipv6Addr::LOCALHOST
            })
        {
            Reach::Loopback
        } else if is_everyone {
            Reach::Family
        } else {
            Reach::Some
        },
    )
}

fn check_option(option: &str, kind: &str, method: &str, major: u32) -> Result<(), String> {
    let (name, value) = option
        .split_once('=')
        .ok_or("it has a word after the method that is not name=value")?;
    let is_fit = match name {
        "clientcert" if major < 14 => true,
        "clientcert" if !matches!(value, "verify-ca" | "verify-full") => {
            return Err("clientcert must be verify-ca or verify-full".to_owned());
        }
        "clientcert" => kind == "hostssl" && (method != "cert" || value == "verify-full"),
        "clientname" => kind == "hostssl",
        "map" => matches!(method, "ident" | "peer" | "gss" | "cert" | "oauth"),
        _ => matches!(method, "gss" | "pam" | "ldap" | "radius" | "oauth"),
    };
    is_fit.then_some(()).ok_or_else(|| {
        format!(
            "the option {} does not go with {kind} and {method}",
            Quoted(name)
        )
    })
}

/// One logical line, for PostgreSQL `major`. The error completes "this line is malformed: …".
pub fn parse(line: &str, major: u32) -> Result<Line<'_>, String> {
    let Some(mut fields) = fields(line) else {
        return Ok(Line::Opaque);
    };
    let Some(first) = fields.first() else {
        return Ok(Line::Blank);
    };
    if fields
        .iter()
        .flatten()
        .any(|token| !token.is_quoted && token.text.starts_with('@'))
    {
        return Ok(Line::Opaque);
    } else if fields.len() == 2
        && matches!(
            &*first[0].text,
            "include" | "include_if_exists" | "include_dir"
        )
    {
        return if major >= 16 {
            Ok(Line::Opaque)
        } else {
            Err("include needs PostgreSQL 16 or later".to_owned())
        };
    }
    let kind = keyword(
        single(Some(first), "connection type")?,
        &TYPES,
        "a connection type",
    )?;
    if fields.len() < 3 {
        return Err(format!(
            "it ends before the {}",
            if fields.len() == 1 {
                "database"
            } else {
                "user"
            }
        ));
    }
    let mut rest = fields[3..].iter();
    let reach = if kind == "local" {
        Reach::Everyone
    } else {
        address(&mut rest)?
    };
    let word = single(rest.next(), "authentication method")?;
    if kind == "local" && word.contains(['/', '.', ':']) && !word.contains('=') {
        return Err("a local line has no address".to_owned());
    }
    let method = match (kind, keyword(word, &METHODS, "an authentication method")?) {
        (_, "oauth") if major < 18 => return Err("oauth needs PostgreSQL 18 or later".to_owned()),
        ("local", "gss") => return Err("gss does not work on a local line".to_owned()),
        (_, "peer") if kind != "local" => return Err("peer works only on a local line".to_owned()),
        (_, "cert") if kind != "hostssl" => {
            return Err("cert works only on a hostssl line".to_owned());
        }
        (_, method) => method,
    };
    let verifies = |option: &Token<'_>| option.text.starts_with("clientcert=verify-");
    let asks_for_certificate = method == "cert" || rest.clone().flatten().any(verifies);
    rest.flatten()
        .try_for_each(|option| check_option(&option.text, kind, method, major))?;
    Ok(Line::Entry(Entry {
        kind,
        databases: std::mem::take(&mut fields[1]),
        users: std::mem::take(&mut fields[2]),
        reach,
        method,
        asks_for_certificate,
    }))
}

/// The files that must exist for `line` to load.
pub fn included_files(line: &str) -> Vec<String> {
    let fields = fields(line).unwrap_or_default();
    if let [first, second] = &fields[..]
        && matches!(&*first[0].text, "include" | "include_dir")
    {
        return vec![second[0].text.to_string()];
    }
    let bare = fields.iter().flatten().filter(|token| !token.is_quoted);
    let files = bare.filter_map(|token| token.text.strip_prefix('@'));
    files
        .filter(|it| !it.is_empty())
        .map(str::to_owned)
        .collect()
}

impl Entry<'_> {
    /// `database` is `None` for a physical replication connection, which `all` does not cover.
    pub fn matches(&self, database: Option<&str>, user: &str) -> Match {
        let sure = |is_match: bool| if is_match { Match::Yes } else { Match::No };
        let of_database =
            self.databases
                .iter()
                .map(|token| match (&*token.text, token.is_quoted, database) {
                    (word, is_quoted, None) => sure(word == "replication" && !is_quoted),
                    ("all", false, _) => Match::Yes,
                    ("sameuser", false, Some(database)) => sure(database == user),
                    ("samerole" | "samegroup", false, _) => Match::Maybe,
                    (pattern, ..) if pattern.starts_with('/') => Match::Maybe,
                    (name, _, Some(database)) => sure(name == database),
                });
        let of_user = self
            .users
            .iter()
            .map(|token| match (&*token.text, token.is_quoted) {
                ("all", false) => Match::Yes,
                (name, is_quoted)
                    if name.starts_with('/') || (name.starts_with('+') && !is_quoted) =>
                {
                    Match::Maybe
                }
                (name, _) => sure(name == user),
            });
        of_database.max().min(of_user.max()).unwrap_or(Match::No)
    }
}
