//! Rules about parameters that break the operator or Spilo's set-up scripts.

use crate::render::zalando::spilo;
use crate::rules::engine::prelude::*;
use crate::rules::kubernetes::volumes::may_bring_data;

const NEEDED_AT_FIRST_START: [&str; 3] = ["pg_cron", "pg_stat_statements", "pg_stat_kcache"];

rules!(
    /// The operator always connects over TLS, and Spilo's default pg_hba refuses connections
    /// without it.
    #[deny(Operator)]
    #[reads(Parameters)]
    #[remedy("remove it; to admit plain connections, set the variable ALLOW_NOSSL in spec.env")]
    #[legitimate_if("the operator runs without database access")]
    #[examples(example(
        "spec.postgresql.parameters[ssl]",
        "postgresql: {parameters: {ssl: 'off'}}",
        "postgresql: {parameters: {ssl: 'on'}}",
    ))]
    fn parameter_breaks_operator<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        // If the name is spelt in another case, Spilo's own setting wins over it.
        let ssl = subject.spec.at(&["postgresql", "parameters"]).lookup("ssl");
        if ssl.is_set()
            && subject
                .parameter("ssl")
                .is_some_and(|ssl| ssl.flag() != Some(true))
            && subject.settings.enable_database_access
        {
            let cause = "without TLS the operator cannot connect to make roles and databases";
            report.at(ssl, cause).only_warn_if(subject.runs_no_sql());
        }
    }

    /// Spilo makes the extension pg_cron in the database postgres, which pg_cron refuses unless
    /// this names it. So a new cluster never bootstraps.
    #[deny(Operator)]
    #[on(Create)]
    #[remedy("remove it, and schedule jobs with cron.schedule_in_database")]
    #[legitimate_if("the volumes hold data already")]
    #[examples(example(
        "spec.postgresql.parameters[cron.database_name]",
        "postgresql: {parameters: {cron.database_name: orders}}",
        "postgresql: {parameters: {cron.database_name: postgres}}"
    ))]
    fn cron_database_breaks_bootstrap<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        if let Some(parameter) = subject
            .parameter("cron.database_name")
            .filter(|it| it.value != "postgres")
            && subject.runs_initdb()
        {
            report
                .at(
                    parameter.node,
                    "Spilo's first start makes pg_cron in postgres, and fails with this",
                )
                .only_warn_if(!bootstraps(subject));
        }
    }

    /// The value replaces Spilo's own list. Without pg_cron, pg_stat_statements or pg_stat_kcache,
    /// the script that Spilo runs after initdb fails, and a new cluster never bootstraps.
    #[deny(Operator)]
    #[reads(Parameters)]
    #[remedy("add Spilo's libraries to the list")]
    #[legitimate_if("the image needs none of them, or the volumes hold data already")]
    #[examples(example(
        "spec.postgresql.parameters[shared_preload_libraries]",
        "postgresql: {parameters: {shared_preload_libraries: pg_stat_statements}}",
        "postgresql: {parameters: {shared_preload_libraries: \
         'bg_mon,pg_stat_statements,pgextwlist,pg_auth_mon,set_user,pg_cron,pg_stat_kcache,vector'\
         }}",
    ))]
    fn preload_drops_spilo_library<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let node = subject
            .spec
            .at(&["postgresql", "parameters"])
            .lookup("shared_preload_libraries");
        let Some(value) = node
            .text()
            .filter(|_| subject.parameter("shared_preload_libraries").is_some())
        else {
            return;
        };
        let missing: Vec<&str> = spilo::LIBRARIES
            .into_iter()
            .filter(|library| !value.contains(library))
            .collect();
        if !missing.is_empty() {
            let draft = report.at(
                node,
                "this replaces Spilo's own list of libraries, on which its set-up scripts depend",
            );
            draft
                .remedy(format!("add {}", missing.join(",")))
                .only_warn_if(
                    !(bootstraps(subject)
                        && missing.iter().any(|it| NEEDED_AT_FIRST_START.contains(it))),
                );
        }
    }
);

/// Whether it is sure to run a set-up script that stops at its first error.
fn bootstraps(subject: &Subject<'_>) -> bool {
    let has_own_script = || subject.mounts().any(|it| it.1.ends_with("post_init.sh"));
    subject.is_new
        && subject.runs_initdb()
        && subject.stock_image().is_some()
        && subject.image_major().is_none_or(|major| major >= 16)
        && !has_own_script()
        && !may_bring_data(subject)
}
