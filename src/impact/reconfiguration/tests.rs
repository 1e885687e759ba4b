//! Holds the table of keys to the renders.

use serde_json::{Value, json};

use super::*;
use crate::document::Document;
use crate::impact::Effect;
use crate::model::operator::{Bearing, ConfigurationKind, Form, Place, Setting, Setup};
use crate::model::release::Release;
use crate::render::SharedEnvironment;
use crate::rules::Evidence;
use crate::testing::yaml;

/// Under these, each setting that shapes a child has something to shape.
const SETTINGS: &str = "
    min_instances: 0, max_instances: 3, minimal_major_version: '15', enable_pod_antiaffinity: true,
    enable_master_load_balancer: true, enable_replica_load_balancer: true,
    additional_secret_mount: a, additional_secret_mount_path: /a, node_readiness_label: {a: b},
    scalyr_api_key: a, scalyr_image: a, default_cpu_request: 100m, default_cpu_limit: '9',
    default_memory_request: 100Mi, default_memory_limit: 9Gi";
const CLUSTER: &str = "
    metadata: {name: shop-db, labels: {other: a}, annotations: {other: 'true'}}
    spec:
      teamId: shop
      numberOfInstances: 9
      volume: {size: 1Gi}
      postgresql: {version: '14'}
      enableConnectionPooler: true
      enableReplicaConnectionPooler: true
      enableLogicalBackup: true
      sidecars: [{name: a, image: a}]
      initContainers: [{name: b, image: b}]
      nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{
        matchExpressions: [{key: c, operator: Exists}]}]}}";

fn setup(values: &Value) -> Setup {
    let mut configuration = json!({"kubernetes": {}, "load_balancer": {}});
    for (name, value) in values.as_object().unwrap() {
        match Setting::named(name).unwrap().section() {
            Some(section) => configuration[section][name] = value.clone(),
            None => configuration[name] = value.clone(),
        }
    }
    let object = (
        ConfigurationKind::OperatorConfiguration,
        json!({"configuration": configuration}),
    );
    Setup::new(object, None, Some(Release::NEWEST))
}

fn other_values(setting: &Setting, now: &Value) -> Vec<Value> {
    match setting.form {
        Form::Flag => vec![json!(*now != true)],
        Form::Amount => vec![json!("1m"), json!("70Gi")],
        Form::Choice(words) => words.split('|').map(Value::from).collect(),
        Form::Duration => vec![json!("7s")],
        Form::Integer | Form::Count | Form::Long => vec![json!(7)],
        Form::List => vec![json!(["other"])],
        Form::Map => vec![json!({"key": "other", "when_scaled": "delete"})],
        Form::Containers | Form::Roles => vec![json!([{"name": "other", "image": "a"}])],
        Form::Probe => vec![json!({"exec": {"command": ["a"]}})],
        Form::Text | Form::Name => vec![json!("other"), json!("16")],
    }
}

/// What else must be set for a key to be read.
fn context(name: &str) -> &'static str {
    match name {
        "minimal_major_version" | "target_major_version" => "major_version_upgrade_mode: full",
        "logical_backup_google_application_credentials" => "logical_backup_provider: gcs",
        "ignore_resources_limits_annotation_key" => "max_cpu_request: 1m",
        "enable_lazy_spilo_upgrade" => "enable_lazy_spilo_upgrade: true",
        _ if name.contains("azure") => "logical_backup_provider: az",
        _ => "",
    }
}

/// The effect on the cluster, and that of the line for the operator.
fn effects(
    setting: &Setting,
    value: impl Fn(&Value) -> Vec<Value>,
) -> Vec<(Option<Effect>, Option<Effect>)> {
    let mut values = yaml(&format!("{{{SETTINGS}, {}}}", context(setting.name)));
    let (before, cluster) = (setup(&values), yaml(CLUSTER));
    let shared = SharedEnvironment {
        secret: Some(vec!["A".into()]),
        backup_secret: Some(vec!["A".into()]),
        config_map: None,
    };
    let path = format!("{PREFIX}.{}", setting.name);
    let with = |value| {
        values[setting.name] = value;
        let (change, document) = (
            Reconfiguration::new(&before, &setup(&values)),
            Document::of_value(&cluster),
        );
        let evidence = Evidence {
            pods: None,
            has_secret: &|_| false,
            is_first: false,
        };
        let member = Member {
            stored: document.root(),
            coming: None,
            namespace: "shop",
            shared: [&shared; 2],
            evidence,
        };
        let (reached, mut survey) = (
            change.reach(member, Depth::Settings).unwrap(),
            Survey::default(),
        );
        survey.add(&reached);
        let effect = |changes: &[crate::impact::Change]| {
            changes
                .iter()
                .find(|it| it.path == path)
                .map(|it| it.effect)
        };
        let gravest = change
            .reach(member, Depth::Effect)
            .unwrap()
            .changes
            .first()
            .map(|it| it.effect);
        assert_eq!(
            gravest,
            reached.changes.first().map(|it| it.effect),
            "{path}"
        );
        (
            effect(&reached.changes),
            effect(&survey.changes(&change, None)),
        )
    };
    value(&before.values()[setting.name])
        .into_iter()
        .map(with)
        .collect()
}

#[test]
fn every_key_has_an_effect_and_a_render_shows_it_where_the_table_says_so() {
    let mut faults = Vec::new();
    let is_read = |it: &&Setting| it.is_read_by(Release::NEWEST) && it.place != Place::Nowhere;
    for setting in Setting::all().iter().filter(is_read) {
        let found = effects(setting, |now| other_values(setting, now));
        let reaches = found.iter().any(|it| it.0.is_some());
        let must_reach = match setting.bearing {
            Bearing::Process | Bearing::Creation | Bearing::Deletion => Some(false),
            Bearing::Upgrades | Bearing::Scope => None,
            _ => Some(true),
        };
        if must_reach.is_some_and(|it| it != reaches) || found.iter().all(|it| it.1.is_none()) {
            faults.push(format!("{}: {found:?}", setting.name));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_credential_that_changes_has_its_effect_though_it_is_not_kept() {
    let found = effects(Setting::named("scalyr_api_key").unwrap(), |_| {
        vec![json!("b"), json!("a")]
    });
    assert_eq!(
        found,
        [(Some(Effect::Roll), Some(Effect::Roll)), (None, None)]
    );
}
