//! The settings in which two operators differ.

use serde_json::{Value, json};

use crate::impact::values::{MAX_LENGTH, Values};
use crate::model::operator::{Bearing, Form, Setting, Setup};
use crate::model::release::Release;
use crate::model::settings::{CREDENTIALS, OTHER_CREDENTIAL, OperatorSettings};
use crate::secrecy::without_credential;
use crate::text::{HIDDEN, printable};

/// The start of the path of each change to the operator.
pub const PREFIX: &str = "operator";
/// No key of the configuration, but the tag of the Deployment's image.
pub const RELEASE: &str = "release";

pub struct KeyChange {
    pub name: &'static str,
    pub bearing: Bearing,
    pub values: Values,
    /// The old settings with only this change, and the new ones with all but this.
    pub trials: [OperatorSettings; 2],
}

pub struct Reconfiguration {
    pub before: Setup,
    pub after: Setup,
    /// What the effects are measured from.
    pub in_force: OperatorSettings,
    pub(super) keys: Vec<KeyChange>,
    /// The operator's program changes, and pgwarden does not know one of the two.
    pub(super) is_release_unknown: bool,
}

/// `None` where there is no value.
fn shown(setting: &Setting, value: &Value) -> Option<String> {
    let text = match (setting.form, value) {
        (_, Value::Null) => return None,
        (_, Value::String(text)) if text.is_empty() => return None,
        (Form::Containers, Value::Array(all)) => {
            let images = all
                .iter()
                .map(|it| json!({"name": it["name"], "image": it["image"]}));
            without_credential("", &images.collect()).to_string()
        }
        // These are whole objects, in which anything may stand.
        (Form::Probe | Form::Roles, _) => HIDDEN.to_owned(),
        _ if setting.name.ends_with("_definition") => HIDDEN.to_owned(),
        _ => match without_credential(setting.name, value) {
            hidden if hidden == HIDDEN => HIDDEN.to_owned(),
            value => value.to_string(),
        },
    };
    Some(printable(&text, MAX_LENGTH))
}

/// `base` with the value that `other` has for one setting.
fn with_one(
    base: &OperatorSettings,
    other: &OperatorSettings,
    setting: &Setting,
) -> OperatorSettings {
    let mut values = other.values();
    values.retain(|name, _| name == setting.name);
    let mut mixed = base.with(&values);
    let (ours, theirs) = (&mut mixed.installation, &other.installation);
    match setting.form {
        Form::Containers => ours.sidecars.clone_from(&theirs.sidecars),
        Form::Probe => ours.liveness_probe.clone_from(&theirs.liveness_probe),
        _ => {}
    }
    mixed
}

fn of_release(before: &Setup, after: &Setup) -> Option<Values> {
    let is_known = |it: &Setup| it.release().is_some();
    let differs = before.release() != after.release()
        || (!is_known(after) && before.image() != after.image());
    let name = |it: &Setup| {
        let image = || {
            it.image()
                .map_or("unknown".to_owned(), |image| printable(image, MAX_LENGTH))
        };
        Some(it.release().map_or_else(image, |it| it.to_string()))
    };
    differs.then(|| Values::Replaced {
        old: name(before),
        new: name(after),
    })
}

impl Reconfiguration {
    pub fn new(before: &Setup, after: &Setup) -> Self {
        let release = of_release(before, after);
        let is_known = |it: &Setup| it.release().is_some_and(Release::is_known);
        let is_release_unknown = release.is_some() && !(is_known(before) && is_known(after));
        // A release that is only assumed would bring defaults that nobody has changed.
        let told = before.release().or(after.release());
        let [before, after] = [before, after].map(|it| it.at_release(it.release().or(told)));

        let (old, new) = (before.values(), after.values());
        let changed = Vec::from_iter(
            Setting::all()
                .iter()
                .filter(|it| old[it.name] != new[it.name]),
        );
        let replaced = changed
            .iter()
            .filter(|it| CREDENTIALS.contains(&it.name) && old[it.name] != "");
        let replaced = replaced.map(|it| (it.name.to_owned(), OTHER_CREDENTIAL.into()));
        let in_force = before.operator.settings.with(&replaced.collect());
        let sides = [
            (&in_force, &after.operator.settings),
            (&after.operator.settings, &in_force),
        ];
        let of_release = release.map(|values| KeyChange {
            name: RELEASE,
            bearing: Bearing::Children,
            values,
            trials: sides.map(|(base, other)| {
                let mut mixed = base.clone();
                mixed.installation.release = other.installation.release;
                mixed
            }),
        });
        let of_setting = |setting: &Setting| KeyChange {
            name: setting.name,
            bearing: setting.bearing,
            values: Values::Replaced {
                old: shown(setting, &old[setting.name]),
                new: shown(setting, &new[setting.name]),
            },
            trials: sides.map(|(base, other)| with_one(base, other, setting)),
        };
        let keys = of_release
            .into_iter()
            .chain(changed.into_iter().map(of_setting))
            .collect();
        Self {
            keys,
            in_force,
            is_release_unknown,
            before,
            after,
        }
    }

    /// For an operator that still runs with other `settings` than its configuration had.
    pub fn since(mut self, settings: OperatorSettings) -> Self {
        self.in_force = settings;
        self
    }

    /// Its Pod environment aside.
    pub fn changes_nothing(&self) -> bool {
        let (before, after) = (&self.before.operator, &self.after.operator);
        self.keys.is_empty() && before.scope == after.scope && self.in_force == after.settings
    }
}
