//! A shorthand for the examples of the rules in this folder.

/// An example's change, with the annotation that selects managed mode.
macro_rules! managed {
    ($change:literal) => {
        concat!(
            "metadata: {annotations: {acid.zalan.do/controller: pgwarden}}, ",
            $change
        )
    };
}
pub(super) use managed;
