//! A set of names that is quick for the few that a manifest has, and bounded in time for many.

use foldhash::HashSet;

/// Up to this many, a search is quicker than an allocation and a hash.
const FEW: usize = 24;

#[derive(Default)]
pub struct NameSet<'a> {
    first: [&'a str; FEW],
    count: usize,
    rest: HashSet<&'a str>,
}

impl<'a> NameSet<'a> {
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn contains(&self, name: &str) -> bool {
        self.first[..self.count].contains(&name) || self.rest.contains(name)
    }

    /// Whether `name` is new.
    pub fn insert(&mut self, name: &'a str) -> bool {
        if self.first[..self.count].contains(&name) {
            return false;
        } else if self.count == FEW {
            return self.rest.insert(name);
        }
        self.first[self.count] = name;
        self.count += 1;
        true
    }
}

impl<'a> FromIterator<&'a str> for NameSet<'a> {
    fn from_iter<I: IntoIterator<Item = &'a str>>(names: I) -> Self {
        let mut set = Self::default();
        names.into_iter().for_each(|name| _ = set.insert(name));
        set
    }
}

#[cfg(test)]
#[proptest::property_test(config = crate::testing::seeded(200))]
fn it_answers_as_a_hash_set_does(
    #[strategy = proptest::collection::vec("[a-h]{0,2}", 0..100)] names: Vec<String>,
) {
    let (mut ours, mut theirs) = (NameSet::default(), HashSet::default());
    for name in &names {
        assert_eq!(ours.is_empty(), theirs.is_empty());
        assert_eq!(ours.contains(name), theirs.contains(name));
        assert_eq!(ours.insert(name), theirs.insert(name));
    }
}
