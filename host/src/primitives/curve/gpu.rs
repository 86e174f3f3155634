//! Orders points along the [curve](tuplewise_gpu::math::curve) on a GPU, in rounds that each sort all the
//! runs that are still tied.

use std::sync::Arc;

use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::arch::kernel::Kernel;
use tuplewise_gpu::arch::thread::THREADS_IN_A_BLOCK;
use tuplewise_gpu::block::sort::Key;
use tuplewise_gpu::math::curve::{ANY_AXES, LONGEST_TIE, MOST_ROUNDS, WIDEST, key_bits};
use tuplewise_gpu::math::vector::Scalar;
use tuplewise_gpu::schedule::elementwise::{
    FindBounds, FindRuns, MakeKeys, ROWS_IN_A_THREAD, Round,
};
use tuplewise_gpu::schedule::traversal::Members;

use crate::data::resident::Resident;
use crate::primitives::periodic::Sides;
use crate::primitives::sort::{List, Marks};
use crate::runtime::gpu::Gpu;
use crate::{Batch, Result};

/// The most memory that [`order`] needs, with its result.
pub(crate) fn bytes(count: usize, width: usize) -> u64 {
    // At most eight lists of words and two of flags are alive at once, beside the scans' sums.
    let lists = 35 * count as u64 + 4096;
    let bounds = 16 * width as u64 * (count as u64).div_ceil(LONGEST_TIE.into());
    lists + bounds
}

/// The row numbers of up to 2^31 finite points, of width 1 to [`WIDEST`], in the curve's order. The first round may
/// take only the `first_axes`. Each system of a batch is ordered by itself.
///
/// # Safety
/// Any members are complete, on this GPU, and those of the batch and of these points.
pub(crate) unsafe fn order<T: Scalar>(
    gpu: &Arc<Gpu>,
    points: &Resident,
    (sides, batch): (Option<&Sides<T>>, Option<(&Batch, Members)>),
    first_axes: u32,
) -> Result<List<u32>> {
    let (count, width) = points.shape;
    if count == 0 {
        return List::new(gpu, 0);
    }
    assert!(count <= 1 << 31 && (1..=WIDEST).contains(&width));
    assert!(sides.is_none_or(|sides| sides.0.len() == width));
    let sorter = Sorter {
        gpu,
        points,
        first_axes,
        batch: batch.map(|(batch, members)| (batch.len() as u32, members)),
        sides: (sides.map(|sides| List::from_slice(gpu, &sides.0))).transpose()?,
        order: List::new(gpu, count as u32)?,
    };
    let mut tied = Tied {
        rows: None,
        places: None,
        runs: None,
        run_count: 1,
    };
    for _ in 0..MOST_ROUNDS {
        // SAFETY: `tied` is all the rows at first, and then what the last round gave.
        let still_tied = unsafe {
            match tied.runs {
                None => sorter.sort::<u32>(tied)?,
                Some(_) => sorter.sort::<u64>(tied)?,
            }
        };
        let Some(still_tied) = still_tied else { break };
        tied = still_tied;
    }
    Ok(sorter.order)
}

/// The rows that a round sorts.
struct Tied {
    /// `None` for all.
    rows: Option<List<u32>>,
    /// Each one's place in the whole order, or `None` for all.
    places: Option<List<u32>>,
    /// Each one's run, or `None` if there is one.
    runs: Option<List<u32>>,
    run_count: u32,
}

struct Sorter<'a, T> {
    gpu: &'a Arc<Gpu>,
    points: &'a Resident,
    sides: Option<List<T>>,
    first_axes: u32,
    /// The number of systems, which are the first round's runs.
    batch: Option<(u32, Members)>,
    order: List<u32>,
}

impl<T: Scalar> Sorter<'_, T> {
    /// Puts these rows in their places, and gives those that are still in long runs. It waits.
    ///
    /// # Safety
    /// `tied` stands for all the rows, or is what this sorter's last round gave.
    unsafe fn sort<K: Key>(&self, tied: Tied) -> Result<Option<Tied>> {
        // SAFETY: `tied` lists rows of these points, and their runs, which the caller guarantees.
        let (gpu, keys) = (self.gpu, unsafe { self.keys::<K>(&tied) }?);
        let count = keys.len;
        // The keys of one spot are places, which can have more bits than the curve's.
        let bits = match tied.run_count {
            1 if self.batch.is_some() && tied.rows.is_none() => u32::BITS,
            1 => key_bits(self.points.shape.1 as u32).max(u32::BITS - count.leading_zeros()),
            runs => u32::BITS + runs.next_power_of_two().ilog2(),
        };
        drop(tied.runs);
        let (keys, rows) = keys.sorted(tied.rows, bits)?;

        let (is_in_a_run, opens_a_run) = (List::new(gpu, count)?, List::new(gpu, count)?);
        let find_runs = FindRuns {
            keys: keys.global(),
            rows: rows.global(),
            places: List::global_or_none(tied.places.as_ref()),
            order: self.order.global(),
            is_in_a_run: is_in_a_run.global(),
            opens_a_run: opens_a_run.global(),
            count,
        };
        // SAFETY: the lists have one length, and the places are distinct ones of `order`.
        unsafe { self.for_each(count, find_runs)? };
        drop(keys);

        let in_runs = Marks::new(is_in_a_run)?;
        if in_runs.count == 0 {
            return Ok(None);
        }
        let (kept, openings) = (in_runs.places()?, Marks::new(opens_a_run)?);
        // SAFETY: they are places in this round's lists.
        unsafe {
            Ok(Some(Tied {
                runs: match openings.count {
                    1 => None,
                    _ => Some(openings.numbers()?.take(&kept)?),
                },
                run_count: openings.count,
                rows: Some(rows.take(&kept)?),
                places: Some(match tied.places {
                    Some(places) => places.take(&kept)?,
                    None => kept,
                }),
            }))
        }
    }

    /// # Safety
    /// As for [`Sorter::sort`].
    unsafe fn keys<K: Key>(&self, tied: &Tied) -> Result<List<K>> {
        assert_eq!(size_of::<K>() == 8, tied.runs.is_some());
        let (gpu, points) = (self.gpu, self.points.strided());
        let count = tied.rows.as_ref().unwrap_or(&self.order).len;
        let (run_count, runs, systems) = match self.batch.filter(|_| tied.rows.is_none()) {
            Some((count, members)) => (count, members.systems, members.ranges),
            None => (
                tied.run_count,
                List::global_or_none(tied.runs.as_ref()),
                Global::NONE,
            ),
        };
        let bounds = List::filled(gpu, 2 * points.width * run_count, u64::MAX)?;
        let round = Round {
            points,
            rows: List::global_or_none(tied.rows.as_ref()),
            runs,
            bounds: bounds.global(),
            sides: List::global_or_none(self.sides.as_ref()),
            count,
        };
        let keys = List::<K>::new(gpu, count)?;
        let make_keys = MakeKeys {
            round,
            keys: keys.global().cast(),
            axes: tied.rows.as_ref().map_or(self.first_axes, |_| ANY_AXES),
            systems,
        };
        // SAFETY: the lists are as `Round` says, and the keys have the size that was asserted.
        unsafe {
            self.for_each(count.div_ceil(ROWS_IN_A_THREAD), FindBounds { round })?;
            self.for_each(count, make_keys)?;
        }
        Ok(keys)
    }

    /// # Safety
    /// As for [`Gpu::cover`].
    unsafe fn for_each(&self, threads: u32, kernel: impl Kernel) -> Result<()> {
        // SAFETY: the kernel's arguments suit so many threads, which the caller guarantees.
        unsafe { (self.gpu).cover(threads.into(), THREADS_IN_A_BLOCK, kernel) }
    }
}
