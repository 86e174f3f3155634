//! The macro that makes kernels of a user's reduction of columns.

/// Makes the GPU kernels that reduce columns with a [`Reduction`](crate::Reduction) of your own, whole
/// and by key: `column_kernels!(MyReduction, f32)`.
///
/// Call it once for a reduction, with every type of cell that you will give it, as in
/// `column_kernels!(MyReduction, f32, f64, u8)`. Otherwise use it as [`pair_kernels!`](crate::pair_kernels).
#[macro_export]
macro_rules! column_kernels {
    ($reduction:ident, $($cell:ident),+ $(,)?) => {
        $crate::column_kernels!(@entry "merge_columns_", MergeColumnRuns, $reduction);
        $crate::column_kernels!(@entry "merge_groups_", MergeGroupRuns, $reduction);
        $(
            $crate::column_kernels!(@entry "columns_", RunsOfColumns, $reduction, $cell);
            $crate::column_kernels!(@entry "groups_", RunsOfGroups, $reduction, $cell);
        )+
    };
    (@entry $prefix:literal, $arguments:ident, $reduction:ident $(, $cell:ident)?) => {
        $crate::entry_point!(
            concat!($prefix, $(stringify!($cell), "_",)? stringify!($reduction)),
            $crate::jobs::columns::kernels::Own<$crate::jobs::columns::kernels::$arguments, $reduction $(, $cell)?>
        );
    };
}
