//! Rules about what a mount or a variable does to the paths that Spilo needs.

use std::path::Path;

use crate::model::spilo::{DATA_FOLDER, DATA_MOUNT, ground};
use crate::render::Field;
use crate::render::files::{Place, absolute, is_passing, is_read_only, mounts_of, volume_of};
use crate::rules::engine::prelude::*;
use crate::rules::kubernetes::volumes::may_bring_data;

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
        for (mount, _) in subject.mounts().filter(|(_, path)| hides_data(path)) {
            let Some(volume) = volume_of(subject.render().instances(), mount) else {
                continue;
            };
            let cause = "PostgreSQL's data would be on this volume, and not on the instance's own";
            report
                .on(mount.get("mountPath"), cause)
                .only_warn_if(!is_passing(volume));
        }
    }

    /// Patroni takes a data folder with anything in it for one that has data, so it makes neither a
    /// cluster nor a replica there. A mount over one of PostgreSQL's own folders hides its files.
    #[deny(Operator)]
    #[remedy("mount it outside /home/postgres/pgdata/pgroot/data")]
    #[legitimate_if("the volumes hold data already, and this one has what it hides")]
    #[examples(example(
        "spec.additionalVolumes[0].mountPath",
        "additionalVolumes: [{name: a, mountPath: /home/postgres/pgdata/pgroot/data/pg_wal, \
         volumeSource: {emptyDir: {}}}]",
        "additionalVolumes: [{name: a, mountPath: /home/postgres/pgdata/wal, volumeSource: \
         {emptyDir: {}}}]"
    ))]
    fn mount_in_data_folder<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for (mount, path) in subject.mounts() {
            let Some(name) = path
                .strip_prefix(DATA_FOLDER)
                .ok()
                .and_then(|it| it.iter().next()?.to_str())
            else {
                continue;
            };
            let is_own =
                name.starts_with("pg_") || matches!(name, "base" | "global" | "postgresql.conf");
            let is_empty = volume_of(subject.render().instances(), mount).is_some_and(is_passing);
            let is_certain = (subject.is_new && !may_bring_data(subject))
                || (is_own && is_empty && name != "pg_stat_tmp" && name != "pg_log");
            if subject.stock_image().is_some() && !subject.has_variable(|it| it == "PGDATA") {
                report
                    .on(
                        mount.get("mountPath"),
                        "with a mount in the data folder, Patroni can set up no instance",
                    )
                    .only_warn_if(!is_certain);
            }
        }
    }

    /// A mount hides all that the image has below its path. Where the volume may have been filled
    /// with a copy, this is a warning.
    #[deny(Operator)]
    #[remedy("mount it at a path of its own, or mount single files with subPath")]
    #[legitimate_if("the volume has all that it hides")]
    #[examples(
        example(
            "spec.additionalVolumes[0].mountPath",
            "additionalVolumes: [{name: a, mountPath: /scripts, volumeSource: {configMap: {name: \
             a}}}]",
            "additionalVolumes: [{name: a, mountPath: /scripts/ours, volumeSource: {configMap: \
             {name: a}}}]"
        ),
        example(
            "spec.additionalVolumes[0].mountPath",
            "additionalVolumes: [{name: a, mountPath: /home/postgres, volumeSource: {emptyDir: \
             {}}}]",
            "additionalVolumes: [{name: a, mountPath: /home/postgres/ours, volumeSource: \
             {emptyDir: {}}}]"
        ),
        example(
            "spec.additionalVolumes[0].mountPath",
            "additionalVolumes: [{name: a, mountPath: /var/run/postgresql, volumeSource: \
             {configMap: {name: a}}}]",
            "additionalVolumes: [{name: a, mountPath: /var/run/postgresql, volumeSource: \
             {emptyDir: {}}}]"
        ),
        example(
            "spec.additionalVolumes[0].mountPath",
            "additionalVolumes: [{name: a, mountPath: /scripts/post_init.sh, subPath: a, \
             volumeSource: {configMap: {name: a}}}]",
            "additionalVolumes: [{name: a, mountPath: /scripts/post_init.sh, subPath: a, \
             volumeSource: {configMap: {name: a, defaultMode: 0755}}}]"
        )
    )]
    fn mount_hides_image<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let written = subject
            .mounts()
            .filter(|it| it.0.origin.node().is_some() && it.1 != DATA_MOUNT);
        for (mount, path) in written
            .take(100)
            .filter(|_| subject.stock_image().is_some())
        {
            let Some(volume) = volume_of(subject.render().instances(), mount) else {
                continue;
            };
            let (place, path) = (
                mount.get("mountPath"),
                absolute(&Path::new("/").join(path).to_string_lossy()),
            );
            let is_file = mount.get("subPath").is_given() || mount.get("subPathExpr").is_given();
            let is_script =
                path.starts_with("/scripts") && path.extension().is_some_and(|it| it == "sh");
            if let Some(hidden) = ground::hidden_by(&path, subject.major().unwrap_or_default()) {
                let may_be_filled =
                    !is_passing(volume) || (!is_read_only(volume) && subject.is_shared(mount));
                report
                    .on(
                        place,
                        format!("this hides {hidden}, without which Spilo does not start"),
                    )
                    .only_warn_if(may_be_filled);
            } else if let Some(what) = ground::spoilt_by(&path, subject.major().unwrap_or_default())
                && is_passing(volume)
                && !subject.is_shared(mount)
            {
                report
                    .on(place, format!("this hides {what}"))
                    .only_warn_if(true);
            } else if is_read_only(volume) && ground::is_written(&path) {
                report.on(
                    place,
                    "Spilo writes to this path, and such a volume is read-only",
                );
            } else if path == Path::new("/run") && runs_as_root(subject) {
                report
                    .on(
                        place,
                        "started as root, Spilo makes the socket's folder here, and \
                        PostgreSQL may not write to it",
                    )
                    .remedy("set spiloRunAsUser to 101, or mount only /run/postgresql")
                    .only_warn_if(true);
            } else if is_read_only(volume) && is_script && !(is_file && may_be_executable(volume)) {
                report
                    .on(place, "this script cannot be run as it is mounted")
                    .remedy("mount it with subPath, and give its volume the defaultMode 0755")
                    .only_warn_if(
                        !path.ends_with("post_init.sh")
                            || !subject.is_new
                            || !subject.runs_initdb(),
                    );
            }
        }
    }

    /// Without targetContainers, the operator mounts a volume only in PostgreSQL's container.
    #[warn(Operator)]
    #[remedy("add the container to the volume's targetContainers")]
    #[examples(example(
        "spec.additionalVolumes[0].mountPath",
        "additionalVolumes: [{name: a, mountPath: /a}], sidecars: [{name: b, image: b, env: \
         [{name: FILE, value: /a/b}]}]",
        "additionalVolumes: [{name: a, mountPath: /a, targetContainers: [b]}], sidecars: [{name: \
         b, image: b, env: [{name: FILE, value: /a/b}]}]",
    ))]
    fn mount_misses_sidecar<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let written = subject
            .mounts()
            .filter(|it| it.0.origin.node().is_some() && it.1 != DATA_MOUNT);
        let written = Vec::from_iter(written.take(20));
        for sidecar in subject
            .render()
            .instances()
            .main_containers()
            .skip(1)
            .take(20)
            .filter(|_| !written.is_empty())
        {
            let values = sidecar.get("env").items().map(|it| it.get("value"));
            let texts = sidecar
                .get("command")
                .items()
                .chain(sidecar.get("args").items())
                .chain(values);
            let words = texts
                .filter_map(|it| it.text())
                .flat_map(|it| it.split([' ', '=', '"', ';']))
                .take(500);
            for word in words
                .map(Path::new)
                .filter(|word| !mounts_of(sidecar).any(|it| word.starts_with(it.1)))
            {
                // Every image has these.
                let holder = written.iter().find(|it| {
                    word.starts_with(it.1)
                        && !["/tmp", "/dev/shm", "/run"].iter().any(|own| it.1 == *own)
                });
                if let Some((mount, _)) = holder {
                    let name = Quoted(sidecar.get("name").text().unwrap_or_default());
                    report.on(
                        mount.get("mountPath"),
                        format!("the sidecar {name} names this path, and does not mount it"),
                    );
                }
            }
        }
    }

    /// Other images of PostgreSQL use this path. Spilo does not.
    #[warn(Operator)]
    #[remedy(
        "use spec.volume for data, spec.postgresql for settings, and spec.preparedDatabases or a \
         Job for SQL"
    )]
    #[examples(
        example(
            "spec.additionalVolumes[0].mountPath",
            "additionalVolumes: [{name: a, mountPath: /docker-entrypoint-initdb.d}]",
            "dockerImage: ours, additionalVolumes: [{name: a, mountPath: \
             /docker-entrypoint-initdb.d}]"
        ),
        example(
            "spec.additionalVolumes[0].mountPath",
            "additionalVolumes: [{name: a, mountPath: /var/lib/postgresql/data, volumeSource: \
             {emptyDir: {}}}]",
            "additionalVolumes: [{name: a, mountPath: /var/lib/ours, volumeSource: {emptyDir: {}}}]"
        )
    )]
    fn mount_unread<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for (mount, path) in subject.mounts() {
            let is_named = || {
                let parameters = subject.parameters().iter().map(|it| &*it.value);
                let variables = subject
                    .variables()
                    .filter_map(|it| it.1.get("value").text());
                let files = subject
                    .spec
                    .get("tls")
                    .fields()
                    .filter_map(|it| it.1.text());
                let lines = subject.hba_list().items().filter_map(|it| it.text());
                parameters
                    .chain(variables)
                    .chain(files)
                    .chain(lines)
                    .any(|it| it.contains(&*path.to_string_lossy()))
            };
            // A tablespace may be on a volume that lasts, in a folder of its own.
            if let Some(cause) =
                ground::unread(path).filter(|_| !path.to_string_lossy().contains("tablespace"))
                && subject.stock_image().is_some()
                && !is_named()
            {
                report.on(mount.get("mountPath"), cause);
            }
        }
    }

    /// Off the volume, Spilo cannot make the folder, or the data goes with the Pod. In another
    /// folder than before, the Pods start without their data.
    #[deny(Operator)]
    #[remedy("remove the variable")]
    #[legitimate_if("the data is in that folder")]
    #[examples(
        example("spec.env[0].value", "env: [{name: PGDATA, value: \
            '/var/lib/postgresql/data'}]", "env: [{name: PGDATA, value: \
            '/home/postgres/pgdata/pgroot/data'}]"),
        example("spec.env[0].value", "env: [{name: PGDATA, value: \
            '/home/postgres/pgdata/pgroot/new'}]", "env: [{name: PGDATA, value: \
            '/home/postgres/pgdata/pgroot/data/'}]").after(""),
    )]
    fn data_folder_moved<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let folder_of = |it: &Subject<'_>| match it.variable("PGDATA") {
            Some(entry) => entry
                .get("value")
                .text()
                .filter(|text| !it.is_filled_in(text))
                .map(absolute),
            None => (!it.has_unseen_variables()).then(|| DATA_FOLDER.into()),
        };
        let entry = subject.variable("PGDATA");
        let was_set = subject
            .old()
            .is_some_and(|it| it.variable("PGDATA").is_some());
        let Some(folder) = (entry.is_some() || was_set)
            .then(|| folder_of(subject))
            .flatten()
        else {
            return;
        };
        let place = entry.map_or(subject.spec.get("env"), |it| it.get("value"));
        let is_lasting = match subject.place_of(&folder) {
            Place::DataVolume => true,
            Place::Mounted { volume, .. } => !is_passing(volume),
            Place::Image => false,
        };
        if !is_lasting {
            report
                .at(place, "this folder is not on the instance's volume")
                .only_warn_if(subject.stock_image().is_none());
        } else if subject
            .old()
            .and_then(folder_of)
            .is_some_and(|it| it != folder)
        {
            // After a change that has failed, this may be the way back to the data.
            report
                .at(
                    place,
                    "the data stays in the old folder, and the Pods start without it",
                )
                .only_warn_if(entry.is_none());
        } else if !folder.starts_with(Path::new(DATA_FOLDER).with_file_name("")) {
            report
                .at(
                    place,
                    "Spilo gives the user postgres only what is below /home/postgres/pgdata/pgroot",
                )
                .only_warn_if(true);
        }
    }
);

fn runs_as_root(subject: &Subject<'_>) -> bool {
    let user = subject
        .render()
        .pod()
        .at(&["spec", "securityContext", "runAsUser"]);
    user.integer().is_none_or(|it| it == 0)
        && subject.mounts().all(|it| !it.1.ends_with("run/postgresql"))
}

/// The kubelet's default mode is 0644.
fn may_be_executable(volume: Field<'_, '_>) -> bool {
    let modes = volume.fields().flat_map(|(_, source)| {
        source
            .get("items")
            .items()
            .map(|it| it.get("mode"))
            .chain([source.get("defaultMode")])
    });
    volume.get("projected").is_set()
        || modes
            .filter_map(|it| it.integer())
            .any(|it| it & 0o111 != 0)
}
