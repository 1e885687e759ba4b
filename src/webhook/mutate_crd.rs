//! `POST /mutate/crd` and `POST /mutate/crd/no-conversion`.

use serde_json::{Value, json};

use super::admission::mutate;
use super::answer::{Answer, NotAReview};
use crate::crd::endpoint::Endpoint;
use crate::crd::extension::{Form, extend};
use crate::crd::registration::Mode;
use crate::model::resource::CRD_NAME;

/// `own_endpoint` is the address at which this call arrived. It is used for conversion if the CRD
/// names no other.
pub fn answer(body: &[u8], mode: Mode, own_endpoint: &Endpoint) -> Result<Answer, NotAReview> {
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
        let form = match (Form::next(mode, own_endpoint, old.as_ref()), named) {
            (Form::Converted(_), Some(client_config)) => Form::Converted(client_config.clone()),
            (form, _) => form,
        };
        let extended =
            extend(&crd, &form).map_err(|cause| format!("the CRD cannot be extended: {cause}"))?;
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
