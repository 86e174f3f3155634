//! A block's shared memory. It is reached by its own 32-bit addresses, because through a Rust
//! pointer the compiler emits the slower generic loads.

use core::marker::PhantomData;

use bytemuck::Pod;

use super::on;

#[cfg(target_arch = "nvptx64")]
core::arch::global_asm!(".extern .shared .align 16 .b8 tuplewise_shared[];");

/// The place of an array of `T`, which has 4 or 8 bytes, in the shared memory that the launch gave.
#[derive(Clone, Copy, PartialEq)]
pub struct Shared<T> {
    address: u32,
    element: PhantomData<T>,
}

impl<T: Pod> Shared<T> {
    /// The array that starts this many bytes in.
    #[inline(always)]
    pub fn at(offset: u32) -> Self {
        let base = on! {
            // SAFETY: only takes an address.
            gpu: unsafe {
                let base: u32;
                core::arch::asm!("mov.u32 {}, tuplewise_shared;", out(reg32) base, options(pure, nomem, nostack));
                base
            },
            host: 0,
        };
        Self {
            address: base + offset,
            element: PhantomData,
        }
    }

    /// The array that starts `elements` later.
    #[inline(always)]
    pub fn skip(self, elements: u32) -> Self {
        Self {
            address: self.address + elements * size_of::<T>() as u32,
            ..self
        }
    }

    /// The first elements as one `V` of one or four of them, or of 16 bytes, in the widest loads.
    ///
    /// # Safety
    /// They are in the launch's shared memory, at a multiple of `V`'s size or of 16, and a barrier separates
    /// this load from another thread's store.
    #[inline(always)]
    pub unsafe fn load<V: Pod>(self) -> V {
        const {
            assert!(matches!(
                (size_of::<T>(), size_of::<V>()),
                (4, 4 | 16) | (8, 8 | 16 | 32)
            ))
        };
        on! {
            // SAFETY: the caller's promise.
            gpu: unsafe {
                use super::load_registers as load;
                match (size_of::<T>(), size_of::<V>()) {
                    (_, 4) => load!("ld.shared.b32 {}, [{}];", reg32 self.address, readonly, reg32 f32: a),
                    (4, _) => load!("ld.shared.v4.b32 {{{}, {}, {}, {}}}, [{}];", reg32 self.address, readonly, reg32 f32: a b c d),
                    (_, 8) => load!("ld.shared.b64 {}, [{}];", reg32 self.address, readonly, reg64 f64: a),
                    (_, 16) => load!("ld.shared.v2.b64 {{{}, {}}}, [{}];", reg32 self.address, readonly, reg64 f64: a b),
                    (_, _) => load!(
                        "ld.shared.v2.b64 {{{0}, {1}}}, [{4}]; ld.shared.v2.b64 {{{2}, {3}}}, [{4}+16];",
                        reg32 self.address, readonly, reg64 f64: a b c d
                    ),
                }
            },
            host: {
                let mut value = V::zeroed();
                super::emulated::thread().load_shared(self.address, bytemuck::bytes_of_mut(&mut value));
                value
            },
        }
    }

    /// Stores one element, or 16 bytes of them.
    ///
    /// # Safety
    /// They are in the launch's shared memory, at a multiple of their size, and a barrier separates
    /// this store from another thread's access.
    #[inline(always)]
    pub unsafe fn store<V: Pod>(self, value: V) {
        const {
            assert!(matches!(
                (size_of::<T>(), size_of::<V>()),
                (4, 4 | 16) | (8, 8 | 16)
            ))
        };
        on! {
            // SAFETY: the caller's promise; each copy has the size of `V`.
            gpu: unsafe {
                use core::{arch::asm, mem::transmute_copy as cast};
                match (size_of::<T>(), size_of::<V>()) {
                    (_, 4) => asm!("st.shared.b32 [{}], {};", in(reg32) self.address, in(reg32) cast::<V, u32>(&value), options(nostack)),
                    (_, 8) => asm!("st.shared.b64 [{}], {};", in(reg32) self.address, in(reg64) cast::<V, u64>(&value), options(nostack)),
                    (4, _) => {
                        let [a, b, c, d]: [u32; 4] = cast(&value);
                        asm!(
                            "st.shared.v4.b32 [{}], {{{}, {}, {}, {}}};",
                            in(reg32) self.address, in(reg32) a, in(reg32) b, in(reg32) c, in(reg32) d, options(nostack)
                        );
                    }
                    (_, _) => {
                        let [a, b]: [u64; 2] = cast(&value);
                        asm!("st.shared.v2.b64 [{}], {{{}, {}}};", in(reg32) self.address, in(reg64) a, in(reg64) b, options(nostack));
                    }
                }
            },
            host: super::emulated::thread().store_shared(self.address, bytemuck::bytes_of(&value)),
        }
    }
}
