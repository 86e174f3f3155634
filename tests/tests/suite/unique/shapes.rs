//! Random and awkward rows, in every type and layout, against the reference.

use equipment::on_every_device;
use fastrand::Rng;
use tuplewise::{Device, Table};

use super::reference::{Order, Rows, Sample};

on_every_device!(
    every_type_and_layout,
    ragged_counts,
    ties_of_every_kind,
    hashes_only_find_candidates,
    tour
);

fn every_type_and_layout(device: &Device) {
    macro_rules! each {
        ($($type:ty)*) => { $(in_every_layout::<$type>(device);)* };
    }
    each!(u8 i8 u16 i16 u32 i32 u64 i64 usize isize f32 f64 bool);
}

fn in_every_layout<T: Sample>(device: &Device) {
    let seed = std::any::type_name::<T>()
        .bytes()
        .fold(0, |seed, byte| seed * 31 + u64::from(byte));
    let random = &mut Rng::with_seed(seed);
    for layout in (0..8).chain(0..8) {
        let widest = if random.bool() { 6 } else { 41 };
        let (count, width) = (random.usize(1..200), random.usize(1..widest));
        let rows = Rows::<T>::random(count, width, random.usize(1..150), random);
        let by_rows: Vec<&[T]> = (0..count).map(|row| rows.row(row)).collect();
        let by_columns = Rows::from_fn(width, count, |column, row| rows.row(row)[column]);
        let columns: Vec<&[T]> = (0..width).map(|column| by_columns.row(column)).collect();
        // Its rows start off their usual alignment, among values that must not be read.
        let (gap, step) = (random.usize(1..4), random.usize(1..3));
        let spaced = Rows::from_fn(count, gap + width * step, |row, column| {
            match column.checked_sub(gap) {
                Some(column) if column % step == 0 => rows.row(row)[column / step],
                _ => T::any(random),
            }
        });
        let table = match layout {
            0 => rows.table(),
            1 => by_columns.table().transposed(),
            2 => Table::from_columns(columns).unwrap(),
            3 => Table::from_row_slices(by_rows).unwrap(),
            4 | 5 => {
                Table::from_strides(&spaced.values[gap..], (count, width), (spaced.width, step))
                    .unwrap()
            }
            6 => device.upload(rows.table()).unwrap(),
            _ => device.upload(by_columns.table()).unwrap().transposed(),
        };
        let start = random.usize(..width);
        let key: Vec<_> = (start..random.usize(start..=width))
            .chain([random.usize(..width)])
            .collect();
        for order in Order::ALL {
            let key = Some(&key[..]).filter(|_| random.u8(..3) == 0);
            rows.check(device.unique(&table), order, key);
        }
    }
    let copies = Rows::from_fn(70, 24, |_, column| T::small(column as i8));
    let broadcast = Table::from_strides(copies.row(0), (70, 24), (0, 1)).unwrap();
    copies.check(device.unique(broadcast), Order::Sorted, None);
}

/// Around each kernel's tile, and past one tile of a scan.
fn ragged_counts(device: &Device) {
    let random = &mut Rng::with_seed(1);
    for count in [
        2, 31, 33, 127, 129, 255, 257, 1023, 1025, 2047, 2048, 2049, 4095, 4096, 4097, 8193, 20_001,
    ] {
        Rows::from_fn(count, 1, |_, _| random.u32(..4 * count as u32)).check_every_order(device);
    }
    Rows::<i16>::random(9001, 3, 3000, random).check_every_order(device);
}

fn ties_of_every_kind(device: &Device) {
    let random = &mut Rng::with_seed(2);
    let noise = |a: usize, b: usize| Rng::with_seed((a * 1000 + b) as u64).u64(..);
    let kinds: [&dyn Fn(usize, usize) -> u64; 7] = [
        &|_, column| noise(0, column),
        &|row, _| row as u64,
        &|row, column| if column == 5 { noise(row, 0) } else { 7 },
        &|row, column| noise(if column == 5 { row } else { row / 2 }, column),
        &|row, column| noise(row >> (10 - 2 * column), column),
        &|row, column| noise(row % 2 * row, column),
        &|row, column| {
            if row == 0 {
                u64::MAX
            } else {
                u64::from(row % 6 == column) << (row / 6 % 64)
            }
        },
    ];
    for cell in kinds {
        let mut order: Vec<usize> = (0..700).collect();
        random.shuffle(&mut order);
        Rows::from_fn(700, 6, |row, column| cell(order[row], column)).check_every_order(device);
    }
    // Each round settles only a few rows.
    Rows::from_fn(300, 300, |row, column| row * 7 % 300 == column).check_every_order(device);
    // Long ties, in columns whose few values take all 64 bits. Some values are too rare for a sample to have.
    let decimal = |_, column: usize| match random.u16(..300) {
        0 => f64::any(random),
        1 => f64::small(random.i8(-2..3)).next_up(),
        _ => f64::small(random.i8(-1..[1, 2, 3, 2, 9, 99][column])),
    };
    let rows = Rows::from_fn(12_000, 6, decimal);
    rows.check(device.unique(rows.table()), Order::Sorted, None);
}

fn hashes_only_find_candidates(device: &Device) {
    let random = &mut Rng::with_seed(3);
    for (mask, pool) in [(0, 9), (7 << 61, 60), (7, 60)] {
        let (integers, floats) = (
            Rows::<u16>::random(400, 9, pool, random),
            Rows::<f32>::random(400, 5, pool, random),
        );
        for order in [Order::First, Order::Sorted] {
            integers.check(
                device.unique(integers.table()).with_fingerprint_mask(mask),
                order,
                None,
            );
            floats.check(
                device.unique(floats.table()).with_fingerprint_mask(mask),
                order,
                None,
            );
        }
    }
}

/// Every path through every kernel, on jobs small enough for `racecheck`.
fn tour(device: &Device) {
    let random = &mut Rng::with_seed(4);
    Rows::<u8>::random(131, 21, 90, random).check_every_order(device);
    Rows::<i16>::random(131, 3, 90, random).check_every_order(device);
    Rows::from_fn(4500, 1, |_, _| random.i32(-3000..3000)).check_every_order(device);
    let decimals = Rows::from_fn(9000, 5, |_, _| f64::small(random.i8(0..12)));
    decimals.check(device.unique(decimals.table()), Order::Sorted, None);
    let rows = Rows::<f64>::random(131, 5, 90, random);
    rows.check(
        device.unique(rows.table()).with_fingerprint_mask(31),
        Order::Sorted,
        None,
    );
}
