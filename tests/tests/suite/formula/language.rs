//! What formulas mean.

use std::f64::consts::PI;

use equipment::on_every_device;
use tuplewise::{Device, Formula};

use super::{of_lists, same_bits, values};

on_every_device!(special_values, parameters_change_without_a_new_kernel);

/// For a = 2, b = 3 and c = -7.
const CASES: [(&str, f64); 64] = [
    ("-a^2", -4.0),
    ("(-a)^2", 4.0),
    ("a^b^a", 512.0),
    ("a**b**a", 512.0),
    ("a^-b", 0.125),
    ("-a^-a^a", -0.0625),
    ("a^0 + 0^0", 2.0),
    ("c^b", -343.0),
    ("(a*8)^0.5 + (a+a)^1.5 + (a+a)^-1.5", 12.125),
    ("b^20", 3_486_784_401.0),
    ("a-b-c", 6.0),
    ("12/a/b", 2.0),
    ("a+b*c", -19.0),
    ("a*-b", -6.0),
    ("a--b", 5.0),
    ("+a - +b", -1.0),
    ("\u{2212}a \u{2212} 1", -3.0),
    ("c%b", 2.0),
    ("-c%-b", -2.0),
    ("-a%b", 1.0),
    ("a*b%4", 2.0),
    ("7.5%a", 1.5),
    ("a<b", 1.0),
    ("a>b", 0.0),
    ("a<=2", 1.0),
    ("a>=b", 0.0),
    ("a+1==b", 1.0),
    ("a!=b", 1.0),
    ("c<a<b", 1.0),
    ("c<b<a", 0.0),
    ("b>a>=2>c", 1.0),
    ("a<b || a>b && c>0", 1.0),
    ("(a<b || a>b) && c>0", 0.0),
    ("!(a<b)", 0.0),
    ("!a", 0.0),
    ("!!c", 1.0),
    ("a && c", 1.0),
    ("!(a-2) && b", 1.0),
    ("(a<b)*c", -7.0),
    ("if(a<b, a, b)", 2.0),
    ("if(a-2, 1/0, c)", -7.0),
    ("min(a, b, c, 0)", -7.0),
    ("max(a,b)", 3.0),
    ("abs(c) + floor(c/a)", 3.0),
    ("ceil(c/a) + 10*ceil(b/a)", 17.0),
    ("round(c/a) + 10*round(b/a) + 100*round(5/a)", 216.0),
    ("log2(a^10) + log10(b - 2) + log10(1/(a*500))", 7.0),
    ("acos(a-b) + acos(b-a)", PI),
    ("asin(a-b)", -PI / 2.0),
    ("atan2(a, 0) - atan2(0, c)", -PI / 2.0),
    ("pow(a, b) + sqrt(a*8)", 12.0),
    ("SQRT(a+2) * Pi", 2.0 * PI),
    ("log(a-1) + sin(a-2) + cos(a-2) + exp(a-2) + erfc(a-2)", 3.0),
    ("near(a/10 + 0.1, b/10)", 1.0),
    ("a/10 + 0.1 == b/10", 0.0),
    ("near(a/10 + 0.1 - b/10, 0)", 1.0),
    ("near(a, 2.000001)", 0.0),
    ("near(a, b, 1) + near(a, b, 0.9)", 1.0),
    ("near(a/0, b/0) + near(a/0, b) + near(a/0, c/0)", 1.0),
    (".5 + 1. + 2e1 + 1.5E-1*20", 24.5),
    (" \ta\n*\u{a0}b ", 6.0),
    ("c0 + c2", -5.0),
    ("A * B", 6.0),
    ("7", 7.0),
];

#[test]
fn formulas_mean_what_mathematics_does() {
    for (text, expected) in CASES {
        let found = values::<f64>(
            &Device::cpu(),
            &of_lists(3, text),
            &[&[2.0], &[3.0], &[-7.0]],
        );
        assert_eq!(found, [expected], "{text}");

        // Parameters are folded on the host, by other code.
        let folded = Formula::new(
            &text
                .replace("c0", "a")
                .replace("c2", "c")
                .replace("A * B", "a * b"),
        );
        let folded = folded.unwrap().set("a", 2.0).set("b", 3.0).set("c", -7.0);
        assert_eq!(
            values::<f64>(&Device::cpu(), &folded, &[&[0.0]]),
            [expected],
            "{text}"
        );
    }
}

fn special_values(device: &Device) {
    let (nan, inf) = (f64::NAN, f64::INFINITY);
    for (text, expected) in [
        ("min(a, 1) + 0*max(1, a)", [nan, nan, 0.0, -2.0]),
        ("(a<1) + 2*(a>=1) + 4*(a!=a)", [4.0, 2.0, 1.0, 1.0]),
        ("if(a, 1/a, 5)", [nan, 0.0, 5.0, -0.5]),
        ("sqrt(a) - log(a)", [nan, nan, inf, nan]),
        ("log2(a) + log10(a)", [nan, inf, -inf, nan]),
        ("asin(a) + 0*acos(a)", [nan, nan, 0.0, nan]),
        ("atan2(-0*(a==a), a)", [nan, -0.0, -0.0, -PI]),
        ("round(a/8) + ceil(a/8)", [nan, inf, 0.0, -0.0]),
        ("a^0 + 1%a", [nan, 2.0, nan, 0.0]),
    ] {
        let found = values(device, &of_lists(1, text), &[&[nan, inf, 0.0, -2.0]]);
        assert!(same_bits(&found, &expected), "{text}: {found:?}");
    }
}

fn parameters_change_without_a_new_kernel(device: &Device) {
    let mut formula = of_lists(1, "a^k + a/(k-1) - k");
    for (k, expected) in [(2.0, 18.0), (3.0, 63.0), (0.5, -6.5), (0.0, -3.0)] {
        formula = formula.set("k", k);
        assert_eq!(values::<f64>(device, &formula, &[&[4.0]]), [expected]);
    }
}

#[test]
fn a_kernel_depends_on_no_parameter_and_holds_no_text() {
    use tuplewise::internal::{pairs_formula_kernel, with_options};
    use tuplewise_gpu::ops::reduce::Statistics;
    use tuplewise_gpu::schedule::pairs::Variant;

    let variant = Variant {
        width: 2,
        attributes: 0,
        weighted: false,
        statistics: Statistics::ALL,
    };
    let formula = Formula::new("secret_i * r^hidden / (hidden + 1)")
        .unwrap()
        .columns(["secret", "other"]);
    let options = [0.0, 1.0, 2.0, f64::NAN].map(|value| {
        pairs_formula_kernel::<f32>(variant, &formula.clone().set("hidden", value), (9, 0))
            .unwrap()
            .1
    });
    assert!(options.iter().all(|each| *each == options[0]));

    let ptx = with_options(
        include_str!("../../../../host/ptx/formula_pairs_f32.ptx"),
        &options[0],
    );
    assert!(ptx.contains("%step") && !ptx.contains("secret") && !ptx.contains("hidden"));
}

#[test]
fn a_column_or_a_parameter_can_have_a_functions_name() {
    for name in [
        "round", "ceil", "log2", "log10", "asin", "acos", "atan2", "floor",
    ] {
        let formula = Formula::new(&format!("{name} + round({name} / 2)")).unwrap();
        assert!(formula.names().eq([name]));
        let (column, parameter) = (formula.clone().columns([name]), formula.set(name, 5.0));
        assert_eq!(values::<f64>(&Device::cpu(), &column, &[&[5.0]]), [7.0]);
        assert_eq!(values::<f64>(&Device::cpu(), &parameter, &[&[0.0]]), [7.0]);
    }
}

#[test]
fn names_are_listed_once() {
    let formula = Formula::new("if(a + b == k, sin(a), c) + (d != 1) + (e < 2)").unwrap();
    assert!(formula.names().eq(["a", "b", "k", "c", "d", "e"]));
}
