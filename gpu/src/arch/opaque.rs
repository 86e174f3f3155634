//! Hides a value's origin from Rust's compiler.

use super::on;

/// `value`, at no cost in the end. An address that steps through this stays in one pair of registers,
/// where the compiler would otherwise keep a pair for each step of an unrolled loop.
#[inline(always)]
pub fn opaque(value: u64) -> u64 {
    on! {
        // SAFETY: only copies a register.
        gpu: unsafe {
            let copy: u64;
            core::arch::asm!("mov.b64 {}, {};", out(reg64) copy, in(reg64) value, options(pure, nomem, nostack));
            copy
        },
        host: value,
    }
}

/// As [`opaque`], and what is computed from the result stays in the loop that calls this. Out of it, that would hold
/// registers throughout.
#[inline(always)]
pub fn pinned(value: u32) -> u32 {
    on! {
        // SAFETY: only copies a register.
        gpu: unsafe {
            let copy: u32;
            core::arch::asm!("mov.b32 {}, {};", out(reg32) copy, in(reg32) value, options(nomem, nostack));
            copy
        },
        host: value,
    }
}
