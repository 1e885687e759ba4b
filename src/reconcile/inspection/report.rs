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
use crate::observe::{ArchiveWatch, Report};
use crate::postgres::parameters::definition;
use crate::render::contents::Contents;
use crate::render::zalando::is_local_parameter;
use crate::render::{Manifest, ask_manifest};
use crate::text::listed;

/// All that a look needs to know of the resource.
pub struct Brief {
    pub question: Question,
    spec_hash: String,
    /// The declared parameters that would stay in force if they were removed.
    lasting_parameters: Vec<String>,
    may_archive: bool,
    names_certificate: bool,
    volume_bytes: u64,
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
fn lasts(name: &str) -> bool {
    name.len() < 64 && !is_local_parameter(name) && !is_owned_parameter(name)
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
            (ConditionType::StorageHealthy, Some(self.storage(answers))),
            (ConditionType::CertificateValid, validity),
        ];
        let decided = conditions.into_iter().filter_map(|(kind, verdict)| {
            verdict.map(|(truth, statement)| Condition::new(kind, truth, statement))
        });
        let mut conditions: Vec<Condition> = decided.collect();
        conditions.shrink_to_fit();
        let spaces = answers.spaces.iter().map(|(_, space)| *space);
        Report {
            database: self.inspected(comparison.map_err(|obstacle| *obstacle)),
            conditions,
            space: spaces.max_by_key(|space| space.used_permille()),
            last_archived: archiver.and_then(|it| Timestamp::from_second(it.last_success?).ok()),
            certificate_ends: certificate.map(|it| it.ends),
            backlogs: Vec::new(),
            archive,
        }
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
                let was_failing = stored.is_some_and(Condition::is_alarming);
                Some(vitals::archiving(
                    catalog.archiver.as_ref()?,
                    watch?,
                    was_failing,
                    now,
                ))
            }
            Err(obstacle) => (self.may_archive || stored.is_some()).then(|| not_checked(obstacle)),
        }
    }

    fn storage(&self, answers: &Answers) -> Verdict {
        let catalog = answers.catalog.as_ref();
        let held = catalog.ok().and_then(|it| it.idle_slot_bytes).unwrap_or(0);
        let was_full = self
            .conditions
            .has_reason(ConditionType::StorageHealthy, Reason::VolumeAlmostFull);
        let fault = vitals::storage_fault(&answers.spaces, held, self.volume_bytes, was_full);
        match (fault, catalog, listed(&answers.silent)) {
            (Some(statement), ..) => (Truth::False, statement),
            (None, Err(obstacle), _) => not_checked(obstacle),
            (None, Ok(_), _) if answers.spaces.is_empty() => {
                let message = format!(
                    "no slot holds back much WAL; the free space was not checked, since no bg_mon \
                     answers on port {MONITOR_PORT}"
                );
                (Truth::Unknown, Reason::NotChecked.with(message))
            }
            (None, Ok(_), silent) => {
                let rest = silent.map(|pods| format!("; that of {pods} was not checked"));
                let message = format!("no volume is over 90% full{}", rest.unwrap_or_default());
                (Truth::True, Reason::EnoughSpace.with(message))
            }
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
