//! What is kept of the Events in which Kubernetes says why a cluster's Pods do not come up.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Event;

use super::failures::time_and_text;
use super::index::Digest;
use crate::model::names::DATA_VOLUME;
use crate::text::{hash_of, printable};

/// It leaves out the most frequent ones, whose news is in a Pod's status too.
pub const SELECTOR: &str = "type=Warning,reason!=BackOff,reason!=FailedScheduling";

/// By default the kubelet restarts a container after this many.
const FAILED_PROBES: i32 = 3;

#[derive(Clone, Debug, PartialEq)]
pub enum About {
    /// With the hash of its uid.
    StatefulSet(u64),
    Pod(u64),
    /// The same, for a Pod whose liveness probe has failed several times.
    Liveness(u64),
    /// With its name.
    Claim(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Warning {
    pub about: About,
    pub time: Timestamp,
    pub text: String,
}

impl Digest for Warning {}

impl Warning {
    /// The name of the cluster that it would be about, and what is kept of the Event.
    pub fn with_cluster(event: &Event) -> Option<(String, Self)> {
        let object = &event.involved_object;
        let (name, uid) = (object.name.as_deref()?, object.uid.as_deref());
        let uid = hash_of(uid.unwrap_or_default());
        let of_instance = name
            .rsplit_once('-')
            .filter(|it| it.1.parse::<u32>().is_ok());
        let of_instance = of_instance.map(|(cluster, _)| cluster);
        let is_of_liveness = event.message.as_ref()?.starts_with("Liveness probe");
        let (cluster, about) = match (object.kind.as_deref()?, event.reason.as_deref()?) {
            ("StatefulSet", "FailedCreate") => (name, About::StatefulSet(uid)),
            ("Pod", "FailedMount" | "FailedAttachVolume" | "FailedCreatePodSandBox") => {
                let of_pooler = name.rsplit_once("-pooler-").map(|(cluster, _)| cluster);
                (of_instance.or(of_pooler)?, About::Pod(uid))
            }
            ("Pod", "Unhealthy") if is_of_liveness && event.count >= Some(FAILED_PROBES) => {
                (of_instance?, About::Liveness(uid))
            }
            ("PersistentVolumeClaim", _) => {
                let cluster = of_instance?.strip_prefix(DATA_VOLUME)?.strip_prefix('-')?;
                (cluster, About::Claim(name.to_owned()))
            }
            _ => return None,
        };
        let (time, text) = time_and_text(event)?;
        // That of a probe holds the probe's output.
        let text = printable(if is_of_liveness { "" } else { &text }, 500);
        Some((cluster.to_owned(), Self { about, time, text }))
    }
}
