//! What the command does when it is interrupted, aborts, or loses a mapped file: it removes its unfinished
//! files, and says so.

use std::ffi::{CString, c_char, c_int, c_void};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::null_mut;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::SeqCst};

use super::WatchedAllocator;
use super::mapping::Mapping;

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

pub(super) fn install_handlers() {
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
        let mut on_fault: libc::sigaction = std::mem::zeroed();
        on_fault.sa_sigaction = end_after_fault as *const () as libc::sighandler_t;
        on_fault.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(libc::SIGBUS, &on_fault, null_mut());
    });
}

extern "C" fn end_after_fault(signal: c_int, fault: *mut libc::siginfo_t, _: *mut c_void) {
    static IS_ENDING: AtomicBool = AtomicBool::new(false);

    // SAFETY: the system gives a handler of this kind the fault's details.
    let address = unsafe { (*fault).si_addr() };
    let Some(mapping) = Mapping::at(address.cast()) else {
        return remove_and_end(signal);
    };
    // Every thread that reads the file comes here, and the first speaks for all.
    while IS_ENDING.swap(true, SeqCst) {
        // SAFETY: it only waits.
        unsafe { libc::pause() };
    }
    remove_drafts();
    fail(&mapping.complaint);
}

fn remove_drafts() {
    let paths = PATHS.iter().map(|slot| slot.load(SeqCst));
    for path in paths.filter(|path| !path.is_null()) {
        // SAFETY: the paths are C strings that live for ever.
        unsafe { libc::unlink(path) };
    }
}

fn say(text: &str) {
    // SAFETY: it reads just the text's bytes.
    unsafe { libc::write(libc::STDERR_FILENO, text.as_ptr().cast(), text.len()) };
}

fn fail(message: &str) -> ! {
    ["error: ", message, "\n"].into_iter().for_each(say);
    // SAFETY: a handler may end the process in this way.
    unsafe { libc::_exit(1) }
}

extern "C" fn remove_and_end(signal: c_int) {
    remove_drafts();
    match signal {
        libc::SIGABRT if WatchedAllocator::was_refused() => fail("out of memory on cpu"),
        libc::SIGABRT | libc::SIGBUS => {}
        _ if IS_ANNOUNCED.load(SeqCst) => say("\nerror: interrupted; no unfinished file is left\n"),
        _ => {}
    }
    // SAFETY: a handler may make these calls, and the set of signals is plain numbers.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        let mut blocked = std::mem::zeroed();
        libc::sigaddset(&mut blocked, signal);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &blocked, null_mut());
        libc::raise(signal);
        // A container's first process survives that.
        libc::_exit(128 + signal);
    }
}
