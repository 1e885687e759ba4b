//! The effect of a change to a Crunchy `PostgresCluster`, of which pgwarden can tell only a stop.

use super::diff::Difference;
use super::effect::{Effect, Impact};

pub fn of_field(difference: &Difference<'_>) -> Impact {
    match difference.keys[1..] {
        ["shutdown"] if difference.leaf().new.is_true() => {
            Effect::Stop.because("every instance is shut down, and the volumes stay")
        }
        _ => Effect::Unknown.because("pgwarden has no model of Crunchy's operator"),
    }
}
