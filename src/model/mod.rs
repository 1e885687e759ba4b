//! The resources, settings and names that pgwarden works with, as plain types. No I/O.

pub mod binding;
pub mod cluster;
pub mod condition;
pub mod crunchy;
pub mod images;
pub mod inventory;
pub mod key;
pub mod kind;
pub mod managed;
pub mod metadata;
pub mod names;
pub mod neighbour;
pub mod operator;
pub mod phase;
pub mod reason;
pub mod release;
pub mod resource;
pub mod settings;
pub mod spec;
pub mod spilo;
pub mod status_fields;
pub mod surroundings;
pub mod users;
