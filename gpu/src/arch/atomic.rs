//! Relaxed atomics on the GPU's main memory, at the scope of one GPU: those of `core` have the
//! slower scope of the whole system.
//!
//! Each operation needs the first element to be allocated and aligned, and written unless it is being stored.
//! Other threads of the launch may touch that element only through this module.

use super::global::Global;
use super::on;

/// Defines operations that give nothing back, and so need not wait.
macro_rules! updates {
    ($type:ty, $class:ident: $($name:ident $instruction:literal $host:expr;)*) => {
        impl Global<$type> {$(
            /// # Safety
            /// See the [module](self).
            #[inline(always)]
            pub unsafe fn $name(self, value: $type) {
                // SAFETY: the element is written, and other threads touch it only atomically, which the caller
                // guarantees. An emulator runs one thread at a time.
                unsafe {
                    on! {
                        gpu: core::arch::asm!(
                            concat!($instruction, " [{}], {};"),
                            in(reg64) self.address(), in($class) value, options(nostack)
                        ),
                        host: self.store($host(self.load(), value)),
                    }
                }
            }
        )*}
    };
}

macro_rules! loads {
    ($($type:ty, $class:ident: $instruction:literal;)*) => {$(
        impl Global<$type> {
            /// Reads past the SM's own cache, which does not see other SMs' writes.
            ///
            /// # Safety
            /// See the [module](self).
            #[inline(always)]
            pub unsafe fn atomic_load(self) -> $type {
                // SAFETY: the element is written, and other threads touch it only atomically, which the caller
                // guarantees.
                unsafe {
                    on! {
                        gpu: {
                            let value;
                            core::arch::asm!(
                                concat!($instruction, " {}, [{}];"),
                                out($class) value, in(reg64) self.address(), options(nostack)
                            );
                            value
                        },
                        host: self.load(),
                    }
                }
            }
        }
    )*};
}

loads! {
    u32, reg32: "ld.relaxed.gpu.global.u32";
    u64, reg64: "ld.relaxed.gpu.global.u64";
}

updates! { u32, reg32:
    atomic_min "red.relaxed.gpu.global.min.u32" u32::min;
    atomic_or "red.relaxed.gpu.global.or.b32" core::ops::BitOr::bitor;
}

updates! { u64, reg64:
    atomic_add "red.relaxed.gpu.global.add.u64" u64::wrapping_add;
    atomic_min "red.relaxed.gpu.global.min.u64" u64::min;
    atomic_max "red.relaxed.gpu.global.max.u64" u64::max;
    atomic_or "red.relaxed.gpu.global.or.b64" core::ops::BitOr::bitor;
}

impl Global<u8> {
    /// # Safety
    /// See the [module](self).
    #[inline(always)]
    pub unsafe fn atomic_store(self, value: u8) {
        // SAFETY: the byte is allocated, and other threads touch it only atomically, which the caller guarantees.
        unsafe {
            on! {
                gpu: core::arch::asm!(
                    "st.relaxed.gpu.global.u8 [{}], {};",
                    in(reg64) self.address(), in(reg32) u32::from(value), options(nostack)
                ),
                host: self.store(value),
            }
        }
    }
}

macro_rules! additions {
    ($($type:ty, $class:ident: $instruction:literal;)*) => {$(
        impl Global<$type> {
            /// Adds `value`, and returns what the element held.
            ///
            /// # Safety
            /// See the [module](self).
            #[inline(always)]
            pub unsafe fn fetch_add(self, value: $type) -> $type {
                // SAFETY: the element is written, and other threads touch it only atomically, which the caller
                // guarantees.
                unsafe {
                    on! {
                        gpu: {
                            let before;
                            core::arch::asm!(
                                concat!($instruction, " {}, [{}], {};"),
                                out($class) before, in(reg64) self.address(), in($class) value, options(nostack)
                            );
                            before
                        },
                        host: {
                            let before = self.load();
                            self.store(before.wrapping_add(value));
                            before
                        },
                    }
                }
            }
        }
    )*};
}

additions! {
    u32, reg32: "atom.relaxed.gpu.global.add.u32";
    u64, reg64: "atom.relaxed.gpu.global.add.u64";
}

impl Global<u32> {
    /// Stores `new` if the element holds `expected`, and returns what the element held.
    ///
    /// # Safety
    /// See the [module](self).
    #[inline(always)]
    pub unsafe fn compare_and_swap(self, expected: u32, new: u32) -> u32 {
        // SAFETY: the element is written, and other threads touch it only atomically, which the caller guarantees.
        unsafe {
            on! {
                gpu: {
                    let before;
                    core::arch::asm!(
                        "atom.relaxed.gpu.global.cas.b32 {}, [{}], {}, {};",
                        out(reg32) before, in(reg64) self.address(), in(reg32) expected, in(reg32) new, options(nostack)
                    );
                    before
                },
                host: {
                    let before = self.load();
                    self.store(if before == expected { new } else { before });
                    before
                },
            }
        }
    }
}
