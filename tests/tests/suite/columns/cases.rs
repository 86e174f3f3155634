//! Known answers, and values that break simple accumulators.

use equipment::{assert_within, on_every_device};
use fastrand::Rng;
use tuplewise::reductions::{ArgMax, ArgMin, Count, Max, Mean, Min, Std, Sum, Var};
use tuplewise::{Device, Table};

use super::reference::{Asked, Value};
use super::sample::{Layout, Sample};

on_every_device!(
    two_arrays_sum_in_one_call,
    a_tuple_of_columns_gives_a_tuple_of_their_types,
    integer_sums_are_exact,
    variance_survives_an_offset,
    variance_survives_an_outlying_first_value,
    ddof_sets_the_divisor,
    infinities_are_not_identities,
    nan_wins_and_ties_go_to_the_first_row,
    empty_tables,
);

fn two_arrays_sum_in_one_call(device: &Device) {
    let (a, b) = ([3_i32, 5, 2], [6_i32, 1, 7]);
    assert_eq!(device.columns((&a, &b)).reduce(Sum).unwrap(), (10, 14));
    let table = Table::from_columns([&a, &b]).unwrap();
    assert_eq!(device.columns(table).reduce(Sum).unwrap(), [10, 14]);
}

fn a_tuple_of_columns_gives_a_tuple_of_their_types(device: &Device) {
    let uploaded = device.upload(&[0.5_f32, -1.5, 4.0]).unwrap();
    let columns = (
        &[200_u8, 250, 7],
        &uploaded,
        &[true, false, true],
        &[-3_isize, 9, -3],
    );
    let (sum, min, argmax) = device.columns(columns).reduce((Sum, Min, ArgMax)).unwrap();
    assert_eq!(sum, (457, 3.0, 2, 3));
    assert_eq!(
        min,
        (Some(7_u8), Some(-1.5_f32), Some(false), Some(-3_isize))
    );
    assert_eq!(argmax, (Some(1), Some(2), Some(0), Some(1)));
}

fn integer_sums_are_exact(device: &Device) {
    let sum = device.columns(&[1_i64 << 62; 3]).reduce(Sum).unwrap();
    assert_eq!(sum, [13_835_058_055_282_163_712]);

    /// Every accumulator is as full as it can be, and the variance as large.
    fn at_the_ends<T: Value>(device: &Device, ends: [T; 2], rows: usize) {
        let cell = |row: usize, column: usize| ends[[0, 1, row % 2][column]];
        Sample::from_fn(rows, 3, cell).check(device, &[Layout::ByColumns]);
    }
    at_the_ends(device, [i8::MIN, i8::MAX], 140_001);
    at_the_ends(device, [u16::MIN, u16::MAX], 40_001);
    at_the_ends(device, [i32::MIN, i32::MAX], 20_001);
    at_the_ends(device, [i64::MIN, i64::MAX], 20_001);
    at_the_ends(device, [u64::MIN, u64::MAX], 20_001);
}

fn variance_survives_an_offset(device: &Device) {
    let small = [1, 4, 7, 12];
    let columns = (
        &small.map(|value| 2e9 + f64::from(value)),
        &small.map(|value| 2_000_000_000 + value),
        &small.map(|value| u64::MAX - 12 + value as u64),
        &small.map(|value| i64::MIN + i64::from(value)),
    );
    let (mean, var) = device.columns(columns).reduce((Mean, Var)).unwrap();
    assert_eq!(
        (mean.0, mean.1),
        (Some(2_000_000_006.0), Some(2_000_000_006.0))
    );
    assert_eq!(
        (mean.2, mean.3),
        (Some(u64::MAX as f64), Some(i64::MIN as f64))
    );
    assert_eq!(var, (Some(22.0), Some(22.0), Some(22.0), Some(22.0)));

    let (random, layout) = (&mut Rng::with_seed(1), &[Layout::ByRows]);
    let offsets = [1e9, -1e14, 1e200];
    Sample::from_fn(40_000, 3, |_, column| offsets[column] + random.f64()).check(device, layout);
    Sample::from_fn(40_000, 1, |_, _| 1e6 + random.f32()).check(device, layout);
    Sample::from_fn(40_000, 1, |_, _| i64::MAX - random.i64(0..3)).check(device, layout);
}

fn variance_survives_an_outlying_first_value(device: &Device) {
    let random = &mut Rng::with_seed(2);
    let cell = |row, column| match (row, column) {
        (0, 0) => 1e12,
        (0..32, 1) => -1e5,
        (0, 2) => 0.0,
        (_, 2) => 1e12 + random.f64(),
        _ => random.f64(),
    };
    Sample::from_fn(50_000, 3, cell).check(device, &[Layout::ByRows]);
}

fn ddof_sets_the_divisor(device: &Device) {
    let columns = (&[1.0, 4.0, 7.0, 12.0], &[1_u8, 4, 7, 12]);
    for (ddof, expected) in [
        (0, Some(16.5)),
        (3, Some(66.0)),
        (4, None),
        (u64::MAX, None),
    ] {
        let (var, std) = device
            .columns(columns)
            .ddof(ddof)
            .reduce((Var, Std))
            .unwrap();
        assert_eq!(var, (expected, expected));
        assert_eq!(std.1, expected.map(f64::sqrt));
    }
}

fn infinities_are_not_identities(device: &Device) {
    let row = [f32::INFINITY, f32::NEG_INFINITY];
    let rows = [row; 2];
    let job = device.columns(&rows);
    let (min, max, argmin, argmax, sum, var) =
        job.reduce((Min, Max, ArgMin, ArgMax, Sum, Var)).unwrap();
    assert_eq!((min, max), (row.map(Some).into(), row.map(Some).into()));
    assert_eq!((argmin, argmax), (vec![Some(0); 2], vec![Some(0); 2]));
    assert_eq!(sum, [f64::INFINITY, f64::NEG_INFINITY]);
    assert_within(var[0].unwrap(), f64::NAN, 0.0, "the variance of infinities");
}

fn nan_wins_and_ties_go_to_the_first_row(device: &Device) {
    let cell = |row: usize, column| match (column, row) {
        (0, 4_033 | 4_034 | 4_065 | 17_000) | (1, 0) | (2, 19_999) => -f64::NAN,
        (0, 5) | (3, 700) => f64::NEG_INFINITY,
        (3, 18_000) => f64::INFINITY,
        (4, _) => [-0.0, 0.0, 0.0][row % 3],
        (5, _) => f64::from(f32::from_bits(row as u32 % 7)),
        _ => ((row + 40) % 97) as f64,
    };
    Sample::from_fn(20_000, 7, cell).check_subsets(device, &[Asked::WITHOUT_ROWS]);
    Sample::from_fn(20_000, 7, |row, column| cell(row, column) as f32)
        .check_subsets(device, &[Asked::WITHOUT_ROWS]);
}

fn empty_tables(device: &Device) {
    let none: &[[f32; 3]] = &[];
    let (count, sum, min, mean) = device
        .columns(none)
        .reduce((Count, Sum, Min, Mean))
        .unwrap();
    assert_eq!((count, sum), (vec![0; 3], vec![0.0; 3]));
    assert_eq!((min, mean), (vec![None; 3], vec![None; 3]));
    let uploaded = device.upload(&[0_i8; 0]).unwrap();
    let results = device.columns((&uploaded,)).reduce((Sum, ArgMax)).unwrap();
    assert_eq!(results, ((0,), (None,)));

    let (var, max) = device.columns(&[[1, 2, 3]]).reduce((Var, Max)).unwrap();
    assert_eq!((var, max), (vec![None; 3], vec![Some(1), Some(2), Some(3)]));

    let no_columns = Table::<u8>::from_strides(&[], (usize::MAX, 0), (0, 0)).unwrap();
    assert_eq!(device.columns(no_columns).reduce(Sum).unwrap(), []);
}
