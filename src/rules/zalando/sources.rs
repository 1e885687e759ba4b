//! Rules about what a clone or a standby needs of its source.

use crate::model::neighbour::Kind::{Postgresql, Secret, Service};
use crate::rules::engine::prelude::*;
use crate::rules::kubernetes::resources::amount;
use crate::text::listed;

/// For the examples.
const BILLING: &str = "{kind: postgresql, metadata: {name: billing}, \
    spec: {numberOfInstances: 1, volume: {size: 5Gi}, postgresql: {version: '17'}}}";

rules!(
    /// A clone without a timestamp copies from the source's Service, with the password in the
    /// source's replication Secret. Its Pods need that Secret at every start, for as long as the
    /// section stays.
    #[warn(Operator)]
    #[on(Surroundings)]
    #[remedy(
        "name a cluster that runs in this namespace, or add a timestamp to restore from an \
             archive"
    )]
    #[examples(
        example(
            "spec.clone.cluster",
            "clone: {cluster: biling}",
            "clone: {cluster: billing}",
        )
        .among(
            "{kind: postgresql, metadata: {name: billing}, spec: {numberOfInstances: 1, \
             postgresql: {version: '17'}}}, {kind: Secret, metadata: {name: \
             standby.billing.credentials.postgresql.acid.zalan.do}}",
        ),
        example("spec.clone.cluster", "clone: {cluster: billing}", "").among(
            "{kind: postgresql, metadata: {name: billing}, spec: {numberOfInstances: 0, \
             postgresql: {version: '17'}}}",
        ),
    )]
    fn clone_source_missing<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let Some(source) = subject
            .live_source()
            .filter(|source| *source != subject.name)
        else {
            return;
        };
        let secret_name = subject
            .settings
            .secret_name(&subject.settings.replication_username, source);
        let (cluster, secret) = (
            subject.neighbour(Postgresql, source),
            subject.neighbour(Secret, &secret_name),
        );
        let (service, source) = (subject.neighbour(Service, source), Quoted(source));
        let facts = cluster
            .present()
            .and_then(|it| subject.read_other(it, |other| other.instances()));
        let (node, is_new) = (subject.spec.at(&["clone", "cluster"]), subject.is_new);
        match facts {
            Some(0) if is_new => {
                let cause = format!("the cluster {source} has no instance to copy from");
                report.at(node, cause).remedy("scale it up first");
            }
            // Its Secret comes with it.
            Some(_) => {}
            // The source may be any server behind a Service.
            None if is_new
                && cluster.is_absent()
                && service.present().is_none()
                && (service.is_absent() || secret.present().is_none()) =>
            {
                let cause = format!("there is no cluster {source} in this namespace");
                report.at(node, cause);
            }
            None if secret.is_absent() => {
                let secret_name = printable(&secret_name, 253);
                let cause = format!("there is no Secret {secret_name}, so no Pod starts");
                let draft = report.at(node, cause);
                if !is_new {
                    draft.remedy("remove spec.clone, which has done its work");
                }
            }
            None => {}
        }
    }

    /// A standby has its source's passwords. Where a Secret is absent the operator makes up a new
    /// one, which fits nothing: streaming fails, and so do the standby's own replicas.
    #[warn(Operator)]
    #[on(Create)]
    #[remedy("copy them from the source first")]
    #[examples(example(
        "spec.standby",
        "standby: {standby_host: billing}",
        "metadata: {name: copy}, standby: {standby_host: billing}",
    )
    .among(
        "{kind: Secret, metadata: {name: standby.copy.credentials.postgresql.acid.zalan.do}, \
         data: {password: YQ==}}, {kind: Secret, metadata: {name: \
         postgres.copy.credentials.postgresql.acid.zalan.do}, data: {password: YQ==}}",
    ))]
    fn standby_secrets_missing<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let (standby, settings) = (subject.spec.get("standby"), subject.settings);
        // One instance that only replays an archive never logs in anywhere.
        if !standby.is_set()
            || (standby.get("standby_host").non_empty().is_none() && subject.instances() < 2)
        {
            return;
        }
        let users = [&settings.replication_username, &settings.super_username];
        let names = users.map(|user| settings.secret_name(user, subject.name));
        let lacks_password = |name: &&String| match subject.neighbour(Secret, name) {
            Fact::Present(secret) => {
                !secret.is_coming && secret.keys().iter().all(|key| key != "password")
            }
            fact => fact.is_absent(),
        };
        let absent = names.iter().filter(lacks_password);
        if let Some(names) = listed(absent.map(|name| printable(name, 253))) {
            let cause = format!("the source's passwords must be in {names}, and are not");
            report.at(standby, cause);
        }
    }

    /// A standby must have its source's major version, and a clone that one or a newer one. Both
    /// need room for the source's data. Only a source in the same namespace is looked at.
    #[warn(Operator)]
    #[on(Create)]
    #[remedy("take the source's value")]
    #[examples(
        example(
            "spec.postgresql.version",
            "clone: {cluster: billing}, postgresql: {version: '16'}",
            "clone: {cluster: billing}, postgresql: {version: '18'}",
        )
        .among(BILLING),
        example(
            "spec.postgresql.version",
            "standby: {standby_host: billing.shop.svc}, postgresql: {version: '18'}",
            "standby: {standby_host: billing.other.svc}, postgresql: {version: '18'}",
        )
        .among(BILLING),
        example(
            "spec.volume.size",
            "clone: {cluster: billing}, volume: {size: 1Gi}",
            "clone: {cluster: billing}",
        )
        .among(BILLING),
        example(
            "spec.postgresql.parameters[max_connections]",
            "standby: {standby_host: main}",
            "standby: {standby_host: main}, postgresql: {parameters: {max_connections: '900'}}",
        )
        .among(
            "{kind: postgresql, metadata: {name: main}, spec: {postgresql: {version: '17', \
             parameters: {max_connections: '900'}}}}",
        ),
    )]
    fn source_mismatch<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let followed = subject
            .spec
            .at(&["standby", "standby_host"])
            .non_empty()
            .and_then(|host| {
                let mut labels = host.split('.');
                let service = labels.next()?;
                let is_near = labels
                    .next()
                    .is_none_or(|namespace| namespace == subject.namespace);
                is_near.then(|| service.strip_suffix("-repl").unwrap_or(service))
            });
        let Some(name) = followed
            .or(subject.live_source())
            .filter(|name| *name != subject.name)
        else {
            return;
        };
        let read = |source: &Subject<'_>| (source.major(), amount(source.volume_size()));
        let source = subject.neighbour(Postgresql, name).present();
        let (major, size) = source
            .and_then(|it| subject.read_other(it, read))
            .unwrap_or_default();
        // A standby cannot run with less of these than its source has.
        for setting in [
            "max_connections",
            "max_worker_processes",
            "max_locks_per_transaction",
        ] {
            let number = |it: &Subject<'_>| it.parameter(setting)?.number();
            let theirs = source
                .filter(|_| followed.is_some())
                .and_then(|it| subject.read_other(it, number)?);
            if let Some(theirs) = theirs.filter(|theirs| number(subject) < Some(*theirs)) {
                report.at(
                    subject
                        .spec
                        .at(&["postgresql", "parameters"])
                        .lookup(setting),
                    format!(
                        "the source {} has {theirs}, so a restart stays pending while this is less",
                        Quoted(name)
                    ),
                );
            }
        }
        let fits =
            |(ours, theirs): &(u32, u32)| ours == theirs || (ours > theirs && followed.is_none());
        if let Some((_, theirs)) = subject.major().zip(major).filter(|both| !fits(both)) {
            let cause = format!("the source {} has PostgreSQL {theirs}", Quoted(name));
            report.at(subject.version_field(), cause);
        }
        if let Some(size) =
            size.filter(|size| amount(subject.volume_size()).is_some_and(|ours| ours < *size))
        {
            let cause = format!(
                "the source {} has {size}, so its data may not fit",
                Quoted(name)
            );
            report.at(subject.volume_size(), cause);
        }
    }
);
