//! Rules about who can log in: custom certificates, and the options and Secrets of users.

use crate::model::crunchy::CLUSTER_LABEL;
use crate::model::users::flag;
use crate::rules::engine::prelude::*;

rules!(
    /// The server's and the replication certificate must come from one CA, and with only one of
    /// them given they do not.
    #[warn(Crunchy)]
    #[remedy("set both, from one CA")]
    #[examples(example(
        "spec.customReplicationTLSSecret",
        "customTLSSecret: {name: a}",
        "customTLSSecret: {name: a}, customReplicationTLSSecret: {name: b}",
    )
    .crunchy())]
    fn pgo_custom_tls_half_set<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let pair =
            ["customTLSSecret", "customReplicationTLSSecret"].map(|key| subject.spec.get(key));
        if let Some(missing) = pair
            .iter()
            .find(|secret| !secret.is_set())
            .filter(|_| pair.iter().any(Node::is_set))
        {
            report.at(
                *missing,
                "only one of customTLSSecret and customReplicationTLSSecret is set, so replicas \
                 may not trust the primary",
            );
        }
    }

    /// If the text is not valid after ALTER ROLE … WITH, the operator drops all of the user's
    /// options without a word.
    #[warn(Crunchy)]
    #[remedy("list options such as CREATEDB or CONNECTION LIMIT 5, with spaces between them")]
    #[examples(example(
        "spec.users[0].options",
        "users: [{name: a, options: 'CREATEDB, LOGIN'}]",
        "users: [{name: a, options: \"createdb CONNECTION LIMIT -1 VALID UNTIL 'May 4, 2030'\"}]",
    )
    .crunchy())]
    fn pgo_user_options_unparsable<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for options in subject
            .spec
            .get("users")
            .items()
            .map(|user| user.get("options"))
        {
            let is_valid = |word: &str| {
                flag(word.trim_matches('"')).is_some()
                    || word.parse::<i64>().is_ok()
                    || ["connection", "limit", "valid", "until", "user"]
                        .iter()
                        .any(|known| known.eq_ignore_ascii_case(word))
            };
            if !options
                .text()
                .unwrap_or_default()
                .split('\'')
                .step_by(2)
                .flat_map(str::split_whitespace)
                .all(is_valid)
            {
                report.at(
                    options,
                    "ALTER ROLE cannot read this, so all of these options are dropped",
                );
            }
        }
    }

    /// The user postgres is always a superuser that can log in, whatever its options say.
    #[warn(Crunchy)]
    #[remedy("remove it")]
    #[examples(example(
        "spec.users[0].options",
        "users: [{name: postgres, options: NOLOGIN}]",
        "users: [{name: postgres, options: SUPERUSER}]",
    )
    .crunchy())]
    fn pgo_user_setting_ignored<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for user in subject
            .spec
            .get("users")
            .items()
            .filter(|user| user.get("name").text() == Some("postgres"))
        {
            let options = user
                .get("options")
                .text()
                .unwrap_or_default()
                .to_ascii_lowercase();
            if options
                .split_whitespace()
                .any(|word| word.starts_with("no") || ["connection", "valid"].contains(&word))
            {
                report.at(
                    user.get("options"),
                    "the operator ignores the options of postgres",
                );
            }
        }
    }

    /// The operator finds a user's Secret by its labels, and keeps only a password. It writes a new
    /// password over any other.
    #[warn(Crunchy)]
    #[on(Surroundings)]
    #[remedy(
        "give the Secret a key password, and the labels cluster, pguser and role: pguser \
             under postgres-operator.crunchydata.com/"
    )]
    #[examples(example(
        "spec.users[0].name",
        "users: [{name: app}]",
        "users: [{name: other}]",
    )
    .crunchy()
    .among("{kind: Secret, metadata: {name: shop-db-pguser-app}, data: {password: ''}}"))]
    fn pgo_user_secret_replaced<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let is_new = |name: &&str| {
            subject.baseline().is_none_or(|old| {
                old.spec
                    .get("users")
                    .items()
                    .all(|it| it.get("name").text() != Some(name))
            })
        };
        for node in subject
            .spec
            .get("users")
            .items()
            .take(16)
            .map(|user| user.get("name"))
        {
            let Some(user) = node.non_empty().filter(is_new) else {
                continue;
            };
            let name = format!("{}-pguser-{user}", subject.name);
            let secret = subject.neighbour(neighbour::Kind::Secret, &name).present();
            if secret.is_some_and(|it| {
                it.label(CLUSTER_LABEL).is_none() || it.keys().iter().all(|key| key != "password")
            }) {
                let cause = format!(
                    "the Secret {} exists, and its credentials would be replaced",
                    Quoted(&name)
                );
                report.at(node, cause);
            }
        }
    }
);
