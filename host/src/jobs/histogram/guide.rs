//! The tables of a [`Binning`].

use tuplewise_gpu::jobs::histogram::Binning;
use tuplewise_gpu::math::vector::Scalar;

use crate::Result;
use crate::base::memory;
use crate::data::place::{Array, Place};

/// Enough that most entries of equal bins lie inside one bin, and few enough to stay in the cache.
const ENTRIES_FOR_A_BIN: usize = 32;
const MOST_ENTRIES: usize = 1 << 16;

/// The edges as distances in the type `T`.
pub(super) struct Thresholds<T> {
    /// For each bin, the least that is not below its low edge.
    lows: Vec<T>,
    /// The least that is past the last edge, or infinity.
    pub end: T,
}

/// A [`Binning`], and the memory behind it.
pub(super) struct Guide<T> {
    pub binning: Binning<T>,
    /// The caller's zeros, and then the tables. Each upload takes as long as a small job's kernel.
    pub words: Array<u64>,
}

impl<T: Scalar> Thresholds<T> {
    /// There are at least two edges, which rise from zero or more.
    pub fn new(edges: &[f64]) -> Self {
        let least_that = |edge: f64, is_enough: fn(&f64, &f64) -> bool| {
            let nearest = T::from_f64(edge.abs());
            if is_enough(&nearest.widen(), &edge) || nearest.widen().is_infinite() {
                nearest
            } else {
                T::from_word(nearest.to_word() + 1)
            }
        };
        let (&last, lows) = edges.split_last().expect("there are edges");
        Self {
            lows: lows.iter().map(|&edge| least_that(edge, f64::ge)).collect(),
            end: least_that(last, f64::gt),
        }
    }

    fn most_entries(&self) -> usize {
        MOST_ENTRIES.min(ENTRIES_FOR_A_BIN * self.lows.len())
    }

    /// What it takes, and a guide of it.
    pub fn bytes(&self) -> u64 {
        (2 * size_of_val(&self.lows[..]).next_multiple_of(8)
            + self.most_entries() * size_of::<[u32; 2]>()) as u64
    }

    pub fn guide(&self, place: Place, zeros: usize) -> Result<Guide<T>> {
        // Whatever is below the second bin shares the first entry.
        let from = Binning::high_bits(*self.lows.get(1).unwrap_or(&self.end)).saturating_sub(1);
        let to = Binning::high_bits(self.end);
        let fits = |shift: &u32| (((to >> shift) - (from >> shift)) as usize) < self.most_entries();
        let shift = (0..31).find(fits).unwrap_or(31);

        // It is asked for rising values.
        let mut bin = 0;
        let mut bin_of = |bits: u64| {
            bin += self.lows[bin + 1..]
                .iter()
                .take_while(|low| low.to_word() <= bits)
                .count();
            bin as u32
        };
        let least_in = |entry: u32| u64::from(entry) << (shift as usize + 8 * size_of::<T>() - 32);
        let mut bins_in = |entry| [bin_of(least_in(entry)), bin_of(least_in(entry + 1) - 1)];
        let entries = from >> shift..(to >> shift) + 1;

        let lows_start = zeros + entries.len();
        let mut words =
            memory::allocate::<u64>(lows_start + size_of_val(&self.lows[..]).div_ceil(8))?;
        for (word, entry) in words[zeros..].iter_mut().zip(entries) {
            *word = bytemuck::cast::<[u32; 2], _>(bins_in(entry));
        }
        bytemuck::cast_slice_mut(&mut words[lows_start..])[..self.lows.len()]
            .copy_from_slice(&self.lows);
        let words = place.holding(words)?;
        Ok(Guide {
            binning: Binning {
                lows: words.global().skip(lows_start as u64).cast(),
                guide: words.global().skip(zeros as u64).cast(),
                lowest: self.lows[0],
                first_entry: from >> shift,
                shift,
            },
            words,
        })
    }
}
