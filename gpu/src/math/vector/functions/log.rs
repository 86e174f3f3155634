//! The natural logarithm: `log x = n ln 2 + log(1 + f)`, where `1 + f` is near 1.

use core::f64::consts::LN_2;

use super::bits::factor_and_exponent;
use super::polynomial::polynomial;
use crate::math::vector::Vector;

/// The natural logarithm, within 1.5 ulp.
#[inline(always)]
pub fn log<V: Vector>(x: V) -> V {
    let (zero, infinity) = (V::constant(0.0), V::constant(f64::INFINITY));
    let (factor, exponent) = factor_and_exponent(x);
    let f = factor - V::constant(1.0);
    // `(log(1 + f) - f) / f^2`. A shorter series would cost a division.
    let curvature = polynomial! { f;
        f32: [
            -4.999999e-1, 3.3333948e-1, -2.5001785e-1, 1.9962157e-1, -1.657003e-1, 1.4916763e-1,
            -1.4309868e-1, 8.7405376e-2,
        ],
        f64: [
            -4.999999999999997e-1, 3.333333333332809e-1, -2.5000000000012723e-1,
            2.0000000001742685e-1, -1.6666666666227023e-1, 1.428571408706537e-1,
            -1.2499999831918114e-1, 1.1111122024019421e-1, -1.0000018124290291e-1,
            9.090583103254085e-2, -8.332553099268372e-2, 7.697714330914035e-2,
            -7.160251137138468e-2, 6.621566758666976e-2, -6.0411564800179667e-2,
            5.973775924702776e-2, -6.787114488975633e-2, 6.3245123712297e-2, -2.8294701496069583e-2,
        ],
    };
    let value = exponent.mul_add(V::constant(LN_2), (curvature * f).mul_add(f, f));

    let value = V::select(x.less(infinity), value, x);
    let value = V::select(x.less(zero), V::constant(f64::NAN), value);
    V::select(x.equals(zero), V::constant(f64::NEG_INFINITY), value)
}
