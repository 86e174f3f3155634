//! The marks by which the host puts a formula into a kernel. Each [`evaluate`] is replaced by a block of
//! instructions, which are copied from the bodies of kernels that have `arguments` and a `result`.

use bytemuck::Pod;

use super::on;

/// The operands that differ between pairs or rows. They come first.
pub const VARIABLES: usize = 64;
/// The operands that the host works out from the user's parameters.
pub const PARAMETERS: usize = 32;

/// Followed by the purpose, the batch's lanes, the result's register and the operands' registers.
pub const FORMULA_MARK: &str = "// tuplewise formula ";
/// Followed by three registers.
pub const ARGUMENTS_MARK: &str = "// tuplewise arguments ";
/// Followed by a register.
pub const RESULT_MARK: &str = "// tuplewise result ";

/// One lane's value of the formula that the module was loaded with for a purpose. `T` is a float, and `V`
/// is some lanes of it.
#[inline(always)]
pub fn evaluate<T: Pod, V: Pod, const N: usize, const PURPOSE: usize>(
    variables: &[V; N],
    lane: usize,
    parameters: &[T; PARAMETERS],
) -> T {
    const { assert!(N <= VARIABLES && VARIABLES == 64 && PARAMETERS == 32) };
    const { assert!(matches!(size_of::<T>(), 4 | 8) && align_of::<V>() >= align_of::<T>()) };
    assert!(lane < lanes::<T, V>());
    // By pointers, as checking each of thousands of indices takes the compiler minutes.
    #[cfg(target_arch = "nvptx64")]
    macro_rules! mark {
        ($class:ident $word:ty) => {
            mark!($class $word:
                0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32
                33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62
                63;
                0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31)
        };
        ($class:ident $word:ty: $($variable:literal)*; $($parameter:literal)*) => {{
            let variables = variables.as_ptr().cast::<$word>().add(lane);
            let parameters = parameters.as_ptr().cast::<$word>();
            let value: $word;
            core::arch::asm!(
                concat!("// tuplewise formula {} {} {}", $(mark!(@ $variable),)* $(mark!(@ $parameter),)*),
                const PURPOSE, const lanes::<T, V>(), out($class) value,
                $(in($class) *variables.add(const { $variable % N * lanes::<T, V>() }),)*
                $(in($class) *parameters.add($parameter),)*
                options(pure, nomem, nostack)
            );
            core::mem::transmute_copy(&value)
        }};
        (@ $number:literal) => { " {}" };
    }
    on! {
        // SAFETY: the reads are inside the arrays, and what the host puts here touches only these
        // registers and its own.
        gpu: unsafe { if const { size_of::<T>() == 4 } { mark!(reg32 u32) } else { mark!(reg64 u64) } },
        host: {
            let is_single = size_of::<T>() == 4;
            let operand = |number: usize| {
                let value = match number.checked_sub(VARIABLES) {
                    Some(parameter) => parameters[parameter],
                    None => bytemuck::cast_slice(variables)[number * lanes::<T, V>() + lane],
                };
                if is_single { bytemuck::cast::<T, f32>(value).into() } else { bytemuck::cast(value) }
            };
            let value = super::emulated::thread().formula(PURPOSE, lanes::<T, V>(), &operand);
            if is_single { bytemuck::cast(value as f32) } else { bytemuck::cast(value) }
        },
    }
}

const fn lanes<T, V>() -> usize {
    size_of::<V>() / size_of::<T>()
}

#[cfg(target_arch = "nvptx64")]
#[inline(always)]
pub fn arguments<T: Pod>() -> [T; 3] {
    macro_rules! mark {
        ($class:ident $word:ty) => {{
            let (a, b, c): ($word, $word, $word);
            core::arch::asm!(
                "// tuplewise arguments {} {} {}", out($class) a, out($class) b, out($class) c,
                options(nomem, nostack)
            );
            [bytemuck::cast(a), bytemuck::cast(b), bytemuck::cast(c)]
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
pub fn result<T: Pod>(value: T) {
    // SAFETY: only a comment.
    unsafe {
        if size_of::<T>() == 4 {
            core::arch::asm!(
                "// tuplewise result {}", in(reg32) bytemuck::cast::<T, u32>(value), options(nomem, nostack)
            );
        } else {
            core::arch::asm!(
                "// tuplewise result {}", in(reg64) bytemuck::cast::<T, u64>(value), options(nomem, nostack)
            );
        }
    }
}
