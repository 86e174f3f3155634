//! Runs the job on columns of one type, and forgets that type.

use tuplewise::io::{Cell, Visitor};
use tuplewise::{Device, Element, Table};

use crate::reducing::{Reducing, Reduction};
use crate::running::Watch;

/// One column's answers: for each group, one for each reduction. Too few rows give none.
pub type Answers = Vec<Option<Cell<'static>>>;

pub struct Reduce<'a> {
    pub device: &'a Device,
    pub reducing: &'a Reducing,
    /// Each row's group, or `None` for one group of all.
    pub groups: Option<&'a [usize]>,
    pub watch: &'a mut Watch,
}

/// Gives a reduction's answer for a column and a group.
type Getter = Box<dyn Fn(usize, usize) -> Option<Cell<'static>>>;

/// A getter for each [`Reduction`], given how to find a group's value in a column's result.
macro_rules! getters {
    ($results:expr, $at:expr) => {{
        let (count, sum, mean, var, std, min, max, argmin, argmax) = $results;
        [
            getter(count, $at, always),
            getter(sum, $at, always),
            getter(mean, $at, if_any),
            getter(var, $at, if_any),
            getter(std, $at, if_any),
            getter(min, $at, if_any),
            getter(max, $at, if_any),
            getter(argmin, $at, row),
            getter(argmax, $at, row),
        ]
    }};
}

impl<'a> Visitor<'a> for Reduce<'a> {
    type Output = Vec<Answers>;

    fn visit<T: Element<Sum: Into<Cell<'static>>> + Into<Cell<'static>>>(
        self,
        table: Table<'a, T>,
    ) -> tuplewise::Result<Vec<Answers>> {
        let (width, chosen) = (table.width(), self.reducing.chosen());
        let job = self
            .device
            .columns(table)
            .ddof(self.reducing.ddof)
            .progress(|progress| self.watch.update(progress));
        let (groups, getters) = match self.groups {
            None => (1, getters!(job.reduce(chosen)?, |value, _| *value)),
            Some(groups) => {
                let found = job.by(groups).sorted().reduce(chosen)?;
                (
                    found.count,
                    getters!(found.values, |values, group| values[group]),
                )
            }
        };
        Ok(answers(&self.reducing.list(), &getters, width, groups))
    }
}

fn getter<C: 'static, V: 'static>(
    columns: Option<Vec<C>>,
    at: fn(&C, usize) -> V,
    cell: fn(V) -> Option<Cell<'static>>,
) -> Getter {
    Box::new(move |column, group| cell(at(&columns.as_ref()?[column], group)))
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

fn answers(
    reductions: &[Reduction],
    getters: &[Getter],
    width: usize,
    groups: usize,
) -> Vec<Answers> {
    let of_column = |column| {
        let of_group = move |group| {
            reductions
                .iter()
                .map(move |&reduction| getters[reduction as usize](column, group))
        };
        (0..groups).flat_map(of_group).collect()
    };
    (0..width).map(of_column).collect()
}
