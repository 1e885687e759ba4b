//! Rules about the connection pooler's user, schema and limit.

use crate::render::zalando::roles::has_pooler;
use crate::rules::engine::prelude::*;
use crate::syntax::names::is_identifier;

rules!(
    /// The pooler's Pods mount the Secret of this user. For a protected name, or one that no Secret
    /// can have, they never start.
    #[deny(Operator)]
    #[remedy(
        "use a name of lower-case letters, digits and '_' that is not protected, or leave it \
             out"
    )]
    #[examples(example(
        "spec.connectionPooler.user",
        "connectionPooler: {user: admin}",
        "connectionPooler: {user: bouncer}",
    ))]
    fn pooler_user_unusable<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let user = subject.spec.get("connectionPooler").get("user");
        let Some(name) = user.non_empty().filter(|_| has_pooler(subject.spec)) else {
            return;
        };
        if subject.settings.is_reserved_user(name) {
            let has_secret = !subject
                .settings
                .protected_role_names
                .iter()
                .any(|protected| protected == name);
            let cause = format!(
                "the operator does not make {} a pooler's user",
                Quoted(name)
            );
            report.at(user, cause).only_warn_if(has_secret);
        } else if !subject.can_name_a_secret(name) {
            let cause = format!("no Secret can be named after {}", Quoted(name));
            report.at(user, cause);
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
