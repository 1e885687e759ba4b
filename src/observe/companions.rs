//! What is kept of the objects around a cluster's instances: claims, poolers and logical backups.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::batch::v1::{self as batch, CronJob};
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;

use super::index::Digest;
use super::trouble::Trouble;
use super::warnings::{About, Warning};
use crate::kubernetes::Object;
use crate::model::metadata::{BACKUP_APPLICATION, POOLER_APPLICATION};
use crate::model::settings::OperatorSettings;
use crate::syntax::quantity::Quantity;
use crate::text::{hash_of, printable};

/// Each object by its name. It is `None` where the kind cannot be listed.
pub type Seen<T> = Option<BTreeMap<String, T>>;

#[derive(Clone, Debug, Default)]
pub struct Companions {
    pub claims: Seen<Claim>,
    pub poolers: Seen<Pooler>,
    pub backups: Seen<Backup>,
    pub jobs: Seen<Job>,
    /// Those of the poolers and the Jobs that have not come up.
    pub pods: Seen<CompanionPod>,
    pub warnings: Vec<Warning>,
}

impl Companions {
    pub fn latest_warning(&self, about: &About) -> Option<&str> {
        let all = self.warnings.iter().filter(|it| it.about == *about);
        Some(&all.max_by_key(|it| it.time)?.text)
    }

    /// The Pods that the Deployment or Job `owner` has made, and that have not come up.
    pub fn pods_of<'a>(
        &'a self,
        owner: &'a str,
    ) -> impl Iterator<Item = (&'a String, &'a CompanionPod)> {
        let pods = self.pods.iter().flatten();
        pods.filter(move |(_, pod)| pod.owner == owner)
    }
}

/// The digest of one kind of companion.
pub trait Companion: Digest {
    type Object: Object;

    /// `None` for an object of no interest.
    fn read(object: &Self::Object) -> Option<Self>;

    /// Selects those of one `cluster`, or of all. They differ in their other labels.
    fn selector(settings: &OperatorSettings, cluster: Option<&str>) -> String {
        by_name(settings, cluster)
    }

    fn with_cluster(object: &Self::Object, name_label: &str) -> Option<(String, Self)> {
        Some((
            object.labels().get(name_label)?.clone(),
            Self::read(object)?,
        ))
    }
}

fn by_name(settings: &OperatorSettings, cluster: Option<&str>) -> String {
    let label = &settings.cluster_name_label;
    cluster.map_or_else(|| label.clone(), |name| format!("{label}={name}"))
}

fn time(time: &Option<Time>) -> Option<Timestamp> {
    time.as_ref().map(|time| time.0)
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Claim {
    pub is_bound: bool,
    pub is_terminating: bool,
    /// When a resizer began its last step, unless that has reported a failure.
    pub growing_since: Option<Timestamp>,
    /// In bytes.
    pub requested: u64,
    pub capacity: Option<u64>,
}

impl Digest for Claim {}

impl Companion for Claim {
    type Object = PersistentVolumeClaim;

    fn read(claim: &PersistentVolumeClaim) -> Option<Self> {
        use k8s_openapi::apimachinery::pkg::api::resource;
        let bytes = |amounts: Option<&BTreeMap<String, resource::Quantity>>| {
            Quantity::parse(&amounts?.get("storage")?.0)?.whole()
        };
        let status = claim.status.clone().unwrap_or_default();
        let since = |kinds: [&str; 2]| {
            let conditions = status.conditions.iter().flatten();
            let holding =
                conditions.filter(|it| it.status == "True" && kinds.contains(&&*it.type_));
            let times = holding.map(|it| time(&it.last_transition_time));
            times.max()?.or(time(&claim.metadata.creation_timestamp))
        };
        Some(Self {
            is_bound: status.phase.as_deref() == Some("Bound"),
            is_terminating: claim.metadata.deletion_timestamp.is_some(),
            growing_since: since(["Resizing", "FileSystemResizePending"])
                .filter(|_| since(["ControllerResizeError", "NodeResizeError"]).is_none()),
            requested: bytes(claim.spec.as_ref()?.resources.as_ref()?.requests.as_ref())?,
            capacity: bytes(status.capacity.as_ref()),
        })
    }
}

/// The Deployment of a pooler.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pooler {
    pub wanted: i32,
    pub ready: i32,
    /// It has only Pods of its current template, and all are ready.
    pub is_rolled_out: bool,
    /// Why it cannot make Pods.
    pub refusal: Option<String>,
}

impl Digest for Pooler {}

impl Companion for Pooler {
    type Object = Deployment;

    fn read(deployment: &Deployment) -> Option<Self> {
        let status = deployment.status.clone().unwrap_or_default();
        let count = |pods: Option<i32>| pods.unwrap_or(0);
        let wanted = deployment.spec.replicas.unwrap_or(1);
        let ready = count(status.ready_replicas.max(status.available_replicas));
        let mut conditions = status.conditions.iter().flatten();
        let refused = conditions.find(|it| {
            it.type_.as_deref() == Some("ReplicaFailure") && it.status.as_deref() == Some("True")
        });
        let is_behind = (status.observed_generation)
            .is_some_and(|seen| Some(seen) < deployment.metadata.generation);
        Some(Self {
            wanted,
            ready,
            is_rolled_out: !is_behind
                && ready >= wanted.max(1)
                && count(status.updated_replicas) >= wanted.max(count(status.replicas)),
            // What comes before names a Pod, which is another at every try.
            refusal: refused.and_then(|it| it.message.as_ref()).map(|message| {
                printable(message.split_once("\" is ").map_or(message, |it| it.1), 400)
            }),
        })
    }
}

/// The CronJob of the logical backup.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Backup {
    pub schedule: String,
    pub is_suspended: bool,
    pub is_active: bool,
    pub created: Timestamp,
    /// When it was last seen to get another schedule, or to be resumed.
    pub rescheduled: Option<Timestamp>,
    pub last_start: Option<Timestamp>,
    pub last_success: Option<Timestamp>,
}

impl Digest for Backup {
    fn take_over_from(&mut self, old: Option<&Self>, _is_live: bool) -> bool {
        if let Some(old) = old {
            let is_new = old.schedule != self.schedule || (old.is_suspended && !self.is_suspended);
            self.rescheduled = is_new.then(Timestamp::now).or(old.rescheduled);
        }
        old != Some(self)
    }
}

impl Companion for Backup {
    type Object = CronJob;

    fn read(cron_job: &CronJob) -> Option<Self> {
        let status = cron_job.status.clone().unwrap_or_default();
        Some(Self {
            schedule: printable(&cron_job.spec.schedule, 200),
            is_suspended: cron_job.spec.suspend == Some(true),
            is_active: status.active.is_some_and(|jobs| !jobs.is_empty()),
            rescheduled: None,
            created: time(&cron_job.metadata.creation_timestamp)?,
            last_start: time(&status.last_schedule_time),
            last_success: time(&status.last_successful_time),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Running,
    /// A Pod has failed, and the Job tries again.
    Retrying,
    Failed,
    Succeeded(Timestamp),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    pub cron_job: Option<String>,
    pub started: Timestamp,
    pub outcome: Outcome,
}

impl Digest for Job {}

impl Companion for Job {
    type Object = batch::Job;

    fn read(job: &batch::Job) -> Option<Self> {
        let status = job.status.clone().unwrap_or_default();
        let has = |kind: &str| {
            let mut conditions = status.conditions.iter().flatten();
            conditions.any(|it| it.type_ == kind && it.status == "True")
        };
        let started = time(&status.start_time).or(time(&job.metadata.creation_timestamp))?;
        let mut owners = job.owner_references().iter();
        Some(Self {
            cron_job: owners
                .find(|it| it.kind == "CronJob")
                .map(|it| it.name.clone()),
            started,
            outcome: match time(&status.completion_time) {
                _ if has("Failed") => Outcome::Failed,
                Some(end) => Outcome::Succeeded(end),
                None if has("Complete") => Outcome::Succeeded(started),
                None if status.failed > Some(0) => Outcome::Retrying,
                None => Outcome::Running,
            },
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct CompanionPod {
    /// The name of its Deployment or Job.
    pub owner: String,
    /// The hash of its uid.
    pub uid: u64,
    pub created: Timestamp,
    pub is_pending: bool,
    pub trouble: Option<Box<Trouble>>,
}

impl Digest for CompanionPod {
    fn take_over_from(&mut self, old: Option<&Self>, _is_live: bool) -> bool {
        Trouble::keep_wording(&mut self.trouble, old.and_then(|it| it.trouble.as_deref()));
        old != Some(self)
    }
}

impl Companion for CompanionPod {
    type Object = Pod;

    fn selector(settings: &OperatorSettings, cluster: Option<&str>) -> String {
        let named = by_name(settings, cluster);
        format!("{named},application in ({POOLER_APPLICATION},{BACKUP_APPLICATION})")
    }

    fn read(pod: &Pod) -> Option<Self> {
        let mut conditions = pod.status.as_ref()?.conditions.iter().flatten();
        if conditions.any(|it| it.type_ == "Ready" && it.status == "True") {
            return None;
        }
        let labels = ["connection-pooler", "job-name"].map(|key| pod.labels().get(key));
        let controller = pod.owner_references().first().map(|it| &it.name);
        Some(Self {
            owner: labels.into_iter().flatten().next().or(controller)?.clone(),
            uid: hash_of(pod.uid()?),
            created: time(&pod.metadata.creation_timestamp)?,
            is_pending: pod.status.as_ref()?.phase.as_deref() == Some("Pending"),
            trouble: Trouble::of(pod),
        })
    }
}
