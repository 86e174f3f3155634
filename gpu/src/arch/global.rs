//! The GPU's main memory.

use core::marker::PhantomData;

use bytemuck::{Pod, Zeroable};

use super::on;

/// The address of an array of `T` on the device.
#[derive(Clone, Copy, Debug, Zeroable)]
#[repr(transparent)]
pub struct Global<T> {
    address: u64,
    element: PhantomData<T>,
}

// SAFETY: it is a `u64`.
unsafe impl<T: Pod> Pod for Global<T> {}

impl<T: Pod> Global<T> {
    /// Stands for an array that is absent.
    pub const NONE: Self = Self::new(0);

    #[inline(always)]
    pub const fn new(address: u64) -> Self {
        Self {
            address,
            element: PhantomData,
        }
    }

    #[inline(always)]
    pub const fn is_none(self) -> bool {
        self.address == 0
    }

    /// The same place, as an array of another type.
    #[inline(always)]
    pub const fn cast<U: Pod>(self) -> Global<U> {
        Global::new(self.address)
    }

    #[inline(always)]
    pub const fn address(self) -> u64 {
        self.address
    }

    /// How many elements it starts past a multiple of this many, which is a power of two.
    #[inline(always)]
    pub const fn misalignment(self, elements: u32) -> u32 {
        self.address as u32 / size_of::<T>() as u32 % elements
    }

    /// The array that starts `elements` later. That wraps, so it can also be earlier.
    #[inline(always)]
    pub const fn skip(self, elements: u64) -> Self {
        Self::new(
            self.address
                .wrapping_add(elements.wrapping_mul(size_of::<T>() as u64)),
        )
    }

    /// # Safety
    /// The first element is allocated, aligned and written, and no other thread of this launch writes it.
    #[inline(always)]
    pub unsafe fn load(self) -> T {
        // SAFETY: the element is allocated, aligned and written, and no other thread writes it, which the
        // caller guarantees.
        unsafe { self.pointer::<T>(align_of::<T>()).read() }
    }

    /// # Safety
    /// The first element is allocated and aligned, and no other thread of this launch touches it.
    #[inline(always)]
    pub unsafe fn store(self, value: T) {
        // SAFETY: the element is allocated, aligned and this thread's alone, which the caller guarantees.
        unsafe { self.pointer::<T>(align_of::<T>()).write(value) }
    }

    /// [`Global::store`] of 1, 2, 4, 8 or 16 bytes that will not be read soon, which the cache then
    /// evicts first.
    ///
    /// # Safety
    /// As for [`Global::store`]; and the address is a multiple of `T`'s size.
    #[inline(always)]
    pub unsafe fn store_streaming(self, value: T) {
        const { assert!(matches!(size_of::<T>(), 1 | 2 | 4 | 8 | 16)) };
        // SAFETY: the element is allocated, this thread's alone and at a multiple of its size, which the caller
        // guarantees. Each copy has the size of `T`.
        unsafe {
            on! {
                gpu: {
                    use core::{arch::asm, mem::transmute_copy as cast};
                    match size_of::<T>() {
                        1 => asm!(
                            "st.global.cs.u8 [{}], {};",
                            in(reg64) self.address, in(reg32) u32::from(cast::<T, u8>(&value)), options(nostack)
                        ),
                        2 => asm!(
                            "st.global.cs.b16 [{}], {};",
                            in(reg64) self.address, in(reg16) cast::<T, u16>(&value), options(nostack)
                        ),
                        4 => asm!(
                            "st.global.cs.b32 [{}], {};",
                            in(reg64) self.address, in(reg32) cast::<T, u32>(&value), options(nostack)
                        ),
                        8 => asm!(
                            "st.global.cs.b64 [{}], {};",
                            in(reg64) self.address, in(reg64) cast::<T, u64>(&value), options(nostack)
                        ),
                        _ => {
                            let [a, b, c, d]: [u32; 4] = cast(&value);
                            asm!(
                                "st.global.cs.v4.b32 [{}], {{{}, {}, {}, {}}};",
                                in(reg64) self.address, in(reg32) a, in(reg32) b, in(reg32) c, in(reg32) d,
                                options(nostack)
                            );
                        }
                    }
                },
                host: self.pointer::<T>(size_of::<T>()).write(value),
            }
        }
    }

    /// [`Global::load`] of 1, 2, 4 or 8 bytes, through the read-only cache.
    ///
    /// # Safety
    /// As for [`Global::load`], at a multiple of `T`'s size; and not even this thread writes the element.
    #[inline(always)]
    pub unsafe fn load_cached(self) -> T {
        const { assert!(matches!(size_of::<T>(), 1 | 2 | 4 | 8)) };
        // SAFETY: the element is written and aligned, and no thread changes it, which the caller guarantees.
        // The register holds at least a `T`, in its low bytes.
        unsafe {
            on! {
                gpu: {
                    use super::load_registers as load;
                    let at = self.address;
                    match size_of::<T>() {
                        1 => load!("ld.global.nc.u8 {}, [{}];", reg64 at, readonly, reg32 u32: a),
                        2 => load!("ld.global.nc.u16 {}, [{}];", reg64 at, readonly, reg32 u32: a),
                        4 => load!("ld.global.nc.b32 {}, [{}];", reg64 at, readonly, reg32 u32: a),
                        _ => load!("ld.global.nc.b64 {}, [{}];", reg64 at, readonly, reg64 u64: a),
                    }
                },
                host: self.pointer::<T>(size_of::<T>()).read(),
            }
        }
    }

    /// The first elements as one `V` of 1, 2 or 4 of them, in the widest loads through the
    /// read-only cache. The compiler may move it out of a loop.
    ///
    /// # Safety
    /// As for [`Global::load_cached`], for every element of the `V`; and the address is a multiple of `V`'s
    /// size, or of 16.
    #[inline(always)]
    pub unsafe fn load_vector<V: Pod>(self) -> V {
        const {
            assert!(
                matches!(size_of::<T>(), 4 | 8)
                    && matches!(size_of::<V>() / size_of::<T>(), 1 | 2 | 4)
            )
        };
        // SAFETY: the elements are written and aligned, and no thread changes them, which the caller
        // guarantees. The registers have the size of `V`, for which any bits are valid.
        unsafe {
            on! {
                gpu: {
                    use super::load_registers as load;
                    let at = self.address;
                    match (size_of::<T>(), size_of::<V>()) {
                        (_, 4) => load!("ld.global.nc.b32 {}, [{}];", reg64 at, nomem, reg32 f32: a),
                        (4, 8) => load!("ld.global.nc.v2.b32 {{{}, {}}}, [{}];", reg64 at, nomem, reg32 f32: a b),
                        (4, _) => load!(
                            "ld.global.nc.v4.b32 {{{}, {}, {}, {}}}, [{}];", reg64 at, nomem, reg32 f32: a b c d
                        ),
                        (_, 8) => load!("ld.global.nc.b64 {}, [{}];", reg64 at, nomem, reg64 f64: a),
                        (_, 16) => load!("ld.global.nc.v2.b64 {{{}, {}}}, [{}];", reg64 at, nomem, reg64 f64: a b),
                        (_, _) => load!(
                            "ld.global.nc.v2.b64 {{{0}, {1}}}, [{4}]; ld.global.nc.v2.b64 {{{2}, {3}}}, [{4}+16];",
                            reg64 at, nomem, reg64 f64: a b c d
                        ),
                    }
                },
                host: self.pointer::<V>(size_of::<V>().min(16)).read(),
            }
        }
    }

    /// Starts to bring the first element's line into the L2 cache.
    ///
    /// # Safety
    /// The element is allocated.
    #[inline(always)]
    pub unsafe fn prefetch(self) {
        on! {
            // SAFETY: it changes nothing but the cache.
            gpu: unsafe {
                core::arch::asm!("prefetch.global.L2 [{}];", in(reg64) self.address, options(nomem, nostack))
            },
            host: _ = self.pointer::<T>(1),
        }
    }

    #[inline(always)]
    pub(super) fn pointer<V>(self, _alignment: usize) -> *mut V {
        #[cfg(not(target_arch = "nvptx64"))]
        super::emulated::thread().check_global(self.address, size_of::<V>(), _alignment);
        self.address as *mut V
    }
}
