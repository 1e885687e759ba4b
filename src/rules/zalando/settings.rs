//! Rules about fields that one of the operator's settings makes useless or harmful.

use crate::model::metadata::CONTROLLER_ANNOTATION;
use crate::model::spilo::ROLES_WITHOUT_LOGIN;
use crate::render::zalando::UpgradeObstacle;
use crate::render::zalando::roles::secret_namespaces;
use crate::rules::engine::prelude::*;

const NAMESPACE: neighbour::Kind = neighbour::Kind::Namespace;

rules!(
    /// An operator takes a cluster only in the namespace that it watches, and only if the
    /// annotation acid.zalan.do/controller matches its CONTROLLER_ID. This is known only where
    /// pgwarden has found the operator's Deployment.
    #[warn(Operator)]
    #[reads(Everything)]
    #[remedy(
        "use a namespace that it watches and its controller id, or tell pgwarden of the other \
             operator"
    )]
    #[examples(example(
        "spec",
        "",
        "metadata: {annotations: {acid.zalan.do/controller: pgwarden}}",
    ))]
    fn no_operator<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        if !subject.settings.have_no_operator {
            return;
        }
        let annotation = subject.annotation(CONTROLLER_ANNOTATION);
        match annotation.non_empty() {
            Some(id) => report.at(
                annotation,
                format!(
                    "no known operator with the id {} watches this namespace, so nothing runs this \
                     cluster",
                    Quoted(id)
                ),
            ),
            None => report.at(
                subject.spec,
                "no known operator watches this namespace, so nothing runs this cluster",
            ),
        };
    }

    /// With enable_team_id_clustername_prefix, the operator marks such a cluster Invalid, at once
    /// or at its next start.
    #[deny(Operator)]
    #[remedy("begin the name with the team and a dash, or change teamId")]
    #[examples(example("metadata.name", "teamId: billing", "teamId: Shop")
        .under("enable_team_id_clustername_prefix: true"))]
    fn name_lacks_team_prefix<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let Some(team) = subject
            .spec
            .get("teamId")
            .text()
            .filter(|_| subject.settings.enable_team_id_clustername_prefix)
        else {
            return;
        };
        let prefix = format!("{}-", team.to_lowercase());
        if !subject.name.is_empty() && !subject.name.starts_with(&prefix) {
            let cause = format!(
                "the operator takes only a name that begins with {}",
                Quoted(&prefix)
            );
            report
                .at(subject.metadata.get("name"), cause)
                .same_while(team);
        }
    }

    /// With enable_sidecars or enable_init_containers off, the operator creates no StatefulSet that
    /// has such containers. One that exists gets them all the same, so that only warns.
    #[deny(Operator)]
    #[remedy("remove them, or change that setting")]
    #[examples(
        example(
            "spec.sidecars",
            "sidecars: [{name: a, image: a}]",
            "initContainers: [{name: a, image: a}]",
        )
        .under("enable_sidecars: false"),
        example(
            "spec.initContainers",
            "initContainers: [{name: a, image: a}]",
            "initContainers: []",
        )
        .under("enable_init_containers: false"),
    )]
    fn containers_turned_off<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for (list, why) in subject.render().cluster.containers_turned_off() {
            let exists = subject.old().is_some_and(|old| old.phase().has_run());
            let fate = match exists {
                true => "could not make the StatefulSet again",
                false => "makes no StatefulSet",
            };
            let cause = format!("{why}, so the operator {fate}");
            report.at(list, cause).only_warn_if(exists);
        }
    }

    /// With major_version_upgrade_mode full, the operator takes a version below its
    /// minimal_major_version for its target_major_version.
    #[warn(Operator)]
    #[remedy("write the version that is to run")]
    #[examples(example(
        "spec.postgresql.version",
        "postgresql: {version: '15'}",
        "postgresql: {version: '16'}",
    )
    .under("major_version_upgrade_mode: full, minimal_major_version: 16"))]
    fn upgrade_forced<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        if subject.render().cluster.is_upgrade_forced() {
            let least = printable(&subject.settings.minimal_major_version, 10);
            let cause =
                format!("the operator upgrades every cluster below PostgreSQL {least} by itself");
            report.at(subject.version_field(), cause);
        }
    }

    /// The operator keeps the number within its min_instances and max_instances, even the number 0.
    #[warn(Operator)]
    #[reads(Metadata)]
    #[remedy("write a number within its bounds")]
    #[examples(
        example(
            "spec.numberOfInstances",
            "numberOfInstances: 5",
            "numberOfInstances: 3",
        )
        .under("max_instances: 3"),
        example("spec.numberOfInstances", "numberOfInstances: 0", "").under("min_instances: 2"),
    )]
    fn instances_bounded<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let (node, runs) = (subject.spec.get("numberOfInstances"), subject.instances());
        if let Some(asked) = node.integer().filter(|asked| *asked >= 0 && *asked != runs) {
            let setting = if runs < asked {
                "max_instances"
            } else {
                "min_instances"
            };
            let cause = format!("by its {setting}, the operator runs {runs} and not {asked}");
            report.at(node, cause);
        }
    }

    /// A user NAMESPACE.NAME gets its Secret in that namespace only with
    /// enable_cross_namespace_secret. With it, a namespace that does not exist fails every create
    /// and sync.
    #[warn(Operator)]
    #[on(Surroundings)]
    #[reads(Roles)]
    #[remedy("create the namespace first, or write the name without a dot")]
    #[examples(
        example(
            "spec.users[web.shop]",
            "users: {web.shop: []}",
            "users: {jane.doe: []}",
        )
        .among("{kind: Namespace, metadata: {name: web}}")
        .under("enable_cross_namespace_secret: false"),
        example(
            "spec.users[jane.doe]",
            "users: {jane.doe: []}",
            "users: {web.shop: []}",
        )
        .among("{kind: Namespace, metadata: {name: web}}")
        .under("enable_cross_namespace_secret: true"),
        example(
            "spec.preparedDatabases[shop].secretNamespace",
            "preparedDatabases: {shop: {defaultUsers: true, secretNamespace: wbe}}",
            "preparedDatabases: {shop: {defaultUsers: true, secretNamespace: web}}",
        )
        .among("{kind: Namespace, metadata: {name: web}}")
        .under("enable_cross_namespace_secret: true"),
    )]
    fn user_namespace_unusable<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let is_on = subject.settings.enable_cross_namespace_secret;
        if !is_on && !subject.settings.are_read {
            return;
        }
        let had = subject
            .baseline()
            .into_iter()
            .flat_map(|old| secret_namespaces(old.spec));
        let had: foldhash::HashSet<_> = had.map(|(node, name)| (node.path(), name)).collect();
        for (node, name) in secret_namespaces(subject.spec) {
            if name == subject.namespace || had.contains(&(node.path(), name)) {
                continue;
            }
            match subject.neighbour(NAMESPACE, name) {
                Fact::Absent if is_on => {
                    let cause = format!("there is no namespace {} for the Secret", Quoted(name));
                    report.at(node, cause);
                }
                // Another rule speaks of `secretNamespace`.
                Fact::Present(_) if !is_on && node.text().is_none() => {
                    let cause = format!(
                        "the Secret is not put into the namespace {}, as \
                         enable_cross_namespace_secret is off",
                        Quoted(name)
                    );
                    report
                        .at(node, cause)
                        .remedy("turn that on in the operator's configuration, or copy the Secret")
                        .in_key();
                }
                _ => {}
            }
        }
    }

    /// With major_version_upgrade_mode off, the operator replaces the Pods and upgrades nothing.
    /// That is its default before 1.13.
    #[warn(Operator)]
    #[on(Update)]
    #[remedy("then run Spilo's inplace_upgrade.py in the primary, or change that setting")]
    #[examples(example(
        "spec.postgresql.version",
        "postgresql: {version: '18'}",
        "teamId: billing, postgresql: {version: '18'}",
    )
    .after("")
    .under("major_version_upgrade_mode: off, major_version_upgrade_team_allow_list: [billing]"))]
    fn upgrade_turned_off<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let was = subject.old().and_then(|it| it.major());
        if let Some(was) = was.filter(|was| Some(*was) < subject.major())
            && subject.render().cluster.upgrade_obstacle() == Some(UpgradeObstacle::TurnedOff)
        {
            let cause = format!("major_version_upgrade_mode is off, so PostgreSQL stays at {was}");
            report.at(subject.version_field(), cause);
        }
    }

    /// One of the operator's settings makes it ignore the field without a word.
    #[warn(Operator)]
    #[reads(Storage, Roles, Schedules)]
    #[remedy("remove it, or change that setting")]
    #[examples(
        example(
            "spec.databases",
            "users: {app: []}, databases: {orders: app}",
            "",
        )
        .under("enable_database_access: false"),
        example(
            "spec.maintenanceWindows",
            "maintenanceWindows: ['01:00-02:00']",
            "",
        )
        .under("enable_maintenance_windows: false"),
        example("spec.volume.iops", "volume: {iops: 4000}", "").under("storage_resize_mode: pvc"),
    )]
    fn field_turned_off<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        // Most of these are off by the assumed settings too, which prove nothing.
        if subject.settings.are_read {
            for (field, cause) in subject.render().cluster.fields_turned_off() {
                report.at(field, cause);
            }
        }
    }

    /// With such a setting, the operator cannot create any cluster.
    #[warn(Operator)]
    #[on(Create)]
    #[remedy("correct the operator's configuration")]
    #[examples(
        example(
            "spec",
            "",
            "metadata: {annotations: {acid.zalan.do/controller: pgwarden}}",
        )
        .under("secret_name_template: '{username}.{namespace}'"),
        example("spec", "", "dockerImage: ours").under("super_username: admin"),
    )]
    fn operator_setting_unusable<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        if !subject.settings.are_read {
            return;
        }
        if !subject.can_name_a_secret("a") {
            report
                .at(
                    subject.spec,
                    "no Secret can be named by the operator's secret_name_template",
                )
                .remedy(
                    "use no placeholder there but {username}, {cluster}, {tprkind} and \
                         {tprgroup}",
                );
        }
        let user = &subject.settings.super_username;
        if ROLES_WITHOUT_LOGIN.contains(&&**user) && subject.stock_image().is_some() {
            let cause = format!(
                "the operator's super_username is {user}, which Spilo turns into a role that \
                 cannot log in"
            );
            report.at(subject.spec, cause);
        }
    }
);
