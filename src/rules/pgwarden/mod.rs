//! Rules about pgwarden's own fields and annotations, and the house rules.

pub mod allowed_rules;
pub mod bindings;
pub mod house;
pub mod load_balancers;
pub mod protection;
pub mod risks;
pub mod switchover;
pub mod tls;
