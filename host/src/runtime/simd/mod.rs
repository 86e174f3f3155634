//! Chooses the CPU's vector instructions at run time, so that a portable build uses the best.
//!
//! The register types are private to this module, and only [`Simd::dispatch`] names them, for an
//! instruction set that was detected. So wherever one exists, its instructions can be used.

#[cfg(target_arch = "aarch64")]
mod neon;
mod stack;
#[cfg(test)]
mod tests;
#[cfg(target_arch = "x86_64")]
mod x86;

use tuplewise_gpu::math::vector::Vector;

use crate::base::float::Native;

/// An instruction set that this CPU has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct InstructionSet(Kind);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "aarch64")]
    Neon,
    Portable,
}

impl InstructionSet {
    /// All that this CPU has, best first.
    pub fn available() -> impl Iterator<Item = Self> {
        let kinds = [
            #[cfg(target_arch = "x86_64")]
            (Kind::Avx512, x86::has_avx512()),
            #[cfg(target_arch = "x86_64")]
            (Kind::Avx2, x86::has_avx2()),
            #[cfg(target_arch = "aarch64")]
            (Kind::Neon, std::arch::is_aarch64_feature_detected!("neon")),
            (Kind::Portable, true),
        ];
        kinds
            .into_iter()
            .filter(|&(_, detected)| detected)
            .map(|(kind, _)| Self(kind))
    }

    pub(crate) fn best() -> Self {
        Self::available().next().unwrap_or(Self(Kind::Portable))
    }

    /// Runs plain loops that the compiler vectorises. `work`, and all that it calls, must be
    /// `#[inline(always)]`. It writes only to `state`, which the compiler then knows overlaps nothing.
    #[inline(always)]
    pub(crate) fn vectorise<S>(self, state: &mut S, work: impl FnOnce(&mut S)) {
        #[inline(never)]
        fn with_baseline<S>(state: &mut S, work: impl FnOnce(&mut S)) {
            work(state);
        }

        match self.0 {
            // SAFETY: an `InstructionSet` is only made for what was detected.
            #[cfg(target_arch = "x86_64")]
            Kind::Avx512 => unsafe { x86::loops_with_avx512(state, work) },
            // SAFETY: an `InstructionSet` is only made for what was detected.
            #[cfg(target_arch = "x86_64")]
            Kind::Avx2 => unsafe { x86::loops_with_avx2(state, work) },
            _ => with_baseline(state, work),
        }
    }
}

/// Starts to bring this address into the cache. It need not be valid.
#[inline(always)]
pub(crate) fn prefetch<T>(_address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has it, and it cannot fault.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(_address.cast());
    }
}

/// Work that is compiled once for each instruction set.
pub(crate) trait Vectorised<T>: Sized {
    type Output;

    /// It, and all that it does with `R`, must be `#[inline(always)]`.
    fn run<R: Vector<Scalar = T, Register = R>>(self) -> Self::Output;

    /// With the instructions that every CPU of its kind has.
    #[inline(never)]
    fn with_baseline<R: Vector<Scalar = T, Register = R>>(self) -> Self::Output {
        self.run::<R>()
    }
}

pub(crate) trait Simd: Native {
    fn dispatch<W: Vectorised<Self>>(instruction_set: InstructionSet, work: W) -> W::Output {
        stack::with_room(|| match instruction_set.0 {
            // SAFETY: an `InstructionSet` is only made for what was detected.
            #[cfg(target_arch = "x86_64")]
            Kind::Avx512 => unsafe {
                x86::Compiled::with_avx512::<Self::Either<x86::F32x16, x86::F64x8>>(work)
            },
            // SAFETY: an `InstructionSet` is only made for what was detected.
            #[cfg(target_arch = "x86_64")]
            Kind::Avx2 => unsafe {
                x86::Compiled::with_avx2::<Self::Either<x86::F32x8, x86::F64x4>>(work)
            },
            #[cfg(target_arch = "aarch64")]
            Kind::Neon => work.with_baseline::<Self::Either<neon::F32x4, neon::F64x2>>(),
            Kind::Portable => work.with_baseline::<Self>(),
        })
    }
}

impl<T: Native> Simd for T {}

/// Defines a register type from an expression for each of its instructions.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! register {
    (
        $name:ident($raw:ty): $scalar:ty, mask $mask:ty, wide $wide:ty;
        operators $add:ident $sub:ident $mul:ident $div:ident;
        $(fn $method:ident($($parameter:tt)*) -> $output:ty $body:block)*
    ) => {
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub(super) struct $name($raw);

        // SAFETY: a register of floats has no padding, and any bits are valid.
        unsafe impl bytemuck::Zeroable for $name {}
        // SAFETY: a register of floats has no padding, and any bits are valid.
        unsafe impl bytemuck::Pod for $name {}

        super::operators!($name: Add add $add, Sub sub $sub, Mul mul $mul, Div div $div);

        // SAFETY: it is one register of floats, and each method is the instruction for that operation.
        unsafe impl Vector for $name {
            type Scalar = $scalar;
            type Mask = $mask;
            type Register = Self;
            type Wide = $wide;

            $(
                #[inline(always)]
                #[allow(unused_unsafe, reason = "some of these use no instruction directly")]
                fn $method($($parameter)*) -> $output {
                    // SAFETY: a value of this type shows that its instruction set was detected.
                    unsafe { $body }
                }
            )*

            #[inline(always)]
            fn repeat_register(register: Self) -> Self {
                register
            }

            #[inline(always)]
            fn sum_registers(self) -> Self {
                self
            }

            #[inline(always)]
            fn min_registers(self) -> Self {
                self
            }
        }
    };
}

/// Implements binary operators of a register type by instructions.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! operators {
    ($name:ident: $($trait:ident $method:ident $instruction:ident),*) => {$(
        impl std::ops::$trait for $name {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                // SAFETY: a value of this type shows that its instruction set was detected.
                Self(unsafe { $instruction(self.0, other.0) })
            }
        }
    )*};
}

/// Defines a mask that fills a register.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! mask {
    ($name:ident($raw:ty): $and:ident $or:ident, not |$bits:ident| $not:expr) => {
        #[derive(Clone, Copy)]
        pub(super) struct $name($raw);

        super::operators!($name: BitAnd bitand $and, BitOr bitor $or);

        impl std::ops::Not for $name {
            type Output = Self;

            #[inline(always)]
            fn not(self) -> Self {
                let $bits = self.0;
                // SAFETY: a value of this type shows that its instruction set was detected.
                Self(unsafe { $not })
            }
        }
    };
}

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use {mask, operators, register};
