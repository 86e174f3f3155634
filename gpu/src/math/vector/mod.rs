//! Groups of floats that are computed together: a GPU thread's registers, or CPU vectors.
//!
//! A back end supplies one register's instructions, and [`Twice`] builds larger groups from it.
//! Everything is inlined, so that on the CPU it takes on the caller's instruction set.

mod exp;
mod extended;
pub mod functions;
mod scalar;
pub(crate) mod series;
mod twice;

use core::ops::{Add, BitAnd, BitOr, Div, Mul, Not, Sub};

use bytemuck::Pod;

pub use extended::Extended;
pub use scalar::Scalar;
pub(crate) use scalar::power_of_two;
pub use twice::{Four, Twice};

/// The most lanes that [`Vector::counting`] supports.
pub const MOST_LANES: usize = 64;

/// A truth value for each lane.
pub trait Mask: Copy + BitAnd<Output = Self> + BitOr<Output = Self> + Not<Output = Self> {}

impl<M: Copy + BitAnd<Output = M> + BitOr<Output = M> + Not<Output = M>> Mask for M {}

/// Lanes of `f32` or `f64`. Methods named `fast_` may differ between processors by a few units in the last
/// place; all others give the same bits everywhere.
///
/// # Safety
/// The type is [`Vector::LANES`] values of `f32` or `f64` and nothing else. Its methods compute what they say,
/// as comparisons decide which bin, leaf or row is read without a check.
pub unsafe trait Vector:
    Pod + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    type Scalar: Scalar;
    type Mask: Mask;
    /// The hardware register that this is made of.
    type Register: Vector<Scalar = Self::Scalar>;
    /// The same lanes in `f64`.
    type Wide: Vector<Scalar = f64>;

    const LANES: usize = size_of::<Self>() / size_of::<Self::Scalar>();

    fn splat(value: Self::Scalar) -> Self;
    fn mul_add(self, factor: Self, addend: Self) -> Self;
    fn sqrt(self) -> Self;
    fn less(self, other: Self) -> Self::Mask;
    fn at_most(self, other: Self) -> Self::Mask;
    fn equals(self, other: Self) -> Self::Mask;
    fn select(mask: Self::Mask, yes: Self, no: Self) -> Self;
    fn any(mask: Self::Mask) -> bool;
    fn widen(self) -> Self::Wide;
    /// Adds the integer in the lowest bits of `rounded` to the exponent field.
    fn shift_exponent(self, rounded: Self) -> Self;
    fn repeat_register(register: Self::Register) -> Self;
    /// The registers, added as a balanced tree.
    fn sum_registers(self) -> Self::Register;
    /// The least of the registers, lane by lane, given that none is NaN.
    fn min_registers(self) -> Self::Register;

    /// Each lane's truth, as the bit of its number.
    #[inline(always)]
    fn bits(mask: Self::Mask) -> u64 {
        let ones = Self::select(mask, Self::constant(1.0), Self::constant(0.0));
        let bit =
            |lane: usize| u64::from(ones.lanes()[lane] != Self::Scalar::constant(0.0)) << lane;
        (0..Self::LANES).fold(0, |bits, lane| bits | bit(lane))
    }

    /// The lanes that have a bit, in order, and then any others.
    #[inline(always)]
    fn compressed(self, bits: u32) -> Self {
        let (mut kept, mut length) = (self, 0);
        for lane in 0..Self::LANES {
            kept.lanes_mut()[length] = self.lanes()[lane];
            length += (bits >> lane & 1) as usize;
        }
        kept
    }

    /// The floor. A back end that has an instruction for it does better to use that.
    #[inline(always)]
    fn rounded_down(self) -> Self {
        // From here up every float is an integer, so adding it rounds to one.
        let large = Self::constant(power_of_two(Self::Scalar::MANTISSA_BITS));
        let shifter = Self::select(self.less(Self::constant(0.0)), large.negated(), large);
        let nearest = (self + shifter) - shifter;
        let floor = Self::select(self.less(nearest), nearest - Self::constant(1.0), nearest);
        // An integer stays as it is, so that zero keeps its sign.
        let has_fraction = self.magnitude().less(large) & floor.less(self);
        Self::select(has_fraction, floor, self)
    }

    /// `self + (u - v)^2`, with the square fused.
    #[inline(always)]
    fn add_squared_difference(self, u: Self, v: Self) -> Self {
        let difference = u - v;
        difference.mul_add(difference, self)
    }

    /// [`Vector::sqrt`] of a value that is zero, or finite and at least [`Scalar::TINY_SQUARE`].
    #[inline(always)]
    fn sqrt_in_range(self) -> Self {
        self.sqrt()
    }

    /// The root to within 2^-18 of itself, which differs between processors. Subnormal arguments may count as zero.
    #[inline(always)]
    fn rough_sqrt(self) -> Self {
        self.sqrt()
    }

    /// `1 / sqrt(self)`. Arguments below twice the least normal number may count as zero.
    #[inline(always)]
    fn fast_rsqrt(self) -> Self {
        Self::constant(1.0) / self.sqrt()
    }

    /// [`Vector::fast_rsqrt`] of a value that is zero, or finite and at least [`Scalar::TINY_SQUARE`].
    #[inline(always)]
    fn fast_rsqrt_in_range(self) -> Self {
        self.fast_rsqrt()
    }

    /// `1 / self`. Subnormal arguments and results may count as zero.
    #[inline(always)]
    fn fast_recip(self) -> Self {
        Self::constant(1.0) / self
    }

    /// `self / divisor`, with the limits of [`Vector::fast_recip`].
    #[inline(always)]
    fn fast_div(self, divisor: Self) -> Self {
        self / divisor
    }

    #[inline(always)]
    fn fast_exp(self) -> Self {
        self.exp()
    }

    /// [`Vector::fast_exp`] of a multiple, for which a GPU needs no further multiplication.
    #[inline(always)]
    fn fast_exp_times(self, factor: f64) -> Self {
        let in_base_two = Self::constant(factor * core::f64::consts::LOG2_E);
        exp::fast_exp_times(self, Self::constant(factor), in_base_two)
    }

    /// The same for a factor that is known only at run time, and that no loop changes.
    #[inline(always)]
    fn fast_exp_of_product(self, factor: Self) -> Self {
        let in_base_two = factor * Self::constant(core::f64::consts::LOG2_E);
        exp::fast_exp_times(self, factor, in_base_two)
    }

    /// `e^self`, or zero where that would be subnormal.
    #[inline(always)]
    fn exp(self) -> Self {
        exp::exp(self)
    }

    #[inline(always)]
    fn constant(value: f64) -> Self {
        Self::splat(Self::Scalar::from_f64(value))
    }

    /// `first`, `first + 1`, and so on.
    #[inline(always)]
    fn counting(first: u32) -> Self {
        Self::load(Self::Scalar::COUNTING) + Self::splat(Self::Scalar::from_u32(first))
    }

    /// The first [`Vector::LANES`] of `values`.
    #[inline(always)]
    fn load(values: &[Self::Scalar]) -> Self {
        let lanes = &values[..Self::LANES];
        // SAFETY: `lanes` has the size of `Self`, for which any bits are valid.
        unsafe { lanes.as_ptr().cast::<Self>().read_unaligned() }
    }

    #[inline(always)]
    fn lanes(&self) -> &[Self::Scalar] {
        bytemuck::cast_slice(core::slice::from_ref(self))
    }

    #[inline(always)]
    fn lanes_mut(&mut self) -> &mut [Self::Scalar] {
        bytemuck::cast_slice_mut(core::slice::from_mut(self))
    }

    /// Combines the lanes one by one. The compiler makes vector instructions of a simple function.
    #[inline(always)]
    fn zip_lanes(
        mut self,
        other: Self,
        combine: impl Fn(Self::Scalar, Self::Scalar) -> Self::Scalar + Copy,
    ) -> Self {
        for lane in 0..Self::LANES {
            self.lanes_mut()[lane] = combine(self.lanes()[lane], other.lanes()[lane]);
        }
        self
    }

    #[inline(always)]
    fn map_lanes(self, map: impl Fn(Self::Scalar) -> Self::Scalar + Copy) -> Self {
        self.zip_lanes(
            self,
            #[inline(always)]
            move |lane, _| map(lane),
        )
    }

    #[inline(always)]
    fn magnitude(self) -> Self {
        self.map_lanes(Scalar::abs)
    }

    /// [`Vector::greater`], given that `self` is not NaN, and that neither is -0.
    #[inline(always)]
    fn greatest(self, other: Self) -> Self {
        self.greater(other)
    }

    /// [`Vector::lesser`], given that neither is NaN. Of two zeros it gives either.
    #[inline(always)]
    fn least(self, other: Self) -> Self {
        self.lesser(other)
    }

    #[inline(always)]
    fn negated(self) -> Self {
        Self::constant(-0.0) - self
    }

    /// Zero where the factor is, so that their product is zero even if this is infinite or NaN.
    #[inline(always)]
    fn unless_zero(self, factor: Self) -> Self {
        let zero = Self::constant(0.0);
        Self::select(factor.equals(zero), zero, self)
    }

    /// The lesser; `self` if either is NaN.
    #[inline(always)]
    fn lesser(self, other: Self) -> Self {
        Self::select(other.less(self), other, self)
    }

    /// The greater; `self` if either is NaN.
    #[inline(always)]
    fn greater(self, other: Self) -> Self {
        Self::select(self.less(other), other, self)
    }

    /// The least lane, given that none is NaN.
    #[inline(always)]
    fn min_lane(self) -> Self::Scalar {
        let register = self.min_registers();
        let mut least = register.lanes()[0];
        for lane in 1..Self::Register::LANES {
            least = least.lesser(register.lanes()[lane]);
        }
        least
    }
}
