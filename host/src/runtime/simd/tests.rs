//! Each instruction set's operations, lane by lane, against the standard library's. Everything else is one
//! source for all of them, so these are short enough to stand for the suite under QEMU.

use std::array::from_fn;

use fastrand::Rng;
use tuplewise_gpu::math::vector::{MOST_LANES, Scalar, Vector};

use super::{InstructionSet, Simd, Vectorised};

const SPECIAL: [f64; 12] = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    0.5,
    -2.5,
    8388607.5,
    1e-42,
    1e-320,
    f64::INFINITY,
    f64::NEG_INFINITY,
    f64::NAN,
];

/// Three operands, and `mul_add` in their own type.
struct Check<T>([[T; MOST_LANES]; 3], fn(T, T, T) -> T);

impl<T: Scalar> Vectorised<T> for Check<T> {
    type Output = ();

    #[inline(always)]
    fn run<R: Vector<Scalar = T, Register = R>>(self) {
        let Self(operands, mul_add) = self;
        let [a, b, c] = [
            R::load(&operands[0]),
            R::load(&operands[1]),
            R::load(&operands[2]),
        ];
        // Rounding these operations to `f64` first does not change how they round to `f32`.
        let same = |name: &str, found: R, reference: &dyn Fn([f64; 3]) -> f64| {
            for (lane, found) in found.lanes().iter().enumerate() {
                let inputs = operands.map(|operand| operand[lane].widen());
                let (found, expected) = (found.widen(), T::from_f64(reference(inputs)).widen());
                let agree =
                    found.to_bits() == expected.to_bits() || found.is_nan() && expected.is_nan();
                assert!(agree, "{name} of {inputs:?} is {expected}, and not {found}");
            }
        };
        same("splat", R::splat(operands[0][0]), &|_| {
            operands[0][0].widen()
        });
        same("add", a + b, &|[a, b, _]| a + b);
        same("sub", a - b, &|[a, b, _]| a - b);
        same("mul", a * b, &|[a, b, _]| a * b);
        same("div", a / b, &|[a, b, _]| a / b);
        same("sqrt", a.sqrt(), &|[a, ..]| a.sqrt());
        same("floor", a.rounded_down(), &|[a, ..]| a.floor());
        same("mul_add", a.mul_add(b, c), &|inputs| {
            let [a, b, c] = inputs.map(T::from_f64);
            mul_add(a, b, c).widen()
        });
        for (wide, narrow) in a.widen().lanes().iter().zip(a.lanes()) {
            assert_eq!(wide.to_bits(), narrow.widen().to_bits());
        }

        type Test = fn([f64; 3]) -> bool;
        let masks: [(_, _, Test); 6] = [
            ("less", a.less(b), |[a, b, _]| a < b),
            ("at_most", a.at_most(b), |[a, b, _]| a <= b),
            ("equals", a.equals(b), |[a, b, _]| a == b),
            ("not", !a.equals(b), |[a, b, _]| a != b),
            ("and", a.less(b) & b.less(c), |[a, b, c]| a < b && b < c),
            ("or", a.less(b) | b.less(c), |[a, b, c]| a < b || b < c),
        ];
        for (name, mask, test) in masks {
            same(name, R::select(mask, b, c), &|all| {
                all[if test(all) { 1 } else { 2 }]
            });
            let bit = |lane: usize| u64::from(test(operands.map(|it| it[lane].widen()))) << lane;
            let bits: u64 = (0..R::LANES).map(bit).sum();
            assert_eq!((R::bits(mask), R::any(mask)), (bits, bits != 0), "{name}");
            let kept = (0..R::LANES).filter(|lane| bits >> lane & 1 != 0);
            for (lane, found) in kept.zip(a.compressed(bits as u32).lanes()) {
                assert_eq!(found.to_word(), operands[0][lane].to_word(), "{name}");
            }
        }

        // These may be off by a few units in the last place. `exp` is what uses `shift_exponent`.
        let most = R::constant(30.0);
        let x = R::select(a.magnitude().less(most), a, most);
        let square = x.mul_add(x, R::constant(1e-3));
        type Reference = fn(f64) -> f64;
        let approximate: [(_, _, _, Reference); 3] = [
            ("rsqrt", square, square.fast_rsqrt(), |x| x.sqrt().recip()),
            (
                "rsqrt in range",
                square,
                square.fast_rsqrt_in_range(),
                |x| x.sqrt().recip(),
            ),
            ("exp", x, x.exp(), f64::exp),
        ];
        for (name, inputs, found, reference) in approximate {
            for (input, found) in inputs.lanes().iter().zip(found.lanes()) {
                let error = found.widen() / reference(input.widen()) - 1.0;
                let units = error.abs() * 2_f64.powi(T::MANTISSA_BITS);
                assert!(
                    units <= 4.0,
                    "{name} of {} is off by {units}",
                    input.widen()
                );
            }
        }
        assert_eq!(
            R::zeroed().fast_rsqrt_in_range().lanes()[0].widen(),
            f64::INFINITY
        );
    }
}

fn check<T: Simd>(mul_add: fn(T, T, T) -> T) {
    let mut random = Rng::with_seed(1);
    let mut value = || match random.u8(0..4) {
        0 => SPECIAL[random.usize(..SPECIAL.len())],
        1 => random.i8(-2..3).into(),
        2 => 60.0 * random.f64() - 30.0,
        _ => (random.f64() - 0.5) * 2_f64.powi(random.i32(-T::MAX_EXPONENT..T::MAX_EXPONENT)),
    };
    for instruction_set in InstructionSet::available() {
        println!("with {instruction_set:?}");
        for _ in 0..500 {
            let operands = from_fn(|_| from_fn(|_| T::from_f64(value())));
            T::dispatch(instruction_set, Check(operands, mul_add));
        }
    }
}

#[test]
fn every_instruction_set_agrees_with_plain_arithmetic() {
    #[cfg(target_arch = "aarch64")]
    assert_eq!(InstructionSet::best().0, super::Kind::Neon);
    check(f32::mul_add);
    check(f64::mul_add);
}
