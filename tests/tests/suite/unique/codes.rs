//! Keys of a few columns, which become one number: on each side of every limit to that.

use std::collections::HashSet;

use equipment::emulator::Emulator;
use equipment::on_every_device;
use fastrand::Rng;
use tuplewise::Device;

use super::reference::{Order, Rows, Sample, check_lists, compare};

on_every_device!(
    small_ranges_at_the_ends_of_each_type,
    floats_with_few_values,
    ranges_around_the_size_of_a_table,
    ranges_around_64_bits,
    columns_of_several_types,
    common_keys_that_come_late,
);

#[track_caller]
fn check<T: Sample>(rows: &Rows<T>, device: &Device) {
    for order in [Order::First, Order::Sorted] {
        rows.check(device.unique(rows.table()), order, None);
    }
}

fn small_ranges_at_the_ends_of_each_type(device: &Device) {
    let random = &mut Rng::with_seed(1);
    macro_rules! each {
        ($($type:ident)*) => {$(
            for (least, width) in [($type::MIN, 1), ($type::MAX - 40, 2), ($type::MAX / 2 - 20, 1)] {
                let mut cell = |_, column| least + random.$type(0..=[40, 3][column]);
                check(&Rows::from_fn(150, width, &mut cell), device);
            }
        )*};
    }
    each!(u8 i8 u16 i16 u32 i32 u64 i64);
    check(
        &Rows::from_fn(150, 1, |_, _| random.i64(-60..60) << 41),
        device,
    );
    check(&Rows::from_fn(150, 4, |_, _| random.bool()), device);
}

fn floats_with_few_values(device: &Device) {
    let random = &mut Rng::with_seed(2);
    let pools: [&[f32]; 5] = [
        &[1.0, 2.0, 3.0, 7.0, 12.0],
        &[0.0, -0.0],
        &[-0.0, 0.0, f32::from_bits(1), -f32::from_bits(2)],
        &[f32::NAN, -f32::NAN, f32::INFINITY, 2.0],
        f32::AWKWARD,
    ];
    for pool in pools {
        let mut cell = |_, _| pool[random.usize(..pool.len())];
        check(&Rows::from_fn(200, 1, &mut cell), device);
        check(&Rows::from_fn(200, 2, &mut cell), device);
        check(&Rows::from_fn(200, 1, |_, _| f64::from(cell(0, 0))), device);
    }
}

/// So many rows of keys from 0 to `greatest`, with both of those and an odd one.
fn reaching(count: usize, greatest: &[u64], random: &mut Rng) -> Rows<u64> {
    let pool = Vec::from_iter((0..count / 2 * greatest.len()).map(|_| random.u64(..)));
    let picks = Vec::from_iter((0..count).map(|_| random.usize(..count / 2)));
    Rows::from_fn(count, greatest.len(), |row, column| {
        let (width, greatest) = (greatest.len(), greatest[column]);
        match row {
            5 => greatest,
            9 => greatest.min(1),
            _ if row + 1 == count => 0,
            _ => pool[picks[row] * width + column] % greatest.max(1),
        }
    })
}

fn ranges_around_the_size_of_a_table(device: &Device) {
    let random = &mut Rng::with_seed(3);
    for greatest in [0, 1, 31, 32, 4499, 4500, 11_999, 12_000] {
        check(&reaching(3000, &[greatest], random), device);
    }
    check(&reaching(3000, &[9, 0, 14, 29], random), device);
}

fn ranges_around_64_bits(device: &Device) {
    let (random, half) = (&mut Rng::with_seed(4), u64::from(u32::MAX));
    let ranges: [&[u64]; 8] = [
        &[u64::MAX],
        &[0, u64::MAX, 0],
        &[1, u64::MAX],
        &[u64::MAX, 1],
        &[half, half],
        &[half + 1, half],
        &[65_535; 4],
        &[65_535, 65_535, 65_536, 65_535],
    ];
    for greatest in ranges {
        check(&reaching(200, greatest, random), device);
    }
    // The first rows rule a code out, or only a later one does.
    for first_wide in [0, 1400] {
        let cell =
            |row, _| random.u64(..3) << (62 * usize::from(row >= first_wide && row % 2 == 0));
        check(&Rows::from_fn(1500, 2, cell), device);
    }
    // These would have one code if it wrapped.
    let wrapping = [[0, 0], [1 << 32, 0], [1, half], [0, 0]];
    check(
        &Rows::from_fn(4, 2, |row, column| wrapping[row][column]),
        device,
    );
}

fn columns_of_several_types(device: &Device) {
    let (random, count) = (&mut Rng::with_seed(5), 700);
    for step in [1, 999_999_937] {
        let shops = Vec::from_iter((0..count).map(|_| random.i8(-3..3)));
        let days = Vec::from_iter((0..count).map(|_| random.i64(-9..9) * step - 77));
        let open = Vec::from_iter((0..count).map(|_| random.bool()));
        let key = |row: usize| (shops[row], days[row], open[row]);
        for order in Order::ALL {
            let found = order.of(device.unique((&shops, &days, &open))).run();
            check_lists(&found.unwrap(), count, order, |a, b| {
                compare(&key(a), &key(b))
            });
        }
    }
}

/// A block lets only one of a common key's rows go to the table. Among them are rare keys that share its bucket.
fn common_keys_that_come_late(device: &Device) {
    let random = &mut Rng::with_seed(6);
    let cell = |row: usize, _| match random.u8(..3) {
        0 => random.u32(..10_000),
        _ => 3 * (row as u32 / 1500) + random.u32(..3),
    };
    check(&Rows::from_fn(7001, 1, cell), device);
}

#[test]
fn small_codes_are_not_hashed_and_no_codes_are_compared() {
    let random = &mut Rng::with_seed(7);
    let cases: [(&[u64], _, &[&str]); 6] = [
        (&[299], Order::First, &["claim"]),
        (&[300], Order::First, &["meet"]),
        (&[19, 39], Order::Sorted, &["claim"]),
        (&[800], Order::Sorted, &["meet", "scatter_u64"]),
        (&[u64::MAX], Order::First, &["meet"]),
        (&[1, u64::MAX], Order::First, &["meet", "compare"]),
    ];
    for (greatest, order, expected) in cases {
        let (sender, launches) = std::sync::mpsc::channel();
        let device = Emulator::new(0).reporting_launches(sender).into_device();
        let rows = reaching(200, greatest, random);
        rows.check(device.unique(rows.table()), order, None);
        let launched: HashSet<_> = launches.try_iter().map(|launch| launch.entry).collect();
        for kernel in ["claim", "meet", "compare", "scatter_u64"] {
            let is_launched = launched.iter().any(|entry| *entry == kernel);
            assert_eq!(
                is_launched,
                expected.contains(&kernel),
                "{greatest:?}: {kernel}"
            );
        }
    }
}
