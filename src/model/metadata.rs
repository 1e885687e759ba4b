//! The annotations, labels and finalizer by which users and pgwarden mark objects.

use kube::api::ObjectMeta;

/// The field manager of pgwarden's writes. The mutating hooks recognise those writes by it.
pub const MANAGER: &str = "pgwarden";
/// The field manager by which an erased `spec.service` is put back.
pub const RESTORING_MANAGER: &str = "pgwarden-restore";
/// Holds a managed cluster until its Pods and Patroni's ConfigMaps are gone.
pub const FINALIZER: &str = "pgwarden.dev/patroni-state";
pub const MANAGED_BY_LABEL: &str = "app.kubernetes.io/managed-by";
/// The API server gives every Namespace this label, with its name.
pub const NAME_LABEL: &str = "kubernetes.io/metadata.name";

/// Each new value of this annotation asks for one switchover.
pub const TRIGGER_ANNOTATION: &str = "pgwarden.dev/trigger-switchover";
/// `pgwarden sync` sets this. Any change of an annotation makes the operator update the cluster.
pub const SYNC_ANNOTATION: &str = "pgwarden.dev/sync";
/// The value `true` protects a cluster from deletion. As a label on a Namespace, it protects all
/// clusters there.
pub const PROTECT_ANNOTATION: &str = "pgwarden.dev/protect";
/// Lists the rules that only warn for this resource.
pub const ALLOW_ANNOTATION: &str = "pgwarden.dev/allow";
/// Names the controller that runs a cluster. The value `MANAGER` selects managed mode.
pub const CONTROLLER_ANNOTATION: &str = "acid.zalan.do/controller";
/// The operator sets this when a major version upgrade fails, and tries no other while it stands.
pub const FAILED_UPGRADE_ANNOTATION: &str = "last-major-upgrade-failure";
/// Helm sets this on what it applies.
pub const HELM_RELEASE_ANNOTATION: &str = "meta.helm.sh/release-name";
/// On a Pod: the operator has yet to replace it.
pub const ROLL_ANNOTATION: &str = "zalando-postgres-operator-rolling-update-required";
/// On a Pod: the operator is bootstrapping or upgrading its cluster.
pub const CRITICAL_OPERATION_LABEL: &str = "critical-operation";
/// The operator's Pods that are no instances have one of these as their label `application`.
pub const POOLER_APPLICATION: &str = "db-connection-pooler";
pub const BACKUP_APPLICATION: &str = "spilo-logical-backup";
/// On a child: its owner as `KIND/NAME`. This routes watch events, and lets a child be adopted
/// again after its owner reference was removed.
pub const OWNER_ANNOTATION: &str = "pgwarden.dev/owner";
/// On a child that depends on a field which a CRD can prune: the last generation of its owner that
/// had the field.
pub const GENERATION_ANNOTATION: &str = "pgwarden.dev/generation";
/// Kubernetes' older way to say whom a load balancer admits. The field takes precedence over it.
pub const SOURCE_RANGES_ANNOTATION: &str = "service.beta.kubernetes.io/load-balancer-source-ranges";
/// On the Lease: the watches of its holder that keep failing, and why.
pub const BROKEN_WATCHES_ANNOTATION: &str = "pgwarden.dev/broken-watches";

pub fn annotation<'a>(metadata: &'a ObjectMeta, key: &str) -> Option<&'a str> {
    metadata.annotations.as_ref()?.get(key).map(String::as_str)
}
