//! The first stage: cuts the inputs into pieces, and has them classified side by side.

use std::path::Path;

use anyhow::{Context, Result};
use rayon::prelude::*;

use super::classify::{Classifier, Contents};
use super::files;
use super::object::Object;
use super::own_object::{OwnObject, may_be_in};
use super::patches::Patches;
use super::unrendered::template_in_chart;
use crate::document::yaml::Part;
use crate::repository::walk::{Exclusions, Source};
use crate::repository::{Delivery, Output, Survey, Unrendered};

/// So much of a stream, which cannot be read twice, is searched for the operator's objects.
const LOOK_AHEAD_BYTES: usize = 2 << 20;
/// Pieces are worked on in batches of about this size, which keeps them in order and memory flat.
const BATCH_BYTES: usize = 512 << 10;

enum Piece {
    Part(Source, Result<Part>),
    /// A file that is not parsed at all, with its text.
    Template(Source, String),
    Output(Output),
    Unrendered(Vec<Unrendered>),
    Unreadable(anyhow::Error),
}

impl Piece {
    fn size(&self) -> usize {
        match self {
            Self::Part(_, Ok(Part { text, .. })) | Self::Template(_, text) => text.len(),
            _ => 0,
        }
    }

    fn classify(self, classifier: &Classifier) -> Contents {
        let mut contents = Contents::default();
        match self {
            Self::Part(source, Ok(part)) => return classifier.of_part(&source, part),
            Self::Output(output) => return classifier.of_output(&output),
            Self::Part(source, Err(error)) => contents.fail(&source, error),
            Self::Template(source, text) => contents.skip_template(&source, &text),
            Self::Unrendered(all) => contents.leftovers.unrendered = all,
            Self::Unreadable(error) => contents.leftovers.faults.push(error),
        }
        contents
    }
}

type Pieces = Box<dyn Iterator<Item = Piece>>;

fn pieces(source: Result<Source>) -> Pieces {
    let source = match source {
        Ok(source) => source,
        Err(error) => return Box::new([Piece::Unreadable(error)].into_iter()),
    };
    match template_in_chart(&source) {
        Some(text) => Box::new([Piece::Template(source, text)].into_iter()),
        None => Box::new(
            files::parts(&source.at, &source.path).map(move |it| Piece::Part(source.clone(), it)),
        ),
    }
}

/// A file, which is opened when its turn comes, or pieces that are at hand.
enum Entry {
    Closed(Result<Source>),
    Open(Pieces),
}

pub struct Inputs {
    entries: Vec<Entry>,
    outputs: Vec<Output>,
    unrendered: Vec<Unrendered>,
    classifier: Classifier,
}

impl Inputs {
    pub fn new(delivery: Delivery) -> Self {
        let patches = Patches::around(delivery.sources.iter().flatten());
        Self {
            classifier: Classifier {
                patches,
                renders: delivery.renders,
            },
            entries: delivery.sources.into_iter().map(Entry::Closed).collect(),
            outputs: delivery.outputs,
            unrendered: delivery.unrendered,
        }
    }

    /// The objects that may be the operator's, which must be known before any manifest is judged.
    /// This is for inputs that are not held in memory, and parses only what may have such objects.
    pub fn own_objects(&mut self, default_namespace: &str) -> Vec<OwnObject> {
        let classifier = &self.classifier;
        let among = |contents: Contents| OwnObject::all_among(&contents.others, default_namespace);
        let in_piece = |piece: &Piece| match piece {
            Piece::Part(source, Ok(part)) if may_be_in(&part.text) => {
                among(classifier.of_part(source, part.clone()))
            }
            _ => Vec::new(),
        };
        let files = self.entries.iter().filter_map(|entry| match entry {
            Entry::Closed(Ok(source)) if source.real.is_some() => Some(source),
            _ => None,
        });
        let in_file =
            |it: &Source| Vec::from_iter(pieces(Ok(it.clone())).flat_map(|it| in_piece(&it)));
        let mut found: Vec<OwnObject> = Vec::from_iter(files)
            .into_par_iter()
            .flat_map_iter(in_file)
            .collect();
        found.extend(
            self.outputs
                .iter()
                .flat_map(|it| among(classifier.of_output(it))),
        );
        for entry in &mut self.entries {
            if let Entry::Closed(Ok(stream @ Source { real: None, .. })) = entry {
                let (mut rest, mut read, mut bytes) = (pieces(Ok(stream.clone())), Vec::new(), 0);
                while bytes < LOOK_AHEAD_BYTES
                    && let Some(piece) = rest.next()
                {
                    bytes += piece.size();
                    found.extend(in_piece(&piece));
                    read.push(piece);
                }
                *entry = Entry::Open(Box::new(read.into_iter().chain(rest)));
            }
        }
        found
    }

    /// Calls `report`, in order, with what `work` makes of the contents of each piece.
    pub fn read<T: Send>(
        self,
        work: impl Fn(Contents) -> T + Sync,
        mut report: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        let open = |entry| match entry {
            Entry::Closed(source) => pieces(source),
            Entry::Open(pieces) => pieces,
        };
        let rest = self
            .outputs
            .into_iter()
            .map(Piece::Output)
            .chain([Piece::Unrendered(self.unrendered)]);
        let files = self
            .entries
            .into_iter()
            .map(open)
            .chain([Box::new(rest) as Pieces]);
        let mut all = files
            .enumerate()
            .flat_map(|(file, pieces)| pieces.map(move |it| (file, it)))
            .peekable();
        let (classifier, mut ended_file) = (&self.classifier, None);
        while all.peek().is_some() {
            let (mut batch, mut bytes) = (Vec::new(), 0);
            while bytes < BATCH_BYTES
                && let Some((file, piece)) = all.next()
            {
                bytes += piece.size();
                batch.extend((ended_file != Some(file)).then_some((file, piece)));
            }
            let outcomes = batch.into_par_iter().map(|(file, piece)| {
                let contents = piece.classify(classifier);
                (file, contents.ends_file, work(contents))
            });
            for (file, ends_file, outcome) in outcomes.collect::<Vec<_>>() {
                if ended_file != Some(file) {
                    ended_file = ends_file.then_some(file);
                    report(outcome)?;
                }
            }
        }
        Ok(())
    }

    /// For the old manifests and the surroundings, of which no part may be missing.
    pub fn read_all(self, mut each: impl FnMut(Contents) -> Result<()>) -> Result<()> {
        self.read(
            |it| it,
            |mut contents| match contents.leftovers.faults.pop() {
                Some(fault) => Err(fault),
                None => each(contents),
            },
        )
    }

    /// The objects at or below a path of `--with`. What cannot be rendered is read as it stands.
    pub fn each_object(
        path: &Path,
        exclusions: &Exclusions,
        renders: bool,
        mut each: impl FnMut(&Object) -> Result<()>,
    ) -> Result<()> {
        let survey = Survey::of(&[path.to_owned()], None, exclusions, renders)?;
        Self::new(survey.new).read_all(|contents| {
            let mut objects = contents
                .manifests
                .iter()
                .map(|it| &it.1)
                .chain(&contents.others);
            objects.try_for_each(|it| each(it).with_context(|| files::display_name(&it.home.file)))
        })
    }
}
