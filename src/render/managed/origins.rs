//! Where the manifest's values stand in the Pod template, for the rules. `pod_template` builds the
//! whole of it from the typed spec, which has no paths.

use crate::document::Node;
use crate::render::pods::PodSet;
use crate::render::value::{Value, object};
use crate::syntax::quantity::Quantity;

/// Whether an entry of `spec.env` is passed on. One that would configure Patroni is not.
pub(super) fn is_users_variable(name: &str) -> bool {
    !name.is_empty() && !name.starts_with("PATRONI_")
}

/// Whether an amount of `spec.resources` is passed on.
pub(super) fn is_amount(text: &str) -> bool {
    Quantity::parse(text) > Some(Quantity::ZERO)
}

pub fn pods<'a>(spec: Node<'a>) -> PodSet<'a> {
    let given = |key| Value::from(spec.get(key)).or(Value::ABSENT);
    let amounts = |list| {
        let list = spec.get("resources").get(list);
        let kept = list
            .fields()
            .filter(|it| it.1.text().is_some_and(is_amount));
        Value::map(kept.map(|(key, node)| (key, node.into()))).at(list)
    };
    let resources = object! { "requests": amounts("requests"), "limits": amounts("limits") };
    let variables = spec.get("env").items();
    let variables = variables.filter(|it| it.get("name").text().is_some_and(is_users_variable));
    let container = object! {
        "name": "postgres",
        "image": given("dockerImage"),
        "env": Value::list(variables),
        "resources": resources.at(spec.get("resources")),
    };
    let count_field = spec.get("numberOfInstances");
    PodSet {
        count: count_field.integer().unwrap_or(0),
        count_field,
        template: object! {
            "metadata": object! { "annotations": spec.get("podAnnotations") },
            "spec": object! {
                "containers": Value::list([container]),
                "securityContext": object! {
                    "runAsUser": spec.get("spiloRunAsUser"),
                    "runAsGroup": spec.get("spiloRunAsGroup"),
                    "fsGroup": spec.get("spiloFSGroup"),
                },
                "affinity": object! { "nodeAffinity": spec.get("nodeAffinity") },
                "tolerations": spec.get("tolerations"),
                "topologySpreadConstraints": spec.get("topologySpreadConstraints"),
                "priorityClassName": given("podPriorityClassName"),
                "schedulerName": given("schedulerName"),
            },
        },
    }
}

#[cfg(test)]
#[test]
fn each_value_stands_where_the_whole_template_has_it() {
    use serde_json::json;

    let change = "dockerImage: ours, spiloRunAsUser: 5, spiloRunAsGroup: 6, spiloFSGroup: 7, \
        resources: {requests: {cpu: '0', memory: 1Gi}, limits: {cpu: '1'}}, \
        env: [{name: PATRONI_A, value: a}, {name: B, value: b}], podAnnotations: {a: b}, \
        tolerations: [{key: a}], podPriorityClassName: high, schedulerName: other, \
        topologySpreadConstraints: [{maxSkew: 1, topologyKey: a, whenUnsatisfiable: b}], \
        nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{}]}}";
    let login = super::secrets::Credentials::default();
    let cluster = crate::testing::example_cluster(change);
    let mut whole = json!(super::pod_template::pod_template(
        &cluster,
        &login,
        &Default::default()
    ));
    let spec = crate::document::yaml::to_json(&format!("{{{change}}}")).unwrap();
    let document = crate::document::Document::of_value(&spec);
    let mut parts = json!(pods(document.root()).template());

    let [mut container, of_parts] =
        [&mut whole, &mut parts].map(|it| it["spec"]["containers"][0].take());
    let own = container["env"].as_array_mut().unwrap();
    own.retain(|it| !it["name"].as_str().unwrap().starts_with("PATRONI"));
    parts["spec"].as_object_mut().unwrap().remove("containers");
    for (whole, parts) in [(container, of_parts), (whole, parts)] {
        let mut merged = whole.clone();
        json_patch::merge(&mut merged, &parts);
        assert_eq!(merged, whole);
    }
}
