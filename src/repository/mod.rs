//! Turns a repository into what is applied from it: plain files, and the objects of each root as
//! the user's own kustomize and Helm render them.
//!
//! The content is not trusted. No program of it runs, a root is rendered only after all its
//! references were found inside the repository, and the tools have limits. Whatever may hold a
//! cluster and was not rendered is handed on as `Unrendered`, so that no caller can take it for
//! unchanged.

mod argo;
mod build;
mod chart;
mod declarations;
mod delivery;
mod flux;
mod git;
mod graph;
mod kustomization;
mod provenance;
mod recipe;
mod root;
mod roots;
mod scope;
mod sides;
pub mod signs;
mod stores;
mod stray_values;
mod tools;
mod tree;
mod unrendered;
pub mod values;
mod variables;
pub mod walk;

pub use delivery::{Delivery, Output, RootName};
pub use git::top_of;
pub use kustomization::FILE_NAMES as KUSTOMIZATION_NAMES;
pub use provenance::{Provenance, Sheet, Spot};
pub use root::RootKey;
pub use sides::{Earlier, Survey};
pub use unrendered::{Sort, Unrendered};
