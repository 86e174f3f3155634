use std::fmt::{Debug, Display};

use tuplewise_gpu::math::element::ElementType;

/// The types that a [`Table`](crate::Table) can hold: the integers of 8 to 64 bits, `f32`, `f64` and `bool`.
#[diagnostic::on_unimplemented(
    message = "a table cannot hold `{Self}`",
    note = "a cell is an integer of 8 to 64 bits, an `f32`, an `f64` or a `bool`"
)]
pub trait Element:
    sealed::Sealed + Copy + PartialOrd + Debug + Display + Send + Sync + 'static
{
    /// What a column of it adds up to: an exact `i128`, or for floats an `f64`.
    type Sum: sealed::Sum + Copy + PartialOrd + Debug + Display + Send + Sync + 'static;
    /// What a [function of a product](crate::Product::map) of it computes in: `f32` for itself, and
    /// otherwise `f64`.
    type Float: crate::Float;
}

pub(crate) use sealed::Bits;

pub(crate) mod sealed {
    use tuplewise_gpu::ops::reduce::OwnCell;

    use super::{Element, ElementType};

    pub trait Sealed: bytemuck::NoUninit + bytemuck::Zeroable + OwnCell {
        const TYPE: ElementType;
        /// The unsigned integer of its size and alignment.
        type Bits: Bits;

        /// Its bits, widened with zeros.
        fn to_raw(self) -> u64;
        /// The value that has the low bits of `raw`. A `bool` is true unless they are zero.
        fn from_raw(raw: u64) -> Self;
    }

    /// An unsigned integer, as which jobs move the values of every type of its size.
    pub trait Bits: Element + bytemuck::Pod + Ord {}

    impl Bits for u8 {}
    impl Bits for u16 {}
    impl Bits for u32 {}
    impl Bits for u64 {}

    pub trait Sum {
        /// What a table holds it as.
        type Cell: Element;

        fn from_bits(bits: u128) -> Self;
    }

    impl Sum for i128 {
        type Cell = i64;

        #[inline(always)]
        fn from_bits(bits: u128) -> Self {
            bits as i128
        }
    }

    impl Sum for f64 {
        type Cell = Self;

        #[inline(always)]
        fn from_bits(bits: u128) -> Self {
            Self::from_bits(bits as u64)
        }
    }
}

macro_rules! element {
    ($type:ty: $bits:ty, $sum:ty, $float:ty, $element_type:expr, $from_bits:expr) => {
        #[diagnostic::do_not_recommend]
        impl Element for $type {
            type Sum = $sum;
            type Float = $float;
        }

        impl sealed::Sealed for $type {
            const TYPE: ElementType = $element_type;
            type Bits = $bits;

            #[inline(always)]
            fn to_raw(self) -> u64 {
                bytemuck::cast::<Self, $bits>(self).into()
            }

            #[inline(always)]
            fn from_raw(raw: u64) -> Self {
                $from_bits(raw as $bits)
            }
        }
    };
}

macro_rules! integers {
    ($bits:ty: $($type:ty),*) => {$(
        element!($type: $bits, i128, f64, ElementType::integer(size_of::<$type>(), <$type>::MIN != 0), bytemuck::cast);
    )*};
}

integers!(u8: u8, i8);
integers!(u16: u16, i16);
integers!(u32: u32, i32);
integers!(u64: u64, i64);
#[cfg(target_pointer_width = "32")]
integers!(u32: usize, isize);
#[cfg(target_pointer_width = "64")]
integers!(u64: usize, isize);
element!(f32: u32, f64, f32, ElementType::F32, f32::from_bits);
element!(f64: u64, f64, f64, ElementType::F64, f64::from_bits);
element!(bool: u8, i128, f64, ElementType::integer(1, false), |bits| bits != 0);
