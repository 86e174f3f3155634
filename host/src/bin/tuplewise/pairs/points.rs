//! The one or two sets of points that a job pairs up.

use std::path::Path;

use tuplewise::io::{
    Contents, FileFloat, Matrix, Source, Value, Words, counted, quoted, read_weights,
};
use tuplewise::{Device, Float, Pairs, Table};

use super::Arguments;
use crate::failure::{Failure, Result};
use crate::random;

pub struct Sets<T> {
    first: Set<T>,
    other: Option<Set<T>>,
}

impl<T: Float + FileFloat> Sets<T> {
    /// `sources` are the files that `arguments` name, in order.
    pub fn load(arguments: &Arguments, sources: Vec<Source>) -> Result<Self> {
        let weights = [arguments.weights.as_ref(), arguments.other_weights.as_ref()];
        let mut files = sources.into_iter().zip(weights).map(|(source, weights)| {
            let name = source.name().to_owned();
            Set::new(name, source.read_floats(&arguments.input.options(weights))?)
        });
        let first = match arguments.random {
            Some(shape) => Set::random(shape, arguments.seed, weights[0])?,
            None => files.next().expect("FILE is required without --random")?,
        };
        let other = files.next().transpose()?;
        if let Some(other) = &other {
            first.check_matches(other)?;
        }
        Ok(Self { first, other })
    }

    pub fn notes(&self) -> impl Iterator<Item = String> {
        let sets = || std::iter::once(&self.first).chain(&self.other);
        let is_any_weighted = sets().any(|set| set.weights.is_some());
        let unweighted = sets().filter(move |set| is_any_weighted && set.weights.is_none());
        let unweighted = unweighted.map(|set| {
            let why = "--weights and --other-weights each apply to one file";
            format!("{}: its weights are 1, since {why}", set.name)
        });
        sets()
            .flat_map(|set| set.contents.notes.iter().cloned())
            .chain(unweighted)
    }

    pub fn pairs<'a>(&'a self, device: &'a Device) -> Result<Pairs<'a, T>> {
        let mut job = match &self.other {
            Some(other) => device.pairs_between(self.first.table()?, other.table()?),
            None => device.pairs(self.first.table()?),
        };
        if let Some(weights) = &self.first.weights {
            job = job.weights(Table::from_rows(weights, 1)?);
        }
        if let Some(weights) = self.other.as_ref().and_then(|other| other.weights.as_ref()) {
            job = job.other_weights(Table::from_rows(weights, 1)?);
        }
        Ok(job)
    }

    /// The names of a pair's rows, if either set has labels. A row without one goes by its number.
    pub fn labels(&self, (i, j): (usize, usize)) -> Option<[String; 2]> {
        let rows = [
            (&self.first, i),
            (self.other.as_ref().unwrap_or(&self.first), j),
        ];
        let is_labelled = rows.iter().any(|(set, _)| set.contents.labels.is_some());
        is_labelled.then(|| {
            rows.map(|(set, row)| match &set.contents.labels {
                Some(labels) => String::from_utf8_lossy(&labels[row]).into_owned(),
                None => row.to_string(),
            })
        })
    }

    /// A pair's row numbers, and its labels where it has them.
    pub fn describe(&self, pair: (usize, usize)) -> String {
        match self
            .labels(pair)
            .map(|names| names.map(|name| quoted(name.as_bytes())))
        {
            Some([first, second]) => format!("{pair:?}, {first} and {second}"),
            None => format!("{pair:?}"),
        }
    }
}

struct Set<T> {
    name: String,
    contents: Contents<Matrix<T>>,
    /// The weights from `contents`, in the job's type.
    weights: Option<Vec<T>>,
}

impl<T: Float + FileFloat> Set<T> {
    fn new(name: String, mut contents: Contents<Matrix<T>>) -> Result<Self> {
        if contents.values.shape().1 == 0 {
            return Err(Failure::Job(format!(
                "{name}: the points have no coordinates"
            )));
        }
        let narrow = |(row, weight): (usize, f64)| {
            T::nearest(weight).ok_or_else(|| {
                Failure::Job(format!(
                    "{name}: the weight of row {row}, {}, {}",
                    weight.to_text(),
                    T::TOO_LARGE
                ))
            })
        };
        let weights = contents
            .weights
            .take()
            .map(|weights| weights.into_iter().enumerate().map(narrow).collect());
        Ok(Self {
            weights: weights.transpose()?,
            name,
            contents,
        })
    }

    fn random(shape: (usize, usize), seed: u64, weights: Option<&String>) -> Result<Self> {
        let weights = weights
            .map(|path| read_weights(Path::new(path), shape.0, None))
            .transpose()?;
        let (weights, notes) = weights.map(|file| (file.values, file.notes)).unzip();
        let values = random::points(shape, seed)?;
        let contents = Contents {
            values,
            names: None,
            labels: None,
            weights,
            notes: notes.unwrap_or_default(),
        };
        Self::new("--random".into(), contents)
    }

    fn table(&self) -> Result<Table<'_, T>> {
        let matrix = &self.contents.values;
        Ok(Table::from_strides(
            matrix.values(),
            matrix.shape(),
            matrix.strides(),
        )?)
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
