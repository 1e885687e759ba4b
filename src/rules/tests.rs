//! Runs every rule's examples, and tests what holds across rules.

mod dispatch;
mod secrets;
mod what_works;

use std::collections::HashSet;

use proptest::prelude::*;
use serde_json::Value;

use super::*;
use crate::model::inventory::Inventory;
use crate::rules::engine::example::{Example, example};
use crate::rules::engine::judge::Verdict;
use crate::rules::engine::policy::{Level, Policy};
use crate::rules::engine::rule::When;
use crate::testing::{any_json, seeded};

fn verdict(when: When, new: &Value, old: Option<&Value>, policy: &Policy) -> Verdict {
    explain::verdict(when, (new, old), &Inventory::default(), policy)
}

fn in_circumstances_of(
    (rule, example): (&Rule, &Example),
    when: When,
    manifests: (&Value, Option<&Value>),
) -> Verdict {
    let policy = explain::policy_of(rule, example).unwrap();
    explain::verdict(when, manifests, &example.inventory().unwrap(), &policy)
}

pub fn on_example(rule: &Rule, example: &Example, change: &str) -> Verdict {
    explain::on_example(rule, example, change).unwrap_or_else(|error| panic!("{error} in {change}"))
}

pub fn lines(verdict: &Verdict) -> Vec<String> {
    verdict
        .findings()
        .map(|finding| format!("{:?} {} {}", finding.severity, finding.rule, finding.path))
        .collect()
}

/// `SEVERITY RULE PATH` for each finding on a changed minimal manifest.
pub fn found(change: &str, old: Option<&str>, policy: &Policy) -> Vec<String> {
    let manifest = |change| example("", "", "").manifest(change).unwrap();
    lines(&verdict(
        When::Always,
        &manifest(change),
        old.map(manifest).as_ref(),
        policy,
    ))
}

#[test]
fn every_rule_fires_on_its_examples_and_not_on_their_valid_neighbours() {
    let mut faults = Vec::new();
    for rule in all() {
        assert!(
            !rule.examples.is_empty() && !rule.why.is_empty() && !rule.remedy.is_empty(),
            "{} is incomplete",
            rule.id
        );
        for example in rule.examples {
            let failing = lines(&on_example(rule, example, example.fails));
            if !failing.contains(&format!("{:?} {} {}", rule.severity, rule.id, example.path)) {
                faults.push(format!(
                    "{} must fire at {} on {}, but: {failing:?}",
                    rule.id, example.path, example.fails
                ));
            }
            let passing = on_example(rule, example, example.passes);
            if passing
                .findings()
                .any(|finding| finding.rule == rule.id || finding.severity == Severity::Deny)
            {
                faults.push(format!(
                    "{} must pass {}, but: {:?}",
                    rule.id,
                    example.passes,
                    lines(&passing)
                ));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn no_rule_refuses_an_update_that_changes_nothing() {
    for (rule, example) in
        all().flat_map(|rule| rule.examples.iter().map(move |example| (rule, example)))
    {
        let manifest = example.manifest(example.fails).unwrap();
        let verdict =
            in_circumstances_of((rule, example), When::Always, (&manifest, Some(&manifest)));
        assert_eq!(verdict.refusals, [], "on an example of {}", rule.id);
    }
}

#[test]
fn rule_ids_are_unique() {
    let mut seen = HashSet::new();
    assert_eq!(all().map(|rule| rule.id).find(|id| !seen.insert(*id)), None);
}

#[test]
fn an_update_is_refused_only_for_what_it_introduces() {
    let old = "service: {nodePort: 30432}";
    assert_eq!(
        found(
            "service: {nodePort: 30432}, patroni: {switchover: {enabled: true, type: Failover}}",
            Some(old),
            &Policy::default()
        ),
        [
            "Deny failover-needs-target spec.patroni.switchover.targetInstance",
            "Warn node-port-with-cluster-ip spec.service.nodePort"
        ]
    );
    assert_eq!(
        found("service: {nodePort: 30433}", Some(old), &Policy::default()),
        ["Deny node-port-with-cluster-ip spec.service.nodePort"]
    );
}

#[test]
fn an_old_mistake_may_move_in_its_list_but_excuses_no_second_one() {
    let old = Some("allowedSourceRanges: [8]");
    assert_eq!(
        found("allowedSourceRanges: [a, 8]", old, &Policy::default()),
        ["Warn wrong-type spec.allowedSourceRanges[1]"]
    );
    assert_eq!(
        found("allowedSourceRanges: [8, 8]", old, &Policy::default()),
        [
            "Deny wrong-type spec.allowedSourceRanges[1]",
            "Warn wrong-type spec.allowedSourceRanges[0]"
        ]
    );
}

#[test]
fn an_object_being_deleted_is_let_through() {
    let change =
        "metadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}, service: {nodePort: 30432}";
    assert_eq!(found(change, Some(""), &Policy::default()), [""; 0]);
}

#[test]
fn policy_and_the_allow_annotation_change_the_severity() {
    let (change, warned) = (
        "service: {nodePort: 30432}",
        ["Warn node-port-with-cluster-ip spec.service.nodePort"],
    );
    let at = |level| Policy {
        rules: [("node-port-with-cluster-ip".to_owned(), level)].into(),
        ..Policy::default()
    };
    assert_eq!(found(change, None, &at(Level::Warn)), warned);
    assert_eq!(found(change, None, &at(Level::Off)), [""; 0]);
    assert_eq!(
        found(
            change,
            None,
            &Policy {
                warn_only: true,
                ..at(Level::Deny)
            }
        ),
        warned
    );
    let allowed = format!(
        "metadata: {{annotations: {{pgwarden.dev/allow: 'wrong-type, \
         node-port-with-cluster-ip'}}}}, {change}"
    );
    assert_eq!(found(&allowed, None, &Policy::default()), warned);
}

#[test]
fn findings_are_capped_and_the_rest_is_counted() {
    let mut manifest = example("", "", "").manifest("").unwrap();
    manifest["spec"]["allowedSourceRanges"] = (0..250).collect();
    let verdict = verdict(When::Always, &manifest, None, &Policy::default());
    assert_eq!(
        (verdict.refusals.len(), verdict.unlisted_refusals),
        (100, 150)
    );
}

#[test]
fn one_new_mistake_is_found_and_named_behind_thousands_of_old_ones() {
    let with_ranges = |count: usize| {
        let mut manifest = example("", "", "").manifest("").unwrap();
        manifest["spec"]["allowedSourceRanges"] = (0..count).collect();
        manifest
    };
    let (old, policy) = (with_ranges(5000), Policy::default());
    let unchanged = verdict(When::Always, &old, Some(&old), &policy);
    assert_eq!(
        (unchanged.refusals.len(), unchanged.unlisted_refusals),
        (0, 0)
    );
    assert_eq!(unchanged.warnings.len() + unchanged.unlisted_warnings, 5000);
    let grown = verdict(When::Always, &with_ranges(5001), Some(&old), &policy);
    let refused: Vec<_> = grown
        .refusals
        .iter()
        .map(|finding| (finding.rule, &*finding.path))
        .collect();
    assert_eq!(refused, [("wrong-type", "spec.allowedSourceRanges[5000]")]);
}

#[test]
fn a_malformed_line_is_found_at_the_end_of_a_very_long_pg_hba() {
    let mut manifest = example("", "", "").manifest("").unwrap();
    let sound = "local all all trust\n".repeat(5000);
    manifest["spec"]["patroni"] = serde_json::json!({"pg_hba": [sound, "x\n".repeat(5000), "y"]});
    let verdict = verdict(When::Always, &manifest, None, &Policy::default());
    let last = verdict.refusals.last().unwrap();
    assert_eq!(
        (last.rule, &*last.path),
        ("hba-line-malformed", "spec.patroni.pg_hba[2]")
    );
}

#[test]
fn only_the_operator_makes_an_owner_from_its_infrastructure_or_team_roles() {
    for settings in ["infrastructure_roles: [robot]", "enable_teams_api: true"] {
        let policy = crate::rules::config::parse(&format!("operator: {{{settings}}}")).unwrap();
        let refusals = [
            "",
            "metadata: {annotations: {acid.zalan.do/controller: pgwarden}},",
        ]
        .map(|mode| {
            let change = format!("{mode} databases: {{orders: robot}}");
            let manifest = example("", "", "").manifest(&change).unwrap();
            let refusals = verdict(When::Always, &manifest, None, &policy).refusals;
            refusals
                .iter()
                .map(|finding| format!("{} {}", finding.rule, finding.path))
                .collect::<String>()
        });
        assert_eq!(
            refusals,
            ["", "database-owner-unknown spec.databases[orders]"]
        );
    }
}

fn pointers(value: &Value, prefix: String, into: &mut Vec<String>) {
    match value {
        Value::Object(fields) => fields.iter().for_each(|(key, child)| {
            pointers(child, format!("{prefix}/{}", key.replace('/', "~1")), into)
        }),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .for_each(|(index, child)| pointers(child, format!("{prefix}/{index}"), into)),
        _ => {}
    }
    into.push(prefix);
}

#[proptest::property_test(config = seeded(3000))]
fn any_value_anywhere_gives_messages_of_one_printable_line(
    which: prop::sample::Index,
    place: prop::sample::Index,
    #[strategy = any_json()] value: Value,
) {
    let examples: Vec<_> = all()
        .flat_map(|rule| rule.examples.iter().map(move |example| (rule, example)))
        .collect();
    let (rule, example) = which.get(&examples);
    let mut manifest = example.manifest(example.fails).unwrap();
    let mut places = Vec::new();
    pointers(&manifest, String::new(), &mut places);
    *manifest
        .pointer_mut(&places[place.index(places.len())])
        .unwrap() = value;
    let old = example.old.map(|old| example.manifest(old).unwrap());
    for finding in
        in_circumstances_of((rule, example), rule.when, (&manifest, old.as_ref())).findings()
    {
        prop_assert!(
            !finding.to_string().contains(char::is_control),
            "{finding:?}"
        );
    }
}

#[test]
fn what_works_on_other_versions_is_not_refused_there() {
    for change in [
        "postgresql: {version: '13'}, patroni: {pg_hba: [local all all trust, 'hostssl \
         all,replication all all md5 clientcert=1']}",
        "postgresql: {version: '19', parameters: {hba_file: /a}}, patroni: {pg_hba: [host all all \
         all reject]}",
    ] {
        assert_eq!(found(change, None, &Policy::default()), [""; 0]);
    }
}

#[test]
fn promoting_a_standby_or_waking_a_cluster_is_not_refused_for_a_mistake_that_lay_dormant() {
    let mistake = "databases: {orders: nobody}";
    for old in ["standby: {standby_host: a}", "numberOfInstances: 0"] {
        let findings = found(
            mistake,
            Some(&format!("{mistake}, {old}")),
            &Policy::default(),
        );
        assert_eq!(
            findings[0],
            "Warn database-owner-unknown spec.databases[orders]"
        );
    }
}

#[test]
fn what_the_operator_gets_round_is_not_refused() {
    let unlimited = "metadata: {annotations: {unlimited: 'true'}}, numberOfInstances: 3, patroni: \
                     {switchover: {enabled: true, targetInstance: shop-db-2}}";
    let few_libraries = "postgresql: {parameters: {shared_preload_libraries: bg_mon}}";
    let both = "{name: POSTGRES_PASSWORD, value: a, valueFrom: {}}";
    for (settings, old, change) in [
        ("", Some("volume: {size: 1500Mi}"), "volume: {size: 1Gi}"),
        ("storage_resize_mode: off", Some("volume: {size: 50Gi}"), ""),
        (
            "",
            Some("numberOfInstances: 0"),
            "postgresql: {version: '16'}",
        ),
        (
            "maintenance_windows: ['01:00-02:00']",
            Some(""),
            "postgresql: {version: '16'}",
        ),
        (
            "max_instances: 2, ignore_instance_limits_annotation_key: unlimited",
            None,
            unlimited,
        ),
        ("docker_image: example.com/ours", None, few_libraries),
        (
            "secret_name_template: '{cluster}-{username}'",
            None,
            "preparedDatabases: {_shop: {defaultUsers: true}}",
        ),
        ("", None, "service: {type: ClusterIP, nodePort: 0}"),
        (
            "",
            None,
            "databases: {shop: shop_orders_owner}, preparedDatabases: {shop: {schemas: {orders: \
             {}}}}",
        ),
        (
            "",
            None,
            &format!("sidecars: [{{image: a, env: [{both}]}}]"),
        ),
        (
            "",
            None,
            "postgresql: {parameters: {Log_Destination: stdout}}",
        ),
    ] {
        let mut refusals = found(
            change,
            old,
            &config::parse(&format!("operator: {{{settings}}}")).unwrap(),
        );
        refusals.retain(|finding| finding.starts_with("Deny"));
        assert_eq!(refusals, [""; 0], "{change}");
    }
}

#[test]
fn a_value_that_the_kubelet_fills_in_is_not_judged_and_one_that_stays_literal_is() {
    let findings = |change: &str| found(change, None, &Policy::default());
    let parameter = |name| format!("postgresql: {{parameters: {{{name}: $(A)}}}}");
    let option = |name| format!("patroni: {{initdb: {{{name}: $(A)}}}}");
    for change in [
        parameter("log_destination"),
        parameter("shared_preload_libraries"),
        parameter("shared_buffers"),
        parameter("ssl"),
        option("encoding"),
        option("locale"),
        option("wal-segsize") + ", postgresql: {parameters: {min_wal_size: 4MB}}",
        "patroni: {pg_hba: [host all all $(POD_IP)/32 md5]}".to_owned(),
        "standby: {standby_host: a, standby_port: $(A)}".to_owned(),
    ] {
        assert_eq!(findings(&change), [""; 0], "{change}");
    }
    let managed = "metadata: {annotations: {acid.zalan.do/controller: pgwarden}}";
    for (change, finding) in [
        (
            parameter("timezone"),
            "Deny time-zone-unknown spec.postgresql.parameters[timezone]",
        ),
        (
            option("data-checksums"),
            "Deny initdb-switch-not-true spec.patroni.initdb[data-checksums]",
        ),
        (
            format!("{managed}, {}", option("encoding")),
            "Deny initdb-encoding-unknown spec.patroni.initdb[encoding]",
        ),
    ] {
        assert_eq!(findings(&change), [finding]);
    }
}

#[test]
fn the_last_step_of_a_crunchy_upgrade_is_not_refused_against_a_manifest_from_git() {
    let manifest = |change| example("", "", "").crunchy().manifest(change).unwrap();
    let old = manifest("postgresVersion: 16, shutdown: true");
    let findings = lines(&verdict(
        When::Offline,
        &manifest(""),
        Some(&old),
        &Policy::default(),
    ));
    assert!(
        findings.contains(&"Warn pgo-version-changed spec.postgresVersion".to_owned()),
        "{findings:?}"
    );
}
