//! Against a real kube-apiserver, through real kubectl and Helm.

#[path = "../support/mod.rs"]
mod support;

mod admission;
mod bindings;
mod crd;
mod deployment;
mod environment;
mod generations;
mod install;
mod leadership;
mod managed;
mod no_conversion;
mod observation;
mod odd_objects;
mod service;
mod switchover_command;
mod uninstall;
