//! Rules about a container's variables.

use super::forms::Form::{self, Any, Both, Check, Choice, Each, Map, OneOf, Text};
use super::forms::{KEY, OBJECT_NAME, PODS_ARE_REFUSED, each_container, may, needs};
use crate::render::Field;
use crate::render::written_variables;
use crate::rules::engine::prelude::*;
use crate::syntax::names::{is_annotation_key, is_dns_subdomain, is_label_key};
use crate::syntax::quantity::Quantity;

const NAME: Form = Text(
    |name| {
        name.bytes()
            .all(|it| (b' '..=b'~').contains(&it) && it != b'=')
    },
    "in the name of a variable",
    "use printable ASCII characters other than '='",
);
/// What a variable and a file can both tell of their Pod.
const OF_METADATA: [&str; 3] = ["metadata.name", "metadata.namespace", "metadata.uid"];
const OF_SPEC_AND_STATUS: [&str; 7] = [
    "spec.nodeName",
    "spec.host",
    "spec.serviceAccountName",
    "status.hostIP",
    "status.hostIPs",
    "status.podIP",
    "status.podIPs",
];
const FIELD_PATH: Form = Text(
    |path| is_in_metadata(path) || OF_SPEC_AND_STATUS.contains(&path),
    "read into a variable",
    "name metadata.name, metadata.namespace, metadata.uid, one label or annotation, spec.nodeName, \
     spec.serviceAccountName, status.hostIP or status.podIP",
);
pub const API_VERSION: Form = OneOf(&["v1"]);
pub const RESOURCE_FIELD: Form = Both(&Map(&[needs("resource", RESOURCE)]), &Check(check_divisor));
const RESOURCE: Form = Text(
    |path| {
        let name = path
            .strip_prefix("limits.")
            .or(path.strip_prefix("requests."));
        name.is_some_and(|it| {
            matches!(it, "cpu" | "memory" | "ephemeral-storage") || it.starts_with("hugepages-")
        })
    },
    "read of a container",
    "write limits or requests, a dot, and cpu, memory, ephemeral-storage or a size of huge pages",
);
const KEY_REFERENCE: Form = Map(&[needs("name", OBJECT_NAME), needs("key", KEY)]);
const SOURCE: Form = Choice(&[
    may("secretKeyRef", KEY_REFERENCE),
    may("configMapKeyRef", KEY_REFERENCE),
    may(
        "fieldRef",
        Map(&[
            may("apiVersion", API_VERSION),
            needs("fieldPath", FIELD_PATH),
        ]),
    ),
    may("resourceFieldRef", RESOURCE_FIELD),
    may("fileKeyRef", Any),
]);
const VARIABLE: Form = Map(&[needs("name", NAME), may("valueFrom", SOURCE)]);
/// Kubernetes takes it for the start of a name, which may end in a hyphen.
const WHOLE_OBJECT: Form = Map(&[needs(
    "name",
    Text(
        |name| is_dns_subdomain(name.trim_end_matches('-')),
        "the name of an object",
        "use lower-case letters, digits, '-' and '.'",
    ),
)]);
const WHOLE_OBJECTS: Form = Each(&Both(
    &Choice(&[
        may("secretRef", WHOLE_OBJECT),
        may("configMapRef", WHOLE_OBJECT),
    ]),
    &Map(&[may("prefix", NAME)]),
));

rules!(
    #[why(PODS_ARE_REFUSED)]
    #[deny(Operator, Managed, Crunchy)]
    #[remedy("remove one of the two")]
    #[examples(example(
        "spec.env[0].valueFrom",
        "env: [{name: A, value: a, valueFrom: {secretKeyRef: {name: a, key: a}}}]",
        "env: [{name: A, value: '', valueFrom: {secretKeyRef: {name: a, key: a}}}]",
    ))]
    fn env_value_and_source<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        each_container(subject, report, |container, report| {
            for variable in written_variables(container) {
                let source = variable.get("valueFrom");
                if source.is_set() && variable.get("value").is_given() {
                    report.on(source, "a variable cannot have both value and valueFrom");
                }
            }
        });
    }

    #[why(PODS_ARE_REFUSED)]
    #[deny(Operator, Managed, Crunchy)]
    #[remedy("correct it")]
    #[examples(
        example(
            "spec.env[0].valueFrom.fieldRef.fieldPath",
            "env: [{name: A, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.nmae}}}]",
            "env: [{name: A, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.name}}}]",
        ),
        example(
            "spec.env[0].valueFrom.secretKeyRef.name",
            "env: [{name: A, valueFrom: {secretKeyRef: {name: my_keys, key: a}}}]",
            "env: [{name: A, valueFrom: {secretKeyRef: {name: my-keys, key: a}}}]",
        ),
        example(
            "spec.envFrom[0]",
            "envFrom: [{prefix: A_}]",
            "envFrom: [{prefix: A_, secretRef: {name: a}}]",
        )
    )]
    fn env_invalid<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        each_container(subject, report, |container, report| {
            written_variables(container).for_each(|it| VARIABLE.check(it, report));
            WHOLE_OBJECTS.check(container.get("envFrom"), report);
        });
    }
);

/// Whether `path` names the Pod, or one of its labels or annotations.
pub fn is_in_metadata(path: &str) -> bool {
    match path.strip_suffix("']").and_then(|it| it.split_once("['")) {
        Some(("metadata.labels", key)) => is_label_key(key),
        Some(("metadata.annotations", key)) => is_annotation_key(key),
        _ => OF_METADATA.contains(&path),
    }
}

fn check_divisor<'a>(selector: Field<'_, 'a>, report: &mut Reporter<'a>) {
    let is_cpu = selector
        .get("resource")
        .text()
        .is_some_and(|it| it.ends_with(".cpu"));
    let units: &[&str] = match is_cpu {
        true => &["1m", "1"],
        false => &[
            "1", "1k", "1M", "1G", "1T", "1P", "1E", "1Ki", "1Mi", "1Gi", "1Ti", "1Pi", "1Ei",
        ],
    };
    let divisor = selector.get("divisor");
    let is_a_unit = |amount| {
        amount == Quantity::ZERO || units.iter().any(|it| Quantity::parse(it) == Some(amount))
    };
    if divisor.is_set() && !divisor.quantity().is_some_and(is_a_unit) {
        report
            .on(divisor, "this is no unit of that resource")
            .remedy(format!("write {}", either(units)));
    }
}
