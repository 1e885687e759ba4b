//! Follows the operators of a namespace from one look to the next. Each Deployment stands by
//! itself, so one that cannot be read casts no doubt on another.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use kube::Client;
use serde_json::{Value, json};

use super::operators::{
    Found, Look, NoConfiguration, Sighting, launches, namespaces_with_operator, read_configuration,
    sight,
};
use crate::kubernetes::has_code;
use crate::model::key::Key;
use crate::model::operator::{Launch, Own};
use crate::model::release::Release;
use crate::text::{listed, printable};

/// Fewer failed reads in a row may be a restart of the API server, and cast no doubt.
const FAILURES_UNTIL_DOUBT: u32 = 5;

/// How the reads of one thing have gone lately.
#[derive(Default)]
struct Reads {
    have_worked: bool,
    failures: u32,
    fault: Option<String>,
}

impl Reads {
    fn note<T>(&mut self, outcome: Result<T>) -> Option<T> {
        match outcome {
            Ok(read) => {
                *self = Self {
                    have_worked: true,
                    ..Self::default()
                };
                Some(read)
            }
            Err(error) => {
                self.failures += 1;
                let is_final = has_code(&error, 403) || error.is::<NoConfiguration>();
                if is_final || self.failures >= FAILURES_UNTIL_DOUBT || !self.have_worked {
                    self.fault = Some(printable(&format!("{error:#}"), 500));
                }
                None
            }
        }
    }
}

#[derive(Default)]
struct Followed {
    /// The first sighting of its present run, and the latest.
    sightings: Option<(Sighting, Sighting)>,
    launch: Option<Launch>,
    reads: Reads,
}

/// What is known of the operators in one namespace.
#[derive(Default)]
pub struct Home {
    deployments: BTreeMap<String, Followed>,
    lists: Reads,
}

impl Home {
    pub fn take_in(&mut self, outcome: Result<Vec<Look>>) {
        let Some(looks) = self.lists.note(outcome) else {
            return;
        };
        // Its clusters run on with its labels, and it may be back in a moment.
        if looks.is_empty() && self.deployments.values().any(|it| it.sightings.is_some()) {
            self.lists.fault = Some("the operator's Deployment is gone".to_owned());
            return;
        }
        let mut earlier = std::mem::take(&mut self.deployments);
        for Look { launch, outcome } in looks {
            let name = launch.deployment.name.clone();
            let mut followed = earlier.remove(&name).unwrap_or_default();
            followed.launch = Some(launch);
            if let Some(seen) = followed.reads.note(outcome) {
                let first = followed.sightings.take().map(|(first, _)| first);
                let first = first.filter(|it| it.is_same_run(&seen));
                followed.sightings = Some((first.unwrap_or_else(|| seen.clone()), seen));
            }
            self.deployments.insert(name, followed);
        }
    }

    pub fn was_listed(&self) -> bool {
        self.lists.have_worked
    }

    /// Its operators' Deployments, configurations and Pod environments, as they were last seen.
    pub fn own_objects(&self) -> impl Iterator<Item = (Own, Key)> {
        self.deployments.values().flat_map(|followed| {
            let named = followed.launch.iter().flat_map(|it| {
                [
                    (Own::Deployment, it.deployment.clone()),
                    (it.kind.into(), it.configuration.clone()),
                ]
            });
            let sightings = followed
                .sightings
                .iter()
                .flat_map(|(first, latest)| [first, latest]);
            let environments = sightings.filter_map(|it| it.operator.settings.pod_environment());
            named.chain(environments.map(|key| (Own::ConfigMap, key)))
        })
    }

    /// Where two operators would take a cluster, the first counts, so those with a Pod come first.
    pub fn combine<'a>(homes: impl Iterator<Item = &'a Self>) -> Found {
        let (mut known, mut fault, mut lacks_one) = (Vec::new(), None, false);
        for home in homes {
            fault = fault.or(home.lists.fault.clone());
            lacks_one |= !home.lists.have_worked;
            for Followed {
                sightings, reads, ..
            } in home.deployments.values()
            {
                fault = fault.or(reads.fault.clone());
                lacks_one |= sightings.is_none();
                let is_unread = reads.fault.is_some() || home.lists.fault.is_some();
                known.extend(
                    sightings
                        .iter()
                        .map(|(first, latest)| (first, latest, is_unread)),
                );
            }
        }
        // One that is scaled to zero may be a leftover, beside the real one that cannot be read.
        known.retain(|(_, latest, _)| !(lacks_one && latest.is_scaled_to_zero));
        known.sort_by_key(|(_, latest, _)| (!latest.has_pod(), latest.is_scaled_to_zero));
        let operator = |(first, latest, is_unread): (&Sighting, &Sighting, bool)| {
            let mut operator = latest.running(first);
            operator.is_unread = is_unread;
            operator
        };
        Found {
            operators: known.into_iter().map(operator).collect(),
            fault,
        }
    }
}

/// Without `trusted` namespaces, the only one that has an operator.
async fn homes_among(client: &Client, trusted: &[String]) -> Result<Vec<String>> {
    let namespaces = match trusted {
        [] => namespaces_with_operator(client).await?,
        given => given.to_vec(),
    };
    if let Some(names) = listed(&namespaces).filter(|_| trusted.is_empty() && namespaces.len() > 1)
    {
        bail!("there are operators in {names}");
    }
    Ok(namespaces)
}

/// The operators' Deployments and their configurations, whole.
pub async fn find_own_objects(client: &Client, trusted: &[String]) -> Result<Vec<Value>> {
    let mut objects = Vec::new();
    for namespace in homes_among(client, trusted).await? {
        for (deployment, launch) in launches(client, Some(&namespace)).await? {
            objects.push(json!(deployment));
            objects.extend(
                read_configuration(client, &launch)
                    .await?
                    .map(|it| json!(it)),
            );
        }
    }
    Ok(objects)
}

/// For a command that looks once. It fails if there are operators, and none can be read.
pub async fn find_operators(
    client: &Client,
    trusted: &[String],
    release: Option<Release>,
) -> Result<Found> {
    let mut homes = Vec::new();
    for namespace in &homes_among(client, trusted).await? {
        let mut home = Home::default();
        home.take_in(Ok(sight(client, Some(namespace), release).await?));
        homes.push(home);
    }
    match Home::combine(homes.iter()) {
        Found {
            operators,
            fault: Some(fault),
        } if operators.is_empty() => bail!(fault),
        found => Ok(found),
    }
}
