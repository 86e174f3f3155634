//! What the command does when it is interrupted, or aborts: it removes its unfinished files, and says so.

use std::ffi::{CString, c_char, c_int};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::null_mut;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::SeqCst};

use super::WatchedAllocator;

/// The drafts that are open. A signal's handler can take no lock, so there is a fixed number.
static PATHS: [AtomicPtr<c_char>; 16] = [const { AtomicPtr::new(null_mut()) }; 16];
static IS_ANNOUNCED: AtomicBool = AtomicBool::new(false);

/// From now on, an interruption leaves a line on standard error.
pub fn announce_interruptions() {
    IS_ANNOUNCED.store(true, SeqCst);
    install_handlers();
}

pub(super) struct RemovalOnSignal(Option<&'static AtomicPtr<c_char>>);

impl RemovalOnSignal {
    pub fn new(path: &Path) -> io::Result<Self> {
        install_handlers();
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
    use libc::{SIG_IGN, SIGABRT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ};

    static HANDLERS: Once = Once::new();
    // SAFETY: the handler makes only calls that are safe in one.
    HANDLERS.call_once(|| unsafe {
        // Passing a limit on file sizes is then a failed write like any other.
        libc::signal(SIGXFSZ, SIG_IGN);
        // Rust aborts when an ordinary allocation fails, as one for the next rows of a file may.
        for signal in [SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGABRT] {
            // One that the caller ignores, as `nohup` does, stays ignored.
            if libc::signal(signal, remove_and_end as *const () as libc::sighandler_t) == SIG_IGN {
                libc::signal(signal, SIG_IGN);
            }
        }
    });
}

extern "C" fn remove_and_end(signal: c_int) {
    let is_abort = signal == libc::SIGABRT;
    let is_out_of_memory = is_abort && WatchedAllocator::was_refused();
    let paths = PATHS.iter().map(|slot| slot.load(SeqCst));
    // SAFETY: the paths are C strings that live for ever.
    unsafe {
        let say = |text: &str| libc::write(libc::STDERR_FILENO, text.as_ptr().cast(), text.len());
        paths
            .filter(|path| !path.is_null())
            .for_each(|path| _ = libc::unlink(path));
        if is_out_of_memory {
            say("error: out of memory on cpu\n");
            libc::_exit(1);
        } else if !is_abort && IS_ANNOUNCED.load(SeqCst) {
            say("\nerror: interrupted; no unfinished file is left\n");
        }
        libc::signal(signal, libc::SIG_DFL);
        let mut blocked = std::mem::zeroed();
        libc::sigaddset(&mut blocked, signal);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &blocked, null_mut());
        libc::raise(signal);
        // A container's first process survives that.
        libc::_exit(128 + signal);
    }
}
