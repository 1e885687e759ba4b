//! Decides the conditions about archiving, free space and the certificate.

use jiff::{SignedDuration, Timestamp};

use crate::database::catalog::{Archiver, Certificate};
use crate::database::space::Space;
use crate::model::condition::Truth;
use crate::model::reason::{Reason, Statement};
use crate::observe::ArchiveWatch;
use crate::text::listed;

pub type Verdict = (Truth, Statement);

/// PostgreSQL tries a failed segment again after a second.
const FAILING_TIME: SignedDuration = SignedDuration::from_secs(3);
/// It counts no failure where the command is not found, or is killed.
const STALLING_TIME: SignedDuration = SignedDuration::from_secs(60);
/// A volume is almost full above the first, and stays so down to the second, in thousandths.
const FULL: [u64; 2] = [900, 880];
/// A slot may hold a tenth of the volume, within these bounds.
const SLOT_BYTES: [u64; 2] = [64 << 20, 1 << 30];
const CERTIFICATE_NOTICE: SignedDuration = SignedDuration::from_hours(14 * 24);

pub fn watch_archiver(
    archiver: &Archiver,
    earlier: Option<ArchiveWatch>,
    now: Timestamp,
) -> ArchiveWatch {
    let earlier = earlier.filter(|it| it.archived == archiver.archived);
    let segment = earlier.map_or(archiver.segment, |it| it.segment);
    let has_work = archiver.has_failed_since
        || match archiver.last_segment {
            Some(last) => last.saturating_add(1) < archiver.segment,
            None => segment < archiver.segment,
        };
    ArchiveWatch {
        archived: archiver.archived,
        segment,
        behind_since: has_work.then(|| earlier.and_then(|it| it.behind_since).unwrap_or(now)),
    }
}

/// From `failing_since` on the status has said that it fails, and only a success takes that back.
pub fn archiving(
    archiver: &Archiver,
    watch: ArchiveWatch,
    failing_since: Option<Timestamp>,
    now: Timestamp,
) -> Verdict {
    let limit = if archiver.has_failed_since {
        FAILING_TIME
    } else {
        STALLING_TIME
    };
    let has_caught_up = archiver.last_segment.is_some() && watch.behind_since.is_none();
    let goes_on = failing_since.is_some_and(|since| {
        archiver.has_failed_since
            || (!has_caught_up && archiver.last_success < Some(since.as_second()))
    });
    let is_behind = (watch.behind_since).is_some_and(|since| now.duration_since(since) >= limit);
    if goes_on || is_behind {
        let message = "WAL archiving has been failing since its last success, so WAL piles up on \
                       the primary's volume; PostgreSQL's log has the cause";
        (Truth::False, Reason::ArchivingFailed.with(message))
    } else if archiver.last_success.is_none() {
        (
            Truth::Unknown,
            Reason::NothingArchived.with("no WAL has been archived yet"),
        )
    } else {
        (
            Truth::True,
            Reason::ArchivingSucceeded.with("WAL is being archived"),
        )
    }
}

pub fn is_full(space: Space, was_full: bool) -> bool {
    space.used_permille() > FULL[usize::from(was_full)]
}

/// `None` if all that could be seen is well. `size` is that of a volume by the manifest.
pub fn storage_fault(full: &[String], idle_slot_bytes: u64, size: u64) -> Option<Statement> {
    let [least, most] = SLOT_BYTES;
    let holds_wal = idle_slot_bytes > (size / 10).clamp(least, most);
    let of_slot = "a replication slot that nothing reads from holds back much WAL; \
                   pg_replication_slots shows it, as one that is not active";
    match listed(full) {
        Some(pods) => Some(Reason::VolumeAlmostFull.with(format!(
            "the volume of {pods} is over 90% full; {}",
            if holds_wal {
                of_slot
            } else {
                "raise spec.volume.size"
            }
        ))),
        None => holds_wal.then(|| Reason::SlotHoldsWal.with(of_slot)),
    }
}

pub fn certificate(Certificate { ends, .. }: Certificate, now: Timestamp) -> Verdict {
    let (reason, verb) = match ends.duration_since(now) {
        left if left.is_negative() => (Reason::CertificateExpired, "expired at"),
        left if left < CERTIFICATE_NOTICE => (Reason::CertificateExpiring, "expires at"),
        _ => {
            let message = "the primary's certificate is valid for more than 14 days";
            return (Truth::True, Reason::CertificateCurrent.with(message));
        }
    };
    let message = format!(
        "the primary's certificate {verb} {ends}; renew it, and if its Secret has a newer one, \
         reload PostgreSQL"
    );
    (Truth::False, reason.with(message))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn archiving_fails_only_once_it_has_had_work_for_a_while_and_finished_none() {
        use Truth::{False, True, Unknown};
        // The second of each look, then the count, the segments, and whether the last try failed.
        for looks in [
            &[
                (0, 5, 9, Some(8), false, True),
                (900, 5, 9, Some(8), false, True),
            ][..],
            &[
                (0, 5, 9, Some(7), true, True),
                (4, 5, 9, Some(7), true, False),
            ],
            &[
                (0, 5, 9, Some(7), true, True),
                (4, 6, 9, Some(8), false, True),
            ],
            &[
                (0, 5, 20, Some(7), false, True),
                (60, 6, 40, Some(8), false, True),
            ],
            &[
                (0, 5, 9, Some(7), false, True),
                (60, 5, 9, Some(7), false, False),
            ],
            &[
                (0, 0, 9, None, false, Unknown),
                (60, 0, 10, None, false, Unknown),
                (120, 0, 10, None, false, False),
            ],
        ] {
            let mut watch = None;
            for &(second, archived, segment, last_segment, has_failed_since, expected) in looks {
                let archiver = Archiver {
                    archived,
                    last_success: (archived > 0).then_some(0),
                    has_failed_since,
                    segment,
                    last_segment,
                };
                let now = Timestamp::constant(second, 0);
                let current = *watch.insert(watch_archiver(&archiver, watch, now));
                assert_eq!(
                    archiving(&archiver, current, None, now).0,
                    expected,
                    "{looks:?}"
                );
            }
        }
    }

    #[test]
    fn a_failure_in_the_status_ends_with_a_success_and_with_nothing_less() {
        for (last_success, last_segment, has_failed_since, expected) in [
            (50, None, false, Truth::False),
            (50, Some(7), false, Truth::False),
            (150, Some(7), true, Truth::False),
            (150, Some(7), false, Truth::True),
            (99, Some(8), false, Truth::True),
        ] {
            let archiver = Archiver {
                archived: 5,
                last_success: Some(last_success),
                has_failed_since,
                segment: 9,
                last_segment,
            };
            let [since, now] = [100, 200].map(|second| Timestamp::constant(second, 0));
            let watch = watch_archiver(&archiver, None, now);
            let (truth, _) = archiving(&archiver, watch, Some(since), now);
            assert_eq!(truth, expected, "{archiver:?}");
        }
    }

    #[test]
    fn a_volume_that_hovers_around_the_limit_changes_nothing() {
        for (free, was_full, expected) in [
            (100, false, false),
            (99, false, true),
            (110, true, true),
            (120, true, false),
        ] {
            assert_eq!(
                is_full(Space { size: 1000, free }, was_full),
                expected,
                "{free}"
            );
        }
    }
}
