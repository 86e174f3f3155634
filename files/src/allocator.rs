//! Lets the command tell running out of memory from any other abort.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

static WAS_REFUSED: AtomicBool = AtomicBool::new(false);

/// The system's allocator, which remembers a refusal. `errno` would not: printing a backtrace overwrites it.
pub struct WatchedAllocator;

impl WatchedAllocator {
    pub(super) fn was_refused() -> bool {
        WAS_REFUSED.load(SeqCst)
    }
}

#[inline]
fn watched(address: *mut u8) -> *mut u8 {
    if address.is_null() {
        WAS_REFUSED.store(true, SeqCst);
    }
    address
}

// SAFETY: each method is the system's own.
unsafe impl GlobalAlloc for WatchedAllocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: `layout` is not of zero size, which the caller guarantees.
        watched(unsafe { System.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: `layout` is not of zero size, which the caller guarantees.
        watched(unsafe { System.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, address: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: `address` is a block of `System`'s with this `layout`, as every block here is, and the caller
        // guarantees that `size` is valid for it.
        watched(unsafe { System.realloc(address, layout, size) })
    }

    #[inline]
    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        // SAFETY: `address` is a block of `System`'s with this `layout`, as every block here is.
        unsafe { System.dealloc(address, layout) }
    }
}
