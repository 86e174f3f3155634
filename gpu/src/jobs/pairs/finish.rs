//! The summaries of a job's points as they are finished, and which of them an overflow or an underflow on the way
//! may have spoiled.

use bytemuck::{Pod, Zeroable};

use crate::arch::global::Global;
use crate::math::vector::{Scalar, Vector};
use crate::ops::reduce::extreme::Extreme;
use crate::ops::reduce::spread::Spread;
use crate::ops::reduce::sum::Sum;
use crate::ops::reduce::{Entry, Statistics, Summarise, Summary, Units};
use crate::schedule::finish::Entries;
use crate::schedule::partials::Slot;
use crate::schedule::traversal::Memory;

/// The magnitudes at which one kind of result is beyond doubt.
#[derive(Clone, Copy, Zeroable)]
#[repr(C)]
pub struct Trusted {
    /// For each of the result's terms.
    pub least: f64,
    /// Counts only if it `fears_overflow`. Otherwise even infinity and NaN are right.
    pub below: f64,
    pub fears_overflow: bool,
    /// Whether the input has a value that is not finite, which explains a NaN.
    pub expects_nan: bool,
}

impl Trusted {
    #[inline(always)]
    pub fn fears_underflow(self) -> bool {
        self.least > 0.0
    }

    /// Give no `terms` for a result whose terms are all known to be zero.
    #[inline(always)]
    pub fn doubts(self, magnitude: f64, terms: u64) -> bool {
        let has_overflowed = magnitude >= self.below || magnitude.is_nan() && !self.expects_nan;
        magnitude < self.least * terms as f64 || self.fears_overflow && has_overflowed
    }
}

/// Zeros doubt nothing.
#[derive(Clone, Copy, Zeroable)]
#[repr(C)]
pub struct Doubts {
    pub sum: Trusted,
    pub deviation: Trusted,
    pub extreme: Trusted,
}

impl Doubts {
    /// Whether any result of these statistics could be doubted.
    pub fn are_possible(&self, statistics: Statistics) -> bool {
        let each = [
            (Statistics::SUM, self.sum),
            (Statistics::SPREAD, self.deviation),
            (Statistics::LEAST.and(Statistics::GREATEST), self.extreme),
        ];
        each.into_iter().any(|(statistic, trusted)| {
            statistics.has_any(statistic) && (trusted.fears_underflow() || trusted.fears_overflow)
        })
    }

    /// Those of an entry's statistics that are in doubt. `is_weightless` says that every term has a weight of zero.
    #[inline(always)]
    pub fn about(&self, entry: &Entry, is_weightless: bool) -> Statistics {
        let (summary, mut doubts) = (&entry.summary, Statistics::NONE);
        let mut test = |statistic, trusted: Trusted, magnitude: f64, terms| {
            let terms = if is_weightless { 0 } else { terms };
            if summary.count > 0
                && entry.of.has(statistic)
                && trusted.doubts(Scalar::abs(magnitude), terms)
            {
                doubts = doubts.and(statistic);
            }
        };
        test(
            Statistics::SUM,
            self.sum,
            Sum::float(summary.sum),
            summary.count,
        );
        if entry.of.has(Statistics::SPREAD) {
            let moments = Spread::moments(summary.spread);
            let deviation = Vector::sqrt(moments.squared_deviations / summary.count as f64);
            test(
                Statistics::SPREAD,
                self.deviation,
                Scalar::abs(moments.mean) + deviation,
                1,
            );
        }
        test(
            Statistics::LEAST,
            self.extreme,
            Extreme::<false>::float(summary.least),
            1,
        );
        test(
            Statistics::GREATEST,
            self.extreme,
            Extreme::<true>::float(summary.greatest),
            1,
        );
        doubts
    }
}

/// What the slow loop found for a point.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Mended {
    pub number: u64,
    pub summary: Summary,
    pub units: Units,
    /// Non-zero if the point's own weight is zero.
    pub is_weightless: u64,
}

/// Stored summaries of terms. An entry's flags are its statistics that are in doubt.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct OfPoints {
    /// One after another.
    pub partials: Global<u8>,
    pub of: Summarise,
    /// The values in each, unless they were counted.
    pub count: u64,
    pub ddof: u64,
    /// The power of two of the unit that the terms were computed in.
    pub unit: f64,
    pub doubts: Doubts,
    /// Unless it is [`Global::NONE`], gets 1 for each entry that is in doubt, and 0 for the others.
    pub doubted: Global<u8>,
    /// Unless it is [`Global::NONE`], the only entries. Each takes just the statistics in doubt from the slow loop,
    /// so that none depends on which others were asked for.
    pub mended: Global<Mended>,
}

impl Entries for OfPoints {
    #[inline(always)]
    unsafe fn get<M: Memory>(&self, number: u64) -> (u64, Entry, u32) {
        let of = Summarise {
            element: self.of.element,
            ..Summarise::of_terms(self.of.statistics)
        };
        // SAFETY: there is such an entry, for this thread alone, which the caller guarantees.
        unsafe {
            let mended = (!self.mended.is_none()).then(|| M::load(self.mended.skip(number)));
            let number = mended.map_or(number, |mended| mended.number);
            let mut entry = Entry {
                summary: Slot::among(&of, self.partials, number).load::<M, _>(&of),
                units: Units::all(self.unit),
                ddof: self.ddof,
                of,
            };
            if !of.has(Statistics::COUNT) {
                entry.summary.count = self.count;
            }
            let mut doubts = Statistics::NONE;
            if let Some(mended) = mended {
                let doubts = self.doubts.about(&entry, mended.is_weightless != 0);
                entry.take(doubts, &mended.summary, &mended.units);
            } else if !self.doubted.is_none() {
                doubts = self.doubts.about(&entry, false);
                M::store(
                    self.doubted.skip(number),
                    (doubts != Statistics::NONE).into(),
                );
            }
            (number, entry, doubts.0)
        }
    }
}
