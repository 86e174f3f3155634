//! Formulas as terms and as metrics. `own` has those that read all that a pair offers.

use equipment::{Precision, assert_within, on_every_device, sum};
use fastrand::Rng;
use tuplewise::reductions::{ArgMax, ArgMin, Count, Max, Min, Sum, Var};
use tuplewise::terms::InverseDistance;
use tuplewise::{Device, Formula, Metric, Table};

on_every_device!(
    sums_match_plain_loops<T>,
    typed_terms_have_the_bits_of_built_in_ones<T>,
    a_condition_takes_the_same_side_in_a_sum<T>,
    a_sum_stays_inside_a_functions_domain<T>,
);

fn points<T: Precision>(count: usize, width: usize) -> Vec<T> {
    let random = &mut Rng::with_seed(width as u64);
    (0..count * width)
        .map(|_| T::nearest(random.f64() * 4.0))
        .collect()
}

type Reference = fn(f64) -> f64;

fn sums_match_plain_loops<T: Precision>(device: &Device) {
    let terms: [(&str, usize, Reference); 5] = [
        ("exp(-k*r)/r", 3, |r| (-1.5 * r).exp() / r),
        ("(k/r)^12 + r^-3 + r^-4 + r^5", 9, |r| {
            (1.5 / r).powi(12) + r.powi(-3) + r.powi(-4) + r.powi(5)
        }),
        ("(r2+k)^-1.5 + 3/sqrt(r2+1) + 1/(r+k)", 1, |r| {
            (r * r + 1.5).powf(-1.5) + 3.0 / (r * r + 1.0).sqrt() + 1.0 / (r + 1.5)
        }),
        // Too long to unroll.
        ("erfc(r/9) + tanh(r)^k + sin(r)^2 + log(1+r)", 2, |r| {
            libm::erfc(r / 9.0) + r.tanh().powf(1.5) + r.sin().powi(2) + r.ln_1p()
        }),
        ("k", 2, |_| 1.5),
    ];
    let count = 259;
    for (text, width, reference) in terms {
        let (values, formula) = (
            points::<T>(count, width),
            Formula::new(text).unwrap().set("k", 1.5),
        );
        let coordinate = |point: usize, axis: usize| -> f64 { values[point * width + axis].into() };
        let distance = |i, j| {
            sum((0..width).map(|axis| (coordinate(i, axis) - coordinate(j, axis)).powi(2))).sqrt()
        };
        let pairs = (0..count).flat_map(|i| (i + 1..count).map(move |j| (i, j)));
        let expected: Vec<f64> = pairs.map(|(i, j)| reference(distance(i, j))).collect();
        let (total, most) = (
            sum(expected.iter().copied()),
            expected.iter().copied().fold(0.0, f64::max),
        );
        let mean = total / expected.len() as f64;
        let variance =
            sum(expected.iter().map(|value| (value - mean).powi(2))) / (expected.len() - 1) as f64;

        let table = Table::from_rows(&values, width).unwrap();
        let found = device
            .pairs(&table)
            .reduce(&formula, (Count, Sum, Var, Max))
            .unwrap();
        assert_eq!(found.0, expected.len() as u64);
        assert_within(found.1, total, 4.0 * T::TOLERANCE * total, text);
        assert_within(
            found.2.unwrap(),
            variance,
            40.0 * T::TOLERANCE * variance,
            text,
        );
        assert_within(
            found.3.unwrap().into(),
            most,
            4.0 * T::TOLERANCE * most,
            text,
        );

        let matrix = device.distances(&table, &formula).run().unwrap();
        assert_eq!(matrix.values().len(), expected.len());
        for (&found, &expected) in matrix.values().iter().zip(&expected) {
            assert_within(found.into(), expected, 40.0 * T::EPSILON * expected, text);
        }
    }
}

/// Also where the squares leave the type's range.
fn typed_terms_have_the_bits_of_built_in_ones<T: Precision>(device: &Device) {
    let (inverse, distance) = (Formula::new("1/r").unwrap(), Formula::new("r").unwrap());
    for (count, width, scale) in [
        (300, 2, 1.0),
        (67, 2, T::LEAST * 1e6),
        (67, 131, T::GREATEST / 1e6),
    ] {
        let scaled = points::<T>(count, width)
            .into_iter()
            .map(|value| T::nearest(value.into() * scale));
        let values: Vec<T> = scaled.collect();
        let table = Table::from_rows(&values, width).unwrap();
        let all = (Sum, (Min, ArgMin, ArgMax));
        let typed = device.pairs(&table).reduce(&inverse, all).unwrap();
        let built_in = device.pairs(&table).reduce(InverseDistance::new(), all);
        let (sum, extremes) = built_in.unwrap();
        assert_eq!(typed.1, extremes);
        // At such scales the built-in term changes units, and so takes a faster root.
        let allowed = if scale == 1.0 { 0.0 } else { T::EPSILON * sum };
        assert_within(typed.0, sum, allowed, scale);
        assert!(
            device.distances(&table, &distance).run().unwrap().values()
                == device
                    .distances(&table, Metric::Euclidean)
                    .run()
                    .unwrap()
                    .values()
        );
    }
}

fn a_condition_takes_the_same_side_in_a_sum<T: Precision>(device: &Device) {
    let line: Vec<T> = (0..300).map(|k| T::nearest(k.into())).collect();
    let on_the_edge = Formula::new("(21/r == 3) + (1/r == 1/41) + floor(33/r)*(r > 10)").unwrap();
    let floors: usize = (11..=33).map(|r| 33 / r * (300 - r)).sum();
    let expected = (300 - 7) + (300 - 41) + floors;
    assert_eq!(
        device.pairs(&line).reduce(&on_the_edge, Sum).unwrap(),
        expected as f64
    );
}

/// The faster quotient can be just above 1.
fn a_sum_stays_inside_a_functions_domain<T: Precision>(device: &Device) {
    let line: Vec<T> = (0..300).map(|k| T::nearest(k.into())).collect();
    let sine = Formula::new("sqrt(1 - ((c0_j-c0_i)/r)^2) + (1 - (c0_j-c0_i)/r)^0.3").unwrap();
    assert_eq!(device.pairs(&line).reduce(&sine, Sum).unwrap(), 0.0);
}
