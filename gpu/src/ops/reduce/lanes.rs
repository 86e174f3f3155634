//! The two ways in which a thread holds accumulators, and how a batch of values comes down to each.

use core::marker::PhantomData;
use core::ops::IndexMut;

use super::{Places, or_else};
use crate::math::vector::{MOST_LANES, Scalar, Vector};

/// The most batches of `f32` in a run of a tile. With the tree inside a batch, a value is rounded at most 12
/// times before it reaches an `f64`: 7.2e-7 at worst.
pub const BATCHES_IN_A_RUN: u32 = 8;

const IS_GPU: bool = cfg!(target_arch = "nvptx64");
/// The chains of a user's combinations that a thread keeps apart, for a CPU to overlap or vectorise.
pub(super) const MOST_CHAINS: usize = if IS_GPU { 1 } else { 8 };
const MOST_ROWS: usize = if IS_GPU { 4 } else { MOST_LANES };

/// The shape of a thread's accumulators.
pub trait Lanes: Copy {
    type Scalar: Scalar;
    type Values: Vector<Scalar = Self::Scalar>;
    type Doubles: Vector<Scalar = f64>;
    /// Room for what cannot be a vector: one for each lane that is apart, or for each chain.
    type Array<S: Copy>: Copy + IndexMut<usize, Output = S>;

    const ARE_APART: bool;

    fn widen(values: Self::Values) -> Self::Doubles;
    fn array<S: Copy>(each: S) -> Self::Array<S>;
}

/// One register `R`, whose lanes all end in one result. It takes up to 2^24 values, so that their count and
/// their order are exact in an `f32`.
#[derive(Clone, Copy)]
pub struct Together<R>(PhantomData<R>);

/// A result for each lane of `V`.
#[derive(Clone, Copy)]
pub struct Apart<V>(PhantomData<V>);

/// The `f64` register of the processor that has the vector `V`.
type Doubles<V> = <<V as Vector>::Wide as Vector>::Register;

impl<R: Vector> Lanes for Together<R> {
    type Scalar = R::Scalar;
    type Values = R;
    type Doubles = Doubles<R>;
    type Array<S: Copy> = [S; MOST_CHAINS];

    const ARE_APART: bool = false;

    #[inline(always)]
    fn widen(values: R) -> Doubles<R> {
        values.widen().sum_registers()
    }

    #[inline(always)]
    fn array<S: Copy>(each: S) -> [S; MOST_CHAINS] {
        [each; MOST_CHAINS]
    }
}

impl<V: Vector> Lanes for Apart<V> {
    type Scalar = V::Scalar;
    type Values = V;
    type Doubles = V::Wide;
    type Array<S: Copy> = [S; MOST_ROWS];

    const ARE_APART: bool = true;

    #[inline(always)]
    fn widen(values: V) -> V::Wide {
        values.widen()
    }

    #[inline(always)]
    fn array<S: Copy>(each: S) -> [S; MOST_ROWS] {
        [each; MOST_ROWS]
    }
}

/// A vector made of the registers `R`.
pub trait MadeOf<R: Vector>:
    Vector<Scalar = R::Scalar, Register = R, Wide: Vector<Register = Doubles<R>>>
{
}

impl<R: Vector, V> MadeOf<R> for V where
    V: Vector<Scalar = R::Scalar, Register = R, Wide: Vector<Register = Doubles<R>>>
{
}

/// A batch of which each lane belongs to one of the lanes `L`.
pub trait Onto<L: Lanes>: Vector<Scalar = L::Scalar> {
    /// What belongs to each of its own lanes.
    fn from_lanes(values: L::Values) -> Self;
    fn from_doubles(values: L::Doubles) -> Self::Wide;

    /// The `sums` plus the values that are kept.
    fn added_to(self, sums: L::Values, kept: Option<Self::Mask>) -> L::Values;
    fn wide_sums(values: Self::Wide) -> L::Doubles;

    /// The least value that is kept, with NaN less than any, and the least order that has it. Both are infinite
    /// for none.
    fn least_by(
        self,
        places: impl Places<Self>,
        kept: Option<Self::Mask>,
    ) -> (L::Values, L::Values);
}

impl<R: Vector, V: MadeOf<R>> Onto<Together<R>> for V {
    #[inline(always)]
    fn from_lanes(values: R) -> V {
        V::repeat_register(values)
    }

    #[inline(always)]
    fn from_doubles(values: Doubles<R>) -> V::Wide {
        V::Wide::repeat_register(values)
    }

    #[inline(always)]
    fn added_to(self, sums: R, kept: Option<V::Mask>) -> R {
        sums + or_else(kept, self, 0.0).sum_registers()
    }

    #[inline(always)]
    fn wide_sums(values: V::Wide) -> Doubles<R> {
        values.sum_registers()
    }

    /// Every lane gets the least of all, so that fewer batches seem to hold a new one.
    #[inline(always)]
    fn least_by(self, places: impl Places<V>, kept: Option<V::Mask>) -> (R, R) {
        let values = or_else(kept, self, f64::INFINITY);
        // Only numbers pass out of these branches. The compiler would pack masks into words.
        let is_number = values.equals(values);
        let (value, keys, key) = if V::any(!is_number) {
            core::hint::cold_path();
            let (nan, zero) = (R::Scalar::from_f64(f64::NAN), R::Scalar::from_f64(0.0));
            (nan, or_else(Some(!is_number), V::splat(zero), 1.0), zero)
        } else {
            (values.min_lane(), values, values.min_lane())
        };
        let order = or_else(kept, places.order(), f64::INFINITY);
        let order = or_else(Some(keys.equals(V::splat(key))), order, f64::INFINITY);
        (R::splat(value), R::splat(order.min_lane()))
    }
}

impl<V: Vector> Onto<Apart<V>> for V {
    #[inline(always)]
    fn from_lanes(values: V) -> V {
        values
    }

    #[inline(always)]
    fn from_doubles(values: V::Wide) -> V::Wide {
        values
    }

    #[inline(always)]
    fn added_to(self, sums: V, kept: Option<V::Mask>) -> V {
        match kept {
            Some(kept) => V::select(kept, sums + self, sums),
            None => sums + self,
        }
    }

    #[inline(always)]
    fn wide_sums(values: V::Wide) -> V::Wide {
        values
    }

    #[inline(always)]
    fn least_by(self, places: impl Places<V>, kept: Option<V::Mask>) -> (V, V) {
        (
            or_else(kept, self, f64::INFINITY),
            or_else(kept, places.order(), f64::INFINITY),
        )
    }
}
