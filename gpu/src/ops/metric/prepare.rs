//! What is done to each row once, so that few kinds serve many metrics.

use bytemuck::{Pod, Zeroable};

use crate::arch::constant::{self, Setting, loaded};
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
    /// Words of bits, as they are. Then their count.
    pub const WORDS: Self = Self(6);

    /// Whether it comes down to a [`Unit`].
    #[inline(always)]
    pub fn scales_to_unit(self) -> bool {
        (self == Self::UNIT) | (self == Self::CENTRED)
    }

    /// Whether each of a row's values makes one axis, as it is or by a [`Unit`].
    pub fn is_by_value(self) -> bool {
        self.scales_to_unit() || matches!(self, Self::NONE | Self::WORDS)
    }

    /// The load-time constant of a kernel that prepares rows as it reads them.
    pub fn constant(self) -> Setting {
        constant::PREPARATION.set(self.0)
    }

    #[inline(always)]
    pub(crate) fn loaded() -> Self {
        Self(loaded!(PREPARATION))
    }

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
        self.axes::<T>(width) + u32::from(matches!(self, Self::SHARES | Self::BITS | Self::WORDS))
    }

    /// Reads a row's `width` values with `get`, and gives each prepared value to `put`.
    #[inline(always)]
    pub fn apply<T: Scalar>(self, width: u32, get: impl Fn(u32) -> T, mut put: impl FnMut(u32, T)) {
        match self {
            Self::NONE => (0..width).for_each(|axis| put(axis, get(axis))),
            Self::BITS => pack_bits(width, get, put),
            Self::WORDS => {
                let mut count = 0;
                for axis in 0..width {
                    count += get(axis).to_word().count_ones();
                    put(axis, get(axis));
                }
                put(width, T::from_u32(count));
            }
            Self::SPHERE => {
                let (sine, _) = series::sin_cos_magnitudes(0.5 * get(0).widen());
                put(0, get(0));
                put(1, get(1));
                put(2, T::from_f64(Vector::mul_add(-2.0 * sine, sine, 1.0)));
            }
            Self::SHARES => {
                let range = range_of((width, &get));
                to_shares(width, |axis| get(axis).widen() * range, put);
            }
            _ if width == 0 => put(0, T::from_f64(f64::NAN)),
            _ => {
                let unit = Unit::of((width, &get), self == Self::CENTRED);
                (0..width).for_each(|axis| put(axis, unit.apply(get(axis))));
            }
        }
    }
}

/// A row's values, of which there is at least one.
pub trait Values<T>: Copy {
    fn width(self) -> u32;
    fn first(self) -> T;
    /// Starts from zero, and takes in the values in order.
    fn fold(self, step: impl Fn(f64, T) -> f64) -> f64;
}

/// The width, and the value on each axis.
impl<T, F: Fn(u32) -> T + Copy> Values<T> for (u32, F) {
    #[inline(always)]
    fn width(self) -> u32 {
        self.0
    }

    #[inline(always)]
    fn first(self) -> T {
        self.1(0)
    }

    #[inline(always)]
    fn fold(self, step: impl Fn(f64, T) -> f64) -> f64 {
        (0..self.0).map(self.1).fold(0.0, step)
    }
}

/// A power of two with which a row's sums and squares stay in the range of `f64`.
#[inline(always)]
fn range_of<T: Scalar>(row: impl Values<T>) -> f64 {
    if size_of::<T>() == 4 {
        return 1.0;
    }
    let largest = row.fold(|most, value| most.greatest(value.widen().abs()));
    if largest > power_of_two(400) {
        power_of_two(-700)
    } else if largest < power_of_two(-400) {
        power_of_two(700)
    } else {
        1.0
    }
}

/// How one row is scaled to length 1. With it, any of the row's values can be prepared alone.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Unit {
    range: f64,
    /// Deviations are taken from the first value, so that a constant row's are exactly zero.
    first: f64,
    mean: f64,
    scale: f64,
}

impl Unit {
    /// For [`Preparation::CENTRED`] if it `centres`, and else for [`Preparation::UNIT`].
    #[inline(always)]
    pub fn of<T: Scalar>(row: impl Values<T>, centres: bool) -> Self {
        let mut unit = Self {
            range: range_of(row),
            ..Self::zeroed()
        };
        if centres {
            unit.first = row.first().widen() * unit.range;
            let sum = row.fold(|sum, value| sum + unit.deviation(value));
            unit.mean = sum / f64::from(row.width());
        }
        let squares = row.fold(|sum, value| sum + unit.deviation(value) * unit.deviation(value));
        Self {
            scale: 1.0 / Vector::sqrt(squares),
            ..unit
        }
    }

    #[inline(always)]
    pub fn apply<T: Scalar>(self, value: T) -> T {
        T::from_f64(self.deviation(value) * self.scale)
    }

    #[inline(always)]
    fn deviation<T: Scalar>(self, value: T) -> f64 {
        let range = if size_of::<T>() == 4 { 1.0 } else { self.range };
        value.widen() * range - self.first - self.mean
    }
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
