//! Sums of a symmetric function over one set, which a GPU computes once for both points of a pair.
//!
//! The set is cut into stripes. In round `d`, a packet takes each stripe as its rows, and the stripe `d`
//! places on, round the end, as its columns. So in a round no two packets add to one row's record, nor to
//! one column's. Each of the rounds that run together has two chunks of records: the rows' and the columns'.
//!
//! The threads of a packet each start at a different four of 128 columns, and pass those columns' sums
//! on as they move to the next four.

use core::ops::Range;

use super::records::Stint;
use super::{Memory, POINTS_IN_A_LEAF, Packet, Recorder, Records, Variant};
use crate::arch::global::Global;
use crate::vector::{Scalar, Vector};
use crate::{each_below, each_lane};

pub const POINTS_IN_A_STRIPE: u32 = 512;
const LEAVES_IN_A_STRIPE: u32 = POINTS_IN_A_STRIPE / POINTS_IN_A_LEAF;
/// Four columns for each thread of a warp.
pub(super) const LEAVES_IN_A_RING: u32 = 8;
/// A total, and the derivatives of narrow points.
const MOST_SUMS: usize = 5;

/// The rounds in which each two of so many stripes meet.
pub fn rounds(stripes: u32) -> u32 {
    stripes / 2 + 1
}

/// Some sums for each of a thread's four columns.
#[derive(Clone, Copy)]
pub struct ColumnSums<T>([[T; 4]; MOST_SUMS]);

impl<T: Scalar> ColumnSums<T> {
    #[inline(always)]
    pub(super) fn zero() -> Self {
        let zero = [T::zeroed(), T::zeroed(), T::zeroed(), T::zeroed()];
        Self([zero, zero, zero, zero, zero])
    }

    /// Adds each column's products to its sum of this number.
    #[inline(always)]
    pub(super) fn add_products<V: Vector<Scalar = T>>(
        &mut self,
        number: usize,
        factors: V,
        others: V,
    ) {
        each_lane!(lane in V => {
            let sum = &mut self.0[number][4 * lane / V::LANES];
            *sum = factors.lanes()[lane].mul_add(others.lanes()[lane], *sum);
        });
    }

    /// Takes over the first `count` sums of the next thread.
    ///
    /// # Safety
    /// As for [`Packet::any`].
    #[inline(always)]
    pub(super) unsafe fn pass_on<P: Packet>(&mut self, count: u32) {
        each_below!(k < MOST_SUMS => {
            if (k as u32) < count {
                // SAFETY: the caller's promise.
                each_below!(column < 4_usize => { self.0[k][column] = unsafe { P::of_next(self.0[k][column]) } });
            }
        });
    }

    /// Adds them to these `f64` fields of four records, which have so many bytes.
    ///
    /// # Safety
    /// The records were stored, and no other thread touches them.
    #[inline(always)]
    pub(super) unsafe fn add_to<M: Memory>(
        &self,
        records: Global<u8>,
        bytes: u32,
        fields: Range<u32>,
    ) {
        each_below!(k < MOST_SUMS => {
            let field = fields.start + k as u32;
            if field < fields.end {
                each_below!(column < 4_usize => {
                    let at = records.skip((column as u32 * bytes).into()).cast::<f64>().skip(field.into());
                    // SAFETY: the caller's promise.
                    unsafe { M::store(at, M::load(at) + self.0[k][column].widen()) }
                });
            }
        });
    }
}

impl<T: Scalar> Records<T> {
    /// Comes before the first round, for each row.
    ///
    /// # Safety
    /// The band has the row.
    #[inline(always)]
    pub unsafe fn clear<M: Memory>(&self, variant: Variant, recorder: &impl Recorder<T>, row: u32) {
        let empty = recorder.record(&recorder.start::<T>(), variant, 0, 0);
        for chunk in 0..self.tasks.chunks {
            let at = self.place(recorder.bytes(variant), row, chunk);
            // SAFETY: the caller's promise.
            unsafe { recorder.store::<M>(variant, at, empty) };
        }
    }

    /// What a packet has to do for this task, of those of the rounds from `first_round` on: nothing, one
    /// stint that serves both stripes, or else one for each.
    ///
    /// # Safety
    /// The band is the whole set, and every thread of the packet makes this call.
    #[inline(always)]
    pub unsafe fn meeting<P: Packet>(
        &self,
        takes_plain: bool,
        first_round: u32,
        task: u32,
    ) -> Meeting {
        let points = self.space.rows;
        let stripes = points.count.div_ceil(POINTS_IN_A_STRIPE).max(1);
        let (slot, one) = (task / stripes, task % stripes);
        let round = first_round + slot;
        let other = (one + round) % stripes;
        // Half way round, each two stripes would meet twice.
        let is_due = (2 * slot < self.tasks.chunks)
            & ((2 * round < stripes) | ((2 * round == stripes) & (one < round)));
        let is_whole = (one.max(other) + 1) * POINTS_IN_A_STRIPE <= points.count;
        let mut is_mirrored = is_due & takes_plain & is_whole & (one != other);
        if is_mirrored {
            const { assert!(P::THREADS == LEAVES_IN_A_STRIPE) };
            let leaf = |stripe| stripe * LEAVES_IN_A_STRIPE + P::thread();
            // SAFETY: the caller's promise, and both stripes are whole.
            is_mirrored = unsafe {
                !P::any(points.needs_care::<P>(leaf(one)) | points.needs_care::<P>(leaf(other)))
            };
        }
        Meeting {
            stripes: (one, other),
            chunk: 2 * slot,
            count: points.count,
            is_mirrored,
            stints: u32::from(is_due) + u32::from(is_due & !is_mirrored & (one != other)),
        }
    }
}

/// Two stripes in a round.
pub struct Meeting {
    stripes: (u32, u32),
    chunk: u32,
    count: u32,
    is_mirrored: bool,
    pub stints: u32,
}

impl Meeting {
    #[inline(always)]
    pub fn stint(&self, number: u32) -> Stint {
        let (one, other) = self.stripes;
        let (rows, columns) = if number == 0 {
            (one, other)
        } else {
            (other, one)
        };
        let end = |stripe: u32| self.count.min((stripe + 1) * POINTS_IN_A_STRIPE);
        Stint {
            rows: rows * POINTS_IN_A_STRIPE..end(rows),
            leaves: columns * LEAVES_IN_A_STRIPE..end(columns).div_ceil(POINTS_IN_A_LEAF),
            chunk: self.chunk + number,
            is_mirrored: self.is_mirrored,
        }
    }
}
