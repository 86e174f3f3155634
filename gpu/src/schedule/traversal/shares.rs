//! Merges the rows' shares of a batch into a total for each system, by a tree that starts at the system's first row.

use super::Memory;
use super::systems::Members;
use crate::arch::global::Global;
use crate::ops::reduce::Merge;
use crate::schedule::partials::Slot;

/// The shares, or the nodes, that one thread merges.
const IN_A_NODE: u32 = 16;

/// One level of the tree. A node takes the place of its first row's share.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Shares {
    /// One for each position.
    pub shares: Global<u8>,
    /// On the last level, room for a total for each system, which is an item. On the others it is absent, and an
    /// item is a row.
    pub totals: Global<u8>,
    /// The rows from one of the level below's nodes to the next.
    pub stride: u32,
    pub items: u32,
}

impl Shares {
    pub const NONE: Self = Self {
        shares: Global::NONE,
        totals: Global::NONE,
        stride: 0,
        items: 0,
    };

    /// The levels, from the lowest, for so many `rows` and `systems` of which none has more than `largest` rows.
    pub fn levels(
        (shares, totals): (Global<u8>, Global<u8>),
        (rows, systems, largest): (u32, u32, u32),
    ) -> impl Iterator<Item = Self> {
        let top = largest.saturating_sub(1).max(1).ilog(IN_A_NODE);
        (0..=top).map(move |level| Self {
            shares,
            totals: if level == top { totals } else { Global::NONE },
            stride: IN_A_NODE.pow(level),
            items: if level == top { systems } else { rows },
        })
    }

    /// # Safety
    /// The levels below are done, with this reduction and these members. It has this item, which no other thread takes.
    #[inline(always)]
    pub unsafe fn merge<M: Memory, X: Merge>(&self, reduction: &X, members: Members, item: u32) {
        let (is_last, slot) = (!self.totals.is_none(), |array, number: u32| {
            Slot::among(reduction, array, number.into())
        });
        // SAFETY: the rows are the system's, and a node's rows are no other thread's on this level.
        unsafe {
            let system = match is_last {
                true => item,
                false => members.system_of::<M>(item),
            };
            let rows = members.range::<M>(system);
            let first = if is_last { rows.start } else { item };
            if !is_last && (first - rows.start) & (IN_A_NODE * self.stride - 1) != 0 {
                return;
            }
            let (mut merged, mut row, mut count) = (reduction.empty(), first, 0);
            while (row < rows.end) & (count < IN_A_NODE) {
                merged = reduction.merge(merged, slot(self.shares, row).load::<M, X>(reduction));
                (row, count) = (row + self.stride, count + 1);
            }
            let to = if is_last { self.totals } else { self.shares };
            slot(to, item).store::<M, X>(reduction, merged);
        }
    }
}
