//! Functions of the rows.

use std::ops::Range;

use equipment::{Precision, devices, gpu_test, on_every_device};
use fastrand::Rng;
use probe::product::Cost;
use tuplewise::reductions::{ArgMax, ArgMin, Count, Sum};
use tuplewise::{Device, Formula};

use super::reference::*;

on_every_device!(
    tour<T>,
    random_windows<T>,
    lists_too_long_to_store,
    indices_stand_for_values,
    near_ties_are_decided_exactly,
    a_function_in_rust<T>,
);

/// Small integers, so that every sum is exact and many rows tie.
fn list<T: Precision>(length: u64) -> Vec<T> {
    let mut random = Rng::with_seed(length);
    Vec::from_iter((0..length).map(|_| T::nearest(random.i32(-20..20).into())))
}

/// Sweeps a sum in which each of these columns has its own factor, in every way.
#[track_caller]
fn check<T: Precision>(device: &Device, shape: Shape, rows: Range<u64>, columns: &[usize]) {
    let list = list::<T>(shape.1);
    let factors = || columns.iter().zip(1..);
    let terms = Vec::from_iter(factors().map(|(column, factor)| format!("+ {factor}*c{column}")));
    let term = Formula::new(&format!("7 {}", terms.concat())).unwrap();
    let test = Formula::new(&format!("c0 <= c{} + 3", shape.2 - 1)).unwrap();

    let spelled = |row: Vec<u64>| Vec::from_iter(row.iter().map(|&digit| list[digit as usize]));
    let all = (rows.clone()).zip(shape.rows(rows.clone()).into_iter().map(spelled));
    let mut kept = Vec::new();
    for (number, row) in all {
        let cell = |column: usize| -> f64 { row[column].into() };
        let value: f64 = factors()
            .map(|(&column, factor)| f64::from(factor) * cell(column))
            .sum();
        if cell(0) <= cell(shape.2 - 1) + 3.0 {
            kept.push((value + 7.0, number, row));
        }
    }
    let job = || {
        (shape
            .of(device.product([&list]))
            .rows(rows.clone())
            .filter(&test))
        .map(&term)
    };
    let is = |found: tuplewise::Selection<T, T>, expected: &[(f64, u64, Vec<T>)]| {
        let values = found.values.into_iter().map(Into::into);
        let rows = found.rows.into_vec().unwrap();
        let rows = values.zip(found.numbers).zip(rows.chunks(shape.2));
        rows.eq(expected.iter().map(|it| ((it.0, it.1), &it.2[..])))
    };
    let context = format!("{shape:?}, {rows:?}, {columns:?}");
    assert!(is(job().run().unwrap(), &kept), "{context}");

    kept.sort_by(|a, b| a.0.total_cmp(&b.0));
    assert!(
        is(job().smallest(9).unwrap(), &kept[..kept.len().min(9)]),
        "{context}"
    );
    let greatest = kept.iter().find(|row| row.0 == kept[kept.len() - 1].0);
    assert_eq!(
        job().reduce((Count, Sum, ArgMin, ArgMax)).unwrap(),
        (
            kept.len() as u64,
            kept.iter().map(|row| row.0).sum(),
            kept.first().map(|row| row.1),
            greatest.map(|row| row.1)
        ),
        "{context}"
    );
}

/// Tails from a table and without one; and permutations whose values left fit a warp, and do not.
fn tour<T: Precision>(device: &Device) {
    for shape in [
        Shape(Combinations, 21, 5),
        Shape(WithReplacement, 700, 2),
        Shape(Permutations, 8, 7),
        Shape(Permutations, 37, 3),
        Shape(Permutations, 600, 3),
    ] {
        let rows = shape.windows(9000).swap_remove(1);
        check::<T>(device, shape, rows, &Vec::from_iter(0..shape.2));
    }
}

fn random_windows<T: Precision>(device: &Device) {
    let mut random = Rng::with_seed(size_of::<T>() as u64);
    for turn in 0..12 {
        let shapes = std::iter::repeat_with(|| {
            let n = [8, 24, 70, 900][random.usize(..4)];
            Shape(RULES[turn % 3], random.u64(n / 2..n), random.usize(2..40))
        });
        let mut shapes =
            shapes.filter(|shape| u64::try_from(shape.exact_count()).is_ok_and(|count| count > 0));
        let shape = shapes.next().unwrap();
        let windows = shape.windows(random.u64(1..60_000) / shape.2 as u64 + 1);
        let mut columns = Vec::from_iter(0..shape.2);
        random.shuffle(&mut columns);
        columns.truncate(random.usize(0..=2 * shape.2));
        check::<T>(device, shape, random.choice(windows).unwrap(), &columns);
    }
}

/// A tile then lies billions of rows from the end of its group.
fn lists_too_long_to_store(device: &Device) {
    let term = Formula::new("c1 - 2*c0").unwrap();
    for shape in [
        Shape(Combinations, 6_074_001_000, 2),
        Shape(Permutations, 1 << 32, 2),
    ] {
        let across_groups = shape.1 - 500..shape.1 + 500;
        for rows in shape.windows(1500).into_iter().chain([across_groups]) {
            let job = shape.of(device.product_of_indices::<u64>([shape.1]));
            let found = job.rows(rows.clone()).map(&term).run().unwrap();
            let expected = shape.rows(rows.clone());
            let values = expected
                .iter()
                .map(|row| row[1] as f64 - 2.0 * row[0] as f64);
            assert!(values.eq(found.values), "{shape:?}, {rows:?}");
            assert!(rows.eq(found.numbers) && found.rows.into_vec().unwrap() == expected.concat());
        }
    }
}

fn indices_stand_for_values(device: &Device) {
    let (term, constant) = (
        Formula::new("c4 - 3*c3 + c0").unwrap(),
        Formula::new("2").unwrap(),
    );
    for shape in RULES.map(|rule| Shape(rule, if rule == Permutations { 9 } else { 19 }, 5)) {
        let job = || shape.of(device.product_of_indices::<u8>([shape.1]));
        let values = shape
            .all()
            .into_iter()
            .map(|row| (row[4] + row[0]) as f64 - 3.0 * row[3] as f64);
        assert!(
            values.eq(job().map(&term).run().unwrap().values),
            "{shape:?}"
        );
        assert_eq!(
            job().map(&constant).reduce(Sum).unwrap(),
            2.0 * shape.count() as f64
        );
    }
}

fn near_ties_are_decided_exactly(device: &Device) {
    let list = [4_i64, 1, 3, 9, 2, 7, 5];
    let test = Formula::new("(c0 + 9)^30 + c2 > (9 + c0)^30 + c1").unwrap();
    for shape in RULES.map(|rule| Shape(rule, 7, 3)) {
        let passes = |(row, _): &(Vec<u64>, u64)| list[row[2] as usize] > list[row[1] as usize];
        let expected = shape.all().into_iter().zip(0..).filter(passes);
        let expected = Vec::from_iter(expected.map(|(_, number)| number));
        let job = || shape.of(device.product([&list])).filter(&test);
        assert_eq!(job().run().unwrap().numbers, expected);
        assert_eq!(job().count().unwrap(), expected.len() as u64);
    }
}

fn a_function_in_rust<T: Precision>(device: &Device) {
    let device = crate::own::equipped(device);
    for shape in [Shape(Combinations, 15, 6), Shape(Permutations, 7, 6)] {
        let list = list::<T>(shape.1);
        let cost = |row: Vec<u64>| {
            let [a, b, c, d, e, f] =
                std::array::from_fn(|it| -> f64 { list[row[it] as usize].into() });
            (a * b - c).powi(2) + (d * e - f).powi(2) + a * f
        };
        let found = shape.of(device.product([&list])).map(Cost).run().unwrap();
        let values = found.values.into_iter().map(Into::<f64>::into);
        assert!(values.eq(shape.all().into_iter().map(cost)), "{shape:?}");
    }
}

/// With memory to spare, the CPU's table of tails alone would pass the smaller limit.
#[test]
fn a_table_of_tails_keeps_within_the_memory_limit() {
    let (shape, ends) = (Shape(Combinations, 28, 14), Formula::new("c0 + c13"));
    for limit in [400 << 10, 1 << 30] {
        let device = Device::cpu().with_memory_limit(limit);
        let job = shape.of(device.product_of_indices::<u8>([shape.1]));
        // Reversing the list swaps the ends.
        let expected = ((shape.1 - 1) * shape.count()) as f64;
        assert_eq!(
            job.map(ends.as_ref().unwrap()).reduce(Sum).unwrap(),
            expected
        );
    }
}

gpu_test! {
    /// A GPU has the long tails and tiles of a large job.
    fn a_gpu_sweeps_as_the_cpu_does() {
        let gpu = &devices::gpu();
        for shape in [
            Shape(Combinations, 80, 6),
            Shape(Combinations, 30, 15),
            Shape(WithReplacement, 1000, 3),
            Shape(Permutations, 11, 11),
            Shape(Permutations, 45, 5),
        ] {
            let terms = (0..shape.2).map(|column| format!("+ {}*c{column}", column % 5 + 1));
            let term = Formula::new(&format!("c0*c1 {}", String::from_iter(terms))).unwrap();
            let list = list::<f32>(shape.1);
            let [found, expected] = [gpu, &Device::cpu()].map(|device| {
                let job = || shape.of(device.product([&list])).map(&term);
                let best = job().largest(100).unwrap();
                (job().reduce((Sum, ArgMin)).unwrap(), best.numbers, best.rows)
            });
            assert_eq!(found, expected, "{shape:?}");
        }
    }
}
