//! Rules about the files that settings name, which must be in the image or in a mount. An admission
//! controller may add a mount, so none of them refuses.

use crate::model::spilo::DATA_FOLDER;
use crate::model::spilo::variables::{Form, form};
use crate::postgres::hba::{Line, included_files};
use crate::render::files::{Place, absolute, is_read_only};
use crate::render::{Field, Origin};
use crate::rules::engine::prelude::*;

const FILE_PARAMETERS: [&str; 9] = [
    "hba_file",
    "ident_file",
    "krb_server_keyfile",
    "ssl_ca_file",
    "ssl_cert_file",
    "ssl_crl_dir",
    "ssl_crl_file",
    "ssl_dh_params_file",
    "ssl_key_file",
];
const FOLDER_PARAMETERS: [&str; 3] = [
    "log_directory",
    "stats_temp_directory",
    "unix_socket_directories",
];

rules!(
    /// PostgreSQL does not start without its certificates, and WAL-G archives nothing without its
    /// keys. A relative path in a parameter leads into the data folder.
    #[warn(Operator)]
    #[reads(Parameters)]
    #[remedy("mount it with spec.tls or spec.additionalVolumes, and give its whole path")]
    #[examples(
        example(
            "spec.tls.certificateFile",
            "tls: {secretName: a, certificateFile: tls/tls.crt}",
            "tls: {secretName: a, certificateFile: /tls/tls.crt}"
        ),
        example(
            "spec.postgresql.parameters[ssl_ca_file]",
            "postgresql: {parameters: {ssl_ca_file: /certs/ca.crt}}",
            "postgresql: {parameters: {ssl_ca_file: /certs/ca.crt}}, additionalVolumes: [{name: \
             a, mountPath: /certs, volumeSource: {secret: {secretName: a}}}]"
        ),
        example(
            "spec.env[0].value",
            "env: [{name: GOOGLE_APPLICATION_CREDENTIALS, value: '/var/secrets/key.json'}]",
            "env: [{name: GOOGLE_APPLICATION_CREDENTIALS, value: '/var/run/secrets/key.json'}]"
        ),
        example(
            "spec.tls.caFile",
            "tls: {secretName: a, caFile: /certs/ca.crt}",
            "tls: {secretName: a, caFile: ca.crt}"
        )
    )]
    fn file_missing<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for (name, origin, path) in named_files(subject) {
            // Spilo writes the file itself if the variable without _FILE has its content.
            let is_written = name
                .strip_suffix("_FILE")
                .is_some_and(|it| subject.variable(it).is_some());
            if let Some(cause) = subject
                .lack_of_file(&absolute(&path))
                .filter(|_| !is_written)
            {
                report.on_origin(origin, cause);
            }
        }
    }

    /// PostgreSQL does not start if it cannot write its log or its socket, and without an archive
    /// the WAL piles up.
    #[warn(Operator)]
    #[reads(Parameters)]
    #[remedy("remove it, or mount a volume there")]
    #[examples(
        example(
            "spec.postgresql.parameters[log_directory]",
            "postgresql: {parameters: {log_directory: /var/log/db}}",
            "postgresql: {parameters: {log_directory: ../pg_log}}"
        ),
        example(
            "spec.postgresql.parameters[archive_command]",
            "postgresql: {parameters: {archive_command: cp %p /archive/%f}}",
            "postgresql: {parameters: {archive_command: cp %p /home/postgres/pgdata/%f}}"
        )
    )]
    fn folder_unusable<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        const CAUSE: &str = "the Pod has no such folder to which PostgreSQL may write";
        for parameter in subject.parameters() {
            let value = &*parameter.value;
            let is_unwritable = |folder: &str| {
                subject.is_unwritable(&absolute(folder.trim().trim_matches(['"', '\''])))
            };
            match &*parameter.name {
                name if FOLDER_PARAMETERS.contains(&name)
                    && value.split(',').any(is_unwritable) =>
                {
                    report.at(parameter.node, CAUSE);
                }
                "unix_socket_directories"
                    if !value.contains("/run/postgresql") && subject.stock_image().is_some() =>
                {
                    report
                        .at(
                            parameter.node,
                            "Spilo's scripts look for the socket in /var/run/postgresql",
                        )
                        .remedy("list that folder first");
                }
                "data_directory" if absolute(value) != std::path::Path::new(DATA_FOLDER) => {
                    report
                        .at(
                            parameter.node,
                            "the data is not there, so PostgreSQL would not start",
                        )
                        .remedy("remove it");
                }
                "archive_command" => {
                    let mut words = value.split_whitespace();
                    let program = words.clone().next().filter(|it| it.starts_with('/'));
                    let lack = program.and_then(|it| subject.lack_of_file(&absolute(it)));
                    let is_copy = words.any(|it| it == "cp");
                    let target = words
                        .find_map(|it| it.trim_matches(['"', '\'']).strip_suffix("/%f"))
                        .filter(|_| is_copy);
                    let is_lost = |it: &str| {
                        matches!(subject.place_of(&absolute(it)), Place::Image)
                            && subject.stock_image().is_some()
                    };
                    let cause = lack.or(target
                        .filter(|it| is_lost(it))
                        .map(|_| "no volume is mounted where this copies to"));
                    cause.inspect(|it| _ = report.at(parameter.node, *it));
                }
                _ => {}
            }
        }
    }

    /// PostgreSQL does not start with a key in the place of a certificate, or with a key that
    /// others may read.
    #[warn(Operator)]
    #[reads(Parameters)]
    #[remedy("name the certificate as the certificate, and the key as the key")]
    #[examples(
        example(
            "spec.tls.certificateFile",
            "tls: {secretName: a, certificateFile: tls.key}",
            "tls: {secretName: a, certificateFile: tls.crt}"
        ),
        example(
            "spec.postgresql.parameters[ssl_key_file]",
            "postgresql: {parameters: {ssl_key_file: /a/tls.key}}, additionalVolumes: [{name: a, \
             mountPath: /a, volumeSource: {secret: {secretName: a}}}]",
            "postgresql: {parameters: {ssl_key_file: /a/tls.key}}, additionalVolumes: [{name: a, \
             mountPath: /a, volumeSource: {secret: {secretName: a, defaultMode: 0640}}}]"
        )
    )]
    fn tls_file_unusable<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        for (name, origin, path) in
            named_files(subject).filter(|it| it.0.to_lowercase().starts_with("ssl_"))
        {
            let is_for_key = name.to_lowercase().ends_with("key_file");
            let ends = |endings: &[&str]| endings.iter().any(|it| path.ends_with(it));
            if !is_for_key && ends(&[".key", "-key.pem", "/key.pem", "privkey.pem"]) {
                report.on_origin(
                    origin,
                    "by its name this is a key, and a certificate belongs here",
                );
            } else if is_for_key && ends(&[".crt", ".cer", "/cert.pem", "fullchain.pem"]) {
                report.on_origin(
                    origin,
                    "by its name this is a certificate, and a key belongs here",
                );
            } else if ends(&[".p12", ".pfx", ".jks", ".der"]) {
                report
                    .on_origin(origin, "PostgreSQL reads only PEM")
                    .remedy("give it the certificate and the key in PEM");
            } else if is_for_key
                && !name.contains("RESTAPI")
                && let Place::Mounted { volume, .. } = subject.place_of(&absolute(&path))
                && is_read_only(volume)
                && is_open_to_others(volume)
            {
                report
                    .on_origin(
                        origin,
                        "others may read this key, so PostgreSQL would not start",
                    )
                    .remedy("give its volume the defaultMode 0640, and set spiloFSGroup to 103");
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
         additionalVolumes: [{name: a, mountPath: /a, volumeSource: {secret: {secretName: a}}}]",
    ))]
    fn hba_file_missing<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        // A folder may be included whole.
        let is_missing = |file: &str| {
            subject.lack_of_file(&absolute(file)).is_some()
                && subject.mounts().all(|it| it.1 != file)
        };
        let lines = subject.hba_lines().into_iter().flatten();
        for (node, _) in lines.filter(|(_, line)| matches!(line, Ok(Line::Opaque))) {
            let mut files = node
                .text()
                .unwrap_or_default()
                .lines()
                .flat_map(included_files);
            if let Some(file) = files.find(|file| is_missing(file)) {
                report.at(
                    *node,
                    format!("nothing puts the file {} into the Pod", Quoted(&file)),
                );
            }
        }
    }
);

/// Each file that a parameter or a variable names: that name, where it is written, and the path.
fn named_files<'s, 'a>(
    subject: &'s Subject<'a>,
) -> impl Iterator<Item = (&'s str, Origin<'a>, String)> {
    let parameters = subject
        .parameters()
        .iter()
        .filter(|it| FILE_PARAMETERS.contains(&&*it.name));
    let parameters =
        parameters.map(|it| (&*it.name, Origin::Manifest(it.node), it.value.to_string()));
    let has_own = ["env", "tls"]
        .iter()
        .any(|it| subject.spec.get(it).has_children());
    let variables = subject
        .postgres_container()
        .filter(|_| has_own)
        .into_iter()
        .flat_map(|it| it.get("env").items());
    let variables = variables.filter_map(|it| {
        let (name, value) = (it.get("name").text()?, it.get("value"));
        (value.origin.node().is_some() && form(name) == Some(Form::File)).then_some((
            name,
            value.origin,
            value.text()?.to_owned(),
        ))
    });
    parameters
        .chain(variables)
        .filter(|it| !it.2.is_empty() && !subject.is_filled_in(&it.2))
}

/// The kubelet's default mode is 0644, and an item may have its own.
fn is_open_to_others(volume: Field<'_, '_>) -> bool {
    volume
        .fields()
        .filter(|it| matches!(it.0, "secret" | "configMap"))
        .any(|(_, source)| {
            let has_modes = source
                .get("items")
                .items()
                .any(|it| it.get("mode").is_set());
            !has_modes && source.get("defaultMode").integer().unwrap_or(0o644) & 0o037 != 0
        })
}
