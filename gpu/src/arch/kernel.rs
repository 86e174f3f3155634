//! The kernels. Each is a type of arguments, shared with the host, whose [`Kernel::run`] is the body.

/// The arguments of a kernel, as a `repr(C)` struct. Blocks have
/// [`THREADS_IN_A_BLOCK`](crate::arch::thread::THREADS_IN_A_BLOCK) threads.
pub trait Kernel: Copy + 'static {
    /// The size of what it stores, where a user's type decides that.
    const STATE_BYTES: usize = 0;
    /// What must agree between a user's PTX and the program that loads it, besides the type's name.
    const SIZES: u64 = (Self::STATE_BYTES as u64) << 32 | size_of::<Self>() as u64;

    /// The shared memory that a block needs.
    fn shared_bytes(&self) -> u32 {
        crate::block::SHARED_BYTES
    }

    /// One thread's work.
    ///
    /// # Safety
    /// Every thread of a launch calls it with the same arguments, which are as their type says.
    unsafe fn run(self);
}

/// Compiles only for a kernel.
pub const fn is_kernel<K: Kernel>() {}

/// One thread's work, given the address of its kernel's arguments.
#[cfg(not(target_arch = "nvptx64"))]
pub type Body = unsafe fn(*const core::ffi::c_void);
