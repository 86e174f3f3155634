//! Runs the job on columns of one type, and forgets that type.

use std::fmt;

use clap::ValueEnum;
use tuplewise::io::{Cell, Visitor};
use tuplewise::reductions::{ArgMax, ArgMin, Count, Max, Mean, Min, Std, Sum, Var};
use tuplewise::{Device, Element, Table};

use crate::running::Watch;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Reduction {
    Count,
    Sum,
    Mean,
    Var,
    Std,
    Min,
    Max,
    Argmin,
    Argmax,
}

impl fmt::Display for Reduction {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.to_possible_value().unwrap_or_default().get_name())
    }
}

/// One column's answers: for each group, one for each reduction. Too few rows give none.
pub type Answers = Vec<Option<Cell<'static>>>;

pub struct Reduce<'a> {
    pub device: &'a Device,
    pub reductions: &'a [Reduction],
    pub ddof: u64,
    /// Each row's group, or `None` for one group of all.
    pub groups: Option<&'a [usize]>,
    pub watch: &'a mut Watch,
}

/// Gives a reduction's answer for a column and a group.
type Getter<'a> = Box<dyn Fn(usize, usize) -> Option<Cell<'static>> + 'a>;

impl<'a> Visitor<'a> for Reduce<'a> {
    type Output = Vec<Answers>;

    fn visit<T: Element<Sum: Into<Cell<'static>>> + Into<Cell<'static>>>(
        self,
        table: Table<'a, T>,
    ) -> tuplewise::Result<Vec<Answers>> {
        use Reduction as R;
        let wants = |reduction| self.reductions.contains(&reduction);
        let reductions = (
            wants(R::Count).then_some(Count),
            wants(R::Sum).then_some(Sum),
            wants(R::Mean).then_some(Mean),
            wants(R::Var).then_some(Var),
            wants(R::Std).then_some(Std),
            wants(R::Min).then_some(Min),
            wants(R::Max).then_some(Max),
            wants(R::Argmin).then_some(ArgMin),
            wants(R::Argmax).then_some(ArgMax),
        );
        let width = table.width();
        let job = self
            .device
            .columns(table)
            .ddof(self.ddof)
            .progress(|progress| self.watch.update(progress));

        /// The getters, in the order of [`Reduction`], given how to index a reduction's result.
        macro_rules! getters {
            ($results:expr, |$result:ident, $column:ident, $group:pat_param| $value:expr) => {{
                let results = $results;
                let row = |row: Option<usize>| row.map(|row| row as u64);
                getters!(@each results, $result, $column, $group, $value;
                    0 Some, 1 Some, 2 |value| value, 3 |value| value, 4 |value| value, 5 |value| value, 6 |value| value, 7 row, 8 row)
            }};
            (@each $results:ident, $result:ident, $column:ident, $group:pat_param, $value:expr; $($field:tt $optional:expr),*) => {
                [$({
                    let result = $results.$field;
                    Box::new(move |$column: usize, $group: usize| {
                        let $result = result.as_ref()?;
                        Option::map(($optional)($value), Into::into)
                    }) as Getter
                }),*]
            };
        }
        let (groups, getters) = match self.groups {
            None => (
                1,
                getters!(job.reduce(reductions)?, |result, column, _| result[column]),
            ),
            Some(groups) => {
                let found = job.by(groups).sorted().reduce(reductions)?;
                (
                    found.count,
                    getters!(found.values, |result, column, group| result[column][group]),
                )
            }
        };
        Ok(answers(self.reductions, &getters, width, groups))
    }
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
