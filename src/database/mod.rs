//! Looks inside a cluster's database, as the replication user, and only reads.
//!
//! That user can copy every database, and the server may be a tenant's fake. So nothing here sends
//! a password as it is, reads without a limit, or passes on a word of the server's.

pub mod catalog;
pub mod session;
pub mod space;
