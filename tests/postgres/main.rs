//! Against real Patroni and PostgreSQL.

#[path = "../support/mod.rs"]
mod support;

#[path = "../demo/steps.rs"]
mod demo;
mod differential;
mod health;
mod inside;
mod managed;
mod pgbackrest;
mod switchover;
mod tutorial;
mod upgrade;
