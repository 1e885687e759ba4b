//! The configuration that pgBackRest gets from a manifest.

use super::repos;
use crate::document::Node;
use crate::postgres::pgbackrest::{self, Named};

/// pgBackRest has fewer options, for four repos.
const MAX_OPTIONS: usize = 500;

const STORES: [&str; 4] = ["volume", "azure", "gcs", "s3"];

pub fn repo_name(repo: Node<'_>) -> &str {
    repo.get("name").text().unwrap_or_default()
}

/// The names of the repos that are volumes.
pub fn volume_repos<'a>(spec: Node<'a>) -> impl Iterator<Item = &'a str> + use<'a> {
    repos(spec)
        .filter(|repo| repo.get("volume").is_set())
        .map(repo_name)
}

pub fn stores(repo: Node<'_>) -> Vec<&'static str> {
    STORES
        .into_iter()
        .filter(|store| repo.get(store).is_set())
        .collect()
}

pub struct Setting<'a> {
    pub key: &'a str,
    /// As pgBackRest reads it. `None` if it goes on over more lines, which some use to add
    /// sections.
    pub value: Option<&'a str>,
    pub node: Node<'a>,
    pub option: Option<Named>,
}

pub struct Configuration<'a> {
    /// The one that has `global` and `configuration`.
    pub section: Node<'a>,
    pub settings: Vec<Setting<'a>>,
    /// With their numbers.
    pub repos: Vec<(u32, Node<'a>)>,
    /// Whether there are options that the manifest does not show.
    pub has_files: bool,
    /// Whether it is that of `dataSource`, and serves one restore.
    pub is_of_source: bool,
}

/// That of the cluster's backups, and for a new cluster that of its source.
pub fn configurations<'a>(spec: Node<'a>, is_new: bool) -> Vec<Configuration<'a>> {
    let (own, source) = (
        spec.at(&["backups", "pgbackrest"]),
        spec.at(&["dataSource", "pgbackrest"]),
    );
    let read = |section: Node<'a>, repos: Vec<Node<'a>>, is_of_source| {
        let setting = |(key, node): (&'a str, Node<'a>)| Setting {
            key,
            value: node
                .text()
                .map(str::trim)
                .filter(|value| !value.contains('\n')),
            node,
            option: pgbackrest::find(key.trim(), "backup"),
        };
        let entries = section
            .get("global")
            .entries()
            .filter(|(_, node)| node.is_set());
        let settings: Vec<_> = entries.take(MAX_OPTIONS).map(setting).collect();
        let number =
            |repo: Node<'a>| Some((repo_name(repo).strip_prefix("repo")?.parse().ok()?, repo));
        Configuration {
            section,
            repos: repos.into_iter().filter_map(number).collect(),
            has_files: [own, section]
                .iter()
                .any(|it| it.get("configuration").has_children())
                || settings.iter().any(|it| it.value.is_none()),
            settings,
            is_of_source,
        }
    };
    let own = own
        .is_map()
        .then(|| read(own, repos(spec).take(8).collect(), false));
    let source = (source.is_map() && is_new).then(|| read(source, vec![source.get("repo")], true));
    own.into_iter().chain(source).collect()
}

impl<'a> Configuration<'a> {
    pub fn setting(&self, name: &str, number: u32) -> Option<&Setting<'a>> {
        let is_it = |it: Named| {
            it.definition.name == name && (!it.definition.is_numbered || it.number == number)
        };
        self.settings
            .iter()
            .find(|setting| setting.option.is_some_and(is_it))
    }

    /// What the manifest or the operator sets.
    pub fn given(&self, name: &str, number: u32) -> Option<&'a str> {
        self.setting(name, number)
            .and_then(|it| it.value)
            .or_else(|| match name {
                "archive-async" => Some("y"),
                "repo-type" => {
                    let (_, repo) = self.repos.iter().find(|(it, _)| *it == number)?;
                    stores(*repo)
                        .first()
                        .map(|store| if *store == "volume" { "posix" } else { store })
                }
                _ => None,
            })
    }

    /// `None` if a file may set it.
    pub fn value(&self, name: &str, number: u32) -> Option<&'a str> {
        let default = || Some(pgbackrest::definition(name, "backup")?.default);
        self.given(name, number)
            .or_else(|| default().filter(|it| !self.has_files && !it.is_empty()))
    }

    /// The option that keeps this one from counting, with the values that it would need.
    pub fn obstacle(&self, option: Named) -> Option<(String, &'static [&'static str])> {
        let (name, values) = option.definition.depends_on.as_ref()?;
        let parent = Named {
            definition: pgbackrest::definition(name, "backup")?,
            ..option
        };
        self.obstacle(parent).or_else(|| {
            let value = self.value(name, option.number)?;
            (!values.is_empty() && !values.contains(&value))
                .then(|| (parent.definition.numbered(option.number), &values[..]))
        })
    }
}
