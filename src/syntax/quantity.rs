//! Kubernetes quantities, compared exactly.

/// An amount in thousandths, rounded up as Kubernetes rounds. One that is too large to hold becomes
/// the largest that can be held.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Quantity(pub i128);

fn leading_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}

impl Quantity {
    pub const ZERO: Self = Self(0);

    pub const fn bytes(count: i128) -> Self {
        Self(count * 1000)
    }

    /// In whole units, such as bytes.
    pub fn whole(self) -> Option<u64> {
        (self.0 / 1000).try_into().ok()
    }

    pub fn plus(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }

    pub fn times(self, count: i64) -> Self {
        Self(self.0.saturating_mul(count.into()))
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (whole, rest) =
            leading_digits(text.strip_prefix(['+', '-']).unwrap_or(text).as_bytes());
        let (fraction, suffix) = rest
            .strip_prefix(b".")
            .map_or((&[][..], rest), leading_digits);
        if whole.is_empty() && fraction.is_empty() {
            return None;
        }
        let rank = |letters: &[u8], letter: &u8| {
            letters
                .iter()
                .position(|known| known == letter)
                .map(|at| at as i64 + 1)
        };
        let (bits, exponent) = match suffix {
            [] => (0, 0),
            [letter, b'i'] => (10 * rank(b"KMGTPE", letter)?, 0),
            [letter] => (
                0,
                3 * rank(b"kMGTPE", letter).or_else(|| Some(-rank(b"mun", letter)?))?,
            ),
            [b'e' | b'E', exponent @ ..] => (
                0,
                str::from_utf8(exponent).ok()?.parse::<i32>().ok()?.into(),
            ),
            _ => return None,
        };
        let sign = if text.starts_with('-') { -1 } else { 1 };
        // Nearly every amount is a short whole number, and checked products of 128 bits are slow.
        if let (0..=9, [], -3..=3) = (whole.len(), fraction, exponent) {
            let digits = whole
                .iter()
                .fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0'));
            let thousandths = digits * 10i64.pow((exponent + 3) as u32);
            return Some(Self(i128::from(sign * thousandths) << bits));
        }
        let fraction = &fraction[..fraction.len().min(15)];
        let digits = whole.iter().chain(fraction).fold(0u128, |sum, digit| {
            sum.saturating_mul(10)
                .saturating_add(u128::from(digit - b'0'))
        });
        let scaled = digits.saturating_mul(1 << bits);
        let shift = exponent + 3 - fraction.len() as i64;
        let power = 10u128.saturating_pow(shift.unsigned_abs().min(40) as u32);
        let size = i128::try_from(if shift >= 0 {
            scaled.saturating_mul(power)
        } else {
            scaled.div_ceil(power)
        })
        .unwrap_or(i128::MAX);
        Some(Self(i128::from(sign) * size))
    }
}

/// In the largest unit that shows it exactly, such as `250m`, `2` or `5Gi`.
impl std::fmt::Display for Quantity {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.0 % 1000 != 0 {
            return write!(f, "{}m", self.0);
        }
        let whole = self.0 / 1000;
        let units = [
            ("Ti", 1 << 40),
            ("T", 10i128.pow(12)),
            ("Gi", 1 << 30),
            ("G", 10i128.pow(9)),
            ("Mi", 1 << 20),
            ("M", 10i128.pow(6)),
            ("Ki", 1 << 10),
        ];
        match units
            .iter()
            .find(|(_, size)| whole != 0 && whole % size == 0)
        {
            Some((unit, size)) => write!(f, "{}{unit}", whole / size),
            None => write!(f, "{whole}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_are_exact() {
        for (text, thousandths) in [
            ("1", 1000),
            ("100m", 100),
            ("0.1m", 1),
            (".5Ki", 512_000),
            ("1e3", 1_000_000),
            ("1E", 10i128.pow(21)),
            ("-1.k", -1_000_000),
            ("9007199254740993", 9_007_199_254_740_993_000),
            ("1e999", i128::MAX),
        ] {
            assert_eq!(Quantity::parse(text), Some(Quantity(thousandths)), "{text}");
        }
        for text in ["0", "250m", "2", "1500Mi", "5G", "1Ti"] {
            assert_eq!(Quantity::parse(text).unwrap().to_string(), text);
        }
        for text in ["", "1K", "1e3Gi", "1GB", "1 Gi", "1.2.3", "Gi", "1gi", "1e"] {
            assert_eq!(Quantity::parse(text), None, "{text}");
        }
    }
}
