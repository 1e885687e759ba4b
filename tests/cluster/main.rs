//! Against a real kube-apiserver, through real kubectl and Helm.

#[path = "../support/mod.rs"]
mod support;

mod admission;
mod bindings;
mod crd;
mod deployment;
mod generations;
mod install;
mod leadership;
mod managed;
mod observation;
mod service;
mod uninstall;
