//! A function of a product's rows that has passed its checks, and how its rows are best grouped.

use std::ops::Range;
use std::sync::Arc;

use tuplewise_gpu::index::Place;
use tuplewise_gpu::jobs::product::{Choices, Goal, Tiling, is_slow};
use tuplewise_gpu::ops::formula::Purpose;

use super::{AnyRowFunction, Function, List};
use crate::Result;
use crate::base::error::require;
use crate::formula::{Compiled, Scope};
use crate::jobs::product::problem::Space;

/// What a function in Rust is taken to cost, for each cell.
const GUESSED_INSTRUCTIONS_FOR_A_CELL: u32 = 3;
/// What it costs to add a value to a summary.
const INSTRUCTIONS_FOR_A_ROW: u32 = 4;
/// A row of choices can take a step for each of its digits, read or not, and a job stops only between tiles.
const MOST_DIGITS_IN_A_TILE: u64 = 1 << 26;

#[derive(Clone)]
pub(crate) enum Code<T> {
    Formulas(Arc<Compiled>),
    InRust(Arc<dyn AnyRowFunction<T>>),
}

/// A column that the function reads.
#[derive(Clone, Copy)]
pub(crate) struct Cell {
    pub column: usize,
    /// As in [`Space::places`].
    pub place: Place,
    /// Among [`Problem::lists`].
    pub list: usize,
}

#[derive(Clone)]
pub(crate) struct Problem<'a, T> {
    pub code: Code<T>,
    /// In the order in which the function takes them. There are none if the product has no rows.
    pub cells: Vec<Cell>,
    /// Those that the cells come from.
    pub lists: Vec<List<'a, T>>,
    pub rows: Range<u64>,
    pub choices: Option<Choices>,
    pub has_test: bool,
    pub has_values: bool,
    /// The numbers of rows that a group can have.
    periods: Vec<u64>,
}

/// What a back end's speed depends on.
pub(crate) struct Costs {
    /// From the rows in a group to the lanes that they take up.
    pub padded: fn(u64) -> u64,
    pub most_fast_cells: usize,
    /// The instructions to work out a row's fast cell, which is done once in a tile.
    pub of_a_fast_cell: f64,
    /// And a group's slow cell.
    pub of_a_slow_cell: f64,
}

impl<'a, T: Clone> Problem<'a, T> {
    pub(super) fn new(
        space: &Space,
        all_lists: &[List<'a, T>],
        function: Function<T>,
    ) -> Result<Self> {
        let width = space.radices.len();
        let (code, columns, has_test, has_values) = match function {
            Function::Formulas { test, value } => {
                let compiled = Compiled::new(Scope::Row(width), value.as_ref(), test.as_ref())?;
                compiled.check_constants::<T>()?;
                let columns = compiled.columns.clone();
                (
                    Code::Formulas(Arc::new(compiled)),
                    columns,
                    test.is_some(),
                    value.is_some(),
                )
            }
            Function::InRust(function) => {
                require!(
                    function.width() == width,
                    "`{}` is a function of {} lists, and the product has {width}",
                    function.name(),
                    function.width()
                );
                (Code::InRust(function), (0..width).collect(), true, true)
            }
        };
        let places = space.places();
        let mut used: Vec<usize> = columns
            .iter()
            .map(|column| column % all_lists.len())
            .collect();
        used.sort_unstable();
        used.dedup();
        let cell = |&column: &usize| {
            Some(Cell {
                column,
                place: *places.get(column)?,
                list: used.partition_point(|&list| list < column % all_lists.len()),
            })
        };
        let varying = places.iter().filter(|place| place.radix() > 1);
        Ok(Self {
            code,
            cells: columns.iter().filter_map(cell).collect(),
            lists: used.iter().map(|&list| all_lists[list].clone()).collect(),
            rows: space.rows.clone(),
            choices: space.choices,
            has_test,
            has_values,
            periods: varying.map(|place| place.period()).chain([1]).collect(),
        })
    }
}

impl<T> Problem<'_, T> {
    pub fn row_count(&self) -> u64 {
        self.rows.end - self.rows.start
    }

    /// Those of the programs that a goal needs.
    pub fn purposes(goal: Goal) -> Vec<usize> {
        let values = [
            (goal.needs_fast_values(), Purpose::FAST),
            (goal.needs_exact_values(), Purpose::EXACT),
        ];
        let needed = values
            .into_iter()
            .filter_map(|(is_needed, purpose)| is_needed.then_some(purpose));
        needed.chain([Purpose::TEST]).collect()
    }

    /// Roughly, for each row. It does not depend on the goal, as the tiles must not.
    pub fn instructions(&self) -> u32 {
        INSTRUCTIONS_FOR_A_ROW
            + match &self.code {
                Code::Formulas(compiled) => compiled.instructions(&[Purpose::EXACT, Purpose::TEST]),
                Code::InRust(function) => GUESSED_INSTRUCTIONS_FOR_A_CELL * function.width() as u32,
            }
    }

    /// Tiles of up to `most_rows`, with the groups that should take the least time. Choices have groups of their
    /// own, so here they are one.
    pub fn tiling(&self, costs: &Costs, most_rows: u64) -> Tiling {
        if let Some(choices) = self.choices {
            let in_time = (MOST_DIGITS_IN_A_TILE / choices.width()).min(most_rows);
            return Tiling::new(self.rows.clone(), u64::MAX, in_time);
        }
        let cost = |&group: &u64| {
            let fast = self.cells.iter().filter(|cell| cell.is_fast(group)).count();
            let length = group.min(most_rows);
            let groups = (most_rows.min(self.row_count()) / length).max(1);
            let for_a_row =
                f64::from(self.instructions()) + costs.of_a_fast_cell * fast as f64 / groups as f64;
            let for_a_group = (costs.padded)(length) as f64 * for_a_row
                + costs.of_a_slow_cell * (self.cells.len() - fast) as f64;
            (fast <= costs.most_fast_cells).then_some((for_a_group / length as f64, group))
        };
        let cheapest = self
            .periods
            .iter()
            .filter_map(cost)
            .min_by(|a, b| a.0.total_cmp(&b.0));
        let (_, group) = cheapest.expect("groups of one row have no fast cells");
        Tiling::new(self.rows.clone(), group, most_rows)
    }
}

impl Cell {
    /// Whether it changes within a group of so many rows.
    pub fn is_fast(self, rows_in_a_group: u64) -> bool {
        self.place.radix() > 1 && !is_slow(self.place, rows_in_a_group)
    }
}
