//! What keeps a small job's calls short. Its time is the driver's: microseconds for each allocation, and
//! more for each wait.

use std::collections::VecDeque;

use crate::Result;

/// A few jobs' worth.
const MOST_KEPT_BUFFERS: usize = 64;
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
