//! pgwarden as the manifests and the chart set it up. These tests start the replicas themselves,
//! without an image; `tests/node` runs the image.

mod availability;
mod balancer;
mod chart;
mod manifests;
mod previous_release;

use serde_json::{Value, json};

use self::balancer::Balancer;
use crate::support::control_plane::ControlPlane;
use crate::support::lab::*;
use crate::support::operator::*;
use crate::support::process::{Process, run};
use crate::support::server::Server;
use crate::support::*;
