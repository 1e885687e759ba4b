//! Converts the postgresql resources in one file, and passes all else through.

use std::path::Path;

use anyhow::{Context, Result};

use super::files;
use crate::document::yaml::to_yaml;
use crate::document::{Document, Node, yaml};
use crate::model::resource::Version;
use crate::rules::Kind;
use crate::status::convert::convert;

/// The whole file in `version`, as JSON if it was JSON and otherwise as YAML.
pub fn convert_file(path: &Path, version: Version) -> Result<String> {
    let text = files::read(path)?;
    let name = files::display_name(path);
    let (mut documents, mut count) = (Vec::new(), 0);
    yaml::read(&text, |located| {
        let line = located.position(0, true).line;
        documents.push(
            converted(located.root(), version, &mut count)
                .with_context(|| format!("{name}:{line}")),
        );
    })
    .map_err(|error| files::located(path, &error))?;

    let is_json = yaml::is_json(&text);
    let mut output = Vec::new();
    for json in documents {
        let json = json?;
        let document = Document::from_json(&json)?;
        output.push(if is_json {
            serde_json::to_string_pretty(&document.root())? + "\n"
        } else {
            to_yaml(&document.root())?
        });
    }
    anyhow::ensure!(
        count > 0,
        "{name} holds no postgresql resource of acid.zalan.do"
    );
    Ok(output.join(if is_json { "" } else { "---\n" }))
}

/// `object` as JSON, with every postgresql in it converted. Those and Lists are counted.
fn converted(object: Node<'_>, version: Version, count: &mut usize) -> Result<String> {
    if !files::is_list(object) {
        let json = serde_json::to_string(&object)?;
        if Kind::of(object) != Some(Kind::Postgresql) {
            return Ok(json);
        }
        *count += 1;
        return Ok(convert(&json, version)?);
    }
    *count += 1;
    let mut fields = Vec::new();
    for (key, value) in object.fields() {
        let json = match key {
            "items" => format!(
                "[{}]",
                value
                    .items()
                    .map(|item| converted(item, version, count))
                    .collect::<Result<Vec<_>>>()?
                    .join(",")
            ),
            "apiVersion" if value.text().and_then(Version::parse).is_some() => {
                serde_json::to_string(version.api_version())?
            }
            _ => serde_json::to_string(&value)?,
        };
        fields.push(format!("{}:{json}", serde_json::to_string(key)?));
    }
    Ok(format!("{{{}}}", fields.join(",")))
}
