//! Partial results, and how two of them become one.

use bytemuck::{Pod, Zeroable};

use crate::arch::kernel;
use crate::block::Merge;
use crate::math::vector::Vector;
use crate::{Reduction, block, each_below};

/// A count.
impl Merge for u64 {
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

/// Every statistic of some values. Those that a job does not ask for stay empty.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Summary {
    pub count: u64,
    pub sum: f64,
    pub moments: Moments<f64>,
    pub least: Least,
    /// The least of the negated values.
    pub greatest: Least,
}

impl Summary {
    pub const EMPTY: Self = Self {
        count: 0,
        sum: 0.0,
        moments: Moments {
            count: 0.0,
            mean: 0.0,
            squared_deviations: 0.0,
        },
        least: Least::NONE,
        greatest: Least::NONE,
    };

    /// Merges the threads' summaries into thread 0, spending nothing on statistics not asked for.
    ///
    /// # Safety
    /// As for [`block::reduce`], and `statistics` is the same in all threads.
    #[inline(always)]
    pub(crate) unsafe fn reduce_block(self, statistics: Statistics) -> Self {
        let mut summary = Self::EMPTY;
        // SAFETY: the whole block is here with the same statistics, and its shared memory free, which the
        // caller guarantees.
        unsafe {
            if statistics.has_any(Statistics::COUNT) {
                summary.count = block::reduce(self.count);
            }
            if statistics.has_any(Statistics::SUM) {
                summary.sum = block::reduce(self.sum);
            }
            if statistics.has_any(Statistics::MOMENTS) {
                summary.moments = block::reduce(self.moments);
            }
            if statistics.has_any(Statistics::LEAST) {
                summary.least = block::reduce(self.least);
            }
            if statistics.has_any(Statistics::GREATEST) {
                summary.greatest = block::reduce(self.greatest);
            }
        }
        summary
    }
}

impl Merge for Summary {
    #[inline(always)]
    fn merge(self, later: Self) -> Self {
        Self {
            count: self.count + later.count,
            sum: self.sum.merge(later.sum),
            moments: self.moments.merge(later.moments),
            least: self.least.merge(later.least),
            greatest: self.greatest.merge(later.greatest),
        }
    }
}

/// A set of the fields of a [`Summary`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Statistics(pub(crate) u32);

impl Statistics {
    pub const NONE: Self = Self(0);
    pub const SUM: Self = Self(1);
    pub const MOMENTS: Self = Self(2);
    pub const LEAST: Self = Self(4);
    pub const GREATEST: Self = Self(8);
    /// All but the count, which a job knows beforehand unless it has a test.
    pub const ALL: Self = Self(15);
    pub const COUNT: Self = Self(16);
    /// Those that take the fastest instructions' values.
    pub const TOTALS: Self = Self::SUM.and(Self::MOMENTS);
    /// Those that choose a place, and so take values that every processor agrees on.
    pub const EXTREMES: Self = Self::LEAST.and(Self::GREATEST);

    #[inline(always)]
    pub const fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    #[inline(always)]
    pub const fn within(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    #[inline(always)]
    pub const fn has_any(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

/// How the partial results of a job become one.
///
/// # Safety
/// [`Merging::SHARED_BYTES`] is a multiple of 16, and covers all that `merge_block` uses. Kernels keep aligned
/// values of their own after it.
pub unsafe trait Merging: Copy + 'static {
    type Partial: Pod + Send + Sync;

    /// The shared memory that [`Merging::merge_block`] uses, from its start: a multiple of 16 bytes.
    const SHARED_BYTES: u32;

    fn empty(&self) -> Self::Partial;
    fn merge(&self, earlier: Self::Partial, later: Self::Partial) -> Self::Partial;

    /// Merges every thread's partial, by the fixed tree. Thread 0 gets the result.
    ///
    /// # Safety
    /// Every thread of the block makes this same call, and nothing else is using that shared memory.
    unsafe fn merge_block(&self, mine: Self::Partial) -> Self::Partial;
}

/// The library's statistics, of `N` values side by side.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Summaries<const N: usize>;

// SAFETY: `block::reduce` keeps within `kernel::SHARED_BYTES`, a multiple of 16.
unsafe impl<const N: usize> Merging for Summaries<N> {
    type Partial = [Summary; N];

    const SHARED_BYTES: u32 = kernel::SHARED_BYTES;

    #[inline(always)]
    fn empty(&self) -> [Summary; N] {
        [Summary::EMPTY; N]
    }

    #[inline(always)]
    fn merge(&self, mut earlier: [Summary; N], later: [Summary; N]) -> [Summary; N] {
        each_below!(k < N => { earlier[k] = earlier[k].merge(later[k]) });
        earlier
    }

    #[inline(always)]
    unsafe fn merge_block(&self, mut mine: [Summary; N]) -> [Summary; N] {
        // SAFETY: the whole block is here with `SHARED_BYTES` free, which the caller guarantees.
        each_below!(k < N => { mine[k] = unsafe { block::reduce(mine[k]) } });
        mine
    }
}

/// The states of a user's reduction.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct States<Q>(pub Q);

// SAFETY: `reduce_by` uses a state for each of four warps, and a state is a multiple of 4 bytes.
unsafe impl<Q: Reduction> Merging for States<Q> {
    type Partial = Q::State;

    const SHARED_BYTES: u32 = {
        assert!(
            size_of::<Q::State>() <= 1024 && align_of::<Q::State>() >= 4,
            "a reduction's state has up to 1,024 bytes, and a field of at least 4"
        );
        size_of::<Q::State>() as u32 * block::WARPS_IN_A_BLOCK
    };

    #[inline(always)]
    fn empty(&self) -> Q::State {
        self.0.identity()
    }

    #[inline(always)]
    fn merge(&self, earlier: Q::State, later: Q::State) -> Q::State {
        self.0.combine(earlier, later)
    }

    #[inline(always)]
    unsafe fn merge_block(&self, mine: Q::State) -> Q::State {
        // SAFETY: the whole block is here with `SHARED_BYTES` free, which the caller guarantees. Those hold a
        // state for each warp.
        unsafe {
            block::reduce_by(
                mine,
                #[inline(always)]
                |earlier, later| self.merge(earlier, later),
            )
        }
    }
}
