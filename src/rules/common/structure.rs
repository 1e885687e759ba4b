//! Rules about values of the wrong type, missing fields and unknown keys.

use crate::crd::shape::Shape;
use crate::crd::{crunchy, zalando};
use crate::document::Value;
use crate::rules::engine::prelude::*;

pub const WRONG_TYPE: Rule = Rule {
    id: "wrong-type",
    severity: Deny,
    modes: &[Operator, Managed, Crunchy],
    when: When::Always,
    why: "The operator cannot decode a manifest with a value of the wrong type, and then leaves \
          the whole cluster alone.",
    remedy: "give it a value of the right type",
    legitimate_if: None,
    examples: &[
        example(
            "spec.sidecars[0].env[0].value",
            "sidecars: [{name: a, image: a, env: [{name: PORT, value: 80}]}]",
            "sidecars: [{name: a, image: a, env: [{name: PORT, value: '80'}]}]",
        ),
        example(
            "spec.service.nodePort",
            "service: {type: NodePort, nodePort: '30432'}",
            "service: {type: NodePort, nodePort: 30432}",
        ),
    ],
    check: wrong_type,
};

fn wrong_type<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
    if !subject.object.is_set() {
        report
            .at(subject.object, "there is no manifest")
            .remedy("send one");
    }
    walk(subject.object, shape(subject), &mut |node, shape| {
        let expected = match (shape, node.value()) {
            (Shape::Any, _) | (_, Value::Null) => return,
            (Shape::Text, Value::Text(_))
            | (Shape::Flag, Value::Bool(_))
            | (Shape::List(_), Value::List) => return,
            (Shape::Map(_) | Shape::Object(_) | Shape::Partial(_), Value::Map) => return,
            (Shape::Integer, _) if node.integer().is_some() => return,
            (Shape::Text, _) => "a string",
            (Shape::Integer, _) => "a whole number",
            (Shape::Flag, _) => "true or false",
            (Shape::List(_), _) => "a list",
            (Shape::Map(_) | Shape::Object(_) | Shape::Partial(_), _) => "a map",
        };
        report_type(node, shape, expected, report);
    });
}

pub const REQUIRED_FIELD_MISSING: Rule = Rule {
    id: "required-field-missing",
    severity: Deny,
    modes: &[Operator, Managed, Crunchy],
    when: When::Offline,
    why: "The API server refuses the manifest.",
    remedy: "add it",
    legitimate_if: None,
    examples: &[example(
        "spec.volume.size",
        "volume: {size: null}",
        "volume: {size: 1Gi}",
    )],
    check: required_field_missing,
};

fn required_field_missing<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
    if subject.name.is_empty()
        && !subject.metadata.get("name").is_set()
        && !subject.metadata.get("generateName").is_set()
    {
        report.at(subject.metadata.get("name"), "this field is required");
    }
    walk(subject.object, shape(subject), &mut |node, shape| {
        for field in shape
            .fields()
            .iter()
            .filter(|field| field.required && node.is_map() && !node.get(field.name).is_set())
        {
            report.at(node.get(field.name), "this field is required");
        }
    });
}

pub const UNKNOWN_FIELD: Rule = Rule {
    id: "unknown-field",
    severity: Warn,
    modes: &[Operator, Managed, Crunchy],
    when: When::Offline,
    why: "kubectl refuses a key that the CRD lacks, and other clients have it dropped in silence. \
          A newer operator may know it.",
    remedy: "remove it",
    legitimate_if: None,
    examples: &[example(
        "spec.enableLogicalBackups",
        "enableLogicalBackups: true",
        "enableLogicalBackup: true",
    )],
    check: unknown_field,
};

fn unknown_field<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
    let object = shape(subject);
    walk(subject.object, object, &mut |node, shape| {
        for (key, child) in node
            .fields()
            .filter(|(key, _)| !shape.fields().is_empty() && shape.field(key).is_none())
        {
            let suggestion = report.suggest(key, shape.fields().iter().map(|field| field.name));
            // In an object of which only some fields are known, only a likely misspelling is
            // reported. A key in another case is none, because Go reads it all the same.
            if suggestion.is_some_and(|near| !near.eq_ignore_ascii_case(key))
                || matches!(shape, Shape::Object(_))
            {
                let draft = report
                    .at(child, "there is no such field, so it is refused or dropped")
                    .in_key();
                if let Some(home) = parent_of_field(key, object) {
                    draft.remedy(format!("move it to {home}"));
                }
                draft.or_suggest(suggestion);
            }
        }
    });
}

/// Visits every value that has a shape, parents first.
#[inline(always)]
fn walk<'a>(node: Node<'a>, shape: &Shape, visit: &mut impl FnMut(Node<'a>, &Shape)) {
    visit(node, shape);
    if node.has_children() {
        walk_children(node, shape, visit);
    }
}

fn walk_children<'a>(node: Node<'a>, shape: &Shape, visit: &mut impl FnMut(Node<'a>, &Shape)) {
    match shape {
        Shape::List(item) => node.items().for_each(|child| walk(child, item, visit)),
        Shape::Map(entry) => node
            .entries()
            .for_each(|(_, child)| walk(child, entry, visit)),
        Shape::Object(_) | Shape::Partial(_) => {
            for (name, child) in node.fields() {
                if let Some(field) = shape.field(name) {
                    walk(child, &field.shape, visit);
                }
            }
        }
        Shape::Any | Shape::Text | Shape::Integer | Shape::Flag => {}
    }
}

#[cold]
fn report_type<'a>(node: Node<'a>, shape: &Shape, expected: &str, report: &mut Report<'a>) {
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

/// Where in the spec, or one level below it, a field of this name belongs.
fn parent_of_field(key: &str, object: &Shape) -> Option<String> {
    let spec = &object.field("spec")?.shape;
    let below = || {
        spec.fields().iter().find(|field| {
            matches!(field.shape, Shape::Object(_)) && field.shape.field(key).is_some()
        })
    };
    spec.field(key)
        .map(|_| "spec".to_owned())
        .or_else(|| below().map(|field| format!("spec.{}", field.name)))
}
