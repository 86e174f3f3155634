//! The tables of a [`Binning`].

use tuplewise_gpu::jobs::histogram::Binning;
use tuplewise_gpu::math::vector::Scalar;

use crate::Result;
use crate::base::memory;
use crate::data::place::{Array, Place};

/// Enough that most entries of equal bins lie inside one bin, and few enough to stay in the cache.
const ENTRIES_FOR_A_BIN: usize = 32;
const MOST_ENTRIES: usize = 1 << 16;

/// The edges as values of the type `T`.
pub(super) struct Thresholds<T> {
    /// For each bin, the least that is not below its low edge.
    lows: Vec<T>,
    /// The least that is past the last edge, or infinity.
    pub end: T,
    /// The greatest that is not past the last edge.
    highest: T,
}

/// A [`Binning`], and the memory behind it.
pub(super) struct Guide<T> {
    pub binning: Binning<T>,
    /// The caller's zeros, and then the tables. Each upload takes as long as a small job's kernel.
    pub words: Array<u64>,
}

impl<T: Scalar> Thresholds<T> {
    /// There are at least two edges, which rise.
    pub fn new(edges: &[f64]) -> Self {
        let least_that = |edge: f64, is_enough: fn(&f64, &f64) -> bool| {
            let nearest = T::from_f64(edge);
            if is_enough(&nearest.widen(), &edge) {
                nearest
            } else {
                next_up(nearest)
            }
        };
        let (&last, lows) = edges.split_last().expect("there are edges");
        Self {
            lows: lows.iter().map(|&edge| least_that(edge, f64::ge)).collect(),
            end: least_that(last, f64::gt),
            highest: least_that(-last, f64::ge).negated(),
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
        let key = |value| Binning::key(value, true);
        let key_below = |low: T| key(next_up(low.negated()).negated());
        // Whatever is below the second bin shares the first entry.
        let to = key(self.highest);
        let from = self.lows.get(1).map_or(to, |&low| key_below(low).min(to));
        let fits =
            |shift: &u32| ((to >> shift).abs_diff(from >> shift) as usize) < self.most_entries();
        let shift = (0..31).find(fits).unwrap_or(31);

        // It is asked for rising entries. Every value of an entry has reached a low if the value below that low
        // has an earlier entry, and none has if the low has a later one.
        let (later_lows, mut first, mut last) = (&self.lows[1..], 0, 0);
        let mut bins_in = |entry: i32| {
            let passed = later_lows[first..].iter();
            first += passed
                .take_while(|&&low| key_below(low) >> shift < entry)
                .count();
            let passed = later_lows[last..].iter();
            last += passed
                .take_while(|&&low| key(low) >> shift <= entry)
                .count();
            [first as u32, last as u32]
        };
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
                highest: self.highest,
                first_entry: from >> shift,
                shift,
            },
            words,
        })
    }
}

/// As `f64::next_up`, of a number.
fn next_up<T: Scalar>(value: T) -> T {
    match value.widen() {
        f64::INFINITY => value,
        ..0.0 => T::from_word(value.to_word() - 1),
        _ => T::from_word(value.abs().to_word() + 1),
    }
}
