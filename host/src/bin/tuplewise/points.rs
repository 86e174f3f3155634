//! The one or two sets of points that a job takes, from files or at random.

use std::path::{Path, PathBuf};

use clap::Args;
use tuplewise::io::{Contents, FileFloat, Matrix, Source, Words, counted, read_weights};
use tuplewise::{Float, Table};

use crate::failure::{Failure, Result};
use crate::input::Input;
use crate::output::Output;
use crate::random::{self, Random};
use crate::running::Precision;

#[derive(Args)]
#[group(skip)]
pub struct Points {
    /// Points, one a row: .npy or delimited text, or - for standard input
    #[arg(required_unless_present = "random")]
    file: Option<PathBuf>,

    /// A second set. Each point of FILE is then paired with each of these
    other: Option<PathBuf>,

    #[command(flatten)]
    random: Random,

    #[command(flatten)]
    input: Input,
}

impl Points {
    /// Fails before any work if these files, and the job's `other_inputs`, do not go with the output.
    pub fn check<'a>(
        &'a self,
        other_inputs: impl IntoIterator<Item = &'a Path>,
        output: &Output,
    ) -> Result<()> {
        let inputs: Vec<&Path> = self.files().chain(other_inputs).collect();
        if inputs.iter().filter(|&&path| path == "-").count() > 1 {
            return Err(Failure::usage("standard input (-) can be read only once"));
        }
        output.check(&inputs)
    }

    /// The files, and the precision that suits them.
    pub fn open(&self) -> Result<(Vec<Source>, Precision)> {
        let sources = self
            .files()
            .map(Source::open)
            .collect::<std::result::Result<Vec<_>, _>>()?;
        // With no files the points are random, and those are f32 too.
        let is_single = sources.iter().all(Source::is_single_precision);
        Ok((
            sources,
            if is_single {
                Precision::F32
            } else {
                Precision::F64
            },
        ))
    }

    /// Reads the `sources` from [`Points::open`], each with the column or file of its weights.
    pub fn load<T: Float + FileFloat>(
        &self,
        sources: Vec<Source>,
        weights: [Option<&String>; 2],
    ) -> Result<(Set<T>, Option<Set<T>>)> {
        let mut files = sources.into_iter().zip(weights).map(|(source, weights)| {
            let name = source.name().to_owned();
            let contents = source.read_floats(&self.input.options(weights))?;
            Ok::<_, Failure>(Set { name, contents })
        });
        let first = match self.random.shape {
            Some(shape) => Set::random(shape, self.random.seed, weights[0])?,
            None => files.next().expect("FILE is required without --random")?,
        };
        let other = files.next().transpose()?;
        if let Some(other) = &other {
            first.check_matches(other)?;
        }
        Ok((first, other))
    }

    fn files(&self) -> impl Iterator<Item = &Path> {
        self.file.iter().chain(&self.other).map(PathBuf::as_path)
    }
}

pub struct Set<T> {
    pub name: String,
    pub contents: Contents<Matrix<T>>,
}

impl<T: Float + FileFloat> Set<T> {
    fn random(shape: (usize, usize), seed: u64, weights: Option<&String>) -> Result<Self> {
        let weights = weights
            .map(|path| read_weights(Path::new(path), shape.0, None))
            .transpose()?;
        let (weights, notes) = weights.map(|file| (file.values, file.notes)).unzip();
        let values = random::points(shape, seed)?;
        let contents = Contents {
            weights,
            notes: notes.unwrap_or_default(),
            ..Contents::bare(values)
        };
        Ok(Self {
            name: "--random".into(),
            contents,
        })
    }

    pub fn table(&self) -> Result<Table<'_, T>> {
        Ok(self.contents.values.table()?)
    }

    /// Coordinates are paired by position, which must not contradict the two headers.
    fn check_matches(&self, other: &Self) -> Result<()> {
        let [width, other_width] = [self, other].map(|set| set.contents.values.shape().1);
        if width != other_width {
            return Err(Failure::Job(format!(
                "the widths differ: {} has {} and {} has {other_width}; choose the coordinates \
                 with --columns",
                self.name,
                counted(width, "column"),
                other.name,
            )));
        }
        let folded = |names: &Words| {
            names
                .iter()
                .map(<[u8]>::to_ascii_lowercase)
                .collect::<Vec<_>>()
        };
        if let [Some(mut names), Some(mut others)] =
            [self, other].map(|set| set.contents.names.as_ref().map(folded))
            && names != others
        {
            names.sort_unstable();
            others.sort_unstable();
            if names == others {
                return Err(Failure::Job(format!(
                    "{} and {} name the same coordinates in different orders; give their names to \
                     --columns",
                    self.name, other.name
                )));
            }
        }
        Ok(())
    }
}
