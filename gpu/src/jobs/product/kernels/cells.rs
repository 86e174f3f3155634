//! Cells of 1, 2, 4 or 8 bytes: in memory, in slots, and side by side in a vector.

use crate::arch::global::Global;
use crate::arch::shared::Shared;

/// What a thread stores at once.
pub type Vector = [u32; 4];

/// A slot has a narrow cell's values for several steps, which then share a load.
#[inline(always)]
pub const fn slot_bytes(cell_bytes: u32) -> u32 {
    if cell_bytes < 4 { 4 } else { cell_bytes }
}

/// Cells of so many bytes. One is passed in the low bits of a `u64`.
pub(super) struct OfSize<const BYTES: u32>;

impl<const BYTES: u32> OfSize<BYTES> {
    pub const IN_A_VECTOR: u32 = size_of::<Vector>() as u32 / BYTES;
    pub const SLOT_BYTES: u32 = slot_bytes(BYTES);
    pub const STEPS_IN_A_SLOT: u32 = Self::SLOT_BYTES / BYTES;

    #[inline(always)]
    pub const fn has_cell(cell: u32) -> bool {
        cell < Self::IN_A_VECTOR
    }

    #[inline(always)]
    pub const fn has_step(step: u32) -> bool {
        step < Self::STEPS_IN_A_SLOT
    }

    /// # Safety
    /// The list has that cell, or is [`Global::NONE`] and stands for the digits.
    #[inline(always)]
    pub unsafe fn load(list: Global<u8>, digit: u64) -> u64 {
        if list.is_none() {
            return digit & (u64::MAX >> (64 - 8 * BYTES));
        }
        // SAFETY: the list is present, so it has this cell, which the caller guarantees.
        unsafe { Self::load_listed(list, digit) }
    }

    /// # Safety
    /// The list has that cell, at a multiple of its size.
    #[inline(always)]
    unsafe fn load_listed(list: Global<u8>, digit: u64) -> u64 {
        let cell = list.skip(digit * u64::from(BYTES));
        // SAFETY: the list has this cell, of `BYTES` and aligned to them, which the caller guarantees.
        unsafe {
            match BYTES {
                1 => cell.load_cached().into(),
                2 => cell.cast::<u16>().load_cached().into(),
                4 => cell.cast::<u32>().load_cached().into(),
                _ => cell.cast::<u64>().load_cached(),
            }
        }
    }

    /// # Safety
    /// As for [`Global::store_streaming`].
    #[inline(always)]
    pub unsafe fn store(cell: Global<u8>, value: u64) {
        // SAFETY: the cell is allocated, aligned and this thread's alone, which the caller guarantees.
        unsafe {
            match BYTES {
                1 => cell.store_streaming(value as u8),
                2 => cell.cast().store_streaming(value as u16),
                4 => cell.cast().store_streaming(value as u32),
                _ => cell.cast().store_streaming(value),
            }
        }
    }

    /// # Safety
    /// As for [`Shared::load`].
    #[inline(always)]
    pub unsafe fn load_shared(cell: Shared<u8>) -> u64 {
        // SAFETY: the cell is written and aligned, and no store races with this, which the caller guarantees.
        unsafe {
            match BYTES {
                1 => cell.load::<u8>().into(),
                2 => cell.cast::<u16>().load::<u16>().into(),
                4 => cell.cast::<u32>().load::<u32>().into(),
                _ => cell.cast::<u64>().load(),
            }
        }
    }

    /// # Safety
    /// As for [`Shared::store`].
    #[inline(always)]
    pub unsafe fn store_shared(cell: Shared<u8>, value: u64) {
        // SAFETY: the cell is aligned and in shared memory, and no access races with this, which the caller guarantees.
        unsafe {
            match BYTES {
                1 => cell.store(value as u8),
                2 => cell.cast::<u16>().store(value as u16),
                4 => cell.cast::<u32>().store(value as u32),
                _ => cell.cast::<u64>().store(value),
            }
        }
    }

    /// # Safety
    /// As for [`Shared::store`], for the slot with this number.
    #[inline(always)]
    pub unsafe fn set_slot(number: u32, values: u64) {
        // SAFETY: the slot is in shared memory, and no access races with this, which the caller guarantees.
        unsafe {
            match BYTES {
                8 => Shared::<u64>::at(0).skip(number).store(values),
                _ => Shared::<u32>::at(0).skip(number).store(values as u32),
            }
        }
    }
}

/// What a thread's vectors have in common. Its arrays stay in registers, as every index is a constant.
pub(super) struct Pattern<const BYTES: u32> {
    fast: Vector,
    /// The bits of the slow cells.
    mask: Vector,
    /// Each cell's slot, in bytes from the first. A fast cell reads the first, and ignores it.
    offsets: [u32; 16],
}

impl<const BYTES: u32> Pattern<BYTES> {
    #[inline(always)]
    pub fn new() -> Self {
        Self {
            fast: [0; 4],
            mask: [0; 4],
            offsets: [0; 16],
        }
    }

    #[inline(always)]
    pub fn of_one_slot(slot: u32) -> Self {
        Self {
            fast: [0; 4],
            mask: [u32::MAX; 4],
            offsets: [slot * OfSize::<BYTES>::SLOT_BYTES; 16],
        }
    }

    /// # Safety
    /// A list has a whole vector's cells from `cells` on.
    #[inline(always)]
    pub unsafe fn of_cells(cells: Global<u8>) -> Self {
        let mut pattern = Self::new();
        crate::unrolled!(CELL in 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 => {
            if OfSize::<BYTES>::has_cell(CELL) {
                // SAFETY: `CELL` is below the number of cells in a vector, and there are so many, which the
                // caller guarantees.
                pattern.set(CELL, unsafe { OfSize::<BYTES>::load_listed(cells, CELL.into()) }, None);
            }
        });
        pattern
    }

    /// Gives a cell its slot, or if it has none, its value.
    #[inline(always)]
    pub fn set(&mut self, cell: u32, value: u64, slot: Option<u32>) {
        let (word, shift) = ((cell * BYTES / 4) as usize, cell * BYTES % 4 * 8);
        let ones = u32::MAX >> (32 - 8 * BYTES.min(4));
        let mask = if slot.is_some() { ones << shift } else { 0 };
        self.fast[word] |= (value as u32) << shift;
        self.mask[word] |= mask;
        if BYTES == 8 {
            (self.fast[word + 1], self.mask[word + 1]) = ((value >> 32) as u32, mask);
        }
        self.offsets[cell as usize] = slot.unwrap_or(0) * OfSize::<BYTES>::SLOT_BYTES;
    }

    /// The vectors for the [steps](OfSize::STEPS_IN_A_SLOT) that these slots have. Any further vectors mean nothing.
    ///
    /// # Safety
    /// From `slots` on, each slot that the pattern names was written before a barrier.
    #[inline(always)]
    pub unsafe fn vectors(&self, slots: Option<Shared<u8>>) -> [Vector; 4] {
        let mut vectors = [self.fast; 4];
        let Some(slots) = slots else {
            return vectors;
        };
        let slot = |cell: u32| slots.skip(self.offsets[cell as usize]);
        // SAFETY: the cell's slot was written before a barrier, which the caller guarantees.
        let load = |cell: u32| unsafe { slot(cell).cast::<u32>().load::<u32>() };
        crate::unrolled!(WORD in 0 1 2 3 => {
            // From each cell's value in each step, to each step's cells.
            let (word, cell) = (WORD as usize, WORD * 4 / BYTES);
            let steps = match BYTES {
                1 => {
                    let even = transposed::<16>(load(cell), load(cell + 2));
                    let odd = transposed::<16>(load(cell + 1), load(cell + 3));
                    let early = transposed::<8>(even.0, odd.0);
                    let late = transposed::<8>(even.1, odd.1);
                    [early.0, early.1, late.0, late.1]
                }
                2 => {
                    let (first, second) = transposed::<16>(load(cell), load(cell + 1));
                    [first, second, 0, 0]
                }
                4 => [load(cell); 4],
                _ => {
                    // SAFETY: the cell's slot, of 8 bytes, was written before a barrier, which the caller guarantees.
                    let both: [u32; 2] = bytemuck::cast(unsafe { slot(cell).cast::<u64>().load::<u64>() });
                    [both[word % 2]; 4]
                }
            };
            crate::unrolled!(STEP in 0 1 2 3 => {
                vectors[STEP as usize][word] = blend(self.fast[word], steps[STEP as usize], self.mask[word]);
            });
        });
        vectors
    }
}

/// Exchanges the odd fields of `a` with the even fields of `b`, where each has so many bits.
#[inline(always)]
fn transposed<const BITS: u32>(a: u32, b: u32) -> (u32, u32) {
    let odd = !(u32::MAX / ((1 << BITS) + 1));
    (blend(a, b << BITS, odd), blend(a >> BITS, b, odd))
}

#[inline(always)]
fn blend(unmasked: u32, masked: u32, mask: u32) -> u32 {
    unmasked & !mask | masked & mask
}
