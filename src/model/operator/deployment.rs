//! What the operator's Deployment says, and the operator that follows from it and its
//! configuration.

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Container;

use super::configuration::{Configuration, ConfigurationKind};
use crate::model::key::Key;
use crate::model::release::Release;
use crate::model::settings::OperatorSettings;
use crate::syntax::names::is_dns_subdomain;
use crate::text::HIDDEN;

/// The clusters that an operator takes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scope {
    /// `None` for all.
    pub namespace: Option<String>,
    /// The value of `acid.zalan.do/controller`, where an empty one is the same as none. `None` for
    /// any.
    pub controller: Option<String>,
}

impl Scope {
    /// A manifest in a file may have no `namespace`, and could then be in any.
    pub fn covers(&self, namespace: &str, controller: &str) -> bool {
        let (watched, id) = (self.namespace.as_deref(), self.controller.as_deref());
        watched.is_none_or(|watched| watched == namespace || namespace.is_empty())
            && id.is_none_or(|id| id == controller)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Operator {
    /// Such as `ConfigMap db/postgres-operator`.
    pub source: String,
    pub scope: Scope,
    pub settings: OperatorSettings,
    /// The settings of its configuration, while it has yet to restart with them.
    pub awaited: Option<OperatorSettings>,
    /// Its configuration cannot be read any more, so the settings may have changed.
    pub is_unread: bool,
}

impl Operator {
    /// An operator of which only the configuration is known.
    pub fn configured_by(
        source: String,
        configuration: &Configuration,
        release: Option<Release>,
    ) -> Self {
        Self {
            source,
            scope: Scope::default(),
            settings: configuration.settings(release),
            awaited: None,
            is_unread: false,
        }
    }
}

/// How a Deployment starts the operator.
#[derive(Clone)]
pub struct Launch {
    /// The kind and the name of its configuration.
    pub kind: ConfigurationKind,
    pub configuration: Key,
    pub deployment: Key,
    home: String,
    release: Option<Release>,
    container: Container,
}

fn variable<'a>(container: &'a Container, name: &str, home: &'a str) -> Option<&'a str> {
    let variable = container.env.iter().flatten().rfind(|it| it.name == name)?;
    let field = variable
        .value_from
        .as_ref()
        .and_then(|from| from.field_ref.as_ref());
    match field {
        Some(field) if field.field_path == "metadata.namespace" => Some(home),
        _ => variable.value.as_deref(),
    }
    .filter(|value| !value.is_empty())
}

impl Launch {
    /// `None` for a Deployment that runs something else.
    pub fn of(deployment: &Deployment) -> Option<Self> {
        let key = Key::of(&deployment.metadata);
        let mut containers = deployment.spec.template.spec.as_ref()?.containers.iter();
        containers.find_map(|container| Self::of_container(container, &key))
    }

    fn of_container(container: &Container, deployment: &Key) -> Option<Self> {
        let variable = |name| variable(container, name, &deployment.namespace);
        let home = variable("OPERATOR_NAMESPACE").unwrap_or(&deployment.namespace);
        let image = container.image.as_deref().unwrap_or_default();
        // Other programs have a variable CONFIG_MAP_NAME too.
        let is_named_so = [image, &container.name, &deployment.name]
            .iter()
            .any(|name| name.contains("postgres-operator"));
        let (kind, (namespace, name)) = match variable("POSTGRES_OPERATOR_CONFIGURATION_OBJECT") {
            Some(name) => (ConfigurationKind::OperatorConfiguration, (home, name)),
            None => {
                let name = variable("CONFIG_MAP_NAME").filter(|_| is_named_so)?;
                let place = name.split_once('/').unwrap_or((home, name));
                (ConfigurationKind::ConfigMap, place)
            }
        };
        // The names go into a URL.
        if !is_dns_subdomain(name) || !(namespace.is_empty() || is_dns_subdomain(namespace)) {
            return None;
        }
        Some(Self {
            kind,
            configuration: Key {
                namespace: namespace.to_owned(),
                name: name.to_owned(),
            },
            deployment: deployment.clone(),
            home: home.to_owned(),
            release: Release::of_image(image),
            container: container.clone(),
        })
    }

    pub fn image(&self) -> &str {
        self.container.image.as_deref().unwrap_or_default()
    }

    pub fn source(&self) -> String {
        format!("{} {}", self.kind.as_ref(), self.configuration)
    }

    fn has_flag(&self, name: &str) -> bool {
        let words = self.container.command.iter().chain(&self.container.args);
        words
            .flatten()
            .any(|word| word.trim_start_matches('-').trim_end_matches("=true") == name)
    }

    /// The same Deployment with another release of the operator.
    pub fn at_release(self, release: Option<Release>) -> Self {
        Self {
            release: release.or(self.release),
            ..self
        }
    }

    pub fn operator(&self, configuration: &Configuration) -> Operator {
        let variable = |name| variable(&self.container, name, &self.home);
        let watched = variable("WATCHED_NAMESPACE")
            .or(configuration.watched_namespace())
            .unwrap_or(&self.home);
        let mut settings = configuration.settings(self.release);
        settings.installation.namespace.clone_from(&self.home);
        settings.installation.deployment = Some(self.deployment.clone());
        if self
            .container
            .env
            .iter()
            .flatten()
            .any(|it| it.name == "SCALYR_API_KEY")
        {
            settings.scalyr_api_key = HIDDEN.into();
        }
        settings.enable_database_access &= !self.has_flag("nodatabaseaccess");
        settings.enable_teams_api &= !self.has_flag("noteamsapi");
        Operator {
            source: self.source(),
            scope: Scope {
                namespace: Some(watched.to_owned()).filter(|it| !matches!(&**it, "*" | "")),
                controller: Some(variable("CONTROLLER_ID").unwrap_or_default().to_owned()),
            },
            settings,
            awaited: None,
            is_unread: false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::yaml;

    fn operator(container: &str, data: &str) -> Option<Operator> {
        let deployment = yaml(&format!(
            "{{metadata: {{name: a, namespace: home}}, spec: {{selector: {{}}, template: {{spec: \
             {{containers: [{{name: a, {container}}}]}}}}}}}}"
        ));
        let launch = Launch::of(&serde_json::from_value(deployment).unwrap())?;
        let object = yaml(&format!("data: {{{data}}}"));
        Some(launch.operator(&Configuration::read(launch.kind, &object)))
    }

    #[test]
    fn the_variables_and_flags_come_before_the_configuration() {
        let with = |more: &str, data| {
            let container = format!(
                "image: postgres-operator, args: [-noteamsapi], env: [{{name: CONFIG_MAP_NAME, \
                 value: b/c}}, {more}]"
            );
            operator(&container, data).unwrap()
        };
        let plain = with("", "");
        assert_eq!(plain.source, "ConfigMap b/c");
        assert!(!plain.settings.enable_teams_api && plain.settings.enable_database_access);
        assert!(plain.scope.covers("home", "") && !plain.scope.covers("shop", ""));
        let everywhere = "watched_namespace: '*'";
        let second = with("{name: CONTROLLER_ID, value: second}", everywhere).scope;
        assert!(second.covers("shop", "second") && !second.covers("shop", ""));
        let narrow = with("{name: WATCHED_NAMESPACE, value: shop}", everywhere).scope;
        assert!(narrow.covers("shop", "") && !narrow.covers("home", ""));
    }

    #[test]
    fn another_program_with_the_same_variable_is_no_operator() {
        let container = "image: web, env: [{name: CONFIG_MAP_NAME, value: c}]";
        assert_eq!(operator(container, ""), None);
    }
}
