//! Rules about what Crunchy's operator hands to pgBackRest unchecked.

pub mod commands;
pub mod options;
pub mod storage;
pub mod upkeep;
