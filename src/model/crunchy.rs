//! The names of Crunchy's `PostgresCluster` resource, and the annotations that its operator acts
//! on.

pub const GROUP: &str = "postgres-operator.crunchydata.com";
pub const PLURAL: &str = "postgresclusters";
pub const RESTORE_ANNOTATION: &str = "postgres-operator.crunchydata.com/pgbackrest-restore";
pub const BACKUP_ANNOTATION: &str = "postgres-operator.crunchydata.com/pgbackrest-backup";
pub const TRIGGER_ANNOTATION: &str = "postgres-operator.crunchydata.com/trigger-switchover";
