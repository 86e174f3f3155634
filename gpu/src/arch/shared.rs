//! A block's shared memory. It is reached by its own 32-bit addresses, because through a Rust
//! pointer the compiler emits the slower generic loads.

use core::marker::PhantomData;

use bytemuck::Pod;

use super::on;

#[cfg(target_arch = "nvptx64")]
core::arch::global_asm!(".extern .shared .align 16 .b8 tuplewise_shared[];");

/// The place of an array of `T` in the shared memory that the launch gave.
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

    #[inline(always)]
    pub(super) fn address(self) -> u32 {
        self.address
    }

    /// The array that starts `elements` later.
    #[inline(always)]
    pub fn skip(self, elements: u32) -> Self {
        Self {
            address: self.address + elements * size_of::<T>() as u32,
            ..self
        }
    }

    /// The array that starts `index` strides of so many bytes later, in one instruction. The compiler would
    /// regroup the sums in an address, and take two or three.
    #[inline(always)]
    pub fn indexed(self, index: u32, stride: u32) -> Self {
        let address = on! {
            // SAFETY: only touches registers.
            gpu: unsafe {
                let address: u32;
                core::arch::asm!(
                    "mad.lo.u32 {}, {}, {}, {};",
                    out(reg32) address, in(reg32) index, in(reg32) stride, in(reg32) self.address, options(pure, nomem, nostack)
                );
                address
            },
            host: self.address + index * stride,
        };
        Self { address, ..self }
    }

    /// The array that starts one element later if `a <= b`, and otherwise itself.
    #[inline(always)]
    pub fn next_if_at_most(self, a: T, b: T) -> Self
    where
        T: PartialOrd,
    {
        let address = super::float::add_if_at_most(self.address, size_of::<T>() as u32, a, b);
        Self { address, ..self }
    }

    /// The same place, as an array of another type.
    #[inline(always)]
    pub fn cast<U>(self) -> Shared<U> {
        Shared {
            address: self.address,
            element: PhantomData,
        }
    }

    /// The first elements as one `V`, in the widest loads. `V` is one element; or, for elements of 4 or 8
    /// bytes, four elements or 16 bytes.
    ///
    /// # Safety
    /// The elements are written, in the launch's shared memory, at a multiple of `V`'s size or of 16. A barrier
    /// separates this load from another thread's store.
    #[inline(always)]
    pub unsafe fn load<V: Pod>(self) -> V {
        const {
            assert!(matches!(
                (size_of::<T>(), size_of::<V>()),
                (1, 1) | (2, 2) | (4, 4 | 16) | (8, 8 | 16 | 32)
            ))
        };
        on! {
            // SAFETY: the elements are written, aligned and in shared memory, and no store races with this,
            // which the caller guarantees.
            gpu: unsafe {
                use super::load_registers as load;
                match (size_of::<T>(), size_of::<V>()) {
                    (1, _) => load!("ld.shared.u8 {}, [{}];", reg32 self.address, readonly, reg32 u32: a),
                    (2, _) => load!("ld.shared.u16 {}, [{}];", reg32 self.address, readonly, reg32 u32: a),
                    (_, 4) => load!("ld.shared.b32 {}, [{}];", reg32 self.address, readonly, reg32 f32: a),
                    (4, _) => load!(
                        "ld.shared.v4.b32 {{{}, {}, {}, {}}}, [{}];", reg32 self.address, readonly, reg32 f32: a b c d
                    ),
                    (_, 8) => load!("ld.shared.b64 {}, [{}];", reg32 self.address, readonly, reg64 f64: a),
                    (_, 16) => load!(
                        "ld.shared.v2.b64 {{{}, {}}}, [{}];", reg32 self.address, readonly, reg64 f64: a b
                    ),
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

    /// Stores one element, or 16 bytes of elements that have 4 or 8 bytes each.
    ///
    /// # Safety
    /// The elements are in the launch's shared memory, at a multiple of `V`'s size, and a barrier separates
    /// this store from another thread's access.
    #[inline(always)]
    pub unsafe fn store<V: Pod>(self, value: V) {
        const {
            assert!(matches!(
                (size_of::<T>(), size_of::<V>()),
                (1, 1) | (2, 2) | (4, 4 | 16) | (8, 8 | 16)
            ))
        };
        on! {
            // SAFETY: the elements are aligned and in shared memory, and no access races with this, which the
            // caller guarantees. Each copy has the size of `V`.
            gpu: unsafe {
                use core::{arch::asm, mem::transmute_copy as cast};
                match (size_of::<T>(), size_of::<V>()) {
                    (1, _) => asm!(
                        "st.shared.u8 [{}], {};",
                        in(reg32) self.address, in(reg32) u32::from(cast::<V, u8>(&value)), options(nostack)
                    ),
                    (2, _) => asm!(
                        "st.shared.u16 [{}], {};",
                        in(reg32) self.address, in(reg16) cast::<V, u16>(&value), options(nostack)
                    ),
                    (_, 4) => asm!(
                        "st.shared.b32 [{}], {};",
                        in(reg32) self.address, in(reg32) cast::<V, u32>(&value), options(nostack)
                    ),
                    (_, 8) => asm!(
                        "st.shared.b64 [{}], {};",
                        in(reg32) self.address, in(reg64) cast::<V, u64>(&value), options(nostack)
                    ),
                    (4, _) => {
                        let [a, b, c, d]: [u32; 4] = cast(&value);
                        asm!(
                            "st.shared.v4.b32 [{}], {{{}, {}, {}, {}}};",
                            in(reg32) self.address, in(reg32) a, in(reg32) b, in(reg32) c, in(reg32) d, options(nostack)
                        );
                    }
                    (_, _) => {
                        let [a, b]: [u64; 2] = cast(&value);
                        asm!(
                            "st.shared.v2.b64 [{}], {{{}, {}}};",
                            in(reg32) self.address, in(reg64) a, in(reg64) b, options(nostack)
                        );
                    }
                }
            },
            host: super::emulated::thread().store_shared(self.address, bytemuck::bytes_of(&value)),
        }
    }
}

impl Shared<u32> {
    /// Adds to the first element atomically, and gives what it held.
    ///
    /// # Safety
    /// The element is written, aligned and in the launch's shared memory, and a barrier separates this from
    /// another thread's load or store.
    #[inline(always)]
    pub unsafe fn fetch_add(self, value: u32) -> u32 {
        on! {
            // SAFETY: the word is in shared memory, and only atomics race with this, which the caller guarantees.
            gpu: unsafe {
                let before: u32;
                core::arch::asm!(
                    "atom.shared.add.u32 {}, [{}], {};",
                    out(reg32) before, in(reg32) self.address, in(reg32) value, options(nostack)
                );
                before
            },
            host: super::emulated::thread().update_shared(self.address, &|held| held.wrapping_add(value)),
        }
    }

    /// Lowers the first element to `value`, atomically.
    ///
    /// # Safety
    /// As for [`Shared::fetch_add`].
    #[inline(always)]
    pub unsafe fn atomic_min(self, value: u32) {
        on! {
            // SAFETY: the word is in shared memory, and only atomics race with this, which the caller guarantees.
            gpu: unsafe {
                core::arch::asm!("red.shared.min.u32 [{}], {};", in(reg32) self.address, in(reg32) value, options(nostack))
            },
            host: _ = super::emulated::thread().update_shared(self.address, &|held| held.min(value)),
        }
    }

    /// Stores `new` if the first element holds `expected`, atomically, and gives what it held.
    ///
    /// # Safety
    /// As for [`Shared::fetch_add`].
    #[inline(always)]
    pub unsafe fn compare_and_swap(self, expected: u32, new: u32) -> u32 {
        on! {
            // SAFETY: the word is in shared memory, and only atomics race with this, which the caller guarantees.
            gpu: unsafe {
                let before: u32;
                core::arch::asm!(
                    "atom.shared.cas.b32 {}, [{}], {}, {};",
                    out(reg32) before, in(reg32) self.address, in(reg32) expected, in(reg32) new, options(nostack)
                );
                before
            },
            host: super::emulated::thread().update_shared(
                self.address, &|held| if held == expected { new } else { held }
            ),
        }
    }
}
