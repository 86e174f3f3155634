//! The kernels of `columns` for a user's reduction. They deal values into runs as the library's own do,
//! and merge the runs' states by the same tree.

mod grouped;
mod macros;
mod whole;

use core::marker::PhantomData;
use core::mem::transmute_copy;

use bytemuck::Zeroable;

pub use grouped::{GroupStates, MergeGroupRuns, RunsOfGroups};
pub use whole::{MergeColumnRuns, RunsOfColumns};

use crate::Reduction;
use crate::arch::global::Global;
use crate::jobs::columns::{Mask, Variant};

/// The arguments `A`, which the host works out once for all types, for a reduction of cells of type `T`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Own<A, Q, T = ()> {
    pub arguments: A,
    pub reduction: Q,
    pub cell: PhantomData<T>,
}

/// A table, with its strides in cells.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct StridedTable {
    pub first: Global<u8>,
    pub row_stride: u64,
    pub column_stride: u64,
    pub mask: Mask,
}

impl StridedTable {
    #[inline(always)]
    fn address<T>(self, row: u64, column: u64) -> u64 {
        let cells = row * self.row_stride + column * self.column_stride;
        self.first.skip(cells * size_of::<T>() as u64).address()
    }

    /// The thread's task and column, such that neighbouring threads take cells that lie together.
    #[inline(always)]
    fn deal(self, tasks: u64, columns: u64) -> Option<(u64, u64)> {
        let by_rows = self.column_stride < self.row_stride;
        let in_a_line = if by_rows { columns } else { tasks };
        let (line, place) = super::divided(super::thread_number(), in_a_line);
        let (task, column) = if by_rows {
            (line, place)
        } else {
            (place, line)
        };
        (task < tasks && column < columns).then_some((task, column))
    }
}

/// What a table can hold. It is not `Pod`, as `bool` is not.
pub trait OwnCell: Zeroable + Copy + 'static {}

impl<T: Zeroable + Copy + 'static> OwnCell for T {}

/// # Safety
/// A table of `T` has a cell there, at a multiple of its size, which no thread of this launch writes.
#[inline(always)]
unsafe fn load<T: OwnCell>(address: u64) -> T {
    const {
        assert!(
            matches!(size_of::<T>(), 1 | 2 | 4 | 8),
            "a cell is an integer of 8 to 64 bits, a float or a bool"
        )
    };
    // SAFETY: a `T` lies there, aligned and unchanging, which the caller guarantees. The integer has the size of `T`.
    unsafe {
        match size_of::<T>() {
            1 => transmute_copy(&Global::<u8>::new(address).load_cached()),
            2 => transmute_copy(&Global::<u16>::new(address).load_cached()),
            4 => transmute_copy(&Global::<u32>::new(address).load_cached()),
            _ => transmute_copy(&Global::<u64>::new(address).load_cached()),
        }
    }
}

/// [`Variant::skips`], for a cell of any type.
///
/// # Safety
/// `T` has no padding, as the type of a table's cells has none.
#[inline(always)]
unsafe fn skips<T: OwnCell>(variant: Variant, cell: T) -> bool {
    // SAFETY: the integer has the size of `T`, which has no padding, which the caller guarantees.
    unsafe {
        match size_of::<T>() {
            4 => variant.skips(transmute_copy::<T, u32>(&cell)),
            8 => variant.skips(transmute_copy::<T, u64>(&cell)),
            _ => false,
        }
    }
}

/// The loads that a thread has in flight, up to `most`. Each has a copy of the reduction's code, and a
/// large state takes longer to combine than a cell does to arrive.
const fn steps_in_a_batch<Q: Reduction>(most: usize) -> usize {
    if size_of::<Q::State>() <= 128 {
        most
    } else {
        1
    }
}

/// Two levels of the fixed tree, over `count` nodes, from 2 to 4 or more, into the first of them.
///
/// # Safety
/// The first `count.min(4)` nodes, and at least two, are written, and no other thread of this launch touches them.
#[inline(always)]
unsafe fn merge_four<Q: Reduction>(
    reduction: &Q,
    count: u64,
    node: impl Fn(u64) -> Global<Q::State>,
) {
    // SAFETY: only nodes below `count` are read, and they are written and this thread's alone, which the caller
    // guarantees.
    unsafe {
        let mut merged = reduction.combine(node(0).load(), node(1).load());
        if count > 2 {
            let mut later = node(2).load();
            if count > 3 {
                later = reduction.combine(later, node(3).load());
            }
            merged = reduction.combine(merged, later);
        }
        node(0).store(merged);
    }
}
