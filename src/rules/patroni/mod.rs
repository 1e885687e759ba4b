//! What Patroni and its image demand, in any mode.

pub mod ignored_parameters;
pub mod settings;
pub mod slots;
pub mod standbys;
pub mod versions;
