//! Partial results, and how two of them become one.

use bytemuck::{Pod, Zeroable};

use crate::vector::Vector;

/// A partial result. Float merges round, so callers fix their order to get the same bits each time.
pub trait Merge: Copy {
    fn merge(self, later: Self) -> Self;
}

/// A sum.
impl Merge for f64 {
    #[inline(always)]
    fn merge(self, later: Self) -> Self {
        self + later
    }
}

/// A set of flags.
impl Merge for u32 {
    #[inline(always)]
    fn merge(self, later: Self) -> Self {
        self | later
    }
}

/// What a variance is made from, for each lane of `W`. Keeping the mean apart from the squared
/// deviations means that a large offset cancels nothing.
#[derive(Clone, Copy, Debug, Zeroable)]
#[repr(C)]
pub struct Moments<W> {
    pub count: W,
    pub mean: W,
    pub squared_deviations: W,
}

// SAFETY: fields of one type leave no padding.
unsafe impl<W: Pod> Pod for Moments<W> {}

/// The update of Chan, Golub and LeVeque. Either side may be empty.
impl<W: Vector> Merge for Moments<W> {
    #[inline(always)]
    fn merge(self, later: Self) -> Self {
        let count = self.count + later.count;
        let gap = later.mean - self.mean;
        let shift = gap * (later.count / count.greater(W::constant(1.0)));
        let within = self.squared_deviations + later.squared_deviations;
        Self {
            count,
            mean: self.mean + shift,
            squared_deviations: (gap * self.count).mul_add(shift, within),
        }
    }
}

/// The least value and the pair that has it. NaN counts as less than any number, and of equal
/// values the first in condensed order wins.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Least {
    pub value: f64,
    pub i: u64,
    pub j: u64,
}

impl Least {
    /// The least of no values. Even an infinite value replaces it, as its pair comes earlier.
    pub const NONE: Self = Self {
        value: f64::INFINITY,
        i: u64::MAX,
        j: u64::MAX,
    };
}

impl Merge for Least {
    #[inline(always)]
    fn merge(self, later: Self) -> Self {
        let comes_first = (later.i < self.i) | ((later.i == self.i) & (later.j < self.j));
        if displaces(later.value, self.value, comes_first) {
            later
        } else {
            self
        }
    }
}

/// Whether `new` takes the place of `least`, by the rule of [`Least`].
#[inline(always)]
pub(crate) fn displaces<T: Vector<Mask = bool>>(new: T, least: T, comes_first: bool) -> bool {
    let (new_is_nan, least_is_nan) = (!new.equals(new), !least.equals(least));
    let tie = new.equals(least) | (new_is_nan & least_is_nan);
    new.less(least) | (new_is_nan & !least_is_nan) | (tie & comes_first)
}

/// Every statistic of some pairs' values. Those that a job does not ask for stay empty.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Summary {
    pub sum: f64,
    pub moments: Moments<f64>,
    pub least: Least,
    /// The least of the negated values.
    pub greatest: Least,
}

impl Summary {
    pub const EMPTY: Self = Self {
        sum: 0.0,
        moments: Moments {
            count: 0.0,
            mean: 0.0,
            squared_deviations: 0.0,
        },
        least: Least::NONE,
        greatest: Least::NONE,
    };
}

impl Merge for Summary {
    #[inline(always)]
    fn merge(self, later: Self) -> Self {
        Self {
            sum: self.sum.merge(later.sum),
            moments: self.moments.merge(later.moments),
            least: self.least.merge(later.least),
            greatest: self.greatest.merge(later.greatest),
        }
    }
}
