//! Rules about values with which the operator does not start, or cannot work. No message quotes a
//! value, since some are credentials.

use std::sync::LazyLock;

use regex::Regex;

use super::written::{Entry, entries, is_config_map, is_section, place_of, top};
use crate::document::{Value, yaml};
use crate::model::operator::{Form, go_seconds};
use crate::model::release::Release;
use crate::rules::engine::prelude::*;
use crate::syntax::names::{is_dns_label, is_label_key, is_label_value};
use crate::syntax::placeholder::holds_placeholder;
use crate::syntax::quantity::Quantity;
use crate::text::listed;

const EXITS: &str = "the operator exits at its start";
const NO_SYNC: &str = "the operator can sync no cluster that takes it";

/// What is wrong with a value.
struct Fault {
    consequence: &'static str,
    remedy: String,
    is_fatal: bool,
}

/// Whether it is not known yet. What reaches the API server means what it says.
fn is_open(subject: &Subject<'_>, node: Node<'_>) -> bool {
    subject.offline && node.holds_text(holds_placeholder)
}

/// The CRD takes fewer spellings than Kubernetes does.
fn is_amount_of_crd(name: &str, text: &str, release: Release) -> bool {
    static PATTERNS: LazyLock<[Option<Regex>; 2]> = LazyLock::new(|| {
        [
            r"^(\d+m|\d+(\.\d{1,3})?)$",
            r"^(\d+(e\d+)?|\d+(\.\d+)?(e\d+)?[EPTGMK]i?)$",
        ]
        .map(|it| Regex::new(it).ok())
    });
    let is_of_postgres = ["default_", "min_", "max_"]
        .iter()
        .any(|it| name.starts_with(it));
    let may_be_empty = is_of_postgres && (Release(1, 14, 0)..Release::TWO).contains(&release);
    let pattern = &PATTERNS[usize::from(name.contains("memory"))];
    (text.is_empty() && may_be_empty) || pattern.as_ref().is_none_or(|it| it.is_match(text))
}

/// Whether the API server takes `node` for this form in an `OperatorConfiguration`.
fn has_type(node: Node<'_>, form: Form) -> bool {
    let is_list = *node.value() == Value::List;
    match form {
        Form::Flag => matches!(node.value(), Value::Bool(_)),
        Form::Integer | Form::Count | Form::Long => node.integer().is_some(),
        Form::List => is_list && node.items().all(|it| it.text().is_some()),
        Form::Containers | Form::Roles => is_list && node.items().all(|it| it.is_map()),
        Form::Map => {
            node.is_map()
                && node
                    .fields()
                    .all(|(_, it)| it.text().is_some() || !it.is_set())
        }
        Form::Probe => node.is_map(),
        _ => node.text().is_some(),
    }
}

fn fault_of(
    subject: &Subject<'_>,
    Entry { name, node, .. }: &Entry<'_>,
    form: Form,
) -> Option<Fault> {
    let (is_text, text) = (is_config_map(subject), node.text().unwrap_or_default());
    let fault = |consequence, remedy: &str, is_fatal| {
        Some(Fault {
            consequence,
            remedy: format!("write {remedy}"),
            is_fatal,
        })
    };
    let expected = if is_text { Form::Text } else { form };
    if !has_type(*node, expected) {
        return fault(
            "the API server refuses this type",
            expected.description(is_text),
            true,
        );
    }
    let is_readable = match is_text {
        true => form.of_text(text).is_some(),
        false => form.takes_text(text) && node.integer().is_none_or(|it| form.holds(it)),
    };
    match form {
        _ if !is_readable => fault(EXITS, form.description(is_text), true),
        Form::Containers if is_text && !text.is_empty() => fault(
            NO_SYNC,
            "them into an OperatorConfiguration, as a ConfigMap cannot hold containers",
            true,
        ),
        Form::Amount if !is_text && !is_amount_of_crd(name, text, subject.settings.release()) => {
            // A stored one stays, and another release may take an empty one.
            let is_known = !text.is_empty() || subject.settings.installation.release.is_some();
            fault(
                "the API server refuses it",
                "an amount such as 500m or 512Mi, or leave the key out",
                is_known && subject.offline,
            )
        }
        Form::Integer if !is_text && name.ends_with("_instances") && node.integer() < Some(-1) => {
            fault("the API server refuses it", "-1 for no limit", true)
        }
        Form::Amount if !text.is_empty() && Quantity::parse(text).is_none() => {
            let is_of_postgres = name.starts_with("default_") || name.starts_with("min_");
            let consequence = if is_of_postgres {
                NO_SYNC
            } else {
                "the operator cannot use it"
            };
            fault(
                consequence,
                "an amount such as 500m or 512Mi",
                is_of_postgres,
            )
        }
        Form::Choice(words) if !words.split('|').any(|it| it == text) => {
            let is_checked =
                *name != "major_version_upgrade_mode" || subject.settings.release() >= Release::TWO;
            let words = either(&Vec::from_iter(words.split('|')));
            match () {
                () if !is_text && is_checked => fault("the API server refuses it", &words, true),
                () if is_text && *name == "pod_management_policy" => fault(NO_SYNC, &words, true),
                () if text.is_empty() => None,
                () => fault("the operator does not know this word", &words, false),
            }
        }
        _ => None,
    }
}

fn check_labels<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
    let labels = place_of(subject, "cluster_labels");
    let pairs = labels.text().and_then(|it| Form::Map.of_text(it));
    let pairs = pairs.unwrap_or_else(|| serde_json::json!(labels));
    let mut pairs = pairs.as_object().into_iter().flatten();
    let are_sound =
        pairs.all(|(key, value)| is_label_key(key) && value.as_str().is_none_or(is_label_value));
    let keys = ["cluster_name_label", "pod_role_label"].map(|it| place_of(subject, it));
    let unsound = keys.into_iter().filter(|it| {
        it.text()
            .is_some_and(|key| !is_label_key(key) && (is_config_map(subject) || !key.is_empty()))
    });
    for node in unsound.chain((!are_sound).then_some(labels)) {
        if !is_open(subject, node) {
            report
                .at(
                    node,
                    "Kubernetes has no such label, so the operator can sync no cluster",
                )
                .remedy("use letters, digits, '-', '_' and '.', with no spaces");
        }
    }
}

/// What the operator tests only in a ConfigMap.
fn check_config_map<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
    let (settings, at) = (subject.settings, |name| place_of(subject, name));
    let is_known = |names: &[&'static str]| !names.iter().any(|it| is_open(subject, at(it)));
    let amounts = [
        ("default_memory_request", &settings.default_memory_request),
        ("default_memory_limit", &settings.default_memory_limit),
        ("scalyr_memory_request", &settings.scalyr_memory_request),
        ("scalyr_memory_limit", &settings.scalyr_memory_limit),
    ];
    // The settings have the request raised already.
    let lacking = amounts.iter().filter(|(name, amount)| {
        let is_written = at(name).exists()
            || name.starts_with("scalyr")
            || settings.release() < Release(1, 11, 0);
        is_known(&[name])
            && (!is_written || Quantity::parse(at(name).text().unwrap_or(amount)).is_none())
    });
    if let Some(names) =
        listed(lacking.map(|it| it.0)).filter(|_| settings.set_memory_request_to_limit)
    {
        report
            .at(
                at("set_memory_request_to_limit"),
                format!("without an amount in {names}, {EXITS}"),
            )
            .remedy(format!("set {names} too"));
    }
    if settings.max_instances > 0 && settings.min_instances > settings.max_instances {
        report
            .at(
                at("min_instances"),
                format!("it is above max_instances, so {EXITS}"),
            )
            .remedy("lower it, or raise max_instances");
    }
}

fn check_numbers<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
    let is_text = is_config_map(subject);
    for (name, range, remedy) in [
        ("workers", 1..=i64::MAX, "write 1 or more"),
        (
            "connection_pooler_number_of_instances",
            1..=i64::MAX,
            "write 1 or more",
        ),
        ("api_port", 0..=65535, "write a port up to 65535"),
    ] {
        let node = place_of(subject, name);
        let number = node
            .integer()
            .or_else(|| Form::Long.of_text(node.text()?)?.as_i64());
        if number.is_some_and(|it| !range.contains(&it)) {
            report
                .at(node, "the operator does not start with this number")
                .remedy(remedy);
        }
    }
    for name in [
        "resync_period",
        "patroni_api_check_interval",
        "resource_check_interval",
    ] {
        let node = place_of(subject, name);
        let seconds = node
            .text()
            .and_then(|it| go_seconds(if it.is_empty() { "0" } else { it }));
        // In an OperatorConfiguration, zero stands for the default.
        if seconds.is_some_and(|it| it < 0.0 || (it == 0.0 && is_text)) {
            report
                .at(node, "the operator panics when it starts this timer")
                .remedy("write a time above zero, or leave the key out");
        }
    }
}

fn check_definitions<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
    for (name, version, kind) in [
        ("pod_service_account_definition", "v1", "ServiceAccount"),
        (
            "pod_service_account_role_binding_definition",
            "rbac.authorization.k8s.io/v1",
            "RoleBinding",
        ),
    ] {
        let node = place_of(subject, name);
        let Some(text) = node.non_empty().filter(|_| !is_open(subject, node)) else {
            continue;
        };
        let object = yaml::to_json(text).ok();
        if object
            .as_ref()
            .is_none_or(|it| it["kind"] != kind || it["apiVersion"] != version)
        {
            report
                .at(node, format!("this is no {kind}, so {EXITS}"))
                .remedy(format!("write a whole {kind} of {version}"))
                // The operator's own reader may take what ours does not.
                .only_warn_if(object.is_none());
        }
    }
}

rules!(
    /// The operator reads its configuration once, when it starts. A value that it cannot read lies
    /// in wait until then, and the panic does not name the key. The databases run on without it.
    #[deny(Configuration)]
    #[remedy("correct the value")]
    #[examples(
        example("data.enable_shm_volume", "enable_shm_volume: 'yes'", "enable_shm_volume: \
                 'true'").config_map(),
        example("data.workers", "workers: 8", "workers: '8'").config_map(),
        example("data.toleration", "toleration: 'key:a:b'", "toleration: 'key:a'").config_map(),
        example("data.cluster_labels", "cluster_labels: 'app: db'", "cluster_labels: \
                 'app:db'").config_map(),
        example("configuration.resync_period", "resync_period: 1d", "resync_period: \
                 24h").configuration(),
        example("configuration.users", "users: []", "users: {}").configuration(),
        example("configuration.max_instances", "max_instances: -5", "").configuration(),
    )]
    fn operator_value_invalid<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for (name, node) in top(subject).fields().filter(|_| !is_config_map(subject)) {
            if is_section(name) && node.is_set() && !node.is_map() {
                report
                    .at(node, "the API server refuses this type")
                    .remedy("write a map");
            }
        }
        for entry in entries(subject) {
            let is_read = entry.is_in_its_place(subject) && entry.node.is_set();
            let setting = entry
                .setting
                .filter(|it| is_read && it.is_read_by(subject.settings.release()));
            let setting = setting.filter(|_| !is_open(subject, entry.node));
            if let Some(fault) = setting.and_then(|it| fault_of(subject, &entry, it.form)) {
                report
                    .at(
                        entry.node,
                        format!("this value is not valid: {}", fault.consequence),
                    )
                    .remedy(fault.remedy)
                    .only_warn_if(!fault.is_fatal);
            }
        }
        check_labels(subject, report);
    }

    /// Each of these values can be read, and still the operator ends at its next start, or fails
    /// every sync. The databases run on without it.
    #[deny(Configuration)]
    #[remedy("correct the settings")]
    #[examples(
        example(
            "data.set_memory_request_to_limit",
            "set_memory_request_to_limit: 'true'",
            "set_memory_request_to_limit: 'true', default_memory_request: 1Gi, \
             default_memory_limit: 1Gi",
        )
        .config_map(),
        example("data.workers", "workers: ''", "workers: '1'").config_map(),
        example("configuration.kubernetes", "kubernetes: null", "").configuration(),
    )]
    fn operator_cannot_run<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let settings = subject.settings;
        if is_config_map(subject) {
            check_config_map(subject, report);
        } else if top(subject).is_set() && !top(subject).get("kubernetes").is_set() {
            report
                .at(
                    top(subject).get("kubernetes"),
                    "without this section the operator has no \
                                      names for Secrets, and can sync no cluster",
                )
                .remedy("add kubernetes: {}");
        }
        if settings.connection_pooler_user == settings.super_username
            && !is_open(subject, place_of(subject, "super_username"))
        {
            let places =
                ["connection_pooler_user", "super_username"].map(|it| place_of(subject, it));
            report
                .at(
                    places[usize::from(!places[0].is_set())],
                    format!("the pooler's user is the superuser, so {EXITS}"),
                )
                .remedy("give connection_pooler_user a name of its own");
        }
        check_numbers(subject, report);
        check_definitions(subject, report);
        let watched = place_of(subject, "watched_namespace");
        if watched
            .non_empty()
            .is_some_and(|it| it != "*" && !is_dns_label(it) && !is_open(subject, watched))
        {
            report
                .at(
                    watched,
                    format!(
                        "this is no namespace, so {EXITS}, unless its variable \
                                      WATCHED_NAMESPACE is set"
                    ),
                )
                .remedy("write one namespace, or * for all")
                .only_warn_if(true);
        }
    }
);
