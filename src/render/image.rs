//! The image that runs PostgreSQL, and what is known of its content.

use super::manifest::{Manifest, Mode};
use crate::document::Node;
use crate::model::images::{Reference, StockImage};

impl<'a> Manifest<'a> {
    /// The image that is asked for, or `None` if the operator's default image runs.
    pub fn image(&self) -> Option<&'a str> {
        let configured = Some(&*self.settings.docker_image)
            .filter(|image| !image.is_empty() && self.mode == Mode::Operator);
        self.image_field().non_empty().or(configured)
    }

    /// Where the manifest names the image that runs PostgreSQL.
    pub fn image_field(&self) -> Node<'a> {
        match self.mode {
            Mode::Crunchy => self.spec.get("image"),
            _ => self.spec.get("dockerImage"),
        }
    }

    /// The N of an image named `spilo-N` or `spilo-cdp-N`.
    pub fn image_major(&self) -> Option<u32> {
        Some(*Reference::parse(self.image()?).majors()?.end())
    }

    /// `None` for an image of the user's own, of which nothing is known.
    pub fn stock_image(&self) -> Option<StockImage> {
        let default = if self.mode == Mode::Crunchy {
            StockImage::Crunchy
        } else {
            StockImage::Spilo(None)
        };
        *self.cache.stock_image.get_or_init(|| {
            self.image()
                .map_or(Some(default), |image| Reference::parse(image).stock())
        })
    }

    /// The stock image, unless the manifest may mount more files into it.
    pub fn image_as_it_is(&self) -> Option<StockImage> {
        let is_in_the_way = |volume: Node<'_>| {
            volume
                .get("mountPath")
                .text()
                .is_some_and(|path| path.starts_with("/usr/"))
        };
        let has_other_folders = ["dynamic_library_path", "extension_control_path"]
            .iter()
            .any(|name| self.parameter(name).is_some());
        self.stock_image().filter(|_| {
            !has_other_folders
                && !self
                    .spec
                    .get("additionalVolumes")
                    .items()
                    .any(is_in_the_way)
        })
    }
}
