//! Means that rounding would take past the extremes, and values near the ends of `f64`.

use equipment::{assert_within, on_every_device};
use fastrand::Rng;
use tuplewise::reductions::{Max, Mean, Std, Sum, Var};
use tuplewise::{Device, Table};

use super::by_key::{Order, skewed_keys};
use super::reference::{Asked, Number, Statistics, reduce};
use super::repeatable::least_limit;
use super::sample::{Layout, Sample};

on_every_device!(
    tour,
    the_mean_of_equal_values_is_that_value,
    the_mean_of_nearly_equal_values,
    the_mean_of_long_integers_is_rounded_once,
    deviations_at_any_scale,
    sums_whose_parts_overflow,
    results_follow_a_power_of_two,
    a_lone_tiny_value_among_zeros,
);

const MEAN_ALONE: Asked = Asked(2);

/// Both further passes, whole and by key.
fn tour(device: &Device) {
    let rows: Vec<[f64; 2]> = (0..301)
        .map(|row| [1e300, 1e-300].map(|unit| unit * f64::from(row % 3)))
        .collect();
    // A hundred each of 0, 1 and 2, and one more 0.
    let deviation = ((500.0 - 300.0 * 300.0 / 301.0) / 300.0_f64).sqrt();
    let whole = device.columns(&rows).reduce(Std).unwrap();
    let by_key = device
        .columns(&rows)
        .by(&[0_u8; 301])
        .reduce(Std)
        .unwrap()
        .values;
    for (column, unit) in [1e300, 1e-300].into_iter().enumerate() {
        for found in [whole[column], by_key[column][0]] {
            assert_within(found.unwrap() / unit, deviation, 1e-13, unit);
        }
    }
}

fn the_mean_of_equal_values_is_that_value(device: &Device) {
    let value = 1_000_000_000_000.2;
    let (mean, max) = device.columns(&[value; 1000]).reduce((Mean, Max)).unwrap();
    assert_eq!((mean, max), (vec![Some(value)], vec![Some(value)]));

    let random = &mut Rng::with_seed(1);
    let mut row = [value, 0.1, -0.7, f64::MAX, f64::MIN, 5e-324].to_vec();
    row.extend((0..20).map(|_| random.f64() * 1e9));
    let expected: Vec<_> = row.iter().copied().map(Some).collect();
    for rows in [3, 7, 1_000, 17_001] {
        let table = Table::from_strides(&row, (rows, row.len()), (0, 1)).unwrap();
        assert_eq!(device.columns(&table).reduce(Mean).unwrap(), expected);
        let keys = skewed_keys(rows, 9, random);
        let by_key = device
            .columns(&table)
            .by(&keys)
            .reduce(Mean)
            .unwrap()
            .values;
        for (means, &expected) in by_key.iter().zip(&expected) {
            assert_eq!(means, &vec![expected; means.len()]);
        }
    }
}

/// The reference also checks that each mean is between the extremes.
fn the_mean_of_nearly_equal_values(device: &Device) {
    let random = &mut Rng::with_seed(2);
    let bases: Vec<f64> = (0..12).map(|_| (random.f64() - 0.5) * 1e12).collect();
    let keys = skewed_keys(3_001, 9, random);
    let mut steps = || u32::from(random.u8(..) == 0);
    let doubles = Sample::from_fn(keys.len(), 12, |_, column| {
        f64::from_bits(bases[column].to_bits() + u64::from(steps()))
    });
    doubles.check_subsets(device, &[MEAN_ALONE]);
    doubles.check_by(device, &[Layout::ByRows], &keys, Order::First);
    let singles = Sample::from_fn(keys.len(), 12, |_, column| {
        f32::from_bits((bases[column] as f32).to_bits() + steps())
    });
    singles.check_subsets(device, &[MEAN_ALONE]);
    singles.check_by(device, &[Layout::ByRows], &keys, Order::First);
}

fn the_mean_of_long_integers_is_rounded_once(device: &Device) {
    let random = &mut Rng::with_seed(3);
    let row: Vec<i64> = (0..200)
        .map(|_| random.i64(..) >> random.u8(..12))
        .collect();
    let expected: Vec<_> = row.iter().map(|&value| Some(value as f64)).collect();
    for rows in [3, 7, 100] {
        let table = Table::from_strides(&row, (rows, row.len()), (0, 1)).unwrap();
        assert_eq!(device.columns(table).reduce(Mean).unwrap(), expected);
    }
    // 2^53 + 1 is half way between two floats, and these means are a third to each side of it.
    let tie = (1_u64 << 53) + 1;
    let means = device
        .columns(&[[tie; 2], [tie; 2], [tie - 1, tie + 1]])
        .reduce(Mean);
    assert_eq!(
        means.unwrap(),
        [Some((tie - 1) as f64), Some((tie + 1) as f64)]
    );
}

fn deviations_at_any_scale(device: &Device) {
    for unit in [
        5e-324, 1e-310, 1e-170, 1e-160, 1e-140, 1e153, 1e160, 1e300, 1.7e308,
    ] {
        let (std, var) = device
            .columns(&[-unit, 0.0, unit])
            .reduce((Std, Var))
            .unwrap();
        assert_within(std[0].unwrap() / unit, 1.0, 1e-15, unit);
        let square: f64 = unit * unit;
        assert!(
            var[0] == Some(square) || (var[0].unwrap() / square - 1.0).abs() < 1e-15,
            "{unit:e}"
        );
    }
    // The squared deviations overflow, and the variance does not.
    let values: Vec<f64> = (0..1_000).map(|row| [-1e154, 1e154][row % 2]).collect();
    let var = device.columns(&values).ddof(0).reduce(Var).unwrap();
    assert_within(var[0].unwrap() / 1e308, 1.0, 1e-13, "variance");
}

fn sums_whose_parts_overflow(device: &Device) {
    let (big, infinity) = (1.5e308, f64::INFINITY);
    let rows = [
        [big, big, -big, big, 1e-300],
        [big, big, -big, big, 2e-300],
        [-big, big, infinity, f64::NAN, -1e-300],
    ];
    let (sums, means) = device.columns(&rows).reduce((Sum, Mean)).unwrap();
    let small = 1e-300 + 2e-300 - 1e-300;
    for sums in [sums, device.columns(&rows).reduce(Sum).unwrap()] {
        assert_eq!(
            (&sums[..3], sums[4]),
            (&[big, infinity, infinity][..], small)
        );
        assert!(sums[3].is_nan());
    }
    assert_eq!(means[..3], [Some(big / 3.0), Some(big), Some(infinity)]);
}

/// Each column has a unit of its own. Its results are those of the same digits in units of 1, which the
/// reference checks, times the unit.
fn results_follow_a_power_of_two(device: &Device) {
    let units = [-1_000, -560, -500, -455, 0, 490, 505, 600, 1_013].map(|power| 2_f64.powi(power));
    let random = &mut Rng::with_seed(4);
    let keys = skewed_keys(17_001, 9, random);
    let digits: Vec<f64> = keys
        .iter()
        .map(|_| f64::from(random.i32(-999..=999)))
        .collect();
    let is_missing = |row: usize, _| row % 11 == 3;
    let plain = Sample::from_fn(keys.len(), 1, |row, _| digits[row]).with_missing(is_missing);
    let scaled = Sample::from_fn(keys.len(), units.len(), |row, column| {
        digits[row] * units[column]
    });
    let scaled = scaled.with_missing(is_missing);
    let check = |found: &[Statistics], plain: Statistics| {
        for (found, unit) in found.iter().zip(units) {
            let times = |it: Option<Number>| it.map(|it| Number::Float(it.float() * unit));
            let expected = [plain.sum, plain.mean, plain.std, times(plain.var)].map(times);
            assert_eq!(
                [found.sum, found.mean, found.std, found.var],
                expected,
                "{unit:e}"
            );
        }
    };

    let expected = plain.check(device, &[Layout::ByRows])[0];
    let all = scaled.reduce(device, Layout::UploadedByColumns, Asked::ALL);
    check(&all, expected);
    for asked in [1, 2, 4, 8].map(Asked) {
        let expected: Vec<_> = all.iter().map(|&all| asked.of(all)).collect();
        assert_eq!(scaled.reduce(device, Layout::ByRows, asked), expected);
    }
    scaled.lay_out(device, Layout::ByRows, &mut |table| {
        let job = |device: &Device| reduce(device.columns(&table), Asked::ALL);
        let in_pieces = device.clone().with_memory_limit(least_limit(device, job));
        assert_eq!(job(&in_pieces).unwrap(), all);
    });

    plain.check_by(device, &[Layout::ByRows], &keys, Order::First);
    let (_, expected) = plain.reduce_by(device, Layout::ByRows, &keys, Order::First);
    for layout in Layout::UPLOADED.into_iter().chain([Layout::ByColumns]) {
        let (_, groups) = scaled.reduce_by(device, layout, &keys, Order::First);
        (groups.iter().zip(&expected)).for_each(|(found, plain)| check(found, plain[0]));
    }
}

/// Every square is zero, as in a column of zeros. In the last case each run's values are equal.
fn a_lone_tiny_value_among_zeros(device: &Device) {
    for (rows, place) in [(4, 2), (10_000, 0), (10_000, 9_999), (16_385, 16_384)] {
        let mut values = vec![[0.0; 2]; rows];
        values[place][1] = 1e-200;
        let std = device.columns(&values).reduce(Std).unwrap();
        assert_eq!(std[0], Some(0.0));
        assert_within(
            std[1].unwrap() * 1e200 * (rows as f64).sqrt(),
            1.0,
            1e-12,
            place,
        );
    }
}
