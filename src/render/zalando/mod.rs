//! What Zalando's operator makes of a `postgresql`.
//!
//! | to learn what becomes of | read |
//! |---|---|
//! | `numberOfInstances`, and what makes a standby | `instances` |
//! | `postgresql.version`, and an upgrade | `version` |
//! | `teamId`, labels, annotations and owners | `metadata` |
//! | `volume`, and the StatefulSet as a whole | `stateful_set` |
//! | `dockerImage`, `livenessProbe`, `spiloRunAs…`, `sidecars`, `initContainers` | `pod` |
//! | `resources`, wherever it stands | `amounts` |
//! | `env`, and `clone` and `standby` | `env`, and `sources` |
//! | `patroni`, `postgresql.parameters` | `patroni`, and then `../parameters` |
//! | `additionalVolumes`, `tls`, `enableShmVolume` | `volumes` |
//! | `nodeAffinity`, `tolerations` | `scheduling` |
//! | load balancers, node ports, `allowedSourceRanges`, the Services' annotations | `services` |
//! | `connectionPooler` | `pooler` |
//! | `enableLogicalBackup` | `backup` |
//! | the disruption budgets | `budgets` |
//! | `users`, `preparedDatabases` | `roles` |
//! | the libraries and schemas that no field asks for | `spilo` |
//! | a change: which differences replace Pods | `compare`, `restless` |
//! | what new Pods must share with those that run | `wiring` |
//! | each of these in another release | `releases` |
//!
//! `cluster` has the inputs, and `render` works each section out when it is first asked for.

mod amounts;
mod backup;
mod budgets;
mod cluster;
pub mod compare;
mod dropped;
mod env;
pub mod instances;
mod metadata;
mod patroni;
mod pod;
mod pooler;
mod releases;
mod render;
pub mod restless;
pub mod roles;
mod scheduling;
mod services;
mod sources;
pub mod spilo;
mod stateful_set;
mod version;
mod volumes;
mod wiring;

pub use amounts::Adjustment;
pub use cluster::{Cluster, Role};
pub use dropped::Why;
pub use patroni::is_local_parameter;
pub use releases::{RENAMED_FIELDS, Trait};
pub use render::Render;
pub use services::Exposure;
pub use stateful_set::gibibytes;
pub use version::UpgradeObstacle;
pub use wiring::{Store, Wiring};
