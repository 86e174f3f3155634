//! Sums of a symmetric function over one set, which a GPU computes once for both points of a pair.
//!
//! The set is cut into stripes. In round `d`, a packet takes each stripe as its rows, and the stripe `d`
//! places on, round the end, as its columns. So in a round no two packets add to one row's record, nor to
//! one column's. Each of the rounds that run together has two chunks of records: the rows' and the columns'.
//!
//! The threads of a packet each start at a different four of 128 columns, and pass those columns' sums
//! on as they move to the next four.

use core::ops::Range;

use super::records::RowTask;
use super::tasks::Portion;
use super::{Memory, POINTS_IN_A_LEAF, Packet, Recorder, Records, Variant};
use crate::arch::global::Global;
use crate::math::vector::{Scalar, Vector};
use crate::ops::reduce::Merge;
use crate::schedule::partials::Slot;
use crate::{each_below, each_lane};

pub const POINTS_IN_A_STRIPE: u32 = 512;
const LEAVES_IN_A_STRIPE: u32 = POINTS_IN_A_STRIPE / POINTS_IN_A_LEAF;
/// Four columns for each thread of a warp.
pub(super) const LEAVES_IN_A_RING: u32 = 8;
pub(super) const POINTS_IN_A_RING: u32 = LEAVES_IN_A_RING * POINTS_IN_A_LEAF;
/// The derivatives of narrow points.
const MOST_SUMS: usize = 4;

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
        Self([zero, zero, zero, zero])
    }

    /// Adds each column's products to its sum of this number.
    #[inline(always)]
    pub(crate) fn add_products<V: Vector<Scalar = T>>(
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
    /// As for [`Packet::any`], with the same `count`.
    #[inline(always)]
    pub(super) unsafe fn pass_on<P: Packet>(&mut self, count: u32) {
        each_below!(k < MOST_SUMS => {
            if (k as u32) < count {
                // SAFETY: every thread of the packet is here, which the caller guarantees. `count` is the same
                // in all of them.
                each_below!(column < 4_usize => { self.0[k][column] = unsafe { P::of_next(self.0[k][column]) } });
            }
        });
    }

    /// Adds the sums to these fields of four columns, from one that is a multiple of four.
    ///
    /// # Safety
    /// The chunk was cleared and has those fields and columns, which no other thread touches.
    #[inline(always)]
    pub(super) unsafe fn add_to<M: Memory>(&self, chunk: Chunk, first: u32, fields: Range<u32>) {
        let first = chunk.place(first);
        each_below!(k < MOST_SUMS => {
            let field = fields.start + k as u32;
            if field < fields.end {
                each_below!(column < 4_usize => {
                    let at = first.skip((field * POINTS_IN_A_RING + column as u32 * (POINTS_IN_A_RING / 4)).into());
                    // SAFETY: the chunk has this field, cleared and for this thread alone, which the caller guarantees.
                    unsafe { M::store(at, M::load(at) + self.0[k][column].widen()) }
                });
            }
        });
    }
}

/// Some `f64` fields for each point. A ring's lie field by field, and then by a point's place among its thread's
/// four, so that a warp writes whole sectors. With a record after each other, the writes bound a gradient.
#[derive(Clone, Copy)]
pub(super) struct Chunk {
    first: Global<f64>,
    fields: u32,
}

impl Chunk {
    /// The place of the point's first field.
    #[inline(always)]
    fn place(self, point: u32) -> Global<f64> {
        let (ring, within) = (point / POINTS_IN_A_RING, point % POINTS_IN_A_RING);
        let start = u64::from(ring) * u64::from(self.fields * POINTS_IN_A_RING);
        (self.first).skip(start + u64::from(within % 4 * (POINTS_IN_A_RING / 4) + within / 4))
    }

    #[inline(always)]
    pub fn slot(self, point: u32) -> Slot {
        Slot {
            first: self.place(point).cast(),
            stride: POINTS_IN_A_RING.into(),
        }
    }
}

/// Adds a row's record to that in a slot. The first `doubled` fields count twice.
///
/// # Safety
/// The record's words are `f64` sums. The slot was cleared, and no other thread touches it.
#[inline(always)]
pub(super) unsafe fn add_fields<M: Memory, X: Merge>(
    slot: Slot,
    records: &X,
    record: X::Partial,
    doubled: u32,
) {
    records.map_words(
        record,
        #[inline(always)]
        |field, word| {
            let (at, times) = (slot.word(field), if field < doubled { 2.0 } else { 1.0 });
            let sum: f64 = bytemuck::try_cast(word).unwrap_or_default();
            // SAFETY: the slot has this field, cleared and for this thread alone, which the caller guarantees.
            unsafe { M::store(at, M::load::<f64>(at) + times * sum) };
            word
        },
    );
}

impl<T: Scalar> Records<T> {
    /// The chunk with this number, which has so many fields for each point of each stripe.
    #[inline(always)]
    pub(super) fn chunk(&self, fields: u32, number: u32) -> Chunk {
        let points = self.band.rows.next_multiple_of(POINTS_IN_A_STRIPE);
        let first = self
            .band
            .records
            .cast::<f64>()
            .skip(u64::from(number * fields) * u64::from(points));
        Chunk { first, fields }
    }

    /// Comes before the first round, for each row.
    ///
    /// # Safety
    /// The job is mirrored, the band has the row, and no other thread touches the row's records.
    #[inline(always)]
    pub unsafe fn clear<M: Memory>(&self, variant: Variant, recorder: &impl Recorder<T>, row: u32) {
        let fields = recorder.mirrored_fields(variant).end;
        for number in 0..self.tasks.chunks {
            for field in 0..fields {
                // SAFETY: each chunk has this row, for this thread alone, which the caller guarantees.
                unsafe { M::store(self.chunk(fields, number).slot(row).word(field), 0.0_f64) }
            }
        }
    }

    /// What a packet has to do for this task, of those of the rounds from `first_round` on: nothing, one
    /// row task that serves both stripes, or else one for each.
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
        let is_kept = |stripe| (self.kept_stripes[0] <= stripe) & (stripe < self.kept_stripes[1]);
        // Half way round, each two stripes would meet twice.
        let is_due = (2 * slot < self.tasks.chunks)
            & (is_kept(one) | is_kept(other))
            & ((2 * round < stripes) | ((2 * round == stripes) & (one < round)));
        let is_whole = (one.max(other) + 1) * POINTS_IN_A_STRIPE <= points.count;
        let mut is_mirrored = is_due & takes_plain & is_whole & (one != other);
        if is_mirrored {
            const { assert!(P::THREADS == LEAVES_IN_A_STRIPE) };
            let leaf = |stripe| stripe * LEAVES_IN_A_STRIPE + P::thread();
            // SAFETY: the whole packet is here, which the caller guarantees. Both stripes are whole, so the set
            // has their leaves.
            is_mirrored = unsafe {
                !P::any(
                    points.needs_rescaling::<P>(leaf(one))
                        | points.needs_rescaling::<P>(leaf(other)),
                )
            };
        }
        Meeting {
            stripes: (one, other),
            chunk: 2 * slot,
            count: points.count,
            is_mirrored,
            row_tasks: u32::from(is_due) + u32::from(is_due & !is_mirrored & (one != other)),
        }
    }
}

/// Two stripes in a round.
pub struct Meeting {
    stripes: (u32, u32),
    chunk: u32,
    count: u32,
    is_mirrored: bool,
    pub row_tasks: u32,
}

impl Meeting {
    #[inline(always)]
    pub fn row_task(&self, number: u32) -> RowTask {
        let (one, other) = self.stripes;
        let (rows, columns) = if number == 0 {
            (one, other)
        } else {
            (other, one)
        };
        let end = |stripe: u32| self.count.min((stripe + 1) * POINTS_IN_A_STRIPE);
        RowTask {
            rows: rows * POINTS_IN_A_STRIPE..end(rows),
            portion: Portion::of(
                columns * LEAVES_IN_A_STRIPE..end(columns).div_ceil(POINTS_IN_A_LEAF),
            ),
            chunk: self.chunk + number,
            is_mirrored: self.is_mirrored,
        }
    }
}
