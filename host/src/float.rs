use crate::Element;

/// The types that pair jobs compute in: `f32` and `f64`.
pub trait Float: sealed::Sealed + Element + Into<f64> {}

pub(crate) mod sealed {
    use tuplewise_gpu::pairs::Statistics;
    use tuplewise_gpu::reduction::Summary;

    use crate::distances::run::{self, Take};
    use crate::{Distances, Float, Pairs, ResidentDistances, Result, Term};

    /// Leads from the public trait to code with internal bounds, whose methods would otherwise
    /// appear on every `T: Float`.
    pub trait Sealed: bytemuck::Pod {
        /// Of a value that came from `Self`, so it is exact.
        fn narrowed(value: f64) -> Self;
        fn summarise_pairs(
            job: Pairs<Self>,
            term: impl Term,
            statistics: Statistics,
        ) -> Result<(u64, Summary)>;
        fn distances(job: Distances<Self>, resident: bool) -> Result<ResidentDistances<Self>>
        where
            Self: Float;
        fn stream_distances(job: Distances<Self>, take: &mut Take<Self>) -> Result<()>
        where
            Self: Float;
    }

    macro_rules! float {
        ($type:ty) => {
            impl Float for $type {}

            impl Sealed for $type {
                fn narrowed(value: f64) -> Self {
                    value as $type
                }

                fn summarise_pairs(
                    job: Pairs<Self>,
                    term: impl Term,
                    statistics: Statistics,
                ) -> Result<(u64, Summary)> {
                    crate::pairs::summarise(job, term, statistics)
                }

                fn distances(
                    job: Distances<Self>,
                    resident: bool,
                ) -> Result<ResidentDistances<Self>> {
                    run::whole(job, resident)
                }

                fn stream_distances(job: Distances<Self>, take: &mut Take<Self>) -> Result<()> {
                    run::stream(job, take)
                }
            }
        };
    }

    float!(f32);
    float!(f64);
}
