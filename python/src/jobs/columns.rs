//! `columns`.

use pyo3::prelude::*;
use tuplewise::{Columns, ColumnsByKey, MixedTable};

use super::{With, statistics};
use crate::errors::Result;
use crate::input::{Input, with_element};
use crate::output::Output;
use crate::running::Running;

/// The keys, and whether their groups are sorted, or consecutive.
#[derive(FromPyObject)]
pub struct By(Input, bool, bool);

/// An array for each reduction, and then the keys if there are any.
#[pyfunction]
pub fn columns(
    python: Python,
    running: Running,
    values: Input,
    by: Option<By>,
    reduce: Vec<String>,
    ddof: u64,
    skip_nan: bool,
) -> Result<Vec<Output>> {
    // Whole columns report as they go.
    let size = by.as_ref().map_or(0.0, |By(keys, ..)| keys.cells());
    running.run(python, size, |call| {
        let (reductions, data_type) = (statistics(&reduce)?, values.data_type);
        // As a mixed table, so that the job is not compiled for each two types.
        let mut keys = MixedTable::new();
        if let Some(By(given, ..)) = &by {
            keys = with_element!(given.data_type, |K| MixedTable::with(
                keys,
                given.table::<K>(call.device)?
            ));
        }
        let dimensions = values.dimensions - usize::from(by.is_none());
        let (mut outputs, keys) = with_element!(data_type, |T| {
            let job = (call.device.columns(values.table::<T>(call.device)?))
                .ddof(ddof)
                .when(skip_nan, Columns::skip_nan)
                .progress(call.progress);
            let (each, keys) = match by {
                None => (job.reduce_resident(reductions)?, None),
                Some(By(_, sorted, consecutive)) => {
                    let groups = (job.by(&keys))
                        .when(sorted, ColumnsByKey::sorted)
                        .when(consecutive, ColumnsByKey::consecutive)
                        .reduce_resident(reductions)?;
                    (groups.values, Some(groups.keys))
                }
            };
            let each = each
                .into_iter()
                .map(|tables| call.reduced(tables, data_type, dimensions));
            (each.collect::<Result<Vec<_>>>()?, keys)
        });
        if let Some((By(given, ..), keys)) = by.as_ref().zip(keys) {
            outputs.push(with_element!(given.data_type, |K| {
                let table = keys.part::<K>(0).expect("the keys keep their type");
                // The table is not copied if nothing else has it.
                drop(keys);
                call.array(table, given.data_type, given.dimensions)?
            }));
        }
        Ok(outputs)
    })
}
