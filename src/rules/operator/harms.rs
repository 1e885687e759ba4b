//! Whether a change of the operator costs one cluster its primary or its data.
//!
//! It goes by the Pods that run, and not by the settings from before. So a change towards what the
//! Pods use is never a harm, wherever the settings have been in between.

use strum::IntoEnumIterator;

use crate::model::images::Reference;
use crate::postgres::hba::{Line, Match};
use crate::render::zalando::Wiring;
use crate::rules::engine::subject::Subject;
use crate::rules::engine::toll::{Course, Harm};

/// What is known of a cluster beside its manifests.
#[derive(Clone, Copy)]
pub struct Evidence<'e> {
    /// `None` where they are taken to be what the old manifest and settings give.
    pub pods: Option<&'e [Wiring]>,
    /// Whether a Secret of this name is seen to exist in its namespace.
    pub has_secret: &'e dyn Fn(&str) -> bool,
    /// The operator is being installed, so there are no settings from before.
    pub is_first: bool,
}

/// The cluster under one set of settings.
struct Side<'s, 'a> {
    subject: &'s Subject<'a>,
    wanted: Wiring,
}

impl Side<'_, '_> {
    /// Whether a Pod that runs can work with those that are wanted.
    fn fits(&self, harm: Harm, pod: &Wiring) -> bool {
        let (wanted, settings) = (&self.wanted, self.subject.settings);
        match harm {
            Harm::Store => pod.store == wanted.store,
            Harm::EtcdAddress => pod.store != wanted.store || pod.etcd_host == wanted.etcd_host,
            Harm::Labels => pod.has_labels(&settings.labels_of(self.subject.name)),
            // Other labels altogether are the graver harm.
            Harm::Members => pod.selector == wanted.selector || !self.fits(Harm::Labels, pod),
            Harm::RoleLabel => {
                pod.role_label == wanted.role_label
                    || pod.labels.contains_key(&settings.pod_role_label)
            }
            Harm::Users => pod.users == wanted.users,
            // Another user has another Secret, which is one harm.
            Harm::Secrets => pod.secrets == wanted.secrets || pod.users != wanted.users,
            Harm::Claims | Harm::Image => false,
        }
    }

    /// `count` Pods run, and `pods` are their wirings.
    fn suffers(&self, harm: Harm, pods: &[Wiring], count: i64) -> bool {
        let subject = self.subject;
        let fits_none = || !pods.iter().any(|pod| self.fits(harm, pod));
        match harm {
            // An only Pod is gone before its successor starts.
            Harm::Store => count > 0 && count.max(subject.instances()) > 1 && fits_none(),
            Harm::RoleLabel => count > 0 && fits_none(),
            Harm::EtcdAddress | Harm::Members => count > 1 && fits_none(),
            Harm::Labels | Harm::Users | Harm::Secrets => fits_none(),
            Harm::Claims => {
                subject.instances() == 0 && subject.settings.deletes_claims_when_scaled()
            }
            Harm::Image => lacks_version(subject),
        }
    }
}

fn lacks_version(subject: &Subject<'_>) -> bool {
    let stored = subject.old().unwrap_or(subject);
    let running = stored.object.at(&["status", "postgresVersion"]).integer();
    let running = running.and_then(|it| it.try_into().ok()).or(stored.major());
    let image = subject.image().filter(|_| subject.stock_image().is_some());
    let held = image.and_then(|it| Reference::parse(it).majors());
    !subject.image_field().is_set()
        && held
            .zip(running)
            .is_some_and(|(held, it)| !held.contains(&it))
}

/// Spilo's own `pg_hba` admits only the user with which the Pod was started.
fn admits_replica(subject: &Subject<'_>, user: &str) -> bool {
    subject.all_hba_lines().any(|(_, line)| {
        let Ok(Line::Entry(it)) = line else {
            return false;
        };
        it.kind != "local" && it.method != "reject" && it.matches(None, user) != Match::No
    })
}

/// `subject` is under the new settings, and replaces its old manifest under the old ones.
pub fn courses(subject: &Subject<'_>, evidence: Evidence<'_>) -> Vec<(Harm, Course)> {
    let [old, new] = [subject.old().unwrap_or(subject), subject].map(|subject| Side {
        subject,
        wanted: Wiring::of_render(subject.render()),
    });
    let seen = evidence.pods.filter(|it| !it.is_empty());
    let (pods, count) = match seen {
        Some(pods) => (
            pods.iter().map(|it| it.or(&old.wanted)).collect(),
            pods.len() as i64,
        ),
        None => (vec![old.wanted.clone()], old.subject.instances()),
    };
    let has_pods = count > 0 && (seen.is_some() || evidence.pods.is_none());
    let is_prepared = || {
        let new_ones = new
            .wanted
            .secrets
            .iter()
            .filter(|it| !pods[0].secrets.contains(it));
        let user = &subject.settings.replication_username;
        let can_stream = count < 2
            || pods[0].users[1].as_ref() == Some(user)
            || admits_replica(old.subject, user);
        can_stream && new_ones.flatten().all(|name| (evidence.has_secret)(name))
    };
    let course = |harm| {
        let [did, does] = [&old, &new].map(|side| side.suffers(harm, &pods, count));

        Some(match harm {
            _ if !does => {
                let is_back = |pod| new.fits(harm, pod) && !old.fits(harm, pod);
                (seen.is_some() && pods.iter().any(is_back)).then_some(Course::Averts)?
            }
            Harm::Users | Harm::Secrets if is_prepared() => return None,
            Harm::Claims | Harm::Image if did => Course::Leaves,
            _ if did && new.fits(harm, &old.wanted) && !evidence.is_first => Course::Leaves,
            Harm::Claims => Course::Brings,
            Harm::Image if subject.settings.enable_lazy_spilo_upgrade => Course::MayBring,
            _ if has_pods => Course::Brings,
            _ => Course::MayBring,
        })
    };
    Harm::iter()
        .filter_map(|harm| Some((harm, course(harm)?)))
        .collect()
}
