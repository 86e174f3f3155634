//! Loads the NVIDIA driver at run time, in builds that patch in the workspace's `loader` crate.
//!
//! There nothing links `libcuda`, so the calls of `cust` reach the functions in [`forwarders`].

mod codes;
mod forwarders;

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int};
use std::fmt;
use std::mem::transmute;
use std::ptr::null;
use std::sync::{LazyLock, OnceLock};

use cust::sys::CUresult;
use libloading::Library;

const FILE: &str = if cfg!(windows) {
    "nvcuda.dll"
} else {
    "libcuda.so.1"
};
const NO_DRIVER: &CStr = c"no NVIDIA driver was found";

/// Never unloaded, so the addresses of its functions stay valid.
// SAFETY: the driver's initialisers ask nothing of the process; they run at start-up where it is linked.
static DRIVER: LazyLock<Result<Library, libloading::Error>> =
    LazyLock::new(|| unsafe { Library::new(FILE) });

thread_local! {
    static LAST_FAILURE: Cell<Option<Failure>> = const { Cell::new(None) };
}

/// Why a call to the driver failed, which can be more than a `CUresult` can say.
#[derive(Clone, Copy)]
pub enum Failure {
    NoDriver(&'static libloading::Error),
    /// The driver is older than the function of this name.
    Missing(&'static str),
    /// The driver's own number.
    Code(c_int),
}

impl Failure {
    /// Of this thread's latest call that failed.
    pub fn last() -> Option<Self> {
        LAST_FAILURE.get()
    }

    /// What the caller was given.
    pub fn code(self) -> CUresult {
        match self {
            Self::NoDriver(_) => CUresult::CUDA_ERROR_NO_DEVICE,
            Self::Missing(_) => CUresult::CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND,
            Self::Code(number) => codes::listed_or_unknown(number),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::NoDriver(cause) => write!(formatter, "{} ({cause})", NO_DRIVER.to_string_lossy()),
            Self::Missing(name) => write!(formatter, "the driver is too old to have {name}"),
            Self::Code(number) => match words_for(number) {
                Some(words) => write!(formatter, "{}, error {number}", words.to_string_lossy()),
                None => write!(formatter, "error {number}"),
            },
        }
    }
}

/// The driver's description of an error's number, if it has one.
fn words_for(number: c_int) -> Option<&'static CStr> {
    type GetErrorString = unsafe extern "C" fn(c_int, *mut *const c_char) -> c_int;
    static SYMBOL: Symbol = Symbol::new("cuGetErrorString");

    let mut text = null();
    // SAFETY: that is its signature in `cuda.h`. It leaves null, or a pointer to a static string.
    unsafe {
        transmute::<Address, GetErrorString>(SYMBOL.address().ok()?)(number, &mut text);
        (!text.is_null()).then(|| CStr::from_ptr(text))
    }
}

/// A function's address, to be cast to its true type.
type Address = unsafe extern "C" fn();

/// A function of the driver, looked up at its first use.
struct Symbol {
    name: &'static str,
    address: OnceLock<Result<Address, Failure>>,
}

impl Symbol {
    const fn new(name: &'static str) -> Self {
        Self {
            name,
            address: OnceLock::new(),
        }
    }

    fn address(&self) -> Result<Address, Failure> {
        *self.address.get_or_init(|| {
            let driver = DRIVER.as_ref().map_err(Failure::NoDriver)?;
            // A search by the driver's handle cannot find the forwarder of the same name.
            // SAFETY: the name is a function's, which is not called as an `Address`.
            let symbol = unsafe { driver.get::<Address>(self.name.as_bytes()) };
            symbol.map_or(Err(Failure::Missing(self.name)), |symbol| Ok(*symbol))
        })
    }
}

/// Turns a call's outcome into a valid `CUresult`, and keeps any failure for the message.
fn report(outcome: Result<c_int, Failure>) -> CUresult {
    let failure = match outcome {
        Ok(0) => return CUresult::CUDA_SUCCESS,
        Ok(number) => Failure::Code(number),
        Err(failure) => failure,
    };
    LAST_FAILURE.set(Some(failure));
    failure.code()
}
