//! The `columns` job with a user's reduction, whose partials are its results.

use bytemuck::{Pod, cast_slice_mut};
use tuplewise_gpu::Reduction;
use tuplewise_gpu::ops::reduce::OwnReduction;

use super::gpu::kernels::Kernels;
use super::{Columns, ColumnsByKey, Grouped, Job, Keys, Passes, Request, cpu};
use crate::base::memory::{allocate, reserve};
use crate::data::place::Array;
use crate::primitives::reductions::{Outputs, cells_in};
use crate::{Element, Fields, Result, Table};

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
        let (states, width) = self.job.fold::<Q, T>(reduction)?.values;
        typed(&states, width)
    }

    /// As [`Columns::fold`], but leaves the states where [`Device::upload`](crate::Device::upload) would put a
    /// table. Each column's is a row of as many cells of the type `E` as make up its bytes.
    pub fn fold_resident<E: Element + Pod, Q: Reduction>(
        self,
        reduction: Q,
    ) -> Result<Table<'static, E>>
    where
        T: Into<Q::Value>,
    {
        let cells = cells_in::<Q::State, E>()?;
        let (states, width) = self.job.resident().fold::<Q, T>(reduction)?.values;
        into_table(states, (width, cells))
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
        let found = self.into_job().fold::<Q, T>(reduction)?;
        let (groups, bytes) = (found.count, size_of::<Q::State>());
        let by_columns = |(states, width): (Array<u8>, usize)| {
            let (states, mut columns) = (states.into_vec(groups * width * bytes)?, Vec::new());
            reserve(&mut columns, width)?;
            for column in 0..width {
                let mut of_groups = allocate::<Q::State>(groups)?;
                cast_slice_mut(&mut of_groups)
                    .copy_from_slice(&states[column * groups * bytes..][..groups * bytes]);
                columns.push(of_groups);
            }
            Ok(columns)
        };
        // SAFETY: the job's keys had the fields `K`.
        unsafe { found.typed::<K, _>(by_columns) }
    }

    /// As [`Columns::fold_resident`], with the keys resident too. A row of the table has one group's states for all
    /// the columns, side by side.
    pub fn fold_resident<E: Element + Pod, Q: Reduction>(
        self,
        reduction: Q,
    ) -> Result<Grouped<K::Tables, Table<'static, E>>>
    where
        T: Into<Q::Value>,
    {
        let cells = cells_in::<Q::State, E>()?;
        let found = self.into_job().resident().fold::<Q, T>(reduction)?;
        let groups = found.count;
        let table =
            |(states, width): (_, usize)| into_table(states, (groups, width.saturating_mul(cells)));
        // SAFETY: the job's keys had the fields `K`.
        unsafe { found.typed::<K, _>(table) }
    }
}

impl Job<'_> {
    /// The states, and the number of columns.
    fn fold<Q: Reduction, T: Element + Into<Q::Value>>(
        self,
        reduction: Q,
    ) -> Result<Grouped<Keys, (Array<u8>, usize)>> {
        let (of_cells, device) = (OwnReduction::<Q, T>::new(reduction), self.device);
        let name = std::any::type_name::<Q>();
        let request = Request {
            outputs: Outputs::default(),
            own: Some(cpu::loops::of(
                of_cells,
                T::TYPE,
                device.cpu.instruction_set,
            )),
            find_kernels: &|| {
                Kernels::find(
                    device,
                    name,
                    of_cells,
                    OwnReduction::<Q, ()>::new(reduction),
                )
            },
        };
        let mut states = None;
        let found =
            self.run(request, &mut |Passes {
                                        part,
                                        place,
                                        reduce,
                                        ..
                                    }| {
                states = Some((reduce(part, None)?, part.width));
                if part.is_resident {
                    place.wait()
                } else {
                    Ok(())
                }
            })?;
        Ok(found.with(states.expect("a table is one part")))
    }
}

fn typed<S: Pod + Send + Sync>(bytes: &Array<u8>, count: usize) -> Result<Vec<S>> {
    let mut values = allocate(count)?;
    bytes
        .read_into(cast_slice_mut(&mut values))
        .map(|()| values)
}

fn into_table<E: Element + Pod>(
    states: Array<u8>,
    shape: (usize, usize),
) -> Result<Table<'static, E>> {
    let cells = match states {
        Array::Gpu(buffer) => Array::Gpu(buffer),
        Array::Host(..) => Array::on_host(typed(&states, shape.0 * shape.1)?),
    };
    Ok(cells.into_table(shape))
}
