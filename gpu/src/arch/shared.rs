//! A block's shared memory, as 32-bit words. It is reached by its own 32-bit addresses, because
//! through a Rust pointer the compiler emits the slower generic loads.

use super::on;

/// The words that every launch provides.
pub const WORDS: u32 = 128;

#[cfg(target_arch = "nvptx64")]
core::arch::global_asm!(".extern .shared .align 16 .b8 tuplewise_shared[];");

#[cfg(target_arch = "nvptx64")]
#[inline(always)]
fn address(word: u32) -> u32 {
    let base: u32;
    // SAFETY: only takes an address.
    unsafe {
        core::arch::asm!("mov.u32 {}, tuplewise_shared;", out(reg32) base, options(pure, nomem, nostack));
    }
    base + 4 * word
}

/// # Safety
/// `word` is below [`WORDS`], and a barrier separates this load from another thread's store.
#[inline(always)]
pub unsafe fn load(word: u32) -> u32 {
    on! {
        // SAFETY: the caller's promise.
        gpu: unsafe {
            let value: u32;
            core::arch::asm!("ld.shared.b32 {}, [{}];", out(reg32) value, in(reg32) address(word), options(readonly, nostack));
            value
        },
        host: super::emulated::thread().load_shared(word),
    }
}

/// # Safety
/// `word` is below [`WORDS`], and a barrier separates this store from another thread's access.
#[inline(always)]
pub unsafe fn store(word: u32, value: u32) {
    on! {
        // SAFETY: the caller's promise.
        gpu: unsafe {
            core::arch::asm!("st.shared.b32 [{}], {};", in(reg32) address(word), in(reg32) value, options(nostack));
        },
        host: super::emulated::thread().store_shared(word, value),
    }
}
