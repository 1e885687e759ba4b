//! The next step for the certificate that the replicas share. No I/O.
//!
//! A new authority is published beside the old one, then signs the certificate, and only then is
//! the old one dropped. Each step waits until the one before has reached everyone.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use super::issue;
use super::issue::{Pair, YEAR};

#[derive(Clone, Default, PartialEq)]
pub struct Shared {
    /// Every authority that is trusted. The first is the one that signs.
    pub bundle: String,
    pub signing_key: String,
    pub server: Pair,
}

impl Shared {
    fn authorities(&self, now: Timestamp) -> Vec<String> {
        issue::bundle(&[&self.bundle], now)
            .split_inclusive("-----END CERTIFICATE-----\n")
            .map(str::to_owned)
            .collect()
    }

    /// Whether a client that trusts the bundle accepts the certificate today.
    pub fn can_serve(&self, now: Timestamp) -> bool {
        self.authorities(now)
            .iter()
            .any(|authority| issue::lasts(&self.server, authority, &[], now, SignedDuration::ZERO))
    }
}

/// `has_spread` says that every bundle has matched `current` for long enough for all to have loaded
/// it.
pub fn next(
    current: &Shared,
    hosts: &[String],
    has_spread: bool,
    now: Timestamp,
) -> Result<Shared> {
    let mut next = current.clone();
    let mut signer = Pair {
        certificate: current
            .authorities(now)
            .into_iter()
            .next()
            .unwrap_or_default(),
        key: current.signing_key.clone(),
    };
    let keeps_signer = issue::can_sign(&signer, now);
    if !keeps_signer {
        signer = issue::authority(now, YEAR * 10)?;
        next.bundle = issue::bundle(&[&signer.certificate, &current.bundle], now);
        next.signing_key.clone_from(&signer.key);
    }
    let may_step = keeps_signer && has_spread;
    if issue::is_fit(&current.server, &signer.certificate, hosts, now) {
        if may_step {
            next.bundle = signer.certificate;
        }
    } else if may_step || !current.can_serve(now) {
        next.server = issue::leaf(&signer, "pgwarden", hosts, now, YEAR)?;
    }
    Ok(next)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn step(current: &Shared, has_spread: bool, now: Timestamp) -> Shared {
        next(current, &["pgwarden.db.svc".to_owned()], has_spread, now).unwrap()
    }

    #[test]
    fn through_twelve_years_each_state_is_trusted_by_the_one_before_and_after() {
        let start = Timestamp::now();
        let (mut state, mut authorities) = (step(&Shared::default(), false, start), 1);
        for week in 1..12 * 52 {
            let now = start + YEAR / 52 * week;
            let after = step(&state, true, now);
            assert!(
                Shared {
                    bundle: state.bundle.clone(),
                    ..after.clone()
                }
                .can_serve(now),
                "week {week}"
            );
            assert!(
                Shared {
                    bundle: after.bundle.clone(),
                    ..state.clone()
                }
                .can_serve(now),
                "week {week}"
            );
            authorities += usize::from(after.signing_key != state.signing_key);
            state = after;
        }
        assert_eq!(
            (authorities, issue::chain(&state.bundle).unwrap().len()),
            (2, 1)
        );
    }

    #[test]
    fn no_step_follows_another_until_that_has_spread() {
        let now = Timestamp::now();
        let published = step(
            &Shared {
                signing_key: String::new(),
                ..step(&Shared::default(), false, now)
            },
            true,
            now,
        );
        assert_eq!(issue::chain(&published.bundle).unwrap().len(), 2);
        assert!(step(&published, false, now) == published);
    }

    #[test]
    fn what_is_expired_not_yet_valid_or_corrupt_is_replaced_at_once() {
        let now = Timestamp::now();
        let good = step(&Shared::default(), false, now);
        let expired = [2, 11, -1].map(|years| step(&Shared::default(), false, now - YEAR * years));
        for broken in [
            Shared {
                server: Pair::default(),
                ..good.clone()
            },
            Shared {
                bundle: "junk".into(),
                ..good
            },
        ]
        .iter()
        .chain(&expired)
        {
            assert!(!broken.can_serve(now) && step(broken, false, now).can_serve(now));
        }
    }
}
