//! Rules about the major version of PostgreSQL, and the image that must hold it.

use crate::rules::engine::prelude::*;

pub const VERSION_NOT_MAJOR: Rule = Rule {
    id: "version-not-major",
    severity: Deny,
    modes: &[Operator, Managed],
    when: When::Always,
    why: "The version chooses a folder of binaries in the image. The image decides the minor \
          version.",
    remedy: "write the major version alone, such as \"17\"",
    legitimate_if: None,
    examples: &[example(
        "spec.postgresql.version",
        "postgresql: {version: '17.2'}",
        "postgresql: {version: '17'}",
    )],
    check: version_not_major,
};

fn version_not_major<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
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

pub const VERSION_NOT_IN_IMAGE: Rule = Rule {
    id: "version-not-in-image",
    severity: Warn,
    modes: &[Operator, Managed],
    when: When::Always,
    why: "An image named spilo-N holds nothing newer than N, and starts a new cluster on N \
          without a word. The name is only a hint.",
    remedy: "use a newer image, or that version",
    legitimate_if: None,
    examples: &[example(
        "spec.dockerImage",
        "dockerImage: 'ghcr.io/zalando/spilo-16:3.3-p3'",
        "dockerImage: 'ghcr.io/zalando/spilo-17:4.0-p3'",
    )],
    check: version_not_in_image,
};

fn version_not_in_image<'a>(subject: &Subject<'a>, report: &mut Report<'a>) {
    if let Some((newest, asked)) = image_major(subject)
        .zip(subject.major())
        .filter(|(newest, asked)| asked > newest)
    {
        report.at(
            subject.spec.get("dockerImage"),
            format!(
                "by its name this image stops at PostgreSQL {newest}, and the manifest asks for \
                 {asked}"
            ),
        );
    }
}

pub fn version_field<'a>(subject: &Subject<'a>) -> Node<'a> {
    subject.spec.get("postgresql").get("version")
}

/// The N of an image named `spilo-N` or `spilo-cdp-N`.
pub fn image_major(subject: &Subject<'_>) -> Option<u32> {
    let name = subject
        .image()?
        .rsplit('/')
        .next()?
        .split([':', '@'])
        .next()?
        .strip_prefix("spilo-")?;
    name.strip_prefix("cdp-").unwrap_or(name).parse().ok()
}

pub fn has_stock_image(subject: &Subject<'_>) -> bool {
    subject.image().is_none_or(|image| {
        image.starts_with("ghcr.io/zalando/spilo-")
            || image.starts_with("registry.opensource.zalan.do/acid/spilo-")
    })
}
