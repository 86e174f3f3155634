//! The filtered searches on the CPU, where rows are rounded to `f32`.

mod decide;
mod lists;
mod sift;
mod source;
mod tasks;

use tuplewise_gpu::jobs::neighbors::candidate::Candidate;
use tuplewise_gpu::ops::metric::Unit;

use super::{Outlet, Search, Shape};
use crate::Result;
use crate::base::memory;
use crate::base::progress::Reporter;
use crate::jobs::neighbors::delivery::Block;
use crate::jobs::neighbors::results::Results;
use crate::runtime::cpu::Cpu;
use crate::runtime::simd::Simd;
use decide::Found;
use lists::Wanted;
use sift::{ROWS_IN_A_PANEL, takes_columns_singly};
use tasks::{COLUMNS_FOR_A_NEIGHBOR, Tasks};

/// The products that repay finding a frame.
const PRODUCTS_TO_REPAY: f64 = 1e7;

pub(super) fn repays(shape: Shape) -> bool {
    let products = f64::from(shape.rows) * f64::from(shape.columns) * f64::from(shape.width);
    (shape.rows >= ROWS_IN_A_PANEL / 2 || takes_columns_singly(1, shape.width as usize))
        && shape.columns >= COLUMNS_FOR_A_NEIGHBOR * shape.k.max(1)
        && products >= PRODUCTS_TO_REPAY
}

pub(super) fn least_bytes<T: Simd>(shape: Shape) -> u64 {
    let sets = u64::from(shape.columns)
        + if shape.is_one_set {
            0
        } else {
            shape.rows.into()
        };
    let units = u64::from(shape.has_units) * sets * size_of::<Unit>() as u64;
    // A flag for each row, and then the numbers of those that are left.
    units + 13 * u64::from(shape.rows) + Tasks::<T>::least_bytes(shape)
}

/// Gives the rising numbers of the rows that it has left.
pub(super) fn nearest<T: Simd>(
    cpu: &Cpu,
    search: &Search<T>,
    results: &mut Results<T>,
    reporter: &mut Reporter,
) -> Result<Vec<u32>> {
    let (k, shape) = (results.k, search.shape);
    let (indices, distances) = results.on_host();
    let (mut is_left, mut merged) = (memory::allocate::<bool>(shape.rows as usize)?, Vec::new());
    let wanted = Wanted::Nearest {
        k: k as u32,
        with_own: shape.k,
    };
    let mut sifted = 0;
    let tasks = Tasks::new(cpu, search)?;
    tasks.each(wanted, &mut |task, (found, left), ends_a_step| {
        let rows = task.rows.start as usize..task.rows.end as usize;
        if task.columns.start == 0 {
            indices[rows.start * k..rows.end * k].fill(Candidate::last::<T>().index as usize);
            distances[rows.start * k..rows.end * k].fill(Candidate::last::<T>().distance());
        }
        for row in left {
            if !std::mem::replace(&mut is_left[row as usize], true) {
                reporter.extend(shape.columns.into());
            }
        }
        for found in found.chunk_by(|one, other| one.row == other.row) {
            let places = found[0].row as usize * k..(found[0].row as usize + 1) * k;
            let so_far = |place: usize| Candidate::new(distances[place], indices[place] as u32);
            merged.clear();
            merged.extend(
                places
                    .clone()
                    .map(so_far)
                    .chain(found.iter().map(Found::candidate)),
            );
            merged.sort();
            for (place, best) in places.zip(&merged) {
                (indices[place], distances[place]) = (best.index as usize, best.distance());
            }
        }
        sifted += rows.len() as u64 * task.columns.len() as u64;
        if ends_a_step {
            reporter.step(std::mem::take(&mut sifted))?;
        }
        Ok(())
    })?;
    Ok((0..shape.rows)
        .filter(|&row| is_left[row as usize])
        .collect())
}

pub(super) fn within<T: Simd>(
    cpu: &Cpu,
    search: &Search<T>,
    reach: f32,
    outlet: &mut Outlet<T>,
) -> Result<()> {
    let (shape, radius) = (search.shape, outlet.radius.widen());
    let (mut of_block, mut is_left) = (Vec::new(), false);
    let wanted = Wanted::Within { reach, radius };
    Tasks::new(cpu, search)?.each(wanted, &mut |task, (found, left), _| {
        memory::reserve(&mut of_block, found.len())?;
        of_block.extend(found);
        is_left |= !left.is_empty();
        if task.columns.end < shape.columns {
            return Ok(());
        }
        let mut found: Vec<Found<T>> = std::mem::take(&mut of_block);
        if std::mem::take(&mut is_left) {
            return outlet.leave(task.rows.clone());
        }
        if !found.is_empty() {
            found.sort_unstable_by_key(|found| (found.row, found.column));
            let pairs = found
                .iter()
                .map(|found| [found.row as usize, found.column as usize]);
            let distances = memory::collect(found.iter().map(|found| found.distance))?;
            outlet.take(Block::on_host(
                memory::collect(pairs)?.into_flattened(),
                distances,
            ))?;
        }
        outlet.finish(task.rows.clone())
    })
}
