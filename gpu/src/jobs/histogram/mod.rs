//! The `histogram` job: counts pairs by the bins of up to three quantities, and by their points' kinds.
//!
//! A pair has a *key* on each axis, which is its quantity or the square of that. The key's *slot* is the number of the
//! axis's edges that it has passed, so slots 0 and `bins + 1` are outside. A *cell* is a bin on each axis, and a *group*
//! is a pair of kinds.

pub mod binning;
mod counters;
mod counting;
pub mod finish;
pub mod kernel;
mod nodes;
pub mod quantities;
mod seen;
pub mod shape;

use crate::arch::global::Global;
use crate::math::triple::Triple;
use crate::math::vector::{Scalar, Vector, power_of_two};
use crate::ops::formula::Spliced;
use crate::ops::function::{Lanes, OfPair};
use crate::ops::metric::{Measured, Metrics, Own};
use crate::schedule::traversal::walk::Walker;
use crate::schedule::traversal::{Packet, Space, Tasks, Variant};
use crate::terms::Distance;
use crate::{Pair, Term};
use binning::Binning;
pub use counters::{Room, Sharing};
use counting::Counting;
use shape::Shape;

/// A function whose exact values are counted.
pub trait Binned<T: Scalar>: OfPair<T, 1> {
    /// Whether it is `r`, which the traversal finds by itself. A histogram's axes are then all named quantities.
    const IS_R: bool = false;
    /// Whether a histogram of it can have further axes, and named ones.
    const HAS_AXES: bool = Self::IS_R;
    /// Whether `i` and `j` can change places.
    const IS_SYMMETRIC: bool = Self::IS_R;

    /// The values on one of a histogram's axes.
    #[inline(always)]
    fn on_axis<V: Vector<Scalar = T>>(&self, _axis: u32, pair: impl Pair<Lanes<V, true>>) -> V {
        let [values] = self.values(pair);
        values
    }
}

impl<T: Scalar> Binned<T> for Distance {
    const IS_R: bool = true;
}

impl<T: Scalar> Binned<T> for Measured<T, Metrics> {
    const IS_SYMMETRIC: bool = true;
}

impl<T: Scalar, F: Term> Binned<T> for Measured<T, Own<F>> {}

impl<T: Scalar> Binned<T> for Measured<T, Own<Spliced<T>>> {
    const HAS_AXES: bool = true;

    #[inline(always)]
    fn on_axis<V: Vector<Scalar = T>>(&self, axis: u32, pair: impl Pair<Lanes<V, true>>) -> V {
        let [values] = self.map(|own| own.map(|it| it.on_axis(axis))).values(pair);
        values
    }
}

/// Weights add up as integers, in units this many bits below the scaled product's 1.
pub const FRACTION_BITS: i32 = 32;

/// The words of a cell's total: its count, and then the low and the high half of any weight.
#[inline(always)]
pub fn words_in_a_total(is_weighted: bool) -> u32 {
    if is_weighted { 3 } else { 1 }
}

/// Pairs that fall in one cell.
#[derive(Clone, Copy)]
pub struct Entry {
    pub group: u32,
    /// On each axis that the job has. None is outside.
    pub slots: Triple<u32>,
    pub pairs: u32,
    /// If the job has weights.
    pub weight: Option<i128>,
}

/// A batch of pairs. On a GPU, each lane is one of the thread's rows.
#[derive(Clone, Copy)]
pub struct Kept<V: Vector> {
    /// Those that are to be counted.
    pub kept: V::Mask,
    pub keys: Triple<V>,
    /// If the job has kinds, each pair's group, as its [last bits](binning::last_bits).
    pub groups: V,
    /// The rows' and the column's, if the job has weights.
    pub weights: Option<[V; 2]>,
}

impl<V: Vector> Kept<V> {
    #[inline(always)]
    fn none() -> Self {
        let zero = V::zeroed();
        Self {
            kept: zero.less(zero),
            keys: Triple(zero, zero, zero),
            groups: zero,
            weights: None,
        }
    }

    /// Without the pairs that are outside the bins of some axis.
    #[inline(always)]
    fn in_bins(mut self, job: &CountPairs<V::Scalar>, shape: Shape) -> Self {
        shape.each_axis(
            #[inline(always)]
            |axis| self.kept = self.kept & job.axes.at(axis).holds(self.keys.at(axis)),
        );
        self
    }
}

/// Where a back end keeps its counts.
pub trait Counter<T: Scalar> {
    /// # Safety
    /// The counter was made for this job and shape, which have the entry's cell.
    unsafe fn add(&mut self, job: &CountPairs<T>, shape: Shape, entry: Entry);

    /// # Safety
    /// The counter was made for this job and shape, and each pair that is kept is in a bin on every axis.
    unsafe fn add_kept<V: Vector<Scalar = T>>(
        &mut self,
        job: &CountPairs<T>,
        shape: Shape,
        pairs: Kept<V>,
    );

    /// Counts the pairs with these keys, in a bin or not. Only a GPU is asked to.
    ///
    /// # Safety
    /// The counter was made for this job and shape, which is [in bulk](Shape::IN_BULK).
    #[inline(always)]
    unsafe fn add_all<V: Vector<Scalar = T>>(&mut self, _: &CountPairs<T>, _: Shape, _: Triple<V>) {
    }
}

/// The number of each point's kind, by its index. A set for which that is absent has one kind.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Kinds {
    pub rows: Global<u32>,
    pub columns: Global<u32>,
    /// How many the columns have.
    pub count: u32,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct CountPairs<T> {
    pub space: Space<T>,
    pub tasks: Tasks,
    /// Those that the shape has.
    pub axes: Triple<Binning<T>>,
    pub kinds: Kinds,
    /// Powers of two for a row's weight and a column's, by which their product is below 2^62.
    pub scales: [f64; 2],
    /// A packet and a node that are longer than this together are not tried for one cell.
    pub widest_bin: T,
}

impl<T: Scalar> CountPairs<T> {
    /// Counts the pairs of the packet that starts at this row, with one chunk.
    ///
    /// # Safety
    /// As for `Walker::new`, with the fields as the variant and the shape say. `counter` was made for both, and
    /// every thread of the packet makes this call.
    #[inline(always)]
    pub unsafe fn sweep<P: Packet<Rows: Vector<Scalar = T>>, F: Binned<T>>(
        &self,
        (variant, shape): (Variant, Shape),
        (row, chunk): (u32, u32),
        function: &F,
        counter: &mut impl Counter<T>,
    ) {
        let portion = self.tasks.portion(self.space.columns, chunk);
        // SAFETY: the row starts a packet of the space, and the whole packet is here, which the caller
        // guarantees. The leaves are the columns'.
        unsafe {
            let walker = Walker::<T, P>::new(&self.space, variant, row);
            let mut counting = Counting::new(self, shape, &walker, function, counter);
            walker.walk(portion, &mut counting)
        }
    }

    /// The number of an entry's cell among all, group by group, if each axis has so many slots to spare at each end.
    #[inline(always)]
    pub fn cell(&self, shape: Shape, (group, slots): (u32, Triple<u32>), spare: u32) -> u32 {
        let mut cell = group;
        shape.each_axis(
            #[inline(always)]
            |axis| {
                // It wraps only for a pair that is outside, whose cell goes unused.
                let length = self.axes.at(axis).bins + 2 * spare;
                cell = cell
                    .wrapping_mul(length)
                    .wrapping_add((slots.at(axis) + spare).wrapping_sub(1))
            },
        );
        cell
    }

    /// The two scales are equal in one set, so it does not matter which point is the row.
    #[inline(always)]
    pub fn fixed_point(&self, row: T, column: T) -> i128 {
        let product = (row.widen() * self.scales[0]) * (column.widen() * self.scales[1]);
        let whole = product as i64;
        let fraction = ((product - whole as f64) * power_of_two(FRACTION_BITS)) as i64;
        (i128::from(whole) << FRACTION_BITS) + i128::from(fraction)
    }
}
