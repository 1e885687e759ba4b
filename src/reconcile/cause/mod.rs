//! Finds why a cluster's Pods do not come up, in what Kubernetes says of them, and names the field
//! of the manifest that it comes from.

mod culprit;
mod finding;

pub use finding::{
    Cause, SEPARATOR, next_due_of_companions, of_companions, of_instances, with_cause, with_field,
};
