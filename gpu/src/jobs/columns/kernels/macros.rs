//! The macro that makes kernels of a user's reduction of columns.

/// Makes the GPU kernels that reduce columns with a [`Reduction`](crate::Reduction) of your own, whole
/// and by key: `column_kernels!(MyReduction, f32)`.
///
/// Call it once for a reduction, with every type of cell that you will give it, as in
/// `column_kernels!(MyReduction, f32, f64, u8)`. Otherwise use it as [`pair_kernels!`](crate::pair_kernels).
#[macro_export]
macro_rules! column_kernels {
    ($reduction:ident, $($cell:ident),+ $(,)?) => {
        $crate::column_kernels!(@entry "merge_columns", FoldColumns, $reduction, ());
        $crate::column_kernels!(@entry "merge_groups", FoldGroups, $reduction, ());
        $(
            $crate::column_kernels!(@entry concat!("columns_", stringify!($cell)), ReduceColumns, $reduction, $cell);
            $crate::column_kernels!(@entry concat!("groups_", stringify!($cell)), ReduceGroups, $reduction, $cell);
        )+
    };
    (@entry $prefix:expr, $arguments:ident, $reduction:ident, $cell:ty) => {
        $crate::entry_point!(
            concat!($prefix, "_", stringify!($reduction)),
            $crate::jobs::columns::kernels::With<
                $crate::jobs::columns::kernels::$arguments,
                $crate::ops::reduce::OwnReduction<$reduction, $cell>,
            >
        );
    };
}
