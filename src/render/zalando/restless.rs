//! The forms for which the operator never finds its Pod template equal to the stored one.

use super::compare::{are_same_variable, name_of, number_of, port_details};
use super::releases::Trait;
use super::render::Render;
use crate::render::field::{Field, repeats};
use crate::render::stored::{self, Alteration};
use crate::render::value::Origin;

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
    let (pod, mut found) = (render.pod().get("spec"), Vec::new());
    let mut look_at = |holder: Field<'_, 'a>, key| {
        stored::alterations(key, holder.get(key), &mut |place, alteration| {
            found.push((place.origin, Restlessness::Altered(alteration)));
        });
    };
    look_at(pod, "affinity");
    look_at(pod, "topologySpreadConstraints");
    let containers = || render.instances().containers();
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
    for container in containers() {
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
