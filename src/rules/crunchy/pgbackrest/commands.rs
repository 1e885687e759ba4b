//! Rules about the `options` of backups and restores, which a shell splits into pgBackRest's
//! command line.

use crate::model::crunchy::BACKUP_ANNOTATION;
use crate::postgres::pgbackrest::{self, Named, RELEASE, Type, is_backup_label, is_time};
use crate::render::crunchy::repos;
use crate::rules::crunchy::backups::{pending_restore, pgbackrest};
use crate::rules::engine::prelude::*;

const MAX_WORDS: usize = 200;

struct Command<'a> {
    name: &'static str,
    options: Node<'a>,
    /// What asks for it now, if anything does.
    request: Option<&'a str>,
    /// A backup into object storage gets each item as one argument.
    has_shell: bool,
}

impl<'a> Command<'a> {
    fn items(&self) -> impl Iterator<Item = (Node<'a>, &'a str)> + use<'a> {
        self.options
            .items()
            .filter_map(|item| Some((item, item.text()?)))
    }

    /// The options that the operator sets itself.
    fn forbidden(&self) -> &'static [&'static str] {
        match self.name {
            "restore" => &[
                "--repo",
                "--stanza",
                "--pg1-path",
                "--target-action",
                "--link-map",
            ],
            _ => &["--repo"],
        }
    }

    /// It is refused while the command is due, and warns otherwise.
    fn report<'r>(
        &self,
        report: &'r mut Reporter<'a>,
        item: Node<'a>,
        cause: String,
    ) -> &'r mut Draft<'a> {
        report
            .at(item, cause)
            .only_warn_if(self.request.is_none())
            .same_while(self.request.unwrap_or_default())
    }
}

struct Argument<'a> {
    item: Node<'a>,
    /// Without the dashes.
    written: String,
    option: Option<Named>,
    value: Option<String>,
}

rules!(
    /// The operator sets these options itself and makes no Job, with only an Event to say so. It is
    /// refused while the backup or restore is due, and warns otherwise.
    #[deny(Crunchy)]
    #[reads(Metadata)]
    #[remedy("remove it; the repo is chosen by repoName")]
    #[examples(example(
        "spec.dataSource.postgresCluster.options[0]",
        "dataSource: {postgresCluster: {repoName: repo1, options: [--repo=1]}}",
        "dataSource: {postgresCluster: {repoName: repo1, options: [--repo1-path=/a, --type=name, \
         --target=b]}}",
    )
    .crunchy())]
    fn pgo_backrest_option_forbidden<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for command in commands(subject) {
            for (item, text) in command.items() {
                if let Some(found) = text
                    .split([' ', '='])
                    .find(|word| command.forbidden().contains(word))
                {
                    // Releases before 6.0 overlook the option when its value is in the next item.
                    let draft = command.report(
                        report,
                        item,
                        format!("the operator does not allow {found} here"),
                    );
                    draft.only_warn_if(text == "--repo");
                    if found != "--repo" {
                        draft.remedy("remove it");
                    }
                }
            }
        }
    }

    /// pgBackRest refuses its command line, so the Job fails. For a restore in place, the instances
    /// are torn down by then. It is refused while the backup or restore is due, and warns
    /// otherwise.
    #[deny(Crunchy)]
    #[reads(Metadata)]
    #[remedy("correct it")]
    #[legitimate_if("your pgBackRest is newer, and takes it")]
    #[examples(
        example(
            "spec.dataSource.postgresCluster.options[1]",
            "dataSource: {postgresCluster: {options: [--type=time, '--target=\"2099-03-01 \
             08:00:00+00\"']}}",
            "dataSource: {postgresCluster: {options: [--type=time, '--target=\"2026-03-01 \
             08:00:00+00\"']}}",
        )
        .crunchy(),
        example(
            "spec.dataSource.postgresCluster.options[0]",
            "dataSource: {postgresCluster: {repoName: repo1, options: ['--target=\"2026-03-01 \
             08:00:00+00\"']}}",
            "dataSource: {postgresCluster: {repoName: repo1, options: [--type=time, \
             '--target=\"2026-03-01 08:00:00+00\"']}}",
        )
        .crunchy(),
        example(
            "spec.dataSource.postgresCluster.options[0]",
            "dataSource: {postgresCluster: {repoName: repo1, options: [--type=time]}}",
            "dataSource: {postgresCluster: {repoName: repo1, options: [--type=immediate, --delta, \
             --set 20260301-010000F]}}",
        )
        .crunchy(),
        example(
            "spec.dataSource.postgresCluster.options[1]",
            "dataSource: {postgresCluster: {repoName: repo1, options: [--type=time, \
             --target=2026-03-01 08:00:00+00]}}",
            "dataSource: {postgresCluster: {repoName: repo1, options: [--type=time, \
             '--target=\"2026-03-01 08:00:00+00\"']}}",
        )
        .crunchy(),
        example(
            "spec.dataSource.postgresCluster.options[1]",
            "dataSource: {postgresCluster: {repoName: repo1, options: [--type=time, \
             '--target=2026-03-01T08:00:00Z']}}",
            "dataSource: {postgresCluster: {repoName: repo1, options: [--type=time, \
             '--target=2026-03-01T08:00:00Z', --set=20260301-010000F]}}",
        )
        .crunchy(),
        example(
            "spec.dataSource.postgresCluster.options[0]",
            "dataSource: {postgresCluster: {repoName: repo1, options: [--db-inlcude=shop]}}",
            "dataSource: {postgresCluster: {repoName: repo1, options: [--db-include=shop, \
             --db-include=stock]}}",
        )
        .crunchy(),
        example(
            "spec.backups.pgbackrest.manual.options[0]",
            "metadata: {annotations: {postgres-operator.crunchydata.com/pgbackrest-backup: a}}, \
             backups: {pgbackrest: {manual: {options: [--type=differential]}}}",
            "metadata: {annotations: {postgres-operator.crunchydata.com/pgbackrest-backup: a}}, \
             backups: {pgbackrest: {manual: {options: [--type=diff]}}}",
        )
        .crunchy(),
        example(
            "spec.dataSource.postgresCluster.options[0]",
            "dataSource: {postgresCluster: {options: [--no-delta]}}",
            "dataSource: {postgresCluster: {options: [--no-link-all]}}",
        )
        .crunchy(),
        example(
            "spec.backups.pgbackrest.manual.options[0]",
            "metadata: {annotations: {postgres-operator.crunchydata.com/pgbackrest-backup: a}}, \
             backups: {pgbackrest: {repos: [{name: repo1, volume: {}}], manual: {repoName: repo1, \
             options: [--annotation=a=b c]}}}",
            "metadata: {annotations: {postgres-operator.crunchydata.com/pgbackrest-backup: a}}, \
             backups: {pgbackrest: {repos: [{name: repo1, gcs: {}}], manual: {repoName: repo1, \
             options: [--annotation=a=b c]}}}",
        )
        .crunchy(),
    )]
    fn pgo_backrest_command_invalid<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for command in commands(subject) {
            let Some(arguments) = arguments(&command, report) else {
                continue;
            };
            for argument in &arguments {
                if let Some((cause, remedy, is_certain)) = fault(argument, &arguments, command.name)
                {
                    command
                        .report(report, argument.item, cause)
                        .remedy(remedy)
                        .only_warn_if(
                            !is_certain
                                || (!command.has_shell
                                    && argument
                                        .item
                                        .text()
                                        .is_some_and(|it| it.contains([' ', '"', '\'']))),
                        );
                } else if argument.written == "target"
                    && argument
                        .value
                        .as_deref()
                        .is_some_and(|time| subject.is_in_the_future(time))
                {
                    command
                        .report(
                            report,
                            argument.item,
                            "this time has yet to come, so recovery ends before its target, and \
                             fails"
                                .to_owned(),
                        )
                        .remedy(
                            "name a time that has passed, and after which something was \
                                 committed",
                        );
                }
            }
        }
    }
);

fn commands<'a>(subject: &Subject<'a>) -> impl Iterator<Item = Command<'a>> {
    let (source, own) = (subject.spec.get("dataSource"), pgbackrest(subject));
    let is_new = subject.is_new.then_some("");
    let is_remote = |name: Node<'_>| {
        repos(subject.spec)
            .any(|repo| repo.get("name").same_as(name) && !repo.get("volume").is_set())
    };
    let all = [
        ("restore", source.get("postgresCluster"), is_new),
        (
            "restore",
            source.get("pgbackrest"),
            is_new.filter(|_| !source.get("postgresCluster").is_set()),
        ),
        ("restore", own.get("restore"), pending_restore(subject)),
        (
            "backup",
            own.get("manual"),
            subject.pending(BACKUP_ANNOTATION, &["pgbackrest", "manualBackup", "id"]),
        ),
    ];
    let all = all
        .into_iter()
        .map(move |(name, section, request)| Command {
            name,
            options: section.get("options"),
            has_shell: name == "restore" || !is_remote(section.get("repoName")),
            request,
        });
    all.filter(|command| command.options.has_children())
}

/// `None` if they cannot be told, or cannot be read, which is then reported.
fn arguments<'a>(command: &Command<'a>, report: &mut Reporter<'a>) -> Option<Vec<Argument<'a>>> {
    let mut words = Vec::new();
    for (item, text) in command.items().take(MAX_WORDS) {
        if !command.has_shell {
            words.push((item, text.to_owned()));
            continue;
        }
        // The shell may make anything of these.
        if text.contains(['$', '`', ';', '&', '|', '<', '>', '#']) {
            return None;
        }
        let Some(split) = shlex::split(text) else {
            let whole: Vec<&str> = command.items().map(|(_, text)| text).collect();
            if shlex::split(&whole.join(" ")).is_none() {
                command
                    .report(report, item, "a quote is not closed".to_owned())
                    .remedy("close it");
            }
            return None;
        };
        words.extend(split.into_iter().take(MAX_WORDS).map(|word| (item, word)));
    }
    let (mut words, mut arguments) = (words.into_iter().take(MAX_WORDS).peekable(), Vec::new());
    while let Some((item, word)) = words.next() {
        let Some(option) = word.strip_prefix("--") else {
            command
                .report(
                    report,
                    item,
                    "the shell makes a word of this that is no option".to_owned(),
                )
                .remedy(
                    "start each option with --, and put quotes around a value with a space, as in \
                     --target=\"2026-03-01 08:00:00+00\"",
                );
            return None;
        };
        let (written, value) = option
            .split_once('=')
            .map_or((option, None), |(name, value)| {
                (name, Some(value.to_owned()))
            });
        let plain = written
            .strip_prefix("no-")
            .or(written.strip_prefix("reset-"));
        let option = pgbackrest::find(plain.unwrap_or(written), command.name);
        let takes_value =
            plain.is_none() && option.is_none_or(|it| it.definition.kind != Type::Boolean);
        let value = value.or_else(|| {
            Some(
                words
                    .next_if(|(_, next)| takes_value && !next.starts_with("--"))?
                    .1,
            )
        });
        arguments.push(Argument {
            item,
            written: written.to_owned(),
            option,
            value,
        });
    }
    // An abbreviation may stand for an option on which the others depend.
    let is_short =
        |it: &Argument<'_>| it.option.is_none() && pgbackrest::is_start_of_a_name(&it.written);
    (!arguments.iter().any(is_short)).then_some(arguments)
}

/// The cause, the remedy, and whether it is certain. No value is repeated, as it may be a secret.
fn fault(
    argument: &Argument<'_>,
    all: &[Argument<'_>],
    command: &str,
) -> Option<(String, String, bool)> {
    let name = argument
        .written
        .split(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '-' | '_'))
        .next();
    let name = printable(name.unwrap_or_default(), 64);
    let certain = |cause: String, remedy: &str| Some((cause, remedy.to_owned(), true));
    let Some(Named { definition, number }) = argument.option else {
        let near = pgbackrest::nearest(&argument.written);
        let remedy = near.as_ref().map_or(
            "remove it, unless your pgBackRest is newer".to_owned(),
            |near| format!("did you mean --{near}?"),
        );
        return Some((
            format!("pgBackRest {RELEASE} has no option --{name}"),
            remedy,
            near.is_some(),
        ));
    };
    let is = |it: &Argument<'_>, name: &str| {
        it.option
            .is_some_and(|it| it.definition.name == name && it.number == number)
    };
    let value_of = |name| {
        all.iter()
            .find(|it| is(it, name))
            .map(|it| it.value.as_deref().unwrap_or_default())
    };
    let mut namesakes = all.iter().filter(|it| is(it, definition.name));
    if !definition.commands.contains(&command) {
        return certain(format!("--{name} is no option of a {command}"), "remove it");
    } else if definition.is_secret {
        return certain(
            format!("pgBackRest takes no --{name} on its command line"),
            "put it in a Secret under configuration",
        );
    } else if definition.kind != Type::Repeated
        && namesakes
            .next()
            .is_some_and(|first| !std::ptr::eq(first, argument))
    {
        return certain(format!("--{name} is given twice"), "remove one");
    }
    // The operator's own objection to a target-action comes first.
    let parent = definition
        .depends_on
        .as_ref()
        .filter(|_| definition.name != "target-action");
    if let Some(("type", types)) = parent
        && !types.contains(&value_of("type").unwrap_or("default"))
    {
        return certain(
            format!("--{name} is not valid with this type of restore"),
            &format!("set --type to {}", either(types)),
        );
    }
    let is_plain = !argument.written.starts_with("no-") && !argument.written.starts_with("reset-");
    if command == "restore" && argument.written == "no-delta" {
        return certain(
            "the operator adds --delta, and pgBackRest refuses the two together".to_owned(),
            "remove it",
        );
    } else if is_plain && definition.kind != Type::Boolean && argument.value.is_none() {
        return certain(
            format!("--{name} needs a value"),
            "add it after an equals sign",
        );
    } else if command == "backup" && definition.name == "force" && value_of("online").is_none() {
        return certain(
            "--force is only for a backup of a stopped server".to_owned(),
            "remove it",
        );
    }
    let value = argument.value.as_deref()?;
    if let Some(fault) = definition.fault(value) {
        return Some((
            format!("pgBackRest refuses this value of --{name}"),
            format!("write {}", fault.expected),
            fault.is_certain,
        ));
    }
    match (definition.name, value) {
        ("type", "time" | "name" | "lsn" | "xid") if value_of("target").is_none() => certain(
            format!("a restore of type {value} needs a target"),
            "add --target",
        ),
        // With a set, only PostgreSQL reads the time, and it knows more forms.
        ("target", _)
            if value_of("type") == Some("time") && value_of("set").is_none() && !is_time(value) =>
        {
            certain(
                "pgBackRest cannot choose a backup by a time in this form".to_owned(),
                "write it as \"2026-03-01 08:00:00+00\"",
            )
        }
        ("set", _) if value != "latest" && !is_backup_label(value) => certain(
            "this is not the label of a backup".to_owned(),
            "write one that pgbackrest info shows, such as 20260301-010000F",
        ),
        _ => None,
    }
}
