//! NEON, on 64-bit Arm.

use std::arch::aarch64::*;

use tuplewise_gpu::math::vector::{Twice, Vector};

use super::{mask, register};

mask!(Mask32x4(uint32x4_t): vandq_u32 vorrq_u32, not |bits| vmvnq_u32(bits));
mask!(Mask64x2(uint64x2_t): vandq_u64 vorrq_u64, not |bits| veorq_u64(bits, vdupq_n_u64(u64::MAX)));

register! {
    F32x4(float32x4_t): f32, mask Mask32x4, wide Twice<F64x2>;
    operators vaddq_f32 vsubq_f32 vmulq_f32 vdivq_f32;

    fn splat(value: f32) -> Self { Self(vdupq_n_f32(value)) }
    fn mul_add(self, factor: Self, addend: Self) -> Self { Self(vfmaq_f32(addend.0, self.0, factor.0)) }
    fn sqrt(self) -> Self { Self(vsqrtq_f32(self.0)) }
    fn rounded_down(self) -> Self { Self(vrndmq_f32(self.0)) }
    fn less(self, other: Self) -> Mask32x4 { Mask32x4(vcltq_f32(self.0, other.0)) }
    fn at_most(self, other: Self) -> Mask32x4 { Mask32x4(vcleq_f32(self.0, other.0)) }
    fn equals(self, other: Self) -> Mask32x4 { Mask32x4(vceqq_f32(self.0, other.0)) }
    fn select(mask: Mask32x4, yes: Self, no: Self) -> Self { Self(vbslq_f32(mask.0, yes.0, no.0)) }
    fn any(mask: Mask32x4) -> bool { vmaxvq_u32(mask.0) != 0 }
    fn widen(self) -> Twice<F64x2> {
        Twice(F64x2(vcvt_f64_f32(vget_low_f32(self.0))), F64x2(vcvt_high_f64_f32(self.0)))
    }
    fn shift_exponent(self, rounded: Self) -> Self {
        let shift = vshlq_n_u32::<23>(vreinterpretq_u32_f32(rounded.0));
        Self(vreinterpretq_f32_u32(vaddq_u32(vreinterpretq_u32_f32(self.0), shift)))
    }
    fn fast_rsqrt_in_range(self) -> Self {
        // Two Newton steps from 8 bits. The step instruction takes zero times infinity for zero.
        let rough = Self(vrsqrteq_f32(self.0));
        let better = rough * Self(vrsqrtsq_f32(self.0, (rough * rough).0));
        better * Self(vrsqrtsq_f32(self.0, (better * better).0))
    }
}

register! {
    F64x2(float64x2_t): f64, mask Mask64x2, wide Self;
    operators vaddq_f64 vsubq_f64 vmulq_f64 vdivq_f64;

    fn splat(value: f64) -> Self { Self(vdupq_n_f64(value)) }
    fn mul_add(self, factor: Self, addend: Self) -> Self { Self(vfmaq_f64(addend.0, self.0, factor.0)) }
    fn sqrt(self) -> Self { Self(vsqrtq_f64(self.0)) }
    fn rounded_down(self) -> Self { Self(vrndmq_f64(self.0)) }
    fn less(self, other: Self) -> Mask64x2 { Mask64x2(vcltq_f64(self.0, other.0)) }
    fn at_most(self, other: Self) -> Mask64x2 { Mask64x2(vcleq_f64(self.0, other.0)) }
    fn equals(self, other: Self) -> Mask64x2 { Mask64x2(vceqq_f64(self.0, other.0)) }
    fn select(mask: Mask64x2, yes: Self, no: Self) -> Self { Self(vbslq_f64(mask.0, yes.0, no.0)) }
    fn any(mask: Mask64x2) -> bool { vmaxvq_u32(vreinterpretq_u32_u64(mask.0)) != 0 }
    fn widen(self) -> Self { self }
    fn shift_exponent(self, rounded: Self) -> Self {
        let shift = vshlq_n_u64::<52>(vreinterpretq_u64_f64(rounded.0));
        Self(vreinterpretq_f64_u64(vaddq_u64(vreinterpretq_u64_f64(self.0), shift)))
    }
}
