//! A file that appears whole or not at all, even if the process is interrupted.

use std::fs;
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::error::Size;

/// A temporary file beside the one that it is to replace. Dropping it removes it.
pub(super) struct Draft {
    file: NamedTempFile,
    target: PathBuf,
    #[cfg(unix)]
    _removal: unix::RemovalOnSignal,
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
            _removal: unix::RemovalOnSignal::new(file.path())?,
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
        if let Some(free) =
            unix::free_bytes(draft.file.as_file()).filter(|&free| free < least_bytes)
        {
            let message = format!(
                "it needs at least {}, and the disk has {} free",
                Size(least_bytes),
                Size(free)
            );
            return Err(io::Error::new(io::ErrorKind::StorageFull, message));
        }
        Ok(draft)
    }

    /// Replaces its first bytes, once all the rest are written.
    pub fn rewrite_start(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.as_file_mut().rewind()?;
        self.write_all(bytes)
    }

    /// Puts it in its place, in one step.
    pub fn finish(self) -> io::Result<()> {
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

#[cfg(unix)]
mod unix {
    use std::ffi::{CString, c_char, c_int};
    use std::os::fd::AsRawFd;
    use std::os::unix::ffi::OsStrExt;
    use std::path::Path;
    use std::ptr::null_mut;
    use std::sync::Once;
    use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};
    use std::{fs, io};

    /// The drafts that are open. A signal's handler can take no lock, so there is a fixed number.
    static PATHS: [AtomicPtr<c_char>; 16] = [const { AtomicPtr::new(null_mut()) }; 16];

    pub struct RemovalOnSignal(Option<&'static AtomicPtr<c_char>>);

    impl RemovalOnSignal {
        pub fn new(path: &Path) -> io::Result<Self> {
            static HANDLERS: Once = Once::new();
            HANDLERS.call_once(install_handlers);
            // Never freed, as a handler on another thread could be reading it.
            let path = CString::new(path.as_os_str().as_bytes())?.into_raw();
            let takes_it = |slot: &&AtomicPtr<_>| {
                slot.compare_exchange(null_mut(), path, SeqCst, SeqCst)
                    .is_ok()
            };
            Ok(Self(PATHS.iter().find(takes_it)))
        }
    }

    impl Drop for RemovalOnSignal {
        fn drop(&mut self) {
            self.0.inspect(|slot| slot.store(null_mut(), SeqCst));
        }
    }

    fn install_handlers() {
        // SAFETY: the handler makes only calls that are safe in one.
        unsafe {
            // Passing a limit on file sizes is then a failed write like any other.
            libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
            for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT] {
                // One that the caller ignores, as `nohup` does, stays ignored.
                if libc::signal(signal, remove_and_end as *const () as libc::sighandler_t)
                    == libc::SIG_IGN
                {
                    libc::signal(signal, libc::SIG_IGN);
                }
            }
        }
    }

    extern "C" fn remove_and_end(signal: c_int) {
        let paths = PATHS.iter().map(|slot| slot.load(SeqCst));
        // SAFETY: the paths are C strings that live for ever.
        unsafe {
            paths
                .filter(|path| !path.is_null())
                .for_each(|path| _ = libc::unlink(path));
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }

    /// `None` if the file system does not say.
    pub fn free_bytes(file: &fs::File) -> Option<u128> {
        // SAFETY: the struct is plain numbers, which the call fills in, or leaves at zero.
        let disk = unsafe {
            let mut disk: libc::statvfs = std::mem::zeroed();
            libc::fstatvfs(file.as_raw_fd(), &mut disk);
            disk
        };
        (disk.f_blocks > 0).then(|| u128::from(disk.f_bavail) * u128::from(disk.f_frsize))
    }
}
