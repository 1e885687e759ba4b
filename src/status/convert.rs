//! Conversion between v1 and v2beta1. It changes `apiVersion` and `status`; all else is copied as
//! text.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::legacy::{agree, core_conditions, implied_phase};
use crate::document::{Cursor, JsonError, RawJson};
use crate::model::condition::{ConditionType, Conditions};
use crate::model::phase::{PHASE_KEY, Phase};
use crate::model::resource::{V1, V2BETA1, Version};
use crate::model::status_fields::{
    CONDITIONS, OBSERVED_GENERATION, SUPERSEDED, recorded_generation,
};
use crate::text::Quoted;

const NO_TIME: &str = "1970-01-01T00:00:00Z";
/// Superseded conditions of more bytes than this are only set aside, and not shown as well, since
/// that would double the object.
const MAX_REPEATED: usize = 32 * 1024;

#[derive(Debug, thiserror::Error)]
pub enum ConvertError {
    #[error("apiVersion is {0}, and only {V1} and {V2BETA1} can be converted")]
    UnknownVersion(String),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Unreadable(#[from] JsonError),
}

/// The top-level fields of an object, in order and unparsed.
pub struct Object<'a>(Vec<(Cow<'a, str>, RawJson<'a>)>);

impl<'a> Object<'a> {
    pub fn read(cursor: &mut Cursor<'a>) -> Result<Self, JsonError> {
        cursor.fields().map(Self)
    }

    fn get(&self, name: &str) -> Option<RawJson<'a>> {
        self.0
            .iter()
            .find(|(key, _)| key == name)
            .map(|(_, value)| *value)
    }

    /// Appends this object in version `to`, as JSON.
    pub fn write_as(&self, to: Version, out: &mut Vec<u8>) -> Result<(), ConvertError> {
        let api_version: String = self
            .get("apiVersion")
            .and_then(RawJson::parse)
            .unwrap_or_default();
        let from = Version::parse(&api_version)
            .ok_or_else(|| ConvertError::UnknownVersion(Quoted(&api_version).to_string()))?;
        let origin = Origin {
            metadata: self.get("metadata"),
            parsed: Default::default(),
        };
        let converted = match (from == Version::V1, to == Version::V1) {
            (true, false) => Some(to_v2beta1(Status::read(self.get("status"))?, &origin)?),
            (false, true) => Some(to_v1(Status::read(self.get("status"))?, &origin)?),
            _ => None,
        };
        let mut separator = b'{';
        for (key, value) in &self.0 {
            if key == "status" && converted.is_some() {
                continue;
            }
            write_key(key, &mut separator, out)?;
            match &**key {
                "apiVersion" => serde_json::to_writer(&mut *out, to.api_version())?,
                _ => out.extend_from_slice(value.text().as_bytes()),
            }
        }
        if let Some(status) = converted.filter(|status| !status.0.is_empty()) {
            write_key("status", &mut separator, out)?;
            status.write(out)?;
        }
        out.push(b'}');
        Ok(())
    }
}

/// Begins a field. `separator` is `{` before the first field of a map.
fn write_key(key: &str, separator: &mut u8, out: &mut Vec<u8>) -> serde_json::Result<()> {
    out.push(std::mem::replace(separator, b','));
    serde_json::to_writer(&mut *out, key)?;
    out.push(b':');
    Ok(())
}

/// `object` in version `to`.
pub fn convert(object: &str, to: Version) -> Result<String, ConvertError> {
    let mut out = Vec::with_capacity(object.len() + 1024);
    Cursor::read(object, Object::read)?.write_as(to, &mut out)?;
    Ok(String::from_utf8_lossy(&out).into_owned())
}

fn parse<T: DeserializeOwned>(json: &str) -> Option<T> {
    serde_json::from_str(json).ok()
}

/// The metadata from which missing values are derived. It is parsed only when needed, since most
/// objects lack none.
struct Origin<'a> {
    metadata: Option<RawJson<'a>>,
    parsed: std::cell::OnceCell<(i64, String)>,
}

impl Origin<'_> {
    fn generation_and_time(&self) -> &(i64, String) {
        self.parsed.get_or_init(|| {
            let metadata = Object(self.metadata.and_then(RawJson::fields).unwrap_or_default());
            let time = metadata.get("creationTimestamp").and_then(RawJson::parse);
            let generation = metadata.get("generation").and_then(RawJson::parse);
            (
                generation.unwrap_or(0),
                time.unwrap_or_else(|| NO_TIME.to_owned()),
            )
        })
    }
}

/// The JSON text of each field, which is borrowed unless it was changed.
#[derive(Clone, Default)]
struct Status<'a>(BTreeMap<Cow<'a, str>, Cow<'a, str>>);

impl<'a> Status<'a> {
    fn read(raw: Option<RawJson<'a>>) -> Result<Self, ConvertError> {
        match raw.map(RawJson::text) {
            None | Some("null") => Ok(Self::default()),
            Some(json) if json.starts_with('{') => Ok(Self::from_map(json)?),
            word => {
                let mut status = Self::default();
                status.set(PHASE_KEY, &phase_of(word).as_ref())?;
                Ok(status)
            }
        }
    }

    fn from_map(json: &'a str) -> Result<Self, JsonError> {
        let fields = Cursor::read(json, Cursor::fields)?.into_iter();
        Ok(Self(
            fields
                .map(|(key, value)| (key, value.text().into()))
                .collect(),
        ))
    }

    /// There must be at least one field.
    fn write(&self, out: &mut Vec<u8>) -> serde_json::Result<()> {
        let mut separator = b'{';
        for (key, json) in &self.0 {
            write_key(key, &mut separator, out)?;
            out.extend_from_slice(json.as_bytes());
        }
        out.push(b'}');
        Ok(())
    }

    fn get<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        parse(self.0.get(key)?)
    }

    /// Returns the JSON of the old value.
    fn set(
        &mut self,
        key: &'a str,
        value: &impl Serialize,
    ) -> serde_json::Result<Option<Cow<'a, str>>> {
        Ok(self
            .0
            .insert(key.into(), serde_json::to_string(value)?.into()))
    }

    fn phase(&self) -> Phase {
        phase_of(self.0.get(PHASE_KEY).map(Cow::as_ref))
    }

    /// Compares as JSON and not as text, because the API server reorders keys.
    fn equals(&self, other: &Status<'_>) -> bool {
        let same =
            |a: &str, b: &str| a == b || parse::<Value>(a).is_some_and(|a| Some(a) == parse(b));
        self.0.len() == other.0.len()
            && self
                .0
                .iter()
                .zip(&other.0)
                .all(|(a, b)| a.0 == b.0 && same(a.1, b.1))
    }
}

fn phase_of(json: Option<&str>) -> Phase {
    json.map_or_else(Phase::default, |json| {
        parse(json).map_or_else(
            || Phase::Unknown(json.to_owned()),
            |value| Phase::from_value(&value),
        )
    })
}

fn to_v2beta1<'a>(mut status: Status<'a>, origin: &Origin<'_>) -> serde_json::Result<Status<'a>> {
    let phase = status.phase();
    let conditions: Conditions = status.get(CONDITIONS).unwrap_or_default();
    let recorded = recorded_generation(status.get(OBSERVED_GENERATION), &conditions);
    let unrecorded = || {
        let in_conditions = ConditionType::CORE
            .into_iter()
            .filter_map(|kind| conditions.get(kind)?.observed_generation)
            .min();
        in_conditions.unwrap_or_else(|| {
            if phase == Phase::Pending {
                0
            } else {
                origin.generation_and_time().0
            }
        })
    };
    let generation = recorded.unwrap_or_else(unrecorded);

    let mut superseded = Status::default();
    if recorded.is_none() {
        let old = status.set(OBSERVED_GENERATION, &generation)?;
        superseded
            .0
            .extend(old.map(|old| (OBSERVED_GENERATION.into(), old)));
    }
    if !agree(&conditions, &phase) {
        let mut derived = core_conditions(&phase);
        for condition in &mut derived {
            condition.observed_generation = Some(generation);
            condition.last_transition_time = origin.generation_and_time().1.clone();
        }
        if recorded == Some(unrecorded()) {
            // Without this note the status would look wholly derived, and `to_v1` would drop the
            // recorded generation.
            derived[1].message += &format!(" (generation {generation} is on record)");
        }
        let is_small = status
            .0
            .get(CONDITIONS)
            .is_none_or(|json| json.len() <= MAX_REPEATED);
        let others = conditions
            .0
            .iter()
            .filter(|condition| is_small && !condition.is_core());
        let old = status.set(
            CONDITIONS,
            &derived.iter().chain(others).collect::<Vec<_>>(),
        )?;
        superseded.0.extend(old.map(|old| (CONDITIONS.into(), old)));
    }
    if !superseded.0.is_empty() {
        superseded.0.extend(status.0.remove_entry(SUPERSEDED));
        let mut json = Vec::new();
        superseded.write(&mut json)?;
        let json = String::from_utf8_lossy(&json).into_owned();
        status.0.insert(SUPERSEDED.into(), json.into());
    }
    Ok(status)
}

/// Leaves out as much as `to_v2beta1` would put back exactly.
fn to_v1<'a>(mut status: Status<'a>, origin: &Origin<'_>) -> serde_json::Result<Status<'a>> {
    let conditions: Conditions = status.get(CONDITIONS).unwrap_or_default();
    if status.phase() == Phase::Pending {
        let implied = implied_phase(&conditions);
        if implied != Phase::Pending {
            status.set(PHASE_KEY, &implied.as_ref())?;
        }
    }
    let superseded = status
        .0
        .get(SUPERSEDED)
        .and_then(|json| Status::from_map(json).ok());
    let superseded = superseded.iter().flat_map(|superseded| &superseded.0);
    for derived in [&[CONDITIONS, OBSERVED_GENERATION][..], &[CONDITIONS], &[]] {
        let mut candidate = status.clone();
        candidate
            .0
            .retain(|key, _| key != SUPERSEDED && !derived.contains(&key.as_ref()));
        let restored = superseded
            .clone()
            .map(|(key, json)| (key.to_string().into(), json.to_string().into()));
        candidate.0.extend(restored);
        if to_v2beta1(candidate.clone(), origin)?.equals(&status) {
            return Ok(candidate);
        }
    }
    Ok(status)
}

#[cfg(test)]
mod tests;
