//! One version of a repository on disk: where it ends, and how its paths are named.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::signs::pattern;
use super::walk::{Exclusions, Input};
use crate::syntax::path::tidied;
use crate::text::printable;

/// All its paths are canonical.
#[derive(Clone, Default)]
pub struct Tree {
    /// No reference may lead out of this folder.
    pub boundary: PathBuf,
    /// What the paths of Flux and Argo CD count from; the first that has the path is meant.
    pub tops: Vec<PathBuf>,
    /// The names of the repository at its remotes, in lower case.
    pub names: Vec<String>,
    pub inputs: Vec<Input>,
    /// The working directory, or its copy.
    pub here: PathBuf,
    /// The folder that is the same place in the other version.
    pub origin: PathBuf,
}

/// Why a root cannot be rendered.
pub type Obstacle = String;

const TELLING_URL: &str = "refers to a URL that may hold a cluster or its operator";
const OUTSIDE: &str = "is outside the repository";

/// Whether what cannot be reached may be ours, even if nothing else in its root is.
pub fn may_hide_ours(obstacle: &str) -> bool {
    obstacle.starts_with(TELLING_URL) || obstacle.ends_with(OUTSIDE)
}

/// Whether kustomize or Helm would fetch it, even if a file had this name.
pub fn is_remote(reference: &str) -> bool {
    static START: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i)^\s*(git::|[a-z][\w+.-]*://|[\w-]+@|github\.com[:/])"));
    START.is_match(reference)
}

/// The last step of a repository's URL, which a fork or a mirror keeps.
pub fn name_in(url: &str) -> String {
    let url = url.trim_end_matches('/').trim_end_matches(".git");
    url.rsplit(['/', ':']).next().unwrap_or(url).to_lowercase()
}

impl Tree {
    /// What `reference` names, as seen from `folder`.
    pub fn resolve(&self, folder: &Path, reference: &str) -> Result<PathBuf, Obstacle> {
        // A URL may hold a token, so it is not repeated.
        if is_remote(reference) {
            let is_telling = ["postgres", "zalando", "crunchy"]
                .iter()
                .any(|it| reference.to_lowercase().contains(it));
            let what = if is_telling {
                TELLING_URL
            } else {
                "refers to a URL"
            };
            return Err(format!("{what}, and pgwarden fetches nothing"));
        }
        let fault = |what| format!("refers to {}, which {what}", printable(reference, 200));
        let path = folder.join(reference);
        let real = path.canonicalize().map_err(|_| fault("does not exist"))?;
        // kustomize takes a `..` from the text, and the system from where a link leads.
        let is_unclear = tidied(&path).canonicalize().is_ok_and(|it| it != real);
        match self.holds(&real) && !is_unclear {
            true => Ok(real),
            false => Err(fault(OUTSIDE)),
        }
    }

    pub fn holds(&self, real: &Path) -> bool {
        let inside = real.strip_prefix(&self.boundary);
        inside.is_ok_and(|rest| rest.iter().all(|it| it != ".git"))
    }

    /// A path as Flux and Argo CD give it.
    pub fn below_top(&self, path: &str) -> Option<PathBuf> {
        let path = path.trim_start_matches('/');
        self.tops
            .iter()
            .find_map(|top| self.resolve(top, path).ok())
    }

    /// Without a remote, or with a URL that is yet to be filled in, any repository may be this one.
    pub fn may_be_at(&self, url: &str) -> bool {
        let name = name_in(url);
        self.names.is_empty() || name.contains(['{', '$']) || self.names.contains(&name)
    }

    pub fn input_of(&self, path: &Path) -> Option<&Input> {
        self.inputs.iter().find(|it| path.starts_with(&it.at))
    }

    /// Its name for the user.
    pub fn shown(&self, path: &Path) -> PathBuf {
        let in_input = self.input_of(path).and_then(|it| it.shown(path));
        in_input.unwrap_or_else(|| relative(path, &self.here))
    }

    pub fn name(&self, path: &Path) -> String {
        printable(&self.shown(path).to_string_lossy(), 1000)
    }

    pub fn is_excluded(&self, path: &Path, exclusions: &Exclusions) -> bool {
        let folder = self.input_of(path).map_or(Path::new(""), |it| &it.given);
        exclusions.match_path(&self.shown(path), folder)
    }

    /// What names it in both versions.
    pub fn key(&self, path: &Path) -> PathBuf {
        relative(path, &self.origin)
    }

    /// Its place in the `other` version.
    pub fn counterpart(&self, path: &Path, other: &Self) -> PathBuf {
        tidied(&other.origin.join(self.key(path)))
    }
}

pub fn relative(path: &Path, folder: &Path) -> PathBuf {
    let steps = pathdiff::diff_paths(path, folder).unwrap_or_else(|| path.to_owned());
    if steps == Path::new("") {
        ".".into()
    } else {
        steps
    }
}
