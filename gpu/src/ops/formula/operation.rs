//! The steps that formulas are made of. A condition is a number: 1 or 0, and true unless it is 0.

use crate::Real;
use crate::math::vector::{Vector, functions};
use crate::ops::real::Lanes;

/// One [`Operation`] as a type, so that a loop can be compiled for it.
pub trait Apply: 'static {
    const OPERATION: Operation;

    /// Arguments past its [number](Operation::arguments) are ignored.
    fn apply<V: Vector>(a: V, b: V, c: V) -> V;
}

/// Something to do with whichever [`Apply`] an operation stands for.
pub trait Visitor {
    type Output;

    fn visit<A: Apply>(self) -> Self::Output;
}

macro_rules! operations {
    ($($name:ident($($argument:ident),*), $instructions:literal = $value:expr;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Operation {
            $($name,)*
        }

        impl Operation {
            pub const ALL: &[Self] = &[$(Self::$name),*];

            pub const fn arguments(self) -> usize {
                match self {
                    $(Self::$name => [$(stringify!($argument)),*].len(),)*
                }
            }

            /// Roughly, on a GPU in `f32`.
            pub const fn instructions(self) -> u32 {
                match self {
                    $(Self::$name => $instructions,)*
                }
            }

            #[inline(always)]
            pub fn accept<V: Visitor>(self, visitor: V) -> V::Output {
                match self {
                    $(Self::$name => visitor.visit::<operations::$name>(),)*
                }
            }
        }

        pub mod operations {
            $(pub struct $name;)*
        }

        $(
            impl Apply for operations::$name {
                const OPERATION: Operation = Operation::$name;

                #[inline(always)]
                fn apply<V: Vector>(a: V, b: V, c: V) -> V {
                    let ($($argument,)* ..) = (a, b, c);
                    $value
                }
            }

            // Kernels in form only: the host copies their bodies.
            #[cfg(all(target_arch = "nvptx64", tuplewise_module = "operations"))]
            const _: () = {
                #[unsafe(export_name = concat!(stringify!($name), "_f32"))]
                extern "ptx-kernel" fn single() {
                    fragment::<f32, operations::$name>();
                }

                #[unsafe(export_name = concat!(stringify!($name), "_f64"))]
                extern "ptx-kernel" fn double() {
                    fragment::<f64, operations::$name>();
                }
            };
        )*
    };
}

operations! {
    Add(a, b), 1 = a + b;
    Subtract(a, b), 1 = a - b;
    Multiply(a, b), 1 = a * b;
    MultiplyAdd(a, b, c), 1 = a.mul_add(b, c);
    Divide(a, b), 12 = a / b;
    FastDivide(a, b), 2 = a.fast_div(b);
    Modulo(a, b), 40 = functions::modulo(a, b);
    Power(a, b), 120 = functions::pow(a, b);
    Negate(a), 1 = a.negated();
    Sqrt(a), 12 = a.sqrt();
    FastInverseSqrt(a), 1 = a.fast_rsqrt();
    Exp(a), 20 = a.exp();
    FastExp(a), 2 = a.fast_exp();
    FastExpOfProduct(a, b), 2 = a.fast_exp_of_product(b);
    Log(a), 30 = functions::log(a);
    Log2(a), 60 = functions::log2(a);
    Log10(a), 60 = functions::log10(a);
    Sin(a), 35 = functions::sin(a);
    Cos(a), 35 = functions::cos(a);
    Asin(a), 35 = functions::asin(a);
    Acos(a), 35 = functions::acos(a);
    Atan2(a, b), 45 = functions::atan2(a, b);
    Tanh(a), 40 = functions::tanh(a);
    Erf(a), 45 = functions::erf(a);
    Erfc(a), 70 = functions::erfc(a);
    Abs(a), 1 = a.magnitude();
    Floor(a), 1 = functions::floor(a);
    Ceil(a), 2 = functions::ceil(a);
    Round(a), 7 = functions::round(a);
    Min(a, b), 3 = Lanes::<V, true>(a).minimum(Lanes(b)).0;
    Max(a, b), 3 = Lanes::<V, true>(a).maximum(Lanes(b)).0;
    Less(a, b), 1 = number::<V>(a.less(b));
    AtMost(a, b), 1 = number::<V>(a.at_most(b));
    Equal(a, b), 1 = number::<V>(a.equals(b));
    Unequal(a, b), 1 = number::<V>(!a.equals(b));
    Near(a, b), 7 = within(a, b, tolerance(a, b));
    Within(a, b, c), 3 = within(a, b, c);
    And(a, b), 2 = number::<V>(!(is_zero(a) | is_zero(b)));
    Or(a, b), 2 = number::<V>(!(is_zero(a) & is_zero(b)));
    Not(a), 1 = number::<V>(is_zero(a));
    If(a, b, c), 2 = V::select(is_zero(a), c, b);
    NearestImage(a, b), 5 = crate::math::periodic::nearest_image(a, b);
}

#[inline(always)]
fn number<V: Vector>(condition: V::Mask) -> V {
    V::select(condition, V::constant(1.0), V::constant(0.0))
}

#[inline(always)]
fn is_zero<V: Vector>(value: V) -> V::Mask {
    value.equals(V::constant(0.0))
}

/// Equal infinities are within any tolerance, though their difference is NaN.
#[inline(always)]
fn within<V: Vector>(a: V, b: V, tolerance: V) -> V {
    number::<V>((a - b).magnitude().at_most(tolerance) | a.equals(b))
}

/// Room for many roundings. It follows the lesser magnitude, so that no number is near an infinity.
#[inline(always)]
fn tolerance<V: Vector>(a: V, b: V) -> V {
    let share = if size_of::<V::Scalar>() == 4 {
        1e-6
    } else {
        1e-12
    };
    let magnitude = a.magnitude().lesser(b.magnitude());
    let is_finite = magnitude.less(V::constant(f64::INFINITY));
    let scale = V::select(is_finite, magnitude, V::constant(0.0)).greater(V::constant(1.0));
    scale * V::constant(share)
}

#[cfg(all(target_arch = "nvptx64", tuplewise_module = "operations"))]
#[inline(always)]
fn fragment<T: crate::math::vector::Scalar, A: Apply>() {
    let [a, b, c] = crate::arch::formula::arguments::<T>();
    crate::arch::formula::result(A::apply(a, b, c));
}
