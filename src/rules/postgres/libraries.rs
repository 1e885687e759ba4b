//! Rules about the shared libraries that a manifest has PostgreSQL load.

use crate::model::images::{Content, StockImage};
use crate::rules::engine::prelude::*;

rules!(
    /// PostgreSQL does not start, or lets nobody connect, when a library to preload is missing.
    /// Nothing is said of an image of your own.
    #[warn(Operator, Managed, Crunchy)]
    #[reads(Parameters, Patroni)]
    #[remedy("remove it, or use an image that has it")]
    #[examples(
        example(
            "spec.postgresql.parameters[session_preload_libraries]",
            "postgresql: {parameters: {session_preload_libraries: auto_explian}}",
            "postgresql: {parameters: {session_preload_libraries: '$libdir/auto_explain'}}",
        ),
        example(
            "spec.config.parameters[shared_preload_libraries]",
            "config: {parameters: {shared_preload_libraries: 'pg_cron, citus'}}",
            "image: ours, config: {parameters: {shared_preload_libraries: 'pg_cron, citus'}}",
        )
        .crunchy(),
        example(
            "spec.patroni.slots[cdc].plugin",
            "patroni: {slots: {cdc: {database: a, plugin: pg_output}}}",
            "patroni: {slots: {cdc: {database: a, plugin: wal2json}}}",
        ),
    )]
    fn library_not_in_image<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let lists = [
            ("shared_preload_libraries", "PostgreSQL would not start"),
            ("session_preload_libraries", "every connection would fail"),
        ];
        let lists = lists
            .into_iter()
            .filter_map(|(name, fate)| Some((subject.parameter(name)?.node, fate)));
        let plugins = subject
            .slots()
            .map(|(_, slot)| (slot.get("plugin"), "the slot is never made"));
        for (node, fate) in lists.chain(plugins).take(100) {
            let Some((list, image)) = node.text().zip(subject.image_as_it_is()) else {
                continue;
            };
            for name in libraries(list)
                .filter(|name| !name.contains(['/', '\n']))
                .take(50)
            {
                check_content(report, (image, Content::Library), node, name, fate);
            }
        }
    }
);

/// The libraries in the value of a parameter, without their folder and ending.
pub fn libraries(list: &str) -> impl Iterator<Item = &str> {
    let names = list.split(',').map(|name| name.trim().trim_matches('"'));
    names
        .map(|name| name.trim_start_matches("$libdir/").trim_end_matches(".so"))
        .filter(|name| !name.is_empty())
}

/// Reports `name` if the image lacks it. `fate` completes "so …".
pub fn check_content<'a>(
    report: &mut Reporter<'a>,
    (image, content): (StockImage, Content),
    node: Node<'a>,
    name: &str,
    fate: &str,
) {
    if image.has(content, name) {
        return;
    }
    let (what, other) = match content {
        Content::Extension => ("extension", Content::Library),
        Content::Library => ("library", Content::Extension),
    };
    let near = image
        .known_as(content, name)
        .or_else(|| report.suggest(name, image.names(content)));
    let cause = format!("the stock image has no {what} {}, so {fate}", Quoted(name));
    let draft = report.at(node, cause);
    match image.is_too_old_for(name) {
        Some(release) => draft.remedy(format!("use Spilo {release} or later")),
        None if near.is_none() && image.has(other, name) => draft.remedy(match other {
            Content::Library => {
                "it is a library, so remove it here, and preload it if it needs that"
            }
            Content::Extension => "it is an extension that needs no preloading, so remove it here",
        }),
        None => draft.or_suggest(near),
    };
}
