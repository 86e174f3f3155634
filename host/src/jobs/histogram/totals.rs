//! What a pass leaves in the bins, and how that becomes the result's tables.

use tuplewise_gpu::arch::thread::THREADS_IN_A_BLOCK;
use tuplewise_gpu::jobs::histogram::finish::{FinishBins, Unit, sum_of};
use tuplewise_gpu::math::vector::Extended;

use crate::Result;
use crate::base::ranks::Team;
use crate::data::place::{Array, Place};
use crate::runtime::gpu::Buffer;

pub(super) enum Totals {
    Host(Tallies),
    /// The [words](tuplewise_gpu::jobs::histogram::words_in_a_total) of each cell.
    Gpu(Buffer),
}

/// `weights` is empty if the job has none.
pub(super) struct Tallies {
    counts: Vec<u64>,
    weights: Vec<i128>,
}

impl Tallies {
    /// From the words of each cell.
    pub fn new(words: Vec<u64>, is_weighted: bool) -> Self {
        let (counts, weights) = match is_weighted {
            true => (words
                .as_chunks()
                .0
                .iter()
                .map(|&total| (total[0], sum_of(total))))
            .unzip(),
            false => (words, Vec::new()),
        };
        Self { counts, weights }
    }

    pub fn merge(mut self, other: Self) -> Self {
        (self.counts.iter_mut().zip(other.counts)).for_each(|(count, more)| *count += more);
        (self.weights.iter_mut().zip(other.weights)).for_each(|(weight, more)| *weight += more);
        self
    }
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
    /// Over the ranks. Those of a rank that is not alone are on the host.
    pub fn added_up(mut self, team: &Team) -> Result<Self> {
        if let Self::Host(tallies) = &mut self {
            team.add_up(&mut tallies.counts)?;
            team.add_up_wide(&mut tallies.weights)?;
        }
        Ok(self)
    }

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
        let Some(unit) = unit else {
            return Ok((Array::Gpu(totals), None));
        };
        let (gpu, bins) = (&totals.gpu, bins as u64);
        assert!(bins * size_of::<[u64; 3]>() as u64 <= totals.bytes);
        let place = Place::Gpu(gpu);
        let counts = place.allocate(bins)?;
        let weights = Weights(place.allocate(bins)?, place.allocate(2 * bins)?);
        let inaccurate = place.holding(vec![0_u64])?;
        let finish = FinishBins {
            totals: totals.global(),
            counts: counts.global(),
            weights: weights.0.global(),
            extended_weights: weights.1.global().cast(),
            inaccurate: inaccurate.global(),
            bins,
            unit,
        };
        // SAFETY: the totals have so many bins, as asserted, and the other arrays were allocated for them.
        unsafe { gpu.cover(bins, THREADS_IN_A_BLOCK, finish)? };
        let is_accurate = inaccurate.read(0..1)?[0] == 0;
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
