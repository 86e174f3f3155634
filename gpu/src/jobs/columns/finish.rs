//! The summaries of columns as they are finished, and which of them need a pass at another [`Scale`].

use super::{Scale, Variant};
use crate::arch::constant::Setting;
use crate::arch::global::Global;
use crate::math::vector::power_of_two;
use crate::ops::reduce::log_sum_exp::Exponentials;
use crate::ops::reduce::spread::Spread;
use crate::ops::reduce::sum::Sum;
use crate::ops::reduce::{Entry, Statistics, Summary, Units};
use crate::schedule::finish::Entries;
use crate::schedule::partials::Slot;
use crate::schedule::traversal::Memory;

/// From here up, what underflowed is less than a rounding error, even for 2^53 values.
const LEAST_SQUARED_DEVIATIONS: f64 = power_of_two(-900);

/// A stored summary for each column and group. An entry's flags are the scales that it needs and lacks.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct OfColumns {
    /// One after another.
    pub partials: Global<u8>,
    /// The same from the pass at each of [`Scale::BOTH`], or [`Global::NONE`].
    pub rescaled: [Global<u8>; 2],
    /// The same from a [second pass](Variant::passes), or [`Global::NONE`].
    pub exponentials: Global<Exponentials>,
    /// For each group the rows in those before it, and last all the rows; or [`Global::NONE`] for one group of `rows`.
    pub starts: Global<u32>,
    pub rows: u64,
    pub ddof: u64,
    /// The entries in a line, which has all the columns of a group if they lie `by_groups`, and otherwise all the
    /// groups of a column.
    pub in_a_line: u64,
    pub by_groups: bool,
    pub variant: Variant,
}

impl Entries for OfColumns {
    fn constants(&self) -> impl IntoIterator<Item = Setting> {
        self.variant.constants()
    }

    #[inline(always)]
    fn loaded(self) -> Self {
        Self {
            variant: Variant::loaded(),
            ..self
        }
    }

    #[inline(always)]
    unsafe fn get<M: Memory>(&self, number: u64) -> (u64, Entry, u32) {
        let (of, mut flags) = (self.variant.of, 0);
        // SAFETY: each array has this entry, or its group, which the caller guarantees.
        unsafe {
            let mut entry = Entry {
                summary: Slot::among(&of, self.partials, number).load::<M, _>(&of),
                units: Units::all(0.0),
                ddof: self.ddof,
                of,
            };
            if !of.has(Statistics::COUNT) {
                entry.summary.count = self.rows_of::<M>(number);
            }
            if !self.exponentials.is_none() {
                entry.summary.exponentials = M::load(self.exponentials.skip(number));
            }
            let first = entry.summary;
            crate::each_below!(pass < 2_usize => {
                let (scale, partials) = (Scale::BOTH[pass], self.rescaled[pass]);
                let spoiled = spoiled(&first, scale);
                if let Some(Variant { of, .. }) = self.variant.rescaled(scale)
                    && spoiled != Statistics::NONE
                {
                    if !partials.is_none() {
                        let summary = Slot::among(&of, partials, number).load::<M, _>(&of);
                        entry.take(spoiled, &summary, &Units::all((-scale.exponent()).into()));
                    } else if !entry.shows_nan() {
                        flags |= scale as u32;
                    }
                }
            });
            (number, entry, flags)
        }
    }
}

impl OfColumns {
    /// # Safety
    /// There is such an entry.
    #[inline(always)]
    unsafe fn rows_of<M: Memory>(&self, number: u64) -> u64 {
        if self.starts.is_none() {
            return self.rows;
        }
        let line = number / self.in_a_line.max(1);
        let group = if self.by_groups {
            line
        } else {
            number - line * self.in_a_line
        };
        // SAFETY: the entry's group has a start, and there is one after it.
        unsafe { (M::load(self.starts.skip(group + 1)) - M::load(self.starts.skip(group))).into() }
    }
}

/// The statistics of `f64` values that are right only at this scale. Squared deviations are zero only if all the
/// values are equal.
#[inline(always)]
fn spoiled(summary: &Summary, scale: Scale) -> Statistics {
    let squares = Spread::moments(summary.spread).squared_deviations;
    let only_if = |is_spoiled, statistic| {
        if is_spoiled {
            statistic
        } else {
            Statistics::NONE
        }
    };
    match scale {
        Scale::Down => only_if(!Sum::float(summary.sum).is_finite(), Statistics::SUM)
            .and(only_if(!squares.is_finite(), Statistics::SPREAD)),
        Scale::Up => only_if(
            squares > 0.0 && squares < LEAST_SQUARED_DEVIATIONS,
            Statistics::SPREAD,
        ),
    }
}
