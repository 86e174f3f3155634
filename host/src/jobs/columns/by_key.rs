//! The `columns` job by key: `unique` numbers each row's group, and a back end lists the rows group by
//! group and reduces them.

use std::fmt;
use std::marker::PhantomData;
use std::ops::ControlFlow;

use super::gpu::own::GroupKernels;
use super::outcome::{Counts, Outcome, Request};
use super::own::folding::Folding;
use super::passes::Passes;
use super::planes::Planes;
use super::reductions::{ColumnReduction, ColumnTypes};
use super::{Columns, Job, Part, Problem, cpu, gpu};
use crate::base::error::require;
use crate::base::progress::{Callback, PartWay, Reporter};
use crate::data::table::AnyTable;
use crate::jobs::unique;
use crate::jobs::unique::keys::{Keys, Order};
use crate::jobs::unique::run::download;
use crate::runtime::module::is_at_hand;
use crate::{Backend, Device, Fields, Progress, Result};

/// The pieces that progress is told in.
const PIECES: u64 = 1000;
/// The share of them that grouping takes.
const GROUPING: f64 = 0.5;

/// A reduction of every column in each group of rows, from [`Columns::by`].
///
/// Keys need not be sorted or adjacent, and groups come in the order of their first rows unless you
/// choose another. A group's results have the same bits on every device, whatever the other groups.
///
/// ```
/// use tuplewise::{Device, reductions::{Count, Mean}};
///
/// let (shops, prices) = ([7_u8, 3, 7], [1.0, 5.0, 2.0]);
/// let by_shop = Device::auto().columns((&prices,)).by(&shops).reduce((Count, Mean))?;
/// let ((counts,), (means,)) = by_shop.values;
/// assert_eq!(by_shop.keys.into_vec()?, [7, 3]);
/// assert_eq!((counts, means), (vec![2, 1], vec![Some(1.5), Some(5.0)]));
/// # Ok::<(), tuplewise::Error>(())
/// ```
#[must_use = "nothing is computed until `reduce` or `fold` is called"]
pub struct ColumnsByKey<'a, T, K> {
    pub(super) columns: Columns<'a, T>,
    pub(super) keys: Result<Vec<AnyTable<'a>>>,
    pub(super) order: Order,
    fields: PhantomData<K>,
}

/// What a [`ColumnsByKey`] job found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Grouped<K, V> {
    /// The number of groups.
    pub count: usize,
    /// Each group's keys, as a [`Table`](crate::Table) or whichever form of [`Tuples`](crate::Tuples)
    /// they were given in.
    pub keys: K,
    /// The reduction's [result by key](ColumnReduction::ByKey). For a table that is
    /// `values[column][group]`. Rows are numbered in the whole table.
    pub values: V,
}

impl<'a, T: ColumnTypes, K: Fields> ColumnsByKey<'a, T, K> {
    pub(super) fn new(columns: Columns<'a, T>, keys: Result<Vec<AnyTable<'a>>>) -> Self {
        Self {
            columns,
            keys,
            order: Order::First,
            fields: PhantomData,
        }
    }

    /// Gives the groups in the lexicographic order of their keys, with NaN last.
    pub fn sorted(mut self) -> Self {
        self.order = Order::Sorted;
        self
    }

    /// Groups only neighbouring rows, as Thrust's `reduce_by_key` does. Of this and
    /// [`ColumnsByKey::sorted`], the last call holds.
    pub fn consecutive(mut self) -> Self {
        self.order = Order::Consecutive;
        self
    }

    /// As [`Columns::ddof`].
    pub fn ddof(mut self, ddof: u64) -> Self {
        self.columns = self.columns.ddof(ddof);
        self
    }

    /// As [`Columns::skip_nan`]. It applies to the values, and not to the keys.
    pub fn skip_nan(mut self) -> Self {
        self.columns = self.columns.skip_nan();
        self
    }

    /// As [`Columns::progress`].
    pub fn progress(
        mut self,
        callback: impl FnMut(Progress) -> ControlFlow<()> + Send + 'a,
    ) -> Self {
        self.columns = self.columns.progress(callback);
        self
    }

    /// Finds the groups, reduces every column in each, and waits for the result.
    pub fn reduce<R: ColumnReduction<T>>(
        self,
        reduction: R,
    ) -> Result<Grouped<K::Tables, R::ByKey>> {
        let (keys, outcome) = run(
            self.columns.job,
            self.keys?,
            self.order,
            reduction.request(),
        )?;
        Ok(Grouped {
            count: outcome.groups(),
            // SAFETY: they are rows of the keys.
            keys: unsafe { K::from_parts(keys) },
            values: reduction.by_key(&outcome)?,
        })
    }
}

impl<T, K> fmt::Debug for ColumnsByKey<'_, T, K> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut fields = formatter.debug_struct("ColumnsByKey");
        fields
            .field("columns", &self.columns)
            .field("keys", &self.keys)
            .field("order", &self.order)
            .finish_non_exhaustive()
    }
}

/// Rows that a back end has listed group by group.
pub(crate) trait Listed {
    /// A partial for each column and group of a part that has work.
    fn reduce(&self, part: &Part, part_way: &mut PartWay) -> Result<Planes>;
    /// A state for each column and group of a part that has work, column by column. A GPU has kernels.
    fn fold(
        &self,
        part: &Part,
        folding: &dyn Folding,
        kernels: Option<&GroupKernels>,
        part_way: &mut PartWay,
    ) -> Result<Vec<u8>>;
    /// For each group the rows in those before it, and last all the rows.
    fn into_starts(self: Box<Self>) -> Result<Vec<u32>>;
}

/// The distinct keys, and their groups' statistics.
fn run(
    mut job: Job,
    keys: Vec<AnyTable>,
    order: Order,
    request: Request,
) -> Result<(Vec<AnyTable<'static>>, Outcome)> {
    let problem = Problem::new(job.parts?, request, job.skips_nan)?;
    let mut found = list(
        job.device,
        &problem,
        keys,
        order,
        Ok(()),
        &mut *job.progress,
    )?;
    let parts = problem.parts.len() as f64;
    let passes = problem.parts.iter().zip(0..).map(|(part, number)| {
        let part_way =
            &mut |share| reducing(&mut found.reporter, (f64::from(number) + share) / parts);
        part_way(0.0)?;
        let planes = if part.has_work() {
            found.listed.reduce(part, part_way)?
        } else {
            Planes::new(part.variant, 0)?
        };
        let unreported = |part: &Part| found.listed.reduce(part, &mut |_| Ok(()));
        Passes::new(&job.device.cpu, part, planes, &unreported)
    });
    let outcome = Outcome {
        parts: passes.collect::<Result<_>>()?,
        counts: Counts::Starts(found.listed.into_starts()?),
        width: problem.parts[0].width,
        ddof: job.ddof,
        cpu: job.device.cpu.clone(),
    };
    found.reporter.finish().map(|()| (found.distinct, outcome))
}

/// A job whose groups are found.
pub(super) struct Found<'a> {
    pub count: usize,
    pub distinct: Vec<AnyTable<'static>>,
    pub listed: Box<dyn Listed + 'a>,
    pub reporter: Reporter<'a>,
}

/// Reports that this share of the work after grouping is done.
pub(super) fn reducing(reporter: &mut Reporter, share: f64) -> Result<()> {
    reporter.part_way(GROUPING + share * (1.0 - GROUPING))
}

/// Picks a back end, which lists the rows. A GPU needs the search for `kernels` to have found them.
pub(super) fn list<'a>(
    device: &'a Device,
    problem: &Problem,
    keys: Vec<AnyTable>,
    order: Order,
    kernels: Result<()>,
    progress: &'a mut Callback,
) -> Result<Found<'a>> {
    let keys = Keys::new(keys, None, order)?;
    let (rows, key_bytes) = (keys.rows, keys.row_bytes());
    require!(
        rows as usize == problem.rows,
        "there are {rows} rows of keys for {} rows of values",
        problem.rows
    );

    let more_bytes = |on_gpu, groups| bytes_besides_grouping(problem, key_bytes, on_gpu, groups);
    let residents = problem.tables().filter_map(AnyTable::resident);
    let gpu = if is_at_hand(&kernels) {
        keys.choose_gpu(device, residents, more_bytes(true, rows), false)?
    } else {
        let of_keys = keys.parts.iter().filter_map(AnyTable::resident);
        device.gpu_for(residents.chain(of_keys), false)?
    };
    if gpu.is_some() {
        kernels?;
    }
    let working = keys.working_bytes(gpu.is_some());
    let check_memory =
        |groups| device.spare_memory(working.saturating_add(more_bytes(gpu.is_some(), groups)));
    check_memory(rows.min(1))?;

    let keys = keys.place(gpu)?;
    let backend = gpu.map_or(Backend::Cpu, |gpu| gpu.backend());
    let mut reporter = Reporter::start(PIECES * u64::from(rows > 0), backend, progress)?;
    let part_way = &mut |share| reporter.part_way(GROUPING * share);
    let (count, distinct, listed): (_, _, Box<dyn Listed>) = if let Some(gpu) = gpu {
        let groups = unique::gpu::Groups::find(gpu, keys, part_way)?;
        let count = groups.index.len;
        check_memory(count)?;
        let (distinct, inverse) = (download(groups.rows()?)?, groups.inverse()?);
        drop(groups);
        let in_order = order == Order::Consecutive || (order == Order::First && count == rows);
        let variant = problem.parts[0].variant;
        // SAFETY: `inverse` numbers the `count` groups. Runs ascend, and so do first rows that all differ.
        let listed =
            unsafe { gpu::grouped::list(gpu, &device.cpu, inverse, count, in_order, variant) }?;
        (count, distinct, Box::new(listed))
    } else {
        let groups = unique::cpu::Groups::find(&device.cpu, keys, part_way)?;
        let count = groups.index.len() as u32;
        check_memory(count)?;
        let (distinct, inverse) = (groups.rows()?, groups.inverse()?);
        drop(groups);
        let listed = cpu::grouped::list(&device.cpu, &inverse, count)?;
        (count, distinct, Box::new(listed))
    };
    Ok(Found {
        count: count as usize,
        distinct,
        listed,
        reporter,
    })
}

/// The memory for so many groups besides [`Keys::working_bytes`], which also has room for each row's
/// group and for sorting by it.
fn bytes_besides_grouping(problem: &Problem, key_bytes: u64, on_gpu: bool, groups: u32) -> u64 {
    let groups = u64::from(groups);
    // A group's keys, and its start, are on both sides or else beside a counter.
    let for_groups = 2 * groups.saturating_mul(key_bytes + size_of::<u32>() as u64);
    let for_a_part = problem.parts.iter().map(|part| {
        if on_gpu {
            gpu::grouped::working_bytes(part, groups)
        } else {
            cpu::grouped::working_bytes(part)
        }
    });
    // A column's `Vec` takes no more than the values of two groups.
    (problem.result_bytes(groups + 2))
        .saturating_add(for_groups)
        .saturating_add(for_a_part.max().unwrap_or(0))
}
