//! Global memory: the host's own, with a record of what is allocated.

use std::alloc::{Layout, alloc, dealloc};
use std::collections::BTreeMap;
use std::sync::Mutex;

use tuplewise::{Result, Table};

const ALIGNMENT: usize = 256;
const MORE_THAN_ANY_CARD_HAS: usize = 1 << 40;

/// An emulated GPU's allocations.
#[derive(Default)]
pub struct Memory(Mutex<State>);

#[derive(Default)]
struct State {
    sizes: BTreeMap<u64, usize>,
    in_use: usize,
    peak: usize,
    /// How many more allocations succeed, if not all do.
    allowed: Option<usize>,
}

impl Memory {
    /// The bytes that are allocated now.
    pub fn in_use(&self) -> usize {
        self.0.lock().unwrap().in_use
    }

    /// The most bytes that were ever allocated at once.
    pub fn peak(&self) -> usize {
        self.0.lock().unwrap().peak
    }

    /// Lets a device make only so many more allocations.
    pub fn allow(&self, allocations: usize) {
        self.0.lock().unwrap().allowed = Some(allocations);
    }

    pub(super) fn try_allocate(&self, bytes: usize) -> Result<u64> {
        // Only the library can make its errors.
        let too_large = || Table::from_strides(&[0_u8], (1 << 62, 1), (0, 0))?.into_vec();
        if bytes > MORE_THAN_ANY_CARD_HAS {
            return Err(too_large().unwrap_err());
        }
        if let Some(allowed) = &mut self.0.lock().unwrap().allowed {
            *allowed = allowed
                .checked_sub(1)
                .ok_or_else(|| too_large().unwrap_err())?;
        }
        Ok(self.allocate(bytes))
    }

    /// The address of bytes that read as NaN in either type.
    pub fn allocate(&self, bytes: usize) -> u64 {
        assert!(bytes > 0, "an empty allocation");
        // SAFETY: the size is not zero, and the bytes that are set were just allocated.
        let address = unsafe {
            let pointer = alloc(layout(bytes));
            assert!(!pointer.is_null());
            pointer.write_bytes(0xff, bytes);
            pointer as u64
        };
        let mut state = self.0.lock().unwrap();
        state.sizes.insert(address, bytes);
        state.in_use += bytes;
        state.peak = state.peak.max(state.in_use);
        address
    }

    /// # Safety
    /// Nothing uses the allocation any more.
    pub(super) unsafe fn free(&self, address: u64) {
        let mut state = self.0.lock().unwrap();
        let bytes = state.sizes.remove(&address).expect("it was allocated");
        state.in_use -= bytes;
        // SAFETY: it was allocated with this layout, and has just left the record.
        unsafe { dealloc(address as *mut u8, layout(bytes)) };
    }

    /// What is allocated now.
    pub fn map(&self) -> Map {
        Map(self.0.lock().unwrap().sizes.clone().into_iter().collect())
    }
}

fn layout(bytes: usize) -> Layout {
    Layout::from_size_align(bytes, ALIGNMENT).unwrap()
}

/// The address and size of each allocation.
pub struct Map(Vec<(u64, usize)>);

impl Map {
    pub(super) fn check(&self, address: u64, bytes: usize, alignment: usize) {
        let holds_it = |&(start, size): &(u64, usize)| {
            start <= address && address + bytes as u64 <= start + size as u64
        };
        assert!(self.0.iter().any(holds_it), "access outside any allocation");
        assert!(address & (alignment as u64 - 1) == 0, "misaligned access");
    }
}
