//! What pgwarden adds to kube's typed `Api`: a time limit and a plain error for every call, and the
//! few kinds of write that must always be made in the same guarded way.

mod call;
mod connection;
mod guarded;
mod inherit;
mod queue;
mod reads;
mod response_repair;
mod untyped;
mod writes;

pub use call::{Object, call, has_code, is_conflict, is_rejection, refusal, retrying_conflicts};
pub use connection::Target;
pub use guarded::Guarded;
pub(crate) use inherit::inherit_resource;
pub use queue::{ahead_of_queue, queued};
pub use reads::{get, get_metadata, list_all, list_where, server_time, within};
pub use untyped::Untyped;
pub use writes::{
    annotate, apply, apply_new, create, delete, merge, patch_params, post_params, replace,
    set_status,
};

pub type Crd = Untyped<
    k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
>;
