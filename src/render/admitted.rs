//! The amounts that containers have once the API server has filled in a namespace's defaults.

use super::field::Field;
use super::manifest::Manifest;
use super::pods::PodSet;
use super::value::Origin;
use crate::document::Node;
use crate::model::neighbour::{Amounts, Limits, Neighbour};
use crate::syntax::quantity::Quantity;

pub fn entries(ranges: &[Neighbour]) -> impl Iterator<Item = (&Neighbour, &Limits)> {
    ranges
        .iter()
        .flat_map(|range| range.limits().iter().map(move |limits| (range, limits)))
}

/// A container with the amounts that the API server fills in.
pub struct Container<'r, 'a> {
    pub name: &'r str,
    /// Where its `resources` stand, or would stand.
    pub resources: Option<Node<'a>>,
    pub requests: Amounts,
    pub limits: Amounts,
    is_init: bool,
}

pub struct Pods<'r, 'a> {
    pub set: &'r PodSet<'a>,
    pub containers: Vec<Container<'r, 'a>>,
}

impl<'a> Manifest<'a> {
    /// Those that run all the time.
    pub fn admitted<'s>(&'s self, ranges: &[Neighbour]) -> Vec<Pods<'s, 'a>> {
        let fill = |amounts: &mut Amounts, defaults: &Amounts| {
            for (key, amount) in defaults {
                amounts.entry(key.clone()).or_insert(*amount);
            }
        };
        let admit = |container: Field<'s, 'a>, is_init: bool| {
            let resources = container.get("resources");
            let [mut requests, mut limits] = ["requests", "limits"].map(|list| {
                let amounts = resources.get(list).fields().take(16);
                let amounts =
                    amounts.filter_map(|(key, it)| Some((key.to_owned(), it.quantity()?)));
                amounts
                    .filter(|(_, amount)| *amount > Quantity::ZERO)
                    .collect()
            });
            fill(&mut requests, &limits);
            for (_, range) in entries(ranges).filter(|(_, range)| range.target == "Container") {
                fill(&mut limits, &range.default_limit);
                fill(&mut requests, &range.default_request);
            }
            Container {
                name: container.get("name").text().unwrap_or_default(),
                resources: resources.origin.node(),
                requests,
                limits,
                // One that is restarted runs beside the others.
                is_init: is_init && !container.get("restartPolicy").is_set(),
            }
        };
        let is_known = |it: &Field<'_, '_>| !matches!(it.get("name").origin, Origin::Unknown(_));
        let pods = |set: &'s PodSet<'a>| {
            let main = set
                .main_containers()
                .filter(is_known)
                .map(|it| admit(it, false));
            let containers = main
                .chain(set.init_containers().map(|it| admit(it, true)))
                .collect();
            Pods { set, containers }
        };
        self.pod_sets()
            .filter(|set| set.count > 0)
            .map(pods)
            .collect()
    }
}

impl<'a> Container<'_, 'a> {
    /// The place of one of its amounts. A sidecar of the operator's settings has none.
    pub fn place(&self, manifest: &Manifest<'a>, path: &[&'a str]) -> Node<'a> {
        self.resources.map_or(manifest.spec, |it| it.at(path))
    }
}

/// What one Pod takes: the sum of its containers, or what an init container takes if that is more.
pub fn total<'r, 'a>(
    pods: &Pods<'r, 'a>,
    amounts: impl for<'c> Fn(&'c Container<'r, 'a>) -> &'c Amounts,
) -> Amounts {
    let mut total = Amounts::new();
    for is_init in [false, true] {
        let containers = pods.containers.iter().filter(|it| it.is_init == is_init);
        for (key, amount) in containers.flat_map(&amounts) {
            let sum = total.entry(key.clone()).or_insert(Quantity::ZERO);
            *sum = if is_init {
                *amount.max(sum)
            } else {
                sum.plus(*amount)
            };
        }
    }
    total
}
