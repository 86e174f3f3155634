//! The steps between the radix sorts that order points along the [curve](crate::math::curve). A round takes
//! all the runs that are still tied at once. After the first its rows are scattered, which bounds it.

use super::thread_number;
use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::arch::strided::Strided;
use crate::arch::warp::{WARP_SIZE, lane_id, shuffle_up};
use crate::block::sort::Key;
use crate::math::curve::{Cube, LONGEST_TIE, MOST_AXES};
use crate::math::vector::Scalar;
use crate::math::{curve, periodic};
use crate::{block, each_below};

/// Neighbours in the list, so that most runs take few atomics.
pub const ROWS_IN_A_THREAD: u32 = 16;

/// The rows that a round sorts. Those of one run are neighbours.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Round<T> {
    pub points: Strided<T>,
    /// `count` row numbers, or none for all rows.
    pub rows: Global<u32>,
    /// The number of each one's run; or none if there is one run.
    pub runs: Global<u32>,
    /// Two words for each run and axis: the `ranked` least coordinate, and the greatest's complement.
    pub bounds: Global<u64>,
    /// The box's side on each axis, or none without a box.
    pub sides: Global<T>,
    pub count: u32,
}

/// The `unsafe` methods also need the fields to be as they say.
impl<T: Scalar> Round<T> {
    /// # Safety
    /// `place < count`.
    #[inline(always)]
    unsafe fn row(self, place: u32) -> u32 {
        // SAFETY: `rows` is absent or has `count` values, and `place < count`, which the caller guarantees.
        unsafe { listed(self.rows, place, place) }
    }

    /// # Safety
    /// `place < count`.
    #[inline(always)]
    unsafe fn run_of(self, place: u32) -> u32 {
        // SAFETY: `runs` is absent or has `count` values, and `place < count`, which the caller guarantees.
        unsafe { listed(self.runs, place, 0) }
    }

    /// # Safety
    /// The points have this row and axis.
    #[inline(always)]
    unsafe fn coordinate(self, row: u32, axis: u32) -> T {
        // SAFETY: the points have this row and axis, which the caller guarantees. A box has a side for each axis.
        unsafe {
            let coordinate = self.points.cell(row.into(), axis).load_cached();
            match self.sides.is_none() {
                true => coordinate,
                false => periodic::wrapped(coordinate, self.sides.skip(axis.into()).load_cached()),
            }
        }
    }

    #[inline(always)]
    fn bounds_of(self, run: u32, axis: u32) -> Global<u64> {
        (self.bounds).skip(2 * (u64::from(run) * u64::from(self.points.width) + u64::from(axis)))
    }
}

/// Lowers the bounds, which start with all bits set. A thread takes [`ROWS_IN_A_THREAD`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FindBounds<T> {
    pub round: Round<T>,
}

impl<T: Scalar> Kernel for FindBounds<T> {
    #[inline(always)]
    unsafe fn run(self) {
        let round = self.round;
        // Threads past the end repeat the last row.
        let first =
            (thread_number() * u64::from(ROWS_IN_A_THREAD)).min((round.count - 1).into()) as u32;
        let end = (first + ROWS_IN_A_THREAD).min(round.count);
        // SAFETY: each place is below `count`, only atomics touch the bounds, and all threads reach each shuffle.
        unsafe {
            for axis in 0..round.points.width {
                let record = |[run, low, high]: [u64; 3]| {
                    let bounds = round.bounds_of(run as u32, axis);
                    bounds.atomic_min(low);
                    bounds.skip(1).atomic_min(high);
                };
                let mut own = [round.run_of(first).into(), u64::MAX, u64::MAX];
                for place in first..end {
                    let rank = ranked(round.coordinate(round.row(place), axis));
                    let next = [round.run_of(place).into(), rank, !rank];
                    if next[0] == own[0] {
                        own = joined(own, next);
                    } else {
                        record(own);
                        own = next;
                    }
                }
                // The first lane that ends in a run records it for the lanes after it.
                let own = block::merge_lanes(own, 1, WARP_SIZE, joined);
                if (shuffle_up(own[0] as u32, 1) != own[0] as u32) | (lane_id() == 0) {
                    record(own);
                }
            }
        }
    }
}

/// Widens a run's bounds by others, if they are of that run.
#[inline(always)]
fn joined([run, low, high]: [u64; 3], other: [u64; 3]) -> [u64; 3] {
    let ignored = if other[0] == run { 0 } else { u64::MAX };
    [
        run,
        low.min(other[1] | ignored),
        high.min(other[2] | ignored),
    ]
}

/// Gives each row its key in its run's cube, with a thread for each.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct MakeKeys<T> {
    pub round: Round<T>,
    /// `count` of them: each a `u64` with its run's number on top, or a `u32` if there is one run.
    pub keys: Global<u64>,
    /// Those that a [`Cube`] may take.
    pub axes: u32,
    /// In a batch's first round, whose runs are its systems, the range of each; or absent. The keys are then `u32`.
    pub systems: Global<[u32; 2]>,
}

impl<T: Scalar> Kernel for MakeKeys<T> {
    #[inline(always)]
    unsafe fn run(self) {
        let (round, place) = (self.round, thread_number() as u32);
        if place >= round.count {
            return;
        }
        let width = round.points.width;
        // SAFETY: `place < count`, its run has bounds for each axis, and each thread has its own key.
        unsafe {
            let (row, run) = (round.row(place), round.run_of(place));
            let cube = Cube::new(
                width,
                self.axes,
                #[inline(always)]
                |axis| {
                    let bounds = round.bounds_of(run, axis as u32);
                    (unranked(bounds.load()), unranked(!bounds.skip(1).load()))
                },
            );
            // Keys that rise keep the order of one spot's rows, and end their tie.
            let mut key = place;
            if !cube.is_one_spot() {
                let mut cells = [[0]; MOST_AXES];
                each_below!(axis < MOST_AXES => {
                    if axis < width as usize {
                        cells[axis] = [cube.cell(axis, round.coordinate(row, cube.axes[axis]))];
                    }
                });
                [key] = curve::keys(&mut cells, width);
            }
            if !self.systems.is_none() {
                // Each system gets its share of the keys, and its rows stay among its own.
                let [start, end] = self.systems.skip(run.into()).load();
                let spare = round.count.leading_zeros();
                let room = u64::from(end - start) << spare;
                key = match cube.is_one_spot() {
                    true => place << spare,
                    false => {
                        (start << spare)
                            + ((u64::from(key) * room) >> curve::key_bits(width)) as u32
                    }
                };
                self.keys.cast().skip(place.into()).store(key);
            } else if round.runs.is_none() {
                self.keys.cast().skip(place.into()).store(key);
            } else {
                (self.keys.skip(place.into())).store(u64::from(run) << u32::BITS | u64::from(key));
            }
        }
    }
}

/// Files a round's sorted rows, and flags the runs for the next. Each list but `order` has `count`
/// values, and each place a thread.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FindRuns<K> {
    pub keys: Global<K>,
    pub rows: Global<u32>,
    /// Where in `order` the rows go, or none for their own places.
    pub places: Global<u32>,
    pub order: Global<u32>,
    /// Whether it is one of more than [`LONGEST_TIE`] equal keys.
    pub is_in_a_run: Global<u8>,
    /// Whether it is the first of them.
    pub opens_a_run: Global<u8>,
    pub count: u32,
}

impl<K: Key> Kernel for FindRuns<K> {
    #[inline(always)]
    unsafe fn run(self) {
        let place = thread_number() as u32;
        if place >= self.count {
            return;
        }
        // SAFETY: each key that is read is below `count`, and the places in `order` are distinct.
        unsafe {
            let key = |place: u32| -> u64 { self.keys.skip(place.into()).load_cached().into() };
            let (own, mut start) = (key(place), place);
            while start > place.saturating_sub(LONGEST_TIE) && key(start - 1) == own {
                start -= 1;
            }
            let is_long = start + LONGEST_TIE < self.count && key(start + LONGEST_TIE) == own;
            self.is_in_a_run.skip(place.into()).store(is_long.into());
            (self.opens_a_run.skip(place.into())).store((is_long & (start == place)).into());
            let row = self.rows.skip(place.into()).load_cached();
            (self.order.skip(listed(self.places, place, place).into())).store(row);
        }
    }
}

/// # Safety
/// The list is absent, or has this place.
#[inline(always)]
unsafe fn listed(list: Global<u32>, place: u32, if_absent: u32) -> u32 {
    match list.is_none() {
        true => if_absent,
        // SAFETY: the list is present, so it has this place, which the caller guarantees.
        false => unsafe { list.skip(place.into()).load_cached() },
    }
}

const SIGN: u64 = 1 << 63;

/// An integer that is in the order of the floats, as atomics need.
#[inline(always)]
fn ranked<T: Scalar>(value: T) -> u64 {
    let bits = value.widen().to_bits();
    if bits & SIGN == 0 { bits | SIGN } else { !bits }
}

#[inline(always)]
fn unranked<T: Scalar>(rank: u64) -> T {
    T::from_f64(f64::from_bits(if rank & SIGN == 0 {
        !rank
    } else {
        rank ^ SIGN
    }))
}
