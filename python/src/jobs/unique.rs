//! `unique`.

use pyo3::prelude::*;
use tuplewise::Unique;

use super::With;
use crate::dlpack::DataType;
use crate::errors::Result;
use crate::input::{Input, with_element};
use crate::output::Output;
use crate::running::Running;

/// The rows, the index, the inverse and the counts.
#[pyfunction]
pub fn unique(
    python: Python,
    running: Running,
    rows: Input,
    by: Option<Vec<usize>>,
    sorted: bool,
    consecutive: bool,
) -> Result<Vec<Output>> {
    running.run(python, rows.cells(), |call| {
        let (distinct, lists) = with_element!(rows.data_type, |T| {
            let found = (call.device.unique(rows.table::<T>(call.device)?))
                .with(by, Unique::by_columns)
                .when(sorted, Unique::sorted)
                .when(consecutive, Unique::consecutive)
                .with_index()
                .with_inverse()
                .with_counts()
                .progress(call.progress)
                .run_resident()?;
            let distinct = call.array(found.rows, rows.data_type, rows.dimensions);
            (distinct, [found.index, found.inverse, found.counts])
        });
        let lists = lists.into_iter().flatten();
        let lists = lists.map(|list| call.array(list, DataType::I64, 1));
        std::iter::once(distinct).chain(lists).collect()
    })
}
