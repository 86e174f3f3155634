//! A file that appears whole or not at all, even if the process is interrupted.

use std::fs;
use std::io::{self, Seek, Write};
use std::ops::Range;
#[cfg(unix)]
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

#[cfg(unix)]
use super::signals::RemovalOnSignal;

/// The cause of an [`io::Error`] for a file that is sure not to fit.
#[derive(Debug, thiserror::Error)]
#[error("it needs at least {needed} bytes, and the disk has {free} bytes free")]
pub struct NoRoom {
    /// The least bytes that the file takes.
    pub needed: u128,
    /// The bytes that the disk has left.
    pub free: u128,
}

/// A temporary file beside the one that it is to replace. Dropping it removes it.
pub(super) struct Draft {
    file: NamedTempFile,
    target: PathBuf,
    #[cfg(unix)]
    _removal: RemovalOnSignal,
}

impl Draft {
    /// Refuses at once if the disk has no room for `least_bytes`.
    pub fn new(path: &Path, least_bytes: u128) -> io::Result<Self> {
        // Resolving links replaces the file that a link points to, and keeps the link.
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let existing = fs::metadata(&target).ok();
        if existing
            .as_ref()
            .is_some_and(|file| !file.is_file() || file.permissions().readonly())
        {
            return Err(io::Error::other("it is read-only, or not a plain file"));
        }
        // `File::create_new` gives the usual permissions, where `tempfile` would give private ones.
        let file = tempfile::Builder::new()
            .prefix(".tuplewise-")
            .make_in(target.parent().unwrap_or(&target), |path| {
                fs::File::create_new(path)
            })?;
        let draft = Self {
            #[cfg(unix)]
            _removal: RemovalOnSignal::new(file.path())?,
            file,
            target,
        };
        if let Some(existing) = existing {
            draft
                .file
                .as_file()
                .set_permissions(existing.permissions())?;
        }
        #[cfg(unix)]
        if let Some(free) = free_bytes(draft.file.as_file()).filter(|&free| free < least_bytes) {
            let cause = NoRoom {
                needed: least_bytes,
                free,
            };
            return Err(io::Error::new(io::ErrorKind::StorageFull, cause));
        }
        Ok(draft)
    }

    pub fn path(&self) -> &Path {
        self.file.path()
    }

    pub fn file(&self) -> &fs::File {
        self.file.as_file()
    }

    /// Replaces its first bytes, once all the rest are written.
    pub fn rewrite_start(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.as_file_mut().rewind()?;
        self.write_all(bytes)
    }

    /// Puts it in its place, in one step.
    pub fn finish(self) -> io::Result<()> {
        check_written(self.file())?;
        self.file.persist(self.target)?;
        Ok(())
    }
}

impl Write for Draft {
    // The file's own, as `tempfile` would add the temporary name to each error.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.as_file_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.as_file_mut().flush()
    }
}

/// Another process's [`Draft`], of which this one writes some bytes.
pub(super) struct Part {
    pub file: fs::File,
    /// For when that process is killed outright.
    #[cfg(unix)]
    _removal: RemovalOnSignal,
}

impl Part {
    pub fn new(path: &Path) -> io::Result<Self> {
        Ok(Self {
            file: fs::OpenOptions::new().write(true).open(path)?,
            #[cfg(unix)]
            _removal: RemovalOnSignal::new(path)?,
        })
    }

    pub fn finish(self) -> io::Result<()> {
        check_written(&self.file)?;
        // It must stay armed until the draft is in place, and then names no file.
        std::mem::forget(self);
        Ok(())
    }
}

/// Goes to the start of some bytes that only this process will write.
pub(super) fn claim(mut file: &fs::File, bytes: Range<u64>) -> io::Result<()> {
    // Without a lock, NFS may write whole pages, and so zeros over a neighbour's bytes. The file systems
    // that refuse locks do no such thing.
    #[cfg(unix)]
    if !bytes.is_empty() {
        // SAFETY: the struct is plain numbers, which the call only reads.
        unsafe {
            let mut lock: libc::flock = std::mem::zeroed();
            (lock.l_type, lock.l_whence) = (libc::F_WRLCK as _, libc::SEEK_SET as _);
            (lock.l_start, lock.l_len) = (bytes.start as _, (bytes.end - bytes.start) as _);
            libc::fcntl(file.as_raw_fd(), libc::F_SETLK, &lock);
        }
    }
    file.seek(io::SeekFrom::Start(bytes.start)).map(drop)
}

/// A network's file system may tell of a full disk only as a file is closed, which dropping it would ignore.
fn check_written(_file: &fs::File) -> io::Result<()> {
    #[cfg(unix)]
    // SAFETY: it closes a copy of the descriptor, which also writes the file out.
    if unsafe { libc::close(libc::dup(_file.as_raw_fd())) } != 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(())
}

/// `None` if the file system does not say.
#[cfg(unix)]
fn free_bytes(file: &fs::File) -> Option<u128> {
    // SAFETY: the struct is plain numbers, which the call fills in, or leaves at zero.
    let disk = unsafe {
        let mut disk: libc::statvfs = std::mem::zeroed();
        libc::fstatvfs(file.as_raw_fd(), &mut disk);
        disk
    };
    (disk.f_blocks > 0).then(|| u128::from(disk.f_bavail) * u128::from(disk.f_frsize))
}
