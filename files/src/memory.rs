//! The cap on what a packed file may expand by, and on the rows that a writer holds.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{Result, refuse};

static LIMIT: OnceLock<u64> = OnceLock::new();

/// Sets that of `--memory`, for every file of the process. Only the first call counts.
pub fn set_memory_limit(bytes: u64) {
    LIMIT.get_or_init(|| bytes);
}

pub(super) fn limit() -> u64 {
    LIMIT.get().copied().unwrap_or(u64::MAX)
}

/// Counts what a file has become. Its own bytes are input, which the limit leaves out.
pub(super) struct Expansion {
    packed: u64,
    unpacked: AtomicU64,
}

impl Expansion {
    pub fn of(packed: u64) -> Self {
        Self {
            packed,
            unpacked: AtomicU64::new(0),
        }
    }

    /// Fails if the file may not become so many bytes.
    pub fn check(&self, bytes: u64) -> Result<()> {
        if bytes.saturating_sub(self.packed) > limit() {
            refuse!(
                "unpacking it would add more than the {} bytes of --memory; raise the limit",
                limit()
            );
        }
        Ok(())
    }

    /// Counts bytes that are about to be taken.
    pub fn add(&self, bytes: u64) -> Result<()> {
        self.check(
            self.unpacked
                .fetch_add(bytes, Relaxed)
                .saturating_add(bytes),
        )
    }
}
