//! Runs the job on columns of one type, and forgets that type.

use tuplewise::reductions::{Answer, Statistic};
use tuplewise::{Device, Element, Table};
use tuplewise_files::Cell;

use crate::lending::Visitor;
use crate::reducing::Reducing;
use crate::running::Watch;

/// The library's results for some columns, whatever their type.
pub struct Answers([Option<Getter>; Statistic::ALL.len()]);

impl Answers {
    /// `None` if there were too few values.
    pub fn get(&self, reduction: Statistic, column: usize, group: usize) -> Option<Cell<'static>> {
        self.0[reduction as usize].as_ref()?(column, group)
    }
}

pub struct Reduce<'a> {
    pub device: &'a Device,
    pub reducing: &'a Reducing,
    /// As [`Part::validity`](tuplewise_files::Part::validity).
    pub validity: &'a [Option<Vec<u8>>],
    pub skip_nan: bool,
    /// Each row's group, or `None` for one group of all.
    pub groups: Option<&'a [usize]>,
    pub watch: &'a mut Watch,
}

/// Gives a reduction's answer for a column and a group.
type Getter = Box<dyn Fn(usize, usize) -> Option<Cell<'static>> + Sync>;

/// The getter of one of the library's answers, given how to find a group's value in a column's result.
macro_rules! getter {
    ($answer:expr, $at:expr) => {
        match $answer {
            Answer::Count(columns) => getter(columns, $at, always),
            Answer::Sum(columns) => getter(columns, $at, always),
            Answer::Real(columns) => getter(columns, $at, if_any),
            Answer::Value(columns) => getter(columns, $at, if_any),
            Answer::Place(columns) => getter(columns, $at, row),
        }
    };
}

impl<'a> Visitor<'a> for Reduce<'a> {
    type Output = Answers;

    fn visit<T: Element<Sum: Into<Cell<'static>>> + Into<Cell<'static>>>(
        self,
        mut table: Table<'a, T>,
    ) -> tuplewise::Result<Answers> {
        let chosen = self.reducing.chosen();
        if !self.validity.is_empty() {
            table = table.with_validity(self.validity.iter().map(Option::as_deref))?;
        }
        let mut job = self
            .device
            .columns(table)
            .ddof(self.reducing.ddof)
            .progress(|progress| self.watch.update(progress));
        if self.skip_nan {
            job = job.skip_nan();
        }
        Ok(Answers(match self.groups {
            None => (job.reduce(chosen)?).map(|answer| Some(getter!(answer?, |value, _| *value))),
            Some(groups) => (job.by(groups).sorted().reduce(chosen)?.values)
                .map(|answer| Some(getter!(answer?, |values, group| values[group]))),
        }))
    }
}

fn getter<C: Sync + 'static, V: 'static>(
    columns: Vec<C>,
    at: fn(&C, usize) -> V,
    cell: fn(V) -> Option<Cell<'static>>,
) -> Getter {
    Box::new(move |column, group| cell(at(&columns[column], group)))
}

fn always(value: impl Into<Cell<'static>>) -> Option<Cell<'static>> {
    Some(value.into())
}

fn if_any(value: Option<impl Into<Cell<'static>>>) -> Option<Cell<'static>> {
    value.map(Into::into)
}

fn row(row: Option<usize>) -> Option<Cell<'static>> {
    always(row? as u64)
}
