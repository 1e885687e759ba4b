//! The question for one look at a cluster's servers, and the report that their answers make.

use jiff::Timestamp;

use super::contents::Comparison;
use super::vitals::{self, Verdict};
use crate::crd::spec_hash::spec_hash;
use crate::database::catalog::{Catalog, Certificate, Question};
use crate::database::session::Obstacle;
use crate::database::space::Space;
use crate::model::cluster::Cluster;
use crate::model::condition::{Condition, ConditionType, Conditions, Truth};
use crate::model::managed::is_owned_parameter;
use crate::model::reason::Reason;
use crate::model::settings::OperatorSettings;
use crate::model::spilo::{MONITOR_PORT, names_an_archive};
use crate::model::status_fields::Inspected;
use crate::observe::{ArchiveWatch, Report, Sight};
use crate::postgres::parameters::definition;
use crate::render::contents::Contents;
use crate::render::zalando::instances::instances;
use crate::render::zalando::is_local_parameter;
use crate::render::{Manifest, ask_manifest};
use crate::text::listed;

const MAX_PODS: i64 = 100;
/// A fault that can no longer be seen is still told of for this many looks.
const LOOKS_REMEMBERED: u8 = 5;

/// All that a look needs to know of the resource.
pub struct Brief {
    pub question: Question,
    spec_hash: String,
    /// The declared parameters that would stay in force if they were removed.
    lasting_parameters: Vec<String>,
    may_archive: bool,
    names_certificate: bool,
    volume_bytes: u64,
    /// The Pods that there should be, up to `MAX_PODS`.
    pods: Vec<String>,
    /// What the last look has found.
    before: Inspected,
    /// Those of the stored status.
    conditions: Conditions,
}

pub struct Answers {
    pub catalog: Result<Catalog, Obstacle>,
    pub certificate: Option<Certificate>,
    /// By Pod.
    pub spaces: Vec<(String, Space)>,
    /// The Pods that did not tell theirs.
    pub silent: Vec<String>,
}

/// Whether the operator sends it to Patroni's API, from where it never takes one away.
/// Its name goes into a command that a message offers, so it must be a plain word.
fn lasts(name: &str) -> bool {
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "_.".contains(it);
    name.len() < 64
        && name.chars().all(is_plain)
        && !is_local_parameter(name)
        && !is_owned_parameter(name)
}

impl Brief {
    /// `configured` names the parameters in Patroni's dynamic configuration.
    pub fn of(
        cluster: &Cluster,
        settings: &OperatorSettings,
        configured: &[String],
        earlier: Option<&Report>,
    ) -> Self {
        let earlier = earlier.map_or(&cluster.status_fields.progress.database, |it| &it.database);
        ask_manifest(cluster, settings, |manifest| {
            let contents = Contents::of(manifest);
            let declared = contents.parameters.iter().map(|(name, _)| name);
            let has_operator = !cluster.is_managed();
            // Any other name could be a text of the Pod's choosing.
            let is_known = |name: &&String| {
                manifest
                    .major()
                    .and_then(|it| definition(name, it))
                    .is_some()
            };
            let mut others: Vec<String> = (configured.iter().filter(is_known))
                .chain(&earlier.parameters)
                .filter(|name| {
                    has_operator && lasts(name) && !is_declared(name, &contents, manifest)
                })
                .cloned()
                .collect();
            others.sort_unstable();
            others.dedup();
            Self {
                spec_hash: spec_hash(&cluster.stored_spec),
                lasting_parameters: declared
                    .filter(|it| has_operator && lasts(it))
                    .cloned()
                    .collect(),
                may_archive: manifest.parameter("archive_command").is_some()
                    || manifest.has_variable(names_an_archive)
                    || (has_operator && manifest.may_have_unseen_archive()),
                names_certificate: !has_operator
                    || cluster.spec.tls.secret_name.is_some()
                    || manifest.has_variable(|name| name.starts_with("SSL_CERTIFICATE"))
                    || manifest.parameter("ssl_cert_file").is_some(),
                volume_bytes: manifest
                    .volume_size()
                    .quantity()
                    .and_then(|it| it.whole())
                    .unwrap_or(0),
                pods: (0..instances(cluster, settings).min(MAX_PODS))
                    .map(|ordinal| format!("{}-{ordinal}", cluster.key.name))
                    .collect(),
                before: earlier.clone(),
                conditions: cluster.status_fields.conditions.clone(),
                question: Question {
                    contents,
                    other_parameters: others,
                    team_role: settings.pam_role_name.clone(),
                },
            }
        })
    }

    pub fn report(&self, answers: &Answers, earlier: Option<&Report>, now: Timestamp) -> Report {
        let catalog = answers.catalog.as_ref();
        let comparison = catalog.map(|catalog| Comparison {
            question: &self.question,
            catalog,
        });
        let archiver = catalog.ok().and_then(|it| it.archiver.as_ref());
        let watched = earlier.and_then(|it| it.archive);
        let archive = archiver.map(|it| vitals::watch_archiver(it, watched, now));
        let certificate = answers
            .certificate
            .filter(|it| self.names_certificate || !it.is_self_issued);

        let sight = self.sight(comparison.as_ref().ok(), answers, earlier);
        let is_dim = sight.dim_looks > 0;
        let full = self.full_volumes(answers, is_dim);

        let drifted = match &comparison {
            Ok(comparison) => match comparison.drift() {
                Some(drift) => (Truth::True, Reason::MoreThanDeclared.with(drift)),
                None => (
                    Truth::False,
                    Reason::NoDrift
                        .with("no declared role has more flags, and no removed parameter stays"),
                ),
            },
            Err(obstacle) => not_checked(obstacle),
        };
        let validity = match (certificate, catalog) {
            (Some(certificate), _) => Some(vitals::certificate(certificate, now)),
            (None, Err(obstacle)) if self.names_certificate => Some(not_checked(obstacle)),
            (None, _) => None,
        };
        let conditions = [
            (ConditionType::Drifted, Some(drifted)),
            (
                ConditionType::ContinuousArchiving,
                self.archiving(answers, archive, now),
            ),
            (
                ConditionType::StorageHealthy,
                Some(self.storage(answers, &full)),
            ),
            (ConditionType::CertificateValid, validity),
        ];
        let decided = conditions.into_iter().filter_map(|(kind, verdict)| {
            let alarm = self
                .conditions
                .get(kind.clone())
                .filter(|it| it.is_alarming());
            let (truth, statement) = match (verdict?, alarm) {
                ((Truth::Unknown, _), Some(alarm)) if is_dim && catalog.is_err() => {
                    (alarm.status, alarm.statement())
                }
                (verdict, _) => verdict,
            };
            Some(Condition::new(kind, truth, statement))
        });
        let mut conditions: Vec<Condition> = decided.collect();
        conditions.shrink_to_fit();
        let spaces = answers.spaces.iter().map(|(_, space)| *space);
        let mut database = Inspected {
            full,
            ..self.inspected(comparison.map_err(|obstacle| *obstacle))
        };
        let is_less_inside = catalog.is_err() || database.unseen != self.before.unseen;
        if is_dim && is_less_inside {
            database.gaps = database.gaps.or(self.before.gaps.clone());
            database.pooler_fault = database.pooler_fault.or(self.before.pooler_fault.clone());
        }
        Report {
            database,
            conditions,
            space: spaces.max_by_key(|space| space.used_permille()),
            last_archived: archiver.and_then(|it| Timestamp::from_second(it.last_success?).ok()),
            certificate_ends: certificate.map(|it| it.ends),
            backlogs: Vec::new(),
            archive,
            sight,
        }
    }

    /// Losing sight of a fault does not mend it. But pgwarden may have been shut out for good, and
    /// then must not go on telling of what it cannot see.
    fn sight(
        &self,
        comparison: Option<&Comparison<'_>>,
        answers: &Answers,
        earlier: Option<&Report>,
    ) -> Sight {
        let count = |items: usize| items.try_into().unwrap_or(u16::MAX);
        let hidden = comparison
            .into_iter()
            .flat_map(Comparison::hidden_parameters);
        let now = Sight {
            hidden_parameters: hidden.cloned().collect(),
            closed: comparison.map_or(u16::MAX, |it| count(it.closed_databases().count())),
            silent: count(answers.silent.len()),
            dim_looks: 0,
        };
        // Of a look before this process began, the status keeps no counts.
        let before = match earlier {
            Some(earlier) => earlier.sight.clone(),
            None if comparison.is_none() && self.before.is_checked() => Sight::default(),
            None => now.clone(),
        };
        let had_spaces = earlier.is_some_and(|it| it.space.is_some() || it.sight.dim_looks > 0);
        let is_dim = self.before.spec_hash.as_ref() == Some(&self.spec_hash)
            && (now.closed > before.closed || (had_spaces && now.silent > before.silent))
            && before.dim_looks < LOOKS_REMEMBERED;
        match is_dim {
            true => Sight {
                dim_looks: before.dim_looks + 1,
                ..before
            },
            false => now,
        }
    }

    /// A volume that fills up takes its Pod down, and then cannot be measured.
    fn full_volumes(&self, answers: &Answers, is_dim: bool) -> Vec<String> {
        let is_full = |pod: &&String| {
            let was_full = self.before.full.contains(pod);
            match answers.spaces.iter().find(|(other, _)| other == *pod) {
                Some((_, space)) => vitals::is_full(*space, was_full),
                None => was_full && (is_dim || !answers.silent.contains(pod)),
            }
        };
        self.pods.iter().filter(is_full).cloned().collect()
    }

    fn inspected(&self, comparison: Result<Comparison<'_>, Obstacle>) -> Inspected {
        const MAX_PARAMETERS: usize = 400;
        let mut parameters = self.lasting_parameters.clone();
        let found = match comparison {
            Ok(comparison) => {
                parameters.extend(comparison.staying_parameters().cloned());
                Inspected {
                    unseen: comparison.unseen(),
                    gaps: comparison.gaps(),
                    pooler_fault: comparison.pooler_fault(),
                    in_recovery: comparison.catalog.in_recovery,
                    commits_alone: comparison.catalog.commits_alone,
                    ..Inspected::default()
                }
            }
            Err(obstacle) => {
                parameters.extend_from_slice(&self.question.other_parameters);
                Inspected {
                    obstacle: Some(obstacle.to_string()),
                    ..Inspected::default()
                }
            }
        };
        parameters.truncate(MAX_PARAMETERS);
        Inspected {
            spec_hash: Some(self.spec_hash.clone()),
            parameters,
            ..found
        }
    }

    fn archiving(
        &self,
        answers: &Answers,
        watch: Option<ArchiveWatch>,
        now: Timestamp,
    ) -> Option<Verdict> {
        let stored = self.conditions.get(ConditionType::ContinuousArchiving);
        match &answers.catalog {
            Ok(catalog) => {
                let failing = stored.filter(|it| it.is_alarming());
                let failing_since = failing.and_then(|it| it.last_transition_time.parse().ok());
                Some(vitals::archiving(
                    catalog.archiver.as_ref()?,
                    watch?,
                    failing_since,
                    now,
                ))
            }
            Err(obstacle) => (self.may_archive || stored.is_some()).then(|| not_checked(obstacle)),
        }
    }

    fn storage(&self, answers: &Answers, full: &[String]) -> Verdict {
        let catalog = answers.catalog.as_ref();
        let held = catalog.ok().and_then(|it| it.idle_slot_bytes).unwrap_or(0);
        let fault = vitals::storage_fault(full, held, self.volume_bytes);
        let is_unmeasured = |pod: &&String| answers.spaces.iter().all(|(other, _)| other != *pod);
        match (
            fault,
            catalog,
            listed(self.pods.iter().filter(is_unmeasured)),
        ) {
            (Some(statement), ..) => (Truth::False, statement),
            (None, Err(obstacle), _) => not_checked(obstacle),
            (None, Ok(_), _) if answers.spaces.is_empty() => {
                let message = format!(
                    "no slot holds back much WAL; the free space was not checked, since no bg_mon \
                     answers on port {MONITOR_PORT}"
                );
                (Truth::Unknown, Reason::NotChecked.with(message))
            }
            (None, Ok(_), Some(pods)) => {
                let message = format!("the free space of {pods} was not checked");
                (Truth::Unknown, Reason::NotChecked.with(message))
            }
            (None, Ok(_), None) => (
                Truth::True,
                Reason::EnoughSpace.with("no volume is over 90% full"),
            ),
        }
    }
}

/// A value that Patroni drops is declared too, and a rule tells of it.
fn is_declared(name: &str, contents: &Contents, manifest: &Manifest<'_>) -> bool {
    manifest.parameter(name).is_some() || contents.parameters.iter().any(|(it, _)| it == name)
}

fn not_checked(obstacle: &Obstacle) -> Verdict {
    (
        Truth::Unknown,
        Reason::NotChecked.with(format!("not checked: {obstacle}")),
    )
}
