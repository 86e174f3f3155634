//! `tuplewise._native`: the library's jobs on DLPack capsules and Arrow streams. The Python half has already checked the arguments'
//! types, and brought the arrays to a type and a layout that the job takes.

mod arrow;
mod card;
mod dlpack;
mod errors;
mod input;
mod jobs;
mod output;
mod process;
mod running;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::arrow::ArrowTable;
    #[pymodule_export]
    use crate::errors::GpuMemoryError;
    #[pymodule_export]
    use crate::jobs::{
        columns::columns,
        distances::{distances, metric_name, nearest, within},
        histogram::{Edges, histogram},
        operator::{backward, times},
        pairs::{gradient, pairs},
        points::quoted_words,
        product::product,
        tables::{columns_of_table, unique_in_table},
        unique::unique,
    };
    #[pymodule_export]
    use crate::output::Output;
    #[pymodule_export]
    use crate::process::{after_fork, before_exit, gpus};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
