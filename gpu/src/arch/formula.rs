//! The marks by which the host puts a formula into a kernel. Each [`evaluate`] is replaced by a block of
//! instructions, which are copied from the bodies of kernels that have [`arguments`] and a [`result`].

use super::on;
use crate::formula::{OPERANDS, Purpose};
use crate::vector::{Scalar, Vector};

/// Followed by the purpose, the batch's lanes, the result's register and the operands' registers.
pub const FORMULA_MARK: &str = "// tuplewise formula ";
/// Followed by three registers.
pub const ARGUMENTS_MARK: &str = "// tuplewise arguments ";
/// Followed by a register.
pub const RESULT_MARK: &str = "// tuplewise result ";

/// The value, for one lane of a `V`, of the formula that the module was loaded with for a [`Purpose`].
#[inline(always)]
pub fn evaluate<V: Vector, const PURPOSE: usize>(
    operand: impl Fn(usize) -> V::Scalar,
) -> V::Scalar {
    const { assert!(OPERANDS == 96 && PURPOSE < Purpose::COUNT) };
    #[cfg(target_arch = "nvptx64")]
    macro_rules! mark {
        ($class:ident $word:ty) => {
            mark!($class $word:
                0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32
                33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62
                63 64 65 66 67 68 69 70 71 72 73 74 75 76 77 78 79 80 81 82 83 84 85 86 87 88 89 90 91 92
                93 94 95)
        };
        ($class:ident $word:ty: $($number:literal)*) => {{
            let value: $word;
            core::arch::asm!(
                concat!("// tuplewise formula {} {} {}", $(mark!(@operand $number)),*),
                const PURPOSE, const V::LANES, out($class) value,
                $(in($class) operand($number).to_word() as $word,)*
                options(pure, nomem, nostack)
            );
            Scalar::from_word(value as u64)
        }};
        (@operand $number:literal) => { " {}" };
    }
    on! {
        // SAFETY: what the host puts here touches only these registers, and its own.
        gpu: unsafe { if size_of::<V::Scalar>() == 4 { mark!(reg32 u32) } else { mark!(reg64 u64) } },
        host: Scalar::from_f64(super::emulated::thread().formula(PURPOSE, V::LANES, &|number| operand(number).widen())),
    }
}

#[cfg(target_arch = "nvptx64")]
#[inline(always)]
pub fn arguments<T: Scalar>() -> [T; 3] {
    macro_rules! mark {
        ($class:ident $word:ty) => {{
            let (a, b, c): ($word, $word, $word);
            core::arch::asm!(
                "// tuplewise arguments {} {} {}", out($class) a, out($class) b, out($class) c,
                options(nomem, nostack)
            );
            [T::from_word(a as u64), T::from_word(b as u64), T::from_word(c as u64)]
        }};
    }
    // SAFETY: only a comment, in a kernel that is never launched.
    unsafe {
        if size_of::<T>() == 4 {
            mark!(reg32 u32)
        } else {
            mark!(reg64 u64)
        }
    }
}

#[cfg(target_arch = "nvptx64")]
#[inline(always)]
pub fn result<T: Scalar>(value: T) {
    // SAFETY: only a comment.
    unsafe {
        if size_of::<T>() == 4 {
            core::arch::asm!("// tuplewise result {}", in(reg32) value.to_word() as u32, options(nomem, nostack));
        } else {
            core::arch::asm!("// tuplewise result {}", in(reg64) value.to_word(), options(nomem, nostack));
        }
    }
}
