//! Rows with one fingerprint meet in a hash table. That makes them only candidates: the back ends
//! compare each with the first of them, and those that differ meet again under another seed. Codes cannot differ so.

use bytemuck::{Pod, Zeroable};

/// Chooses a hash function. It is drawn at random, so that no input can be made to collide.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Seed {
    pub keys: [u64; 3],
    /// The bits of a fingerprint that count. Tests clear most, to see rows collide.
    pub mask: u64,
}

impl Seed {
    /// The state before any of a row's words. Several `lane`s can each take some, and add their states.
    #[inline(always)]
    pub fn start(self, lane: u32) -> u64 {
        self.keys[0].wrapping_mul(2 * u64::from(lane) + 1)
    }

    #[inline(always)]
    pub fn absorb(self, state: u64, words: [u64; 2]) -> u64 {
        folded_product(words[0] ^ self.keys[1], words[1] ^ state)
    }

    /// Four values that each have the size of `B`.
    #[inline(always)]
    pub fn absorb_four<B>(self, state: u64, [a, b, c, d]: [u64; 4]) -> u64 {
        match size_of::<B>() {
            8 => self.absorb(self.absorb(state, [a, b]), [c, d]),
            _ => self.absorb(state, [a << 32 | b, c << 32 | d]),
        }
    }

    #[inline(always)]
    pub fn finish(self, state: u64) -> u64 {
        folded_product(state, self.keys[2]) & self.mask
    }

    /// The fingerprint of a [code](super::Code). Each step can be undone, so no other code has it.
    #[inline(always)]
    pub fn scramble(self, code: u64) -> u64 {
        let mixed = |word: u64, key: u64| (word ^ word >> 32).wrapping_mul(key | 1);
        let word = mixed(mixed(code ^ self.keys[0], self.keys[1]), self.keys[2]);
        word ^ word >> 32
    }
}

#[inline(always)]
fn folded_product(a: u64, b: u64) -> u64 {
    a.wrapping_mul(b) ^ high_product(a, b)
}

#[inline(always)]
fn high_product(a: u64, b: u64) -> u64 {
    ((u128::from(a) * u128::from(b)) >> 64) as u64
}

/// The shape of a table with open addressing. A slot is zero, or one more than its owner's row
/// number, with some of the fingerprint in the bits that are left. Once taken it never changes.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Slots {
    pub count: u64,
    row_mask: u64,
}

impl Slots {
    /// At most half full.
    pub fn for_rows(rows: u32) -> Self {
        Self {
            count: 2 * u64::from(rows),
            row_mask: (u64::from(rows) + 1).next_power_of_two() - 1,
        }
    }

    /// The first slot to try.
    #[inline(always)]
    pub fn home(self, fingerprint: u64) -> u64 {
        high_product(fingerprint, self.count)
    }

    /// The row that a slot names, if it is not zero.
    #[inline(always)]
    pub fn owner_of(self, held: u32) -> u32 {
        (held & self.row_mask as u32).wrapping_sub(1)
    }

    /// The row that owns this fingerprint's slot, which is `row` if no other did. `claim` gives a slot
    /// a value if it is zero, atomically, and returns what it held.
    #[inline(always)]
    pub fn owner(
        self,
        row: u32,
        fingerprint_of: impl Fn(u32) -> u64,
        claim: impl Fn(u64, u32) -> u32,
    ) -> u32 {
        let (fingerprint, row_mask) = (fingerprint_of(row), self.row_mask as u32);
        let tag = fingerprint as u32 & !row_mask;
        let mut slot = self.home(fingerprint);
        loop {
            let held = claim(slot, tag | (row + 1));
            if held == 0 {
                return row;
            }
            let owner = self.owner_of(held);
            if held & !row_mask == tag && fingerprint_of(owner) == fingerprint {
                return owner;
            }
            slot = if slot + 1 == self.count { 0 } else { slot + 1 };
        }
    }
}
