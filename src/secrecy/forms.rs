//! The forms that harmless values have. A secret that has been put into the wrong field seldom has
//! the form of that field.

use crate::model::users;
use crate::postgres::hba;
use crate::postgres::pgbackrest::{self, Type};
use crate::text::closest;

#[derive(Clone, Copy)]
pub enum Form {
    /// `ClusterIP`
    Word,
    /// `512Mi`
    Amount,
    /// The name of an object or a role, a host, or a path.
    Name,
    /// Several names.
    Names,
    Image,
    /// A schedule, a time, a maintenance window or an address range.
    Figures,
    /// `createdb`, or `SUPERUSER NOLOGIN`
    RoleFlags,
    HbaLine,
    /// Options of a pgBackRest command.
    Options,
}

/// The type, database, user, address, mask and method. Options follow.
const HBA_COLUMNS: usize = 6;

fn is_word(text: &str) -> bool {
    let is_letters = text
        .bytes()
        .all(|it| it.is_ascii_alphabetic() || b"-_".contains(&it));
    (is_letters && text.len() <= 32) || matches!(text, "IPv4" | "IPv6" | "md5" | "scram-sha-256")
}

fn is_amount(text: &str) -> bool {
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit() || "+-., ".contains(c));
    text.len() <= 24 && unit.len() < text.len() && unit.len() <= 7 && is_word(unit)
}

/// It can hold no login, option or query, and lacks the signs that only passwords have.
pub fn is_name(text: &str) -> bool {
    !text.contains(|c: char| c.is_whitespace() || ":=?!#%^&~".contains(c))
}

fn is_image(text: &str) -> bool {
    let (name, digest) = text.split_once('@').unwrap_or((text, "sha256:"));
    let hash = (digest.strip_prefix("sha256:")).or(digest.strip_prefix("sha512:"));
    hash.is_some_and(|it| it.bytes().all(|digit| digit.is_ascii_hexdigit()))
        && !name.contains("://")
        && text.split(':').all(is_name)
}

fn are_figures(text: &str) -> bool {
    let is_figure = |word: &str| word.len() <= 5 || (word.len() <= 9 && is_word(word));
    !text.contains('=')
        && !text.contains("://")
        && text.split(|c: char| !c.is_alphanumeric()).all(is_figure)
}

fn is_role_flag(word: &str) -> bool {
    let word = word.to_ascii_lowercase();
    let flag = word.strip_prefix("no").unwrap_or(&word);
    // Crunchy's options are SQL, which has CONNECTION LIMIT too.
    let known = users::FLAGS.into_iter().chain(["connection", "limit"]);
    users::FLAGS.contains(&flag) || (is_word(flag) && closest(flag, known).is_some())
}

/// The form of a pgBackRest option's value, if that is no secret and no free text.
pub fn of_pgbackrest_option(name: &str) -> Option<Form> {
    let found = ["backup", "restore"]
        .iter()
        .find_map(|it| pgbackrest::find(name, it));
    let definition = found?.definition;
    match definition.kind {
        _ if definition.is_secret => None,
        Type::Integer | Type::Size | Type::Time => Some(Form::Amount),
        Type::Path => Some(Form::Name),
        Type::Boolean => Some(Form::Word),
        _ if definition.has_choices() => Some(Form::Name),
        _ if definition.name == "target" => Some(Form::Figures),
        Type::Text | Type::Repeated => None,
    }
}

/// The length of `text` up to where `keep` first keeps less than a whole word.
fn words_while(text: &str, mut keep: impl FnMut(&str) -> usize) -> usize {
    let mut length = 0;
    for piece in text.split_inclusive(char::is_whitespace) {
        let word = piece.trim_end();
        let kept = if word.is_empty() { 0 } else { keep(word) };
        if kept < word.len() {
            return length + kept;
        }
        length += piece.len();
    }
    length
}

/// The length of `name=` in `name=value`, or 0.
fn name_of_option(word: &str) -> usize {
    let name = word.split_once('=').map(|(name, _)| name);
    name.filter(|it| is_name(it))
        .map_or(0, |name| name.len() + 1)
}

fn of_hba_line(line: &str) -> usize {
    let (mut column, mut is_past_method) = (0, false);
    words_while(line, |word| {
        column += 1;
        let is_plain = match column {
            1 if hba::TYPES.contains(&word) => true,
            1 => closest(word, hba::TYPES.into_iter().chain(["include"])).is_some(),
            // An @ before a name includes a file.
            _ => (word.split(',').map(|it| it.trim_start_matches('@')))
                .all(|it| !it.contains(['#', '@']) && it.split(':').all(is_name)),
        };
        let is_option = is_past_method || column > HBA_COLUMNS;
        is_past_method |= column > 3 && hba::METHODS.contains(&word);
        match is_plain && !is_option {
            true => word.len(),
            false => name_of_option(word),
        }
    })
}

fn of_options(options: &str) -> usize {
    let (mut form, mut is_first) = (None, true);
    words_while(options, |word| {
        // After a secret's name, a single dash may begin its value.
        let dashes = if form.is_some() || std::mem::take(&mut is_first) {
            "-"
        } else {
            "--"
        };
        let (name, value) = match word.starts_with(dashes) {
            true => word.split_once('=').unwrap_or((word, "")),
            false => ("", word),
        };
        if !name.is_empty() {
            form = of_pgbackrest_option(name.trim_start_matches('-'));
        }
        let is_harmless = |form: Form| form.harmless_length(value.trim_matches(['"', '\''])) > 0;
        match is_name(name) && (value.is_empty() || form.is_some_and(is_harmless)) {
            true => word.len(),
            false => name_of_option(word),
        }
    })
}

impl Form {
    /// How many bytes at the start of `text` have this form.
    pub fn harmless_length(self, text: &str) -> usize {
        // A stray space or line break is a mistake that one must be able to see.
        let value = text.trim();
        let fits = match self {
            Self::Word => is_word(value),
            Self::Amount => is_amount(value),
            Self::Name => is_name(value),
            Self::Names => value.split_whitespace().all(is_name),
            Self::Image => is_image(value),
            Self::Figures => are_figures(value),
            Self::RoleFlags => {
                return words_while(text, |it| it.len() * usize::from(is_role_flag(it)));
            }
            Self::HbaLine => return of_hba_line(text),
            Self::Options => return of_options(text),
        };
        text.len() * usize::from(fits)
    }
}
