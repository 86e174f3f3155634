//! Picks a back end for a function of a product's rows, and finds the rows that are wanted.

use std::sync::Arc;
use std::time::Instant;

use tuplewise_gpu::jobs::product::kernels::kept::By;
use tuplewise_gpu::jobs::product::{Goal, Tiling};
use tuplewise_gpu::ops::reduce::{Statistics, Summary};

use super::collector::Collector;
use super::kept::Kept;
use super::plan::plan;
use super::problem::{Code, Problem};
use super::sweeper::{RANKING, Sweeper, collecting, reducing};
use super::ties::{Judge, Ties};
use super::{Function, Input, List, best};
use crate::base::error::require;
use crate::base::float::{HasNative, precompile};
use crate::base::memory;
use crate::base::progress::{Callback, Reporter};
use crate::base::ranks::Team;
use crate::data::place::Place;
use crate::data::table::with_bits;
use crate::jobs::product::problem::Space;
use crate::jobs::product::{cpu, gpu, problem};
use crate::runtime::gpu::Gpu;
use crate::runtime::simd::Simd;
use crate::{Backend, Device, Float, Result};

/// The rows that are collected at once, and the most memory that they may take.
const MOST_ROWS_IN_A_BLOCK: u64 = Tiling::MOST_ROWS;
const MOST_BYTES_IN_A_BLOCK: u64 = 256 << 20;
/// Less would make tiles of a few rows, which take a hundred times as long.
const LEAST_BYTES_IN_A_BLOCK: u64 = 64 << 10;
/// A row's number and value, with the copies that sorting them makes.
const BYTES_FOR_A_FOUND_ROW: u64 = 64;

#[derive(Clone, Copy)]
pub(crate) enum Wanted {
    /// The rows that are kept.
    InOrder,
    /// The first so many of them, by their values.
    Best { count: usize, by: By },
}

/// Takes some rows, of which there is at least one.
pub(crate) type Take<'a, T> = dyn FnMut(Kept<T>) -> Result<()> + 'a;

pub(crate) struct Job<'a, T> {
    pub(super) device: &'a Device,
    /// For the cells of the rows that it gives.
    pub(super) product: problem::Job<'a>,
    gpu: Option<&'a Arc<Gpu>>,
    has_kernels: bool,
    /// If there are near ties, its test passes only the rows that are sure.
    problem: Problem<'a, T>,
    ties: Option<Ties<'a, T>>,
    /// The memory of a row in the result, with its number and value.
    pub(super) row_bytes: u64,
    pub(super) team: Team<'a>,
    progress: Box<Callback<'a>>,
}

/// One pass over a job's rows.
#[derive(Clone, Copy)]
pub(super) struct Sweep<'s, 'a, T> {
    pub device: &'a Device,
    pub gpu: Option<&'a Arc<Gpu>>,
    pub problem: &'s Problem<'a, T>,
    /// Has the last word on the rows that are collected in order.
    pub judge: Option<&'s Judge<'a, T>>,
    /// If most of those may be sure to pass: the job whose test passes only the others.
    pub doubtful: Option<&'s Problem<'a, T>>,
    /// The part of the memory limit that is not this sweep's.
    pub bytes_in_use: u64,
    pub row_bytes: u64,
    pub team: &'s Team<'a>,
}

impl<'a, T: Float> Job<'a, T> {
    #[inline(never)]
    pub(super) fn new(
        product: problem::Job<'a>,
        space: Space,
        inputs: Vec<Input<'a, T>>,
        function: Function<T>,
    ) -> Result<Self> {
        let lists = Vec::from_iter(inputs.iter().map(|input| input.list.clone()));
        let fits = |(list, &(length, _)): (&List<T>, &(u64, usize))| match list {
            List::Stored(table) => length == 0 || table.shape() == (length as usize, 1),
            List::Steps(_) => true,
        };
        require!(
            lists.len() == product.shapes.len() && lists.iter().zip(&product.shapes).all(fits),
            "the lists do not have the product's lengths"
        );
        let (device, (problem, ties)) = (product.device, plan(&space, &inputs, &lists, function)?);
        let of_ties = ties.as_ref().map_or(0, |ties| ties.doubtful.instructions());
        let instructions = problem.row_count() as f64 * f64::from(problem.instructions() + of_ties);
        let has_kernels = match &problem.code {
            Code::Formulas(_) => true,
            Code::InRust(function) => function.has_kernels(device),
        };
        let own = product
            .lists()
            .iter()
            .filter_map(|list| with_bits!(list, |list| list.resident()));
        let given = lists.iter().filter_map(|list| match list {
            List::Stored(table) => table.resident(),
            List::Steps(_) => None,
        });
        Ok(Self {
            device,
            gpu: device.gpu_for(
                own.chain(given),
                device.repays_a_gpu::<T>(instructions, &product.team)? && has_kernels,
            )?,
            has_kernels,
            product: product.bare(),
            problem,
            ties,
            row_bytes: (space.radices.len() * product.cell_bytes + 8 + size_of::<T>()) as u64,
            team: product.team,
            progress: product.progress,
        })
    }
}

/// Gives `work` the back end, with room to collect so many rows at once, if any.
fn with_sweeper<T: Simd, R>(
    (device, gpu): (&Device, Option<&Arc<Gpu>>),
    problem: &Problem<T>,
    goals: &[Goal],
    (room, spare_bytes): (Option<u64>, u64),
    work: impl FnOnce(&mut dyn Sweeper<T>) -> Result<R>,
) -> Result<R> {
    match gpu {
        Some(gpu) => work(&mut gpu::sweep::Plan::new(
            device,
            gpu,
            problem,
            goals,
            room,
            spare_bytes,
        )?),
        None => work(&mut cpu::sweep::Workers::new(
            &device.cpu,
            problem,
            goals,
            room,
            spare_bytes,
        )?),
    }
}

impl<'a, T: Simd> Job<'a, T> {
    fn run<R>(
        mut self,
        work: impl FnOnce(Sweep<'_, 'a, T>, Option<Ties<'a, T>>, &mut Callback) -> Result<R>,
    ) -> Result<R> {
        let sweep = Sweep {
            device: self.device,
            gpu: self.gpu,
            problem: &self.problem,
            judge: None,
            doubtful: None,
            bytes_in_use: 0,
            row_bytes: self.row_bytes,
            team: &self.team,
        };
        work(sweep, self.ties, &mut self.progress)
    }

    /// Where [`Device::upload`] would put a table. The job then runs there too, if it can.
    pub(super) fn place_of_uploads(&mut self) -> Result<Place<'a>> {
        let gpu = self.device.gpu_for(None, true)?;
        self.gpu = self.gpu.or(gpu.filter(|_| self.has_kernels));
        Ok(gpu.map_or(Place::Cpu(&self.device.cpu), Place::Gpu))
    }

    /// What a GPU needs to collect rows, however few.
    pub(super) fn least_bytes_on_a_gpu(&self) -> u64 {
        gpu::sweep::Plan::least_bytes(&self.problem).saturating_add(LEAST_BYTES_IN_A_BLOCK)
    }

    /// As [`Sweep::select`].
    #[inline(never)]
    pub(super) fn select(self, wanted: Wanted, take: &mut Take<T>) -> Result<()> {
        self.run(|sweep, ties, progress| match ties {
            Some(ties) => ties.select(sweep, wanted, progress, take),
            None => sweep.select(wanted, progress, take),
        })
    }
}

#[inline(never)]
pub(crate) fn summarise<H: HasNative>(
    job: Job<H::Native>,
    statistics: Statistics,
) -> Result<Summary> {
    job.run(|sweep, ties, progress| match ties {
        Some(ties) => ties.summarise(sweep, statistics, progress),
        None => sweep.summarise(statistics, progress),
    })
}

precompile!(summarise);

impl<T: Simd> Sweep<'_, '_, T> {
    fn backend(&self) -> Backend {
        self.gpu.map_or(Backend::Cpu, |gpu| gpu.backend())
    }

    /// What is left of the memory limit after the back end's least, and `more`.
    fn spare_bytes(&self, goals: &[Goal], more: u64) -> Result<u64> {
        let least = match self.gpu {
            Some(_) => gpu::sweep::Plan::least_bytes(self.problem),
            None => cpu::sweep::Workers::least_bytes(self.problem, goals),
        };
        let needed = least.saturating_add(more).saturating_add(self.bytes_in_use);
        self.device.spare_memory(needed)
    }

    pub fn summarise(self, statistics: Statistics, progress: &mut Callback) -> Result<Summary> {
        let problem = self.problem;
        // Every result but the sum needs the count.
        let statistics = match problem.has_test {
            true => statistics.and(Statistics::COUNT),
            false => statistics.without(Statistics::COUNT),
        };
        let goals = [reducing(statistics)];
        let spare_bytes = self.spare_bytes(&goals, 0)?;
        let mut summary: Summary = bytemuck::Zeroable::zeroed();
        if problem.row_count() == 0 || statistics == Statistics::NONE {
            Reporter::start(0, self.backend(), progress)?;
        } else {
            summary = with_sweeper(
                (self.device, self.gpu),
                problem,
                &goals,
                (None, spare_bytes),
                |sweeper| sweeper.reduce(statistics, self.team, progress),
            )?;
        }
        if !problem.has_test {
            summary.count = problem.row_count();
        }
        Ok(summary)
    }

    /// Gives `take` the best rows at once, or the rows in order a block at a time.
    pub fn select(self, wanted: Wanted, progress: &mut Callback, take: &mut Take<T>) -> Result<()> {
        let (problem, backend, row_bytes) = (self.problem, self.backend(), self.row_bytes);
        require!(
            problem.has_values || !matches!(wanted, Wanted::Best { .. }),
            "rows without values cannot be ranked"
        );
        let (goals, count) = match wanted {
            Wanted::Best { count, .. } => (
                vec![RANKING, collecting(true)],
                problem.row_count().min(count as u64),
            ),
            _ => (vec![collecting(false)], 0),
        };
        let in_a_block = BYTES_FOR_A_FOUND_ROW + row_bytes;
        let for_the_best = count.saturating_mul(best::BYTES_FOR_A_ROW + row_bytes);
        let fewest = LEAST_BYTES_IN_A_BLOCK.div_ceil(in_a_block);
        let spare = self.spare_bytes(&goals, (fewest * in_a_block).saturating_add(for_the_best))?;
        if !problem.has_test {
            // All of the best will be found, so ask now whether the system would give their memory.
            let bytes = count.saturating_mul(row_bytes);
            memory::reserve::<u8>(std::hint::black_box(&mut Vec::new()), bytes as usize)
                .map_err(|error| error.blaming_result(bytes.into()))?;
        }
        // The back end has a quarter, and a whole result grows into a half.
        let room = fewest + (spare / 4).min(MOST_BYTES_IN_A_BLOCK) / in_a_block;
        let room = room.min(MOST_ROWS_IN_A_BLOCK).min(problem.row_count());

        if room == 0 || matches!(wanted, Wanted::Best { count: 0, .. }) {
            return Reporter::start(0, backend, progress).map(drop);
        }
        let mut give = |kept: Kept<T>| if kept.is_empty() { Ok(()) } else { take(kept) };
        let work = |sweeper: &mut dyn Sweeper<T>| {
            let mut reporter = Reporter::start(sweeper.tile_count(), backend, progress)?;
            let mut collector = Collector::new(sweeper, room);
            if let Wanted::Best { by, .. } = wanted {
                let best = best::find(&mut collector, count as usize, by, &mut reporter)?;
                return reporter.finish().and_then(|()| give(best));
            }
            while let Some((tiles, mut kept)) = collector.next_in_order(None)? {
                let started = Instant::now();
                if let Some(judge) = self.judge {
                    kept = judge.settle(self, kept, spare / 4)?;
                }
                reporter.advance(tiles, collector.time + started.elapsed())?;
                give(kept)?;
            }
            Ok(())
        };
        let (backend, memory) = ((self.device, self.gpu), (Some(room), spare / 4));
        with_sweeper(backend, problem, &goals, memory, work)
    }
}
