//! Tells a field that the user has removed from one that an overwritten CRD has erased.
//!
//! An erasure makes no new generation. So a child that depends on one of pgwarden's own fields
//! carries, in an annotation, the last generation that had the field.

/// Takes the place of the generation in that annotation until the field is back. Without it, the
/// next change to anything else would look like the removal of the field.
pub const ERASED: &str = "erased";

#[derive(Debug, PartialEq)]
pub enum Absence {
    Removed,
    /// The child must now be marked `ERASED`.
    JustErased,
    StillErased,
}

/// Why the field is absent at `generation`, given the annotation on the child.
pub fn explain_absence(annotation: Option<&str>, generation: &str) -> Absence {
    match annotation {
        Some(ERASED) => Absence::StillErased,
        Some(last_asked_at) if last_asked_at == generation => Absence::JustErased,
        _ => Absence::Removed,
    }
}
