//! AVX2 and AVX-512.

use std::arch::x86_64::*;

use tuplewise_gpu::math::vector::{Twice, Vector};

use super::{Vectorised, mask, register};

pub(super) fn has_avx2() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("fma")
        && is_x86_feature_detected!("popcnt")
}

pub(super) fn has_avx512() -> bool {
    has_avx2() && is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512dq")
}

/// Rustc puts a trait's method into the codegen unit of its `Self`. Free functions would all land in one, and
/// leave the other cores idle for half of the build.
pub(super) trait Compiled<T>: Vectorised<T> {
    /// # Safety
    /// The CPU [has AVX2, FMA and POPCNT](has_avx2).
    #[target_feature(enable = "avx2,fma,popcnt")]
    unsafe fn with_avx2<R: Vector<Scalar = T, Register = R>>(self) -> Self::Output {
        self.run::<R>()
    }

    /// # Safety
    /// The CPU [has AVX-512](has_avx512).
    #[target_feature(enable = "avx2,fma,popcnt,avx512f,avx512dq")]
    unsafe fn with_avx512<R: Vector<Scalar = T, Register = R>>(self) -> Self::Output {
        self.run::<R>()
    }
}

impl<T, W: Vectorised<T>> Compiled<T> for W {}

#[target_feature(enable = "avx2,fma,popcnt")]
pub(super) fn loops_with_avx2<S>(state: &mut S, work: impl FnOnce(&mut S)) {
    work(state);
}

#[target_feature(enable = "avx2,fma,popcnt,avx512f,avx512dq")]
pub(super) fn loops_with_avx512<S>(state: &mut S, work: impl FnOnce(&mut S)) {
    work(state);
}

/// One Newton step towards `1 / sqrt(x)`, which doubles the correct bits of `estimate`.
#[inline(always)]
fn refine<V: Vector>(x: V, estimate: V) -> V {
    // Halving by the exponent spares the multiply units. It also turns zero into minus infinity,
    // with which the step gives the right infinity, where a true half would give NaN.
    let half = x.shift_exponent(integer_minus_one());
    estimate
        * (half * estimate)
            .negated()
            .mul_add(estimate, V::constant(1.5))
}

/// All bits set.
#[inline(always)]
fn integer_minus_one<V: Vector>() -> V {
    let mut bits = V::zeroed();
    bytemuck::bytes_of_mut(&mut bits).fill(0xff);
    bits
}

/// `x`, or zero where its exponent is too small for [`refine`] to halve it.
#[inline(always)]
fn flushed<V: Vector>(x: V, least_normal: f64) -> V {
    let is_small = x.greater(x.negated()).less(V::constant(2.0 * least_normal));
    V::select(is_small, V::constant(0.0), x)
}

/// For each set of eight lanes, the numbers of its lanes in order. With 16 sets, each lane is two of those.
const fn orders<const SETS: usize>() -> [[u32; 8]; SETS] {
    let (mut orders, mut bits) = ([[0; 8]; SETS], 0);
    while bits < SETS {
        let (mut lane, mut length) = (0, 0);
        while lane < 8 {
            orders[bits][length] = lane;
            length += bits >> (lane * SETS.ilog2() / 8) & 1;
            lane += 1;
        }
        bits += 1;
    }
    orders
}

static ORDERS_OF_F32: [[u32; 8]; 256] = orders();
static ORDERS_OF_F64: [[u32; 8]; 16] = orders();

mask!(Mask32x8(__m256): _mm256_and_ps _mm256_or_ps, not |bits| _mm256_xor_ps(bits, integer_minus_one::<F32x8>().0));
mask!(Mask64x4(__m256d): _mm256_and_pd _mm256_or_pd, not |bits| _mm256_xor_pd(bits, integer_minus_one::<F64x4>().0));

register! {
    F32x8(__m256): f32, mask Mask32x8, wide Twice<F64x4>;
    operators _mm256_add_ps _mm256_sub_ps _mm256_mul_ps _mm256_div_ps;

    fn splat(value: f32) -> Self { Self(_mm256_set1_ps(value)) }
    fn mul_add(self, factor: Self, addend: Self) -> Self { Self(_mm256_fmadd_ps(self.0, factor.0, addend.0)) }
    fn sqrt(self) -> Self { Self(_mm256_sqrt_ps(self.0)) }
    fn rounded_down(self) -> Self { Self(_mm256_floor_ps(self.0)) }
    fn less(self, other: Self) -> Mask32x8 { Mask32x8(_mm256_cmp_ps::<_CMP_LT_OQ>(self.0, other.0)) }
    fn at_most(self, other: Self) -> Mask32x8 { Mask32x8(_mm256_cmp_ps::<_CMP_LE_OQ>(self.0, other.0)) }
    fn equals(self, other: Self) -> Mask32x8 { Mask32x8(_mm256_cmp_ps::<_CMP_EQ_OQ>(self.0, other.0)) }
    fn select(mask: Mask32x8, yes: Self, no: Self) -> Self { Self(_mm256_blendv_ps(no.0, yes.0, mask.0)) }
    fn any(mask: Mask32x8) -> bool { _mm256_movemask_ps(mask.0) != 0 }
    fn bits(mask: Mask32x8) -> u64 { _mm256_movemask_ps(mask.0) as u64 }
    fn compressed(self, bits: u32) -> Self {
        Self(_mm256_permutevar8x32_ps(self.0, bytemuck::cast(ORDERS_OF_F32[bits as usize % 256])))
    }
    fn widen(self) -> Twice<F64x4> {
        let (low, high) = (_mm256_castps256_ps128(self.0), _mm256_extractf128_ps::<1>(self.0));
        Twice(F64x4(_mm256_cvtps_pd(low)), F64x4(_mm256_cvtps_pd(high)))
    }
    fn shift_exponent(self, rounded: Self) -> Self {
        let shift = _mm256_slli_epi32::<23>(_mm256_castps_si256(rounded.0));
        Self(_mm256_castsi256_ps(_mm256_add_epi32(_mm256_castps_si256(self.0), shift)))
    }
    fn fast_rsqrt_in_range(self) -> Self { refine(self, Self(_mm256_rsqrt_ps(self.0))) }
    fn fast_rsqrt(self) -> Self { flushed(self, f32::MIN_POSITIVE.into()).fast_rsqrt_in_range() }
}

register! {
    F64x4(__m256d): f64, mask Mask64x4, wide Self;
    operators _mm256_add_pd _mm256_sub_pd _mm256_mul_pd _mm256_div_pd;

    fn splat(value: f64) -> Self { Self(_mm256_set1_pd(value)) }
    fn mul_add(self, factor: Self, addend: Self) -> Self { Self(_mm256_fmadd_pd(self.0, factor.0, addend.0)) }
    fn sqrt(self) -> Self { Self(_mm256_sqrt_pd(self.0)) }
    fn rounded_down(self) -> Self { Self(_mm256_floor_pd(self.0)) }
    fn less(self, other: Self) -> Mask64x4 { Mask64x4(_mm256_cmp_pd::<_CMP_LT_OQ>(self.0, other.0)) }
    fn at_most(self, other: Self) -> Mask64x4 { Mask64x4(_mm256_cmp_pd::<_CMP_LE_OQ>(self.0, other.0)) }
    fn equals(self, other: Self) -> Mask64x4 { Mask64x4(_mm256_cmp_pd::<_CMP_EQ_OQ>(self.0, other.0)) }
    fn select(mask: Mask64x4, yes: Self, no: Self) -> Self { Self(_mm256_blendv_pd(no.0, yes.0, mask.0)) }
    fn any(mask: Mask64x4) -> bool { _mm256_movemask_pd(mask.0) != 0 }
    fn bits(mask: Mask64x4) -> u64 { _mm256_movemask_pd(mask.0) as u64 }
    fn compressed(self, bits: u32) -> Self {
        let order = bytemuck::cast(ORDERS_OF_F64[bits as usize % 16]);
        Self(_mm256_castps_pd(_mm256_permutevar8x32_ps(_mm256_castpd_ps(self.0), order)))
    }
    fn widen(self) -> Self { self }
    fn shift_exponent(self, rounded: Self) -> Self {
        let shift = _mm256_slli_epi64::<52>(_mm256_castpd_si256(rounded.0));
        Self(_mm256_castsi256_pd(_mm256_add_epi64(_mm256_castpd_si256(self.0), shift)))
    }
    fn fast_rsqrt_in_range(self) -> Self {
        // AVX2 has no estimate in f64. Halving and negating the bits, as if they were a logarithm,
        // is within 3.5%, and four steps from there take half the time of a root and a division.
        let halved = _mm256_srli_epi64::<1>(_mm256_castpd_si256(self.0));
        let estimate = Self(_mm256_castsi256_pd(_mm256_sub_epi64(_mm256_set1_epi64x(0x5fe6_eb50_c7b5_37a9), halved)));
        refine(self, refine(self, refine(self, refine(self, estimate))))
    }
}

register! {
    F32x16(__m512): f32, mask __mmask16, wide Twice<F64x8>;
    operators _mm512_add_ps _mm512_sub_ps _mm512_mul_ps _mm512_div_ps;

    fn splat(value: f32) -> Self { Self(_mm512_set1_ps(value)) }
    fn mul_add(self, factor: Self, addend: Self) -> Self { Self(_mm512_fmadd_ps(self.0, factor.0, addend.0)) }
    fn sqrt(self) -> Self { Self(_mm512_sqrt_ps(self.0)) }
    fn rounded_down(self) -> Self { Self(_mm512_roundscale_ps::<_MM_FROUND_FLOOR>(self.0)) }
    fn less(self, other: Self) -> __mmask16 { _mm512_cmp_ps_mask::<_CMP_LT_OQ>(self.0, other.0) }
    fn at_most(self, other: Self) -> __mmask16 { _mm512_cmp_ps_mask::<_CMP_LE_OQ>(self.0, other.0) }
    fn equals(self, other: Self) -> __mmask16 { _mm512_cmp_ps_mask::<_CMP_EQ_OQ>(self.0, other.0) }
    fn select(mask: __mmask16, yes: Self, no: Self) -> Self { Self(_mm512_mask_blend_ps(mask, no.0, yes.0)) }
    fn any(mask: __mmask16) -> bool { mask != 0 }
    fn bits(mask: __mmask16) -> u64 { mask.into() }
    fn compressed(self, bits: u32) -> Self { Self(_mm512_maskz_compress_ps(bits as __mmask16, self.0)) }
    fn widen(self) -> Twice<F64x8> {
        let (low, high) = (_mm512_castps512_ps256(self.0), _mm512_extractf32x8_ps::<1>(self.0));
        Twice(F64x8(_mm512_cvtps_pd(low)), F64x8(_mm512_cvtps_pd(high)))
    }
    fn shift_exponent(self, rounded: Self) -> Self {
        let shift = _mm512_slli_epi32::<23>(_mm512_castps_si512(rounded.0));
        Self(_mm512_castsi512_ps(_mm512_add_epi32(_mm512_castps_si512(self.0), shift)))
    }
    fn fast_rsqrt_in_range(self) -> Self { refine(self, Self(_mm512_rsqrt14_ps(self.0))) }
    fn fast_rsqrt(self) -> Self { flushed(self, f32::MIN_POSITIVE.into()).fast_rsqrt_in_range() }
}

register! {
    F64x8(__m512d): f64, mask __mmask8, wide Self;
    operators _mm512_add_pd _mm512_sub_pd _mm512_mul_pd _mm512_div_pd;

    fn splat(value: f64) -> Self { Self(_mm512_set1_pd(value)) }
    fn mul_add(self, factor: Self, addend: Self) -> Self { Self(_mm512_fmadd_pd(self.0, factor.0, addend.0)) }
    fn sqrt(self) -> Self { Self(_mm512_sqrt_pd(self.0)) }
    fn rounded_down(self) -> Self { Self(_mm512_roundscale_pd::<_MM_FROUND_FLOOR>(self.0)) }
    fn less(self, other: Self) -> __mmask8 { _mm512_cmp_pd_mask::<_CMP_LT_OQ>(self.0, other.0) }
    fn at_most(self, other: Self) -> __mmask8 { _mm512_cmp_pd_mask::<_CMP_LE_OQ>(self.0, other.0) }
    fn equals(self, other: Self) -> __mmask8 { _mm512_cmp_pd_mask::<_CMP_EQ_OQ>(self.0, other.0) }
    fn select(mask: __mmask8, yes: Self, no: Self) -> Self { Self(_mm512_mask_blend_pd(mask, no.0, yes.0)) }
    fn any(mask: __mmask8) -> bool { mask != 0 }
    fn bits(mask: __mmask8) -> u64 { mask.into() }
    fn compressed(self, bits: u32) -> Self { Self(_mm512_maskz_compress_pd(bits as __mmask8, self.0)) }
    fn widen(self) -> Self { self }
    fn shift_exponent(self, rounded: Self) -> Self {
        let shift = _mm512_slli_epi64::<52>(_mm512_castpd_si512(rounded.0));
        Self(_mm512_castsi512_pd(_mm512_add_epi64(_mm512_castpd_si512(self.0), shift)))
    }
    fn fast_rsqrt_in_range(self) -> Self { refine(self, refine(self, Self(_mm512_rsqrt14_pd(self.0)))) }
    fn fast_rsqrt(self) -> Self { flushed(self, f64::MIN_POSITIVE).fast_rsqrt_in_range() }
}
