//! The error function and its complement.

use super::bits::times_sign;
use super::exponential::{Reduced, curvature, exp_in_range, reduce};
use super::polynomial::{by_type, polynomial};
use crate::math::vector::Vector;

/// The error function, within 2 ulp.
#[inline(always)]
pub fn erf<V: Vector>(x: V) -> V {
    let one = V::constant(1.0);
    // From here the result rounds to 1.
    let a = x.magnitude().lesser(by_type(4.0, 6.0));
    let square = a * a;
    // `erf(a) / a - 1`, up to 1.
    let near = polynomial! { square;
        f32: [
            1.2837917e-1, -3.7612626e-1, 1.1283579e-1, -2.6853347e-2, 5.187162e-3, -7.997853e-4,
            7.806903e-5,
        ],
        f64: [
            1.2837916709551256e-1, -3.761263890318335e-1, 1.1283791670937163e-1,
            -2.6866170641983916e-2, 5.223977596839299e-3, -8.548325484462007e-4,
            1.2055280302554429e-4, -1.4924458321705782e-5, 1.6444014633916577e-6,
            -1.6182594890701384e-7, 1.360911431839169e-8, -7.590776436849659e-10,
        ],
    };
    let excess = a - one;
    let log_of_complement = polynomial! { excess;
        f32: [-1.8496056, -2.63896, -8.43218e-1, -4.1047417e-2, 9.046674e-3, -1.1571087e-3],
        f64: [
            -1.8496055099332485, -2.638967514234723, -8.431072563622546e-1, -4.1561097965797766e-2,
            1.0033824544080245e-2, -1.9778971922420237e-3, 2.373000417411647e-4,
            2.6341632749118865e-5, -2.7286949332514546e-5, 9.79416523972785e-6,
            -2.2567410266255075e-6, 2.9762292123313417e-7, 7.705833705689624e-9,
            -1.3798319410255853e-8, 3.192287949536618e-9, -3.6190947417279983e-10,
            1.7367820368128488e-11,
        ],
    };
    let far = one - exp_in_range(log_of_complement);
    // NaN takes the polynomial, which keeps it.
    times_sign(V::select(one.less(a), far, near.mul_add(a, a)), x)
}

/// `1 - erf(x)` within 4 ulp, or zero where that would be subnormal.
#[inline(always)]
pub fn erfc<V: Vector>(x: V) -> V {
    let (zero, one, four) = (V::constant(0.0), V::constant(1.0), V::constant(4.0));
    let a = x.magnitude();

    // `erfc(a) = e^(-a^2) u P(u - 1/2)`, where `u = 4 / (a + 4)`. Going through `1 - u` rounds `u`
    // so that both differences are exact.
    let complement = one - four / (a + four);
    let u = one - complement;
    let centred = V::constant(0.5) - complement;
    let fitted = polynomial! { centred;
        f32: [
            2.7399892e-1, 4.8827448e-1, 7.7320665e-1, 1.0816823, 1.3236406, 1.3930365, 1.2129948,
            8.438172e-1, 5.033356e-1, -2.1480018e-1,
        ],
        f64: [
            2.7399891525012277e-1, 4.88274364540441e-1, 7.732087022652548e-1, 1.0817076626264879,
            1.3234063515084067, 1.392087497917122, 1.222104238840679, 8.438417069538225e-1,
            3.9117154998582254e-1, 3.596273749824197e-2, -1.1649320208500846e-1,
            -9.052835225884583e-2, -3.726565365825431e-3, 3.863161182951622e-2,
            1.9265594965196354e-2, -1.1723329488435564e-2, -1.4061739932840123e-2,
            2.866921588294687e-3, 8.665522986651499e-3, -1.5562523810032601e-3,
            -4.347328660751825e-3, 2.1212365901993662e-3,
        ],
    };
    let scaled = u * fitted;

    // The relative error of `u` reaches the result about `1 + 3.5 u^2` times over. The exponent's
    // low word undoes that, and the rounding of the square.
    let u_error = (a * V::constant(-0.25)).mul_add(u, complement);
    let sensitivity = (u * u).mul_add(V::constant(3.5), one);
    let square = a * a;
    let correction = u_error.mul_add(sensitivity, a.negated().mul_add(a, square));
    let Reduced { rounded, high, low } = reduce(square.negated(), correction);
    let r = high + low;
    let growth = (r * r).mul_add(curvature(r), r);
    let tail = scaled.mul_add(growth, scaled).shift_exponent(rounded);

    let last_normal = by_type(9.194549, 26.543258454250978);
    let zero_or_nan = a.lesser(zero);
    let tail = V::select(a.at_most(last_normal), tail, zero_or_nan);
    V::select(x.less(zero), V::constant(2.0) - tail, tail)
}
