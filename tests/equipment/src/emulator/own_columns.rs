//! The bodies of the kernels that `column_kernels!` makes in the tests' own crate.

use bytemuck::Zeroable;
use probe::columns::{Audit, ColumnMin, ColumnSum, Remainders};
use tuplewise_gpu::Reduction;
use tuplewise_gpu::arch::kernel::Body;
use tuplewise_gpu::jobs::columns::kernels::{
    MergeColumnRuns, MergeGroupRuns, Own, RunsOfColumns, RunsOfGroups,
};

use super::own::of;

pub fn body(entry: &str) -> Option<Body> {
    match entry.rsplit_once('_')? {
        (kernel, "ColumnSum") => for_cells::<ColumnSum, f32>(kernel),
        (kernel, "ColumnMin") => for_cells::<ColumnMin, f32>(kernel),
        (kernel, "Remainders") => for_cells::<Remainders, u8>(kernel),
        (kernel, "Audit") => for_cells::<Audit, bool>(kernel)
            .or(for_cells::<Audit, i16>(kernel))
            .or(for_cells::<Audit, f32>(kernel))
            .or(for_cells::<Audit, f64>(kernel)),
        _ => None,
    }
}

fn for_cells<Q: Reduction, T: Zeroable + Copy + Into<Q::Value> + 'static>(
    kernel: &str,
) -> Option<Body> {
    Some(match kernel.split_once('_')? {
        ("merge", "columns") => of::<Own<MergeColumnRuns, Q>>(),
        ("merge", "groups") => of::<Own<MergeGroupRuns, Q>>(),
        (_, cell) if cell != std::any::type_name::<T>() => return None,
        ("columns", _) => of::<Own<RunsOfColumns, Q, T>>(),
        ("groups", _) => of::<Own<RunsOfGroups, Q, T>>(),
        _ => return None,
    })
}
