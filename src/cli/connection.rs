//! The flags of every command that talks to a cluster.

use std::path::PathBuf;

use crate::kubernetes::Target;

#[derive(clap::Args)]
pub struct Connection {
    /// The kubeconfig file [default: $KUBECONFIG or ~/.kube/config, or the Pod's service account]
    #[arg(long, env = "PGWARDEN_KUBECONFIG", value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The context of the kubeconfig, if not its current one
    #[arg(long, env = "PGWARDEN_CONTEXT")]
    context: Option<String>,
}

impl Connection {
    pub fn target(&self) -> Target {
        Target {
            kubeconfig: self.kubeconfig.clone(),
            context: self.context.clone(),
        }
    }
}
