//! Rules about the major version of PostgreSQL, and the image that must hold it.

use crate::model::images::Reference;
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
        if let Some(text) = subject
            .version_field()
            .text()
            .filter(|text| subject.major().is_none() && !text.starts_with("9."))
        {
            let cause = format!("{} is not a major version", Quoted(text));
            report.at(subject.version_field(), cause);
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
            let cause = format!(
                "by its name this image stops at PostgreSQL {}, and the manifest asks for \
                 {asked}",
                majors.end()
            );
            report.at(place, cause);
        } else if asked < *majors.start() && subject.stock_image().is_some() {
            let cause = format!(
                "this image starts at PostgreSQL {}, and the manifest asks for {asked}",
                majors.start()
            );
            report
                .at(place, cause)
                .remedy("keep an older image until the cluster is upgraded");
        }
    }
);
