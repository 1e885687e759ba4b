//! The steps of an upgrade of the operator, in the order that is safe. Each follows from the
//! clusters as they are, so a list that is made half-way shows what is left.

use std::collections::BTreeMap;

use serde::Serialize;

use super::keys::Reconfiguration;
use crate::model::metadata::{HELM_RELEASE_ANNOTATION, ROLL_ANNOTATION};
use crate::model::operator::Setting;
use crate::model::release::Release;
use crate::render::zalando::{RENAMED_FIELDS, Store, Trait, Wiring};
use crate::rules::Subject;
use crate::text::{counted, listed};

/// The first release that gives the master Service its selector when the store moves.
const MOVES_STORE_WELL: Release = Release(1, 15, 0);
const LAST_STEP: &str = "Put max_instances back, and restart the operator. Then delete the \
                         Endpoints NAME-config, NAME-failover and NAME-sync.";

#[derive(Clone, Debug, Serialize)]
pub struct Step {
    pub text: String,
    /// Also where nothing needs to be done.
    pub done: bool,
}

/// What is to be said of a cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Note {
    /// The field, and the one to use.
    Renamed(&'static str, &'static str),
    VersionGone,
    GetsScram,
    OnEndpoints,
    HasReplicas,
    NeedsReplicas,
    StoppedOnEndpoints,
    /// `max_instances` keeps it from having replicas.
    HeldAtOne,
}

/// `subject` is under the new settings, and replaces its old manifest under the old ones.
pub fn notes(subject: &Subject<'_>, pods: Option<&[Wiring]>) -> Vec<Note> {
    let (old, release) = (subject.old().unwrap_or(subject), subject.settings.release());
    let renamed = RENAMED_FIELDS
        .into_iter()
        .filter(|(field, _)| subject.spec.get(field).is_set());
    let mut notes = Vec::from_iter(renamed.map(|(old, new)| Note::Renamed(old, new)));
    let uses_scram = |it: &Subject<'_>| {
        let method = it
            .spec
            .at(&["postgresql", "parameters", "password_encryption"])
            .text();
        method == Some("scram-sha-256")
            || (method != Some("md5") && Trait::UsesScram.holds_under(it.settings))
    };
    let (is_on_endpoints, count) = match pods.filter(|it| !it.is_empty()) {
        Some(pods) => (
            pods.iter().any(|it| it.store == Store::Endpoints),
            pods.len() as i64,
        ),
        None => (
            Wiring::of_render(old.render()).store == Store::Endpoints,
            old.instances(),
        ),
    };
    let is_strict = subject
        .spec
        .at(&["patroni", "synchronous_mode_strict"])
        .is_true();
    let others = [
        (
            Note::VersionGone,
            subject
                .major()
                .is_some_and(|it| Some(it) < release.oldest_postgres()),
        ),
        (Note::GetsScram, uses_scram(subject) && !uses_scram(old)),
        (Note::OnEndpoints, is_on_endpoints),
        (
            Note::HeldAtOne,
            subject.instances() == 1 && subject.spec.get("numberOfInstances").integer() > Some(1),
        ),
        (Note::HasReplicas, is_on_endpoints && count > 1),
        (Note::NeedsReplicas, is_on_endpoints && is_strict),
        (Note::StoppedOnEndpoints, is_on_endpoints && count == 0),
    ];
    notes.extend(
        others
            .into_iter()
            .filter_map(|(note, holds)| holds.then_some(note)),
    );
    notes
}

struct List<'a> {
    change: &'a Reconfiguration,
    notes: &'a BTreeMap<Note, Vec<String>>,
    release: Release,
    steps: Vec<Step>,
}

impl List<'_> {
    fn add(&mut self, done: bool, text: impl Into<String>) {
        self.steps.push(Step {
            text: text.into(),
            done,
        });
    }

    fn those(&self, note: Note) -> Option<String> {
        let names = self.notes.get(&note)?;
        Some(format!(
            "{} ({})",
            counted(names.len(), "cluster"),
            listed(names)?
        ))
    }

    fn mend_manifests(&mut self) {
        let (release, count) = (self.release, self.steps.len());
        for (old, new) in RENAMED_FIELDS
            .into_iter()
            .filter(|_| release >= Release::TWO)
        {
            if let Some(those) = self.those(Note::Renamed(old, new)) {
                self.add(
                    false,
                    format!(
                        "Rename spec.{old} to {new} in {those}, as {release} does not read it."
                    ),
                );
            }
        }
        if let Some((those, oldest)) = self.those(Note::VersionGone).zip(release.oldest_postgres())
        {
            self.add(
                false,
                format!(
                    "Upgrade PostgreSQL to {oldest} or later in {those}. The CRD and the default \
                 image of \
                 {release} have no earlier version."
                ),
            );
        }
        if count == self.steps.len() {
            self.add(
                true,
                format!("No manifest uses a field or a version that {release} lacks."),
            );
        }
    }

    fn prepare(&mut self, clusters: usize) {
        let (release, before) = (self.release, &self.change.before);
        if let Some(those) = self.those(Note::GetsScram) {
            self.add(
                false,
                format!(
                    "See that the clients of {those} support SCRAM, since {release} stores their \
                 passwords as scram-sha-256 and not as md5. To keep md5, first set \
                 password_encryption: md5 in spec.postgresql.parameters."
                ),
            );
        }
        if release < Release::TWO || before.release() >= Some(Release::TWO) {
            return;
        }
        let values = self.change.after.values();
        if let Some(those) = self.those(Note::OnEndpoints) {
            // Of a stored one that Helm manages, only the chart's values can tell.
            let after = &self.change.after;
            let is_helms = after.object["metadata"]["annotations"]
                .get(HELM_RELEASE_ANNOTATION)
                .is_some();
            let written =
                Setting::named("kubernetes_use_configmaps").and_then(|it| after.written(it));
            self.add(
                written.is_some() && values["kubernetes_use_configmaps"] == false && !is_helms,
                format!(
                    "Spell out kubernetes_use_configmaps: false, also in the chart's values. \
                     Patroni keeps its state in Endpoints in {those}, and {release} and its chart \
                     default to ConfigMaps."
                ),
            );
        }
        if values["workers"]
            .as_u64()
            .is_some_and(|it| it < clusters as u64)
        {
            self.add(
                false,
                format!(
                    "Raise workers to {clusters} for the upgrade. With fewer than it has clusters, \
                 {release} is reported to stall at its start."
                ),
            );
        }
        let account = values["pod_service_account_definition"]
            .as_str()
            .unwrap_or_default();
        if account.contains("eks.amazonaws.com/role-arn") && values["irsa_role_arn"] == "" {
            self.add(
                false,
                format!(
                    "Set irsa_role_arn along with the upgrade, or {release} takes the role's \
                 annotation off the Pods' ServiceAccount."
                ),
            );
        }
    }

    fn upgrade(&mut self) {
        let release = self.release;
        let is_done = self.change.before.release() == Some(release);
        self.add(
            is_done,
            format!(
                "Apply the CRDs of {release}, with kubectl apply --server-side --force-conflicts. \
                 Helm does not upgrade them."
            ),
        );
        self.add(is_done, format!(
            "Upgrade the operator to {release}, with Patroni's store as it is. Wait until it has \
                 synced each cluster, no Pod has the annotation {ROLL_ANNOTATION}, and the \
                 replicas stream. The status Running does not prove that. If a roll stalls, \
                 restart the operator."
        ));
    }

    fn move_store(&mut self) {
        let Some(those) = self.those(Note::OnEndpoints) else {
            self.add(true, "No cluster keeps Patroni's state in Endpoints.");
            if self.those(Note::HeldAtOne).is_some() {
                self.add(false, LAST_STEP);
            }
            return;
        };
        if let Some(strict) = self.those(Note::NeedsReplicas) {
            self.add(
                false,
                format!(
                    "Turn off synchronous_mode_strict in {strict}. With one instance it blocks all \
                 writes."
                ),
            );
        }
        self.add(self.those(Note::HasReplicas).is_none(), format!(
            "To move {those} from Endpoints to ConfigMaps, which can wait: set max_instances: 1 \
             and \
             nothing else, and restart the operator. Wait until each has one Pod, which is the \
             primary. A higher min_instances, and the annotation that ignores the limits, must go."
        ));
        self.add(
            false,
            "Set kubernetes_use_configmaps: true, and restart the operator. Each Pod is replaced, \
             which is an outage. Wait until each cluster has its ConfigMap NAME-leader. The chart \
             takes the Pods' right to Endpoints away at once, so grant that in a role of your own \
             until then, or every primary is down until its turn.",
        );
        self.add(false, LAST_STEP);
        if let Some(stopped) = self.those(Note::StoppedOnEndpoints) {
            self.add(
                false,
                format!(
                    "Start {stopped} with one instance first, as the new store does not know \
                     which volume is behind."
                ),
            );
        }
    }
}

pub fn checklist(
    change: &Reconfiguration,
    notes: &BTreeMap<Note, Vec<String>>,
    clusters: usize,
) -> Vec<Step> {
    // Going back has no such order.
    let release = change
        .after
        .release()
        .filter(|it| Some(*it) >= change.before.release());
    let Some(release) = release else {
        return Vec::new();
    };
    let mut list = List {
        change,
        notes,
        release,
        steps: Vec::new(),
    };
    list.mend_manifests();
    list.prepare(clusters);
    list.upgrade();
    if release >= MOVES_STORE_WELL {
        list.move_store();
    }
    list.steps
}
