//! Rules about fields that managed mode does not carry out, or sets itself.

use super::examples::managed;
use crate::model::managed::{ADMINISTRATOR, MAX_INSTANCES, is_owned_parameter};
use crate::render::managed::dropped;
use crate::rules::engine::prelude::*;
use crate::rules::kubernetes::resources::check_resources;

rules!(
    /// Managed mode has no pooler, backups, clones, standbys, streams, prepared databases or
    /// sidecars, and it ignores nothing in silence.
    #[deny(Managed)]
    #[reads(Everything)]
    #[remedy("remove it, or have Zalando's operator run this cluster")]
    #[examples(
        example(
            "spec.enableLogicalBackup",
            managed!("enableLogicalBackup: true"),
            managed!("enableLogicalBackup: false, sidecars: [], enableShmVolume: true"),
        ),
        example(
            "spec.preparedDatabases",
            managed!("preparedDatabases: {}"),
            managed!("users: {a: []}, databases: {order-history: a, b: postgres}"),
        ),
        example(
            "spec.volume.subPath",
            managed!("volume: {subPath: a}"),
            managed!("volume: {storageClass: a}, patroni: {pg_hba: [host all all all md5]}"),
        ),
    )]
    fn managed_field_unsupported<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for (key, node, is_known) in dropped::fields(subject.spec) {
            let cause = format!("managed mode does not carry out {}", Quoted(key));
            report.at(node, cause).in_key().only_warn_if(!is_known);
        }
    }

    /// pgwarden sets TLS, the socket, the data's place and Patroni's environment itself, and has
    /// its own roles.
    #[deny(Managed)]
    #[reads(Parameters, Roles)]
    #[remedy("remove it")]
    #[examples(
        example(
            "spec.postgresql.parameters[ssl]",
            managed!("postgresql: {parameters: {ssl: 'off'}}"),
            managed!("postgresql: {parameters: {ssl: 'on', ssl_ciphers: HIGH}}"),
        ),
        example(
            "spec.env[0].name",
            managed!("env: [{name: PATRONI_SCOPE, value: a}]"),
            managed!("env: [{name: SCOPE, value: a}]"),
        ),
        example(
            "spec.users[pgwarden]",
            managed!("users: {pgwarden: []}"),
            managed!("users: {warden: []}"),
        ),
    )]
    fn managed_setting_reserved<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for parameter in subject.parameters().iter().filter(|parameter| {
            is_owned_parameter(&parameter.name)
                && (parameter.name != "ssl" || parameter.flag() != Some(true))
        }) {
            report
                .at(parameter.node, "pgwarden sets this parameter itself")
                .in_key();
        }
        for name in subject
            .spec
            .get("env")
            .items()
            .map(|variable| variable.get("name"))
            .filter(|name| name.text().is_some_and(|name| name.starts_with("PATRONI_")))
        {
            report
                .at(name, "pgwarden sets Patroni's variables itself")
                .remedy("use spec.patroni");
        }
        for (name, user) in
            subject.spec.get("users").entries().filter(|(name, _)| {
                *name == ADMINISTRATOR || subject.settings.is_reserved_user(name)
            })
        {
            let cause = format!(
                "{} is a system or protected role, so this entry is not applied",
                Quoted(name)
            );
            let draft = report.at(user, cause);
            draft
                .remedy("choose another name")
                .in_key()
                .only_warn_if(name == subject.settings.super_username);
        }
    }

    /// Unlike the operator, pgwarden adjusts no number. Kubernetes refuses a request above its
    /// limit, and PostgreSQL does not run as root.
    #[deny(Managed)]
    #[remedy("correct it")]
    #[examples(
        example(
            "spec.resources.requests.cpu",
            managed!("resources: {requests: {cpu: '2'}, limits: {cpu: '1'}}"),
            managed!("resources: {requests: {cpu: '2'}}"),
        ),
        example(
            "spec.spiloRunAsUser",
            managed!("spiloRunAsUser: 0"),
            managed!("spiloRunAsUser: 999"),
        ),
        example(
            "spec.numberOfInstances",
            managed!("numberOfInstances: 101"),
            managed!("numberOfInstances: 0"),
        ),
    )]
    fn managed_pod_refused<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        check_resources(subject, report);
        let user = subject.spec.get("spiloRunAsUser");
        if user.integer() == Some(0) {
            report
                .at(user, "PostgreSQL does not run as root")
                .remedy("give the id of the image's postgres user");
        }
        if !(0..=MAX_INSTANCES).contains(&subject.instances()) {
            let cause = "pgwarden does not run that many instances";
            report
                .at(subject.spec.get("numberOfInstances"), cause)
                .remedy(format!("write 0 to {MAX_INSTANCES}"));
        }
    }

    /// The operator does not know this field, and its replicas log in by password.
    #[warn(Operator)]
    #[reads(Patroni)]
    #[remedy("remove it")]
    #[examples(example(
        "spec.patroni.replicationTLSSecret",
        "patroni: {replicationTLSSecret: {name: a}}",
        managed!("patroni: {replicationTLSSecret: {name: a}}"),
    ))]
    fn replication_secret_needs_managed_mode<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        if subject.patroni().get("replicationTLSSecret").is_set() {
            report.at(
                subject.patroni().get("replicationTLSSecret"),
                "this has an effect only in managed mode",
            );
        }
    }
);
