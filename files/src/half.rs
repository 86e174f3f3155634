//! NumPy's `float16`, which is only ever widened.

use bytemuck::{Pod, Zeroable};

/// The bits of an IEEE 754 binary16: a sign, 5 of exponent and 10 of fraction.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(transparent)]
pub struct Half(u16);

impl From<Half> for f32 {
    #[inline]
    fn from(Half(bits): Half) -> Self {
        let (sign, magnitude) = (u32::from(bits & 0x8000), u32::from(bits & 0x7fff));
        let widened = match magnitude {
            // A subnormal counts steps of 2^-24.
            ..0x400 => (magnitude as f32 / (1 << 24) as f32).to_bits(),
            // The exponents' biases are 15 and 127.
            0x400..0x7c00 => (magnitude << 13) + ((127 - 15) << 23),
            0x7c00 => f32::INFINITY.to_bits(),
            // A NaN keeps its payload, and becomes quiet.
            _ => magnitude << 13 | 0x7fc0_0000,
        };
        Self::from_bits(sign << 16 | widened)
    }
}

impl From<Half> for f64 {
    #[inline]
    fn from(value: Half) -> Self {
        f32::from(value).into()
    }
}
