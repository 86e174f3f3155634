//! The macros that export the kernels of `pairs`, `distances`, `histogram` and `product` for a user's function.
//! That of `columns` is beside its kernels.

/// Makes the GPU kernels that reduce a function over pairs, whole or for each point, in `f32` and `f64`.
///
/// | Write | For |
/// |---|---|
/// | `pair_kernels!(MyTerm)` | A [`Term`](crate::Term), with the library's reductions |
/// | `pair_kernels!([MyTerms; 3])` | [`Terms`](crate::Terms) with 3 values |
/// | `pair_kernels!(MyTerm, MyReduction)` | Any term, with a [`Reduction`](crate::Reduction) of your own |
/// | `pair_kernels!([MyTerms; 3], MyReduction)` | Both |
/// | `pair_kernels!(&Formula, MyReduction)` | Every formula, with a reduction of your own |
/// | `pair_kernels!(tuplewise::Metric, MyReduction)` | Every named metric, with a reduction of your own |
///
/// Call it in a `no_std` crate, compile that crate with `tuplewise-build`, and give the result to
/// `Device::with_kernels`. In a build for the host it only checks the types.
#[macro_export]
macro_rules! pair_kernels {
    ($term:ident) => {
        $crate::pair_kernels!(@entries stringify!($term), $term, $term, $crate::ops::reduce::Summarise, 1);
    };
    ([$terms:ident; $count:literal]) => {
        $crate::pair_kernels!(
            @folding concat!(stringify!($terms), "_", $count),
            $crate::ops::function::Several<$terms>,
            $crate::ops::function::Several<$terms>,
            $crate::ops::reduce::Each<$crate::ops::reduce::Summarise, $count, true>,
            $count
        );
    };
    (&Formula, $reduction:ident) => {
        $crate::pair_kernels!(
            @folding concat!("any_formula_by_", stringify!($reduction)),
            $crate::ops::formula::Spliced<f32>,
            $crate::ops::formula::Spliced<f64>,
            $crate::ops::reduce::OwnReduction<$reduction, f64>,
            1
        );
    };
    (tuplewise::Metric, $reduction:ident) => {
        $crate::pair_kernels!(
            @folding concat!("any_metric_by_", stringify!($reduction)),
            $crate::ops::metric::Measured<f32>,
            $crate::ops::metric::Measured<f64>,
            $crate::ops::reduce::OwnReduction<$reduction, f64>,
            1
        );
    };
    ($term:ident, $reduction:ident) => {
        $crate::pair_kernels!(
            @folding concat!(stringify!($term), "_by_", stringify!($reduction)),
            $term,
            $term,
            $crate::ops::reduce::OwnReduction<$reduction, f64>,
            1
        );
    };
    ([$terms:ident; $count:literal], $reduction:ident) => {
        $crate::pair_kernels!(
            @folding concat!(stringify!($terms), "_", $count, "_by_", stringify!($reduction)),
            $crate::ops::function::Several<$terms>,
            $crate::ops::function::Several<$terms>,
            $crate::ops::reduce::OwnReduction<$reduction, [f64; $count]>,
            $count
        );
    };
    // The library has no kernel that merges this reduction's partials.
    (@folding $name:expr, $in_f32:ty, $in_f64:ty, $reduction:ty, $count:literal) => {
        $crate::pair_kernels!(@entries $name, $in_f32, $in_f64, $reduction, $count);
        $crate::entry_point!(concat!("fold_", $name), $crate::schedule::fold::Fold<$reduction>);
    };
    (@entries $name:expr, $in_f32:ty, $in_f64:ty, $reduction:ty, $count:literal) => {
        $crate::pair_kernels!(@float f32, $name, $in_f32, $reduction, $count);
        $crate::pair_kernels!(@float f64, $name, $in_f64, $reduction, $count);
    };
    (@float $float:ident, $name:expr, $function:ty, $reduction:ty, $count:literal) => {
        $crate::entry_point!(
            concat!("pairs_", stringify!($float), "_", $name),
            $crate::jobs::pairs::tiles::ReducePairs<$float, $function, $reduction, $count>
        );
        $crate::record_kernels!(
            concat!("by_row_", stringify!($float), "_", $name),
            $float,
            $crate::schedule::pairs::Reducer<$function, $reduction, $count>
        );
    };
}

/// Both kernels of a recorder: without systems, and with them.
#[doc(hidden)]
#[macro_export]
macro_rules! record_kernels {
    ($name:expr, $float:ident, $recorder:ty) => {
        $crate::entry_point!($name, $crate::schedule::traversal::kernels::RecordRows<$float, $recorder>);
        $crate::entry_point!(
            concat!("systems_", $name),
            $crate::schedule::traversal::kernels::RecordRows<$float, $recorder, true>
        );
    };
}

/// Makes the GPU kernels for the gradient and the backward passes of a [`Differentiable`](crate::Differentiable) term, in `f32` and
/// `f64`: `gradient_kernels!(MyTerm)`. Use it as [`pair_kernels!`].
#[macro_export]
macro_rules! gradient_kernels {
    ($term:ident) => {
        $crate::gradient_kernels!(@entry f32, $term);
        $crate::gradient_kernels!(@entry f64, $term);
    };
    (@entry $float:ident, $term:ident) => {
        $crate::record_kernels!(
            concat!("gradient_", stringify!($float), "_", stringify!($term)),
            $float,
            $crate::jobs::pairs::gradient::Derivatives<$term>
        );
        $crate::record_kernels!(
            concat!("backward_", stringify!($float), "_", stringify!($term)),
            $float,
            $crate::jobs::pairs::operator::backward::Backward<$term, true>
        );
    };
}

/// Makes the GPU kernels for a [`Term`](crate::Term)'s products with vectors and its log-sum-exps, in `f32` and `f64`:
/// `times_kernels!(MyTerm)`. Use it as [`pair_kernels!`].
#[macro_export]
macro_rules! times_kernels {
    ($term:ident) => {
        $crate::times_kernels!(@entry f32, $term);
        $crate::times_kernels!(@entry f64, $term);
    };
    (@entry $float:ident, $term:ident) => {
        $crate::record_kernels!(
            concat!("times_", stringify!($float), "_", stringify!($term)),
            $float,
            $crate::jobs::pairs::operator::times::Times<$term, true>
        );
    };
}

/// Makes the GPU kernels that store a [`Term`](crate::Term) as the metric of a distance matrix, in `f32`
/// and `f64`: `distance_kernels!(MyTerm)`. Use it as [`pair_kernels!`].
#[macro_export]
macro_rules! distance_kernels {
    ($term:ident) => {
        $crate::distance_kernels!(@entry "strips_f32_", Strips, f32, $term);
        $crate::distance_kernels!(@entry "strips_f64_", Strips, f64, $term);
        $crate::distance_kernels!(@entry "tiles_f32_", Tiles, f32, $term);
        $crate::distance_kernels!(@entry "tiles_f64_", Tiles, f64, $term);
        $crate::distance_kernels!(@search f32, $term);
        $crate::distance_kernels!(@search f64, $term);
    };
    (@search $float:ident, $term:ident) => {
        $crate::entry_point!(
            concat!("systems_search_", stringify!($float), "_", stringify!($term)),
            $crate::jobs::neighbors::kernels::SearchSystems<
                $float,
                $crate::ops::metric::Measured<$float, $crate::ops::metric::Own<$term>>,
            >
        );
    };
    (@entry $prefix:literal, $kernel:ident, $float:ident, $term:ident) => {
        $crate::entry_point!(
            concat!($prefix, stringify!($term)),
            $crate::jobs::distances::$kernel<$float, $crate::ops::metric::Own<$term>>
        );
    };
}

/// Makes the GPU kernels that count pairs by the value of a [`Term`](crate::Term), in `f32` and `f64`:
/// `histogram_kernels!(MyTerm)`. Use it as [`pair_kernels!`].
#[macro_export]
macro_rules! histogram_kernels {
    ($term:ident) => {
        $crate::histogram_kernels!(@entry "histogram_", false, f32, $term);
        $crate::histogram_kernels!(@entry "histogram_", false, f64, $term);
        $crate::histogram_kernels!(@entry "systems_histogram_", true, f32, $term);
        $crate::histogram_kernels!(@entry "systems_histogram_", true, f64, $term);
    };
    (@entry $prefix:literal, $systems:literal, $float:ident, $term:ident) => {
        $crate::entry_point!(
            concat!($prefix, stringify!($float), "_", stringify!($term)),
            $crate::jobs::histogram::kernel::Histogram<
                $float,
                $crate::ops::metric::Measured<$float, $crate::ops::metric::Own<$term>>,
                $systems,
            >
        );
    };
}

/// Makes the GPU kernels for a [`RowFunction`](crate::RowFunction) of so many lists, in `f32` and `f64`:
/// `product_kernels!(MyFunction, 3)`. Use it as [`pair_kernels!`].
#[macro_export]
macro_rules! product_kernels {
    ($function:ident, $width:literal) => {
        $crate::product_kernels!(@entry "sweep_" Grid f32, $function, $width);
        $crate::product_kernels!(@entry "sweep_" Grid f64, $function, $width);
        $crate::product_kernels!(@entry "chosen_" Chosen f32, $function, $width);
        $crate::product_kernels!(@entry "chosen_" Chosen f64, $function, $width);
    };
    (@entry $job:literal $space:ident $float:ident, $function:ident, $width:literal) => {
        $crate::entry_point!(
            concat!($job, stringify!($float), "_", stringify!($function), "_", $width),
            $crate::jobs::product::kernels::Sweep<$float, $function, $width, $crate::jobs::product::kernels::$space>
        );
    };
}
