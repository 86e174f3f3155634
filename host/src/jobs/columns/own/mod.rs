//! The `columns` job with a user's reduction. Only this file and [`folding`] know its type: the schedules
//! see its states as bytes, and so are compiled once, in the library.

pub(crate) mod assembly;
pub(crate) mod folding;

use bytemuck::{Pod, cast_slice_mut};
use tuplewise_gpu::Reduction;

use super::by_key::{self, ColumnsByKey, Grouped};
use super::gpu::own::{GroupKernels, WholeKernels};
use super::outcome::Request;
use super::{Columns, Job, Problem, cpu, gpu};
use crate::base::memory::allocate;
use crate::base::progress::Reporter;
use crate::data::table::AnyTable;
use crate::jobs::unique::keys::Order;
use crate::{Backend, Element, Error, Fields, Result};
use folding::{Folding, Loops};

impl<T: Element> Columns<'_, T> {
    /// Reduces every column with a [`Reduction`] of your own, and gives a state for each.
    ///
    /// The order in which states are combined depends on the number of rows alone, and missing cells
    /// are never lifted. A GPU needs the [kernels](crate::Device::with_kernels) that `column_kernels!` makes for
    /// the reduction and `T`.
    pub fn fold<Q: Reduction>(self, reduction: Q) -> Result<Vec<Q::State>>
    where
        T: Into<Q::Value>,
    {
        let device = self.job.device;
        let kernels = WholeKernels::find::<Q, T>(device, reduction);
        let loops = Loops::<Q, T>::new(reduction, device.cpu.instruction_set);
        let mut states = Vec::new();
        whole(self.job, &loops, kernels, &mut states)?;
        Ok(states)
    }
}

impl<T: Element, K: Fields> ColumnsByKey<'_, T, K> {
    /// As [`Columns::fold`] in each group, with the states as `values[column][group]`. The order in which
    /// a group's states are combined depends on its own number of rows alone.
    #[allow(clippy::type_complexity, reason = "an alias would hide the shape")]
    pub fn fold<Q: Reduction>(self, reduction: Q) -> Result<Grouped<K::Tables, Vec<Vec<Q::State>>>>
    where
        T: Into<Q::Value>,
    {
        let job = self.columns.job;
        let kernels = GroupKernels::find::<Q, T>(job.device, reduction);
        let loops = Loops::<Q, T>::new(reduction, job.device.cpu.instruction_set);
        let mut values: Vec<Vec<Q::State>> = Vec::new();
        let (keys, count) = grouped(job, self.keys?, self.order, &loops, kernels, &mut values)?;
        Ok(Grouped {
            count,
            // SAFETY: they are rows of the keys.
            keys: unsafe { K::from_parts(keys) },
            values,
        })
    }
}

/// A `Vec` of states.
trait Results {
    /// Gives it so many states, and lends their bytes.
    fn allocate(&mut self, count: usize) -> Result<&mut [u8]>;
}

impl<S: Pod> Results for Vec<S> {
    fn allocate(&mut self, count: usize) -> Result<&mut [u8]> {
        *self = allocate(count)?;
        Ok(cast_slice_mut(self))
    }
}

/// A `Vec` of states for each column.
trait ResultsByKey {
    /// Gives it so many columns, which are empty.
    fn set_width(&mut self, width: usize) -> Result<()>;
    fn column(&mut self, column: usize) -> &mut dyn Results;
}

impl<S: Pod> ResultsByKey for Vec<Vec<S>> {
    fn set_width(&mut self, width: usize) -> Result<()> {
        self.try_reserve_exact(width)
            .map_err(|_| Error::OutOfMemory {
                backend: Backend::Cpu,
                bytes: (width as u64).saturating_mul(size_of::<Vec<S>>() as u64),
            })?;
        self.resize(width, Vec::new());
        Ok(())
    }

    fn column(&mut self, column: usize) -> &mut dyn Results {
        &mut self[column]
    }
}

fn whole(
    mut job: Job,
    folding: &dyn Folding,
    kernels: Result<WholeKernels>,
    results: &mut dyn Results,
) -> Result<()> {
    let problem =
        Problem::new(job.parts?, Request::NONE, job.skips_nan)?.with_states(folding.state_bytes());
    let (device, part) = (job.device, &problem.parts[0]);
    let gpu = problem.gpu(device)?;
    let on_gpu = gpu.map(|gpu| Ok((gpu, kernels?))).transpose()?;
    let room = problem.room(device, gpu.is_some())?;

    let states = results.allocate(part.width)?;
    let backend = gpu.map_or(Backend::Cpu, |gpu| gpu.backend());
    let reporter = &mut Reporter::start(problem.work(), backend, &mut *job.progress)?;
    if !part.has_work() {
        folding.clear(states);
        return Ok(());
    }
    let assembly = &mut assembly::Assembly::new(part, folding, states);
    match on_gpu {
        Some((gpu, kernels)) => {
            gpu::own::fold(gpu, &device.cpu, part, &kernels, room, assembly, reporter)
        }
        None => cpu::own::fold(&device.cpu, part, folding, room, assembly, reporter),
    }
}

/// The distinct keys, and their number.
fn grouped(
    mut job: Job,
    keys: Vec<AnyTable>,
    order: Order,
    folding: &dyn Folding,
    kernels: Result<GroupKernels>,
    results: &mut dyn ResultsByKey,
) -> Result<(Vec<AnyTable<'static>>, usize)> {
    let bytes = folding.state_bytes();
    let problem =
        Problem::new(job.parts?, Request::copies_of(bytes), job.skips_nan)?.with_states(bytes);
    let (kernels, search) = match kernels {
        Ok(kernels) => (Some(kernels), Ok(())),
        Err(error) => (None, Err(error)),
    };
    let mut found = by_key::list(
        job.device,
        &problem,
        keys,
        order,
        search,
        &mut *job.progress,
    )?;

    let part = &problem.parts[0];
    results.set_width(part.width)?;
    if part.has_work() {
        let part_way = &mut |share| by_key::reducing(&mut found.reporter, share);
        part_way(0.0)?;
        let states = found
            .listed
            .fold(part, folding, kernels.as_ref(), part_way)?;
        for (column, states) in states.chunks(found.count * bytes).enumerate() {
            let column = results.column(column).allocate(found.count)?;
            column.copy_from_slice(states);
        }
    }
    found.reporter.finish()?;
    Ok((found.distinct, found.count))
}
