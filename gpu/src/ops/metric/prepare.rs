//! What is done to each row once, so that few kinds serve many metrics.

use bytemuck::{Pod, Zeroable};

use crate::math::vector::{Scalar, Vector, power_of_two, series};

/// Turns a row into the axes that a metric folds over, and any that the metric reads after them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Preparation(u32);

impl Preparation {
    pub const NONE: Self = Self(0);
    /// Scaled to length 1. A row of zeros, or of nothing, becomes NaN.
    pub const UNIT: Self = Self(1);
    /// [`Preparation::UNIT`] of the deviations from the row's mean.
    pub const CENTRED: Self = Self(2);
    /// Scaled to sum to 1. Then zero, or infinity if the row is no distribution.
    pub const SHARES: Self = Self(3);
    /// A bit for each value, set unless it is zero, in words of the type's size. Then their count.
    pub const BITS: Self = Self(4);
    /// Latitude, longitude, and the latitude's cosine.
    pub const SPHERE: Self = Self(5);

    /// The axes to fold over.
    #[inline(always)]
    pub fn axes<T>(self, width: u32) -> u32 {
        match self {
            Self::UNIT | Self::CENTRED => width.max(1),
            Self::BITS => width.div_ceil(8 * size_of::<T>() as u32),
            Self::SPHERE => 3,
            _ => width,
        }
    }

    /// All the values in a prepared row.
    pub fn values<T>(self, width: u32) -> u32 {
        self.axes::<T>(width) + u32::from(matches!(self, Self::SHARES | Self::BITS))
    }

    /// Reads a row's `width` values with `get`, and gives each prepared value to `put`.
    #[inline(always)]
    pub fn apply<T: Scalar>(self, width: u32, get: impl Fn(u32) -> T, mut put: impl FnMut(u32, T)) {
        match self {
            Self::NONE => (0..width).for_each(|axis| put(axis, get(axis))),
            Self::BITS => pack_bits(width, get, put),
            Self::SPHERE => {
                let (sine, _) = series::sin_cos_magnitudes(0.5 * get(0).widen());
                put(0, get(0));
                put(1, get(1));
                put(2, T::from_f64(Vector::mul_add(-2.0 * sine, sine, 1.0)));
            }
            Self::SHARES => to_shares(width, in_range(width, get), put),
            _ if width == 0 => put(0, T::from_f64(f64::NAN)),
            _ => to_unit(width, self == Self::CENTRED, in_range(width, get), put),
        }
    }
}

/// The row in `f64`, times a power of two with which its sums and squares stay in range.
#[inline(always)]
fn in_range<T: Scalar>(width: u32, get: impl Fn(u32) -> T) -> impl Fn(u32) -> f64 {
    let mut scale = 1.0;
    if size_of::<T>() == 8 {
        let largest = (0..width).fold(0.0, |most: f64, axis| {
            most.greatest(get(axis).widen().abs())
        });
        if largest > power_of_two(400) {
            scale = power_of_two(-700);
        } else if largest < power_of_two(-400) {
            scale = power_of_two(700);
        }
    }
    move |axis| get(axis).widen() * scale
}

#[inline(always)]
fn to_unit<T: Scalar>(
    width: u32,
    centre: bool,
    get: impl Fn(u32) -> f64,
    mut put: impl FnMut(u32, T),
) {
    // From the first value, so that a constant row's deviations are exactly zero.
    let (mut first, mut mean) = (0.0, 0.0);
    if centre {
        first = get(0);
        mean = (0..width).map(|axis| get(axis) - first).sum::<f64>() / f64::from(width);
    }
    let deviation = |axis| get(axis) - first - mean;
    let squares: f64 = (0..width).map(deviation).map(|x| x * x).sum();
    let scale = 1.0 / Vector::sqrt(squares);
    (0..width).for_each(|axis| put(axis, T::from_f64(deviation(axis) * scale)));
}

#[inline(always)]
fn to_shares<T: Scalar>(width: u32, get: impl Fn(u32) -> f64, mut put: impl FnMut(u32, T)) {
    let (sum, any_negative) = (0..width)
        .map(&get)
        .fold((0.0, false), |(sum, any), x| (sum + x, any | (x < 0.0)));
    let (scale, penalty) = if any_negative || sum == 0.0 {
        (0.0, f64::INFINITY)
    } else {
        (1.0 / sum, 0.0)
    };
    (0..width).for_each(|axis| put(axis, T::from_f64(get(axis) * scale)));
    put(width, T::from_f64(penalty));
}

#[inline(always)]
fn pack_bits<T: Scalar>(width: u32, get: impl Fn(u32) -> T, mut put: impl FnMut(u32, T)) {
    let (bits, words) = (
        8 * size_of::<T>() as u32,
        Preparation::BITS.axes::<T>(width),
    );
    let mut count = 0;
    for word in 0..words {
        let set = |bit| u64::from(get(word * bits + bit) != T::from_f64(0.0)) << bit;
        let packed: u64 = (0..bits.min(width - word * bits)).map(set).sum();
        count += packed.count_ones();
        put(word, T::from_word(packed));
    }
    put(words, T::from_u32(count));
}
