//! Kubernetes quantities, compared exactly.

/// In thousandths, rounded up as Kubernetes rounds. Amounts beyond all use saturate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Quantity(pub i128);

impl Quantity {
    pub const ZERO: Self = Self(0);

    pub const fn bytes(count: i128) -> Self {
        Self(count * 1000)
    }

    pub fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let (number, suffix) =
            unsigned.split_at(unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len()));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if fraction.contains('.') || (whole.is_empty() && fraction.is_empty()) {
            return None;
        }
        let binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]
            .iter()
            .position(|known| *known == suffix)
            .map(|index| 10 * (index as u32 + 1));
        let exponent: i64 =
            match ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].iter().position(|known| *known == suffix) {
                Some(index) => 3 * (index as i64 - 3),
                None if binary.is_some() => 0,
                None => suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into(),
            };
        let fraction = &fraction[..fraction.len().min(15)];
        let digits = whole
            .bytes()
            .chain(fraction.bytes())
            .fold(0u128, |sum, digit| sum.saturating_mul(10).saturating_add(u128::from(digit - b'0')));
        let scaled = digits.saturating_mul(1 << binary.unwrap_or(0));
        let shift = exponent + 3 - fraction.len() as i64;
        let power = 10u128.saturating_pow(shift.unsigned_abs().min(40) as u32);
        let size = i128::try_from(if shift >= 0 { scaled.saturating_mul(power) } else { scaled.div_ceil(power) })
            .unwrap_or(i128::MAX);
        Some(Self(if text.starts_with('-') { -size } else { size }))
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
        for text in ["", "1K", "1e3Gi", "1GB", "1 Gi", "1.2.3", "Gi", "1gi", "1e"] {
            assert_eq!(Quantity::parse(text), None, "{text}");
        }
    }
}
