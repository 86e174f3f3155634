//! What one pass over a table of floats finds.

use tuplewise_gpu::math::vector::Scalar;

/// What one pass over a table finds.
#[derive(Clone, Copy, Default)]
pub(crate) struct Findings {
    /// The least magnitude that is finite and not zero, or 0 if there is none.
    pub least: f64,
    /// The largest that is finite, or 0.
    pub largest: f64,
    /// `row * width + column` of the first cell that is NaN or infinite.
    pub first_not_finite: Option<u64>,
}

impl Findings {
    /// From the bits of magnitudes, as [`Survey`](tuplewise_gpu::schedule::elementwise::Survey) gives them.
    pub fn new<T: Scalar>(largest: u64, below_least: u64, first_not_finite: Option<u64>) -> Self {
        Self {
            least: T::from_word(below_least.saturating_add(1).min(largest)).widen(),
            largest: T::from_word(largest).widen(),
            first_not_finite,
        }
    }

    /// Whether any cell [needs rescaling](Scalar::needs_rescaling).
    pub fn needs_rescaling<T: Scalar>(&self) -> bool {
        let sizes = [self.least, self.largest].map(T::from_f64);
        self.first_not_finite.is_some() || sizes.into_iter().any(T::needs_rescaling)
    }
}
