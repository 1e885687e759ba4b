//! Rules about keys of the operator's configuration that it does not read.

use super::written::{entries, is_config_map};
use crate::model::operator::{Form, Place, Setting};
use crate::rules::engine::prelude::*;

rules!(
    /// The operator ignores a key that it does not know, and logs nothing.
    #[warn(Configuration)]
    #[remedy("remove it")]
    #[examples(
        example("data.docker_imag", "docker_imag: ours", "docker_image: ours").config_map(),
        example("configuration.user", "user: {}", "users: {}").configuration(),
    )]
    fn operator_key_unknown<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for entry in entries(subject).iter().filter(|it| it.setting.is_none()) {
            let names = Setting::all().iter().map(|it| it.name);
            let sections = Setting::sections().filter(|_| !is_config_map(subject));
            let suggestion = report.suggest(entry.name, names.chain(sections));
            report
                .at(entry.node, "the operator has no such key, and ignores it")
                .in_key()
                .or_suggest(suggestion);
        }
    }

    /// An OperatorConfiguration has one place for each key. Anywhere else the API server drops it,
    /// or refuses it under strict field validation, and the default holds.
    #[warn(Configuration)]
    #[remedy("move it to its section")]
    #[examples(
        example(
            "configuration.default_cpu_limit",
            "default_cpu_limit: '2'",
            "postgres_pod_resources: {default_cpu_limit: '2'}",
        )
        .configuration(),
        example("data.liveness_probe", "liveness_probe: a", "").config_map(),
    )]
    fn operator_key_misplaced<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for entry in entries(subject) {
            let remedy = match entry.setting.map(|it| (it.place, it.form)) {
                Some((_, Form::Probe)) if is_config_map(subject) => {
                    "only an OperatorConfiguration can hold it".to_owned()
                }
                None => continue,
                _ if entry.is_in_its_place(subject) => continue,
                Some((Place::Top, _)) => "move it directly under configuration".to_owned(),
                Some((Place::Section(name), _)) => format!("move it to configuration.{name}"),
                Some((Place::Nowhere, _)) => "only a ConfigMap can hold it".to_owned(),
            };
            report
                .at(
                    entry.node,
                    "the operator does not read this key here, so it is dropped",
                )
                .in_key()
                .remedy(remedy);
        }
    }

    /// A release ignores the keys that came after it, and those that were removed before it.
    /// pgwarden takes the release from the operator's Deployment, or from --operator-release.
    #[warn(Configuration)]
    #[remedy("remove it")]
    #[examples(
        example("data.enable_crd_validation", "enable_crd_validation: 'true'", "").config_map(),
    )]
    fn operator_key_of_another_release<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let Some(release) = subject.settings.installation.release else {
            return;
        };
        for entry in entries(subject) {
            let Some(setting) = entry.setting.filter(|it| !it.is_read_by(release)) else {
                continue;
            };
            // In a stored one, the CRD has filled it in, and the other release's CRD drops it.
            if subject.metadata.get("uid").is_set() && !is_config_map(subject) {
                continue;
            }
            let ignores = format!("the operator {release} ignores this key");
            match (setting.gone.filter(|gone| *gone <= release), setting.since) {
                (None, Some(since)) => report
                    .at(entry.node, format!("{ignores}, which came with {since}"))
                    .remedy("upgrade the operator, or remove it"),
                _ => report.at(
                    entry.node,
                    format!("{ignores}, which only earlier releases have"),
                ),
            }
            .in_key();
        }
    }
);
