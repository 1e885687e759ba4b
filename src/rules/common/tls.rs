//! The rule about a CA Secret that is named and not used.

use crate::rules::engine::prelude::*;

pub const TLS_CA_SECRET_IGNORED: Rule = Rule {
    id: "tls-ca-secret-ignored",
    severity: Warn,
    modes: &[Operator, Managed],
    when: When::Always,
    why: "The CA's Secret is mounted only if caFile names a file in it.",
    remedy: "set caFile, for example to ca.crt",
    legitimate_if: None,
    examples: &[example(
        "spec.tls.caSecretName",
        "tls: {secretName: a, caSecretName: b}",
        "tls: {secretName: a, caSecretName: b, caFile: ca.crt}",
    )],
    check: tls_ca_secret_ignored,
};

fn tls_ca_secret_ignored<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
    let tls = subject.spec.get("tls");
    if tls.get("caSecretName").filled().is_some() && tls.get("caFile").filled().is_none() {
        report.at(tls.get("caSecretName"), "this has no effect without caFile");
    }
}
