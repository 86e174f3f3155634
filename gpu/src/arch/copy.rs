//! Copies from main to shared memory that go on while a thread computes, from compute capability 8.0.

use bytemuck::Pod;

use super::global::Global;
use super::on;
use super::shared::Shared;

/// Starts to copy 16 bytes.
///
/// # Safety
/// Both places are allocated and at multiples of 16, and no thread changes the source. Nothing touches the
/// destination until this thread has [waited](wait) for it, and a barrier separates that from other threads' accesses.
#[inline(always)]
pub unsafe fn start<T: Pod>(from: Global<T>, to: Shared<T>) {
    // SAFETY: the places are valid and nothing races with the copy, which the caller guarantees.
    unsafe {
        on! {
            gpu: core::arch::asm!(
                "cp.async.cg.shared.global [{}], [{}], 16;",
                in(reg32) to.address(), in(reg64) from.address(), options(nostack)
            ),
            host: super::emulated::thread().start_copy(to.address(), from.pointer::<[u8; 16]>(16).read()),
        }
    }
}

/// [`start`] if it `is_wanted`, without a branch, so that the assembler can move it among other work.
///
/// # Safety
/// As for [`start`], if it is wanted.
#[inline(always)]
pub unsafe fn start_if<T: Pod>(is_wanted: bool, from: Global<T>, to: Shared<T>) {
    // SAFETY: the places are valid and nothing races with the copy, which the caller guarantees.
    unsafe {
        on! {
            gpu: core::arch::asm!(
                "{{ .reg .pred wanted; setp.ne.u32 wanted, {}, 0; @wanted cp.async.cg.shared.global [{}], [{}], 16; }}",
                in(reg32) u32::from(is_wanted), in(reg32) to.address(), in(reg64) from.address(), options(nostack)
            ),
            host: if is_wanted { start(from, to) },
        }
    }
}

/// Brings a word's sector into the L1 cache, by copying the word to a `sink`. The instruction `prefetch` gains nothing.
///
/// # Safety
/// The word is allocated, and the sink is as the destination of [`start`].
#[inline(always)]
pub unsafe fn prefetch(word: Global<u32>, sink: Shared<u32>) {
    // SAFETY: the places are valid and nothing races with the copy, which the caller guarantees.
    unsafe {
        on! {
            gpu: core::arch::asm!(
                "cp.async.ca.shared.global [{}], [{}], 4;",
                in(reg32) sink.address(), in(reg64) word.address(), options(nostack)
            ),
            host: sink.store(word.load()),
        }
    }
}

/// Makes a group of the copies that this thread has started since the last group. It may be empty.
#[inline(always)]
pub fn commit() {
    on! {
        // SAFETY: changes only what `wait` waits for.
        gpu: unsafe { core::arch::asm!("cp.async.commit_group;", options(nostack)) },
        host: super::emulated::thread().commit_copies(),
    }
}

/// Waits for all but this thread's last `PENDING` groups.
#[inline(always)]
pub fn wait<const PENDING: usize>() {
    on! {
        // SAFETY: only waits.
        gpu: unsafe { core::arch::asm!("cp.async.wait_group {};", const PENDING, options(nostack)) },
        host: super::emulated::thread().wait_for_copies(PENDING),
    }
}
