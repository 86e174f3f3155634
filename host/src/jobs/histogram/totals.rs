//! What a pass leaves in the bins, and how that becomes the result's tables.

use tuplewise_gpu::arch::thread::THREADS_IN_A_BLOCK;
use tuplewise_gpu::jobs::histogram::finish::{FinishBins, Unit};
use tuplewise_gpu::math::vector::Extended;

use super::cpu::Tallies;
use crate::Result;
use crate::data::place::{Array, Place};
use crate::runtime::gpu::Buffer;

pub(super) enum Totals {
    Host(Tallies),
    /// It starts with three words for each bin.
    Gpu(Buffer),
}

/// Each bin's weight: rounded, and as the two numbers of an [`Extended`].
pub(super) struct Weights(pub Array<f64>, pub Array<f64>);

impl Weights {
    pub fn on_host(extended: Vec<Extended>) -> Self {
        let rounded = extended.iter().map(|weight| weight.value()).collect();
        let extended = bytemuck::cast_slice(&extended).to_vec();
        Self(Array::on_host(rounded), Array::on_host(extended))
    }
}

impl Totals {
    /// The counts, and the weights if there is a unit and all of them are accurate. They lie where the totals do.
    pub fn finish(self, bins: usize, unit: Option<Unit>) -> Result<(Array<u64>, Option<Weights>)> {
        let totals = match self {
            Self::Gpu(totals) => totals,
            Self::Host(Tallies { counts, weights }) => {
                let each = || counts.iter().zip(&weights);
                let weights = unit
                    .filter(|unit| each().all(|(&count, &sum)| unit.is_accurate(count, sum)))
                    .map(|unit| weights.iter().map(|&sum| unit.weight(sum)).collect());
                return Ok((Array::on_host(counts), weights.map(Weights::on_host)));
            }
        };
        let (gpu, bins) = (&totals.gpu, bins as u64);
        assert!(bins * size_of::<[u64; 3]>() as u64 <= totals.bytes);
        // An array of nothing has no address.
        let (place, weighed) = (Place::Gpu(gpu), if unit.is_some() { bins } else { 0 });
        let counts = place.allocate(bins)?;
        let weights = Weights(place.allocate(weighed)?, place.allocate(2 * weighed)?);
        let inaccurate = place.holding(Vec::from_iter(unit.map(|_| 0_u64)))?;
        let finish = FinishBins {
            totals: totals.global(),
            counts: counts.global(),
            weights: weights.0.global(),
            extended_weights: weights.1.global().cast(),
            inaccurate: inaccurate.global(),
            bins,
            unit: unit.unwrap_or_default(),
        };
        // SAFETY: the totals have so many bins, as asserted, and the other arrays were allocated for them.
        unsafe { gpu.cover(bins, THREADS_IN_A_BLOCK, finish)? };
        let is_accurate = match unit {
            Some(_) => inaccurate.read(0..1)?[0] == 0,
            None => gpu.wait().map(|()| false)?,
        };
        Ok((counts, is_accurate.then_some(weights)))
    }

    /// # Panics
    /// If the pass was asked to leave them on a GPU.
    pub fn into_sums(self) -> Vec<i128> {
        match self {
            Self::Host(tallies) => tallies.weights,
            Self::Gpu(_) => unreachable!("the totals were to come to the host"),
        }
    }
}
