//! Asks the members of clusters what only Patroni's REST API can tell. The asking is done beside
//! the passes, in a queue for each kind of experience with a cluster. So a Patroni that hangs takes
//! up neither a pass nor the turn of one that answers.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use futures::{Stream, StreamExt, stream};
use tokio::time::{Instant, timeout};

use crate::model::key::Key;
use crate::patroni::client::Address;
use crate::patroni::member::{MemberState, Members};

/// How many clusters of each queue are asked at once.
const WIDTH: usize = 96;
/// A cluster that takes longer than this is slow.
const PROMPT: Duration = Duration::from_millis(500);
/// How long a status waits for the answer to a new query. A call times out before this.
const MAX_WAIT: Duration = Duration::from_secs(4);
/// The same for a first answer without which nothing is known. In this time, thousands of clusters
/// that hang have had their first try.
const MAX_FIRST_WAIT: Duration = Duration::from_secs(30);
/// A member's answer stands until it has been silent this often in a row.
const MAX_SILENCES: u8 = 3;

/// The name and the address of each Pod.
type Pods = Vec<(String, Address)>;

#[derive(Clone, PartialEq)]
pub struct MemberQuery {
    pub pods: Pods,
    /// A hash of all whose change may change the answer.
    pub occasion: u64,
    /// No watch tells anything about these members.
    pub is_only_source: bool,
}

pub struct Reply {
    pub members: Members,
    /// False if `members` answered an earlier query.
    pub is_current: bool,
    /// If set, a better answer is about to come, and is worth waiting this long for.
    pub worth_waiting: Option<Duration>,
    pub ask_again_in: Option<Duration>,
}

/// How a cluster has answered so far. Each has its queue.
#[derive(Clone, Copy, PartialEq)]
enum Pace {
    /// It was there when the reconciler started, as thousands may be.
    Untried,
    Prompt,
    Slow,
}

struct Answer {
    pod: String,
    member: MemberState,
    silences: u8,
}

struct Poll {
    query: MemberQuery,
    /// A `Vec`, since thousands of maps with one entry each would take megabytes.
    answers: Vec<Answer>,
    /// Since when the query has been new and unanswered.
    open_since: Option<Instant>,
    answered_at: Option<Instant>,
    pace: Pace,
    queued_as: Option<Pace>,
    /// How many times in a row some member has not told its version.
    failures: u32,
}

pub struct MemberPoller {
    by_cluster: Mutex<HashMap<Key, Poll>>,
    /// In the order of `Pace`.
    queues: [UnboundedSender<Key>; 3],
}

impl MemberPoller {
    /// The stream calls `ask_members`, and names each cluster that has an answer.
    pub fn start<F: Future<Output = Members> + Send + 'static>(
        ask_members: fn(Pods) -> F,
    ) -> (Arc<Self>, impl Stream<Item = Key> + Send + 'static) {
        let (untried, prompt, slow) = (unbounded(), unbounded(), unbounded());
        let member_poller = Arc::new(Self {
            by_cluster: Mutex::default(),
            queues: [untried.0, prompt.0, slow.0],
        });
        let work_off = |queue: UnboundedReceiver<Key>, pace| {
            let member_poller = Arc::clone(&member_poller);
            queue
                .map(move |cluster| Arc::clone(&member_poller).answer(cluster, pace, ask_members))
                .buffer_unordered(WIDTH)
                .filter_map(std::future::ready)
                .boxed()
        };
        let answered = stream::select_all([
            work_off(untried.1, Pace::Untried),
            work_off(prompt.1, Pace::Prompt),
            work_off(slow.1, Pace::Slow),
        ]);
        (member_poller, answered)
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<Key, Poll>> {
        self.by_cluster
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    fn enqueue(&self, cluster: &Key, poll: &mut Poll) {
        if poll.queued_as.replace(poll.pace) != Some(poll.pace) {
            let _ = self.queues[poll.pace as usize].unbounded_send(cluster.clone());
        }
    }

    /// Returns what is known at once. The members are asked if the query is new, or if the last
    /// answer is older than `interval`.
    pub fn ask(&self, cluster: &Key, query: MemberQuery, interval: Duration) -> Reply {
        let mut all = self.lock();
        let poll = all.entry(cluster.clone()).or_insert_with(|| Poll {
            query: query.clone(),
            answers: Vec::new(),
            open_since: Some(Instant::now()),
            answered_at: None,
            pace: Pace::Untried,
            queued_as: None,
            failures: 0,
        });
        if poll.query != query {
            poll.pose(query);
        }
        if poll.query.pods.is_empty() {
            poll.open_since = None;
            return poll.reply(None);
        }
        let time_left = poll.time_until_due(interval, cluster.spread());
        if time_left.is_none() {
            self.enqueue(cluster, poll);
        }
        poll.reply(time_left)
    }

    /// Makes the next query count as new, after pgwarden itself has changed the answer.
    pub fn doubt(&self, cluster: &Key) {
        if let Some(poll) = self.lock().get_mut(cluster) {
            poll.query.occasion = 0;
        }
    }

    pub fn forget(&self, cluster: &Key) {
        self.lock().remove(cluster);
    }

    /// Returns the cluster if there is news of it.
    async fn answer<F: Future<Output = Members>>(
        self: Arc<Self>,
        cluster: Key,
        queue: Pace,
        ask_members: fn(Pods) -> F,
    ) -> Option<Key> {
        let query = {
            let all = self.lock();
            let poll = all.get(&cluster).filter(|it| it.queued_as == Some(queue))?;
            poll.query.clone()
        };
        let limit = match queue {
            Pace::Untried => PROMPT,
            Pace::Prompt | Pace::Slow => Duration::MAX,
        };
        let started = Instant::now();
        let members = timeout(limit, ask_members(query.pods.clone())).await;

        let mut all = self.lock();
        let poll = all
            .get_mut(&cluster)
            .filter(|it| it.queued_as == Some(queue))?;
        poll.queued_as = None;
        poll.pace = match started.elapsed() < PROMPT {
            true => Pace::Prompt,
            false => Pace::Slow,
        };
        let Ok(members) = members else {
            self.enqueue(&cluster, poll);
            return None;
        };
        if poll.query == query {
            poll.take(members);
        }
        Some(cluster)
    }
}

impl Poll {
    fn pose(&mut self, query: MemberQuery) {
        let is_asked = |answer: &Answer| query.pods.iter().any(|(pod, _)| *pod == answer.pod);
        self.answers.retain(is_asked);
        self.open_since.get_or_insert_with(Instant::now);
        self.query = query;
        // Someone is likely to be waiting for a cluster that changes.
        if self.pace == Pace::Untried {
            self.pace = Pace::Prompt;
        }
    }

    /// `None` if the members are to be asked now.
    fn time_until_due(&self, interval: Duration, spread: f64) -> Option<Duration> {
        let pause = match self.failures {
            0 => interval,
            failures => Duration::from_secs(1 << failures.min(16)).min(interval),
        };
        let answered_at = self.answered_at.filter(|_| self.open_since.is_none())?;
        // Each poll costs two passes, and thousands at once would hold up every other.
        (pause.mul_f64(1.0 - spread / 4.0)).checked_sub(answered_at.elapsed())
    }

    fn take(&mut self, members: Members) {
        let told = members.values().filter_map(|member| member.major_version);
        self.failures = match told.count() == self.query.pods.len() {
            true => 0,
            false => self.failures.saturating_add(1),
        };
        // One lost call must not change a status, as long as nothing else has changed.
        let is_repeat = self.open_since.is_none();
        self.answers.retain_mut(|old| {
            old.silences += 1;
            is_repeat && !members.contains_key(&old.pod) && old.silences < MAX_SILENCES
        });
        let fresh = members.into_iter().map(|(pod, member)| Answer {
            pod,
            member,
            silences: 0,
        });
        self.answers.extend(fresh);
        self.answers.shrink_to_fit();
        (self.open_since, self.answered_at) = (None, Some(Instant::now()));
    }

    fn reply(&self, ask_again_in: Option<Duration>) -> Reply {
        let patience = match self.answered_at {
            None if self.query.is_only_source => MAX_FIRST_WAIT,
            Some(_) if self.pace == Pace::Slow && self.answers.is_empty() => Duration::ZERO,
            _ => MAX_WAIT,
        };
        let answers = self.answers.iter();
        Reply {
            members: answers
                .map(|it| (it.pod.clone(), it.member.clone()))
                .collect(),
            is_current: self.open_since.is_none(),
            worth_waiting: self
                .open_since
                .and_then(|since| patience.checked_sub(since.elapsed()))
                .filter(|left| !left.is_zero()),
            ask_again_in,
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep;

    use super::*;

    /// Only the Pod `db-0` answers. A call to any other times out.
    async fn ask_mostly_hanging(pods: Pods) -> Members {
        if pods[0].0 != "db-0" {
            sleep(Duration::from_secs(3)).await;
            return Members::default();
        }
        Members::from([("db-0".into(), MemberState::default())])
    }

    fn ask(member_poller: &MemberPoller, name: &str, occasion: u64) -> Reply {
        let cluster = Key {
            namespace: "default".into(),
            name: name.into(),
        };
        let query = MemberQuery {
            pods: vec![(format!("{name}-0"), crate::testing::address(1))],
            occasion,
            is_only_source: false,
        };
        member_poller.ask(&cluster, query, Duration::from_secs(300))
    }

    #[tokio::test(start_paused = true)]
    async fn behind_hundreds_that_hang_an_answer_comes_while_the_status_still_waits_for_it() {
        // While those have their first try, and while they have their second.
        for delay in [0, 3].map(Duration::from_secs) {
            let (member_poller, answered) = MemberPoller::start(ask_mostly_hanging);
            tokio::spawn(answered.count());
            for index in 0..5 * WIDTH {
                ask(&member_poller, &format!("hanging{index}"), 1);
            }
            sleep(delay).await;
            // A cluster that is new, and then a change to it.
            for occasion in [1, 2] {
                sleep(ask(&member_poller, "db", occasion).worth_waiting.unwrap()).await;
                let reply = ask(&member_poller, "db", occasion);
                assert!(reply.is_current, "after {delay:?}, query {occasion}");
                assert!(reply.members.contains_key("db-0"));
            }
        }
    }

    #[tokio::test(start_paused = true)]
    async fn clusters_that_were_asked_together_are_not_asked_together_again() {
        let answer = |_| async {
            let member = MemberState {
                major_version: Some(17),
                ..MemberState::default()
            };
            Members::from([(String::new(), member)])
        };
        let (member_poller, answered) = MemberPoller::start(answer);
        let ask_all = || (0..200).map(|name| ask(&member_poller, &name.to_string(), 1));
        ask_all().for_each(drop);
        answered.take(200).count().await;
        let seconds = ask_all().map(|reply| reply.ask_again_in.unwrap().as_secs());
        let seconds: std::collections::BTreeSet<_> = seconds.collect();
        assert!(
            seconds.len() > 50 && seconds.last() <= Some(&300),
            "{seconds:?}"
        );
    }

    #[test]
    fn an_answer_outlasts_two_lost_calls_but_no_new_question() {
        let query = |occasion| MemberQuery {
            pods: vec![("db-0".into(), crate::testing::address(1))],
            occasion,
            is_only_source: true,
        };
        let (member_poller, _) = MemberPoller::start(ask_mostly_hanging);
        let cluster = Key::of(&Default::default());
        let is_known_after = |occasion, answers: bool| {
            member_poller.ask(&cluster, query(occasion), Duration::ZERO);
            let members = answers.then(|| ("db-0".into(), MemberState::default()));
            let mut all = member_poller.lock();
            let poll = all.get_mut(&cluster).unwrap();
            poll.take(members.into_iter().collect());
            !poll.reply(None).members.is_empty()
        };
        let rounds = [
            (1, true),
            (1, false),
            (1, false),
            (1, false),
            (1, true),
            (2, false),
        ];
        assert_eq!(
            rounds.map(|(occasion, answers)| is_known_after(occasion, answers)),
            [true, true, true, false, true, false]
        );
    }
}
