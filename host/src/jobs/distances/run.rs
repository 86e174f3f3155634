//! Picks a back end for a `distances` job, shares out the memory, and delivers the result.

use std::sync::Arc;

use super::cpu::Workers;
use super::extent::Extent;
use super::gpu::Plan;
use super::gpu::skinny::Long;
use super::matrix::{Values, allocate};
use super::own::Function;
use super::problem::Problem;
use super::{DistanceMatrix, Distances, ResidentDistances};
use crate::base::float::{HasNative, precompile};
use crate::base::progress::Reporter;
use crate::base::ranks::Team;
use crate::data::place::Place;
use crate::runtime::gpu::{Buffer, Gpu};
use crate::runtime::pipeline::blocks::{BYTES_IN_A_BLOCK, Stream, buffer_count};
use crate::runtime::simd::Simd;
use crate::runtime::transfer;
use crate::{Backend, Error, Result, Table};

/// Each block goes over every column, which for wide rows takes up to this many rows to repay.
const MOST_ROWS_TO_REPAY: u64 = 256;
/// On the CPU, a square of this size and [cost](Problem::cost) is streamed as one block, as mirroring
/// it saves more than the overlap would.
const MOST_BYTES_IN_ONE_BLOCK: u64 = 1 << 30;
const LEAST_COST_OF_ONE_BLOCK: f64 = 256.0;
/// A block's [cost](Problem::cost) on each CPU thread, and on a GPU: about 0.15 s.
const MOST_COST_IN_A_BLOCK: (f64, f64) = (5e9, 2e12);

/// Against so few rows, a CPU compares another set's booleans as soon as it would pack them.
const FEW_ROWS_ON_THE_CPU: usize = 16;

pub(crate) type Take<'a, T> = dyn FnMut(DistanceMatrix<'_, T>) -> Result<()> + 'a;

#[inline(never)]
pub(crate) fn extent<H: HasNative>(job: &Distances<H::Native>) -> Result<Extent> {
    Ok(Problem::new(job)?.extent)
}

/// The whole result, on the host unless it is to be `resident`.
#[inline(never)]
pub(crate) fn whole<H: HasNative>(
    job: Distances<H::Native>,
    resident: bool,
) -> Result<ResidentDistances<H::Native>> {
    let mut run = Run::new(job, resident, 0)?;
    let extent = run.problem.extent.clone();
    let blame = |error: Error| error.blaming_result(extent.bytes::<H::Native>());
    let bytes = u64::try_from(extent.bytes::<H::Native>()).unwrap_or(u64::MAX);
    // Alone first, so that a limit too low even for streaming is not blamed on the result.
    run.job.device.spare_memory(run.needed)?;
    run.needed = run.needed.saturating_add(bytes);
    let spare = run.job.device.spare_memory(run.needed).map_err(blame)?;

    let values = match run.gpu {
        None => Values::Host(run.on_cpu(allocate(&extent)?, spare)?),
        Some(gpu) if resident => {
            Values::Gpu(run.on_gpu(gpu, gpu.allocate::<H::Native>(extent.len()).map_err(blame)?)?)
        }
        Some(gpu) => {
            let mut values = allocate(&extent)?;
            // Blocks can mirror only within themselves, so such a square stays whole if it can.
            let stays_whole =
                (run.problem.mirrors() || bytes < transfer::LEAST_STAGED_BYTES) && bytes <= spare;
            match stays_whole.then(|| gpu.allocate::<H::Native>(extent.len())) {
                Some(Ok(buffer)) => run.on_gpu(gpu, buffer)?.download(&mut values)?,
                None | Some(Err(Error::OutOfMemory { .. })) => {
                    transfer::fault_in(&mut values);
                    let mut rest = values.as_mut_slice();
                    run.in_blocks(&mut |block| {
                        let output = rest.split_off_mut(..block.values().len());
                        transfer::copy(
                            block.values(),
                            output.expect("the blocks add up to the whole"),
                        );
                        Ok(())
                    })
                    .map_err(blame)?;
                }
                Some(Err(error)) => return Err(error),
            }
            Values::Host(values)
        }
    };
    Ok(ResidentDistances { extent, values })
}

#[inline(never)]
pub(crate) fn stream<H: HasNative>(
    job: Distances<H::Native>,
    take: &mut Take<H::Native>,
) -> Result<()> {
    let run = Run::new(job, false, 0)?;
    let extent = run.problem.extent.clone();
    let room = run.job.device.memory_limit.saturating_sub(run.needed);
    let repays_one_block =
        run.gpu.is_none() && run.problem.mirrors() && run.problem.cost() >= LEAST_COST_OF_ONE_BLOCK;
    if repays_one_block
        && extent.bytes::<H::Native>() <= (room / 2).min(MOST_BYTES_IN_ONE_BLOCK).into()
    {
        let values = run.on_cpu(allocate(&extent)?, room / 2)?;
        return take(DistanceMatrix::new(extent, values));
    }
    run.in_blocks(take)
}

precompile!(extent, whole, stream);

/// A job whose back end is chosen, and which has read nothing yet.
pub(crate) struct Run<'a, T> {
    pub job: Distances<'a, T>,
    pub problem: Problem<'a, T>,
    pub gpu: Option<&'a Arc<Gpu>>,
    /// The least memory that it needs, besides blocks of the result.
    pub needed: u64,
}

impl<'a, T: Simd> Run<'a, T> {
    /// On a GPU, the caller would need `besides` bytes of its own.
    pub fn new(job: Distances<'a, T>, resident: bool, besides: u64) -> Result<Self> {
        let (device, mut problem) = (job.device, Problem::new(&job)?);
        let for_spread = problem.spread_bytes(job.metric.metric());
        let on_gpu = for_spread.saturating_add(Plan::bytes(&problem));
        let instructions = problem.cost() * problem.extent.len() as f64;
        let with_blocks = on_gpu.saturating_add(least_block_bytes::<T>(&problem.extent, true));
        let has_kernels = match &problem.function {
            Some(Function::Term(term)) => term.has_kernels(device),
            _ => true,
        };
        let suits_gpu = resident
            || (has_kernels
                && with_blocks.saturating_add(besides) <= device.memory_limit
                && device.repays_a_gpu::<T>(instructions, &Team::default())?);
        let tables = problem.tables().chain(problem.attributes.iter().flatten());
        let gpu = device.gpu_for(tables.filter_map(Table::resident), suits_gpu)?;
        problem.gpu = gpu;
        let needed = match gpu {
            Some(_) => on_gpu,
            None => for_spread.saturating_add(Workers::least_bytes(&problem)),
        };
        Ok(Self {
            job,
            problem,
            gpu,
            needed,
        })
    }

    pub fn place(&self) -> Place<'a> {
        let cpu = &self.job.device.cpu;
        self.gpu.map_or(Place::Cpu(cpu), Place::Gpu)
    }

    /// Does all that needs the tables read before a schedule starts.
    pub fn take_in_points(&mut self) -> Result<()> {
        // With so few rows in one set, to read the other is all the work.
        let extent = &self.problem.extent;
        let only_reads = match self.gpu {
            Some(_) => Long::of(&self.problem).is_some(),
            None => extent.rows.len().min(extent.columns) <= FEW_ROWS_ON_THE_CPU,
        };
        if !only_reads {
            self.problem.pack_booleans()?;
        }
        self.problem.take_in_points(&self.job)
    }

    /// The most values in a block of rows: about those `wanted`, and `affordable` unless one row is not.
    pub fn block_length(&self, wanted: u64, affordable: u64) -> u64 {
        let extent = &self.problem.extent;
        let most_cost = match self.gpu {
            Some(_) => MOST_COST_IN_A_BLOCK.1,
            None => MOST_COST_IN_A_BLOCK.0 * self.job.device.cpu.threads() as f64,
        };
        let in_time = (most_cost / self.problem.cost()) as u64;
        // With half as many rows as the width, the two blocks are no larger than the columns' table.
        let rows_to_repay = u64::from(self.problem.width / 2).min(MOST_ROWS_TO_REPAY);
        let is_heavy = self.problem.variant.kind.is_heavy();
        let repaying = if is_heavy {
            0
        } else {
            extent.longest_row().saturating_mul(rows_to_repay)
        };
        wanted
            .min(in_time)
            .max(repaying)
            .min(affordable)
            .clamp(extent.longest_row(), extent.len())
    }

    fn on_cpu(mut self, mut values: Vec<T>, spare: u64) -> Result<Vec<T>> {
        self.take_in_points()?;
        let extent = &self.problem.extent;
        let mut workers = Workers::new(&self.job.device.cpu, &self.problem, spare)?;
        let mut reporter = Reporter::start(extent.len(), Backend::Cpu, &mut self.job.progress)?;
        workers.fill(extent, &mut values, &mut |share| reporter.part_way(share))?;
        reporter.finish()?;
        Ok(values)
    }

    fn on_gpu(mut self, gpu: &Arc<Gpu>, buffer: Buffer) -> Result<Buffer> {
        self.take_in_points()?;
        let extent = &self.problem.extent;
        let plan = Plan::new(self.job.device, gpu, &self.problem)?;
        let mut reporter = Reporter::start(extent.len(), gpu.backend(), &mut self.job.progress)?;
        plan.fill(extent, &buffer, &mut |share| reporter.part_way(share))?;
        reporter.finish()?;
        Ok(buffer)
    }

    fn in_blocks(mut self, take: &mut Take<T>) -> Result<()> {
        let (device, extent) = (self.job.device, self.problem.extent.clone());
        let least = least_block_bytes::<T>(&extent, self.gpu.is_some());
        let spare = device.spare_memory(self.needed.saturating_add(least))?;
        // The CPU's threads get half of what is spare, for their copies of rows.
        let for_blocks = if self.gpu.is_some() { spare } else { spare / 2 };
        let affordable =
            (least + for_blocks) / buffer_count(self.gpu.is_some()) / size_of::<T>() as u64;
        let length = self.block_length(BYTES_IN_A_BLOCK / size_of::<T>() as u64, affordable);

        self.take_in_points()?;
        let stream = Stream {
            cpu: &device.cpu,
            blocks: extent.blocks(length).map(|block| (block.len(), block)),
            longest: length,
            total: extent.len(),
            values_in_a_piece: 1,
            progress: &mut *self.job.progress,
            take: &mut |block: &Extent, values| take(DistanceMatrix::new(block.clone(), values)),
        };
        match self.gpu {
            Some(gpu) => {
                let plan = Plan::new(self.job.device, gpu, &self.problem)?;
                stream.on_gpu(gpu, |block, buffer| {
                    plan.fill(block, buffer, &mut |_| Ok(()))
                })
            }
            None => {
                let mut workers = Workers::new(&device.cpu, &self.problem, spare - for_blocks)?;
                stream.on_cpu(|block, values| workers.fill(block, values, &mut |_| Ok(())))
            }
        }
    }
}

fn least_block_bytes<T>(extent: &Extent, on_gpu: bool) -> u64 {
    extent
        .longest_row()
        .saturating_mul(buffer_count(on_gpu) * size_of::<T>() as u64)
}
