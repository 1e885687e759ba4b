//! The names of Crunchy's `PostgresCluster` resource, and the annotations that its operator acts
//! on.

pub const GROUP: &str = "postgres-operator.crunchydata.com";
pub const PLURAL: &str = "postgresclusters";
pub const CRD_NAME: &str = "postgresclusters.postgres-operator.crunchydata.com";
pub const RESTORE_ANNOTATION: &str = "postgres-operator.crunchydata.com/pgbackrest-restore";
pub const BACKUP_ANNOTATION: &str = "postgres-operator.crunchydata.com/pgbackrest-backup";
pub const TRIGGER_ANNOTATION: &str = "postgres-operator.crunchydata.com/trigger-switchover";

// The labels by which the operator marks its Pods and claims.
pub const CLUSTER_LABEL: &str = "postgres-operator.crunchydata.com/cluster";
pub const INSTANCE_SET_LABEL: &str = "postgres-operator.crunchydata.com/instance-set";
pub const INSTANCE_LABEL: &str = "postgres-operator.crunchydata.com/instance";
pub const ROLE_LABEL: &str = "postgres-operator.crunchydata.com/role";
pub const DATA_LABEL: &str = "postgres-operator.crunchydata.com/data";
pub const REPO_LABEL: &str = "postgres-operator.crunchydata.com/pgbackrest-repo";
