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

    /// The array that starts `elements` later.
    #[inline(always)]
    pub const fn skip(self, elements: u64) -> Self {
        Self::new(self.address + elements * size_of::<T>() as u64)
    }

    /// # Safety
    /// The first element is allocated and written, and no thread of this launch writes it.
    #[inline(always)]
    pub unsafe fn load(self) -> T {
        // SAFETY: the caller's promise.
        unsafe { self.pointer::<T>(align_of::<T>()).read() }
    }

    /// # Safety
    /// The first element is allocated, and no other thread of this launch touches it.
    #[inline(always)]
    pub unsafe fn store(self, value: T) {
        // SAFETY: the caller's promise.
        unsafe { self.pointer::<T>(align_of::<T>()).write(value) }
    }

    /// The first elements as one `V` of 8, 16 or 32 bytes, in the widest loads through the
    /// read-only cache. The compiler may move it out of a loop.
    ///
    /// # Safety
    /// As for [`Global::load`], for all of them; and the address is a multiple of `V`'s size, or of 16.
    #[inline(always)]
    pub unsafe fn load_vector<V: Pod>(self) -> V {
        const { assert!(matches!(size_of::<V>(), 8 | 16 | 32)) };
        // SAFETY: the caller's promise; the words have the size of `V`, for which any bits are valid.
        unsafe {
            on! {
                gpu: {
                    macro_rules! load {
                        ($instruction:literal, $class:ident, $word:ty, $offset:literal, $($name:ident)*) => {{
                            $(let $name: $word;)*
                            core::arch::asm!(
                                $instruction, $(out($class) $name,)* in(reg64) self.address + $offset,
                                options(pure, nomem, nostack)
                            );
                            [$($name),*]
                        }};
                    }
                    macro_rules! four_singles {
                        ($offset:literal) => { load!("ld.global.nc.v4.b32 {{{}, {}, {}, {}}}, [{}];", reg32, f32, $offset, a b c d) };
                    }
                    macro_rules! two_doubles {
                        ($offset:literal) => { load!("ld.global.nc.v2.b64 {{{}, {}}}, [{}];", reg64, f64, $offset, a b) };
                    }
                    use core::mem::transmute_copy as cast;
                    match (size_of::<T>(), size_of::<V>()) {
                        (_, 8) => cast(&load!("ld.global.nc.v2.b32 {{{}, {}}}, [{}];", reg32, f32, 0, a b)),
                        (4, 16) => cast(&four_singles!(0)),
                        (4, _) => cast(&[four_singles!(0), four_singles!(16)]),
                        (_, 16) => cast(&two_doubles!(0)),
                        (_, _) => cast(&[two_doubles!(0), two_doubles!(16)]),
                    }
                },
                host: self.pointer::<V>(size_of::<V>().min(16)).read(),
            }
        }
    }

    #[inline(always)]
    fn pointer<V>(self, _alignment: usize) -> *mut V {
        #[cfg(not(target_arch = "nvptx64"))]
        super::emulated::thread().check_global(self.address, size_of::<V>(), _alignment);
        self.address as *mut V
    }
}
