//! The settings in which two operators differ.

use serde_json::{Value, json};

use crate::impact::changes::PLACEHOLDER;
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
const LAST_BEFORE_TWO: Release = Release(1, 15, 1);

pub struct KeyChange {
    pub name: &'static str,
    pub bearing: Bearing,
    pub values: Values,
    /// Why its effect cannot be told.
    pub doubt: Option<&'static str>,
    /// The old settings with only this change, and the new ones with all but this.
    pub trials: [OperatorSettings; 2],
}

pub struct Reconfiguration {
    pub before: Setup,
    pub after: Setup,
    /// What the effects are measured from.
    pub in_force: OperatorSettings,
    pub(super) keys: Vec<KeyChange>,
    /// Why it may do more than the keys tell.
    pub doubt: Option<&'static str>,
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
        // What is not known is taken to be what changes least, but that 2.0 comes after 1.x.
        let earlier = before
            .release()
            .or(after.release().map(|it| it.min(LAST_BEFORE_TWO)));
        let (before, mut after) = (
            before.at_release(earlier),
            after.at_release(after.release().or(earlier)),
        );
        let is_open = |it: &&Setting| before.has_placeholder(it) || after.has_placeholder(it);
        let open = Vec::from_iter(Setting::all().iter().filter(is_open));
        for setting in &open {
            after.operator.settings =
                with_one(&after.operator.settings, &before.operator.settings, setting);
        }
        let is_open = |setting: &Setting| open.iter().any(|it| it.name == setting.name);

        let (old, new) = (before.values(), after.values());
        let changed = Vec::from_iter(Setting::all().iter().filter(|it| match is_open(it) {
            true => before.written(it) != after.written(it),
            false => old[it.name] != new[it.name],
        }));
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
            doubt: is_release_unknown.then_some("pgwarden does not know both of these releases"),
            trials: sides.map(|(base, other)| {
                let mut mixed = base.clone();
                mixed.installation.release = other.installation.release;
                mixed
            }),
        });
        let of_setting = |setting: &Setting| KeyChange {
            name: setting.name,
            bearing: setting.bearing,
            values: {
                let [old, new] = [(&before, &old), (&after, &new)].map(|(setup, values)| {
                    let written = setup.written(setting).filter(|_| is_open(setting));
                    shown(setting, written.unwrap_or(&values[setting.name]))
                });
                // They differ in a part that is not shown.
                let new = new.map(|it| {
                    if old.as_ref() == Some(&it) {
                        HIDDEN.to_owned()
                    } else {
                        it
                    }
                });
                Values::Replaced { old, new }
            },
            doubt: is_open(setting).then_some(PLACEHOLDER),
            trials: sides.map(|(base, other)| with_one(base, other, setting)),
        };
        let keys = of_release
            .into_iter()
            .chain(changed.into_iter().map(of_setting))
            .collect();
        Self {
            keys,
            in_force,
            doubt: None,
            before,
            after,
        }
    }

    /// For an operator that still runs with other `settings` than its configuration had.
    pub fn since(mut self, settings: OperatorSettings) -> Self {
        self.in_force = settings;
        self
    }

    /// Whether the settings that the clusters run with are known.
    pub fn is_certain(&self) -> bool {
        self.doubt.is_none()
            && self
                .keys
                .iter()
                .all(|it| it.name != RELEASE || it.doubt.is_none())
    }

    /// Its Pod environment aside.
    pub fn changes_nothing(&self) -> bool {
        let (before, after) = (&self.before.operator, &self.after.operator);
        self.keys.is_empty()
            && self.doubt.is_none()
            && before.scope == after.scope
            && self.in_force == after.settings
    }
}
