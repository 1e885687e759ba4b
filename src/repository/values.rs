//! The values of a Helm release whose chart is not at hand: the manifests that stand in them, and
//! whether the rest looks as if the chart made a cluster of it.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::signs::{holds_our_kind, names_ours, pattern};
use crate::document::{Node, yaml};

/// Keys of our kinds, of Crunchy's chart and of the operator's, which other charts do not have.
const TELLING_KEYS: &str = "numberOfInstances|preparedDatabases|enableConnectionPooler|\
    enableLogicalBackup|enableMasterLoadBalancer|dataVolumeClaimSpec|pgBackRestConfig|instanceSize|\
    configGeneral|configKubernetes|configPostgresPodResources|configLogicalBackup|configAwsOrGcp|\
    configConnectionPooler";
const OPERATOR_CHART: &str = "postgres-operator";

/// Whether a text is worth parsing for `look_like_ours`.
pub fn may_look_like_ours(text: &str) -> bool {
    static WORDS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&format!(
            r"{TELLING_KEYS}|teamId|postgresVersion|zalando|postgrescluster|{OPERATOR_CHART}"
        ))
    });
    let has_both = |words: &[&str; 2]| words.iter().all(|it| text.contains(it));
    WORDS.is_match(text)
        || [["volume:", "size:"], ["users:", "databases:"]]
            .iter()
            .any(has_both)
}

fn look_like_ours(values: &Value) -> bool {
    let is_telling = |key: &str| {
        TELLING_KEYS.split('|').any(|it| it == key)
            || (key.starts_with("zalando") && key.to_lowercase().contains("postgres"))
    };
    let has = |key| !values[key].is_null();
    let is_spec = || {
        let marks = [
            has("teamId"),
            has("postgresVersion"),
            !values["volume"]["size"].is_null(),
            values["users"].is_object() && values["databases"].is_object() && has("postgresql"),
        ];
        let others = ["users", "databases", "patroni", "instances", "postgresql"].map(has);
        marks.contains(&true) && marks.into_iter().chain(others).filter(|it| *it).count() >= 2
    };
    match values {
        Value::String(text) => text.contains('\n') && holds_our_kind(text),
        Value::Array(items) => items.iter().any(look_like_ours),
        Value::Object(fields) => {
            is_spec()
                || is_of_our_group(values)
                || fields
                    .iter()
                    .any(|(key, it)| is_telling(key) || look_like_ours(it))
        }
        _ => false,
    }
}

fn is_of_our_group(object: &Value) -> bool {
    object["apiVersion"]
        .as_str()
        .is_some_and(|it| names_ours(&format!("apiVersion: {it}")))
}

/// Those of `values` that look like ours, each with all that is under its topmost key.
pub fn ours_among(values: &Value) -> Option<Value> {
    let fields = values.as_object().filter(|_| look_like_ours(values))?;
    let is_at_top = fields.keys().any(|key| look_like_ours(&json!({key: 0})));
    let parts = Vec::from_iter(
        fields
            .iter()
            .filter(|it| !is_at_top && look_like_ours(it.1)),
    );
    Some(if parts.is_empty() {
        values.clone()
    } else {
        json!(parts)
    })
}

/// Takes the manifests out of `values`, be they maps or text.
fn take_manifests(values: &mut Value, found: &mut Vec<Value>) {
    let is_manifest = |it: &Value| is_of_our_group(it) && it["metadata"]["name"].is_string();
    match values {
        _ if is_manifest(values) => found.push(values.take()),
        Value::String(text) if names_ours(text) => {
            let mut documents = Vec::new();
            if yaml::read(text, |it| documents.push(json!(it.root()))).is_ok()
                && documents.iter().any(is_manifest)
            {
                found.extend(documents);
                *values = Value::Null;
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|it| take_manifests(it, found)),
        Value::Object(fields) => fields.values_mut().for_each(|it| take_manifests(it, found)),
        _ => {}
    }
}

/// What can be told of a release without its chart.
#[derive(Default)]
pub struct Insight {
    pub manifests: Vec<Value>,
    /// The other values that look like ours.
    pub opaque: Vec<Value>,
}

impl Insight {
    /// For a HelmRelease or an Application, or for any other document that holds values.
    pub fn of(object: Node<'_>) -> Self {
        let (mut insight, spec) = (Self::default(), object.get("spec"));
        let api_version = object.get("apiVersion").text().unwrap_or_default();
        match (object.get("kind").text(), api_version.split('/').next()) {
            (Some("HelmRelease"), Some("helm.toolkit.fluxcd.io")) => {
                let chart = spec.at(&["chart", "spec"]);
                let namespace = spec.get("targetNamespace").non_empty();
                let namespace = namespace.or(object.at(&["metadata", "namespace"]).text());
                let chart = [chart.get("chart"), chart.get("version")];
                insight.add(json!(spec.get("values")), chart, namespace);
            }
            (Some("Application"), Some("argoproj.io")) => {
                let namespace = spec.at(&["destination", "namespace"]).text();
                for source in spec.get("sources").items().chain([spec.get("source")]) {
                    let chart = [source.get("chart"), source.get("targetRevision")];
                    let mut values = argo_values(&json!(source.get("helm")));
                    for parameter in source.at(&["helm", "parameters"]).items() {
                        let path = parameter.get("name").text().unwrap_or_default();
                        json_patch::merge(
                            &mut values,
                            &nested(path, json!(parameter.get("value"))),
                        );
                    }
                    insight.add(values, chart, namespace);
                }
            }
            (Some("ApplicationSet" | "HelmChart"), _) => {
                insight
                    .opaque
                    .extend(Some(json!(spec)).filter(look_like_ours));
            }
            (None, _) if api_version.is_empty() => {
                insight.opaque.extend(ours_among(&json!(object)))
            }
            _ => {}
        }
        insight
    }

    fn add(&mut self, mut values: Value, chart: [Node<'_>; 2], namespace: Option<&str>) {
        let mut manifests = Vec::new();
        take_manifests(&mut values, &mut manifests);
        for mut manifest in manifests {
            if let Some((metadata, namespace)) = metadata_of(&mut manifest).zip(namespace) {
                metadata.entry("namespace").or_insert(namespace.into());
            }
            self.manifests.push(manifest);
        }
        // Another version of these charts is another operator, or another cluster.
        let is_operator = chart[0].text() == Some(OPERATOR_CHART);
        let is_called_so = chart[0].text().is_some_and(|name| {
            ["zalando", "postgrescluster"]
                .iter()
                .any(|it| name.contains(it))
        });
        let ours = if is_called_so {
            Some(values)
        } else {
            ours_among(&values)
        };
        if is_operator || ours.is_some() {
            let version = (is_operator || is_called_so).then_some(chart[1]);
            self.opaque
                .push(json!([ours, chart[0], version, namespace]));
        }
    }
}

/// The values that have this one at a path such as `a.b`.
pub(super) fn nested(path: &str, value: Value) -> Value {
    const DEEPEST: usize = 32;
    path.rsplit('.')
        .take(DEEPEST)
        .fold(value, |it, key| json!({key: it}))
}

pub(super) fn metadata_of(object: &mut Value) -> Option<&mut serde_json::Map<String, Value>> {
    object.get_mut("metadata")?.as_object_mut()
}

/// The values that stand in the `helm` of an Application's source.
pub(super) fn argo_values(helm: &Value) -> Value {
    match &helm["valuesObject"] {
        Value::Null => {
            let text = helm["values"].as_str().unwrap_or_default();
            yaml::to_json(text).unwrap_or_else(|_| json!({"values": text}))
        }
        values => values.clone(),
    }
}
