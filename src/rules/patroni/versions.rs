//! Rules about the major version of PostgreSQL, and the image that must hold it.

use crate::model::images::{Reference, StockImage};
use crate::rules::engine::prelude::*;

rules!(
    /// The version chooses a folder of binaries in the image. The image decides the minor version.
    #[deny(Operator, Managed)]
    #[remedy("write the major version alone, such as \"17\"")]
    #[examples(example(
        "spec.postgresql.version",
        "postgresql: {version: '17.2'}",
        "postgresql: {version: '17'}",
    ))]
    fn version_not_major<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        if let Some(text) = version_field(subject)
            .text()
            .filter(|text| subject.major().is_none() && !text.starts_with("9."))
        {
            report.at(
                version_field(subject),
                format!("{} is not a major version", Quoted(text)),
            );
        }
    }

    /// An image named spilo-N holds N and the four or five versions before it. For another it
    /// starts a new cluster on N without a word. The name is only a hint.
    #[warn(Operator, Managed)]
    #[remedy("use a newer image, or that version")]
    #[examples(
        example(
            "spec.dockerImage",
            "dockerImage: 'ghcr.io/zalando/spilo-16:3.3-p3'",
            "dockerImage: 'ghcr.io/zalando/spilo-17:4.0-p3'",
        ),
        example(
            "spec.dockerImage",
            "dockerImage: 'ghcr.io/zalando/spilo-18:4.1-p1', postgresql: {version: '13'}",
            "dockerImage: 'example.com/spilo-18', postgresql: {version: '13'}",
        )
    )]
    fn version_not_in_image<'a>(subject: &Subject<'a>, report: &mut Reporter<'a>) {
        let image = subject.image().map(Reference::parse);
        let Some((majors, asked)) = image
            .as_ref()
            .and_then(Reference::majors)
            .zip(subject.major())
        else {
            return;
        };
        let place = subject.spec.get("dockerImage");
        if asked > *majors.end() {
            report.at(
                place,
                format!(
                    "by its name this image stops at PostgreSQL {}, and the manifest asks for \
                     {asked}",
                    majors.end()
                ),
            );
        } else if asked < *majors.start() && stock_image(subject).is_some() {
            report
                .at(
                    place,
                    format!(
                        "this image starts at PostgreSQL {}, and the manifest asks for {asked}",
                        majors.start()
                    ),
                )
                .remedy("keep an older image until the cluster is upgraded");
        }
    }
);

pub fn version_field<'a>(subject: &Subject<'a>) -> Node<'a> {
    subject.spec.get("postgresql").get("version")
}

/// The N of an image named `spilo-N` or `spilo-cdp-N`.
pub fn image_major(subject: &Subject<'_>) -> Option<u32> {
    Some(*Reference::parse(subject.image()?).majors()?.end())
}

/// `None` for an image of the user's own, of which nothing is known.
pub fn stock_image(subject: &Subject<'_>) -> Option<StockImage> {
    let default = if subject.mode == Crunchy {
        StockImage::Crunchy
    } else {
        StockImage::Spilo(None)
    };
    *subject.cache.stock_image.get_or_init(|| {
        subject
            .image()
            .map_or(Some(default), |image| Reference::parse(image).stock())
    })
}
