//! The two webhook configurations.

use std::collections::BTreeSet;

use k8s_openapi::api::admissionregistration::v1::{
    MatchCondition, MutatingWebhook, MutatingWebhookConfiguration, RuleWithOperations,
    ValidatingWebhook, ValidatingWebhookConfiguration, WebhookClientConfig,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use kube::api::ObjectMeta;

use super::endpoint::{
    CRD_PATH, CRD_WITHOUT_CONVERSION_PATH, Endpoint, OPERATOR_PATH, PROTECTED_PATH, STATUS_PATH,
    VALIDATE_PATH,
};
use crate::model::key::Key;
use crate::model::metadata::{
    ALLOW_ANNOTATION, CONTROLLER_ANNOTATION, MANAGED_BY_LABEL, MANAGER, NAME_LABEL,
    PROTECT_ANNOTATION, TRIGGER_ANNOTATION,
};
use crate::model::names::DATA_VOLUME;
use crate::model::operator::Own;
use crate::model::resource::{CRD_NAME, GROUP, PLURAL};
use crate::model::{binding, crunchy};
use crate::syntax::names::{is_dns_label, is_dns_subdomain};

/// The name of both configurations.
pub const NAME: &str = "pgwarden";
/// The start of the name of the hook that the server adds.
pub const OPERATOR_HOOK: &str = "operator";
/// The other policy, `Equivalent`, would put conversion in the path of every call.
const MATCH_POLICY: &str = "Exact";

/// In an upgrade or a rollback, the hooks change before the CRD's versions do.
const EVERY_VERSION: &[&str] = &["*"];

/// Whether the CRD is to have v2beta1. It is stored as the path of the CRD hook, where the hook and
/// the reconciler of every replica see the same value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Conversion,
    NoConversion,
}

impl Mode {
    pub fn registered_in(configuration: &MutatingWebhookConfiguration) -> Self {
        let mut paths = configuration.webhooks.iter().flatten().filter_map(|hook| {
            let WebhookClientConfig { url, service, .. } = &hook.client_config;
            url.as_ref().or_else(|| service.as_ref()?.path.as_ref())
        });
        if paths.any(|path| path.ends_with(CRD_WITHOUT_CONVERSION_PATH)) {
            Self::NoConversion
        } else {
            Self::Conversion
        }
    }

    pub fn crd_path(self) -> &'static str {
        match self {
            Self::Conversion => CRD_PATH,
            Self::NoConversion => CRD_WITHOUT_CONVERSION_PATH,
        }
    }
}

fn metadata() -> ObjectMeta {
    ObjectMeta {
        name: Some(NAME.to_owned()),
        labels: Some([(MANAGED_BY_LABEL.to_owned(), MANAGER.to_owned())].into()),
        ..ObjectMeta::default()
    }
}

fn rule(group: &str, versions: &[&str], resource: &str, operations: &[&str]) -> RuleWithOperations {
    let list = |words: &[&str]| Some(words.iter().map(|word| (*word).to_owned()).collect());
    RuleWithOperations {
        api_groups: list(&[group]),
        api_versions: list(versions),
        resources: list(&[resource]),
        operations: list(operations),
        scope: None,
    }
}

fn deletes(group: &str, resource: &str) -> RuleWithOperations {
    rule(group, &["v1"], resource, &["DELETE"])
}

fn condition(name: &str, expression: impl Into<String>) -> MatchCondition {
    MatchCondition {
        name: name.to_owned(),
        expression: expression.into(),
    }
}

fn not_being_deleted() -> MatchCondition {
    condition(
        "not-being-deleted",
        "oldObject == null || !has(oldObject.metadata.deletionTimestamp)",
    )
}

/// These conditions keep from the webhook every write that must still work during an outage of
/// pgwarden. `annotations` are those that the rules read.
fn needs_a_verdict(annotations: &[&str]) -> Vec<MatchCondition> {
    let annotation =
        |object: &str, key: &str| format!("{object}.metadata.?annotations[?{key}].orValue('')");
    let keys: Vec<String> = annotations.iter().map(|key| format!("'{key}'")).collect();
    let changes_spec = "object.?spec.orValue({}) != oldObject.?spec.orValue({})";
    let changes_annotation = format!(
        "[{}].exists(key, {} != {})",
        keys.join(", "),
        annotation("object", "key"),
        annotation("oldObject", "key")
    );
    let protection = annotation("oldObject", &format!("'{PROTECT_ANNOTATION}'"));
    vec![
        not_being_deleted(),
        condition(
            "update-changes-spec-or-annotations",
            format!("request.operation != 'UPDATE' || {changes_spec} || {changes_annotation}"),
        ),
        condition(
            "delete-of-protected",
            format!("request.operation != 'DELETE' || {protection} == 'true'"),
        ),
    ]
}

/// A hook that fails closed.
fn hook(
    endpoint: &Endpoint,
    name: &str,
    rules: Vec<RuleWithOperations>,
    conditions: Vec<MatchCondition>,
) -> ValidatingWebhook {
    ValidatingWebhook {
        name: format!("{name}.pgwarden.dev"),
        client_config: endpoint.client_config(VALIDATE_PATH),
        rules: Some(rules),
        match_conditions: Some(conditions),
        match_policy: Some(MATCH_POLICY.to_owned()),
        namespace_selector: None,
        object_selector: None,
        admission_review_versions: vec!["v1".to_owned()],
        side_effects: "None".to_owned(),
        failure_policy: Some("Fail".to_owned()),
        timeout_seconds: Some(10),
    }
}

/// The hooks that only work by lookups. They fail open, so that an outage of pgwarden holds up
/// nothing that is not a cluster, or marked as protected itself.
fn hooks_with_lookups(endpoint: &Endpoint) -> [ValidatingWebhook; 4] {
    let open = |name, rule, more: Option<MatchCondition>, seconds| ValidatingWebhook {
        failure_policy: Some("Ignore".to_owned()),
        timeout_seconds: Some(seconds),
        ..hook(
            endpoint,
            name,
            vec![rule],
            [not_being_deleted()].into_iter().chain(more).collect(),
        )
    };
    let guard = |name, group, resource, more, seconds| ValidatingWebhook {
        client_config: endpoint.client_config(PROTECTED_PATH),
        ..open(name, deletes(group, resource), more, seconds)
    };
    let new_spec = "oldObject == null || object.?spec.orValue({}) != oldObject.?spec.orValue({})";
    let our_crds = format!(
        "oldObject.metadata.name in ['{CRD_NAME}', '{}']",
        crunchy::CRD_NAME
    );
    let of_instance = format!(
        "oldObject.metadata.name.startsWith('{DATA_VOLUME}-') || '{}' in \
         oldObject.metadata.?labels.orValue({{}})",
        crunchy::INSTANCE_LABEL
    );
    let bindings = rule(
        binding::GROUP,
        &["v1"],
        binding::PLURAL,
        &["CREATE", "UPDATE"],
    );
    [
        open(
            binding::PLURAL,
            bindings,
            Some(condition("changes-spec", new_spec)),
            2,
        ),
        guard("namespaces", "", "namespaces", None, 2),
        guard(
            "crds",
            "apiextensions.k8s.io",
            "customresourcedefinitions",
            Some(condition("of-clusters", our_crds)),
            5,
        ),
        guard(
            "claims",
            "",
            "persistentvolumeclaims",
            Some(condition("of-an-instance", of_instance)),
            2,
        ),
    ]
}

/// The hook for deletes of a Namespace with the label that protects it, and of the clusters in it.
fn hook_for_protected_namespaces(endpoint: &Endpoint) -> ValidatingWebhook {
    let rules = vec![
        rule(GROUP, EVERY_VERSION, PLURAL, &["DELETE"]),
        rule(
            crunchy::GROUP,
            &["v1beta1", "v1"],
            crunchy::PLURAL,
            &["DELETE"],
        ),
        deletes("", "namespaces"),
    ];
    ValidatingWebhook {
        client_config: endpoint.client_config(PROTECTED_PATH),
        namespace_selector: Some(with_label(PROTECT_ANNOTATION, ["true".to_owned()])),
        ..hook(
            endpoint,
            "protected-namespaces",
            rules,
            vec![not_being_deleted()],
        )
    }
}

/// `hooks` with one that matches just the operator's own `objects`, or `None` if they are so
/// already. It fails open, and the user's namespace selector, which is about clusters, does not
/// narrow it.
pub fn with_operator_hook(
    hooks: &[ValidatingWebhook],
    objects: &BTreeSet<(Own, Key)>,
) -> Option<Vec<ValidatingWebhook>> {
    let endpoint = Endpoint::of_validation(hooks.first()?.client_config.clone())?;
    // The names go into an expression.
    let objects = objects
        .iter()
        .filter(|(_, key)| is_dns_label(&key.namespace) && is_dns_subdomain(&key.name));
    let names = objects
        .clone()
        .map(|(kind, key)| format!("'{}/{key}'", kind.name()));
    let is_named = format!(
        "request.kind.kind + '/' + request.namespace + '/' + object.metadata.?name.orValue('') in \
         [{}]",
        Vec::from_iter(names).join(", ")
    );
    let namespaces = BTreeSet::from_iter(objects.map(|(_, key)| key.namespace.clone()));
    let rules = Own::HOOKED
        .map(Own::resource)
        .map(|(group, plural)| rule(group, &["v1"], plural, &["CREATE", "UPDATE"]));
    let conditions = vec![not_being_deleted(), condition("of-the-operator", is_named)];
    let is_needed = !namespaces.is_empty();
    let wanted = ValidatingWebhook {
        client_config: endpoint.client_config(OPERATOR_PATH),
        failure_policy: Some("Ignore".to_owned()),
        namespace_selector: Some(with_label(NAME_LABEL, namespaces)),
        ..hook(&endpoint, OPERATOR_HOOK, rules.into(), conditions)
    };
    let (ours, mut others): (Vec<_>, Vec<_>) =
        hooks.iter().cloned().partition(|it| it.name == wanted.name);
    let is_as_wanted = |it: &ValidatingWebhook| {
        (&it.client_config, &it.match_conditions)
            == (&wanted.client_config, &wanted.match_conditions)
    };
    let is_current = ours.first().map_or(!is_needed, is_as_wanted);
    others.extend(is_needed.then_some(wanted));
    (!is_current).then_some(others)
}

fn with_label(key: &str, values: impl IntoIterator<Item = String>) -> LabelSelector {
    let requirement = LabelSelectorRequirement {
        key: key.to_owned(),
        operator: "In".to_owned(),
        values: Some(values.into_iter().collect()),
    };
    LabelSelector {
        match_expressions: Some(vec![requirement]),
        match_labels: None,
    }
}

/// Narrows every hook to the namespaces that match `selector`.
pub fn narrow(configuration: &mut ValidatingWebhookConfiguration, selector: &LabelSelector) {
    for hook in configuration.webhooks.iter_mut().flatten() {
        let own = hook.namespace_selector.replace(selector.clone());
        if let Some((own, narrowed)) = own
            .and_then(|it| it.match_expressions)
            .zip(hook.namespace_selector.as_mut())
        {
            narrowed
                .match_expressions
                .get_or_insert_default()
                .extend(own);
        }
    }
}

/// With a `namespace_selector`, only resources in the namespaces that match are checked.
pub fn validating(
    endpoint: &Endpoint,
    namespace_selector: Option<&LabelSelector>,
) -> ValidatingWebhookConfiguration {
    let of_clusters = |group, versions: &[&str], plural, annotations: &[&str]| {
        let writes = rule(group, versions, plural, &["CREATE", "UPDATE", "DELETE"]);
        hook(endpoint, plural, vec![writes], needs_a_verdict(annotations))
    };
    let of_zalando = [
        TRIGGER_ANNOTATION,
        PROTECT_ANNOTATION,
        ALLOW_ANNOTATION,
        CONTROLLER_ANNOTATION,
    ];
    let of_crunchy = [
        crunchy::TRIGGER_ANNOTATION,
        crunchy::RESTORE_ANNOTATION,
        crunchy::BACKUP_ANNOTATION,
        PROTECT_ANNOTATION,
        ALLOW_ANNOTATION,
    ];
    // The first hook is the one from which the user's selector and the server's place are read.
    let mut hooks = vec![
        of_clusters(GROUP, EVERY_VERSION, PLURAL, &of_zalando),
        of_clusters(
            crunchy::GROUP,
            &["v1beta1", "v1"],
            crunchy::PLURAL,
            &of_crunchy,
        ),
        hook_for_protected_namespaces(endpoint),
    ];
    hooks.extend(hooks_with_lookups(endpoint));
    let mut configuration = ValidatingWebhookConfiguration {
        metadata: metadata(),
        webhooks: Some(hooks),
    };
    if let Some(selector) = namespace_selector {
        narrow(&mut configuration, selector);
    }
    configuration
}

pub fn mutating(endpoint: &Endpoint, mode: Mode) -> MutatingWebhookConfiguration {
    let hook = |name: &str, path, rule, conditions| MutatingWebhook {
        name: format!("{name}.pgwarden.dev"),
        client_config: endpoint.client_config(path),
        rules: Some(vec![rule]),
        match_conditions: Some(conditions),
        match_policy: Some(MATCH_POLICY.to_owned()),
        admission_review_versions: vec!["v1".to_owned()],
        side_effects: "None".to_owned(),
        failure_policy: Some("Ignore".to_owned()),
        timeout_seconds: Some(2),
        ..MutatingWebhook::default()
    };
    let manager = "request.options.fieldManager";
    let not_ours = condition(
        "not-written-by-pgwarden",
        format!("!has({manager}) || {manager} != '{MANAGER}'"),
    );
    let this_crd = condition(
        "only-the-postgresql-crd",
        format!("request.name == '{CRD_NAME}'"),
    );
    let statuses = rule(GROUP, EVERY_VERSION, "postgresqls/status", &["UPDATE"]);
    let crds = rule(
        "apiextensions.k8s.io",
        &["v1"],
        "customresourcedefinitions",
        &["CREATE", "UPDATE"],
    );
    MutatingWebhookConfiguration {
        metadata: metadata(),
        webhooks: Some(vec![
            hook("status", STATUS_PATH, statuses, vec![not_ours.clone()]),
            hook("crd", mode.crd_path(), crds, vec![this_crd, not_ours]),
        ]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mode_and_the_conversion_endpoint_follow_from_the_registration() {
        for endpoint in [
            Endpoint::url("[::1]:8443").trusting(Some("pem")),
            Endpoint::service("db", "pgwarden", 443),
        ] {
            for mode in [Mode::Conversion, Mode::NoConversion] {
                let configuration = mutating(&endpoint, mode);
                let found = Endpoint::registered_in(&configuration).unwrap();
                assert_eq!(found.for_conversion(), endpoint.for_conversion());
                assert_eq!(Mode::registered_in(&configuration), mode);
            }
        }
    }
}
