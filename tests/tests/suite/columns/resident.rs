//! Results that are finished on the device, whether they stay there or not.

use equipment::on_every_device;
use fastrand::Rng;
use probe::columns::Remainders;
use tuplewise::reductions::{
    Answer, ArgMax, ArgMin, Count, Max, Mean, Min, Statistic, Std, Sum, Var,
};
use tuplewise::{Device, Element, Table};

use super::audit::{AUDIT, with_kernels};
use super::by_key::{ORDERS, Order, ordered, skewed_keys};
use super::for_each_type;
use super::reference::{Asked, Number, Statistics, Value};
use super::refusals::assert_refused;
use super::repeatable::least_limit;
use super::sample::{Layout, Sample};

on_every_device!(
    tables_of_every_type,
    tables_at_every_scale,
    tables_of_nothing,
    the_next_job_skips_an_extreme_of_no_integers,
    tables_in_little_memory,
    many_results_come_to_the_host,
    a_tuple_of_columns_gives_a_tuple_of_tables,
    a_sum_must_fit_its_table,
    states_as_tables,
);

type Every = (Count, Sum, Mean, Var, Std, Min, Max, ArgMin, ArgMax);
const EVERY: Every = (Count, Sum, Mean, Var, Std, Min, Max, ArgMin, ArgMax);

/// Checks a table's shape, and that it lies where an upload would.
#[track_caller]
fn cells<T: Element>(device: &Device, table: Table<T>, shape: (usize, usize)) -> Vec<T> {
    assert_eq!((table.rows(), table.width()), shape);
    assert_eq!(table.backend(), device.upload(&[0]).unwrap().backend());
    table.into_vec().unwrap()
}

/// Compares the tables of [`EVERY`] with the statistics of each group's columns.
macro_rules! assert_tables {
    ($device:expr, $tables:expr, $width:expr, $expected:expr) => {{
        let (tables, shape) = ($tables, ($expected.len(), $width));
        let expected: Vec<Statistics> = $expected.concat();
        // A lack of values has a NaN of its own.
        let plain = |it: Number| {
            if it.float().is_nan() {
                Number::Float(f64::NAN)
            } else {
                it
            }
        };
        let check = |found: Vec<Number>, field: fn(&Statistics) -> Option<Number>, none| {
            let expected = expected.iter().map(|it| field(it).unwrap_or(none));
            assert_eq!(
                Vec::from_iter(found.into_iter().map(plain)),
                Vec::from_iter(expected)
            );
        };
        fn numbers<T: Value>(
            device: &Device,
            table: Table<T>,
            shape: (usize, usize),
        ) -> Vec<Number> {
            cells(device, table, shape)
                .into_iter()
                .map(T::number)
                .collect()
        }
        let nan = Number::Float(f64::NAN);
        let none = if matches!(T::default().number(), Number::Float(_)) {
            nan
        } else {
            Number::Integer(0)
        };
        check(
            numbers($device, tables.0, shape),
            |it| Some(it.count.number()),
            nan,
        );
        let sums = cells($device, tables.1, shape)
            .into_iter()
            .map(|sum| match none {
                Number::Float(_) => Number::Float(sum.to_string().parse().unwrap()),
                Number::Integer(_) => Number::Integer(sum.to_string().parse().unwrap()),
            });
        check(sums.collect(), |it| it.sum, nan);
        check(numbers($device, tables.2, shape), |it| it.mean, nan);
        check(numbers($device, tables.3, shape), |it| it.var, nan);
        check(numbers($device, tables.4, shape), |it| it.std, nan);
        let extremes = |table: Table<T>| {
            let is_integer = matches!(none, Number::Integer(_));
            for (place, it) in expected.iter().enumerate() {
                let is_missing = table.is_missing(place / shape.1, place % shape.1);
                assert_eq!(is_missing, is_integer && it.count == 0);
            }
            numbers(
                $device,
                table.with_validity(vec![None; shape.1]).unwrap(),
                shape,
            )
        };
        check(extremes(tables.5), |it| it.min, none);
        check(extremes(tables.6), |it| it.max, none);
        let rows = |field: fn(&Statistics) -> Option<usize>| {
            Vec::from_iter(expected.iter().map(|it| field(it).unwrap_or(usize::MAX)))
        };
        assert_eq!(cells($device, tables.7, shape), rows(|it| it.argmin));
        assert_eq!(cells($device, tables.8, shape), rows(|it| it.argmax));
    }};
}

impl<T: Value> Sample<T> {
    /// Checks that the tables have the bits of the CPU's `Vec`s, which other tests compare with the reference.
    fn check_tables(&self, device: &Device, layout: Layout, keys: &[u32], order: Order) {
        let cpu = &Device::cpu();
        let whole = [self.reduce(cpu, Layout::ByRows, Asked::ALL)];
        let (distinct, groups) = self.reduce_by(cpu, Layout::ByRows, keys, order);
        self.lay_out(device, layout, &mut |table| {
            let job = || self.job(device, table.clone());
            assert_tables!(
                device,
                job().reduce_resident(EVERY).unwrap(),
                self.width,
                whole
            );
            let found = ordered(job().by(keys), order)
                .reduce_resident(EVERY)
                .unwrap();
            assert_eq!(cells(device, found.keys, (found.count, 1)), distinct);
            assert_tables!(device, found.values, self.width, groups);
        });
    }
}

fn tables_of_every_type(device: &Device) {
    fn of_type<T: Value>(device: &Device) {
        let random = &mut Rng::with_seed(1);
        let keys = skewed_keys(701, 150, random);
        // Sums of these pass 2^53, and fit an `i64`.
        let mut value = |_, _| loop {
            let value = T::random(random);
            if value.number().float().abs() < 1e16 {
                break value;
            }
        };
        let sample = Sample::<T>::from_fn(keys.len(), 3, &mut value);
        sample.check_tables(device, Layout::UploadedByRows, &keys, Order::First);
        let sample = sample.with_missing(|row, column| column == 1 || row % 3 == 0);
        sample.check_tables(device, Layout::ByColumns, &keys, Order::Sorted);
    }
    for_each_type!(of_type(device));
}

fn tables_at_every_scale(device: &Device) {
    let random = &mut Rng::with_seed(2);
    let (keys, scales) = (
        skewed_keys(900, 40, random),
        [1.0, 1.7e308, 1e-300, 1e200, f64::INFINITY, f64::NAN],
    );
    let sample = Sample::from_fn(keys.len(), scales.len(), |_, column| {
        (random.f64() - 0.3) * scales[column]
    });
    let many = Vec::from_iter((0..keys.len() as u32).map(|row| row / 2));
    sample.check_tables(device, Layout::UploadedByRows, &many, Order::Consecutive);
    for order in ORDERS {
        sample.check_tables(device, Layout::UploadedByColumns, &keys, order);
    }
    sample
        .skipping_nan()
        .check_tables(device, Layout::ByRows, &keys, Order::First);
}

fn tables_of_nothing(device: &Device) {
    let random = &mut Rng::with_seed(3);
    Sample::<i8>::random(0, 2, random).check_tables(device, Layout::ByRows, &[], Order::First);
    Sample::<f32>::random(2, 0, random).check_tables(device, Layout::ByRows, &[4, 5], Order::First);
    let counts = device
        .columns(&[1.0; 3])
        .by(&[7, 8, 7])
        .reduce_resident(Count);
    assert_eq!(cells(device, counts.unwrap().values, (2, 1)), [2, 1]);
}

fn the_next_job_skips_an_extreme_of_no_integers(device: &Device) {
    let values = Table::from(&[5_i32, 9, 7]).with_validity([Some(&[0b101_u8][..])]);
    let job = device.columns(values.unwrap()).by(&[1, 2, 3]);
    let least = job.reduce_resident(Min).unwrap().values;
    let of_all = device.columns(&least).reduce((Count, Min)).unwrap();
    assert_eq!(of_all, (vec![2], vec![Some(5)]));
    assert_refused(least.into_vec(), "row 1, column 0 is missing");
}

/// Seven pieces in each band, so the last merges with several others.
fn tables_in_little_memory(device: &Device) {
    type T = f64;
    let sample = Sample::<T>::random(100_001, 2, &mut Rng::with_seed(4));
    let whole = [sample.reduce(&Device::cpu(), Layout::ByRows, Asked::ALL)];
    for layout in [Layout::ByRows, Layout::UploadedByRows] {
        sample.lay_out(device, layout, &mut |table| {
            let job = |device: &Device| device.columns(&table).reduce_resident(EVERY);
            let limited = device.clone().with_memory_limit(least_limit(device, job));
            assert_tables!(device, job(&limited).unwrap(), 2, whole);
        });
    }
}

/// The host finishes only a few itself.
fn many_results_come_to_the_host(device: &Device) {
    fn of_type<T: Value>(device: &Device) {
        let random = &mut Rng::with_seed(5);
        let wide =
            Sample::<T>::random(5, 2_101, random).with_missing(|row, column| column % 7 < row + 2);
        wide.check(device, &[Layout::UploadedByRows]);
        let keys = skewed_keys(3_001, 5_000, random);
        Sample::<T>::random(keys.len(), 3, random).check_by(
            device,
            &[Layout::UploadedByRows],
            &keys,
            Order::First,
        );
    }
    for_each_type!(of_type(device));

    let missing = Table::from_rows(&[7_u8; 2_101], 2_101)
        .unwrap()
        .with_validity([Some(&[0_u8][..]); 2_101]);
    assert_eq!(
        device.columns(missing.unwrap()).reduce(Min).unwrap(),
        [None; 2_101]
    );
}

fn a_tuple_of_columns_gives_a_tuple_of_tables(device: &Device) {
    let (items, prices) = ([-100_i8, 5, -100], [0.5_f32, 1.0, 0.25]);
    let job = || device.columns((&items, &prices));
    let (of_items, of_prices) = job().reduce_resident(Sum).unwrap();
    assert_eq!(cells(device, of_items, (1, 1)), [-195]);
    assert_eq!(cells(device, of_prices, (1, 1)), [1.75]);

    let found = job()
        .by((&[1_u8, 2, 1],))
        .reduce_resident(Statistic::Min)
        .unwrap();
    let Answer::Value((of_items, of_prices)) = found.values else {
        panic!("a minimum is a value")
    };
    assert_eq!(cells(device, found.keys.0, (2, 1)), [1, 2]);
    assert_eq!(cells(device, of_items, (2, 1)), [-100, 5]);
    assert_eq!(cells(device, of_prices, (2, 1)), [0.25, 1.0]);
}

fn a_sum_must_fit_its_table(device: &Device) {
    let sum = |values: &[i64]| device.columns(values).reduce_resident(Sum);
    for fits in [[i64::MAX - 1, 1], [i64::MIN + 1, -1]] {
        assert_eq!(
            cells(device, sum(&fits).unwrap(), (1, 1)),
            [fits[0] + fits[1]]
        );
    }
    assert_refused(sum(&[i64::MAX, 1]), "does not fit");
    assert_refused(sum(&[i64::MIN, -1]), "does not fit");
    assert!(device.columns(&[u64::MAX; 2]).reduce_resident(Mean).is_ok());
}

fn states_as_tables(device: &Device) {
    let (device, random) = (&with_kernels(device), &mut Rng::with_seed(6));
    let keys = skewed_keys(901, 30, random);
    let sample = Sample::<i16>::random(keys.len(), 3, random);
    let whole = sample.audit(device, &[]);
    let by_key = sample.audit_by(device, &[], &keys, Order::First);
    let job = || device.columns(Table::from_rows(&sample.values, 3).unwrap());

    let states = job().fold_resident::<u64, _>(AUDIT).unwrap();
    assert_eq!(
        cells(device, states, (3, 4)),
        bytemuck::cast_slice::<_, u64>(&whole)
    );
    let found = job().by(&keys).fold_resident::<u64, _>(AUDIT).unwrap();
    let by_groups =
        (0..found.count).flat_map(|group| by_key.iter().map(move |column| column[group]));
    assert_eq!(
        cells(device, found.values, (found.count, 12)),
        bytemuck::cast_slice::<_, u64>(&Vec::from_iter(by_groups))
    );
    assert_refused(
        device.columns(&[1_u8]).fold_resident::<u64, _>(Remainders),
        "132 bytes, which do not make a row of u64",
    );
}
