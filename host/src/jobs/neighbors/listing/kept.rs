//! The rows that a CPU's first pass keeps, in place of a GPU's slots. They lie in the order that it finds them.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use crate::base::memory::{allocate, collect};
use crate::runtime::simd::prefetch;

/// A thread's pages grow from the first of these numbers of words to the second.
const PAGE_WORDS: (usize, usize) = (1 << 10, 1 << 21);

/// Keeping only saves time, so it stops when it has taken the memory that it is allowed.
#[derive(Default)]
pub(crate) struct Kept {
    /// Of each row's entries, or 0. It is empty if none is to be kept.
    addresses: Vec<AtomicUsize>,
    bytes_left: AtomicU64,
    lacks_a_row: AtomicBool,
    pages: Mutex<Vec<Vec<u64>>>,
}

/// What is left of the page that one thread fills.
#[derive(Default)]
pub(crate) struct Page {
    next: usize,
    words_left: usize,
    words: usize,
}

impl Kept {
    /// It takes at most these `bytes`.
    pub fn new(rows: u32, bytes: u64) -> Self {
        let left = bytes.checked_sub(u64::from(rows) * size_of::<usize>() as u64);
        Self {
            addresses: left
                .and_then(|_| collect((0..rows).map(|_| 0.into())).ok())
                .unwrap_or_default(),
            bytes_left: left.unwrap_or(0).into(),
            ..Self::default()
        }
    }

    /// Whether each row that has pairs is here.
    pub fn is_complete(&self) -> bool {
        !self.addresses.is_empty() && !self.lacks_a_row.load(Relaxed)
    }

    /// For a row that has pairs, and is not offered.
    pub fn leave_out(&self) {
        self.lacks_a_row.store(true, Relaxed);
    }

    /// The address of a row's entries, which stay there while `self` does.
    pub fn address(&self, row: u32) -> Option<usize> {
        let address = self.addresses.get(row as usize)?.load(Relaxed);
        (address != 0).then_some(address)
    }

    /// For a row that will soon be offered.
    #[inline(always)]
    pub fn prefetch(&self, row: u32) {
        prefetch(self.addresses.as_ptr().wrapping_add(row as usize));
    }

    /// # Safety
    /// The page has been given to no other `Kept`.
    pub unsafe fn offer(&self, page: &mut Page, row: u32, entries: &[u64]) {
        if entries.len() > page.words_left && !self.turn(page, entries.len()) {
            return self.leave_out();
        }
        let room = std::ptr::with_exposed_provenance_mut::<u64>(page.next);
        // SAFETY: the page is one of `self`'s, which the caller guarantees, and has so many words that are unused.
        unsafe { room.copy_from_nonoverlapping(entries.as_ptr(), entries.len()) };
        self.addresses[row as usize].store(page.next, Relaxed);
        page.next += size_of_val(entries);
        page.words_left -= entries.len();
    }

    /// Starts a page of at least so many words, if it can.
    #[cold]
    fn turn(&self, page: &mut Page, least: usize) -> bool {
        let words = (4 * page.words)
            .clamp(PAGE_WORDS.0, PAGE_WORDS.1)
            .max(least);
        let take = |left: u64| left.checked_sub(8 * words as u64);
        if self.addresses.is_empty()
            || self
                .bytes_left
                .fetch_update(Relaxed, Relaxed, take)
                .is_err()
        {
            return false;
        }
        let Ok(mut values) = allocate::<u64>(words) else {
            return false;
        };
        *page = Page {
            next: values.as_mut_ptr().expose_provenance(),
            words_left: words,
            words,
        };
        self.pages
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push(values);
        true
    }
}
