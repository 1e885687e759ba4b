//! Where a path in Spilo's container leads: into a mount, into the image, or nowhere.

use std::path::{Path, PathBuf};

use super::field::Field;
use super::manifest::Manifest;
use super::pods::PodSet;
use crate::model::spilo::{DATA_FOLDER, DATA_MOUNT, ground};
use crate::syntax::path::tidied;

/// The kubelet mounts these read-only, with a file for each key.
const KEYED_SOURCES: [&str; 4] = ["configMap", "secret", "projected", "downwardAPI"];

/// Those of a container, each with its path.
pub fn mounts_of<'r, 'a>(
    container: Field<'r, 'a>,
) -> impl Iterator<Item = (Field<'r, 'a>, &'r Path)> {
    let all = container.get("volumeMounts").items();
    all.filter_map(|mount| Some((mount, Path::new(mount.get("mountPath").non_empty()?))))
}

/// `None` for the instance's own claim.
pub fn volume_of<'r, 'a>(pods: &'r PodSet<'a>, mount: Field<'r, 'a>) -> Option<Field<'r, 'a>> {
    pods.own_volumes()
        .find(|it| it.get("name").text() == mount.get("name").text())
}

pub fn is_read_only(volume: Field<'_, '_>) -> bool {
    volume.fields().any(|it| KEYED_SOURCES.contains(&it.0))
}

/// Whether what is written there goes with the Pod. A volume without a source is an emptyDir.
pub fn is_passing(volume: Field<'_, '_>) -> bool {
    is_read_only(volume)
        || volume
            .fields()
            .all(|it| matches!(it.0, "name" | "emptyDir" | "ephemeral"))
}

/// A relative path counts from the data folder, as it does for PostgreSQL.
pub fn absolute(path: &str) -> PathBuf {
    let whole = tidied(&Path::new(DATA_FOLDER).join(path));
    match whole.strip_prefix("/var/run") {
        Ok(rest) => Path::new("/run").join(rest),
        Err(_) => whole,
    }
}

#[expect(
    clippy::large_enum_variant,
    reason = "it is matched at once, and never kept"
)]
pub enum Place<'r, 'a> {
    /// With the mount's volume, and the rest of the path.
    Mounted {
        mount: Field<'r, 'a>,
        volume: Field<'r, 'a>,
        rest: PathBuf,
    },
    DataVolume,
    Image,
}

impl<'a> Manifest<'a> {
    /// Those of PostgreSQL's container.
    pub fn mounts(&self) -> impl Iterator<Item = (Field<'_, 'a>, &Path)> {
        self.postgres_container().into_iter().flat_map(mounts_of)
    }

    pub fn place_of(&self, path: &Path) -> Place<'_, 'a> {
        let above = self
            .mounts()
            .map(|(mount, at)| (mount, absolute(&Path::new("/").join(at).to_string_lossy())));
        let Some((mount, at)) = above
            .filter(|it| path.starts_with(&it.1))
            .max_by(|a, b| a.1.cmp(&b.1))
        else {
            return Place::Image;
        };
        match volume_of(self.render().instances(), mount) {
            Some(volume) => Place::Mounted {
                mount,
                volume,
                rest: path.strip_prefix(at).unwrap_or(path).to_owned(),
            },
            None => Place::DataVolume,
        }
    }

    /// Whether another container, which may put files there, has the volume too.
    pub fn is_shared(&self, mount: Field<'_, 'a>) -> bool {
        let others = self.render().instances().containers().skip(1);
        others
            .flat_map(mounts_of)
            .any(|it| it.0.get("name").text() == mount.get("name").text())
    }

    /// Why the stock image's container has no file at this path, if it surely has none.
    pub fn lack_of_file(&self, path: &Path) -> Option<&'static str> {
        const NOWHERE: &str = "nothing puts this file into the Pod";
        self.stock_image()?;
        match self.place_of(path) {
            // A folder is named, and files are mounted into it.
            _ if self
                .mounts()
                .any(|it| it.1.starts_with(path) && it.1 != path && it.1 != DATA_MOUNT) =>
            {
                None
            }
            Place::Image => (!ground::may_have(path)).then_some(NOWHERE),
            Place::DataVolume => {
                let is_untouched =
                    self.runs_initdb() && !self.spec.get("initContainers").has_children();
                (is_untouched && !ground::is_made_by_initdb(path)).then_some(NOWHERE)
            }
            Place::Mounted {
                mount,
                volume,
                rest,
            } => {
                let has_subpath =
                    mount.get("subPath").is_given() || mount.get("subPathExpr").is_given();
                let is_whole = rest.as_os_str().is_empty();
                let items = volume
                    .fields()
                    .map(|it| it.1.get("items"))
                    .find(|it| it.has_children());
                let is_item = |it: Field<'_, 'a>| {
                    it.get("path").text().is_some_and(|it| rest.starts_with(it))
                };
                match () {
                    () if !is_read_only(volume) => {
                        (is_passing(volume) && !self.is_shared(mount)).then_some(NOWHERE)
                    }
                    () if is_whole && !has_subpath => {
                        Some("a volume is mounted here, so this is a folder")
                    }
                    () if has_subpath => None,
                    () if items.is_none()
                        && rest.iter().count() > 1
                        && !volume.get("projected").is_set() =>
                    {
                        Some("no key of its volume can hold a folder")
                    }
                    () => items
                        .filter(|it| !it.items().any(is_item))
                        .map(|_| "the items of its volume have no such path"),
                }
            }
        }
    }

    /// Whether PostgreSQL can surely not write to this folder, in the stock image.
    pub fn is_unwritable(&self, folder: &Path) -> bool {
        self.stock_image().is_some()
            && match self.place_of(folder) {
                Place::Image => !ground::may_be_writable(folder),
                Place::DataVolume => false,
                Place::Mounted { volume, .. } => is_read_only(volume),
            }
    }
}
