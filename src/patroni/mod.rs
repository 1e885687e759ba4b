//! Patroni's REST API, and what it publishes in Kubernetes objects.

pub mod client;
pub mod member;
pub mod published;
