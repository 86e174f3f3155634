//! The steps between the radix sorts that put distinct rows in order: see [`Digit`]. Each reads rows
//! that are scattered, and is bound by that.

use bytemuck::Pod;

use super::{thread_number, value};
use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::arch::thread::{THREADS_IN_A_BLOCK, block_idx_x, thread_idx_x};
use crate::arch::warp::{WARP_SIZE, lane_id};
use crate::jobs::unique::{Digit, KeyColumns, Position, Spread};
use crate::{block, by_size, unrolled};

/// A block takes `lanes` columns, and each of its threads [`FindSpreads::ROWS_IN_A_THREAD`] rows of one.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FindSpreads {
    pub cells: KeyColumns,
    /// `count` row numbers, or none for the first `count` rows.
    pub rows: Global<u32>,
    /// One for each column, into which its values are merged.
    pub spreads: Global<Spread>,
    pub count: u32,
    /// A power of two, up to a warp.
    pub lanes: u32,
}

impl FindSpreads {
    pub const ROWS_IN_A_THREAD: u32 = 64;

    #[inline(always)]
    pub fn rows_in_a_block(self) -> u32 {
        (Self::ROWS_IN_A_THREAD * THREADS_IN_A_BLOCK) >> self.lanes.trailing_zeros()
    }

    #[inline(always)]
    pub fn blocks_across(self) -> u32 {
        ((self.cells.columns - 1) >> self.lanes.trailing_zeros()) + 1
    }

    /// Threads past the end repeat the last row.
    ///
    /// # Safety
    /// The fields are as they say, with `count > 0`, and the cells have this column and the size of `B`.
    #[inline(always)]
    unsafe fn spread<B: Pod + Into<u64>>(self, first: u32, column: u32) -> Spread {
        let stride = THREADS_IN_A_BLOCK >> self.lanes.trailing_zeros();
        let mut spread = Spread::EMPTY;
        for step in 0..Self::ROWS_IN_A_THREAD / 8 {
            let mut rows = [0; 8];
            unrolled!(K in 0 1 2 3 4 5 6 7 => {
                rows[K as usize] = (first + (8 * step + K) * stride).min(self.count - 1);
            });
            if !self.rows.is_none() {
                unrolled!(K in 0 1 2 3 4 5 6 7 => {
                    // SAFETY: the place is below `count`.
                    rows[K as usize] = unsafe { self.rows.skip(rows[K as usize].into()).load_cached() };
                });
            }
            unrolled!(K in 0 1 2 3 4 5 6 7 => {
                // SAFETY: each row is one of the cells', and the caller gives a column.
                let value = unsafe { value::<B>(self.cells, rows[K as usize], column) };
                spread = spread.merge(Spread::of(value));
            });
        }
        spread
    }
}

impl Kernel for FindSpreads {
    #[inline(always)]
    unsafe fn run(self) {
        let across = self.blocks_across().max(1);
        let column = block_idx_x() % across * self.lanes + (thread_idx_x() & (self.lanes - 1));
        let column = column.min(self.cells.columns - 1);
        let first = block_idx_x() / across * self.rows_in_a_block()
            + (thread_idx_x() >> self.lanes.trailing_zeros());
        // SAFETY: the column is kept below `columns`, only atomics touch its spread, and all threads merge.
        unsafe {
            let own = by_size!(self.cells.element, B => self.spread::<B>(first, column));
            let own = block::merge_lanes(own, self.lanes, WARP_SIZE, Spread::merge);
            if lane_id() < self.lanes {
                // Reading first spares most of the atomics.
                let least = self.spreads.skip(column.into()).cast::<u64>();
                let (greatest, any) = (least.skip(1), least.skip(2));
                let known = (
                    least.atomic_load(),
                    greatest.atomic_load(),
                    any.atomic_load(),
                );
                if own.least < known.0 {
                    least.atomic_min(own.least);
                }
                if own.greatest > known.1 {
                    greatest.atomic_max(own.greatest);
                }
                if own.any & !known.2 != 0 {
                    any.atomic_or(own.any);
                }
            }
        }
    }
}

/// The rows that are still to be told apart. Those of one tie are neighbours.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Tied {
    /// `digit_count` of them.
    pub digits: Global<Digit>,
    /// The list that the short ones refer to.
    pub known: Global<u64>,
    /// `count` row numbers.
    pub rows: Global<u32>,
    /// The number of each one's tie, ascending; or none if all are in one, which parts at the start.
    pub ties: Global<u32>,
    /// Where each tie's rows first differ.
    pub partings: Global<Position>,
    pub digit_count: u32,
    pub count: u32,
}

impl Tied {
    /// # Safety
    /// `digit` is one of [`Tied::digits`].
    #[inline(always)]
    unsafe fn digit_of(self, digit: Digit, value: u64) -> u64 {
        // SAFETY: the digit's run of known values lies in `known`, which the caller guarantees.
        digit.of(value, |place| unsafe {
            self.known.skip(place.into()).load_cached()
        })
    }
}

/// Lowers [`Tied::partings`] to where each row differs from the one before it.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FindPartings {
    pub tied: Tied,
    /// The first digit in which a tie's rows can differ.
    pub from: u32,
    /// The threads for a row: a power of two, up to a warp.
    pub lanes: u32,
}

impl Kernel for FindPartings {
    #[inline(always)]
    unsafe fn run(self) {
        let tied = self.tied;
        // Threads past the end repeat the last pair.
        let place = (thread_number() >> self.lanes.trailing_zeros()).min((tied.count - 2).into());
        let lane = thread_idx_x() & (self.lanes - 1);
        let two = |list: Global<u32>| {
            // SAFETY: there are at least two, and `place` is not the last.
            unsafe {
                [
                    list.skip(place).load_cached(),
                    list.skip(place + 1).load_cached(),
                ]
            }
        };
        let (rows, ties) = (two(tied.rows), two(tied.ties));
        // SAFETY: `number < digit_count`, only atomics touch the tie's parting, and all threads merge.
        unsafe {
            let parting = tied.partings.skip(ties[0].into());
            let known = if ties[0] == ties[1] {
                parting.atomic_load()
            } else {
                0
            };
            let (mut own, mut number) = (known, self.from + lane);
            while number < tied.digit_count && number * 64 < own {
                let digit = tied.digits.skip(number.into()).load();
                let values = by_size!(digit.column.element, B => {
                    [value::<B>(digit.column, rows[0], 0), value::<B>(digit.column, rows[1], 0)]
                });
                if values[0] != values[1] {
                    let digits = [
                        tied.digit_of(digit, values[0]),
                        tied.digit_of(digit, values[1]),
                    ];
                    own = own.min(Digit::parting(number, digits).unwrap_or(own));
                }
                number += self.lanes;
            }
            let own = block::merge_lanes(own, 1, self.lanes, u32::min);
            if lane == 0 && own < known {
                parting.atomic_min(own);
            }
        }
    }
}

/// Gives each row a key: its tie's number, and below that `bits` of the row from the tie's parting on.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct MakeKeys {
    pub tied: Tied,
    pub keys: Global<u64>,
    /// From 1 to 64.
    pub bits: u32,
}

impl Kernel for MakeKeys {
    #[inline(always)]
    unsafe fn run(self) {
        let (tied, place) = (self.tied, thread_number());
        if place >= tied.count.into() {
            return;
        }
        // SAFETY: `place < count`, each tie has a parting, and a window reads only digits below `digit_count`.
        unsafe {
            let row = tied.rows.skip(place).load();
            let (mut tie, mut start) = (0, 0);
            if !tied.ties.is_none() {
                tie = u64::from(tied.ties.skip(place).load());
                start = tied.partings.skip(tie).load();
            }
            let window = Digit::window(tied.digit_count, start, |number| {
                let digit = tied.digits.skip(number.into()).load();
                let value = by_size!(digit.column.element, B => value::<B>(digit.column, row, 0));
                (digit, tied.digit_of(digit, value))
            });
            self.keys
                .skip(place)
                .store(tie << 1 << (self.bits - 1) | window >> (64 - self.bits));
        }
    }
}

/// Puts sorted rows in their places, and flags those whose keys are equal. Each array but `order` has
/// `count` elements.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FindTies {
    pub keys: Global<u64>,
    pub rows: Global<u32>,
    /// Where each goes in `order`, or none for its own place.
    pub places: Global<u32>,
    pub order: Global<u32>,
    pub is_tied: Global<u8>,
    pub opens_a_tie: Global<u8>,
    pub count: u32,
}

impl Kernel for FindTies {
    #[inline(always)]
    unsafe fn run(self) {
        let (own, last) = (thread_number(), u64::from(self.count - 1));
        if own > last {
            return;
        }
        // SAFETY: each key that is read is at most the last, and each thread has its own places.
        unsafe {
            let key = |place: u64| self.keys.skip(place).load_cached();
            let follows = (own > 0) & (key(own.max(1) - 1) == key(own));
            let leads = (own < last) & (key(last.min(own + 1)) == key(own));
            let place = if self.places.is_none() {
                own
            } else {
                self.places.skip(own).load().into()
            };
            self.order.skip(place).store(self.rows.skip(own).load());
            self.is_tied.skip(own).store((follows | leads).into());
            self.opens_a_tie.skip(own).store((leads & !follows).into());
        }
    }
}
