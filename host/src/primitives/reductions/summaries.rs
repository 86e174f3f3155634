//! The summaries of a function's values, from the end of a job until they are finished.

use bytemuck::Zeroable;
use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::jobs::pairs::finish::{Doubts, OfPoints};
use tuplewise_gpu::ops::reduce::{Merge, Statistics, Summarise, Summary};

use super::{Finished, Outputs};
use crate::data::place::{Array, Place};
use crate::runtime::cpu::Cpu;
use crate::{Float, Result};

/// A table of summaries, each stored by the words that its statistics keep.
pub(crate) struct Summaries {
    partials: Array<u64>,
    shape: (usize, usize),
    /// As [`Finished::fill`] takes them.
    pub entries: OfPoints,
}

impl Summaries {
    /// Each is of `count` values of the type `T`, unless its statistics count them.
    ///
    /// # Safety
    /// The `partials` hold a summary of these statistics for each cell of the shape.
    pub unsafe fn new<T: Float>(
        partials: Array<u64>,
        shape: (usize, usize),
        statistics: Statistics,
        (count, ddof): (u64, u64),
    ) -> Self {
        let entries = OfPoints {
            partials: partials.global().cast(),
            of: Summarise {
                element: T::TYPE,
                ..Summarise::of_terms(statistics)
            },
            count,
            ddof,
            unit: 0.0,
            doubts: Doubts::zeroed(),
            doubted: Global::NONE,
            mended: Global::NONE,
        };
        Self {
            partials,
            shape,
            entries,
        }
    }

    /// One row of them.
    pub fn of_totals<T: Float>(
        totals: &[Summary],
        statistics: Statistics,
        counts: (u64, u64),
    ) -> Self {
        let mut words = Vec::new();
        for &total in totals {
            Summarise::of_terms(statistics).map_words(total, |_, word| {
                words.push(word);
                word
            });
        }
        // SAFETY: those are the words of each.
        unsafe { Self::new::<T>(Array::on_host(words), (1, totals.len()), statistics, counts) }
    }

    pub fn len(&self) -> usize {
        self.shape.0 * self.shape.1
    }

    pub fn bytes(&self) -> u64 {
        self.len() as u64 * u64::from(self.entries.of.bytes())
    }

    pub fn place<'a>(&'a self, cpu: &'a Cpu) -> Place<'a> {
        match &self.partials {
            Array::Host(..) => Place::Cpu(cpu),
            Array::Gpu(buffer) => Place::Gpu(&buffer.gpu),
        }
    }

    /// The results, where the summaries are, and the statistics that are in doubt for any entry.
    ///
    /// # Safety
    /// Any arrays that the entries were given are at their [place](Summaries::place), and as their fields say.
    pub unsafe fn finish_doubting(
        &self,
        cpu: &Cpu,
        outputs: Outputs,
    ) -> Result<(Finished, Statistics)> {
        let (place, element) = (self.place(cpu), self.entries.of.element);
        let mut finished = Finished::new((place, cpu), outputs, (element, false), self.shape)?;
        // SAFETY: there is a summary there for each result, and the caller guarantees any other arrays.
        let doubts = unsafe { finished.fill(place, self.entries, self.len())? };
        Ok((finished, Statistics(doubts)))
    }

    /// The results, where the summaries are.
    pub fn finish(mut self, cpu: &Cpu, outputs: Outputs) -> Result<Finished> {
        (self.entries.doubted, self.entries.mended) = (Global::NONE, Global::NONE);
        // SAFETY: the entries have no other arrays.
        Ok(unsafe { self.finish_doubting(cpu, outputs) }?.0)
    }
}
