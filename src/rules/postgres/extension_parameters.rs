//! Rules about the parameters of the extensions in the stock images.

use super::libraries::libraries;
use crate::model::images::StockImage;
use crate::postgres::parameters::{Definition, Fault, Type, of_extensions, of_modules};
use crate::rules::engine::prelude::*;

const AUDIT_CLASSES: [&str; 9] = [
    "none", "all", "ddl", "function", "misc", "misc_set", "read", "role", "write",
];
/// What `output_plugin_libraries` has by default.
const TRUSTED_PLUGINS: &str = "pgoutput,test_decoding";

rules!(
    /// Patroni passes these on unchecked. PostgreSQL drops a bad value or an unknown name with a
    /// line in its log, and keeps a misspelt prefix as a setting that nothing reads.
    #[warn(Operator, Managed, Crunchy)]
    #[reads(Parameters)]
    #[remedy("correct it, or remove it")]
    #[examples(
        example(
            "spec.postgresql.parameters[pg_stat_statements.track]",
            "postgresql: {parameters: {pg_stat_statements.track: everything}}",
            "postgresql: {parameters: {pg_stat_statements.track: all}}"
        ),
        example(
            "spec.postgresql.parameters[pg_stat_statements.max_entries]",
            "postgresql: {parameters: {pg_stat_statements.max_entries: '1000'}}",
            "postgresql: {parameters: {pg_stat_statements.max: '1000'}}"
        ),
        example(
            "spec.postgresql.parameters[pg_stat_statement.save]",
            "postgresql: {parameters: {pg_stat_statement.save: 'off'}}",
            "postgresql: {parameters: {app.save: 'off'}}"
        ),
        example(
            "spec.postgresql.parameters[pgaudit.log]",
            "postgresql: {parameters: {pgaudit.log: 'ddl, dml'}}",
            "postgresql: {parameters: {pgaudit.log: 'all, -misc'}}"
        )
    )]
    fn extension_parameter_invalid<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let own = of_modules(subject.major().unwrap_or_default());
        let all = own.clone().chain(of_extensions());
        let dotted = subject
            .parameters()
            .iter()
            .filter_map(|it| Some((it, it.name.split_once('.')?.0)));
        for (parameter, prefix) in dotted.take(200) {
            if let Some(definition) = all.clone().find(|it| it.name == parameter.name) {
                if let Some(remedy) = mend(definition, &parameter.value) {
                    report
                        .at(
                            parameter.node,
                            "the extension does not take this value, so it is dropped",
                        )
                        .remedy(remedy);
                }
                continue;
            }
            let has_prefix = |it: &Definition| it.name.split('.').next() == Some(prefix);
            let near = report.suggest(&parameter.name, all.clone().map(|it| it.name));
            // Another release of an extension may have more, so there only a slip counts.
            let is_slip =
                near.is_some_and(|it| strsim::damerau_levenshtein(it, &parameter.name) <= 2);
            if is_slip || own.clone().any(has_prefix) {
                report
                    .at(
                        parameter.node,
                        "the extension has no such setting, so it does nothing",
                    )
                    .in_key()
                    .or_suggest(near);
            }
        }
    }

    /// Newer minor releases of PostgreSQL, such as 17.12 and 18.6, load only the plugins that
    /// output_plugin_libraries lists. Patroni then never makes the slot.
    #[warn(Operator, Managed, Crunchy)]
    #[reads(Parameters, Patroni)]
    #[remedy("add it to the parameter output_plugin_libraries, beside pgoutput")]
    #[examples(example(
        "spec.patroni.slots[cdc].plugin",
        "patroni: {slots: {cdc: {database: a, plugin: wal2json}}}",
        "patroni: {slots: {cdc: {database: a, plugin: wal2json}}}, postgresql: {parameters: \
         {output_plugin_libraries: 'pgoutput, wal2json'}}"
    ))]
    fn slot_plugin_not_trusted<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for plugin in subject.slots().map(|it| it.1.get("plugin")).take(100) {
            let listed = subject.parameter("output_plugin_libraries");
            let mut trusted = libraries(listed.map_or(TRUSTED_PLUGINS, |it| &it.value));
            let is_older = match subject.stock_image() {
                Some(StockImage::Spilo(Some(release))) => release < (4, 1, 0),
                _ => false,
            };
            if plugin
                .non_empty()
                .is_some_and(|name| !trusted.any(|it| it == name))
                && !is_older
            {
                report.at(
                    plugin,
                    "a newer minor release does not load this plugin unless it is listed",
                );
            }
        }
    }
);

/// What to write instead of a value that the extension does not take.
fn mend(definition: &Definition, value: &str) -> Option<String> {
    if definition.name == "pgaudit.log" {
        let is_class = |it: &str| AUDIT_CLASSES.contains(&it.trim().trim_start_matches('-').trim());
        let is_valid = value.trim().is_empty()
            || value
                .to_lowercase()
                .replace('"', "")
                .split(',')
                .all(is_class);
        return (!is_valid).then(|| format!("list {}", either(&AUDIT_CLASSES)));
    }
    let fault = definition.check(value, definition.number(value)).err()?;
    Some(match (&definition.kind, fault) {
        (Type::Enum(values), _) => format!("write {}", either(values)),
        (Type::Integer(range) | Type::Real(range), Fault::OutOfRange) => {
            format!("write from {} to {}", range.start(), range.end())
        }
        (Type::Bool, _) => "write on or off".to_owned(),
        _ if definition.unit.is_some() => {
            "write a number with one of PostgreSQL's units".to_owned()
        }
        _ => "write a number without a unit".to_owned(),
    })
}
