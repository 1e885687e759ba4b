//! Rules about locales: their names, those that the stock images lack, and options of initdb that
//! do not go together.

use crate::postgres::initdb::{SWITCHES, VALUE_OPTIONS};
use crate::rules::engine::prelude::*;
use crate::rules::kubernetes::volumes::may_bring_data;

const USE_ICU: &str = "remove it, and set locale-provider: icu with an icu-locale such as de-DE";

rules!(
    /// initdb refuses it, and the cluster never bootstraps. With an image of your own this is a
    /// warning.
    #[deny(Operator, Managed)]
    #[on(Create)]
    #[remedy("write a locale such as en_US.UTF-8 or C.UTF-8")]
    #[examples(
        example(
            "spec.patroni.initdb[locale]",
            "patroni: {initdb: {locale: UTF8}}",
            "patroni: {initdb: {locale: en_US.UTF-8, encoding: UTF8}}",
        ),
        example(
            "spec.patroni.initdb[locale]",
            "patroni: {initdb: {locale: de-DE, locale-provider: icu}}",
            "patroni: {initdb: {icu-locale: de-DE, locale-provider: icu}}",
        )
    )]
    fn initdb_locale_invalid<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for (node, name) in locale_options(subject)
            .into_iter()
            .filter(|(_, name)| !is_locale_name(name))
        {
            let cause = format!(
                "{} is not the name of a locale of the operating system",
                Quoted(name)
            );
            let draft = report.at(node, cause);
            draft.only_warn_if(subject.stock_image().is_none() || may_bring_data(subject));
            if name.to_ascii_lowercase().starts_with("utf") {
                draft.remedy("that is an encoding; write en_US.UTF-8 or C.UTF-8");
            } else if name
                .split('.')
                .next()
                .is_some_and(|base| base.contains('-'))
            {
                draft.remedy(USE_ICU);
            }
        }
    }

    /// initdb refuses options that do not go together, and the cluster never bootstraps.
    #[deny(Operator, Managed)]
    #[on(Create)]
    #[remedy("correct it")]
    #[examples(
        example(
            "spec.patroni.initdb[icu-locale]",
            "patroni: {initdb: {icu-locale: de-DE}}",
            "patroni: {initdb: {icu-locale: de-DE, locale-provider: icu}}",
        ),
        example(
            "spec.patroni.initdb[locale-provider]",
            "patroni: {initdb: {locale-provider: builtin}}",
            "patroni: {initdb: {locale-provider: builtin, builtin-locale: C.UTF-8}}",
        ),
        example(
            "spec.patroni.initdb[encoding]",
            "patroni: {initdb: {encoding: LATIN1, locale: en_US.UTF-8}}",
            "patroni: {initdb: {encoding: LATIN1, locale: C}}",
        ),
        example(
            "spec.patroni.initdb[encoding]",
            "patroni: {initdb: {encoding: LATIN1}}",
            "patroni: {initdb: {encoding: LATIN1}}, env: [{name: LC_ALL, value: C}]",
        ),
        example(
            "spec.patroni.initdb[locale]",
            "patroni: {initdb: {locale-provider: builtin, locale: en_US.UTF-8}}",
            "patroni: {initdb: {locale-provider: builtin, locale: C.UTF-8}}",
        )
    )]
    fn initdb_options_conflict<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let options: Vec<_> = subject.initdb_options().collect();
        let option = |name: &str| Some(options.iter().find(|(key, _)| *key == name)?.1);
        let text = |name| option(name).and_then(|node| node.text());
        // An abbreviation or a variable may stand for anything.
        let is_plain = |(key, node): (&str, Node<'_>)| {
            (SWITCHES.contains(&key) || VALUE_OPTIONS.iter().any(|(name, _)| *name == key))
                && node
                    .text()
                    .is_some_and(|value| !subject.is_filled_in(value))
        };
        if options.is_empty() || !options.iter().copied().all(is_plain) {
            return;
        }
        let mut refuse = |name, cause: String, remedy: String| {
            if let Some(node) = option(name) {
                report
                    .at(node, cause)
                    .remedy(remedy)
                    .only_warn_if(may_bring_data(subject));
            }
        };
        let provider = text("locale-provider").unwrap_or("libc");
        for (name, needed) in [
            ("icu-locale", "icu"),
            ("icu-rules", "icu"),
            ("builtin-locale", "builtin"),
        ] {
            if provider != needed {
                refuse(
                    name,
                    format!("this needs the locale provider {needed}"),
                    format!("add locale-provider: {needed}"),
                );
            }
        }
        let has_own = option(&format!("{provider}-locale")).is_some();
        // From 16 on, `locale` and `no-locale` stand in for the provider's own option.
        let has_general = subject.major() >= Some(16)
            && (option("locale").is_some() || option("no-locale").is_some());
        match provider {
            "libc" => {}
            "icu" | "builtin" if has_own || has_general => {}
            "icu" | "builtin" => refuse(
                "locale-provider",
                "this provider needs a locale of its own".to_owned(),
                format!("add {provider}-locale"),
            ),
            _ => refuse(
                "locale-provider",
                "there is no such provider".to_owned(),
                "write libc, icu or builtin".to_owned(),
            ),
        }
        let source = if has_own { "builtin-locale" } else { "locale" };
        if provider == "builtin"
            && text(source)
                .is_some_and(|it| !matches!(it, "C" | "C.UTF-8" | "C.UTF8" | "PG_UNICODE_FAST"))
        {
            refuse(
                source,
                "the provider builtin has no such locale".to_owned(),
                "set builtin-locale to C or C.UTF-8".to_owned(),
            );
        }
        let plain = |name: &str| name.replace(['-', '_'], "").to_ascii_lowercase();
        let is_default = subject.mode == Operator
            && subject.stock_image().is_some()
            && !subject.has_variable(|name| name == "LC_ALL")
            && !subject.has_unseen_variables();
        let general = text("locale").or(is_default.then_some("en_US.UTF-8"));
        let locale = text("lc-ctype").or(general.filter(|_| option("no-locale").is_none()));
        let is_foreign = |encoding: &str| {
            ["latin", "iso8859", "win", "euc", "koi"]
                .iter()
                .any(|family| plain(encoding).starts_with(family))
        };
        if locale.is_some_and(|name| plain(name).ends_with(".utf8"))
            && text("encoding").is_some_and(is_foreign)
        {
            refuse(
                "encoding",
                "this encoding does not match the locale, which is in UTF-8".to_owned(),
                "use UTF8, or set locale to C".to_owned(),
            );
        }
    }

    /// The stock Spilo image has only C, POSIX, C.UTF-8 and en_US.UTF-8, and Crunchy's only the
    /// English ones. With another locale, initdb or PostgreSQL does not start. No variable adds
    /// one.
    #[warn(Operator, Managed, Crunchy)]
    #[reads(Parameters, Patroni)]
    #[remedy("use en_US.UTF-8, or build an image that has this one")]
    #[examples(
        example(
            "spec.patroni.initdb[locale]",
            "patroni: {initdb: {locale: de_DE.UTF-8}}",
            "patroni: {initdb: {locale: en_US.utf8}}",
        ),
        example(
            "spec.patroni.initdb[locale]",
            "patroni: {initdb: {locale: de_DE.UTF-8, locale-provider: icu}}",
            "patroni: {initdb: {icu-locale: de-DE, locale-provider: icu}}",
        ),
        example(
            "spec.postgresql.parameters[lc_time]",
            "postgresql: {parameters: {lc_time: de_DE.UTF-8}}",
            "dockerImage: ours, postgresql: {parameters: {lc_time: de_DE.UTF-8}}",
        ),
        example(
            "spec.config.parameters[lc_time]",
            "config: {parameters: {lc_time: de_DE.UTF-8}}",
            "config: {parameters: {lc_time: en_GB.UTF-8}}",
        )
        .crunchy(),
    )]
    fn locale_not_in_image<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let mut options = locale_options(subject);
        // A name that is none at all has a rule of its own.
        options.retain(|(_, name)| is_locale_name(name) || !subject.is_new);
        let parameters = subject
            .parameters()
            .iter()
            .filter(|it| it.name.starts_with("lc_") && it.definition.is_some());
        let parameters = parameters.filter_map(|it| Some((it.node, it.node.non_empty()?)));
        let option_count = options.len();
        for (index, (node, name)) in options.into_iter().chain(parameters).enumerate() {
            if subject
                .stock_image()
                .is_none_or(|image| image.has_locale(name))
            {
                continue;
            }
            let cause = format!("the stock image has no locale {}", Quoted(name));
            let draft = report.at(node, cause);
            if index < option_count && subject.major() >= Some(15) {
                draft.remedy(USE_ICU);
            } else if subject.mode != Crunchy {
                draft.remedy(
                    "use en_US.UTF-8, or build Spilo with the build argument ADDITIONAL_LOCALES \
                     and name that in dockerImage",
                );
            }
        }
    }
);

/// The options that name a locale of the C library. `locale` does so whatever the provider is.
fn locale_options<'a>(subject: &Subject<'a>) -> Vec<(Node<'a>, &'a str)> {
    let options: Vec<_> = subject.literal_initdb_options().collect();
    let options = || options.iter().copied();
    let is_overridden = options().filter(|(key, ..)| key.starts_with("lc-")).count() == 6
        || options().any(|(key, ..)| key == "no-locale");
    let named = options().filter(|(key, _, name)| {
        !name.is_empty() && (key.starts_with("lc-") || (*key == "locale" && !is_overridden))
    });
    named.map(|(_, node, name)| (node, name)).collect()
}

/// Whether the C library could have a locale of this name, as in `de_DE.UTF-8@euro` or `german`.
fn is_locale_name(name: &str) -> bool {
    let base = name.split(['.', '@']).next().unwrap_or_default();
    let (language, country) = base.split_once('_').unwrap_or((base, "US"));
    let is_word = !language.is_empty() && language.bytes().all(|byte| byte.is_ascii_lowercase());
    (is_word || matches!(base, "C" | "POSIX"))
        && country.len() == 2
        && country.bytes().all(|byte| byte.is_ascii_uppercase())
        && !name.contains(char::is_whitespace)
}
