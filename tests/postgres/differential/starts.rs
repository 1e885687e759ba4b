//! The values with which PostgreSQL does not start.

use super::*;

#[test]
fn a_line_break_in_a_value_is_a_syntax_error_for_postgresql_and_a_refusal_for_us() {
    for server in Postgres::each() {
        let values = ["%m", "%m\n", "a\nb", "a\rb", "a\tb"];
        let does_not_start = |(_, value): &(usize, &str)| {
            let file = server.home.path().join("data/postgresql.auto.conf");
            std::fs::write(file, format!("log_line_prefix = '{value}'\n")).unwrap();
            server
                .run("postgres", &["-D", "data", "-C", "port"], "")
                .code
                != Some(0)
        };
        let theirs: BTreeSet<usize> = values
            .into_iter()
            .enumerate()
            .filter(does_not_start)
            .map(|(index, _)| index)
            .collect();
        let specs =
            values.map(|value| json!({"postgresql": {"parameters": {"log_line_prefix": value}}}));
        assert_eq!(
            server.our_bad(specs.into_iter(), &["parameter-line-break"]),
            theirs
        );
        assert_eq!(theirs.len(), 2);
    }
}

#[test]
fn a_text_that_we_refuse_is_one_that_postgresql_does_not_take() {
    let pieces = [
        "a", "\"b c\"", "\"", "\"\"", ",", ", ", " ", "$user", "ANY 1 ", "2", "(", ")", "(a,b)",
        "*",
    ];
    let texts = samples(
        proptest::collection::vec(select(pieces.to_vec()), 1..5),
        120,
    );
    let mut settings = Vec::new();
    for name in ["search_path", "synchronous_standby_names"] {
        settings.extend(texts.iter().map(|it| (name, it.concat())));
    }
    settings.extend(
        ["utf-8", "Unicode", "WIN1252", "utf8mb4", "C", "iso-8859-1"]
            .map(|it| ("client_encoding", it.into())),
    );
    settings.extend(
        ["Default", "India", "default", "UTC"].map(|it| ("timezone_abbreviations", it.into())),
    );
    for server in Postgres::each() {
        let is_refused = |(name, value): &(&str, String)| {
            let setting = format!("{name}={value}");
            // Unlike a start with -C, single-user mode loads the abbreviations.
            let arguments = ["--single", "-D", "data", "-F", "-c", &setting, "postgres"];
            server.run("postgres", &arguments, "").code != Some(0)
        };
        let specs = settings
            .iter()
            .map(|(name, it)| json!({"postgresql": {"parameters": {*name: it}}}));
        let ours = server.our_bad(specs, &["parameter-refused-at-start"]);
        let taken = Vec::from_iter(
            ours.iter()
                .map(|it| &settings[*it])
                .filter(|it| !is_refused(it)),
        );
        assert!(
            taken.is_empty() && ours.len() > 80,
            "{} of {}: {taken:?}",
            server.major,
            ours.len()
        );
    }
}
