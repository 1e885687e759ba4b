//! What one look at a cluster's servers has found.

use std::sync::Arc;

use jiff::Timestamp;

use crate::database::space::Space;
use crate::model::condition::Condition;
use crate::model::status_fields::Inspected;

#[derive(Clone, Debug, Default)]
pub struct Report {
    pub database: Inspected,
    /// Those of `ConditionType::UPKEEP` that apply, as far as the servers decide them.
    pub conditions: Vec<Condition>,

    // These move by themselves, and are no reason to reconcile.
    /// That of the fullest volume.
    pub space: Option<Space>,
    pub last_archived: Option<Timestamp>,
    pub certificate_ends: Option<Timestamp>,
    /// The `backlog` of each replica whose annotation hides it.
    pub backlogs: Vec<(String, u64)>,
    pub archive: Option<ArchiveWatch>,
    pub sight: Sight,
}

/// How much a look has missed.
#[derive(Clone, Debug, Default)]
pub struct Sight {
    /// The declared parameters that the replication user may not read.
    pub hidden_parameters: Box<[String]>,
    /// How many databases could not be entered, and how many ready Pods did not tell their space.
    pub closed: u16,
    pub silent: u16,
    /// For how many looks in a row less has been seen than before. Until that has lasted, the two
    /// counts stay as they were.
    pub dim_looks: u8,
}

/// How the archiver stood when it last got on, for the next look to compare with.
#[derive(Clone, Copy, Debug)]
pub struct ArchiveWatch {
    pub archived: u64,
    pub segment: u64,
    /// Since when it has had work, and finished none.
    pub behind_since: Option<Timestamp>,
}

impl Report {
    /// Whether something that the manifest declares is missing.
    pub fn has_gaps(&self) -> bool {
        self.database.gaps.is_some() || self.database.pooler_fault.is_some()
    }

    /// Whether something is amiss that may be over in a moment.
    pub fn is_unsettled(&self) -> bool {
        self.has_gaps()
            || self.database.obstacle.is_some()
            || self.sight.dim_looks > 0
            || self.database.in_recovery
            || self.archive.is_some_and(|it| it.behind_since.is_some())
    }

    pub fn says_the_same(&self, other: &Self) -> bool {
        self.database == other.database && self.conditions == other.conditions
    }
}

#[derive(Clone, Debug, Default)]
pub enum Inspection {
    /// No one looks inside the database.
    #[default]
    Off,
    /// There is no report of the cluster as it is now.
    Awaited,
    Done(Arc<Report>),
}
