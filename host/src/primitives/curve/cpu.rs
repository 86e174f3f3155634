//! Orders points along the [curve](tuplewise_gpu::math::curve). An entry is a key above a row number, so any
//! sort of the entries breaks ties by row. Long runs of one key are sorted again by recursion.

use rayon::prelude::*;
use tuplewise_gpu::math::curve::{ANY_AXES, Cube, LONGEST_TIE, MOST_AXES, MOST_ROUNDS, WIDEST};
use tuplewise_gpu::math::vector::Scalar;
use tuplewise_gpu::math::{curve, periodic};

use crate::base::memory::allocate;
use crate::data::table::{Strides, View};
use crate::primitives::periodic::Sides;
use crate::runtime::cpu::Cpu;
use crate::runtime::interrupt::Handover;
use crate::runtime::parallel;
use crate::runtime::simd::InstructionSet;
use crate::{Batch, Result};

/// The points that are computed together, in loops that the compiler vectorises.
const LANES: usize = 64;
/// The least work that a thread takes.
const ENTRIES_IN_A_PIECE: usize = 64 * LANES;

/// Points, axis by axis.
type Lanes<T, const AXES: usize> = [[T; LANES]; AXES];
/// The least and the greatest coordinate on each axis.
type Bounds<T, const AXES: usize> = [(T, T); AXES];

/// The memory that [`order`] needs, with its result.
pub(crate) fn bytes(count: usize, _width: usize) -> u64 {
    count as u64 * (size_of::<u64>() + size_of::<u32>()) as u64
}

/// The row numbers of up to 2^31 finite points, of width 1 to [`WIDEST`], in the curve's order. The first round may
/// take only the `first_axes`. Each system of a batch is ordered by itself.
pub(crate) fn order<T: Scalar>(
    cpu: &Cpu,
    points: &View<T>,
    (sides, batch): (Option<&Sides<T>>, Option<&Batch>),
    first_axes: u32,
) -> Result<Vec<u32>> {
    let (count, width) = points.shape();
    if count == 0 {
        return Ok(Vec::new());
    }
    assert!(count <= 1 << 31 && (1..=WIDEST).contains(&width));
    let sorter = Sorter {
        instruction_set: cpu.instruction_set,
        points,
        sides: sides.map_or(&[], |sides| &sides.0),
        width,
    };
    let (mut entries, mut rows) = (allocate::<u64>(count)?, allocate::<u32>(count)?);
    cpu.enter(|| {
        parallel::for_each_chunk(&mut entries, ENTRIES_IN_A_PIECE, &|first, piece| {
            piece
                .iter_mut()
                .zip(first as u64..)
                .for_each(|(entry, row)| *entry = row);
        });
        // Each run clears its batches, which narrow points would notice.
        let sort = |entries: &mut [u64]| match width {
            ..=MOST_AXES => sorter.sort::<MOST_AXES>(entries, ANY_AXES, MOST_ROUNDS),
            _ => sorter.sort::<WIDEST>(entries, first_axes, MOST_ROUNDS),
        };
        if let Some(batch) = batch {
            let mut rest = &mut entries[..];
            let systems = (batch.in_order()).filter_map(|rows| rest.split_off_mut(..rows.len()));
            parallel::for_each(systems.filter(|it| it.len() > LONGEST_TIE as usize), sort);
        } else {
            sort(&mut entries);
        }
        parallel::for_each_chunk(&mut rows, ENTRIES_IN_A_PIECE, &|first, piece| {
            piece
                .iter_mut()
                .zip(&entries[first..])
                .for_each(|(row, &entry)| *row = entry as u32);
        });
    });
    Ok(rows)
}

struct Sorter<'a, T> {
    instruction_set: InstructionSet,
    points: &'a View<'a, T>,
    /// Empty without a box.
    sides: &'a [T],
    width: usize,
}

impl<T: Scalar> Sorter<'_, T> {
    /// Sorts entries whose rows ascend, in their own cube. `AXES` is at least the width.
    fn sort<const AXES: usize>(&self, entries: &mut [u64], axes: u32, rounds: u32) {
        let bounds = parallel::map_chunks(entries, ENTRIES_IN_A_PIECE, |piece| {
            self.bounds::<AXES>(piece)
        })
        .into_iter()
        .reduce(|a, b| std::array::from_fn(|axis| joined(a[axis], b[axis])))
        .expect("there are entries");
        let cube = Cube::new(self.width as u32, axes, |axis| bounds[axis]);
        if cube.is_one_spot() {
            return;
        }
        parallel::for_each_chunk(entries, ENTRIES_IN_A_PIECE, &|_, piece| {
            self.set_keys::<AXES>(piece, cube)
        });
        sort_entries(entries, rayon::current_num_threads());
        if rounds > 1 {
            for_each_long_tie(entries, &|run| self.sort::<AXES>(run, ANY_AXES, rounds - 1));
        }
    }

    fn bounds<const AXES: usize>(&self, entries: &[u64]) -> Bounds<T, AXES> {
        let none = (T::from_f64(f64::INFINITY), T::from_f64(f64::NEG_INFINITY));
        let mut bounds = [none; AXES];
        self.instruction_set.vectorise(
            &mut bounds,
            #[inline(always)]
            |bounds| {
                let mut batch = [[T::zeroed(); LANES]; AXES];
                let (mut lows, mut highs) = ([[none.0; LANES]; AXES], [[none.1; LANES]; AXES]);
                for entries in entries.chunks(LANES) {
                    self.gather(entries, &mut batch);
                    for axis in 0..self.width {
                        for lane in 0..LANES {
                            lows[axis][lane] = lows[axis][lane].lesser(batch[axis][lane]);
                            highs[axis][lane] = highs[axis][lane].greater(batch[axis][lane]);
                        }
                    }
                }
                for axis in 0..self.width {
                    bounds[axis] = lows[axis].into_iter().zip(highs[axis]).fold(none, joined);
                }
            },
        );
        bounds
    }

    fn set_keys<const AXES: usize>(&self, mut entries: &mut [u64], cube: Cube<T>) {
        self.instruction_set.vectorise(
            &mut entries,
            #[inline(always)]
            |entries| {
                let mut batch = [[T::zeroed(); LANES]; AXES];
                let mut cells = [[0; LANES]; MOST_AXES];
                for entries in entries.chunks_mut(LANES) {
                    self.gather(entries, &mut batch);
                    for axis in 0..self.width.min(MOST_AXES) {
                        let coordinates = &batch[cube.axes[axis] as usize];
                        for lane in 0..LANES {
                            cells[axis][lane] = cube.cell(axis, coordinates[lane]);
                        }
                    }
                    let keys = curve::keys(&mut cells, self.width as u32);
                    for (entry, &key) in entries.iter_mut().zip(&keys) {
                        *entry = u64::from(key) << u32::BITS | u64::from(*entry as u32);
                    }
                }
            },
        );
    }

    /// Copies the wrapped points of some entries whose rows ascend. Spare lanes repeat the first.
    #[inline(always)]
    fn gather<const AXES: usize>(&self, entries: &[u64], batch: &mut Lanes<T, AXES>) {
        let row_of = |lane: usize| entries[lane] as u32 as usize;
        let (count, strides) = (entries.len(), Strides::column_major(LANES));
        let (span, cells) = (row_of(0)..row_of(count - 1) + 1, batch.as_flattened_mut());
        if span.len() == count {
            self.points.copy_rows(span, cells, strides);
        } else {
            for lane in 0..count {
                let row = row_of(lane);
                self.points
                    .copy_rows(row..row + 1, &mut cells[lane..], strides);
            }
        }
        for (coordinates, &side) in batch.iter_mut().zip(self.sides) {
            for coordinate in &mut coordinates[..count] {
                *coordinate = periodic::wrapped(*coordinate, side);
            }
        }
        for coordinates in &mut batch[..self.width] {
            let first = coordinates[0];
            coordinates[count..].fill(first);
        }
    }
}

fn joined<T: Scalar>(a: (T, T), b: (T, T)) -> (T, T) {
    (a.0.lesser(b.0), a.1.greater(b.1))
}

/// The entries are sorted.
fn for_each_long_tie(entries: &mut [u64], work: &(dyn Fn(&mut [u64]) + Sync)) {
    let runs = entries.par_chunk_by_mut(|a, b| a >> u32::BITS == b >> u32::BITS);
    let long = runs.filter(|run| run.len() > LONGEST_TIE as usize);
    Handover::with(|job| long.for_each(|run| job.run(|| work(run))));
}

/// Each thread takes a part, as the standard sort is faster than `rayon`'s.
fn sort_entries(entries: &mut [u64], threads: usize) {
    let parts = threads.min(entries.len() / ENTRIES_IN_A_PIECE);
    parallel::sort_in_parts(entries, parts, |&entry| entry, &<[u64]>::sort_unstable);
}
