//! Makes the users and databases of a managed cluster.

use anyhow::{Context, Result};
use postgres_protocol::password::scram_sha_256;
use tokio_postgres::Client;

use super::secrets::Secrets;
use crate::reconcile::facts::Facts;
use crate::reconcile::managed::roles::{Role, database_statement, inputs_hash, wanted};
use crate::text::Quoted;

/// The statements must run again when this changes.
pub fn hash(secrets: &Secrets, facts: Facts<'_>) -> String {
    let logins = secrets.logins.values();
    let versions: Vec<&str> = logins.map(|login| &*login.secret_version).collect();
    inputs_hash(&facts.cluster.spec, &versions, facts.workload)
}

pub async fn set_up(client: &Client, secrets: &Secrets, facts: Facts<'_>) -> Result<()> {
    let spec = &facts.cluster.spec;
    for role in wanted(spec, &facts.policy.operator) {
        let password = secrets
            .logins
            .get(&role.name)
            .map(|login| login.credentials.password.clone());
        set_up_role(client, &role, password).await?;
    }
    for (name, owner) in spec.databases.iter().flatten() {
        set_up_database(client, name, owner).await?;
    }
    Ok(())
}

async fn set_up_role(client: &Client, role: &Role, password: Option<String>) -> Result<()> {
    let query = "SELECT 1 FROM pg_roles WHERE rolname = $1::text::name";
    let exists = client.query_opt(query, &[&role.name]).await?.is_some();
    // Only the verifier is sent, never the password. Deriving it is slow by design, and must not
    // hold up the reconciler's one thread, which also renews the Lease.
    let derive = move || password.map(|password| scram_sha_256(password.as_bytes()));
    let verifier = tokio::task::spawn_blocking(derive).await?;
    let outcome = client
        .batch_execute(&role.statement(exists, verifier.as_deref()))
        .await;
    outcome.with_context(|| format!("cannot set up the user {}", Quoted(&role.name)))
}

async fn set_up_database(client: &Client, name: &str, owner: &str) -> Result<()> {
    let query = "SELECT pg_get_userbyid(datdba) = $2::text::name \
                 FROM pg_database WHERE datname = $1::text::name";
    let row = client.query_opt(query, &[&name, &owner]).await?;
    let has_owner = row.map(|row| row.try_get(0)).transpose()?;
    let Some(statement) = database_statement(name, owner, has_owner) else {
        return Ok(());
    };
    let outcome = client.batch_execute(&statement).await;
    outcome.with_context(|| format!("cannot set up the database {}", Quoted(name)))
}
