//! Moves bytes within registers.

use super::on;

/// Each of the four hexadecimal digits of `PICKS` picks a byte: 0 to 3 of `low`, and 4 to 7 of `high`. It is
/// one instruction, where the compiler would shift and mask.
#[inline(always)]
pub fn byte_perm<const PICKS: u32>(low: u32, high: u32) -> u32 {
    const { assert!(PICKS & !0x7777 == 0) };
    on! {
        // SAFETY: only sets a register.
        gpu: unsafe {
            let picked: u32;
            core::arch::asm!(
                "prmt.b32 {}, {}, {}, {};", out(reg32) picked, in(reg32) low, in(reg32) high, const PICKS,
                options(pure, nomem, nostack)
            );
            picked
        },
        host: {
            let bytes = (u64::from(high) << 32 | u64::from(low)).to_le_bytes();
            u32::from_le_bytes([0, 4, 8, 12].map(|shift| bytes[(PICKS >> shift & 7) as usize]))
        },
    }
}
