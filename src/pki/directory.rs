//! A certificate from files: `tls.crt`, `tls.key` and, if there is one, `ca.crt`.

use std::fs;
use std::fs::OpenOptions;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::issue;
use super::issue::{Pair, YEAR};
use super::serving::ServingCertificate;

const FILES: [&str; 3] = ["ca.crt", "tls.key", "tls.crt"];
const RELOAD_INTERVAL: Duration = Duration::from_secs(2);

/// Makes an authority and a certificate unless any of the files exists. The authority's key is not
/// kept.
pub fn fill_if_empty(directory: &Path, hosts: &[String]) -> Result<()> {
    let is_empty = || !FILES.iter().any(|name| directory.join(name).exists());
    fs::create_dir_all(directory)
        .with_context(|| format!("cannot create {}", directory.display()))?;
    // The lock keeps two servers that start at once from mixing their files. A mount without locks
    // is not shared, so a failure to lock is ignored.
    let lock = fs::File::open(directory)
        .with_context(|| format!("cannot open {}", directory.display()))?;
    let _ = lock.lock();
    if !is_empty() {
        return Ok(());
    }
    let now = Timestamp::now();
    let authority = issue::authority(now, YEAR * 10)?;
    let server = issue::leaf(&authority, "pgwarden", hosts, now, YEAR * 10)?;
    for (name, content) in
        FILES
            .into_iter()
            .zip([authority.certificate, server.key, server.certificate])
    {
        let (draft, path) = (directory.join(format!(".{name}.new")), directory.join(name));
        let mode = if name == "tls.key" { 0o600 } else { 0o644 };
        let file = OpenOptions::new()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(mode)
            .open(&draft);
        let written = file
            .and_then(|mut file| file.write_all(content.as_bytes()))
            .and_then(|()| fs::rename(&draft, &path));
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }
    tracing::info!(
        directory = %directory.display(),
        hosts = hosts.join(","),
        "made a CA and a certificate"
    );
    Ok(())
}

type Files = (Pair, Option<String>);

fn read(directory: &Path) -> Result<Files> {
    let file = |name: &str| {
        let path = directory.join(name);
        fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))
    };
    let authority = file("ca.crt").ok().filter(|pem| issue::chain(pem).is_ok());
    Ok((
        Pair {
            certificate: file("tls.crt")?,
            key: file("tls.key")?,
        },
        authority,
    ))
}

/// Loads the files now, and returns the work of loading them again whenever they change.
pub fn load(
    directory: PathBuf,
    serving: Arc<ServingCertificate>,
) -> Result<impl Future<Output = ()>> {
    let mut loaded = read(&directory)?;
    serving
        .replace(&loaded.0, loaded.1.clone())
        .with_context(|| format!("cannot use tls.crt and tls.key in {}", directory.display()))?;
    Ok(async move {
        let mut last_fault = String::new();
        loop {
            tokio::time::sleep(RELOAD_INTERVAL).await;
            let outcome = read(&directory).and_then(|files| {
                if files != loaded {
                    serving.replace(&files.0, files.1.clone())?;
                    tracing::info!("loaded a new certificate");
                    loaded = files;
                }
                Ok(())
            });
            let fault = outcome
                .err()
                .map(|error| format!("{error:#}"))
                .unwrap_or_default();
            if !fault.is_empty() && fault != last_fault {
                tracing::warn!(cause = fault, "keeping the last good certificate");
            }
            last_fault = fault;
        }
    })
}
