//! The GPU schedule of a function of a product's rows: upload the lists that it reads; then sweep tiles,
//! and [fold](crate::primitives::fold) their summaries, or sort the rows that they collect.

use std::ops::Range;
use std::sync::Arc;

use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::jobs::product::kernels::{Found, Space, Sweep};
use tuplewise_gpu::jobs::product::{Goal, Ranking};
use tuplewise_gpu::math::vector::Scalar;
use tuplewise_gpu::ops::formula::{Spliced, VARIABLES};
use tuplewise_gpu::ops::function::OfRow;
use tuplewise_gpu::ops::reduce::{Statistics, Summary};

use super::kept::RowList;
use super::space::{AnySpace, Rows};
use crate::base::memory;
use crate::base::progress::{Callback, Pace};
use crate::base::ranks::Team;
use crate::formula::Compiled;
use crate::jobs::product::mapped::kept::Kept;
use crate::jobs::product::mapped::problem::{Code, Problem};
use crate::jobs::product::mapped::sweeper::{
    Collected, RANKING, Sweeper, Tiles, collecting, reducing,
};
use crate::primitives::fold::Launches;
use crate::primitives::sort;
use crate::runtime::driver::{LoadOptions, Splice};
use crate::runtime::gpu::Gpu;
use crate::runtime::module::Entry;
use crate::{Device, Float, Result};

/// The first launch is sized as if a row took at least so many instructions.
const INSTRUCTIONS_IN_A_ROW: u32 = 100;

/// Queues a loaded kernel. It must be given blocks and arguments as [`Sweep`] documents.
pub(crate) struct Launcher<'g, T>(Box<Launch<'g, T>>);

type Launch<'g, T> = dyn Fn(u32, Sweep<T, (), 0, ()>) -> Result<()> + 'g;

/// Loads the kernel of a function, and forgets its type.
pub(crate) fn load<T: Scalar, F: OfRow<T, WIDTH> + 'static, const WIDTH: usize, S: Space>(
    gpu: &Gpu,
    (entry, options): (Entry<Sweep<T, F, WIDTH, S>>, LoadOptions),
    function: F,
    space: S,
) -> Result<Launcher<'_, T>> {
    let kernel = gpu.load(entry, options)?;
    // SAFETY: only `Plan::launch` calls this closure, and its caller guarantees the tiles and their room.
    let launch = move |blocks, sweep: Sweep<T, (), 0, ()>| unsafe {
        kernel.launch(blocks, sweep.with::<F, WIDTH, S>(function, space, blocks))
    };
    Ok(Launcher(Box::new(launch)))
}

/// The kernel for a job's formulas, given the options that its goal and its cells make.
pub(crate) fn of_formulas<T: Scalar, S: Space>(
    compiled: &Compiled,
    goal: Goal,
    mut options: LoadOptions,
) -> (Entry<Sweep<T, Spliced<T>, VARIABLES, S>>, LoadOptions) {
    options.formula = Some(Splice::new::<T>(
        compiled,
        &Problem::<T>::purposes(goal),
        usize::MAX,
    ));
    (Entry::built_in(), options)
}

pub(crate) struct Plan<'a, T> {
    gpu: &'a Arc<Gpu>,
    kernels: Vec<(Goal, Launcher<'a, T>)>,
    /// What every launch has in common.
    arguments: Sweep<T, (), 0, ()>,
    launches: Launches,
    room: u32,
    has_values: bool,
    /// What the kernels point into.
    _rows: Rows,
}

impl<'a, T: Scalar + Float> Plan<'a, T> {
    pub fn least_bytes(problem: &Problem<T>) -> u64 {
        Rows::bytes(problem).saturating_add(Launches::least_bytes::<Summary>())
    }

    /// The problem has rows. It can collect up to `room` of them at once, in memory that is counted apart.
    pub fn new(
        device: &Device,
        gpu: &'a Arc<Gpu>,
        problem: &Problem<T>,
        goals: &[Goal],
        room: Option<u64>,
        spare_bytes: u64,
    ) -> Result<Self> {
        let rows = Rows::new(gpu, problem, room.unwrap_or(u64::MAX))?;
        let tiling = rows.tiling;
        let load_for = |&goal: &Goal| {
            let options = LoadOptions::of(rows.constants(goal));
            let kernel = match (&problem.code, rows.space) {
                (Code::InRust(function), space) => function.load(device, gpu, options, space),
                (Code::Formulas(it), AnySpace::Grid(space)) => {
                    load(gpu, of_formulas(it, goal, options), it.spliced(), space)
                }
                (Code::Formulas(it), AnySpace::Chosen(space)) => {
                    load(gpu, of_formulas(it, goal, options), it.spliced(), space)
                }
            };
            kernel.map(|kernel| (goal, kernel))
        };
        let kernels = goals.iter().map(load_for).collect::<Result<_>>()?;

        let in_time = Pace::SECONDS * gpu.card.instructions_per_second::<T>();
        let in_a_tile = f64::from(problem.instructions().max(INSTRUCTIONS_IN_A_ROW))
            * tiling.most_rows() as f64;
        Ok(Self {
            gpu,
            kernels,
            arguments: Sweep {
                space: (),
                tiling,
                first_tile: 0,
                chosen: Global::NONE,
                summaries: Global::NONE,
                found: Found::NONE,
                ranking: Ranking::new(1.0, false),
                staged: rows.staged,
                blocks: 0,
                function: (),
            },
            launches: Launches {
                tiles: tiling.tile_count(),
                first: (in_time / in_a_tile) as u64,
                spare_bytes,
            },
            room: room.unwrap_or(0) as u32,
            has_values: problem.has_values,
            _rows: rows,
        })
    }

    /// # Safety
    /// The arguments are the plan's, with so many tiles, and with room for what the goal stores.
    unsafe fn launch(&self, goal: Goal, tiles: u64, arguments: Sweep<T, (), 0, ()>) -> Result<()> {
        let kernel = self.kernels.iter().find(|(known, _)| *known == goal);
        (kernel.expect("it was loaded for this goal").1.0)(tiles as u32, arguments)
    }
}

impl<T: Scalar + Float> Sweeper<T> for Plan<'_, T> {
    fn tile_count(&self) -> u64 {
        self.launches.tiles
    }

    fn pace(&self) -> Pace {
        self.launches.pace::<Summary>()
    }

    fn reduce(
        &mut self,
        statistics: Statistics,
        team: &Team,
        progress: &mut Callback,
    ) -> Result<Summary> {
        let launch = |first_tile, count: u32, summaries: Global<Summary>| {
            let arguments = Sweep {
                first_tile,
                summaries,
                ..self.arguments
            };
            // SAFETY: there is room for a summary a tile.
            unsafe { self.launch(reducing(statistics), count.into(), arguments) }
        };
        // SAFETY: the kernel stores a summary a block.
        let summary = unsafe {
            self.launches.reduce(
                self.gpu,
                (reducing(statistics).reduction(), Entry::built_in()),
                (team, progress),
                &launch,
            )
        }?;
        Ok(summary)
    }

    fn rank(&mut self, tiles: Range<u64>, ranking: Ranking<T>) -> Result<Vec<Summary>> {
        assert!(tiles.end <= self.tile_count());
        let count = tiles.end - tiles.start;
        let (buffer, mut summaries) = (
            self.gpu.allocate::<Summary>(count)?,
            memory::allocate(count as usize)?,
        );
        let arguments = Sweep {
            first_tile: tiles.start,
            summaries: buffer.global(),
            ranking,
            ..self.arguments
        };
        // SAFETY: there is room for a summary a tile.
        unsafe { self.launch(RANKING, count, arguments)? };
        buffer.read(0, &mut summaries).map(|()| summaries)
    }

    fn collect(&mut self, tiles: Tiles, ranking: Option<Ranking<T>>) -> Result<Collected<T>> {
        assert!((0..tiles.len()).all(|position| tiles.number(position) < self.tile_count()));
        let (gpu, tiling) = (self.gpu, &self.arguments.tiling);
        let (chosen, origin) = match tiles {
            Tiles::Chosen(numbers) => (Some(sort::List::from_slice(gpu, numbers)?), 0),
            Tiles::Consecutive(_) => (None, tiling.tile(tiles.number(0)).first_row),
        };
        let counter = sort::List::from_slice(gpu, &[0_u64])?;
        let (rows, values) = (
            sort::List::<u64>::new(gpu, self.room)?,
            sort::List::<T>::new(gpu, self.room)?,
        );
        let arguments = Sweep {
            first_tile: tiles.number(0),
            chosen: sort::List::global_or_none(chosen.as_ref()),
            found: Found {
                count: counter.global(),
                rows: rows.global(),
                values: values.global(),
                room: self.room.into(),
                origin,
            },
            ranking: ranking.unwrap_or(self.arguments.ranking),
            ..self.arguments
        };
        // SAFETY: the lists have that room.
        unsafe { self.launch(collecting(ranking.is_some()), tiles.len(), arguments)? };
        let mut count = [0];
        counter.buffer.read(0, &mut count)?;
        let [count] = count;
        if count > self.room.into() {
            return Ok(Collected::TooMany(count));
        }
        if count == 0 {
            return Ok(Collected::Rows(Kept::default()));
        }
        let last = tiling.tile(match tiles {
            Tiles::Chosen(_) => self.tile_count() - 1,
            Tiles::Consecutive(numbers) => numbers.end - 1,
        });
        let greatest = last.first_row - origin + u64::from(last.groups * last.length) - 1;
        let list = RowList::new(
            rows,
            self.has_values.then_some(values),
            count as u32,
            greatest,
        );
        Ok(Collected::Rows(Kept::Gpu(match chosen {
            Some(_) => list,
            None => list.in_order(origin)?,
        })))
    }
}
