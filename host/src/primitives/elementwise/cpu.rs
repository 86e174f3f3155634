//! One pass over each cell of a table in the host's memory. A thread takes a piece of whole rows.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tuplewise_gpu::math::vector::Scalar;
use tuplewise_gpu::schedule::elementwise::Shift;

use crate::Result;
use crate::base::memory::allocate;
use crate::data::findings::Findings;
use crate::data::table::{Strides, View};
use crate::runtime::cpu::Cpu;
use crate::runtime::parallel;

/// So that a copy stays in the cache.
const CELLS_IN_A_PIECE: usize = 1 << 14;

/// The table has some cells.
pub(crate) fn survey<T: Scalar>(cpu: &Cpu, table: &View<T>) -> Findings {
    // As integers, the bits of magnitudes are in order, with infinity's and NaN's last.
    let infinity = T::from_f64(f64::INFINITY).to_word();
    let none = (0, u64::MAX, false);
    let bounds_in = |cells: &[T]| {
        let mut bounds = none;
        cpu.instruction_set.vectorise(
            &mut bounds,
            #[inline(always)]
            |(largest, below_least, any_not_finite)| {
                for cell in cells {
                    let word = cell.abs().to_word();
                    *any_not_finite |= word >= infinity;
                    *largest = if word < infinity { word } else { 0 }.max(*largest);
                    *below_least = word.wrapping_sub(1).min(*below_least);
                }
            },
        );
        bounds
    };
    let merge = |a: (u64, u64, bool), b: (u64, u64, bool)| (a.0.max(b.0), a.1.min(b.1), a.2 | b.2);
    let pieces = table.shape().0.div_ceil(rows_in_a_piece(table));
    let of_piece = |number| bounds_in(piece(table, number, &mut Vec::new()));
    let each = match table.dense() {
        Some((cells, _)) if cells.len() <= CELLS_IN_A_PIECE => vec![bounds_in(cells)],
        Some((cells, _)) => {
            cpu.install(|| parallel::map_chunks(cells, CELLS_IN_A_PIECE, bounds_in))
        }
        None => cpu.install(|| parallel::map_below(pieces, &of_piece)),
    };
    let (largest, below_least, any_not_finite) = each.into_iter().fold(none, merge);

    let first = AtomicU64::new(u64::MAX);
    let search = |number: usize| {
        let (start, copy) = (
            (number * rows_in_a_piece(table) * table.shape().1) as u64,
            &mut Vec::new(),
        );
        if start < first.load(Relaxed)
            && let Some(place) = piece(table, number, copy)
                .iter()
                .position(|cell| !cell.widen().is_finite())
        {
            first.fetch_min(start + place as u64, Relaxed);
        }
    };
    if any_not_finite {
        cpu.install(|| parallel::for_each_below(pieces, &search));
    }
    Findings::new::<T>(
        largest,
        below_least,
        any_not_finite.then_some(first.into_inner()),
    )
}

pub(crate) fn shifted<T: Scalar>(
    cpu: &Cpu,
    table: View<T>,
    power: f64,
) -> Result<View<'static, T>> {
    let (shape, mut cells) = (table.shape(), table.into_vec()?);
    cpu.install(|| {
        parallel::for_each_chunk(&mut cells, CELLS_IN_A_PIECE, &|_, piece| {
            piece
                .iter_mut()
                .for_each(|cell| *cell = Shift::of(*cell, power))
        })
    });
    Ok(View::owning(cells, shape, Strides::row_major(shape.1)))
}

/// The tables have one shape.
pub(crate) fn add_scaled<T: Scalar>(
    cpu: &Cpu,
    base: &View<T>,
    factor: T,
    step: &View<T>,
) -> Result<View<'static, T>> {
    let (rows, width) = base.shape();
    let mut sums = allocate::<T>(rows.saturating_mul(width))?;
    let length = rows_in_a_piece(base) * width.max(1);
    let add = |first: usize, mut sums: &mut [T]| {
        let (number, mut copies) = (first / length, (Vec::new(), Vec::new()));
        let base = piece(base, number, &mut copies.0);
        let step = piece(step, number, &mut copies.1);
        cpu.instruction_set.vectorise(
            &mut sums,
            #[inline(always)]
            |sums| {
                for ((sum, &base), &step) in sums.iter_mut().zip(base).zip(step) {
                    *sum = factor.mul_add(step, base);
                }
            },
        );
    };
    cpu.install(|| parallel::for_each_chunk(&mut sums, length, &add));
    Ok(View::owning(sums, (rows, width), Strides::row_major(width)))
}

fn rows_in_a_piece<T>(table: &View<T>) -> usize {
    CELLS_IN_A_PIECE.div_ceil(table.shape().1.max(1))
}

/// The cells of the piece with this number, row by row: where they lie, or else in `copy`.
fn piece<'a, T: Scalar>(table: &'a View<T>, number: usize, copy: &'a mut Vec<T>) -> &'a [T] {
    let (rows, width) = table.shape();
    let first = number * rows_in_a_piece(table);
    let count = rows_in_a_piece(table).min(rows - first);
    let by_rows = Strides::row_major(width);
    match table.dense() {
        Some((cells, strides)) if strides == by_rows => &cells[first * width..][..count * width],
        _ => {
            copy.resize(count * width, T::zeroed());
            table.copy_rows(first..first + count, copy, by_rows);
            copy
        }
    }
}
