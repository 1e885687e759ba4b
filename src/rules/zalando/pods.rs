//! Rules about Pod settings that the operator drops, or copies unchecked.

use crate::model::spilo::POSTGRES_USER;
use crate::rules::engine::prelude::*;
use crate::rules::kubernetes::pods::{OPERATOR_VARIABLES, STATEFUL_SET_IS_REFUSED, variables};
use crate::rules::patroni::versions::stock_image;

rules!(
    /// The operator drops a variable that it sets itself, or that is repeated, whatever its case.
    #[warn(Operator)]
    #[remedy("remove it, and use the manifest's own field for the setting")]
    #[examples(example(
        "spec.env[0].name",
        "env: [{name: SPILO_CONFIGURATION, value: '{}'}]",
        "env: [{name: ALLOW_NOSSL, value: 'true'}]",
    ))]
    fn env_overridden<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
        for (variable, why) in variables(subject.spec, &OPERATOR_VARIABLES)
            .filter_map(|(variable, dropped)| Some((variable, dropped?)))
        {
            report.at(
                variable.get("name"),
                format!("{why}, so this entry is dropped"),
            );
        }
    }

    #[why(STATEFUL_SET_IS_REFUSED)]
    #[deny(Operator)]
    #[remedy("give it one of exec, httpGet, tcpSocket and grpc")]
    #[examples(example(
        "spec.livenessProbe",
        "livenessProbe: {periodSeconds: 5}",
        "livenessProbe: {httpGet: {path: /liveness, port: 8008}}",
    ))]
    fn probe_without_handler<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
        let probe = subject.spec.get("livenessProbe");
        if probe.is_map()
            && ["exec", "httpGet", "tcpSocket", "grpc"]
                .iter()
                .filter(|handler| probe.get(handler).is_set())
                .count()
                != 1
        {
            report
                .at(probe, "a probe needs exactly one way to ask")
                .only_warn_if(!probe.has_children());
        }
    }

    /// The operator means to fill in the selector and does not, so the constraint counts no Pod and
    /// spreads nothing.
    #[warn(Operator)]
    #[remedy("add a labelSelector that matches cluster-name")]
    #[examples(example(
        "spec.topologySpreadConstraints[0].labelSelector",
        "topologySpreadConstraints: [{maxSkew: 1}]",
        "topologySpreadConstraints: [{maxSkew: 1, labelSelector: {matchLabels: {cluster-name: \
         shop-db}}}]",
    ))]
    fn spread_without_selector<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
        for selector in subject
            .spec
            .get("topologySpreadConstraints")
            .items()
            .map(|constraint| constraint.get("labelSelector"))
            .filter(|selector| !selector.is_set())
        {
            report.at(selector, "without a selector this constraint has no effect");
        }
    }

    /// The manifest can turn the shared memory volume on, but not off while the operator's
    /// enable_shm_volume is on.
    #[warn(Operator)]
    #[remedy("remove it, or turn off the operator's enable_shm_volume")]
    #[examples(example(
        "spec.enableShmVolume",
        "enableShmVolume: false",
        "enableShmVolume: true",
    ))]
    fn shm_volume_stays_on<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
        let flag = subject.spec.get("enableShmVolume");
        if flag.is_set() && !flag.is_true() && subject.settings.enable_shm_volume {
            report.at(flag, "false has no effect here, and the volume is mounted");
        }
    }

    /// In the stock image, /run and /home/postgres belong to the user 101 and the group 0. Any
    /// other pair cannot write there, and the container exits at its start.
    #[warn(Operator)]
    #[remedy("set spiloRunAsUser to 101 and spiloRunAsGroup to 103, or the group to 0")]
    #[examples(example(
        "spec.spiloRunAsUser",
        "spiloRunAsUser: 1000, spiloRunAsGroup: 1000",
        "spiloRunAsUser: 1000, spiloRunAsGroup: 0",
    ))]
    fn run_as_user_unusable<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
        let (node, settings) = (subject.spec.get("spiloRunAsUser"), subject.settings);
        let id = |key, configured| subject.spec.get(key).integer().or(configured);
        let is_foreign = node
            .integer()
            .is_some_and(|user| user != 0 && user != POSTGRES_USER)
            && id("spiloRunAsGroup", settings.spilo_runasgroup).is_some_and(|group| group != 0)
            && id("spiloFSGroup", settings.spilo_fsgroup) != Some(0);
        if is_foreign && stock_image(subject).is_some() {
            report.at(
                node,
                "this user and group cannot write to the image's own folders",
            );
        }
    }
);
