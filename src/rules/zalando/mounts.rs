//! Rules about what is mounted in Spilo's container, and about the files that must be there.

use std::path::Path;

use crate::model::spilo::{DATA_FOLDER, DATA_MOUNT};
use crate::postgres::hba::{Line, included_files};
use crate::render::Field;
use crate::rules::engine::prelude::*;

/// These live no longer than their Pod.
const PASSING_SOURCES: [&str; 6] = [
    "emptyDir",
    "ephemeral",
    "configMap",
    "secret",
    "projected",
    "downwardAPI",
];

rules!(
    /// PostgreSQL keeps its data in /home/postgres/pgdata/pgroot/data. With an emptyDir there the
    /// cluster is Ready, and loses its data with its Pod. A volume that lasts gets a warning, since
    /// all instances share it.
    #[deny(Operator)]
    #[remedy(
        "mount it elsewhere, such as at /home/postgres/pgdata/extra, but first back up a cluster \
         that runs so"
    )]
    #[examples(example(
        "spec.additionalVolumes[0].mountPath",
        "additionalVolumes: [{name: a, mountPath: /home/postgres/pgdata/pgroot/, volumeSource: \
         {emptyDir: {}}}]",
        "additionalVolumes: [{name: a, mountPath: /home/postgres/pgdata/pgroot/pg_log, \
         volumeSource: {emptyDir: {}}}]",
    ))]
    fn mount_hides_data<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let hides_data = |path: &Path| {
            Path::new(DATA_FOLDER).starts_with(path)
                && !Path::new(DATA_MOUNT).starts_with(path)
                && !subject.has_variable(|name| matches!(name, "PGROOT" | "PGDATA"))
        };
        for (mount, _) in mounts(subject).filter(|(_, path)| hides_data(path)) {
            let mut volumes = subject.render().instances().own_volumes();
            let name = mount.get("name").text();
            let Some(volume) = volumes.find(|it| it.get("name").text() == name) else {
                continue;
            };
            // A volume without a source is an emptyDir.
            let is_passing = volume
                .fields()
                .all(|(key, _)| key == "name" || PASSING_SOURCES.contains(&key));
            let cause = "PostgreSQL's data would be on this volume, and not on the instance's own";
            report
                .on(mount.get("mountPath"), cause)
                .only_warn_if(!is_passing);
        }
    }

    /// The postgres image runs the scripts in this folder. Spilo does not.
    #[warn(Operator)]
    #[remedy("use spec.preparedDatabases, or run the scripts from a Job")]
    #[examples(example(
        "spec.additionalVolumes[0].mountPath",
        "additionalVolumes: [{name: a, mountPath: /docker-entrypoint-initdb.d}]",
        "dockerImage: ours, additionalVolumes: [{name: a, mountPath: /docker-entrypoint-initdb.d}]",
    ))]
    fn mount_unread<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for (mount, path) in mounts(subject) {
            if path.starts_with("/docker-entrypoint-initdb.d") && subject.stock_image().is_some() {
                report.on(
                    mount.get("mountPath"),
                    "Spilo runs no script from this folder",
                );
            }
        }
    }

    /// PostgreSQL does not start while a file that `pg_hba` includes is missing. A relative path
    /// leads into the data folder.
    #[warn(Operator)]
    #[reads(Parameters, Patroni)]
    #[remedy("mount the file and give its whole path, or write +ROLE for the members of a role")]
    #[examples(example(
        "spec.patroni.pg_hba[1]",
        "patroni: {pg_hba: [local all all trust, host all @admins all md5]}",
        "patroni: {pg_hba: [local all all trust, host all @/a/admins all md5]}, \
         additionalVolumes: [{name: a, mountPath: /a}]",
    ))]
    fn hba_file_missing<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let may_exist = |file: &str| {
            let file = Path::new(DATA_FOLDER).join(file);
            let is_written = file.starts_with(DATA_MOUNT)
                && (!subject.runs_initdb() || subject.spec.get("initContainers").has_children());
            let mut others = mounts(subject).filter(|(_, path)| *path != Path::new(DATA_MOUNT));
            is_written || others.any(|(_, path)| file.starts_with(path) || path.starts_with(&file))
        };
        let lines = subject.hba_lines().into_iter().flatten();
        for (node, _) in lines.filter(|(_, line)| matches!(line, Ok(Line::Opaque))) {
            let mut files = node
                .text()
                .unwrap_or_default()
                .lines()
                .flat_map(included_files);
            if let Some(file) = files.find(|file| !may_exist(file))
                && subject.stock_image().is_some()
            {
                report.at(
                    *node,
                    format!("nothing puts the file {} into the Pod", Quoted(&file)),
                );
            }
        }
    }
);

/// Those of PostgreSQL's container, each with its path.
fn mounts<'s, 'a>(subject: &'s Subject<'a>) -> impl Iterator<Item = (Field<'s, 'a>, &'s Path)> {
    let container = subject.postgres_container().into_iter();
    let all = container.flat_map(|it| it.get("volumeMounts").items());
    all.filter_map(|mount| Some((mount, Path::new(mount.get("mountPath").non_empty()?))))
}
