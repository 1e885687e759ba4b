//! What an effect means for a cluster in the state that its stored status tells of.

use super::diff::Difference;
use super::effect::{Effect, Impact};
use crate::document::Node;
use crate::model::condition::ConditionType::{
    self, Available, ContinuousArchiving, LastBackupSucceeded, Ready,
};
use crate::model::names::ordinal;
use crate::model::reason::Reason;
use crate::rules::{Mode, Subject};

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// Also where the status says nothing.
    Sound,
    /// Some replica is not healthy, and another is.
    Degraded,
    NoHealthyReplica,
    /// No replica even has a Pod.
    NoReplica,
    Down,
}

pub struct Health<'s, 'a> {
    subject: &'s Subject<'a>,
    old: &'s Subject<'a>,
}

impl<'s, 'a> Health<'s, 'a> {
    /// `None` unless `subject` replaces a manifest.
    pub fn of(subject: &'s Subject<'a>) -> Option<Self> {
        Some(Self {
            subject,
            old: subject.old()?,
        })
    }

    fn status(&self) -> Node<'a> {
        self.old.object.get("status")
    }

    /// The reason of the condition, if it has this `truth`.
    fn reason(&self, kind: ConditionType, truth: &str) -> Option<Reason> {
        let mut conditions = self.status().get("conditions").items();
        let found = conditions.find(|it| it.get("type").text() == Some(kind.as_ref()))?;
        let reason = found.get("reason").text().unwrap_or_default();
        (found.get("status").text() == Some(truth)).then(|| reason.into())
    }

    fn state(&self) -> State {
        if self.subject.mode == Mode::Crunchy || !self.status().is_set() {
            return State::Sound;
        }
        let (wanted, unready) = (self.old.instances(), self.reason(Ready, "False"));
        let lacks_one = matches!(
            unready,
            Some(
                Reason::InstancesNotReady
                    | Reason::InstancesMissing
                    | Reason::PodUnschedulable
                    | Reason::ReplicaNotStreaming
            )
        );
        let counted = self
            .status()
            .get("readyInstances")
            .integer()
            .unwrap_or(wanted);
        let healthy = counted.min(wanted.saturating_sub(lacks_one.into()));
        match self.reason(Available, "False") {
            Some(Reason::NoLeader | Reason::LeaderNotReady | Reason::InRecovery) => State::Down,
            _ if healthy >= wanted || wanted < 2 || self.reason(Ready, "True").is_some() => {
                State::Sound
            }
            _ if healthy > 1 => State::Degraded,
            _ if unready == Some(Reason::InstancesMissing) => State::NoReplica,
            _ => State::NoHealthyReplica,
        }
    }

    /// Any update makes the operator go on with a roll that it has put off.
    pub fn postponed_roll(&self) -> Option<Impact> {
        (self.reason(Ready, "False") == Some(Reason::RollPending)).then(|| {
            Effect::Roll.because("the operator has postponed a roll, and takes it up at any update")
        })
    }

    /// What an effect means for this cluster's users.
    pub fn consequence(&self, impact: &Impact) -> &'static str {
        if !impact.is_about_instances || !matches!(impact.effect, Effect::Restart | Effect::Roll) {
            return "";
        }
        let is_alone = self.is_alone();
        let is_managed = self.subject.mode == Mode::Managed;
        match (impact.effect == Effect::Roll, self.state()) {
            (false, _) if is_alone => "; the only instance restarts, which is an outage",
            (true, _) if is_alone => "; the only Pod is replaced, which is an outage",
            (false, State::Sound) => "; each instance restarts, and its connections are dropped",
            (true, State::Sound) => "; Pods are replaced, with a switchover",
            (_, State::Down) => {
                "; the cluster is down, so this may not take effect until an instance is back"
            }
            (false, State::Degraded) => {
                "; each instance restarts, and the cluster is degraded: a replica is not healthy"
            }
            (false, _) => {
                "; the cluster is degraded: no replica is healthy, so the primary's restart is an \
                 outage with nothing to fail over to"
            }
            (true, State::Degraded) => {
                "; the cluster is degraded: a replica is not healthy, and the roll stops before \
                 the primary unless it comes back"
            }
            (true, State::NoReplica) if !is_managed => {
                "; the cluster is degraded: no replica has a Pod, so the primary's is replaced, \
                 which is an outage"
            }
            (true, _) => {
                "; the cluster is degraded: no replica is healthy to take over, so the roll stops \
                 before the primary unless one comes back"
            }
        }
    }

    /// Whether the cluster has no primary for longer than a switchover takes.
    pub fn is_outage(&self, impact: &Impact) -> bool {
        match impact.effect {
            Effect::Restart | Effect::Roll => {
                impact.is_about_instances && (self.is_alone() || self.state() == State::NoReplica)
            }
            effect => effect > Effect::Roll,
        }
    }

    fn is_alone(&self) -> bool {
        self.subject.instances() == 1 || self.old.instances() == 1
    }

    /// A danger that comes from the cluster's state, and not from the change alone.
    pub fn caution(&self, difference: &Difference<'_>, impact: &Impact) -> Option<String> {
        match impact.effect {
            Effect::Upgrade => self.of_upgrade(),
            Effect::Stop => None,
            _ if difference.keys[..] == ["spec", "numberOfInstances"] => self.of_scale_down(),
            _ => None,
        }
    }

    /// Only a status that the reconciler keeps can tell that there is no backup.
    fn of_upgrade(&self) -> Option<String> {
        let kinds = [ContinuousArchiving, LastBackupSucceeded];
        let [works, fails, is_unknown] = ["True", "False", "Unknown"]
            .map(|truth| kinds.clone().map(|kind| self.reason(kind, truth).is_some()));
        let is_watched = ["True", "False"]
            .iter()
            .any(|truth| self.reason(Available, truth).is_some());
        let why = match (fails, is_unknown) {
            _ if works.contains(&true) => return None,
            ([true, _], _) => "WAL archiving is failing",
            ([_, true], _) => "the last logical backup has not succeeded",
            _ if is_watched || is_unknown.contains(&true) => {
                "neither WAL archiving nor a logical backup is seen to succeed"
            }
            _ => return None,
        };
        Some(format!(
            "there is no working backup to go back to if the upgrade fails: {why}"
        ))
    }

    fn of_scale_down(&self) -> Option<String> {
        let left = self.subject.instances();
        if left >= self.old.instances() || self.state() == State::Sound {
            return None;
        }
        let primary = self.status().get("primary").text();
        let goes = primary
            .and_then(|pod| ordinal(self.old.name, pod))
            .is_some_and(|it| it >= left);
        Some(format!(
            "the cluster is degraded, and a scale-down removes the Pods with the highest numbers, \
             healthy or not{}",
            if goes {
                "; the primary is among them, and no healthy instance may be left"
            } else {
                ""
            }
        ))
    }
}
