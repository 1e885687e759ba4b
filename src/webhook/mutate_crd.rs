//! `POST /mutate/crd`.

use serde_json::{Value, json};

use super::admission::mutate;
use super::answer::{Answer, NotAReview};
use crate::crd::endpoint::Endpoint;
use crate::crd::extension::extend;
use crate::model::resource::CRD_NAME;

/// `own_endpoint` is the address at which this call arrived. It is used for conversion if the CRD
/// names no other.
pub fn answer(body: &[u8], own_endpoint: &Endpoint) -> Result<Answer, NotAReview> {
    mutate(body, |crd, old| {
        let [crd, old] = [crd, old].map(|raw| raw?.parse::<Value>());
        let crd = crd
            .filter(Value::is_object)
            .ok_or("request.object is not a CRD")?;
        if crd["metadata"]["name"] != CRD_NAME {
            return Ok(Vec::new());
        }
        let named = [old.as_ref(), Some(&crd)]
            .into_iter()
            .flatten()
            .find_map(|crd| crd.pointer("/spec/conversion/webhook/clientConfig"));
        let client_config = named
            .cloned()
            .unwrap_or_else(|| own_endpoint.for_conversion());
        let extended = extend(&crd, &client_config)
            .map_err(|cause| format!("the CRD cannot be extended: {cause}"))?;
        let changed = [
            "/metadata/annotations",
            "/spec/versions",
            "/spec/conversion",
        ]
        .into_iter()
        .filter(|path| crd.pointer(path) != extended.pointer(path));
        Ok(changed
            .map(|path| json!({"op": "add", "path": path, "value": extended.pointer(path)}))
            .collect())
    })
}
