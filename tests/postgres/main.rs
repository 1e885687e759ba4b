//! Against real Patroni and PostgreSQL.

#[path = "../support/mod.rs"]
mod support;

mod differential;
mod health;
mod managed;
mod switchover;
mod upgrade;
