//! Which changes to the Pod template make Zalando's operator replace the Pods. It compares only
//! some of the template, as `compareStatefulSetWith` in its release 2.0.1 does.

use super::diff::{Difference, ORDER, Pair};
use super::effect::{Effect, Outcome};
use super::shared::Update;
use crate::rules::Subject;
use crate::rules::pods::{self, Container};

pub fn rolls() -> Outcome {
    Effect::Roll.because("it is part of the Pod template")
}

fn not_compared() -> Outcome {
    Effect::None
        .because("the operator does not notice this, and the Pods get it only with another roll")
}

pub fn rolls_if(differs: bool) -> Outcome {
    match differs {
        true => rolls(),
        false => Effect::None.because("the Pods come out the same"),
    }
}

fn of_image(update: Update<'_, '_>) -> Outcome {
    match update.new.settings.enable_lazy_spilo_upgrade {
        true => Effect::Online
            .because("with enable_lazy_spilo_upgrade, a Pod gets it when it is next replaced"),
        false => rolls(),
    }
}

pub fn amounts_differ(old: &Container<'_>, new: &Container<'_>, leaf: Pair<'_>) -> bool {
    let is_same_amount = leaf
        .old
        .quantity()
        .is_some_and(|amount| Some(amount) == leaf.new.quantity());
    (&old.requests, &old.limits) != (&new.requests, &new.limits) && !is_same_amount
}

fn of_amounts(
    old: Container<'_>,
    new: Container<'_>,
    leaf: Pair<'_>,
    update: Update<'_, '_>,
) -> Outcome {
    let is_respelt = leaf.old.quantity() == leaf.new.quantity();
    match amounts_differ(&old, &new, leaf) {
        false if !is_respelt && !update.new.settings.are_read => Effect::Unknown.because(
            "it rolls, unless the operator has the defaults and bounds of its Helm chart; give \
             pgwarden its settings",
        ),
        differs => rolls_if(differs),
    }
}

/// `None` for a field that is not about the Pods.
pub fn of_pod_field<'a>(difference: &Difference<'a>, update: Update<'_, 'a>) -> Option<Outcome> {
    let (Update { old, new }, leaf) = (update, difference.leaf());
    let settings = new.settings;
    let with_default = |key, default: Option<i64>| {
        rolls_if(update.differs_in(|it| it.spec.get(key).integer().or(default)))
    };
    Some(match difference.keys[1..] {
        ["teamId"] => Effect::Roll.because("it is a label of the Pods"),
        ["resources", ..] => of_amounts(pods::postgres(old), pods::postgres(new), leaf, update),
        ["dockerImage"] if update.differs_in(Subject::image) => of_image(update),
        ["dockerImage"] | ["env", ORDER] | [_, _, "env", ORDER] => rolls_if(false),
        [
            "env" | "envFrom" | "nodeAffinity" | "topologySpreadConstraints" | "livenessProbe",
            ..,
        ] => rolls(),
        ["sidecars", _, "resources", ..] => {
            let sidecar = difference.pairs[2];
            of_amounts(
                pods::sidecar(old, sidecar.old),
                pods::sidecar(new, sidecar.new),
                leaf,
                update,
            )
        }
        [
            "sidecars" | "initContainers" | "init_containers",
            _,
            "image",
        ] => of_image(update),
        ["sidecars", _, "name" | "env" | "ports", ..] => rolls(),
        ["sidecars", _, "command"] => not_compared(),
        ["sidecars", _, _, ..] => {
            Effect::None.because("the operator drops this field of a sidecar")
        }
        ["initContainers" | "init_containers", _, "resources", ..] => {
            rolls_if(leaf.old.quantity().is_none() || leaf.old.quantity() != leaf.new.quantity())
        }
        ["initContainers" | "init_containers", _, field, ..] => match field {
            "name" | "env" | "envFrom" | "ports" | "securityContext" | "volumeMounts"
            | "readinessProbe" | "livenessProbe" => rolls(),
            _ => not_compared(),
        },
        ["additionalVolumes", _, "volumeSource", ..] | ["schedulerName"] => not_compared(),
        [
            "sidecars" | "initContainers" | "init_containers" | "additionalVolumes",
            ..,
        ] => rolls(),
        ["tls", "caSecretName"] => rolls_if(
            [old, new]
                .iter()
                .any(|it| it.spec.at(&["tls", "caFile"]).is_set()),
        ),
        ["tls", ..] | ["volume", "subPath" | "isSubPathExpr"] => rolls(),
        // Only their number is compared.
        ["tolerations"] | ["tolerations", _]
            if leaf.old.is_set() != leaf.new.is_set()
                || leaf.old.items().count() != leaf.new.items().count() =>
        {
            rolls()
        }
        ["tolerations", ..] => not_compared(),
        ["podPriorityClassName" | "pod_priority_class_name"] => {
            rolls_if(update.differs_in(pods::priority_class))
        }
        ["spiloRunAsUser"] => with_default("spiloRunAsUser", settings.spilo_runasuser),
        ["spiloRunAsGroup"] => with_default("spiloRunAsGroup", settings.spilo_runasgroup),
        ["spiloFSGroup"] => with_default("spiloFSGroup", settings.spilo_fsgroup),
        ["enableShmVolume"] => {
            rolls_if(!settings.enable_shm_volume && leaf.old.is_true() != leaf.new.is_true())
        }
        _ => return None,
    })
}
