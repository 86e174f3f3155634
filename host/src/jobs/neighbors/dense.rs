//! The search for any function at any width. It has `distances` compute a block of whole rows at a time,
//! and picks from each block where it lies.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tuplewise_gpu::arch::global::Global;

use super::delivery::{Block, Delivery};
use super::results::{Results, bytes_of_nearest};
use super::selection::gpu::Cells;
use super::unchecked::Unchecked;
use super::{Nearest, selection};
use crate::base::memory;
use crate::base::progress::Reporter;
use crate::data::place::{Array, Place};
use crate::data::table::{Strides, View};
use crate::jobs::distances::cpu::Workers;
use crate::jobs::distances::extent::Extent;
use crate::jobs::distances::gpu::Plan;
use crate::jobs::distances::run::Run;
use crate::runtime::gpu::{Buffer, Gpu};
use crate::runtime::pipeline::blocks::BYTES_IN_A_BLOCK;
use crate::runtime::simd::Simd;
use crate::{Backend, Distances, Result};

/// A GPU fills a smaller block in little more time than it takes to start and to wait for.
const BYTES_IN_A_GPU_BLOCK: u64 = 128 << 20;
/// Each block goes over every column, which takes this many rows to repay.
const ENOUGH_ROWS: u64 = 128;
/// How many times its usual size a block may be, to have those rows.
const MOST_GROWTH: u64 = 8;
/// So that a place in a block has 32 bits. A row is shorter.
const MOST_CELLS_IN_A_BLOCK: u64 = 1 << 31;
/// So few distances reach the host sooner than a GPU can start the kernels that pick from them.
const MOST_BYTES_TO_DOWNLOAD: u64 = 32 << 10;
/// Past this, copying one table out of a shared download takes longer than a second download.
const MOST_BYTES_IN_ONE_TRIP: u64 = 256 << 10;
/// The margins and the flags of a prepared set, and the CPU's copies of rows once the sets may change places.
const BYTES_FOR_ANOTHER_SET: u64 = 4096;
/// The pairs that are handed over at once.
const PAIRS_IN_A_PIECE: (u64, u64) = (256, 1 << 20);

pub(super) fn run_for_nearest<T: Simd>(
    mut job: Distances<T>,
    k: usize,
    resident: bool,
) -> Result<Run<T>> {
    job.is_square = job.others.is_none();
    let results = bytes_of_nearest::<T>(job.points.rows(), k, resident);
    Run::new(job, resident, results)
}

pub(super) fn nearest<T: Simd>(
    mut run: Run<T>,
    unchecked: Unchecked<T>,
    k: usize,
    resident: bool,
) -> Result<Nearest<T>> {
    let (rows, is_one_set) = (run.problem.points.rows(), run.problem.others.is_none());
    let (gpu, place) = (run.gpu, run.place());
    let bytes = bytes_of_nearest::<T>(rows, k, resident || gpu.is_none());
    let (fixed, per_cell) = bytes_for_least(&run, k);
    let blocks = Blocks::new(&mut run, bytes + fixed, per_cell, Role::Whole(unchecked))?;
    if let Some(gpu) = gpu.filter(|_| !resident && bytes <= 2 * MOST_BYTES_IN_ONE_TRIP) {
        return nearest_from_gpu(gpu, blocks, (rows, k));
    }
    let mut results = Results::allocate(place, rows, k)?;
    // SAFETY: the results have the job's rows.
    unsafe { pick_nearest(blocks, None, is_one_set, &mut results)? };
    Ok(results.into_nearest())
}

/// What picking takes in all, and for each cell of a block.
fn bytes_for_least<T>(run: &Run<T>, k: usize) -> (u64, u64) {
    match run.gpu {
        Some(_) => (0, selection::gpu::BYTES_A_CELL_FOR_LEAST),
        None => (selection::cpu::bytes_for_least(&run.job.device.cpu, k), 0),
    }
}

/// Of a copy of a row, of that copy as it is prepared, of its number, and of its results.
pub(super) fn bytes_to_mend_a_row<T>(width: u32, k: usize) -> u64 {
    2 * (u64::from(width) + 4) * size_of::<T>() as u64 + 12 + bytes_of_nearest::<T>(1, k, true)
}

/// Beyond what the run needs.
pub(super) fn least_bytes_to_mend<T: Simd>(run: &Run<T>, k: usize) -> u64 {
    let (fixed, per_cell) = bytes_for_least(run, k);
    let row = bytes_to_mend_a_row::<T>(run.problem.width, k);
    Blocks::least_bytes(run, fixed + row + BYTES_FOR_ANOTHER_SET, per_cell)
}

/// Some of another search's rows, and perhaps only some of its columns, by their rising numbers there.
#[derive(Clone, Copy)]
pub(super) struct Subset<'s> {
    pub rows: &'s [u32],
    pub columns: Option<&'s [u32]>,
}

/// Finds the neighbours of rows that another search has left. The run's sets are copies of the subset.
///
/// # Safety
/// The rows are distinct ones of the results, which are where the run is. Each has K columns besides its own.
pub(super) unsafe fn mend<T: Simd>(
    run: &mut Run<T>,
    subset: Subset,
    is_one_set: bool,
    results: &mut Results<T>,
    reporter: &mut Reporter,
) -> Result<()> {
    let extent = &run.problem.extent;
    assert!(extent.rows == (0..subset.rows.len()));
    assert!(
        subset
            .columns
            .is_none_or(|them| them.len() == extent.columns)
    );
    let (fixed, per_cell) = bytes_for_least(run, results.k);
    let role = Role::Part(reporter);
    let blocks = Blocks::new(run, fixed + BYTES_FOR_ANOTHER_SET, per_cell, role)?;
    // SAFETY: the caller guarantees the subset, which is as large as the run, as asserted.
    unsafe { pick_nearest(blocks, Some(subset), is_one_set, results) }
}

/// The distances of a run that has one row. It reports no progress.
pub(super) fn one_row<T: Simd>(run: &mut Run<T>) -> Result<Vec<T>> {
    let mut distances = memory::allocate(run.problem.extent.columns)?;
    let mut silent = |_| ControlFlow::Continue(());
    let mut reporter = Reporter::start(run.problem.extent.len(), Backend::Cpu, &mut silent)?;
    let role = Role::Part(&mut reporter);
    Blocks::new(run, BYTES_FOR_ANOTHER_SET, 0, role)?.each(&mut |_, cells| {
        match cells {
            BlockDistances::Host(cells) => distances.copy_from_slice(cells),
            BlockDistances::Gpu(cells) => cells.download(&mut distances)?,
        }
        Ok(Duration::ZERO)
    })?;
    Ok(distances)
}

/// # Safety
/// The results are where the blocks are, and have their rows; or, as for [`mend`], those of the subset.
unsafe fn pick_nearest<T: Simd>(
    blocks: Blocks<T>,
    subset: Option<Subset>,
    is_one_set: bool,
    results: &mut Results<T>,
) -> Result<()> {
    let (k, place, cpu) = (results.k, blocks.run.place(), &blocks.run.job.device.cpu);
    if let Place::Gpu(gpu) = place {
        let tables = (results.indices.global().cast(), results.distances.global());
        let upload =
            |numbers: Option<&[u32]>| numbers.map(|it| place.holding(it.into())).transpose();
        let rows = upload(subset.map(|subset| subset.rows))?;
        let columns = upload(subset.and_then(|subset| subset.columns))?;
        let numbers = [rows.as_ref(), columns.as_ref()].map(Array::global_or_none);
        return blocks.each(&mut |extent, cells| {
            let cells = cells.on_gpu();
            // SAFETY: the caller guarantees the rows, and the job has checked `k`.
            unsafe { selection::gpu::least::<T>(extent, cells, (k, is_one_set), numbers, tables)? };
            gpu.wait().map(|()| Duration::ZERO)
        });
    }
    let pick = |own: &(dyn Fn(usize) -> Option<u32> + Sync), results: &mut Results<T>| {
        blocks.each(&mut |extent, cells| {
            let own = |row| own(row).filter(|_| is_one_set);
            selection::cpu::least(cpu, extent, cells.on_host(), (k, &own), results.on_host());
            Ok(Duration::ZERO)
        })
    };
    let Some(Subset { rows, columns }) = subset else {
        return pick(&|row| Some(row as u32), results);
    };
    let own = |row: usize| match columns {
        Some(columns) => columns.binary_search(&rows[row]).ok().map(|it| it as u32),
        None => Some(rows[row]),
    };
    let mut found = Results::allocate(place, rows.len(), k)?;
    pick(&own, &mut found)?;
    let (from, to) = (found.on_host(), results.on_host());
    for (place, (&column, &distance)) in from.0.iter().zip(&*from.1).enumerate() {
        let place = rows[place / k] as usize * k + place % k;
        to.0[place] = columns.map_or(column, |columns| columns[column] as usize);
        to.1[place] = distance;
    }
    Ok(())
}

/// The tables share a buffer, whose download is the last block's wait, so a small job takes one round trip.
fn nearest_from_gpu<T: Simd>(
    gpu: &Arc<Gpu>,
    blocks: Blocks<T>,
    shape @ (rows, k): (usize, usize),
) -> Result<Nearest<T>> {
    assert_eq!(usize::BITS, 64, "CUDA has no other hosts");
    assert!(blocks.run.problem.extent.rows.end <= rows);
    let is_one_set = blocks.run.problem.others.is_none();
    let (count, strides) = (rows * k, Strides::row_major(k));
    let bytes = count * (size_of::<usize>() + size_of::<T>());
    let on_gpu = gpu.allocate::<u8>(bytes as u64)?;
    let tables = (
        on_gpu.global(),
        on_gpu.global::<u64>().skip(count as u64).cast(),
    );
    let mut words = memory::allocate::<usize>(bytes.div_ceil(size_of::<usize>()))?;
    blocks.each(&mut |extent, cells| {
        // SAFETY: the tables have `k` places for every row, as asserted, and the job has checked `k`.
        unsafe {
            selection::gpu::least::<T>(
                extent,
                cells.on_gpu(),
                (k, is_one_set),
                [Global::NONE; 2],
                tables,
            )?
        };
        if extent.rows.end == rows {
            on_gpu.download::<u8>(&mut bytemuck::cast_slice_mut(&mut words)[..bytes])?;
        } else {
            gpu.wait()?;
        }
        Ok(Duration::ZERO)
    })?;
    drop(on_gpu);
    let distances = &bytemuck::cast_slice::<_, T>(&words[count..])[..count];
    let distances = memory::collect(distances.iter().copied())?;
    words.truncate(count);
    words.shrink_to_fit();
    Ok(Nearest::new(
        View::owning(words, shape, strides).into_table(),
        View::owning(distances, shape, strides).into_table(),
    ))
}

/// A pair that is handed over, on either side of a download.
fn bytes_in_a_pair<T: Simd>() -> u64 {
    2 * Block::<T>::BYTES_IN_A_PAIR
}

pub(super) fn run_for_within<T: Simd>(job: Distances<T>, resident: bool) -> Result<Run<T>> {
    Run::new(job, resident, PAIRS_IN_A_PIECE.0 * bytes_in_a_pair::<T>())
}

/// As [`bytes_for_least`].
fn bytes_for_below<T: Simd>(run: &Run<T>) -> (u64, u64) {
    let per_cell = match run.gpu {
        Some(_) => selection::gpu::BYTES_A_CELL_FOR_BELOW,
        None => selection::cpu::BYTES_A_CELL_FOR_BELOW,
    };
    (PAIRS_IN_A_PIECE.0 * bytes_in_a_pair::<T>(), per_cell)
}

/// Beyond what the run needs.
pub(super) fn least_bytes_within<T: Simd>(run: &Run<T>) -> u64 {
    let (fixed, per_cell) = bytes_for_below(run);
    Blocks::least_bytes(run, fixed, per_cell)
}

pub(super) fn within<T: Simd>(
    run: &mut Run<T>,
    radius: T,
    delivery: &mut Delivery<T>,
    role: Role<T>,
) -> Result<()> {
    let (device, in_a_pair, (least, per_cell)) = (
        run.job.device,
        bytes_in_a_pair::<T>() + 2 * delivery.extra_bytes,
        bytes_for_below(run),
    );
    let mut blocks = Blocks::new(run, least, per_cell, role)?;
    let more = (blocks.spare / 4 / in_a_pair).min(PAIRS_IN_A_PIECE.1 - PAIRS_IN_A_PIECE.0);
    blocks.spare -= more * in_a_pair;
    let most = (PAIRS_IN_A_PIECE.0 + more) as usize;
    let bytes = blocks.run.problem.extent.bytes::<T>();
    let downloads = blocks.run.gpu.is_some()
        && !delivery.is_resident
        && bytes <= MOST_BYTES_TO_DOWNLOAD.min(blocks.spare / 2).into();
    if downloads {
        blocks.spare -= bytes as u64;
    }

    blocks.each(&mut |extent, cells| {
        let (wanted, mut taking) = ((radius, most), Duration::ZERO);
        let mut take = |block| {
            let started = Instant::now();
            (delivery.take)(block)?;
            taking += started.elapsed();
            Ok(())
        };
        match cells {
            BlockDistances::Host(cells) => {
                selection::cpu::below(&device.cpu, (extent, cells), wanted, &mut take)
            }
            BlockDistances::Gpu(cells) if downloads => {
                let mut copy = memory::allocate(extent.len() as usize)?;
                cells.read(0, &mut copy)?;
                selection::cpu::below(&device.cpu, (extent, &copy), wanted, &mut take)
            }
            BlockDistances::Gpu(cells) => {
                selection::gpu::below(Cells::Of(extent), cells, wanted, &mut take)
            }
        }?;
        Ok(taking)
    })
}

/// Whether a run is a job of its own, or some rows that another search has left.
pub(super) enum Role<'b, 'r, T> {
    Whole(Unchecked<'b, T>),
    Part(&'b mut Reporter<'r>),
}

/// A block's distances.
enum BlockDistances<'a, T> {
    Host(&'a [T]),
    /// From its start.
    Gpu(&'a Buffer),
}

impl<'a, T> BlockDistances<'a, T> {
    fn on_host(self) -> &'a [T] {
        match self {
            Self::Host(cells) => cells,
            Self::Gpu(_) => unreachable!("the job runs on the CPU"),
        }
    }

    fn on_gpu(self) -> &'a Buffer {
        match self {
            Self::Gpu(cells) => cells,
            Self::Host(_) => unreachable!("the job runs on a GPU"),
        }
    }
}

/// Picks from a block that is not empty, and gives the time that it spent in the caller's callback.
type Pick<'a, T> = dyn FnMut(&Extent, BlockDistances<T>) -> Result<Duration> + 'a;

/// A job that has the memory for blocks of one row.
struct Blocks<'b, 'a, 'r, T> {
    run: &'b mut Run<'a, T>,
    bytes_in_a_cell: u64,
    /// The memory beyond that.
    spare: u64,
    role: Role<'b, 'r, T>,
}

impl<'b, 'a, 'r, T: Simd> Blocks<'b, 'a, 'r, T> {
    /// Picking takes `fixed` bytes, and `per_cell` more for each cell of a block.
    fn least_bytes(run: &Run<T>, fixed: u64, per_cell: u64) -> u64 {
        fixed + run.problem.extent.longest_row() * (size_of::<T>() as u64 + per_cell)
    }

    fn new(
        run: &'b mut Run<'a, T>,
        fixed: u64,
        per_cell: u64,
        role: Role<'b, 'r, T>,
    ) -> Result<Self> {
        let needed = run
            .needed
            .saturating_add(Self::least_bytes(run, fixed, per_cell));
        Ok(Self {
            spare: run.job.device.spare_memory(needed)?,
            run,
            bytes_in_a_cell: size_of::<T>() as u64 + per_cell,
            role,
        })
    }

    fn each(self, pick: &mut Pick<T>) -> Result<()> {
        let (run, spare) = (self.run, self.spare);
        let (mut given, mut unchecked) = match self.role {
            Role::Whole(unchecked) => (None, unchecked),
            Role::Part(reporter) => (Some(reporter), Unchecked(None)),
        };
        // The CPU's threads get half of what is spare, for their copies of rows.
        let (for_blocks, usual_bytes) = match run.gpu {
            Some(_) => (spare, BYTES_IN_A_GPU_BLOCK),
            None => (spare / 2, BYTES_IN_A_BLOCK),
        };
        let (row, usual) = (
            run.problem.extent.longest_row(),
            usual_bytes / size_of::<T>() as u64,
        );
        let length = run.block_length(
            (ENOUGH_ROWS * row).clamp(usual, MOST_GROWTH * usual),
            (row + for_blocks / self.bytes_in_a_cell).min(MOST_CELLS_IN_A_BLOCK),
        );

        run.take_in_points()?;
        let (device, extent) = (run.job.device, &run.problem.extent);
        let backend = run.place().backend();
        let mut in_order = |search: &mut dyn FnMut(&Extent) -> Result<Duration>| {
            let mut with = |reporter: &mut Reporter| {
                for block in extent.blocks(length).filter(|block| block.len() > 0) {
                    let started = Instant::now();
                    let in_callback = search(&block)?;
                    reporter.advance(block.len(), started.elapsed().saturating_sub(in_callback))?;
                }
                Ok(())
            };
            match &mut given {
                Some(reporter) => with(reporter),
                None => with(&mut Reporter::start(
                    extent.len(),
                    backend,
                    &mut run.job.progress,
                )?),
            }
        };
        match run.gpu {
            Some(gpu) => {
                let plan = Plan::new(device, gpu, &run.problem)?;
                let cells = gpu.allocate::<T>(length)?;
                in_order(&mut |block| {
                    plan.queue(block, &cells, &mut |_| Ok(()))?;
                    unchecked.check::<T>(device, &cells)?;
                    pick(block, BlockDistances::Gpu(&cells))
                })
            }
            None => {
                let mut workers = Workers::new(&device.cpu, &run.problem, spare - for_blocks)?;
                let mut cells = memory::allocate(length as usize)?;
                in_order(&mut |block| {
                    let cells = &mut cells[..block.len() as usize];
                    workers.fill(block, cells, &mut |_| Ok(()))?;
                    pick(block, BlockDistances::Host(cells))
                })
            }
        }
    }
}
