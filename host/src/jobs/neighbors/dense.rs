//! The search for any function at any width. It has `distances` compute a block of whole rows at a time,
//! and picks from each block where it lies.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::delivery::{Block, Delivery};
use super::{Nearest, selection};
use crate::base::memory;
use crate::base::progress::Reporter;
use crate::data::resident::Resident;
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
/// The pairs that are handed over at once.
const PAIRS_IN_A_PIECE: (u64, u64) = (256, 1 << 20);

pub(super) fn nearest<T: Simd>(
    mut job: Distances<T>,
    k: usize,
    resident: bool,
) -> Result<Nearest<T>> {
    let (device, is_one_set) = (job.device, job.others.is_none());
    job.is_square = is_one_set;
    let (shape, strides) = ((job.points.rows(), k), Strides::row_major(k));
    let count = shape.0 as u64 * k as u64;
    let bytes = count * (size_of::<usize>() + size_of::<T>()) as u64;
    let with_download = if resident { bytes } else { 2 * bytes };
    let run = Run::new(job, resident, with_download)?;

    match run.gpu {
        Some(gpu) => {
            let per_cell = selection::gpu::BYTES_A_CELL_FOR_LEAST;
            let blocks = Blocks::new(run, with_download, per_cell)?;
            if resident || bytes > MOST_BYTES_IN_ONE_TRIP {
                nearest_left_on_gpu(gpu, blocks, shape)
            } else {
                nearest_from_gpu(gpu, blocks, shape)
            }
        }
        None => {
            let lists = selection::cpu::bytes_for_least(&device.cpu, k);
            let blocks = Blocks::new(run, bytes + lists, 0)?;
            let length = usize::try_from(count).unwrap_or(usize::MAX);
            let (mut indices, mut distances) =
                (memory::allocate(length)?, memory::allocate(length)?);
            blocks.each(&mut |extent, cells| {
                let found = (indices.as_mut_slice(), distances.as_mut_slice());
                selection::cpu::least(&device.cpu, extent, cells.on_host(), (k, is_one_set), found);
                Ok(Duration::ZERO)
            })?;
            Ok(Nearest {
                indices: View::owning(indices, shape, strides).into_table(),
                distances: View::owning(distances, shape, strides).into_table(),
            })
        }
    }
}

fn nearest_left_on_gpu<T: Simd>(
    gpu: &Arc<Gpu>,
    blocks: Blocks<T>,
    shape @ (rows, k): (usize, usize),
) -> Result<Nearest<T>> {
    assert!(blocks.run.problem.extent.rows.end <= rows);
    let is_one_set = blocks.run.problem.others.is_none();
    let (count, strides) = (rows as u64 * k as u64, Strides::row_major(k));
    let (indices, distances) = (gpu.allocate::<u64>(count)?, gpu.allocate::<T>(count)?);
    let tables = (indices.global(), distances.global());
    blocks.each(&mut |extent, cells| {
        // SAFETY: the tables have `k` places for every row, as asserted, and the job has checked `k`.
        unsafe { selection::gpu::least::<T>(extent, cells.on_gpu(), (k, is_one_set), tables)? };
        gpu.wait().map(|()| Duration::ZERO)
    })?;
    Ok(Nearest {
        indices: Resident::new(indices, shape, strides).into_table(),
        distances: Resident::new(distances, shape, strides).into_table(),
    })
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
        unsafe { selection::gpu::least::<T>(extent, cells.on_gpu(), (k, is_one_set), tables)? };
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
    Ok(Nearest {
        indices: View::owning(words, shape, strides).into_table(),
        distances: View::owning(distances, shape, strides).into_table(),
    })
}

pub(super) fn within<T: Simd>(job: Distances<T>, radius: T, delivery: Delivery<T>) -> Result<()> {
    // On either side of a download.
    let in_a_pair = 2 * Block::<T>::BYTES_IN_A_PAIR;
    let (device, least) = (job.device, PAIRS_IN_A_PIECE.0 * in_a_pair);
    let run = Run::new(job, delivery.is_resident, least)?;
    let per_cell = match run.gpu {
        Some(_) => selection::gpu::BYTES_A_CELL_FOR_BELOW,
        None => selection::cpu::BYTES_A_CELL_FOR_BELOW,
    };
    let mut blocks = Blocks::new(run, least, per_cell)?;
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
            BlockDistances::Gpu(cells) => selection::gpu::below(extent, cells, wanted, &mut take),
        }?;
        Ok(taking)
    })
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
struct Blocks<'a, T> {
    run: Run<'a, T>,
    bytes_in_a_cell: u64,
    /// The memory beyond that.
    spare: u64,
}

impl<'a, T: Simd> Blocks<'a, T> {
    /// Picking takes `fixed` bytes, and `per_cell` more for each cell of a block.
    fn new(run: Run<'a, T>, fixed: u64, per_cell: u64) -> Result<Self> {
        let bytes_in_a_cell = size_of::<T>() as u64 + per_cell;
        let least = fixed + run.problem.extent.longest_row() * bytes_in_a_cell;
        let needed = run.needed.saturating_add(least);
        Ok(Self {
            spare: run.job.device.spare_memory(needed)?,
            run,
            bytes_in_a_cell,
        })
    }

    fn each(self, pick: &mut Pick<T>) -> Result<()> {
        let (mut run, spare) = (self.run, self.spare);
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
        let backend = run.gpu.map_or(Backend::Cpu, |gpu| gpu.backend());
        let mut in_order = |search: &mut dyn FnMut(&Extent) -> Result<Duration>| {
            let mut reporter = Reporter::start(extent.len(), backend, &mut run.job.progress)?;
            for block in extent.blocks(length).filter(|block| block.len() > 0) {
                let started = Instant::now();
                let in_callback = search(&block)?;
                reporter.advance(block.len(), started.elapsed().saturating_sub(in_callback))?;
            }
            Ok(())
        };
        match run.gpu {
            Some(gpu) => {
                let plan = Plan::new(device, gpu, &run.problem)?;
                let cells = gpu.allocate::<T>(length)?;
                in_order(&mut |block| {
                    plan.queue(block, &cells, &mut |_| Ok(()))?;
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
