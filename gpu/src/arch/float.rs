//! Float instructions that `core` lacks. The `fast_` ones flush subnormal numbers to zero on the
//! GPU, which saves the three instructions that would scale them.

use super::on;

#[cfg(target_arch = "nvptx64")]
unsafe extern "C" {
    #[link_name = "llvm.nvvm.rsqrt.approx.ftz.f"]
    safe fn rsqrt_approx_f32(x: f32) -> f32;
    #[link_name = "llvm.nvvm.sqrt.approx.ftz.f"]
    safe fn sqrt_approx_f32(x: f32) -> f32;
    #[link_name = "llvm.nvvm.saturate.f"]
    safe fn saturate_f32(x: f32) -> f32;
    #[link_name = "llvm.nvvm.rcp.approx.ftz.f"]
    safe fn recip_approx_f32(x: f32) -> f32;
    #[link_name = "llvm.nvvm.ex2.approx.ftz.f32"]
    safe fn exp2_approx_f32(x: f32) -> f32;
    /// Good to about 20 bits.
    #[link_name = "llvm.nvvm.rsqrt.approx.ftz.d"]
    safe fn rsqrt_approx_f64(x: f64) -> f64;
    /// Good to about 20 bits.
    #[link_name = "llvm.nvvm.rcp.approx.ftz.d"]
    safe fn recip_approx_f64(x: f64) -> f64;
}

#[inline(always)]
pub fn fma_f32(a: f32, b: f32, c: f32) -> f32 {
    on!(gpu: core::intrinsics::fmaf32(a, b, c), host: libm::fmaf(a, b, c))
}

#[inline(always)]
pub fn fma_f64(a: f64, b: f64, c: f64) -> f64 {
    on!(gpu: core::intrinsics::fmaf64(a, b, c), host: libm::fma(a, b, c))
}

#[inline(always)]
pub fn sqrt_f32(x: f32) -> f32 {
    on!(gpu: core::intrinsics::sqrtf32(x), host: libm::sqrtf(x))
}

#[inline(always)]
pub fn sqrt_f64(x: f64) -> f64 {
    on!(gpu: core::intrinsics::sqrtf64(x), host: libm::sqrt(x))
}

#[cfg(target_arch = "nvptx64")]
#[inline(always)]
pub fn floor_f32(x: f32) -> f32 {
    core::intrinsics::floorf32(x)
}

#[cfg(target_arch = "nvptx64")]
#[inline(always)]
pub fn floor_f64(x: f64) -> f64 {
    core::intrinsics::floorf64(x)
}

/// The correctly rounded root of zero, or of a finite number from 2^-100 up: the steps that the
/// driver makes of `sqrt.rn`, less their branch for other arguments.
#[inline(always)]
pub fn sqrt_in_range_f32(x: f32) -> f32 {
    on! {
        gpu: {
            let inverse = rsqrt_approx_f32(x.max(f32::MIN_POSITIVE));
            let root = x * inverse;
            fma_f32(fma_f32(-root, root, x), 0.5 * inverse, root)
        },
        host: sqrt_f32(x),
    }
}

/// The greater of `a`, which is not NaN, and `b`, in one instruction. A NaN `b` is passed over.
#[inline(always)]
pub fn max_f32(a: f32, b: f32) -> f32 {
    on!(gpu: a.max(b), host: if a < b { b } else { a })
}

/// The lesser of two numbers, in one instruction.
#[inline(always)]
pub fn min_f32(a: f32, b: f32) -> f32 {
    on!(gpu: a.min(b), host: if b < a { b } else { a })
}

/// `bits` doubled, plus 1 if `a < b`. A GPU takes the sign of the difference, which spares its slower integer units.
#[inline(always)]
pub fn shift_in_less(bits: u32, a: f32, b: f32) -> u32 {
    on! {
        // SAFETY: only touches registers. The NaN of a GPU is positive.
        gpu: unsafe {
            let shifted: u32;
            core::arch::asm!(
                "{{ .reg .b32 apart; sub.rn.f32 apart, {}, {}; shf.l.wrap.b32 {}, apart, {}, 1; }}",
                in(reg32) a + 0.0, in(reg32) b, out(reg32) shifted, in(reg32) bits, options(pure, nomem, nostack)
            );
            shifted
        },
        host: bits << 1 | u32::from(a < b),
    }
}

/// `sum`, plus `step` if `a <= b`. The compiler would add and select, where a GPU can add under a predicate.
#[inline(always)]
pub fn add_if_at_most<T: bytemuck::Pod + PartialOrd>(sum: u32, step: u32, a: T, b: T) -> u32 {
    #[cfg(target_arch = "nvptx64")]
    macro_rules! add {
        ($float:ident $class:ident) => {{
            let mut sum = sum;
            core::arch::asm!(
                concat!("{{ .reg .pred passes; setp.le.", stringify!($float), " passes, {1}, {2}; @passes add.u32 {0}, {0}, {3}; }}"),
                inout(reg32) sum, in($class) core::mem::transmute_copy::<T, $float>(&a),
                in($class) core::mem::transmute_copy::<T, $float>(&b), in(reg32) step, options(pure, nomem, nostack)
            );
            sum
        }};
    }
    const { assert!(matches!(size_of::<T>(), 4 | 8)) };
    on! {
        // SAFETY: only touches registers, and each copy has the size of `T`.
        gpu: unsafe { if const { size_of::<T>() == 4 } { add!(f32 reg32) } else { add!(f64 reg64) } },
        host: if a <= b { sum + step } else { sum },
    }
}

/// The nearest integer to a share of `whole`, which is below 2^23. The share is kept from 0 to 1, and NaN is 0. A
/// subnormal float's bits are its multiple of the least, and a GPU multiplies those at full speed.
#[cfg(target_arch = "nvptx64")]
#[inline(always)]
pub fn rounded_share(share: f32, whole: u32) -> u32 {
    (saturate_f32(share) * f32::from_bits(whole)).to_bits()
}

#[cfg(target_arch = "nvptx64")]
#[inline(always)]
pub fn rough_sqrt_f32(x: f32) -> f32 {
    sqrt_approx_f32(x)
}

#[cfg(target_arch = "nvptx64")]
#[inline(always)]
pub fn rough_sqrt_f64(x: f64) -> f64 {
    recip_approx_f64(rsqrt_approx_f64(x))
}

#[inline(always)]
pub fn fast_rsqrt_f32(x: f32) -> f32 {
    on!(gpu: rsqrt_approx_f32(x), host: 1.0 / sqrt_f32(flushed_f32(x)))
}

#[inline(always)]
pub fn fast_recip_f32(x: f32) -> f32 {
    on!(gpu: recip_approx_f32(x), host: flushed_f32(1.0 / flushed_f32(x)))
}

/// There is no host side: the CPU takes the correctly rounded steps of `Vector::exp`.
#[cfg(target_arch = "nvptx64")]
#[inline(always)]
pub fn fast_exp2_f32(x: f32) -> f32 {
    exp2_approx_f32(x)
}

#[cfg(target_arch = "nvptx64")]
#[inline(always)]
pub fn fast_exp_f32(x: f32) -> f32 {
    exp2_approx_f32(x * core::f32::consts::LOG2_E)
}

#[inline(always)]
pub fn fast_rsqrt_f64(x: f64) -> f64 {
    on! {
        gpu: {
            // One third-order step: y (1 + e/2 + 3 e^2/8), where e = 1 - x y^2.
            let y = rsqrt_approx_f64(x);
            let error = nan_to_positive(fma_f64(-(x * y), y, 1.0));
            fma_f64(fma_f64(error, 0.375, 0.5), y * error, y)
        },
        host: 1.0 / sqrt_f64(x),
    }
}

#[inline(always)]
pub fn fast_recip_f64(x: f64) -> f64 {
    on! {
        gpu: {
            // One third-order step: y (1 + e + e^2), where e = 1 - x y.
            let y = recip_approx_f64(x);
            let error = nan_to_positive(fma_f64(-x, y, 1.0));
            fma_f64(y, fma_f64(error, error, error), y)
        },
        host: 1.0 / x,
    }
}

/// Leaves a number below 1 alone, and makes NaN and the infinities about 1. An estimate of zero or
/// infinity is already right but its error is not finite; any positive error leaves it as it is.
/// Read as an `f32`, the high word of such an error is NaN, so this takes one `f32` instruction
/// and nothing of the `f64` unit, which is the bottleneck.
#[cfg(target_arch = "nvptx64")]
#[inline(always)]
fn nan_to_positive(error: f64) -> f64 {
    let result: f64;
    // SAFETY: only touches registers.
    unsafe {
        core::arch::asm!(
            "{{ .reg .b32 low, high; mov.b64 {{low, high}}, {1}; \
             min.f32 high, high, 0f3FF00000; mov.b64 {0}, {{low, high}}; }}",
            out(reg64) result, in(reg64) error, options(pure, nomem, nostack)
        );
    }
    result
}

/// As the GPU does, so that the emulator shows what depends on it.
#[cfg(not(target_arch = "nvptx64"))]
#[inline(always)]
fn flushed_f32(x: f32) -> f32 {
    if x.is_subnormal() { 0.0 * x } else { x }
}
