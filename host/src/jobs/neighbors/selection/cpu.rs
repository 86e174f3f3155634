//! Picks neighbours from a block of stored distances. Threads pass over short runs of cells with one
//! vector test, so reading them limits the speed.

use tuplewise_gpu::jobs::neighbors::candidate::Candidate;
use tuplewise_gpu::math::vector::Scalar;

use crate::Result;
use crate::base::memory::allocate;
use crate::jobs::distances::extent::{Extent, Form};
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

/// Puts the `k` nearest of each of the extent's rows in that row of the whole job's tables.
pub(crate) fn least<T: Scalar>(
    cpu: &Cpu,
    extent: &Extent,
    cells: &[T],
    k: usize,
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
                let own = (extent.form == Form::Square).then_some(row as u32);
                least_in_row(cells, own, k, &mut list);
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

/// Gives `take` the places and the values of the cells below the radius, in order, and from one to `most`
/// at a time.
pub(crate) fn below<T: Scalar>(
    cpu: &Cpu,
    cells: &[T],
    radius: T,
    most: usize,
    take: &mut dyn FnMut(Vec<u32>, Vec<T>) -> Result<()>,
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
        let (mut places, mut values) = (allocate(total)?, allocate(total)?);
        let mut rest = (places.as_mut_slice(), values.as_mut_slice());
        let tasks = piece.into_iter().map(|(number, (run, count))| {
            let places = rest.0.split_off_mut(..count as usize);
            let room = places.zip(rest.1.split_off_mut(..count as usize));
            (number * length, run, room.expect("the counts add up"))
        });
        cpu.install(|| {
            parallel::for_each(tasks, |(first, run, room)| {
                compact(first as u32, run, radius, room)
            })
        });
        take(places, values)?;
    }
    Ok(())
}

fn compact<T: Scalar>(first: u32, cells: &[T], radius: T, room: (&mut [u32], &mut [T])) {
    let mut count = 0;
    for (first, run) in (first..)
        .step_by(CELLS_IN_A_TEST)
        .zip(cells.chunks(CELLS_IN_A_TEST))
    {
        if run.iter().fold(false, |any, &cell| any | (cell < radius)) {
            for (place, &cell) in (first..).zip(run).filter(|&(_, &cell)| cell < radius) {
                (room.0[count], room.1[count]) = (place, cell);
                count += 1;
            }
        }
    }
}
