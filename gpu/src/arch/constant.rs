//! Marks in the PTX that the host reads or fills in before it loads a module.

use super::kernel::Kernel;
use super::on;

/// The comment that follows a load-time constant's `mov`, before the number of its slot.
pub const CONSTANT_MARK: &str = "// tuplewise constant ";
/// The comment in a kernel's body that precedes [`VERSION`], and its arguments' [`signature`] and sizes.
pub const SIGNATURE_MARK: &str = "// tuplewise signature ";

/// A number that the host chooses as it loads the module. Rust's compiler keeps every branch on it,
/// and the driver's compiler then removes those not taken.
#[inline(always)]
pub fn load_time_constant<const SLOT: usize>() -> u32 {
    on! {
        // SAFETY: only sets a register.
        gpu: unsafe {
            let value: u32;
            core::arch::asm!(
                "mov.u32 {}, 1; // tuplewise constant {}", out(reg32) value, const SLOT,
                options(pure, nomem, nostack)
            );
            value
        },
        host: super::emulated::thread().load_time_constant(SLOT),
    }
}

/// Leaves the [`signature`] of the arguments `A` in the kernel's PTX.
#[inline(always)]
pub fn sign<A: Kernel>() {
    #[cfg(target_arch = "nvptx64")]
    // SAFETY: only a comment.
    unsafe {
        core::arch::asm!(
            "// tuplewise signature {} {} {};",
            const VERSION, const signature(core::any::type_name::<A>()), const A::SIZES,
            options(nomem, nostack)
        );
    }
}

/// A hash of this crate's version.
pub const VERSION: u64 = add_to_hash(0xcbf2_9ce4_8422_2325, env!("CARGO_PKG_VERSION").as_bytes());

/// A hash of the name of a kernel's argument type.
pub const fn signature(type_name: &str) -> u64 {
    add_to_hash(VERSION, type_name.as_bytes())
}

/// FNV-1a.
const fn add_to_hash(mut hash: u64, mut bytes: &[u8]) -> u64 {
    while let [byte, rest @ ..] = bytes {
        hash = (hash ^ *byte as u64).wrapping_mul(0x100_0000_01b3);
        bytes = rest;
    }
    hash
}
