//! Conversion between v1 and v2. It changes `apiVersion` and `status`; all else is copied as text.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use serde::de::{DeserializeOwned, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use super::legacy::{agree, core_conditions, implied_phase};
use crate::model::condition::{ConditionType, Conditions};
use crate::model::phase::{PHASE_KEY, Phase};
use crate::model::record::{CONDITIONS, OBSERVED_GENERATION, SUPERSEDED};
use crate::model::resource::{V1, V2, Version};
use crate::text::Quoted;

const NO_TIME: &str = "1970-01-01T00:00:00Z";

#[derive(Debug, thiserror::Error)]
pub enum ConvertError {
    #[error("apiVersion is {0}, and only {V1} and {V2} can be converted")]
    UnknownVersion(String),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
}

/// The top-level fields of an object, in order and unparsed.
pub struct Object<'a>(Vec<(Cow<'a, str>, &'a RawValue)>);

impl<'de: 'a, 'a> Deserialize<'de> for Object<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Fields;
        #[derive(Deserialize)]
        struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

        impl<'de> Visitor<'de> for Fields {
            type Value = Object<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a Kubernetes object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let mut fields = Vec::with_capacity(5);
                while let Some((Key(key), value)) = map.next_entry()? {
                    fields.push((key, value));
                }
                Ok(Object(fields))
            }
        }
        deserializer.deserialize_map(Fields)
    }
}

impl<'a> Object<'a> {
    fn get(&self, name: &str) -> Option<&'a RawValue> {
        self.0
            .iter()
            .find(|(key, _)| key == name)
            .map(|(_, value)| *value)
    }

    /// Appends this object in version `to`, as JSON.
    pub fn write_as(&self, to: Version, out: &mut Vec<u8>) -> Result<(), ConvertError> {
        let api_version: String = self.get("apiVersion").and_then(parse).unwrap_or_default();
        let from = Version::parse(&api_version)
            .ok_or_else(|| ConvertError::UnknownVersion(Quoted(&api_version).to_string()))?;
        let origin = Origin {
            metadata: self.get("metadata"),
            parsed: Default::default(),
        };
        let converted = match (from, to) {
            (Version::V1, Version::V2) => Some(to_v2(Status::read(self.get("status"))?, &origin)?),
            (Version::V2, Version::V1) => Some(to_v1(Status::read(self.get("status"))?, &origin)?),
            _ => None,
        };
        let mut separator = b'{';
        let mut write = |key: &str, json: &str| {
            out.push(std::mem::replace(&mut separator, b','));
            serde_json::to_writer(&mut *out, key)?;
            out.push(b':');
            out.extend_from_slice(json.as_bytes());
            Ok::<(), serde_json::Error>(())
        };
        for (key, value) in &self.0 {
            match &**key {
                "apiVersion" => write(key, &format!("\"{}\"", to.api_version()))?,
                "status" if converted.is_some() => {}
                _ => write(key, value.get())?,
            }
        }
        if let Some(status) = converted.filter(|status| !status.0.is_empty()) {
            write("status", &serde_json::to_string(&status)?)?;
        }
        out.push(b'}');
        Ok(())
    }
}

/// `object` in version `to`.
pub fn convert(object: &str, to: Version) -> Result<String, ConvertError> {
    let mut out = Vec::with_capacity(object.len() + 1024);
    serde_json::from_str::<Object<'_>>(object)?.write_as(to, &mut out)?;
    Ok(String::from_utf8_lossy(&out).into_owned())
}

fn parse<T: DeserializeOwned>(raw: &RawValue) -> Option<T> {
    serde_json::from_str(raw.get()).ok()
}

/// The metadata from which missing values are derived. It is parsed only when needed, since most
/// objects lack none.
struct Origin<'a> {
    metadata: Option<&'a RawValue>,
    parsed: std::cell::OnceCell<(i64, String)>,
}

impl Origin<'_> {
    fn generation_and_time(&self) -> &(i64, String) {
        self.parsed.get_or_init(|| {
            let metadata = self
                .metadata
                .and_then(|raw| serde_json::from_str::<Object<'_>>(raw.get()).ok());
            let field = |name| metadata.as_ref()?.get(name);
            let time = field("creationTimestamp")
                .and_then(parse)
                .unwrap_or_else(|| NO_TIME.to_owned());
            (field("generation").and_then(parse).unwrap_or(0), time)
        })
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Status(BTreeMap<String, Box<RawValue>>);

impl Status {
    fn read(raw: Option<&RawValue>) -> serde_json::Result<Self> {
        match raw.map(RawValue::get) {
            None | Some("null") => Ok(Self::default()),
            Some(json) if json.starts_with('{') => serde_json::from_str(json),
            Some(_) => {
                let mut status = Self::default();
                status.set(PHASE_KEY, &phase_of(raw).as_ref())?;
                Ok(status)
            }
        }
    }

    fn get<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        parse(self.0.get(key)?)
    }

    fn set(
        &mut self,
        key: &str,
        value: &impl Serialize,
    ) -> serde_json::Result<Option<Box<RawValue>>> {
        Ok(self.0.insert(key.to_owned(), to_raw_value(value)?))
    }

    fn phase(&self) -> Phase {
        phase_of(self.0.get(PHASE_KEY).map(Box::as_ref))
    }

    /// Compares as JSON and not as text, because the API server reorders keys.
    fn equals(&self, other: &Self) -> bool {
        let same = |a: &RawValue, b: &RawValue| {
            a.get() == b.get() || parse::<Value>(a).is_some_and(|a| Some(a) == parse(b))
        };
        self.0.len() == other.0.len()
            && self
                .0
                .iter()
                .zip(&other.0)
                .all(|(a, b)| a.0 == b.0 && same(a.1, b.1))
    }
}

fn phase_of(raw: Option<&RawValue>) -> Phase {
    raw.map_or_else(Phase::default, |raw| {
        parse(raw).map_or_else(
            || Phase::Unknown(raw.get().to_owned()),
            |value| Phase::from_value(&value),
        )
    })
}

fn to_v2(mut status: Status, origin: &Origin<'_>) -> serde_json::Result<Status> {
    let phase = status.phase();
    let conditions: Conditions = status.get(CONDITIONS).unwrap_or_default();
    let recorded: Option<i64> = status.get(OBSERVED_GENERATION);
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
            .extend(old.map(|old| (OBSERVED_GENERATION.to_owned(), old)));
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
        let others = conditions.0.iter().filter(|condition| !condition.is_core());
        let old = status.set(
            CONDITIONS,
            &derived.iter().chain(others).collect::<Vec<_>>(),
        )?;
        superseded
            .0
            .extend(old.map(|old| (CONDITIONS.to_owned(), old)));
    }
    if !superseded.0.is_empty() {
        superseded.0.extend(status.0.remove_entry(SUPERSEDED));
        status.set(SUPERSEDED, &superseded)?;
    }
    Ok(status)
}

/// Leaves out as much as `to_v2` would put back exactly.
fn to_v1(mut status: Status, origin: &Origin<'_>) -> serde_json::Result<Status> {
    let conditions: Conditions = status.get(CONDITIONS).unwrap_or_default();
    if status.phase() == Phase::Pending {
        let implied = implied_phase(&conditions);
        if implied != Phase::Pending {
            status.set(PHASE_KEY, &implied.as_ref())?;
        }
    }
    let superseded: Status = status.get(SUPERSEDED).unwrap_or_default();
    for derived in [&[CONDITIONS, OBSERVED_GENERATION][..], &[CONDITIONS], &[]] {
        let mut candidate = status.clone();
        candidate
            .0
            .retain(|key, _| key != SUPERSEDED && !derived.contains(&key.as_str()));
        candidate.0.extend(superseded.0.clone());
        if to_v2(candidate.clone(), origin)?.equals(&status) {
            return Ok(candidate);
        }
    }
    Ok(status)
}

#[cfg(test)]
mod tests;
