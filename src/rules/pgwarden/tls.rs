//! The rule about a CA Secret that is named and not used.

use crate::rules::engine::prelude::*;

rules!(
    /// The CA's Secret is mounted only if caFile names a file in it.
    #[warn(Operator, Managed)]
    #[remedy("set caFile, for example to ca.crt")]
    #[examples(example(
        "spec.tls.caSecretName",
        "tls: {secretName: a, caSecretName: b}",
        "tls: {secretName: a, caSecretName: b, caFile: ca.crt}",
    ))]
    fn tls_ca_secret_ignored<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let tls = subject.spec.get("tls");
        if tls.get("caSecretName").non_empty().is_some() && tls.get("caFile").non_empty().is_none()
        {
            report.at(tls.get("caSecretName"), "this has no effect without caFile");
        }
    }
);
