//! The image and the chart on a real node: a kubelet, containerd and kube-proxy in namespaces of
//! their own. It needs root.

#[path = "../support/mod.rs"]
mod support;

mod chart;
mod images;
mod isolation;
mod managed;
mod node;
