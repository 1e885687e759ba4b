//! The forms for which the operator never finds its Pod template equal to the stored one.

use super::compare::{are_same_variable, name_of, number_of, port_details};
use super::releases::Trait;
use super::render::Render;
use crate::render::field::{Field, repeats};
use crate::render::pods::PodSet;
use crate::render::stored::{self, Alteration};
use crate::render::value::Origin;

/// Beside the init containers, the fields that the operator passes on without completing them.
const FREE_FORMS: [&str; 6] = [
    "nodeAffinity",
    "topologySpreadConstraints",
    "livenessProbe",
    "envFrom",
    "env",
    "sidecars",
];

/// Why the operator never finds a part of the template equal to the stored one.
#[derive(Clone, Debug, PartialEq)]
pub enum Restlessness {
    Altered(Alteration),
    /// It holds each variable against every one of that name.
    VariableRepeated,
    /// It holds each port against the first of that number.
    PortRepeated,
}

/// The parts of the template for which the operator replaces the Pods at every update and sync.
pub fn restless_parts<'a>(render: &Render<'a>) -> Vec<(Origin<'a>, Restlessness)> {
    let (cluster, mut found) = (&render.cluster, Vec::new());
    let of_settings = &cluster.settings.installation;
    // Every update asks, and most manifests leave the rest of the Pod to the operator.
    let shapes_the_rest = FREE_FORMS.iter().any(|key| cluster.spec.get(key).is_set())
        || !of_settings.sidecars.is_empty()
        || !of_settings.liveness_probe.is_null();
    let (pods, init) = (
        shapes_the_rest.then(|| render.instances()),
        cluster.init_containers(),
    );
    let mut look_at = |holder: Field<'_, 'a>, key| {
        if !holder.lacks(key) {
            stored::alterations(key, holder.get(key), &mut |place, alteration| {
                found.push((place.origin, Restlessness::Altered(alteration)));
            });
        }
    };
    if let Some(pods) = pods {
        look_at(pods.spec(), "affinity");
        look_at(pods.spec(), "topologySpreadConstraints");
    }
    let containers = || {
        let main = pods.into_iter().flat_map(PodSet::main_containers);
        main.chain(init.read().items())
    };
    for container in containers() {
        ["readinessProbe", "envFrom", "securityContext"]
            .into_iter()
            .for_each(|key| look_at(container, key));
        if render.cluster.has(Trait::ComparesLivenessProbes) {
            look_at(container, "livenessProbe");
        }
        let variables = container
            .get("env")
            .items()
            .filter(|it| !it.get("value").is_given());
        variables.for_each(|variable| look_at(variable, "valueFrom"));
    }
    for container in containers().filter(|it| !(it.lacks("env") && it.lacks("ports"))) {
        let variables = repeats(container.get("env").items(), |it| Some(name_of(it)))
            .filter(|pair| !are_same_variable(*pair));
        found.extend(
            variables.map(|pair| (Field::culprit(pair).origin, Restlessness::VariableRepeated)),
        );
        let ports = repeats(container.get("ports").items(), number_of)
            .filter(|it| port_details(it.0) != port_details(it.1));
        found.extend(ports.map(|pair| (Field::culprit(pair).origin, Restlessness::PortRepeated)));
    }
    found
}
