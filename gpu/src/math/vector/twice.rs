//! Two vectors as one. Nesting it unrolls a computation by construction: there is no loop for the
//! compiler to leave rolled, and no array for it to put in memory.

use core::ops::{Add, BitAnd, BitOr, Div, Mul, Not, Sub};

use bytemuck::{Pod, Zeroable};

use super::Vector;

/// The lanes of `.0`, then those of `.1`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Twice<V>(pub V, pub V);

pub type Four<V> = Twice<Twice<V>>;

// SAFETY: two fields of one type leave no padding.
unsafe impl<V: Pod> Pod for Twice<V> {}
// SAFETY: both fields may be zero.
unsafe impl<V: Zeroable> Zeroable for Twice<V> {}

impl<V: Vector> Four<V> {
    /// One value for all the lanes of each quarter.
    #[inline(always)]
    pub fn splat_quarters(values: Four<V::Scalar>) -> Self {
        let Twice(Twice(a, b), Twice(c, d)) = values;
        Twice(
            Twice(V::splat(a), V::splat(b)),
            Twice(V::splat(c), V::splat(d)),
        )
    }

    /// The same lanes in each quarter.
    #[inline(always)]
    pub fn repeat(quarter: V) -> Self {
        Twice(Twice(quarter, quarter), Twice(quarter, quarter))
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident),*) => {$(
        impl<V: $trait<Output = V>> $trait for Twice<V> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Twice(self.0.$method(other.0), self.1.$method(other.1))
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div, BitAnd bitand, BitOr bitor);

impl<M: Not<Output = M>> Not for Twice<M> {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        Twice(!self.0, !self.1)
    }
}

/// Defines methods that apply to each half on its own.
macro_rules! by_halves {
    ($($method:ident($($argument:ident),*) -> $output:ty;)*) => {$(
        #[inline(always)]
        fn $method(self, $($argument: Self),*) -> $output {
            Twice(self.0.$method($($argument.0),*), self.1.$method($($argument.1),*))
        }
    )*};
}

// SAFETY: it is the lanes of two vectors without padding, and each method applies theirs.
unsafe impl<V: Vector> Vector for Twice<V> {
    type Scalar = V::Scalar;
    type Mask = Twice<V::Mask>;
    type Register = V::Register;
    type Wide = Twice<V::Wide>;

    by_halves! {
        mul_add(factor, addend) -> Self;
        sqrt() -> Self;
        less(other) -> Self::Mask;
        at_most(other) -> Self::Mask;
        equals(other) -> Self::Mask;
        widen() -> Self::Wide;
        shift_exponent(rounded) -> Self;
        rounded_down() -> Self;
        sqrt_in_range() -> Self;
        rough_sqrt() -> Self;
        fast_rsqrt() -> Self;
        fast_rsqrt_in_range() -> Self;
        fast_recip() -> Self;
        fast_div(divisor) -> Self;
        fast_exp() -> Self;
        greatest(other) -> Self;
        least(other) -> Self;
    }

    // The compiler keeps this order on a CPU, which has too few registers for all the differences at once.
    #[cfg(not(target_arch = "nvptx64"))]
    by_halves! {
        add_squared_difference(u, v) -> Self;
    }

    #[inline(always)]
    fn zip_lanes(
        self,
        other: Self,
        combine: impl Fn(V::Scalar, V::Scalar) -> V::Scalar + Copy,
    ) -> Self {
        Twice(
            self.0.zip_lanes(other.0, combine),
            self.1.zip_lanes(other.1, combine),
        )
    }

    #[inline(always)]
    fn splat(value: V::Scalar) -> Self {
        let half = V::splat(value);
        Twice(half, half)
    }

    #[inline(always)]
    fn select(mask: Self::Mask, yes: Self, no: Self) -> Self {
        Twice(
            V::select(mask.0, yes.0, no.0),
            V::select(mask.1, yes.1, no.1),
        )
    }

    #[inline(always)]
    fn any(mask: Self::Mask) -> bool {
        V::any(mask.0 | mask.1)
    }

    #[inline(always)]
    fn bits(mask: Self::Mask) -> u64 {
        V::bits(mask.0) | V::bits(mask.1) << V::LANES
    }

    #[inline(always)]
    fn repeat_register(register: V::Register) -> Self {
        let half = V::repeat_register(register);
        Twice(half, half)
    }

    #[inline(always)]
    fn sum_registers(self) -> V::Register {
        // Neighbours first, so that values are done with as they come, and take fewer registers.
        self.0.sum_registers() + self.1.sum_registers()
    }

    #[inline(always)]
    fn min_registers(self) -> V::Register {
        self.0.least(self.1).min_registers()
    }
}
