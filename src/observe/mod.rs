//! Reads the state of the Kubernetes cluster: watches, the small digests that are kept of the
//! objects that they bring, and lookups.

mod children;
mod clusters;
mod companions;
mod environment;
mod failures;
mod fleet;
mod homes;
mod index;
mod inspector;
mod lookups;
mod member_poller;
mod mirrors;
mod operator_hook;
mod operators;
mod packed;
mod patroni_store;
mod pods;
mod report;
mod retry;
mod shares;
mod snapshot;
mod stateful_sets;
mod stored;
mod trouble;
mod warnings;
mod watches;
mod workload;

pub use children::ChildVersions;
pub use clusters::Observations;
pub use companions::{Backup, Claim, Job, Outcome};
pub use environment::{Environment, Purpose};
pub use failures::{Failure, time_and_text};
pub use fleet::Fleet;
pub use homes::{find_operators, find_own_objects};
pub use inspector::{Examiner, Inspector};
pub use lookups::look_up;
pub use member_poller::{MemberPoller, MemberQuery};
pub use operators::{
    Found, NoConfiguration, launches, namespaces_with_operator, read_configuration, sight,
};
pub use packed::PackedJson;
pub use pods::Instance;
pub use report::{ArchiveWatch, Inspection, Report, Sight};
pub use retry::broken_watches;
pub use snapshot::Snapshot;
#[cfg(test)]
pub use stateful_sets::StatefulSetState;
pub use stored::Stored;
pub use trouble::{Fault, Trouble};
pub use warnings::{About, Warning};
pub use watches::{Watches, watch_one, watch_resources};
pub use workload::Workload;
