//! Stores a list's entries as the caller gets them: pairs, distances and shifts.

use crate::arch::global::Global;
use crate::arch::warp::{WARP_SIZE, ballot, lane_id, shuffle_idx};
use crate::math::triple::Triple;
use crate::math::vector::Scalar;
use crate::schedule::pairs::root_of;
use crate::schedule::traversal::systems::Unwrapping;
use crate::schedule::traversal::warp::Warp;
use crate::schedule::traversal::{Memory, Systems};

/// Where pairs end. An entry that is found is a value and a key: the column's index above its image's number.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Listed<T> {
    pub pairs: Global<[u64; 2]>,
    pub distances: Global<T>,
    /// `width` for each pair; or absent, and then so may the next two be.
    pub shifts: Global<i32>,
    pub systems: Systems<T>,
    /// Of the rows, and of the columns.
    pub unwrappings: [Global<Unwrapping>; 2],
    pub width: u32,
    pub image_bits: u32,
    /// Whether a value is a distance [before its root](root_of).
    pub takes_roots: bool,
}

impl<T: Scalar> Listed<T> {
    /// Stores an entry of row `i`. Its floats are `T`, or wider for a longer key.
    ///
    /// # Safety
    /// The fields are as they say, the row has found this entry, and the arrays have this place for this thread alone.
    #[inline(always)]
    pub unsafe fn store<M: Memory, W: Scalar>(&self, place: u32, i: u32, entry: [W; 2]) {
        // SAFETY: the caller guarantees the entry and the place.
        unsafe {
            self.store_pair::<M, W>(place, i, entry);
            if !self.shifts.is_none() {
                let shifts = self.shifts.skip(u64::from(place) * u64::from(self.width));
                (self.shift::<M>(i, entry[1].to_word())).for_each(self.width, |axis, it| {
                    M::store(shifts.skip(axis.into()), it)
                });
            }
        }
    }

    /// [`Listed::store`] by the lanes of a warp that have a row and an entry, at neighbouring places. The shifts
    /// change lanes first, as a GPU is several times as slow to write parts of a 32-byte sector as to write it whole.
    ///
    /// # Safety
    /// As for that. The whole warp is here, and `place` is this lane's number past the first lane's.
    #[inline(always)]
    pub(super) unsafe fn store_together<W: Scalar>(
        &self,
        place: u32,
        found: Option<(u32, [W; 2])>,
    ) {
        let (mut shift, width) = (Triple(0, 0, 0), self.width.max(1));
        // SAFETY: the caller guarantees the warp, and each lane's entry and place.
        unsafe {
            if let Some((i, entry)) = found {
                self.store_pair::<Warp<T>, W>(place, i, entry);
                if !self.shifts.is_none() {
                    shift = self.shift::<Warp<T>>(i, entry[1].to_word());
                }
            }
            if self.shifts.is_none() {
                return;
            }
            let have_found = ballot(found.is_some());
            let shifts = self
                .shifts
                .skip(u64::from(place - lane_id()) * u64::from(width));
            for round in 0..width {
                let word = round * WARP_SIZE + lane_id();
                let (lane, axis) = (word / width, word % width);
                let its_shift = shift.map(
                    #[inline(always)]
                    |it| shuffle_idx(it as u32, lane),
                );
                if have_found >> lane & 1 != 0 {
                    shifts
                        .skip(word.into())
                        .store_streaming(its_shift.at(axis) as i32);
                }
            }
        }
    }

    /// # Safety
    /// As for [`Listed::store`].
    #[inline(always)]
    unsafe fn store_pair<M: Memory, W: Scalar>(&self, place: u32, i: u32, [value, key]: [W; 2]) {
        let (place, value) = (u64::from(place), T::from_f64(value.widen()));
        let distance = if self.takes_roots {
            root_of(value)
        } else {
            value
        };
        // SAFETY: the caller guarantees the place.
        unsafe {
            M::deliver(
                self.pairs.skip(place),
                [i.into(), key.to_word() >> self.image_bits],
            );
            M::deliver(self.distances.skip(place), distance);
        }
    }

    /// # Safety
    /// The row has found this key, and the list has shifts.
    #[inline(always)]
    unsafe fn shift<M: Memory>(&self, i: u32, key: u64) -> Triple<i32> {
        // SAFETY: `i` and the key's column are rows of their sets, which the caller guarantees.
        unsafe {
            let lattice = self.systems.lattice(self.systems.rows.system_of::<M>(i));
            let unwrapping = |set: usize, row: u64| {
                let [a, b, c, _]: [i32; 4] = M::read(self.unwrappings[set].skip(row).cast::<i32>());
                Triple(a, b, c)
            };
            let moved = unwrapping(0, i.into())
                .zip(unwrapping(1, key >> self.image_bits), i32::wrapping_sub);
            (lattice.load::<M>().numbering.shift(key)).zip(moved, i32::wrapping_add)
        }
    }
}
