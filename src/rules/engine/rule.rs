//! What a rule is made of.

use super::example::Example;
use super::finding::Severity;
use super::reporter::Reporter;
use super::scope::Sections;
use super::subject::{Operation, Subject};
use crate::render::Mode;

/// The operations for which a rule runs.
#[derive(Clone, Copy, PartialEq)]
pub enum When {
    /// The rule looks at one manifest alone. An update is not refused for a mistake that the old
    /// manifest has too.
    Always,
    /// Like `Always`, for a rule that looks at the surroundings. A restart alone does not make it
    /// run, so that causes no lookup.
    Surroundings,
    Create,
    /// The rule looks at the step from the old manifest to the new one.
    Update,
    Delete,
    /// The rule runs only in `check`, because in a cluster the API server makes the same check
    /// first.
    Offline,
}

pub struct Rule {
    /// Users name the rule by this, so it never changes.
    pub id: &'static str,
    pub severity: Severity,
    /// The rule runs for clusters in these modes.
    pub modes: &'static [Mode],
    pub when: When,
    /// Beside the fields that belong to no section.
    pub reads: Sections,
    /// What would happen to the cluster if the manifest were admitted, in lines.
    pub why: &'static [&'static str],
    /// Ends every message, unless the check gives a more exact remedy.
    pub remedy: &'static str,
    /// When it is right to apply the manifest all the same. It completes "if …".
    pub legitimate_if: Option<&'static str>,
    pub examples: &'static [Example],
    pub check: for<'a> fn(&Subject<'a>, &mut Reporter<'a>),
}

impl Rule {
    /// The mode aside.
    #[inline]
    pub fn applies_to(&self, subject: &Subject<'_>) -> bool {
        let (operation, scope) = (subject.operation, subject.scope);
        match self.when {
            When::Always => operation != Operation::Delete && scope.includes(self.reads),
            When::Surroundings => {
                operation != Operation::Delete
                    && scope.touches(self.reads)
                    && subject.surroundings.can_tell()
            }
            When::Offline => subject.offline,
            When::Create => operation == Operation::Create,
            When::Update => operation == Operation::Update && scope.includes(self.reads),
            When::Delete => operation == Operation::Delete,
        }
    }
}

/// A rule's id is the name of its check, with hyphens.
pub const fn hyphenated<const N: usize>(name: &str) -> [u8; N] {
    let (mut id, mut index) = ([b'-'; N], 0);
    while index < N {
        if name.as_bytes()[index] != b'_' {
            id[index] = name.as_bytes()[index];
        }
        index += 1;
    }
    id
}

/// Declares the rules of a file as its `RULES`. Each is its check, under these lines:
///
/// - a doc comment, or `#[why(TEXT)]`: what would happen to the cluster
/// - `#[deny(MODES)]` or `#[warn(MODES)]`
/// - `#[on(WHEN)]`, unless it runs always
/// - `#[reads(SECTIONS)]`, if it looks at updates and reads a `Section`
/// - `#[remedy(TEXT)]`, perhaps `#[legitimate_if(TEXT)]`, and `#[examples(…)]`
macro_rules! rules {
    (@when) => { When::Always };
    (@when $when:ident) => { When::$when };
    (@some) => { None };
    (@some $text:expr) => { Some($text) };
    ($(
        $(#[doc = $line:literal])*
        $(#[why($why:expr)])?
        $(#[deny($($denied:ident),+)])?
        $(#[warn($($warned:ident),+)])?
        $(#[on($when:ident)])?
        $(#[reads($($section:ident),+)])?
        #[remedy($remedy:expr $(,)?)]
        $(#[legitimate_if($case:expr $(,)?)])?
        #[examples($($example:expr),+ $(,)?)]
        fn $name:ident<$life:lifetime> $parameters:tt $body:block
    )+) => {
        pub const RULES: &[Rule] = &[$(Rule {
            id: {
                const NAME: &str = stringify!($name);
                const ID: [u8; NAME.len()] = $crate::rules::engine::rule::hyphenated(NAME);
                match str::from_utf8(&ID) {
                    Ok(id) => id,
                    Err(_) => NAME,
                }
            },
            $(severity: Deny, modes: &[$($denied),+],)?
            $(severity: Warn, modes: &[$($warned),+],)?
            when: rules!(@when $($when)?),
            reads: Sections::of(&[$($(Section::$section),+)?]),
            why: &[$($line),* $($why)?],
            remedy: $remedy,
            legitimate_if: rules!(@some $($case)?),
            examples: &[$($example),+],
            check: $name,
        }),+];

        $(fn $name<$life> $parameters $body)+
    };
}

pub(crate) use rules;
