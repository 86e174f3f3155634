//! The sets of points that a job pairs up, with their weights.

use tuplewise::io::{FileFloat, Value, quoted};
use tuplewise::{Device, Float, Pairs, Table};

use crate::failure::{Failure, Result};
use crate::set::Set;

pub struct Sets<T> {
    first: Weighted<T>,
    other: Option<Weighted<T>>,
}

impl<T: Float + FileFloat> Sets<T> {
    pub fn new(first: Set<T>, other: Option<Set<T>>) -> Result<Self> {
        Ok(Self {
            first: Weighted::new(first)?,
            other: other.map(Weighted::new).transpose()?,
        })
    }

    pub fn notes(&self) -> impl Iterator<Item = String> {
        let sets = || std::iter::once(&self.first).chain(&self.other);
        let is_any_weighted = sets().any(|set| set.weights.is_some());
        let unweighted = sets().filter(move |set| is_any_weighted && set.weights.is_none());
        let unweighted = unweighted.map(|set| {
            let why = "--weights and --other-weights each apply to one file";
            format!("{}: its weights are 1, since {why}", set.points.name)
        });
        sets()
            .flat_map(|set| set.points.contents.notes.iter().cloned())
            .chain(unweighted)
    }

    pub fn pairs<'a>(&'a self, device: &'a Device) -> Result<Pairs<'a, T>> {
        let mut job = match &self.other {
            Some(other) => device.pairs_between(self.first.points.table()?, other.points.table()?),
            None => device.pairs(self.first.points.table()?),
        };
        if let Some(weights) = &self.first.weights {
            job = job.weights(Table::from_rows(weights, 1)?);
        }
        if let Some(weights) = self.other.as_ref().and_then(|other| other.weights.as_ref()) {
            job = job.other_weights(Table::from_rows(weights, 1)?);
        }
        if let Some(attributes) = self.first.points.attribute_table()? {
            job = job.attributes(attributes);
        }
        if let Some(other) = &self.other
            && let Some(attributes) = other.points.attribute_table()?
        {
            job = job.other_attributes(attributes);
        }
        Ok(job)
    }

    /// The names of a pair's rows, if either set has labels. A row without one goes by its number.
    pub fn labels(&self, (i, j): (usize, usize)) -> Option<[String; 2]> {
        let rows = [
            (&self.first, i),
            (self.other.as_ref().unwrap_or(&self.first), j),
        ];
        let is_labelled = rows
            .iter()
            .any(|(set, _)| set.points.contents.labels.is_some());
        is_labelled.then(|| {
            rows.map(|(set, row)| match &set.points.contents.labels {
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

struct Weighted<T> {
    points: Set<T>,
    /// The points' weights, in the job's type.
    weights: Option<Vec<T>>,
}

impl<T: Float + FileFloat> Weighted<T> {
    fn new(mut points: Set<T>) -> Result<Self> {
        let Set { name, contents, .. } = &mut points;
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
            points,
        })
    }
}
