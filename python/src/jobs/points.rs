//! The arguments that the jobs on pairs of points share.

use pyo3::prelude::*;
use tuplewise::bytemuck::Pod;
use tuplewise::internal::{AnyTerm, Measure, Parameters, named_metric, split_side};
use tuplewise::reductions::Count;
use tuplewise::{Batch, Cell, Device, Element, Formula, Table};

use super::systems::{Lattice, Systems};
use crate::dlpack::DataType;
use crate::errors::{Failure, Result};
use crate::input::Input;
use crate::running::LARGE;

/// Every array has one float type, or else they are bytes of packed bits.
#[derive(FromPyObject)]
pub struct Points {
    pub first: Set,
    other: Option<Set>,
    pub sides: Option<Vec<f64>>,
    lattice: Option<Lattice>,
    /// Those of each set, or none without a batch.
    systems: Vec<Systems>,
    /// A name or a formula.
    function: String,
    parameters: Vec<(String, f64)>,
    /// The coordinates' names, if they have any.
    names: Vec<String>,
    /// Names such as `q_i`, each with its place among that side's attributes.
    variables: Vec<(String, usize)>,
    /// The variables that stand for words, and the list that their values are places in.
    words: (Vec<String>, Vec<String>),
    /// Whether the sets have changed places, and the formula's `i` is the other's.
    is_transposed: bool,
}

/// Points, with their weights and their attributes.
#[derive(FromPyObject)]
pub struct Set(pub Input, Option<Input>, Option<Input>);

/// The same as tables, for the first set and the other.
pub struct Tables<'a, T> {
    pub points: Table<'a, T>,
    pub others: Option<Table<'a, T>>,
    pub weights: Option<Table<'a, T>>,
    pub other_weights: Option<Table<'a, T>>,
    pub attributes: Option<Table<'a, T>>,
    pub other_attributes: Option<Table<'a, T>>,
}

impl Points {
    /// As a [`Running`](crate::running::Running) takes it. A pair's axis is a few times quicker than a table's cell.
    pub fn size(&self) -> f64 {
        self.first.0.cells() * self.columns() as f64 / 4.0
    }

    /// The same for a job that meets every image in range, of which even a few points can have very many.
    pub fn size_within(&self, reach: Option<f64>) -> f64 {
        let size = self.size();
        let Some(reach) = reach.filter(|_| size <= LARGE) else {
            return size;
        };
        let lengths = self.lattice.as_ref().map(Lattice::lengths);
        let lengths = lengths.iter().chain(&self.sides).flatten();
        let shortest = (lengths.filter(|&&it| it > 0.0)).fold(f64::INFINITY, |a, &b| a.min(b));
        let across = (2.0 * reach / shortest).max(1.0);
        size * across.powi(self.first.0.shape.1.min(3) as i32)
    }

    /// The number of points that j goes over.
    pub fn columns(&self) -> usize {
        self.other.as_ref().unwrap_or(&self.first).0.shape.0
    }

    pub fn is_a_batch(&self) -> bool {
        !self.systems.is_empty()
    }

    pub fn cell(&self, device: &Device) -> Result<Option<Cell>> {
        let cell = self.lattice.as_ref().map(|lattice| lattice.cell(device));
        Ok(cell.transpose()?)
    }

    /// That of the first set, and of the other.
    pub fn batches(&self, device: &Device) -> Result<(Option<Batch>, Option<Batch>)> {
        let batch = |side: usize| self.systems.get(side).map(|it| it.batch(device));
        Ok((batch(0).transpose()?, batch(1).transpose()?))
    }

    pub fn are_bits(&self) -> bool {
        self.first.0.data_type.code == DataType::UINT
    }

    /// The type to compute in. Packed bits take `f64`, as other booleans do.
    pub fn float_type(&self) -> DataType {
        if self.are_bits() {
            DataType::F64
        } else {
            self.first.0.data_type
        }
    }

    pub fn tables<'a, T: Element + Pod>(&'a self, device: &Device) -> Result<Tables<'a, T>> {
        let table = |input: Option<&'a Input>| input.map(|input| input.table(device)).transpose();
        let (first, other) = (&self.first, self.other.as_ref());
        Ok(Tables {
            points: first.0.table(device)?,
            others: table(other.map(|set| &set.0))?,
            weights: table(first.1.as_ref())?,
            other_weights: table(other.and_then(|set| set.1.as_ref()))?,
            attributes: table(first.2.as_ref())?,
            other_attributes: table(other.and_then(|set| set.2.as_ref()))?,
        })
    }

    pub fn term(&self) -> Result<AnyTerm> {
        Ok(match self.formula()? {
            Some(formula) => AnyTerm::Formula(formula),
            None => AnyTerm::named(&self.function, Parameters::new(&self.parameters))?,
        })
    }

    pub fn metric(&self) -> Result<Measure> {
        Ok(match self.formula()? {
            Some(formula) => Measure::Formula(formula),
            None => Measure::Named(named_metric(
                &self.function,
                Parameters::new(&self.parameters),
            )?),
        })
    }

    /// `None` if the function is a name.
    fn formula(&self) -> Result<Option<Formula>> {
        let mut parameters = Parameters::new(&self.parameters);
        if parameters.is_meant_as_a_name(&self.function) {
            return match self.variables.first() {
                None => Ok(None),
                Some((name, _)) => Err(Failure::invalid(format!(
                    "params has an array for {:?}, and only a formula can read one",
                    stem(name)
                ))),
            };
        }
        let mut formula = parameters.formula(&self.function)?;
        let width = self.first.0.shape.1;
        let columns = width + self.first.2.as_ref().map_or(0, |it| it.shape.1);
        if !self.names.is_empty() {
            let names = self.names.iter().map(String::as_str);
            formula = formula.columns(names.chain(std::iter::repeat("")).take(columns));
        }
        for (name, place) in &self.variables {
            formula = formula.variable(name, width + place);
        }
        formula = formula.words(&self.words.0, &self.words.1);
        let is_read = |name: &str| formula.names().any(|read| stem(read) == stem(name));
        let unread = self.variables.iter().find(|(name, _)| !is_read(name));
        let unused = match (unread, parameters.check_all_taken("formula")) {
            (Some((name, _)), _) => Failure::invalid(format!("the formula does not read {name}")),
            (_, Err(error)) => error.into(),
            _ if self.is_transposed => return Ok(Some(formula.transposed())),
            _ => return Ok(Some(formula)),
        };
        // A mistyped name leaves the right one unused, and is the better thing to show.
        let no_points = Table::<f64>::from_rows(&[], columns.max(1))?;
        Device::cpu().pairs(no_points).reduce(&formula, Count)?;
        Err(unused)
    }
}

/// The words in a formula, each with the name that it is compared with. A mistake is left to the job.
#[pyfunction]
pub fn quoted_words(text: &str) -> Vec<(String, String)> {
    let formula = Formula::new(text).ok();
    let compared = formula.iter().flat_map(Formula::compared);
    let words = compared.filter_map(|(name, word)| Some((name.into(), word?.into())));
    words.collect()
}

fn stem(name: &str) -> &str {
    split_side(name).map_or(name, |(stem, _)| stem)
}
