//! The `columns` job.

mod audit;
mod by_key;
mod cases;
mod control;
mod large;
mod missing;
mod own;
mod reference;
mod refusals;
mod repeatable;
mod resident;
mod sample;
mod scales;
mod shapes;

#[test]
fn the_kernels_are_intact() {
    crate::ptx::assert_intact(
        include_str!("../../../../host/ptx/columns.ptx"),
        &[("fold_columns", 0), ("reduce_columns", 0)],
    );
    crate::ptx::assert_intact(
        include_str!("../../../../host/ptx/grouped.ptx"),
        &[("find_starts", 0), ("fold_groups", 0), ("reduce_groups", 0)],
    );
}

/// Calls a generic function for each size and kind of cell.
macro_rules! for_each_type {
    ($function:ident $arguments:tt) => {
        $function::<u8> $arguments;
        $function::<i8> $arguments;
        $function::<u16> $arguments;
        $function::<i16> $arguments;
        $function::<u32> $arguments;
        $function::<i32> $arguments;
        $function::<u64> $arguments;
        $function::<i64> $arguments;
        $function::<f32> $arguments;
        $function::<f64> $arguments;
        $function::<bool> $arguments;
    };
}
use for_each_type;
