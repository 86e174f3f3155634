//! An input is a formula, which is run as a term, as an energy, and over a product.

#![no_main]

use libfuzzer_sys::fuzz_target;
use tuplewise::reductions::{Max, Min, Sum};
use tuplewise::{Device, Error, Formula, Result};
use tuplewise_fuzz::{assert_one_line, use_one_thread};

/// Two of them coincide.
const POINTS: [[f64; 2]; 4] = [[0.0, 0.0], [3.0, -4.0], [0.5, 1e-3], [3.0, -4.0]];
const LISTS: [&[f64]; 2] = [&[-2.5, 0.0, 1.0, 1e300], &[-0.0, 3.0, f64::NAN]];

fuzz_target!(init: use_one_thread(), |text: &str| {
    match Formula::new(text) {
        Ok(formula) => {
            let (device, formula) = (Device::cpu(), formula.columns(["x", "y"]).set("k", 1.5));
            check_pairs(&device, &formula).unwrap_or_else(check_refusal);
            check_product(&device, &formula).unwrap_or_else(check_refusal);
        }
        Err(error) => check_refusal(error),
    }
});

fn check_refusal(error: Error) {
    assert_eq!(error.to_string().split('\n').count(), 3, "{error}");
    let Error::InvalidFormula {
        problem,
        formula,
        place,
        ..
    } = error
    else {
        panic!("{error}");
    };
    assert_one_line(&problem);
    assert!(formula.is_char_boundary(place));
}

fn check_pairs(device: &Device, formula: &Formula) -> Result<()> {
    let pairs = || device.pairs(&POINTS);
    let extremes = pairs().reduce(formula, (Min, Max))?;
    let stored = device.distances(&POINTS, formula).run().unwrap();
    let values = stored.values().iter().copied();
    if !values.clone().any(f64::is_nan) {
        let (least, most) = (values.clone().reduce(f64::min), values.reduce(f64::max));
        assert_eq!(extremes, (least, most));
    }
    pairs().reduce(formula, Sum).unwrap();
    assert_eq!(pairs().gradient(formula).unwrap().count, 6);

    let singles = POINTS.map(|point| point.map(|coordinate| coordinate as f32));
    device.pairs(&singles).gradient(formula).unwrap();
    Ok(())
}

fn check_product(device: &Device, formula: &Formula) -> Result<()> {
    let product = || device.product(LISTS);
    let values = product().map(formula).run()?.values;
    let passing = values.iter().filter(|&&value| value != 0.0).count();
    assert_eq!(product().filter(formula).count().unwrap(), passing as u64);

    let best = product().map(formula).smallest(1).unwrap().values;
    let numbers = values.into_iter().filter(|value| !value.is_nan());
    if let Some(least) = numbers.reduce(f64::min) {
        assert_eq!(best, [least]);
    }
    Ok(())
}
