//! The rule about values of the wrong type.

use k8s_openapi::api::core::v1 as core;
use serde::de::DeserializeOwned;

use crate::crd::shape::Shape;
use crate::crd::{crunchy, zalando};
use crate::document::Value;
use crate::render::{self, Undecodable};
use crate::rules::engine::prelude::*;

rules!(
    /// The operator cannot decode a manifest with a value of the wrong type, and then leaves the
    /// whole cluster alone.
    #[deny(Operator, Managed, Crunchy)]
    #[reads(Everything)]
    #[remedy("give it a value of the right type")]
    #[examples(
        example(
            "spec.sidecars[0].env[0].value",
            "sidecars: [{name: a, image: a, env: [{name: PORT, value: 80}]}]",
            "sidecars: [{name: a, image: a, env: [{name: PORT, value: '80'}]}]",
        ),
        example(
            "spec.service.nodePort",
            "service: {type: NodePort, nodePort: '30432'}",
            "service: {type: NodePort, nodePort: 30432}",
        )
    )]
    fn wrong_type<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        if !subject.object.is_set() {
            report
                .at(subject.object, "there is no manifest")
                .remedy("send one");
        }
        let shape = shape(subject);
        if !subject.scope.is_whole() {
            let of_spec = shape.field("spec").map_or(Shape::Any, |it| it.shape);
            let changed = subject.changed_fields().iter();
            for field in changed.filter_map(|key| of_spec.field(key)) {
                check_type(subject.spec.get(field.name), &field.shape, report);
            }
            return;
        }
        check_type(subject.object, shape, report);
        if subject.mode == Operator && report.is_empty() {
            check_kubernetes_types(subject, report);
        }
    }
);

/// The shapes leave these places open, and the operator reads them as Kubernetes' types.
fn check_kubernetes_types<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
    let (spec, cluster) = (subject.spec, subject.render().cluster);
    if cluster.reads("livenessProbe") {
        check_as::<core::Probe>(spec.get("livenessProbe"), report);
        check_as::<Vec<core::EnvFromSource>>(spec.get("envFrom"), report);
    }
    let holders = spec.get("sidecars").items().chain([spec]);
    for variable in holders.flat_map(|it| it.get("env").items()) {
        check_as::<core::EnvVarSource>(variable.get("valueFrom"), report);
    }
    for port in spec
        .get("sidecars")
        .items()
        .flat_map(|it| it.get("ports").items())
    {
        check_as::<core::ContainerPort>(port, report);
    }
    for container in spec.get("initContainers").items() {
        check_as::<core::Container>(container, report);
    }
    for volume in spec.get("additionalVolumes").items() {
        check_as::<core::Volume>(volume.get("volumeSource"), report);
    }
}

fn check_as<'a, T: DeserializeOwned>(node: Node<'a>, report: &mut Reporter<'a>) {
    if node.is_set()
        && let Err(Undecodable {
            anchor, expected, ..
        }) = render::check_type::<T>(node)
        && let Some(node) = node.descendant(anchor).filter(Node::is_set)
    {
        let cause = format!("the operator cannot read this, as it must be {expected}");
        report.at(node, cause);
    }
}

/// Checks a value, and then every value in it that has a shape.
#[inline(always)]
fn check_type<'a>(node: Node<'a>, shape: &Shape, report: &mut Reporter<'a>) {
    let expected = match (shape, node.value()) {
        (Shape::Any, _) | (_, Value::Null) => return,
        (Shape::Text, Value::Text(_)) | (Shape::Flag, Value::Bool(_)) => return,
        (Shape::Integer, _) if node.integer().is_some() => return,
        (Shape::List(_), Value::List)
        | (Shape::Map(_) | Shape::Object(_) | Shape::Partial(_), Value::Map) => {
            return check_children(node, shape, report);
        }
        (Shape::Text, _) => "a string",
        (Shape::Integer, _) => "a whole number",
        (Shape::Flag, _) => "true or false",
        (Shape::List(_), _) => "a list",
        (Shape::Map(_) | Shape::Object(_) | Shape::Partial(_), _) => "a map",
    };
    report_type(node, shape, expected, report);
}

fn check_children<'a>(node: Node<'a>, shape: &Shape, report: &mut Reporter<'a>) {
    match shape {
        Shape::List(item) => {
            for child in node.items() {
                check_type(child, item, report);
            }
        }
        Shape::Map(entry) => {
            for (_, child) in node.entries() {
                check_type(child, entry, report);
            }
        }
        Shape::Object(_) | Shape::Partial(_) => {
            for (name, child) in node.fields() {
                if let Some(field) = shape.field(name) {
                    check_type(child, &field.shape, report);
                }
            }
        }
        Shape::Any | Shape::Text | Shape::Integer | Shape::Flag => {}
    }
}

#[cold]
fn report_type<'a>(node: Node<'a>, shape: &Shape, expected: &str, report: &mut Reporter<'a>) {
    // The value itself may be a password, so only its type is named.
    let found = match node.value() {
        Value::Text(_) => "a string",
        Value::Bool(_) => "a boolean",
        Value::List => "a list",
        Value::Map => "a map",
        _ => "a number",
    };
    let draft = report.at(node, format!("this is {found}, and it must be {expected}"));
    match (shape, node.value()) {
        (Shape::Text, Value::Bool(_) | Value::Integer(_) | Value::Float(_)) => {
            draft.remedy("put the value in quotes")
        }
        (Shape::Integer | Shape::Flag, Value::Text(_)) => {
            draft.remedy(format!("write {expected} without quotes"))
        }
        _ => draft.remedy(format!("write {expected}")),
    };
}

fn shape(subject: &Subject<'_>) -> &'static Shape {
    if subject.kind == Kind::Crunchy {
        &crunchy::OBJECT
    } else {
        &zalando::OBJECT
    }
}
