//! The arguments that the jobs on pairs of points share.

use pyo3::prelude::*;
use tuplewise::bytemuck::Pod;
use tuplewise::internal::{AnyTerm, Measure, Parameters, named_metric, split_side};
use tuplewise::reductions::Count;
use tuplewise::{Batch, Cell, Device, Element, Formula, Quantity, Table};

use super::With;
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
    /// Those of a histogram's axes, which then stand in for the function.
    quantities: Vec<String>,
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

    /// They share the parameters and the attributes.
    pub fn quantities(&self) -> Result<Vec<Quantity>> {
        let mut parameters = Parameters::new(&self.parameters);
        let (mut quantities, mut formulas) = (Vec::new(), Vec::new());
        for text in &self.quantities {
            quantities.push(match Quantity::named(text) {
                Some(named) => named,
                None if parameters.is_meant_as_a_name(text) => {
                    return Err(Failure::invalid(format!(
                        "there is no quantity {text:?}; an axis takes r, r-perp, r-par, mu, theta or a formula"
                    )));
                }
                None => {
                    let formula = self.bound(text, &mut parameters)?;
                    formulas.push(formula.clone());
                    Quantity::Formula(formula)
                }
            });
        }
        if !quantities.is_empty() {
            self.check_all_read(&formulas, &parameters, "histogram")?;
        }
        Ok(quantities)
    }

    /// `None` if the function is a name.
    fn formula(&self) -> Result<Option<Formula>> {
        let mut parameters = Parameters::new(&self.parameters);
        if parameters.is_meant_as_a_name(&self.function) {
            return self.check_attributes_are_read(&[]).map(|()| None);
        }
        let formula = self.bound(&self.function, &mut parameters)?;
        self.check_all_read(std::slice::from_ref(&formula), &parameters, "formula")?;
        Ok(Some(formula.when(self.is_transposed, Formula::transposed)))
    }

    /// The number of coordinates and attributes.
    fn full_width(&self) -> usize {
        self.first.0.shape.1 + self.first.2.as_ref().map_or(0, |it| it.shape.1)
    }

    /// The formula, with the names of the parameters and of the points' columns.
    fn bound(&self, text: &str, parameters: &mut Parameters) -> Result<Formula> {
        let mut formula = parameters.formula(text)?;
        if !self.names.is_empty() {
            let names = self.names.iter().map(String::as_str);
            formula = formula.columns(names.chain(std::iter::repeat("")).take(self.full_width()));
        }
        for (name, place) in &self.variables {
            formula = formula.variable(name, self.first.0.shape.1 + place);
        }
        Ok(formula.words(&self.words.0, &self.words.1))
    }

    fn check_all_read(
        &self,
        formulas: &[Formula],
        parameters: &Parameters,
        owner: &str,
    ) -> Result<()> {
        let all_read = (self.check_attributes_are_read(formulas))
            .and_then(|()| Ok(parameters.check_all_taken(owner)?));
        if all_read.is_err() {
            // A mistyped name leaves the right one unused, and is the better thing to show.
            for formula in formulas {
                let no_points = Table::<f64>::from_rows(&[], self.full_width().max(1))?;
                Device::cpu().pairs(no_points).reduce(formula, Count)?;
            }
        }
        all_read
    }

    fn check_attributes_are_read(&self, formulas: &[Formula]) -> Result<()> {
        let names = || formulas.iter().flat_map(Formula::names);
        let is_read = |name: &str| names().any(|read| stem(read) == stem(name));
        let Some((name, _)) = self.variables.iter().find(|(name, _)| !is_read(name)) else {
            return Ok(());
        };
        Err(Failure::invalid(match formulas.len() {
            0 => format!(
                "params has an array for {:?}, and only a formula can read one",
                stem(name)
            ),
            1 => format!("the formula does not read {name}"),
            _ => format!("no formula reads {name}"),
        }))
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
