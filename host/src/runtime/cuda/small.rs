//! What keeps a small job's calls short. Its time is the driver's: microseconds for each allocation, and
//! more for each wait.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use crate::Result;

/// A few jobs' worth, and the results that Python drops together.
const MOST_KEPT_BUFFERS: usize = 128;
const MOST_HELD_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Small {
    /// The sizes and addresses of freed buffers, oldest first. With one stream, each is ready for its next
    /// use. Only the same size takes one, so that a sanitizer still sees where it ends.
    kept: VecDeque<(u64, u64)>,
    /// Copies of uploads that the GPU may have yet to read. It never moves.
    held: Vec<u8>,
}

impl Small {
    pub const MOST_BYTES: usize = 64 << 10;

    pub fn take(&mut self, bytes: u64) -> Option<u64> {
        let place = self.kept.iter().rposition(|&(size, _)| size == bytes)?;
        self.kept.remove(place).map(|(_, address)| address)
    }

    /// Gives back a buffer to release: this one, an older one, or none.
    pub fn keep(&mut self, address: u64, bytes: u64) -> Option<u64> {
        if bytes > Self::MOST_BYTES as u64 {
            return Some(address);
        }
        self.kept.push_back((bytes, address));
        let is_full = self.kept.len() > MOST_KEPT_BUFFERS;
        self.kept
            .pop_front_if(|_| is_full)
            .map(|(_, address)| address)
    }

    pub fn take_all(&mut self) -> Vec<u64> {
        self.kept.drain(..).map(|(_, address)| address).collect()
    }

    /// A copy of up to [`Small::MOST_BYTES`], which stays until after a later call's `wait`.
    pub fn hold(&mut self, bytes: &[u8], wait: impl FnOnce() -> Result<()>) -> Result<&[u8]> {
        if self.held.len() + bytes.len() > self.held.capacity() {
            wait()?;
            self.held.clear();
            self.held.reserve(MOST_HELD_BYTES);
        }
        self.held.extend_from_slice(bytes);
        Ok(&self.held[self.held.len() - bytes.len()..])
    }
}

/// Counts the calls that were queued on a stream, so that a wait for none can be left out.
#[derive(Default)]
pub struct Backlog {
    queued: AtomicU64,
    finished: AtomicU64,
}

impl Backlog {
    /// The call has returned, so any wait that starts from now on covers it.
    pub fn add(&self) {
        self.queued.fetch_add(1, SeqCst);
    }

    pub fn is_empty(&self) -> bool {
        self.finished.load(SeqCst) == self.queued.load(SeqCst)
    }

    pub fn clear_by(&self, wait: impl FnOnce() -> Result<()>) -> Result<()> {
        let covered = self.queued.load(SeqCst);
        wait().map(|()| _ = self.finished.fetch_max(covered, SeqCst))
    }
}
