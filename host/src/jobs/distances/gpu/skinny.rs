//! The GPU schedule for a few rows against very many: prepare the short set, and read the long one where it lies.

use std::marker::PhantomData;
use std::sync::Arc;

use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::arch::strided::Strided;
use tuplewise_gpu::arch::thread::THREADS_IN_A_BLOCK;
use tuplewise_gpu::jobs::distances::{LongAndShort, Skinny};
use tuplewise_gpu::math::vector::{Four, Scalar, Twice, Vector};
use tuplewise_gpu::ops::metric::{Preparation, Variant};

use super::{PreparedSet, most_blocks};
use crate::base::progress::PartWay;
use crate::data::resident::Resident;
use crate::jobs::distances::extent::Extent;
use crate::jobs::distances::problem::Problem;
use crate::runtime::driver::LoadOptions;
use crate::runtime::gpu::{Buffer, Gpu};
use crate::runtime::module::Entry;
use crate::{Result, Table};

/// Past this many short rows, a prepared copy of the long set repays its making.
pub(crate) const MOST_SHORT_ROWS: usize = 64;
/// Fewer take no time to copy.
const FEWEST_LONG_ROWS: usize = 512;

/// Which of a job's two sets is the long one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Long {
    Rows,
    Columns,
}

impl Long {
    /// `None` unless this schedule suits the job.
    pub fn of<T>(problem: &Problem<T>) -> Option<Self> {
        let (rows, columns) = (problem.points.rows(), problem.others.as_ref()?.rows());
        let is_possible = problem.function.is_none()
            && problem.width > 0
            && problem.preparation.is_by_value()
            && !problem.variant.needs_small_batches();
        let repays = rows.min(columns) <= MOST_SHORT_ROWS && rows.max(columns) >= FEWEST_LONG_ROWS;
        (is_possible && repays).then_some(if rows > columns {
            Self::Rows
        } else {
            Self::Columns
        })
    }

    /// The long set, and the short one.
    pub fn sets<'p, 'a, T>(self, problem: &'p Problem<'a, T>) -> [&'p Table<'a, T>; 2] {
        let [(rows, _), (columns, _)] = problem.sets();
        match self {
            Self::Rows => [rows, columns],
            Self::Columns => [columns, rows],
        }
    }
}

type Launch<'a, T> = Box<dyn Fn(u32, LongAndShort<T>) -> Result<()> + Sync + 'a>;

/// A job whose short set is prepared, and whose kernel is loaded.
pub(super) struct Ready<'a, T> {
    which: Long,
    long: Resident,
    short: PreparedSet,
    factors: Buffer,
    /// The short rows that a block takes.
    lanes: u32,
    launch: Launch<'a, T>,
}

impl<'a, T: Scalar> Ready<'a, T> {
    /// The job has some distances, and `which` is its own.
    pub fn new(gpu: &'a Arc<Gpu>, problem: &Problem<T>, which: Long) -> Result<Self> {
        let factors = gpu.allocate::<T>(problem.by_axis().len() as u64)?;
        factors.write(0, problem.by_axis())?;
        let [long, short] = which.sets(problem);
        let short_rows = short.rows();
        // SAFETY: the set is the problem's, which has no attributes and no box.
        let short = unsafe { PreparedSet::new(gpu, problem, (short, None), Global::NONE) }?;
        let long = gpu.resident(long)?;
        // To find out would take a read of the table, which costs more than to assume it.
        let long_may_need_it = (long.findings.get()).is_none_or(|it| it.needs_rescaling::<T>());
        let variant = Variant {
            needs_rescaling: problem.variant.kind.can_rescale()
                && (short.needs_rescaling || long_may_need_it),
            ..problem.variant
        };
        let options = options(variant, problem.preparation);
        let (lanes, launch) = match short_rows {
            1 => load::<T, T>(gpu, options),
            2..=4 => load::<T, Four<T>>(gpu, options),
            5..=8 => load::<T, Twice<Four<T>>>(gpu, options),
            _ => load::<T, Four<Four<T>>>(gpu, options),
        }?;
        Ok(Self {
            which,
            long,
            short,
            factors,
            lanes,
            launch,
        })
    }

    /// As [`Plan::queue`](super::Plan::queue).
    ///
    /// # Safety
    /// The problem is the one that it was made for, the extent has some of its rows, and `output` has room for them.
    pub unsafe fn queue(
        &self,
        (problem, extent): (&Problem<T>, &Extent),
        output: &Buffer,
        part_way: &mut PartWay,
    ) -> Result<()> {
        let (gpu, columns) = (&output.gpu, extent.columns as u64);
        let rows = extent.rows.start as u64..extent.rows.end as u64;
        let (long, short, steps) = match self.which {
            Long::Rows => (rows, 0..columns, [columns, 1]),
            Long::Columns => (0..columns, rows, [1, columns]),
        };
        let (short_count, table) = ((short.end - short.start) as u32, self.long.strided());
        let groups = u64::from(short_count.div_ceil(self.lanes));
        let most_blocks = most_blocks(gpu, problem, THREADS_IN_A_BLOCK * self.lanes);
        let most_rows = most_blocks.div_ceil(groups) * u64::from(THREADS_IN_A_BLOCK);
        for first in long.clone().step_by(most_rows as usize) {
            let done = first - long.start;
            if done > 0 {
                gpu.wait()?;
                part_way(done as f64 / (long.end - long.start) as f64)?;
            }
            let work = LongAndShort {
                long: Strided {
                    first: table.cell(first, 0),
                    ..table
                },
                long_count: most_rows.min(long.end - first),
                short: self.short.prepared().skip(short.start),
                short_count,
                factors: self.factors.global(),
                output: output.global().skip(done * steps[0]),
                steps,
                width: T::from_u32(problem.measured_width),
            };
            let blocks = work.long_count.div_ceil(THREADS_IN_A_BLOCK.into()) * groups;
            (self.launch)(blocks as u32, work)?;
        }
        Ok(())
    }
}

pub(crate) fn options(variant: Variant, preparation: Preparation) -> LoadOptions {
    let constants = variant.constants(false).into_iter();
    LoadOptions::of(constants.chain([preparation.constant()]))
}

fn load<T: Scalar, V: Vector<Scalar = T> + Sync>(
    gpu: &Gpu,
    options: LoadOptions,
) -> Result<(u32, Launch<'_, T>)> {
    let kernel = gpu.load(Entry::<Skinny<T, V>>::built_in(), options)?;
    // SAFETY: only `Ready::queue` calls it, with rows of the sets that the options describe, and their blocks.
    let launch = move |blocks, work| unsafe { kernel.launch(blocks, Skinny(work, PhantomData)) };
    Ok((V::LANES as u32, Box::new(launch)))
}
