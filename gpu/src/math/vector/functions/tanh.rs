//! The hyperbolic tangent: `1 - 2 / (e^2x + 1)`, and a polynomial where that would cancel.

use super::bits::times_sign;
use super::exponential::exp_in_range;
use super::polynomial::polynomial;
use crate::math::vector::Vector;

/// Where the polynomial's fit ends.
const NEAR: f64 = 0.625;
/// From here the result rounds to 1.
const SATURATED: f64 = 20.0;

/// The hyperbolic tangent, within 2 ulp.
#[inline(always)]
pub fn tanh<V: Vector>(x: V) -> V {
    let one = V::constant(1.0);
    let a = x.magnitude().lesser(V::constant(SATURATED));
    let square = a * a;
    let near = polynomial! { square;
        f32: [-3.3333284e-1, 1.3331486e-1, -5.3743172e-2, 2.0649709e-2, -5.716203e-3],
        f64: [
            -3.3333333333332876e-1, 1.333333333326475e-1, -5.3968253932421995e-2,
            2.1869487600832287e-2, -8.863221306687026e-3, 3.591991482665248e-3,
            -1.4549700767241271e-3, 5.863513122079391e-4, -2.286310929984294e-4,
            7.721694293811945e-5, -1.610653654141433e-5,
        ],
    };
    let near = (near * square).mul_add(a, a);
    let far = one - V::constant(2.0) / (exp_in_range(a + a) + one);
    // NaN takes the polynomial, which keeps it.
    times_sign(V::select(V::constant(NEAR).less(a), far, near), x)
}
