//! A cap on the heap. That of libFuzzer needs a sanitizer, and so a nightly compiler.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const MOST_BYTES: usize = 128 << 20;

struct Capped(AtomicUsize);

#[global_allocator]
static HEAP: Capped = Capped(AtomicUsize::new(0));

// SAFETY: every block is the system allocator's.
unsafe impl GlobalAlloc for Capped {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if self.0.load(Relaxed) + layout.size() > MOST_BYTES {
            return null_mut();
        }
        self.0.fetch_add(layout.size(), Relaxed);
        // SAFETY: `layout` is not of zero size, which the caller guarantees.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        self.0.fetch_sub(layout.size(), Relaxed);
        // SAFETY: `alloc` took `block` from `System`, with this `layout`.
        unsafe { System.dealloc(block, layout) }
    }
}
