//! A rule that is left out of an update, or of a later round, would have had nothing new to say.

use serde_json::Value;

use super::lines;
use crate::document::Document;
use crate::model::surroundings::{Lookup, Source, Surroundings};
use crate::rules::engine::example::{Example, NAMESPACE, example};
use crate::rules::*;

/// Without a `reach`, the whole manifest is judged.
fn on_update(
    (rule, example): (&Rule, &Example),
    manifests: [&Value; 2],
    reach: Option<Reach>,
) -> Vec<String> {
    let [old, new] = manifests.map(Document::of_value);
    let policy = explain::policy_of(rule, example).unwrap();
    let inventory = example.inventory().unwrap();
    let answer = |lookup: &Lookup| inventory.answer(lookup, NAMESPACE, None);
    let answers = |lookups: &[Lookup]| lookups.iter().map(answer).collect();
    Surroundings::settle(Source::Files, answers, |surroundings| {
        let mut subject = Subject::new(
            example.kind,
            Operation::Update,
            new.root(),
            &policy.operator,
        )
        .within(NAMESPACE, surroundings)
        .replacing(old.root());
        reach.into_iter().for_each(|reach| subject.narrow(reach));
        lines(&judge(&subject, &policy))
    })
}

/// Each field of each example comes by itself: from nothing, from the valid neighbour, and from the
/// old manifest. The effect is taken for online, as it is while the cluster is stopped.
#[test]
fn an_update_of_one_field_is_told_of_every_finding_that_it_brings() {
    let (mut missed, mut count) = (Vec::new(), 0);
    let of_clusters = all().filter(|rule| rule.modes != [Mode::Configuration]);
    for case in of_clusters.flat_map(|rule| rule.examples.iter().map(move |it| (rule, it))) {
        let Example {
            fails, passes, old, ..
        } = *case.1;
        let new = case.1.manifest(fails).unwrap();
        for change in ["", passes].into_iter().chain(old) {
            let other = case.1.manifest(change).unwrap();
            let fields = [&new, &other].map(|it| it["spec"].as_object().unwrap().keys());
            let fields = fields.into_iter().flatten().map(|key| ["spec", key]);
            for [top, key] in fields.chain([["metadata", "annotations"], ["metadata", "labels"]]) {
                let mut old = new.clone();
                old[top][key] = other[top][key].clone();
                if old[top][key] == new[top][key] {
                    continue;
                }
                let standing = on_update(case, [&old, &old], None);
                let told = on_update(case, [&old, &new], Some(Reach::Online));
                let mut brought = on_update(case, [&old, &new], None);
                brought.retain(|it| !standing.contains(it));
                count += brought.len();
                brought.retain(|it| !told.contains(it));
                missed.extend(
                    brought
                        .iter()
                        .map(|it| format!("{it}, by {key} in {fails}")),
                );
            }
        }
    }
    assert!(missed.is_empty() && count > 500, "{count}: {missed:#?}");
}

#[test]
fn a_change_in_one_section_is_refused_for_what_it_brings_about_in_another() {
    let names = "postgresql: {parameters: {synchronous_standby_names: \"a,\\nb\"}}";
    let streams = "streams: [{applicationId: a, database: postgres, tables: {}}]";
    for (rule, standing, old, new) in [
        (
            "parameter-line-break",
            names,
            "patroni: {synchronous_mode: true}",
            "",
        ),
        (
            "hba-blocks-replication",
            "patroni: {pg_hba: [local all all trust]}",
            "postgresql: {parameters: {hba_file: /a}}",
            "",
        ),
        (
            "user-secret-collision",
            "users: {fes-user: []}",
            "",
            streams,
        ),
    ] {
        let example = example("", "", "");
        let manifests =
            [old, new].map(|it| example.manifest(&format!("{standing}, {it}")).unwrap());
        let told = on_update(
            (find(rule).unwrap(), &example),
            manifests.each_ref(),
            Some(Reach::Online),
        );
        assert!(told.concat().contains(&format!("Deny {rule}")), "{told:?}");
    }
}

#[test]
fn standing_warnings_come_back_as_far_as_the_update_reaches() {
    let example = example("", "", "").among("{kind: Secret, metadata: {name: other}}");
    let standing = "users: {admin: []}, spiloFSGroup: 103, tls: {secretName: gone}";
    let (user, secret) = (
        "Warn user-name-protected spec.users[admin]",
        "Warn object-missing spec.tls.secretName",
    );
    for (change, reach, expected) in [
        ("volume: {size: 8Gi}", Reach::Online, &[][..]),
        ("metadata: {labels: {a: b}}", Reach::Online, &[]),
        ("databases: {}", Reach::Online, &[user]),
        ("numberOfInstances: 1", Reach::Online, &[user]),
        ("patroni: {ttl: 40}", Reach::Servers, &[user]),
        ("teamId: other", Reach::Pods, &[user, secret]),
        ("numberOfInstances: 3", Reach::Online, &[user, secret]),
        (
            "enableConnectionPooler: true",
            Reach::Online,
            &[user, secret],
        ),
        ("enableLogicalBackup: true", Reach::Online, &[user, secret]),
    ] {
        let manifest = |change| example.manifest(&format!("{standing}, {change}")).unwrap();
        let (case, manifests) = (
            (all().next().unwrap(), &example),
            ["", change].map(manifest),
        );
        assert_eq!(
            on_update(case, manifests.each_ref(), Some(reach)),
            expected,
            "{change}"
        );
    }
}

#[test]
fn a_later_round_runs_only_the_rules_that_asked() {
    let (policy, mut progress) = (Policy::default(), Progress::default());
    let mut surroundings = Surroundings::open(Source::Cluster);
    // The manifest is swapped between the rounds, which shows which rules see it.
    let rounds = ["users: {admin: []}", "service: {nodePort: 30432}"].map(|change| {
        let manifest = example("", "", "").manifest(change).unwrap();
        let (kind, document) = (Kind::Postgresql, Document::of_value(&manifest));
        let subject = Subject::new(kind, Operation::Create, document.root(), &policy.operator);
        let verdict = resume(
            &subject.within(NAMESPACE, &surroundings),
            &policy,
            &mut progress,
        );
        let lookups = surroundings.take_lookups();
        surroundings.learn(lookups.clone(), vec![Some(Vec::new()); lookups.len()]);
        (lines(&verdict), verdict.rests_on_surroundings)
    });
    let user = "Warn user-name-protected spec.users[admin]".to_owned();
    let class = "Warn storage-class-no-default spec.volume.storageClass".to_owned();
    assert_eq!(
        rounds,
        [(vec![user.clone()], false), (vec![user, class], true)]
    );
}
