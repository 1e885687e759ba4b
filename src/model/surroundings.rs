//! What is known of the objects around one manifest.
//!
//! A rule simply asks. A question that has no answer yet reads as unknown, and is noted. Whoever
//! runs the rules answers the noted questions and runs them again. So exactly what the rules need
//! is looked up, and they stay pure.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::neighbour::{Kind, Neighbour};
use crate::syntax::names::{is_dns_subdomain, is_label_value};

/// This bounds the calls that one manifest can cause. Further questions stay unknown.
const MAX_QUESTIONS: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Selection {
    Named(String),
    All,
    /// A label's key and its value.
    Labelled(String, String),
    /// Those of every namespace. This is never asked at admission.
    Everywhere,
    /// Only the metadata of all. For a review that has no namespace, of those in every namespace.
    Outlines,
    /// The Services of every namespace that can have a node port.
    WithNodePorts,
}

/// It is about the manifest's own namespace, where the kind has namespaces.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Question {
    pub kind: Kind,
    pub selection: Selection,
}

impl Question {
    pub fn named(kind: Kind, name: &str) -> Self {
        Self {
            kind,
            selection: Selection::Named(name.to_owned()),
        }
    }

    pub fn is_about_other_namespaces(&self) -> bool {
        matches!(
            self.selection,
            Selection::Everywhere | Selection::WithNodePorts
        )
    }

    pub fn is_for_one(&self) -> bool {
        matches!(self.selection, Selection::Named(_))
    }

    /// An empty namespace, on either side, is that of a file which names none, and fits any.
    pub fn selects(&self, object: &Neighbour, namespace: &str) -> bool {
        let is_near = !self.kind.is_namespaced()
            || [namespace, ""].contains(&object.namespace.as_str())
            || namespace.is_empty();
        match &self.selection {
            Selection::Named(name) => is_near && object.name == *name,
            Selection::All | Selection::Outlines => is_near,
            Selection::Everywhere => true,
            Selection::Labelled(key, value) => is_near && object.label(key) == Some(value),
            Selection::WithNodePorts => !object.node_ports().is_empty(),
        }
    }

    /// Users' text goes into a URL only if it is a name.
    fn is_well_formed(&self) -> bool {
        match &self.selection {
            Selection::Named(name) => is_dns_subdomain(name),
            Selection::Labelled(_, value) => is_label_value(value),
            _ => true,
        }
    }
}

/// The objects that a question selects, or `None` if that cannot be known.
pub type Answer = Option<Vec<Neighbour>>;

#[derive(Clone, Copy, Debug)]
pub enum Fact<T> {
    Present(T),
    Absent,
    Unknown,
}

impl<T> Fact<T> {
    pub fn present(self) -> Option<T> {
        match self {
            Self::Present(found) => Some(found),
            Self::Absent | Self::Unknown => None,
        }
    }

    pub fn is_absent(&self) -> bool {
        matches!(self, Self::Absent)
    }
}

#[derive(Debug, Default)]
pub struct Surroundings {
    answers: Vec<(Question, Answer)>,
    /// `None` where nobody would answer.
    open: Option<Mutex<Vec<Question>>>,
}

/// Nothing is known, and nothing will be looked up.
pub static UNKNOWN: Surroundings = Surroundings {
    answers: Vec::new(),
    open: None,
};

impl Surroundings {
    /// Nothing is known yet, and questions are noted.
    pub fn open() -> Self {
        Self {
            answers: Vec::new(),
            open: Some(Mutex::default()),
        }
    }

    /// Only the manifest's own Namespace is known.
    pub fn of_namespace(namespace: Neighbour) -> Self {
        let question = Question::named(Kind::Namespace, &namespace.name);
        Self {
            answers: vec![(question, Some(vec![namespace]))],
            open: None,
        }
    }

    /// Whether asking can be of any use.
    pub fn can_tell(&self) -> bool {
        self.open.is_some() || !self.answers.is_empty()
    }

    fn noted(&self) -> Option<MutexGuard<'_, Vec<Question>>> {
        Some(
            self.open
                .as_ref()?
                .lock()
                .unwrap_or_else(PoisonError::into_inner),
        )
    }

    pub fn take_questions(&self) -> Vec<Question> {
        self.noted()
            .map(|mut open| std::mem::take(&mut *open))
            .unwrap_or_default()
    }

    pub fn learn(&mut self, questions: Vec<Question>, answers: Vec<Answer>) {
        self.answers.extend(questions.into_iter().zip(answers));
    }

    /// Runs `work` until it asks nothing that `answer` has not answered.
    pub fn settle<T>(
        mut answer: impl FnMut(&[Question]) -> Vec<Answer>,
        mut work: impl FnMut(&Self) -> T,
    ) -> T {
        let mut surroundings = Self::open();
        loop {
            let outcome = work(&surroundings);
            let questions = surroundings.take_questions();
            if questions.is_empty() {
                return outcome;
            }
            let answers = answer(&questions);
            surroundings.learn(questions, answers);
        }
    }

    pub fn select(&self, kind: Kind, selection: Selection) -> Option<&[Neighbour]> {
        let question = Question { kind, selection };
        if let Some((_, answer)) = self.answers.iter().find(|(asked, _)| *asked == question) {
            return answer.as_deref();
        }
        let mut open = self.noted()?;
        let has_room = open.len() + self.answers.len() < MAX_QUESTIONS;
        if has_room && question.is_well_formed() && !open.contains(&question) {
            open.push(question);
        }
        None
    }

    pub fn all(&self, kind: Kind) -> Option<&[Neighbour]> {
        self.select(kind, Selection::All)
    }

    pub fn named(&self, kind: Kind, name: &str) -> Fact<&Neighbour> {
        match self.select(kind, Selection::Named(name.to_owned())) {
            None => Fact::Unknown,
            Some([]) => Fact::Absent,
            Some([found, ..]) => Fact::Present(found),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_question_is_asked_once_and_neither_many_nor_odd_names_get_out() {
        let mut asked = Vec::new();
        let absent = Surroundings::settle(
            |questions| {
                asked.extend_from_slice(questions);
                vec![Some(Vec::new()); questions.len()]
            },
            |surroundings| {
                let odd = ["../secrets", "a?watch=1", "", "a0"].map(str::to_owned);
                let names = odd
                    .into_iter()
                    .chain((0..1000).map(|number| format!("a{number}")));
                names
                    .filter(|name| surroundings.named(Kind::Secret, name).is_absent())
                    .count()
            },
        );
        assert_eq!((asked.len(), absent), (MAX_QUESTIONS, MAX_QUESTIONS + 1));
        assert_eq!(asked[0], Question::named(Kind::Secret, "a0"));
    }
}
