//! Allocation on the host that fails with an error, where a `Vec` would end the process.

use crate::{Backend, Error, Result};

/// Zeros, or an error where a `Vec` would end the process.
pub(crate) fn allocate<T: bytemuck::Zeroable>(length: usize) -> Result<Vec<T>> {
    let mut values = bytemuck::try_zeroed_vec(length).map_err(|()| Error::OutOfMemory {
        backend: Backend::Cpu,
        bytes: (length as u64).saturating_mul(size_of::<T>() as u64),
    })?;
    prefer_huge_pages(&mut values);
    Ok(values)
}

/// As [`allocate`], for these items.
pub(crate) fn collect<T>(items: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut values = Vec::new();
    reserve(&mut values, items.len())?;
    values.extend(items);
    Ok(values)
}

/// [`Vec::reserve`], with an error where that would end the process.
pub(crate) fn reserve<T>(values: &mut Vec<T>, more: usize) -> Result<()> {
    values.try_reserve(more).map_err(|_| Error::OutOfMemory {
        backend: Backend::Cpu,
        bytes: (values.len() as u64)
            .saturating_add(more as u64)
            .saturating_mul(size_of::<T>() as u64),
    })
}

/// Faulting in a large table 4 KiB at a time can take longer than filling it.
pub(crate) fn prefer_huge_pages<T>(values: &mut Vec<T>) {
    advise_huge_pages(
        values.as_mut_ptr().cast(),
        values.capacity() * size_of::<T>(),
    );
}

/// Asks for huge pages for an allocation, if it is large.
pub fn advise_huge_pages(_start: *mut u8, _bytes: usize) {
    #[cfg(target_os = "linux")]
    if _bytes >= 4 << 20 {
        // SAFETY: the advice reads no memory and changes no contents, whatever the address.
        unsafe {
            // All of its pages, because a mapping that is advised in part can grow only by being copied.
            let before = _start.addr() % libc::sysconf(libc::_SC_PAGESIZE) as usize;
            libc::madvise(
                _start.wrapping_sub(before).cast(),
                before + _bytes,
                libc::MADV_HUGEPAGE,
            );
        }
    }
}
