//! What each operation means, without the library's arithmetic.

use tuplewise_gpu::ops::formula::Operation::{self, *};

/// Every order of a few numbers, so that no two arguments can change places unseen. `f32` holds each.
pub fn arguments(operation: Operation) -> Vec<[f64; 3]> {
    let mut numbers = vec![0.375, 1.75, 3.0, -2.5];
    if !matches!(operation, FastDivide | FastInverseSqrt) {
        numbers.extend([0.0, f64::NAN]);
    }
    // Takes the branches that reduce a large argument.
    if matches!(operation, Sin | Cos | Modulo) {
        numbers.push(1_234_567_168.0);
    }
    // Takes the far side of a half.
    if matches!(operation, Asin | Acos) {
        numbers.extend([0.875, -0.625, -1.0]);
    }
    let count = numbers.len();
    let places = |row: usize| [0, 1, 2].map(|place| numbers[row / count.pow(place) % count]);
    let rows = 0..count.pow(operation.arguments() as u32);
    rows.map(places).collect()
}

pub fn value(operation: Operation, [a, b, c]: [f64; 3]) -> f64 {
    match operation {
        Add => a + b,
        Subtract => a - b,
        Multiply => a * b,
        MultiplyAdd => a.mul_add(b, c),
        Divide | FastDivide => a / b,
        // With the divisor's sign.
        Modulo => (a % b + b) % b,
        Power => a.powf(b),
        Negate => -a,
        Sqrt => a.sqrt(),
        FastInverseSqrt => 1.0 / a.sqrt(),
        Exp | FastExp => a.exp(),
        FastExpOfProduct => (a * b).exp(),
        Log => a.ln(),
        Log2 => a.log2(),
        Log10 => a.log10(),
        Sin => a.sin(),
        Cos => a.cos(),
        Asin => a.asin(),
        Acos => a.acos(),
        Atan2 => a.atan2(b),
        Tanh => a.tanh(),
        Erf => libm::erf(a),
        Erfc => libm::erfc(a),
        Abs => a.abs(),
        Floor => a.floor(),
        Ceil => a.ceil(),
        Round => a.round_ties_even(),
        Min | Max if a.is_nan() || b.is_nan() => f64::NAN,
        Min => a.min(b),
        Max => a.max(b),
        Less => (a < b).into(),
        AtMost => (a <= b).into(),
        // No two of the numbers are near.
        Equal | Near => (a == b).into(),
        Unequal => (a != b).into(),
        Within => (a == b || (a - b).abs() <= c).into(),
        And => (a != 0.0 && b != 0.0).into(),
        Or => (a != 0.0 || b != 0.0).into(),
        Not => (a == 0.0).into(),
        If if a != 0.0 => b,
        If => c,
        NearestImage if b - a.abs() < a.abs() => a - b * a.signum(),
        NearestImage => a,
    }
}
