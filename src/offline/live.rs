//! The cluster that `--live` reads, with the user's own rights.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use futures::future::join_all;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Client;
use tokio::runtime::Runtime;

use crate::kubernetes::{Target, get, server_time, within};
use crate::model::neighbour::Neighbour;
use crate::model::operator::Operator;
use crate::model::release::Release;
use crate::model::settings::Pairs;
use crate::model::surroundings::{Answer, Lookup};
use crate::observe::{Fleet, Found, find_operators, find_own_objects, look_up};
use crate::rules::Kind;
use crate::syntax::names::is_dns_subdomain;

pub struct Live {
    client: Client,
    runtime: Runtime,
    memory: Mutex<Memory>,
}

#[derive(Default)]
struct Memory {
    /// By the namespace and the lookup, since many manifests ask the same.
    answers: HashMap<(String, Lookup), Answer>,
    unread_kinds: BTreeSet<&'static str>,
    /// By their namespace and name.
    config_maps: HashMap<(String, String), Option<Pairs>>,
}

impl Live {
    /// Fails if the cluster does not answer, so that no manifest passes for a new one.
    pub fn connect(target: &Target) -> Result<Self> {
        let runtime = Runtime::new()?;
        let client = runtime.block_on(target.connect())?;
        runtime.block_on(server_time(&client))?;
        Ok(Self {
            client,
            runtime,
            memory: Mutex::default(),
        })
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    pub fn operators(&self, namespaces: &[String], release: Option<Release>) -> Result<Found> {
        self.runtime
            .block_on(find_operators(&self.client, namespaces, release))
    }

    pub fn own_objects(&self, namespaces: &[String]) -> Result<Vec<serde_json::Value>> {
        self.runtime
            .block_on(find_own_objects(&self.client, namespaces))
    }

    /// Fails unless all the clusters were read.
    pub fn fleet(&self, operators: &[&Operator]) -> Result<Fleet> {
        let mut fleet = self
            .runtime
            .block_on(Fleet::read(&self.client, operators, None));
        fleet.fault.take().map_or(Ok(fleet), Err)
    }

    /// The data of a ConfigMap, if it exists and may be read.
    pub fn config_map(&self, namespace: &str, name: &str) -> Option<Pairs> {
        let key = (namespace.to_owned(), name.to_owned());
        if let Some(known) = self.memory().config_maps.get(&key) {
            return known.clone();
        }
        let api = within::<ConfigMap>(&self.client, Some(namespace));
        let is_named = is_dns_subdomain(namespace) && is_dns_subdomain(name);
        let found = is_named
            .then(|| self.runtime.block_on(get(&api, name)).ok()?)
            .flatten();
        let data = found.map(|it| it.data.unwrap_or_default());
        self.memory().config_maps.insert(key, data.clone());
        data
    }

    pub fn read(&self, lookup: &Lookup, namespace: &str) -> Result<Vec<Neighbour>> {
        self.runtime
            .block_on(look_up(&self.client, lookup, namespace, false))
    }

    /// The cluster of this kind and name, as JSON.
    pub fn manifest(&self, kind: Kind, namespace: &str, name: &str) -> Result<Option<String>> {
        if kind == Kind::Binding || !is_dns_subdomain(name) {
            return Ok(None);
        }
        let found = self.read(&Lookup::named(kind.of_clusters(), name), namespace)?;
        Ok(found.first().map(|cluster| cluster.manifest().to_owned()))
    }

    pub fn answer(&self, lookups: &[Lookup], namespace: &str) -> Vec<Answer> {
        let answer = async |lookup: &Lookup| {
            let key = (namespace.to_owned(), lookup.clone());
            if let Some(known) = self.memory().answers.get(&key) {
                return known.clone();
            }
            let answer = look_up(&self.client, lookup, namespace, false).await.ok();
            let mut memory = self.memory();
            if answer.is_none() && !lookup.is_about_other_namespaces() {
                memory.unread_kinds.insert(lookup.kind.resource().2);
            }
            memory.answers.insert(key, answer.clone());
            answer
        };
        self.runtime.block_on(join_all(lookups.iter().map(answer)))
    }

    /// The kinds of which a read has failed.
    pub fn unread_kinds(&self) -> Vec<&'static str> {
        self.memory().unread_kinds.iter().copied().collect()
    }
}
