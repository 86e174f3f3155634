//! The `columns` job by key: `unique` numbers each row's group, and a back end lists the rows group by
//! group and reduces them.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::ControlFlow;

use tuplewise_gpu::arch::global::Global;

use super::gpu::kernels::Kernels;
use super::reductions::{ByKey, ColumnReduction, ColumnTypes, Resident};
use super::{Columns, Job, Keys, Part, Passes, Problem, Sink, Take, cpu, gpu};
use crate::base::error::require;
use crate::base::progress::{Callback, PartWay, Reporter};
use crate::data::place::{Array, Place};
use crate::data::table::AnyTable;
use crate::jobs::unique;
use crate::jobs::unique::keys::Order;
use crate::jobs::unique::run::download;
use crate::runtime::module::is_at_hand;
use crate::{Device, Fields, Progress, Result};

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
    columns: Columns<'a, T>,
    by: By<'a>,
    fields: PhantomData<K>,
}

pub(super) struct By<'a> {
    keys: Result<Vec<AnyTable<'a>>>,
    order: Order,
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
    /// `values[column][group]`, or if it is resident a row for each group. Rows are numbered in the whole table.
    pub values: V,
}

impl<V> Grouped<Keys, V> {
    pub(super) fn with<W>(self, values: W) -> Grouped<Keys, W> {
        Grouped {
            count: self.count,
            keys: self.keys,
            values,
        }
    }

    /// # Safety
    /// It was found by keys that had the fields `K`.
    pub(super) unsafe fn typed<K: Fields, W>(
        self,
        read: impl FnOnce(V) -> Result<W>,
    ) -> Result<Grouped<K::Tables, W>> {
        Ok(Grouped {
            count: self.count,
            // SAFETY: they are rows of such keys, which the caller guarantees.
            keys: unsafe { K::from_parts(self.keys) },
            values: read(self.values)?,
        })
    }
}

impl<'a, T: ColumnTypes, K: Fields> ColumnsByKey<'a, T, K> {
    pub(super) fn new(columns: Columns<'a, T>, keys: Result<Vec<AnyTable<'a>>>) -> Self {
        Self {
            columns,
            by: By {
                keys,
                order: Order::First,
            },
            fields: PhantomData,
        }
    }

    /// Gives the groups in the lexicographic order of their keys, with NaN last.
    pub fn sorted(mut self) -> Self {
        self.by.order = Order::Sorted;
        self
    }

    /// Groups only neighbouring rows, as Thrust's `reduce_by_key` does. Of this and
    /// [`ColumnsByKey::sorted`], the last call holds.
    pub fn consecutive(mut self) -> Self {
        self.by.order = Order::Consecutive;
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
        let found = self.into_job().summarise(reduction.outputs())?;
        // SAFETY: the job's keys had the fields `K`.
        unsafe { found.typed::<K, _>(|parts| reduction.read::<ByKey<T>>(&parts)) }
    }

    /// As [`ColumnsByKey::reduce`], but gives [tables](crate::reductions#tables) with a row for each group, and leaves
    /// them and the keys where [`Device::upload`] would put a table.
    pub fn reduce_resident<R: ColumnReduction<T>>(
        self,
        reduction: R,
    ) -> Result<Grouped<K::Tables, R::Resident>> {
        let found = self.into_job().resident().summarise(reduction.outputs())?;
        // SAFETY: the job's keys had the fields `K`.
        unsafe { found.typed::<K, _>(|parts| reduction.read::<Resident<T>>(&parts)) }
    }

    pub(super) fn into_job(self) -> Job<'a> {
        Job {
            by: Some(self.by),
            ..self.columns.job
        }
    }
}

impl<T, K> fmt::Debug for ColumnsByKey<'_, T, K> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut fields = formatter.debug_struct("ColumnsByKey");
        fields
            .field("columns", &self.columns)
            .field("keys", &self.by.keys)
            .field("order", &self.by.order)
            .finish_non_exhaustive()
    }
}

/// Rows that a back end has listed group by group.
pub(super) trait Listed {
    /// As [`Reduce`](super::Reduce), for a part that has work.
    fn reduce(&self, part: &Part, sink: Option<&Sink>, part_way: &mut PartWay)
    -> Result<Array<u8>>;

    /// For each group the rows in those before it, and last all the rows.
    fn starts(&self) -> Result<Cow<'_, [u32]>>;

    /// The same, if they were listed on a GPU.
    fn starts_on_gpu(&self) -> Global<u32> {
        Global::NONE
    }
}

/// Picks a back end, which lists the rows and reduces each part. A GPU needs the `kernels` to have been found.
pub(super) fn run(
    device: &Device,
    problem: &Problem,
    By { keys, order }: By,
    kernels: Result<Kernels>,
    progress: &mut Callback,
    take: &mut Take,
) -> Result<Grouped<Keys, ()>> {
    let keys = unique::keys::Keys::new(keys?, None, order)?;
    let (rows, key_bytes, is_resident) =
        (keys.rows, keys.row_bytes(), problem.parts[0].is_resident);
    require!(
        rows as usize == problem.rows,
        "there are {rows} rows of keys for {} rows of values",
        problem.rows
    );

    let more_bytes = |on_gpu, groups| bytes_besides_grouping(problem, key_bytes, on_gpu, groups);
    let wants_gpu = is_resident && device.keeps_results;
    let gpu = if is_at_hand(&kernels) && !wants_gpu {
        keys.choose_gpu(device, problem.residents(), more_bytes(true, rows), false)?
    } else {
        let of_keys = keys.parts.iter().filter_map(AnyTable::resident);
        device.gpu_for(problem.residents().chain(of_keys), wants_gpu)?
    };
    let on_gpu = gpu
        .map(|gpu| kernels.map(|kernels| (gpu, kernels)))
        .transpose()?;
    let working = keys.working_bytes(gpu.is_some());
    let check_memory =
        |groups| device.spare_memory(working.saturating_add(more_bytes(gpu.is_some(), groups)));
    check_memory(rows.min(1))?;

    let keys = keys.place(gpu)?;
    let place = gpu.map_or(Place::Cpu(&device.cpu), Place::Gpu);
    let mut reporter = Reporter::start(PIECES * u64::from(rows > 0), place.backend(), progress)?;
    let part_way = &mut |share| reporter.part_way(GROUPING * share);
    let _lent;
    let (count, keys, listed): (_, _, Box<dyn Listed>) = if let Some((gpu, kernels)) = on_gpu {
        let groups = unique::gpu::Groups::find(gpu, keys, part_way)?;
        let count = groups.index.len;
        check_memory(count)?;
        let distinct = if is_resident {
            groups.rows()?
        } else {
            download(groups.rows()?)?
        };
        let inverse = groups.inverse()?;
        _lent = groups.into_lent_keys();
        let in_order = order == Order::Consecutive || (order == Order::First && count == rows);
        let variant = problem.parts[0].variant;
        // SAFETY: `inverse` numbers the `count` groups. Runs ascend, and so do first rows that all differ.
        let listed = unsafe {
            gpu::grouped::list(
                (gpu, kernels),
                &device.cpu,
                inverse,
                count,
                in_order,
                variant,
            )
        }?;
        (count as usize, distinct, Box::new(listed))
    } else {
        let groups = unique::cpu::Groups::find(&device.cpu, keys, part_way)?;
        let count = groups.index.len() as u32;
        check_memory(count)?;
        let (distinct, inverse) = (groups.rows()?, groups.inverse()?);
        drop(groups);
        let listed = cpu::grouped::list(&device.cpu, &inverse, count)?;
        (count as usize, distinct, Box::new(listed))
    };

    let for_a_part = (1.0 - GROUPING) / problem.parts.len() as f64;
    for (part, number) in problem.parts.iter().zip(0..) {
        let before = GROUPING + f64::from(number) * for_a_part;
        reporter.part_way(before)?;
        let mut reporter = Some(&mut reporter);
        let reduce = &mut |part: &Part, sink: Option<&Sink>| match reporter.take() {
            _ if !part.has_work() => part.empty_partials(place, count),
            Some(reporter) => listed.reduce(part, sink, &mut |share| {
                reporter.part_way(before + share * for_a_part)
            }),
            None => listed.reduce(part, sink, &mut |_| Ok(())),
        };
        take(Passes {
            part,
            place,
            groups: count,
            listed: Some(&*listed),
            reduce,
        })?;
    }
    reporter.finish().map(|()| Grouped {
        count,
        keys,
        values: (),
    })
}

/// The memory for so many groups besides [that of grouping](unique::keys::Keys::working_bytes), which also has room for each row's
/// group and for sorting by it.
fn bytes_besides_grouping(problem: &Problem, key_bytes: u64, on_gpu: bool, groups: u32) -> u64 {
    let groups = u64::from(groups);
    // A group's keys, and its start, are on both sides or else beside a counter.
    let for_groups = 2 * groups.saturating_mul(key_bytes + size_of::<u32>() as u64);
    let for_a_part = problem.parts.iter().flat_map(Part::passes).map(|part| {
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
