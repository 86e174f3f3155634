//! What a kernel needs of an emulator. Only a program that runs a kernel's body on the host needs to define
//! `tuplewise_emulated_thread`; nothing else refers to it. Kernels trust the answers of that [`Thread`] as they
//! trust a GPU's, so its `unsafe(no_mangle)` vouches for them.

/// A lane's part of the operands of a matrix instruction.
pub type Fragment = [u32; 8];
pub type Fragments = [Fragment; super::warp::WARP_SIZE as usize];

/// The GPU thread that is running.
pub trait Thread {
    fn thread_index(&self) -> u32;
    fn block_index(&self) -> u32;
    fn load_time_constant(&self, slot: usize) -> u32;
    /// The value of the formula that the kernel was loaded with for this purpose, in a batch of so many lanes.
    fn formula(&self, purpose: usize, lanes: usize, operand: &dyn Fn(usize) -> f64) -> f64;
    fn sync_threads_or(&self, vote: bool) -> bool;
    fn sync_warp(&self);
    /// What each lane of the warp gives.
    fn exchange(&self, value: u32) -> [u32; super::warp::WARP_SIZE as usize];
    /// As [`Thread::exchange`], for a lane's share of some matrices.
    fn share(&self, words: Fragment, read: &mut dyn FnMut(&Fragments));
    fn start_copy(&self, address: u32, bytes: [u8; 16]);
    fn commit_copies(&self);
    fn wait_for_copies(&self, pending: usize);
    fn load_shared(&self, address: u32, bytes: &mut [u8]);
    fn store_shared(&self, address: u32, bytes: &[u8]);
    /// Changes a word of shared memory atomically, and gives what it held.
    fn update_shared(&self, address: u32, update: &dyn Fn(u32) -> u32) -> u32;
    /// Panics unless the bytes lie in one allocation, at a multiple of `alignment`.
    fn check_global(&self, address: u64, bytes: usize, alignment: usize);
}

unsafe extern "Rust" {
    safe fn tuplewise_emulated_thread() -> &'static dyn Thread;
}

#[inline(always)]
pub(super) fn thread() -> &'static dyn Thread {
    tuplewise_emulated_thread()
}
