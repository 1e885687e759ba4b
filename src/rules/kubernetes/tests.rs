//! Verdicts that depend on the surroundings, the namespace or the operator's settings.

use crate::rules::engine::rule::When;
use crate::rules::tests::{found, lines, on_example};
use crate::rules::{Policies, Policy, all, config, example, explain};

/// The findings on an update or a create, among these objects.
fn found_among(
    among: &'static str,
    change: &str,
    old: Option<&str>,
    policy: &Policy,
) -> Vec<String> {
    let example = example("", "", "").among(among);
    let manifest = |change| example.manifest(change).unwrap();
    let (new, old) = (manifest(change), old.map(manifest));
    lines(&explain::verdict(
        When::Always,
        (&new, old.as_ref()),
        &example.inventory().unwrap(),
        policy,
    ))
}

#[test]
fn a_rule_about_the_surroundings_is_silent_where_they_are_unknown() {
    for rule in
        all().filter(|rule| rule.when == When::Surroundings || rule.id == "volume-cannot-grow")
    {
        for example in rule.examples {
            let verdict = on_example(rule, &example.among(""), example.fails);
            assert!(
                verdict.findings().all(|it| it.rule != rule.id),
                "{}",
                rule.id
            );
        }
    }
}

#[test]
fn the_claims_settle_whether_a_smaller_size_is_a_shrink() {
    let with = |among, old| found_among(among, "", Some(old), &Policy::default());
    let (grown, failed) = (
        "volume: {size: 8Gi}",
        "volume: {size: 8Gi}, status: {PostgresClusterStatus: SyncFailed}",
    );
    let stuck = "{kind: PersistentVolumeClaim, metadata: {name: pgdata-shop-db-1}, spec: \
                 {resources: {requests: {storage: 8Gi}}}, status: {capacity: {storage: 5Gi}}}";
    let large = "{kind: PersistentVolumeClaim, metadata: {name: pgdata-shop-db-1}, spec: \
                 {resources: {requests: {storage: 8Gi}}}}";
    let of_another = "{kind: PersistentVolumeClaim, metadata: {name: pgdata-shop-db-1-0}}";
    assert_eq!(with(stuck, grown), ["Warn volume-shrink spec.volume.size"]);
    assert_eq!(with(large, failed), ["Deny volume-shrink spec.volume.size"]);
    assert_eq!(
        with(of_another, grown),
        ["Deny volume-shrink spec.volume.size"]
    );
}

#[test]
fn growth_is_refused_only_where_a_claim_that_must_grow_cannot() {
    const FIXED: &str = "{kind: StorageClass, metadata: {name: slow}}";
    const ELASTIC_CLAIM: &str = "{kind: StorageClass, metadata: {name: slow}}, {kind: \
                                 StorageClass, metadata: {name: fast}, allowVolumeExpansion: \
                                 true}, {kind: PersistentVolumeClaim, metadata: {name: \
                                 pgdata-shop-db-0}, spec: {storageClassName: fast}}";
    const FIXED_CLAIM: &str = "{kind: StorageClass, metadata: {name: slow}}, {kind: \
                               PersistentVolumeClaim, metadata: {name: pgdata-shop-db-0}, spec: \
                               {storageClassName: slow}}";
    for (among, settings, expected) in [
        (FIXED_CLAIM, "", "Deny volume-cannot-grow spec.volume.size"),
        (FIXED_CLAIM, "storage_resize_mode: ebs", ""),
        (ELASTIC_CLAIM, "", ""),
        (FIXED, "", "Warn volume-cannot-grow spec.volume.size"),
    ] {
        let policy = config::parse(&format!("operator: {{{settings}}}")).unwrap();
        let (new, old) = (
            "volume: {size: 8Gi, storageClass: slow}",
            "volume: {storageClass: slow}",
        );
        assert_eq!(
            found_among(among, new, Some(old), &policy).concat(),
            expected,
            "{among}"
        );
    }
}

#[test]
fn an_owner_that_was_made_may_leave_the_users() {
    let with = |status| {
        let old = format!(
            "users: {{app: []}}, databases: {{orders: app}}, status: {{PostgresClusterStatus: \
             {status}}}"
        );
        found("databases: {orders: app}", Some(&old), &Policy::default()).concat()
    };
    assert_eq!(
        with("Running"),
        "Warn database-owner-unknown spec.databases[orders]"
    );
    assert_eq!(
        with("CreateFailed"),
        "Deny database-owner-unknown spec.databases[orders]"
    );
}

#[test]
fn overrides_hold_by_the_labels_of_the_namespace_and_never_refuse_on_a_guess() {
    let policy = config::parse(
        "overrides:
- {namespaceSelector: {matchLabels: {tier: production}}, rules: {single-instance: deny, \
         unprotected: warn}}
- namespaceSelector: {matchExpressions: [{key: stage, operator: In, values: [trial]}]}
  rules: {single-instance: off, node-port-with-cluster-ip: off}
- {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: shop}}, rules: {no-backups: \
         warn}}",
    )
    .unwrap();
    let rules = |among| {
        let findings = found_among(
            among,
            "numberOfInstances: 1, service: {nodePort: 30432}",
            None,
            &policy,
        );
        findings
            .iter()
            .map(|line| line.rsplit_once(' ').unwrap().0)
            .collect::<Vec<_>>()
            .join(", ")
    };
    for (among, expected) in [
        (
            "{kind: Namespace, metadata: {name: shop}}",
            "Deny node-port-with-cluster-ip, Warn no-backups",
        ),
        (
            "{kind: Namespace, metadata: {name: shop, labels: {tier: production}}}",
            "Deny node-port-with-cluster-ip, Deny single-instance, Warn no-backups, Warn \
             unprotected",
        ),
        (
            "{kind: Namespace, metadata: {name: shop, labels: {tier: production, stage: trial, \
             pgwarden.dev/protect: 'true'}}}",
            "Warn no-backups",
        ),
        ("", "Warn node-port-with-cluster-ip, Warn no-backups"),
    ] {
        assert_eq!(rules(among), expected);
    }
}

#[test]
fn while_the_settings_are_in_doubt_only_refusals_that_rest_on_them_are_waived() {
    let policies = Policies::new(
        Policy::default().into(),
        Vec::new(),
        Some("no right".into()),
    );
    let change = "databases: {orders: nobody}, users: {ShopApp: []}, service: {nodePort: 30432}";
    let severities = |controller| {
        let annotated = format!(
            "metadata: {{annotations: {{acid.zalan.do/controller: '{controller}'}}}}, {change}"
        );
        found(
            &annotated,
            None,
            policies.of_cluster("shop", Some(controller)),
        )
    };
    let certain = [
        "Deny node-port-with-cluster-ip spec.service.nodePort",
        "Deny user-name-invalid spec.users[ShopApp]",
    ];
    for (controller, severity) in [("", "Warn"), ("pgwarden", "Deny")] {
        let owner = format!("{severity} database-owner-unknown spec.databases[orders]");
        assert_eq!(severities(controller), [certain[0], certain[1], &owner]);
    }
}

#[test]
fn claims_prove_no_size_where_the_operator_grows_the_disks_behind_them() {
    let claim = "{kind: PersistentVolumeClaim, metadata: {name: pgdata-shop-db-0}}";
    let policy = config::parse("operator: {storage_resize_mode: ebs}").unwrap();
    assert_eq!(
        found_among(claim, "", Some("volume: {size: 50Gi}"), &policy),
        ["Deny volume-shrink spec.volume.size"]
    );
}
