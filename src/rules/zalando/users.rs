//! Rules about users that the operator skips or does not rotate.

use foldhash::HashSet;

use crate::document::pair_up;
use crate::render::zalando::roles::leftover_attributes;
use crate::rules::engine::prelude::*;
use crate::rules::postgres::users::ROTATION_LISTS;
use crate::text::listed;

rules!(
    /// The operator skips the entry with a line in its log: the flags are not applied, and there is
    /// no Secret.
    #[warn(Operator)]
    #[reads(Roles)]
    #[remedy("choose another name, or change protected_role_names")]
    #[examples(example(
        "spec.users[admin]",
        "users: {admin: [createdb]}",
        "users: {postgres: [superuser], shop_admin: []}",
    ))]
    fn user_name_protected<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for (name, user) in subject.spec.get("users").entries() {
            if subject
                .settings
                .protected_role_names
                .iter()
                .any(|protected| protected == name)
            {
                let cause = format!(
                    "the operator protects the name {}, so it makes neither this user nor \
                     its Secret",
                    Quoted(name)
                );
                report.at(user, cause).in_key();
            }
        }
    }

    /// A name in a rotation list that is no user of the cluster, or that is also told to ignore
    /// rotation, is never rotated.
    #[warn(Operator)]
    #[reads(Roles)]
    #[remedy("name a user from spec.users, and list it once")]
    #[examples(example(
        "spec.usersWithSecretRotation[0]",
        "users: {app: []}, usersWithSecretRotation: [ap]",
        "users: {app: []}, usersWithSecretRotation: [app]",
    ))]
    fn rotation_user_unknown<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let mut listed = ROTATION_LISTS
            .iter()
            .flat_map(|list| subject.spec.get(list).items())
            .peekable();
        if listed.peek().is_none() {
            return;
        }
        let known: HashSet<&str> = subject
            .roles()
            .iter()
            .map(|role| &*role.name)
            .chain(
                subject
                    .settings
                    .infrastructure_roles
                    .iter()
                    .map(String::as_str),
            )
            .collect();
        let ignoring: HashSet<&str> = subject
            .spec
            .get("usersIgnoringSecretRotation")
            .items()
            .filter_map(|item| item.text())
            .collect();
        for (node, name) in listed.filter_map(|node| Some((node, node.text()?))) {
            if !known.contains(name) {
                let cause = format!(
                    "{} is not a user of this cluster, so nothing is rotated",
                    Quoted(name)
                );
                report.at(node, cause);
            } else if ignoring.contains(name) {
                let cause = format!(
                    "{} is also in usersIgnoringSecretRotation, so it is not rotated",
                    Quoted(name)
                );
                report.at(node, cause);
            }
        }
    }

    /// The operator only adds flags to a role that exists. One that leaves the manifest stays in
    /// force, superuser included, and nologin takes no login away.
    #[warn(Operator)]
    #[on(Update)]
    #[reads(Roles)]
    #[remedy("write the opposite flag")]
    #[examples(example("spec.users[app]", "users: {app: []}", "users: {app: [nosuperuser]}")
        .after("users: {app: [superuser, login]}"))]
    fn user_flag_removed<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let Some(old) = subject.old() else { return };
        let [before, after] = [old, subject].map(|it| it.spec.get("users").entries());
        pair_up(before, after, |name, was, is| {
            let left = leftover_attributes(was, is);
            let spelt = |is_opposite| {
                listed(left.iter().map(move |(name, is_on)| {
                    [if *is_on == is_opposite { "no" } else { "" }, name].concat()
                }))
            };
            if let Some((kept, opposite)) = spelt(false).zip(spelt(true))
                && is.exists()
                && !subject.settings.is_reserved_user(name)
            {
                let cause = format!("the role keeps {kept}, as the operator takes no flag away");
                report
                    .at(is, cause)
                    .remedy(match left.contains(&("login", true)) {
                        true => format!("run ALTER ROLE with {opposite} yourself"),
                        false => format!("add {opposite}"),
                    });
            }
        });
    }
);
