//! The operator's own objects, and the operator that they give.

use serde_json::Value;

use super::configuration::{Configuration, ConfigurationKind};
use super::deployment::{Launch, Operator};
use super::forms::Form;
use super::keys::Setting;
use crate::document::Document;
use crate::model::release::Release;
use crate::model::resource::GROUP;
use crate::model::settings::{CREDENTIALS, Values};
use crate::syntax::placeholder::holds_placeholder;

/// The kinds of the operator's own objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::IntoStaticStr)]
pub enum Own {
    Deployment,
    ConfigMap,
    OperatorConfiguration,
    /// The `pod_environment_secret`.
    Secret,
}

impl Own {
    /// No Secret is sent to the webhook.
    pub const HOOKED: [Self; 3] = [
        Self::Deployment,
        Self::ConfigMap,
        Self::OperatorConfiguration,
    ];

    pub fn named(kind: &str) -> Option<Self> {
        Self::HOOKED
            .into_iter()
            .chain([Self::Secret])
            .find(|it| it.name() == kind)
    }

    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The group and the plural. Each has only the version v1.
    pub fn resource(self) -> (&'static str, &'static str) {
        match self {
            Self::Deployment => ("apps", "deployments"),
            Self::ConfigMap => ("", "configmaps"),
            Self::Secret => ("", "secrets"),
            Self::OperatorConfiguration => (GROUP, "operatorconfigurations"),
        }
    }

    pub fn as_configuration(self) -> Option<ConfigurationKind> {
        match self {
            Self::Deployment | Self::Secret => None,
            Self::ConfigMap => Some(ConfigurationKind::ConfigMap),
            Self::OperatorConfiguration => Some(ConfigurationKind::OperatorConfiguration),
        }
    }
}

impl From<ConfigurationKind> for Own {
    fn from(kind: ConfigurationKind) -> Self {
        match kind {
            ConfigurationKind::ConfigMap => Self::ConfigMap,
            ConfigurationKind::OperatorConfiguration => Self::OperatorConfiguration,
        }
    }
}

/// A configuration, with its Deployment if that is known.
#[derive(Clone)]
pub struct Setup {
    pub kind: ConfigurationKind,
    /// The configuration, whole.
    pub object: Value,
    pub launch: Option<Launch>,
    pub operator: Operator,
    /// Whether it comes from a file, in which a value may be a placeholder.
    pub is_file: bool,
    configuration: Configuration,
}

impl Setup {
    /// A `release` stands in for that of the Deployment's image.
    pub fn new(
        (kind, object): (ConfigurationKind, Value),
        launch: Option<Launch>,
        release: Option<Release>,
    ) -> Self {
        let configuration = Configuration::read(kind, &object);
        let launch = launch.map(|it| it.at_release(release));
        let operator = match &launch {
            Some(launch) => launch.operator(&configuration),
            None => Operator::configured_by(kind.as_ref().to_owned(), &configuration, release),
        };
        Self {
            kind,
            object,
            launch,
            operator,
            is_file: false,
            configuration,
        }
    }

    pub fn release(&self) -> Option<Release> {
        self.operator.settings.installation.release
    }

    pub fn at_release(&self, release: Option<Release>) -> Self {
        Self {
            is_file: self.is_file,
            ..Self::new(
                (self.kind, self.object.clone()),
                self.launch.clone(),
                release,
            )
        }
    }

    pub fn written(&self, setting: &Setting) -> Option<&Value> {
        self.configuration.written(setting.name)
    }

    pub fn has_placeholder(&self, setting: &Setting) -> bool {
        let written = self.written(setting).filter(|_| self.is_file);
        written.is_some_and(|it| Document::of_value(it).root().holds_text(holds_placeholder))
    }

    /// The Deployment's image.
    pub fn image(&self) -> Option<&str> {
        self.launch.as_ref().map(Launch::image)
    }

    /// What the operator takes each key for. Credentials are among them.
    pub fn values(&self) -> Values {
        let (settings, kept) = (&self.operator.settings, self.operator.settings.values());
        let value = |setting: &Setting| match (setting.form, kept.get(setting.name)) {
            (Form::Containers, _) => settings.installation.sidecars.clone().into(),
            (Form::Probe, _) => settings.installation.liveness_probe.clone(),
            (Form::Name, _) => self.configuration.value(setting, settings.release()),
            (_, Some(kept)) if !CREDENTIALS.contains(&setting.name) => kept.clone(),
            _ => self.configuration.value(setting, settings.release()),
        };
        Setting::all()
            .iter()
            .map(|it| (it.name.to_owned(), value(it)))
            .collect()
    }
}
