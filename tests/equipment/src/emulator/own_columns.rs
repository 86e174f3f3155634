//! The bodies of the kernels that `column_kernels!` makes in the tests' own crate.

use probe::columns::{Audit, ColumnMin, ColumnSum, Remainders};
use tuplewise_gpu::Reduction;
use tuplewise_gpu::arch::kernel::Body;
use tuplewise_gpu::jobs::columns::kernels::{
    FoldColumns, FoldGroups, ReduceColumns, ReduceGroups, With,
};
use tuplewise_gpu::ops::reduce::{OwnCell, OwnReduction};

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

fn for_cells<Q: Reduction, T: OwnCell + Into<Q::Value>>(kernel: &str) -> Option<Body> {
    Some(match kernel.split_once('_')? {
        ("merge", "columns") => of::<With<FoldColumns, OwnReduction<Q, ()>>>(),
        ("merge", "groups") => of::<With<FoldGroups, OwnReduction<Q, ()>>>(),
        (_, cell) if cell != std::any::type_name::<T>() => return None,
        ("columns", _) => of::<With<ReduceColumns, OwnReduction<Q, T>>>(),
        ("groups", _) => of::<With<ReduceGroups, OwnReduction<Q, T>>>(),
        _ => return None,
    })
}
