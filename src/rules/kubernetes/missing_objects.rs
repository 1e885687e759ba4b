//! Rules about objects and keys that a manifest names, and that are not there.

use std::cell::LazyCell;

use foldhash::HashSet;

use crate::render::references::Reference;
use crate::rules::engine::prelude::*;
use crate::rules::engine::scope::Reach;

rules!(
    /// Without the Secret, ConfigMap, claim or PriorityClass, a Pod does not start. In an update,
    /// that stops the roll with one instance down. The same commit may still create it.
    #[warn(Operator, Managed, Crunchy)]
    #[on(Surroundings)]
    #[reads(Patroni)]
    #[remedy("create it first, or correct the name")]
    #[examples(
        example(
            "spec.tls.secretName",
            "spiloFSGroup: 103, tls: {secretName: shop-cert}",
            "spiloFSGroup: 103, tls: {secretName: shop-tls}",
        )
        .among("{kind: Secret, metadata: {name: shop-tls}, data: {tls.crt: '', tls.key: ''}}"),
        example(
            "spec.sidecars[0].env[0].valueFrom.secretKeyRef.name",
            "sidecars: [{name: a, image: a, env: [{name: A, valueFrom: {secretKeyRef: {name: a, \
             key: a}}}]}]",
            "sidecars: [{name: a, image: a, env: [{name: A, valueFrom: {secretKeyRef: {name: \
             postgres.shop-db.credentials.postgresql.acid.zalan.do, key: password}}}]}]",
        )
        .among("{kind: Secret, metadata: {name: shop-tls}, data: {tls.crt: '', tls.key: ''}}"),
        example(
            "spec.envFrom[0].configMapRef.name",
            "envFrom: [{configMapRef: {name: b}}]",
            "envFrom: [{configMapRef: {name: b, optional: true}}]",
        )
        .among("{kind: ConfigMap, metadata: {name: b, namespace: other}}"),
        example(
            "spec.podPriorityClassName",
            "podPriorityClassName: higher",
            "podPriorityClassName: system-node-critical",
        )
        .among("{kind: PriorityClass, metadata: {name: high}}"),
        example("spec", "", "podPriorityClassName: high")
            .among("{kind: PriorityClass, metadata: {name: high}}")
            .under("pod_priority_class_name: db"),
        example(
            "spec.additionalVolumes[0].volumeSource.persistentVolumeClaim.claimName",
            "additionalVolumes: [{name: a, mountPath: /a, volumeSource: {persistentVolumeClaim: \
             {claimName: b}}}]",
            "additionalVolumes: [{name: a, mountPath: /a, volumeSource: {persistentVolumeClaim: \
             {claimName: a}}}]",
        )
        .among(
            "{kind: PersistentVolumeClaim, metadata: {name: a}, spec: {storageClassName: slow, \
             resources: {requests: {storage: 1Gi}}}}",
        ),
        example(
            "spec.config.files[0].secret.name",
            "config: {files: [{secret: {name: a}}]}",
            "config: {files: [{secret: {name: shop-db-pguser-app}}]}",
        )
        .among("{kind: Secret, metadata: {name: shop-tls}, data: {tls.crt: '', tls.key: ''}}")
        .crunchy(),
    )]
    fn object_missing<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let old = in_use(subject);
        let mut seen: HashSet<_> = old.iter().map(|it| (it.kind, it.name)).collect();
        let credentials = LazyCell::new(|| subject.credential_secrets());
        for reference in subject.references() {
            let Reference { kind, name, .. } = reference;
            if !seen.insert((kind, name))
                || subject.comes_with(name)
                || credentials.contains(name)
                || !subject.neighbour(kind, name).is_absent()
            {
                continue;
            }
            let mut cause = format!("there is no {} {}", kind.as_ref(), Quoted(name));
            if kind.is_namespaced() {
                cause += " in this namespace";
            }
            match reference.setting {
                None => report.at(reference.node, cause),
                Some(setting) => report
                    .at(
                        reference.node,
                        format!("{cause}, and the operator's {setting} names it"),
                    )
                    .remedy("create it first"),
            };
        }
    }

    /// The Secret or ConfigMap is there, but lacks a key that is read from it, so a Pod or
    /// PostgreSQL does not start.
    #[warn(Operator, Managed, Crunchy)]
    #[on(Surroundings)]
    #[reads(Patroni)]
    #[remedy("add the key, or name one that is there")]
    #[examples(
        example(
            "spec.tls.caFile",
            "spiloFSGroup: 103, tls: {secretName: shop-tls, caFile: ca.crt}",
            "spiloFSGroup: 103, tls: {secretName: shop-tls, caFile: /ca/ca.crt}",
        )
        .among("{kind: Secret, metadata: {name: shop-tls}, data: {tls.crt: '', tls.key: ''}}"),
        example(
            "spec.env[0].valueFrom.secretKeyRef.key",
            "env: [{name: A, valueFrom: {secretKeyRef: {name: shop-tls, key: tls.cert}}}]",
            "env: [{name: A, valueFrom: {secretKeyRef: {name: shop-tls, key: tls.crt}}}]",
        )
        .among("{kind: Secret, metadata: {name: shop-tls}, data: {tls.crt: '', tls.key: ''}}"),
        example(
            "spec.proxy.pgBouncer.customTLSSecret.name",
            "proxy: {pgBouncer: {customTLSSecret: {name: shop-tls}}}",
            "proxy: {pgBouncer: {customTLSSecret: {name: shop-tls, items: [{key: tls.crt, path: \
             ca.crt}]}}}",
        )
        .among("{kind: Secret, metadata: {name: shop-tls}, data: {tls.crt: '', tls.key: ''}}")
        .crunchy(),
    )]
    fn key_missing<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let old = in_use(subject);
        let keys_of = |it: &Reference<'a>| {
            it.keys
                .iter()
                .map(|(key, _)| (it.kind, it.name, *key))
                .collect::<Vec<_>>()
        };
        let mut seen: HashSet<_> = old.iter().flat_map(keys_of).collect();
        let credentials = LazyCell::new(|| subject.credential_secrets());
        let of_credentials = ["username", "password"].map(str::to_owned);
        for Reference {
            kind, name, keys, ..
        } in subject.references()
        {
            for (key, node) in keys
                .into_iter()
                .filter(|(key, _)| seen.insert((kind, name, key)))
            {
                let there = match subject.neighbour(kind, name) {
                    // A Secret in a commit is often an empty shell that a controller fills.
                    Fact::Present(object) if object.is_coming && object.keys().is_empty() => break,
                    Fact::Present(object) => object.keys(),
                    Fact::Absent if credentials.contains(name) => &of_credentials,
                    Fact::Absent | Fact::Unknown => break,
                };
                if !there.iter().any(|there| there == key) {
                    // At admission the keys were read with pgwarden's rights, and not with the
                    // user's.
                    let known = there.iter().filter(|_| subject.offline);
                    let near = report.suggest(key, known.map(String::as_str));
                    let cause = format!(
                        "the {} {} has no key {}",
                        kind.as_ref(),
                        Quoted(name),
                        Quoted(key)
                    );
                    report
                        .at(node, cause)
                        .or_suggest(near.filter(|_| node.text() == Some(key)));
                }
            }
        }
    }
);

/// What the running Pods have found. New Pods look for it again.
fn in_use<'a>(subject: &Subject<'a>) -> Vec<Reference<'a>> {
    let old = subject.baseline();
    let old = old.filter(|_| subject.scope.reach < Reach::Pods);
    old.map(|it| it.references()).unwrap_or_default()
}
