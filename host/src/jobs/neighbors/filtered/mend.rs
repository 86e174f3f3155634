//! Gives the dense search the rows whose K nearest the filter has left: each large [clump](super::clump) with its own
//! columns, and the rest with all.

use super::Search;
use super::clump::Pivot;
use crate::base::progress::Reporter;
use crate::jobs::distances::extent::{Extent, Form};
use crate::jobs::distances::run::Run;
use crate::jobs::neighbors::dense::{self, Subset};
use crate::jobs::neighbors::results::Results;
use crate::primitives::rows;
use crate::runtime::simd::Simd;
use crate::{Result, Table};

/// The copies of the rows that the dense search is given at once.
const BYTES_IN_A_PIECE: u64 = 256 << 20;
/// What a pivot costs, in pairs of the dense search: for each of its distances, and for a GPU's launches and waits.
const PAIRS_FOR_A_PIVOT: (u64, u64) = (64, 20_000_000);
/// Pivots that find no clump add at most one part in so many to the dense search.
const WASTE: u64 = 32;
/// After so many in a row, no more are tried. They report no progress.
const MOST_MISSES_IN_A_ROW: u32 = 8;

impl<'a, T: Simd> Search<'a, T> {
    /// The rows that are `left` have rising numbers.
    pub(super) fn mend(
        &self,
        run: &mut Run<'a, T>,
        left: Vec<u32>,
        results: &mut Results<T>,
        reporter: &mut Reporter,
    ) -> Result<()> {
        let rest = self.mend_clumps(run, left, results, reporter)?;
        run.needed += 4 * rest.capacity() as u64;
        let subset = Subset {
            rows: &rest,
            columns: None,
        };
        self.mend_subset(run, subset, results, reporter)
    }

    /// Gives the rows that are in no clump that was worth a search.
    fn mend_clumps(
        &self,
        run: &mut Run<'a, T>,
        mut left: Vec<u32>,
        results: &mut Results<T>,
        reporter: &mut Reporter,
    ) -> Result<Vec<u32>> {
        let (shape, columns) = (self.shape, u64::from(self.shape.columns));
        let measured = columns
            + if shape.is_one_set {
                0
            } else {
                shape.rows.into()
            };
        let price = match self.device.always_saves_pairs {
            Some(true) => columns,
            _ => PAIRS_FOR_A_PIVOT.0 * measured + run.gpu.map_or(0, |_| PAIRS_FOR_A_PIVOT.1),
        };
        // The pivot's distances on both sides, and the lists of numbers, which grow by doubling.
        let for_lists = measured * (2 * size_of::<T>() as u64 + 16) + 24 * left.len() as u64;
        let room = (self.spare / 2).checked_sub(for_lists);
        let Some(room) = room.filter(|_| Pivot::<T>::serves(self.variant.kind)) else {
            return Ok(left);
        };
        let in_a_column = dense::bytes_to_mend_a_row::<T>(shape.width, 0);
        // A copy of more would save little.
        let most_columns = (2 * columns / 3).min(room / in_a_column);

        let mut affordable = left.len() as u64 * columns / WASTE / price;
        let (needed, mut rest, mut misses) = (run.needed, Vec::new(), 0);
        while affordable > 0
            && misses < MOST_MISSES_IN_A_ROW
            && left.len() as u64 * columns >= 2 * price
        {
            run.needed = needed + for_lists;
            let (rows, near) = self.take_clump(run, &mut left, misses)?;
            let saved = |near: &Vec<u32>| rows.len() as u64 * (columns - near.len() as u64);
            match near.filter(|near| near.len() as u64 <= most_columns && saved(near) >= price) {
                Some(near) => {
                    run.needed += near.len() as u64 * in_a_column;
                    let subset = Subset {
                        rows: &rows,
                        columns: Some(&near),
                    };
                    self.mend_subset(run, subset, results, reporter)?;
                    reporter.step(saved(&near))?;
                    misses = 0;
                }
                None => {
                    rest.extend(rows);
                    (affordable, misses) = (affordable - 1, misses + 1);
                }
            }
        }
        run.needed = needed;
        rest.extend(left);
        rest.sort_unstable();
        Ok(rest)
    }

    /// Takes out a pivot with the rows around it, and gives any columns that are enough for them.
    fn take_clump(
        &self,
        run: &mut Run<'a, T>,
        left: &mut Vec<u32>,
        misses: u32,
    ) -> Result<(Vec<u32>, Option<Vec<u32>>)> {
        // Neighbouring rows are often alike, so each miss moves on to another part of them.
        let number =
            left[left.len() * (2 * misses + 1) as usize / (2 * MOST_MISSES_IN_A_ROW) as usize];
        let row = rows::take(&self.sets[0], &[number])?;
        let mut to_set = |set: &Table<'a, T>| {
            set_tables(run, row.clone(), set.clone());
            dense::one_row(run)
        };
        let to_columns = to_set(&self.sets[1])?;
        let to_own_set = (!self.shape.is_one_set).then(|| to_set(&self.sets[0]));
        let to_own_set = to_own_set.transpose()?;
        let to_rows = to_own_set.as_ref().unwrap_or(&to_columns);

        let pivot = Pivot::new(&to_columns, self.variant.kind, self.shape.width);
        let (radius, to_row) = (pivot.radius, |row: &u32| to_rows[*row as usize]);
        // A pivot whose distances are NaN goes too, and then finds no columns.
        let rows =
            Vec::from_iter(left.extract_if(.., |row| *row == number || to_row(row) <= radius));
        let furthest = rows.iter().map(to_row).fold(T::zeroed(), T::greater);
        Ok((rows, pivot.columns_for(furthest, self.shape.k as usize)))
    }

    /// In pieces that fit.
    fn mend_subset(
        &self,
        run: &mut Run<'a, T>,
        subset: Subset,
        results: &mut Results<T>,
        reporter: &mut Reporter,
    ) -> Result<()> {
        let in_a_row = dense::bytes_to_mend_a_row::<T>(self.shape.width, results.k);
        let at_once = 1 + BYTES_IN_A_PIECE.min(self.spare / 2) / in_a_row;
        run.needed += at_once.min(subset.rows.len() as u64) * in_a_row;
        let columns = match subset.columns {
            Some(numbers) => rows::take(&self.sets[1], numbers)?,
            None => self.sets[1].clone(),
        };
        for rows in subset.rows.chunks(at_once as usize) {
            set_tables(run, rows::take(&self.sets[0], rows)?, columns.clone());
            let piece = Subset { rows, ..subset };
            // SAFETY: the rows are distinct ones of the job, and the columns have their neighbours.
            unsafe { dense::mend(run, piece, self.shape.is_one_set, results, reporter)? };
            // It frees the copies before the next are made.
            set_tables(run, self.sets[0].clone(), self.sets[1].clone());
        }
        Ok(())
    }
}

fn set_tables<'a, T>(run: &mut Run<'a, T>, rows: Table<'a, T>, columns: Table<'a, T>) {
    run.problem.extent = Extent {
        form: Form::Rectangle,
        rows: 0..rows.rows(),
        columns: columns.rows(),
        has_zero_diagonal: false,
    };
    (run.problem.points, run.problem.others) = (rows, Some(columns));
}
