//! Picks a back end for a `product` job, shares out the memory, and delivers the result.

use std::ops::Range;
use std::sync::Arc;

use super::cpu::Filler;
use super::gpu::Plan;
use super::problem::{Job, Problem};
use crate::base::element::Bits;
use crate::base::error::require;
use crate::base::memory;
use crate::base::progress::{Reporter, in_steps};
use crate::data::resident::Resident;
use crate::data::table::{BitsTable, View};
use crate::runtime::gpu::Gpu;
use crate::runtime::pipeline::blocks;
use crate::runtime::pipeline::blocks::{BYTES_IN_A_BLOCK, Stream, buffer_count};
use crate::runtime::transfer;
use crate::{Backend, Error, Result, Table};

/// What each CPU thread fills between reports of progress: about 0.1 s of fresh memory.
const BYTES_IN_A_STEP: usize = 256 << 20;

type Take<'a> = dyn FnMut(u64, BitsTable<'_>) -> Result<()> + 'a;

/// Evaluates the body on the job's [`Run`], whose code is then compiled once for each size of cell.
macro_rules! with_run {
    ($job:ident, $resident:expr, |$run:ident| $body:expr) => {
        with_run!($job, $resident, $run, $body, 1: u8, 2: u16, 4: u32, _: u64)
    };
    ($job:ident, $resident:expr, $run:ident, $body:expr, $($bytes:tt: $bits:ty),*) => {
        match $job.cell_bytes {
            $($bytes => Run::<$bits>::new($job, $resident).and_then(|$run| $body),)*
        }
    };
}

/// The whole result, on the host unless it is to be `resident`.
pub(super) fn whole(job: Job, resident: bool) -> Result<BitsTable<'static>> {
    with_run!(job, resident, |run| run.whole(resident).map(BitsTable::new))
}

/// `output` is aligned for the job's cells.
pub(super) fn fill(job: Job, output: &mut [u8]) -> Result<()> {
    with_run!(job, false, |run| run.fill(bytemuck::cast_slice_mut(output)))
}

pub(super) fn stream(job: Job, take: &mut Take) -> Result<()> {
    with_run!(job, false, |run| run.stream(take))
}

/// A job whose back end is chosen, and which has read nothing yet.
struct Run<'a, B> {
    job: Job<'a>,
    problem: Problem<'a, B>,
    gpu: Option<&'a Arc<Gpu>>,
    /// The least memory that it needs, besides the result or its blocks.
    needed: u64,
}

impl<'a, B: Bits> Run<'a, B> {
    fn new(job: Job<'a>, resident: bool) -> Result<Self> {
        let problem = Problem::new(&job)?;
        let residents = problem.lists.iter().filter_map(Table::resident);
        // The CPU fills its memory faster than it could fetch the rows from a GPU.
        let gpu = job.device.gpu_for(residents, resident)?;
        let needed = match gpu {
            Some(_) => Plan::bytes(&problem),
            None => Filler::bytes(&problem),
        };
        Ok(Self {
            job,
            problem,
            gpu,
            needed,
        })
    }

    fn whole(mut self, resident: bool) -> Result<Table<'static, B>> {
        let (problem, device) = (&self.problem, self.job.device);
        let bytes = problem.cells() * size_of::<B>() as u128;
        let blame = |error: Error| error.blaming_result(bytes);
        let saturated = |count: u128| usize::try_from(count).unwrap_or(usize::MAX);
        self.needed = self.needed.saturating_add(saturated(bytes) as u64);
        device.spare_memory(self.needed).map_err(blame)?;
        let shape = (saturated(problem.row_count().into()), problem.width);
        let (cells, strides) = (saturated(problem.cells()), problem.strides(shape.0));

        let Some(gpu) = self.gpu.filter(|_| resident) else {
            let mut values = memory::allocate(cells).map_err(blame)?;
            self.fill(&mut values).map_err(blame)?;
            return Ok(View::owning(values, shape, strides).into_table());
        };
        let buffer = gpu.allocate::<B>(cells as u64).map_err(blame)?;
        let plan = Plan::new(gpu, problem)?;
        let reporter = Reporter::start(cells as u64, gpu.backend(), &mut self.job.progress)?;
        // The largest memory is full within a step's time, so there is nothing to report on the way.
        plan.fill(&problem.rows, &buffer)?;
        reporter.finish()?;
        Ok(Resident::new(buffer, shape, strides).into_table())
    }

    fn fill(mut self, output: &mut [B]) -> Result<()> {
        let (problem, cpu) = (&self.problem, &self.job.device.cpu);
        require!(
            problem.cells() == output.len() as u128,
            "{} rows of {} have {} values, and the output has room for {}",
            problem.row_count(),
            problem.width,
            problem.cells(),
            output.len()
        );
        if self.gpu.is_some() {
            return self.fill_from_gpu(output);
        }
        self.job.device.spare_memory(self.needed)?;
        let filler = Filler::new(cpu, problem)?;
        let most_cells = BYTES_IN_A_STEP.saturating_mul(cpu.threads()) / size_of::<B>();
        let (total, progress) = (output.len() as u64, &mut self.job.progress);
        in_steps(0..total, Backend::Cpu, progress, |left| {
            let first = left.start as usize;
            let length = (output.len() - first).min(most_cells.next_multiple_of(problem.width));
            filler.fill(&problem.rows, first..first + length, output);
            Ok(length as u64)
        })
    }

    fn fill_from_gpu(self, output: &mut [B]) -> Result<()> {
        let (first_row, width) = (self.problem.rows.start, self.problem.columns_in_a_sheet());
        let cells_in_a_sheet = self.problem.row_count() as usize * width;
        let rows_in_a_block = self.rows_in_a_block()?;
        transfer::fault_in(output);
        self.in_blocks(rows_in_a_block, &mut |rows, values| {
            let start = (rows.start - first_row) as usize * width;
            let parts = values.chunks((rows.end - rows.start) as usize * width);
            for (part, sheet) in parts.zip(output.chunks_mut(cells_in_a_sheet)) {
                transfer::copy(part, &mut sheet[start..][..part.len()]);
            }
            Ok(())
        })
    }

    fn stream(self, take: &mut Take) -> Result<()> {
        let (width, is_column_major) = (self.problem.width, self.problem.is_column_major);
        let rows_in_a_block = self.rows_in_a_block()?;
        self.in_blocks(rows_in_a_block, &mut |rows, values| {
            let count = (rows.end - rows.start) as usize;
            let strides = if is_column_major {
                (1, count)
            } else {
                (width, 1)
            };
            let block = Table::from_strides(values, (count, width), strides)?;
            take(rows.start, BitsTable::new(block))
        })
    }

    fn rows_in_a_block(&self) -> Result<u64> {
        let row_bytes = (self.problem.width.max(1) * size_of::<B>()) as u64;
        let least = row_bytes * buffer_count(self.gpu.is_some());
        let device = self.job.device;
        let spare = device.spare_memory(self.needed.saturating_add(least))?;
        let rows = (1 + spare / least).min(BYTES_IN_A_BLOCK / row_bytes);
        Ok(rows.min(self.problem.row_count()).max(1))
    }

    fn in_blocks(mut self, rows: u64, take: &mut blocks::Take<Range<u64>, B>) -> Result<()> {
        let (problem, cpu) = (&self.problem, &self.job.device.cpu);
        let block = |start: u64| {
            let count = rows.min(problem.rows.end - start);
            (count, start..start + count)
        };
        let stream = Stream {
            cpu,
            blocks: problem.rows.clone().step_by(rows as usize).map(block),
            longest: rows,
            total: problem.row_count(),
            values_in_a_piece: problem.width as u64,
            progress: &mut *self.job.progress,
            take,
        };
        match self.gpu {
            Some(gpu) => {
                let plan = Plan::new(gpu, problem)?;
                stream.on_gpu(gpu, |rows, buffer| plan.fill(rows, buffer))
            }
            None => {
                let filler = Filler::new(cpu, problem)?;
                stream.on_cpu(|rows, values| {
                    filler.fill(rows, 0..values.len(), values);
                    Ok(())
                })
            }
        }
    }
}
