//! Derivatives, against differences of the exact value and against known answers.

use tuplewise_gpu::ops::formula::{PairVariables, Purpose, VARIABLES};

use super::{Compiled, Formula};
use crate::runtime::program::{Program, Step, apply};

const WIDTH: usize = 3;
/// Two points' `x`, `y`, `z`, and the attribute `q`.
type Points = [[f64; WIDTH + 1]; 2];

fn compiled_with(text: &str, k: f64) -> Compiled {
    let formula = Formula::new(text).unwrap().columns(["x", "y", "z", "q"]);
    Compiled::for_gradient(&formula.set("k", k), WIDTH, 1).unwrap()
}

fn compiled(text: &str) -> Compiled {
    compiled_with(text, 1.5)
}

/// The value of each step.
fn run(compiled: &Compiled, program: &Program, points: Points, axis: usize) -> Vec<f64> {
    let [p, q] = points;
    let square: f64 = (0..WIDTH).map(|k| (p[k] - q[k]).powi(2)).sum();
    let dot = (0..WIDTH).map(|k| p[k] * q[k]).sum();
    let mut operands = vec![square, square.sqrt(), 1.0 / square.sqrt(), dot, 2.0, 5.0];
    operands.extend(compiled.columns.iter().flat_map(|&k| [p[k], q[k]]));
    operands.resize(PairVariables::PLACE_OF_AXIS, f64::NAN);
    let place = compiled.columns.iter().position(|&column| column == axis);
    operands.extend([place.map_or(-1.0, |place| place as f64), p[axis], q[axis]]);
    operands.resize(VARIABLES, f64::NAN);
    operands.extend(&compiled.parameters);
    let mut values = Vec::<f64>::new();
    for &step in &program.0 {
        values.push(match step {
            Step::Operand(number) => operands[number],
            Step::Constant(bits) => f64::from_bits(bits),
            Step::Apply(operation, steps) => apply(operation, steps.map(|step| values[step])),
        });
    }
    values
}

fn result(compiled: &Compiled, purpose: usize, points: Points, axis: usize) -> f64 {
    let values = run(compiled, &compiled.programs[purpose], points, axis);
    values[values.len() - 1]
}

/// By a GPU's programs, after checking that the CPU's one program agrees.
fn derivative(compiled: &Compiled, points: Points, side: usize, axis: usize) -> f64 {
    let of = |purpose| result(compiled, purpose, points, axis);
    let (gradient, direct) = (&compiled.gradient, of(Purpose::BY_I + side));
    let (values, other) = (
        run(compiled, &gradient.program, points, axis),
        points[1 - side][axis],
    );
    let named = gradient.by_coordinates.iter().find(|by| by.axis == axis);
    let joint = gradient.by_dot.map_or(0.0, |step| values[step] * other)
        + named.map_or(0.0, |by| values[by.sides[side]]);
    for (a, b) in [
        (values[gradient.value], of(Purpose::FAST)),
        (values[gradient.slope], of(Purpose::SLOPE)),
        (joint, direct),
    ] {
        assert!(a == b || a.is_nan() && b.is_nan(), "{a} is not {b}");
    }
    of(Purpose::SLOPE) * (points[side][axis] - other) + direct
}

/// Of the six derivatives, how many could be compared: a difference says nothing near a jump or a pole.
fn compare_with_differences(text: &str, compiled: &Compiled, random: &mut fastrand::Rng) -> usize {
    let points: Points = [(); 2].map(|_| std::array::from_fn(|_| 2.0 * random.f64() - 1.0));
    let mut compared = 0;
    for (side, axis) in (0..2 * WIDTH).map(|k| (k / WIDTH, k % WIDTH)) {
        let value = |shift: f64| {
            let mut moved = points;
            moved[side][axis] += shift;
            result(compiled, Purpose::EXACT, moved, axis)
        };
        let [coarse, fine] = [1e-5, 1e-6].map(|h| (value(h) - value(-h)) / (2.0 * h));
        let tolerance = 1e-6 * (1.0 + fine.abs());
        if value(0.0).abs() < 100.0 && fine.is_finite() && (coarse - fine).abs() < tolerance {
            let found = derivative(compiled, points, side, axis);
            assert!(
                (found - fine).abs() < tolerance,
                "`{text}` by axis {axis} of point {side} of {points:?}: {found}, not {fine}"
            );
            compared += 1;
        }
    }
    compared
}

/// Every operation, and each way to lower one. `A`, `B` and `C` stand for arguments.
#[rustfmt::skip]
const SHAPES: &[&str] = &[
    "A + B", "A - B", "A * B", "A / B", "A % B", "-A", "A^B", "A^k", "k^A", "A^0", "A^1", "A^2", "A^3", "A^4",
    "A^-1", "A^-2", "A^-3", "A^0.5", "A^1.5", "A^-0.5", "A^-2.5", "A^0.3", "A^17", "1 / A", "A / k", "A / 3",
    "A / sqrt(B)", "sqrt(A)", "exp(A)", "log(A)", "sin(A)", "cos(A)", "tanh(A)", "erf(A)", "erfc(A)", "abs(A)",
    "floor(A) * B", "min(A, B)", "max(A, B, C)", "if(A < B, B, C)", "if(A > 0.5, B, 0)", "(A <= B) * C",
    "(A == B || !(A != C)) + A", "(A > 0 && near(A, B, 1)) * C", "near(A, B) + C", "A * A - A",
    "log2(A)", "log10(A)", "asin(A / 4)", "acos(A / 4)", "atan2(A, B)", "atan2(A, 2)", "atan2(1, A)",
    "ceil(A) * B", "round(A) * B",
];

const LEAVES: &[&str] = &[
    "r", "r", "r2", "1/r", "dot", "x_i", "x_j", "z_i", "y_j", "q_i", "i", "k", "0.7", "2",
];

fn filled(shape: &str, mut argument: impl FnMut() -> String) -> String {
    ["A", "B", "C"]
        .iter()
        .fold(shape.into(), |text: String, letter| {
            text.replace(letter, &format!("({})", argument()))
        })
}

#[test]
fn each_operation_agrees_with_differences() {
    let mut random = fastrand::Rng::with_seed(1);
    for shape in SHAPES {
        for arguments in [
            ["r", "r2", "1/r"],
            ["r2", "r", "dot"],
            ["dot + x_i", "z_j * q_i + r", "x_j - y_i"],
        ] {
            let mut arguments = arguments.iter();
            let text = filled(shape, || arguments.next().unwrap().to_string());
            let compiled = compiled(&text);
            let compared = (0..30).map(|_| compare_with_differences(&text, &compiled, &mut random));
            assert!(
                compared.sum::<usize>() >= 12,
                "`{text}` was hardly compared"
            );
        }
    }
}

#[test]
fn random_formulas_agree_with_differences() {
    fn formula(depth: u32, random: &mut fastrand::Rng) -> String {
        if depth == 0 || random.u8(..6) == 0 {
            return LEAVES[random.usize(..LEAVES.len())].into();
        }
        // Half are arithmetic, or few would be defined anywhere.
        let shapes = if random.bool() { 4 } else { SHAPES.len() };
        filled(SHAPES[random.usize(..shapes)], || {
            formula(depth - 1, random)
        })
    }
    let (mut random, mut compared) = (fastrand::Rng::with_seed(2), 0);
    for _ in 0..2000 {
        let text = formula(3, &mut random);
        compared += compare_with_differences(&text, &compiled(&text), &mut random);
    }
    assert!(compared > 8000, "only {compared} were compared");
}

/// By `x_i`, at that value of it and with all else 0.
fn derivative_at(text: &str, x: f64) -> f64 {
    derivative(&compiled(text), [[x, 0.0, 0.0, 0.0], [0.0; 4]], 0, 0)
}

#[test]
fn what_is_not_taken_does_no_harm() {
    for (text, x, expected) in [
        ("if(r < 1, sqrt(1 - r), 3 * r)", 2.0, 3.0),
        (
            "if(x_i > 0, log(x_i), x_i) + if(x_i > 1, log(x_i), 0)",
            0.0,
            1.0,
        ),
        ("if(r < 1, if(r < 3, (1 - r)^k, 0), r)", 2.0, 1.0),
        ("min(1 / x_i, 5 + x_i)", 0.0, 1.0),
        ("sqrt(max(1 - r, 0))", 2.0, 0.0),
        ("max(1 - r, 0)^1.5 + max(1 - r, 0)^k", 2.0, 0.0),
        ("exp(-1 / max(1 - r2, 0))", 2.0, 0.0),
        ("1 / (1 + exp(1000 * r))", 2.0, 0.0),
        ("tanh(exp(r) * exp(1000 * r))", 2.0, 0.0),
        ("sqrt(q_i * r2)", 2.0, 0.0),
        ("atan2(exp(1000 * r), r)", 2.0, 0.0),
        ("acos(min(r, 1)) + asin(max(-r, -1))", 2.0, 0.0),
    ] {
        assert_eq!(derivative_at(text, x), expected, "{text}");
    }
}

#[test]
fn powers_and_corners_at_zero() {
    for (text, expected) in [
        ("x_i^k", 0.0),
        ("x_i^(k - 0.5)", 1.0),
        ("x_i^(k - 1.5)", 0.0),
        ("x_i^-k", f64::NEG_INFINITY),
        ("x_i^(2 + x_i)", 0.0),
        ("sqrt(x_i) + x_i^0.3 + abs(x_i)", 0.0),
        ("acos(1 - x_i) + asin(x_i - 1) + atan2(x_i, y_i)", 0.0),
        ("max(x_i, 2 * x_i) + min(4 * x_i, 8 * x_i)", 5.0),
    ] {
        assert_eq!(derivative_at(text, 0.0), expected, "{text}");
    }
}

#[test]
fn an_angle_has_a_derivative_where_squares_leave_the_range() {
    for (text, x) in [("atan2(x_i, 1e200)", 1e200), ("atan2(x_i, 1e-200)", 1e-200)] {
        assert!((derivative_at(text, x) * x - 0.5).abs() < 1e-14, "{text}");
    }
}

#[test]
fn coincident_points_have_a_derivative_if_they_have_a_value() {
    for text in [
        "r",
        "exp(-r)",
        "sqrt(r2)",
        "r^0.5",
        "r^k",
        "r^3",
        "exp(-1/r)",
        "1/(1 + 1/r)",
        "min(1/r, 9)",
        "if(r > 0, r * log(r), 0)",
        "exp(-1/r2)",
        "erf(r)",
        "acos(1 - r)",
        "atan2(1, r)",
        "atan2(1/r, 1)",
    ] {
        assert_eq!(derivative_at(&format!("{text} + x_i"), 0.0), 1.0, "{text}");
    }
    for text in [
        "1/r",
        "1/sqrt(r2)",
        "log(r)",
        "log2(r)",
        "r^-12 - r^-6",
        "r^-k",
        "exp(-r)/r",
    ] {
        assert!(derivative_at(text, 0.0).is_nan(), "{text}");
    }
}

#[test]
fn common_slopes_are_cheap() {
    let (square, inverse) = (
        PairVariables::SQUARED_DISTANCE,
        PairVariables::INVERSE_DISTANCE,
    );
    for (text, variable, most) in [
        ("1/r", inverse, 3),
        ("r2", square, 0),
        ("exp(-k*r2)", square, 5),
        ("4*(r^-12 - r^-6)", square, 18),
        ("1/sqrt(r2 + k)", square, 8),
    ] {
        let compiled = compiled(text);
        let variables = compiled.pair_variables(&[Purpose::FAST, Purpose::SLOPE]);
        assert_eq!(variables.0, 1 << variable, "{text}");
        let gradient = compiled.gradient;
        assert!(
            gradient.instructions() <= most,
            "{text}: {:?}",
            gradient.program
        );
    }
}

#[test]
fn only_coordinates_have_direct_derivatives() {
    for (text, has_direct_derivatives, is_symmetric) in [
        ("k/r", false, true),
        ("dot * r", true, true),
        ("q_i * q_j / r", false, false),
        ("i * r", false, false),
        ("(x_i < 0) * r + floor(dot)", false, false),
        ("z_j", true, false),
    ] {
        let gradient = compiled(text).gradient;
        assert_eq!(
            gradient.has_direct_derivatives(),
            has_direct_derivatives,
            "{text}"
        );
        assert_eq!(gradient.is_symmetric(), is_symmetric, "{text}");
    }
}

#[test]
fn a_new_parameter_makes_no_new_program() {
    let [first, second] = [0.0, 1.0].map(|k| compiled_with("k * r^k + x_i / k", k));
    assert_eq!(first.programs, second.programs);
    assert_ne!(first.parameters, second.parameters);
}

#[test]
fn a_formula_at_the_limit_has_derivatives() {
    let terms: Vec<_> = (1..=150).map(|n| format!("sin(r*x_i+{n})")).collect();
    let text = terms.join("+");
    let compiled = compiled(&text);
    assert!(compiled.instructions(&[Purpose::EXACT]) > 5500);
    assert!(compiled.gradient.instructions() < 12_000);
    let mut random = fastrand::Rng::with_seed(3);
    assert_eq!(compare_with_differences(&text, &compiled, &mut random), 6);
}

#[test]
fn columns_of_words_are_compared_only_by_one_list() {
    let mistake = |text: &str, a: &[&str], b: &[&str]| {
        let formula = Formula::new(text).unwrap().columns(["a", "b"]);
        let formula = formula.words(["a"], a).words(["b"], b);
        let compiled = Compiled::new(super::Scope::Row(2), None, Some(&formula));
        compiled.err().map(|error| error.to_string())
    };
    let (xy, yx) = (&["x", "y"], &["y", "x"]);
    assert_eq!(mistake("a == b", xy, xy), None);
    assert_eq!(mistake("a == 'x' && b == 'x'", xy, yx), None);
    for (text, a, part) in [
        ("a == b", xy, "different lists"),
        ("a == 'x' == b", xy, "different lists"),
        ("a == 'x'", &["x", "x"], "\"x\" twice"),
    ] {
        assert!(mistake(text, a, yx).unwrap().contains(part), "{text}");
    }
    // Parentheses in a word close none outside it.
    let deep = Formula::new(&"(')'+".repeat(100)).unwrap_err();
    assert!(deep.to_string().contains("nest"), "{deep}");
}
