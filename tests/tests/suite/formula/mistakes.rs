//! A mistake gets its cause and its place.

use proptest::prelude::*;
use tuplewise::reductions::Sum;
use tuplewise::{Device, Error, Formula, Result, Table};

fn on_pairs(text: &str) -> Result<f64> {
    let formula = Formula::new(text)?
        .columns(["x", "y", "charge"])
        .set("kappa", 1.0);
    let device = Device::cpu();
    device
        .pairs(&[[0.0, 0.0], [3.0, 4.0]])
        .attributes(&[1.0, 2.0])
        .reduce(&formula, Sum)
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: Result<T>, cause: &str, at: usize) {
    let error = outcome.unwrap_err();
    assert!(
        matches!(error, Error::InvalidFormula { place, .. } if place == at),
        "{error:?}"
    );
    assert!(error.to_string().contains(cause), "{error}");
}

#[test]
fn mistakes_are_named_and_placed() {
    for (text, cause, place) in [
        ("", "the formula ends", 0),
        ("1/", "a number, a name or `(`", 2),
        ("1/(r+2", "an operator or `)`", 6),
        ("1/r)", "expected an operator, and found ')'", 3),
        ("2r", "needs its *", 1),
        ("2 (r)", "needs its *", 2),
        ("r*0,5", "a decimal has a point", 3),
        ("r = 1", "==", 2),
        ("r<1 and r>0", "&&", 4),
        ("r<1 | r>2", "||", 4),
        ("r * * 2", "found '*'", 4),
        ("r $ 2", "found '$'", 2),
        ("!r<1", "!(a < b)", 0),
        ("r%9007199254740993", "cannot hold this integer", 2),
        ("1e999*r", "too large", 0),
        ("1+sqr(r)", "the nearest name is `sqrt`", 2),
        ("ln(r)", "`log`", 0),
        ("exp(r, 2)", "takes 1 argument, and has 2", 0),
        ("if(r, 2)", "takes 3 arguments", 0),
        ("min(r)", "2 or more", 0),
        ("near()", "2 or 3", 0),
        ("exp(-kapa*r)", "the nearest name is `kappa`", 5),
        ("R", "the nearest name is `r`", 0),
        ("r*chrage_j", "`charge_j`", 2),
        ("charge", "`charge_i`", 0),
        ("c3_i", "no variable", 0),
    ] {
        assert_refused(on_pairs(text), cause, place);
    }
}

#[test]
fn the_caret_is_under_the_place() {
    let message = |text: &str| on_pairs(text).unwrap_err().to_string();
    assert!(message("\u{3c3}*\t$").ends_with("\n  \u{3c3}* $\n     ^"));

    let long = message(&format!("{}oops{}", "r+".repeat(100), "+r".repeat(100)));
    let [_, shown, caret] = long.lines().collect::<Vec<_>>()[..] else {
        panic!("{long}");
    };
    assert_eq!(shown.find("oops"), caret.find('^'));
    assert!(shown.len() < 110 && shown.starts_with("  ...") && shown.ends_with("..."));
}

#[test]
fn names_cannot_mean_two_things() {
    let device = Device::cpu();
    let sum = |formula: Formula| device.product([&[1.0], &[2.0]]).map(&formula).reduce(Sum);
    let formula = || Formula::new("1+ab").unwrap();
    assert_refused(
        sum(formula().columns(["ab", "x"]).set("ab", 1.0)),
        "cannot also be set",
        2,
    );
    assert_refused(sum(formula().columns(["ab", "ab"])), "columns 0 and 1", 2);
    assert_refused(sum(formula().columns(["AB", "Ab"])), "columns 0 and 1", 2);
    assert_eq!(sum(formula().columns(["AB", "ab"])).unwrap(), 3.0);
    assert_eq!(
        sum(formula().columns(["AB", "x"]).set("ab", 7.0)).unwrap(),
        8.0
    );
    for names in [&["ab"][..], &["x", "y", "ab"]] {
        let error = sum(formula().columns(names)).unwrap_err();
        assert!(error.to_string().contains("the job has 2 lists"));
    }
}

#[test]
fn limits_are_kept_and_what_is_within_them_runs() {
    let nested = |depth| format!("{}r{}", "abs(".repeat(depth), ")".repeat(depth));
    assert_eq!(on_pairs(&nested(64)).unwrap(), 5.0);
    assert_refused(on_pairs(&nested(65)), "64 deep", 259);

    assert_eq!(
        on_pairs(&format!("{}r ", "r+".repeat(2047))).unwrap(),
        10_240.0
    );
    assert_eq!(on_pairs(&format!("{}r", "-".repeat(4095))).unwrap(), -5.0);
    assert_eq!(on_pairs(&format!("r{}", "^1".repeat(2047))).unwrap(), 5.0);
    assert_refused(on_pairs(&"r+".repeat(1 << 20)), "4096 characters", 4096);

    // The middle of a chain of comparisons is used twice, and must not be copied.
    let chained = (0..60).fold("r".to_owned(), |inner, _| format!("(0<{inner}<9)"));
    assert_eq!(on_pairs(&chained).unwrap(), 1.0);

    let sum_of =
        |count, term: &dyn Fn(usize) -> String| (0..count).map(term).collect::<Vec<_>>().join("+");
    assert_refused(
        on_pairs(&sum_of(60, &|k| format!("r^0.{k}1"))),
        "instructions",
        0,
    );
    assert!(on_pairs(&sum_of(32, &|k| format!("r*(kappa+{k})"))).is_ok());
    let error = on_pairs(&sum_of(33, &|k| format!("r*(kappa+{k})"))).unwrap_err();
    assert!(error.to_string().contains("at most 32 parameters"));

    let (device, wide) = (Device::cpu(), [[1.0; 17]; 2]);
    let of_columns = |count| Formula::new(&sum_of(count, &|k| format!("c{k}_i*c{k}_j"))).unwrap();
    assert_eq!(
        device.pairs(&wide).reduce(&of_columns(16), Sum).unwrap(),
        16.0
    );
    let error = device
        .pairs(&wide)
        .reduce(&of_columns(17), Sum)
        .unwrap_err();
    assert!(error.to_string().contains("at most 16 columns"));
}

#[test]
fn indices_that_f32_cannot_hold_are_refused() {
    let many = Table::from_strides(&[0.0_f32], ((1 << 24) + 1, 1), (0, 0)).unwrap();
    let (device, index) = (Device::cpu(), Formula::new("i").unwrap());
    let error = device
        .pairs_between(&many, &[0.0_f32])
        .reduce(&index, Sum)
        .unwrap_err();
    assert!(error.to_string().contains("use f64"));
    assert!(
        device
            .distances_between(&many, &[0.0_f32], &index)
            .value_count()
            .is_err()
    );
    assert!(
        device
            .distances_between(&[0.0_f32], &many, &index)
            .value_count()
            .is_ok()
    );
}

proptest! {
    #![proptest_config(crate::property_config(3000))]

    #[test]
    fn no_text_panics(text in "(r|x_i|kappa|[0-9.e]|min\\(|if\\(|[-+*/%^<>=!&|(), ]|\u{e9}|\u{2212}){0,14}") {
        if let Err(error) = on_pairs(&text) {
            prop_assert_eq!(error.to_string().lines().count(), 3);
        }
    }
}
