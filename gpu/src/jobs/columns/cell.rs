//! How each type's values are added up within a [`Run`](super::Run).

use bytemuck::{Pod, Zeroable};

use super::partial::{Spread, add_squares, float_rank, words};

/// A float or an unsigned integer. Signed integers are reduced as unsigned ones, after a
/// [bias](super::Variant::bias).
pub trait Cell: Pod + Send + Sync {
    /// Its form in a register.
    type Value: Pod + PartialOrd + Send;
    /// An accumulator. Those of integers are digits of base 2^32, with room for a run's carries.
    type Word: Pod + Send;

    const IS_FLOAT: bool;
    /// Whether sums and squares of it can overflow or underflow, and so need a [`Scale`](super::Scale).
    const CAN_LEAVE_RANGE: bool = Self::IS_FLOAT && size_of::<Self>() == 8;
    /// The least value and the greatest.
    const BOUNDS: (Self::Value, Self::Value);

    fn bits(self) -> u64;
    /// The value that has the lowest of these bits.
    fn value_of(bits: u64) -> Self::Value;
    /// An integer in the order of the values, other than NaN.
    fn rank(value: Self::Value) -> u64;
    fn add_to_sum(sum: &mut [Self::Word; 2], value: Self::Value);
    fn add_to_spread(spread: &mut [Self::Word; 4], value: Self::Value);
    /// The words that a [`Partial`](super::Partial) has for this sum.
    fn end_sum(sum: [Self::Word; 2]) -> [u64; 2];
    /// The same for the spread of `count > 0` values.
    fn end_spread(spread: [Self::Word; 4], count: u32) -> [u64; 4];

    /// The spread of no values, of which this will be the first.
    #[inline(always)]
    fn start_spread(_first: Self::Value) -> [Self::Word; 4] {
        Zeroable::zeroed()
    }

    /// A value that adds nothing to this spread.
    #[inline(always)]
    fn pivot(_spread: &[Self::Word; 4]) -> Self::Value {
        Zeroable::zeroed()
    }

    /// Only floats are ever scaled.
    #[inline(always)]
    fn times(self, _factor: f64) -> Self {
        self
    }

    #[inline(always)]
    fn is_nan(_value: Self::Value) -> bool {
        false
    }

    #[inline(always)]
    fn value(self, bias: u64) -> Self::Value {
        Self::value_of(self.bits() ^ if Self::IS_FLOAT { 0 } else { bias })
    }
}

macro_rules! floats {
    ($($type:ident),*) => {$(
        impl Cell for $type {
            type Value = Self;
            type Word = f64;

            const IS_FLOAT: bool = true;
            const BOUNDS: (Self, Self) = (Self::NEG_INFINITY, Self::INFINITY);

            #[inline(always)]
            fn bits(self) -> u64 {
                self.to_bits().into()
            }

            #[inline(always)]
            fn value_of(bits: u64) -> Self {
                Self::from_bits(bits as _)
            }

            #[inline(always)]
            fn rank(value: Self) -> u64 {
                float_rank(value.into())
            }

            #[inline(always)]
            fn is_nan(value: Self) -> bool {
                value.is_nan()
            }

            #[inline(always)]
            fn add_to_sum([sum, _]: &mut [f64; 2], value: Self) {
                *sum += f64::from(value);
            }

            #[inline(always)]
            fn start_spread(first: Self) -> [f64; 4] {
                [first.into(), 0.0, 0.0, 0.0]
            }

            #[inline(always)]
            fn pivot(&[pivot, ..]: &[f64; 4]) -> Self {
                pivot as Self
            }

            #[inline(always)]
            fn times(self, factor: f64) -> Self {
                self * factor as Self
            }

            #[inline(always)]
            fn add_to_spread([pivot, differences, squares, any_bits]: &mut [f64; 4], value: Self) {
                // Not fused, which a processor without the instruction could not afford.
                let difference = f64::from(value) - *pivot;
                *differences += difference;
                *squares += difference * difference;
                if Self::CAN_LEAVE_RANGE {
                    // These bits show a difference whose square underflows.
                    *any_bits = f64::from_bits(any_bits.to_bits() | difference.to_bits());
                }
            }

            #[inline(always)]
            fn end_sum([sum, _]: [f64; 2]) -> [u64; 2] {
                [sum.to_bits(), 0]
            }

            #[inline(always)]
            fn end_spread([pivot, differences, squares, any_bits]: [f64; 4], count: u32) -> [u64; 4] {
                let spread = Spread::new(count.into(), pivot, differences, squares);
                bytemuck::cast(spread.above_zero_if(any_bits != 0.0))
            }
        }
    )*};
}

floats!(f32, f64);

macro_rules! integer {
    ($type:ident in $register:ty, $word:ty; |$value:ident| sum: $sum:expr, square: $square:expr) => {
        impl Cell for $type {
            type Value = $register;
            type Word = $word;

            const IS_FLOAT: bool = false;
            const BOUNDS: ($register, $register) = (0, Self::MAX as $register);

            #[inline(always)]
            fn bits(self) -> u64 {
                self.into()
            }

            #[inline(always)]
            fn value_of(bits: u64) -> $register {
                bits as $register & Self::BOUNDS.1
            }

            #[inline(always)]
            fn rank(value: $register) -> u64 {
                value.into()
            }

            #[inline(always)]
            fn add_to_sum(sum: &mut [$word; 2], $value: $register) {
                let digits: [$word; 2] = $sum;
                crate::unrolled!(DIGIT in 0 1 => {
                    sum[DIGIT as usize] = sum[DIGIT as usize].wrapping_add(digits[DIGIT as usize]);
                });
            }

            #[inline(always)]
            fn add_to_spread(squares: &mut [$word; 4], $value: $register) {
                let digits: [$word; 4] = $square;
                crate::unrolled!(DIGIT in 0 1 2 3 => {
                    squares[DIGIT as usize] = squares[DIGIT as usize].wrapping_add(digits[DIGIT as usize]);
                });
            }

            #[inline(always)]
            fn end_sum([low, high]: [$word; 2]) -> [u64; 2] {
                carried(low.into(), high.into())
            }

            #[inline(always)]
            fn end_spread([a, b, c, d]: [$word; 4], _count: u32) -> [u64; 4] {
                let (low, high) = (carried(a.into(), b.into()), carried(c.into(), d.into()));
                add_squares([low[0], low[1], 0, 0], [0, high[0], high[1], 0])
            }
        }
    };
}

integer!(u8 in u32, u32; |value| sum: [value, 0], square: [value * value, 0, 0, 0]);
integer!(u16 in u32, u64; |value| sum: [value.into(), 0], square: [times(value, value), 0, 0, 0]);
integer!(u32 in u32, u64; |value| sum: [value.into(), 0], square: {
    let [low, high] = digits(times(value, value));
    [low, high, 0, 0]
});
integer!(u64 in u64, u64; |value| sum: digits(value), square: {
    let (low, high) = (value as u32, (value >> 32) as u32);
    let (lows, mixed) = (digits(times(low, low)), digits(times(low, high)));
    let highs = digits(times(high, high));
    [lows[0], lows[1] + 2 * mixed[0], 2 * mixed[1] + highs[0], highs[1]]
});

#[inline(always)]
fn times(a: u32, b: u32) -> u64 {
    u64::from(a) * u64::from(b)
}

#[inline(always)]
fn digits(value: u64) -> [u64; 2] {
    [value & u64::from(u32::MAX), value >> 32]
}

/// The words of the number that has these two digits.
#[inline(always)]
fn carried(low: u64, high: u64) -> [u64; 2] {
    words(u128::from(low) + (u128::from(high) << 32))
}
