//! Looks at the servers of each cluster again and again, beside the passes. The clusters take turns
//! in several lanes, so one that hangs takes up neither a pass nor the turn of one that answers.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use futures::Stream;
use futures::channel::mpsc::{UnboundedSender, unbounded};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::report::Report;
use crate::model::key::Key;

/// A look that takes longer than this is slow.
const PROMPT: Duration = Duration::from_secs(1);
/// The time between the first looks at two clusters, of which there may be thousands.
const SPACING: Duration = Duration::from_millis(10);
/// Patroni takes a change up in its next loop, so a gap is not told of for this long after one.
const SETTLING_TIME: Duration = Duration::from_secs(12);
/// What was checked counts as not checked only after this many tries in a row.
const TRIES: u32 = 3;

/// Looks at one cluster as it is on one occasion.
pub trait Examiner: Send + 'static {
    /// It must end within seconds, whatever the servers do.
    fn look(&mut self, earlier: Option<&Report>) -> impl Future<Output = Report> + Send;
}

pub struct Reply {
    pub report: Option<Arc<Report>>,
    /// False if `report` is from an earlier occasion.
    pub is_current: bool,
    /// If set, the first look is about to end, and is worth waiting this long for.
    pub worth_waiting: Option<Duration>,
}

struct Entry {
    occasion: u64,
    report: Option<Arc<Report>>,
    is_current: bool,
    is_slow: bool,
    /// When the first look on this occasion may begin. It is `None` once that has ended.
    begins: Option<Instant>,
    _task: AbortOnDropHandle<()>,
}

/// Each limits how many clusters of one kind are looked at at once.
struct Lanes {
    changed: Semaphore,
    routine: Semaphore,
    slow_and_changed: Semaphore,
    /// For a slow cluster whose database was checked the last time.
    slow_and_sound: Semaphore,
    slow: Semaphore,
}

impl Default for Lanes {
    fn default() -> Self {
        Self {
            changed: Semaphore::new(20),
            routine: Semaphore::new(40),
            slow_and_changed: Semaphore::new(10),
            slow_and_sound: Semaphore::new(20),
            slow: Semaphore::new(40),
        }
    }
}

pub struct Inspector {
    by_cluster: Mutex<HashMap<Key, Entry>>,
    next_first_look: Mutex<Instant>,
    lanes: Arc<Lanes>,
    news: UnboundedSender<Key>,
}

impl Inspector {
    /// The stream names each cluster of which there is news. The looks end when this is dropped.
    pub fn start() -> (Arc<Self>, impl Stream<Item = Key> + Send + 'static) {
        let (news, stream) = unbounded();
        let inspector = Self {
            by_cluster: Mutex::default(),
            next_first_look: Mutex::new(Instant::now()),
            lanes: Arc::default(),
            news,
        };
        (Arc::new(inspector), stream)
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<Key, Entry>> {
        self.by_cluster
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns what is known at once. On a new `occasion`, which is a hash of all whose change may
    /// change the report, the looks begin anew. `is_urgent` says that someone is waiting for them.
    pub fn ask<E: Examiner>(
        self: &Arc<Self>,
        cluster: &Key,
        (occasion, is_urgent): (u64, bool),
        interval: Duration,
        examiner: impl FnOnce() -> E,
    ) -> Reply {
        let (mut all, now) = (self.lock(), Instant::now());
        if let Some(entry) = all.get(cluster).filter(|it| it.occasion == occasion) {
            return entry.reply(now);
        }
        let earlier = all.remove(cluster);
        let has_changed = is_urgent || earlier.is_some();
        let begins = match has_changed {
            true => now,
            false => self.turn_of_first_look(now),
        };
        let round = Round {
            inspector: Arc::downgrade(self),
            lanes: Arc::clone(&self.lanes),
            cluster: cluster.clone(),
            occasion,
            interval,
            has_changed,
            begins,
            obstacles: 0,
            unsettled: 0,
            share: 1.0 - cluster.spread() / 2.0,
        };
        let entry = Entry {
            occasion,
            is_slow: earlier.as_ref().is_some_and(|it| it.is_slow),
            report: earlier.and_then(|it| it.report),
            is_current: false,
            begins: Some(begins),
            _task: AbortOnDropHandle::new(tokio::spawn(round.run(examiner()))),
        };
        let reply = entry.reply(now);
        all.insert(cluster.clone(), entry);
        reply
    }

    fn turn_of_first_look(&self, now: Instant) -> Instant {
        let mut next = (self.next_first_look.lock()).unwrap_or_else(PoisonError::into_inner);
        let turn = now.max(*next);
        *next = turn + SPACING;
        turn
    }

    pub fn report(&self, cluster: &Key) -> Option<Arc<Report>> {
        self.lock().get(cluster)?.report.clone()
    }

    pub fn forget(&self, cluster: &Key) {
        self.lock().remove(cluster);
    }
}

impl Entry {
    fn reply(&self, now: Instant) -> Reply {
        let soon = self.begins.filter(|it| !self.is_slow && *it < now + PROMPT);
        Reply {
            report: self.report.clone(),
            is_current: self.is_current,
            worth_waiting: soon
                .map(|begins| (begins + PROMPT).saturating_duration_since(now))
                .filter(|left| !left.is_zero()),
        }
    }
}

/// The looks at one cluster on one occasion.
struct Round {
    inspector: Weak<Inspector>,
    lanes: Arc<Lanes>,
    cluster: Key,
    occasion: u64,
    interval: Duration,
    has_changed: bool,
    begins: Instant,
    /// How many looks in a row have met an obstacle, and how many have found something unsettled.
    obstacles: u32,
    unsettled: u32,
    /// Of the interval, for the next full pause.
    share: f64,
}

impl Round {
    /// A round that has been replaced runs on until it next waits, and must not touch the entry.
    fn with_entry<T>(&self, work: impl FnOnce(&mut Entry, &Inspector) -> T) -> Option<T> {
        let inspector = self.inspector.upgrade()?;
        let mut all = inspector.lock();
        let entry = all.get_mut(&self.cluster)?;
        (entry.occasion == self.occasion).then(|| work(entry, &inspector))
    }

    /// This lives as long as its cluster, so it keeps as little as it can while it sleeps. An
    /// `async fn` would hold its arguments twice.
    #[expect(clippy::manual_async_fn)]
    fn run(mut self, mut examiner: impl Examiner) -> impl Future<Output = ()> {
        async move {
            sleep_until(self.begins).await;
            while let Some((earlier, is_slow)) =
                self.with_entry(|it, _| (it.report.clone(), it.is_slow))
            {
                let pause = {
                    let look = Box::pin(self.look(&mut examiner, earlier.as_deref(), is_slow));
                    let (report, is_slow) = look.await;
                    self.take_in(report, is_slow, earlier)
                };
                sleep(pause.min(self.interval)).await;
            }
        }
    }

    /// Tells of the report unless it may soon be untrue, and returns the pause until the next look.
    fn take_in(&mut self, report: Report, is_slow: bool, earlier: Option<Arc<Report>>) -> Duration {
        let is_news = earlier.as_ref().is_none_or(|it| !it.says_the_same(&report));
        let is_blocked = report.database.obstacle.is_some() || report.sight.dim_looks > 0;
        let in_a_row = |count: u32, holds: bool| if holds { count + 1 } else { 0 };
        self.obstacles = in_a_row(self.obstacles, is_blocked);
        self.unsettled = in_a_row(self.unsettled, report.is_unsettled());
        let is_early = report.has_gaps() && self.begins.elapsed() < SETTLING_TIME;
        let may_pass = (1..TRIES).contains(&self.obstacles)
            && earlier.is_some_and(|it| it.database.is_checked());
        let is_told = !is_early && !may_pass;
        self.has_changed &= !is_told;
        self.with_entry(|entry, inspector| {
            if entry.begins.take().is_some() || (is_told && (is_news || !entry.is_current)) {
                let _ = inspector.news.unbounded_send(self.cluster.clone());
            }
            entry.is_slow = is_slow;
            if is_told {
                (entry.report, entry.is_current) = (Some(Arc::new(report)), true);
            }
        });
        match self.unsettled {
            _ if !is_told => PROMPT,
            1..=4 if !is_blocked || self.obstacles == 1 => PROMPT * (2 << self.unsettled),
            _ => self
                .interval
                .mul_f64(std::mem::replace(&mut self.share, 1.0)),
        }
    }

    /// Also says whether the look was slow. A look takes 20 kB, so it is boxed, and only once it
    /// has its turn.
    async fn look(
        &self,
        examiner: &mut impl Examiner,
        earlier: Option<&Report>,
        is_slow: bool,
    ) -> (Report, bool) {
        let lanes = &*self.lanes;
        let (prompt, slow) = match earlier {
            _ if self.has_changed => (&lanes.changed, &lanes.slow_and_changed),
            Some(it) if it.database.is_checked() => (&lanes.routine, &lanes.slow_and_sound),
            _ => (&lanes.routine, &lanes.slow),
        };
        if !is_slow {
            let turn = prompt.acquire().await;
            let mut look = Box::pin(examiner.look(earlier));
            if let Ok(report) = timeout(PROMPT, &mut look).await {
                return (report, false);
            }
            drop(turn);
            if let Ok(_turn) = slow.try_acquire() {
                return (look.await, true);
            }
        }
        // When thousands hang after one change, the lane of their own is not enough for them.
        let _turn = tokio::select! {
            biased;
            turn = slow.acquire() => turn,
            turn = lanes.slow.acquire(), if self.has_changed => turn,
        };
        let started = Instant::now();
        (
            Box::pin(examiner.look(earlier)).await,
            started.elapsed() > PROMPT,
        )
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use super::*;
    use crate::model::status_fields::Inspected;

    const MINUTE: Duration = Duration::from_secs(60);

    /// Each look takes `time`, and finds the next of `findings`, or else the last.
    #[derive(Default)]
    struct Scripted {
        time: Duration,
        findings: Vec<&'static str>,
        /// One clone of this lives during each look.
        open: Arc<()>,
        looks: Arc<AtomicUsize>,
    }

    impl Examiner for Scripted {
        async fn look(&mut self, _: Option<&Report>) -> Report {
            let _open = Arc::clone(&self.open);
            sleep(self.time).await;
            let next = self.findings.get(self.looks.fetch_add(1, Relaxed));
            let finding = next.or(self.findings.last()).copied();
            let found = |word: &str| (finding == Some(word)).then(|| word.to_owned());
            let database = Inspected {
                spec_hash: Some(String::new()),
                gaps: found("gap"),
                obstacle: found("obstacle"),
                ..Inspected::default()
            };
            Report {
                database,
                ..Report::default()
            }
        }
    }

    fn key(name: impl ToString) -> Key {
        Key {
            namespace: "default".into(),
            name: name.to_string(),
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_thousand_that_hang_hold_up_no_other_and_only_so_many_are_open() {
        let (inspector, _news) = Inspector::start();
        let open = Arc::new(());
        for name in 0..1000 {
            inspector.ask(&key(name), (0, false), MINUTE, || Scripted {
                time: Duration::from_secs(10),
                findings: vec!["obstacle"],
                open: Arc::clone(&open),
                ..Scripted::default()
            });
        }
        for occasion in 0..100 {
            let ask = || inspector.ask(&key("db"), (occasion, true), MINUTE, Scripted::default);
            sleep(ask().worth_waiting.unwrap()).await;
            assert!(ask().is_current, "at second {occasion}");
            assert!(Arc::strong_count(&open) <= 1 + 1000 + 80);
        }
        let (time, looks) = (PROMPT * 3, Arc::new(AtomicUsize::new(0)));
        inspector.ask(&key("slow"), (0, true), MINUTE, || Scripted {
            time,
            looks: Arc::clone(&looks),
            ..Scripted::default()
        });
        sleep(time + PROMPT).await;
        assert!(inspector.report(&key("slow")).is_some());
        sleep(MINUTE * 5).await;
        assert!(looks.load(Relaxed) >= 5);
    }

    #[tokio::test(start_paused = true)]
    async fn five_thousand_that_change_and_hang_are_all_reported_within_eight_minutes() {
        let (inspector, _news) = Inspector::start();
        for name in 0..5000 {
            inspector.ask(&key(name), (0, true), MINUTE, || Scripted {
                time: PROMPT * 2,
                findings: vec!["obstacle"],
                ..Scripted::default()
            });
        }
        sleep(MINUTE * 8).await;
        assert!((0..5000).all(|name| inspector.report(&key(name)).is_some()));
    }

    #[tokio::test]
    async fn a_cluster_that_waits_for_its_turn_holds_no_memory_for_its_look() {
        struct Large;
        impl Examiner for Large {
            async fn look(&mut self, _: Option<&Report>) -> Report {
                let buffer = [0_u8; 20_000];
                sleep(PROMPT).await;
                std::hint::black_box(buffer);
                Report::default()
            }
        }
        let round = Round {
            inspector: Weak::new(),
            lanes: Arc::default(),
            cluster: key("db"),
            occasion: 0,
            interval: MINUTE,
            has_changed: false,
            begins: Instant::now(),
            obstacles: 0,
            unsettled: 0,
            share: 1.0,
        };
        assert!(size_of_val(&round.look(&mut Large, None, false)) < 1000);
        assert!(size_of_val(&round.run(Large)) < 400);
    }

    #[tokio::test(start_paused = true)]
    async fn only_what_lasts_is_told() {
        for (findings, expected) in [
            (vec!["gap", "gap", "gap", "well"], vec!["well"]),
            (vec!["gap"], vec!["gap"]),
            (vec!["well", "obstacle", "obstacle", "well"], vec!["well"]),
            (vec!["well", "obstacle"], vec!["well", "obstacle"]),
            (vec!["obstacle", "well"], vec!["obstacle", "well"]),
        ] {
            let (inspector, _news) = Inspector::start();
            inspector.ask(&key("db"), (0, true), MINUTE, || Scripted {
                findings,
                ..Scripted::default()
            });
            let mut told = Vec::new();
            for _ in 0..600 {
                sleep(PROMPT / 2).await;
                told.extend(inspector.report(&key("db")).map(|it| {
                    let found = it.database.gaps.clone().or(it.database.obstacle.clone());
                    found.unwrap_or("well".to_owned())
                }));
            }
            told.dedup();
            assert_eq!(told, expected);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_settled_cluster_is_looked_at_once_in_an_interval_and_is_no_news() {
        let (inspector, news) = Inspector::start();
        let looks = Arc::new(AtomicUsize::new(0));
        inspector.ask(&key("db"), (0, false), MINUTE, || Scripted {
            looks: Arc::clone(&looks),
            ..Scripted::default()
        });
        sleep(MINUTE * 10).await;
        drop(inspector);
        sleep(MINUTE * 10).await;
        assert_eq!(futures::StreamExt::count(news).await, 1);
        assert_eq!(looks.load(Relaxed), 11);
    }
}
