//! The rule about parameters whose value names an object in the catalog.

use crate::rules::engine::prelude::*;

/// Those of PostgreSQL 18. Each release adds a language or two.
const TEXT_SEARCH_CONFIGURATIONS: &str = "simple arabic armenian basque catalan danish dutch \
    english estonian finnish french german greek hindi hungarian indonesian irish italian \
    lithuanian nepali norwegian portuguese romanian russian serbian spanish swedish tamil turkish \
    yiddish";

rules!(
    /// PostgreSQL starts, and looks the name up only when it is used. Then every text search fails,
    /// or tables go to the default tablespace without a word.
    #[warn(Operator, Managed)]
    #[reads(Parameters)]
    #[remedy("correct it, or remove it")]
    #[examples(
        example(
            "spec.postgresql.parameters[default_text_search_config]",
            "postgresql: {parameters: {default_text_search_config: pg_catalog.deutsch}}",
            "postgresql: {parameters: {default_text_search_config: public.deutsch}}",
        ),
        example(
            "spec.postgresql.parameters[default_tablespace]",
            "postgresql: {parameters: {default_tablespace: fast}}",
            "postgresql: {parameters: {default_tablespace: pg_default}}",
        )
    )]
    fn parameter_names_nothing<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        if let Some(parameter) = subject.parameter("default_text_search_config") {
            let value = parameter.value.to_lowercase().replace('"', "");
            let own = value.strip_prefix("pg_catalog.");
            let (name, mut known) = (own.unwrap_or(&value), TEXT_SEARCH_CONFIGURATIONS.split(' '));
            let near = report.suggest(name, known.clone());
            // Without a schema, it may be one that the user has made.
            if !known.any(|it| it == name) && (own.is_some() || near.is_some()) {
                report
                    .at(
                        parameter.node,
                        "PostgreSQL has no such text search configuration",
                    )
                    .or_suggest(near);
            }
        }
        let tablespace = subject.parameter("default_tablespace");
        if let Some(parameter) = tablespace.filter(|it| !matches!(&*it.value, "" | "pg_default"))
            && subject.runs_initdb()
            && !subject.spec.get("additionalVolumes").has_children()
        {
            let cause = "nothing makes this tablespace, and the Pods have no volume for it";
            report.at(parameter.node, cause);
        }
    }
);
