//! The variables that the operator takes from other objects, and gives to every cluster.

use crate::model::settings::Pairs;

/// Each is `None` where its object has not been seen.
#[derive(Clone)]
pub struct SharedEnvironment {
    /// The keys of the `pod_environment_secret`, sorted.
    pub secret: Option<Vec<String>>,
    /// The data of the `pod_environment_configmap`.
    pub config_map: Option<Pairs>,
    /// The keys of the `logical_backup_cronjob_environment_secret`.
    pub backup_secret: Option<Vec<String>>,
}

pub static UNSEEN: SharedEnvironment = SharedEnvironment {
    secret: None,
    config_map: None,
    backup_secret: None,
};
