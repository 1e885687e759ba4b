//! Rules about the connection pooler's user, schema and limit.

use crate::render::zalando::roles::has_pooler;
use crate::rules::engine::prelude::*;
use crate::syntax::names::is_identifier;

rules!(
    /// The pooler's Pods mount the Secret of this user. For a protected name, or one that no Secret
    /// can have, they never start. With a system user's, every login through them fails.
    #[deny(Operator)]
    #[remedy(
        "use a name of lower-case letters, digits and '_' that is not protected, or leave it \
             out"
    )]
    #[examples(
        example(
            "spec.connectionPooler.user",
            "connectionPooler: {user: admin}",
            "connectionPooler: {user: bouncer}"
        ),
        example(
            "spec.connectionPooler.user",
            "connectionPooler: {user: postgres}",
            "connectionPooler: {user: bouncer}"
        )
    )]
    fn pooler_user_unusable<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let user = subject.spec.get("connectionPooler").get("user");
        let Some(name) = user.non_empty().filter(|_| has_pooler(subject.spec)) else {
            return;
        };
        if subject.settings.is_reserved_user(name) {
            let cause = format!(
                "the operator does not make {} a pooler's user",
                Quoted(name)
            );
            report.at(user, cause);
        } else if subject.spec.get("users").lookup(name).exists() {
            let cause = format!(
                "the operator takes {} for itself, and skips its entry in spec.users",
                Quoted(name)
            );
            report
                .at(user, cause)
                .remedy("leave it out; clients log in as themselves through the pooler")
                .only_warn_if(true);
        } else if !subject.can_name_a_secret(name) {
            let cause = format!("no Secret can be named after {}", Quoted(name));
            report.at(user, cause);
        }
    }

    /// The operator restarts the pooler, and does not make its lookup function again. Every login
    /// through it then fails.
    #[warn(Operator)]
    #[on(Update)]
    #[remedy("turn the pooler off in one update, and on with the new name in the next")]
    #[examples(
        example("spec.connectionPooler.schema", "connectionPooler: {schema: \
            bouncer}", "connectionPooler: {schema: pooler}").after("enableConnectionPooler: true"),
    )]
    fn pooler_identity_changed<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let Some(old) = subject
            .old()
            .filter(|it| has_pooler(it.spec) && has_pooler(subject.spec))
        else {
            return;
        };
        let settings = subject.settings;
        for (key, default) in [
            ("schema", &settings.connection_pooler_schema),
            ("user", &settings.connection_pooler_user),
        ] {
            let [before, after] = [old, subject].map(|it| it.spec.get("connectionPooler").get(key));
            if before.non_empty().unwrap_or(default) != after.non_empty().unwrap_or(default) {
                report.at(
                    after,
                    "the lookup function stays as it is, so logins through the pooler fail",
                );
            }
        }
    }

    /// The operator gives each of a pooler's Pods its share, rounded down. To PgBouncer, 0 is no
    /// limit.
    #[warn(Operator)]
    #[remedy("raise it, or run fewer poolers")]
    #[examples(example(
        "spec.connectionPooler.maxDBConnections",
        "connectionPooler: {maxDBConnections: 2, numberOfInstances: 3}",
        "connectionPooler: {maxDBConnections: 12, numberOfInstances: 3}",
    ))]
    fn pooler_limit_rounds_to_zero<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let node = subject.spec.at(&["connectionPooler", "maxDBConnections"]);
        if let Some(limit @ 1..) = node.integer().filter(|_| has_pooler(subject.spec))
            && let count = subject.render().cluster.pooler_count()
            && limit < count
        {
            report.at(
                node,
                format!("shared among {count} Pods, this sets no limit at all"),
            );
        }
    }

    /// The pooler's user and schema go into SQL without quotes, so setting up its lookup function
    /// fails.
    #[deny(Operator)]
    #[remedy("use letters, digits and '_', with no digit first")]
    #[examples(example(
        "spec.connectionPooler.schema",
        "connectionPooler: {schema: pg-bouncer}",
        "connectionPooler: {schema: PgBouncer}",
    ))]
    fn pooler_identity_invalid<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for node in ["user", "schema"].map(|key| subject.spec.get("connectionPooler").get(key)) {
            let is_sql = |name: &str| {
                name.starts_with('"')
                    || (name != "user"
                        && !name.starts_with('$')
                        && is_identifier(&name.replace('$', "_")))
            };
            if let Some(name) = node
                .non_empty()
                .filter(|name| !is_sql(name) && has_pooler(subject.spec))
            {
                let cause = format!(
                    "{} is not a name that SQL takes without quotes",
                    Quoted(name)
                );
                report.at(node, cause).only_warn_if(subject.runs_no_sql());
            }
        }
    }
);
