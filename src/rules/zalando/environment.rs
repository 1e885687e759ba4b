//! Rules about the names and the values of Spilo's variables.

use super::variables::is_schedule;
use crate::document::{Value, yaml};
use crate::model::managed::{PATRONI_PORT, POSTGRES_PORT};
use crate::model::spilo::variables::{Form, form, known_as, names, plain};
use crate::postgres::value::patroni_boolean;
use crate::rules::engine::prelude::*;

const USE_THE_MANIFEST: &str =
    "use the manifest's own fields, and the Secrets that the operator makes";

rules!(
    /// Spilo hands only the variables that it knows to WAL-G, and almost none to Patroni and
    /// PostgreSQL.
    #[warn(Operator)]
    #[reads(Parameters)]
    #[remedy("remove it")]
    #[examples(
        example(
            "spec.env[0]",
            "env: [{name: WAL_S3_BUCKT, value: a}]",
            "env: [{name: WAL_S3_BUCKET, value: a}]"
        ),
        example(
            "spec.env[0]",
            "env: [{name: WALG_FILE_PREFIX, value: /a}]",
            "env: [{name: WALG_SSH_PREFIX, value: 'ssh://a/b'}]"
        ),
        example(
            "spec.env[0]",
            "env: [{name: PATRONI_LOG_LEVEL, value: DEBUG}]",
            "dockerImage: ours, env: [{name: PATRONI_LOG_LEVEL, value: DEBUG}]"
        ),
        example(
            "spec.env[0]",
            "env: [{name: ALLOW_NO_SSL, value: 'true'}]",
            "env: [{name: ALLOW_NOSSL, value: 'true'}]"
        ),
        example(
            "spec.env[0]",
            "env: [{name: TZ, value: UTC}]",
            "env: [{name: TZ, value: UTC}], postgresql: {parameters: {timezone: UTC}}"
        )
    )]
    fn variable_unread<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let unknown = subject
            .variables()
            .filter(|it| form(it.0).is_none() && subject.stock_image().is_some());
        for (name, entry) in unknown.take(200) {
            let is_used_as_text = || {
                let mut values = subject
                    .spec
                    .get("env")
                    .items()
                    .take(200)
                    .filter_map(|it| it.get("value").text());
                values.any(|text| text.contains(&format!("$({name})")))
            };
            let (cause, remedy) = match plain(name) {
                _ if is_used_as_text() => continue,
                _ if name.starts_with("PATRONI_") => (
                    "Spilo clears this variable before it starts Patroni",
                    "use spec.patroni, if it has a field for this",
                ),
                _ if name.starts_with("POSTGRES_") || name.starts_with("POSTGRESQL_") => (
                    "this is a variable of another image, and Spilo does not read it",
                    USE_THE_MANIFEST,
                ),
                "TZ" | "PGTZ" if subject.parameter("timezone").is_none() => (
                    "Spilo clears this variable before it starts PostgreSQL",
                    "set the parameter timezone",
                ),
                "INITDB_LOCALE" => (
                    "the operator's options for initdb replace those that use this",
                    "set spec.patroni.initdb.locale",
                ),
                "PGPASSWORD_ADMIN" | "PGUSER_ADMIN" => {
                    ("Spilo makes no login of this", USE_THE_MANIFEST)
                }
                "WALG_FILE_PREFIX" => (
                    "Spilo does not archive to a folder",
                    "use object storage, or WALG_SSH_PREFIX",
                ),
                name => {
                    let is_about_archives = ["WAL", "USE_W", "BACKUP_"]
                        .iter()
                        .any(|it| name.starts_with(it));
                    let upper = name.to_ascii_uppercase();
                    let is_slip = |it: &&str| {
                        is_about_archives
                            || (name.len() > 7 && strsim::damerau_levenshtein(it, &upper) <= 1)
                    };
                    let near =
                        known_as(name).or_else(|| report.suggest(&upper, names()).filter(is_slip));
                    // Beside the real one, it is for another program.
                    if near.is_some_and(|it| subject.variable(it).is_none()) {
                        report
                            .at(entry, "Spilo does not read this variable")
                            .or_suggest(near);
                    }
                    continue;
                }
            };
            report.at(entry, cause).remedy(remedy);
        }
    }

    /// Spilo takes any value that is not empty for true. With ALLOW_NOSSL, clients can then log in
    /// without TLS.
    #[warn(Operator)]
    #[reads(Patroni)]
    #[remedy("remove the variable")]
    #[examples(example(
        "spec.env[0].value",
        "env: [{name: ALLOW_NOSSL, value: 'false'}]",
        "env: [{name: ALLOW_NOSSL, value: 'true'}]"
    ))]
    fn variable_cannot_be_false<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for (name, node, value) in literals(subject).filter(|it| form(it.0) == Some(Form::Presence))
        {
            match name {
                _ if patroni_boolean(&value.to_lowercase()) != Some(false) => {}
                "ALLOW_NOSSL" if subject.hba_list().has_children() => {}
                "ALLOW_NOSSL" => {
                    _ = report.at(
                        node,
                        "any value of ALLOW_NOSSL allows connections without TLS",
                    )
                }
                _ => _ = report.at(node, "any value turns this on"),
            }
        }
    }

    /// Spilo takes a switch that it cannot read for off. WAL-G fails on such a value, so no WAL is
    /// archived and it piles up. One bad line in CRONTAB drops the base backups with it.
    #[warn(Operator)]
    #[reads(Patroni)]
    #[remedy("correct it")]
    #[examples(
        example(
            "spec.env[0].value",
            "env: [{name: WALG_COMPRESSION_METHOD, value: 'gzip'}]",
            "env: [{name: WALG_COMPRESSION_METHOD, value: 'brotli'}]"
        ),
        example(
            "spec.env[0].value",
            "env: [{name: USE_WALG_BACKUP, value: 'yes'}]",
            "env: [{name: USE_WALG_BACKUP, value: 'True'}]"
        ),
        example(
            "spec.env[0].value",
            "env: [{name: WALG_DISK_RATE_LIMIT, value: '10MB'}]",
            "env: [{name: WALG_DISK_RATE_LIMIT, value: '10000000'}]"
        ),
        example(
            "spec.env[0].value",
            "env: [{name: CRONTAB, value: '0 3 * * * vacuumdb -a'}]",
            "env: [{name: CRONTAB, value: '[0 3 * * * vacuumdb -a]'}]"
        )
    )]
    fn variable_value_invalid<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for (name, node, value) in literals(subject).filter(|_| subject.stock_image().is_some()) {
            let is_true = |ignores_case| {
                value == "true" || (ignores_case && value.eq_ignore_ascii_case("true"))
            };
            let is_line = |line: &str| {
                let fields = Vec::from_iter(line.split_whitespace().take(6));
                line.starts_with(['@', '#'])
                    || fields.first().is_none_or(|it| it.contains('='))
                    || (fields.len() > 5 && is_schedule(&fields[..5].join(" ")))
            };
            let remedy = match form(name) {
                Some(Form::Truth { ignores_case })
                    if !is_true(ignores_case)
                        && patroni_boolean(&value.to_lowercase()) != Some(false) =>
                {
                    "write true, in lower case".to_owned()
                }
                Some(Form::Switch)
                    if !matches!(
                        &*value.to_lowercase(),
                        "true" | "false" | "t" | "f" | "1" | "0"
                    ) =>
                {
                    "write true or false".to_owned()
                }
                Some(Form::Number) if value.trim().parse::<u64>().is_err() => {
                    "write a whole number, without a unit".to_owned()
                }
                Some(Form::OneOf(words)) if !words.contains(&value.trim()) => {
                    format!("write {}", either(words))
                }
                _ if name == "LOG_SHIP_SCHEDULE" && !is_schedule(value) => {
                    "write five fields".to_owned()
                }
                _ if name == "CRONTAB"
                    && crontab(value)
                        .is_some_and(|it| !it.iter().all(|line| line.lines().all(is_line))) =>
                {
                    LIST_OF_JOBS.to_owned()
                }
                _ if name == "ALLOW_NOSSL"
                    && subject.hba_list().has_children()
                    && !admits_plain_text(subject)
                    && patroni_boolean(&value.to_lowercase()) != Some(false) =>
                {
                    report
                        .at(
                            node,
                            "this changes only Spilo's own pg_hba, which the manifest replaces",
                        )
                        .remedy("write host in the place of hostssl there");
                    continue;
                }
                _ => continue,
            };
            report
                .at(node, "Spilo or WAL-G cannot read this value")
                .remedy(remedy);
        }
    }

    /// The image's scripts depend on this variable, so the container never starts PostgreSQL.
    #[deny(Operator)]
    #[remedy("remove it")]
    #[examples(
        example(
            "spec.env[0].value",
            "env: [{name: PATH, value: '/opt/bin:$(PATH)'}]",
            "env: [{name: PATH, value: '/opt/bin:/usr/local/bin:/usr/sbin:/usr/bin:/bin'}]"
        ),
        example(
            "spec.env[0].value",
            "env: [{name: CRONTAB, value: '*/5 * * * * vacuumdb -a'}]",
            "env: [{name: CRONTAB, value: '[\"*/5 * * * * vacuumdb -a\"]'}]"
        ),
        example(
            "spec.env[0].value",
            "env: [{name: RW_DIR, value: '/tmp'}]",
            "env: [{name: RW_DIR, value: '/run'}]"
        )
    )]
    fn variable_breaks_image<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let values = subject
            .variables()
            .filter_map(|(name, it)| Some((name, it.get("value"), it.get("value").text()?)));
        for (name, node, value) in values.filter(|_| subject.stock_image().is_some()) {
            let is_literal = !subject.is_filled_in(value);
            let lacks = |folder: &str| {
                !value
                    .split(':')
                    .any(|it| it.trim_end_matches('/') == folder)
            };
            match name {
                // The kubelet does not know the image's own variables.
                "PATH"
                    if !value.replace("$(PATH)", "").contains("$(")
                        && (lacks("/usr/local/bin") || (lacks("/usr/bin") && lacks("/bin"))) =>
                {
                    report
                        .at(
                            node,
                            "this replaces the image's PATH, which cannot be filled in \
                            here, so Spilo finds no program",
                        )
                        .remedy(
                            "spell out \
                            /usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin in it",
                        );
                }
                "RW_DIR" if is_literal && value.trim_end_matches('/') != "/run" => {
                    report.at(node, "the image's links lead to /run, whatever this says");
                }
                "CRONTAB" if is_literal && crontab(value).is_none() => {
                    report
                        .at(node, "Spilo reads this as YAML, and stops")
                        .remedy(LIST_OF_JOBS);
                }
                "LC_ALL"
                    if is_literal
                        && subject
                            .image_as_it_is()
                            .is_some_and(|it| !it.has_locale(value)) =>
                {
                    report
                        .at(node, "the image has no such locale")
                        .only_warn_if(true);
                }
                _ => {}
            }
        }
    }

    /// The operator, the Services and the other instances go by Spilo's defaults, whatever the
    /// variable makes of this Pod.
    #[warn(Operator)]
    #[remedy("remove it")]
    #[examples(
        example(
            "spec.env[0].value",
            "env: [{name: APIPORT, value: '8009'}]",
            "env: [{name: APIPORT, value: '8008'}]"
        ),
        example(
            "spec.env[0].value",
            "env: [{name: PGPORT, value: '5433'}]",
            "env: [{name: PGPORT, value: '5432'}]"
        ),
        example(
            "spec.env[0].value",
            "env: [{name: NAMESPACE, value: 'other'}]",
            "env: [{name: NAMESPACE, value: 'shop'}]"
        )
    )]
    fn variable_misleads_operator<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        const NO_API: &str = "the operator calls Patroni without TLS on port 8008, so it can \
            change no setting and move no primary";
        for (name, node, value) in literals(subject) {
            let is_not = |port: u16| value.trim() != port.to_string();
            let cause = match name {
                "PGPORT" if is_not(POSTGRES_PORT) => {
                    "the Services and the operator go to port 5432, so nobody can connect"
                }
                "APIPORT" if is_not(PATRONI_PORT) => NO_API,
                "SSL_RESTAPI_CERTIFICATE_FILE" | "SSL_RESTAPI_CERTIFICATE" => NO_API,
                "KUBERNETES_LEADER_LABEL_VALUE" | "KUBERNETES_STANDBY_LEADER_LABEL_VALUE"
                    if value != "master" =>
                {
                    "the operator looks for the value master, so it finds no primary"
                }
                "NAMESPACE" | "KUBERNETES_NAMESPACE"
                    if !subject.namespace.is_empty() && value != subject.namespace =>
                {
                    "Patroni looks for its Pods in this namespace, and not in their own"
                }
                "PG_CONNECT_ADDRESS" | "RESTAPI_CONNECT_ADDRESS" if subject.instances() > 1 => {
                    "every instance gives this as its own address"
                }
                "DEMO" if value == "true" => "Spilo then sets up no archive and no cron jobs",
                _ => continue,
            };
            report.at(node, cause);
        }
    }
);

const LIST_OF_JOBS: &str = "write a list, such as [\"0 3 * * * vacuumdb -a\"]";

/// Those whose values are known, each with the node of its value.
fn literals<'s, 'a>(
    subject: &'s Subject<'a>,
) -> impl Iterator<Item = (&'a str, Node<'a>, &'a str)> + 's {
    let values = subject
        .variables()
        .filter_map(|(name, it)| Some((name, it.get("value"), it.get("value").non_empty()?)));
    values.filter(|it| !subject.is_filled_in(it.2))
}

fn admits_plain_text(subject: &Subject<'_>) -> bool {
    let mut lines = subject.hba_list().items().filter_map(|it| it.text());
    lines.any(|it| {
        matches!(it.split_whitespace().next(), Some("host" | "hostnossl")) && !it.contains("reject")
    })
}

/// The lines that Spilo makes of CRONTAB, or `None` if it fails on it. Python takes a text for a
/// list of its characters.
fn crontab(value: &str) -> Option<Vec<String>> {
    let mut lines = None;
    let read = yaml::read(value, |document| {
        let root = document.root();
        lines = match root.value() {
            Value::Text(text) => Some(text.chars().take(1).map(String::from).collect()),
            Value::Map => Some(root.fields().map(|it| it.0.to_owned()).collect()),
            Value::List => root
                .items()
                .map(|it| it.text().map(str::to_owned))
                .collect(),
            _ => None,
        };
    });
    read.ok().and(lines)
}
