//! The `columns` job: its options, its checks, and the choice of a back end.

pub(crate) mod by_key;
pub(crate) mod cpu;
pub(crate) mod gpu;
pub(crate) mod host_table;
pub(crate) mod outcome;
pub(crate) mod own;
mod passes;
pub(crate) mod pieces;
pub(crate) mod planes;
pub(crate) mod reductions;

use std::fmt;
use std::marker::PhantomData;
use std::ops::ControlFlow;
use std::sync::Arc;

use tuplewise_gpu::jobs::columns::Variant;

use crate::base::error::require;
use crate::base::progress::{Callback, Reporter};
use crate::data::table::AnyTable;
use crate::runtime::gpu::Gpu;
use crate::{Backend, Device, Fields, Progress, Result, Tuples};
pub use by_key::{ColumnsByKey, Grouped};
use outcome::{Counts, Outcome, Request};
use passes::Passes;
use planes::Planes;
use reductions::{ColumnReduction, ColumnTypes};

/// Up to here an `f64` counts exactly.
const MOST_VALUES: u64 = 1 << 53;

impl Device {
    /// Starts a reduction of every column of a table, or of a tuple of columns whose types may differ.
    pub fn columns<'a, T: ColumnTypes>(&'a self, values: impl Tuples<'a, T>) -> Columns<'a, T> {
        Columns {
            job: Job {
                device: self,
                parts: values.into_parts(),
                ddof: 1,
                skips_nan: false,
                progress: Box::new(|_| ControlFlow::Continue(())),
            },
            types: PhantomData,
        }
    }
}

/// A reduction of every column at once, from [`Device::columns`].
///
/// Integer sums are exact, and floats are added in `f64`. A column's results have the same bits on
/// every device, whatever the table's layout and other columns, the threads or the memory limit.
/// Cells that a table's [mask](crate::Table::with_validity) marks as missing are skipped.
///
/// ```
/// use tuplewise::{Device, reductions::{Max, Sum}};
///
/// let device = Device::auto();
/// let (sums, greatest) = device.columns(&[[3_i32, 6], [5, 1], [2, 7]]).reduce((Sum, Max))?;
/// assert_eq!((sums, greatest), (vec![10, 14], vec![Some(5), Some(7)]));
///
/// let (items, prices) = ([3_u8, 5, 2], [0.5_f32, 1.0, 0.25]);
/// assert_eq!(device.columns((&items, &prices)).reduce(Sum)?, (10, 1.75));
/// # Ok::<(), tuplewise::Error>(())
/// ```
#[must_use = "nothing is computed until `reduce` or `fold` is called"]
pub struct Columns<'a, T> {
    job: Job<'a>,
    types: PhantomData<T>,
}

impl<'a, T: ColumnTypes> Columns<'a, T> {
    /// Variances divide by the number of values less this. The default is 1.
    pub fn ddof(mut self, ddof: u64) -> Self {
        self.job.ddof = ddof;
        self
    }

    /// Skips NaN as a missing cell. Otherwise one NaN makes its column's results NaN.
    pub fn skip_nan(mut self) -> Self {
        self.job.skips_nan = true;
        self
    }

    /// Reports to `callback`, which can cancel the job, as [`Pairs::progress`](crate::Pairs::progress) does.
    pub fn progress(
        mut self,
        callback: impl FnMut(Progress) -> ControlFlow<()> + Send + 'a,
    ) -> Self {
        self.job.progress = Box::new(callback);
        self
    }

    /// Groups the rows whose `keys` are equal, as [`Device::unique`] does, to reduce each group apart.
    pub fn by<K: Fields>(self, keys: impl Tuples<'a, K>) -> ColumnsByKey<'a, T, K> {
        ColumnsByKey::new(self, keys.into_parts())
    }

    /// Reduces every column in one pass, and waits for the result.
    pub fn reduce<R: ColumnReduction<T>>(self, reduction: R) -> Result<R::Output> {
        reduction.output(&self.job.run(reduction.request())?)
    }
}

impl<T> fmt::Debug for Columns<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut fields = formatter.debug_struct("Columns");
        fields
            .field("values", &self.job.parts)
            .finish_non_exhaustive()
    }
}

/// All of a job but its types.
struct Job<'a> {
    device: &'a Device,
    parts: Result<Vec<AnyTable<'a>>>,
    ddof: u64,
    skips_nan: bool,
    progress: Box<Callback<'a>>,
}

impl Job<'_> {
    fn run(mut self, request: Request) -> Result<Outcome> {
        let device = self.device;
        let problem = Problem::new(self.parts?, request, self.skips_nan)?;
        let gpu = problem.gpu(device)?;
        let room = problem.room(device, gpu.is_some())?;

        let backend = gpu.map_or(Backend::Cpu, |gpu| gpu.backend());
        let mut reporter = Reporter::start(problem.work(), backend, &mut *self.progress)?;
        let reduce = |part: &Part, reporter: &mut Reporter| match gpu {
            _ if !part.has_work() => Planes::new(part.variant, part.width),
            Some(gpu) => gpu::reduce(gpu, &device.cpu, part, room, reporter),
            None => cpu::reduce(&device.cpu, part, room, reporter),
        };
        let unreported = |part: &Part| {
            let ignore = &mut |_| ControlFlow::Continue(());
            reduce(part, &mut Reporter::start(part.values(), backend, ignore)?)
        };
        let passes = (problem.parts.iter())
            .map(|part| Passes::new(&device.cpu, part, reduce(part, &mut reporter)?, &unreported));
        Ok(Outcome {
            parts: passes.collect::<Result<_>>()?,
            counts: Counts::Whole(problem.rows as u64),
            width: problem.parts[0].width,
            ddof: self.ddof,
            cpu: device.cpu.clone(),
        })
    }
}

/// Values that have passed their checks.
struct Problem<'a> {
    /// One table, or one for each member of a tuple.
    parts: Vec<Part<'a>>,
    rows: usize,
    request: Request,
}

/// Columns of one type.
pub(crate) struct Part<'a> {
    pub table: AnyTable<'a>,
    pub variant: Variant,
    /// The size of the state of a user's reduction, which takes the place of any statistics.
    pub state_bytes: Option<u64>,
    pub rows: usize,
    pub width: usize,
}

impl<'a> Problem<'a> {
    fn new(tables: Vec<AnyTable<'a>>, request: Request, skips_nan: bool) -> Result<Self> {
        let (rows, _) = tables[0].shape();
        let width: u128 = tables.iter().map(|table| table.shape().1 as u128).sum();
        require!(
            rows as u128 * width <= MOST_VALUES.into(),
            "there are {rows} rows of {width} values, and the limit is 2^53 values in all"
        );
        let parts = tables.into_iter().map(|table| Part {
            variant: Variant::new(table.element, request.wanted, rows as u64)
                .skipping(table.validity().is_some(), skips_nan),
            state_bytes: None,
            rows,
            width: table.shape().1,
            table,
        });
        Ok(Self {
            parts: parts.collect(),
            rows,
            request,
        })
    }

    /// For a user's reduction.
    fn with_states(mut self, bytes: usize) -> Self {
        (self.parts.iter_mut()).for_each(|part| part.state_bytes = Some(bytes as u64));
        self
    }

    /// Where whole columns are reduced. The CPU reads a table in less time than it takes to send it.
    fn gpu<'d>(&self, device: &'d Device) -> Result<Option<&'d Arc<Gpu>>> {
        device.gpu_for(self.tables().filter_map(AnyTable::resident), false)
    }

    /// The working memory that whole columns may have, if it is enough.
    fn room(&self, device: &Device, on_gpu: bool) -> Result<u64> {
        let result_bytes = self.result_bytes(1);
        let least_bytes = self.parts_with_work().map(|part| match on_gpu {
            true => gpu::least_bytes(part),
            false => cpu::least_bytes(part),
        });
        device.spare_memory(result_bytes.saturating_add(least_bytes.max().unwrap_or(0)))?;
        Ok(device.memory_limit - result_bytes)
    }

    fn tables(&self) -> impl Iterator<Item = &AnyTable<'a>> {
        self.parts.iter().map(|part| &part.table)
    }

    fn parts_with_work(&self) -> impl Iterator<Item = &Part<'a>> {
        self.parts.iter().filter(|part| part.has_work())
    }

    /// The values to read, by which progress is counted.
    fn work(&self) -> u64 {
        self.parts_with_work().map(Part::values).sum()
    }

    /// The memory of the results for so many groups, as planes and then in their own types.
    fn result_bytes(&self, groups: u64) -> u64 {
        let bytes = self.parts.iter().map(|part| {
            let entries = groups.saturating_mul(part.width as u64);
            let planes = part.partial_bytes() + Passes::bytes_of_an_entry(part);
            entries.saturating_mul(planes + self.request.bytes)
        });
        bytes.fold(0, u64::saturating_add)
    }
}

impl Part<'_> {
    pub fn values(&self) -> u64 {
        self.rows as u64 * self.width as u64
    }

    pub fn has_work(&self) -> bool {
        self.values() > 0 && self.partial_bytes() > 0
    }

    /// The memory that one partial takes in planes, or one state.
    pub fn partial_bytes(&self) -> u64 {
        let in_planes = u64::from(self.variant.planes()) * size_of::<u64>() as u64;
        self.state_bytes.unwrap_or(in_planes)
    }
}
