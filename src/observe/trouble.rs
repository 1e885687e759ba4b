//! What keeps a Pod from running, by the word of the scheduler and the kubelet.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{ContainerStatus, Pod};

use crate::text::printable;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Unschedulable,
    /// No scheduler has looked at it.
    Unclaimed,
    Image,
    /// The kubelet or the runtime cannot start the container.
    NotStarted,
    /// An init container is still at work.
    Initializing,
    Ended {
        code: i32,
    },
    OutOfMemory,
}

impl Fault {
    /// Whether the container has ended as one does that the kubelet stops.
    pub fn may_be_a_stop(self) -> bool {
        matches!(
            self,
            Self::Ended {
                code: 0 | 137 | 143
            }
        )
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Trouble {
    pub fault: Fault,
    /// Empty if it is about the whole Pod.
    pub container: String,
    /// It may quote the manifest. It never holds a container's own output.
    pub message: String,
    /// When the container ended, if it runs again.
    pub ended_at: Option<Timestamp>,
}

/// Without the layers that the runtime wraps its error in. It repeats a command that it cannot find
/// outside the quotes, where a secret in it could not be told from its own words.
fn essence(message: &str) -> String {
    let layers = ["container process: ", "during container init: "];
    let inner = layers.iter().fold(message, |rest, layer| {
        rest.split_once(layer).map_or(rest, |it| it.1)
    });
    let Some((command, rest)) = inner.split_once("\": stat ") else {
        return inner.to_owned();
    };
    let why = [
        "no such file or directory",
        "permission denied",
        "not a directory",
    ];
    let why = why.into_iter().find(|why| rest.contains(why));
    format!("{command}\": {}", why.unwrap_or("it cannot be run"))
}

impl Trouble {
    pub fn new(fault: Fault, container: &str, message: Option<&String>) -> Self {
        Self {
            fault,
            container: printable(container, 63),
            message: printable(&essence(message.map_or("", |it| it.trim())), 400),
            ended_at: None,
        }
    }

    /// One that is not over comes before one that is.
    pub fn of(pod: &Pod) -> Option<Box<Self>> {
        let status = pod.status.as_ref()?;
        if pod.metadata.deletion_timestamp.is_some() {
            return None;
        }
        let mut conditions = status.conditions.iter().flatten();
        let is_placed = pod.spec.as_ref().is_some_and(|it| it.node_name.is_some());
        let of_pod = match conditions.find(|it| it.type_ == "PodScheduled") {
            Some(it) if it.status == "False" => {
                Some(Self::new(Fault::Unschedulable, "", it.message.as_ref()))
            }
            None if !is_placed && status.phase.as_deref() == Some("Pending") => {
                Some(Self::new(Fault::Unclaimed, "", None))
            }
            _ => None,
        };
        let [first, main] = [&status.init_container_statuses, &status.container_statuses]
            .map(|all| all.iter().flatten());
        let at_work = first
            .clone()
            .find(|it| !it.ready && it.state.as_ref().is_some_and(|it| it.running.is_some()));
        let unfinished = first.filter(|it| !it.ready).chain(main);
        of_pod
            .into_iter()
            .chain(unfinished.filter_map(Self::of_container))
            .min_by_key(|it| (it.ended_at.is_some(), std::cmp::Reverse(it.ended_at)))
            .or(at_work.map(|it| Self::new(Fault::Initializing, &it.name, None)))
            .map(Box::new)
    }

    fn of_container(status: &ContainerStatus) -> Option<Self> {
        let found = |fault, message| Some(Self::new(fault, &status.name, message));
        let state = status.state.as_ref()?;
        if let Some(waiting) = &state.waiting {
            match waiting.reason.as_deref().unwrap_or_default() {
                reason if reason.contains("Image") => {
                    return found(Fault::Image, waiting.message.as_ref());
                }
                reason if reason.ends_with("Error") => {
                    return found(Fault::NotStarted, waiting.message.as_ref());
                }
                _ => {}
            }
        }
        // A container that has done its work has ended well, and was not started again.
        let failed = state.terminated.as_ref().filter(|it| it.exit_code != 0);
        let earlier = status.last_state.as_ref();
        let end = failed.or(earlier.and_then(|it| it.terminated.as_ref()))?;
        let trouble = match end.reason.as_deref() {
            Some("OOMKilled") => found(Fault::OutOfMemory, None),
            Some("StartError" | "ContainerCannotRun") => {
                found(Fault::NotStarted, end.message.as_ref())
            }
            _ => found(
                Fault::Ended {
                    code: end.exit_code,
                },
                None,
            ),
        }?;
        let back_since = state.running.as_ref().map(|it| it.started_at.as_ref());
        let ended_at = |start: Option<_>| end.finished_at.as_ref().or(start).map(|time| time.0);
        Some(Self {
            ended_at: back_since.map(|start| ended_at(start).unwrap_or_default()),
            ..trouble
        })
    }

    /// The kubelet words a failed pull anew at every try, and a status must not follow that.
    pub fn keep_wording(new: &mut Option<Box<Self>>, old: Option<&Self>) {
        if let Some((new, old)) = new.as_mut().zip(old)
            && (new.fault, old.fault) == (Fault::Image, Fault::Image)
            && new.container == old.container
            && old.message.contains(": ")
        {
            new.message.clone_from(&old.message);
        }
    }
}
