//! Picks neighbours from a block of stored distances. Threads pass over short runs of cells with one
//! vector test, so reading them limits the speed.

use tuplewise_gpu::jobs::neighbors::candidate::Candidate;
use tuplewise_gpu::jobs::neighbors::selection::Band;
use tuplewise_gpu::math::vector::Scalar;

use crate::Result;
use crate::base::memory::allocate;
use crate::jobs::distances::extent::Extent;
use crate::jobs::neighbors::delivery::{Block, Take};
use crate::runtime::cpu::Cpu;
use crate::runtime::parallel;

/// Far more than the counts of [`below`] take.
pub(crate) const BYTES_A_CELL_FOR_BELOW: u64 = 1;
const CELLS_IN_A_TEST: usize = 32;
/// Fewer are done before another thread could wake.
const CELLS_FOR_A_THREAD: usize = 1 << 15;

/// The candidates that gather before all but `k` are dropped.
fn list_length(k: usize) -> usize {
    2 * k
}

pub(crate) fn bytes_for_least(cpu: &Cpu, k: usize) -> u64 {
    (cpu.threads() * list_length(k) * size_of::<Candidate>()) as u64
}

/// Puts the `k` nearest of each of the extent's rows in that row of the whole job's tables. A row leaves out its
/// `own` column, if it has one.
pub(crate) fn least<T: Scalar>(
    cpu: &Cpu,
    extent: &Extent,
    cells: &[T],
    (k, own): (usize, &(dyn Fn(usize) -> Option<u32> + Sync)),
    (indices, distances): (&mut [usize], &mut [T]),
) {
    let (first, at_once) = (
        extent.rows.start * k,
        CELLS_FOR_A_THREAD.div_ceil(extent.columns),
    );
    let found =
        (indices[first..].chunks_mut(at_once * k)).zip(distances[first..].chunks_mut(at_once * k));
    let bands = cells
        .chunks(at_once * extent.columns)
        .zip(extent.rows.clone().step_by(at_once));
    cpu.install(|| {
        parallel::for_each(bands.zip(found), |((cells, top), (indices, distances))| {
            let mut list = Vec::with_capacity(list_length(k));
            let rows = cells.chunks(extent.columns).zip(top..extent.rows.end);
            for ((cells, row), first) in rows.zip((0..).step_by(k)) {
                least_in_row(cells, own(row), k, &mut list);
                for (place, found) in (first..first + k).zip(&list) {
                    (indices[place], distances[place]) = (found.index as usize, found.distance());
                }
            }
        })
    });
}

/// Leaves them at the start of `list`, in order.
fn least_in_row<T: Scalar>(cells: &[T], own: Option<u32>, k: usize, list: &mut Vec<Candidate>) {
    list.clear();
    let mut bound = Candidate::last::<T>();
    for (first, run) in (0..)
        .step_by(CELLS_IN_A_TEST)
        .zip(cells.chunks(CELLS_IN_A_TEST))
    {
        // A later cell loses a tie. With a NaN on either side, the test leaves the choice to the order.
        let furthest = bound.distance::<T>();
        if run.iter().fold(true, |all, &cell| all & (cell >= furthest)) {
            continue;
        }
        for (index, &cell) in (first..).zip(run) {
            let candidate = Candidate::new(cell, index);
            if candidate.precedes(bound) && Some(index) != own {
                list.push(candidate);
                if list.len() == list_length(k) {
                    bound = *list.select_nth_unstable(k - 1).1;
                    list.truncate(k);
                }
            }
        }
    }
    list.sort_unstable();
}

/// Gives `take` the extent's pairs whose cells are below the radius, in order, and from one to `most` at a time.
pub(crate) fn below<T: Scalar>(
    cpu: &Cpu,
    (extent, cells): (&Extent, &[T]),
    (radius, most): (T, usize),
    take: &mut Take<T>,
) -> Result<()> {
    let length = CELLS_FOR_A_THREAD.min(most);
    let count_in = |run: &[T]| {
        run.iter()
            .map(|&cell| u32::from(cell < radius))
            .sum::<u32>()
    };
    let counts: Vec<u32> = cpu.install(|| parallel::map_chunks(cells, length, count_in));
    let runs = cells.chunks(length).zip(counts).enumerate();
    let mut runs = runs.filter(|(_, (_, count))| *count > 0).peekable();

    while runs.peek().is_some() {
        let (mut piece, mut total) = (Vec::new(), 0);
        while let Some(run) = runs.next_if(|(_, (_, count))| total + *count as usize <= most) {
            total += run.1.1 as usize;
            piece.push(run);
        }
        let (mut indices, mut values) = (allocate::<usize>(2 * total)?, allocate(total)?);
        let mut rest = (indices.as_chunks_mut().0, values.as_mut_slice());
        let tasks = piece.into_iter().map(|(number, (run, count))| {
            let pairs = rest.0.split_off_mut(..count as usize);
            let room = pairs.zip(rest.1.split_off_mut(..count as usize));
            (number * length, run, room.expect("the counts add up"))
        });
        cpu.install(|| {
            parallel::for_each(tasks, |(first, run, room)| {
                compact(super::band(extent), (first, run), radius, room)
            })
        });
        take(Block::on_host(indices, values))?;
    }
    Ok(())
}

/// The cells are the band's from the place `first` on.
fn compact<T: Scalar>(
    band: Band,
    (first, cells): (usize, &[T]),
    radius: T,
    room: (&mut [[usize; 2]], &mut [T]),
) {
    let (columns, mut count) = (band.layout.columns as usize, 0);
    // The row of the last pair, and the place at which that row ends.
    let (mut row, mut end) = (0, 0);
    for (first, run) in (first..)
        .step_by(CELLS_IN_A_TEST)
        .zip(cells.chunks(CELLS_IN_A_TEST))
    {
        if run.iter().fold(false, |any, &cell| any | (cell < radius)) {
            for (place, &cell) in (first..).zip(run).filter(|&(_, &cell)| cell < radius) {
                if place >= end {
                    let [i, j] = band.pair_at(place as u64);
                    (row, end) = (i as usize, place + (columns - j as usize));
                }
                (room.0[count], room.1[count]) = ([row, columns - (end - place)], cell);
                count += 1;
            }
        }
    }
}
