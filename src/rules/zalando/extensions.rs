//! Rules about the extensions of prepared databases. The operator creates each by itself, without
//! CASCADE, and a failure fails the create.

use std::cell::LazyCell;

use crate::model::images::Content;
use crate::render::zalando::spilo::{STANDING_SCHEMAS, preloads};
use crate::rules::engine::prelude::*;
use crate::rules::postgres::libraries::{check_content, libraries};
use crate::syntax::name_set::NameSet;

/// Extensions that cannot be created unless their library is preloaded.
const PRELOADED: [&str; 5] = [
    "timescaledb",
    "pg_cron",
    "pg_stat_kcache",
    "pgaudit",
    "pglogical",
];
const PREREQUISITES: [(&str, &str); 10] = [
    ("earthdistance", "cube"),
    ("postgis_raster", "postgis"),
    ("postgis_sfcgal", "postgis"),
    ("postgis_topology", "postgis"),
    ("postgis_tiger_geocoder", "postgis"),
    ("postgis_tiger_geocoder", "fuzzystrmatch"),
    ("pgq_node", "pgq"),
    ("pglogical_ticker", "pglogical"),
    ("pg_profile", "dblink"),
    ("pgfaceting", "roaringbitmap"),
];

/// Extensions whose control file names their schema.
const FIXED_SCHEMAS: [(&str, &str); 8] = [
    ("postgis_topology", "topology"),
    ("postgis_tiger_geocoder", "tiger"),
    ("pglogical", "pglogical"),
    ("pgq", "pg_catalog"),
    ("plpython3u", "pg_catalog"),
    ("pltcl", "pg_catalog"),
    ("pllua", "pg_catalog"),
    ("adminpack", "pg_catalog"),
];

rules!(
    /// CREATE EXTENSION fails for a schema that does not exist, and with it the create. Only an
    /// empty name is sure to fail.
    #[deny(Operator)]
    #[reads(Roles)]
    #[remedy("name public, or a schema of this prepared database")]
    #[examples(example(
        "spec.preparedDatabases[shop].extensions[pgcrypto]",
        "preparedDatabases: {shop: {extensions: {pgcrypto: ''}}}",
        "preparedDatabases: {shop: {extensions: {pgcrypto: data}}}",
    ))]
    fn extension_schema_missing<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for (_, database) in subject
            .prepared_entries()
            .filter(|(_, database)| database.get("extensions").has_children())
        {
            let schemas = database.get("schemas").entries().map(|(name, _)| name);
            let declared: NameSet<'_> = schemas.collect();
            let exists = |schema| {
                declared.contains(schema)
                    || (declared.is_empty() && schema == "data")
                    || STANDING_SCHEMAS.contains(&schema)
            };
            for (name, node) in database.get("extensions").entries() {
                if let Some(schema) = node.text().filter(|schema| !exists(*schema)) {
                    let cause = format!("the manifest declares no schema {}", Quoted(schema));
                    let draft = report
                        .at(node, cause)
                        .only_warn_if(!schema.is_empty() || subject.runs_no_sql());
                    if FIXED_SCHEMAS.contains(&(name, schema)) {
                        draft.remedy("declare it under schemas");
                    }
                }
            }
        }
    }

    /// CREATE EXTENSION fails, and with it the create. Nothing is said of an image of your own.
    #[warn(Operator)]
    #[reads(Roles)]
    #[remedy("remove it, or use an image that has it")]
    #[examples(
        example(
            "spec.preparedDatabases[shop].extensions[timescaledb_toolkit]",
            "preparedDatabases: {shop: {extensions: {timescaledb_toolkit: public}}}",
            "preparedDatabases: {shop: {extensions: {timescaledb: public}}}",
        ),
        example(
            "spec.preparedDatabases[shop].extensions[pgvector]",
            "preparedDatabases: {shop: {extensions: {pgvector: public}}}",
            "dockerImage: ours, preparedDatabases: {shop: {extensions: {pgvector: public}}}",
        ),
        example(
            "spec.preparedDatabases[shop].extensions[vector]",
            "dockerImage: 'ghcr.io/zalando/spilo-15:2.1-p9', preparedDatabases: {shop: \
             {extensions: {vector: public}}}",
            "preparedDatabases: {shop: {extensions: {vector: public}}}",
        )
    )]
    fn extension_not_in_image<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let image = LazyCell::new(|| subject.image_as_it_is());
        for (name, node) in subject
            .prepared_entries()
            .flat_map(|(_, database)| database.get("extensions").entries())
        {
            let Some(image) = *image else { return };
            check_content(
                report,
                (image, Content::Extension),
                node,
                name,
                "it cannot be created",
            );
        }
    }

    /// CREATE EXTENSION fails without the extension's library, its prerequisite or its own schema,
    /// and with it the create.
    #[warn(Operator)]
    #[reads(Parameters, Roles)]
    #[remedy("correct it")]
    #[examples(
        example(
            "spec.preparedDatabases[shop].extensions[pgaudit]",
            "preparedDatabases: {shop: {extensions: {pgaudit: public}}}",
            "preparedDatabases: {shop: {extensions: {pgaudit: public}}}, postgresql: {parameters: \
             {shared_preload_libraries: 'pg_stat_statements,pg_cron,pg_stat_kcache,pgaudit'}}",
        ),
        example(
            "spec.preparedDatabases[shop].extensions[earthdistance]",
            "preparedDatabases: {shop: {extensions: {earthdistance: public}}}",
            "preparedDatabases: {shop: {extensions: {earthdistance: public, cube: public}}}",
        ),
        example(
            "spec.preparedDatabases[shop].extensions[plpython3u]",
            "preparedDatabases: {shop: {extensions: {plpython3u: public}}}",
            "preparedDatabases: {shop: {extensions: {plpython3u: pg_catalog}}}",
        ),
        example(
            "spec.preparedDatabases[shop].extensions[pg_cron]",
            "preparedDatabases: {shop: {extensions: {pg_cron: public}}}",
            "preparedDatabases: {postgres: {extensions: {pg_cron: pg_catalog}}}",
        )
    )]
    fn extension_needs_more<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let unloaded = LazyCell::new(|| {
            let own_list = subject
                .spec
                .at(&["postgresql", "parameters", "shared_preload_libraries"])
                .text();
            PRELOADED.map(|name| match own_list {
                Some(list) => !subject.is_filled_in(list) && libraries(list).all(|it| it != name),
                None => !preloads(name) && subject.image_as_it_is().is_some(),
            })
        });
        let is_unloaded = |name| {
            let position = PRELOADED.iter().position(|it| *it == name);
            position.is_some_and(|position| unloaded[position])
        };
        for (database_name, database) in subject.prepared_entries().take(200) {
            let extensions = database.get("extensions");
            for (name, node) in extensions.entries().take(200) {
                let lacking = PREREQUISITES
                    .iter()
                    .find(|(it, other)| *it == name && !extensions.get(other).is_set());
                let home = FIXED_SCHEMAS
                    .iter()
                    .find(|(it, schema)| *it == name && node.text() != Some(schema));
                let cron_database = || {
                    subject
                        .parameter("cron.database_name")
                        .map_or("postgres", |it| &it.value)
                };
                if is_unloaded(name) {
                    report
                        .at(
                            node,
                            "this extension cannot be created unless its library is preloaded",
                        )
                        .remedy(format!(
                            "add {name} to shared_preload_libraries, beside Spilo's own"
                        ));
                } else if let Some((_, other)) = lacking {
                    let cause = format!(
                        "this extension needs {other}, which the operator does not \
                         add"
                    );
                    report.at(node, cause).remedy(format!(
                        "add {other} first, in a change of its own, as the operator creates \
                             them in any order"
                    ));
                } else if let Some((_, schema)) = home {
                    let cause = format!("this extension can be only in the schema {schema}");
                    report.at(node, cause).remedy("name that schema");
                } else if name == "pg_cron" && cron_database() != database_name {
                    let cause = format!(
                        "pg_cron can be created only in the database {}",
                        Quoted(cron_database())
                    );
                    report.at(node, cause).remedy(
                        "remove it, and schedule jobs from there with \
                             cron.schedule_in_database",
                    );
                }
            }
        }
    }
);
