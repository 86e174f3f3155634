//! `product`.

use pyo3::prelude::*;
use tuplewise::bytemuck::Pod;
use tuplewise::internal::{Input as Operand, List, Parameters, WordList};
use tuplewise::{Device, Element, Float, Formula, Product, Table};

use super::{With, statistics};
use crate::dlpack::DataType;
use crate::errors::Result;
use crate::input::{Input, with_bits, with_element};
use crate::output::{Output, type_up_to};
use crate::running::{Call, Running};

#[derive(FromPyObject)]
pub struct Job {
    lengths: Vec<u64>,
    /// The lists as the rows have them, all of one type. There are none if the rows are to have indices.
    cells: Vec<Input>,
    repeat: usize,
    rows: Option<(u64, u64)>,
    test: Option<String>,
    term: Option<String>,
    /// The lists as the formulas read them: integers, or floats of the type to compute in. One of words has none.
    operands: Vec<Option<Input>>,
    /// For each of those, its words.
    words: Vec<Option<Vec<String>>>,
    is_single: bool,
    names: Vec<String>,
    /// As text, which has every digit of an integer.
    parameters: Vec<(String, String)>,
    reduce: Vec<String>,
    ddof: u64,
    smallest: Option<usize>,
    largest: Option<usize>,
}

/// An array for each reduction; or else the rows, and with a term also their values and their numbers.
#[pyfunction]
pub fn product(python: Python, running: Running, job: Job) -> Result<Vec<Output>> {
    running.run(python, job.size(), |call| {
        let data_type = job
            .cells
            .first()
            .map_or(DataType::I64, |list| list.data_type);
        with_bits!(data_type, |B| match (&job.test, &job.term) {
            (None, None) => job.whole::<B>(call, data_type),
            _ if job.is_single => job.mapped::<B, f32>(call, data_type),
            _ => job.mapped::<B, f64>(call, data_type),
        })
    })
}

impl Job {
    fn size(&self) -> f64 {
        let rows = self
            .lengths
            .iter()
            .map(|&length| length as f64)
            .product::<f64>();
        let window = |(start, end): (u64, u64)| end.saturating_sub(start) as f64;
        self.rows.map_or(rows.powf(self.repeat as f64), window)
    }

    fn product<'a, B: Element + Pod>(&'a self, device: &'a Device) -> Result<Product<'a, B>> {
        let lists = self.cells.iter().map(|list| list.table(device));
        let product = match self.cells.is_empty() {
            true => device.product_of_indices(self.lengths.iter().copied()),
            false => device.product(lists.collect::<tuplewise::Result<Vec<_>>>()?),
        };
        let rows = self.rows.map(|(start, end)| start..end);
        Ok(product.repeat(self.repeat).with(rows, Product::rows))
    }

    /// The only reduction that needs no term is the count.
    fn whole<B: Element + Pod>(&self, call: &Call, data_type: DataType) -> Result<Vec<Output>> {
        let product = self.product::<B>(call.device)?.progress(call.progress);
        Ok(vec![match self.reduce.is_empty() {
            true => call.array(product.run_resident()?, data_type, 2)?,
            false => call.unsigned(product.row_count()?)?,
        }])
    }

    fn mapped<B: Element + Pod, V: Float + From<f32>>(
        &self,
        call: &Call,
        data_type: DataType,
    ) -> Result<Vec<Output>> {
        let number =
            |(name, text): &(String, String)| (name.clone(), text.parse().unwrap_or(f64::NAN));
        let settings = Vec::from_iter(self.parameters.iter().map(number));
        let mut parameters = Parameters::new(&settings);
        let words = self.words.iter().map(Option::as_ref);
        let words = WordList::together(words.map(|list| Some(list?.iter().map(Into::into))));
        let mut formula = |text: &Option<String>| {
            let formula = self.formula(&mut parameters, text.as_deref()?);
            Some(formula.map(|formula| formula.word_lists(&words)))
        };
        let (test, term) = (
            formula(&self.test).transpose()?,
            formula(&self.term).transpose()?,
        );
        let operands = self.operands::<V>(call.device, &words)?;
        let product = || self.product::<B>(call.device);
        if let Err(unused) = parameters.check_all_taken("formula") {
            // A mistyped name leaves the right one unused, and is the better thing to show.
            (product()?
                .rows(0..0)
                .map_lists(operands, test.as_ref(), term.as_ref()))
            .count()?;
            return Err(unused.into());
        }

        let mapped = (product()?.progress(call.progress))
            .map_lists(operands, test.as_ref(), term.as_ref())
            .ddof(self.ddof);
        if !self.reduce.is_empty() {
            if term.is_none() {
                return Ok(vec![call.unsigned(mapped.count()?)?]);
            }
            let of_row = |row: Option<u64>| match row {
                Some(row) => call.unsigned(row),
                None => call.values(&[-1_i64], DataType::I64, 0),
            };
            let totals = mapped.reduce(statistics(&self.reduce)?)?.into_iter();
            return totals.map(|total| call.total(total, of_row)).collect();
        }
        let kept = match (self.smallest, self.largest) {
            (Some(count), _) => mapped.smallest_resident(count)?,
            (_, Some(count)) => mapped.largest_resident(count)?,
            _ => mapped.run_resident()?,
        };
        let mut outputs = vec![call.array(kept.rows, data_type, 2)?];
        if term.is_some() {
            let end = self.rows.map_or(0, |(start, _)| start) + product()?.row_count()?;
            outputs.push(call.array(kept.values, DataType::of::<V>(DataType::FLOAT), 1)?);
            outputs.push(call.array(kept.numbers, type_up_to(end.saturating_sub(1)), 1)?);
        }
        Ok(outputs)
    }

    fn formula(&self, parameters: &mut Parameters, text: &str) -> tuplewise::Result<Formula> {
        let formula = parameters.formula(text)?.columns(&self.names);
        let integers = self
            .parameters
            .iter()
            .filter(|(_, text)| text.parse::<i128>().is_ok());
        Ok(integers.fold(formula, |formula, (name, text)| {
            formula.set_as_typed(name, text)
        }))
    }

    fn operands<'a, V: Float>(
        &'a self,
        device: &Device,
        words: &'a [Option<WordList>],
    ) -> Result<Vec<Operand<'a, V>>> {
        let mut operands = Vec::new();
        for (number, (list, words)) in self.operands.iter().zip(words).enumerate() {
            let codes = words.as_ref().map_or(&[][..], WordList::codes);
            operands.push(match list {
                None => Operand::of_integers(&Table::from_rows(codes, 1)?, number)?,
                Some(list) if list.data_type.is_float() => List::Stored(list.table(device)?).into(),
                Some(list) => with_element!(list.data_type, |T| {
                    Operand::of_integers(&list.table::<T>(device)?, number)?
                }),
            });
        }
        Ok(operands)
    }
}
