//! Makes one look at a cluster's servers: at the primary's catalog, at each Pod's free space, and
//! at how far the replicas have replayed.

use std::net::IpAddr;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::runtime::reflector::Store;
use kube::{Api, Client};
use rustls::ClientConfig;
use tokio::time::timeout;

use crate::database::catalog::{Catalog, Certificate, Question};
use crate::database::session::{Login, Obstacle};
use crate::database::space::Space;
use crate::kubernetes::{get, queued};
use crate::model::cluster::Cluster;
use crate::model::key::Key;
use crate::model::resource::Postgresql;
use crate::model::settings::OperatorSettings;
use crate::observe::{Environment, Examiner, Report, Stored, Workload};
use crate::patroni::client::{Address, Patroni};
use crate::pki::client::unverified;
use crate::reconcile::inspection::{Answers, Brief};
use crate::reconcile::managed::certificates::pair_in;
use crate::render::managed::secrets::{PASSWORD_KEY, text_in};
use crate::render::managed::tls_files::PairSource;
use crate::syntax::names::is_dns_subdomain;

/// For the login and the main query, and then again for all further databases.
const TIME_LIMIT: Duration = Duration::from_secs(5);
const PODS_AT_ONCE: usize = 2;

static ANONYMOUS: LazyLock<Option<Arc<ClientConfig>>> =
    LazyLock::new(|| unverified(None).ok().map(Arc::new));

/// Whom a look dials. These are only Pods of the cluster's own StatefulSet.
#[derive(Hash)]
pub struct Targets {
    /// `None` if the primary is not one of them.
    primary: Option<IpAddr>,
    /// Each ready Pod.
    pods: Box<[(String, IpAddr)]>,
    hiding_replay: Box<[(String, Address)]>,
    /// Those of Patroni's dynamic configuration.
    parameters: Vec<String>,
}

impl Targets {
    /// `None` while there is no primary to look at.
    pub fn of(workload: &Workload) -> Option<Self> {
        let leader = workload.leading_instance().filter(|it| it.is_ready())?;
        let own = workload
            .instances
            .iter()
            .filter(|(_, it)| workload.owns(it) && it.is_ready());
        Some(Self {
            primary: leader.address.filter(|_| workload.owns(leader)),
            pods: own
                .filter_map(|(pod, it)| Some((pod.clone(), it.address?)))
                .collect(),
            hiding_replay: workload.hiding_replay().into(),
            parameters: workload.state.parameters.clone(),
        })
    }

    pub fn has_hidden_replay(&self) -> bool {
        !self.hiding_replay.is_empty()
    }
}

pub struct ClusterExaminer {
    pub client: Client,
    pub clusters: Store<Stored<Postgresql>>,
    pub cluster: Key,
    pub environment: Arc<Environment>,
    pub targets: Targets,
    pub checks_database: bool,
    /// It is read again after the server has refused it.
    pub login: Option<Login>,
}

impl Examiner for ClusterExaminer {
    async fn look(&mut self, earlier: Option<&Report>) -> Report {
        let backlogs = each_pod(&self.targets.hiding_replay, async |address| {
            Patroni::at(address).state().await.ok()?.backlog
        });
        let (backlogs, report) = (backlogs.await, self.look_inside(earlier).await);
        Report {
            backlogs,
            ..report.unwrap_or_default()
        }
    }
}

/// The answers that come in time.
async fn each_pod<A: Copy, T, F: Future<Output = Option<T>>>(
    pods: &[(String, A)],
    ask: impl Fn(A) -> F,
) -> Vec<(String, T)> {
    let calls: Vec<_> = pods.iter().map(|(_, address)| ask(*address)).collect();
    let answers = stream::iter(calls).buffered(PODS_AT_ONCE);
    let answers: Vec<_> = answers
        .take_until(tokio::time::sleep(TIME_LIMIT))
        .collect()
        .await;
    let named = pods.iter().zip(answers);
    named
        .filter_map(|((pod, _), answer)| Some((pod.clone(), answer?)))
        .collect()
}

impl ClusterExaminer {
    /// The resource is read anew each time, since thousands of briefs would take much memory.
    async fn look_inside(&mut self, earlier: Option<&Report>) -> Option<Report> {
        let stored = self.clusters.get(&self.cluster.object_ref());
        let cluster = stored.filter(|_| self.checks_database)?.to_cluster().ok()?;
        let policy = (self.environment).policy_of(&cluster.key.namespace, cluster.controller());
        let brief = Brief::of(
            &cluster,
            &policy.operator,
            &self.targets.parameters,
            earlier,
        );
        if self.login.is_none() && self.targets.primary.is_some() {
            self.login = timeout(TIME_LIMIT, self.read_login(&cluster, &policy.operator))
                .await
                .ok()
                .flatten();
        }
        drop((cluster, policy));
        let (pods, mut certificate) = (&self.targets.pods, None);
        let (catalog, spaces) = tokio::join!(
            self.ask_primary(&brief.question, &mut certificate),
            each_pod(pods, Space::ask)
        );
        self.login
            .take_if(|_| matches!(catalog, Err(Obstacle::LoginRefused)));
        let names = pods.iter().map(|(pod, _)| pod);
        let silent = names.filter(|pod| spaces.iter().all(|(other, _)| other != *pod));
        let answers = Answers {
            silent: silent.cloned().collect(),
            catalog,
            certificate,
            spaces,
        };
        Some(brief.report(&answers, earlier, Timestamp::now()))
    }

    async fn ask_primary(
        &self,
        question: &Question,
        certificate: &mut Option<Certificate>,
    ) -> Result<Catalog, Obstacle> {
        let address = self.targets.primary.ok_or(Obstacle::ForeignPod)?;
        let login = self.login.as_ref().ok_or(Obstacle::NoLogin)?;
        let asking = timeout(TIME_LIMIT, question.ask(address, login, certificate));
        let mut catalog = asking.await.map_err(|_| Obstacle::TimedOut)??;
        let entering = question.enter_databases(address, login, &mut catalog);
        let _ = timeout(TIME_LIMIT, entering).await;
        Ok(catalog)
    }

    async fn secret(&self, name: &str) -> Option<Secret> {
        let api = Api::namespaced(self.client.clone(), &self.cluster.namespace);
        let name = Some(name).filter(|name| is_dns_subdomain(name))?;
        queued(get(&api, name)).await.ok()?
    }

    /// In managed mode the replication user has a certificate, and no password.
    async fn read_login(&self, cluster: &Cluster, settings: &OperatorSettings) -> Option<Login> {
        let user = settings.replication_username.clone();
        let (password, tls) = if cluster.is_managed() {
            let source = PairSource::of_replication(cluster);
            let secret = self.secret(&source.secret).await?;
            let pair = pair_in(Some(&secret), &source.certificate, &source.key)?;
            (None, Arc::new(unverified(Some(&pair)).ok()?))
        } else {
            let secret = self
                .secret(&settings.secret_name(&user, &cluster.key.name))
                .await?;
            (
                Some(text_in(&secret, PASSWORD_KEY)?.to_owned()),
                ANONYMOUS.clone()?,
            )
        };
        Some(Login {
            user,
            password,
            tls,
        })
    }
}
