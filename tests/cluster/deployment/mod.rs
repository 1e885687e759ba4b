//! pgwarden as the manifests and the chart set it up. The tests have no node to run an image on, so
//! they start the replicas themselves.

mod availability;
mod balancer;
mod chart;
mod manifests;

use serde_json::{Value, json};

use self::balancer::Balancer;
use crate::support::control_plane::ControlPlane;
use crate::support::lab::*;
use crate::support::operator::*;
use crate::support::process::{Process, run};
use crate::support::server::Server;
use crate::support::*;

fn helm(plane: &ControlPlane, arguments: &str) -> std::process::Command {
    plane.command(
        "helm",
        &format!("{arguments} --namespace pgwarden")
            .replace("CHART", in_repository("manifests/chart").to_str().unwrap()),
    )
}

fn await_healthy(plane: &ControlPlane) {
    eventually(
        || plane.pgwarden("doctor"),
        |outcome| outcome.code == Some(0),
    );
}
