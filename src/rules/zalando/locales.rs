//! The rule about locales that the stock image lacks.

use crate::rules::common::initdb::{initdb_options, literal_initdb_options};
use crate::rules::common::versions::has_stock_image;
use crate::rules::engine::prelude::*;

pub const LOCALE_NOT_IN_IMAGE: Rule = Rule {
    id: "locale-not-in-image",
    severity: Warn,
    modes: &[Operator],
    when: When::Always,
    why: "The stock Spilo image has only C, POSIX, C.UTF-8 and en_US.UTF-8. With another locale, \
          initdb or PostgreSQL does not start.",
    remedy: "use en_US.UTF-8 or an ICU locale, or an image that has this one",
    legitimate_if: None,
    examples: &[
        example(
            "spec.patroni.initdb[locale]",
            "patroni: {initdb: {locale: de_DE.UTF-8}}",
            "patroni: {initdb: {locale: en_US.utf8}}",
        ),
        example(
            "spec.postgresql.parameters[lc_time]",
            "postgresql: {parameters: {lc_time: de_DE.UTF-8}}",
            "dockerImage: ours, postgresql: {parameters: {lc_time: de_DE.UTF-8}}",
        ),
    ],
    check: locale_not_in_image,
};

fn locale_not_in_image<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
    let is_stock_image = has_stock_image(subject);
    let is_libc = initdb_options(subject)
        .all(|(key, node)| key != "locale-provider" || node.text() == Some("libc"));
    let options = literal_initdb_options(subject)
        .filter(|(key, ..)| key.starts_with("lc-") || (*key == "locale" && is_libc))
        .map(|(_, node, _)| node);
    let parameters = subject
        .parameters()
        .iter()
        .filter(|parameter| parameter.name.starts_with("lc_") && parameter.definition.is_some());
    for node in options
        .chain(parameters.map(|parameter| parameter.node))
        .filter(|_| is_stock_image)
    {
        let is_stock = |name: &str| {
            matches!(
                &*name.to_ascii_lowercase().replace('-', ""),
                "c" | "posix" | "c.utf8" | "en_us.utf8"
            )
        };
        if let Some(name) = node.filled().filter(|name| !is_stock(name)) {
            report.at(
                node,
                format!("the stock image has no locale {}", Quoted(name)),
            );
        }
    }
}
