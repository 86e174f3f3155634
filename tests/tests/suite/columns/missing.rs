//! Cells that a mask marks as missing, and NaN that is skipped.

use equipment::emulator::Emulator;
use equipment::on_every_device;
use fastrand::Rng;
use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use tuplewise::reductions::{ArgMax, ArgMin, Count, Max, Mean, Min, Sum, Var};
use tuplewise::{Device, MixedTable, Table};

use super::audit::{AUDIT, with_kernels};
use super::by_key::{ORDERS, Order, skewed_keys};
use super::for_each_type;
use super::reference::{Asked, Value, reduce, reduce_by_key};
use super::repeatable::{check_in_little_memory, least_limit};
use super::sample::{Layout, Sample};

on_every_device!(
    tour,
    known_answers,
    known_answers_by_key,
    every_type_in_every_layout,
    rows_at_the_edges_of_words_and_tiles,
    a_first_value_at_the_end_of_its_range,
    nan_spreads_unless_it_is_skipped,
    what_a_missing_cell_holds_changes_no_bit,
    a_mask_given_late_or_transposed,
    whatever_shares_the_pass,
    whatever_the_memory_limit,
    random_shapes,
    a_users_reduction,
);

/// Its columns miss a tenth, nearly all, a long start, none, and all, in turn.
fn gappy<T: Value>(rows: usize, width: usize, random: &mut Rng) -> Sample<T> {
    Sample::random(rows, width, random).with_missing(|row, column| match column % 5 {
        0 => random.u8(..10) == 0,
        1 => random.u8(..50) != 0,
        2 => row < rows / 2 || random.bool(),
        3 => false,
        _ => true,
    })
}

fn masked<'a, T: Value>(values: &'a [T], bitmap: &'a [u8]) -> Table<'a, T> {
    let table = Table::from_rows(values, 1).unwrap();
    table.with_validity([Some(bitmap)]).unwrap()
}

/// Each kernel with a mask and with NaN, for columns that start within a word of cells.
fn tour(device: &Device) {
    fn of_type<T: Value>(device: &Device, keys: &[u32]) {
        let sample = gappy::<T>(keys.len(), 3, &mut Rng::with_seed(1)).skipping_nan();
        sample.check(device, &[Layout::ByRows, Layout::UploadedByColumns]);
        sample.check_by(device, &[Layout::UploadedByRows], keys, Order::First);
    }
    let random = &mut Rng::with_seed(1);
    let keys = &skewed_keys(1_301, 9, random);
    of_type::<i8>(device, keys);
    of_type::<u16>(device, keys);
    of_type::<f32>(device, keys);
    of_type::<i64>(device, keys);
    let sample = gappy::<i16>(keys.len(), 3, random);
    sample.audit(device, &[Layout::ByRows, Layout::UploadedByColumns]);
    sample.audit_by(device, &[Layout::UploadedByRows], keys, Order::First);
}

fn known_answers(device: &Device) {
    let times = [
        1_700_000_000_123_456_789_i64,
        i64::MAX,
        1_700_000_000_123_456_791,
    ];
    let columns = (
        masked(&[2.0, f64::NAN, 6.0], &[0b101]),
        masked(&times, &[0b101]),
        masked(&[7_u8, 8, 9], &[0]),
        &[1.0_f32, 2.0, 6.0],
    );
    let job = device.columns(columns);
    let (count, sum, mean, var, max, argmax) =
        job.reduce((Count, Sum, Mean, Var, Max, ArgMax)).unwrap();
    assert_eq!(count, (2, 2, 0, 3));
    assert_eq!(sum, (8.0, 3_400_000_000_246_913_580, 0, 9.0));
    assert_eq!(
        mean,
        (Some(4.0), Some(1.700_000_000_123_456_8e18), None, Some(3.0))
    );
    assert_eq!(var, (Some(8.0), Some(2.0), None, Some(7.0)));
    assert_eq!(max, (Some(6.0), Some(times[2]), None, Some(6.0)));
    assert_eq!(argmax, (Some(2), Some(2), None, Some(2)));

    let mixed = MixedTable::new().with(masked(&times, &[0b010]));
    let part = mixed.part::<i64>(0).unwrap();
    assert_eq!(
        device.columns(part).reduce((Count, Var)).unwrap(),
        (vec![1], vec![None])
    );
}

fn known_answers_by_key(device: &Device) {
    let floats = [f32::NAN, 5.0, f32::NAN, 3.0, 4.0];
    let columns = (masked(&[-1_i8, 2, -3, -4, 5], &[0b01101]), &floats);
    let job = device.columns(columns).by(&[7_u8, 8, 7, 9, 8]).skip_nan();
    let (count, sum, min, argmin) = job.reduce((Count, Sum, Min, ArgMin)).unwrap().values;
    assert_eq!(count, (vec![2, 0, 1], vec![0, 2, 1]));
    assert_eq!(sum, (vec![-4, 0, -4], vec![0.0, 9.0, 3.0]));
    assert_eq!(
        min,
        (
            vec![Some(-3), None, Some(-4)],
            vec![None, Some(4.0), Some(3.0)]
        )
    );
    assert_eq!(
        argmin,
        (vec![Some(2), None, Some(3)], vec![None, Some(4), Some(3)])
    );
}

fn every_type_in_every_layout(device: &Device) {
    fn of_type<T: Value>(device: &Device) {
        let random = &mut Rng::with_seed(2);
        for (rows, width) in [(1, 5), (135, 33), (4_397, 5)] {
            gappy::<T>(rows, width, random).check(device, &Layout::ALL);
        }
        let keys = skewed_keys(701, 30, random);
        gappy::<T>(keys.len(), 7, random).check_by(device, &Layout::ALL, &keys, Order::First);
    }
    for_each_type!(of_type(device));
}

fn rows_at_the_edges_of_words_and_tiles(device: &Device) {
    fn around<T: Value>(device: &Device, edges: &[usize], width: usize) {
        let (random, layouts) = (
            &mut Rng::with_seed(3),
            [Layout::ByRows, Layout::UploadedByColumns],
        );
        for rows in edges.iter().flat_map(|edge| edge - 1..=edge + 1) {
            gappy::<T>(rows, width, random).check(device, &layouts);
        }
    }
    around::<f32>(device, &[8, 32, 64, 256, 1_024, 3_072, 16_384], 2);
    around::<f64>(device, &[512, 2_176], 19);
    around::<i16>(device, &[64, 32_768], 3);
    around::<u8>(device, &[128, 4_096, 131_072], 2);
}

/// Such a value ties with the extreme of no values, and must still bring its own row.
fn a_first_value_at_the_end_of_its_range(device: &Device) {
    fn of_ends<T: Value>(device: &Device, ends: [T; 2]) {
        let sample =
            Sample::from_fn(3_001, 2, |_, column| ends[column]).with_missing(|row, _| row < 700);
        assert_eq!(sample.check(device, &Layout::UPLOADED)[0].argmax, Some(700));
        sample.check_by(device, &Layout::UPLOADED, &[0; 3_001], Order::First);
    }
    of_ends(device, [i8::MIN, i8::MAX]);
    of_ends(device, [u64::MIN, u64::MAX]);
    of_ends(device, [f32::NEG_INFINITY, f32::INFINITY]);
}

fn nan_spreads_unless_it_is_skipped(device: &Device) {
    fn of_type<T: Value>(device: &Device, narrow: fn(f64) -> T) {
        let random = &mut Rng::with_seed(4);
        let keys = skewed_keys(5_003, 40, random);
        let mut sample = || {
            Sample::from_fn(keys.len(), 7, |row, column| {
                match (column, random.u8(..7)) {
                    (0, _) | (1, 1..) | (2.., 0) if column != 3 || row < 3_000 => narrow(-f64::NAN),
                    _ => narrow(1e6 + random.f64()),
                }
            })
        };
        let is_missing = |row: usize, column: usize| (row + column).is_multiple_of(3);
        let samples = [
            sample().with_missing(is_missing),
            sample().skipping_nan(),
            sample().with_missing(is_missing).skipping_nan(),
        ];
        for (sample, skips_nan) in samples.into_iter().zip([false, true, true]) {
            let layouts = [Layout::ByRows, Layout::UploadedByColumns];
            let found = sample.check(device, &layouts);
            assert_eq!(found[2].sum.unwrap().float().is_nan(), !skips_nan);
            sample.check_subsets(device, &[Asked::WITHOUT_ROWS]);
            sample.check_by(device, &layouts, &keys, Order::Sorted);
        }
    }
    of_type(device, |value| value as f32);
    of_type(device, |value| value);
}

/// Nor does the device.
fn what_a_missing_cell_holds_changes_no_bit(device: &Device) {
    let random = &mut Rng::with_seed(5);
    let keys = skewed_keys(20_001, 9, random);
    let mut sample = gappy::<f64>(keys.len(), 7, random);
    let results = |sample: &Sample<f64>, device| {
        let by_key = sample.reduce_by(device, Layout::ByRows, &keys, Order::First);
        (sample.reduce(device, Layout::ByRows, Asked::ALL), by_key)
    };
    let cpu = Device::cpu();
    let expected = results(&sample, &cpu);
    for cell in 0..sample.values.len() {
        if !sample.has(cell / 7, cell % 7) {
            sample.values[cell] = [f64::NAN, f64::INFINITY, f64::MIN, 1e-310][random.usize(..4)];
        }
    }
    assert!(results(&sample, device) == expected);
}

fn a_mask_given_late_or_transposed(device: &Device) {
    let (rows, width, random) = (2_301, 11, &mut Rng::with_seed(6));
    let by_columns: Vec<Vec<u8>> = (0..width)
        .map(|_| (0..288).map(|_| random.u8(..)).collect())
        .collect();
    let is_present = |row: usize, column: usize| by_columns[column][row / 8] >> (row % 8) & 1 == 1;
    let sample = Sample::<f32>::random(rows, width, random)
        .with_missing(|row, column| !is_present(row, column));
    let of_row = |row| {
        (0..width)
            .map(|column| u16::from(is_present(row, column)) << column)
            .sum()
    };
    let by_rows: Vec<[u8; 2]> = (0..rows).map(|row| u16::to_le_bytes(of_row(row))).collect();

    let bare = Table::from_rows(&sample.values, width).unwrap();
    let late = device
        .upload(&bare)
        .unwrap()
        .with_validity(by_columns.iter().map(|it| Some(&it[..])));
    let wide = bare
        .transposed()
        .with_validity(by_rows.iter().map(|it| Some(&it[..])))
        .unwrap();
    let uploaded_wide = device.upload(&wide).unwrap();

    let keys = skewed_keys(rows, 5, random);
    let whole = sample.check(device, &[Layout::ByRows]);
    let by_key = sample.reduce_by(device, Layout::ByRows, &keys, Order::First);
    let tables = [
        late.unwrap(),
        device.upload(wide.clone().transposed()).unwrap(),
        wide.transposed(),
        uploaded_wide.clone().transposed(),
        uploaded_wide.download().unwrap().transposed(),
    ];
    for table in tables {
        assert_eq!(reduce(device.columns(&table), Asked::ALL).unwrap(), whole);
        assert!(reduce_by_key(device.columns(&table).by(&keys), Asked::ALL) == by_key);
    }
}

fn whatever_shares_the_pass(device: &Device) {
    let (random, each_alone) = (
        &mut Rng::with_seed(7),
        [0, 1, 2, 4, 8, 16, 32, 64, 128].map(Asked),
    );
    gappy::<f64>(3_001, 5, random).check_subsets(device, &each_alone);
    gappy::<i16>(3_001, 5, random).check_subsets(device, &each_alone);
}

fn whatever_the_memory_limit(device: &Device) {
    fn of_shape<T: Value>(device: &Device, rows: usize, width: usize) {
        let sample = gappy::<T>(rows, width, &mut Rng::with_seed(8));
        check_in_little_memory(device, &sample);
    }
    of_shape::<f64>(device, 50_001, 3);
    of_shape::<f32>(device, 50, 211);
    of_shape::<i8>(device, 140_001, 2);
}

fn random_shapes(device: &Device) {
    fn of_type<T: Value>(device: &Device, values: usize, width: usize, random: &mut Rng) {
        let (layout, share) = ([random.choice(Layout::ALL).unwrap()], random.f64());
        let sample = Sample::<T>::random(values / width, width, random)
            .with_missing(|_, _| random.f64() < share);
        sample.check(device, &layout);
        let keys = skewed_keys(sample.rows, 12, random);
        sample.check_by(device, &layout, &keys, random.choice(ORDERS).unwrap());
    }
    let cases = (
        0..6_000_usize,
        prop_oneof![1..4_usize, 1..70_usize],
        any::<u64>(),
    );
    let outcome =
        TestRunner::new(crate::property_config(6)).run(&cases, |(values, width, seed)| {
            let random = &mut Rng::with_seed(seed);
            for_each_type!(of_type(device, values, width, random));
            Ok(())
        });
    outcome.unwrap();
}

fn a_users_reduction(device: &Device) {
    fn check<T: Value + Into<f64>>(device: &Device, sample: Sample<T>) {
        let expected = sample.audit(device, &Layout::ALL);
        let keys = skewed_keys(sample.rows, 20, &mut Rng::with_seed(9));
        sample.audit_by(device, &Layout::UPLOADED, &keys, Order::First);
        for layout in [Layout::ByRows, Layout::UploadedByColumns] {
            sample.lay_out(device, layout, &mut |table| {
                let job = |device: &Device| sample.job(device, table.clone()).fold(AUDIT);
                let in_pieces = device.clone().with_memory_limit(least_limit(device, job));
                assert!(job(&in_pieces).unwrap() == expected, "{layout:?}");
            });
        }
    }
    let (device, random) = (&with_kernels(device), &mut Rng::with_seed(9));
    check(device, gappy::<bool>(35_003, 2, random));
    check(device, gappy::<i16>(1_001, 7, random));
    check(device, gappy::<f64>(17_001, 2, random));
    let mut floats = gappy::<f32>(389, 39, random).skipping_nan();
    floats
        .values
        .iter_mut()
        .step_by(7)
        .for_each(|it| *it = f32::NAN);
    check(device, floats);
    let cell = |row: usize, _| [1.5, f64::NAN, 2.0][row % 3];
    check(device, Sample::from_fn(700, 2, cell).skipping_nan());
}

#[test]
fn a_gpu_keeps_to_the_memory_limit() {
    let sample = gappy::<u8>(300_000, 3, &mut Rng::with_seed(10));
    let emulator = Emulator::new(1);
    let memory = emulator.memory();
    let device = emulator.into_device().with_memory_limit(1_100_000);
    sample.check(&device, &[Layout::ByRows]);
    // The host has two more copies of each piece.
    assert!(memory.peak() <= 550_000 && memory.in_use() == 0);
}
