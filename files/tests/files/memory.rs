//! What reading takes besides the table.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use crate::read;

thread_local! {
    /// For each thread, as tests run side by side.
    static BLOCKS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

#[global_allocator]
static HEAP: Counting = Counting;

// SAFETY: every block is the system allocator's.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        BLOCKS.set(BLOCKS.get() + 1);
        // SAFETY: `layout` is not of zero size, which the caller guarantees.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: `alloc` took `block` from `System`, with this `layout`.
        unsafe { System.dealloc(block, layout) }
    }
}

#[test]
fn the_guesses_do_not_keep_a_sheets_empty_rows() {
    let text = "a;b\n1,5;2\n".to_owned() + &";\n".repeat(100_000);
    let before = BLOCKS.get();
    assert_eq!(read(text, "").unwrap().values.shape(), (1, 2));
    let blocks = BLOCKS.get() - before;
    assert!(blocks < 20_000, "{blocks} allocations");
}
