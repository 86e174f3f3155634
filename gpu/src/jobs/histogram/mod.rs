//! The `histogram` job: counts pairs by the bin of their distance. The last edge is the job's
//! [`Reach`](crate::schedule::traversal::Reach).

pub mod kernel;

use crate::Pair;
use crate::arch::global::Global;
use crate::math::vector::{Scalar, Vector, power_of_two};
use crate::ops::real::Lanes;
use crate::schedule::traversal::walk::{Mask, PairBatch, Visitor, Walker};
use crate::schedule::traversal::{Memory, OneColumn, Packet, Space, Tasks, Variant};

/// Weights add up as integers, in units this many bits below the scaled product's 1.
pub const FRACTION_BITS: i32 = 32;

/// Finds a distance's bin without arithmetic that could round. Its leading bits pick an entry of a guide,
/// which leaves few edges to compare it with, or none.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Binning<T> {
    /// For each bin, the least distance in it or past it.
    pub lows: Global<T>,
    /// For each entry, the first and last bin that it can stand for.
    pub guide: Global<[u32; 2]>,
    /// The first of the lows.
    pub lowest: T,
    /// The leading bits that the first entry stands for, with all below them.
    pub first_entry: u32,
    /// Takes the highest 32 bits of a distance to its leading bits.
    pub shift: u32,
}

impl<T: Scalar> Binning<T> {
    /// The highest 32 bits.
    #[inline(always)]
    pub fn high_bits(distance: T) -> u32 {
        (distance.to_word() >> (8 * size_of::<T>() - 32)) as u32
    }

    /// # Safety
    /// The distance is in a bin.
    #[inline(always)]
    unsafe fn bin<M: Memory>(&self, distance: T) -> u32 {
        let entry = (Self::high_bits(distance) >> self.shift).saturating_sub(self.first_entry);
        // SAFETY: the guide reaches the last bin's end, and names only bins.
        unsafe {
            let [mut first, mut last]: [u32; 2] =
                M::read(self.guide.skip(entry.into()).cast::<u32>());
            while first < last {
                let middle = last - (last - first) / 2;
                if distance < M::read(self.lows.skip(middle.into())) {
                    last = middle - 1;
                } else {
                    first = middle;
                }
            }
            first
        }
    }
}

/// Where a back end keeps its counts.
pub trait Counter {
    /// Counts a pair, and adds its weight if the job has weights.
    ///
    /// # Safety
    /// The job has this bin.
    unsafe fn add(&mut self, bin: u32, weight: Option<i128>);
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct CountPairs<T> {
    pub space: Space<T>,
    pub tasks: Tasks,
    pub binning: Binning<T>,
    /// Powers of two for a row's weight and a column's, by which their product is below 2^62.
    pub scales: [f64; 2],
}

impl<T: Scalar> CountPairs<T> {
    /// Counts the pairs of the packet that starts at this row, with one chunk.
    ///
    /// # Safety
    /// As for `Walker::new`, with the fields as the variant says. The job is limited to a reach that is the
    /// last bin's end, `counter` has every bin, and every thread of the packet makes this call.
    #[inline(always)]
    pub unsafe fn sweep<P: Packet<Rows: Vector<Scalar = T>>>(
        &self,
        variant: Variant,
        row: u32,
        chunk: u32,
        counter: &mut impl Counter,
    ) {
        let leaves = self.tasks.leaves(self.space.columns, chunk);
        // SAFETY: the row starts a packet of the space, and the whole packet is here, which the caller
        // guarantees. The leaves are the columns'.
        unsafe {
            Walker::<T, P>::new(&self.space, variant, row)
                .walk(leaves, &mut Counting { job: self, counter })
        }
    }

    /// The two scales are equal in one set, so it does not matter which point is the row.
    #[inline(always)]
    fn fixed_point(&self, row: T, column: T) -> i128 {
        let product = (row.widen() * self.scales[0]) * (column.widen() * self.scales[1]);
        let whole = product as i64;
        let fraction = ((product - whole as f64) * power_of_two(FRACTION_BITS)) as i64;
        (i128::from(whole) << FRACTION_BITS) + i128::from(fraction)
    }
}

struct Counting<'a, T, C> {
    job: &'a CountPairs<T>,
    counter: &'a mut C,
}

impl<T: Scalar, P: Packet<Rows: Vector<Scalar = T>>, C: Counter> Visitor<P> for Counting<'_, T, C> {
    #[inline(always)]
    unsafe fn add(&mut self, pair: PairBatch<P, OneColumn>, kept: Mask<P>) {
        let (binning, pairs) = (&self.job.binning, pair.variant);
        let Lanes::<_, true>(distances) = pair.distance();
        let kept = kept & P::Rows::splat(binning.lowest).at_most(distances);
        let (mut rows, mut columns) = (distances, distances);
        // SAFETY: the points have weights if the variant says so. A kept distance is in a bin: it is at least
        // `lowest`, and the caller keeps only pairs within the reach.
        unsafe {
            if pairs.weighted {
                (rows, columns) = pair.batch.read(pairs.width + pairs.attributes);
            }
            P::each_kept(
                kept,
                #[inline(always)]
                |lane| {
                    let weight = if pairs.weighted {
                        Some(self.job.fixed_point(rows.lanes()[lane], columns.lanes()[0]))
                    } else {
                        None
                    };
                    self.counter
                        .add(binning.bin::<P>(distances.lanes()[lane]), weight);
                },
            );
        }
    }
}
