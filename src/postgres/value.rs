//! Booleans and numbers with units, as PostgreSQL reads them. Patroni accepts fewer forms, and
//! those are here too.

/// The units from the largest down: sizes in bytes, and times in microseconds.
const SIZES: &[(&str, f64)] = &[
    ("TB", 1_099_511_627_776.0),
    ("GB", 1_073_741_824.0),
    ("MB", 1_048_576.0),
    ("kB", 1024.0),
    ("B", 1.0),
];
const TIMES: &[(&str, f64)] = &[
    ("d", 86_400e6),
    ("h", 3600e6),
    ("min", 60e6),
    ("s", 1e6),
    ("ms", 1e3),
    ("us", 1.0),
];

/// The unit in which a setting counts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Unit {
    pub name: &'static str,
    family: &'static [(&'static str, f64)],
    size: f64,
}

impl Unit {
    /// From `pg_settings.unit`, such as `8kB`.
    pub fn of_setting(name: &str) -> Option<Self> {
        const NAMES: [&str; 7] = ["B", "kB", "8kB", "MB", "ms", "s", "min"];
        let name = NAMES.into_iter().find(|known| *known == name)?;
        let (factor, plain) = name
            .strip_prefix('8')
            .map_or((1.0, name), |plain| (8.0, plain));
        [SIZES, TIMES].into_iter().find_map(|family| {
            Some(Self {
                name,
                family,
                size: factor * family.iter().find(|(unit, _)| *unit == plain)?.1,
            })
        })
    }

    pub fn spellings(&self) -> Vec<&'static str> {
        self.family.iter().rev().map(|(unit, _)| *unit).collect()
    }

    /// `count` of this unit, in the largest unit that keeps it whole.
    pub fn show(&self, count: f64) -> String {
        let amount = count * self.size;
        let fitting = self
            .family
            .iter()
            .find(|(_, size)| amount > 0.0 && amount % size == 0.0);
        fitting.map_or_else(
            || count.to_string(),
            |(unit, size)| format!("{}{unit}", amount / size),
        )
    }

    fn convert(&self, number: f64, written: &str) -> Option<f64> {
        let index = self.family.iter().position(|(unit, _)| *unit == written)?;
        let converted = number * (self.family[index].1 / self.size);
        // A fraction is rounded to the next smaller unit.
        let step = self
            .family
            .get(index + 1)
            .map(|(_, smaller)| smaller / self.size);
        Some(step.map_or(converted, |step| {
            (converted / step).round_ties_even() * step
        }))
    }
}

/// Reads a boolean as PostgreSQL does. It accepts any prefix that tells the words apart.
pub fn boolean(text: &str) -> Option<bool> {
    let words = [
        ("true", true, 1),
        ("false", false, 1),
        ("yes", true, 1),
        ("no", false, 1),
        ("on", true, 2),
        ("off", false, 2),
        ("1", true, 1),
        ("0", false, 1),
    ];
    let is_prefix = |word: &str| {
        word.get(..text.len())
            .is_some_and(|prefix| prefix.eq_ignore_ascii_case(text))
    };
    words
        .into_iter()
        .find(|(word, _, least)| text.len() >= *least && is_prefix(word))
        .map(|(_, value, _)| value)
}

/// Reads a boolean as Patroni does. It accepts only whole words.
pub fn patroni_boolean(text: &str) -> Option<bool> {
    boolean(text).filter(|_| {
        ["true", "false", "yes", "no", "on", "off", "1", "0"]
            .iter()
            .any(|word| word.eq_ignore_ascii_case(text))
    })
}

/// Whether Patroni reads a number that PostgreSQL reads.
pub fn is_patroni_number(text: &str, is_real: bool) -> bool {
    let digits = trim(text).trim_start_matches(['+', '-']);
    let ends_in_point = digits
        .split_once('.')
        .is_some_and(|(_, rest)| !rest.starts_with(|c: char| c.is_ascii_digit()));
    !(ends_in_point || digits.starts_with("0X") || (is_real && digits.starts_with("0x")))
}

fn trim(text: &str) -> &str {
    text.trim_matches(|it| matches!(it, ' ' | '\t'..='\r'))
}

fn split_sign(text: &str) -> (f64, &str) {
    (
        if text.starts_with('-') { -1.0 } else { 1.0 },
        text.strip_prefix(['+', '-']).unwrap_or(text),
    )
}

/// The number at the start of `text`, and the rest.
fn digits(text: &str, radix: u32) -> Option<(f64, &str)> {
    let end = text
        .find(|c: char| !c.is_digit(radix))
        .unwrap_or(text.len());
    let number = text[..end]
        .chars()
        .filter_map(|c| c.to_digit(radix))
        .fold(0.0, |sum, digit| sum * f64::from(radix) + f64::from(digit));
    (end > 0).then(|| (number, &text[end..]))
}

fn hexadecimal(text: &str) -> Option<(f64, &str)> {
    digits(text.strip_prefix("0x").or(text.strip_prefix("0X"))?, 16)
}

/// As C's `strtod`, without the forms that no setting has a use for.
fn decimal(text: &str) -> Option<(f64, &str)> {
    let past_digits = |text| digits(text, 10).map_or(text, |(_, rest)| rest);
    let mut rest = past_digits(text);
    rest = rest.strip_prefix('.').map_or(rest, past_digits);
    if let Some((_, after)) = rest
        .strip_prefix(['e', 'E'])
        .and_then(|exponent| digits(split_sign(exponent).1, 10))
    {
        rest = after;
    }
    Some((text[..text.len() - rest.len()].parse().ok()?, rest))
}

fn with_unit(number: f64, rest: &str, unit: Option<Unit>) -> Option<f64> {
    if trim(rest).is_empty() {
        Some(number)
    } else {
        unit?.convert(number, trim(rest))
    }
}

pub fn integer(text: &str, unit: Option<Unit>) -> Option<f64> {
    let (sign, unsigned) = split_sign(trim(text));
    let (number, rest) = match hexadecimal(unsigned)
        .or_else(|| digits(unsigned, if unsigned.starts_with('0') { 8 } else { 10 }))
    {
        Some((_, rest)) if rest.starts_with(['.', 'e', 'E']) => decimal(unsigned)?,
        // `strtol` reads nothing here, and PostgreSQL tries again only if the very first character
        // is a point.
        None if text.starts_with('.') => decimal(unsigned)?,
        whole => whole?,
    };
    with_unit(sign * number, rest, unit).map(f64::round_ties_even)
}

pub fn real(text: &str, unit: Option<Unit>) -> Option<f64> {
    let (sign, unsigned) = split_sign(trim(text));
    let (number, rest) = hexadecimal(unsigned).or_else(|| decimal(unsigned))?;
    with_unit(sign * number, rest, unit)
}
