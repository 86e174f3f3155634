//! A heap for each row. Each lane works alone, which suits the CPU, and a GPU if `k` is small.

use super::{Lists, Results, Worst, index_of};
use crate::arch::global::Global;
use crate::each_lane;
use crate::jobs::neighbors::entry::{load_entry, store_entry};
use crate::math::vector::{Scalar, Vector};
use crate::schedule::traversal::walk::Walker;
use crate::schedule::traversal::{Packet, rank_as_index};

#[derive(Clone, Copy)]
pub struct Heaps<T> {
    /// The heap of the thread's first row.
    first: Heap<T>,
    results: Results<T>,
}

impl<T: Scalar, P: Packet<Rows: Vector<Scalar = T>>> Lists<T, P> for Heaps<T> {
    #[inline(always)]
    fn room(k: u32) -> u32 {
        k
    }

    #[inline(always)]
    unsafe fn new(results: Results<T>, room: Global<[T; 2]>, bounds: P::Rows) -> Self {
        let first = Heap {
            entries: room.skip(Walker::<T, P>::indent().into()),
            size: results.k,
        };
        let heaps = Self { first, results };
        each_lane!(lane in P::Rows => {
            // SAFETY: there is room for each lane's heap, which the caller guarantees.
            unsafe { heaps.of(lane).fill::<P>([bounds.lanes()[lane], T::constant(f64::INFINITY)]) }
        });
        heaps
    }

    #[inline(always)]
    unsafe fn add(&mut self, lane: usize, entry: [T; 2], worst: &mut Worst<P::Rows>) {
        // SAFETY: `new` has filled the heap, which is this thread's alone.
        worst.set(lane, unsafe { self.of(lane).replace_worst::<P>(entry) });
    }

    #[inline(always)]
    unsafe fn settle(&mut self, is_last: bool, ranks: P::Rows, _: &mut Worst<P::Rows>) {
        if is_last {
            each_lane!(lane in P::Rows => {
                if ranks.lanes()[lane] < T::constant(f64::INFINITY) {
                    // SAFETY: `new` has filled the heap, and the results have its row, which the caller guarantees.
                    unsafe { self.of(lane).deliver::<P>(self.results, rank_as_index(ranks.lanes()[lane]), |it| it) };
                }
            });
        }
    }
}

impl<T: Scalar> Heaps<T> {
    #[inline(always)]
    fn of(&self, lane: usize) -> Heap<T> {
        Heap {
            entries: self.first.entries.skip(lane as u64),
            ..self.first
        }
    }
}

/// Distances and ranks, none worse than its parent. The heaps of a packet are interleaved.
#[derive(Clone, Copy)]
pub(crate) struct Heap<T, const BY_BITS: bool = false> {
    pub entries: Global<[T; 2]>,
    pub size: u32,
}

impl<T: Scalar, const BY_BITS: bool> Heap<T, BY_BITS> {
    /// A heap that goes by the bits of its distances can hold any order of values in them.
    #[inline(always)]
    pub fn is_worse(one: [T; 2], other: [T; 2]) -> bool {
        let (is_greater, is_equal) = match BY_BITS {
            true => (
                one[0].to_word() > other[0].to_word(),
                one[0].to_word() == other[0].to_word(),
            ),
            false => (one[0] > other[0], one[0] == other[0]),
        };
        is_greater | (is_equal & (one[1] > other[1]))
    }

    /// Empties it into the results, from the worst. `distance` is given what an entry holds.
    ///
    /// # Safety
    /// The heap is full and has the size `k`, and `index` is that of the row that it belongs to.
    #[inline(always)]
    pub unsafe fn deliver<P: Packet>(
        mut self,
        results: Results<T>,
        index: u32,
        distance: impl Fn(T) -> T,
    ) {
        // SAFETY: the entries are the heap's, and the row's `k` results are this thread's alone.
        unsafe {
            let mut worst = load_entry::<T, P>(self.entry::<P>(0));
            while self.size > 0 {
                self.size -= 1;
                let place = u64::from(index) * u64::from(results.k) + u64::from(self.size);
                P::store(results.distances.skip(place), distance(worst[0]));
                P::store(results.indices.skip(place), index_of(worst[1]));
                worst = self.replace_worst::<P>(load_entry::<T, P>(self.entry::<P>(self.size)));
            }
        }
    }

    #[inline(always)]
    fn entry<P: Packet>(self, number: u32) -> Global<[T; 2]> {
        self.entries.skip((number * P::ROWS).into())
    }

    /// # Safety
    /// The heap has room for its size, and no other thread touches it.
    #[inline(always)]
    pub unsafe fn fill<P: Packet>(self, entry: [T; 2]) {
        for number in 0..self.size {
            // SAFETY: it has room for its size.
            unsafe { store_entry::<T, P>(self.entry::<P>(number), entry) };
        }
    }

    /// Puts `new` in the place of the worst entry, and returns the new worst.
    ///
    /// # Safety
    /// The heap is filled, has room for one entry at least, and no other thread touches it.
    #[inline(always)]
    pub unsafe fn replace_worst<P: Packet>(self, new: [T; 2]) -> [T; 2] {
        let is_worse = Self::is_worse;
        let (mut hole, mut top) = (0, new);
        // SAFETY: it has room for its size, and for one entry at least.
        unsafe {
            while 2 * hole + 1 < self.size {
                let (left, right) = (2 * hole + 1, (2 * hole + 2).min(self.size - 1));
                let (of_left, of_right) = (
                    load_entry::<T, P>(self.entry::<P>(left)),
                    load_entry::<T, P>(self.entry::<P>(right)),
                );
                let goes_right = is_worse(of_right, of_left);
                let pick = |k: usize| T::select(goes_right, of_right[k], of_left[k]);
                let child = [pick(0), pick(1)];
                if !is_worse(child, new) {
                    break;
                }
                store_entry::<T, P>(self.entry::<P>(hole), child);
                if hole == 0 {
                    top = child;
                }
                hole = core::hint::select_unpredictable(goes_right, right, left);
            }
            store_entry::<T, P>(self.entry::<P>(hole), new);
        }
        top
    }
}
