//! Jobs that make a record of each row. A band of rows takes two passes: one stores a record for each row
//! and chunk of columns, and one merges each row's, and delivers it.

use core::ops::Range;

use super::cell::Cell;
use super::mirror::{Chunk, ColumnSums, add_fields};
use super::packet::mirrors;
use super::tasks::Portion;
use super::visitor::Visitor;
use super::walk::{Mask, PairBatch, Walker};
use super::{Flags, Memory, OneColumn, Packet, Space, Tail, Tails, Tasks, Variant, rank_as_index};
use crate::arch::global::Global;
use crate::each_lane;
use crate::math::vector::{Scalar, Vector};
use crate::ops::reduce::Merge;
use crate::schedule::partials::Slot;
use crate::schedule::tiling::PairOrder;

/// What becomes of the pairs of each row. Every call for a job gives the same [`Variant`].
///
/// # Safety
/// The traversal lays records out by [`Recorder::records`] and [`Recorder::mirrored_fields`], and checks no
/// address. Both depend on the variant alone. If any field is mirrored, a record is the `f64` fields up to the
/// last of those.
pub unsafe trait Recorder<T: Scalar>: Copy {
    /// Accumulators for a row in each lane.
    type Held<V: Vector<Scalar = T>>;
    /// How a row's records merge.
    type Records: Merge;
    /// How the rows' shares of the job's total merge.
    type Totals: Merge;

    /// Whether one register of rows is enough to fill a CPU's others, so that more would only be spilled.
    const IS_HEAVY: bool = false;
    /// If not, its kernels have no code for a [mirrored](Flags::MIRRORED) job.
    const CAN_MIRROR: bool = true;
    /// Whether the loop over plain cells is unrolled once. A recorder that can mirror has no such choice.
    const TAKES_TWO_CELLS: bool = false;

    fn records(&self, variant: Variant) -> Self::Records;
    fn totals(&self, variant: Variant) -> Self::Totals;
    /// Whether [`Recorder::add_all`] can be called.
    fn takes_plain(&self, variant: Variant) -> bool;
    /// Whether its function must see the point that is first in the caller's order as `i`.
    fn is_ordered(&self, variant: Variant) -> bool;

    /// The fields that a mirrored job keeps for its columns too. Any before them serve only the job's total,
    /// to which a row can add its columns' share.
    #[inline(always)]
    fn mirrored_fields(&self, _: Variant) -> Range<u32> {
        0..0
    }

    fn start<V: Vector<Scalar = T>>(&self) -> Self::Held<V>;
    /// Gives it the tail of a thread's rows, before their first pair.
    ///
    /// # Safety
    /// The tail has the size that the implementing type says, and is this thread's alone.
    #[inline(always)]
    unsafe fn open<P: Packet<Rows: Vector<Scalar = T>>>(
        &self,
        _: &mut Self::Held<P::Rows>,
        _: Variant,
        _: Tail,
    ) {
    }

    /// Comes after the last run, with a cell of the same rows.
    ///
    /// # Safety
    /// The accumulators were [opened](Recorder::open) for those rows.
    #[inline(always)]
    unsafe fn close<P: Packet<Rows: Vector<Scalar = T>>>(
        &self,
        _: &mut Self::Held<P::Rows>,
        _: Cell<P, OneColumn>,
    ) {
    }

    /// Only in a mirrored job does it add to the `columns` too.
    fn add_all<P: Packet<Rows: Vector<Scalar = T>>>(
        &self,
        held: &mut Self::Held<P::Rows>,
        columns: &mut ColumnSums<T>,
        pair: PairBatch<P, P::Plain>,
    );
    fn add<P: Packet<Rows: Vector<Scalar = T>>>(
        &self,
        held: &mut Self::Held<P::Rows>,
        pair: PairBatch<P, OneColumn>,
        kept: Mask<P>,
    );
    /// Carries what a leaf added into `f64`.
    fn end_run<V: Vector<Scalar = T>>(&self, held: &mut Self::Held<V>, variant: Variant);
    /// The record of the row in this lane.
    fn record<V: Vector<Scalar = T>>(
        &self,
        held: &Self::Held<V>,
        lane: usize,
        origin: Origin,
    ) -> Record<T, Self>;

    /// Puts a row's whole record in its place in the `results`, and gives its share of the total.
    ///
    /// # Safety
    /// The results are as the implementing type says, and no other thread touches this row's place in them.
    /// They may be [`Global::NONE`] only in a [total](super::Flags::TOTAL) job that stores no derivatives.
    unsafe fn deliver<M: Memory>(
        &self,
        variant: Variant,
        results: Global<u8>,
        row: Row<T>,
        record: Record<T, Self>,
    ) -> Share<T, Self>;
}

pub type Record<T, X> = <<X as Recorder<T>>::Records as Merge>::Partial;
pub type Share<T, X> = <<X as Recorder<T>>::Totals as Merge>::Partial;

/// The row that a record is of.
#[derive(Clone, Copy)]
pub struct Origin {
    pub variant: Variant,
    /// In the caller's order.
    index: u32,
    columns: u32,
}

impl Origin {
    #[inline(always)]
    pub(super) fn new<T>(variant: Variant, index: u32, space: &Space<T>) -> Self {
        Self {
            variant,
            index,
            columns: space.columns.count,
        }
    }

    /// What a result calls the row's pair with the column of this rank: in a total the pair's number, and otherwise
    /// the column's.
    #[inline(always)]
    pub fn place<T: Scalar>(self, rank: T) -> u64 {
        let (i, j) = self.variant.pair(self.index, rank_as_index(rank));
        let order = PairOrder {
            columns: self.columns.into(),
            is_triangle: self.variant.numbers_a_triangle(),
        };
        if self.variant.is(Flags::TOTAL) {
            order.number(i, j)
        } else {
            j
        }
    }
}

#[derive(Clone, Copy)]
pub struct Row<T> {
    /// In the caller's order.
    pub index: u32,
    pub weight: T,
    /// That of the first of its chunks.
    pub tail: Tail,
    pub chunks: u32,
}

/// Neighbouring rows, and room for a record of each for each chunk.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Band {
    pub records: Global<u8>,
    pub tails: Tails,
    /// A multiple of every packet's rows.
    pub first_row: u32,
    pub rows: u32,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Records<T> {
    pub space: Space<T>,
    pub tasks: Tasks,
    pub band: Band,
    /// For [`Recorder::deliver`].
    pub results: Global<u8>,
    /// If each system has a total, room for the share of each position.
    pub shares: Global<u8>,
    /// The stripes, from the first up to the second, whose records a mirrored job must complete.
    pub kept_stripes: [u32; 2],
}

/// Some rows of a band, the leaves that they meet, and the chunk of their records.
pub struct RowTask {
    pub rows: Range<u32>,
    pub(super) portion: Portion,
    pub(super) chunk: u32,
    /// Whether the columns' sums are kept too, in the next chunk.
    pub(super) is_mirrored: bool,
}

impl<T: Scalar> Records<T> {
    /// These rows by one chunk of columns.
    #[inline(always)]
    pub fn row_task(&self, rows: Range<u32>, chunk: u32) -> RowTask {
        RowTask {
            rows,
            portion: self.tasks.portion(self.space.columns, chunk),
            chunk,
            is_mirrored: false,
        }
    }

    /// The first pass, for the packet that starts at this row of the row task.
    ///
    /// # Safety
    /// The fields are as the variant says, and the band has the row, which is a multiple of the packet's rows.
    /// No other packet touches the row task's records, which in a mirrored job were cleared. Every thread of
    /// the packet makes this call.
    #[inline(always)]
    pub unsafe fn sweep<P: Packet<Rows: Vector<Scalar = T>>>(
        &self,
        variant: Variant,
        recorder: &impl Recorder<T>,
        row: u32,
        row_task: &RowTask,
    ) {
        let (records, fields) = (
            &recorder.records(variant),
            recorder.mirrored_fields(variant),
        );
        let mut recording = Recording {
            recorder,
            variant,
            held: recorder.start::<P::Rows>(),
            columns: ColumnSums::zero(),
            of_columns: self.chunk(fields.end, row_task.chunk + 1),
            is_mirrored: row_task.is_mirrored,
        };
        // SAFETY: the row starts a packet of the band, and the whole packet is here, which the caller
        // guarantees. Each thread stores its own rows' records.
        unsafe {
            let walker = Walker::<T, P>::new(&self.space, variant, self.band.first_row + row);
            let first = row + Walker::<T, P>::indent();
            recorder.open::<P>(
                &mut recording.held,
                variant,
                self.tail(first).later(row_task.chunk),
            );
            walker.walk(row_task.portion.clone(), &mut recording);
            recorder.close(
                &mut recording.held,
                walker.cell::<OneColumn>(walker.rows, false),
            );
            let ranks = walker.ranks();
            each_lane!(lane in P::Rows => {
                let row = first + lane as u32;
                if row < self.band.rows {
                    let origin = Origin::new(variant, rank_as_index(ranks.lanes()[lane]), &self.space);
                    let record = recorder.record(&recording.held, lane, origin);
                    let slot = self.slot::<P>(variant, recorder, row, row_task.chunk);
                    if mirrors::<P>(variant) && fields.end > 0 {
                        add_fields::<P, _>(slot, records, record, if row_task.is_mirrored { fields.start } else { 0 });
                    } else {
                        slot.store::<P, _>(records, record);
                    }
                }
            });
        }
    }

    /// The second pass, for this row of the band.
    ///
    /// # Safety
    /// The fields are as the variant says, the band has the row, and its first pass is done. No other thread
    /// gathers the row.
    #[inline(always)]
    pub unsafe fn gather<P: Packet, X: Recorder<T>>(
        &self,
        variant: Variant,
        recorder: &X,
        row: u32,
    ) -> Share<T, X> {
        let (records, point) = (
            &recorder.records(variant),
            self.space.rows.at(variant, self.band.first_row + row),
        );
        // SAFETY: the first pass has stored the row's records, and its result is this thread's alone, which the
        // caller guarantees.
        unsafe {
            let of = |chunk| self.slot::<P>(variant, recorder, row, chunk);
            let mut record = of(0).load::<P, _>(records);
            for chunk in 1..self.tasks.chunks {
                record = records.merge(record, of(chunk).load::<P, _>(records));
            }
            let position = self.band.first_row + row;
            let row = Row {
                tail: self.tail(row),
                chunks: self.tasks.chunks,
                index: rank_as_index(point.ranks::<P, T>(variant)),
                weight: if variant.pairs.weighted {
                    point.read::<P, T>(variant, variant.pairs.width + variant.pairs.attributes)
                } else {
                    T::constant(1.0)
                },
            };
            let share = recorder.deliver::<P>(variant, self.results, row, record);
            if variant.is(Flags::PER_SYSTEM) {
                let totals = &recorder.totals(variant);
                Slot::among(totals, self.shares, position.into()).store::<P, _>(totals, share);
            }
            share
        }
    }

    /// That of a row of the band, in its first chunk.
    #[inline(always)]
    pub(super) fn tail(&self, row: u32) -> Tail {
        self.band.tails.of(row, self.band.rows)
    }

    /// Where a row's record of a chunk lies.
    #[inline(always)]
    pub(super) fn slot<P: Packet>(
        &self,
        variant: Variant,
        recorder: &impl Recorder<T>,
        row: u32,
        chunk: u32,
    ) -> Slot {
        let fields = recorder.mirrored_fields(variant).end;
        if mirrors::<P>(variant) && fields > 0 {
            return self.chunk(fields, chunk).slot(row);
        }
        let number = u64::from(chunk) * u64::from(self.band.rows) + u64::from(row);
        Slot::among(&recorder.records(variant), self.band.records, number)
    }
}

struct Recording<'a, T, X, H> {
    recorder: &'a X,
    variant: Variant,
    held: H,
    columns: ColumnSums<T>,
    /// What the columns' sums are added to, if the row task is mirrored.
    of_columns: Chunk,
    is_mirrored: bool,
}

impl<T: Scalar, P: Packet<Rows: Vector<Scalar = T>>, X: Recorder<T>> Visitor<P>
    for Recording<'_, T, X, X::Held<P::Rows>>
{
    const TAKES_TWO_CELLS: bool = X::TAKES_TWO_CELLS & !X::CAN_MIRROR;

    #[inline(always)]
    fn takes_plain(&self) -> bool {
        self.recorder.takes_plain(self.variant)
    }

    #[inline(always)]
    fn is_ordered(&self) -> bool {
        self.recorder.is_ordered(self.variant)
    }

    #[inline(always)]
    fn add_all(&mut self, pair: PairBatch<P, P::Plain>) {
        self.recorder
            .add_all::<P>(&mut self.held, &mut self.columns, pair);
    }

    #[inline(always)]
    unsafe fn pass_on(&mut self) {
        let fields = self.recorder.mirrored_fields(self.variant);
        // SAFETY: every thread of the packet is here, which the caller guarantees. All have the same fields.
        unsafe { self.columns.pass_on::<P>(fields.end - fields.start) }
    }

    #[inline(always)]
    unsafe fn end_ring(&mut self, column: u32) {
        if self.is_mirrored {
            let fields = self.recorder.mirrored_fields(self.variant);
            // SAFETY: in this round, these columns' records are this thread's alone.
            unsafe { self.columns.add_to::<P>(self.of_columns, column, fields) };
        }
        self.columns = ColumnSums::zero();
    }

    #[inline(always)]
    unsafe fn add(&mut self, pair: PairBatch<P, OneColumn>, kept: Mask<P>) {
        self.recorder.add::<P>(&mut self.held, pair, kept);
    }

    #[inline(always)]
    fn end_run(&mut self) {
        self.recorder.end_run(&mut self.held, self.variant);
    }
}
