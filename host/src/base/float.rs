use crate::Element;

/// The types that pair jobs compute in: `f32` and `f64`.
pub trait Float: sealed::Sealed + Element<Float = Self> + Into<f64> {}

#[allow(private_interfaces, reason = "nothing outside can name the trait")]
pub(crate) mod sealed {
    use tuplewise_gpu::jobs::pairs::slow::ExtendedSummary;
    use tuplewise_gpu::ops::reduction::{Statistics, Summary};
    use tuplewise_gpu::terms::BuiltIn;

    use crate::jobs::distances::extent::Extent;
    use crate::jobs::distances::own::Choice;
    use crate::jobs::distances::run as distances;
    use crate::jobs::distances::run::Take;
    use crate::jobs::neighbors::run::TakePairs;
    use crate::jobs::neighbors::{Nearest, Neighbors, Within, run as neighbors};
    use crate::jobs::pairs::built_in::{PlainTotal, Summaries};
    use crate::jobs::pairs::by_row::Summarised;
    use crate::jobs::pairs::{built_in, by_row, run as pairs};
    use crate::jobs::product::mapped::{Function, search};
    use crate::{
        Differentiable, Distances, Float, Formula, Gradient, Histogram, PairCounts, Pairs,
        Reduction, ResidentDistances, Result, RowFunction, Term, Terms,
    };

    /// Defines each method once for both types, as a call of a function with internal bounds.
    macro_rules! leads {
        ($(fn $name:ident[$($generics:tt)*]($($argument:ident: $type:ty),*) -> $output:ty = $function:path;)*) => {
            /// Leads from the public trait to code with internal bounds, whose methods would otherwise
            /// appear on every `T: Float`.
            pub trait Sealed: bytemuck::Pod {
                /// The nearest value.
                fn narrowed(value: f64) -> Self;

                $(fn $name<$($generics)*>($($argument: $type),*) -> $output where Self: Float;)*
            }

            leads!(@for f32, $(fn $name[$($generics)*]($($argument: $type),*) -> $output = $function;)*);
            leads!(@for f64, $(fn $name[$($generics)*]($($argument: $type),*) -> $output = $function;)*);
        };
        (@for $float:ty, $(fn $name:ident[$($generics:tt)*]($($argument:ident: $type:ty),*) -> $output:ty = $function:path;)*) => {
            impl Float for $float {}

            impl Sealed for $float {
                fn narrowed(value: f64) -> Self {
                    value as $float
                }

                $(fn $name<$($generics)*>($($argument: $type),*) -> $output {
                    $function($($argument),*)
                })*
            }
        };
    }

    leads! {
        fn summarise_term[F: Term](job: Pairs<Self>, term: F, statistics: Statistics) -> Result<Summary>
            = pairs::summarise_term;
        fn summarise_terms[F: Terms<N>, const N: usize](job: Pairs<Self>, terms: F, statistics: Statistics)
            -> Result<[Summary; N]> = pairs::summarise_terms;
        fn summarise_formula[](job: Pairs<Self>, formula: &Formula, statistics: Statistics) -> Result<Summary>
            = pairs::summarise_formula;
        fn fold_term[F: Term, Q: Reduction<Value = f64>](job: Pairs<Self>, term: F, reduction: Q)
            -> Result<Q::State> = pairs::fold_term;
        fn fold_terms[F: Terms<N>, Q: Reduction<Value = [f64; N]>, const N: usize](job: Pairs<Self>, terms: F, reduction: Q)
            -> Result<Q::State> = pairs::fold_terms;

        fn built_in_total[](job: Pairs<Self>, term: BuiltIn, statistics: Statistics, plain: &PlainTotal<Self>)
            -> Result<ExtendedSummary> = built_in::total;
        fn built_in_per_point[](job: Pairs<Self>, term: BuiltIn, statistics: Statistics)
            -> Result<Summaries> = built_in::per_point;
        fn summarise_term_by_row[F: Term](job: Pairs<Self>, term: F, statistics: Statistics)
            -> Result<Summarised<1>> = by_row::summarise_term;
        fn summarise_terms_by_row[F: Terms<N>, const N: usize](job: Pairs<Self>, terms: F, statistics: Statistics)
            -> Result<Summarised<N>> = by_row::summarise_terms;
        fn summarise_formula_by_row[](job: Pairs<Self>, formula: &Formula, statistics: Statistics)
            -> Result<Summarised<1>> = by_row::summarise_formula;
        fn fold_term_by_row[F: Term, Q: Reduction<Value = f64>](job: Pairs<Self>, term: F, reduction: Q)
            -> Result<Vec<Q::State>> = by_row::fold_term;
        fn fold_terms_by_row[F: Terms<N>, Q: Reduction<Value = [f64; N]>, const N: usize](job: Pairs<Self>, terms: F, reduction: Q)
            -> Result<Vec<Q::State>> = by_row::fold_terms;
        fn built_in_gradient[](job: Pairs<Self>, term: BuiltIn, resident: bool) -> Result<Gradient<Self>>
            = built_in::gradient;
        fn term_gradient[F: Differentiable](job: Pairs<Self>, term: F, resident: bool) -> Result<Gradient<Self>>
            = by_row::term_gradient;
        fn formula_gradient[](job: Pairs<Self>, formula: &Formula, resident: bool) -> Result<Gradient<Self>>
            = by_row::formula_gradient;
        fn histogram[](job: Histogram<Self>) -> Result<PairCounts> = crate::jobs::histogram::run::count;

        fn extent_of_distances[](job: &Distances<Self>) -> Result<Extent> = distances::extent;
        fn distances[](job: Distances<Self>, resident: bool) -> Result<ResidentDistances<Self>> = distances::whole;
        fn stream_distances[](job: Distances<Self>, take: &mut Take<Self>) -> Result<()> = distances::stream;
        fn term_as_metric[F: Term](term: F) -> Choice<Self> = Choice::of_term;

        fn nearest_neighbors[](job: Neighbors<Self>, k: usize, resident: bool) -> Result<Nearest<Self>> = neighbors::nearest;
        fn neighbors_within[](job: Neighbors<Self>, radius: f64) -> Result<Within<Self>> = neighbors::within;
        fn stream_neighbors[](job: Neighbors<Self>, radius: f64, take: &mut TakePairs<Self>) -> Result<()>
            = neighbors::stream_within;

        fn row_function[F: RowFunction<WIDTH>, const WIDTH: usize](function: F) -> Function<Self> = Function::in_rust;
        fn summarise_rows[](job: search::Job<Self>, statistics: Statistics) -> Result<Summary> = search::summarise;
        fn select_rows[](job: search::Job<Self>, wanted: search::Wanted, take: &mut search::Take<Self>) -> Result<()>
            = search::select;

        fn add_scaled[](device: &crate::Device, base: &crate::Table<Self>, factor: f64, step: &crate::Table<Self>)
            -> Result<crate::Table<'static, Self>> = crate::primitives::elementwise::add_scaled;
    }
}
