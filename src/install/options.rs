//! What both kinds of installation are told.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use crate::crd::registration::Mode;

/// Is given each line of progress.
pub type Say = fn(&str);

pub struct Options {
    /// Only `/validate` is registered, so there is no v2beta1 and no reconciler.
    pub validate_only: bool,
    pub mode: Mode,
    /// The namespaces to validate in. Without one, the selector of an earlier installation stays.
    pub namespace_selector: Option<LabelSelector>,
    /// Where the operator runs. Without any, those of an earlier installation stay.
    pub operator_namespaces: Vec<String>,
}
