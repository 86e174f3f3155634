//! Files that are mapped into memory, and what happens if one shrinks. Its lost pages then raise
//! SIGBUS, and the rest of its last page reads as zeros.

use std::fs::File;
use std::io;
use std::ops::{Deref, Range};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use memmap2::{Mmap, MmapOptions};

static MAPPINGS: Mutex<Vec<Weak<Mapping>>> = Mutex::new(Vec::new());

#[derive(Debug)]
pub(super) struct Mapping {
    bytes: Mmap,
    file: File,
    /// Where the bytes end in the file.
    end: u64,
    /// Made beforehand, as a signal's handler cannot allocate.
    pub complaint: String,
}

impl Mapping {
    /// Maps these bytes of a file, which messages call `name`.
    pub fn new(file: &File, name: &str, bytes: Range<u64>) -> io::Result<Arc<Self>> {
        let mut options = MmapOptions::new();
        options.offset(bytes.start);
        options.len((bytes.end - bytes.start) as usize);
        let mapping = Arc::new(Self {
            // SAFETY: the mapping is only read. As with any mapped file, the manual asks that it not
            // be rewritten while a job runs.
            bytes: unsafe { options.map(file)? },
            file: file.try_clone()?,
            end: bytes.end,
            complaint: format!("{name}: the file shrank, or became unreadable, during the job"),
        });
        #[cfg(unix)]
        super::signals::install_handlers();
        let mut all = MAPPINGS.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|known| known.strong_count() > 0);
        all.push(Arc::downgrade(&mapping));
        Ok(mapping)
    }

    /// For a signal's handler. No thread reads a mapping while it has the lock, so waiting is safe.
    #[cfg(unix)]
    pub fn at(address: *const u8) -> Option<Arc<Self>> {
        Self::find(|mapping| mapping.as_ptr_range().contains(&address))
    }

    fn find(is_wanted: impl Fn(&Arc<Self>) -> bool) -> Option<Arc<Self>> {
        let all = MAPPINGS.lock().unwrap_or_else(PoisonError::into_inner);
        all.iter().filter_map(Weak::upgrade).find(is_wanted)
    }
}

impl Deref for Mapping {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

/// Fails if a file that is mapped has shrunk, as a result may then come from zeros.
pub fn check_mapped_files() -> io::Result<()> {
    let has_shrunk = |mapping: &Arc<Mapping>| {
        (mapping.file.metadata()).is_ok_and(|file| file.len() < mapping.end)
    };
    match Mapping::find(has_shrunk) {
        Some(mapping) => Err(io::Error::other(mapping.complaint.clone())),
        None => Ok(()),
    }
}
