//! Asks the members of clusters what only Patroni's REST API can tell. The asking is done beside
//! the passes, and clusters that were slow to answer have a queue of their own. So a Patroni that
//! hangs takes up neither a pass nor the turn of one that answers.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use futures::{Stream, StreamExt, stream};
use tokio::time::Instant;

use crate::model::key::Key;
use crate::patroni::client::ask_members;
use crate::patroni::member::{MemberState, Members};

/// How many clusters of each queue are asked at once.
const WIDTH: usize = 96;
/// How long a status waits for the answer to a new question. A call times out before this.
const MAX_WAIT: Duration = Duration::from_secs(4);
const SLOW: Duration = Duration::from_secs(1);

#[derive(Clone, PartialEq)]
pub struct Question {
    pub pods: Vec<(String, IpAddr)>,
    /// A hash of all whose change may change the answer.
    pub occasion: u64,
}

pub struct Reply {
    pub members: Members,
    /// False if `members` answered an earlier question.
    pub is_current: bool,
    /// If set, a better answer is about to come, and is worth waiting this long for.
    pub worth_waiting: Option<Duration>,
    pub ask_again_in: Option<Duration>,
}

struct Inquiry {
    question: Question,
    /// A `Vec`, since thousands of maps with one entry each would take megabytes.
    answers: Vec<(String, MemberState)>,
    /// Since when the question has been new and unanswered.
    open_since: Option<Instant>,
    answered_at: Instant,
    is_queued: bool,
    was_slow: bool,
    /// How many times in a row some member has not told its version.
    failures: u32,
}

pub struct Inquiries {
    by_cluster: Mutex<HashMap<Key, Inquiry>>,
    quick: UnboundedSender<Key>,
    slow: UnboundedSender<Key>,
}

impl Inquiries {
    /// The stream does the asking, and names each cluster that has an answer.
    pub fn start() -> (Arc<Self>, impl Stream<Item = Key> + Send + 'static) {
        let ((quick, quick_queue), (slow, slow_queue)) = (unbounded(), unbounded());
        let inquiries = Arc::new(Self {
            by_cluster: Mutex::default(),
            quick,
            slow,
        });
        let work_off = |queue: UnboundedReceiver<Key>| {
            let inquiries = Arc::clone(&inquiries);
            queue
                .map(move |cluster| Arc::clone(&inquiries).answer(cluster))
                .buffer_unordered(WIDTH)
        };
        let answered = stream::select(work_off(quick_queue), work_off(slow_queue));
        (inquiries, answered)
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<Key, Inquiry>> {
        self.by_cluster
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns what is known at once. The members are asked if the question is new, or if the last
    /// answer is older than `interval`.
    pub fn ask(&self, cluster: &Key, question: Question, interval: Duration) -> Reply {
        let (now, mut all) = (Instant::now(), self.lock());
        let is_first = !all.contains_key(cluster);
        let inquiry = all.entry(cluster.clone()).or_insert_with(|| Inquiry {
            question: question.clone(),
            answers: Vec::new(),
            open_since: None,
            answered_at: now,
            is_queued: false,
            was_slow: false,
            failures: 0,
        });
        let is_new = is_first || inquiry.question != question;
        if is_new {
            let is_asked = |pod: &str| question.pods.iter().any(|(asked, _)| asked == pod);
            inquiry.answers.retain(|(pod, _)| is_asked(pod));
            inquiry.open_since.get_or_insert(now);
            inquiry.question = question;
        }
        if inquiry.question.pods.is_empty() {
            inquiry.open_since = None;
            return inquiry.reply(None);
        }

        let pause = match inquiry.failures {
            0 => interval,
            failures => Duration::from_secs(1 << failures.min(16)).min(interval),
        };
        let time_left = pause.saturating_sub(inquiry.answered_at.elapsed());
        let is_due = inquiry.open_since.is_some() || time_left.is_zero();
        // A cluster that changes while it waits among the untried ones moves to the quick queue.
        let moves_up = is_new && !inquiry.was_slow && inquiry.open_since < Some(now);
        if is_due && (!inquiry.is_queued || moves_up) {
            inquiry.is_queued = true;
            let is_doubtful = is_first || inquiry.was_slow;
            let queue = if is_doubtful { &self.slow } else { &self.quick };
            let _ = queue.unbounded_send(cluster.clone());
        }
        inquiry.reply((!is_due).then_some(time_left))
    }

    /// Makes the next question count as new, after pgwarden itself has changed the answer.
    pub fn doubt(&self, cluster: &Key) {
        if let Some(inquiry) = self.lock().get_mut(cluster) {
            inquiry.question.occasion = 0;
        }
    }

    pub fn forget(&self, cluster: &Key) {
        self.lock().remove(cluster);
    }

    async fn answer(self: Arc<Self>, cluster: Key) -> Key {
        let queued = |inquiry: &Inquiry| inquiry.is_queued.then(|| inquiry.question.clone());
        let Some(question) = self.lock().get(&cluster).and_then(queued) else {
            return cluster;
        };
        let started = Instant::now();
        let members = ask_members(&question.pods).await;
        if let Some(inquiry) = self.lock().get_mut(&cluster) {
            inquiry.is_queued = false;
            inquiry.was_slow = started.elapsed() >= SLOW;
            if inquiry.question == question {
                inquiry.take(members);
            }
        }
        cluster
    }
}

impl Inquiry {
    fn take(&mut self, members: Members) {
        let told = members.values().filter_map(|member| member.major_version);
        let is_whole = told.count() == self.question.pods.len();
        self.failures = if is_whole {
            0
        } else {
            self.failures.saturating_add(1)
        };
        self.answers = members.into_iter().collect();
        self.answers.shrink_to_fit();
        (self.open_since, self.answered_at) = (None, Instant::now());
    }

    fn reply(&self, ask_again_in: Option<Duration>) -> Reply {
        let is_hopeless = self.was_slow && self.answers.is_empty();
        Reply {
            members: self.answers.iter().cloned().collect(),
            is_current: self.open_since.is_none(),
            worth_waiting: self
                .open_since
                .filter(|_| !is_hopeless)
                .and_then(|since| MAX_WAIT.checked_sub(since.elapsed())),
            ask_again_in,
        }
    }
}
