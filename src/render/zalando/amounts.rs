//! The CPU and memory that a container gets: the manifest's, within the operator's defaults and
//! bounds.

use super::cluster::Cluster;
use crate::document::Node;
use crate::render::value::{Value, object, setting};
use crate::syntax::quantity::Quantity;

/// For CPU, and for memory.
pub struct Amounts<'a> {
    pub requests: [Value<'a>; 2],
    pub limits: [Value<'a>; 2],
}

#[derive(Clone, Copy, PartialEq)]
pub enum Adjustment {
    RaisesLimitToMinimum,
    RaisesLimitToRequest,
    LowersRequest,
}

/// An amount of the manifest that comes up against a bound.
pub struct Adjusted<'a> {
    pub node: Node<'a>,
    pub how: Adjustment,
    pub bound: Quantity,
}

/// Those of four settings.
macro_rules! amounts {
    ($settings:expr, [$($request:ident),+], [$($limit:ident),+]) => {
        Amounts {
            requests: [$(setting!($settings, $request)),+],
            limits: [$(setting!($settings, $limit)),+],
        }
    };
}

/// An absent amount counts as zero.
fn size(amount: &Value<'_>) -> Quantity {
    amount.read().quantity().unwrap_or(Quantity::ZERO)
}

impl<'a> Amounts<'a> {
    fn written(resources: Node<'a>) -> Self {
        let [requests, limits] = ["requests", "limits"]
            .map(|list| ["cpu", "memory"].map(|key| resources.get(list).get(key).into()));
        Self { requests, limits }
    }

    /// These three spellings stand for "not set", though `0m` does not.
    fn or(mut self, defaults: Self) -> Self {
        let is_given = |it: &Value<'_>| {
            it.read().is_given() && !matches!(it.read().text(), Some("0" | "null"))
        };
        let own = self.requests.iter_mut().chain(&mut self.limits);
        let defaults = defaults.requests.iter().chain(&defaults.limits);
        for (own, default) in own.zip(defaults).filter(|(own, _)| !is_given(own)) {
            *own = match is_given(default) {
                true => default.clone(),
                false => Value::ABSENT.by(own.read().origin),
            };
        }
        self
    }
}

impl<'a> Cluster<'a> {
    fn default_amounts(&self) -> Amounts<'a> {
        amounts!(
            self.settings,
            [default_cpu_request, default_memory_request],
            [default_cpu_limit, default_memory_limit]
        )
    }

    fn ignores_resource_bounds(&self) -> bool {
        let key = &self.settings.ignore_resources_limits_annotation_key;
        self.annotation(key).text() == Some("true")
    }

    pub fn postgres_resources(&self, adjusted: &mut Vec<Adjusted<'a>>) -> Value<'a> {
        let written = self.spec.get("resources");
        let bounds = amounts!(
            self.settings,
            [max_cpu_request, max_memory_request],
            [min_cpu_limit, min_memory_limit]
        );
        let bounds = (!self.ignores_resource_bounds()).then_some(bounds);
        let amounts = Amounts::written(written).or(self.default_amounts());
        self.resources(amounts, bounds, Some(written), adjusted)
    }

    /// `written` is absent for a sidecar of the operator's settings.
    pub(super) fn sidecar_resources(
        &self,
        written: Option<Node<'a>>,
        adjusted: &mut Vec<Adjusted<'a>>,
    ) -> Value<'a> {
        let own = written.map_or_else(|| self.default_amounts(), Amounts::written);
        self.resources(own.or(self.default_amounts()), None, written, adjusted)
    }

    pub(super) fn scalyr_resources(&self) -> Value<'a> {
        let own = amounts!(
            self.settings,
            [scalyr_cpu_request, scalyr_memory_request],
            [scalyr_cpu_limit, scalyr_memory_limit]
        );
        self.resources(own.or(self.default_amounts()), None, None, &mut Vec::new())
    }

    pub(super) fn backup_resources(&self) -> Value<'a> {
        let own = amounts!(
            self.settings,
            [logical_backup_cpu_request, logical_backup_memory_request],
            [logical_backup_cpu_limit, logical_backup_memory_limit]
        );
        self.resources(own.or(self.default_amounts()), None, None, &mut Vec::new())
    }

    pub(super) fn pooler_resources(&self, adjusted: &mut Vec<Adjusted<'a>>) -> Value<'a> {
        let written = self.spec.get("connectionPooler").get("resources");
        let defaults = amounts!(
            self.settings,
            [
                connection_pooler_default_cpu_request,
                connection_pooler_default_memory_request
            ],
            [
                connection_pooler_default_cpu_limit,
                connection_pooler_default_memory_limit
            ]
        );
        self.resources(
            Amounts::written(written).or(defaults),
            None,
            Some(written),
            adjusted,
        )
    }

    /// `bounds` has the most for requests, and the least for limits. The steps come in this order.
    fn resources(
        &self,
        Amounts {
            mut requests,
            mut limits,
        }: Amounts<'a>,
        bounds: Option<Amounts<'a>>,
        written: Option<Node<'a>>,
        adjusted: &mut Vec<Adjusted<'a>>,
    ) -> Value<'a> {
        let mut note = |amount: &Value<'a>, how, bound: &Value<'a>| {
            let (node, bound) = (amount.read().written(), size(bound));
            adjusted.extend(node.map(|node| Adjusted { node, how, bound }));
        };
        for (index, (request, limit)) in requests.iter_mut().zip(&mut limits).enumerate() {
            // The operator gives up at an amount that it cannot read.
            let read = |it: &Value<'_>| match it.read().is_set() {
                true => it.read().quantity(),
                false => Some(Quantity::ZERO),
            };
            let Some((mut asked, mut most)) = read(request).zip(read(limit)) else {
                continue;
            };
            if let Some(least) = bounds.as_ref().map(|it| &it.limits[index])
                && most < size(least)
            {
                note(limit, Adjustment::RaisesLimitToMinimum, least);
                (*limit, most) = (least.clone(), size(least));
            }
            if limit.read().is_set() && most < asked {
                note(request, Adjustment::RaisesLimitToRequest, limit);
                (*limit, most) = (request.clone(), asked);
            }
            let is_memory = index == 1;
            if is_memory && self.settings.set_memory_request_to_limit && asked < most {
                (*request, asked) = (limit.clone(), most);
            }
            if let Some(bound) = bounds.as_ref().map(|it| &it.requests[index])
                && (Quantity(1)..asked).contains(&size(bound))
            {
                note(request, Adjustment::LowersRequest, bound);
                *request = bound.clone();
            }
        }
        let place = |value: Value<'a>, node: Option<Node<'a>>| match node {
            Some(node) => value.at(node),
            None => value,
        };
        let list = |key, [cpu, memory]: [Value<'a>; 2]| {
            let own = written.map(|it| it.get(key));
            let mut list = object! { "cpu": cpu, "memory": memory };
            for size in ["hugepages-2Mi", "hugepages-1Gi"] {
                if let Some(pages) = own.map(|it| it.get(size)).filter(Node::is_set) {
                    list.set(size, pages.into());
                }
            }
            place(list, own)
        };
        place(
            object! { "requests": list("requests", requests), "limits": list("limits", limits) },
            written,
        )
    }
}
