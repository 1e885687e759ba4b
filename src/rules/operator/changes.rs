//! Rules against a change of the operator that costs running clusters their primary or their data.
//! `harms` finds those clusters.

use super::written::place_of;
use crate::model::metadata::HELM_RELEASE_ANNOTATION;
use crate::rules::engine::prelude::*;
use crate::rules::engine::toll::{Course, Harm};
use crate::text::{counted, listed};

/// Reports `harm` on that one of its `keys` which has changed. `cause` gets the clusters.
fn tell<'r, 'a>(
    (subject, report): (&Subject<'a>, &'r mut Reporter<'a>),
    (harm, keys): (Harm, &[&'static str]),
    cause: impl Fn(&str) -> String,
) -> Option<&'r mut Draft<'a>> {
    let (toll, old) = (subject.toll?, subject.old()?);
    let (course, names) = toll.gravest(harm)?;
    let changed = keys
        .iter()
        .find(|it| !place_of(subject, it).same_as(place_of(old, it)));
    let excuse = match course {
        Course::Brings if toll.goes_back(harm) => {
            " (not refused, as other clusters' Pods run with this)"
        }
        Course::MayBring => " (not refused, as pgwarden cannot tell that it replaces running Pods)",
        Course::Leaves => " (not refused, as it was so before)",
        _ => "",
    };
    let clusters = format!("{} ({})", counted(names.len(), "cluster"), listed(names)?);
    let draft = report.at(
        place_of(subject, changed.or(keys.first())?),
        cause(&clusters) + excuse,
    );
    Some(draft.only_warn_if(!excuse.is_empty()))
}

const STOPPED: &str = "{kind: postgresql, metadata: {name: old-db}, spec: {numberOfInstances: 0}}";

rules!(
    /// Patroni keeps the leader lock in Endpoints, in ConfigMaps or in etcd. The operator replaces
    /// one Pod at a time, so old and new Pods look for the lock in different places, and the
    /// cluster has no primary, or two. Release 2.0 changes the default from Endpoints to
    /// ConfigMaps.
    #[deny(Configuration)]
    #[on(Update)]
    #[remedy(
        "keep the store as it is, with kubernetes_use_configmaps spelt out; to move it, first set \
         max_instances to 1 and wait until each cluster has one Pod, then switch and wait until \
         those Pods are replaced, and only then raise max_instances again"
    )]
    #[legitimate_if("each of these clusters has at most one Pod")]
    #[examples(
        example(
            "data.kubernetes_use_configmaps",
            "kubernetes_use_configmaps: 'true'",
            "kubernetes_use_configmaps: 'false', max_instances: '1'",
        )
        .config_map()
        .after("kubernetes_use_configmaps: 'false'"),
        example("data.etcd_host", "etcd_host: 'a:2379', max_instances: '1'", "")
            .config_map()
            .after(""),
        example("data.etcd_host", "etcd_host: 'a:2379'", "etcd_host: 'a:2379', max_instances: '1'")
            .config_map()
            .after("max_instances: '1'"),
    )]
    fn operator_moves_store<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let keys = ["kubernetes_use_configmaps", "etcd_host"];
        // Helm goes on with its other objects when one is refused.
        let is_helms = subject.annotation(HELM_RELEASE_ANNOTATION).is_set();
        let of_helm = match is_helms {
            true => {
                "; if Helm is applying this, undo it at once, as the chart has taken the \
                     Pods' right to their store away"
            }
            false => "",
        };
        tell((subject, report), (Harm::Store, &keys), |clusters| {
            format!(
                "new Pods would look for Patroni's leader lock in another store than those that \
                 run, which leaves {clusters} with no primary, or with two{of_helm}"
            )
        });
        let of_etcd = tell(
            (subject, report),
            (Harm::EtcdAddress, &["etcd_host"]),
            |clusters| {
                format!("unless this is the same etcd, it leaves {clusters} with two primaries")
            },
        );
        if let Some(draft) = of_etcd {
            draft.only_warn_if(true);
        }
    }

    /// The operator, the Services and Patroni find a cluster's Pods by their labels, and a running
    /// Pod keeps those that it has. With others, the Services select no Pod, and the primary is cut
    /// off, or is deleted with no switchover.
    #[deny(Configuration)]
    #[on(Update)]
    #[remedy(
        "keep the labels; to change them, first stop the clusters with max_instances 0, delete \
         their \
         StatefulSets, their poolers' Deployments and Patroni's ConfigMaps, give their claims the \
         new labels, then change the labels with max_instances 1, and raise that once each \
         has a primary"
    )]
    #[legitimate_if("the clusters are stopped, or their objects have the new labels")]
    #[examples(
        example("data.cluster_labels", "cluster_labels: 'application:spilo,tier:db'", "")
            .config_map()
            .after(""),
        example("data.cluster_name_label", "cluster_name_label: db", "max_instances: \
                 '0'").config_map().after(""),
        example("data.pod_role_label", "pod_role_label: role", "").config_map().after(""),
    )]
    fn operator_loses_pods<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let keys = ["cluster_labels", "cluster_name_label"];
        tell((subject, report), (Harm::Labels, &keys), |clusters| {
            format!(
                "by these labels the operator and the Services would no longer find the Pods of \
                 {clusters}"
            )
        });
        let stalls = tell((subject, report), (Harm::Members, &keys), |clusters| {
            format!(
                "in {clusters} old and new Pods would look for each other by different labels, \
                 which can stall the roll before the switchover"
            )
        });
        if let Some(draft) = stalls {
            draft
                .remedy(
                    "give a new label to Patroni's ConfigMaps and the claims too, before and after \
                     the roll; after removing one, delete the primary's Pod if the roll stalls",
                )
                .only_warn_if(true);
        }
        tell(
            (subject, report),
            (Harm::RoleLabel, &["pod_role_label"]),
            |clusters| {
                format!(
                    "no Pod of {clusters} has this label, so the Services would select none, and \
                     the \
                 primary would be deleted with no switchover"
                )
            },
        );
    }

    /// The operator makes a Secret of a new name with a new random password, and replaces the Pods.
    /// Neither they nor the operator can then log in. With another superuser the roll stalls, and
    /// otherwise the switchover to a replica that cannot stream loses writes.
    /// The change is let through where pgwarden sees that the new Secrets exist. It does not
    /// compare their passwords, or look for the roles.
    #[deny(Configuration)]
    #[on(Update)]
    #[remedy("first copy each of the clusters' Secrets to its new name")]
    #[legitimate_if("that is done")]
    #[examples(
        example(
            "data.secret_name_template",
            "secret_name_template: '{cluster}.{username}'",
            "secret_name_template: '{cluster}-{username}'",
        )
        .config_map()
        .after("")
        .among(
            "{kind: Secret, metadata: {name: shop-db-postgres}}, \
             {kind: Secret, metadata: {name: shop-db-standby}}"
        ),
        example("data.super_username", "super_username: boss", "").config_map().after(""),
    )]
    fn operator_changes_logins<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        tell(
            (subject, report),
            (Harm::Secrets, &["secret_name_template"]),
            |clusters| {
                format!(
                    "under these names the operator would make Secrets with new passwords, which \
                     the \
                 databases of {clusters} do not know, so it and the new Pods would be locked out"
                )
            },
        );
        let keys = ["super_username", "replication_username"];
        let draft = tell((subject, report), (Harm::Users, &keys), |clusters| {
            format!("the new Pods of {clusters} would log in as a role that nobody creates")
        });
        if let Some(draft) = draft {
            draft.remedy(
                "first create that role in each cluster, with LOGIN and with SUPERUSER or \
                 REPLICATION, and put its password into the Secret that the operator will look \
                 for; for replication, also admit both names in spec.patroni.pg_hba, and let that \
                 roll",
            );
        }
    }

    /// With when_scaled: delete, Kubernetes deletes the claim of each Pod that is scaled away. A
    /// cluster that is stopped under this policy loses all its data. One that is stopped already
    /// keeps its claims only until it is started and stopped again.
    #[deny(Configuration)]
    #[on(Update)]
    #[remedy(
        "keep when_scaled: retain while any cluster is stopped, and set it back before you stop one"
    )]
    #[legitimate_if("their data may go")]
    #[examples(
        example(
            "data.persistent_volume_claim_retention_policy",
            "persistent_volume_claim_retention_policy: 'when_scaled:delete'",
            "persistent_volume_claim_retention_policy: 'when_scaled:retain'",
        )
        .config_map()
        .after("")
        .among(STOPPED),
        example(
            "data.max_instances",
            "persistent_volume_claim_retention_policy: 'when_scaled:delete', max_instances: '0'",
            "persistent_volume_claim_retention_policy: 'when_scaled:delete', max_instances: '1'",
        )
        .config_map()
        .after("persistent_volume_claim_retention_policy: 'when_scaled:delete'"),
    )]
    fn operator_deletes_claims<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let keys = [
            "persistent_volume_claim_retention_policy",
            "max_instances",
            "min_instances",
        ];
        tell((subject, report), (Harm::Claims, &keys), |clusters| {
            format!(
                "{clusters} would be stopped under the retention policy when_scaled: delete, by \
                 which a stop deletes every claim, with all data"
            )
        });
    }

    /// An image named spilo-N holds N and the four or five versions before it. The operator does
    /// not check that, and replaces the Pods. Release 2.0 has a default image without PostgreSQL
    /// 13.
    #[deny(Configuration)]
    #[on(Update)]
    #[remedy("keep the image that they run, here or as their dockerImage, until they are upgraded")]
    #[legitimate_if("the image has their versions")]
    #[examples(
        example(
            "data.docker_image",
            "docker_image: 'ghcr.io/zalando/spilo-16:3.3-p3'",
            "docker_image: 'ghcr.io/zalando/spilo-17:4.0-p3'",
        )
        .config_map()
        .after(""),
    )]
    fn operator_image_lacks_version<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        tell(
            (subject, report),
            (Harm::Image, &["docker_image"]),
            |clusters| {
                format!(
                    "the operator's image of Spilo lacks the major version of {clusters}, so new \
                     Pods \
                 could not start on the data"
                )
            },
        );
    }
);
