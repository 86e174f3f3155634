//! A user's reduction, whole and by key.

use std::ops::ControlFlow;

use equipment::devices;
use equipment::emulator::Emulator;
use equipment::{assert_within, gpu_test, on_every_device};
use fastrand::Rng;
use probe::columns::{ColumnMin, ColumnSum, Remainders};
use tuplewise::{Backend, Device, Error, Progress, Table};

use super::audit::{AUDIT, with_kernels};
use super::by_key::{ORDERS, Order, groups_of, skewed_keys};
use super::control::assert_complete;
use super::reference::Value;
use super::refusals::assert_refused;
use super::repeatable::least_limit;
use super::sample::{Layout, Sample};

on_every_device!(
    tour,
    every_layout_and_type,
    the_edges_of_runs_and_tiles,
    the_order_follows_the_rows_alone,
    whatever_the_memory_limit,
    groups_of_every_size_and_order,
    nothing_to_fold,
    bad_input_is_refused,
    progress_and_cancellation,
);

/// Small states and a large one, through every kernel.
fn tour(device: &Device) {
    let (device, random) = (&with_kernels(device), &mut Rng::with_seed(1));
    let keys = skewed_keys(1_301, 9, random);
    let floats: Vec<[f32; 2]> = keys.iter().map(|_| [random.f32(), -random.f32()]).collect();
    let bytes: Vec<u8> = keys.iter().map(|_| random.u8(..)).collect();
    let check = |rows: &[usize], sum: f64, least: f32, counts: [u32; 33]| {
        let values = || rows.iter().map(|&row| floats[row][1]);
        assert_within(sum, equipment::sum(values().map(f64::from)), 1e-10, "sum");
        assert_eq!(least, values().fold(f32::INFINITY, f32::min));
        let mut expected = [0; 33];
        rows.iter()
            .for_each(|&row| expected[usize::from(bytes[row] % 33)] += 1);
        assert_eq!(counts, expected);
    };

    let sums = device.columns(&floats).fold(ColumnSum).unwrap();
    let least = device.columns(&floats).fold(ColumnMin).unwrap();
    let counts = device.columns(&bytes).fold(Remainders).unwrap();
    check(&Vec::from_iter(0..keys.len()), sums[1], least[1], counts[0]);

    let sums = device
        .columns(&floats)
        .by(&keys)
        .fold(ColumnSum)
        .unwrap()
        .values;
    let least = device
        .columns(&floats)
        .by(&keys)
        .fold(ColumnMin)
        .unwrap()
        .values;
    let counts = device
        .columns(&bytes)
        .by(&keys)
        .fold(Remainders)
        .unwrap()
        .values;
    for (group, (_, rows)) in groups_of(&keys, Order::First).iter().enumerate() {
        check(rows, sums[1][group], least[1][group], counts[0][group]);
    }
}

fn every_layout_and_type(device: &Device) {
    fn of_type<T: Value + Into<f64>>(device: &Device, rows: usize, width: usize) {
        let random = &mut Rng::with_seed(2);
        let sample = Sample::<T>::random(rows, width, random);
        sample.audit(device, &Layout::ALL);
        sample.audit_by(
            device,
            &Layout::ALL,
            &skewed_keys(rows, 20, random),
            Order::First,
        );
    }
    of_type::<bool>(device, 2_203, 3);
    of_type::<i16>(device, 1_001, 7);
    of_type::<f32>(device, 389, 39);
    of_type::<f64>(device, 11, 1_100);
}

fn the_edges_of_runs_and_tiles(device: &Device) {
    let random = &mut Rng::with_seed(3);
    let short = [
        1, 2, 7, 8, 15, 16, 17, 255, 256, 257, 383, 384, 2_175, 2_176,
    ];
    let long = [16_383, 16_384, 16_385, 16_415, 16_417, 49_155];
    for rows in short.into_iter().chain(long) {
        Sample::<f32>::random(rows, random.usize(1..4), random).audit(device, &Layout::UPLOADED);
    }
    // More strips than go down a tile together.
    Sample::<i16>::random(2_200, 37, random).audit(device, &Layout::UPLOADED);
}

fn the_order_follows_the_rows_alone(device: &Device) {
    let random = &mut Rng::with_seed(4);
    let sample = Sample::<f32>::random(150_001, 3, random);
    let alone = Sample::from_fn(sample.rows, 1, |row, _| sample.values[3 * row + 1]);
    let expected = alone.audit(device, &[])[0].order;
    for (threads, layout) in [(1, Layout::ByRows), (3, Layout::ByColumns)] {
        let device = &device.clone().with_threads(threads).unwrap();
        assert_eq!(sample.audit(device, &[layout])[1].order, expected);
    }

    let keys = skewed_keys(5_000, 4, random);
    let sample = Sample::<f32>::random(keys.len(), 8, random);
    let (_, rows) = &groups_of(&keys, Order::Sorted)[2];
    let alone = Sample::from_fn(rows.len(), 1, |row, _| sample.values[8 * rows[row] + 5]);
    let expected = alone.audit_by(device, &[], &vec![0; rows.len()], Order::First)[0][0].order;
    let device = &device.clone().with_threads(3).unwrap();
    let found = sample.audit_by(device, &[Layout::ByRows], &keys, Order::Sorted);
    assert_eq!(found[5][2].order, expected);
}

fn whatever_the_memory_limit(device: &Device) {
    fn of_shape<T: Value + Into<f64>>(device: &Device, rows: usize, width: usize) {
        let sample = Sample::<T>::random(rows, width, &mut Rng::with_seed(5));
        let expected = sample.audit(device, &[]);
        let layouts = [Layout::ByRows, Layout::ColumnSlices];
        for layout in layouts.into_iter().chain(Layout::UPLOADED) {
            sample.lay_out(device, layout, &mut |table| {
                let job = |device: &Device| device.columns(&table).fold(AUDIT);
                let least = least_limit(device, job);
                for limit in [least, 2 * least + 999] {
                    let found = job(&device.clone().with_memory_limit(limit));
                    assert!(found.unwrap() == expected, "{layout:?} in {limit} bytes");
                }
            });
        }
    }
    let device = &with_kernels(device);
    of_shape::<f64>(device, 81_925, 3);
    of_shape::<f32>(device, 50, 211);
    of_shape::<bool>(device, 70_001, 2);
}

fn groups_of_every_size_and_order(device: &Device) {
    let random = &mut Rng::with_seed(6);
    let sizes = [
        128, 256, 1, 127, 129, 7, 8, 9, 384, 512, 513, 2_048, 2_049, 640, 3, 6_145,
    ];
    let groups = sizes.into_iter().zip(0..);
    let mut keys: Vec<u32> = groups.flat_map(|(size, key)| vec![key; size]).collect();
    let sample = Sample::<f64>::random(keys.len(), 2, random);
    sample.audit_by(device, &Layout::UPLOADED, &keys, Order::Consecutive);
    random.shuffle(&mut keys);
    sample.audit_by(device, &Layout::UPLOADED, &keys, Order::Sorted);

    let sample = Sample::<f32>::random(700, 2, random);
    for keys in [vec![9; 700], (0..700).rev().collect()] {
        for order in ORDERS {
            sample.audit_by(device, &[Layout::ByRows], &keys, order);
        }
    }
}

fn nothing_to_fold(device: &Device) {
    let (device, no_rows): (_, &[[f32; 2]]) = (&with_kernels(device), &[]);
    assert_eq!(
        device.columns(no_rows).fold(ColumnMin).unwrap(),
        [f32::INFINITY; 2]
    );
    let found = device
        .columns(no_rows)
        .by(&[0_u8; 0])
        .fold(ColumnMin)
        .unwrap();
    assert_eq!((found.count, found.values), (0, vec![vec![]; 2]));

    let no_columns = Table::<f32>::from_strides(&[], (3, 0), (0, 0)).unwrap();
    assert!(
        device
            .columns(&no_columns)
            .fold(ColumnMin)
            .unwrap()
            .is_empty()
    );
    let found = device
        .columns(&no_columns)
        .by(&[5, 6, 5])
        .fold(ColumnMin)
        .unwrap();
    assert_eq!((found.count, found.values.len()), (2, 0));
}

fn bad_input_is_refused(device: &Device) {
    let device = &with_kernels(device);
    assert_refused(
        device.columns(&[1.0_f32; 3]).by(&[1, 2]).fold(ColumnSum),
        "there are 2 rows of keys for 3 rows of values",
    );
    let repeated = |shape| device.columns(Table::from_strides(&[1.0_f32], shape, (0, 0)).unwrap());
    assert_refused(
        repeated((1 << 27, 1 << 27)).fold(ColumnSum),
        "the limit is 2^53",
    );
    for shape in [(0, usize::MAX), (1, 1 << 53)] {
        let sums = repeated(shape).fold(ColumnSum);
        assert!(matches!(sums, Err(Error::OutOfMemory { .. })), "{sums:?}");
    }
    let sums = repeated((0, usize::MAX)).by(&[0_u8; 0]).fold(ColumnSum);
    assert!(matches!(sums, Err(Error::OutOfMemory { .. })), "{sums:?}");
}

fn progress_and_cancellation(device: &Device) {
    type Callback<'a> = &'a mut (dyn FnMut(Progress) -> ControlFlow<()> + Send);
    type Job<'a> = &'a dyn Fn(Callback) -> tuplewise::Result<()>;
    let (device, values) = (&with_kernels(device), vec![0.5_f32; 40_000]);
    let table = Table::from_rows(&values, 40).unwrap();
    let least = least_limit(device, |device| device.columns(&table).fold(ColumnSum));
    let in_pieces = device.clone().with_memory_limit(least);
    let keys = skewed_keys(table.rows(), 7, &mut Rng::with_seed(7));
    let jobs: [Job; 2] = [
        &|callback| {
            in_pieces
                .columns(&table)
                .progress(callback)
                .fold(ColumnSum)
                .map(drop)
        },
        &|callback| {
            device
                .columns(&table)
                .by(&keys)
                .progress(callback)
                .fold(ColumnSum)
                .map(drop)
        },
    ];
    for job in jobs {
        let mut reports = Vec::new();
        let finished = job(&mut |progress| {
            reports.push(progress);
            ControlFlow::Continue(())
        });
        finished.unwrap();
        assert_complete(&reports);
        for stop_at in [0, 1, reports.len() - 2, reports.len() - 1] {
            let stopped = job(
                &mut |progress| match progress.done == reports[stop_at].done {
                    true => ControlFlow::Break(()),
                    false => ControlFlow::Continue(()),
                },
            );
            assert!(matches!(stopped, Err(Error::Cancelled)));
        }
    }
}

#[test]
fn a_gpu_needs_kernels_for_the_reduction_and_the_cells() {
    for device in [devices::emulator(), with_kernels(&devices::emulator())] {
        let job = || device.columns(&[1.0_f64, 2.0]);
        let whole = job().fold(ColumnSum).unwrap_err();
        let by_key = job().by(&[0, 1]).fold(ColumnSum).unwrap_err();
        for refusal in [whole, by_key] {
            assert!(matches!(refusal, Error::MissingKernels { .. }));
            let message = refusal.to_string();
            assert!(message.contains("ColumnSum"), "{message}");
        }
    }
}

#[test]
fn a_gpu_keeps_to_the_memory_limit() {
    let random = &mut Rng::with_seed(8);
    let sample = Sample::<f32>::random(100_000, 5, random);
    let emulator = Emulator::new(1);
    let memory = emulator.memory();
    let device = with_kernels(&emulator.into_device());
    sample.audit(
        &device.clone().with_memory_limit(500_000),
        &[Layout::ByRows],
    );
    // The host has two more copies of each piece.
    assert!(memory.peak() <= 250_000 && memory.in_use() == 0);

    let (keys, bytes) = (skewed_keys(10_000, 4_000, random), vec![7_u8; 10_000]);
    let mut limit = 0;
    // The results' size is known only once the groups are.
    for _ in 0..4 {
        let device = device.clone().with_memory_limit(limit);
        match device.columns(&bytes).by(&keys).fold(Remainders) {
            Err(Error::MemoryLimit { needed, .. }) => limit = needed,
            other => return assert!(other.is_ok() && memory.peak() as u64 <= limit),
        }
    }
    panic!("{limit} bytes are still refused");
}

gpu_test! {
    fn an_automatic_device_needs_kernels_to_choose_a_gpu() {
        let (values, keys) = (vec![1.0_f32; 1 << 25], vec![0_u8; 1 << 25]);
        let devices = [(Device::auto(), Backend::Cpu), (with_kernels(&Device::auto()), Backend::Cuda(0))];
        for (device, expected) in devices {
            let job = device.columns(&values).by(&keys).progress(|progress| {
                assert_eq!(progress.backend, expected);
                ControlFlow::Continue(())
            });
            assert_eq!(job.fold(ColumnSum).unwrap().values, [[values.len() as f64]]);
        }
    }

    fn gpu_with_rows_past_32_bits() {
        let (device, rows) = (with_kernels(&devices::gpu()), (1 << 32) + 5);
        let table = Table::from_strides(&[true], (rows, 1), (0, 0)).unwrap();
        let found = device.columns(&table).fold(AUDIT).unwrap();
        assert_eq!(found[0].count, rows as u64);
        assert_eq!(found, Device::cpu().columns(&table).fold(AUDIT).unwrap());
    }
}
