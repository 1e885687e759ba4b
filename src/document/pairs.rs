//! Goes through the children of two nodes side by side.

use foldhash::HashMap;

use super::node::Node;

/// Calls `each` with every key, and with its old and its new value. A key stands once on each side.
pub fn pair_up<'a>(
    before: impl Iterator<Item = (&'a str, Node<'a>)>,
    after: impl Iterator<Item = (&'a str, Node<'a>)>,
    mut each: impl FnMut(&'a str, Node<'a>, Node<'a>),
) {
    let (mut before, mut after) = (before.fuse(), after.fuse());
    // Mostly the keys are the same, and in the same order.
    let (first_old, first_new) = loop {
        match (before.next(), after.next()) {
            (None, None) => return,
            (Some((key, old)), Some((same, new))) if key == same => each(key, old, new),
            apart => break apart,
        }
    };
    let rest: Vec<_> = first_old.into_iter().chain(before).collect();
    let mut left: HashMap<&str, Node<'a>> = rest.iter().copied().collect();
    for (key, new) in first_new.into_iter().chain(after) {
        each(key, left.remove(key).unwrap_or(new.absent()), new);
    }
    for (key, old) in rest.into_iter().filter(|(key, _)| left.contains_key(key)) {
        each(key, old, old.absent());
    }
}

/// The keys under which two maps differ.
pub fn changed_keys<'a>(old: Node<'a>, new: Node<'a>) -> Vec<&'a str> {
    new.differing_keys(old).unwrap_or_else(|| {
        let mut changed = Vec::new();
        pair_up(old.fields(), new.fields(), |key, old, new| {
            changed.extend((!old.is_identical(new)).then_some(key));
        });
        changed
    })
}
