//! What several of Crunchy's rules read from a cluster: its instance sets, and whether it has data.

use std::borrow::Cow;

use crate::rules::engine::prelude::*;

/// Each set with its name. One without a name is named by its position.
pub fn instance_sets<'a>(
    subject: &Subject<'a>,
) -> impl Iterator<Item = (Cow<'a, str>, Node<'a>)> + use<'a> {
    subject
        .spec
        .get("instances")
        .items()
        .enumerate()
        .map(|(index, set)| {
            (
                set.get("name")
                    .filled()
                    .map_or_else(|| format!("{index:02}").into(), Cow::from),
                set,
            )
        })
}

/// Whether its status shows that the cluster has no data to lose yet.
pub fn never_bootstrapped(subject: &Subject<'_>) -> bool {
    let status = subject.object.get("status");
    status.get("observedGeneration").is_set()
        && status
            .get("patroni")
            .get("systemIdentifier")
            .filled()
            .is_none()
}
