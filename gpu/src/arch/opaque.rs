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
