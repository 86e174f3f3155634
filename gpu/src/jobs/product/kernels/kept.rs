//! Kernels that finish the rows which a sweep kept: they put them in order, drop some, and store their cells.
//!
//! ```text
//!  a sweep's rows --Order, or Keys and a radix sort--> places --Pick--> rows in order --Spell--> cells
//!                 --Spare, and a compaction----------> places
//! ```
//!
//! Each is bound by memory, and has a thread for each value that it stores, unless it says otherwise.

use super::Column;
use super::cells::OfSize;
use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::arch::thread::thread_number;
use crate::arch::warp::{WARP_SIZE, lane_id, shuffle_down};
use crate::math::index::Divisor;
use crate::math::vector::Scalar;
use crate::unrolled;

/// What rows are put in order by. Those that tie go by their numbers.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(u32)]
pub enum By {
    Number,
    /// By value, with NaN last.
    Least,
    /// By value from the greatest, with NaN still last.
    Greatest,
}

impl By {
    /// An integer of the value's size, which ascends in this order of values. The two zeros tie.
    #[inline(always)]
    pub fn key<T: Scalar>(self, value: T) -> u64 {
        let (bits, sign) = (value.to_word(), 1 << (8 * size_of::<T>() - 1));
        let magnitude = bits & (sign - 1);
        if !value.equals(value) {
            sign | (sign - 1)
        } else if (bits & sign != 0) == (self == Self::Greatest) {
            sign + magnitude
        } else {
            sign - magnitude
        }
    }
}

/// `count` rows' numbers, and their values unless those are [`Global::NONE`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Listed<T> {
    pub numbers: Global<u64>,
    pub values: Global<T>,
    pub count: u32,
}

impl<T: Scalar> Listed<T> {
    /// # Safety
    /// The place is below `count`, there are values unless the order is by number, and no thread writes the list.
    #[inline(always)]
    unsafe fn key(&self, by: By, place: u32) -> u64 {
        // SAFETY: the list has this place, which the caller guarantees.
        unsafe {
            match by {
                By::Number => self.numbers.skip(place.into()).load_cached(),
                _ => by.key(self.values.skip(place.into()).load_cached()),
            }
        }
    }
}

/// `places[k]`, or `k` if they are [`Global::NONE`].
///
/// # Safety
/// Any `places` have more than `k < 2^32` elements, which no thread writes.
#[inline(always)]
unsafe fn place_of(places: Global<u32>, k: u64) -> u32 {
    match places.is_none() {
        true => k as u32,
        // SAFETY: there is such an element, which the caller guarantees.
        false => unsafe { places.skip(k).load_cached() },
    }
}

/// Sorts a short list in one launch: a warp for each row counts the rows that come before it.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Order<T> {
    pub rows: Listed<T>,
    /// Gets each row's place in the list, in their order.
    pub places: Global<u32>,
    pub by: By,
}

impl<T: Scalar> Kernel for Order<T> {
    #[inline(always)]
    unsafe fn run(self) {
        let (rows, mine) = (self.rows, (thread_number() / u64::from(WARP_SIZE)) as u32);
        // SAFETY: only places in the list are read. No two rows tie in all three keys, so each count is
        // another of those places. The whole warp reaches the shuffles.
        unsafe {
            let keys = |place| (rows.key(self.by, place), rows.key(By::Number, place), place);
            let own = keys(mine.min(rows.count - 1));
            let (mut before, mut other) = (0, lane_id());
            while other < rows.count {
                let (key, number, place) = keys(other);
                let wins_a_tie = (number < own.1) | (number == own.1) & (place < own.2);
                before += u32::from((key < own.0) | (key == own.0) & wins_a_tie);
                other += WARP_SIZE;
            }
            unrolled!(DISTANCE in 16 8 4 2 1 => { before += shuffle_down(before, DISTANCE) });
            if lane_id() == 0 && mine < rows.count {
                self.places.skip(before.into()).store(mine);
            }
        }
    }
}

/// The keys for a radix sort of a long list: `keys[k]` is that of the row at `places[k]`, or else at `k`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Keys<T> {
    pub rows: Listed<T>,
    pub places: Global<u32>,
    pub keys: Global<u64>,
    pub by: By,
}

impl<T: Scalar> Kernel for Keys<T> {
    #[inline(always)]
    unsafe fn run(self) {
        let k = thread_number();
        if k < self.rows.count.into() {
            // SAFETY: there is a key and any place for each row, and each place is in the list.
            unsafe {
                let key = self.rows.key(self.by, place_of(self.places, k));
                self.keys.skip(k).store(key);
            }
        }
    }
}

/// Fills the list `to` with the rows at these `places` of another, or else with its first rows.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Pick<T> {
    pub from: Listed<T>,
    pub places: Global<u32>,
    pub to: Listed<T>,
    /// Is added to each number.
    pub origin: u64,
    /// As for [`scaled`].
    pub factor: T,
}

/// The value itself for a factor of 1. Or else the product, whose NaN has the same bits on every processor.
#[inline(always)]
pub fn scaled<T: Scalar>(value: T, factor: T) -> T {
    let product = value * factor;
    if factor == T::from_f64(1.0) {
        value
    } else if product.equals(product) {
        product
    } else {
        T::from_f64(f64::NAN)
    }
}

impl<T: Scalar> Kernel for Pick<T> {
    #[inline(always)]
    unsafe fn run(self) {
        let (Self { from, to, .. }, k) = (self, thread_number());
        if k < to.count.into() {
            // SAFETY: each row of `to` has a place in `from`. Both lists have values, or neither has.
            unsafe {
                let place = place_of(self.places, k).into();
                let number = from.numbers.skip(place).load_cached();
                to.numbers.skip(k).store(number + self.origin);
                if !from.values.is_none() {
                    let value = from.values.skip(place).load_cached();
                    to.values.skip(k).store(scaled(value, self.factor));
                }
            }
        }
    }
}

/// Sets a flag for each of `count` numbers, unless it is among the `dropped`, which ascend.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Spare {
    pub numbers: Global<u64>,
    pub dropped: Global<u64>,
    pub flags: Global<u8>,
    pub count: u32,
    /// At least 1.
    pub dropped_count: u32,
}

impl Kernel for Spare {
    #[inline(always)]
    unsafe fn run(self) {
        let k = thread_number();
        if k < self.count.into() {
            // SAFETY: there is a flag for each number, and the search stays among the dropped.
            unsafe {
                let number = self.numbers.skip(k).load_cached();
                let (mut first, mut count) = (self.dropped, self.dropped_count);
                while count > 1 {
                    let middle = first.skip((count / 2).into());
                    if middle.load_cached() <= number {
                        first = middle;
                    }
                    count -= count / 2;
                }
                let is_spared = first.load_cached() != number;
                self.flags.skip(k).store(is_spared.into());
            }
        }
    }
}

/// Stores the `cells`, of so many bytes, of the rows with these numbers, row by row.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Spell<const BYTES: u32> {
    pub numbers: Global<u64>,
    /// `width` of them.
    pub columns: Global<Column>,
    pub width: Divisor,
    pub output: Global<u8>,
    pub cells: u64,
}

impl<const BYTES: u32> Kernel for Spell<BYTES> {
    #[inline(always)]
    unsafe fn run(self) {
        let cell = thread_number();
        if cell < self.cells {
            let (row, column) = self.width.div_rem(cell);
            // SAFETY: each cell's row has a number, and any number's digit is in its column's list.
            unsafe {
                let Column { place, list, .. } = self.columns.skip(column).load();
                let digit = place.digit(self.numbers.skip(row).load_cached());
                let value = OfSize::<BYTES>::load(list, digit);
                OfSize::<BYTES>::store(self.output.skip(cell * u64::from(BYTES)), value);
            }
        }
    }
}
